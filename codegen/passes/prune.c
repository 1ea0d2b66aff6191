/* Dead-code elimination by mark and sweep. Marking starts from the effects that can be seen from outside, so
 * values that only feed each other around a loop go too. */
#include "codegen/passes/passes.h"
#include "codegen/passes/walk.h"

typedef struct {
    arena *memory;
    ir_walk walk;
    bool *live;       /* by id */
    ir_nodes pending; /* live, with operands still to mark */
    ir_nodes *stores; /* by root: those that matter only once something reads it */
} pruner;

static void mark(pruner *p, ir_node *node) {
    if (!node || p->live[node->id]) return;
    p->live[node->id] = true;
    LIST_PUSH(p->memory, p->pending, node);
}

static void use(pruner *p, ir_node *node) {
    if (node) node->uses++;
    mark(p, node);
}

static bool is_observed(const ir_root *root) {
    return root->read || root->atomic;
}

/* An atomic counts as a write, but not as a read: some only stand in for narrow stores. */
static void note_access(pruner *p, const ir_node *access) {
    ir_root *root = access->root;
    const bool was_observed = is_observed(root);
    root->access_widths |= access->access_bytes;
    root->read |= ir_is_load(access);
    root->written |= !ir_is_load(access);
    root->atomic |= access->op == IR_ATOMIC;
    if (was_observed || !is_observed(root)) return;
    const ir_nodes *stores = &p->stores[root->index];
    for (uint32_t i = 0; i < stores->count; i++)
        mark(p, stores->items[i]);
}

static void mark_pending(pruner *p) {
    while (p->pending.count) {
        const ir_node *node = p->pending.items[--p->pending.count];
        for (uint32_t i = 0; i < node->operand_count; i++)
            use(p, node->operands[i]);
        mark(p, p->walk.owners[node->id]);
        if (ir_is_access(node)) note_access(p, node);
        if (node->op == IR_PREFETCH) node->root->access_widths |= 1;
    }
}

static void mark_effects(pruner *p) {
    for (uint32_t i = 0; i < p->walk.nodes.count; i++) {
        ir_node *node = p->walk.nodes.items[i];
        node->uses = 0;
        if (ir_is_store(node) && node->root->space != IR_BUFFER)
            LIST_PUSH(p->memory, p->stores[node->root->index], node);
        else if (ir_op_is(node->op, IR_EFFECT))
            mark(p, node);
    }
    mark_pending(p);
}

static void sweep(const pruner *p, ir_nodes *nodes) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < nodes->count; i++) {
        ir_node *node = nodes->items[i];
        if (!p->live[node->id]) continue;
        nodes->items[kept++] = node;
        if (!node->control) continue;
        sweep(p, &node->control->blocks[0].nodes);
        sweep(p, &node->control->blocks[1].nodes);
        sweep(p, &node->control->carried);
        sweep(p, &node->control->results);
    }
    nodes->count = kept;
}

static void sweep_roots(pruner *p, ir_kernel *kernel) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < kernel->roots.count; i++) {
        ir_root *root = kernel->roots.items[i];
        const bool is_callers = root->space == IR_BUFFER && !root->data;
        if (!is_callers && !is_observed(root)) continue;
        root->index = kept;
        kernel->roots.items[kept++] = root;
        use(p, root->bytes);
        use(p, root->offset);
    }
    kernel->roots.count = kept;
}

void ir_prune(ir_kernel *kernel, arena *scratch) {
    pruner p = {.memory = scratch,
                .walk = ir_walk_kernel(kernel, scratch),
                .live = ARENA_ARRAY(scratch, bool, kernel->node_count),
                .stores = ARENA_ARRAY(scratch, ir_nodes, kernel->roots.count)};
    for (uint32_t i = 0; i < kernel->roots.count; i++) {
        ir_root *root = kernel->roots.items[i];
        root->index = i;
        root->read = root->written = root->atomic = false;
        root->access_widths = 0;
    }
    mark_effects(&p);
    sweep(&p, &kernel->body.nodes);
    sweep_roots(&p, kernel);
    use(&p, kernel->lanes);
    use(&p, kernel->shared_bytes);
    mark_pending(&p);
}

/* Flattens a kernel's tree into a list. */
#include "codegen/passes/walk.h"

typedef struct {
    arena *memory;
    ir_walk walk;
    bool *listed; /* by id, for nodes without a block */
} walker;

static void list_if_blockless(walker *w, ir_node *node);

static void list_operands(walker *w, const ir_node *node) {
    for (uint32_t i = 0; i < node->operand_count; i++)
        list_if_blockless(w, node->operands[i]);
}

static void list_node(walker *w, ir_node *node, ir_node *owner) {
    list_operands(w, node);
    w->walk.owners[node->id] = owner;
    LIST_PUSH(w->memory, w->walk.nodes, node);
}

static void list_if_blockless(walker *w, ir_node *node) {
    if (!node || node->block || w->listed[node->id]) return;
    w->listed[node->id] = true;
    list_node(w, node, NULL);
}

static void list_all(walker *w, const ir_nodes *nodes, ir_node *owner) {
    for (uint32_t i = 0; i < nodes->count; i++) {
        ir_node *node = nodes->items[i];
        const ir_control *control = node->control;
        if (control) {
            list_all(w, &control->carried, node);
            list_all(w, &control->blocks[0].nodes, node);
            list_all(w, &control->blocks[1].nodes, node);
        }
        list_node(w, node, owner);
        if (control) list_all(w, &control->results, node);
    }
}

ir_walk ir_walk_kernel(const ir_kernel *kernel, arena *scratch) {
    walker w = {.memory = scratch, .listed = ARENA_ARRAY(scratch, bool, kernel->node_count)};
    w.walk.owners = ARENA_ARRAY(scratch, ir_node *, kernel->node_count);
    list_if_blockless(&w, kernel->lanes);
    list_if_blockless(&w, kernel->shared_bytes);
    for (uint32_t i = 0; i < kernel->roots.count; i++) {
        list_if_blockless(&w, kernel->roots.items[i]->bytes);
        list_if_blockless(&w, kernel->roots.items[i]->offset);
    }
    list_all(&w, &kernel->body.nodes, NULL);
    return w.walk;
}

bool ir_walk_has(const ir_walk *walk, ir_op op) {
    for (uint32_t i = 0; i < walk->nodes.count; i++)
        if (walk->nodes.items[i]->op == op) return true;
    return false;
}

uint32_t ir_root_index(const ir_kernel *kernel, const ir_root *root) {
    if (root->index < kernel->roots.count && kernel->roots.items[root->index] == root) return root->index;
    uint32_t index = 0;
    while (index < kernel->roots.count && kernel->roots.items[index] != root)
        index++;
    return index;
}

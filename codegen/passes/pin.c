/* Computes a long loop's per-lane invariants before it, in a way that a driver cannot undo.
 *
 * GPU compilers save registers by working addresses out again on every trip, from the lane's number up. In a
 * loop that is bound by integer instructions that is the wrong trade. A lane's shuffle from itself is opaque
 * to them, so what goes through one stays in a register. */
#include "codegen/passes/pin.h"

typedef struct {
    ir_builder *b;
    ir_block *outer;
    ir_nodes before;    /* the outer block's nodes up to the loop */
    ir_node **pinned;   /* by id */
    uint32_t old_nodes; /* later ids are this pass's own */
} pinner;

static bool is_outside(const pinner *p, const ir_node *node) {
    for (const ir_block *block = p->outer; block; block = block->parent)
        if (node->block == block) return true;
    return !node->block;
}

static ir_node *put_before(pinner *p, ir_node *node) {
    node->block = p->outer;
    LIST_PUSH(p->b->memory, p->before, node);
    return node;
}

static bool is_pure_integer(const ir_node *node) {
    return ir_op_is(node->op, IR_PURE) && node->type.scalar != IR_F32 && node->type.lanes == 1;
}

static bool is_invariant(const pinner *p, const ir_node *node) {
    if (!is_pure_integer(node)) return false;
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (!is_outside(p, node->operands[i])) return false;
    return true;
}

static ir_node *pin(pinner *p, ir_node *node) {
    if (!is_pure_integer(node) || node->id >= p->old_nodes || node->uniformity != IR_PER_LANE ||
        !is_outside(p, node))
        return node;
    if (p->pinned[node->id]) return p->pinned[node->id];
    ir_node *copy;
    /* A constant addend goes into an access for nothing, and a truth value has no register of this kind. */
    if (node->type.scalar == IR_BOOL || (node->op == IR_ADD && node->operands[1]->is_static)) {
        copy = ir_node_create(p->b, node);
        for (uint32_t i = 0; i < node->operand_count; i++)
            copy->operands[i] = pin(p, node->operands[i]);
    } else {
        ir_node *operands[] = {node, ir_leaf(p->b, IR_LANE, IR_I32, 0, 0 - p->b->kernel->team_width)};
        copy = ir_node_create(p->b, &(ir_node){.op = IR_SHUFFLE,
                                               .type = node->type,
                                               .operands = operands,
                                               .operand_count = 2,
                                               .zeros = node->zeros,
                                               .ones = node->ones,
                                               .name = node->name});
    }
    return p->pinned[node->id] = put_before(p, copy);
}

/* Inner loops are the rare paths, and are left alone. */
static void visit(pinner *p, ir_block *block) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        ir_node *node = block->nodes.items[i];
        if (is_invariant(p, node)) {
            put_before(p, node);
            continue;
        }
        block->nodes.items[kept++] = node;
        /* A driver that cannot see a wide store's alignment splits it. */
        for (uint32_t j = node->op == IR_STORE; node->op != IR_LOOP && j < node->operand_count; j++)
            node->operands[j] = pin(p, node->operands[j]);
        for (int arm = 0; node->op == IR_IF && arm < 2; arm++)
            visit(p, &node->control->blocks[arm]);
    }
    block->nodes.count = kept;
}

void ir_pin_invariants(ir_builder *b) {
    ir_block *body = &b->kernel->body;
    const uint32_t count = b->kernel->node_count;
    pinner p = {
        .b = b, .outer = body, .pinned = ARENA_ARRAY(b->memory, ir_node *, count), .old_nodes = count};
    for (uint32_t i = 0; i < body->nodes.count; i++) {
        ir_node *node = body->nodes.items[i];
        if (node->op == IR_LOOP && node->control->keep_rolled && node->operands[0]->uniformity != IR_PER_LANE)
            visit(&p, &node->control->blocks[1]);
        put_before(&p, node);
    }
    body->nodes = p.before;
}

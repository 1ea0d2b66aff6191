/* Ifs and loops. An if whose arms only compute a little becomes selects. */
#include "codegen/ir/builder.h"

/* Beyond this many operations, skipping an arm is worth a branch. */
enum { MAX_SPECULATED = 16 };

void ir_enter(ir_builder *b, ir_block *block) {
    block->parent = b->block;
    b->block = block;
}

void ir_leave(ir_builder *b) {
    b->block->closed = true;
    b->block = b->block->parent;
}

bool ir_visible(const ir_node *node) {
    return !node->block || !node->block->closed;
}

static ir_node *begin(ir_builder *b, ir_op op, ir_node *condition) {
    ir_node *node = ir_node_create(
        b, &(ir_node){.op = op, .type = ir_scalar_type(IR_VOID), .operands = &condition, .operand_count = 1});
    node->control = ARENA_NEW(b->memory, ir_control);
    ir_enter(b, &node->control->blocks[0]);
    return node;
}

/* A phi, a carried value or a result, visible in the current block. */
static ir_node *joined(ir_builder *b, ir_nodes *list, ir_op op, ir_node *x, ir_node *y) {
    ir_node *operands[] = {x, y};
    ir_node *node = ir_node_create(
        b, &(ir_node){.op = op, .type = x->type, .operands = operands, .operand_count = y ? 2 : 1});
    node->block = b->block;
    LIST_PUSH(b->memory, *list, node);
    return node;
}

/* ---- Ifs */

ir_node *ir_if_begin(ir_builder *b, ir_node *condition) {
    return begin(b, IR_IF, condition);
}

void ir_if_else(ir_builder *b, ir_node *branch) {
    ir_leave(b);
    ir_enter(b, &branch->control->blocks[1]);
}

static bool can_speculate(const ir_block *arm) {
    if (arm->nodes.count > MAX_SPECULATED) return false;
    for (uint32_t i = 0; i < arm->nodes.count; i++)
        if (!ir_op_is(arm->nodes.items[i]->op, IR_PURE)) return false;
    return true;
}

void ir_if_end(ir_builder *b, ir_node *branch) {
    const ir_block *arms = branch->control->blocks;
    ir_leave(b);
    if (!can_speculate(&arms[0]) || !can_speculate(&arms[1])) {
        ir_append(b, branch);
        return;
    }
    for (int arm = 0; arm < 2; arm++)
        for (uint32_t i = 0; i < arms[arm].nodes.count; i++)
            ir_append(b, arms[arm].nodes.items[i]);
}

ir_node *ir_if_merge(ir_builder *b, ir_node *branch, ir_node *x, ir_node *y) {
    if (ir_visible(x) && ir_visible(y)) return ir_select(b, branch->operands[0], x, y);
    ir_node *phi = joined(b, &branch->control->results, IR_PHI, x, y);
    ir_find_known_bits(phi);
    return phi;
}

/* ---- Loops */

ir_node *ir_loop_begin(ir_builder *b) {
    b->epoch++; /* an earlier trip may have written anything */
    return begin(b, IR_LOOP, NULL);
}

ir_node *ir_loop_carry(ir_builder *b, ir_node *loop, ir_node *initial) {
    return joined(b, &loop->control->carried, IR_CARRIED, initial, initial);
}

void ir_loop_body(ir_builder *b, ir_node *loop, ir_node *condition) {
    loop->operands[0] = condition;
    ir_enter(b, &loop->control->blocks[1]);
}

void ir_loop_end(ir_builder *b, ir_node *loop, bool keep) {
    ir_leave(b);
    ir_leave(b);
    if (keep) ir_append(b, loop);
}

ir_node *ir_loop_result(ir_builder *b, ir_node *loop, ir_node *value) {
    if (ir_visible(value)) return value;
    ir_node *result = joined(b, &loop->control->results, IR_RESULT, value, NULL);
    result->zeros = value->zeros;
    result->ones = value->ones;
    return result;
}

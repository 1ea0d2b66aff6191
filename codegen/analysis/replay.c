/* Copies expressions out of an analysis. */
#include "codegen/analysis/analysis.h"

static ir_node *replay_load(replayer *r, const ir_node *like, ir_node *offset) {
    specialiser *s = r->s;
    const ir_root *root = like->root;
    if (root->data) {
        ir_root *table = ir_table(s->b, root->name, root->data, (uint32_t)root->bytes->bits);
        return ir_load(s->b, table, offset, like->type, like->access_bytes, like->access_bytes);
    }
    const ast_type *scalar = like->type.scalar == IR_F32 ? &type_f32
                             : like->access_bytes == 1   ? &type_u8
                             : like->access_bytes == 2   ? &type_u16
                                                         : &type_u32;
    const bool in_block = root == r->analysis->block;
    value pointer = in_block ? r->block : r->params;
    pointer.node = ir_binary(s->b, IR_ADD, pointer.node, offset);
    /* A member is aligned for its type, unless the struct is packed or `decode` gathered its bytes. */
    const uint32_t whole = in_block ? r->analysis->format->alignment : r->analysis->format->params_alignment;
    pointer.alignment = ir_alignment(offset) < whole ? ir_alignment(offset) : whole;
    ir_node *elements[IR_MAX_LANES];
    for (uint32_t i = 0; i < like->type.lanes; i++)
        elements[i] = load(s, pointer_at(s, pointer, 4 * i), scalar).node;
    return ir_compose(s->b, elements, like->type.lanes);
}

ir_node *replay_operation(replayer *r, const ir_node *like, ir_node **operands) {
    ir_builder *b = r->s->b;
    count_step(r->s);
    switch (like->op) {
    case IR_CONST: return ir_const(b, like->type.scalar, like->bits);
    case IR_LOAD: return replay_load(r, like, operands[0]);
    case IR_COMPOSE: return ir_compose(b, operands, like->operand_count);
    case IR_EXTRACT: return ir_extract(b, operands[0], like->index);
    default: return float_operation(r->s, like->op, operands[0], operands[1], operands[2]);
    }
}

replayer replayer_in_place(format_analysis *a) {
    return (replayer){
        .s = a->s, .analysis = a, .params = object_address(a->s, object_for_root(a->s, a->params))};
}

ir_node *replayed(const replayer *r, const ir_node *node) {
    for (uint32_t i = 0; i < r->done.count; i++)
        if (r->done.items[i].from == node) return r->done.items[i].to;
    return NULL;
}

ir_node *replay(replayer *r, ir_node *node) {
    if (replayed(r, node)) return replayed(r, node);
    ir_node *operands[IR_MAX_LANES] = {0};
    for (uint32_t i = 0; i < node->operand_count; i++)
        operands[i] = replay(r, node->operands[i]);
    ir_node *copy = replay_operation(r, node, operands);
    LIST_PUSH(r->s->memory, r->done, {node, copy});
    return copy;
}

/* ---- One of several */

static bool alike(const ir_node *x, const ir_node *y) {
    if (x->op != y->op || !ir_same_type(x->type, y->type)) return false;
    if (x->op == IR_CONST) return true;
    if (x->operand_count && !ir_same_type(x->operands[0]->type, y->operands[0]->type)) return false;
    return x->root == y->root && x->access_bytes == y->access_bytes && x->bits == y->bits;
}

static ir_node *pick_constant(replayer *r, ir_node *const *nodes, uint32_t count, ir_node *index) {
    ir_builder *b = r->s->b;
    uint32_t *values = ARENA_ARRAY(r->s->memory, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        values[i] = (uint32_t)nodes[i]->bits;
    ir_node *bits = ir_pick(b, index, values, count);
    const ir_scalar scalar = nodes[0]->type.scalar;
    return scalar == IR_F32    ? ir_unary(b, IR_BITCAST, bits)
           : scalar == IR_BOOL ? ir_with(b, IR_NE, bits, 0)
                               : bits;
}

/* Splits the nodes into those like the first and the rest. Each side's gaps are filled from its own members,
 * so that it reads only what some value reads, whichever is chosen. The member that differs from the gap as
 * `unlike` does from 0 is preferred: the two sides then tend to read the same places. */
static ir_node *choose_form(replayer *r, ir_node *const *nodes, uint32_t count, uint32_t unlike,
                            ir_node *index) {
    ir_node **first = ARENA_ARRAY(r->s->memory, ir_node *, count),
            **rest = ARENA_ARRAY(r->s->memory, ir_node *, count);
    uint32_t *is_rest = ARENA_ARRAY(r->s->memory, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        is_rest[i] = !alike(nodes[0], nodes[i]);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = i ^ unlike;
        if (other >= count || is_rest[other] == is_rest[i]) other = is_rest[i] ? 0 : unlike;
        first[i] = nodes[is_rest[i] ? other : i];
        rest[i] = nodes[is_rest[i] ? i : other];
    }
    ir_node *use_rest = ir_with(r->s->b, IR_NE, ir_pick(r->s->b, index, is_rest, count), 0);
    ir_node *if_first = replay_one_of(r, first, count, index);
    return ir_select(r->s->b, use_rest, replay_one_of(r, rest, count, index), if_first);
}

ir_node *replay_one_of(replayer *r, ir_node *const *nodes, uint32_t count, ir_node *index) {
    if (ir_is_const(index)) return replay(r, nodes[index->bits < count ? index->bits : 0]);
    bool same = true;
    for (uint32_t i = 1; i < count; i++) {
        if (!alike(nodes[0], nodes[i])) return choose_form(r, nodes, count, i, index);
        same = same && nodes[i] == nodes[0];
    }
    if (same) return replay(r, nodes[0]);
    if (ir_is_const(nodes[0])) return pick_constant(r, nodes, count, index);
    ir_node *operands[IR_MAX_LANES] = {0};
    for (uint32_t operand = 0; operand < nodes[0]->operand_count; operand++) {
        ir_node **column = ARENA_ARRAY(r->s->memory, ir_node *, count);
        for (uint32_t i = 0; i < count; i++)
            column[i] = nodes[i]->operands[operand];
        operands[operand] = replay_one_of(r, column, count, index);
    }
    return replay_operation(r, nodes[0], operands);
}

/* Copies an expression out of an analysis onto wide vectors, so that each element computes it for other inputs.
 * A truth value becomes a mask of all ones or all zeros. */
#include "codegen/analysis/analysis.h"

static ir_node *splat_word(const replayer *r, uint32_t bits) {
    return ir_splat(r->s->b, ir_i32(r->s->b, bits), r->lanes);
}

static ir_node *with(const replayer *r, ir_op op, ir_node *x, uint32_t bits) {
    return ir_binary(r->s->b, op, x, splat_word(r, bits));
}

static ir_node *as_scalar_kind(ir_builder *b, ir_node *x, ir_scalar scalar) {
    return (x->type.scalar == IR_F32) == (scalar == IR_F32) ? x : ir_unary(b, IR_BITCAST, x);
}

static ir_node *block_word(replayer *r, uint32_t word) {
    return load(r->s, pointer_at(r->s, r->block, r->word_type->size * word), r->word_type).node;
}

/* A load from a known place in the block, whose words each element has in `r->block`. */
static ir_node *load_from_words(replayer *r, const ir_node *node) {
    const uint32_t at = r->block_offset + (uint32_t)node->operands[0]->bits, shift = 8 * (at % 4), bits = 8 * node->access_bytes;
    ir_node *x = with(r, IR_USHR, block_word(r, at / 4), shift);
    if (shift + bits > 32) x = ir_binary(r->s->b, IR_OR, x, with(r, IR_SHL, block_word(r, at / 4 + 1), 32 - shift));
    if (bits < 32 && shift + bits != 32) x = with(r, IR_AND, x, (1u << bits) - 1);
    return as_scalar_kind(r->s->b, x, node->type.scalar);
}

/* A comparison of numbers below 2^31 is the sign of a difference. Null for others. */
static ir_node *compare(const replayer *r, const ir_node *node, ir_node *x, ir_node *y) {
    ir_builder *b = r->s->b;
    const bool equality = node->op == IR_EQ || node->op == IR_NE;
    if ((!equality && node->op != IR_ULT && node->op != IR_SLT) || node->operands[0]->type.scalar != IR_I32 ||
        !((node->operands[0]->zeros & node->operands[1]->zeros) >> 31))
        return NULL;
    ir_node *difference = equality ? with(r, IR_SUB, ir_binary(b, IR_XOR, x, y), 1) : ir_binary(b, IR_SUB, x, y);
    return with(r, IR_XOR, with(r, IR_SSHR, difference, 31), node->op == IR_NE ? UINT32_MAX : 0);
}

/* Null if the operation has no wide form. */
static ir_node *apply_whole(const replayer *r, const ir_node *node, ir_node **operands) {
    ir_builder *b = r->s->b;
    ir_node *x = operands[0], *y = operands[1];
    switch (node->op) {
    case IR_U2F: return node->operands[0]->zeros >> 31 ? ir_unary(b, IR_S2F, x) : NULL;
    case IR_FNEG: return ir_unary(b, IR_BITCAST, with(r, IR_XOR, ir_unary(b, IR_BITCAST, x), 0x80000000));
    case IR_WIDEN_HALF:
        return x->op == IR_WIDEN_SHORTS ? ir_wide(b, IR_WIDEN_HALVES, x->operands[0], NULL, NULL) : ir_wide(b, IR_LOW_HALVES, x, NULL, NULL);
    case IR_NOT: return with(r, IR_XOR, x, UINT32_MAX);
    case IR_SELECT: {
        ir_node *first = as_scalar_kind(b, y, IR_I32), *second = as_scalar_kind(b, operands[2], IR_I32);
        ir_node *chosen = ir_binary(b, IR_XOR, second, ir_binary(b, IR_AND, x, ir_binary(b, IR_XOR, first, second)));
        return as_scalar_kind(b, chosen, node->type.scalar);
    }
    default: return ir_has_wide_form(node->op) ? ir_wide(b, node->op, x, y, NULL) : compare(r, node, x, y);
    }
}

static ir_node *apply_by_elements(replayer *r, const ir_node *node, ir_node **operands) {
    ir_builder *b = r->s->b;
    ir_node *elements[IR_MAX_LANES];
    for (uint32_t lane = 0; lane < r->lanes; lane++) {
        ir_node *own[3] = {0};
        for (uint32_t i = 0; i < node->operand_count; i++) {
            own[i] = ir_extract(b, operands[i], lane);
            if (node->operands[i]->type.scalar == IR_BOOL) own[i] = ir_with(b, IR_NE, own[i], 0);
        }
        elements[lane] = replay_operation(r, node, own);
        if (node->type.scalar == IR_BOOL) elements[lane] = ir_select(b, elements[lane], ir_i32(b, UINT32_MAX), ir_i32(b, 0));
    }
    return ir_compose(b, elements, r->lanes);
}

bool can_replay_wide(const format_analysis *a, const ir_node *node, uint32_t *budget) {
    if (!*budget || node->type.lanes > 1 || (node->root == a->block && !ir_is_const(node->operands[0]))) return false;
    --*budget;
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (!can_replay_wide(a, node->operands[i], budget)) return false;
    return true;
}

ir_node *replay_wide(replayer *r, ir_node *node) {
    ir_builder *b = r->s->b;
    ir_node *copy = replayed(r, node);
    if (copy) return copy;
    if (ir_is_const(node))
        return node->type.scalar == IR_BOOL ? splat_word(r, 0 - (uint32_t)node->bits) : ir_splat(b, ir_const(b, node->type.scalar, node->bits), r->lanes);
    if (node->root == r->analysis->block) return load_from_words(r, node);
    ir_node *operands[3] = {0};
    for (uint32_t i = 0; i < node->operand_count; i++)
        operands[i] = replay_wide(r, node->operands[i]);
    copy = apply_whole(r, node, operands);
    if (!copy) copy = apply_by_elements(r, node, operands);
    LIST_PUSH(r->s->memory, r->done, {node, copy});
    return copy;
}

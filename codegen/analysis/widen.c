/* Copies an expression out of an analysis onto wide vectors, so that each element computes it for other
 * inputs. A truth value becomes a mask of all ones or all zeros. */
#include "codegen/analysis/analysis.h"

static ir_node *with(const replayer *r, ir_op op, ir_node *x, uint32_t bits) {
    return ir_wide_with(r->s->b, op, x, bits);
}

static ir_node *block_word(replayer *r, uint32_t word) {
    return load(r->s, pointer_at(r->s, r->block, r->word_type->size * word), r->word_type).node;
}

/* A load from a known place in the block, whose words each element has in `r->block`. */
static ir_node *load_from_words(replayer *r, const ir_node *node) {
    const uint32_t at = r->block_offset + (uint32_t)node->operands[0]->bits, shift = 8 * (at % 4),
                   bits = 8 * node->access_bytes;
    ir_node *x = with(r, IR_USHR, block_word(r, at / 4), shift);
    if (shift + bits > 32)
        x = ir_binary(r->s->b, IR_OR, x, with(r, IR_SHL, block_word(r, at / 4 + 1), 32 - shift));
    if (bits < 32 && shift + bits != 32) x = with(r, IR_AND, x, (1u << bits) - 1);
    return node->type.scalar == IR_F32 ? ir_unary(r->s->b, IR_BITCAST, x) : x;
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
        if (node->type.scalar == IR_BOOL)
            elements[lane] = ir_select(b, elements[lane], ir_i32(b, UINT32_MAX), ir_i32(b, 0));
    }
    return ir_compose(b, elements, r->lanes);
}

bool can_replay_wide(const format_analysis *a, const ir_node *node, uint32_t *budget) {
    if (!*budget || node->type.lanes > 1 || (node->root == a->block && !ir_is_const(node->operands[0])))
        return false;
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
        return ir_splat(b,
                        node->type.scalar == IR_BOOL ? ir_i32(b, 0 - (uint32_t)node->bits)
                                                     : ir_const(b, node->type.scalar, node->bits),
                        r->lanes);
    if (node->root == r->analysis->block) return load_from_words(r, node);
    ir_node *operands[3] = {0};
    for (uint32_t i = 0; i < node->operand_count; i++)
        operands[i] = replay_wide(r, node->operands[i]);
    copy = ir_apply_wide(b, node, operands);
    if (!copy) copy = apply_by_elements(r, node, operands);
    LIST_PUSH(r->s->memory, r->done, {node, copy});
    return copy;
}

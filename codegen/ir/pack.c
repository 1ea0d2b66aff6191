/* Scalar operations as operations on wide vectors, and the packing of alike scalar expressions into one wide
 * one, which is known as SLP vectorisation. A truth value becomes a mask of all ones or all zeros. */
#include "codegen/ir/builder.h"

#include <string.h>

#define SIGN 0x80000000u

ir_node *ir_wide_with(ir_builder *b, ir_op op, ir_node *x, uint32_t bits) {
    return ir_binary(b, op, x, ir_splat(b, ir_i32(b, bits), x->type.lanes));
}

static ir_node *words_of(ir_builder *b, ir_node *x) {
    return x->type.scalar == IR_F32 ? ir_unary(b, IR_BITCAST, x) : x;
}

static ir_node *chosen(ir_builder *b, ir_node *mask, ir_node *yes, ir_node *no) {
    ir_node *difference = ir_binary(b, IR_XOR, words_of(b, yes), words_of(b, no));
    ir_node *words = ir_binary(b, IR_XOR, words_of(b, no), ir_binary(b, IR_AND, mask, difference));
    return yes->type.scalar == IR_F32 ? ir_unary(b, IR_BITCAST, words) : words;
}

static ir_node *opposite(ir_builder *b, ir_node *mask) {
    return ir_wide_with(b, IR_XOR, mask, UINT32_MAX);
}

static ir_node *below(ir_builder *b, const ir_node *like, ir_node *x, ir_node *y) {
    const bool is_signed = like->op == IR_SLT || like->op == IR_SLE ||
                           (like->operands[0]->zeros & like->operands[1]->zeros & SIGN);
    return ir_wide(b, IR_SLT_MASK, ir_wide_with(b, IR_XOR, x, is_signed ? 0 : SIGN),
                   ir_wide_with(b, IR_XOR, y, is_signed ? 0 : SIGN), NULL);
}

static ir_node *differ(ir_builder *b, ir_node *x, ir_node *y) {
    return ir_wide(b, IR_SLT_MASK, ir_splat(b, ir_i32(b, SIGN), x->type.lanes),
                   ir_wide_with(b, IR_XOR, ir_binary(b, IR_XOR, x, y), SIGN), NULL);
}

/* x, unless it is NaN or y is beyond it. */
static ir_node *extreme(ir_builder *b, ir_node *x, ir_node *y, ir_node *y_is_beyond) {
    return chosen(b, ir_binary(b, IR_AND, ir_wide(b, IR_FLE_MASK, x, x, NULL), opposite(b, y_is_beyond)), x,
                  y);
}

ir_node *ir_apply_wide(ir_builder *b, const ir_node *like, ir_node *const *operands) {
    ir_node *x = operands[0], *y = operands[1];
    switch (like->op) {
    case IR_U2F: return like->operands[0]->zeros & SIGN ? ir_unary(b, IR_S2F, x) : NULL;
    case IR_FNEG: return ir_unary(b, IR_BITCAST, ir_wide_with(b, IR_XOR, words_of(b, x), SIGN));
    case IR_FABS: return ir_unary(b, IR_BITCAST, ir_wide_with(b, IR_AND, words_of(b, x), ~SIGN));
    case IR_WIDEN_HALF:
        return x->op == IR_WIDEN_SHORTS ? ir_wide(b, IR_WIDEN_HALVES, x->operands[0], NULL, NULL)
                                        : ir_wide(b, IR_LOW_HALVES, x, NULL, NULL);
    case IR_NOT: return opposite(b, x);
    case IR_SELECT: return chosen(b, x, y, operands[2]);
    case IR_EQ: return opposite(b, differ(b, x, y));
    case IR_NE: return differ(b, x, y);
    case IR_ULT:
    case IR_SLT: return below(b, like, x, y);
    case IR_ULE:
    case IR_SLE: return opposite(b, below(b, like, y, x));
    case IR_FLT: return ir_wide(b, IR_FLT_MASK, x, y, NULL);
    case IR_FLE: return ir_wide(b, IR_FLE_MASK, x, y, NULL);
    case IR_FEQ:
        return ir_binary(b, IR_AND, ir_wide(b, IR_FLE_MASK, x, y, NULL), ir_wide(b, IR_FLE_MASK, y, x, NULL));
    case IR_FMIN: return extreme(b, x, y, ir_wide(b, IR_FLT_MASK, y, x, NULL));
    case IR_FMAX: return extreme(b, x, y, ir_wide(b, IR_FLT_MASK, x, y, NULL));
    default: return ir_has_wide_form(like->op) ? ir_wide(b, like->op, x, y, NULL) : NULL;
    }
}

/* ---- Packing */

enum { MOST_PACKED = 512 };

typedef struct {
    ir_node *elements[IR_MAX_LANES], *vector;
} packed;

typedef struct {
    ir_builder *b;
    uint32_t lanes, count;
    packed done[MOST_PACKED];
} packer;

static bool are_alike(const ir_node *x, const ir_node *y) {
    return x->op == y->op && ir_same_type(x->type, y->type) && x->zeros == y->zeros;
}

/* Operand i of each element, in the first one's order. It returns false if they are no alike scalars. */
static bool operand_column(const packer *p, ir_node *const *elements, uint32_t i, ir_node **column) {
    const ir_node *first = elements[0];
    for (uint32_t lane = 0; lane < p->lanes; lane++) {
        const ir_node *own = elements[lane];
        if (!are_alike(own, first)) return false;
        const bool swapped =
            ir_ops[own->op].flags & IR_COMMUTATIVE && !are_alike(own->operands[0], first->operands[0]);
        column[lane] = own->operands[swapped ? 1 - i : i];
        if (column[lane]->type.lanes > 1 || column[lane]->zeros != first->operands[i]->zeros) return false;
    }
    return true;
}

static ir_node *pack(packer *p, ir_node *const *elements, uint32_t depth) {
    const ir_node *first = elements[0];
    const size_t bytes = p->lanes * sizeof(ir_node *);
    for (const packed *known = p->done; known < p->done + p->count; known++)
        if (!memcmp(known->elements, elements, bytes)) return known->vector;
    ir_node *operands[3] = {0}, *column[IR_MAX_LANES];
    bool alike = first != elements[1] && ir_ops[first->op].flags & IR_PURE &&
                 first->operand_count - 1u < COUNT_OF(operands) && p->count + depth < MOST_PACKED;
    for (uint32_t i = 0; alike && i < first->operand_count; i++) {
        alike = operand_column(p, elements, i, column);
        if (alike) operands[i] = pack(p, column, depth + 1);
    }
    ir_node *vector = alike ? ir_apply_wide(p->b, first, operands) : NULL;
    for (uint32_t lane = 0; !vector && lane < p->lanes; lane++)
        column[lane] = first->type.scalar == IR_BOOL
                           ? ir_select(p->b, elements[lane], ir_i32(p->b, UINT32_MAX), ir_i32(p->b, 0))
                           : elements[lane];
    if (!vector) vector = ir_compose(p->b, column, p->lanes);
    if (p->count == MOST_PACKED) return vector;
    memcpy(p->done[p->count].elements, elements, bytes);
    return p->done[p->count++].vector = vector;
}

ir_node *ir_pack(ir_builder *b, ir_node *vector) {
    if (vector->op != IR_COMPOSE) return vector;
    packer *p = ARENA_NEW(b->memory, packer);
    p->b = b, p->lanes = vector->type.lanes;
    return pack(p, vector->operands, 0);
}

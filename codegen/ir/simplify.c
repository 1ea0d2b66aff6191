/* Algebra. Each rule keeps the value exactly, so float rules are few.
 *
 * Integer rules aim at two normal forms, which make equal things look equal once loops are unrolled:
 * an address is (variable part) + constant, and a bit field is (word shifted once) & mask. */
#include "codegen/ir/builder.h"

/* Whether node is `op` of something and a constant. */
static bool with_const(const ir_node *node, ir_op op) {
    return node->op == op && ir_is_const(node->operands[1]);
}

static ir_node *left(const ir_node *node) {
    return node->operands[0];
}

static uint32_t right(const ir_node *node) {
    return (uint32_t)node->operands[1]->bits;
}

static bool is_power_of_two(uint64_t n) {
    return n && !(n & (n - 1));
}

static bool is_natural(const ir_node *node) {
    return node->zeros >> 31;
}

static bool opposite(const ir_node *x, const ir_node *y) {
    return (x->op == IR_NOT && left(x) == y) || (y->op == IR_NOT && left(y) == x);
}

/* ---- Truth values */

static ir_node *simplify_not(ir_builder *b, ir_node *x) {
    switch (x->op) {
    case IR_NOT: return left(x);
    case IR_EQ: return ir_binary(b, IR_NE, left(x), x->operands[1]);
    case IR_NE: return ir_binary(b, IR_EQ, left(x), x->operands[1]);
    case IR_ULT: return ir_binary(b, IR_ULE, x->operands[1], left(x));
    case IR_ULE: return ir_binary(b, IR_ULT, x->operands[1], left(x));
    case IR_SLT: return ir_binary(b, IR_SLE, x->operands[1], left(x));
    case IR_SLE: return ir_binary(b, IR_SLT, x->operands[1], left(x));
    default: return NULL;
    }
}

static ir_node *simplify_logic(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    if (op == IR_NOT) return simplify_not(b, x);
    if (op == IR_AND || op == IR_OR) {
        const bool decisive = op == IR_OR;
        if (ir_equals(y, decisive) || opposite(x, y)) return ir_bool(b, decisive);
        return ir_is_const(y) || x == y ? x : NULL;
    }
    if (!ir_is_const(y)) return NULL;
    return y->bits == (op == IR_EQ) ? x : ir_unary(b, IR_NOT, x);
}

static ir_node *simplify_select(ir_builder *b, ir_node *condition, ir_node *x, ir_node *y) {
    if (ir_is_const(condition)) return condition->bits ? x : y;
    if (x == y) return x;
    if (condition->op == IR_NOT) return ir_select(b, left(condition), y, x);
    if (x->op == IR_SELECT && left(x) == condition) return ir_select(b, condition, x->operands[1], y);
    if (y->op == IR_SELECT && left(y) == condition) return ir_select(b, condition, x, y->operands[2]);
    if (x->type.scalar != IR_BOOL) return NULL;
    if (ir_is_const(x) && ir_is_const(y)) return x->bits ? condition : ir_unary(b, IR_NOT, condition);
    if (b->mode == IR_BUILD_PLAN) return NULL; /* there, only a select holds back an overflow */
    if (ir_equals(y, 0) || y == condition) return ir_binary(b, IR_AND, condition, x);
    if (ir_equals(x, 1) || x == condition) return ir_binary(b, IR_OR, condition, y);
    if (ir_equals(x, 0)) return ir_binary(b, IR_AND, ir_unary(b, IR_NOT, condition), y);
    if (ir_equals(y, 1)) return ir_binary(b, IR_OR, ir_unary(b, IR_NOT, condition), x);
    return NULL;
}

static ir_node *simplify_equality(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    if (x == y) return ir_bool(b, op == IR_EQ);
    if (ir_known_outcome(op, x, y) >= 0) return ir_bool(b, op == IR_NE);
    if (!ir_is_const(y) || x->op != IR_SELECT) return NULL;
    if (!ir_is_const(x->operands[1]) || !ir_is_const(x->operands[2])) return NULL;
    /* A truth value that C turned into an int. */
    return ir_select(b, left(x), ir_binary(b, op, x->operands[1], y), ir_binary(b, op, x->operands[2], y));
}

static ir_node *simplify_order(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    const bool or_equal = op == IR_ULE || op == IR_SLE;
    if (x == y) return ir_bool(b, or_equal);
    if (op == IR_SLT || op == IR_SLE)
        return is_natural(x) && is_natural(y) ? ir_binary(b, or_equal ? IR_ULE : IR_ULT, x, y) : NULL;
    const int outcome = ir_known_outcome(op, x, y);
    return outcome < 0 ? NULL : ir_bool(b, outcome);
}

/* ---- Sums and products: constants move outwards. */

static ir_node *simplify_add(ir_builder *b, ir_node *x, ir_node *y) {
    if (with_const(x, IR_ADD)) {
        if (ir_is_const(y)) return ir_with(b, IR_ADD, left(x), right(x) + y->bits);
        return ir_with(b, IR_ADD, ir_binary(b, IR_ADD, left(x), y), right(x));
    }
    if (with_const(y, IR_ADD)) return ir_with(b, IR_ADD, ir_binary(b, IR_ADD, x, left(y)), right(y));
    if (y->op == IR_SUB && ir_equals(left(y), 0)) return ir_binary(b, IR_SUB, x, y->operands[1]);
    if (y->op == IR_SUB && y->operands[1] == x) return left(y);
    if (x->op == IR_SUB && x->operands[1] == y) return left(x);
    return NULL;
}

static ir_node *simplify_subtract(ir_builder *b, ir_node *x, ir_node *y) {
    if (x == y) return ir_i32(b, 0);
    if (ir_is_const(y)) return ir_with(b, IR_ADD, x, 0 - y->bits);
    if (with_const(x, IR_ADD)) return ir_with(b, IR_ADD, ir_binary(b, IR_SUB, left(x), y), right(x));
    if (with_const(y, IR_ADD)) return ir_with(b, IR_SUB, ir_binary(b, IR_SUB, x, left(y)), right(y));
    if (with_const(y, IR_AND) && left(y) == x) return ir_with(b, IR_AND, x, ~right(y));
    if (x->op == IR_ADD && left(x) == y) return x->operands[1];
    if (x->op == IR_ADD && x->operands[1] == y) return left(x);
    return NULL;
}

static ir_node *simplify_multiply(ir_builder *b, ir_node *x, uint32_t k) {
    if (is_power_of_two(k)) return ir_with(b, IR_SHL, x, (uint64_t)__builtin_ctz(k));
    if (k == UINT32_MAX) return ir_binary(b, IR_SUB, ir_i32(b, 0), x);
    if (with_const(x, IR_MUL)) return ir_with(b, IR_MUL, left(x), (uint64_t)right(x) * k);
    if (with_const(x, IR_SHL)) return ir_with(b, IR_MUL, left(x), (uint64_t)k << right(x));
    if (with_const(x, IR_ADD))
        return ir_with(b, IR_ADD, ir_with(b, IR_MUL, left(x), k), (uint64_t)right(x) * k);
    return NULL;
}

/* ---- Bit fields */

/* (x shifted left by `by`, which may be negative) & mask */
static ir_node *field(ir_builder *b, ir_node *x, int by, uint32_t mask) {
    return ir_with(b, IR_AND, ir_with(b, by < 0 ? IR_USHR : IR_SHL, x, (uint64_t)(by < 0 ? -by : by)), mask);
}

static ir_node *simplify_shift_left(ir_builder *b, ir_node *x, uint32_t k) {
    if (with_const(x, IR_SHL)) return right(x) + k < 32 ? ir_with(b, IR_SHL, left(x), right(x) + k) : NULL;
    if (with_const(x, IR_USHR)) return field(b, left(x), (int)k - (int)right(x), UINT32_MAX >> right(x) << k);
    if (with_const(x, IR_AND)) return field(b, left(x), (int)k, right(x) << k);
    if (with_const(x, IR_MUL)) return ir_with(b, IR_MUL, left(x), right(x) << k);
    if (with_const(x, IR_ADD)) return ir_with(b, IR_ADD, ir_with(b, IR_SHL, left(x), k), right(x) << k);
    return NULL;
}

/* Whether x adds a constant whose bits are all clear in the other operand, so that nothing carries. */
static bool sets_clear_bits(const ir_node *x) {
    return with_const(x, IR_ADD) && !(right(x) & ~left(x)->zeros);
}

static ir_node *simplify_shift_right(ir_builder *b, ir_node *x, uint32_t k) {
    if (with_const(x, IR_USHR)) return right(x) + k < 32 ? ir_with(b, IR_USHR, left(x), right(x) + k) : NULL;
    if (with_const(x, IR_SHL)) return field(b, left(x), (int)right(x) - (int)k, UINT32_MAX << right(x) >> k);
    if (with_const(x, IR_AND)) return field(b, left(x), -(int)k, right(x) >> k);
    if (sets_clear_bits(x)) return ir_with(b, IR_ADD, ir_with(b, IR_USHR, left(x), k), right(x) >> k);
    return NULL;
}

/* (x + y) & mask, where y is a multiple of a power of two that the mask lies below or only rounds down to. */
static ir_node *mask_sum(ir_builder *b, ir_node *x, ir_node *y, uint32_t mask) {
    const uint32_t below_y = y->zeros & ~(y->zeros + 1);
    if (!(mask & ~below_y)) return ir_with(b, IR_AND, x, mask);
    if (!(~mask & ~below_y)) return ir_binary(b, IR_ADD, ir_with(b, IR_AND, x, mask), y);
    return NULL;
}

static ir_node *simplify_mask(ir_builder *b, ir_node *x, uint32_t mask) {
    if ((mask | x->zeros) == UINT32_MAX) return x;
    if (with_const(x, IR_AND)) return ir_with(b, IR_AND, left(x), right(x) & mask);
    if (sets_clear_bits(x)) return ir_with(b, IR_ADD, ir_with(b, IR_AND, left(x), mask), right(x) & mask);
    if (x->op != IR_OR && x->op != IR_XOR && x->op != IR_ADD) return NULL;
    for (int i = 0; i < 2; i++) {
        ir_node *kept = x->operands[i], *other = x->operands[1 - i];
        ir_node *simpler = x->op == IR_ADD ? mask_sum(b, kept, other, mask) : NULL;
        if (simpler) return simpler;
        if (x->op != IR_ADD && !(mask & ~other->zeros)) return ir_with(b, IR_AND, kept, mask);
    }
    return NULL;
}

/* ---- Dispatch */

/* The rules that also hold for checked integers. */
static ir_node *simplify_identity(ir_op op, ir_node *x, const ir_node *y) {
    const bool zero_is_neutral =
        op == IR_ADD || op == IR_SUB || op == IR_OR || op == IR_XOR || (op >= IR_SHL && op <= IR_SSHR);
    if (zero_is_neutral && ir_equals(y, 0)) return x;
    if ((op == IR_MUL || op == IR_UDIV || op == IR_SDIV) && ir_equals(y, 1)) return x;
    return (op == IR_AND || op == IR_OR) && x == y ? x : NULL;
}

static ir_node *simplify_by_constant(ir_builder *b, ir_op op, ir_node *x, uint32_t k) {
    switch (op) {
    case IR_MUL: return simplify_multiply(b, x, k);
    case IR_UDIV: return is_power_of_two(k) ? ir_with(b, IR_USHR, x, (uint64_t)__builtin_ctz(k)) : NULL;
    case IR_UREM: return is_power_of_two(k) ? ir_with(b, IR_AND, x, k - 1) : ~x->zeros < k ? x : NULL;
    case IR_SHL: return simplify_shift_left(b, x, k);
    case IR_USHR: return simplify_shift_right(b, x, k);
    case IR_AND: return simplify_mask(b, x, k);
    case IR_XOR: return with_const(x, IR_XOR) ? ir_with(b, IR_XOR, left(x), right(x) ^ k) : NULL;
    default: return NULL;
    }
}

static ir_node *simplify_integer(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    if (op == IR_EQ || op == IR_NE) return simplify_equality(b, op, x, y);
    ir_node *same = simplify_identity(op, x, y);
    if (same || x->type.scalar != IR_I32) return same;
    if (op >= IR_ULT && op <= IR_SLE) return simplify_order(b, op, x, y);
    if (op == IR_ADD) return simplify_add(b, x, y);
    if (op == IR_SUB) return simplify_subtract(b, x, y);
    if (op == IR_SSHR && is_natural(x)) return ir_binary(b, IR_USHR, x, y);
    if (op == IR_XOR && x == y) return ir_i32(b, 0);
    return ir_is_const(y) ? simplify_by_constant(b, op, x, (uint32_t)y->bits) : NULL;
}

static bool is_real(const ir_node *node, uint32_t bits) {
    if (node->op != IR_COMPOSE) return ir_equals(node, bits);
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (!ir_equals(node->operands[i], bits)) return false;
    return true;
}

static ir_node *simplify_within(ir_node *x, const ir_node *low, const ir_node *high) {
    const bool nested = x->op == IR_WITHIN;
    if (!nested && !ir_is_const(x)) return NULL;
    const int64_t least = ir_signed_value(nested ? x->operands[1] : x);
    const int64_t most = ir_signed_value(nested ? x->operands[2] : x);
    return least >= ir_signed_value(low) && most <= ir_signed_value(high) ? x : NULL;
}

ir_node *ir_simplify(ir_builder *b, ir_op op, ir_node *x, ir_node *y, ir_node *z) {
    const uint32_t one = 0x3f800000, minus_zero = 0x80000000;
    switch (op) {
    case IR_SELECT: return simplify_select(b, x, y, z);
    case IR_WITHIN: return simplify_within(x, y, z);
    case IR_FUNNEL: return ir_equals(z, 0) ? x : ir_equals(y, 0) ? ir_binary(b, IR_USHR, x, z) : NULL;
    case IR_AND_XOR: return ir_equals(z, 0) ? ir_binary(b, IR_AND, x, y) : NULL;
    case IR_BITCAST:
    case IR_FNEG: return x->op == op ? left(x) : NULL;
    case IR_WIDEN_HALF: return with_const(x, IR_AND) && right(x) == 0xffff ? ir_unary(b, op, left(x)) : NULL;
    case IR_FMUL:
    case IR_FDIV: return is_real(y, one) ? x : is_real(x, one) && op == IR_FMUL ? y : NULL;
    case IR_FADD: return is_real(y, minus_zero) ? x : is_real(x, minus_zero) ? y : NULL;
    case IR_FSUB: return is_real(y, 0) ? x : NULL;
    default: break;
    }
    if (x->type.scalar == IR_BOOL) return simplify_logic(b, op, x, y);
    return y && (x->type.scalar == IR_I32 || x->type.scalar == IR_I64) ? simplify_integer(b, op, x, y) : NULL;
}

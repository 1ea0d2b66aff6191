/* What an operation gives on constants, and which of its bits are known otherwise. */
#include "codegen/ir/builder.h"

#include <assert.h>
#include <math.h>
#include <string.h>

double ir_real_value(const ir_node *constant) {
    const uint32_t low = (uint32_t)constant->bits;
    float narrow;
    double wide;
    memcpy(&narrow, &low, sizeof narrow);
    memcpy(&wide, &constant->bits, sizeof wide);
    return constant->type.scalar == IR_F64 ? wide : narrow;
}

int64_t ir_signed_value(const ir_node *constant) {
    return constant->type.scalar == IR_I32 ? (int32_t)constant->bits : (int64_t)constant->bits;
}

static uint64_t real_bits(ir_scalar scalar, double wide) {
    const float narrow = (float)wide;
    uint32_t low;
    uint64_t bits;
    memcpy(&low, &narrow, sizeof low);
    memcpy(&bits, &wide, sizeof bits);
    return scalar == IR_F64 ? bits : low;
}

static double widen_half(uint64_t bits) {
    const int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -magnitude : magnitude;
}

/* An operand that breaks a precondition can only be on a path that a guard discards: any result will do. */
static uint64_t fold_integer(ir_op op, ir_node *const *operands) {
    const ir_node *second = operands[1] ? operands[1] : operands[0];
    const uint64_t x = operands[0]->bits, y = second->bits, z = operands[2] ? operands[2]->bits : 0;
    const int64_t signed_x = ir_signed_value(operands[0]), signed_y = ir_signed_value(second);
    switch (op) {
    case IR_ADD: return x + y;
    case IR_SUB: return x - y;
    case IR_MUL: return x * y;
    case IR_UDIV: return y ? x / y : 0;
    case IR_UREM: return y ? x % y : x;
    case IR_SDIV: return signed_y == 0 || signed_y == -1 ? x * y : (uint64_t)(signed_x / signed_y);
    case IR_SREM: return signed_y == 0 ? x : signed_y == -1 ? 0 : (uint64_t)(signed_x % signed_y);
    case IR_SHL: return x << (y & 63);
    case IR_USHR: return x >> (y & 63);
    case IR_SSHR: return (uint64_t)(signed_x >> (y & 63));
    case IR_AND: return x & y;
    case IR_OR: return x | y;
    case IR_XOR: return x ^ y;
    case IR_NOT: return !x;
    case IR_AND_XOR: return (x & y) ^ z;
    case IR_FUNNEL: return (y << 32 | x) >> (z & 31);
    case IR_COUNT_ONES: return (uint64_t)__builtin_popcountll(x);
    case IR_LEADING_ZEROS: return x ? (uint64_t)__builtin_clz((uint32_t)x) : 32;
    case IR_EQ: return x == y;
    case IR_NE: return x != y;
    case IR_ULT: return x < y;
    case IR_ULE: return x <= y;
    case IR_SLT: return signed_x < signed_y;
    case IR_SLE: return signed_x <= signed_y;
    case IR_SELECT: return x ? y : z;
    default: assert(op == IR_BITCAST); return x;
    }
}

/* Rounding these to binary32 after computing in binary64 gives the correctly rounded result. */
static double fold_real(ir_op op, double x, double y) {
    switch (op) {
    case IR_FADD: return x + y;
    case IR_FSUB: return x - y;
    case IR_FMUL: return x * y;
    case IR_FDIV: return x / y;
    case IR_FMIN: return fmin(x, y);
    case IR_FMAX: return fmax(x, y);
    case IR_FNEG: return -x;
    case IR_FABS: return fabs(x);
    case IR_SQRT: return sqrt(x);
    case IR_FLOOR: return floor(x);
    case IR_CEIL: return ceil(x);
    case IR_TRUNC: return trunc(x);
    case IR_RINT: return rint(x);
    case IR_EXP2: return exp2(x);
    case IR_LOG2: return log2(x);
    case IR_RECIPROCAL: return 1 / x;
    case IR_SIN: return sin(x);
    default: assert(op == IR_COS); return cos(x);
    }
}

uint64_t ir_fold(ir_op op, ir_scalar result, ir_node *const *operands) {
    if (op < IR_FADD || op == IR_BITCAST || op > IR_WIDEN_HALF) return fold_integer(op, operands);
    const double x = ir_real_value(operands[0]), y = operands[1] ? ir_real_value(operands[1]) : 0;
    switch (op) {
    case IR_FEQ: return x == y;
    case IR_FLT: return x < y;
    case IR_FLE: return x <= y;
    case IR_FMA: return real_bits(result, fmaf((float)x, (float)y, (float)ir_real_value(operands[2])));
    case IR_S2F: return real_bits(result, (double)ir_signed_value(operands[0]));
    case IR_U2F: return real_bits(result, (double)operands[0]->bits);
    case IR_F2S:
    case IR_F2U: return fabs(x) < 0x1p32 ? (uint64_t)(int64_t)x : 0;
    case IR_WIDEN_HALF: return real_bits(result, widen_half(operands[0]->bits));
    default: return real_bits(result, fold_real(op, x, y));
    }
}

/* ---- Known bits */

static uint32_t trailing_zeros(const ir_node *node) {
    return node->zeros == UINT32_MAX ? 32 : (uint32_t)__builtin_ctz(~node->zeros);
}

uint32_t ir_alignment(const ir_node *node) {
    const uint32_t zeros = trailing_zeros(node);
    return zeros < 4 ? 1u << zeros : 16;
}

static uint32_t low_bits(uint32_t count) {
    return count >= 32 ? UINT32_MAX : (1u << count) - 1;
}

/* The bits that no number up to `largest` has. */
static uint32_t bits_above(uint64_t largest) {
    return largest ? ~low_bits(64 - (uint32_t)__builtin_clzll(largest)) : UINT32_MAX;
}

/* A bit of a sum is known where both addends' are, and the smallest and largest sums carry alike into it. */
static void known_sum(ir_node *node, const ir_node *x, uint32_t y_zeros, uint32_t y_ones, uint32_t carry) {
    const uint32_t largest = ~x->zeros + ~y_zeros + carry, smallest = x->ones + y_ones + carry;
    const uint32_t no_carry = ~(largest ^ x->zeros ^ y_zeros), sure_carry = smallest ^ x->ones ^ y_ones;
    const uint32_t known = (x->zeros | x->ones) & (y_zeros | y_ones) & (no_carry | sure_carry);
    node->zeros = ~largest & known;
    node->ones = smallest & known;
}

static void known_shift(ir_node *node, const ir_node *x, const ir_node *count) {
    const uint32_t k = (uint32_t)count->bits & 31;
    if (!ir_is_const(count)) {
        if (node->op == IR_SHL) node->zeros = low_bits(trailing_zeros(x));
        if (node->op == IR_USHR) node->zeros = bits_above(~x->zeros);
    } else if (node->op == IR_SHL) {
        node->zeros = x->zeros << k | low_bits(k);
        node->ones = x->ones << k;
    } else if (node->op == IR_USHR) {
        node->zeros = ~(~x->zeros >> k);
        node->ones = x->ones >> k;
    } else {
        node->zeros = (uint32_t)((int32_t)x->zeros >> k);
        node->ones = (uint32_t)((int32_t)x->ones >> k);
    }
}

static void known_binary(ir_node *node, const ir_node *x, const ir_node *y) {
    const uint64_t largest_x = ~x->zeros, largest_y = ~y->zeros;
    switch (node->op) {
    case IR_ADD: known_sum(node, x, y->zeros, y->ones, 0); break;
    case IR_SUB: known_sum(node, x, y->ones, y->zeros, 1); break;
    case IR_MUL:
        node->zeros = low_bits(trailing_zeros(x) + trailing_zeros(y)) | bits_above(largest_x * largest_y);
        break;
    case IR_UDIV: node->zeros = bits_above(largest_x / (y->ones ? y->ones : 1)); break;
    case IR_UREM: node->zeros = bits_above(largest_x) | bits_above(largest_y); break;
    case IR_SHL:
    case IR_USHR:
    case IR_SSHR: known_shift(node, x, y); break;
    case IR_AND:
        node->zeros = x->zeros | y->zeros;
        node->ones = x->ones & y->ones;
        break;
    case IR_OR:
        node->zeros = x->zeros & y->zeros;
        node->ones = x->ones | y->ones;
        break;
    case IR_XOR:
        node->zeros = (x->zeros & y->zeros) | (x->ones & y->ones);
        node->ones = (x->zeros & y->ones) | (x->ones & y->zeros);
        break;
    case IR_SELECT:
    case IR_PHI:
        node->zeros = x->zeros & y->zeros;
        node->ones = x->ones & y->ones;
        break;
    default: break;
    }
}

void ir_find_known_bits(ir_node *node) {
    if (node->type.scalar != IR_I32 || node->type.lanes != 1) return;
    if (node->op == IR_CONST) {
        node->ones = (uint32_t)node->bits;
        node->zeros = ~node->ones;
    } else if (node->op == IR_LOAD) {
        node->zeros = ~low_bits(8u * node->access_bytes);
    } else if (node->op == IR_COUNT_ONES || node->op == IR_LEADING_ZEROS) {
        node->zeros = bits_above(32);
    } else if (node->op == IR_AND_XOR) {
        node->zeros = (node->operands[0]->zeros | node->operands[1]->zeros) & node->operands[2]->zeros;
    } else if (node->operand_count >= 2) {
        ir_node *const *values = node->operands + (node->op == IR_SELECT);
        known_binary(node, values[0], values[1]);
    }
}

int ir_known_outcome(ir_op op, const ir_node *x, const ir_node *y) {
    if ((op == IR_AND || op == IR_OR) && x->type.scalar == IR_BOOL)
        return ir_equals(x, op == IR_OR) || ir_equals(y, op == IR_OR) ? op == IR_OR : -1;
    if (op < IR_EQ || op > IR_SLE) return -1;
    if (op <= IR_NE) return (x->zeros & y->ones) || (x->ones & y->zeros) ? op == IR_NE : -1;
    /* Flipping the sign bits turns a signed order into an unsigned one. */
    const uint32_t sign = op >= IR_SLT ? 0x80000000 : 0;
    const uint32_t least_x = (x->ones & ~sign) | (x->zeros & sign),
                   least_y = (y->ones & ~sign) | (y->zeros & sign);
    const uint32_t most_x = ~((x->zeros & ~sign) | (x->ones & sign)),
                   most_y = ~((y->zeros & ~sign) | (y->ones & sign));
    if (op == IR_ULE || op == IR_SLE) return most_x <= least_y ? 1 : least_x > most_y ? 0 : -1;
    return most_x < least_y ? 1 : least_x >= most_y ? 0 : -1;
}

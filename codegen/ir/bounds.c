/* Finds how large an integer can be, by interval arithmetic. */
#include "codegen/ir/builder.h"

enum { DEPTH = 8 };

typedef struct {
    int64_t low, high;
} interval;

static interval product_range(interval a, interval b) {
    const int64_t corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    interval all = {corners[0], corners[0]};
    for (size_t i = 1; i < COUNT_OF(corners); i++)
        all = (interval){corners[i] < all.low ? corners[i] : all.low,
                         corners[i] > all.high ? corners[i] : all.high};
    return all;
}

/* The builder spells x % c as x - x / c * c. Returns c, or 0 for any other difference. */
static int64_t remainder_divisor(const ir_node *difference) {
    const ir_node *product = difference->operands[1];
    if ((product->op != IR_MUL && product->op != IR_SHL) || !ir_is_const(product->operands[1])) return 0;
    const ir_node *quotient = product->operands[0];
    const uint64_t bits = product->operands[1]->bits,
                   divisor = product->op == IR_SHL ? UINT64_C(1) << bits : bits;
    const bool matches = quotient->op == IR_SDIV && quotient->operands[0] == difference->operands[0] &&
                         ir_equals(quotient->operands[1], divisor);
    return matches && divisor <= INT32_MAX ? (int64_t)divisor : 0;
}

/* The values that a signed integer can have, as far as `depth` operations back show. */
static interval range_of(const ir_node *node, int depth) {
    const uint32_t unknown = ~(node->zeros | node->ones), sign = unknown & 0x80000000;
    const interval by_bits = {(int32_t)(node->ones | sign), (int32_t)((node->ones | unknown) & ~sign)};
    if (ir_is_const(node)) return (interval){(int32_t)node->bits, (int32_t)node->bits};
    if (depth == 0 || node->operand_count < 2 || !ir_op_is(node->op, IR_PURE)) return by_bits;
    ir_node *const *last = node->operands + node->operand_count - 2;
    const interval a = range_of(last[0], depth - 1), b = range_of(last[1], depth - 1);
    interval found = by_bits;
    if (node->op == IR_ADD) found = (interval){a.low + b.low, a.high + b.high};
    if (node->op == IR_SUB) found = (interval){a.low - b.high, a.high - b.low};
    if (node->op == IR_SUB && remainder_divisor(node))
        found = (interval){1 - remainder_divisor(node), remainder_divisor(node) - 1};
    if (node->op == IR_MUL) found = product_range(a, b);
    if (node->op == IR_SSHR && b.low == b.high) found = (interval){a.low >> b.low, a.high >> b.low};
    if (node->op == IR_SDIV && b.low == b.high && b.low > 0)
        found = (interval){a.low / b.low, a.high / b.low};
    if (node->op == IR_SELECT)
        found = (interval){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
    return found.low >= INT32_MIN && found.high <= INT32_MAX ? found : by_bits;
}

int32_t ir_upper_bound(const ir_node *node) {
    return (int32_t)range_of(node, DEPTH).high;
}

/* Operations that the language defines for every input, made from ones that targets define for some. */
#include "codegen/ir/builder.h"

static bool both_natural(const ir_node *x, const ir_node *y) {
    return (x->zeros & y->zeros) >> 31;
}

ir_node *ir_divide(ir_builder *b, ir_node *x, ir_node *y, bool is_signed) {
    is_signed = is_signed && !both_natural(x, y);
    /* Dividing by 0, or by -1, is defined as multiplying by it. */
    ir_node *special = ir_with(b, IR_EQ, y, 0);
    if (is_signed) special = ir_binary(b, IR_OR, special, ir_with(b, IR_EQ, y, UINT64_MAX));
    ir_node *divisor = ir_select(b, special, ir_const(b, y->type.scalar, 1), y);
    ir_node *quotient = ir_binary(b, is_signed ? IR_SDIV : IR_UDIV, x, divisor);
    if (ir_equals(special, 0)) return quotient;
    return ir_select(b, special, is_signed ? ir_binary(b, IR_MUL, x, y) : ir_zero(b, x->type), quotient);
}

ir_node *ir_remainder(ir_builder *b, ir_node *x, ir_node *y, bool is_signed) {
    if (ir_is_const(y) && y->bits && (!is_signed || both_natural(x, y))) return ir_binary(b, IR_UREM, x, y);
    return ir_binary(b, IR_SUB, x, ir_binary(b, IR_MUL, ir_divide(b, x, y, is_signed), y));
}

ir_node *ir_float_to_integer(ir_builder *b, ir_node *x, bool is_signed) {
    /* NaN is found by its bits, because a target may assume that no float is one. */
    ir_node *magnitude = ir_with(b, IR_AND, ir_unary(b, IR_BITCAST, x), 0x7fffffff);
    ir_node *number = ir_select(b, ir_with(b, IR_ULE, magnitude, 0x7f800000), x, ir_real(b, IR_F32, 0));
    const double limit = is_signed ? 0x1p31 : 0x1p32, below_limit = limit * (1 - 0x1p-24);
    ir_node *clamped = ir_binary(b, IR_FMAX, number, ir_real(b, IR_F32, is_signed ? -limit : 0));
    clamped = ir_binary(b, IR_FMIN, clamped, ir_real(b, IR_F32, below_limit));
    return ir_select(b, ir_binary(b, IR_FLT, number, ir_real(b, IR_F32, limit)),
                     ir_unary(b, is_signed ? IR_F2S : IR_F2U, clamped),
                     ir_i32(b, is_signed ? INT32_MAX : UINT32_MAX));
}

/* Whether each bit of the index adds its own amount. */
static bool linear_in_bits(const uint32_t *values, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        const uint32_t lowest = i & (0 - i);
        if (values[i] != values[i - lowest] + values[lowest] - values[0]) return false;
    }
    return true;
}

/* Picks from the fields of one constant, or returns null if the values are too many or too far apart. */
static ir_node *pick_from_word(ir_builder *b, ir_node *index, const uint32_t *values, uint32_t count) {
    uint32_t least = values[0], word = 0;
    for (uint32_t i = 1; i < count; i++)
        least = values[i] < least ? values[i] : least;
    const uint32_t width = 32 / (count < 2 ? 2 : count), mask = (1u << width) - 1;
    for (uint32_t i = 0; i < count; i++) {
        if (values[i] - least > mask) return NULL;
        word |= (values[i] - least) << i * width;
    }
    ir_node *place = ir_with(b, IR_AND, ir_with(b, IR_MUL, index, width), 31);
    ir_node *field = ir_with(b, IR_AND, ir_binary(b, IR_USHR, ir_i32(b, word), place), mask);
    return ir_with(b, IR_ADD, field, least);
}

ir_node *ir_pick(ir_builder *b, ir_node *index, const uint32_t *values, uint32_t count) {
    if (ir_is_const(index)) return ir_i32(b, values[index->bits < count ? index->bits : 0]);
    if (!linear_in_bits(values, count)) {
        ir_node *field = pick_from_word(b, index, values, count);
        if (field) return field;
        ir_root *table = ir_table(b, "run_table", (const uint8_t *)values, 4 * count);
        return ir_load(b, table, ir_with(b, IR_SHL, index, 2), ir_scalar_type(IR_I32), 4, 4);
    }
    ir_node *sum = ir_i32(b, values[0]);
    /* Neighbouring bits whose amounts double are one field, and take one product. */
    for (uint32_t bit = 0, width; (1u << bit) < count; bit += width) {
        const uint32_t amount = values[1u << bit] - values[0];
        width = 1;
        while ((1u << (bit + width)) < count && values[1u << (bit + width)] - values[0] == amount << width)
            width++;
        ir_node *digits = ir_with(b, IR_AND, ir_with(b, IR_USHR, index, bit), (1u << width) - 1);
        sum = ir_binary(b, IR_ADD, sum, ir_with(b, IR_MUL, digits, amount));
    }
    return sum;
}

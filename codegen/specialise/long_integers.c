/* 64-bit integers in kernels. One that depends on data is a vector of its two words, and the prelude computes
 * with those. */
#include "codegen/specialise/specialiser.h"

bool is_long(const specialiser *s, const ast_type *type) {
    return type->kind == AST_INTEGER && type->size == 8 && !in_plan(s);
}

ir_node *long_word(specialiser *s, ir_node *integer, uint32_t index) {
    return ir_is_const(integer) ? ir_i32(s->b, (uint32_t)(integer->bits >> 32 * index))
                                : ir_extract(s->b, integer, index);
}

ir_node *long_words(specialiser *s, ir_node *integer) {
    return ir_compose(s->b, (ir_node *[]){long_word(s, integer, 0), long_word(s, integer, 1)}, 2);
}

ir_node *long_from_words(specialiser *s, ir_node *low, ir_node *high) {
    if (ir_is_const(low) && ir_is_const(high)) return ir_const(s->b, IR_I64, low->bits | high->bits << 32);
    return ir_compose(s->b, (ir_node *[]){low, high}, 2);
}

ir_node *long_from_word(specialiser *s, ir_node *word, bool is_signed) {
    return long_from_words(s, word, is_signed ? ir_with(s->b, IR_SSHR, word, 31) : ir_i32(s->b, 0));
}

/* Calls a routine that takes one or two operands, and then perhaps their signedness. */
static ir_node *call_routine(specialiser *s, const char *name, ir_node *x, ir_node *y, bool is_signed) {
    const value sign = number(ir_bool(s->b, is_signed));
    ir_node *result = call_prelude(s, name, (value[]){number(x), y ? number(y) : sign, sign}).node;
    if (result->type.lanes == 1) return result;
    return long_from_words(s, ir_extract(s->b, result, 0), ir_extract(s->b, result, 1));
}

ir_node *long_to_float(specialiser *s, ir_node *integer, bool is_signed) {
    return call_routine(s, "ek_long_to_float", integer, NULL, is_signed);
}

ir_node *long_from_float(specialiser *s, ir_node *real, bool is_signed) {
    return call_routine(s, "ek_long_from_float", real, NULL, is_signed);
}

static ir_node *on_words(specialiser *s, ir_op op, ir_node *x, ir_node *y, uint32_t index) {
    return ir_binary(s->b, op, long_word(s, x, index), long_word(s, y, index));
}

static ir_node *compare_longs(specialiser *s, ast_operator op, ir_node *x, ir_node *y, bool is_signed) {
    const bool swaps = op == AST_GREATER || op == AST_LESS_EQUAL;
    const bool negates = op == AST_NOT_EQUAL || op == AST_LESS_EQUAL || op == AST_GREATER_EQUAL;
    ir_node *holds = op == AST_EQUAL || op == AST_NOT_EQUAL
                         ? ir_binary(s->b, IR_AND, on_words(s, IR_EQ, x, y, 0), on_words(s, IR_EQ, x, y, 1))
                         : call_routine(s, "ek_long_less", swaps ? y : x, swaps ? x : y, is_signed);
    return negates ? ir_unary(s->b, IR_NOT, holds) : holds;
}

ir_node *long_operation(specialiser *s, ast_operator op, ir_node *x, ir_node *y, bool is_signed) {
    static const char *const routines[] = {
        [AST_ADD] = "ek_long_add",
        [AST_SUBTRACT] = "ek_long_subtract",
        [AST_MULTIPLY] = "ek_long_multiply",
        [AST_DIVIDE] = "ek_long_divide",
        [AST_REMAINDER] = "ek_long_remainder",
        [AST_SHIFT_LEFT] = "ek_long_shift_left",
        [AST_SHIFT_RIGHT] = "ek_long_shift_right",
    };
    x = long_words(s, x);
    y = op == AST_SHIFT_LEFT || op == AST_SHIFT_RIGHT ? as_offset(s, y) : long_words(s, y);
    if (op <= AST_SHIFT_RIGHT) return call_routine(s, routines[op], x, y, is_signed);
    if (op >= AST_EQUAL) return compare_longs(s, op, x, y, is_signed);
    const ir_op bitwise = op == AST_BIT_AND ? IR_AND : op == AST_BIT_OR ? IR_OR : IR_XOR;
    return long_from_words(s, on_words(s, bitwise, x, y, 0), on_words(s, bitwise, x, y, 1));
}

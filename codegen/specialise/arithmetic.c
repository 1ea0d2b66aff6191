/* C's operators and conversions, in the IR's terms. */
#include "codegen/specialise/specialiser.h"

#include <assert.h>
#include <math.h>

static bool is_comparison(ast_operator op) {
    return op >= AST_EQUAL && op <= AST_GREATER_EQUAL;
}

static _Noreturn void fail_on_double(specialiser *s) {
    fail(s, "write float constants, like 0.5f, and call float functions, like sqrtf",
         "this computes in double at run time, which devices cannot");
}

ir_node *as_offset(specialiser *s, ir_node *integer) {
    if (integer->type.scalar == IR_BOOL) return convert_value(s, number(integer), &type_bool, &type_u32).node;
    return in_plan(s) ? integer : long_word(s, integer, 0);
}

/* Brings an integer into its type's range: by wrapping, or in a plan by refusing the call. */
static value fit(specialiser *s, ir_node *node, const ast_type *type) {
    ir_builder *b = s->b;
    if (ir_is_const(node)) return integer_of(s, type, ir_signed_value(node));
    const uint32_t bits = 8 * type->size;
    if (in_plan(s) && bits < 64) {
        const int64_t low = type->is_signed ? -((int64_t)1 << (bits - 1)) : 0,
                      high = low + ((int64_t)1 << bits) - 1;
        return number(ir_apply(b, IR_WITHIN, node, ir_const(b, IR_I64, (uint64_t)low),
                               ir_const(b, IR_I64, (uint64_t)high)));
    }
    if (bits >= 32) return number(node);
    if (!type->is_signed) return number(ir_with(b, IR_AND, node, (1u << bits) - 1));
    return number(ir_with(b, IR_SSHR, ir_with(b, IR_SHL, node, 32 - bits), 32 - bits));
}

/* ---- Conversions */

ir_node *truth_of(specialiser *s, value v, const ast_type *type) {
    ir_builder *b = s->b;
    if (type->kind == AST_BOOL) return v.node;
    if (type->kind == AST_REAL) return ir_unary(b, IR_NOT, ir_with(b, IR_FEQ, v.node, 0));
    if (is_long(s, type))
        return ir_with(b, IR_NE, ir_binary(b, IR_OR, long_word(s, v.node, 0), long_word(s, v.node, 1)), 0);
    if (type->kind == AST_INTEGER) return ir_with(b, IR_NE, v.node, 0);
    if (v.object == &unknown_object)
        fail(s, "keep a bool beside it", "whether this pointer is null must be known at generation");
    return ir_bool(b, v.object || v.function);
}

/* An integer is rounded once: by way of a double, a long one would be rounded twice. */
static double constant_as_real(const ir_node *constant, const ast_type *from, const ast_type *to) {
    if (from->kind == AST_REAL) return ir_real_value(constant);
    if (to->size == 4) return from->is_signed ? (float)ir_signed_value(constant) : (float)constant->bits;
    return from->is_signed ? (double)ir_signed_value(constant) : (double)constant->bits;
}

static value to_real(specialiser *s, ir_node *node, const ast_type *from, const ast_type *to) {
    if (ir_is_const(node))
        return number(ir_real(s->b, ir_type_of(s, to).scalar, constant_as_real(node, from, to)));
    if (in_plan(s) && from->kind == AST_REAL) return number(node); /* on its way to ek_given, or a kernel */
    if (to->size == 8 || (from->kind == AST_REAL && from->size == 8)) fail_on_double(s);
    if (from->kind == AST_REAL) return number(node);
    if (is_long(s, from)) return number(long_to_float(s, node, from->is_signed));
    return number(ir_unary(s->b, from->is_signed && !(node->zeros >> 31) ? IR_S2F : IR_U2F, node));
}

static value real_to_integer(specialiser *s, ir_node *node, const ast_type *to) {
    const bool is_signed = to->is_signed || to->size < 4;
    if (ir_is_const(node)) {
        const int bits = (to->size == 8 ? 64 : 32) - is_signed;
        const double limit = ldexp(1, bits), x = isnan(ir_real_value(node)) ? 0 : ir_real_value(node);
        if (x >= limit) return integer_of(s, to, (int64_t)(UINT64_MAX >> (64 - bits)));
        return integer_of(s, to, x >= 0 ? (int64_t)(uint64_t)x : is_signed ? (int64_t)fmax(x, -limit) : 0);
    }
    if (node->type.scalar == IR_F64) fail_on_double(s);
    if (is_long(s, to)) return number(long_from_float(s, node, is_signed));
    return fit(s, ir_float_to_integer(s->b, node, is_signed), to);
}

static value to_pointer(specialiser *s, value v, const ast_type *from, const ast_type *to) {
    if (from->kind != AST_POINTER && from->kind != AST_FUNCTION) {
        if (!ir_equals(v.node, 0))
            fail(s, "add an offset to a pointer instead", "an integer cannot become a pointer");
        return zero_of(s, to);
    }
    /* C lets a pointer have a type only if it is aligned for it. An array that decays promises nothing new.
     */
    const bool decays = from->kind == AST_POINTER && from->element->kind == AST_ARRAY;
    v.fixed_alignment |= to->fixes_alignment || (from->kind == AST_POINTER && from->element->fixes_alignment);
    if (v.object && !decays && !v.fixed_alignment && to->element->alignment > v.alignment)
        v.alignment = to->element->alignment;
    return v;
}

static value to_vector(specialiser *s, value v, const ast_type *from, const ast_type *to) {
    const ir_type wanted = zero_of(s, to).node->type;
    if (from->kind != AST_VECTOR)
        return number(ir_splat(s->b, convert_value(s, v, from, to->element).node, wanted.lanes));
    return v.node->type.scalar == wanted.scalar ? v : number(ir_unary(s->b, IR_BITCAST, v.node));
}

value convert_value(specialiser *s, value v, const ast_type *from, const ast_type *to) {
    if (to->kind == AST_VOID) return (value){0};
    if (ast_is_aggregate(to) || to->kind == AST_FUNCTION) return v;
    if (to->kind == AST_BOOL) return number(truth_of(s, v, from));
    if (to->kind == AST_POINTER) return to_pointer(s, v, from, to);
    if (to->kind == AST_VECTOR) return to_vector(s, v, from, to);
    if (from->kind == AST_POINTER || from->kind == AST_VECTOR)
        fail(s, "subtract two pointers, or use ek_misalignment", "a '%s' cannot become a number",
             from->spelling);
    if (from->kind == AST_BOOL && is_long(s, to))
        return number(long_from_word(s, convert_value(s, v, from, &type_u32).node, false));
    if (from->kind == AST_BOOL) {
        const value one = convert_value(s, integer_of(s, &type_u32, 1), &type_u32, to), zero = zero_of(s, to);
        if (ir_is_const(v.node)) return v.node->bits ? one : zero;
        if (one.node->type.scalar == IR_F64) fail_on_double(s);
        return number(ir_select(s->b, v.node, one.node, zero.node));
    }
    if (to->kind == AST_REAL) return to_real(s, v.node, from, to);
    if (from->kind == AST_REAL) return real_to_integer(s, v.node, to);
    if (ir_is_const(v.node))
        return integer_of(s, to, from->is_signed ? ir_signed_value(v.node) : (int64_t)v.node->bits);
    if (is_long(s, to)) return is_long(s, from) ? v : number(long_from_word(s, v.node, from->is_signed));
    if (is_long(s, from)) return fit(s, long_word(s, v.node, 0), to);
    const bool fits = from->size < to->size ? to->is_signed || !from->is_signed
                                            : from->size == to->size && from->is_signed == to->is_signed;
    return fits ? v : fit(s, v.node, to);
}

/* ---- Floats */

/* Whether the kernel wants more exactness than the target's own operations promise. */
static bool emulates_floats(const specialiser *s) {
    return s->b->kernel->strict && !s->b->target->exact_division;
}

static bool is_literal_zero(const ir_node *x) {
    return ir_is_const(x) && !(x->bits & 0x7fffffff);
}

static const char *prelude_for(const specialiser *s, ir_op op, const ir_node *x, const ir_node *y) {
    if (op == IR_WIDEN_HALF) return s->b->target->exact_half ? NULL : "ek_portable_widen_half";
    if (!emulates_floats(s)) return NULL;
    const bool with_zero = y && (is_literal_zero(x) || is_literal_zero(y));
    switch (op) {
    case IR_FDIV: return "ek_exact_divide";
    case IR_SQRT: return "ek_exact_sqrt";
    case IR_FMA: return "ek_exact_fma";
    case IR_FADD: return with_zero ? "ek_sum_with_zero" : NULL;
    case IR_FSUB: return with_zero ? "ek_difference_with_zero" : NULL;
    case IR_FMUL: return with_zero ? "ek_product_with_zero" : NULL;
    default: return NULL;
    }
}

/* Whether dividing by it is exactly a product. */
static bool has_exact_inverse(const ir_node *x) {
    const uint64_t exponent = x->bits >> 23 & 255;
    return ir_is_const(x) && x->type.scalar == IR_F32 && !(x->bits & 0x7fffff) && exponent > 0 &&
           exponent < 254;
}

ir_node *float_operation(specialiser *s, ir_op op, ir_node *x, ir_node *y, ir_node *z) {
    ir_builder *b = s->b;
    const bool known = ir_is_const(x) && (!y || ir_is_const(y)) && (!z || ir_is_const(z));
    if (!known && x->type.scalar == IR_F64) fail_on_double(s);
    if (op == IR_FDIV && has_exact_inverse(y))
        return ir_binary(b, IR_FMUL, x, ir_real(b, IR_F32, 1 / ir_real_value(y)));
    if (x->type.lanes > 1 && emulates_floats(s)) {
        ir_node *elements[IR_MAX_LANES];
        for (uint32_t i = 0; i < x->type.lanes; i++)
            elements[i] = float_operation(s, op, ir_extract(b, x, i), y ? ir_extract(b, y, i) : NULL, z);
        return ir_compose(b, elements, x->type.lanes);
    }
    const char *routine = known ? NULL : prelude_for(s, op, x, y);
    if (!routine) return ir_apply(b, op, x, y, z);
    const value operands[] = {number(x), number(y), number(z)};
    return call_prelude(s, routine, operands).node;
}

/* ---- Operators */

static ir_node *compare(ir_builder *b, ast_operator op, ir_node *x, ir_node *y, bool is_signed) {
    const bool real = x->type.scalar == IR_F32 || x->type.scalar == IR_F64;
    const ir_op less = real        ? IR_FLT
                       : is_signed ? IR_SLT
                                   : IR_ULT,
                at_most = real        ? IR_FLE
                          : is_signed ? IR_SLE
                                      : IR_ULE;
    switch (op) {
    case AST_EQUAL: return ir_binary(b, real ? IR_FEQ : IR_EQ, x, y);
    case AST_NOT_EQUAL:
        return real ? ir_unary(b, IR_NOT, ir_binary(b, IR_FEQ, x, y)) : ir_binary(b, IR_NE, x, y);
    case AST_LESS: return ir_binary(b, less, x, y);
    case AST_LESS_EQUAL: return ir_binary(b, at_most, x, y);
    case AST_GREATER: return ir_binary(b, less, y, x);
    default: return ir_binary(b, at_most, y, x);
    }
}

static ir_node *compare_pointers(specialiser *s, ast_operator op, value x, value y) {
    const bool unknown = x.object == &unknown_object || y.object == &unknown_object;
    if (!unknown && x.object == y.object && x.function == y.function)
        return compare(s->b, op, x.node, y.node, in_plan(s));
    if (unknown || (op != AST_EQUAL && op != AST_NOT_EQUAL))
        fail(s, "compare offsets instead", "these pointers are not known to point into the same array");
    return ir_bool(s->b, op == AST_NOT_EQUAL);
}

static ir_node *shift(specialiser *s, ast_operator op, ir_node *x, ir_node *count, const ast_type *type,
                      bool is_signed) {
    ir_builder *b = s->b;
    const uint32_t width = type->size == 8 ? 64 : 32;
    if (ir_is_const(count))
        count = ir_const(b, x->type.scalar, count->bits & (width - 1));
    else if (!in_plan(s))
        count = ir_with(b, IR_AND, count, 31);
    return ir_binary(b, op == AST_SHIFT_LEFT ? IR_SHL : is_signed ? IR_SSHR : IR_USHR, x, count);
}

static ir_node *integer_operation(specialiser *s, ast_operator op, ir_node *x, ir_node *y,
                                  const ast_type *type) {
    static const ir_op plain[] = {[AST_ADD] = IR_ADD,     [AST_SUBTRACT] = IR_SUB, [AST_MULTIPLY] = IR_MUL,
                                  [AST_BIT_AND] = IR_AND, [AST_BIT_OR] = IR_OR,    [AST_BIT_XOR] = IR_XOR};
    ir_builder *b = s->b;
    const bool is_shift = op == AST_SHIFT_LEFT || op == AST_SHIFT_RIGHT;
    const bool checked = in_plan(s) && !(ir_is_const(x) && ir_is_const(y)),
               is_signed = type->is_signed || checked;
    if (is_comparison(op)) return compare(b, op, x, y, is_signed);
    if (is_shift) return shift(s, op, x, y, type, is_signed);
    if (op == AST_DIVIDE) return checked ? ir_binary(b, IR_SDIV, x, y) : ir_divide(b, x, y, is_signed);
    if (op == AST_REMAINDER) return checked ? ir_binary(b, IR_SREM, x, y) : ir_remainder(b, x, y, is_signed);
    return ir_binary(b, plain[op], x, y);
}

static ir_node *real_operation(specialiser *s, ast_operator op, ir_node *x, ir_node *y) {
    static const ir_op plain[] = {
        [AST_ADD] = IR_FADD, [AST_SUBTRACT] = IR_FSUB, [AST_MULTIPLY] = IR_FMUL, [AST_DIVIDE] = IR_FDIV};
    if (x->type.scalar != y->type.scalar) fail_on_double(s);
    if (is_comparison(op)) return compare(s->b, op, x, y, true);
    assert(op <= AST_DIVIDE);
    return float_operation(s, plain[op], x, y, NULL);
}

static value vector_operation(specialiser *s, ast_operator op, ir_node *x, ir_node *y, const ast_type *type) {
    ir_builder *b = s->b;
    const bool real = type->element->kind == AST_REAL;
    if (real && !is_comparison(op)) return number(real_operation(s, op, x, y));
    if (ir_is_wide(x->type) && !is_comparison(op) && op != AST_DIVIDE && op != AST_REMAINDER)
        return number(integer_operation(s, op, x, y, type->element));
    ir_node *elements[IR_MAX_LANES];
    for (uint32_t i = 0; i < x->type.lanes; i++) {
        ir_node *left = ir_extract(b, x, i), *right = ir_extract(b, y, i);
        elements[i] =
            real ? real_operation(s, op, left, right) : integer_operation(s, op, left, right, type->element);
        if (is_comparison(op)) elements[i] = ir_select(b, elements[i], ir_i32(b, UINT32_MAX), ir_i32(b, 0));
    }
    return number(ir_compose(b, elements, x->type.lanes));
}

value binary_operation(specialiser *s, ast_operator op, value x, value y, const ast_type *type,
                       const ast_type *result) {
    if (type->kind == AST_VECTOR) return vector_operation(s, op, x.node, y.node, type);
    const bool known = ir_is_const(x.node) && ir_is_const(y.node);
    if (op == AST_SHIFT_LEFT || op == AST_SHIFT_RIGHT) y.node = as_offset(s, y.node);
    ir_node *node = type->kind == AST_POINTER    ? compare_pointers(s, op, x, y)
                    : type->kind == AST_REAL     ? real_operation(s, op, x.node, y.node)
                    : is_long(s, type) && !known ? long_operation(s, op, x.node, y.node, type->is_signed)
                                                 : integer_operation(s, op, x.node, y.node, type);
    if (is_comparison(op)) return convert_value(s, number(node), &type_bool, result);
    return type->kind == AST_REAL ? number(node) : fit(s, node, type);
}

value unary_operation(specialiser *s, ast_operator op, value v, const ast_type *type,
                      const ast_type *result) {
    if (op == AST_NOT)
        return convert_value(s, number(ir_unary(s->b, IR_NOT, truth_of(s, v, type))), &type_bool, result);
    const ast_type *element = type->kind == AST_VECTOR ? type->element : type;
    if (element->kind == AST_REAL) return number(float_operation(s, IR_FNEG, v.node, NULL, NULL));
    if (op == AST_NEGATE) return binary_operation(s, AST_SUBTRACT, zero_of(s, type), v, type, result);
    const value ones = number(ir_splat(s->b, integer_of(s, element, -1).node, ir_type_of(s, type).lanes));
    return binary_operation(s, AST_BIT_XOR, v, ones, type, result);
}

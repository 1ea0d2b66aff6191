/* The primitives that kernels, plans and formats may all call: memory, single operations, and facts. */
#include "codegen/specialise/instance.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static value copy_or_fill(specialiser *s, const primitive_call *c) {
    const value *given = c->given.values;
    const bool fills = c->detail;
    const uint64_t bytes = (uint64_t)known_integer(s, given[2], fills ? "memset's size" : "memcpy's size");
    if (bytes > INT32_MAX)
        fail(s, "check its computation", "a size of %llu bytes is too large", (unsigned long long)bytes);
    if (fills) {
        fill_bytes(s, given[0], given[1].node, (uint32_t)bytes);
    } else {
        copy_bytes(s, given[0], given[1], (uint32_t)bytes);
    }
    return given[0];
}

static value operation(specialiser *s, const primitive_call *c) {
    const ir_op op = (ir_op)c->detail;
    ir_node *operands[3] = {0};
    for (int i = 0; i < ir_ops[op].operands; i++) {
        operands[i] = c->given.values[i].node;
        if (operands[i]->type.scalar == IR_I64)
            operands[i] =
                ir_i32(s->b, (uint32_t)known_integer(s, c->given.values[i], "in a plan, this argument"));
    }
    if (op == IR_FUNNEL) operands[2] = ir_with(s->b, IR_AND, operands[2], 31);
    ir_node *result = float_operation(s, op, operands[0], operands[1], operands[2]);
    return in_plan(s) && result->type.scalar == IR_I32 ? integer_of(s, &type_u32, (int64_t)result->bits)
                                                       : number(result);
}

static value wide_operation(specialiser *s, const primitive_call *c) {
    zero_of(s, c->function->result); /* which refuses a target that has no such vectors */
    ir_node *operands[3] = {0};
    for (int i = 0; i < ir_ops[c->detail].operands; i++)
        operands[i] = c->given.values[i].node;
    return number(ir_wide(s->b, (ir_op)c->detail, operands[0], operands[1], operands[2]));
}

static value packed(specialiser *s, const primitive_call *c) {
    return number(ir_pack(s->b, c->given.values[0].node));
}

static value special_float(specialiser *s, const primitive_call *c) {
    return number(ir_real(s->b, ir_type_of(s, c->function->result).scalar, c->detail ? NAN : INFINITY));
}

static value target_fact(specialiser *s, const primitive_call *c) {
    const target_facts *t = s->b->target;
    /* In the order of ek_target_fact. */
    enum { FACT_ASYNC_COPIES = 7, FACT_BYTE_DOTS = 12 };
    const uint32_t facts[] = {t->team_width,       t->subgroups && !t->no_team_barriers,
                              t->serial_lanes,     t->max_lanes,
                              t->max_shared_bytes, t->byte_addressed,
                              t->matrices,         t->async_copies,
                              t->warpgroups,       t->max_bindings,
                              t->vectors_of_16,    t->tight_registers,
                              t->byte_dots,        t->subgroups,
                              t->shared_products};
    const uint64_t fact = (uint64_t)known_integer(s, c->given.values[0], "the fact");
    if (fact >= COUNT_OF(facts)) fail(s, "name an ek_target_fact", "there is no such fact");
    if (fact == FACT_ASYNC_COPIES && s->instance) s->instance->variant->asks_async_copies = true;
    if (fact == FACT_BYTE_DOTS && s->instance) s->instance->variant->asks_byte_dots = true;
    return integer_of(s, &type_u32, facts[fact]);
}

static value is_known(specialiser *s, const primitive_call *c) {
    return number(ir_bool(s->b, ir_is_const(c->given.values[0].node)));
}

static value option(specialiser *s, const primitive_call *c) {
    const char *key = known_string(s, c->given.values[0]);
    if (!s->instance) return c->given.values[1];
    string_list *asked = &s->instance->variant->option_keys;
    if (!string_list_has(asked, key)) LIST_PUSH(s->memory, *asked, key);
    const setting_list *options = &s->instance->request->options;
    for (uint32_t i = 0; i < options->count; i++) {
        if (strcmp(options->items[i].name, key) != 0) continue;
        const char *spelling = options->items[i].value;
        char *end;
        errno = 0;
        const long long set = strtoll(spelling, &end, 10);
        if (errno || end == spelling || *end || set < 0 || set > UINT32_MAX)
            fail(s, "give it a whole number from 0 to 4294967295", "the option '%s' is '%s'", key, spelling);
        return integer_of(s, &type_u32, set);
    }
    return c->given.values[1];
}

static value choice(specialiser *s, const primitive_call *c) {
    const char *key = known_string(s, c->given.values[0]);
    const int64_t count = known_integer(s, c->given.values[2], "the number of choices");
    if (count < 1) fail(s, "give it at least one", "the option '%s' has no choices", key);
    if (s->instance && !string_list_has(&s->instance->variant->option_keys, key))
        LIST_PUSH(s->memory, s->instance->variant->choices, {key, (uint32_t)count});
    return option(s, c);
}

const primitive general_primitives[] = {
    {"memcpy", copy_or_fill, false},
    {"memset", copy_or_fill, true},
    {"fabsf", operation, IR_FABS},
    {"floorf", operation, IR_FLOOR},
    {"ceilf", operation, IR_CEIL},
    {"truncf", operation, IR_TRUNC},
    {"rintf", operation, IR_RINT},
    {"fminf", operation, IR_FMIN},
    {"fmaxf", operation, IR_FMAX},
    {"sqrtf", operation, IR_SQRT},
    {"fmaf", operation, IR_FMA},
    {"ek_count_ones", operation, IR_COUNT_ONES},
    {"ek_leading_zeros", operation, IR_LEADING_ZEROS},
    {"ek_native_widen_half", operation, IR_WIDEN_HALF},
    {"ek_native_exp2", operation, IR_EXP2},
    {"ek_native_log2", operation, IR_LOG2},
    {"ek_native_reciprocal", operation, IR_RECIPROCAL},
    {"ek_native_sin", operation, IR_SIN},
    {"ek_native_cos", operation, IR_COS},
    {"ek_and_xor", operation, IR_AND_XOR},
    {"ek_funnel_shift", operation, IR_FUNNEL},
    {"ek_multiply_add", wide_operation, IR_MULTIPLY_ADD},
    {"ek_larger", wide_operation, IR_LARGER},
    {"ek_permute", wide_operation, IR_PERMUTE},
    {"ek_blend", wide_operation, IR_BLEND},
    {"ek_pair_sums", wide_operation, IR_PAIR_SUMS},
    {"ek_half_sums", wide_operation, IR_HALF_SUMS},
    {"ek_widen_bytes", wide_operation, IR_WIDEN_BYTES},
    {"ek_widen_shorts", wide_operation, IR_WIDEN_SHORTS},
    {"ek_widen_halves", wide_operation, IR_WIDEN_HALVES},
    {"ek_multiply_add_16", wide_operation, IR_MULTIPLY_ADD},
    {"ek_larger_16", wide_operation, IR_LARGER},
    {"ek_to_floats_16", wide_operation, IR_S2F},
    {"ek_join_fours", wide_operation, IR_JOIN},
    {"ek_join_eights", wide_operation, IR_JOIN},
    {"ek_zip_low", wide_operation, IR_ZIP_LOW},
    {"ek_zip_high", wide_operation, IR_ZIP_HIGH},
    {"ek_lookup_bytes", wide_operation, IR_LOOKUP_BYTES},
    {"ek_lookup_128", wide_operation, IR_LOOKUP_128},
    {"ek_blend_bytes", wide_operation, IR_BLEND_BYTES},
    {"ek_pick_fields", wide_operation, IR_PICK_FIELDS},
    {"ek_even_fours", wide_operation, IR_EVEN_FOURS},
    {"ek_odd_fours", wide_operation, IR_ODD_FOURS},
    {"ek_packed", packed, 0},
    {"ek_small_dot", wide_operation, IR_SMALL_DOT},
    {"ek_unsigned_dot", wide_operation, IR_UNSIGNED_DOT},
    {"ek_to_floats", wide_operation, IR_S2F},
    {"__builtin_inff", special_float, false},
    {"__builtin_nanf", special_float, true},
    {"ek_target", target_fact, 0},
    {"ek_known", is_known, 0},
    {"ek_option", option, 0},
    {"ek_choice", choice, 0},
    {"ek_require", require, 0},
    {NULL, NULL, 0},
};

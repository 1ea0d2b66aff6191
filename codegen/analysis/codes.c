/* Finds each value's code, the bits that its own factor reads, and the one function of it that all values
 * apply. */
#include "codegen/analysis/analysis.h"

#include <math.h>
#include <string.h>

static ir_node *level_of(format_analysis *a, analysed_value *v) {
    v->code = places_read(a, v->own);
    if (a->code_bits && v->code.count != a->code_bits) obstruct(a, v->own, OBSTACLE_UNEVEN_CODES);
    a->code_bits = v->code.count;
    a->code = code_leaf(a, a->code_bits);
    return as_function_of(a, v->own, &v->code);
}

static const ir_node *level_at(format_analysis *a, ir_node *level, uint32_t code) {
    replayer r = replayer_in_place(a);
    LIST_PUSH(a->s->memory, r.done, {a->code, ir_i32(a->s->b, code)});
    return replay(&r, level);
}

/* Null for wide codes, and for levels that depend on parameters. */
static float *tabulate(format_analysis *a, ir_node *level) {
    if (a->code_bits > MAX_TABULATED_BITS) return NULL;
    float *table = ARENA_ARRAY(a->s->memory, float, 1u << a->code_bits);
    for (uint32_t code = 0; code < 1u << a->code_bits; code++) {
        const ir_node *entry = level_at(a, level, code);
        if (!ir_is_const(entry)) return NULL;
        table[code] = (float)ir_real_value(entry);
    }
    return table;
}

/* Compares levels by their expressions. Those that depend on parameters have no numbers to compare. */
static bool same_expressions(format_analysis *a, ir_node *level) {
    if (a->code_bits > MAX_TABULATED_BITS) return false;
    for (uint32_t code = 0; code < 1u << a->code_bits; code++)
        if (level_at(a, level, code) != level_at(a, a->level, code)) return false;
    return true;
}

/* The factor that turns each of the format's levels into exactly the other function's, or 0. */
static float ratio_to(format_analysis *a, ir_node *level) {
    if (!a->levels) return same_expressions(a, level);
    const float *other = tabulate(a, level);
    if (!other) return 0;
    const uint32_t count = 1u << a->code_bits;
    if (!memcmp(a->levels, other, count * sizeof *other)) return 1;
    uint32_t first = 0;
    while (first + 1 < count && a->levels[first] == 0)
        first++;
    const float ratio = other[first] / a->levels[first];
    for (uint32_t code = 0; code < count; code++)
        if (other[code] != ratio * a->levels[code]) return 0;
    return isfinite(ratio) ? ratio : 0;
}

/* A way in which some value spells the levels, or a multiple of them. */
typedef struct {
    const ir_node *level;
    float ratio;
} level_spelling;

void find_codes(format_analysis *a) {
    a->level = level_of(a, &a->values[0]);
    a->levels = tabulate(a, a->level);
    LIST(level_spelling) seen = {0};
    LIST_PUSH(a->s->memory, seen, {a->level, 1});
    for (uint32_t i = 1; i < a->format->stored; i++) {
        ir_node *level = level_of(a, &a->values[i]);
        uint32_t j = 0;
        while (j < seen.count && seen.items[j].level != level)
            j++;
        if (j == seen.count) LIST_PUSH(a->s->memory, seen, {level, ratio_to(a, level)});
        if (seen.items[j].ratio == 0 || (seen.items[j].ratio != 1 && a->zero_point))
            obstruct(a, a->values[i].own, OBSTACLE_UNEVEN_LEVELS);
        a->values[i].weights[0] *= seen.items[j].ratio;
    }
    /* Nothing would then keep the product of the scales finite. */
    bool all_zero = a->levels != NULL;
    for (uint32_t code = 0; all_zero && code < 1u << a->code_bits; code++)
        all_zero = a->levels[code] == 0;
    if (all_zero) obstruct(a, a->values[0].own, OBSTACLE_NO_CODE);
    classify_levels(a);
    a->half = a->code_bits == 16 && a->level == ir_unary(a->s->b, IR_WIDEN_HALF, a->code);
}

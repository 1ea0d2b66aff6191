/* Recognises levels that need no table, and puts a code's bits into the order in which they do not.
 *
 * A decoder may take a code apart in any order, such as a minifloat's sign first. Bits that stay in that
 * order would cost a kernel an instruction for each piece. */
#include "codegen/analysis/analysis.h"

#include <math.h>
#include <string.h>

static bool is_affine(const float *table, uint32_t count, uint32_t flip) {
    const double first = table[flip], slope = table[flip ^ 1] - first;
    for (uint32_t code = 0; code < count; code++)
        if (table[code] != first + slope * (code ^ flip)) return false;
    return slope != 0 && isfinite(slope);
}

/* Whether a code is a sign, an exponent and `mantissa` bits, with subnormals. From `finite` on, magnitudes
 * are infinite or NaN as their mantissas say. */
static bool is_minifloat(const float *table, uint32_t count, uint32_t mantissa, uint32_t finite) {
    const float step = table[1];
    if (frexpf(step, &(int){0}) != 0.5f || step < 0x1p-64f || !(table[finite - 1] < 0x1p64f)) return false;
    for (uint32_t code = 0; code < count; code++) {
        const uint32_t magnitude = code % (count / 2), exponent = magnitude >> mantissa,
                       fraction = magnitude % (1u << mantissa);
        float level = exponent ? ldexpf(step * (float)(fraction + (1u << mantissa)), (int)exponent - 1)
                               : step * (float)fraction;
        if (magnitude >= finite) level = fraction ? NAN : INFINITY;
        if (isnan(level) ? !isnan(table[code]) : table[code] != (code == magnitude ? level : -level))
            return false;
    }
    return true;
}

/* Returns whether they are affine or a minifloat's. */
static bool study_levels(format_analysis *a, const float *table) {
    const uint32_t count = 1u << a->code_bits;
    uint32_t finite = 0;
    while (finite < count && isfinite(table[finite]))
        finite++;
    a->finite = finite == count;
    /* A two's complement code is affine once its top bit is flipped. */
    a->flip = is_affine(table, count, 0) ? 0 : count / 2;
    a->affine = is_affine(table, count, a->flip);
    a->finite_magnitudes = finite < count / 2 ? finite : count / 2;
    a->mantissa_bits = 0;
    for (uint32_t bits = 1; finite > 1 && bits + 3 <= a->code_bits; bits++)
        if (is_minifloat(table, count, bits, a->finite_magnitudes)) a->mantissa_bits = bits;
    return a->affine || a->mantissa_bits;
}

/* Sorts the code's bits by a key for each. Bit i of the new code is bit order[i] of the old. */
static void order_by(const double *keys, uint32_t bits, uint32_t *order) {
    for (uint32_t bit = 0; bit < bits; bit++) {
        uint32_t rank = 0;
        for (uint32_t other = 0; other < bits; other++)
            rank += keys[other] < keys[bit] || (keys[other] == keys[bit] && other < bit);
        order[rank] = bit;
    }
}

static const float *reordered_levels(format_analysis *a, const uint32_t *order) {
    float *table = ARENA_ARRAY(a->s->memory, float, 1u << a->code_bits);
    for (uint32_t code = 0; code < 1u << a->code_bits; code++) {
        uint32_t old = 0;
        for (uint32_t bit = 0; bit < a->code_bits; bit++)
            old |= (code >> bit & 1) << order[bit];
        table[code] = a->levels[old];
    }
    return table;
}

static void reorder(format_analysis *a, const uint32_t *order) {
    for (analysed_value *v = a->values; v < a->values + a->format->stored; v++) {
        const place_list old = v->code;
        for (uint32_t bit = 0; bit < a->code_bits; bit++)
            v->code.places[bit] = old.places[order[bit]];
    }
    a->level = as_function_of(a, a->values->own, &a->values->code);
    a->levels = reordered_levels(a, order);
}

/* The stretches of neighbouring bits in all the block's codes, were they in this order. */
static uint32_t count_pieces(const format_analysis *a, const uint32_t *order) {
    uint32_t pieces = 0;
    for (const analysed_value *v = a->values; v < a->values + a->format->stored; v++)
        for (uint32_t bit = 0; bit < a->code_bits; bit++)
            pieces += bit == 0 || v->code.places[order[bit]] != v->code.places[order[bit - 1]] + 1;
    return pieces;
}

void classify_levels(format_analysis *a) {
    if (!a->levels || study_levels(a, a->levels)) return;
    double worths[MAX_TABULATED_BITS], places[MAX_TABULATED_BITS];
    uint32_t by_worth[MAX_TABULATED_BITS], by_place[MAX_TABULATED_BITS], as_found[MAX_TABULATED_BITS];
    for (uint32_t bit = 0; bit < a->code_bits; bit++) {
        /* A sign leaves 0 as it is. */
        const double worth = fabs((double)a->levels[1u << bit] - a->levels[0]);
        worths[bit] = worth > 0 ? worth : INFINITY;
        places[bit] = a->values->code.places[bit];
        as_found[bit] = bit;
    }
    order_by(worths, a->code_bits, by_worth);
    order_by(places, a->code_bits, by_place);
    if (study_levels(a, reordered_levels(a, by_worth)))
        reorder(a, by_worth);
    else if (count_pieces(a, by_place) < count_pieces(a, as_found))
        reorder(a, by_place);
    study_levels(a, a->levels);
}

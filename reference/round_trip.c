/* No one error bound suits both 1 bit and 16, nor a careful encoder and a quick one. So the values make the
 * trip twice. What the first trip gives, the format can hold exactly, and any honest encoder finds that far
 * easier than random values. Most mistakes spoil both trips alike; round_trip_bits.c finds the rest. */
#include "reference/round_trip.h"

#include "support/text.h"

#include <math.h>

enum { FEWEST_VALUES = 8192, FEWEST_SPANS = 32 };

likeness liken(const measured *given, const measured *returned, int64_t count, int64_t stride) {
    double product = 0, given_squares = 0, returned_squares = 0;
    for (int64_t i = 0; i < count * stride; i += stride) {
        product += given[i].value * returned[i].value;
        given_squares += given[i].value * given[i].value;
        returned_squares += returned[i].value * returned[i].value;
    }
    const double cosine = product == 0 ? 0 : product / sqrt(given_squares * returned_squares);
    return (likeness){product == 0 ? 0 : product / given_squares, cosine, sqrt(fmax(0, 1 - cosine * cosine))};
}

trip round_trip_make(arena *memory, const native_format *format, const measured *given, int64_t length) {
    float *values = ARENA_ARRAY(memory, float, length);
    for (int64_t i = 0; i < length; i++)
        values[i] = (float)given[i].value;
    uint8_t *row = arena_alloc(memory, (size_t)format_row_bytes(format, length));
    measured *stored = ARENA_ARRAY(memory, measured, format_length_in(format, EK_STORED, length));
    format_encode(format, format->params, EK_NATURAL, values, length, row);
    format_decode(format, format->params, row, length, stored);
    const measured *returned = basis_to_natural(memory, format, format->params, stored, length);
    return (trip){given, stored, returned, row, liken(given, returned, length, 1)};
}

int64_t round_trip_length(const native_format *format, int64_t fewest_values, int64_t fewest_spans) {
    const int64_t spans = (fewest_values + format->encode_span - 1) / format->encode_span;
    return (spans > fewest_spans ? spans : fewest_spans) * format->encode_span;
}

const measured *round_trip_draw(arena *memory, const native_format *format, int64_t length, double size) {
    random_source random = random_start(format->shelf->seed, ROUND_TRIP_CASE);
    measured *values = ARENA_ARRAY(memory, measured, length);
    double deviation = size;
    for (int64_t i = 0; i < length; i++) {
        if (i % format->encode_span == 0) deviation = size * exp2(2 * random_uniform(&random) - 1);
        values[i].value = (float)(deviation * random_normal(&random));
    }
    return values;
}

/* ---- The two tests */

static bool is_scrambled(likeness first, likeness second) {
    return second.noise > 0.2 && second.noise > 0.85 * first.noise;
}

/* The gain with the least error is the cosine squared, and an unbiased encoder's is 1. A quick encoder may
 * miss that range but keep its own output, and one whose levels lie inside its peak shrinks only that output.
 */
static bool is_misscaled(likeness first, likeness second) {
    const double least = first.cosine * first.cosine, slack = 1.01 + first.noise / 3 + second.noise;
    const double drift = 0.01 + fmax(-log(least), first.noise / 2);
    return first.gain <= 0 || second.gain <= 0 ||
           ((first.gain < least / slack || first.gain > slack) && fabs(log(second.gain)) > drift);
}

/* ---- Likely causes */

static bool resemble(likeness fit) {
    return fabs(fit.cosine) > 0.7;
}

static const char *blame_basis(arena *memory, const native_format *format, const trip *t, int64_t length) {
    const ek_format *definition = format->definition;
    if (!basis_step_count(definition) || ek_stored_values(definition) != definition->values) return NULL;
    if (resemble(liken(t->given, t->stored, length, 1)))
        return definition->encode
                   ? "The blocks hold the values without the basis applied: make it .encode_stored, which is "
                     "given them in the stored basis"
                   : "The blocks hold the natural values, so the encoder undoes the basis or applies it "
                     "again: .encode_stored is given values that are already in it";
    if (resemble(
            liken(basis_to_stored(memory, format, format->params, t->given, length), t->returned, length, 1)))
        return "The basis is applied twice: .encode_stored is given values that are already in it";
    return NULL;
}

/* Finds the first stored value that does not come back where it was put. */
static const char *blame_order(arena *memory, const native_format *format, const trip *t, int64_t length) {
    const measured *wanted = basis_to_stored(memory, format, format->params, t->given, length);
    const int64_t count = format_length_in(format, EK_STORED, format->encode_span),
                  spans = length / format->encode_span;
    for (int64_t from = 0; from < count; from++) {
        const likeness own = liken(wanted + from, t->stored + from, spans, count);
        if (own.cosine > 0.7) continue;
        if (resemble(own))
            return arena_printf(memory, "Stored value %d comes back with the other sign", (int)from);
        for (int64_t to = 0; to < count; to++)
            if (liken(wanted + from, t->stored + to, spans, count).cosine > 0.8)
                return arena_printf(
                    memory, "Stored value %d comes back as value %d, so the two pack them differently",
                    (int)from, (int)to);
        return NULL;
    }
    return NULL;
}

/* Whether the encoder stores faithfully what it is given, and only the way back through the basis goes wrong.
 */
static bool basis_does_not_return(arena *memory, const native_format *format, const trip *t, int64_t length) {
    if (!format->definition->encode_stored) return false;
    const measured *given = basis_to_stored(memory, format, format->params, t->given, length);
    const likeness kept = liken(given, t->stored, format_length_in(format, EK_STORED, length), 1);
    const likeness back =
        liken(t->given, basis_to_natural(memory, format, format->params, given, length), length, 1);
    return kept.cosine > 0.7 && (fabs(back.gain - 1) > 0.01 || back.noise > 0.01);
}

static const char *describe_scrambling(arena *memory, const native_format *format, const trip *t,
                                       int64_t length) {
    const char *cause = blame_basis(memory, format, t, length);
    if (!cause) cause = blame_order(memory, format, t, length);
    if (!cause)
        cause = basis_step_count(format->definition)
                    ? "Compare the encoder's packing, levels and rotation with decode and .basis"
                    : "Compare the encoder's packing and levels with decode";
    return arena_printf(memory, "values come back with a correlation of only %.2f. %s", t->fit.cosine, cause);
}

static const char *find_fault(arena *memory, const native_format *format) {
    const int64_t length = round_trip_length(format, FEWEST_VALUES, FEWEST_SPANS);
    double size = 1;
    trip first = round_trip_make(memory, format, round_trip_draw(memory, format, length, size), length);
    /* A format without a scale may have steps too coarse for those. */
    if (first.fit.gain == 0) {
        size = 256;
        first = round_trip_make(memory, format, round_trip_draw(memory, format, length, size), length);
    }
    if (first.fit.gain == 0) return "values come back as zeros. Does the encoder store the scale?";
    if (!isfinite(first.fit.gain)) return "values come back infinite or NaN";
    const trip second = round_trip_make(memory, format, first.returned, length);
    const bool scrambled = is_scrambled(first.fit, second.fit);
    if (!scrambled && !is_misscaled(first.fit, second.fit))
        return round_trip_check_bits(memory, format, size);
    if (basis_does_not_return(memory, format, &first, length))
        return arena_printf(
            memory,
            "values come back %.3g times as large, with a correlation of %.2f. The basis is not orthonormal, "
            "so .encode_stored cannot be its inverse: write .encode",
            first.fit.gain, first.fit.cosine);
    if (scrambled || !resemble(first.fit)) return describe_scrambling(memory, format, &first, length);
    if (first.fit.gain < 0) return "values come back with the other sign";
    return arena_printf(
        memory,
        "values come back %.3g times as large. Compare the scale that the encoder stores with decode%s",
        first.fit.gain, basis_step_count(format->definition) ? ", and with the gain of .basis" : "");
}

const char *round_trip_check(arena *memory, const native_format *format) {
    const char *singular = round_trip_check_basis(memory, format);
    if (singular) return singular;
    arena temporary = {0};
    const char *fault = find_fault(&temporary, format);
    if (fault)
        fault = arena_printf(memory, "the encoder of %s disagrees with its decoder: %s",
                             format->definition->name, fault);
    arena_release(&temporary);
    return fault;
}

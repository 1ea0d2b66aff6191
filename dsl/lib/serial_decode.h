/* On a CPU: a run's values as wide vectors.
 *
 * Decoding leaves values in whatever order is cheapest. A query is *arranged* in that order once, and a sum
 * of rows is taken out of it once. */
#ifndef EK_LIB_SERIAL_DECODE_H
#define EK_LIB_SERIAL_DECODE_H

#include "lib/lookup.h"
#include "lib/serial_codes.h"

enum {
    SERIAL_LINE = 64, /* bytes in a line of the cache */
    SERIAL_TABLE_BITS = 5,
    SERIAL_TABLE_VECTORS = (1 << SERIAL_TABLE_BITS) / WIDE,
    SERIAL_GROUPS_PER_THREAD = 8, /* so that a thread that is held up delays little */
};

/* Whether the plans choose the one-lane schedules. */
static inline bool serial_is_chosen(void) {
    return ek_target(EK_SERIAL_LANES) && !ek_option("teams_on_cpu", 0);
}

/* ---- Known at generation */

typedef enum {
    SERIAL_SLOW,   /* a call of `decode` for each value */
    SERIAL_DIRECT, /* the format's own expression for a level, on vectors */
    SERIAL_TABLE,  /* permutations of the levels, which stay in registers */
    SERIAL_SPLICE, /* levels one apart: an element holds a code for each vector, in a float's mantissa */
} serial_method;

typedef struct {
    row_runs row; /* on the slow path, its last run may be padded with zeros */
    serial_method method;
    uint32_t vectors; /* in a run */
} serial_format;

static inline bool serial_can_splice(const row_runs *row) {
    const uint32_t bits = row->length * row->code_bits;
    if (!ek_analysed(row->format, EK_LEVELS_AFFINE) || row->code_bits >= 8 || (bits != 64 && bits != 128))
        return false;
    EK_UNROLL for (uint32_t bit = 0; bit < bits; bit++) {
        if (ek_code_bit(row->format, row->length, bit / row->code_bits, bit % row->code_bits) != bit)
            return false;
    }
    const segment_shape shape = segment_shape_of(row, 0);
    const float offset = affine_offset(row->format), base = splice_base(0);
    return shape.lead + shape.slack == 0 && affine_slope(row->format) == 1.0f &&
           base - (base - offset) == offset;
}

static inline serial_method serial_method_of(const row_runs *row) {
    if (!has_wide_codes(row)) return SERIAL_SLOW;
    if (row->code_bits <= log2_u32(WIDE)) return SERIAL_TABLE;
    if (serial_can_splice(row)) return SERIAL_SPLICE;
    const bool affine = ek_analysed(row->format, EK_LEVELS_AFFINE);
    return row->code_bits <= SERIAL_TABLE_BITS && !affine ? SERIAL_TABLE : SERIAL_DIRECT;
}

static inline serial_format serial_format_of(const ek_format *format, uint32_t natural) {
    row_runs row = row_runs_of(format, natural, RUN_MAX_LENGTH);
    const serial_method method = serial_method_of(&row);
    if (method == SERIAL_SLOW)
        row = (row_runs){.format = format,
                         .bytes = row.bytes,
                         .values = row.values,
                         .terms = 1,
                         .length = WIDE,
                         .count = ceil_div_u32(row.values, WIDE)};
    return (serial_format){row, method, row.length / WIDE};
}

static inline uint32_t serial_row_vectors(const serial_format *f) {
    return f->row.count * f->vectors;
}

static inline bool serial_is_weighted(const serial_format *f, uint32_t term) {
    return term > 0 || (f->row.code_bits && ek_analysed(f->row.format, EK_WEIGHTED));
}

/* The vectors of a decoder's weights. */
static inline uint32_t serial_weights_room(const serial_format *f) {
    return serial_is_weighted(f, f->row.terms - 1) ? f->row.terms * f->row.period_runs * f->vectors : 1;
}

/* ---- The order */

/* Which of the row's stored values comes i-th. */
static inline uint32_t serial_value_at(const serial_format *f, uint32_t i) {
    const uint32_t within = i % f->row.length;
    const uint32_t slot = f->method == SERIAL_SPLICE ? within % WIDE * f->vectors + within / WIDE : within;
    return run_value(&f->row, i / f->row.length, slot);
}

/* Writes `vectors` from `count` values, with zeros after them. */
static inline void serial_arrange(const serial_format *f, const float *values, uint32_t count, float factor,
                                  ek_f32x8 *arranged, uint32_t vectors) {
    for (uint32_t i = 0; i < WIDE * vectors; i++)
        ((float *)arranged)[i] = i < count ? factor * values[serial_value_at(f, i)] : 0.0f;
}

/* ---- Decoding */

typedef struct {
    const serial_format *format;
    const void *params;
    uint32_t values;         /* in a row */
    const ek_f32x8 *weights; /* of a period: [term][run][vector] */
    ek_f32x8 table[SERIAL_TABLE_VECTORS];
} serial_decoder;

static inline serial_decoder serial_decoder_of(const serial_format *f, const void *params, uint32_t values,
                                               ek_f32x8 *weights) {
    serial_decoder d = {f, params, values, weights, {{0}}};
    EK_UNROLL for (uint32_t code = 0;
                   f->method == SERIAL_TABLE && code < max_u32(WIDE, 1u << f->row.code_bits); code++) {
        d.table[code / WIDE][code % WIDE] = ek_level(f->row.format, code, params);
    }
    const uint32_t period = f->row.period_runs * f->row.length;
    EK_UNROLL for (uint32_t term = 0; term < f->row.terms; term++) {
        if (!serial_is_weighted(f, term)) continue;
        for (uint32_t i = 0; i < period; i++)
            ((float *)weights)[term * period + i] = ek_weight(f->row.format, term, serial_value_at(f, i));
    }
    return d;
}

static inline ek_f32x8 slow_values(const serial_decoder *d, run_place at) {
    const ek_format *format = d->format->row.format;
    const uint32_t stored = ek_stored_values(format);
    ek_f32x8 values = {0};
    for (uint32_t i = WIDE * at.run; i < min_u32(WIDE * at.run + WIDE, d->values); i++)
        values[i % WIDE] = ek_decode(format, at.memory + i / stored * format->bytes, i % stored, d->params);
    return values;
}

/* One XOR flips the codes and sets every bit of the exponent. Each vector's mask then keeps both its own code
 * and the exponent that suits it. */
static inline ek_f32x8 serial_spliced_levels(const row_runs *row, run_place at, uint32_t vector) {
    const uint32_t bits = row->code_bits, width = row->length / WIDE * bits, exponent = 0x7f800000;
    const uint32_t flips = ek_analysed(row->format, EK_AFFINE_FLIP) * (low_mask(width) / low_mask(bits));
    const float base = splice_base(vector * bits);
    const ek_u32x8 marked = packed_fields(row, at, 0, width) ^ (exponent | flips);
    return (ek_f32x8)(marked & (ek_f32_to_bits(base) | low_mask(bits) << vector * bits)) -
           (base - affine_offset(row->format));
}

/* A code's low bits pick an element, and the others choose among the table's vectors. */
static inline ek_f32x8 tabled_levels(const serial_decoder *d, ek_u32x8 codes, ek_f32x8 factor) {
    const uint32_t bits = d->format->row.code_bits;
    ek_f32x8 found[SERIAL_TABLE_VECTORS];
    uint32_t count = ceil_div_u32(1u << bits, WIDE);
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        found[i] = ek_permute(d->table[i] * factor, codes);
    }
    EK_UNROLL for (uint32_t bit = log2_u32(WIDE); bit < bits; bit++) {
        count /= 2;
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            found[i] = ek_blend(codes << (31 - bit), found[2 * i + 1], found[2 * i]);
        }
    }
    return found[0];
}

static inline ek_f32x8 serial_scale(const serial_decoder *d, run_place at, uint32_t term) {
    return splat_f32x8(run_scale(&d->format->row, (row_place){at.memory, 0, 0}, at.run, term, d->params));
}

static inline ek_f32x8 serial_weight(const serial_decoder *d, run_place at, uint32_t term, uint32_t vector) {
    const serial_format *f = d->format;
    if (!serial_is_weighted(f, term)) return splat_f32x8(1.0f);
    return d->weights[(term * f->row.period_runs + at.run % f->row.period_runs) * f->vectors + vector];
}

/* Levels times `factor`. A table is multiplied once for all the run's vectors. */
static inline ek_f32x8 serial_scaled_levels(const serial_decoder *d, run_place at, uint32_t vector,
                                            ek_f32x8 factor) {
    const row_runs *row = &d->format->row;
    switch (d->format->method) {
    case SERIAL_SLOW: return slow_values(d, at) * factor;
    case SERIAL_SPLICE: return serial_spliced_levels(row, at, vector) * factor;
    case SERIAL_TABLE: return tabled_levels(d, wide_codes(row, at, WIDE * vector), factor);
    default: return ek_levels(row->format, wide_codes(row, at, WIDE * vector), d->params) * factor;
    }
}

/* The first term, with `factor` for its scale. */
static inline ek_f32x8 serial_levels(const serial_decoder *d, run_place at, uint32_t vector,
                                     ek_f32x8 factor) {
    const ek_f32x8 weight = serial_weight(d, at, 0, vector);
    if (!d->format->row.zero_point) return serial_scaled_levels(d, at, vector, factor) * weight;
    const ek_f32x8 levels = serial_scaled_levels(d, at, vector, splat_f32x8(1.0f));
    return (levels - serial_scale(d, at, EK_ZERO_POINT)) * factor * weight;
}

static inline ek_f32x8 serial_values(const serial_decoder *d, run_place at, uint32_t vector) {
    ek_f32x8 values = serial_levels(d, at, vector, serial_scale(d, at, 0));
    EK_UNROLL for (uint32_t term = 1; term < d->format->row.terms; term++) {
        values = ek_multiply_add(serial_scale(d, at, term), serial_weight(d, at, term, vector), values);
    }
    return values;
}

#endif

/* Decodes a run to SIMD vectors on a CPU.
 *
 * The values come out in whatever order is cheapest. A kernel *arranges* its other operand in that order
 * once, or undoes the order once in its result. */
#ifndef EK_TILE_DECODE_CPU_H
#define EK_TILE_DECODE_CPU_H

#include "tile/decode/cpu_codes.h"
#include "tile/decode/f32.h"

enum {
    CPU_TABLE_BITS = 5,
    CPU_TABLE_VECTORS = (1 << CPU_TABLE_BITS) / SIMD_WIDTH,
    CPU_GROUPS_PER_THREAD =
        8, /* more than one, so that the other threads can cover for one that is held up */
};

/* ---- Known at generation */

typedef enum {
    CPU_SLOW,      /* a call of `decode` for each value */
    CPU_DIRECT,    /* the format's own expression for a level, on vectors */
    CPU_TABLE,     /* permutations of the levels, which stay in registers */
    CPU_SPLICE,    /* for levels that are 1 apart: the code is masked into a float's mantissa */
    CPU_POINTS,    /* a load from a table of bytes for each point, or its members' expressions */
    CPU_MINIFLOAT, /* the code's fields are moved to those of a float */
} cpu_method;

typedef struct {
    row_runs row; /* on the slow path, its last run may be padded with zeros */
    cpu_method method;
    uint32_t vectors; /* the SIMD vectors in a run */
} cpu_format;

static inline bool cpu_can_splice(const row_runs *row) {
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

static inline cpu_method cpu_method_of(const row_runs *row) {
    if (!has_simd_codes(row)) return CPU_SLOW;
    if (row->point_slots > 1) return CPU_POINTS;
    if (row->code_bits <= log2_u32(SIMD_WIDTH)) return CPU_TABLE;
    if (cpu_can_splice(row)) return CPU_SPLICE;
    const bool affine = ek_analysed(row->format, EK_LEVELS_AFFINE);
    if (row->code_bits <= CPU_TABLE_BITS && !affine) return CPU_TABLE;
    return ek_analysed(row->format, EK_MANTISSA_BITS) ? CPU_MINIFLOAT : CPU_DIRECT;
}

static inline cpu_format cpu_format_with(row_runs row) {
    const cpu_method method = cpu_method_of(&row);
    if (method == CPU_SLOW)
        row = (row_runs){.format = row.format,
                         .bytes = row.bytes,
                         .values = row.values,
                         .point_slots = 1,
                         .terms = 1,
                         .length = SIMD_WIDTH,
                         .count = ceil_div_u32(row.values, SIMD_WIDTH)};
    return (cpu_format){row, method, row.length / SIMD_WIDTH};
}

static inline cpu_format cpu_format_of(const ek_format *format, uint32_t natural) {
    return cpu_format_with(row_runs_of(format, natural, RUN_MAX_LENGTH));
}

/* The fewest blocks that make whole runs, whatever the runs' length. */
static inline uint32_t cpu_unit_blocks(const ek_format *format) {
    return RUN_MAX_LENGTH / greatest_common_divisor(ek_stored_values(format), RUN_MAX_LENGTH);
}

static inline uint32_t cpu_row_vectors(const cpu_format *f) {
    return f->row.count * f->vectors;
}

static inline bool cpu_is_weighted(const cpu_format *f, uint32_t term) {
    return term > 0 || (f->row.code_bits && ek_analysed(f->row.format, EK_WEIGHTED));
}

/* The size of the array that cpu_decoder_of needs for the format's constant weights. */
static inline uint32_t cpu_weight_vectors(const cpu_format *f) {
    return cpu_is_weighted(f, f->row.terms - 1) ? f->row.terms * f->row.period_runs * f->vectors : 1;
}

/* ---- The order of decoded values */

/* Which of the row's stored values comes i-th. */
static inline uint32_t cpu_value_at(const cpu_format *f, uint32_t i) {
    const uint32_t within = i % f->row.length;
    const uint32_t slot =
        f->method == CPU_SPLICE ? within % SIMD_WIDTH * f->vectors + within / SIMD_WIDTH : within;
    return run_value(&f->row, i / f->row.length, slot);
}

/* Puts the values of `count` slots, times `factor`, into decoding order, and pads them with zeros to
 * `vectors` vectors. */
static inline void cpu_arrange(const cpu_format *f, const float *values, uint32_t count, float factor,
                               ek_f32x8 *arranged, uint32_t vectors) {
    for (uint32_t i = 0; i < SIMD_WIDTH * vectors; i++)
        ((float *)arranged)[i] = i < count ? factor * values[cpu_value_at(f, i)] : 0.0f;
    for (uint32_t run = 0; f->row.padded && run < count / f->row.length; run++) {
        EK_UNROLL for (uint32_t slot = 0; slot < f->row.length; slot++) {
            if (!run_is_filled(&f->row, run, slot)) ((float *)arranged)[run * f->row.length + slot] = 0.0f;
        }
    }
}

/* ---- Decoding */

typedef struct {
    const cpu_format *format;
    const void *params;
    uint32_t values;         /* the stored values in a row */
    const ek_f32x8 *weights; /* the constant weights of a period: [term][run][vector] */
    ek_f32x8 table[CPU_TABLE_VECTORS];
} cpu_decoder;

static inline cpu_decoder cpu_decoder_of(const cpu_format *f, const void *params, uint32_t values,
                                         ek_f32x8 *weights) {
    cpu_decoder d = {f, params, values, weights, {{0}}};
    EK_UNROLL for (uint32_t code = 0;
                   f->method == CPU_TABLE && code < max_u32(SIMD_WIDTH, 1u << f->row.code_bits); code++) {
        d.table[code / SIMD_WIDTH][code % SIMD_WIDTH] = ek_level(f->row.format, code, params);
    }
    const uint32_t period = f->row.period_runs * f->row.length;
    EK_UNROLL for (uint32_t term = 0; term < f->row.terms; term++) {
        if (!cpu_is_weighted(f, term)) continue;
        for (uint32_t i = 0; i < period; i++)
            ((float *)weights)[term * period + i] = ek_weight(f->row.format, term, cpu_value_at(f, i));
    }
    return d;
}

static inline ek_f32x8 slow_values(const cpu_decoder *d, run_place at) {
    const ek_format *format = d->format->row.format;
    const uint32_t stored = ek_stored_values(format);
    ek_f32x8 values = {0};
    for (uint32_t i = SIMD_WIDTH * at.run; i < min_u32(SIMD_WIDTH * at.run + SIMD_WIDTH, d->values); i++)
        values[i % SIMD_WIDTH] =
            ek_decode(format, at.memory + i / stored * format->bytes, i % stored, d->params);
    return values;
}

/* Each element holds one code for each of the run's vectors. One XOR flips all codes and sets every bit of
 * the exponent. A vector's mask then keeps its own code, and the exponent that gives that code its worth. */
static inline ek_f32x8 cpu_spliced_levels(const row_runs *row, run_place at, uint32_t vector) {
    const uint32_t bits = row->code_bits, width = row->length / SIMD_WIDTH * bits, exponent = 0x7f800000;
    const uint32_t flips = ek_analysed(row->format, EK_AFFINE_FLIP) * (low_mask(width) / low_mask(bits));
    const float base = splice_base(vector * bits);
    const ek_u32x8 marked = packed_fields(row, at, 0, width) ^ (exponent | flips);
    return (ek_f32x8)(marked & (ek_f32_to_bits(base) | low_mask(bits) << vector * bits)) -
           (base - affine_offset(row->format));
}

/* Looks levels up in registers: a code's low bits pick an element, and its others choose among the table's
 * vectors. */
static inline ek_f32x8 tabled_levels(const cpu_decoder *d, ek_u32x8 codes, ek_f32x8 factor) {
    const uint32_t bits = d->format->row.code_bits;
    ek_f32x8 found[CPU_TABLE_VECTORS];
    uint32_t count = ceil_div_u32(1u << bits, SIMD_WIDTH);
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        found[i] = ek_permute(d->table[i] * factor, codes);
    }
    EK_UNROLL for (uint32_t bit = log2_u32(SIMD_WIDTH); bit < bits; bit++) {
        count /= 2;
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            found[i] = ek_blend(codes << (31 - bit), found[2 * i + 1], found[2 * i]);
        }
    }
    return found[0];
}

/* Read as if it had a leading 1, a subnormal minifloat is halfway to the least normal one, which a product
 * and a comparison undo. No subnormal float is made, because some processors are very slow with those. */
static inline ek_f32x8 cpu_minifloat_levels(const row_runs *row, ek_u32x8 codes) {
    const uint32_t mantissa = ek_analysed(row->format, EK_MANTISSA_BITS), sign = row->code_bits - 1,
                   finite = ek_analysed(row->format, EK_FINITE_MAGNITUDES), shift = SPLICE_PLACES - mantissa;
    const float least_normal = ek_level(row->format, 1u << mantissa, NULL);
    const ek_u32x8 fields = codes << shift & low_mask(sign) << shift;
    const ek_f32x8 negated = (ek_f32x8)(fields + ek_f32_to_bits(-least_normal / 2));
    const ek_f32x8 exact =
        ek_larger(negated, ek_multiply_add(negated, splat_f32x8(2.0f), splat_f32x8(least_normal)));
    const ek_f32x8 levels = (ek_f32x8)((ek_u32x8)exact ^ (~codes << (31 - sign) & 0x80000000));
    if (finite == 1u << sign) return levels;
    return ek_blend(fields - (finite << shift), levels, (ek_f32x8)((ek_u32x8)levels | 0x7f800000));
}

static inline ek_f32x8 cpu_point_levels(const cpu_decoder *d, run_place at, uint32_t first) {
    const row_runs *row = &d->format->row;
    run_codes codes;
    cpu_run_load(row, at, &codes);
    ek_f32x8 levels = {0};
    if (points_are_bytes(row)) {
        const ek_u32x2 bytes = {constant_point_bytes(row, &codes, first),
                                constant_point_bytes(row, &codes, first + 4)};
        const float unit = affine_slope(row->format);
        levels = ek_multiply_add(ek_to_floats(ek_widen_bytes(bytes)), splat_f32x8(unit),
                                 splat_f32x8(-POINT_BYTE_BIAS * unit));
    }
    EK_UNROLL for (uint32_t i = 0; !points_are_bytes(row) && i < SIMD_WIDTH; i++) {
        levels[i] = computed_point_level(row, &codes, first + i, d->params);
    }
    if (!slots_have_signs(row, first, SIMD_WIDTH)) return levels;
    const ek_u32x8 signs = splat_u32x8(run_signs(row, &codes, first, SIMD_WIDTH))
                           << (ek_u32x8){31, 30, 29, 28, 27, 26, 25, 24};
    return (ek_f32x8)((ek_u32x8)levels ^ (signs & 0x80000000));
}

static inline ek_f32x8 cpu_scale(const cpu_decoder *d, run_place at, uint32_t term) {
    return splat_f32x8(run_scale(&d->format->row, (row_place){at.memory, 0, 0}, at.run, term, d->params));
}

static inline ek_f32x8 cpu_weight(const cpu_decoder *d, run_place at, uint32_t term, uint32_t vector) {
    const cpu_format *f = d->format;
    if (!cpu_is_weighted(f, term)) return splat_f32x8(1.0f);
    return d->weights[(term * f->row.period_runs + at.run % f->row.period_runs) * f->vectors + vector];
}

/* Levels times `factor`. A table is multiplied once for all the run's vectors. */
static inline ek_f32x8 cpu_scaled_levels(const cpu_decoder *d, run_place at, uint32_t vector,
                                         ek_f32x8 factor) {
    const row_runs *row = &d->format->row;
    switch (d->format->method) {
    case CPU_SLOW: return slow_values(d, at) * factor;
    case CPU_POINTS: return cpu_point_levels(d, at, SIMD_WIDTH * vector) * factor;
    case CPU_MINIFLOAT: return cpu_minifloat_levels(row, simd_codes(row, at, SIMD_WIDTH * vector)) * factor;
    case CPU_SPLICE: return cpu_spliced_levels(row, at, vector) * factor;
    case CPU_TABLE: return tabled_levels(d, simd_codes(row, at, SIMD_WIDTH * vector), factor);
    default: return ek_levels(row->format, simd_codes(row, at, SIMD_WIDTH * vector), d->params) * factor;
    }
}

/* Decodes one vector of term 0, with `factor` in place of its scale. */
static inline ek_f32x8 cpu_levels(const cpu_decoder *d, run_place at, uint32_t vector, ek_f32x8 factor) {
    const ek_f32x8 weight = cpu_weight(d, at, 0, vector);
    if (!d->format->row.zero_point) return cpu_scaled_levels(d, at, vector, factor) * weight;
    const ek_f32x8 levels = cpu_scaled_levels(d, at, vector, splat_f32x8(1.0f));
    return (levels - cpu_scale(d, at, EK_ZERO_POINT)) * factor * weight;
}

static inline ek_f32x8 cpu_values(const cpu_decoder *d, run_place at, uint32_t vector) {
    ek_f32x8 values = cpu_levels(d, at, vector, cpu_scale(d, at, 0));
    EK_UNROLL for (uint32_t term = 1; term < d->format->row.terms; term++) {
        values = ek_multiply_add(cpu_scale(d, at, term), cpu_weight(d, at, term, vector), values);
    }
    return values;
}

#endif

/* Decodes sixteen rows at once on a CPU, to the unsigned bytes that integer dot products take.
 *
 * A value is step * byte + rest, where the step and the rest are those of its run. Rows are taken a *stretch*
 * of whole blocks at a time, in which every code and scale has a place that is known at generation. */
#ifndef EK_TILE_DECODE_BYTES_H
#define EK_TILE_DECODE_BYTES_H

#include "tile/decode/f16.h"
#include "tile/decode/transposed_points.h"

enum { STRETCH_VALUES = 128, MOST_STRETCH_VALUES = 512, BYTE_TABLE_BITS = 4 };

typedef enum {
    BYTES_NONE,    /* integers do not apply */
    BYTES_CODES,   /* the levels are evenly spaced, so a code is its own byte */
    BYTES_SHUFFLE, /* up to sixteen levels, in a register */
    BYTES_POINTS,  /* tile/decode/transposed_points.h */
} byte_method;

/* It is known at generation. A level is unit * (byte + lowest). */
typedef struct {
    row_runs stretch; /* as if it were a row */
    uint32_t blocks;
    byte_method method;
    bool compact;
    bool rest_is_whole; /* the levels lie around 0, and the rest is a multiple of the step that an integer sum
                           can start from */
    float unit, lowest, highest_byte;
    float mean, variance; /* that a run's bytes are expected to have, for estimates of the error */
} byte_format;

/* The largest power of two of which every level is a multiple, if they then span at most a byte; or 0. */
static inline float table_unit(const ek_format *format, uint32_t count) {
    float unit = ek_bits_to_f32(ek_f32_to_bits(ek_level_size(format, EK_LEVEL_PEAK, 1.0f)) & 0x7f800000);
    EK_UNROLL for (uint32_t halvings = 0; halvings < 8 && unit > FLT_MIN; halvings++, unit /= 2) {
        bool whole = true;
        float lowest = 0.0f, highest = 0.0f;
        EK_UNROLL for (uint32_t code = 0; code < count; code++) {
            const float multiple = ek_level(format, code, NULL) / unit;
            whole = whole && multiple == rintf(multiple);
            lowest = fminf(lowest, multiple), highest = fmaxf(highest, multiple);
        }
        if (whole) return highest - lowest <= 255.0f ? unit : 0.0f;
    }
    return 0.0f;
}

static inline byte_format byte_format_of(const ek_format *format) {
    byte_format f = {.blocks = ceil_div_u32(STRETCH_VALUES, ek_stored_values(format))};
    f.blocks = max_u32(f.blocks, ceil_div_u32(ROW_PIECE, format->bytes));
    const row_runs *row = &f.stretch;
    f.stretch = cut_into_runs(format, f.blocks * format->values, RUN_MAX_LENGTH, true);
    if (!row->code_bits || row->length < 8 || row->values > MOST_STRETCH_VALUES ||
        row->period_bytes != format->bytes || !ek_analysed(format, EK_LEVELS_FINITE) ||
        !ek_analysed(format, EK_SCALES_WIDE) || !is_unweighted(row))
        return f;
    f.compact = runs_are_compact(row);
    if (points_are_bytes(row)) {
        f.unit = ek_point_size(format, EK_POINT_UNIT), f.lowest = -ek_point_size(format, EK_POINT_PEAK),
        f.highest_byte = -2.0f * f.lowest;
        f.method = BYTES_POINTS;
    } else if (!ek_analysed(format, EK_LEVELS_KNOWN)) {
        return f;
    } else if (ek_analysed(format, EK_LEVELS_AFFINE) && row->code_bits <= 8) {
        f.method = BYTES_CODES;
        f.unit = affine_slope(format), f.lowest = affine_offset(format),
        f.highest_byte = (float)low_mask(row->code_bits);
    } else if (row->code_bits <= BYTE_TABLE_BITS) {
        f.method = BYTES_SHUFFLE;
        f.unit = table_unit(format, 1u << row->code_bits);
        EK_UNROLL for (uint32_t code = 0; f.unit != 0.0f && code < 1u << row->code_bits; code++) {
            f.lowest = fminf(f.lowest, ek_level(format, code, NULL) / f.unit);
            f.highest_byte = fmaxf(f.highest_byte, ek_level(format, code, NULL) / f.unit);
        }
        f.highest_byte -= f.lowest;
    }
    if (f.unit == 0.0f) f.method = BYTES_NONE;
    const float range = f.highest_byte + 1.0f,
                rms = row->point_slots > 1 ? ek_point_size(format, EK_POINT_RMS) : range / 4,
                offset = row->point_slots > 1 && !slots_have_signs(row, 0, row->length)
                             ? ek_point_size(format, EK_POINT_MEAN)
                             : 0.0f;
    f.mean = f.highest_byte / 2 + offset, f.variance = rms * rms - offset * offset;
    f.rest_is_whole = row->terms == 1 && !row->zero_point && f.lowest == rintf(f.lowest) &&
                      fabsf(f.mean + f.lowest) <= range / 8;
    return f;
}

static inline uint32_t run_quads(const byte_format *f) {
    return f->stretch.length / 4;
}

/* Where a run's share of a rounded column is. Compact runs are rounded in the order of their values. */
static inline uint32_t run_position(const byte_format *f, uint32_t run) {
    return f->compact ? run_value(&f->stretch, run, 0) / f->stretch.length : run;
}

/* The order in which a run's slots are multiplied: by their codes' places within their bytes, so that four in
 * a row tend to lie a byte apart. */
static inline void byte_order(const byte_format *f, uint32_t *slots) {
    uint32_t count = 0;
    EK_UNROLL for (uint32_t place = 0; place < 8; place++) {
        EK_UNROLL for (uint32_t slot = 0; slot < f->stretch.length; slot++) {
            const uint32_t key = f->method == BYTES_POINTS
                                     ? 0
                                     : ek_code_bit(f->stretch.format, f->stretch.length, slot, 0) % 8;
            if (key == place) slots[count++] = slot;
        }
    }
}

/* ---- Decoding */

/* Byte i of each 16 is that of code i. */
static inline ek_u32x16 byte_table(const byte_format *f) {
    if (f->method == BYTES_POINTS) return rank_table(&f->stretch);
    ek_u32x16 table = {0};
    EK_UNROLL for (uint32_t i = 0; f->method == BYTES_SHUFFLE && i < 4u << f->stretch.code_bits; i++) {
        const uint32_t code = i / 4;
        table[i % 4 * 4 + code / 4] |=
            (uint32_t)(ek_level(f->stretch.format, code, NULL) / f->unit - f->lowest) << code % 4 * 8;
    }
    return table;
}

/* A stretch of sixteen rows. The arrays have stretch_words and stretch_points elements. */
typedef struct {
    ek_u32x16 *words, *points;
} byte_stretch;

static inline uint32_t stretch_words(const byte_format *f) {
    return ceil_div_u32(f->stretch.bytes, 4);
}

static inline uint32_t stretch_points(const byte_format *f) {
    return f->method == BYTES_POINTS ? point_vectors(&f->stretch) : 1;
}

/* Row r starts `starts[r]` bytes into the memory. */
static inline void stretch_load(const byte_format *f, const uint8_t *memory, const uint32_t *starts,
                                byte_stretch s) {
    load_transposed(memory, starts, f->stretch.bytes, s.words);
    if (f->method == BYTES_POINTS) look_up_points(&f->stretch, s.words, s.points);
}

/* Decodes a run to a vector for each four slots, in the order of byte_order. */
static inline void run_bytes(const byte_format *f, byte_stretch s, ek_u32x16 table, uint32_t run,
                             const uint32_t *order, ek_u32x16 *bytes) {
    const row_runs *row = &f->stretch;
    const uint32_t runs[] = {run, run, run, run};
    ek_u32x16 signs = {0};
    EK_UNROLL for (uint32_t quad = 0; quad < run_quads(f); quad++) {
        if (f->method == BYTES_POINTS) {
            bytes[quad] = signed_point_bytes(row, s.words, s.points, table, run, 4 * quad, &signs);
            continue;
        }
        const ek_u32x16 codes = code_bytes(row, s.words, runs, &order[4 * quad], 0, row->code_bits);
        bytes[quad] = f->method == BYTES_SHUFFLE
                          ? ek_lookup_bytes(table, codes)
                          : codes ^ 0x01010101 * ek_analysed(row->format, EK_AFFINE_FLIP);
    }
}

static inline ek_u32x16 bytes_dot(const byte_format *f, ek_u32x16 bytes, ek_u32x16 signed_bytes,
                                  ek_u32x16 sums) {
    return f->highest_byte < 128.0f ? ek_small_dot(bytes, signed_bytes, sums)
                                    : ek_unsigned_dot(bytes, signed_bytes, sums);
}

typedef struct {
    ek_f32x16 step, rest;
} byte_scales;

static inline byte_scales byte_scales_of(const byte_format *f, const ek_u32x16 *words, uint32_t run,
                                         const void *params) {
    const row_runs *row = &f->stretch;
    const uint32_t within = run % row->period_runs, at = run / row->period_runs * row->period_bytes;
    const ek_f32x16 step = ek_run_scales(row->format, row->length, within, 0, words, at, params) *
                           (common_weight(row) * f->unit);
    ek_f32x16 first = splat_f32x16(f->lowest);
    if (row->zero_point)
        first -= ek_run_scales(row->format, row->length, within, EK_ZERO_POINT, words, at, params) *
                 (1.0f / f->unit);
    ek_f32x16 rest = step * first;
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        rest = ek_multiply_add_16(ek_run_scales(row->format, row->length, within, term, words, at, params),
                                  splat_f32x16(ek_weight(row->format, term, 0)), rest);
    }
    return (byte_scales){step, rest};
}

static inline ek_f32x16 run_mean(const byte_format *f, byte_scales s) {
    return ek_multiply_add_16(s.step, splat_f32x16(f->mean), s.rest);
}

/* The product of these two is about the mean square of a run's values. The first is known at generation. */
static inline float mean_square_factor(const byte_format *f) {
    return f->rest_is_whole ? f->variance : 1.0f;
}

static inline ek_f32x16 run_mean_square(const byte_format *f, byte_scales s) {
    if (f->rest_is_whole) return ek_multiply_add_16(s.step, s.step, splat_f32x16(FLT_MIN));
    return ek_multiply_add_16(s.step, s.step * f->variance,
                              ek_multiply_add_16(run_mean(f, s), run_mean(f, s), splat_f32x16(FLT_MIN)));
}

#endif

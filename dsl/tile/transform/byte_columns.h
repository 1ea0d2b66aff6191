/* Rounds the columns of a product to signed bytes, for a CPU's integer dot products (tile/decode/bytes.h).
 *
 * Each run's values become multiples of its own *unit*. A vector's elements take sixteen runs, and the
 * results stay in that order, as a *bundle* of vectors: the bytes, four to a word, and then some facts.
 *
 * Those bytes are a column's first *limb*. What they leave of it is rounded in the same way, to a second. */
#ifndef EK_TILE_TRANSFORM_BYTE_COLUMNS_H
#define EK_TILE_TRANSFORM_BYTE_COLUMNS_H

#include "tile/decode/bytes.h"
#include "tile/rows/matrix.h"

enum { BYTE_LIMBS = 2 };

/* After a bundle's bytes. */
typedef enum {
    RUN_UNIT,
    RUN_SUM,   /* of its rounded values; or where the rest is whole, the integer that its dot products start
                  from */
    RUN_ERROR, /* the sum of its squared errors */
    RUN_LOST,  /* the sum of its errors */
    RUN_FACTS
} run_fact;

static inline uint32_t bundle_words(const byte_format *f) {
    return WIDE * (run_quads(f) + RUN_FACTS);
}

static inline uint32_t column_runs(const byte_format *f, uint32_t row_blocks) {
    return row_blocks * f->stretch.period_runs;
}

static inline uint32_t column_words(const byte_format *f, uint32_t row_blocks) {
    return ceil_div_u32(column_runs(f, row_blocks), WIDE) * bundle_words(f);
}

/* In words, for this workgroup's product of the batch. The rounded columns are [product][limb][column]. */
static inline uint32_t limb_start(const byte_format *f, const product_layout *layout, uint32_t limb) {
    return (ek_group_id(2) * BYTE_LIMBS + limb) * layout->n_columns * column_words(f, layout->row_blocks);
}

/* A run's words, which are WIDE apart. If it is *spread*, each is the first of a vector, for sixteen
 * different runs. */
typedef struct {
    const uint32_t *words;
    bool spread;
} rounded_run;

static inline uint32_t run_offset(const byte_format *f, uint32_t run) {
    return run / WIDE * bundle_words(f) + run % WIDE;
}

static inline rounded_run rounded_run_of(const byte_format *f, const uint32_t *column, uint32_t run) {
    return (rounded_run){column + run_offset(f, run), false};
}

static inline ek_u32x16 run_word(rounded_run x, uint32_t word) {
    return x.spread ? ((const ek_u32x16 *)x.words)[word] : splat_u32x16(x.words[WIDE * word]);
}

static inline ek_f32x16 run_fact_of(const byte_format *f, rounded_run x, run_fact fact) {
    return x.spread ? (ek_f32x16)run_word(x, run_quads(f) + fact)
                    : splat_f32x16(ek_bits_to_f32(x.words[WIDE * (run_quads(f) + fact)]));
}

/* Leaves the errors in `values`. `noise` is binary32's own, which counts too, since a rest may cancel the
 * products. */
static inline void round_bundle(const byte_format *f, const uint32_t *order, ek_u32x16 *values,
                                ek_f32x16 *noise, ek_u32x16 *bundle) {
    const uint32_t length = f->stretch.length;
    ek_f32x16 peak = splat_f32x16(0x1p-100f), lost = {0};
    EK_UNROLL for (uint32_t i = 0; i < length; i++) {
        peak = ek_larger_16(peak, (ek_f32x16)(values[i] & 0x7fffffff));
    }
    /* Adding 1.5 * 2^23 rounds to an integer, in the low bits. */
    const ek_f32x16 unit = peak * (1.0f / 127), gain = 127.0f / peak, rounder = splat_f32x16(0x1.8p23f);
    *noise = ek_larger_16(*noise, peak * 0x1p-20f);
    ek_f32x16 errors = ek_multiply_add_16(*noise, *noise, splat_f32x16(FLT_MIN));
    ek_u32x16 sum = {0};
    EK_UNROLL for (uint32_t quad = 0; quad < run_quads(f); quad++) {
        ek_u32x16 bytes = {0};
        EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
            const uint32_t slot = order[4 * quad + i];
            ek_u32x16 *value = &values[f->compact ? run_value(&f->stretch, 0, slot) % length : slot];
            const ek_f32x16 x = (ek_f32x16)*value, placed = ek_multiply_add_16(x, gain, rounder),
                            error = ek_multiply_add_16(rounder - placed, unit, x);
            errors = ek_multiply_add_16(error, error, errors);
            lost += error;
            *value = (ek_u32x16)error;
            bytes |= ((ek_u32x16)placed & 255) << 8 * i;
        }
        bundle[quad] = bytes;
        sum = ek_small_dot(splat_u32x16(0x01010101), bytes, sum);
    }
    bundle[run_quads(f) + RUN_UNIT] = (ek_u32x16)unit;
    bundle[run_quads(f) + RUN_SUM] =
        f->rest_is_whole ? sum * (uint32_t)(int32_t)f->lowest : (ek_u32x16)(ek_to_floats_16(sum) * unit);
    bundle[run_quads(f) + RUN_ERROR] = (ek_u32x16)errors;
    bundle[run_quads(f) + RUN_LOST] = (ek_u32x16)lost;
}

/* Loads the runs from `first` on. Those past the last repeat it, and empty slots get 0. */
static inline void load_bundle(const byte_format *f, const float *x, uint32_t first, uint32_t runs,
                               ek_u32x16 *values) {
    const row_runs *row = &f->stretch;
    if (f->compact) {
        uint32_t starts[WIDE];
        EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
            starts[i] = 4 * min_u32(first + i, runs - 1) * row->length;
        }
        load_transposed((const uint8_t *)x, starts, 4 * row->length, values);
        return;
    }
    for (uint32_t i = 0; i < WIDE; i++) {
        const uint32_t run = min_u32(first + i, runs - 1);
        EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
            ((float *)&values[slot])[i] = run_is_filled(row, run, slot) ? x[run_value(row, run, slot)] : 0.0f;
        }
    }
}

/* The grid is groups of columns by the products of a batch. */
EK_KERNEL round_columns(EK_CONST const ek_format *format, const float *x, uint32_t *rounded,
                        product_layout layout, product_batch batch, uint32_t group_columns) {
    const byte_format f = byte_format_of(format);
    const uint32_t runs = column_runs(&f, layout.row_blocks), first = ek_group_id(0) * group_columns;
    uint32_t order[RUN_MAX_LENGTH];
    byte_order(&f, order);
    x += batch_offset(batch.x, batch_place(&batch, ek_group_id(2)));
    for (uint32_t column = first; column < min_u32(first + group_columns, layout.n_columns); column++) {
        for (uint32_t done = 0; done < runs; done += WIDE) {
            ek_u32x16 values[RUN_MAX_LENGTH];
            load_bundle(&f, x + column * layout.x_column_stride, done, runs, values);
            ek_f32x16 noise = {0};
            const uint32_t at = column * column_words(&f, layout.row_blocks) + done / WIDE * bundle_words(&f);
            for (uint32_t limb = 0; limb < BYTE_LIMBS; limb++)
                round_bundle(&f, order, values, &noise,
                             (ek_u32x16 *)(rounded + (limb_start(&f, &layout, limb) + at)));
        }
    }
}

static inline const uint32_t *plan_rounding(const byte_format *f, const product_operands *p) {
    const ek_int runs = p->n.row_blocks * f->stretch.period_runs,
                 group_columns = max_int(1, ceil_div(p->n.n_columns, 2 * ek_device(EK_COMPUTE_UNITS)));
    void *rounded =
        ek_scratch(4 * BYTE_LIMBS * p->n.n_entries * p->n.n_columns * ceil_div(runs, WIDE) * bundle_words(f));
    ek_grid(ceil_div(p->n.n_columns, group_columns), 1, p->n.n_entries);
    round_columns(f->stretch.format, p->x, rounded, p->layout, p->batch, (uint32_t)group_columns);
    return rounded;
}

#endif

/* The results of a stream (dot_stream.h) with one column, a row for each lane. Integer products that are too
 * inexact are computed again in binary32. */
#ifndef EK_TILE_PRODUCT_DOT_ROWS_H
#define EK_TILE_PRODUCT_DOT_ROWS_H

#include "tile/product/dot_stream.h"

/* A result is trusted if it is this many times its risk, which makes it good to about 5e-4. */
#define RISK_MARGIN 0x1p12f
/* A smaller product may have lost terms to underflow that the norm would have kept in range. */
#define LEAST_BEFORE_NORM 0x1p-100f

static inline uint32_t stream_first_row(const product_team *t) {
    return t->first_tile / (t->extras->paired ? 2 : 1) * t->s->rows;
}

static inline uint32_t stream_end_row(const product_team *t) {
    return min_u32(t->end_tile / (t->extras->paired ? 2 : 1) * t->s->rows, t->layout->n_rows);
}

/* Range-aware widening: computes `count` rows from `first` on again in binary32, and gives lane i row i. That
 * is rare, so this is short and not fast. */
static inline float widened_rows(const product_team *t, const uint8_t *matrix, const float *x, uint32_t first,
                                 uint32_t count) {
    const ek_format *format = t->s->block.format;
    const uint32_t stored = ek_stored_values(format), length = t->layout->row_blocks * stored;
    const bool normalises = t->extras->normalises;
    const row_norm norm =
        normalises ? row_norm_of(EK_RMS, x, length, t->extras->epsilon, true) : (row_norm){1.0f, 0.0f, 1.0f};
    float own = 0.0f;
    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *row = matrix + (first + i) * (t->layout->row_stride & ~(format->alignment - 1));
        float sum = 0.0f;
        for (uint32_t at = ek_lane(); at < length; at += ek_team_width())
            sum += ek_decode(format, row + at / stored * format->bytes, at % stored, t->extras->params) *
                   (normalises ? normalised(&norm, x[at]) * t->extras->weight[at] : x[at]);
        sum = ek_team_sum_f32(sum);
        own = ek_lane() == i ? sum : own;
    }
    return own;
}

/* Gives lane i the result of row `first` + i of matrix `which`, if the workgroup has that row. The whole team
 * calls this. */
static inline float stream_rows(const product_team *t, const uint8_t *matrices, const float *x,
                                uint32_t which, uint32_t first) {
    const slice_schedule *s = t->s;
    const uint32_t count = min_u32(ek_team_width(), stream_end_row(t) - first),
                   row = first + min_u32(ek_lane(), count - 1);
    const float product =
        stream_product(t, row / s->rows * (t->extras->paired ? 2 : 1) + which, row % s->rows);
    if (!s->integers || !t->layout->row_blocks) return product;
    /* The errors of a lane's runs and of the slices add up as random numbers do. */
    const float parts = (float)(ceil_div_u32(t->layout->row_blocks, s->blocks) * s->rounds * s->round_runs);
    const float least = fmaxf(RISK_MARGIN * rough_sqrt(parts) * ek_bits_to_f32(*workgroup_risk(t)),
                              t->extras->normalises ? LEAST_BEFORE_NORM : 0.0f),
                result = product * t->factor;
    /* Bits are compared, since a target may assume that no float is infinite. */
    const bool finite = (ek_f32_to_bits(result) & 0x7f800000) != 0x7f800000;
    const uint32_t trusted = ek_count_ones(ek_team_ballot(ek_lane() < count && fabsf(product) >= least));
    if (!ek_team_any(!finite) && 4 * trusted >= count) return result;
    const uint32_t offset = which ? t->extras->offsets[1] : t->extras->offsets[0];
    return widened_rows(
        t, matrices + (offset & ~((t->extras->aligned ? CHUNK : s->block.format->alignment) - 1)), x, first,
        count);
}

#endif

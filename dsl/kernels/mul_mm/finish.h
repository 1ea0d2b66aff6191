/* From the sums of a GEMM on the tensor cores to its results.
 *
 * A column's sums are trusted if they are finite, and if one of a team's rows is well above what underflow
 * may have taken. Any other column is computed again in binary32. */
#ifndef EK_KERNELS_MUL_MM_FINISH_H
#define EK_KERNELS_MUL_MM_FINISH_H

#include "tile/transform/epilogue.h"
#include "tile/transform/narrow.h"

/* Columns are finished this many vectors at a time, so that one word has a bit for each. */
enum { FINISH_VECTORS = 4 };

typedef struct {
    uint32_t n_rows, row_blocks, row_stride, extent;
    uint32_t matrix_offset, up_offset;
    uint32_t tiles, split_tiles; /* of a row, and of a split or a way */
    /* For a direct panel: a workgroup's ways, the teams of each, and 1 / those in units of 2^-16. */
    uint32_t ways, row_teams, reciprocal;
    float epsilon;
    bool normalises;
    epilogue_rules rules;
} gemm_layout;

/* A team's part of the product. With a gate, a lane's upper row is one of the matrix, and its lower row is
 * the same one of `up`. */
typedef struct {
    const ek_format *format;
    epilogue after;
    const gemm_layout *layout;
    const uint8_t *matrix, *params;
    const float *x, *weight;
    uint32_t index;     /* among the teams of all rows */
    uint32_t matrix_at; /* the offset of the panel's matrix */
} gemm_team;

/* The upper or lower row of the lanes from 4 * `quad` on. It may lie past the last. */
static inline uint32_t team_row(const gemm_team *t, uint32_t quad, uint32_t half) {
    return t->after.gated ? t->index * (GEMM_ROWS / 2) + quad
                          : t->index * GEMM_ROWS + half * (GEMM_ROWS / 2) + quad;
}

static inline uint32_t team_row_offset(const gemm_team *t, uint32_t quad, uint32_t half) {
    const gemm_layout *layout = t->layout;
    const uint32_t row = min_u32(team_row(t, quad, half), layout->n_rows - 1);
    return (t->matrix_at + (half ? layout->up_offset : layout->matrix_offset) + row * layout->row_stride) &
           ~(t->format->alignment - 1);
}

/* ---- Range-aware widening. It is rare, so this is short and not fast. */

static inline float team_weight(const gemm_team *t, uint32_t row, uint32_t at) {
    const uint32_t stored = ek_stored_values(t->format);
    return ek_decode(t->format,
                     t->matrix + (team_row_offset(t, row / 2, row % 2) + at / stored * t->format->bytes),
                     at % stored, t->params);
}

/* Whether the team has any weight that is not 0. Padding often has none, and its sums are small but right. */
static inline bool team_has_weights(const gemm_team *t) {
    const uint32_t length = t->layout->row_blocks * ek_stored_values(t->format);
    bool found = false;
    for (uint32_t row = 0; row < GEMM_ROWS; row++)
        for (uint32_t at = ek_lane(); at < length && !found; at += ek_team_width())
            found = magnitude_bits(team_weight(t, row, at)) != 0;
    return ek_team_any(found);
}

/* `columns` has a bit for each column to compute. */
static inline void widen_columns(const gemm_team *t, const column_record *records, uint32_t vectors,
                                 uint32_t columns, ek_f32x4 *results) {
    const uint32_t length = t->layout->row_blocks * ek_stored_values(t->format);
    for (uint32_t column = 0; column < vectors * GEMM_VECTOR; column++) {
        if (!(columns >> column & 1)) continue;
        const input_column c = input_column_of(t->x + records[column].x, t->weight, t->layout->normalises,
                                               length, t->layout->epsilon, true);
        for (uint32_t row = 0; row < GEMM_ROWS; row++) {
            float sum = 0.0f;
            for (uint32_t at = ek_lane(); at < length; at += ek_team_width())
                sum += team_weight(t, row, at) * input_value(&c, at);
            sum = ek_team_sum_f32(sum);
            const bool mine = ek_lane() == row / 2 * GEMM_ROW_LANES + column % GEMM_VECTOR / 2;
            const uint32_t place = column / GEMM_VECTOR * QUAD + row % 2 * 2 + column % 2;
            EK_UNROLL for (uint32_t i = 0; i < vectors * QUAD; i++) {
                results[i / QUAD][i % QUAD] = mine && i == place ? sum : results[i / QUAD][i % QUAD];
            }
        }
    }
}

/* ---- Finishing */

/* Scales the sums. Returns a bit for each column that cannot be trusted. */
static inline uint32_t scale_sums(const gemm_team *t, const column_record *own, uint32_t vectors,
                                  ek_f32x4 *sums) {
    uint32_t large[2] = {0, 0}, spoilt = 0;
    EK_UNROLL for (uint32_t i = 0; i < 2 * vectors; i++) {
        const uint32_t bit = 1u << (i / 2 * GEMM_VECTOR + i % 2), upper = magnitude_bits(sums[i / 2][i % 2]),
                       lower = magnitude_bits(sums[i / 2][2 + i % 2]);
        large[0] |= upper >= own[i].least ? bit : 0;
        large[1] |= lower >= own[i].least ? bit : 0;
        const bool of_use = ek_f32_to_bits(own[i].factor) != F32_NAN_BITS,
                   finite = max_u32(upper, lower) < F32_INFINITY_BITS;
        spoilt |= of_use && !finite ? bit : 0;
        sums[i / 2][i % 2] *= own[i].factor;
        sums[i / 2][2 + i % 2] *= own[i].factor;
    }
    const uint32_t shift = ek_lane() % GEMM_ROW_LANES * 2;
    const uint32_t trusted = t->after.gated
                                 ? ek_team_or_u32(large[0] << shift) & ek_team_or_u32(large[1] << shift)
                                 : ek_team_or_u32((large[0] | large[1]) << shift);
    uint32_t small = ~trusted & low_mask(vectors * GEMM_VECTOR);
    if (small && !team_has_weights(t)) small = 0;
    return small | ek_team_or_u32(spoilt << shift);
}

/* Finishes the columns of `vectors` vectors of sums, whose slots' records start at `records`. */
static inline void finish_columns(const gemm_team *t, const column_record *records, uint32_t vectors,
                                  ek_f32x4 *sums) {
    const gemm_layout *layout = t->layout;
    column_record own[2 * FINISH_VECTORS];
    EK_UNROLL for (uint32_t i = 0; i < 2 * vectors; i++) {
        own[i] = records[i / 2 * GEMM_VECTOR + i % 2 + ek_lane() % GEMM_ROW_LANES * 2];
    }
    const uint32_t untrusted = scale_sums(t, own, vectors, sums);
    if (untrusted) widen_columns(t, records, vectors, untrusted, sums);
    const epilogue *e = &t->after;
    /* Only dense matrices have biases. */
    const uint32_t first_bias = layout->rules.flags & (HAS_BIAS | HAS_UP_BIAS) && t->matrix_at
                                    ? t->matrix_at / layout->row_stride
                                    : 0;
    EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
        const uint32_t row = team_row(t, ek_lane() / GEMM_ROW_LANES, half);
        if ((half && e->gated) || row >= layout->n_rows) continue;
        /* All loads come before the stores, so that they are in flight together. */
        const ek_f32x2 biases = epilogue_biases(e, first_bias + row);
        float addends[2 * FINISH_VECTORS];
        EK_UNROLL for (uint32_t i = 0; i < 2 * vectors; i++) {
            addends[i] = EMPTY_SUM;
            if ((layout->rules.flags & HAS_RESIDUAL) && own[i].y != NO_COLUMN)
                addends[i] = e->residual[own[i].y + row];
            if ((layout->rules.flags & ACCUMULATES) && own[i].y != NO_COLUMN)
                addends[i] = e->y[own[i].y + row];
        }
        EK_UNROLL for (uint32_t i = 0; i < 2 * vectors; i++) {
            const ek_f32x2 products = {sums[i / 2][2 * half + i % 2], sums[i / 2][2 + i % 2]};
            if (own[i].y != NO_COLUMN)
                e->y[own[i].y + row] = epilogue_value(e, products + biases) + addends[i];
        }
    }
}

/* ---- Split-K */

/* Where a lane's vector of partial sums lies. The teams are those of all rows. */
static inline uint32_t partial_place(uint32_t split, uint32_t all_vectors, uint32_t vector, uint32_t teams,
                                     uint32_t team) {
    return ((split * teams + team) * all_vectors + vector) * ek_team_width() + ek_lane();
}

typedef struct {
    uint32_t splits, teams, vectors, panel_vectors;
} partials_layout;

enum { PARTIALS_TEAMS = 4, PARTIALS_VECTORS = 2, PARTIALS_AT_ONCE = 4 };

/* Adds the splits up, in a fixed order. Axis 0 of the grid counts columns, and axis 1 rows. */
EK_KERNEL finish_splits(EK_CONST const ek_format *format, EK_CONST value_function activation,
                        const uint8_t *matrix, const uint8_t *params, const float *x, const float *weight,
                        EPILOGUE_PARAMETERS, const column_record *records, const uint32_t *matrices,
                        const ek_f32x4 *partials, gemm_layout layout, partials_layout parts,
                        EK_SPEC(0) uint32_t gated) {
    ek_workgroup_of_teams(PARTIALS_TEAMS, ek_target(EK_TEAM_WIDTH));
    follow_previous_launch();
    const uint32_t vector = ek_group_id(0) * PARTIALS_VECTORS,
                   team = ek_group_id(1) * PARTIALS_TEAMS + ek_team_id();
    const gemm_team t = {format,
                         {activation, &layout.rules, gated, EPILOGUE_ARGUMENTS},
                         &layout,
                         matrix,
                         params,
                         x,
                         weight,
                         team,
                         ek_team_uniform_u32(matrices[vector / parts.panel_vectors])};
    if (team >= parts.teams) return;
    ek_f32x4 sums[PARTIALS_VECTORS] = {0};
    for (uint32_t first = 0; first < parts.splits; first += PARTIALS_AT_ONCE) {
        EK_UNROLL for (uint32_t i = 0; i < PARTIALS_AT_ONCE * PARTIALS_VECTORS; i++) {
            const uint32_t split = first + i / PARTIALS_VECTORS;
            const ek_f32x4 part = partials[partial_place(min_u32(split, parts.splits - 1), parts.vectors,
                                                         vector + i % PARTIALS_VECTORS, parts.teams, team)];
            sums[i % PARTIALS_VECTORS] += split < parts.splits ? part : splat_f32x4(0.0f);
        }
    }
    if (t.matrix_at != NO_COLUMN) finish_columns(&t, records + vector * GEMM_VECTOR, PARTIALS_VECTORS, sums);
}

#endif

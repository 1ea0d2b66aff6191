/* Stages slices of the columns in shared memory, from where each lane takes its fragment. */
#ifndef EK_TILE_PRODUCT_DOT_COLUMNS_H
#define EK_TILE_PRODUCT_DOT_COLUMNS_H

#include "tile/product/dot_layout.h"
#include "tile/reduce/workgroup.h"

/* The columns are padded with one float after this many, which puts the lanes' fragments on different banks.
 */
static inline uint32_t slice_gap_period(const slice_schedule *s) {
    return max_u32(SLICE_BANKS, power_of_two_at_least(s->round_runs * s->block.length));
}

static inline uint32_t slice_padded(const slice_schedule *s, uint32_t value) {
    return value + value / slice_gap_period(s);
}

/* The floats, padding included, that a column takes for each slice. */
static inline uint32_t slice_column_floats(const slice_schedule *s) {
    return s->values + ceil_div_u32(s->values, slice_gap_period(s));
}

static inline uint32_t slice_columns_bytes(const slice_schedule *s) {
    return round_up_u32(4 * s->columns * slice_column_floats(s), CHUNK);
}

/* The neighbouring slices of a few columns that a workgroup stages. Counts and strides are in floats. */
typedef struct {
    const float *x;
    uint32_t column_stride, first_column, n_columns;
    uint32_t first, count; /* the range of each column's values */
    float *shared;
    uint32_t shared_stride;
    bool normalises; /* whether the one column is staged as `norm` leaves it, times `weight` */
    const float *weight;
    row_norm norm;
} slice_columns;

/* The vectors that a lane loads at once: [round][column]. As many of the weight follow them. */
static inline uint32_t columns_vectors(const slice_schedule *s) {
    return max_u32(s->columns, target_has_warps() ? 2 : 1);
}

static inline uint32_t columns_value(const slice_schedule *s, uint32_t done, uint32_t vector) {
    return done + 4 * (vector / s->columns * ek_local_size() + ek_local_id());
}

/* The first value to stage of a column. A column past the last reads the last. */
static inline const float *columns_start(const slice_columns *from, uint32_t column) {
    return from->x +
           (min_u32(from->first_column + column, from->n_columns - 1) * from->column_stride + from->first);
}

/* How many values of each column can be loaded as aligned vectors. */
static inline uint32_t columns_in_vectors(const slice_columns *from) {
    const bool aligned =
        (ek_misalignment(from->x) / 4 | (from->normalises ? ek_misalignment(from->weight) / 4 : 0) |
         from->column_stride | from->first) %
            4 ==
        0;
    return aligned ? from->count & ~3u : 0;
}

static inline void columns_fetch(const slice_schedule *s, const slice_columns *from, uint32_t done,
                                 ek_f32x4 *prefetched) {
    const uint32_t count = columns_in_vectors(from);
    if (done >= count) return;
    EK_UNROLL for (uint32_t i = 0; i < columns_vectors(s); i++) {
        prefetched[i] = *(const ek_f32x4 *)(columns_start(from, i % s->columns) +
                                            min_u32(columns_value(s, done, i), count - 4));
    }
}

static inline void weights_fetch(const slice_schedule *s, const slice_columns *from, uint32_t done,
                                 ek_f32x4 *prefetched) {
    const uint32_t count = columns_in_vectors(from);
    if (!from->normalises || done >= count) return;
    EK_UNROLL for (uint32_t i = 0; i < columns_vectors(s); i++) {
        prefetched[columns_vectors(s) + i] =
            *(const ek_f32x4 *)(from->weight + from->first + min_u32(columns_value(s, done, i), count - 4));
    }
}

static inline void columns_store(const slice_schedule *s, const slice_columns *from, uint32_t done,
                                 const ek_f32x4 *prefetched) {
    EK_UNROLL for (uint32_t i = 0; i < columns_vectors(s); i++) {
        const uint32_t value = columns_value(s, done, i);
        if (value >= columns_in_vectors(from)) continue;
        EK_UNROLL for (uint32_t e = 0; e < 4; e++) {
            from->shared[i % s->columns * from->shared_stride + slice_padded(s, value) + e] =
                from->normalises
                    ? normalised(&from->norm, prefetched[i][e]) * prefetched[columns_vectors(s) + i][e]
                    : prefetched[i][e];
        }
    }
}

/* Stores the first vectors, which columns_fetch has loaded, and copies the rest. */
static inline void columns_store_all(const slice_schedule *s, const slice_columns *from,
                                     ek_f32x4 *prefetched) {
    const uint32_t step = 4 * columns_vectors(s) / s->columns * ek_local_size();
    columns_store(s, from, 0, prefetched);
    for (uint32_t done = step; done < columns_in_vectors(from); done += step) {
        weights_fetch(s, from, done, prefetched);
        columns_fetch(s, from, done, prefetched);
        columns_store(s, from, done, prefetched);
    }
    for (uint32_t value = columns_in_vectors(from) + ek_local_id(); value < from->count;
         value += ek_local_size()) {
        EK_UNROLL for (uint32_t column = 0; column < s->columns; column++) {
            const float x = columns_start(from, column)[value];
            from->shared[column * from->shared_stride + slice_padded(s, value)] =
                from->normalises ? normalised(&from->norm, x) * from->weight[from->first + value] : x;
        }
    }
}

#endif

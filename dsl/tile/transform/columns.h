/* A kernel that takes a product's columns from the natural basis to a format's stored one. */
#ifndef EK_TILE_TRANSFORM_COLUMNS_H
#define EK_TILE_TRANSFORM_COLUMNS_H

#include "tile/rows/batch.h"
#include "tile/transform/basis.h"

enum { REBASE_LANES = 128, REBASE_FLOATS = 512 };

/* The natural values that a workgroup converts: whole spans. */
static inline uint32_t rebase_length(const ek_format *format) {
    const uint32_t span = basis_span(format);
    return span * max_u32(1, REBASE_FLOATS / basis_floats(format, span));
}

/* `column_stride` is in floats, and `stored` is dense. */
EK_KERNEL rebase_columns(EK_CONST const ek_format *format, const uint8_t *params, const float *x,
                         float *stored, uint32_t row_length, uint32_t column_stride, product_batch batch) {
    basis_workgroup(REBASE_LANES);
    follow_previous_launch();
    x += batch_offset(batch.x, batch_place(&batch, ek_group_id(2)));
    const uint32_t most = rebase_length(format), column = ek_group_id(1);
    const uint32_t first = ek_group_id(0) * most, length = min_u32(most, row_length - first);
    EK_SHARED float values[basis_floats(format, most)], spare[basis_spare_floats(format, most)];
    for (uint32_t at = ek_local_id(); at < length; at += ek_local_size())
        values[at] = x[column * column_stride + first + at];
    basis_to_stored(format, params, values, spare, length);
    float *to = stored + basis_length(format, EK_STORED,
                                      (ek_group_id(2) * ek_group_count(1) + column) * row_length + first);
    for (uint32_t at = ek_local_id(); at < basis_length(format, EK_STORED, length); at += ek_local_size())
        to[at] = values[at];
}

#endif

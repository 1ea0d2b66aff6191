/* What the plans of mul_mv and mul_mm share: the operands' checks, and the columns' change of basis. */
#ifndef EK_LIB_PRODUCT_PLAN_H
#define EK_LIB_PRODUCT_PLAN_H

#include "lib/basis.h"
#include "lib/product.h"

enum { REBASE_LANES = 128, REBASE_FLOATS = 512 };

/* ---- Columns in the natural basis are first brought to the stored one, in scratch memory. */

/* The natural values that a workgroup takes: whole spans. */
static inline uint32_t rebase_length(const ek_format *format) {
    const uint32_t span = basis_span(format);
    return span * max_u32(1, REBASE_FLOATS / basis_room(format, span));
}

/* The stride is in floats; `stored` is dense. */
EK_KERNEL rebase_columns(EK_CONST const ek_format *format, const uint8_t *params, const float *x,
                         float *stored, uint32_t row_length, uint32_t column_stride) {
    basis_workgroup(REBASE_LANES);
    const uint32_t most = rebase_length(format), column = ek_group_id(1);
    const uint32_t first = ek_group_id(0) * most, length = min_u32(most, row_length - first);
    EK_SHARED float values[basis_room(format, most)], spare[basis_spare_room(format, most)];
    for (uint32_t at = ek_local_id(); at < length; at += ek_local_size())
        values[at] = x[column * column_stride + first + at];
    basis_to_stored(format, params, values, spare, length);
    float *to = stored + basis_length(format, EK_STORED, column * row_length + first);
    for (uint32_t at = ek_local_id(); at < basis_length(format, EK_STORED, length); at += ek_local_size())
        to[at] = values[at];
}

/* ---- In plans */

typedef struct {
    product_counts n;
    product_layout layout;
    ek_int row_stride;
    const float *x; /* in the stored basis */
} product_operands;

/* The caller has checked n_columns. */
static inline product_operands plan_product(const ek_format *format, ek_basis basis, const uint8_t *matrix,
                                            const uint8_t *params, const float *x, float *y, ek_int n_rows,
                                            ek_int row_length, ek_int n_columns, ek_int row_stride,
                                            ek_int x_column_stride, ek_int y_column_stride) {
    const bool rebases = basis == EK_NATURAL && basis_steps(format) > 0;
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_MULTIPLE(row_length, rebases ? basis_span(format) : format->values);
    const product_counts n = {n_rows, row_length / format->values, n_columns};

    const ek_int row_bytes = n.row_blocks * format->bytes;
    row_stride = ek_or_default(row_stride, row_bytes);
    REQUIRE_MULTIPLE(row_stride, format->alignment);
    const ek_int extent = strided_extent(n_rows, row_stride, row_bytes);
    ek_alignment(matrix, format->alignment);
    ek_extent(matrix, extent);
    plan_params(format, params, 1, 0);

    const ek_int x_bytes = 4 * n.row_blocks * basis_length(format, basis, format->values);
    x_column_stride = ek_or_default(x_column_stride, x_bytes);
    REQUIRE_MULTIPLE(x_column_stride, 4);
    ek_extent(x, strided_extent(n_columns, x_column_stride, x_bytes));

    y_column_stride = ek_or_default(y_column_stride, 4 * n_rows);
    REQUIRE_MULTIPLE(y_column_stride, 4);
    ek_require(n_columns <= 1 || y_column_stride >= 4 * n_rows,
               "the columns of y overlap: they have {} bytes and a stride of {}", 4 * n_rows,
               y_column_stride);
    ek_extent(y, strided_extent(n_columns, y_column_stride, 4 * n_rows));

    const float *stored = x;
    if (rebases) {
        const ek_int stored_bytes = 4 * n.row_blocks * ek_stored_values(format);
        float *scratch = ek_scratch(n_columns * stored_bytes);
        ek_grid(ceil_div(row_length, rebase_length(format)), n_columns, 1);
        rebase_columns(format, params, x, scratch, (uint32_t)row_length,
                       kernel_stride(n_columns, x_column_stride / 4));
        stored = scratch;
        x_column_stride = stored_bytes;
    }
    const product_layout layout = {(uint32_t)n_rows,
                                   (uint32_t)n.row_blocks,
                                   (uint32_t)n_columns,
                                   kernel_stride(n_rows, row_stride),
                                   (uint32_t)extent,
                                   kernel_stride(n_columns, x_column_stride / 4),
                                   kernel_stride(n_columns, y_column_stride / 4)};
    return (product_operands){n, layout, row_stride, stored};
}

#endif

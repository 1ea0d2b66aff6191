/* The operands of y = matrix * x, as a plan checks them and as a kernel sees them. */
#ifndef EK_TILE_ROWS_MATRIX_H
#define EK_TILE_ROWS_MATRIX_H

#include "tile/plan.h"
#include "tile/rows/strided.h"
#include "tile/transform/columns.h"

/* The operands, once x is in the stored basis. */
typedef struct {
    uint32_t n_rows, row_blocks, n_columns;
    uint32_t row_stride, extent;               /* of the matrix, in bytes */
    uint32_t x_column_stride, y_column_stride; /* in floats */
} product_layout;

/* The counts in 64 bits, for the plan's arithmetic. */
typedef struct {
    ek_int n_rows, row_blocks, n_columns;
} product_counts;

static inline strided_rows matrix_rows(const ek_format *format, const uint8_t *matrix,
                                       const product_layout *layout) {
    return strided_rows_of(matrix, layout->extent, 0, layout->row_stride, layout->n_rows,
                           min_u32(format->alignment, 16));
}

/* ---- In plans */

typedef struct {
    product_counts n;
    product_layout layout;
    ek_int row_stride;
    const float *x; /* in the stored basis */
} product_operands;

/* Checks the arguments but for n_columns, and declares the buffers. Where x is in another basis than the
 * matrix, it launches a kernel that converts x into scratch. */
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

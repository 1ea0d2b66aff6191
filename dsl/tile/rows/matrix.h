/* The operands of y = matrix * x, as a plan checks them and as a kernel sees them. */
#ifndef EK_TILE_ROWS_MATRIX_H
#define EK_TILE_ROWS_MATRIX_H

#include "tile/rows/batch.h"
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
    ek_int n_rows, row_blocks, n_columns, n_entries; /* the last counts the products of a batch */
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
    product_batch batch;
    const int32_t *indices;
    ek_int row_stride;
    const float *x;      /* in the stored basis */
    ek_int matrix_bytes; /* from the first matrix's start to the last one's end */
} product_operands;

/* Checks the indices, and how many matrices there are. `bytes` goes from the extent of one to that of all. */
static inline product_batch plan_matrices(const ek_format *format, const uint8_t *matrix, ek_int *bytes,
                                          ek_int dense, const int32_t *indices, const batch_arguments *b) {
    const ek_int plane_group = ek_or_default(b->plane_group, 1),
                 batch_group = ek_or_default(b->batch_group, 1);
    const ek_int n_matrices = ek_or_default(b->n_matrices, 0),
                 first_matrix = ek_or_default(b->first_matrix, 0);
    const ek_int index_batch_stride = ek_or_default(b->index_batch_stride, 4 * b->n_planes);
    REQUIRE_AT_LEAST(plane_group, 1);
    REQUIRE_AT_LEAST(batch_group, 1);
    REQUIRE_AT_LEAST(first_matrix, 0);
    REQUIRE_MULTIPLE(index_batch_stride, 4);
    ek_require(ek_given(indices) ? n_matrices > 0 : n_matrices == 0,
               "n_matrices is {}; it must be positive with indices, and only then", n_matrices);
    optional_extent(indices, strided_extent(b->n_batch, index_batch_stride, 4 * b->n_planes));
    const ek_int planes = n_matrices ? n_matrices : ceil_div(b->n_planes, plane_group),
                 entries = n_matrices ? 1 : ceil_div(b->n_batch, batch_group);
    const batch_axes strides = plan_batched("matrix", matrix, format->alignment, 1, planes, entries, *bytes,
                                            dense, b->matrix_plane_stride, b->matrix_batch_stride);
    *bytes = strided_extent(entries, strides.batch, strided_extent(planes, strides.plane, *bytes));
    return (product_batch){.n_planes = (uint32_t)b->n_planes,
                           .group = {(uint32_t)plane_group, (uint32_t)batch_group},
                           .matrix = strides,
                           .index_stride = kernel_stride(b->n_batch, index_batch_stride / 4),
                           .first_matrix = (uint32_t)first_matrix,
                           .n_matrices = (uint32_t)n_matrices};
}

/* Launches a kernel that converts x into scratch, and makes that the operand. */
static inline void plan_rebase(const ek_format *format, const uint8_t *params, ek_int row_length,
                               product_operands *p) {
    const ek_int floats = p->n.row_blocks * ek_stored_values(format), entry = p->n.n_columns * floats;
    float *scratch = ek_scratch(4 * p->n.n_entries * entry);
    ek_grid(ceil_div(row_length, rebase_length(format)), p->n.n_columns, p->n.n_entries);
    rebase_columns(format, params, p->x, scratch, (uint32_t)row_length, p->layout.x_column_stride, p->batch);
    p->x = scratch;
    p->layout.x_column_stride = (uint32_t)floats;
    p->batch.x = (batch_axes){(uint32_t)entry, (uint32_t)(entry * p->batch.n_planes)};
}

/* Checks the arguments but for n_columns, declares the buffers, and brings x to the matrix's basis. */
static inline product_operands plan_products(const ek_format *format, ek_basis basis, const uint8_t *matrix,
                                             const uint8_t *params, const float *x, float *y, ek_int n_rows,
                                             ek_int row_length, ek_int n_columns, ek_int row_stride,
                                             ek_int x_column_stride, ek_int y_column_stride,
                                             const int32_t *indices, batch_arguments b) {
    const bool rebases = basis == EK_NATURAL && basis_steps(format) > 0;
    const ek_int n_planes = b.n_planes = ek_or_default(b.n_planes, 1),
                 n_batch = b.n_batch = ek_or_default(b.n_batch, 1);
    REQUIRE_AT_LEAST(n_planes, 0);
    REQUIRE_AT_LEAST(n_batch, 0);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_MULTIPLE(row_length, rebases ? basis_span(format) : format->values);
    const product_counts n = {n_rows, row_length / format->values, n_columns, n_planes * n_batch};

    const ek_int row_bytes = n.row_blocks * format->bytes;
    row_stride = ek_or_default(row_stride, row_bytes);
    REQUIRE_MULTIPLE(row_stride, format->alignment);
    const ek_int extent = strided_extent(n_rows, row_stride, row_bytes);
    ek_alignment(matrix, format->alignment);
    ek_int matrix_bytes = extent;
    product_batch batch = plan_matrices(format, matrix, &matrix_bytes, n_rows * row_stride, indices, &b);
    plan_params(format, params, 1, 0);

    const ek_int x_bytes = 4 * n.row_blocks * basis_length(format, basis, format->values);
    x_column_stride = ek_or_default(x_column_stride, x_bytes);
    REQUIRE_MULTIPLE(x_column_stride, 4);
    batch.x =
        plan_batched("x", x, 4, 4, n_planes, n_batch, strided_extent(n_columns, x_column_stride, x_bytes),
                     n_columns * x_column_stride, b.x_plane_stride, b.x_batch_stride);

    y_column_stride = ek_or_default(y_column_stride, 4 * n_rows);
    REQUIRE_MULTIPLE(y_column_stride, 4);
    ek_require(n_columns <= 1 || y_column_stride >= 4 * n_rows,
               "the columns of y overlap: they have {} bytes and a stride of {}", 4 * n_rows,
               y_column_stride);
    batch.y =
        plan_batched("y", y, 4, 4, n_planes, n_batch, strided_extent(n_columns, y_column_stride, 4 * n_rows),
                     n_columns * y_column_stride, b.y_plane_stride, b.y_batch_stride);

    const product_layout layout = {(uint32_t)n_rows,
                                   (uint32_t)n.row_blocks,
                                   (uint32_t)n_columns,
                                   kernel_stride(n_rows, row_stride),
                                   (uint32_t)extent,
                                   kernel_stride(n_columns, x_column_stride / 4),
                                   kernel_stride(n_columns, y_column_stride / 4)};
    product_operands p = {n, layout, batch, indices, row_stride, x, matrix_bytes};
    if (rebases) plan_rebase(format, params, row_length, &p);
    return p;
}

/* The same for one product. */
static inline product_operands plan_product(const ek_format *format, ek_basis basis, const uint8_t *matrix,
                                            const uint8_t *params, const float *x, float *y, ek_int n_rows,
                                            ek_int row_length, ek_int n_columns, ek_int row_stride,
                                            ek_int x_column_stride, ek_int y_column_stride) {
    return plan_products(format, basis, matrix, params, x, y, n_rows, row_length, n_columns, row_stride,
                         x_column_stride, y_column_stride, NULL, (batch_arguments){NO_BATCH_INTEGERS});
}

#endif

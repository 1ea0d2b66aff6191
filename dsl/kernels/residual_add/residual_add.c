/* residual_add: x += addend, row by row. */
#include "tile/plan.h"

enum { ADD_LANES = 128 };

/* A workgroup stays within a row, so that its lanes share one division. The stride is in floats. */
EK_KERNEL add_rows(float *x, const float *addend, uint32_t n_rows, uint32_t row_length,
                   uint32_t addend_stride) {
    ek_workgroup(ADD_LANES);
    const uint32_t row_groups = ceil_div_u32(row_length, ADD_LANES), row = folded_group_id() / row_groups;
    const uint32_t i = folded_group_id() % row_groups * ADD_LANES + ek_local_id();
    if (row < n_rows && i < row_length) x[row * row_length + i] += addend[row * addend_stride + i];
}

EK_OPERATOR residual_add(float *x, const float *addend, ek_int n_rows, ek_int row_length,
                         ek_int addend_row_stride) {
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_AT_LEAST(row_length, 0);
    addend_row_stride = ek_or_default(addend_row_stride, 4 * row_length);
    REQUIRE_MULTIPLE(addend_row_stride, 4);
    ek_extent(x, 4 * n_rows * row_length);
    ek_extent(addend, strided_extent(n_rows, addend_row_stride, 4 * row_length));
    folded_grid(n_rows * ceil_div(row_length, ADD_LANES));
    add_rows(x, addend, (uint32_t)n_rows, (uint32_t)row_length, kernel_stride(n_rows, addend_row_stride / 4));
}

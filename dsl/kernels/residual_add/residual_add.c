/* residual_add: x += addend, row by row. */
#include "kernels/elementwise/elementwise.c"

EK_OPERATOR residual_add(float *x, const float *addend, ek_int n_rows, ek_int row_length,
                         ek_int addend_row_stride) {
    addend_row_stride = ek_or_default(addend_row_stride, 4 * row_length);
    REQUIRE_AT_LEAST(row_length, 0);
    REQUIRE_MULTIPLE(addend_row_stride, 4);
    elementwise_rows(EK_IDENTITY, EK_ADD, NULL, addend, x, row_length, n_rows, addend_row_stride);
}

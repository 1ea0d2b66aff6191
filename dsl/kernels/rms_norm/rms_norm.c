/* rms_norm: divides each row by its root mean square, and multiplies it by a weight. */
#include "kernels/norm/norm.c"

EK_OPERATOR rms_norm(const float *x, const float *weight, float *y, ek_int n_rows, ek_int row_length,
                     float epsilon) {
    ek_require(ek_given(x) && ek_given(weight), "x or weight is missing");
    norm_rows(x, weight, y, row_length, n_rows, epsilon);
}

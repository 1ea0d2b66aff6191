/* rms_norm: divides each row by its root mean square, and multiplies it by a weight. */
#include "kernels/norm/norm.c"

EK_OPERATOR rms_norm(const float *x, const float *weight, float *y, ek_int n_rows, ek_int row_length,
                     float epsilon) {
    norm_rows(x, weight, y, row_length, n_rows, epsilon);
}

/* What linear and linear_mm share: their arguments, and their plan by the plain operators. */
#ifndef EK_KERNELS_FUSED_LINEAR_ARGUMENTS_H
#define EK_KERNELS_FUSED_LINEAR_ARGUMENTS_H

#include "kernels/fused/layer.h"

typedef struct {
    const ek_format *format;
    value_function activation;
    const uint8_t *matrices;
    const float *x, *weight, *bias, *residual;
    float *y;
    ek_int n_rows, row_length, n_columns;
    ek_int offsets[2]; /* of the matrix and of `up` */
    float epsilon;
    /* plan_linear sets these. */
    bool gated, accumulates;
    ek_int end; /* of the later matrix */
} linear_call;

/* Checks the arguments, fills in their defaults, and declares the buffers. */
static inline void plan_linear(linear_call *c, ek_int accumulate) {
    c->gated = ek_given(c->offsets[1]);
    c->accumulates = ek_or_default(accumulate, 0) != 0;
    c->offsets[0] = ek_or_default(c->offsets[0], 0);
    c->offsets[1] = ek_or_default(c->offsets[1], c->offsets[0]);
    c->epsilon = plan_layer_input(c->x, c->weight, c->row_length, c->n_columns, c->epsilon);
    c->end = max_int(
        plan_layer_matrix(c->format, "matrix_offset", c->matrices, c->offsets[0], c->n_rows, c->row_length),
        plan_layer_matrix(c->format, "up_offset", c->matrices, c->offsets[1], c->n_rows, c->row_length));
    ek_require(!c->accumulates || !ek_given(c->residual),
               "with accumulate, y is the residual, so give no other");
    optional_extent(c->bias, 4 * c->n_rows);
    optional_extent(c->residual, 4 * c->n_rows * c->n_columns);
    ek_extent(c->y, 4 * c->n_rows * c->n_columns);
}

/* From the two products, in scratch, to y. */
static inline void linear_combine(const linear_call *c, float *first, const float *second) {
    const ek_int rows = c->n_rows, columns = c->n_columns;
    if (ek_given(c->bias)) elementwise_rows(EK_IDENTITY, EK_ADD, NULL, c->bias, first, rows, columns, 0);
    if (c->gated)
        elementwise_rows(c->activation, EK_MULTIPLY, NULL, second, first, rows, columns, EK_OMITTED);
    else if (c->activation != EK_IDENTITY)
        elementwise_rows(c->activation, EK_FIRST, NULL, NULL, first, rows, columns, EK_OMITTED);
    if (c->accumulates || ek_given(c->residual))
        elementwise_rows(EK_IDENTITY, EK_ADD, first, c->residual, c->y, rows, columns, EK_OMITTED);
    else
        elementwise_rows(EK_IDENTITY, EK_FIRST, first, NULL, c->y, rows, columns, EK_OMITTED);
}

#endif

/* What linear, linear_mm and linear_qkv share. Their matrices are dense, and lie in one buffer, so that one
 * kernel can reach any of them. */
#ifndef EK_KERNELS_FUSED_LAYER_H
#define EK_KERNELS_FUSED_LAYER_H

#include "kernels/elementwise/elementwise.c"
#include "kernels/mul_mv/mul_mv.c"
#include "kernels/norm/norm.c"
#include "tile/product/dot_rows.h"

enum { LIGHT_UNIT_VALUES = 1 << 16, SHORT_ROW = 1024 };
/* Those of a fused kernel. A format's tables may need more. */
enum { LAYER_BUFFERS = 8 };

/* Whether the fused kernels apply. Otherwise a plan calls the plain operators. */
static inline bool layer_streams(const ek_format *format) {
    return !target_is_cpu() && basis_steps(format) == 0 && ek_target(EK_BUFFER_LIMIT) > LAYER_BUFFERS;
}

/* Waits for the launch before. A kernel that has `started` its stream early first asks for some of its
 * weights. */
static inline void layer_begin(product_team *t, const stream_shape *shape, const uint8_t *matrices) {
    ek_allow_next_launch();
    if (t->extras->started) stream_start(t, shape, matrices);
    ek_await_previous_launch();
}

/* The first row that this team writes. Its lanes take one each, and then move on by the workgroup's size. */
static inline uint32_t layer_first_row(const product_team *t) {
    return stream_first_row(t) + ek_team_id() * ek_team_width();
}

/* Whether to take the light schedule, for matrices of this many values in all. Short rows leave some lanes of
 * the other one idle. */
static inline bool plan_light(ek_int values, ek_int row_length) {
    const ek_int most = ek_device(EK_COMPUTE_UNITS) * LIGHT_UNIT_VALUES * (row_length < SHORT_ROW ? 2 : 1);
    return target_has_warps() && ek_tunable("light", values <= most) != 0;
}

/* Returns epsilon. */
static inline float plan_layer_input(const float *x, const float *weight, ek_int row_length, ek_int n_columns,
                                     float epsilon) {
    epsilon = ek_or_default(epsilon, 0.0f);
    REQUIRE_AT_LEAST(row_length, 1);
    ek_require(epsilon >= 0.0f, "epsilon must be a number, and not negative");
    ek_extent(x, 4 * row_length * n_columns);
    optional_extent(weight, 4 * row_length);
    return epsilon;
}

/* Checks a matrix, and returns the offset of its end. */
static inline ek_int plan_layer_matrix(const ek_format *format, const char *name, const uint8_t *matrices,
                                       ek_int offset, ek_int n_rows, ek_int row_length) {
    ek_require(format->params_bytes == 0, "{} has parameters, which only mul_mv takes", format->name);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_MULTIPLE(row_length, basis_span(format));
    ek_require(offset >= 0 && offset % CHUNK == 0, "{} is {}; it must be a multiple of 16, and not negative",
               name, offset);
    const ek_int end = offset + n_rows * (row_length / format->values) * format->bytes;
    ek_alignment(matrices, CHUNK);
    ek_extent(matrices, end);
    return end;
}

static inline product_layout layer_layout(const ek_format *format, ek_int n_rows, ek_int row_length,
                                          ek_int end) {
    const ek_int blocks = row_length / format->values;
    return (product_layout){
        (uint32_t)n_rows, (uint32_t)blocks, 1, (uint32_t)(blocks * format->bytes), (uint32_t)end, 0, 0};
}

/* ---- By the plain operators */

/* Returns x, or its norm where there is a weight, in scratch. */
static inline const float *layer_normalised(const float *x, const float *weight, ek_int row_length,
                                            ek_int n_columns, float epsilon) {
    float *input = ek_scratch(4 * row_length * n_columns);
    if (ek_given(weight))
        norm_rows(x, weight, input, row_length, n_columns, epsilon);
    else
        elementwise_rows(EK_IDENTITY, EK_FIRST, x, NULL, input, row_length, n_columns, EK_OMITTED);
    return input;
}

static inline void layer_product(const ek_format *format, ek_precision precision, const uint8_t *matrix,
                                 const float *x, const float *bias, float *y, ek_int n_rows,
                                 ek_int row_length) {
    mul_mv(format, EK_NATURAL, 1, precision, matrix, NULL, x, y, n_rows, row_length, 1, EK_OMITTED,
           EK_OMITTED, EK_OMITTED, NO_BATCH);
    if (ek_given(bias)) elementwise_rows(EK_IDENTITY, EK_ADD, NULL, bias, y, n_rows, 1, EK_OMITTED);
}

#endif

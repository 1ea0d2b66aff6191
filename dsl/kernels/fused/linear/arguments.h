/* What linear and linear_mm share: their arguments, and their plan by the plain operators. */
#ifndef EK_KERNELS_FUSED_LINEAR_ARGUMENTS_H
#define EK_KERNELS_FUSED_LINEAR_ARGUMENTS_H

#include "kernels/fused/layer.h"
#include "kernels/mul_mm/mul_mm.c"

/* With `indices`, each matrix is the first of `n_experts`, and a token has `n_used` columns of y. */
typedef struct {
    const int32_t *indices;
    ek_int n_experts, n_used, index_stride;
    ek_int x_per_expert; /* whether it has as many columns of x too, and not one */
} expert_choice;

#define EXPERT_PARAMETERS                                                                                    \
    const int32_t *indices, ek_int n_experts, ek_int n_used, ek_int index_stride, ek_int x_per_expert
#define EXPERT_ARGUMENTS {indices, n_experts, n_used, index_stride, x_per_expert}

typedef struct {
    const ek_format *format;
    value_function activation;
    ek_precision precision;
    const uint8_t *matrices;
    const float *x, *weight, *bias, *up_bias, *residual;
    float *y;
    ek_int n_rows, row_length, n_tokens, y_stride;
    ek_int offsets[2]; /* of the matrix and of `up` */
    float epsilon, alpha, beta;
    expert_choice experts;
    /* plan_linear sets these. */
    bool gated;
    epilogue_rules rules;
    ek_int x_columns, y_columns;
    ek_int matrix_bytes, end; /* of one matrix, and of the very last */
} linear_call;

static inline void plan_experts(expert_choice *e, ek_int n_tokens, ek_int matrix_bytes) {
    const ek_int n_experts = ek_or_default(e->n_experts, 1), n_used = ek_or_default(e->n_used, 1),
                 index_stride = ek_or_default(e->index_stride, 4 * n_used);
    ek_require(ek_given(e->indices) == ek_given(e->n_experts) && ek_given(e->indices) == ek_given(e->n_used),
               "give all of indices, n_experts and n_used, or none");
    REQUIRE_AT_LEAST(n_experts, 1);
    REQUIRE_AT_LEAST(n_used, 1);
    REQUIRE_MULTIPLE(index_stride, 4);
    ek_require(n_experts == 1 || matrix_bytes % CHUNK == 0,
               "an expert's matrix has {} bytes; that must be a multiple of 16", matrix_bytes);
    optional_extent(e->indices, strided_extent(n_tokens, index_stride, 4 * n_used));
    *e = (expert_choice){e->indices, n_experts, n_used, index_stride, ek_or_default(e->x_per_expert, 0) != 0};
}

/* Checks the arguments, fills in their defaults, and declares the buffers. */
static inline void plan_linear(linear_call *c, ek_int accumulate) {
    c->gated = ek_given(c->offsets[1]);
    const bool accumulates = ek_or_default(accumulate, 0) != 0;
    c->rules = (epilogue_rules){HAS_BIAS * ek_given(c->bias) + HAS_UP_BIAS * ek_given(c->up_bias) +
                                    HAS_RESIDUAL * ek_given(c->residual) + ACCUMULATES * accumulates,
                                ek_or_default(c->alpha, 1.0f), ek_or_default(c->beta, 0.0f)};
    c->offsets[0] = ek_or_default(c->offsets[0], 0);
    c->offsets[1] = ek_or_default(c->offsets[1], c->offsets[0]);
    c->matrix_bytes = c->n_rows * (c->row_length / c->format->values) * c->format->bytes;
    plan_experts(&c->experts, c->n_tokens, c->matrix_bytes);
    c->y_columns = c->n_tokens * c->experts.n_used;
    c->x_columns = c->experts.x_per_expert ? c->y_columns : c->n_tokens;
    c->epsilon = plan_layer_input(c->x, c->weight, c->row_length, c->x_columns, c->epsilon);
    const ek_int n_rows = c->n_rows, all_rows = n_rows * c->experts.n_experts,
                 y_column_stride = ek_or_default(c->y_stride, 4 * n_rows);
    REQUIRE_AT_LEAST(n_rows, 0);
    c->end = max_int(
        plan_layer_matrix(c->format, "matrix_offset", c->matrices, c->offsets[0], all_rows, c->row_length),
        plan_layer_matrix(c->format, "up_offset", c->matrices, c->offsets[1], all_rows, c->row_length));
    ek_require(c->gated || !ek_given(c->up_bias), "up_bias needs up_offset");
    ek_require(!accumulates || !ek_given(c->residual),
               "with accumulate, y is the residual, so give no other");
    REQUIRE_MULTIPLE(y_column_stride, 4);
    REQUIRE_AT_LEAST(y_column_stride, 4 * n_rows);
    c->y_stride = y_column_stride;
    optional_extent(c->bias, 4 * all_rows);
    optional_extent(c->up_bias, 4 * all_rows);
    optional_extent(c->residual, strided_extent(c->y_columns, c->y_stride, 4 * n_rows));
    ek_extent(c->y, strided_extent(c->y_columns, c->y_stride, 4 * n_rows));
}

/* The call's product with one of its matrices. With experts it is a batch of single columns. */
static inline product_operands linear_operands(const linear_call *c, const float *x, ek_int y_stride) {
    const expert_choice *e = &c->experts;
    const bool picks = ek_given(e->indices);
    const ek_int columns = picks ? 1 : c->n_tokens;
    const uint32_t used = (uint32_t)e->n_used, x_floats = (uint32_t)c->row_length,
                   y_floats = kernel_stride(c->y_columns, y_stride / 4);
    product_layout layout = layer_layout(c->format, c->n_rows, c->row_length, c->matrix_bytes);
    layout.n_columns = (uint32_t)columns;
    layout.x_column_stride = x_floats;
    layout.y_column_stride = y_floats;
    const product_batch batch = {
        .n_planes = used,
        .group = {1, 1},
        .matrix = {kernel_stride(e->n_experts, c->matrix_bytes)},
        .x = {e->x_per_expert ? x_floats : 0, e->x_per_expert ? used * x_floats : x_floats},
        .y = {y_floats, used * y_floats},
        .index_stride = kernel_stride(c->n_tokens, e->index_stride / 4),
        .n_matrices = picks ? (uint32_t)e->n_experts : 0};
    product_operands p = {{c->n_rows, layout.row_blocks, columns, picks ? c->y_columns : 1},
                          layout,
                          batch,
                          e->indices,
                          layout.row_stride,
                          x,
                          e->n_experts * c->matrix_bytes};
    if (basis_steps(c->format) > 0) plan_rebase(c->format, NULL, c->row_length, &p);
    return p;
}

/* ---- By the plain operators. `many` chooses mul_mm, and not mul_mv. */

static inline void linear_product(const linear_call *c, bool many, uint32_t which, const float *x, float *y,
                                  ek_int y_stride) {
    const uint8_t *matrix = c->matrices + c->offsets[which];
    const product_operands p = linear_operands(c, x, y_stride);
    if (many)
        plan_mul_mm(c->format, c->precision, matrix, NULL, y, &p);
    else
        plan_mul_mv(c->format, 1, c->precision, matrix, NULL, y, &p);
}

enum { EPILOGUE_LANES = 128, EPILOGUE_CPU_ROWS = 2048 };

typedef struct {
    uint32_t n_rows, count, y_stride;
    uint32_t n_used, index_stride, last_expert;
    bool gated;
} epilogue_layout;

/* Where the biases of a column's expert start. */
static inline uint32_t first_bias(const int32_t *indices, const epilogue_layout *n, uint32_t column) {
    const uint32_t expert =
        n->last_expert ? (uint32_t)indices[column / n->n_used * n->index_stride + column % n->n_used] : 0;
    return min_u32(expert, n->last_expert) * n->n_rows;
}

/* `products` has all of the first matrix's, and then those of `up`. A lane takes a value. */
EK_KERNEL finish_products(EK_CONST value_function activation, const float *products, EPILOGUE_PARAMETERS,
                          const int32_t *indices, epilogue_layout n, epilogue_rules rules) {
    ek_workgroup(EPILOGUE_LANES);
    follow_previous_launch();
    const uint32_t id = folded_group_id() * EPILOGUE_LANES + ek_local_id(), column = id / n.n_rows,
                   row = id % n.n_rows;
    if (id >= n.count) return;
    const epilogue e = {activation, &rules, n.gated, EPILOGUE_ARGUMENTS};
    const ek_f32x2 sums = (ek_f32x2){products[id], n.gated ? products[n.count + id] : 0.0f} +
                          epilogue_biases(&e, first_bias(indices, &n, column) + row);
    y[column * n.y_stride + row] =
        epilogue_value(&e, sums) + epilogue_residual(&e, column * n.y_stride + row);
}

/* The same on a CPU, where a workgroup takes a part of a column. */
EK_KERNEL finish_products_cpu(EK_CONST value_function activation, const float *products, EPILOGUE_PARAMETERS,
                              const int32_t *indices, epilogue_layout n, epilogue_rules rules) {
    const uint32_t parts = ceil_div_u32(n.n_rows, EPILOGUE_CPU_ROWS), column = ek_group_id(0) / parts,
                   first = ek_group_id(0) % parts * EPILOGUE_CPU_ROWS,
                   biases = first_bias(indices, &n, column);
    const epilogue e = {activation, &rules, n.gated, EPILOGUE_ARGUMENTS};
    for (uint32_t row = first; row < min_u32(first + EPILOGUE_CPU_ROWS, n.n_rows); row += WIDE)
        epilogue_sixteen(&e, products + (column * n.n_rows + row), n.count, biases + row,
                         column * n.y_stride + row, n.n_rows - row);
}

static inline void linear_of_input(const linear_call *c, bool many, const float *input) {
    if (c->activation == EK_IDENTITY && !c->gated && !c->rules.flags) {
        linear_product(c, many, 0, input, c->y, c->y_stride);
        return;
    }
    const ek_int count = c->n_rows * c->y_columns;
    float *products = ek_scratch(4 * count * (c->gated ? 2 : 1));
    linear_product(c, many, 0, input, products, 4 * c->n_rows);
    if (c->gated) linear_product(c, many, 1, input, products + count, 4 * c->n_rows);
    const epilogue_layout layout = {(uint32_t)c->n_rows,
                                    (uint32_t)count,
                                    kernel_stride(c->y_columns, c->y_stride / 4),
                                    (uint32_t)c->experts.n_used,
                                    kernel_stride(c->n_tokens, c->experts.index_stride / 4),
                                    (uint32_t)(c->experts.n_experts - 1),
                                    c->gated};
    if (target_is_cpu()) {
        ek_grid(ceil_div(c->n_rows, EPILOGUE_CPU_ROWS) * c->y_columns, 1, 1);
        finish_products_cpu(c->activation, products, c->bias, c->up_bias, c->residual, c->y,
                            c->experts.indices, layout, c->rules);
        return;
    }
    folded_grid(ceil_div(count, EPILOGUE_LANES));
    finish_products(c->activation, products, c->bias, c->up_bias, c->residual, c->y, c->experts.indices,
                    layout, c->rules);
}

/* Each arm launches kernels, since their buffers must be known at generation. */
static inline void linear_by_plain_operators(const linear_call *c, bool many) {
    if (target_is_cpu() && !ek_given(c->weight))
        linear_of_input(c, many, c->x);
    else
        linear_of_input(c, many, layer_normalised(c->x, c->weight, c->row_length, c->x_columns, c->epsilon));
}

#endif

/* linear_mm: `linear` for many tokens, each a column of x, of the residual and of y. On the tensor cores the
 * norm is part of narrowing the columns, and the rest is part of the product. Elsewhere the plan calls the
 * plain operators. */
#include "kernels/fused/linear/arguments.h"
#include "kernels/mul_mm/mul_mm.c"

EK_OPERATOR linear_mm(EK_CONST const ek_format *format,
                      EK_CONST EK_DEFAULT(EK_IDENTITY) value_function activation,
                      EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, const uint8_t *matrices,
                      const float *x, const float *weight, const float *bias, const float *residual, float *y,
                      ek_int n_rows, ek_int row_length, ek_int n_columns, ek_int matrix_offset,
                      ek_int up_offset, ek_int accumulate, float epsilon) {
    REQUIRE_AT_LEAST(n_columns, 0);
    linear_call c = {format,   activation, matrices, x,          weight,    bias,
                     residual, y,          n_rows,   row_length, n_columns, {matrix_offset, up_offset},
                     epsilon};
    plan_linear(&c, accumulate);
    const ek_int none = EK_OMITTED;

    if (!target_is_cpu() && gemm_applies(format, precision) && basis_steps(format) == 0) {
        product_operands p = plan_product(format, EK_NATURAL, matrices, NULL, x, y, n_rows, row_length,
                                          n_columns, none, none, none);
        p.matrix_bytes = c.end;
        plan_gemm(format, matrices, NULL, y, &p,
                  &(gemm_extras){activation,
                                 weight,
                                 bias,
                                 residual,
                                 {c.offsets[0], c.offsets[1]},
                                 c.epsilon,
                                 c.gated,
                                 c.accumulates});
        return;
    }
    const float *input = layer_normalised(x, weight, row_length, n_columns, c.epsilon);
    const ek_int bytes = 4 * n_rows * n_columns;
    float *products[2] = {ek_scratch(bytes), ek_scratch(c.gated ? bytes : 0)};
    EK_UNROLL for (uint32_t i = 0; i < 2; i++) {
        if (i == 0 || c.gated)
            mul_mm(format, EK_NATURAL, precision, matrices + c.offsets[i], NULL, input, products[i], n_rows,
                   row_length, n_columns, none, none, none, NO_BATCH);
    }
    linear_combine(&c, products[0], products[1]);
}

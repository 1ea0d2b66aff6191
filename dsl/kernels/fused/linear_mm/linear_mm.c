/* linear_mm: `linear` for many tokens, each a column of x, of the residual and of y. On the tensor cores the
 * norm is part of narrowing the columns, and the rest is part of the product. Elsewhere the plan calls the
 * plain operators. */
#include "kernels/fused/linear/arguments.h"

EK_OPERATOR linear_mm(EK_CONST const ek_format *format,
                      EK_CONST EK_DEFAULT(EK_IDENTITY) value_function activation,
                      EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, const uint8_t *matrices,
                      const float *x, const float *weight, EPILOGUE_PARAMETERS, ek_int n_rows,
                      ek_int row_length, ek_int n_columns, ek_int y_column_stride, ek_int matrix_offset,
                      ek_int up_offset, ek_int accumulate, float epsilon, float alpha, float beta,
                      EXPERT_PARAMETERS) {
    REQUIRE_AT_LEAST(n_columns, 0);
    linear_call c = {format,
                     activation,
                     precision,
                     matrices,
                     x,
                     weight,
                     EPILOGUE_ARGUMENTS,
                     n_rows,
                     row_length,
                     n_columns,
                     y_column_stride,
                     {matrix_offset, up_offset},
                     epsilon,
                     alpha,
                     beta,
                     EXPERT_ARGUMENTS};
    plan_linear(&c, accumulate);
    if (target_is_cpu() || !gemm_applies(format, precision) || basis_steps(format) > 0) {
        linear_by_plain_operators(&c, true);
        return;
    }
    product_operands p = linear_operands(&c, x, c.y_stride);
    p.matrix_bytes = c.end;
    const gemm_extras extras = {
        {activation, &c.rules, c.gated, EPILOGUE_ARGUMENTS}, weight, {c.offsets[0], c.offsets[1]}, c.epsilon};
    plan_gemm(format, matrices, NULL, &p, &extras);
}

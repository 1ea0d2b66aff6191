/* mul_mm: a quantised matrix times many columns.
 *
 * Arithmetic bounds it, not memory. So each schedule decodes a piece of the matrix once for many columns, and
 * then adds up outer products in registers. */
#include "kernels/mul_mm/cpu.h"
#include "kernels/mul_mm/fma.h"
#include "kernels/mul_mm/mma_plan.h"
#include "kernels/mul_mv/cpu_integers.h"

static inline void plan_mul_mm(const ek_format *format, ek_precision precision, const uint8_t *matrix,
                               const uint8_t *params, float *y, const product_operands *p) {
    if (target_is_cpu() && plan_integer_products(format, precision, true, matrix, params, y, p)) return;
    if (target_is_cpu())
        plan_mul_mm_cpu(format, matrix, params, y, p);
    else if (gemm_applies(format, precision))
        plan_gemm(format, matrix, params, p, &(gemm_extras){{EK_IDENTITY, &(epilogue_rules){0}, .y = y}});
    else
        plan_mul_mm_fma(format, matrix, params, y, p);
}

EK_OPERATOR mul_mm(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                   EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, const uint8_t *matrix,
                   const uint8_t *params, const float *x, float *y, ek_int n_rows, ek_int row_length,
                   ek_int n_columns, ek_int row_stride, ek_int x_column_stride, ek_int y_column_stride,
                   BATCH_PARAMETERS) {
    n_columns = ek_or_default(n_columns, 1);
    REQUIRE_AT_LEAST(n_columns, 0);
    const product_operands p =
        plan_products(format, basis, matrix, params, x, y, n_rows, row_length, n_columns, row_stride,
                      x_column_stride, y_column_stride, BATCH_ARGUMENTS);
    plan_mul_mm(format, precision, matrix, params, y, &p);
}

/* mul_mv: a quantised matrix times a few columns. Memory bandwidth bounds it. */
#include "kernels/mul_mv/cpu_integers.h"
#include "kernels/mul_mv/fma.h"

enum { MUL_MV_MAX_COLUMNS = 8 };

static inline void plan_mul_mv(const ek_format *format, uint32_t tile_columns, ek_precision precision,
                               const uint8_t *matrix, const uint8_t *params, float *y,
                               const product_operands *p) {
    if (!target_is_cpu())
        plan_mul_mv_fma(format, tile_columns, precision, matrix, params, y, p);
    else if (!plan_integer_products(format, precision, tile_columns > 1, matrix, params, y, p))
        plan_mul_mv_cpu(format, tile_columns, matrix, params, y, p);
}

EK_OPERATOR mul_mv(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                   EK_CONST EK_DEFAULT(1) uint32_t tile_columns,
                   EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, const uint8_t *matrix,
                   const uint8_t *params, const float *x, float *y, ek_int n_rows, ek_int row_length,
                   ek_int n_columns, ek_int row_stride, ek_int x_column_stride, ek_int y_column_stride,
                   BATCH_PARAMETERS) {
    ek_require(tile_columns == 1 || tile_columns == 2 || tile_columns == 4 || tile_columns == 8,
               "tile_columns is {}; it must be 1, 2, 4 or 8", tile_columns);
    n_columns = ek_or_default(n_columns, 1);
    ek_require(n_columns >= 0 && n_columns <= MUL_MV_MAX_COLUMNS, "n_columns is {}; it must be from 0 to {}",
               n_columns, MUL_MV_MAX_COLUMNS);
    const product_operands p =
        plan_products(format, basis, matrix, params, x, y, n_rows, row_length, n_columns, row_stride,
                      x_column_stride, y_column_stride, BATCH_ARGUMENTS);
    plan_mul_mv(format, tile_columns, precision, matrix, params, y, &p);
    if (target_is_cpu() && uses_integers(format, precision))
        ek_report_lookup("matrix", "integers", byte_format_of(format).stretch.length, 0);
}

/* A mul_mv whose plan calls the example's operator once for each column, so that mul_mv's oracle judges both
 * the example and calls with parts of buffers. */
#include "../../../examples/tiles/matvec.c"

EK_OPERATOR mul_mv(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                   EK_CONST EK_DEFAULT(1) uint32_t tile_columns, const uint8_t *matrix, const uint8_t *params,
                   const float *x, float *y, ek_int n_rows, ek_int row_length, ek_int n_columns,
                   ek_int row_stride, ek_int x_column_stride, ek_int y_column_stride) {
    ek_require(basis == EK_NATURAL && tile_columns == 1, "only the defaults are supported");
    ek_default_params(params, format);
    n_columns = ek_or_default(n_columns, 1);
    ek_require(n_columns >= 0 && n_columns <= 8, "n_columns is {}", n_columns);
    const ek_int x_step = ek_or_default(x_column_stride, 4 * row_length) / 4,
                 y_step = ek_or_default(y_column_stride, 4 * n_rows) / 4;
    ek_extent(matrix, 0);
    ek_extent(x, 0);
    ek_extent(y, 0);
    EK_UNROLL for (ek_int column = 0; column < 8; column++) {
        if (column < n_columns)
            matvec(format, matrix, params, x + column * x_step, y + column * y_step, n_rows, row_length,
                   ek_given(row_stride) ? row_stride : EK_OMITTED);
    }
}

/* set_rows: encodes floats into the rows that a list of indices picks. */
#include "tile/store/encode.h"

EK_KERNEL encode_rows(EK_CONST const ek_format *format, EK_CONST ek_basis basis, uint8_t *rows,
                      const uint8_t *all_params, const uint32_t *indices, const float *values,
                      rows_layout layout) {
    const rows_schedule schedule = rows_encoding(format, basis);
    rows_workgroup(&schedule, format->encode_group ? ROWS_ENCODER_LANES : ROWS_LANES);
    ek_strict();
    const rows_tile tile = rows_my_tile(&schedule, &layout, indices);
    follow_previous_launch();
    const void *params = all_params + tile.batch * layout.params_stride;
    rows_load_and_encode(&tile, values, params, rows);
}

EK_OPERATOR set_rows(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                     uint8_t *rows, const uint8_t *params, const uint32_t *indices, const float *values,
                     ROWS_PARAMETERS) {
    ek_require(format->encode || format->encode_stored,
               "this format has no encoder; give it .encode or .encode_stored");
    const rows_schedule schedule = rows_encoding(format, basis);
    const rows_layout layout = rows_plan(&schedule, true, rows, params, indices, values, ROWS_ARGUMENTS);
    encode_rows(format, basis, rows, params, indices, values, layout);
}

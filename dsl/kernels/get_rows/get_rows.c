/* get_rows: decodes the rows that a list of indices picks. */
#include "tile/rows/gathered.h"

static rows_schedule rows_decoding(const ek_format *format, ek_basis basis) {
    return rows_schedule_for(format, basis, EK_STORED, 1);
}

EK_KERNEL decode_rows(EK_CONST const ek_format *format, EK_CONST ek_basis basis, const uint8_t *rows,
                      const uint8_t *all_params, const uint32_t *indices, float *values, rows_layout layout) {
    const rows_schedule schedule = rows_decoding(format, basis);
    rows_workgroup(&schedule, ROWS_LANES);
    follow_previous_launch();
    const rows_tile tile = rows_my_tile(&schedule, &layout, indices);
    const void *params = all_params + tile.batch * layout.params_stride;
    const uint32_t stored = ek_stored_values(format), length = tile.spans * schedule.span;
    EK_SHARED float staged[rows_tile_floats(&schedule)], spare[rows_spare_floats(&schedule)];

    for (uint32_t at = ek_local_id(); at < basis_length(format, EK_STORED, length); at += ek_local_size()) {
        const rows_place place = rows_block_place(&tile, at / stored);
        const float value = place.exists ? ek_decode(format, rows + place.offset, at % stored, params) : 0.0f;
        if (schedule.transforms)
            staged[at] = value;
        else if (place.exists || !layout.is_part)
            values[rows_value_index(&tile, at)] = value;
    }
    if (!schedule.transforms) return;
    basis_to_natural(format, params, staged, spare, length);
    for (uint32_t at = ek_local_id(); at < length; at += ek_local_size())
        if (!layout.is_part || rows_block_place(&tile, at / format->values).exists)
            values[rows_value_index(&tile, at)] = staged[at];
}

EK_OPERATOR get_rows(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                     const uint8_t *rows, const uint8_t *params, const uint32_t *indices, float *values,
                     ROWS_PARAMETERS) {
    const rows_schedule schedule = rows_decoding(format, basis);
    const rows_layout layout =
        rows_plan(&schedule, false, rows, params, indices, values, 0, 0, ROWS_ARGUMENTS);
    decode_rows(format, basis, rows, params, indices, values, layout);
}

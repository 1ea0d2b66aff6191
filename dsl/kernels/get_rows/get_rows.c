/* get_rows: decodes the rows that a list of indices picks. */
#include "tile/rows/gathered.h"

static rows_schedule rows_decoding(const ek_format *format, ek_basis basis) {
    return rows_schedule_for(format, basis, EK_STORED, 1);
}

enum { MOST_UNROLLED_VALUES = 256 };

/* Unrolled, a block's values share their scales, and their bits have constant places. */
static inline void decode_block(const ek_format *format, const uint8_t *block, const void *params,
                                float *values) {
    const uint32_t stored = ek_stored_values(format),
                   step = stored <= MOST_UNROLLED_VALUES && ek_analysed(format, EK_CODE_BITS) ? stored : 1;
    for (uint32_t first = 0; first < stored; first += step) {
        EK_UNROLL for (uint32_t i = 0; i < step; i++) {
            values[first + i] = ek_decode(format, block, step == stored ? i : first, params);
        }
    }
}

static inline void decode_alone(const rows_tile *tile, const uint8_t *rows, const void *params,
                                float *values) {
    const ek_format *format = tile->schedule->format;
    const uint32_t stored = ek_stored_values(format);
    for (uint32_t span = 0; span < tile->spans;) {
        const rows_piece piece = rows_piece_at(tile, span);
        for (uint32_t i = 0; i < (piece.place.exists ? piece.spans : 0); i++)
            decode_block(format, rows + (piece.place.offset + i * format->bytes), params,
                         values + (piece.value_index + i * stored));
        for (uint32_t i = 0; i < (piece.place.exists || tile->layout->is_part ? 0 : piece.spans * stored);
             i++)
            values[piece.value_index + i] = 0.0f;
        span += piece.spans;
    }
}

EK_KERNEL decode_rows(EK_CONST const ek_format *format, EK_CONST ek_basis basis, const uint8_t *rows,
                      const uint8_t *all_params, const uint32_t *indices, float *values, rows_layout layout) {
    const rows_schedule schedule = rows_decoding(format, basis);
    const bool alone = target_is_cpu() && !schedule.transforms;
    rows_workgroup(&schedule, alone ? 1 : ROWS_LANES);
    follow_previous_launch();
    const rows_tile tile = rows_my_tile(&schedule, &layout, indices);
    const void *params = all_params + tile.batch * layout.params_stride;
    if (alone) {
        decode_alone(&tile, rows, params, values);
        return;
    }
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

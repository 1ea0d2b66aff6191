/* set_rows: encodes floats into the rows that a list of indices picks. */
#include "tile/store/encode.h"

static inline rows_schedule set_rows_schedule(const ek_format *format, ek_basis basis, bool weighted) {
    rows_schedule schedule = rows_encoding(format, basis);
    if (rows_encode_unstaged(&schedule, weighted) && !target_is_cpu())
        schedule.tile_spans = ROWS_ENCODER_LANES;
    return schedule;
}

EK_KERNEL encode_rows(EK_CONST const ek_format *format, EK_CONST ek_basis basis, EK_CONST uint32_t weighted,
                      uint8_t *rows, const uint8_t *all_params, const uint32_t *indices, const float *values,
                      const float *importance, rows_layout layout, EK_FOLDED page_layout pages) {
    const rows_schedule schedule = set_rows_schedule(format, basis, weighted);
    const bool unstaged = rows_encode_unstaged(&schedule, weighted);
    rows_workgroup(&schedule, unstaged && target_is_cpu()        ? 1
                              : format->encode_group || unstaged ? ROWS_ENCODER_LANES
                                                                 : ROWS_LANES);
    ek_strict();
    rows_tile tile = rows_my_tile(&schedule, &layout, indices);
    follow_previous_launch();
    rows_take_pages(&tile, &pages);
    const void *params = all_params + tile.batch * layout.params_stride;
    if (unstaged)
        rows_encode_from_buffer(&tile, values, weighted, importance, params, rows);
    else
        rows_load_and_encode(&tile, values, params, rows);
}

EK_OPERATOR set_rows(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                     EK_CONST EK_DEFAULT(0) uint32_t page_tokens, EK_CONST EK_DEFAULT(0) uint32_t weighted,
                     uint8_t *rows, const uint8_t *params, const uint32_t *indices, const float *values,
                     ROWS_PARAMETERS, const int32_t *page_table, const int32_t *lengths, ek_int n_pages,
                     ek_int page_table_stride, ek_int page_stride, const float *importance) {
    ek_require(format->encode || format->encode_stored,
               "this format has no encoder; give it .encode or .encode_stored");
    ek_require(!weighted || (format->encode_weighted && (basis == EK_NATURAL || basis_steps(format) == 0)),
               "the constant weighted needs a format with .encode_weighted, and the natural basis");
    ek_require(ek_given(importance) == (weighted != 0),
               "importance and the constant weighted need each other");
    const rows_schedule schedule = set_rows_schedule(format, basis, weighted);
    const page_layout pages = plan_pages(page_tokens, page_table, lengths, n_pages, page_table_stride,
                                         ek_or_default(n_batch, 1), n_rows);
    if (page_tokens) {
        ek_require(ek_given(indices) != ek_given(lengths), "a paged cache needs either indices or lengths");
        ek_require(!ek_given(batch_stride), "a paged cache has page_stride in the place of batch_stride");
        optional_extent(lengths, 4 * ek_or_default(n_batch, 1));
        batch_stride = page_stride;
    } else {
        ek_require(!ek_given(page_stride), "page_stride needs an instance with the constant page_tokens");
    }
    const rows_layout layout =
        rows_plan(&schedule, true, rows, params, indices, values, page_tokens, n_pages, ROWS_ARGUMENTS);
    optional_extent(importance, 4 * ek_or_default(n_batch, 1) * row_length);
    encode_rows(format, basis, weighted, rows, params, indices, values, importance, layout, pages);
}

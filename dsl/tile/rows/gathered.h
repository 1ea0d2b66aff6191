/* Rows that a list of indices picks, and the float rows that they are converted to or from.
 *
 * A *span* is the shortest stretch of a row that can be converted on its own. The spans of a batch entry's
 * picked rows are numbered consecutively, and a workgroup takes a tile of them, whichever rows they belong
 * to. */
#ifndef EK_TILE_ROWS_GATHERED_H
#define EK_TILE_ROWS_GATHERED_H

#include "tile/rows/pages.h"
#include "tile/transform/basis.h"

enum {
    ROWS_LANES = 128,
    ROWS_TILE_FLOATS = 1024,
    ROWS_TILES_PER_UNIT = 2, /* a call with fewer for each compute unit gets shorter ones */
};

/* ---- What is known at generation */

typedef struct {
    const ek_format *format;
    ek_basis basis;       /* of the caller's values */
    bool transforms;      /* whether the format's functions work in the other basis */
    uint32_t unit_blocks; /* the blocks that one call of the format's function covers */
    uint32_t span;        /* in natural values */
    uint32_t tile_spans;  /* at most */
} rows_schedule;

static inline rows_schedule rows_schedule_for(const ek_format *format, ek_basis basis, ek_basis format_basis,
                                              uint32_t unit_blocks) {
    const bool transforms = basis != format_basis && basis_steps(format) > 0;
    const uint32_t span =
        least_common_multiple(unit_blocks * format->values, transforms ? basis_span(format) : 1);
    const uint32_t floats = transforms ? basis_floats(format, span) : basis_length(format, basis, span);
    return (rows_schedule){format,      basis, transforms,
                           unit_blocks, span,  max_u32(ROWS_TILE_FLOATS / floats, 1)};
}

/* The floats of a span, as the caller holds them. */
static inline uint32_t rows_span_floats(const rows_schedule *schedule) {
    return basis_length(schedule->format, schedule->basis, schedule->span);
}

static inline uint32_t rows_span_blocks(const rows_schedule *schedule) {
    return schedule->span / schedule->format->values;
}

static inline uint32_t rows_tile_floats(const rows_schedule *schedule) {
    return schedule->tile_spans * (schedule->transforms ? basis_floats(schedule->format, schedule->span)
                                                        : rows_span_floats(schedule));
}

static inline uint32_t rows_spare_floats(const rows_schedule *schedule) {
    return schedule->transforms ? basis_spare_floats(schedule->format, schedule->tile_spans * schedule->span)
                                : 1;
}

static inline void rows_workgroup(const rows_schedule *schedule, uint32_t lanes) {
    if (schedule->transforms)
        basis_workgroup(lanes);
    else
        ek_workgroup(lanes);
}

/* ---- Addresses */

/* Strides are in bytes. */
typedef struct {
    uint32_t n_rows, row_stride, batch_stride, params_stride;
    uint32_t values_row_stride, values_batch_stride;
    uint32_t index_bytes, index_batch_stride; /* 0 bytes: the indices are 0, 1, 2 and so on */
    uint32_t row_spans, batch_spans, tile_spans, batch_tiles, n_batch;
    uint32_t first_row; /* the index of the buffer's first row */
    bool is_part;       /* whether other calls see to the indices outside the rows */
} rows_layout;

typedef struct {
    const rows_schedule *schedule;
    const rows_layout *layout;
    const uint8_t *indices;
    uint32_t batch, first_span, spans;
    row_pages pages;
    uint32_t first_index; /* that of the first entry, if there are no indices */
} rows_tile;

/* This workgroup's tile. A surplus workgroup of a folded grid gets one with no spans. */
static inline rows_tile rows_my_tile(const rows_schedule *schedule, const rows_layout *layout,
                                     const uint32_t *indices) {
    const uint32_t group = folded_group_id(), batch = group / layout->batch_tiles;
    const uint32_t first = group % layout->batch_tiles * layout->tile_spans;
    const uint32_t spans =
        batch < layout->n_batch ? min_u32(layout->tile_spans, layout->batch_spans - first) : 0;
    return (rows_tile){schedule, layout, (const uint8_t *)indices, batch, first, spans, {0}, 0};
}

/* Makes the tile's batch entry a sequence of a paged cache. Without indices, the rows are then its last. */
static inline void rows_take_pages(rows_tile *tile, const page_layout *pages) {
    const rows_layout *layout = tile->layout;
    tile->pages = pages_of(pages, tile->batch, layout->batch_stride);
    if (pages->page_tokens && tile->spans > 0 && layout->index_bytes == 0)
        tile->first_index =
            pages_length(pages, tile->batch, layout->n_rows) - layout->batch_spans / layout->row_spans;
}

typedef struct {
    bool exists; /* false where the index is outside the rows */
    uint32_t offset;
} rows_place;

/* Where a tile's block lies in `rows`. */
static inline rows_place rows_block_place(const rows_tile *tile, uint32_t block) {
    const rows_layout *layout = tile->layout;
    const uint32_t span_blocks = rows_span_blocks(tile->schedule),
                   span = tile->first_span + block / span_blocks;
    const uint32_t entry = span / layout->row_spans;
    uint32_t row = tile->first_index + entry, upper = 0; /* the two words of the index */
    if (layout->index_bytes != 0) {
        const uint32_t *index = (const uint32_t *)(tile->indices + tile->batch * layout->index_batch_stride +
                                                   entry * layout->index_bytes);
        row = index[0];
        upper = layout->index_bytes == 8 ? index[1] : row >> 31;
    }
    row -= layout->first_row;
    const uint32_t within =
        (span % layout->row_spans * span_blocks + block % span_blocks) * tile->schedule->format->bytes;
    const bool exists = upper == 0 && row < layout->n_rows;
    const row_pages *pages = &tile->pages;
    if (pages->tokens) {
        if (!exists || (uint32_t)pages->numbers[row / pages->tokens] > pages->last)
            return (rows_place){false, 0};
        return (rows_place){true, paged_offset(pages, row, layout->row_stride) + within};
    }
    return (rows_place){exists, tile->batch * layout->batch_stride + row * layout->row_stride + within};
}

/* The index in `values` of a tile's float. */
static inline uint32_t rows_value_index(const rows_tile *tile, uint32_t at) {
    const rows_layout *layout = tile->layout;
    const uint32_t floats = rows_span_floats(tile->schedule), span = tile->first_span + at / floats;
    const uint32_t row_offset =
        tile->batch * layout->values_batch_stride + span / layout->row_spans * layout->values_row_stride;
    return row_offset / 4 + span % layout->row_spans * floats + at % floats;
}

/* The spans of a tile, from one on, that lie in the same row. A lone lane takes them together, to spare
 * divisions. */
typedef struct {
    rows_place place;
    uint32_t value_index, spans;
} rows_piece;

static inline rows_piece rows_piece_at(const rows_tile *tile, uint32_t span) {
    const uint32_t row_spans = tile->layout->row_spans;
    return (rows_piece){rows_block_place(tile, span * rows_span_blocks(tile->schedule)),
                        rows_value_index(tile, span * rows_span_floats(tile->schedule)),
                        min_u32(tile->spans - span, row_spans - (tile->first_span + span) % row_spans)};
}

/* ---- Plans */

/* A [n_batch][count] array of rows. */
typedef struct {
    ek_int n_batch, count, row_bytes, row_stride, batch_stride;
} rows_array;

/* Strides that the caller left out are dense. */
static inline rows_array rows_array_of(ek_int n_batch, ek_int count, ek_int row_bytes, ek_int row_stride,
                                       ek_int batch_stride) {
    const ek_int stride = ek_or_default(row_stride, row_bytes);
    return (rows_array){n_batch, count, row_bytes, stride, ek_or_default(batch_stride, count * stride)};
}

static inline ek_int rows_array_extent(const rows_array *array) {
    return strided_extent(array->n_batch, array->batch_stride,
                          strided_extent(array->count, array->row_stride, array->row_bytes));
}

/* Whether the rows lie apart, either one batch entry after another or with the entries interleaved. */
static inline bool rows_array_is_disjoint(const rows_array *array) {
    const ek_int entry = strided_extent(array->count, array->row_stride, array->row_bytes);
    const ek_int across = strided_extent(array->n_batch, array->batch_stride, array->row_bytes);
    const bool one_row = array->count <= 1, one_entry = array->n_batch <= 1;
    return rows_array_extent(array) == 0 ||
           ((one_row || array->row_stride >= array->row_bytes) &&
            (one_entry || array->batch_stride >= entry)) ||
           ((one_entry || array->batch_stride >= array->row_bytes) &&
            (one_row || array->row_stride >= across));
}

/* The spans in a tile, for a call that has `spans` in all. A small call on a GPU takes as long as one lane's
 * work, so its tiles shrink until a lane has only one float. */
static inline ek_int rows_plan_tile(const rows_schedule *schedule, ek_int spans) {
    if (ek_target(EK_SERIAL_LANES) || schedule->tile_spans == 1) return schedule->tile_spans;
    const ek_int filling = ceil_div(spans, ROWS_TILES_PER_UNIT * ek_device(EK_COMPUTE_UNITS));
    const ek_int wanted = ek_tunable("tile_spans", max_int(filling, ROWS_LANES / rows_span_floats(schedule)));
    return max_int(1, min_int(wanted, schedule->tile_spans));
}

/* The integer arguments of both operators, as parameters and as arguments. */
#define ROWS_PARAMETERS                                                                                      \
    ek_int row_length, ek_int n_rows, ek_int n_indices, ek_int n_batch, ek_int row_stride,                   \
        ek_int batch_stride, ek_int params_stride, ek_int index_bytes, ek_int index_batch_stride,            \
        ek_int values_row_stride, ek_int values_batch_stride, ek_int first_row
#define ROWS_ARGUMENTS                                                                                       \
    row_length, n_rows, n_indices, n_batch, row_stride, batch_stride, params_stride, index_bytes,            \
        index_batch_stride, values_row_stride, values_batch_stride, first_row

/* Checks the arguments, declares the buffers and sets the grid. With `page_tokens`, `rows` is a pool of
 * `n_pages`, which lie `batch_stride` apart. */
static inline rows_layout rows_plan(const rows_schedule *schedule, bool writes_rows, const uint8_t *rows,
                                    const uint8_t *params, const uint32_t *indices, const float *values,
                                    uint32_t page_tokens, ek_int n_pages, ROWS_PARAMETERS) {
    const ek_format *format = schedule->format;
    n_batch = ek_or_default(n_batch, 1);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_AT_LEAST(n_indices, 0);
    REQUIRE_AT_LEAST(n_batch, 0);
    REQUIRE_MULTIPLE(row_length, schedule->span);
    const ek_int row_spans = row_length / schedule->span;

    const rows_array packed =
        rows_array_of(page_tokens ? n_pages : n_batch, page_tokens ? page_tokens : n_rows,
                      row_length / format->values * format->bytes, row_stride, batch_stride);
    row_stride = packed.row_stride;
    batch_stride = packed.batch_stride;
    REQUIRE_MULTIPLE(row_stride, format->alignment);
    REQUIRE_MULTIPLE(batch_stride, format->alignment);
    ek_alignment(rows, format->alignment);
    ek_extent(rows, rows_array_extent(&packed));

    const rows_array floats = rows_array_of(n_batch, n_indices, 4 * row_spans * rows_span_floats(schedule),
                                            values_row_stride, values_batch_stride);
    values_row_stride = floats.row_stride;
    values_batch_stride = floats.batch_stride;
    REQUIRE_MULTIPLE(values_row_stride, 4);
    REQUIRE_MULTIPLE(values_batch_stride, 4);
    ek_extent(values, rows_array_extent(&floats));

    const rows_array *written = writes_rows ? &packed : &floats;
    ek_require(
        rows_array_is_disjoint(written),
        "the rows to be written overlap: they have {} bytes, a row stride of {} and a batch stride of {}",
        written->row_bytes, written->row_stride, written->batch_stride);

    params_stride = ek_or_default(params_stride, 0);
    REQUIRE_MULTIPLE(params_stride, params_alignment(format));
    plan_params(format, params, n_batch, params_stride);

    index_bytes = ek_or_default(index_bytes, 4);
    ek_require(index_bytes == 4 || index_bytes == 8, "index_bytes is {}; it must be 4 or 8", index_bytes);
    index_batch_stride = ek_or_default(index_batch_stride, n_indices * index_bytes);
    REQUIRE_MULTIPLE(index_batch_stride, 4);
    if (ek_given(indices))
        ek_extent(indices, strided_extent(n_batch, index_batch_stride, n_indices * index_bytes));

    const ek_int tile_spans = rows_plan_tile(schedule, n_batch * n_indices * row_spans);
    const ek_int batch_tiles = ceil_div(n_indices * row_spans, tile_spans);
    ek_require(n_batch * batch_tiles <= INT32_MAX, "the call needs {} workgroups; the limit is {}",
               n_batch * batch_tiles, INT32_MAX);
    folded_grid(n_batch * batch_tiles);
    return (rows_layout){.n_rows = (uint32_t)n_rows,
                         .row_stride = kernel_stride(packed.count, row_stride),
                         .batch_stride = kernel_stride(packed.n_batch, batch_stride),
                         .params_stride = kernel_stride(n_batch, params_stride),
                         .values_row_stride = kernel_stride(n_indices, values_row_stride),
                         .values_batch_stride = kernel_stride(n_batch, values_batch_stride),
                         .index_bytes = (uint32_t)(ek_given(indices) ? index_bytes : 0),
                         .index_batch_stride = kernel_stride(n_batch, index_batch_stride),
                         .row_spans = (uint32_t)row_spans,
                         .batch_spans = (uint32_t)(n_indices * row_spans),
                         .tile_spans = (uint32_t)tile_spans,
                         .batch_tiles = (uint32_t)batch_tiles,
                         .n_batch = (uint32_t)n_batch,
                         .first_row = (uint32_t)ek_or_default(first_row, 0),
                         .is_part = ek_given(first_row)};
}

#endif

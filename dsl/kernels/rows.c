/* get_rows and set_rows: decode the rows that a list of indices picks, and encode into them.
 *
 * A span is the shortest stretch of a row that can be converted on its own. The spans of one batch entry's
 * picked rows are numbered consecutively, and a workgroup takes a tile of them, whichever rows they belong
 * to. */
#include "lib/basis.h"

enum {
    ROWS_LANES = 128,
    ROWS_ENCODER_LANES = 64, /* for a workgroup-wide encoder */
    ROWS_TILE_FLOATS = 1024,
};

/* ---- What is known at generation */

typedef struct {
    const ek_format *format;
    ek_basis basis;       /* of the caller's values */
    bool transforms;      /* whether the format's functions work in the other basis */
    uint32_t unit_blocks; /* that one call of the format's function covers */
    uint32_t span;        /* in natural values */
    uint32_t tile_spans;
} rows_schedule;

static rows_schedule rows_schedule_for(const ek_format *format, ek_basis basis, ek_basis format_basis,
                                       uint32_t unit_blocks) {
    const bool transforms = basis != format_basis && basis_steps(format) > 0;
    const uint32_t span =
        least_common_multiple(unit_blocks * format->values, transforms ? basis_span(format) : 1);
    const uint32_t floats = transforms ? basis_room(format, span) : basis_length(format, basis, span);
    return (rows_schedule){format,      basis, transforms,
                           unit_blocks, span,  max_u32(ROWS_TILE_FLOATS / floats, 1)};
}

static rows_schedule rows_decoding(const ek_format *format, ek_basis basis) {
    return rows_schedule_for(format, basis, EK_STORED, 1);
}

static ek_basis rows_encoder_basis(const ek_format *format) {
    return format->encode_stored ? EK_STORED : EK_NATURAL;
}

static rows_schedule rows_encoding(const ek_format *format, ek_basis basis) {
    rows_schedule schedule =
        rows_schedule_for(format, basis, rows_encoder_basis(format), ek_encode_blocks(format));
    if (format->encode_group) schedule.tile_spans = 1; /* the encoder needs the lanes and the shared memory */
    return schedule;
}

/* The floats of a span, as the caller holds them. */
static uint32_t rows_span_floats(const rows_schedule *schedule) {
    return basis_length(schedule->format, schedule->basis, schedule->span);
}

static uint32_t rows_span_blocks(const rows_schedule *schedule) {
    return schedule->span / schedule->format->values;
}

static uint32_t rows_tile_room(const rows_schedule *schedule) {
    return schedule->tile_spans *
           (schedule->transforms ? basis_room(schedule->format, schedule->span) : rows_span_floats(schedule));
}

static uint32_t rows_spare_room(const rows_schedule *schedule) {
    return schedule->transforms ? basis_spare_room(schedule->format, schedule->tile_spans * schedule->span)
                                : 1;
}

static void rows_workgroup(const rows_schedule *schedule, uint32_t lanes) {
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
    uint32_t row_spans, batch_spans, batch_tiles, n_batch;
} rows_layout;

typedef struct {
    const rows_schedule *schedule;
    const rows_layout *layout;
    const uint8_t *indices;
    uint32_t batch, first_span, spans;
} rows_tile;

/* This workgroup's tile. One past the end of a folded grid has no spans. */
static rows_tile rows_my_tile(const rows_schedule *schedule, const rows_layout *layout,
                              const uint32_t *indices) {
    const uint32_t group = folded_group_id(), batch = group / layout->batch_tiles;
    const uint32_t first = group % layout->batch_tiles * schedule->tile_spans;
    const uint32_t spans =
        batch < layout->n_batch ? min_u32(schedule->tile_spans, layout->batch_spans - first) : 0;
    return (rows_tile){schedule, layout, (const uint8_t *)indices, batch, first, spans};
}

typedef struct {
    bool exists; /* false where the index is outside the rows */
    uint32_t offset;
} rows_place;

/* Where a tile's block lies in `rows`. */
static rows_place rows_block_place(const rows_tile *tile, uint32_t block) {
    const rows_layout *layout = tile->layout;
    const uint32_t span_blocks = rows_span_blocks(tile->schedule),
                   span = tile->first_span + block / span_blocks;
    const uint32_t entry = span / layout->row_spans;
    uint32_t row = entry, upper = 0; /* the two words of the index */
    if (layout->index_bytes != 0) {
        const uint32_t *index = (const uint32_t *)(tile->indices + tile->batch * layout->index_batch_stride +
                                                   entry * layout->index_bytes);
        row = index[0];
        upper = layout->index_bytes == 8 ? index[1] : row >> 31;
    }
    const uint32_t within =
        (span % layout->row_spans * span_blocks + block % span_blocks) * tile->schedule->format->bytes;
    return (rows_place){upper == 0 && row < layout->n_rows,
                        tile->batch * layout->batch_stride + row * layout->row_stride + within};
}

/* The index in `values` of a tile's float. */
static uint32_t rows_value_index(const rows_tile *tile, uint32_t at) {
    const rows_layout *layout = tile->layout;
    const uint32_t floats = rows_span_floats(tile->schedule), span = tile->first_span + at / floats;
    const uint32_t row_offset =
        tile->batch * layout->values_batch_stride + span / layout->row_spans * layout->values_row_stride;
    return row_offset / 4 + span % layout->row_spans * floats + at % floats;
}

/* ---- Decoding */

EK_KERNEL decode_rows(EK_CONST const ek_format *format, EK_CONST ek_basis basis, const uint8_t *rows,
                      const uint8_t *all_params, const uint32_t *indices, float *values, rows_layout layout) {
    const rows_schedule schedule = rows_decoding(format, basis);
    rows_workgroup(&schedule, ROWS_LANES);
    const rows_tile tile = rows_my_tile(&schedule, &layout, indices);
    const void *params = all_params + tile.batch * layout.params_stride;
    const uint32_t stored = ek_stored_values(format), length = tile.spans * schedule.span;
    EK_SHARED float staged[rows_tile_room(&schedule)], spare[rows_spare_room(&schedule)];

    for (uint32_t at = ek_local_id(); at < basis_length(format, EK_STORED, length); at += ek_local_size()) {
        const rows_place place = rows_block_place(&tile, at / stored);
        const float value = place.exists ? ek_decode(format, rows + place.offset, at % stored, params) : 0.0f;
        if (schedule.transforms)
            staged[at] = value;
        else
            values[rows_value_index(&tile, at)] = value;
    }
    if (!schedule.transforms) return;
    basis_to_natural(format, params, staged, spare, length);
    for (uint32_t at = ek_local_id(); at < length; at += ek_local_size())
        values[rows_value_index(&tile, at)] = staged[at];
}

/* ---- Encoding. A unit is what one call of the encoder fills. */

static uint32_t rows_unit_words(const rows_schedule *schedule) {
    return ceil_div_u32(schedule->unit_blocks * schedule->format->bytes, 4);
}

static uint32_t rows_tile_units(const rows_tile *tile) {
    return tile->spans * (rows_span_blocks(tile->schedule) / tile->schedule->unit_blocks);
}

static const float *rows_unit_values(const rows_schedule *schedule, const float *staged, uint32_t unit) {
    const ek_format *format = schedule->format;
    return staged +
           unit * basis_length(format, rows_encoder_basis(format), schedule->unit_blocks * format->values);
}

/* Stores a unit, as `lane` of `lanes`, in the widest pieces that its alignment allows. */
static void rows_store_unit(const rows_tile *tile, uint32_t unit, const void *blocks, uint8_t *rows,
                            uint32_t lane, uint32_t lanes) {
    const rows_schedule *schedule = tile->schedule;
    const rows_place place = rows_block_place(tile, unit * schedule->unit_blocks);
    if (!place.exists) return;
    const uint32_t width = min_u32(schedule->format->alignment, 4);
    void *target = rows + place.offset;
    for (uint32_t i = lane; i < schedule->unit_blocks * schedule->format->bytes / width; i += lanes) {
        if (width == 4)
            ((uint32_t *)target)[i] = ((const uint32_t *)blocks)[i];
        else if (width == 2)
            ((uint16_t *)target)[i] = ((const uint16_t *)blocks)[i];
        else
            ((uint8_t *)target)[i] = ((const uint8_t *)blocks)[i];
    }
}

static void rows_encode_apart(const rows_tile *tile, const float *staged, const void *params, uint8_t *rows) {
    const ek_format *format = tile->schedule->format;
    const uint32_t words = rows_unit_words(tile->schedule);
    for (uint32_t unit = ek_local_id(); unit < rows_tile_units(tile); unit += ek_local_size()) {
        uint32_t blocks[words];
        EK_UNROLL for (uint32_t i = 0; i < words; i++) {
            blocks[i] = 0;
        }
        ek_encode(format, format->encode_stored ? format->encode_stored : format->encode,
                  rows_unit_values(tile->schedule, staged, unit), blocks, params);
        rows_store_unit(tile, unit, blocks, rows, 0, 1);
    }
}

static void rows_encode_together(const rows_tile *tile, const float *staged, const void *params,
                                 uint8_t *rows) {
    const ek_format *format = tile->schedule->format;
    const uint32_t words = rows_unit_words(tile->schedule);
    EK_SHARED uint32_t blocks[words];
    for (uint32_t unit = 0; unit < rows_tile_units(tile); unit++) {
        for (uint32_t i = ek_local_id(); i < words; i += ek_local_size())
            blocks[i] = 0;
        ek_barrier();
        ek_encode(format, format->encode_group, rows_unit_values(tile->schedule, staged, unit), blocks,
                  params);
        ek_barrier();
        rows_store_unit(tile, unit, blocks, rows, ek_local_id(), ek_local_size());
        ek_barrier();
    }
}

EK_KERNEL encode_rows(EK_CONST const ek_format *format, EK_CONST ek_basis basis, uint8_t *rows,
                      const uint8_t *all_params, const uint32_t *indices, const float *values,
                      rows_layout layout) {
    const rows_schedule schedule = rows_encoding(format, basis);
    rows_workgroup(&schedule, format->encode_group ? ROWS_ENCODER_LANES : ROWS_LANES);
    ek_strict();
    const rows_tile tile = rows_my_tile(&schedule, &layout, indices);
    const void *params = all_params + tile.batch * layout.params_stride;
    EK_SHARED float staged[rows_tile_room(&schedule)], spare[rows_spare_room(&schedule)];

    for (uint32_t at = ek_local_id(); at < tile.spans * rows_span_floats(&schedule); at += ek_local_size())
        staged[at] = values[rows_value_index(&tile, at)];
    if (!schedule.transforms)
        ek_barrier();
    else if (basis == EK_NATURAL)
        basis_to_stored(format, params, staged, spare, tile.spans * schedule.span);
    else
        basis_to_natural(format, params, staged, spare, tile.spans * schedule.span);

    if (format->encode_group)
        rows_encode_together(&tile, staged, params, rows);
    else
        rows_encode_apart(&tile, staged, params, rows);
}

/* ---- Plans */

/* A [n_batch][count] array of rows. */
typedef struct {
    ek_int n_batch, count, row_bytes, row_stride, batch_stride;
} rows_array;

/* Strides that the caller left out are dense. */
static rows_array rows_array_of(ek_int n_batch, ek_int count, ek_int row_bytes, ek_int row_stride,
                                ek_int batch_stride) {
    const ek_int stride = ek_or_default(row_stride, row_bytes);
    return (rows_array){n_batch, count, row_bytes, stride, ek_or_default(batch_stride, count * stride)};
}

static ek_int rows_array_extent(const rows_array *array) {
    return strided_extent(array->n_batch, array->batch_stride,
                          strided_extent(array->count, array->row_stride, array->row_bytes));
}

/* Whether the rows lie apart, either one batch entry after another or with the entries interleaved. */
static bool rows_array_is_disjoint(const rows_array *array) {
    const ek_int entry = strided_extent(array->count, array->row_stride, array->row_bytes);
    const ek_int across = strided_extent(array->n_batch, array->batch_stride, array->row_bytes);
    const bool one_row = array->count <= 1, one_entry = array->n_batch <= 1;
    return rows_array_extent(array) == 0 ||
           ((one_row || array->row_stride >= array->row_bytes) &&
            (one_entry || array->batch_stride >= entry)) ||
           ((one_entry || array->batch_stride >= array->row_bytes) &&
            (one_row || array->row_stride >= across));
}

/* The integer arguments of both operators, as parameters and as arguments. */
#define ROWS_PARAMETERS                                                                                      \
    ek_int row_length, ek_int n_rows, ek_int n_indices, ek_int n_batch, ek_int row_stride,                   \
        ek_int batch_stride, ek_int params_stride, ek_int index_bytes, ek_int index_batch_stride,            \
        ek_int values_row_stride, ek_int values_batch_stride
#define ROWS_ARGUMENTS                                                                                       \
    row_length, n_rows, n_indices, n_batch, row_stride, batch_stride, params_stride, index_bytes,            \
        index_batch_stride, values_row_stride, values_batch_stride

/* Checks the arguments, declares the buffers and sets the grid. */
static rows_layout rows_plan(const rows_schedule *schedule, bool writes_rows, const uint8_t *rows,
                             const uint8_t *params, const uint32_t *indices, const float *values,
                             ROWS_PARAMETERS) {
    const ek_format *format = schedule->format;
    n_batch = ek_or_default(n_batch, 1);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_AT_LEAST(n_indices, 0);
    REQUIRE_AT_LEAST(n_batch, 0);
    REQUIRE_MULTIPLE(row_length, schedule->span);
    const ek_int row_spans = row_length / schedule->span;

    const rows_array packed =
        rows_array_of(n_batch, n_rows, row_length / format->values * format->bytes, row_stride, batch_stride);
    row_stride = packed.row_stride;
    batch_stride = packed.batch_stride;
    REQUIRE_MULTIPLE(row_stride, format->alignment);
    REQUIRE_MULTIPLE(batch_stride, format->alignment);
    ek_alignment(rows, format->alignment);
    ek_extent(rows, rows_array_extent(&packed));

    const rows_array plain = rows_array_of(n_batch, n_indices, 4 * row_spans * rows_span_floats(schedule),
                                           values_row_stride, values_batch_stride);
    values_row_stride = plain.row_stride;
    values_batch_stride = plain.batch_stride;
    REQUIRE_MULTIPLE(values_row_stride, 4);
    REQUIRE_MULTIPLE(values_batch_stride, 4);
    ek_extent(values, rows_array_extent(&plain));

    const rows_array *written = writes_rows ? &packed : &plain;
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

    const ek_int batch_tiles = ceil_div(n_indices * row_spans, schedule->tile_spans);
    ek_require(n_batch * batch_tiles <= INT32_MAX, "the call needs {} workgroups; the limit is {}",
               n_batch * batch_tiles, INT32_MAX);
    folded_grid(n_batch * batch_tiles);
    return (rows_layout){.n_rows = (uint32_t)n_rows,
                         .row_stride = kernel_stride(n_rows, row_stride),
                         .batch_stride = kernel_stride(n_batch, batch_stride),
                         .params_stride = kernel_stride(n_batch, params_stride),
                         .values_row_stride = kernel_stride(n_indices, values_row_stride),
                         .values_batch_stride = kernel_stride(n_batch, values_batch_stride),
                         .index_bytes = (uint32_t)(ek_given(indices) ? index_bytes : 0),
                         .index_batch_stride = kernel_stride(n_batch, index_batch_stride),
                         .row_spans = (uint32_t)row_spans,
                         .batch_spans = (uint32_t)(n_indices * row_spans),
                         .batch_tiles = (uint32_t)batch_tiles,
                         .n_batch = (uint32_t)n_batch};
}

EK_OPERATOR get_rows(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                     const uint8_t *rows, const uint8_t *params, const uint32_t *indices, float *values,
                     ROWS_PARAMETERS) {
    const rows_schedule schedule = rows_decoding(format, basis);
    const rows_layout layout = rows_plan(&schedule, false, rows, params, indices, values, ROWS_ARGUMENTS);
    decode_rows(format, basis, rows, params, indices, values, layout);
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

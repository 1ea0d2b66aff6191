/* Encodes floats into gathered rows. A *unit* is the blocks that one call of the format's encoder fills. */
#ifndef EK_TILE_STORE_ENCODE_H
#define EK_TILE_STORE_ENCODE_H

#include "tile/rows/gathered.h"

enum { ROWS_ENCODER_LANES = 64 }; /* for a workgroup-wide encoder */
enum { ROWS_LONG_UNIT = 256 };

static inline ek_encoder rows_encoder(const ek_format *format) {
    return format->encode_stored ? format->encode_stored : format->encode;
}

static inline ek_basis rows_encoder_basis(const ek_format *format) {
    return format->encode_stored ? EK_STORED : EK_NATURAL;
}

static inline rows_schedule rows_encoding(const ek_format *format, ek_basis basis) {
    rows_schedule schedule =
        rows_schedule_for(format, basis, rows_encoder_basis(format), ek_encode_blocks(format));
    if (format->encode_group) schedule.tile_spans = 1; /* the encoder needs the lanes and the shared memory */
    return schedule;
}

static inline uint32_t rows_unit_words(const rows_schedule *schedule) {
    return ceil_div_u32(schedule->unit_blocks * schedule->format->bytes, 4);
}

static inline uint32_t rows_tile_units(const rows_tile *tile) {
    return tile->spans * (rows_span_blocks(tile->schedule) / tile->schedule->unit_blocks);
}

static inline const float *rows_unit_values(const rows_schedule *schedule, const float *staged,
                                            uint32_t unit) {
    const ek_format *format = schedule->format;
    return staged +
           unit * basis_length(format, rows_encoder_basis(format), schedule->unit_blocks * format->values);
}

static inline rows_place rows_unit_place(const rows_tile *tile, uint32_t unit) {
    return rows_block_place(tile, unit * tile->schedule->unit_blocks);
}

/* Stores blocks, as `lane` of `lanes`, in the widest pieces that their alignment allows. */
static inline void store_block_words(const ek_format *format, const void *blocks, uint32_t bytes,
                                     void *target, uint32_t lane, uint32_t lanes) {
    const uint32_t width = min_u32(format->alignment, 4);
    for (uint32_t i = lane; i < bytes / width; i += lanes) {
        if (width == 4)
            ((uint32_t *)target)[i] = ((const uint32_t *)blocks)[i];
        else if (width == 2)
            ((uint16_t *)target)[i] = ((const uint16_t *)blocks)[i];
        else
            ((uint8_t *)target)[i] = ((const uint8_t *)blocks)[i];
    }
}

static inline void rows_store_unit(const rows_schedule *schedule, rows_place place, const void *blocks,
                                   uint8_t *rows, uint32_t lane, uint32_t lanes) {
    if (place.exists)
        store_block_words(schedule->format, blocks, schedule->unit_blocks * schedule->format->bytes,
                          rows + place.offset, lane, lanes);
}

/* Each lane encodes units of its own. `place` is that of its first. */
static inline void rows_encode_apart(const rows_tile *tile, rows_place place, const float *staged,
                                     const void *params, uint8_t *rows) {
    const ek_format *format = tile->schedule->format;
    const uint32_t words = rows_unit_words(tile->schedule);
    for (uint32_t unit = ek_local_id(); unit < rows_tile_units(tile); unit += ek_local_size()) {
        if (unit != ek_local_id()) place = rows_unit_place(tile, unit);
        uint32_t blocks[words];
        EK_UNROLL for (uint32_t i = 0; i < words; i++) {
            blocks[i] = 0;
        }
        ek_encode(format, rows_encoder(format), rows_unit_values(tile->schedule, staged, unit), blocks,
                  params);
        rows_store_unit(tile->schedule, place, blocks, rows, 0, 1);
    }
}

static inline void rows_encode_together(const rows_tile *tile, const float *staged, const void *params,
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
        rows_store_unit(tile->schedule, rows_unit_place(tile, unit), blocks, rows, ek_local_id(),
                        ek_local_size());
        ek_barrier();
    }
}

/* Whether a lane should read its unit straight from the buffer. Staged, long units leave most lanes idle. */
static inline bool rows_encode_unstaged(const rows_schedule *schedule, bool weighted) {
    return weighted ||
           (!schedule->transforms &&
            (target_is_cpu() || (!schedule->format->encode_group && schedule->span >= ROWS_LONG_UNIT)));
}

/* Encodes unit `unit` of such a tile from `x`. `importance` has a row for each batch entry. */
static inline void rows_encode_unit(const rows_tile *tile, uint32_t unit, const float *x, bool weighted,
                                    const float *importance, const void *params, rows_place place,
                                    uint8_t *rows) {
    const rows_schedule *schedule = tile->schedule;
    const ek_format *format = schedule->format;
    const uint32_t row_spans = tile->layout->row_spans;
    uint32_t blocks[rows_unit_words(schedule)];
    EK_UNROLL for (uint32_t i = 0; i < rows_unit_words(schedule); i++) {
        blocks[i] = 0;
    }
    if (weighted)
        ek_encode_weighted(format, x,
                           importance + (tile->batch * row_spans + (tile->first_span + unit) % row_spans) *
                                            schedule->span,
                           blocks, params);
    else
        ek_encode(format, rows_encoder(format), x, blocks, params);
    rows_store_unit(schedule, place, blocks, rows, 0, 1);
}

/* A lane takes a unit, or on a CPU all of them. */
static inline void rows_encode_from_buffer(const rows_tile *tile, const float *values, bool weighted,
                                           const float *importance, const void *params, uint8_t *rows) {
    const uint32_t floats = rows_span_floats(tile->schedule),
                   bytes = tile->schedule->unit_blocks * tile->schedule->format->bytes;
    for (uint32_t unit = 0; target_is_cpu() && unit < tile->spans;) {
        const rows_piece piece = rows_piece_at(tile, unit);
        for (uint32_t i = 0; i < (piece.place.exists ? piece.spans : 0); i++)
            rows_encode_unit(tile, unit + i, values + (piece.value_index + i * floats), weighted, importance,
                             params, (rows_place){true, piece.place.offset + i * bytes}, rows);
        unit += piece.spans;
    }
    const uint32_t unit = ek_local_id();
    if (!target_is_cpu() && unit < tile->spans)
        rows_encode_unit(tile, unit, values + rows_value_index(tile, unit * floats), weighted, importance,
                         params, rows_unit_place(tile, unit), rows);
}

static inline rows_place rows_first_place(const rows_tile *tile) {
    return ek_local_id() < rows_tile_units(tile) ? rows_unit_place(tile, ek_local_id()) : (rows_place){0};
}

static inline void rows_encode_staged(const rows_tile *tile, rows_place first, float *staged,
                                      const void *params, uint8_t *rows) {
    const rows_schedule *schedule = tile->schedule;
    const ek_format *format = schedule->format;
    EK_SHARED float spare[rows_spare_floats(schedule)];
    if (!schedule->transforms)
        ek_barrier();
    else if (schedule->basis == EK_NATURAL)
        basis_to_stored(format, params, staged, spare, tile->spans * schedule->span);
    else
        basis_to_natural(format, params, staged, spare, tile->spans * schedule->span);

    if (format->encode_group)
        rows_encode_together(tile, staged, params, rows);
    else
        rows_encode_apart(tile, first, staged, params, rows);
}

/* ---- All lanes call these together, after ek_strict. */

/* Encodes a tile whose values are in `staged`, in shared memory. */
static inline void rows_encode(const rows_tile *tile, float *staged, const void *params, uint8_t *rows) {
    rows_encode_staged(tile, rows_first_place(tile), staged, params, rows);
}

/* Encodes a tile of the buffer `values`. A lane starts all its loads, and that of its row's index, before it
 * uses any, so that it waits for memory only once. */
static inline void rows_load_and_encode(const rows_tile *tile, const float *values, const void *params,
                                        uint8_t *rows) {
    const rows_schedule *schedule = tile->schedule;
    const uint32_t floats = rows_span_floats(schedule), lanes = ek_local_size(),
                   loads = ceil_div_u32(schedule->tile_spans * floats, lanes);
    EK_SHARED float staged[rows_tile_floats(schedule)];
    float loaded[loads];
    EK_UNROLL for (uint32_t i = 0; i < loads; i++) {
        const uint32_t at = i * lanes + ek_local_id();
        loaded[i] = at < tile->spans * floats ? values[rows_value_index(tile, at)] : 0.0f;
    }
    const rows_place first = rows_first_place(tile);
    EK_UNROLL for (uint32_t i = 0; i < loads; i++) {
        const uint32_t at = i * lanes + ek_local_id();
        if (at < tile->spans * floats) staged[at] = loaded[i];
    }
    rows_encode_staged(tile, first, staged, params, rows);
}

#endif

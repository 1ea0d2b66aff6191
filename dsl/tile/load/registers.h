/* Copies a tile through registers, on any target. tile_fetch starts the loads, and tile_store later writes
 * their results to shared memory, so the team can compute while they are in flight. */
#ifndef EK_TILE_LOAD_REGISTERS_H
#define EK_TILE_LOAD_REGISTERS_H

#include "tile/load/tile.h"

/* The offset in the buffer of `unit` bytes of a gathered tile: those at place `at`, but `later` rows further
 * on. */
static inline uint32_t gathered_offset(const tile_source *source, uint32_t tile, uint32_t at, uint32_t later,
                                       uint32_t unit) {
    const tile_span span = tile_span_of(source, tile);
    const uint32_t row_bytes = source->shape->row_bytes,
                   first = at / row_bytes * source->rows.stride + at % row_bytes;
    return span.start + min_u32(first + later * source->rows.stride, span.reach + 1 - unit);
}

static inline void pieces_fetch(const tile_source *source, uint32_t tile, ek_u32x4 *prefetched) {
    const uint32_t row_bytes = source->shape->row_bytes, rows_at_once = rows_gathered_at_once(row_bytes);
    const uint32_t at = min_u32(PIECE * ek_lane(), rows_at_once * row_bytes - PIECE);
    if (source->rows.first % PIECE) return;
    EK_UNROLL for (uint32_t i = 0; i * rows_at_once < source->shape->rows; i++) {
        const uint32_t from = gathered_offset(source, tile, at, i * rows_at_once, PIECE);
        ((ek_u32x2 *)prefetched)[i] = *(const ek_u32x2 *)(source->rows.memory + (from & ~(PIECE - 1)));
    }
}

static inline void tile_fetch(const tile_source *source, uint32_t tile, ek_u32x4 *prefetched) {
    if (source->shape->gathered) {
        pieces_fetch(source, tile, prefetched);
        return;
    }
    if (!chunks_readable(source, tile_span_of(source, tile))) return;
    EK_UNROLL for (uint32_t round = 0; round < tile_rounds(source->shape); round++) {
        const uint32_t i = round * ek_team_width();
        if (i < tile_chunks(source->shape))
            prefetched[round] =
                *(const ek_u32x4 *)(source->rows.memory + chunk_offset(source, tile, i + ek_lane()));
    }
}

/* Loads a word that may lie partly outside the buffer. The bytes outside are arbitrary. */
static inline uint32_t clamped_word(const tile_source *source, uint32_t word_at) {
    const uint32_t unit = min_u32(source->shape->alignment, 4);
    uint32_t word = 0;
    EK_UNROLL for (uint32_t byte = 0; byte < 4; byte += unit) {
        const uint8_t *at = source->rows.memory +
                            min_u32(max_u32(word_at + byte, source->rows.begin), source->rows.end - unit);
        word |= load_unit(at, unit) << 8 * byte;
    }
    return word;
}

static inline void tile_copy_clamped(const tile_source *source, uint32_t tile, uint32_t *to) {
    for (uint32_t i = ek_lane(); i < tile_chunks(source->shape) * 4; i += ek_team_width())
        to[i] = clamped_word(source, chunk_offset(source, tile, i / 4) + i % 4 * 4);
}

/* Stores a gathered tile. If the rows are not aligned to pieces, nothing was fetched, and this loads them
 * word by word. */
static inline void pieces_store(const tile_source *source, uint32_t tile, const ek_u32x4 *prefetched,
                                uint8_t *to) {
    const uint32_t rows = source->shape->rows, row_bytes = source->shape->row_bytes,
                   rows_at_once = rows_gathered_at_once(row_bytes);
    if (source->rows.first % PIECE) {
        for (uint32_t i = ek_lane(); i < rows * row_bytes / 4; i += ek_team_width())
            ((uint32_t *)to)[i] = clamped_word(source, gathered_offset(source, tile, 4 * i, 0, 4));
        return;
    }
    EK_UNROLL for (uint32_t i = 0; i * rows_at_once < rows; i++) {
        if (PIECE * ek_lane() < min_u32(rows_at_once, rows - i * rows_at_once) * row_bytes)
            ((ek_u32x2 *)(to + i * rows_at_once * row_bytes))[ek_lane()] = ((const ek_u32x2 *)prefetched)[i];
    }
}

/* Replaces the team's staged tile with the one that tile_fetch has loaded. */
static inline void tile_store(const tile_source *source, uint32_t tile, const ek_u32x4 *prefetched,
                              uint8_t *shared, uint32_t at) {
    uint8_t *to = shared + at;
    /* Where shared memory is an array of words, a driver joins four stores only if it cannot simplify their
     * indices. */
    const uint32_t chunk =
        target_has_warps() ? computed_once(at / CHUNK + ek_lane()) : at / CHUNK + ek_lane();
    ek_team_barrier();
    if (source->shape->gathered) {
        pieces_store(source, tile, prefetched, to);
    } else if (chunks_readable(source, tile_span_of(source, tile))) {
        EK_UNROLL for (uint32_t round = 0; round < tile_rounds(source->shape); round++) {
            const uint32_t i = round * ek_team_width() + ek_lane();
            if (i < tile_chunks(source->shape))
                ((ek_u32x4 *)shared)[chunk + round * ek_team_width()] = prefetched[round];
        }
    } else {
        tile_copy_clamped(source, tile, (uint32_t *)to);
    }
    ek_team_barrier();
}

#endif

/* Stages a team's 16 rows of a GEMM's matrix, a tile at a time. The four lanes that decode a row also copy
 * it, and each has two rows: its *upper* and its *lower* one. */
#ifndef EK_TILE_LOAD_GEMM_ROWS_H
#define EK_TILE_LOAD_GEMM_ROWS_H

#include "tile/product/gemm_layout.h"

typedef struct {
    const gemm_schedule *s;
    const gemm_tile *tile;
    strided_rows matrix; /* only its memory and bounds */
    uint32_t rows[2];    /* where this lane's start, from the matrix's first byte */
    uint32_t row_blocks, end_tile;
    bool aligned; /* whether those are multiples of 16, and so is the length of a row */
    uint8_t *shared;
    uint32_t at; /* of this lane's upper row in the first stage */
    /* gemm_rows_start sets these: the offsets in a row from which a tile's whole chunks may be read. */
    uint32_t interior_from, interior_span;
} gemm_rows;

static inline uint32_t gemm_rows_alignment(const gemm_rows *r) {
    const uint32_t least = min_u32(r->tile->row.format->alignment, CHUNK);
    return r->aligned ? greatest_common_divisor(r->tile->row.bytes, CHUNK) : least;
}

/* The most chunks of one row that a lane copies. */
static inline uint32_t gemm_rows_rounds(const gemm_tile *tile) {
    return ceil_div_u32(chunks_around(tile->row.bytes, min_u32(tile->row.format->alignment, CHUNK)),
                        GEMM_ROW_LANES);
}

/* A tile's offset in its rows. */
static inline uint32_t gemm_tile_offset(const gemm_rows *r, uint32_t tile) {
    return gemm_first_block(r->tile, tile, r->row_blocks) * r->tile->row.format->bytes;
}

static inline bool gemm_tile_is_interior(const gemm_rows *r, uint32_t tile) {
    return gemm_tile_offset(r, tile) - r->interior_from < r->interior_span;
}

/* A row's part of a tile is copied as the *window* of whole chunks around it. Rows that are `aligned` are
 * staged as if their buffer were too. */
static inline uint32_t gemm_window_start(const gemm_rows *r, uint32_t row, uint32_t tile) {
    return (r->aligned ? 0 : r->matrix.begin) + row + gemm_tile_offset(r, tile);
}

static inline uint32_t gemm_window_skew(const gemm_rows *r, uint32_t row, uint32_t tile) {
    return gemm_window_start(r, row, tile) & (CHUNK - gemm_rows_alignment(r));
}

static inline bool gemm_copies_chunk(const gemm_rows *r, uint32_t round) {
    const uint32_t chunks = chunks_around(r->tile->row.bytes, gemm_rows_alignment(r));
    return GEMM_ROW_LANES * (round + 1) <= chunks ||
           GEMM_ROW_LANES * round + ek_lane() % GEMM_ROW_LANES < chunks;
}

static inline uint32_t gemm_window_at(const gemm_rows *r, uint32_t half, uint32_t stage) {
    return r->at + (2 * stage + half) * (GEMM_ROWS / 2 * gemm_pitch(r->tile->row.format, r->s->order));
}

/* Copies a tile at the buffer's edge: what lies within its rows by chunks, and the rest in pieces. A row that
 * is shorter than a tile is repeated, as other bytes might decode to NaN. */
static inline void gemm_copy_edge(const gemm_rows *r, uint32_t tile, uint32_t stage) {
    const ek_format *format = r->tile->row.format;
    const uint32_t unit = min_u32(format->alignment, 4),
                   row_bytes = max_u32(r->row_blocks, 1) * format->bytes;
    for (uint32_t i = ek_lane() % GEMM_ROW_LANES; i < 2 * gemm_pitch(format, r->s->order) / CHUNK;
         i += GEMM_ROW_LANES) {
        const uint32_t row = i % 2 ? r->rows[1] : r->rows[0], skew = gemm_window_skew(r, row, tile),
                       at = CHUNK * (i / 2), first = gemm_tile_offset(r, tile) + at - skew,
                       from = r->matrix.begin + row + first;
        uint8_t *to = r->shared + (gemm_window_at(r, i % 2, stage) + at);
        if (at >= skew + r->tile->row.bytes) continue;
        if (from % CHUNK == 0 && first < row_bytes && first + CHUNK <= row_bytes) {
            ek_copy_async(to, r->matrix.memory + (from & ~(CHUNK - 1)));
            continue;
        }
        for (uint32_t word = 0; word < CHUNK; word += 4) {
            uint32_t bytes = 0;
            for (uint32_t byte = 0; byte < 4; byte += unit) {
                const uint32_t piece = r->matrix.begin + row + (first + word + byte) % row_bytes;
                bytes |= load_unit(r->matrix.memory + (piece & ~(unit - 1)), unit) << 8 * byte;
            }
            *(uint32_t *)(to + word) = bytes;
        }
    }
}

/* Starts to copy a tile, if there is one: to its stage, or with a single stage to `prefetched`. */
static inline void gemm_rows_fetch(const gemm_rows *r, uint32_t tile, uint32_t stage, ek_u32x4 *prefetched) {
    const uint32_t mine = CHUNK * (ek_lane() % GEMM_ROW_LANES), rounds = gemm_rows_rounds(r->tile);
    const bool async = r->s->stages > 1;
    if (gemm_tile_is_interior(r, tile) & (tile < r->end_tile)) {
        EK_UNROLL for (uint32_t i = 0; i < 2 * rounds; i++) {
            const uint32_t half = i % 2, round = i / 2, further = CHUNK * GEMM_ROW_LANES * round;
            const uint8_t *from =
                r->matrix.memory + ((gemm_window_start(r, r->rows[half], tile) & ~(CHUNK - 1)) + mine);
            if (!gemm_copies_chunk(r, round)) continue;
            if (async)
                ek_copy_async(r->shared + (gemm_window_at(r, half, stage) + mine) + further, from + further);
            else
                prefetched[i] = *(const ek_u32x4 *)(from + further);
        }
    } else if (async && tile < r->end_tile) {
        gemm_copy_edge(r, tile, stage);
    }
    if (async) ek_copy_commit();
}

static inline void gemm_rows_start(gemm_rows *r, uint32_t first_tile, ek_u32x4 *prefetched) {
    const uint32_t begin = r->matrix.begin, low = begin + min_u32(r->rows[0], r->rows[1]),
                   past = begin + max_u32(r->rows[0], r->rows[1]) +
                          CHUNK * chunks_around(r->tile->row.bytes, gemm_rows_alignment(r));
    const bool any =
        r->row_blocks >= r->tile->order.blocks && (!r->aligned || begin == 0) && past <= r->matrix.end;
    const uint32_t end = any ? r->matrix.end - past + 1 : 0;
    r->interior_from = min_u32(end, begin > 0 && low < CHUNK ? CHUNK : 0);
    r->interior_span = end - r->interior_from;
    for (uint32_t stage = 0; stage < max_u32(1, r->s->stages - 1); stage++)
        gemm_rows_fetch(r, first_tile + stage, stage, prefetched);
}

static inline void gemm_rows_store(const gemm_rows *r, uint32_t tile, const ek_u32x4 *prefetched) {
    if (gemm_tile_is_interior(r, tile)) {
        EK_UNROLL for (uint32_t i = 0; i < 2 * gemm_rows_rounds(r->tile); i++) {
            const uint32_t chunk = gemm_window_at(r, i % 2, 0) / CHUNK + ek_lane() % GEMM_ROW_LANES;
            if (gemm_copies_chunk(r, i / 2))
                ((ek_u32x4 *)r->shared)[chunk + i / 2 * GEMM_ROW_LANES] = prefetched[i];
        }
        return;
    }
    gemm_copy_edge(r, tile, 0);
    ek_copy_commit();
    ek_copy_wait(0);
}

/* The widest panel's sums leave registers for the next tile only once most of the present one is decoded. */
static inline bool gemm_rows_come_late(const gemm_schedule *s) {
    return target_copies_async() && s->stages == 1 && s->columns > 64;
}

/* Makes a tile readable at `places`, and starts a later one in the place of the one before, unless that comes
 * late. */
static inline void gemm_rows_next(const gemm_rows *r, uint32_t tile, uint32_t stage, ek_u32x4 *prefetched,
                                  row_place *places) {
    const uint32_t stages = r->s->stages;
    ek_team_barrier();
    if (stages == 1) gemm_rows_store(r, tile, prefetched);
    if (!gemm_rows_come_late(r->s))
        gemm_rows_fetch(r, tile + max_u32(1, stages - 1), (stage ? stage : stages) - 1, prefetched);
    if (stages > 1) ek_copy_wait(stages - 1);
    ek_team_barrier();
    EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
        places[half] = (row_place){
            r->shared, gemm_window_at(r, half, stage) + gemm_window_skew(r, r->rows[half], tile), 0};
    }
}

#endif

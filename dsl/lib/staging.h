/* Brings a tile of cache rows to a team, in aligned chunks of 16 bytes: first to registers, where they can be
 * in flight while the team computes, then to its own piece of shared memory.
 *
 * A *dense* cache, whose rows touch, is copied as one stretch. Otherwise each row is copied to a window of
 * its own. Either way a row keeps its offset within a chunk, which the loading of a run absorbs. Rows that
 * are whole *pieces* of 8 bytes can instead be *gathered* into a dense tile, which is smaller and has fewer
 * bank conflicts than windows. */
#ifndef EK_LIB_STAGING_H
#define EK_LIB_STAGING_H

#include "lib/cache.h"
#include "lib/runs.h"

enum { CHUNK = 16, PIECE = 8 };

/* Known when the pipeline is created, and all but `dense`, `crew` and `interleave` at generation. */
typedef struct {
    uint32_t rows, row_bytes, alignment;
    bool dense;
    uint32_t crew;       /* teams that stage together: theirs are neighbouring rows, which share a window */
    uint32_t interleave; /* of a dense tile's rows: see tile_position */
    bool cached;         /* whether long rows too are copied through the nearest cache */
    bool gathered;       /* whether the tile is dense although the cache is not */
} tile_shape;

static inline tile_shape tile_shape_of(const row_runs *row, uint32_t rows, bool dense) {
    return (tile_shape){rows, row->bytes, min_u32(row->format->alignment, CHUNK), dense, 1, 1, false, false};
}

/* Where the row that lanes call `row` is in its tile. Eight rows that they take together lie `interleave`
 * apart, which spreads some lengths of row over more banks. */
static inline uint32_t tile_position(uint32_t interleave, uint32_t row) {
    return row % 8 * interleave + row / 8 % interleave + row / (8 * interleave) * (8 * interleave);
}

/* The rows that a team gathers at once. */
static inline uint32_t rows_abreast(uint32_t row_bytes) {
    return ek_target(EK_TEAM_WIDTH) / ceil_div_u32(row_bytes, PIECE);
}

/* Long rows would leave lanes idle, and those of some lengths would all start on the same few banks. */
static inline bool rows_can_be_gathered(uint32_t row_bytes) {
    return row_bytes % PIECE == 0 && row_bytes % 64 != 0 && rows_abreast(row_bytes) >= 3;
}

/* The chunks that a stretch can touch. */
static inline uint32_t chunks_around(uint32_t bytes, uint32_t alignment) {
    return ceil_div_u32(bytes + CHUNK - alignment, CHUNK);
}

/* A crew's has an odd number, so that eight rows start on different banks. */
static inline uint32_t tile_window(const tile_shape *shape) {
    return chunks_around(shape->crew * shape->row_bytes, shape->alignment) | (shape->crew > 1);
}

static inline uint32_t tile_chunks(const tile_shape *shape) {
    return shape->dense ? chunks_around(shape->rows * shape->row_bytes, shape->alignment)
                        : shape->rows * tile_window(shape);
}

/* The most chunks that a lane holds. */
static inline uint32_t tile_rounds(const tile_shape *shape) {
    return ceil_div_u32(shape->rows * chunks_around(shape->row_bytes, shape->alignment),
                        ek_target(EK_TEAM_WIDTH));
}

/* The same, for a tile that may be gathered. */
static inline uint32_t tile_held_chunks(const tile_shape *shape) {
    if (!rows_can_be_gathered(shape->row_bytes)) return tile_rounds(shape);
    return max_u32(tile_rounds(shape),
                   ceil_div_u32(shape->rows, CHUNK / PIECE * rows_abreast(shape->row_bytes)));
}

/* A run may read a word past its row. */
static inline uint32_t tile_shared_bytes(const tile_shape *shape) {
    return CHUNK * (tile_chunks(shape) + 1);
}

/* ---- Where a tile is. Offsets count from `memory`, a multiple of 16. */

typedef struct {
    const tile_shape *shape;
    const uint8_t *memory;
    uint32_t begin, end;    /* of what may be read */
    uint32_t first, stride; /* of this head's rows */
    uint32_t n_rows;
    uint32_t row_bytes; /* that are wanted: at most the crew's */
} tile_source;

static inline tile_source tile_source_of(const tile_shape *shape, const uint8_t *rows,
                                         const cache_layout *cache, uint32_t n_rows) {
    const uint32_t begin = ek_misalignment(rows), aligned = ~(shape->alignment - 1);
    return (tile_source){shape,
                         rows - begin,
                         begin,
                         begin + cache->extent,
                         (begin + cache_first_row(cache)) & aligned,
                         shape->dense && !shape->gathered ? shape->row_bytes : cache->row_stride & aligned,
                         n_rows,
                         shape->crew * shape->row_bytes};
}

static inline uint32_t tile_start(const tile_source *source, uint32_t tile) {
    return source->first + tile * (source->shape->rows * source->stride);
}

/* The offset of its first byte, and how far its last one is from that. */
typedef struct {
    uint32_t start, reach;
} tile_span;

static inline tile_span tile_span_of(const tile_source *source, uint32_t tile) {
    const uint32_t start = tile_start(source, tile), rows = min_u32(source->shape->rows, source->n_rows);
    const uint32_t last = source->first + (source->n_rows - 1) * source->stride + source->row_bytes - 1;
    return (tile_span){start, min_u32((rows - 1) * source->stride + source->row_bytes - 1, last - start)};
}

static inline bool chunks_readable(const tile_source *source, tile_span span) {
    return span.start >= round_up_u32(source->begin, CHUNK) &&
           span.start + span.reach < (source->end & ~(CHUNK - 1));
}

/* Where the chunk that goes to place i comes from. Places that no row needs get a chunk that one does. */
static inline uint32_t chunk_offset(const tile_source *source, uint32_t tile, uint32_t i) {
    const tile_span span = tile_span_of(source, tile);
    const uint32_t window = tile_window(source->shape), low = span.start & ~(CHUNK - 1);
    const uint32_t in_rows = i / window * source->stride + min_u32(i % window * CHUNK, source->row_bytes - 1);
    if (source->shape->dense) return low + min_u32(i * CHUNK, (span.start - low + span.reach) & ~(CHUNK - 1));
    return (span.start + min_u32(in_rows, span.reach)) & ~(CHUNK - 1);
}

/* Row `first` + `later` of a staged tile, for a `later` known at generation. Rows this many apart have the
 * same offset within a chunk, whatever the stride, and so share their addresses but for a constant. */
static inline row_place tile_row(const tile_source *source, uint32_t tile, const uint8_t *shared,
                                 uint32_t team_at, uint32_t first, uint32_t later) {
    const tile_shape *shape = source->shape;
    const uint32_t alike = CHUNK / shape->alignment, row = first + later % alike,
                   start = shape->gathered ? 0 : tile_start(source, tile) % CHUNK;
    const uint32_t window = CHUNK * tile_window(shape),
                   further = tile_position(shape->interleave, later) * shape->row_bytes;
    if (shape->dense)
        return (row_place){shared,
                           team_at + start + first * shape->interleave * shape->row_bytes + further % 4,
                           further / 4 * 4};
    return (row_place){shared, team_at + row * window + (start + row * source->stride) % CHUNK,
                       later / alike * alike * window};
}

/* ---- Copying */

/* Where `unit` bytes of a gathered tile come from: those at place `at`, but `later` rows on. */
static inline uint32_t gathered_offset(const tile_source *source, uint32_t tile, uint32_t at, uint32_t later,
                                       uint32_t unit) {
    const tile_span span = tile_span_of(source, tile);
    const uint32_t row_bytes = source->shape->row_bytes,
                   first = at / row_bytes * source->stride + at % row_bytes;
    return span.start + min_u32(first + later * source->stride, span.reach + 1 - unit);
}

static inline void pieces_request(const tile_source *source, uint32_t tile, ek_u32x4 *held) {
    const uint32_t row_bytes = source->shape->row_bytes, abreast = rows_abreast(row_bytes);
    const uint32_t at = min_u32(PIECE * ek_lane(), abreast * row_bytes - PIECE);
    if (source->first % PIECE) return;
    EK_UNROLL for (uint32_t i = 0; i * abreast < source->shape->rows; i++) {
        const uint32_t from = gathered_offset(source, tile, at, i * abreast, PIECE);
        ((ek_u32x2 *)held)[i] = *(const ek_u32x2 *)(source->memory + (from & ~(PIECE - 1)));
    }
}

static inline void tile_request(const tile_source *source, uint32_t tile, ek_u32x4 *held) {
    if (source->shape->gathered) {
        pieces_request(source, tile, held);
        return;
    }
    if (!chunks_readable(source, tile_span_of(source, tile))) return;
    EK_UNROLL for (uint32_t round = 0; round < tile_rounds(source->shape); round++) {
        const uint32_t i = round * ek_team_width();
        if (i < tile_chunks(source->shape))
            held[round] = *(const ek_u32x4 *)(source->memory + chunk_offset(source, tile, i + ek_lane()));
    }
}

/* For the ends of a view, where a chunk may be partly outside it. */
static inline uint32_t word_with_care(const tile_source *source, uint32_t word_at) {
    const uint32_t unit = min_u32(source->shape->alignment, 4);
    uint32_t word = 0;
    EK_UNROLL for (uint32_t byte = 0; byte < 4; byte += unit) {
        const uint8_t *at =
            source->memory + min_u32(max_u32(word_at + byte, source->begin), source->end - unit);
        word |= (unit == 4 ? *(const uint32_t *)at : unit == 2 ? *(const uint16_t *)at : *at) << 8 * byte;
    }
    return word;
}

static inline void tile_copy_with_care(const tile_source *source, uint32_t tile, uint32_t *to) {
    for (uint32_t i = ek_lane(); i < tile_chunks(source->shape) * 4; i += ek_team_width())
        to[i] = word_with_care(source, chunk_offset(source, tile, i / 4) + i % 4 * 4);
}

/* A view that starts within a piece is gathered now, word by word. */
static inline void pieces_publish(const tile_source *source, uint32_t tile, const ek_u32x4 *held,
                                  uint8_t *to) {
    const uint32_t rows = source->shape->rows, row_bytes = source->shape->row_bytes,
                   abreast = rows_abreast(row_bytes);
    if (source->first % PIECE) {
        for (uint32_t i = ek_lane(); i < rows * row_bytes / 4; i += ek_team_width())
            ((uint32_t *)to)[i] = word_with_care(source, gathered_offset(source, tile, 4 * i, 0, 4));
        return;
    }
    EK_UNROLL for (uint32_t i = 0; i * abreast < rows; i++) {
        if (PIECE * ek_lane() < min_u32(abreast, rows - i * abreast) * row_bytes)
            ((ek_u32x2 *)(to + i * abreast * row_bytes))[ek_lane()] = ((const ek_u32x2 *)held)[i];
    }
}

/* Replaces the team's tile with the one that was requested. */
static inline void tile_publish(const tile_source *source, uint32_t tile, const ek_u32x4 *held, uint8_t *to) {
    ek_team_barrier();
    if (source->shape->gathered) {
        pieces_publish(source, tile, held, to);
    } else if (chunks_readable(source, tile_span_of(source, tile))) {
        EK_UNROLL for (uint32_t round = 0; round < tile_rounds(source->shape); round++) {
            const uint32_t i = round * ek_team_width() + ek_lane();
            if (i < tile_chunks(source->shape)) ((ek_u32x4 *)to)[i] = held[round];
        }
    } else {
        tile_copy_with_care(source, tile, (uint32_t *)to);
    }
    ek_team_barrier();
}

#endif

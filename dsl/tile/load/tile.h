/* A *tile* is a few consecutive rows, staged in a team's own part of shared memory. This file says where its
 * bytes come from and where they lie; registers.h and async.h copy them.
 *
 * Copies move aligned *chunks* of 16 bytes. Rows that touch in the buffer are copied as one stretch, which
 * makes a *dense* tile. Otherwise each row is copied to a *window* of whole chunks around it. Either way a
 * row keeps its offset within a chunk, and decoding shifts that away. Rows that consist of 8-byte *pieces*
 * can instead be *gathered* into a dense tile, which is smaller than windows and has fewer bank conflicts. */
#ifndef EK_TILE_LOAD_TILE_H
#define EK_TILE_LOAD_TILE_H

#include "tile/decode/runs.h"

enum { CHUNK = 16, PIECE = 8 };

/* `dense`, `copy_teams` and `interleave` are known when the pipeline is created, and the rest at generation.
 */
typedef struct {
    uint32_t rows, row_bytes, alignment;
    bool dense;
    uint32_t
        copy_teams; /* the teams in a copy group (async.h); their rows are neighbours, and share a window */
    uint32_t interleave; /* of a dense tile's rows: see tile_position */
    bool cached;         /* whether even long rows are copied through L1 */
    bool gathered;       /* whether the tile is dense although the buffer's rows do not touch */
    bool odd;            /* whether windows have an odd number of chunks even without a copy group */
} tile_shape;

static inline tile_shape tile_shape_of(const row_runs *row, uint32_t rows, bool dense) {
    return (tile_shape){rows,  row->bytes, min_u32(row->format->alignment, CHUNK), dense, 1, 1, false,
                        false, false};
}

/* Where the lanes' row `row` lies in a dense tile. The eight rows that lanes read at once lie `interleave`
 * apart, which for some lengths of row spreads them over more banks. */
static inline uint32_t tile_position(uint32_t interleave, uint32_t row) {
    return row % 8 * interleave + row / 8 % interleave + row / (8 * interleave) * (8 * interleave);
}

/* The rows that a team gathers at once. */
static inline uint32_t rows_gathered_at_once(uint32_t row_bytes) {
    return ek_target(EK_TEAM_WIDTH) / ceil_div_u32(row_bytes, PIECE);
}

/* Gathering does not suit long rows, which leave lanes idle, nor lengths that put all rows on the same few
 * banks. */
static inline bool rows_can_be_gathered(uint32_t row_bytes) {
    return row_bytes % PIECE == 0 && row_bytes % 64 != 0 && rows_gathered_at_once(row_bytes) >= 3;
}

/* The most chunks that `bytes` bytes with this alignment can touch. */
static inline uint32_t chunks_around(uint32_t bytes, uint32_t alignment) {
    return ceil_div_u32(bytes + CHUNK - alignment, CHUNK);
}

/* The chunks in a row's window. For a copy group that number is odd, so that eight rows start on different
 * banks. */
static inline uint32_t tile_window(const tile_shape *shape) {
    return chunks_around(shape->copy_teams * shape->row_bytes, shape->alignment) |
           (shape->copy_teams > 1 || shape->odd);
}

static inline uint32_t tile_chunks(const tile_shape *shape) {
    return shape->dense ? chunks_around(shape->rows * shape->row_bytes, shape->alignment)
                        : shape->rows * tile_window(shape);
}

/* The most chunks of a tile that one lane copies. */
static inline uint32_t tile_rounds(const tile_shape *shape) {
    return ceil_div_u32(shape->rows * (chunks_around(shape->row_bytes, shape->alignment) | shape->odd),
                        ek_target(EK_TEAM_WIDTH));
}

/* The length of a lane's array for tile_fetch, whether or not the tile is gathered. */
static inline uint32_t tile_prefetched_chunks(const tile_shape *shape) {
    if (!rows_can_be_gathered(shape->row_bytes)) return tile_rounds(shape);
    return max_u32(tile_rounds(shape),
                   ceil_div_u32(shape->rows, CHUNK / PIECE * rows_gathered_at_once(shape->row_bytes)));
}

/* The size of a staged tile. It has a spare chunk, because decoding a run may read a word past its row. */
static inline uint32_t tile_shared_bytes(const tile_shape *shape) {
    return CHUNK * (tile_chunks(shape) + 1);
}

/* Loads 1, 2 or 4 bytes. */
static inline uint32_t load_unit(const uint8_t *at, uint32_t unit) {
    return unit == 4 ? *(const uint32_t *)at : unit == 2 ? *(const uint16_t *)at : *at;
}

/* ---- Where a tile comes from */

typedef struct {
    const tile_shape *shape;
    strided_rows rows;
    uint32_t row_bytes; /* the bytes to copy of each row: at most those of the copy group */
} tile_source;

/* A tile must not cross a page. One past the end of paged rows counts as the last. */
static inline uint32_t tile_start(const tile_source *source, uint32_t tile) {
    const uint32_t rows = source->shape->rows;
    if (source->rows.pages.tokens && source->rows.count > 0)
        return row_offset(&source->rows, min_u32(tile, (source->rows.count - 1) / rows) * rows);
    return source->rows.first + tile * (source->shape->rows * source->rows.stride);
}

/* The offset of a tile's first byte, and the distance from that to its last. */
typedef struct {
    uint32_t start, reach;
} tile_span;

static inline tile_span tile_span_of(const tile_source *source, uint32_t tile) {
    const uint32_t start = tile_start(source, tile), rows = min_u32(source->shape->rows, source->rows.count);
    const uint32_t last =
        source->rows.pages.tokens
            ? UINT32_MAX
            : source->rows.first + (source->rows.count - 1) * source->rows.stride + source->row_bytes - 1;
    return (tile_span){start,
                       min_u32((rows - 1) * source->rows.stride + source->row_bytes - 1, last - start)};
}

static inline bool chunks_readable(const tile_source *source, tile_span span) {
    return span.start >= round_up_u32(source->rows.begin, CHUNK) &&
           span.start + span.reach < (source->rows.end & ~(CHUNK - 1));
}

/* The offset in the buffer of the chunk that goes to place i of the tile. A place that no row needs gets a
 * copy of a chunk that some row does. */
static inline uint32_t chunk_offset(const tile_source *source, uint32_t tile, uint32_t i) {
    const tile_span span = tile_span_of(source, tile);
    const uint32_t window = tile_window(source->shape), low = span.start & ~(CHUNK - 1);
    const uint32_t in_rows =
        i / window * source->rows.stride + min_u32(i % window * CHUNK, source->row_bytes - 1);
    if (source->shape->dense) return low + min_u32(i * CHUNK, (span.start - low + span.reach) & ~(CHUNK - 1));
    return (span.start + min_u32(in_rows, span.reach)) & ~(CHUNK - 1);
}

/* Where row `first` + `later` of a staged tile lies. `later` is known at generation. Rows that are `alike`
 * apart have the same offset within a chunk, whatever the stride, so their addresses differ only by a
 * constant. */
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
    return (row_place){shared, team_at + row * window + (start + row * source->rows.stride) % CHUNK,
                       later / alike * alike * window};
}

/* A tile in shared memory. */
typedef struct {
    const tile_source *source;
    uint32_t index;
    const uint8_t *shared; /* the memory of all teams; this team's tile is at `team_at` */
    uint32_t team_at;
} staged_tile;

#endif

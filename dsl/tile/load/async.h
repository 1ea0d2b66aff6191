/* A software pipeline that keeps a team's next tiles in flight. With asynchronous copies (cp.async), shared
 * memory has a buffer for each *stage*. Without them, tiles go through registers one at a time.
 *
 * Short rows that lie far apart waste most of each cache line that they touch. If several teams want
 * neighbouring rows, as for the heads of one token, they form a *copy group* and copy those rows together. */
#ifndef EK_TILE_LOAD_ASYNC_H
#define EK_TILE_LOAD_ASYNC_H

#include "tile/load/registers.h"
#include "tile/plan.h"

enum {
    PIPELINE_MOST_STAGES = 2,
    PIPELINE_SHORT_WINDOW = 16, /* in chunks */

    PIPELINE_LONGEST_STRIDE = 1 << 24
};

/* Keeps the copies' addresses in registers. Without asynchronous copies, the tiles need those registers more.
 */
static inline void pipeline_pin_addresses(void) {
    if (target_copies_async()) ek_pin_invariants();
}

/* A kernel's specialisation constants, less those that this target cannot use. */
typedef struct {
    uint32_t stages, copy_teams;
    bool dense, gathered;
} pipeline;

static inline pipeline pipeline_of(uint32_t stages, uint32_t copy_teams, bool dense, bool gathered) {
    return target_copies_async() ? (pipeline){stages, copy_teams, dense, false}
                                 : (pipeline){1, 1, dense, gathered};
}

static inline tile_shape pipeline_shape(pipeline p, const row_runs *row, uint32_t rows, uint32_t interleave) {
    tile_shape shape = tile_shape_of(row, rows, p.dense);
    shape.copy_teams = p.copy_teams;
    shape.gathered = p.gathered && rows_can_be_gathered(row->bytes);
    shape.interleave = interleave;
    return shape;
}

/* The bytes of a tile's buffer. An asynchronous copy is faster if it starts on a row of banks. */
static inline uint32_t pipeline_tile_bytes(const tile_shape *shape) {
    return round_up_u32(tile_shared_bytes(shape), target_copies_async() ? BANKS_BYTES : CHUNK);
}

/* A team's share of shared memory, where its copy group needs `bytes` for each stage. */
static inline uint32_t pipeline_team_bytes(pipeline p, uint32_t bytes) {
    return CHUNK * ceil_div_u32(p.stages * (bytes / CHUNK), p.copy_teams);
}

static inline uint32_t copy_group_member(const tile_shape *shape) {
    return ek_team_id() % shape->copy_teams;
}

static inline void copy_group_barrier(const tile_shape *shape) {
    if (target_copies_async() && shape->copy_teams > 1)
        ek_named_barrier(ek_team_id() / shape->copy_teams, shape->copy_teams);
    else
        ek_team_barrier();
}

/* NVIDIA's race checker reports hazards between teams that have passed different numbers of barriers. So
 * before the workgroup meets again, a copy group that had fewer tiles passes the missing ones, in time that
 * it would otherwise spend waiting. */
static inline void copy_group_catch_up(const tile_shape *shape, uint32_t barriers) {
    for (uint32_t i = 0; i < barriers; i++)
        copy_group_barrier(shape);
}

/* This team's view of the tile that its copy group has at `group_at` in a stage. */
static inline staged_tile copy_group_tile(const tile_source *source, uint32_t tile, const uint8_t *stage,
                                          uint32_t group_at) {
    return (staged_tile){source, tile, stage,
                         group_at + copy_group_member(source->shape) * source->shape->row_bytes};
}

/* ---- Copying */

/* Whether every chunk of a whole tile lies inside the buffer, so that the copy needs no bounds checks. */
static inline bool tile_is_interior(const tile_source *source, uint32_t tile) {
    const uint32_t low = round_up_u32(source->rows.begin, CHUNK);
    const tile_shape *shape = source->shape;
    const uint32_t needed =
        low + (shape->rows - 1) * source->rows.stride + shape->copy_teams * shape->row_bytes + 2 * CHUNK;
    const uint32_t starts = source->rows.stride < PIPELINE_LONGEST_STRIDE && needed < source->rows.end
                                ? source->rows.end - needed
                                : 0;
    return tile_start(source, tile) - low < starts;
}

static inline void chunk_copy_async(const tile_shape *shape, uint8_t *to, const uint8_t *from) {
    /* The windows of a team that copies alone overlap those of other teams, which will find the lines in L1.
     */
    if (shape->dense || shape->copy_teams > 1)
        ek_copy_async(to, from);
    else
        ek_copy_async_cached(to, from);
}

/* Whether a row has a chunk for every lane. Such rows are copied one by one, by a team alone. */
static inline bool rows_are_long(uint32_t row_bytes) {
    return row_bytes >= CHUNK * (ek_target(EK_TEAM_WIDTH) - 1);
}

static inline void interior_copy_rows(const tile_source *source, uint32_t start, uint8_t *to) {
    const uint32_t window = chunks_around(source->shape->row_bytes, source->shape->alignment);
    EK_UNROLL for (uint32_t row = 0; row < source->shape->rows; row++) {
        const uint8_t *from = source->rows.memory + ((start + row * source->rows.stride) & ~(CHUNK - 1));
        EK_UNROLL for (uint32_t i = 0; i < window; i += ek_team_width()) {
            if (ek_lane() < window - i)
                ek_copy_async(to + CHUNK * (row * window + i), from + CHUNK * ek_lane() + CHUNK * i);
        }
    }
}

/* Copies short windows. Each gets a multiple of eight lanes, the number whose loads coalesce, and no chunk is
 * copied that its row does not touch. A lane takes the same chunk of rows that have the same offset within a
 * chunk, so its addresses differ by constants. */
static inline void interior_copy_windows(const tile_source *source, uint32_t start, uint32_t mine,
                                         uint32_t lanes, uint8_t *to) {
    const tile_shape *shape = source->shape;
    const uint32_t window = tile_window(shape), across = round_up_u32(window, PIPELINE_SHORT_WINDOW / 2),
                   chunk = mine % across;
    const uint32_t rows_at_once = lanes / across, alike = CHUNK / shape->alignment,
                   apart = max_u32(rows_at_once, alike);
    EK_UNROLL for (uint32_t phase = 0; phase < alike; phase++) {
        const uint32_t row = mine / across + phase * rows_at_once,
                       at = source->rows.first % CHUNK + row * source->rows.stride;
        const uint8_t *from =
            source->rows.memory + ((start & ~(CHUNK - 1)) + ((at & ~(CHUNK - 1)) + CHUNK * chunk));
        if (phase * rows_at_once >= apart || CHUNK * chunk >= at % CHUNK + source->row_bytes) continue;
        EK_UNROLL for (uint32_t later = 0; later < shape->rows; later += alike) {
            if (later % apart == 0)
                ek_copy_async(to + (CHUNK * (row * window + chunk) + CHUNK * later * window),
                              from + later * source->rows.stride);
        }
    }
}

/* Copies an interior tile. Of the copy group's `lanes`, this is lane `mine`. */
static inline void interior_copy(const tile_source *source, uint32_t start, uint32_t mine, uint32_t lanes,
                                 uint8_t *to) {
    const tile_shape *shape = source->shape;
    const uint32_t window = tile_window(shape), chunks = tile_chunks(shape);
    const bool by_rows = rows_are_long(shape->row_bytes) && !shape->cached;
    if (by_rows && !shape->dense) {
        interior_copy_rows(source, start, to);
        return;
    }
    const bool dense = by_rows || shape->dense;
    EK_UNROLL for (uint32_t round = 0; round <= tile_rounds(shape); round++) {
        const uint32_t i = mine + round * lanes, low = start & ~(CHUNK - 1);
        const uint32_t in_rows = start % CHUNK + i / window * source->rows.stride +
                                 min_u32(i % window * CHUNK, source->row_bytes - 1);
        if ((round + 1) * lanes <= chunks || (round * lanes < chunks && mine < chunks % lanes))
            chunk_copy_async(shape, to + CHUNK * round * lanes,
                             source->rows.memory + (low + (dense ? CHUNK * i : in_rows & ~(CHUNK - 1))));
    }
}

/* Starts to copy a tile. Every call commits one group of copies, which is empty unless the tile `exists`. */
static inline void tile_copy_async(const tile_source *source, uint32_t tile, bool exists, uint8_t *stage,
                                   uint32_t group_at) {
    const tile_shape *shape = source->shape;
    const uint32_t lanes = shape->copy_teams * ek_team_width(),
                   mine = copy_group_member(shape) * ek_team_width() + ek_lane(), chunks = tile_chunks(shape);
    const bool interior = exists & tile_is_interior(source, tile);
    if (interior && shape->copy_teams > 1 && tile_window(shape) <= PIPELINE_SHORT_WINDOW) {
        interior_copy_windows(source, tile_start(source, tile), mine, lanes, stage + group_at);
    } else if (interior) {
        interior_copy(source, tile_start(source, tile), mine, lanes, stage + (group_at + CHUNK * mine));
    } else if (exists) {
        for (uint32_t i = mine; i < chunks; i += lanes) {
            const uint32_t from = chunk_offset(source, tile, i);
            uint8_t *to = stage + (group_at + CHUNK * i);
            if (from >= source->rows.begin && from + CHUNK <= source->rows.end)
                ek_copy_async(to, source->rows.memory + from);
            else
                for (uint32_t word = 0; word < 4; word++)
                    ((uint32_t *)to)[word] = clamped_word(source, from + 4 * word);
        }
    }
    ek_copy_commit();
}

/* Starts to copy a tile into a buffer that the copy group has just been reading. */
static inline void tile_replace(const tile_source *source, uint32_t tile, bool exists, uint8_t *stage,
                                uint32_t group_at) {
    copy_group_barrier(source->shape);
    tile_copy_async(source, tile, exists, stage, group_at);
}

/* Makes a tile readable: waits for the oldest of `groups` groups of copies in flight, or stores `prefetched`.
 */
static inline void tile_wait(const tile_source *source, uint32_t tile, uint32_t groups,
                             const ek_u32x4 *prefetched, uint8_t *shared, uint32_t at) {
    if (target_copies_async() && groups > 0) {
        ek_copy_wait(groups - 1);
        copy_group_barrier(source->shape);
    } else {
        tile_store(source, tile, prefetched, shared, at);
    }
}

static inline ek_int plan_stages(ek_int wanted) {
    return target_copies_async() ? max_int(1, min_int(ek_tunable("stages", wanted), PIPELINE_MOST_STAGES))
                                 : 1;
}

#endif

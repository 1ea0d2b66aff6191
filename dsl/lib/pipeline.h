/* Keeps a team's next tiles on their way. Without asynchronous copies they travel through registers
 * (staging.h), one at a time. With them, each cache has one or two places in shared memory, its *stages*.
 *
 * Where a token's heads lie side by side, short rows waste much of every line that they touch. There a crew
 * of teams, one for each of several heads, copies their rows together. */
#ifndef EK_LIB_PIPELINE_H
#define EK_LIB_PIPELINE_H

#include "lib/sharing.h"

enum {
    PIPELINE_MOST_STAGES = 2,
    PIPELINE_MOST_KV_HEADS = 4,
    PIPELINE_MOST_CREWS = 15,
    PIPELINE_SHORT_ROW = 100,   /* bytes: decoding such rows takes longer than fetching them */
    PIPELINE_SHORT_WINDOW = 16, /* chunks */
    PIPELINE_LONG_SHARE = 4096, /* tokens for a compute unit */

    PIPELINE_LONGEST_STRIDE = 1 << 24
};

static inline bool pipeline_is_async(void) {
    return ek_target(EK_ASYNC_COPIES);
}

/* Staging through registers leaves none to spare. */
static inline void pipeline_pin_addresses(void) {
    if (pipeline_is_async()) ek_pin_invariants();
}

/* A kernel's specs, as they apply on this target. */
typedef struct {
    uint32_t stages, crew;
    bool dense, gathered;
} pipeline;

static inline pipeline pipeline_of(uint32_t stages, uint32_t crew, bool dense, bool gathered) {
    return pipeline_is_async() ? (pipeline){stages, crew, dense, false} : (pipeline){1, 1, dense, gathered};
}

static inline tile_shape pipeline_shape(pipeline p, const row_runs *row, uint32_t rows, uint32_t interleave) {
    tile_shape shape = tile_shape_of(row, rows, p.dense);
    shape.crew = p.crew;
    shape.gathered = p.gathered && rows_can_be_gathered(row->bytes);
    shape.interleave = interleave;
    return shape;
}

/* A copy that lands on whole rows of banks takes fewer cycles. */
static inline uint32_t pipeline_tile_bytes(const tile_shape *shape) {
    return round_up_u32(tile_shared_bytes(shape), pipeline_is_async() ? BANKS_BYTES : CHUNK);
}

/* A team's share of the shared memory in which its crew has `bytes`. */
static inline uint32_t pipeline_team_bytes(pipeline p, uint32_t bytes) {
    return CHUNK * ceil_div_u32(p.stages * (bytes / CHUNK), p.crew);
}

static inline uint32_t crew_member(const tile_shape *shape) {
    return ek_team_id() % shape->crew;
}

static inline void crew_barrier(const tile_shape *shape) {
    if (pipeline_is_async() && shape->crew > 1)
        ek_crew_barrier(ek_team_id() / shape->crew, shape->crew);
    else
        ek_team_barrier();
}

/* NVIDIA's race checker reports hazards between teams that have passed different numbers of barriers. So
 * before the workgroup meets again, a crew that had fewer tiles makes up the difference, in time that it
 * would spend waiting. */
static inline void crew_catch_up(const tile_shape *shape, uint32_t barriers) {
    for (uint32_t i = 0; i < barriers; i++)
        crew_barrier(shape);
}

/* A source for the crew of one of the workgroup's several KV heads. */
static inline tile_source tile_source_for(const tile_shape *shape, const uint8_t *rows, cache_layout cache,
                                          const query_layout *queries, uint32_t n_rows) {
    const uint32_t offset =
        (team_kv_head(queries) - crew_member(shape)) * cache.head_stride & ~(shape->alignment - 1);
    cache.head_stride *= queries->kv_heads;
    tile_source source = tile_source_of(shape, rows, &cache, n_rows);
    source.first += offset;
    return source;
}

/* The tile that the crew has at `crew_at` in a stage, as this team reads it. */
static inline staged_tile crew_tile(const tile_source *source, uint32_t tile, const uint8_t *stage,
                                    uint32_t crew_at) {
    return (staged_tile){source, tile, stage,
                         crew_at + crew_member(source->shape) * source->shape->row_bytes};
}

/* ---- Copying */

/* Whether the view has every chunk that a whole tile would take, from here. */
static inline bool tile_is_interior(const tile_source *source, uint32_t tile) {
    const uint32_t low = round_up_u32(source->begin, CHUNK);
    const tile_shape *shape = source->shape;
    const uint32_t needed =
        low + (shape->rows - 1) * source->stride + shape->crew * shape->row_bytes + 2 * CHUNK;
    const uint32_t starts =
        source->stride < PIPELINE_LONGEST_STRIDE && needed < source->end ? source->end - needed : 0;
    return tile_start(source, tile) - low < starts;
}

static inline void chunk_copy_async(const tile_shape *shape, uint8_t *to, const uint8_t *from) {
    /* A lone team's windows overlap its neighbours', who will want the same lines soon. */
    if (shape->dense || shape->crew > 1)
        ek_copy_async(to, from);
    else
        ek_copy_async_cached(to, from);
}

/* Rows that give every lane a chunk are copied one by one, by a team on its own. */
static inline bool rows_are_long(uint32_t row_bytes) {
    return row_bytes >= CHUNK * (ek_target(EK_TEAM_WIDTH) - 1);
}

static inline void interior_copy_rows(const tile_source *source, uint32_t start, uint8_t *to) {
    const uint32_t window = chunks_around(source->shape->row_bytes, source->shape->alignment);
    EK_UNROLL for (uint32_t row = 0; row < source->shape->rows; row++) {
        const uint8_t *from = source->memory + ((start + row * source->stride) & ~(CHUNK - 1));
        EK_UNROLL for (uint32_t i = 0; i < window; i += ek_team_width()) {
            if (ek_lane() < window - i)
                ek_copy_async(to + CHUNK * (row * window + i), from + CHUNK * ek_lane() + CHUNK * i);
        }
    }
}

/* A crew gives each short window a whole number of the eight lanes that reach memory together, and copies no
 * chunk that the rows do not touch. Lanes take the same chunk of rows that share their offset within one. */
static inline void interior_copy_windows(const tile_source *source, uint32_t start, uint32_t mine,
                                         uint32_t lanes, uint8_t *to) {
    const tile_shape *shape = source->shape;
    const uint32_t window = tile_window(shape), across = round_up_u32(window, PIPELINE_SHORT_WINDOW / 2),
                   chunk = mine % across;
    const uint32_t abreast = lanes / across, alike = CHUNK / shape->alignment,
                   apart = max_u32(abreast, alike);
    EK_UNROLL for (uint32_t phase = 0; phase < alike; phase++) {
        const uint32_t row = mine / across + phase * abreast,
                       at = source->first % CHUNK + row * source->stride;
        const uint8_t *from =
            source->memory + ((start & ~(CHUNK - 1)) + ((at & ~(CHUNK - 1)) + CHUNK * chunk));
        if (phase * abreast >= apart || CHUNK * chunk >= at % CHUNK + source->row_bytes) continue;
        EK_UNROLL for (uint32_t later = 0; later < shape->rows; later += alike) {
            if (later % apart == 0)
                ek_copy_async(to + (CHUNK * (row * window + chunk) + CHUNK * later * window),
                              from + later * source->stride);
        }
    }
}

/* Lane `mine` of the crew's `lanes` takes every such chunk. */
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
        const uint32_t in_rows =
            start % CHUNK + i / window * source->stride + min_u32(i % window * CHUNK, source->row_bytes - 1);
        if ((round + 1) * lanes <= chunks || (round * lanes < chunks && mine < chunks % lanes))
            chunk_copy_async(shape, to + CHUNK * round * lanes,
                             source->memory + (low + (dense ? CHUNK * i : in_rows & ~(CHUNK - 1))));
    }
}

/* Every call makes one group of copies, which is empty unless the tile `exists`. */
static inline void tile_copy_async(const tile_source *source, uint32_t tile, bool exists, uint8_t *stage,
                                   uint32_t crew_at) {
    const tile_shape *shape = source->shape;
    const uint32_t lanes = shape->crew * ek_team_width(),
                   mine = crew_member(shape) * ek_team_width() + ek_lane(), chunks = tile_chunks(shape);
    const bool interior = exists & tile_is_interior(source, tile);
    if (interior && shape->crew > 1 && tile_window(shape) <= PIPELINE_SHORT_WINDOW) {
        interior_copy_windows(source, tile_start(source, tile), mine, lanes, stage + crew_at);
    } else if (interior) {
        interior_copy(source, tile_start(source, tile), mine, lanes, stage + (crew_at + CHUNK * mine));
    } else if (exists) {
        for (uint32_t i = mine; i < chunks; i += lanes) {
            const uint32_t from = chunk_offset(source, tile, i);
            uint8_t *to = stage + (crew_at + CHUNK * i);
            if (from >= source->begin && from + CHUNK <= source->end)
                ek_copy_async(to, source->memory + from);
            else
                for (uint32_t word = 0; word < 4; word++)
                    ((uint32_t *)to)[word] = word_with_care(source, from + 4 * word);
        }
    }
    ek_copy_commit();
}

/* The same, into a place that the crew has just been reading. */
static inline void tile_replace(const tile_source *source, uint32_t tile, bool exists, uint8_t *stage,
                                uint32_t crew_at) {
    crew_barrier(source->shape);
    tile_copy_async(source, tile, exists, stage, crew_at);
}

/* Makes a tile readable: the oldest of `groups` groups of copies or, with none, that in `held`. */
static inline void tile_arrive(const tile_source *source, uint32_t tile, uint32_t groups,
                               const ek_u32x4 *held, uint8_t *to) {
    if (pipeline_is_async() && groups > 0) {
        ek_copy_wait(groups - 1);
        crew_barrier(source->shape);
    } else {
        tile_publish(source, tile, held, to);
    }
}

/* ---- In plans */

/* The tokens that each compute unit gets. */
static inline ek_int plan_unit_tokens(const cache_counts *n, uint32_t tile_rows) {
    return n->n_tokens * n->n_kv_heads * n->n_batch * plan_row_tiles(n, tile_rows) /
           ek_device(EK_COMPUTE_UNITS);
}

/* Where a token's heads lie side by side, a workgroup takes several, for its crews. Elsewhere two let the
 * splits of a long cache fill the device more evenly. They share the workgroup's tables, and so need the same
 * parameters. */
static inline ek_int plan_kv_heads(const cache_counts *n, uint32_t tile_rows, const cache_layout *cache,
                                   uint32_t row_bytes, bool same_params) {
    const ek_int share = plan_unit_tokens(n, tile_rows);
    const bool short_rows = row_bytes <= PIPELINE_SHORT_ROW;
    ek_int wanted = pipeline_is_async() && short_rows && share >= PIPELINE_LONG_SHARE ? 2 : 1;
    if (cache->head_stride < cache->row_stride && pipeline_is_async())
        wanted = row_bytes <= 2 * PIPELINE_SHORT_ROW && share >= PIPELINE_LONG_SHARE / 4 ? 4 : 2;
    else if (cache->head_stride < cache->row_stride && row_bytes <= BANKS_BYTES / 2)
        wanted = 2;
    const ek_int most = same_params && !rows_are_long(row_bytes) ? ek_tunable("kv_heads", wanted) : 1;
    ek_int heads = 1;
    for (uint32_t more = 2; more <= PIPELINE_MOST_KV_HEADS; more *= 2)
        heads = more <= most && n->n_kv_heads % more == 0 ? more : heads;
    return heads;
}

/* Only tiles that travel through registers gain by it. */
static inline bool plan_gathered(const cache_layout *cache, uint32_t row_bytes) {
    const bool whole = rows_can_be_gathered(row_bytes) && cache->row_stride % PIECE == 0 &&
                       cache->head_stride % PIECE == 0 && cache->batch_stride % PIECE == 0;
    return !pipeline_is_async() && whole;
}

/* The heads of a crew must touch. */
static inline ek_int plan_crew(ek_int kv_heads, bool touching) {
    return pipeline_is_async() && touching && ek_tunable("crews", 1) > 0 ? kv_heads : 1;
}

/* A second eight teams hide the latency of short rows' decoding, but lengthen a workgroup's start and end.
 * They pay sooner where copies are slow to arrive, and where a token has few `token_bytes` to decode. */
static inline ek_int plan_matrix_teams(const cache_counts *n, const work_split *split, uint32_t row_bytes,
                                       uint32_t token_bytes) {
    const bool sooner = split->crew > 1 || split->gathered || token_bytes <= PIPELINE_SHORT_ROW;
    const bool fit = (pipeline_is_async() || split->gathered) && row_bytes <= PIPELINE_SHORT_ROW;
    return fit && plan_unit_tokens(n, split->rows) >= PIPELINE_LONG_SHARE / (sooner ? 4 : 1) ? 16 : 8;
}

static inline ek_int plan_stages(ek_int wanted) {
    return pipeline_is_async() ? max_int(1, min_int(ek_tunable("stages", wanted), PIPELINE_MOST_STAGES)) : 1;
}

static inline pipeline plan_pipeline(const work_split *split) {
    return pipeline_of((uint32_t)split->stages, (uint32_t)split->crew, split->dense, split->gathered);
}

/* As plan_split, once every KV head has the same number of teams. Scratch suits any number of heads. */
static inline work_split plan_split_by_heads(const cache_counts *n, uint32_t tile_tokens, work_split split) {
    if (split.crew > 1) split.teams = min_int(split.teams, PIPELINE_MOST_CREWS * split.crew);
    if (split.teams < split.kv_heads) split.kv_heads = split.crew = split.teams = 1;
    split.teams -= split.teams % split.kv_heads;
    split = plan_split(n, tile_tokens, split);
    split.most = max_int(split.most, plan_most_splits(n, split.rows, PIPELINE_MOST_KV_HEADS));
    return split;
}

#endif

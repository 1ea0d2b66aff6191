/* Keeps a team's next tiles on their way. With no *stages* they travel through registers (staging.h), one at
 * a time. With one or two, each cache has that many places in shared memory, which asynchronous copies fill.
 */
#ifndef EK_LIB_PIPELINE_H
#define EK_LIB_PIPELINE_H

#include "lib/sharing.h"

enum { PIPELINE_MOST_STAGES = 2 };

static inline uint32_t pipeline_stages(uint32_t stages) {
    return ek_target(EK_ASYNC_COPIES) ? stages : 0;
}

/* Every call makes one group of copies, which is empty unless the tile `exists`. */
static inline void tile_copy_async(const tile_source *source, uint32_t tile, bool exists, uint8_t *to) {
    if (exists && chunks_readable(source, tile_span_of(source, tile))) {
        EK_UNROLL for (uint32_t round = 0; round < tile_rounds(source->shape); round++) {
            const uint32_t i = round * ek_team_width() + ek_lane();
            const uint8_t *from = source->memory + chunk_offset(source, tile, i);
            if (i >= tile_chunks(source->shape)) continue;
            /* The neighbours of a window's ends are another team's, and soon wanted. */
            if (source->shape->dense || !ek_option("cached_windows", 1))
                ek_copy_async(to + CHUNK * i, from);
            else
                ek_copy_async_cached(to + CHUNK * i, from);
        }
    } else if (exists) {
        tile_copy_with_care(source, tile, (uint32_t *)to);
    }
    ek_copy_commit();
}

/* The same, into a place that the team has just been reading. */
static inline void tile_replace(const tile_source *source, uint32_t tile, bool exists, uint8_t *to) {
    ek_team_barrier();
    tile_copy_async(source, tile, exists, to);
}

/* Makes a tile readable. `groups` is the number of groups of copies in flight, or 0 for registers. */
static inline void tile_arrive(const tile_source *source, uint32_t tile, uint32_t groups,
                               const ek_u32x4 *held, uint8_t *to) {
    if (groups == 0) {
        tile_publish(source, tile, held, to);
    } else {
        ek_copy_wait(groups - 1);
        ek_team_barrier();
    }
}

/* A source for one of the workgroup's several KV heads. */
static inline tile_source tile_source_for(const tile_shape *shape, const uint8_t *rows, cache_layout cache,
                                          const query_layout *queries, uint32_t kv_head, uint32_t n_rows) {
    const uint32_t offset = kv_head * cache.head_stride & ~(shape->alignment - 1);
    cache.head_stride *= queries->kv_heads;
    tile_source source = tile_source_of(shape, rows, &cache, n_rows);
    source.first += offset;
    return source;
}

/* ---- In plans */

/* Where a token's heads lie side by side, a workgroup takes several, so that its teams fetch the same lines
 * at about the same time. They share its tables, and so need the same parameters. */
static inline ek_int plan_kv_heads(const cache_counts *n, const cache_layout *cache, bool same_params) {
    const ek_int heads =
        same_params ? ek_tunable("kv_heads", cache->head_stride < cache->row_stride ? 4 : 1) : 1;
    return heads >= 4 && n->n_kv_heads % 4 == 0 ? 4 : heads >= 2 && n->n_kv_heads % 2 == 0 ? 2 : 1;
}

/* As plan_split, once every KV head has the same number of teams. Scratch suits any number of heads. */
static inline work_split plan_split_by_heads(const cache_counts *n, uint32_t tile_tokens, work_split split) {
    split.kv_heads = split.teams >= split.kv_heads ? split.kv_heads : 1;
    split.teams -= split.teams % split.kv_heads;
    split = plan_split(n, tile_tokens, split);
    split.most = max_int(split.most, plan_most_splits(n, split.rows, 4));
    return split;
}

static inline ek_int plan_stages(ek_int wanted) {
    return ek_target(EK_ASYNC_COPIES)
               ? max_int(0, min_int(ek_tunable("stages", wanted), PIPELINE_MOST_STAGES))
               : 0;
}

#endif

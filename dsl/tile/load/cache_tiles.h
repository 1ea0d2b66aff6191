/* Shares a KV cache's tiles out among workgroups and teams, and chooses how they are copied. */
#ifndef EK_TILE_LOAD_CACHE_TILES_H
#define EK_TILE_LOAD_CACHE_TILES_H

#include "tile/decode/f32.h"
#include "tile/load/async.h"
#include "tile/rows/queries.h"

enum {
    SPLIT_FEW_TILES = 8, /* for each team */
    SPLIT_MOST_KV_HEADS = 4,
    SPLIT_MOST_COPY_GROUPS = 15, /* each needs a named barrier */
    SPLIT_SHORT_ROW = 100,       /* bytes: decoding such rows takes longer than fetching them */
    SPLIT_LONG_SHARE = 4096,     /* tokens for a compute unit */
};

/* The first `n_rows` tokens of a KV head. `pages` is null for a cache that cannot have any. */
static inline tile_source tile_source_in_head(const tile_shape *shape, const uint8_t *rows,
                                              cache_layout cache, const page_layout *pages, uint32_t kv_head,
                                              uint32_t n_rows) {
    const row_pages own = pages ? cache_take_pages(&cache, pages, shape->alignment) : (row_pages){0};
    strided_rows head = strided_rows_of(rows, cache.extent, cache_head_offset(&cache, kv_head),
                                        cache.row_stride, n_rows, shape->alignment);
    head.pages = own;
    if (shape->dense && !shape->gathered) head.stride = shape->row_bytes;
    return (tile_source){shape, head, shape->copy_teams * shape->row_bytes};
}

/* Where axis 1 of the grid is the KV head, and there are no pages. */
static inline tile_source tile_source_of(const tile_shape *shape, const uint8_t *rows,
                                         const cache_layout *cache, uint32_t n_rows) {
    return tile_source_in_head(shape, rows, *cache, NULL, ek_group_id(1), n_rows);
}

/* For a workgroup with several KV heads. The rows start at the copy group's first head. */
static inline tile_source tile_source_for(const tile_shape *shape, const uint8_t *rows, cache_layout cache,
                                          const page_layout *pages, const query_layout *queries,
                                          uint32_t n_rows) {
    const uint32_t offset =
        (team_kv_head(queries) - copy_group_member(shape)) * cache.head_stride & ~(shape->alignment - 1);
    cache.head_stride *= queries->kv_heads;
    tile_source source = tile_source_in_head(shape, rows, cache, pages, ek_group_id(1), n_rows);
    source.rows.first += offset;
    return source;
}

/* Decodes stored value i of a token of this team's KV head. */
static inline float cached_value(const decoder *d, const tile_source *source, uint32_t token, uint32_t i) {
    const ek_format *format = d->row->format;
    const uint32_t stored = ek_stored_values(format),
                   row = row_offset(&source->rows, token) + copy_group_member(source->shape) * d->row->bytes;
    return ek_decode(format, source->rows.memory + (row + i / stored * format->bytes), i % stored, d->params);
}

/* ---- In plans */

/* Whether to copy tiles as dense. Not so where the rows' length would put them all on the same few banks. */
static inline bool plan_dense(const cache_layout *cache, uint32_t row_bytes) {
    return target_has_warps() && row_bytes % 64 != 0 && cache->row_stride == row_bytes;
}

/* Whether to gather tiles. Only copies through registers gain by it. */
static inline bool plan_gathered(const cache_layout *cache, uint32_t row_bytes) {
    const bool whole = rows_can_be_gathered(row_bytes) && cache->row_stride % PIECE == 0 &&
                       cache->head_stride % PIECE == 0 && cache->batch_stride % PIECE == 0;
    return !target_copies_async() && whole;
}

/* Some software drivers limit the total trips of a lane's loops. They count one for each inner loop that a
 * tile skips, so this allows eight for a tile. */
static inline void plan_trips(ek_int n_tokens, ek_int tokens_per_trip) {
    const ek_int most = min_int(ek_device(EK_MAX_LOOP_TRIPS) / 8, CACHE_MAX_TOKENS) * tokens_per_trip;
    ek_require(n_tokens <= most,
               "n_tokens is {}; this device's limit of {} loop trips allows {} in this shape", n_tokens,
               ek_device(EK_MAX_LOOP_TRIPS), most);
}

/* Chooses the number of splits, given the teams of a workgroup and the tokens in a tile. */
static inline work_split plan_split(const cache_counts *n, uint32_t tile_tokens, work_split split) {
    const ek_int group_tokens = split.teams / split.kv_heads * tile_tokens;
    split.most = plan_most_splits(n, split.rows, split.kv_heads * workgroups_per_unit());
    /* If a team gets only a few tiles, take the fewest splits that give it no more. They finish as soon, and
     * leave less to merge. */
    const ek_int shares = max_int(1, ceil_div(n->n_tokens, group_tokens)),
                 turns = ceil_div(shares, split.most);
    split.count = turns <= SPLIT_FEW_TILES ? ceil_div(shares, turns) : split.most;
    plan_trips(n->n_tokens, split.count * group_tokens);
    return split;
}

/* The tokens that each compute unit gets. */
static inline ek_int plan_unit_tokens(const cache_counts *n, uint32_t tile_rows) {
    return n->n_tokens * n->n_kv_heads * n->n_batch * plan_row_tiles(n, tile_rows) /
           ek_device(EK_COMPUTE_UNITS);
}

/* Chooses the KV heads of a workgroup. Where a token's heads lie side by side, it takes several, so that its
 * teams can copy them together. Elsewhere, two let the splits of a long cache fill the device more evenly.
 * The heads share the workgroup's tables, and so need the same format parameters. */
static inline ek_int plan_kv_heads(const cache_counts *n, uint32_t tile_rows, const cache_layout *cache,
                                   uint32_t row_bytes, bool same_params) {
    const ek_int share = plan_unit_tokens(n, tile_rows);
    const bool short_rows = row_bytes <= SPLIT_SHORT_ROW;
    ek_int wanted = target_copies_async() && short_rows && share >= SPLIT_LONG_SHARE ? 2 : 1;
    if (cache->head_stride < cache->row_stride && target_copies_async())
        wanted = row_bytes <= 2 * SPLIT_SHORT_ROW && share >= SPLIT_LONG_SHARE / 4 ? 4 : 2;
    else if (cache->head_stride < cache->row_stride && row_bytes <= BANKS_BYTES / 2)
        wanted = 2;
    const ek_int most = same_params && !rows_are_long(row_bytes) ? ek_tunable("kv_heads", wanted) : 1;
    ek_int heads = 1;
    for (uint32_t more = 2; more <= SPLIT_MOST_KV_HEADS; more *= 2)
        heads = more <= most && n->n_kv_heads % more == 0 ? more : heads;
    return heads;
}

/* The teams in a copy group. Their heads' rows must be `touching`. */
static inline ek_int plan_copy_teams(ek_int kv_heads, bool touching) {
    return target_copies_async() && touching && ek_tunable("crews", 1) > 0 ? kv_heads : 1;
}

/* Chooses 8 teams or 16. Sixteen hide the latency of decoding short rows, but lengthen the prologue and
 * epilogue. They pay off sooner where copies are slow to arrive, and where a token has few `token_bytes` to
 * decode. */
static inline ek_int plan_mma_teams(const cache_counts *n, const work_split *split, uint32_t row_bytes,
                                    uint32_t token_bytes) {
    const bool sooner = split->copy_teams > 1 || split->gathered || token_bytes <= SPLIT_SHORT_ROW;
    const bool fit = (target_copies_async() || split->gathered) && row_bytes <= SPLIT_SHORT_ROW;
    return fit && plan_unit_tokens(n, split->rows) >= SPLIT_LONG_SHARE / (sooner ? 4 : 1) ? 16 : 8;
}

static inline pipeline plan_pipeline(const work_split *split) {
    return pipeline_of((uint32_t)split->stages, (uint32_t)split->copy_teams, split->dense, split->gathered);
}

/* As plan_split, after giving every KV head the same number of teams. `most` then suits any number of heads.
 */
static inline work_split plan_split_by_heads(const cache_counts *n, uint32_t tile_tokens, work_split split) {
    if (split.copy_teams > 1) split.teams = min_int(split.teams, SPLIT_MOST_COPY_GROUPS * split.copy_teams);
    if (split.teams < split.kv_heads) split.kv_heads = split.copy_teams = split.teams = 1;
    split.teams -= split.teams % split.kv_heads;
    split = plan_split(n, tile_tokens, split);
    split.most = max_int(split.most, plan_most_splits(n, split.rows, SPLIT_MOST_KV_HEADS));
    return split;
}

#endif

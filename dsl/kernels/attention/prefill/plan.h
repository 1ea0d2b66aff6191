/* Decides whether a call of `attention` is a prefill, and launches its kernels. */
#ifndef EK_KERNELS_ATTENTION_PREFILL_PLAN_H
#define EK_KERNELS_ATTENTION_PREFILL_PLAN_H

#include "kernels/attention/call.h"
#include "kernels/attention/prefill/prefill.h"

enum {
    PREFILL_LEAST_ROWS = 16, /* for each KV head, with warpgroups; fewer are left to the decode schedules */
    PREFILL_MEASURED_TILES = 4, /* the tiles of query rows from which it pays to measure the keys */
    PREFILL_SPLIT_TOKENS = 256, /* the fewest that are worth a split */
    PREFILL_MANY_SPLITS = 16,   /* with room for so many, most of the device is idle, and any split pays */
};

/* The shared bytes that the schedule takes, or 0 if this instance or this target does not have it. */
static inline uint32_t prefill_shared_bytes(const prefill_shape *given) {
    const attention_shape *shape = &given->shape;
    const bool whole = basis_length(shape->k_format, EK_STORED, shape->k_head_dim) % 4 == 0 &&
                       basis_length(shape->v_format, EK_STORED, shape->v_head_dim) % 4 == 0;
    if (!whole || !target_has_warps() || (given->warpgroups && !ek_target(EK_WARPGROUPS))) return 0;
    return prefill_schedule_of(given).shared_bytes;
}

static inline void plan_prefill(const prefill_shape *given, const attention_call *c) {
    const prefill_schedule s = prefill_schedule_of(given);
    const cache_counts *n = &c->n;
    const ek_int row_tiles = plan_row_tiles(n, s.rows), most = plan_most_splits(n, s.rows, 1);
    const ek_int tiles = max_int(1, ceil_div(n->n_tokens, s.tokens)),
                 share = max_int(
                     ceil_div(tiles, most),
                     ek_tunable("split_tokens", most >= PREFILL_MANY_SPLITS ? 0 : PREFILL_SPLIT_TOKENS) /
                         s.tokens);
    const work_split split = {.rows = s.rows, .count = ceil_div(tiles, share), .most = most, .kv_heads = 1};
    const bool turned = ek_or_default(c->out_hadamard, 1) != 1, merged = split.count > 1 || turned,
               masked = ek_given(c->mask),
               measured = prefill_may_round(given) &&
                          row_tiles >= ek_tunable("measured_tiles", PREFILL_MEASURED_TILES);

    const ek_int survey_vectors = n->n_batch * (n->n_kv_heads + row_tiles) * (PREFILL_SECTIONS / 4),
                 split_vectors = n->n_batch * n->n_kv_heads * row_tiles * prefill_query_vectors(&s);
    ek_f32x4 *scratch = plan_records(c, survey_vectors + most * split_vectors, most > 1 || turned ? most : 0);

    ek_int section_tiles = 1;
    for (ek_int shorter = 1; shorter < CACHE_MAX_TOKENS / (s.tokens * PREFILL_SECTIONS); shorter *= 2)
        section_tiles = tiles > shorter * PREFILL_SECTIONS ? 2 * shorter : section_tiles;
    const ek_int group = n->n_heads / n->n_kv_heads;
    ek_grid(ceil_div(tiles, section_tiles),
            (measured ? n->n_kv_heads : 0) + (masked ? ceil_div(row_tiles, PREFILL_TEAMS) : 0), n->n_batch);
    attention_survey((survey_shape){s.tokens, s.rows, prefill_may_round(given) ? s.k.row.values : 0}, c->k,
                     c->mask, (uint32_t *)scratch, c->k_cache, c->rules, (uint32_t)n->n_kv_heads,
                     (uint32_t)(group * n->n_positions), (uint32_t)group, measured, masked);

    const query_layout queries = plan_call_queries(c, &split);
    attention_prefill(*given, c->q, c->k, c->k_params, c->v, c->v_params, c->mask, c->sinks, c->out, c->lse,
                      (ek_u32x4 *)scratch,
                      (prefill_queries){queries.head_stride, queries.position_stride, queries.batch_stride,
                                        queries.rows, queries.splits},
                      c->k_cache, c->v_cache, c->pages, c->rules, queries.group, measured, masked,
                      c->rules.logit_softcap != 0.0f, merged, ek_given(c->sinks), ek_given(c->lse));
    if (merged) plan_call_finish(c, &queries, scratch + (survey_vectors + split.count * split_vectors));
}

/* Launches the prefill schedule if it suits the call and the device, and returns whether it did. */
static inline bool plan_try_prefill(const attention_call *c) {
    const ek_int rows = c->n.n_heads / c->n.n_kv_heads * c->n.n_positions;
    EK_UNROLL for (uint32_t i = 0; i < 2; i++) {
        const prefill_shape given = {c->shape, c->out_basis, c->latent, i == 0};
        const uint32_t bytes = prefill_shared_bytes(&given);
        const uint32_t least =
            given.warpgroups ? max_u32(PREFILL_LEAST_ROWS, c->shape.tile_rows + 1) : PREFILL_MOST_ROWS;
        const bool able = given.warpgroups ? ek_tunable("warpgroups", ek_device(EK_HAS_WARPGROUPS)) > 0 &&
                                                 ek_device(EK_HAS_WARPGROUPS)
                                           : ek_device(EK_MAX_LANES) >= PREFILL_TEAMS * WARP;
        if (bytes && able && bytes <= ek_device(EK_MAX_SHARED) && rows >= ek_tunable("prefill_rows", least)) {
            plan_prefill(&given, c);
            return true;
        }
    }
    return false;
}

#endif

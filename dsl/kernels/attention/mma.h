/* Attention's main kernel on the tensor cores. It follows fma.h, with binary16 operands and binary32
 * accumulators, and with asynchronous copies where the target has them. A workgroup may take several KV
 * heads; its teams are then dealt out among them. */
#ifndef EK_KERNELS_ATTENTION_MMA_H
#define EK_KERNELS_ATTENTION_MMA_H

#include "kernels/attention/widening.h"
#include "tile/decode/report.h"

/* ---- Known at generation */

typedef struct {
    mma_key_schedule k;
    mma_value_schedule v;
    uint32_t tokens, interleave;
    bool one_table;
} mma_schedule;

static inline mma_schedule mma_schedule_of(const attention_shape *shape) {
    const bool alike = shape->k_format == shape->v_format && shape->k_format->params_bytes == 0;
    const uint32_t budget = lookup_budget();
    mma_schedule s = {.v = mma_value_schedule_of(shape->v_format, shape->v_head_dim, shape->tile_rows,
                                                 alike ? budget : budget / 2)};
    const lookup *v_how = &s.v.f16.how;
    s.k = mma_key_schedule_of(shape->k_format, shape->k_head_dim, shape->q_basis, shape->tile_rows,
                              alike ? budget : budget - v_how->table_bytes);
    s.k.keys.q_type = shape->q_type;
    s.one_table = alike && v_how->levels > 0 && s.k.f16.kind == s.v.f16.kind &&
                  s.k.f16.how.kind == v_how->kind && s.k.f16.entry_slots == s.v.f16.entry_slots &&
                  tables_agree(&s.k.keys.map.row, &s.v.values.map.row);
    const uint32_t bytes = s.k.keys.map.row.bytes + s.v.values.map.row.bytes;
    s.tokens = ek_option("tile_tokens", bytes <= MMA_SHORT_ROWS ? 32 : 16) >= 32 ? 32 : 16;
    s.tokens = tile_within_page(shape->page_tokens, s.tokens);
    s.interleave = mma_interleave(&s.k.keys.map, &s.v.values.map, s.tokens);
    return s;
}

/* The layout of a copy group's shared memory, which finally holds its records. With asynchronous copies a
 * stage has the keys and then the values. Without, both use the same bytes in turn. */
typedef struct {
    pipeline pipeline;
    tile_shape k, v;
    uint32_t values_at, stage_bytes, team_bytes;
} mma_staging;

static inline mma_staging mma_staging_of(const mma_schedule *s, pipeline p) {
    const tile_shape k = pipeline_shape(p, &s->k.keys.map.row, s->tokens, s->interleave);
    const tile_shape v = pipeline_shape(p, &s->v.values.map.row, s->tokens, s->interleave);
    const uint32_t values_at = target_copies_async() ? pipeline_tile_bytes(&k) : 0;
    const uint32_t stage_bytes = max_u32(pipeline_tile_bytes(&k), values_at + pipeline_tile_bytes(&v));
    return (mma_staging){
        p,           k,
        v,           values_at,
        stage_bytes, max_u32(pipeline_team_bytes(p, stage_bytes), values_records_bytes(&s->v.values))};
}

/* ---- One tile */

/* The two factors that bound the logits' error: the largest norm of a query, in logits, and the largest size
 * of a key that has not been scored again in binary32. */
typedef struct {
    float norm, size;
} logit_error_bound;

static inline logit_error_bound logit_error_bound_of(const mma_key_side *keys, const logit_rules *rules) {
    float norm = keys->scaling[0].norm;
    EK_UNROLL for (uint32_t quad = 1; quad < keys->schedule->keys.quads; quad++) {
        norm = fmaxf(norm, keys->scaling[quad].norm);
    }
    /* Unless scales come late, a lane knows the size of only its quarter of each key, so it must answer for
     * all four queries. */
    EK_UNROLL for (uint32_t bit = 1; !keys->schedule->f16.late_scale && bit < QUAD; bit *= 2) {
        norm = fmaxf(norm, ek_shuffle_xor_f32(norm, bit));
    }
    return (logit_error_bound){norm * fabsf(rules->scale), 0.0f};
}

static inline void mma_attend_keys(const mma_key_side *keys, const mma_value_side *values,
                                   const ek_f32x4 *float_q, logit_error_bound *bound, const tile_queue *queue,
                                   const staged_tile *tile, bool unmasked, softmax_row *rows,
                                   float *weights) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t count = keys_scores(k, queue->tokens);
    ek_f16 entries[k->quads * count];
    attend_entries(k, queue, (queued_tile){tile->index, unmasked}, rows, entries);
    const float size = mma_keys_score(keys, tile, weights);
    if (mma_keys_are_nearly_exact(keys->schedule))
        bound->size = fmaxf(bound->size, size);
    else if (ek_team_any(mma_keys_too_inexact(keys, size, bound->norm, MMA_TOLERANCE)))
        mma_keys_score_in_floats(keys, float_q, tile, weights);
    attend_logits(k, queue, (queued_tile){tile->index, unmasked}, rows, entries, weights);
    bool move = false;
    EK_UNROLL for (uint32_t quad = 0; quad < k->quads; quad++) {
        move |= softmax_needs_rescale(&rows[quad].softmax, weights + quad * count, count);
    }
    if (ek_team_any(move)) {
        EK_UNROLL for (uint32_t quad = 0; quad < k->quads; quad++) {
            mma_values_rescale(values, quad,
                               softmax_raise_max(&rows[quad].softmax, weights + quad * count, count));
        }
    }
    EK_UNROLL for (uint32_t i = 0; i < k->quads * count; i++) {
        weights[i] = softmax_weight(&rows[i / count].softmax, weights[i]);
    }
}

/* The state of a team's pipeline. */
typedef struct {
    mma_staging staging;
    tile_source k, v;
    tile_queue queue;
    uint8_t *shared;
    uint32_t group_at;
    queued_tile tile, waiting; /* the present tile and, with two stages, the next */
    ek_u32x4 *prefetched;
} mma_pipe;

static inline void mma_pipe_fill(const mma_pipe *p, uint32_t tile, uint8_t *stage) {
    tile_copy_async(&p->k, tile, tile < p->queue.n_tiles, stage, p->group_at);
    tile_copy_async(&p->v, tile, tile < p->queue.n_tiles, stage + p->staging.values_at, p->group_at);
}

/* The main loop. Returns whether this lane's logits may be too inexact. */
static inline bool mma_attend_all(mma_pipe *p, const mma_key_side *keys, const mma_value_side *values,
                                  const ek_f32x4 *float_q, softmax_row *rows) {
    const key_schedule *k = &keys->schedule->keys;
    logit_error_bound bound = logit_error_bound_of(keys, p->queue.rules);
    const uint32_t stages = p->staging.pipeline.stages;
    const bool async = target_copies_async();
    /* A copy group's barriers are costly. So with one stage it has either keys or values in flight, never
     * both: then the barrier that makes one of them readable also frees the other's buffer. */
    const bool by_turns = p->staging.k.copy_teams > 1 && stages == 1;
    const uint32_t groups = by_turns ? 1 : 2 * stages;
    uint32_t trips = 0;
    for (uint32_t stage = 0; p->tile.index < p->queue.n_tiles; stage ^= stages - 1, trips++) {
        uint8_t *k_stage = p->shared + (stages == 2 ? stage * p->staging.stage_bytes : 0),
                *v_stage = k_stage + p->staging.values_at;
        const staged_tile k_tile = copy_group_tile(&p->k, p->tile.index, k_stage, p->group_at),
                          v_tile = copy_group_tile(&p->v, p->tile.index, v_stage, p->group_at);
        float weights[k->quads * keys_scores(k, p->queue.tokens)];
        tile_queue_refill(&p->queue);
        tile_wait(&p->k, p->tile.index, groups, p->prefetched, k_stage, p->group_at);
        if (by_turns) tile_copy_async(&p->v, p->tile.index, trips > 0, v_stage, p->group_at);
        if (!async) tile_fetch(&p->v, p->tile.index, p->prefetched);
        mma_attend_keys(keys, values, float_q, &bound, &p->queue, &k_tile, p->tile.unmasked, rows, weights);
        const queued_tile ahead = tile_queue_next(&p->queue);
        const bool more = ahead.index < p->queue.n_tiles;
        if (by_turns) ek_copy_wait(0);
        if (async) tile_replace(&p->k, ahead.index, more, k_stage, p->group_at);
        if (!by_turns) tile_wait(&p->v, p->tile.index, groups, p->prefetched, v_stage, p->group_at);
        if (!async && more) tile_fetch(&p->k, ahead.index, p->prefetched);
        if (p->tile.unmasked)
            mma_values_add(values, &v_tile, weights, true);
        else
            mma_values_add(values, &v_tile, weights, false);
        if (async && !by_turns) tile_replace(&p->v, ahead.index, more, v_stage, p->group_at);
        p->tile = stages == 2 ? p->waiting : ahead;
        p->waiting = ahead;
    }
    /* One extra barrier frees the last values' buffer for the teams' records. */
    if (async && p->staging.k.copy_teams > 1)
        copy_group_catch_up(&p->staging.k,
                            2 * stages * (ceil_div_u32(p->queue.n_tiles, p->queue.step) - trips) + 1);
    return mma_keys_are_nearly_exact(keys->schedule) &&
           mma_keys_too_inexact(keys, bound.size, bound.norm, MMA_TOLERANCE);
}

/* The epilogue: writes the workgroup's records for one quad. `queue` is at the team's first tile. */
static inline void mma_attend_finish(const mma_pipe *p, const tile_queue *queue, const mma_key_side *keys,
                                     const mma_value_side *values, const ek_f32x4 *float_q, uint32_t quad,
                                     softmax_row row, bool inexact, const query_layout *queries,
                                     ek_f32x4 *partials) {
    const value_schedule *v = &values->schedule->values;
    ek_f32x4 *record = mma_values_record(v, p->shared, p->staging.team_bytes);
    row.softmax.total = softmax_team_total(&row.softmax, true);
    inexact |= mma_values_too_inexact(values, quad, row.softmax.total,
                                      (queue->end >> log2_u32(queue->step)) + queue->tokens);
    values_wait_for_memory(quad == 0);
    mma_values_store(values, quad, record);
    if (ek_team_any(inexact))
        mma_attend_widened(keys, values, float_q + quad * QUAD * lane_slots(&keys->schedule->keys.map), &p->k,
                           &p->v, queue, &row, record);
    if (ek_lane() < QUAD)
        record_set_softmax(record, values_places(v), row.softmax.running_max, row.softmax.total);
    values_merge_teams(v, QUAD * quad, queries, p->shared, p->staging.team_bytes, partials);
}

/* `teams` is a multiple of `kv_heads`, and `copy_teams` is either `kv_heads` or 1. */
EK_KERNEL attention_mma(EK_CONST attention_shape shape, const float *q, const uint8_t *k,
                        EK_FOLDED const uint8_t *k_params, const uint8_t *v,
                        EK_FOLDED const uint8_t *v_params, const ek_f16 *mask, ek_f32x4 *partials,
                        query_layout queries, EK_FOLDED cache_layout k_cache, EK_FOLDED cache_layout v_cache,
                        EK_FOLDED page_layout pages, logit_rules rules, EK_SPEC(1) uint32_t teams,
                        EK_SPEC(1) uint32_t kv_heads, EK_SPEC(1) uint32_t copy_teams,
                        EK_SPEC(1) uint32_t stages, EK_SPEC(0) uint32_t dense, EK_SPEC(0) uint32_t gathered,
                        EK_SPEC(1) uint32_t masked, EK_SPEC(1) uint32_t capped) {
    ek_workgroup_of_teams(teams, WARP);
    pipeline_pin_addresses();
    mma_schedule s = mma_schedule_of(&shape);
    queries.kv_heads = kv_heads;
    s.k.keys.interleave = dense ? s.interleave : 1;
    if (!capped) rules.logit_softcap = 0.0f;
    const key_schedule *ks = &s.k.keys;
    const value_schedule *vs = &s.v.values;
    mma_pipe p = {.staging = mma_staging_of(&s, pipeline_of(stages, copy_teams, dense, gathered))};
    /* The prologue borrows the tiles' memory, unless asynchronous copies are already filling that. */
    const uint32_t all_teams = teams * p.staging.team_bytes, setup_at = target_copies_async() ? all_teams : 0;
    EK_SHARED float k_table[lookup_table_floats(&ks->how)], v_table[lookup_table_floats(&vs->how)];

    EK_SHARED uint8_t staged[max_u32(all_teams, setup_at + kv_heads * mma_key_setup_bytes(ks))];

    EK_SHARED float k_levels[lookup_levels_floats(&ks->how)], v_levels[lookup_levels_floats(&vs->how)];
    EK_SHARED ek_f32x4 float_q[kv_heads * mma_key_float_vectors(ks)];

    ek_u32x4 fragment[ks->quads * mma_key_pairs(ks) / 4];
    query_scaling scaling[ks->quads];
    float largest_value = 0.0f;
    ek_f32x4 sums[vs->quads * mma_value_vectors(vs)];
    ek_await_previous_launch();
    const void *k_own = cache_params(shape.k_format, k_params, k_cache.params_stride, ek_group_id(1));
    const void *v_own = cache_params(shape.v_format, v_params, v_cache.params_stride, ek_group_id(1));
    mma_key_side keys = {&s.k, f16_decoder_begin(&ks->map.row, &s.k.f16, k_own, k_levels, k_table), fragment,
                         scaling, float_q};
    const mma_value_side values = {
        &s.v, f16_decoder_begin(&vs->map.row, &s.v.f16, v_own, v_levels, s.one_table ? k_table : v_table),
        sums, &largest_value};

    ek_u32x4 prefetched[max_u32(tile_prefetched_chunks(&p.staging.k), tile_prefetched_chunks(&p.staging.v))];
    p.prefetched = prefetched;
    p.shared = staged;
    p.group_at = (ek_team_id() - copy_group_member(&p.staging.k)) * p.staging.team_bytes;
    rules_take_length(&rules, &pages);
    p.queue = tile_queue_of(&rules, mask, masked, &queries, shape.tile_rows, s.tokens);
    p.k = tile_source_for(&p.staging.k, k, k_cache, &pages, &queries, p.queue.end);
    p.v = tile_source_for(&p.staging.v, v, v_cache, &pages, &queries, p.queue.end);
    const tile_queue whole_queue = p.queue;
    const uint32_t first = p.queue.unscanned;
    const ek_u32x4 entries = masked ? tile_queue_fetch(&p.queue, p.queue.first_position) : (ek_u32x4){0};
    mma_keys_begin(&keys, q, &queries, 0, (float *)(staged + setup_at));
    if (target_copies_async())
        mma_pipe_fill(&p, first, staged);
    else if (first < p.queue.n_tiles)
        tile_fetch(&p.k, first, prefetched);
    p.tile = tile_queue_first(&p.queue, entries);
    if (!s.one_table) decoder_store_levels(&values.decoder.floats);
    ek_allow_next_launch();
    mma_keys_finish(&keys, s.one_table ? NULL : &values.decoder, q, &queries, (float *)(staged + setup_at),
                    query_factor(&rules));
    if (!target_copies_async()) ek_barrier();
    if (p.staging.pipeline.stages == 2) {
        tile_queue_refill(&p.queue);
        p.waiting = tile_queue_next(&p.queue);
        mma_pipe_fill(&p, p.waiting.index, staged + p.staging.stage_bytes);
    }

    softmax_row rows[ks->quads];
    attend_rows(&rules, mask, &queries, shape.tile_rows, F16_WEIGHTS, rows);
    EK_UNROLL for (uint32_t i = 0; i < vs->quads * mma_value_vectors(vs); i++) {
        sums[i] = splat_f32x4(0.0f);
    }
    const ek_f32x4 *own_q = float_q + team_kv_head(&queries) * mma_key_float_vectors(ks);
    const bool inexact = mma_attend_all(&p, &keys, &values, own_q, rows);
    EK_UNROLL for (uint32_t quad = 0; quad < ks->quads; quad++) {
        mma_attend_finish(&p, &whole_queue, &keys, &values, own_q, quad, rows[quad], inexact, &queries,
                          partials);
    }
}

static inline work_split plan_attention_mma(const attention_shape *shape, const cache_counts *n,
                                            const cache_layout *k_cache, const cache_layout *v_cache) {
    const mma_schedule s = mma_schedule_of(shape);
    report_f16("keys", &s.k.keys.map.row, &s.k.f16);
    report_f16("values", &s.v.values.map.row, &s.v.f16);
    const uint32_t row_bytes = max_u32(s.k.keys.map.row.bytes, s.v.values.map.row.bytes);
    const bool same_params = k_cache->params_stride == 0 && v_cache->params_stride == 0;
    work_split split = {.rows = shape->tile_rows,
                        .kv_heads = plan_kv_heads(n, shape->tile_rows, k_cache, row_bytes, same_params),
                        .stages = plan_stages(1),
                        .dense = plan_dense(k_cache, s.k.keys.map.row.bytes) &&
                                 plan_dense(v_cache, s.v.values.map.row.bytes)};
    split.gathered = !split.dense && plan_gathered(k_cache, s.k.keys.map.row.bytes) &&
                     plan_gathered(v_cache, s.v.values.map.row.bytes);
    split.dense |= split.gathered;
    split.copy_teams =
        plan_copy_teams(split.kv_heads, !split.dense && k_cache->head_stride == s.k.keys.map.row.bytes &&
                                            v_cache->head_stride == s.v.values.map.row.bytes);
    const uint32_t tables =
        lookup_shared_bytes(&s.k.f16.how) + (s.one_table ? 0 : lookup_shared_bytes(&s.v.f16.how));
    const ek_int setup = split.kv_heads * mma_key_resident_bytes(&s.k.keys);
    const ek_int registers =
        s.k.keys.quads * (s.k.keys.map.row.values + s.v.values.map.row.values) / MMA_GROUPS;
    const ek_int teams = ek_target(EK_TIGHT_REGISTERS) ? (registers > 32 ? 4 : 8)
                         : registers > 64              ? 8
                                                       : plan_mma_teams(n, &split, row_bytes,
                                                                        s.k.keys.map.row.bytes + s.v.values.map.row.bytes);
    split.teams = plan_teams(teams, tables + setup, mma_staging_of(&s, plan_pipeline(&split)).team_bytes);
    return plan_split_by_heads(n, s.tokens, split);
}

#endif

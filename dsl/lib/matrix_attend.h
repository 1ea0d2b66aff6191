/* Attention's main kernel on the matrix units: the plan of attend.h, with binary16 operands and binary32
 * sums. A workgroup may take several KV heads; its teams then take them by turns. */
#ifndef EK_LIB_MATRIX_ATTEND_H
#define EK_LIB_MATRIX_ATTEND_H

#include "lib/attend.h"
#include "lib/matrix_widening.h"

/* ---- Known at generation */

typedef struct {
    matrix_key_schedule k;
    matrix_value_schedule v;
    uint32_t tokens, interleave;
    bool one_table;
} matrix_schedule;

static inline matrix_schedule matrix_schedule_of(const attention_shape *shape) {
    const bool alike = shape->k_format == shape->v_format && shape->k_format->params_bytes == 0;
    const uint32_t budget = lookup_budget();
    matrix_schedule s = {.v = matrix_value_schedule_of(shape->v_format, shape->v_head_dim, shape->tile_rows,
                                                       alike ? budget : budget / 2)};
    const lookup *v_how = &s.v.halves.how;
    s.k = matrix_key_schedule_of(shape->k_format, shape->k_head_dim, shape->q_basis, shape->tile_rows,
                                 alike ? budget : budget - v_how->table_bytes);
    s.one_table = alike && v_how->levels > 0 && s.k.halves.kind == s.v.halves.kind &&
                  s.k.halves.how.kind == v_how->kind && s.k.halves.entry_slots == s.v.halves.entry_slots &&
                  tables_agree(&s.k.keys.sharing.row, &s.v.values.sharing.row);
    const uint32_t bytes = s.k.keys.sharing.row.bytes + s.v.values.sharing.row.bytes;
    s.tokens = ek_option("tile_tokens", bytes <= MATRIX_SHORT_ROWS ? 32 : 16) >= 32 ? 32 : 16;
    s.interleave = matrix_interleave(&s.k.keys.sharing, &s.v.values.sharing, s.tokens);
    return s;
}

/* A crew's staging area, where its records come last. Each stage has keys and then values, unless they take
 * turns. */
typedef struct {
    pipeline pipeline;
    tile_shape k, v;
    uint32_t values_at, stage_bytes, team_bytes;
} matrix_staging;

static inline matrix_staging matrix_staging_of(const matrix_schedule *s, pipeline p) {
    const tile_shape k = pipeline_shape(p, &s->k.keys.sharing.row, s->tokens, s->interleave);
    const tile_shape v = pipeline_shape(p, &s->v.values.sharing.row, s->tokens, s->interleave);
    const uint32_t values_at = pipeline_is_async() ? pipeline_tile_bytes(&k) : 0;
    const uint32_t stage_bytes = max_u32(pipeline_tile_bytes(&k), values_at + pipeline_tile_bytes(&v));
    return (matrix_staging){
        p,           k,
        v,           values_at,
        stage_bytes, max_u32(pipeline_team_bytes(p, stage_bytes), values_records_bytes(&s->v.values))};
}

/* ---- A tile */

/* What tells whether logits are too far off: the largest norm of a query, in logits, and the largest size of
 * a key that has not been scored again. */
typedef struct {
    float norm, size;
} logit_risk;

static inline logit_risk logit_risk_of(const matrix_key_side *keys, const logit_rules *rules) {
    float norm = keys->facts[0].norm;
    EK_UNROLL for (uint32_t set = 1; set < keys->schedule->keys.sets; set++) {
        norm = fmaxf(norm, keys->facts[set].norm);
    }
    /* Unless scales come late, a lane sees only a quarter of each key's. */
    EK_UNROLL for (uint32_t bit = 1; !keys->schedule->halves.late_scale && bit < QUERY_SET; bit *= 2) {
        norm = fmaxf(norm, ek_shuffle_xor_f32(norm, bit));
    }
    return (logit_risk){norm * fabsf(rules->scale), 0.0f};
}

static inline void matrix_weigh(const matrix_key_side *keys, const matrix_value_side *values,
                                const ek_f32x4 *float_q, logit_risk *risk, const tile_queue *queue,
                                const staged_tile *tile, bool plain, softmax_row *rows, float *weights) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t count = keys_scores(k, queue->tokens);
    ek_f16 entries[k->sets * count];
    attend_entries(k, queue, (queued_tile){tile->index, plain}, rows, entries);
    const float size = matrix_keys_score(keys, tile, weights);
    if (matrix_keys_seldom_suffer(keys->schedule))
        risk->size = fmaxf(risk->size, size);
    else if (ek_team_any(matrix_keys_suffer(keys, size, risk->norm, MATRIX_TOLERANCE)))
        matrix_keys_score_in_floats(keys, float_q, tile, weights);
    attend_logits(k, queue, (queued_tile){tile->index, plain}, rows, entries, weights);
    bool move = false;
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        move |= softmax_outgrown(&rows[set], weights + set * count, count);
    }
    if (ek_team_any(move)) {
        EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
            matrix_values_rescale(values, set, softmax_move(&rows[set], weights + set * count, count));
        }
    }
    EK_UNROLL for (uint32_t i = 0; i < k->sets * count; i++) {
        weights[i] = softmax_weight(&rows[i / count], weights[i]);
    }
}

/* A team's tiles on their way. */
typedef struct {
    matrix_staging staging;
    tile_source k, v;
    tile_queue queue;
    uint8_t *shared;
    uint32_t crew_at;
    queued_tile tile, waiting; /* the present one and, with two stages, the next */
    ek_u32x4 *held;
} matrix_pipe;

static inline void matrix_pipe_fill(const matrix_pipe *p, uint32_t tile, uint8_t *stage) {
    tile_copy_async(&p->k, tile, tile < p->queue.n_tiles, stage, p->crew_at);
    tile_copy_async(&p->v, tile, tile < p->queue.n_tiles, stage + p->staging.values_at, p->crew_at);
}

/* Returns whether this lane distrusts its logits. */
static inline bool matrix_attend_all(matrix_pipe *p, const matrix_key_side *keys,
                                     const matrix_value_side *values, const ek_f32x4 *float_q,
                                     softmax_row *rows) {
    const key_schedule *k = &keys->schedule->keys;
    logit_risk risk = logit_risk_of(keys, p->queue.rules);
    const uint32_t stages = p->staging.pipeline.stages;
    const bool async = pipeline_is_async();
    /* A crew's barriers are costly. With one stage it keeps only keys or values on their way, so that the
     * barrier which brings one frees the other's place. */
    const bool by_turns = p->staging.k.crew > 1 && stages == 1;
    const uint32_t groups = by_turns ? 1 : 2 * stages;
    uint32_t trips = 0;
    for (uint32_t stage = 0; p->tile.index < p->queue.n_tiles; stage ^= stages - 1, trips++) {
        uint8_t *k_stage = p->shared + (stages == 2 ? stage * p->staging.stage_bytes : 0),
                *v_stage = k_stage + p->staging.values_at;
        const staged_tile k_tile = crew_tile(&p->k, p->tile.index, k_stage, p->crew_at),
                          v_tile = crew_tile(&p->v, p->tile.index, v_stage, p->crew_at);
        float weights[k->sets * keys_scores(k, p->queue.tokens)];
        tile_queue_refill(&p->queue);
        tile_arrive(&p->k, p->tile.index, groups, p->held, k_stage + p->crew_at);
        if (by_turns) tile_copy_async(&p->v, p->tile.index, trips > 0, v_stage, p->crew_at);
        if (!async) tile_request(&p->v, p->tile.index, p->held);
        matrix_weigh(keys, values, float_q, &risk, &p->queue, &k_tile, p->tile.plain, rows, weights);
        const queued_tile ahead = tile_queue_next(&p->queue);
        const bool more = ahead.index < p->queue.n_tiles;
        if (by_turns) ek_copy_wait(0);
        if (async) tile_replace(&p->k, ahead.index, more, k_stage, p->crew_at);
        if (!by_turns) tile_arrive(&p->v, p->tile.index, groups, p->held, v_stage + p->crew_at);
        if (!async && more) tile_request(&p->k, ahead.index, p->held);
        if (p->tile.plain)
            matrix_values_add(values, &v_tile, weights, true);
        else
            matrix_values_add(values, &v_tile, weights, false);
        if (async && !by_turns) tile_replace(&p->v, ahead.index, more, v_stage, p->crew_at);
        p->tile = stages == 2 ? p->waiting : ahead;
        p->waiting = ahead;
    }
    /* The one more barrier frees the last values' place for the teams' records. */
    if (async && p->staging.k.crew > 1)
        crew_catch_up(&p->staging.k,
                      2 * stages * (ceil_div_u32(p->queue.n_tiles, p->queue.step) - trips) + 1);
    return matrix_keys_seldom_suffer(keys->schedule) &&
           matrix_keys_suffer(keys, risk.size, risk.norm, MATRIX_TOLERANCE);
}

/* Leaves the workgroup's records for one set. `queue` is at the team's first tile. */
static inline void matrix_attend_finish(const matrix_pipe *p, const tile_queue *queue,
                                        const matrix_key_side *keys, const matrix_value_side *values,
                                        const ek_f32x4 *float_q, uint32_t set, softmax_row row, bool suspect,
                                        const query_layout *queries, ek_f32x4 *partials) {
    const value_schedule *v = &values->schedule->values;
    ek_f32x4 *record = matrix_values_record(v, p->shared, p->staging.team_bytes);
    row.total = softmax_team_total(&row, true);
    suspect |=
        matrix_values_suffer(values, set, row.total, (queue->end >> log2_u32(queue->step)) + queue->tokens);
    values_await_room(set == 0);
    matrix_values_store(values, set, record);
    if (ek_team_any(suspect))
        matrix_attend_widened(keys, values,
                              float_q + set * QUERY_SET * sharing_slots(&keys->schedule->keys.sharing), &p->k,
                              &p->v, queue, &row, record);
    if (ek_lane() < QUERY_SET) record_set_tail(record, values_places(v), row.reference, row.total);
    values_merge_teams(v, QUERY_SET * set, queries, p->shared, p->staging.team_bytes, partials);
}

/* `teams` is a multiple of `kv_heads`, and `crew` is that or 1. */
EK_KERNEL attention_matrices(EK_CONST attention_shape shape, const float *q, const uint8_t *k,
                             const uint8_t *k_params, const uint8_t *v, const uint8_t *v_params,
                             const ek_f16 *mask, ek_f32x4 *partials, query_layout queries,
                             cache_layout k_cache, cache_layout v_cache, logit_rules rules,
                             EK_SPEC(1) uint32_t teams, EK_SPEC(1) uint32_t kv_heads,
                             EK_SPEC(1) uint32_t crew, EK_SPEC(1) uint32_t stages, EK_SPEC(0) uint32_t dense,
                             EK_SPEC(0) uint32_t gathered, EK_SPEC(1) uint32_t masked,
                             EK_SPEC(1) uint32_t capped) {
    ek_workgroup_of_teams(teams, MATRIX_TEAM);
    pipeline_pin_addresses();
    matrix_schedule s = matrix_schedule_of(&shape);
    queries.kv_heads = kv_heads;
    s.k.keys.interleave = dense ? s.interleave : 1;
    if (!capped) rules.logit_softcap = 0.0f;
    const key_schedule *ks = &s.k.keys;
    const value_schedule *vs = &s.v.values;
    matrix_pipe p = {.staging = matrix_staging_of(&s, pipeline_of(stages, crew, dense, gathered))};
    /* Setting up shares the staging areas, unless copies are already landing in them. */
    const uint32_t all_teams = teams * p.staging.team_bytes, room_at = pipeline_is_async() ? all_teams : 0;
    EK_SHARED float k_table[lookup_table_room(&ks->how)], v_table[lookup_table_room(&vs->how)];

    EK_SHARED uint8_t staged[max_u32(all_teams, room_at + kv_heads * matrix_key_setup_bytes(ks))];

    EK_SHARED float k_levels[lookup_levels_room(&ks->how)], v_levels[lookup_levels_room(&vs->how)];
    EK_SHARED ek_f32x4 float_q[kv_heads * matrix_key_float_vectors(ks)];

    ek_u32x4 slice[ks->sets * matrix_key_pairs(ks) / 4];
    query_facts facts[ks->sets];
    float largest_value = 0.0f;
    ek_f32x4 sums[vs->sets * matrix_value_vectors(vs)];
    const void *k_own = cache_params(shape.k_format, k_params, k_cache.params_stride, ek_group_id(1));
    const void *v_own = cache_params(shape.v_format, v_params, v_cache.params_stride, ek_group_id(1));
    matrix_key_side keys = {&s.k,
                            half_decoder_request(&ks->sharing.row, &s.k.halves, k_own, k_levels, k_table),
                            slice, facts, float_q};
    const matrix_value_side values = {
        &s.v,
        half_decoder_request(&vs->sharing.row, &s.v.halves, v_own, v_levels, s.one_table ? k_table : v_table),
        sums, &largest_value};

    ek_u32x4 held[max_u32(tile_held_chunks(&p.staging.k), tile_held_chunks(&p.staging.v))];
    p.held = held;
    p.shared = staged;
    p.crew_at = (ek_team_id() - crew_member(&p.staging.k)) * p.staging.team_bytes;
    p.queue = tile_queue_of(&rules, mask, masked, &queries, shape.tile_rows, s.tokens);
    p.k = tile_source_for(&p.staging.k, k, k_cache, &queries, p.queue.end);
    p.v = tile_source_for(&p.staging.v, v, v_cache, &queries, p.queue.end);
    const tile_queue whole_queue = p.queue;
    const uint32_t first = p.queue.unscanned;
    const ek_u32x4 entries = masked ? tile_queue_request(&p.queue, p.queue.first_position) : (ek_u32x4){0};
    matrix_keys_begin(&keys, q, &queries, 0, (float *)(staged + room_at));
    if (pipeline_is_async())
        matrix_pipe_fill(&p, first, staged);
    else if (first < p.queue.n_tiles)
        tile_request(&p.k, first, held);
    p.tile = tile_queue_first(&p.queue, entries);
    if (!s.one_table) decoder_publish(&values.decoder.floats);
    ek_allow_next_launch();
    matrix_keys_finish(&keys, s.one_table ? NULL : &values.decoder, q, &queries, (float *)(staged + room_at),
                       query_factor(&rules));
    if (!pipeline_is_async()) ek_barrier();
    if (p.staging.pipeline.stages == 2) {
        tile_queue_refill(&p.queue);
        p.waiting = tile_queue_next(&p.queue);
        matrix_pipe_fill(&p, p.waiting.index, staged + p.staging.stage_bytes);
    }

    softmax_row rows[ks->sets];
    attend_rows(&rules, mask, &queries, shape.tile_rows, HALF_WEIGHTS, rows);
    EK_UNROLL for (uint32_t i = 0; i < vs->sets * matrix_value_vectors(vs); i++) {
        sums[i] = splat_f32x4(0.0f);
    }
    const ek_f32x4 *own_q = float_q + team_kv_head(&queries) * matrix_key_float_vectors(ks);
    const bool suspect = matrix_attend_all(&p, &keys, &values, own_q, rows);
    EK_UNROLL for (uint32_t set = 0; set < ks->sets; set++) {
        matrix_attend_finish(&p, &whole_queue, &keys, &values, own_q, set, rows[set], suspect, &queries,
                             partials);
    }
}

static inline work_split plan_attention_matrices(const attention_shape *shape, const cache_counts *n,
                                                 const cache_layout *k_cache, const cache_layout *v_cache) {
    const matrix_schedule s = matrix_schedule_of(shape);
    report_halves("keys", &s.k.keys.sharing.row, &s.k.halves);
    report_halves("values", &s.v.values.sharing.row, &s.v.halves);
    const uint32_t row_bytes = max_u32(s.k.keys.sharing.row.bytes, s.v.values.sharing.row.bytes);
    const bool same_params = k_cache->params_stride == 0 && v_cache->params_stride == 0;
    work_split split = {.rows = shape->tile_rows,
                        .kv_heads = plan_kv_heads(n, shape->tile_rows, k_cache, row_bytes, same_params),
                        .stages = plan_stages(1),
                        .dense = plan_dense(k_cache, s.k.keys.sharing.row.bytes) &&
                                 plan_dense(v_cache, s.v.values.sharing.row.bytes)};
    split.gathered = !split.dense && plan_gathered(k_cache, s.k.keys.sharing.row.bytes) &&
                     plan_gathered(v_cache, s.v.values.sharing.row.bytes);
    split.dense |= split.gathered;
    split.crew =
        plan_crew(split.kv_heads, !split.dense && k_cache->head_stride == s.k.keys.sharing.row.bytes &&
                                      v_cache->head_stride == s.v.values.sharing.row.bytes);
    const uint32_t tables =
        lookup_shared_bytes(&s.k.halves.how) + (s.one_table ? 0 : lookup_shared_bytes(&s.v.halves.how));
    const ek_int setup = split.kv_heads * matrix_key_lasting_bytes(&s.k.keys);
    const ek_int registers =
        s.k.keys.sets * (s.k.keys.sharing.row.values + s.v.values.sharing.row.values) / MATRIX_GROUPS;
    split.teams = plan_teams(
        registers > 64 ? 8
                       : plan_matrix_teams(n, &split, row_bytes,
                                           s.k.keys.sharing.row.bytes + s.v.values.sharing.row.bytes),
        tables + setup, matrix_staging_of(&s, plan_pipeline(&split)).team_bytes);
    return plan_split_by_heads(n, s.tokens, split);
}

#endif

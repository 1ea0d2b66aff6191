/* Attention's main kernel in binary32, for GPUs: score, online softmax and mix, fused.
 *
 * A workgroup takes a tile of query rows and a split of the tokens, and leaves a record for each row. Its
 * teams take tiles of tokens in turn, each through its own staging area, so the main loop has no workgroup
 * barrier. One set of registers has the values in flight while the keys are scored, and the next keys while
 * the values are mixed. */
#ifndef EK_LIB_ATTEND_H
#define EK_LIB_ATTEND_H

#include "lib/keys.h"
#include "lib/report.h"
#include "lib/softmax.h"
#include "lib/values.h"

/* An instance's constants. */
typedef struct {
    const ek_format *k_format, *v_format;
    uint32_t k_head_dim, v_head_dim, tile_rows;
    ek_basis q_basis;
} attention_shape;

/* ---- Known at generation */

typedef struct {
    key_schedule keys;
    value_schedule values;
    uint32_t tokens; /* in a tile */
    bool one_table;  /* serves both sides */
} attention_schedule;

static inline attention_schedule attention_schedule_of(const attention_shape *shape) {
    const bool alike = shape->k_format == shape->v_format && shape->k_format->params_bytes == 0;
    const uint32_t budget = lookup_budget();
    attention_schedule s = {.values = value_schedule_of(shape->v_format, shape->v_head_dim, shape->tile_rows,
                                                        alike ? budget : budget / 2)};
    s.keys = key_schedule_of(shape->k_format, shape->k_head_dim, shape->q_basis, shape->tile_rows, budget);
    s.one_table = alike && s.keys.how.levels > 0 && s.keys.how.kind == s.values.how.kind &&
                  tables_agree(&s.keys.sharing.row, &s.values.sharing.row);
    if (!s.one_table)
        s.keys = key_schedule_of(shape->k_format, shape->k_head_dim, shape->q_basis, shape->tile_rows,
                                 budget - s.values.how.table_bytes);
    s.tokens = max_u32(min_u32(sharing_most_rows(&s.keys.sharing), sharing_most_rows(&s.values.sharing)),
                       max_u32(s.keys.sharing.abreast, s.values.sharing.abreast));
    return s;
}

/* A team's staging area holds keys, values and at last its records. */
static inline uint32_t attention_team_bytes(const attention_schedule *s, bool dense) {
    const tile_shape keys = tile_shape_of(&s->keys.sharing.row, s->tokens, dense);
    const tile_shape values = tile_shape_of(&s->values.sharing.row, s->tokens, dense);
    return max_u32(max_u32(tile_shared_bytes(&keys), tile_shared_bytes(&values)),
                   values_records_bytes(&s->values));
}

static inline uint32_t attention_weight_vectors(const attention_schedule *s) {
    return s->keys.sets * s->tokens;
}

/* ---- A tile. A lane's scores are in the order of keys_score's results. */

static inline void attend_rows(const logit_rules *rules, const ek_f16 *mask, const query_layout *queries,
                               uint32_t tile_rows, softmax_range range, softmax_row *rows) {
    EK_UNROLL for (uint32_t set = 0; set < tile_rows / QUERY_SET; set++) {
        const query_row row =
            query_row_of(queries, tile_rows, team_kv_head(queries), QUERY_SET * set + ek_lane() % QUERY_SET);
        rows[set] = softmax_row_of(rules, mask, queries, row, range);
    }
}

static inline void attend_entries(const key_schedule *k, const tile_queue *queue, queued_tile tile,
                                  const softmax_row *rows, ek_f16 *entries) {
    const uint32_t count = keys_scores(k, queue->tokens);
    if (tile.plain) return;
    EK_UNROLL for (uint32_t i = 0; i < k->sets * count; i++) {
        entries[i] = softmax_entry(&rows[i / count], queue,
                                   tile.index * queue->tokens + keys_token(k, queue->tokens, i % count));
    }
}

/* Turns scores into logits. */
static inline void attend_logits(const key_schedule *k, const tile_queue *queue, queued_tile tile,
                                 const softmax_row *rows, const ek_f16 *entries, float *x) {
    const uint32_t count = keys_scores(k, queue->tokens);
    if (queue->rules->logit_softcap != 0.0f) {
        EK_UNROLL for (uint32_t i = 0; i < k->sets * count; i++) {
            x[i] = capped_logit(queue->rules, x[i]);
        }
    }
    if (tile.plain) return;
    EK_UNROLL for (uint32_t i = 0; i < k->sets * count; i++) {
        x[i] = softmax_logit(&rows[i / count], queue,
                             tile.index * queue->tokens + keys_token(k, queue->tokens, i % count), entries[i],
                             x[i]);
    }
}

/* Scores the staged keys, and leaves their weights in shared memory. */
static inline void attend_weigh(const key_side *keys, const value_side *values, const tile_queue *queue,
                                const staged_tile *tile, bool plain, softmax_row *rows, ek_f32x4 *weights) {
    const key_schedule *k = keys->schedule;
    const uint32_t tokens = queue->tokens, count = keys_scores(k, tokens);
    ek_f16 entries[k->sets * count];
    float logits[k->sets * count];
    attend_entries(k, queue, (queued_tile){tile->index, plain}, rows, entries);
    keys_score(keys, tile, logits);
    attend_logits(k, queue, (queued_tile){tile->index, plain}, rows, entries, logits);
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        const float *mine = logits + set * count;
        if (ek_team_any(softmax_outgrown(&rows[set], mine, count)))
            values_rescale(values, set, softmax_move(&rows[set], mine, count));
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            const float weight = softmax_weight(&rows[set], mine[i]);
            if (keys_first_copy(k, tokens))
                weights[set * tokens + keys_token(k, tokens, i)][ek_lane() % QUERY_SET] = weight;
        }
    }
}

/* `dense` says that the rows of both caches touch; `masked` and `capped`, that there may be a mask and a soft
 * cap; `several_positions`, that a tile of queries may have more than one. */
EK_KERNEL attention_tiles(EK_CONST attention_shape shape, const float *q, const uint8_t *k,
                          const uint8_t *k_params, const uint8_t *v, const uint8_t *v_params,
                          const ek_f16 *mask, ek_f32x4 *partials, query_layout queries, cache_layout k_cache,
                          cache_layout v_cache, logit_rules rules, EK_SPEC(4) uint32_t teams,
                          EK_SPEC(0) uint32_t dense, EK_SPEC(1) uint32_t masked, EK_SPEC(1) uint32_t capped,
                          EK_SPEC(1) uint32_t several_positions) {
    ek_workgroup_of_teams(sharing_teams(teams), ek_target(EK_TEAM_WIDTH));
    queries.kv_heads = 1;

    if (!capped) rules.logit_softcap = 0.0f;
    const attention_schedule s = attention_schedule_of(&shape);
    const uint32_t team_bytes = attention_team_bytes(&s, dense), team_at = ek_team_id() * team_bytes;
    EK_SHARED float k_table[lookup_table_room(&s.keys.how)], v_table[lookup_table_room(&s.values.how)];
    EK_SHARED float k_levels[lookup_levels_room(&s.keys.how)], v_levels[lookup_levels_room(&s.values.how)];
    EK_SHARED ek_f32x4 all_weights[ek_team_count() * attention_weight_vectors(&s)];
    EK_SHARED uint8_t staged[max_u32(keys_setup_bytes(&s.keys), ek_team_count() * team_bytes)];
    ek_f32x4 *weights = all_weights + ek_team_id() * attention_weight_vectors(&s);

    ek_f32x4 slice[keys_vectors(&s.keys)], sums[s.values.sets * values_set_vectors(&s.values)];
    const void *k_own = cache_params(shape.k_format, k_params, k_cache.params_stride, ek_group_id(1));
    const void *v_own = cache_params(shape.v_format, v_params, v_cache.params_stride, ek_group_id(1));
    const key_side keys = {
        &s.keys, decoder_request(&s.keys.sharing.row, &s.keys.how, k_own, k_levels, k_table), slice};
    const value_side values = {&s.values,
                               decoder_request(&s.values.sharing.row, &s.values.how, v_own, v_levels,
                                               s.one_table ? k_table : v_table),
                               sums};

    tile_queue queue = tile_queue_of(&rules, mask, masked, &queries, shape.tile_rows, s.tokens);
    const tile_shape k_shape = tile_shape_of(&s.keys.sharing.row, s.tokens, dense),
                     v_shape = tile_shape_of(&s.values.sharing.row, s.tokens, dense);
    const tile_source k_source = tile_source_of(&k_shape, k, &k_cache, queue.end),
                      v_source = tile_source_of(&v_shape, v, &v_cache, queue.end);
    ek_u32x4 held[max_u32(tile_rounds(&k_shape), tile_rounds(&v_shape))];
    keys_begin(&keys, q, &queries, 0, (float *)staged);
    if (!s.one_table) decoder_publish(&values.decoder);
    queued_tile tile = tile_queue_unscanned(&queue);
    if (tile.index < queue.n_tiles) tile_request(&k_source, tile.index, held);
    ek_allow_next_launch();
    keys_finish(&keys, s.one_table ? NULL : &values.decoder, q, &queries, (float *)staged,
                query_factor(&rules));

    softmax_row rows[s.keys.sets];
    attend_rows(&rules, mask, &queries, shape.tile_rows, FLOAT_WEIGHTS, rows);
    values_clear(&values);
    while (tile.index < queue.n_tiles) {
        tile_publish(&k_source, tile.index, held, staged + team_at);
        tile_request(&v_source, tile.index, held);
        tile_queue_refill(&queue);
        attend_weigh(&keys, &values, &queue, &(staged_tile){&k_source, tile.index, staged, team_at},
                     tile.plain, rows, weights);
        tile_publish(&v_source, tile.index, held, staged + team_at);
        const queued_tile next = tile_queue_next(&queue);
        if (next.index < queue.n_tiles) tile_request(&k_source, next.index, held);
        values_add(&values, &(staged_tile){&v_source, tile.index, staged, team_at}, weights,
                   several_positions && !tile.plain);
        tile = next;
    }
    EK_UNROLL for (uint32_t set = 0; set < s.keys.sets; set++) {
        const float total = softmax_team_total(&rows[set], keys_first_copy(&s.keys, s.tokens));
        values_finish(&values, set, rows[set].reference, total, &queries, staged, team_bytes, partials);
    }
}

static inline work_split plan_attention_tiles(const attention_shape *shape, const cache_counts *n,
                                              const cache_layout *k_cache, const cache_layout *v_cache) {
    const attention_schedule s = attention_schedule_of(shape);
    report_lookup("keys", &s.keys.sharing.row, &s.keys.how);
    report_lookup("values", &s.values.sharing.row, &s.values.how);
    const bool dense =
        plan_dense(k_cache, s.keys.sharing.row.bytes) && plan_dense(v_cache, s.values.sharing.row.bytes);
    const uint32_t tables =
        lookup_shared_bytes(&s.keys.how) + (s.one_table ? 0 : lookup_shared_bytes(&s.values.how));
    const ek_int teams =
        plan_teams(8, tables, attention_team_bytes(&s, dense) + 16 * attention_weight_vectors(&s));
    return plan_split(n, s.tokens,
                      (work_split){.rows = shape->tile_rows, .kv_heads = 1, .teams = teams, .dense = dense});
}

#endif

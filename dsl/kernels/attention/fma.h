/* Attention's main kernel in binary32, for GPUs: Q K^T, the online softmax and P V, fused.
 *
 * A workgroup takes a tile of query rows and a split of the tokens, and writes a record for each row. Its
 * teams take tiles of tokens in turn, each through its own part of shared memory, so the main loop has no
 * workgroup barrier. The same registers prefetch the values while the keys are scored, and the next keys
 * while the values are added. */
#ifndef EK_KERNELS_ATTENTION_FMA_H
#define EK_KERNELS_ATTENTION_FMA_H

#include "kernels/attention/logits.h"
#include "tile/decode/report.h"
#include "tile/load/cache_tiles.h"
#include "tile/product/pv_merge.h"

/* ---- Known at generation */

typedef struct {
    key_schedule keys;
    value_schedule values;
    uint32_t tokens; /* the tokens in a tile */
    bool one_table;  /* whether keys and values share a look-up table */
} attention_schedule;

static inline attention_schedule attention_schedule_of(const attention_shape *shape) {
    const bool alike = shape->k_format == shape->v_format && shape->k_format->params_bytes == 0;
    const uint32_t budget = lookup_budget();
    attention_schedule s = {.values = value_schedule_of(shape->v_format, shape->v_head_dim, shape->tile_rows,
                                                        alike ? budget : budget / 2)};
    s.keys = key_schedule_of(shape->k_format, shape->k_head_dim, shape->q_basis, shape->tile_rows, budget);
    s.one_table = alike && s.keys.how.levels > 0 && s.keys.how.kind == s.values.how.kind &&
                  tables_agree(&s.keys.map.row, &s.values.map.row);
    if (!s.one_table)
        s.keys = key_schedule_of(shape->k_format, shape->k_head_dim, shape->q_basis, shape->tile_rows,
                                 budget - s.values.how.table_bytes);
    s.keys.q_type = shape->q_type;
    /* More queries leave fewer registers for the tile that is in flight. That matters on older GPUs and on
     * AMD's, which are those that run this kernel for `fast`. */
    const uint32_t parts = shape->precision == EK_FAST ? s.keys.quads : 1;
    s.tokens = max_u32(min_u32(lane_map_most_rows(&s.keys.map), lane_map_most_rows(&s.values.map)) / parts,
                       max_u32(s.keys.map.rows_at_once, s.values.map.rows_at_once));
    s.tokens = tile_within_page(shape->page_tokens, s.tokens);
    return s;
}

/* The shared bytes of one team. They hold its keys and values in turn, and finally its records. */
static inline uint32_t attention_team_bytes(const attention_schedule *s, bool dense) {
    const tile_shape keys = tile_shape_of(&s->keys.map.row, s->tokens, dense);
    const tile_shape values = tile_shape_of(&s->values.map.row, s->tokens, dense);
    return max_u32(max_u32(tile_shared_bytes(&keys), tile_shared_bytes(&values)),
                   values_records_bytes(&s->values));
}

static inline uint32_t attention_weight_vectors(const attention_schedule *s) {
    return s->keys.quads * s->tokens;
}

/* ---- The kernel */

/* Scores the staged keys, updates the online softmax, and writes the weights to shared memory. */
static inline void attend_keys(const key_side *keys, const value_side *values, const tile_queue *queue,
                               const staged_tile *tile, bool unmasked, softmax_row *rows, ek_f32x4 *weights) {
    const key_schedule *k = keys->schedule;
    const uint32_t tokens = queue->tokens, count = keys_scores(k, tokens);
    ek_f16 entries[k->quads * count];
    float logits[k->quads * count];
    attend_entries(k, queue, (queued_tile){tile->index, unmasked}, rows, entries);
    keys_score(keys, tile, logits);
    attend_logits(k, queue, (queued_tile){tile->index, unmasked}, rows, entries, logits);
    EK_UNROLL for (uint32_t quad = 0; quad < k->quads; quad++) {
        const float *mine = logits + quad * count;
        if (ek_team_any(softmax_needs_rescale(&rows[quad].softmax, mine, count)))
            values_rescale(values, quad, softmax_raise_max(&rows[quad].softmax, mine, count));
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            const float weight = softmax_weight(&rows[quad].softmax, mine[i]);
            if (keys_first_copy(k, tokens))
                weights[quad * tokens + keys_token(k, tokens, i)][ek_lane() % QUAD] = weight;
        }
    }
}

/* `dense` promises that the rows of both caches touch. `masked`, `capped` and `several_positions` allow a
 * mask, a soft cap, and a tile of queries that spans more than one position. */
EK_KERNEL attention_tiles(EK_CONST attention_shape shape, const float *q, const uint8_t *k,
                          EK_FOLDED const uint8_t *k_params, const uint8_t *v,
                          EK_FOLDED const uint8_t *v_params, const ek_f16 *mask, ek_f32x4 *partials,
                          query_layout queries, EK_FOLDED cache_layout k_cache,
                          EK_FOLDED cache_layout v_cache, EK_FOLDED page_layout pages, logit_rules rules,
                          EK_SPEC(4) uint32_t teams, EK_SPEC(0) uint32_t dense, EK_SPEC(1) uint32_t masked,
                          EK_SPEC(1) uint32_t capped, EK_SPEC(1) uint32_t several_positions) {
    ek_workgroup_of_teams(workgroup_teams(teams), ek_target(EK_TEAM_WIDTH));
    queries.kv_heads = 1;

    if (!capped) rules.logit_softcap = 0.0f;
    const attention_schedule s = attention_schedule_of(&shape);
    const uint32_t team_bytes = attention_team_bytes(&s, dense), team_at = ek_team_id() * team_bytes;
    EK_SHARED float k_table[lookup_table_floats(&s.keys.how)], v_table[lookup_table_floats(&s.values.how)];
    EK_SHARED float k_levels[lookup_levels_floats(&s.keys.how)],
        v_levels[lookup_levels_floats(&s.values.how)];
    EK_SHARED ek_f32x4 all_weights[ek_team_count() * attention_weight_vectors(&s)];
    EK_SHARED uint8_t staged[max_u32(keys_setup_bytes(&s.keys), ek_team_count() * team_bytes)];
    ek_f32x4 *weights = all_weights + ek_team_id() * attention_weight_vectors(&s);

    ek_f32x4 fragment[keys_vectors(&s.keys)], sums[s.values.quads * values_quad_vectors(&s.values)];
    const void *k_own = cache_params(shape.k_format, k_params, k_cache.params_stride, ek_group_id(1));
    const void *v_own = cache_params(shape.v_format, v_params, v_cache.params_stride, ek_group_id(1));
    const key_side keys = {&s.keys, decoder_begin(&s.keys.map.row, &s.keys.how, k_own, k_levels, k_table),
                           fragment};
    const value_side values = {
        &s.values,
        decoder_begin(&s.values.map.row, &s.values.how, v_own, v_levels, s.one_table ? k_table : v_table),
        sums};

    rules_take_length(&rules, &pages);
    tile_queue queue = tile_queue_of(&rules, mask, masked, &queries, shape.tile_rows, s.tokens);
    const tile_shape k_shape = tile_shape_of(&s.keys.map.row, s.tokens, dense),
                     v_shape = tile_shape_of(&s.values.map.row, s.tokens, dense);
    const tile_source k_source = tile_source_in_head(&k_shape, k, k_cache, &pages, ek_group_id(1), queue.end),
                      v_source = tile_source_in_head(&v_shape, v, v_cache, &pages, ek_group_id(1), queue.end);
    ek_u32x4 prefetched[max_u32(tile_rounds(&k_shape), tile_rounds(&v_shape))];
    keys_begin(&keys, q, &queries, 0, (float *)staged);
    if (!s.one_table) decoder_store_levels(&values.decoder);
    queued_tile tile = tile_queue_unscanned(&queue);
    if (tile.index < queue.n_tiles) tile_fetch(&k_source, tile.index, prefetched);
    ek_allow_next_launch();
    keys_finish(&keys, s.one_table ? NULL : &values.decoder, q, &queries, (float *)staged,
                query_factor(&rules));

    softmax_row rows[s.keys.quads];
    attend_rows(&rules, mask, &queries, shape.tile_rows, FLOAT_WEIGHTS, rows);
    values_clear(&values);
    while (tile.index < queue.n_tiles) {
        tile_store(&k_source, tile.index, prefetched, staged, team_at);
        tile_fetch(&v_source, tile.index, prefetched);
        tile_queue_refill(&queue);
        attend_keys(&keys, &values, &queue, &(staged_tile){&k_source, tile.index, staged, team_at},
                    tile.unmasked, rows, weights);
        tile_store(&v_source, tile.index, prefetched, staged, team_at);
        const queued_tile next = tile_queue_next(&queue);
        if (next.index < queue.n_tiles) tile_fetch(&k_source, next.index, prefetched);
        values_add(&values, &(staged_tile){&v_source, tile.index, staged, team_at}, weights,
                   several_positions && !tile.unmasked);
        tile = next;
    }
    EK_UNROLL for (uint32_t quad = 0; quad < s.keys.quads; quad++) {
        const float total = softmax_team_total(&rows[quad].softmax, keys_first_copy(&s.keys, s.tokens));
        values_finish(&values, quad, rows[quad].softmax.running_max, total, &queries, staged, team_bytes,
                      partials);
    }
}

static inline work_split plan_attention_tiles(const attention_shape *shape, const cache_counts *n,
                                              const cache_layout *k_cache, const cache_layout *v_cache) {
    const attention_schedule s = attention_schedule_of(shape);
    report_lookup("keys", &s.keys.map.row, &s.keys.how);
    report_lookup("values", &s.values.map.row, &s.values.how);
    const bool dense =
        plan_dense(k_cache, s.keys.map.row.bytes) && plan_dense(v_cache, s.values.map.row.bytes);
    const uint32_t tables =
        lookup_shared_bytes(&s.keys.how) + (s.one_table ? 0 : lookup_shared_bytes(&s.values.how));
    const ek_int teams =
        plan_teams(8, tables, attention_team_bytes(&s, dense) + 16 * attention_weight_vectors(&s));
    return plan_split(n, s.tokens,
                      (work_split){.rows = shape->tile_rows, .kv_heads = 1, .teams = teams, .dense = dense});
}

#endif

/* Range-aware widening: a team whose result on the tensor cores is too inexact attends to its tokens again in
 * binary32. That is rare, so this code is short and not fast: it takes a token at a time, straight from the
 * cache, through the formats' own `decode`. Lane 4g + t takes an eighth of each token, for query row t. */
#ifndef EK_KERNELS_ATTENTION_WIDENING_H
#define EK_KERNELS_ATTENTION_WIDENING_H

#include "kernels/attention/logits.h"
#include "tile/load/cache_tiles.h"
#include "tile/product/pv_mma.h"
#include "tile/product/qk_mma.h"

/* The score of one token for the lane's query row. `float_q` holds the queries of that row's quad. */
static inline float widened_score(const mma_key_side *keys, const ek_f32x4 *float_q, const tile_source *k,
                                  uint32_t token) {
    const lane_map *map = &keys->schedule->keys.map;
    float score = 0.0f;
    for (uint32_t x = ek_lane() / QUAD; x < QUAD * lane_slots(map); x += MMA_GROUPS) {
        const uint32_t slot = x / QUAD, run = lane_run(map, x, slot / map->row.length);
        score +=
            ((const float *)float_q)[QUAD * x + ek_lane() % QUAD] *
            cached_value(&keys->decoder.floats, k, token, run_value(&map->row, run, slot % map->row.length));
    }
    sum_across_lanes(&score, 1, QUAD, WARP);
    return score;
}

/* The place of the lane's accumulator i in its row's record. */
static inline float *widened_sum(ek_f32x4 *record, uint32_t i) {
    return (float *)&record[i / 4 * MMA_GROUPS + ek_lane() / QUAD] + i % 4;
}

static inline void widened_add(const mma_value_side *values, const tile_source *source, uint32_t token,
                               float kept, float weight, ek_f32x4 *record) {
    const value_schedule *v = &values->schedule->values;
    const uint32_t length = v->map.row.length;
    for (uint32_t i = 0; weight != 0.0f && i < lane_slots(&v->map); i++) {
        const uint32_t value = values_owner(v, lane_run(&v->map, ek_lane() / QUAD, i / length), i % length);
        *widened_sum(record, i) = *widened_sum(record, i) * kept +
                                  weight * cached_value(&values->decoder.floats, source, token, value);
    }
}

/* Recomputes the record of the lane's row. Afterwards the row's softmax holds the total of the whole team.
 * `queue` is at the team's first tile. */
static inline void mma_attend_widened(const mma_key_side *keys, const mma_value_side *values,
                                      const ek_f32x4 *float_q, const tile_source *k, const tile_source *v,
                                      const tile_queue *queue, softmax_row *row, ek_f32x4 *record) {
    row->softmax = softmax_start(FLOAT_WEIGHTS);
    for (uint32_t i = 0; i < lane_slots(&values->schedule->values.map); i++)
        *widened_sum(record, i) = 0.0f;
    for (uint32_t tile = queue->unscanned; tile < queue->n_tiles; tile += queue->step) {
        for (uint32_t token = tile * queue->tokens; token < min_u32((tile + 1) * queue->tokens, queue->end);
             token++) {
            const ek_f16 entry = softmax_entry(row, queue, token);
            if (!ek_team_any(token < row->end && entry.bits != MASK_HIDDEN)) continue;
            float logit = widened_score(keys, float_q, k, token);
            if (queue->rules->logit_softcap != 0.0f) logit = capped_logit(queue->rules, logit);
            logit = softmax_logit(row, queue, token, entry, logit);
            const float kept = softmax_raise_max(&row->softmax, &logit, 1);
            widened_add(values, v, token, kept, softmax_weight(&row->softmax, logit), record);
        }
    }
}

#endif

/* Range-aware widening: a team whose sums on the matrix units cannot be trusted attends to its tokens again,
 * in binary32. That is rare, so this is written to be short: a token at a time, straight from the cache,
 * through the formats' own decoders. Lane 4g + t has an eighth of each token, for query row t. */
#ifndef EK_LIB_MATRIX_WIDENING_H
#define EK_LIB_MATRIX_WIDENING_H

#include "lib/matrix_values.h"
#include "lib/pipeline.h"
#include "lib/softmax.h"

/* Stored value i of a token of this team's KV head. */
static inline float cached_value(const decoder *d, const tile_source *source, uint32_t token, uint32_t i) {
    const ek_format *format = d->row->format;
    const uint32_t stored = ek_stored_values(format),
                   row = source->first + crew_member(source->shape) * d->row->bytes + token * source->stride;
    return ek_decode(format, source->memory + (row + i / stored * format->bytes), i % stored, d->params);
}

/* `float_q` is that of the set. */
static inline float widened_score(const matrix_key_side *keys, const ek_f32x4 *float_q, const tile_source *k,
                                  uint32_t token) {
    const row_sharing *sharing = &keys->schedule->keys.sharing;
    float score = 0.0f;
    for (uint32_t x = ek_lane() / QUERY_SET; x < QUERY_SET * sharing_slots(sharing); x += MATRIX_GROUPS) {
        const uint32_t slot = x / QUERY_SET, run = sharing_run(sharing, x, slot / sharing->row.length);
        score += ((const float *)float_q)[QUERY_SET * x + ek_lane() % QUERY_SET] *
                 cached_value(&keys->decoder.floats, k, token,
                              run_value(&sharing->row, run, slot % sharing->row.length));
    }
    sum_across_lanes(&score, 1, QUERY_SET, MATRIX_TEAM);
    return score;
}

/* The place of a lane's sum i in its record. */
static inline float *widened_sum(ek_f32x4 *record, uint32_t i) {
    return (float *)&record[i / 4 * MATRIX_GROUPS + ek_lane() / QUERY_SET] + i % 4;
}

static inline void widened_add(const matrix_value_side *values, const tile_source *source, uint32_t token,
                               float kept, float weight, ek_f32x4 *record) {
    const value_schedule *v = &values->schedule->values;
    const uint32_t length = v->sharing.row.length;
    for (uint32_t i = 0; weight != 0.0f && i < sharing_slots(&v->sharing); i++) {
        const uint32_t value =
            values_owner(v, sharing_run(&v->sharing, ek_lane() / QUERY_SET, i / length), i % length);
        *widened_sum(record, i) = *widened_sum(record, i) * kept +
                                  weight * cached_value(&values->decoder.floats, source, token, value);
    }
}

/* Replaces the record of the lane's row, and the state of its softmax, which then holds the team's total.
 * `queue` is at the team's first tile. */
static inline void matrix_attend_widened(const matrix_key_side *keys, const matrix_value_side *values,
                                         const ek_f32x4 *float_q, const tile_source *k, const tile_source *v,
                                         const tile_queue *queue, softmax_row *row, ek_f32x4 *record) {
    row->reference = NO_LOGIT;
    row->total = 0.0f;
    row->range = FLOAT_WEIGHTS;
    for (uint32_t i = 0; i < sharing_slots(&values->schedule->values.sharing); i++)
        *widened_sum(record, i) = 0.0f;
    for (uint32_t tile = queue->unscanned; tile < queue->n_tiles; tile += queue->step) {
        for (uint32_t token = tile * queue->tokens; token < min_u32((tile + 1) * queue->tokens, queue->end);
             token++) {
            const ek_f16 entry = softmax_entry(row, queue, token);
            if (!ek_team_any(token < row->end && entry.bits != MASK_HIDDEN)) continue;
            float logit = widened_score(keys, float_q, k, token);
            if (queue->rules->logit_softcap != 0.0f) logit = capped_logit(queue->rules, logit);
            logit = softmax_logit(row, queue, token, entry, logit);
            const float kept = softmax_move(row, &logit, 1);
            widened_add(values, v, token, kept, softmax_weight(row, logit), record);
        }
    }
}

#endif

/* Split-K for a softmax: the partial result over some of the tokens, and how partial results merge.
 *
 * A partial result is stored as a *record*: the weighted sum of values, padded to whole vectors, and then one
 * vector with the running maximum of the logits and the total of the weights. Logits are in base 2. */
#ifndef EK_TILE_REDUCE_PARTIALS_H
#define EK_TILE_REDUCE_PARTIALS_H

#include "tile/common.h"

#define LOG2_E 1.44269504f
#define LN_2 0.693147181f
/* Stand-ins for minus infinity, which a target may assume never occurs. NO_LOGIT is the running maximum
 * before any token, and HIDDEN_LOGIT has the weight 0 even relative to that. */
#define NO_LOGIT (-1e38f)
#define HIDDEN_LOGIT (-2e38f)

enum { PARTIALS_BATCH = 4 };

/* Four of a record's sums, with its softmax's state. */
typedef struct {
    ek_f32x4 sum;
    float running_max, total;
} partial;

static inline uint32_t record_vectors(uint32_t values) {
    return ceil_div_u32(values, 4) + 1;
}

/* Merges vector `column` of the records first, first + step, ... below `count`, which lie `stride` vectors
 * apart. A batch of them is loaded before any is used, so that their latencies overlap. */
static inline partial partials_combine(const ek_f32x4 *records, uint32_t values, uint32_t stride,
                                       uint32_t column, uint32_t first, uint32_t step, uint32_t count) {
    partial all = {{0}, NO_LOGIT, 0.0f};
    for (; first < count; first += PARTIALS_BATCH * step) {
        partial parts[PARTIALS_BATCH];
        float running_max = all.running_max;
        EK_UNROLL for (uint32_t i = 0; i < PARTIALS_BATCH; i++) {
            const ek_f32x4 *record = records + min_u32(first + i * step, count - 1) * stride;
            const ek_f32x2 tail = *(const ek_f32x2 *)&record[record_vectors(values) - 1];
            parts[i] = (partial){record[column], first + i * step < count ? tail[0] : HIDDEN_LOGIT, tail[1]};
            running_max = fmaxf(running_max, parts[i].running_max);
        }
        const float kept = ek_native_exp2(all.running_max - running_max);
        all = (partial){all.sum * kept, running_max, all.total * kept};
        EK_UNROLL for (uint32_t i = 0; i < PARTIALS_BATCH; i++) {
            const float weight = ek_native_exp2(parts[i].running_max - running_max);
            all.sum += parts[i].sum * weight;
            all.total += parts[i].total * weight;
        }
    }
    return all;
}

/* The same for a lone lane, which weighs each record once for all of `columns` vectors. Their sums go to
 * `sums`, and those of the result are 1. */
static inline partial partials_combine_alone(const ek_f32x4 *records, uint32_t values, uint32_t first_column,
                                             uint32_t columns, uint32_t count, ek_f32x4 *sums) {
    const uint32_t stride = record_vectors(values);
    partial all = {{1.0f, 1.0f, 1.0f, 1.0f}, NO_LOGIT, 0.0f};
    for (uint32_t i = 0; i < count; i++)
        all.running_max = fmaxf(all.running_max, ((const float *)&records[(i + 1) * stride - 1])[0]);
    for (uint32_t column = 0; column < columns; column++)
        sums[column] = (ek_f32x4){0};
    for (uint32_t i = 0; i < count; i++) {
        const ek_f32x2 tail = *(const ek_f32x2 *)&records[(i + 1) * stride - 1];
        const float weight = ek_native_exp2(tail[0] - all.running_max);
        all.total += tail[1] * weight;
        for (uint32_t column = 0; column < columns; column++)
            sums[column] += records[i * stride + first_column + column] * weight;
    }
    return all;
}

static inline void record_set_softmax(ek_f32x4 *record, uint32_t values, float running_max, float total) {
    *(ek_f32x2 *)&record[record_vectors(values) - 1] = (ek_f32x2){running_max, total};
}

#endif

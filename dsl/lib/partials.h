/* Attention over a part of the tokens, and how parts combine. Logits are in base 2.
 *
 * A part's *record* is its weighted sum of values, padded to whole vectors, and then one vector that holds
 * the logit that the weights are relative to, and their total. */
#ifndef EK_LIB_PARTIALS_H
#define EK_LIB_PARTIALS_H

#include "lib/common.h"

#include <ek_experimental.h>

#define LOG2_E 1.44269504f
#define LN_2 0.693147181f
/* Stand-ins for minus infinity, which a target may assume away: the reference of a part that has seen
 * nothing, and a logit whose weight is 0 even relative to that. */
#define NO_LOGIT (-1e38f)
#define HIDDEN_LOGIT (-2e38f)

enum { PARTIALS_BATCH = 4 };

/* Four of a record's values. */
typedef struct {
    ek_f32x4 sum;
    float reference, total;
} partial;

static inline uint32_t record_vectors(uint32_t values) {
    return ceil_div_u32(values, 4) + 1;
}

/* Vector `column` of records first, first + step, ... below `count`, which lie `stride` vectors apart.
 * A batch is loaded before any of it is used, so that it costs one trip to memory. */
static inline partial partials_combine(const ek_f32x4 *records, uint32_t values, uint32_t stride,
                                       uint32_t column, uint32_t first, uint32_t step, uint32_t count) {
    partial all = {{0}, NO_LOGIT, 0.0f};
    for (; first < count; first += PARTIALS_BATCH * step) {
        partial parts[PARTIALS_BATCH];
        float reference = all.reference;
        EK_UNROLL for (uint32_t i = 0; i < PARTIALS_BATCH; i++) {
            const ek_f32x4 *record = records + min_u32(first + i * step, count - 1) * stride;
            const ek_f32x2 tail = *(const ek_f32x2 *)&record[record_vectors(values) - 1];
            parts[i] = (partial){record[column], first + i * step < count ? tail[0] : HIDDEN_LOGIT, tail[1]};
            reference = fmaxf(reference, parts[i].reference);
        }
        const float kept = ek_native_exp2(all.reference - reference);
        all = (partial){all.sum * kept, reference, all.total * kept};
        EK_UNROLL for (uint32_t i = 0; i < PARTIALS_BATCH; i++) {
            const float weight = ek_native_exp2(parts[i].reference - reference);
            all.sum += parts[i].sum * weight;
            all.total += parts[i].total * weight;
        }
    }
    return all;
}

static inline void record_set_tail(ek_f32x4 *record, uint32_t values, float reference, float total) {
    *(ek_f32x2 *)&record[record_vectors(values) - 1] = (ek_f32x2){reference, total};
}

#endif

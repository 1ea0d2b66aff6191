/* The online softmax of one row, spread over the lanes of a team that have the same lane % 4.
 *
 * Weights are relative to a running maximum, which those lanes share. It is raised lazily, only when some
 * logit exceeds it by a margin, so that most tiles cost one vote and no rescaling. Each lane keeps its own
 * total until the end. */
#ifndef EK_TILE_REDUCE_SOFTMAX_H
#define EK_TILE_REDUCE_SOFTMAX_H

#include "tile/reduce/partials.h"

/* The base-2 logarithm of a row's largest weight: just after the running maximum was raised, and at most. */
typedef struct {
    float fresh, most;
} softmax_range;

#define FLOAT_WEIGHTS ((softmax_range){0.0f, 8.0f})
/* Weights that go to the tensor cores use the top of binary16's range, which leaves most room for small ones.
 */
#define F16_WEIGHTS ((softmax_range){11.0f, 15.0f})

typedef struct {
    float running_max, total;
    softmax_range range;
} online_softmax;

static inline online_softmax softmax_start(softmax_range range) {
    return (online_softmax){NO_LOGIT, 0.0f, range};
}

static inline float largest_of(const float *x, uint32_t count) {
    float largest = x[0];
    EK_UNROLL for (uint32_t i = 1; i < count; i++) {
        largest = fmaxf(largest, x[i]);
    }
    return largest;
}

/* Whether this lane's logits exceed the running maximum by more than the margin. */
static inline bool softmax_needs_rescale(const online_softmax *softmax, const float *logits, uint32_t count) {
    return largest_of(logits, count) > softmax->running_max + softmax->range.most;
}

/* Raises the running maximum to the largest `logit` of the row's lanes, which differ only in the bits from
 * `first` up to but excluding `end`. Returns the factor by which accumulators must be rescaled. */
static inline float softmax_raise_among(online_softmax *softmax, float logit, uint32_t first, uint32_t end) {
    float largest = fmaxf(logit - softmax->range.fresh, softmax->running_max);
    EK_UNROLL for (uint32_t bit = first; bit < end; bit *= 2) {
        largest = fmaxf(largest, ek_shuffle_xor_f32(largest, bit));
    }
    const float factor = ek_native_exp2(softmax->running_max - largest);
    softmax->running_max = largest;
    softmax->total *= factor;
    return factor;
}

static inline float softmax_raise_max(online_softmax *softmax, const float *logits, uint32_t count) {
    return softmax_raise_among(softmax, largest_of(logits, count), QUAD, ek_team_width());
}

static inline float softmax_weight(online_softmax *softmax, float logit) {
    const float weight = ek_native_exp2(logit - softmax->running_max);
    softmax->total += weight;
    return weight;
}

/* Adds up the totals of the row's lanes. `counts` is false in a lane whose tokens duplicate another's. */
static inline float softmax_team_total(const online_softmax *softmax, bool counts) {
    float total = counts ? softmax->total : 0.0f;
    EK_UNROLL for (uint32_t bit = QUAD; bit < ek_team_width(); bit *= 2) {
        total += ek_shuffle_xor_f32(total, bit);
    }
    return total;
}

#endif

/* The online softmax of one query row, spread over the lanes of a team that have the same lane % 4.
 *
 * Weights are relative to a reference logit, which all those lanes share. It moves only when some logit
 * exceeds it by a margin, so that most tiles cost one vote and no rescaling. Totals stay with their lanes
 * until the end. */
#ifndef EK_LIB_SOFTMAX_H
#define EK_LIB_SOFTMAX_H

#include "lib/masking.h"

/* Base-2 logarithms of a row's largest weight: just after the reference has moved, and before it moves again.
 */
typedef struct {
    float fresh, most;
} softmax_range;

#define FLOAT_WEIGHTS ((softmax_range){0.0f, 8.0f})
/* The top of binary16's range, which leaves the most room for small weights. */
#define HALF_WEIGHTS ((softmax_range){11.0f, 15.0f})

typedef struct {
    const ek_f16 *mask;
    uint32_t end; /* of the tokens that it may see */
    float slope;
    float reference, total;
    softmax_range range;
} softmax_row;

static inline softmax_row softmax_row_of(const logit_rules *rules, const ek_f16 *mask,
                                         const query_layout *queries, query_row row, softmax_range range) {
    return (softmax_row){mask_row(rules, mask, row.position),
                         tokens_before(rules, row.position),
                         mask_slope(rules, row.head, query_heads(queries)),
                         NO_LOGIT,
                         0.0f,
                         range};
}

/* A token's mask entry. It is asked for before the scores are, to be there in time. */
static inline ek_f16 softmax_entry(const softmax_row *row, const tile_queue *queue, uint32_t token) {
    return queue->masked ? row->mask[min_u32(token, queue->end - 1)] : (ek_f16){0};
}

static inline float softmax_logit(const softmax_row *row, const tile_queue *queue, uint32_t token,
                                  ek_f16 entry, float product) {
    const float logit = queue->masked ? product + row->slope * ek_f16_to_f32(entry) : product;
    return token < row->end && entry.bits != MASK_HIDDEN ? logit : HIDDEN_LOGIT;
}

static inline float largest_of(const float *x, uint32_t count) {
    float largest = x[0];
    EK_UNROLL for (uint32_t i = 1; i < count; i++) {
        largest = fmaxf(largest, x[i]);
    }
    return largest;
}

/* Whether this lane needs the reference to move. */
static inline bool softmax_outgrown(const softmax_row *row, const float *logits, uint32_t count) {
    return largest_of(logits, count) > row->reference + row->range.most;
}

/* Moves the reference up to the row's largest logit, and gives the factor for what has been summed so far. */
static inline float softmax_move(softmax_row *row, const float *logits, uint32_t count) {
    float largest = fmaxf(largest_of(logits, count) - row->range.fresh, row->reference);
    EK_UNROLL for (uint32_t bit = QUERY_SET; bit < ek_team_width(); bit *= 2) {
        largest = fmaxf(largest, ek_shuffle_xor_f32(largest, bit));
    }
    const float factor = ek_native_exp2(row->reference - largest);
    row->reference = largest;
    row->total *= factor;
    return factor;
}

static inline float softmax_weight(softmax_row *row, float logit) {
    const float weight = ek_native_exp2(logit - row->reference);
    row->total += weight;
    return weight;
}

/* `counts` is false in a lane that has only repeated another's tokens. */
static inline float softmax_team_total(const softmax_row *row, bool counts) {
    float total = counts ? row->total : 0.0f;
    EK_UNROLL for (uint32_t bit = QUERY_SET; bit < ek_team_width(); bit *= 2) {
        total += ek_shuffle_xor_f32(total, bit);
    }
    return total;
}

#endif

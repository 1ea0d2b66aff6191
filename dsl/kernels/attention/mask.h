/* Which tokens a query sees, and how a score becomes a logit: the scale, the soft cap, the mask and ALiBi. */
#ifndef EK_KERNELS_ATTENTION_MASK_H
#define EK_KERNELS_ATTENTION_MASK_H

#include "tile/reduce/partials.h"
#include "tile/rows/queries.h"
#include "tile/transform/functions.h"

enum {
    MASK_HIDDEN = 0xfc00, /* minus infinity */
    MASK_VECTOR = 8,      /* entries in an ek_u32x4 */
};

typedef struct {
    uint32_t n_tokens;
    int32_t first_end;                                /* position p sees the tokens below first_end + p */
    uint32_t mask_position_stride, mask_batch_stride; /* in entries */
    float scale, max_bias, logit_softcap;
} logit_rules;

static inline uint32_t tokens_before(const logit_rules *rules, uint32_t position) {
    const int32_t end = rules->first_end + (int32_t)position;
    return end < 0 ? 0 : min_u32((uint32_t)end, rules->n_tokens);
}

/* Shortens the rules to the length of this workgroup's sequence, if the cache is paged. The positions keep
 * their distance from its end. */
static inline void rules_take_length(logit_rules *rules, const page_layout *pages) {
    if (!pages->page_tokens) return;
    const uint32_t length = pages_length(pages, ek_group_id(2), rules->n_tokens);
    rules->first_end -= (int32_t)(rules->n_tokens - length);
    rules->n_tokens = length;
}

static inline uint32_t mask_row_start(const logit_rules *rules, uint32_t position) {
    return ek_group_id(2) * rules->mask_batch_stride + position * rules->mask_position_stride;
}

static inline const ek_f16 *mask_row(const logit_rules *rules, const ek_f16 *mask, uint32_t position) {
    return mask + mask_row_start(rules, position);
}

/* The factor for the queries that turns their scores into base-2 logits or, with a soft cap, into the
 * argument of capped_logit. */
static inline float query_factor(const logit_rules *rules) {
    return rules->scale * (rules->logit_softcap != 0.0f ? 1.0f / rules->logit_softcap : LOG2_E);
}

/* Applies the soft cap, which must not be 0. */
static inline float capped_logit(const logit_rules *rules, float product) {
    return rules->logit_softcap * LOG2_E * tanhf(product);
}

/* ALiBi's slope for a head, in base 2: the factor for its mask entries. */
static inline float mask_slope(const logit_rules *rules, uint32_t head, uint32_t n_heads) {
    return LOG2_E * alibi_slope(rules->max_bias, head, n_heads);
}

/* ---- In plans */

static inline logit_rules plan_logit_rules(const cache_counts *n, const ek_f16 *mask, ek_int position_stride,
                                           ek_int batch_stride, float scale, float max_bias,
                                           float logit_softcap, ek_int causal, ek_int q_pos_base,
                                           bool paged) {
    position_stride = plan_stride("mask", "position", ek_or_default(position_stride, 2 * n->n_tokens), 2);
    batch_stride =
        plan_stride("mask", "batch", ek_or_default(batch_stride, n->n_positions * position_stride), 2);
    if (ek_given(mask))
        ek_extent(mask, strided_extent(n->n_batch, batch_stride,
                                       strided_extent(n->n_positions, position_stride, 2 * n->n_tokens)));
    const ek_int given = paged ? n->n_tokens - n->n_positions : ek_or_default(q_pos_base, 0),
                 base = max_int(-n->n_positions, min_int(given, n->n_tokens));
    return (logit_rules){(uint32_t)n->n_tokens,
                         (int32_t)(ek_or_default(causal, 0) ? base + 1 : n->n_tokens),
                         kernel_stride(n->n_positions, position_stride / 2),
                         kernel_stride(n->n_batch, batch_stride / 2),
                         scale,
                         ek_or_default(max_bias, 0.0f),
                         ek_or_default(logit_softcap, 0.0f)};
}

#endif

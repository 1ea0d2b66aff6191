/* What the two GPU schedules share: the state of a lane's query rows, and the way from its scores to logits.
 * A lane's scores are in the order of keys_score's results. */
#ifndef EK_KERNELS_ATTENTION_LOGITS_H
#define EK_KERNELS_ATTENTION_LOGITS_H

#include "kernels/attention/queue.h"
#include "tile/product/qk_fma.h"
#include "tile/reduce/softmax.h"

/* An instance's constants. */
typedef struct {
    const ek_format *k_format, *v_format;
    uint32_t k_head_dim, v_head_dim, tile_rows;
    ek_basis q_basis;
    uint32_t page_tokens;
    element_type q_type; /* also that of the output */
    ek_precision precision;
} attention_shape;

typedef struct {
    const ek_f16 *mask; /* its row of the mask */
    uint32_t end;       /* it sees no token from here on */
    float slope;        /* what a mask entry is multiplied by */
    online_softmax softmax;
} softmax_row;

static inline softmax_row softmax_row_of(const logit_rules *rules, const ek_f16 *mask,
                                         const query_layout *queries, query_row row, softmax_range range) {
    return (softmax_row){mask_row(rules, mask, row.position), tokens_before(rules, row.position),
                         mask_slope(rules, row.head, query_heads(queries)), softmax_start(range)};
}

/* Loads a token's mask entry. Callers do so before they compute the scores, to hide the latency. */
static inline ek_f16 softmax_entry(const softmax_row *row, const tile_queue *queue, uint32_t token) {
    return queue->masked ? row->mask[min_u32(token, queue->end - 1)] : (ek_f16){0};
}

static inline float masked_logit(const softmax_row *row, bool masked, ek_f16 entry, float product) {
    const float logit = masked ? product + row->slope * ek_f16_to_f32(entry) : product;
    return entry.bits != MASK_HIDDEN ? logit : HIDDEN_LOGIT;
}

static inline float softmax_logit(const softmax_row *row, const tile_queue *queue, uint32_t token,
                                  ek_f16 entry, float product) {
    const float logit = masked_logit(row, queue->masked, entry, product);
    return token < row->end ? logit : HIDDEN_LOGIT;
}

static inline void attend_rows(const logit_rules *rules, const ek_f16 *mask, const query_layout *queries,
                               uint32_t tile_rows, softmax_range range, softmax_row *rows) {
    EK_UNROLL for (uint32_t quad = 0; quad < tile_rows / QUAD; quad++) {
        const query_row row =
            query_row_of(queries, tile_rows, team_kv_head(queries), QUAD * quad + ek_lane() % QUAD);
        rows[quad] = softmax_row_of(rules, mask, queries, row, range);
    }
}

static inline void attend_entries(const key_schedule *k, const tile_queue *queue, queued_tile tile,
                                  const softmax_row *rows, ek_f16 *entries) {
    const uint32_t count = keys_scores(k, queue->tokens);
    if (tile.unmasked) return;
    EK_UNROLL for (uint32_t i = 0; i < k->quads * count; i++) {
        entries[i] = softmax_entry(&rows[i / count], queue,
                                   tile.index * queue->tokens + keys_token(k, queue->tokens, i % count));
    }
}

/* Turns scores into logits. */
static inline void attend_logits(const key_schedule *k, const tile_queue *queue, queued_tile tile,
                                 const softmax_row *rows, const ek_f16 *entries, float *x) {
    const uint32_t count = keys_scores(k, queue->tokens);
    if (queue->rules->logit_softcap != 0.0f) {
        EK_UNROLL for (uint32_t i = 0; i < k->quads * count; i++) {
            x[i] = capped_logit(queue->rules, x[i]);
        }
    }
    if (tile.unmasked) return;
    EK_UNROLL for (uint32_t i = 0; i < k->quads * count; i++) {
        x[i] = softmax_logit(&rows[i / count], queue,
                             tile.index * queue->tokens + keys_token(k, queue->tokens, i % count), entries[i],
                             x[i]);
    }
}

#endif

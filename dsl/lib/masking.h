/* Which tokens a query sees, and what becomes of their scores before the softmax. */
#ifndef EK_LIB_MASKING_H
#define EK_LIB_MASKING_H

#include "lib/partials.h"
#include "lib/queries.h"

enum {
    MASK_HIDDEN = 0xfc00, /* minus infinity */
    MASK_SCAN_TILES = 16, /* the most that are tested in one trip to memory */
    MASK_SEEN = (1 << MASK_SCAN_TILES) - 1,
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

static inline const ek_f16 *mask_row(const logit_rules *rules, const ek_f16 *mask, uint32_t position) {
    return mask + (ek_group_id(2) * rules->mask_batch_stride + position * rules->mask_position_stride);
}

/* What to multiply the queries by, so that their products with keys are ready for capped_logit. */
static inline float query_factor(const logit_rules *rules) {
    return rules->scale * (rules->logit_softcap != 0.0f ? 1.0f / rules->logit_softcap : LOG2_E);
}

/* Only where logit_softcap is not 0. */
static inline float capped_logit(const logit_rules *rules, float product) {
    return rules->logit_softcap * LOG2_E * tanhf(product);
}

/* What a mask entry adds to a head's logit, for each unit. */
static inline float mask_slope(const logit_rules *rules, uint32_t head, uint32_t n_heads) {
    const uint32_t n = 1u << log2_u32(n_heads);
    const float steps = head < n ? (float)(head + 1) : (float)(head - n) + 0.5f;
    return LOG2_E * ek_native_exp2(-rules->max_bias * steps / (float)n);
}

/* ---- A team's tiles: every `step`th, less those that the mask hides from all of the workgroup's queries */

typedef struct {
    const logit_rules *rules;
    const ek_f16 *mask;
    bool masked;
    uint32_t tokens, step; /* in a tile; between the team's tiles */
    uint32_t batch;        /* of tiles in a scan: known at generation */
    uint32_t first_position, last_position;
    uint32_t end, n_tiles; /* no query sees a token from `end` on */
    uint32_t plain_tiles;  /* every query may see all of the tiles below this, but for the mask */
    uint32_t unscanned, scanned;
    uint32_t found; /* bit i is for tile scanned + i * step: it is seen. Bit MASK_SCAN_TILES + i: it has
                       entries other than 0 */
} tile_queue;

typedef struct {
    uint32_t index; /* at least n_tiles if there is none */
    bool plain;     /* no token of it is hidden or biased for any query */
} queued_tile;

static inline tile_queue tile_queue_of(const logit_rules *rules, const ek_f16 *mask, bool masked,
                                       const query_layout *queries, uint32_t tile_rows, uint32_t tokens) {
    const uint32_t last = query_row_at(queries, tile_rows, tile_rows - 1).position,
                   end = tokens_before(rules, last);
    return (tile_queue){.rules = rules,
                        .mask = mask,
                        .masked = masked,
                        .tokens = tokens,
                        .batch = MASK_SCAN_TILES / 2,
                        .step = team_tile_step(queries),
                        .first_position = query_row_at(queries, tile_rows, 0).position,
                        .last_position = last,
                        .end = end,
                        .n_tiles = ceil_div_u32(end, tokens),
                        .plain_tiles =
                            tokens_before(rules, query_row_at(queries, tile_rows, 0).position) / tokens,
                        .unscanned = team_first_tile(queries)};
}

/* This lane's entries in the next batch of tiles. */
static inline void tile_queue_request(const tile_queue *queue, uint32_t position, ek_f16 *entries) {
    const ek_f16 *row = mask_row(queue->rules, queue->mask, position);
    EK_UNROLL for (uint32_t i = 0; i < queue->batch; i++) {
        if (i % 4 == 0 && queue->unscanned + i * queue->step >= queue->n_tiles) break;
        entries[i] =
            row[min_u32((queue->unscanned + i * queue->step) * queue->tokens + ek_lane() % queue->tokens,
                        queue->end - 1)];
    }
}

/* Takes in the next batch, given the entries of the first position. */
static inline void tile_queue_scan(tile_queue *queue, ek_f16 *entries) {
    uint32_t found = 0;
    for (uint32_t position = queue->first_position;; tile_queue_request(queue, ++position, entries)) {
        EK_UNROLL for (uint32_t i = 0; i < queue->batch; i++) {
            if (i % 4 == 0 && queue->unscanned + i * queue->step >= queue->n_tiles) break;
            found |= (entries[i].bits == 0             ? 1u
                      : entries[i].bits == MASK_HIDDEN ? 1u << MASK_SCAN_TILES
                                                       : 1u | 1u << MASK_SCAN_TILES)
                     << i;
        }
        if (position == queue->last_position) break;
    }
    /* Drivers know that the result of a shuffle from one lane is uniform, and so that the team stays
     * together. */
    queue->found = ek_shuffle_u32(ek_team_or_u32(found), 0);
    queue->scanned = queue->unscanned;
    queue->unscanned += queue->batch * queue->step;
}

/* Scans until a tile is seen, or none is left. It waits for memory, so call it once the copies are on their
 * way. */
static inline void tile_queue_refill(tile_queue *queue) {
    while (queue->masked && (queue->found & MASK_SEEN) == 0 && queue->unscanned < queue->n_tiles) {
        ek_f16 entries[MASK_SCAN_TILES];
        tile_queue_request(queue, queue->first_position, entries);
        tile_queue_scan(queue, entries);
    }
}

/* The next tile, whatever the mask says. A team starts with one, so as not to wait for memory twice. */
static inline queued_tile tile_queue_unscanned(tile_queue *queue) {
    const uint32_t index = queue->unscanned;
    queue->unscanned += queue->step;
    return (queued_tile){index, !queue->masked && index < queue->plain_tiles};
}

/* The same, for a team that has requested its first batch. */
static inline queued_tile tile_queue_first(tile_queue *queue, ek_f16 *entries) {
    if (!queue->masked) return tile_queue_unscanned(queue);
    tile_queue_scan(queue, entries);
    queue->found &= ~1u;
    return (queued_tile){queue->scanned,
                         !(queue->found >> MASK_SCAN_TILES & 1) && queue->scanned < queue->plain_tiles};
}

/* After tile_queue_refill. */
static inline queued_tile tile_queue_next(tile_queue *queue) {
    if (!queue->masked) return tile_queue_unscanned(queue);
    const uint32_t lowest = queue->found & (0 - queue->found) & MASK_SEEN;
    const uint32_t index = lowest ? queue->scanned + log2_u32(lowest) * queue->step : queue->n_tiles;
    queue->found -= lowest;
    return (queued_tile){index, !(queue->found & lowest << MASK_SCAN_TILES) && index < queue->plain_tiles};
}

/* ---- In plans */

static inline logit_rules plan_logit_rules(const cache_counts *n, const ek_f16 *mask, ek_int position_stride,
                                           ek_int batch_stride, float scale, float max_bias,
                                           float logit_softcap, ek_int causal, ek_int q_pos_base) {
    position_stride = plan_stride("mask", "position", ek_or_default(position_stride, 2 * n->n_tokens), 2);
    batch_stride =
        plan_stride("mask", "batch", ek_or_default(batch_stride, n->n_positions * position_stride), 2);
    if (ek_given(mask))
        ek_extent(mask, strided_extent(n->n_batch, batch_stride,
                                       strided_extent(n->n_positions, position_stride, 2 * n->n_tokens)));
    const ek_int base = max_int(-n->n_positions, min_int(ek_or_default(q_pos_base, 0), n->n_tokens));
    return (logit_rules){(uint32_t)n->n_tokens,
                         (int32_t)(ek_or_default(causal, 0) ? base + 1 : n->n_tokens),
                         kernel_stride(n->n_positions, position_stride / 2),
                         kernel_stride(n->n_batch, batch_stride / 2),
                         scale,
                         ek_or_default(max_bias, 0.0f),
                         ek_or_default(logit_softcap, 0.0f)};
}

#endif

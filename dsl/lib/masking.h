/* Which tokens a query sees, and what becomes of their scores before the softmax. */
#ifndef EK_LIB_MASKING_H
#define EK_LIB_MASKING_H

#include "lib/partials.h"
#include "lib/queries.h"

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
    uint32_t first_position, last_position;
    uint32_t end, n_tiles; /* no query sees a token from `end` on */
    uint32_t plain_tiles;  /* every query may see all of the tiles below this, but for the mask */
    uint32_t unscanned, scanned;
    /* The bit of the first lane that scanned a tile says that some query sees it, or that it has entries
     * other than 0. */
    uint32_t seen, biased;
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
                        .step = team_tile_step(queries),
                        .first_position = query_row_at(queries, tile_rows, 0).position,
                        .last_position = last,
                        .end = end,
                        .n_tiles = ceil_div_u32(end, tokens),
                        .plain_tiles =
                            tokens_before(rules, query_row_at(queries, tile_rows, 0).position) / tokens,
                        .unscanned = team_first_tile(queries)};
}

/* A scan tests a batch of tiles in one trip to memory, with this many lanes on each. */
static inline uint32_t tile_queue_lanes(const tile_queue *queue) {
    return ceil_div_u32(queue->tokens, MASK_VECTOR);
}

/* A scan needs only the AND and the OR of some entries, so two stand for them all. */
static inline uint32_t mask_summary(const ek_f16 *row, uint32_t first, uint32_t count, uint32_t end) {
    uint32_t any = 0, all = 0xffff;
    if (first >= end) return 0x10001u * MASK_HIDDEN;
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        const uint32_t entry = row[min_u32(first + i, end - 1)].bits;
        any |= entry;
        all &= entry;
    }
    return any | all << 16;
}

/* This lane's entries in the next batch. */
static inline ek_u32x4 tile_queue_request(const tile_queue *queue, uint32_t position) {
    const ek_f16 *row = mask_row(queue->rules, queue->mask, position);
    const uint32_t lanes = tile_queue_lanes(queue), count = queue->tokens / lanes;
    const uint32_t first =
        (queue->unscanned + ek_lane() / lanes * queue->step) * queue->tokens + ek_lane() % lanes * count;
    if (count == MASK_VECTOR && ek_misalignment(row) == 0 && first + count <= queue->end)
        return *(const ek_u32x4 *)(row + first);
    const uint32_t summary = mask_summary(row, first, count, queue->end);
    return (ek_u32x4){summary, summary, summary, summary};
}

/* The tiles of which any lane votes, each at the bit of its first lane. */
static inline uint32_t tile_queue_ballot(const tile_queue *queue, bool vote) {
    const uint32_t lanes = tile_queue_lanes(queue);
    uint32_t votes = ek_team_ballot(vote);
    EK_UNROLL for (uint32_t apart = 1; apart < lanes; apart *= 2) {
        votes |= votes >> apart;
    }
    return votes & ~0u / ((1u << lanes) - 1);
}

/* Takes in the next batch, given the entries of the first position. */
static inline void tile_queue_scan(tile_queue *queue, ek_u32x4 entries) {
    uint32_t seen = 0, biased = 0;
    for (uint32_t position = queue->first_position;; entries = tile_queue_request(queue, ++position)) {
        EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
            seen |= entries[i] ^ 0x10001u * MASK_HIDDEN;
            biased |= entries[i];
        }
        if (position == queue->last_position) break;
    }
    queue->seen = tile_queue_ballot(queue, seen != 0);
    queue->biased = tile_queue_ballot(queue, biased != 0);
    queue->scanned = queue->unscanned;
    queue->unscanned += ek_team_width() / tile_queue_lanes(queue) * queue->step;
}

/* Scans until a tile is seen, or none is left. It waits for memory, so call it once the copies are on their
 * way. */
static inline void tile_queue_refill(tile_queue *queue) {
    while (queue->masked && queue->seen == 0 && queue->unscanned < queue->n_tiles)
        tile_queue_scan(queue, tile_queue_request(queue, queue->first_position));
}

/* The next tile, whatever the mask says. A team starts with one, so as not to wait for memory twice. */
static inline queued_tile tile_queue_unscanned(tile_queue *queue) {
    const uint32_t index = queue->unscanned;
    queue->unscanned += queue->step;
    return (queued_tile){index, !queue->masked && index < queue->plain_tiles};
}

/* The same, for a team that has requested its first batch. */
static inline queued_tile tile_queue_first(tile_queue *queue, ek_u32x4 entries) {
    if (!queue->masked) return tile_queue_unscanned(queue);
    tile_queue_scan(queue, entries);
    queue->seen &= ~1u;
    return (queued_tile){queue->scanned, !(queue->biased & 1) && queue->scanned < queue->plain_tiles};
}

/* After tile_queue_refill. */
static inline queued_tile tile_queue_next(tile_queue *queue) {
    if (!queue->masked) return tile_queue_unscanned(queue);
    const uint32_t lowest = queue->seen & (0 - queue->seen);
    const uint32_t index =
        lowest ? queue->scanned + log2_u32(lowest) / tile_queue_lanes(queue) * queue->step : queue->n_tiles;
    queue->seen -= lowest;
    return (queued_tile){index, !(queue->biased & lowest) && index < queue->plain_tiles};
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

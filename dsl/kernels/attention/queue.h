/* The tiles of tokens that a team attends to: every `step`th one, except those that the mask hides from all
 * of the workgroup's queries. The team scans the mask for a batch of tiles at a time, and so skips hidden
 * ones without reading their keys. */
#ifndef EK_KERNELS_ATTENTION_QUEUE_H
#define EK_KERNELS_ATTENTION_QUEUE_H

#include "kernels/attention/mask.h"

typedef struct {
    const logit_rules *rules;
    const ek_f16 *mask;
    bool masked;
    uint32_t tokens, step; /* the tokens in a tile, and the tiles from one of this team's to the next */
    uint32_t first_position, last_position;
    uint32_t end, n_tiles;   /* no query sees a token from `end` on */
    uint32_t unmasked_tiles; /* the causal rule hides nothing in the tiles below this */
    uint32_t unscanned, scanned;
    /* The last scan's results. Each tile has the bit of the first lane that scanned it. `seen` says that some
     * query sees the tile, and `biased` that it has mask entries other than 0. */
    uint32_t seen, biased;
} tile_queue;

typedef struct {
    uint32_t index; /* at least n_tiles if no tile is left */
    bool unmasked;  /* no token of it is hidden or biased for any query */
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
                        .unmasked_tiles =
                            tokens_before(rules, query_row_at(queries, tile_rows, 0).position) / tokens,
                        .unscanned = team_first_tile(queries)};
}

/* The lanes that scan one tile. The team thus scans a batch of tiles with one load for each lane. */
static inline uint32_t tile_queue_lanes(const tile_queue *queue) {
    return ceil_div_u32(queue->tokens, MASK_VECTOR);
}

/* Reads mask entries one by one. A scan needs only their AND and their OR, so it gets those two in one word.
 */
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

/* Loads `count` entries of a row from `first` on, or else words with the same AND and OR. */
static inline ek_u32x4 mask_entries(const ek_f16 *row, uint32_t first, uint32_t count, uint32_t end) {
    if (count == MASK_VECTOR && ek_misalignment(row) == 0 && first + count <= end)
        return *(const ek_u32x4 *)(row + first);
    const uint32_t summary = mask_summary(row, first, count, end);
    return (ek_u32x4){summary, summary, summary, summary};
}

/* Sets bits of `seen` if some entry is not hidden, and bits of `biased` if some entry is not 0. */
static inline void mask_classify(ek_u32x4 entries, uint32_t *seen, uint32_t *biased) {
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
        *seen |= entries[i] ^ 0x10001u * MASK_HIDDEN;
        *biased |= entries[i];
    }
}

/* Loads this lane's mask entries in the next batch. */
static inline ek_u32x4 tile_queue_fetch(const tile_queue *queue, uint32_t position) {
    const ek_f16 *row = mask_row(queue->rules, queue->mask, position);
    const uint32_t lanes = tile_queue_lanes(queue), count = queue->tokens / lanes;
    const uint32_t first =
        (queue->unscanned + ek_lane() / lanes * queue->step) * queue->tokens + ek_lane() % lanes * count;
    return mask_entries(row, first, count, queue->end);
}

/* A ballot by tiles: sets the bit of a tile's first lane if any of its lanes votes. */
static inline uint32_t tile_queue_ballot(const tile_queue *queue, bool vote) {
    const uint32_t lanes = tile_queue_lanes(queue);
    uint32_t votes = ek_team_ballot(vote);
    EK_UNROLL for (uint32_t apart = 1; apart < lanes; apart *= 2) {
        votes |= votes >> apart;
    }
    return votes & ~0u / ((1u << lanes) - 1);
}

/* Scans the next batch, for every position. `entries` are those of the first position, already loaded. */
static inline void tile_queue_scan(tile_queue *queue, ek_u32x4 entries) {
    uint32_t seen = 0, biased = 0;
    for (uint32_t position = queue->first_position;; entries = tile_queue_fetch(queue, ++position)) {
        mask_classify(entries, &seen, &biased);
        if (position == queue->last_position) break;
    }
    queue->seen = tile_queue_ballot(queue, seen != 0);
    queue->biased = tile_queue_ballot(queue, biased != 0);
    queue->scanned = queue->unscanned;
    queue->unscanned += ek_team_width() / tile_queue_lanes(queue) * queue->step;
}

/* Scans until it finds a visible tile, or none is left. It waits for memory, so start the copies first. */
static inline void tile_queue_refill(tile_queue *queue) {
    while (queue->masked && queue->seen == 0 && queue->unscanned < queue->n_tiles)
        tile_queue_scan(queue, tile_queue_fetch(queue, queue->first_position));
}

/* Takes the next tile without looking at the mask. A team starts with such a tile, so that it does not wait
 * for the mask before it can load any keys. */
static inline queued_tile tile_queue_unscanned(tile_queue *queue) {
    const uint32_t index = queue->unscanned;
    queue->unscanned += queue->step;
    return (queued_tile){index, !queue->masked && index < queue->unmasked_tiles};
}

/* Takes the first tile, seen or not, for a team that has already fetched its first batch of `entries`. */
static inline queued_tile tile_queue_first(tile_queue *queue, ek_u32x4 entries) {
    if (!queue->masked) return tile_queue_unscanned(queue);
    tile_queue_scan(queue, entries);
    queue->seen &= ~1u;
    return (queued_tile){queue->scanned, !(queue->biased & 1) && queue->scanned < queue->unmasked_tiles};
}

/* Takes the next visible tile. Call tile_queue_refill first. */
static inline queued_tile tile_queue_next(tile_queue *queue) {
    if (!queue->masked) return tile_queue_unscanned(queue);
    const uint32_t lowest = queue->seen & (0 - queue->seen);
    const uint32_t index =
        lowest ? queue->scanned + log2_u32(lowest) / tile_queue_lanes(queue) * queue->step : queue->n_tiles;
    queue->seen -= lowest;
    return (queued_tile){index, !(queue->biased & lowest) && index < queue->unmasked_tiles};
}

#endif

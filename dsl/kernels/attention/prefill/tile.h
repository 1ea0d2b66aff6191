/* What a team of prefill attention does with one decoded tile: Q K^T, the online softmax, and P V. */
#ifndef EK_KERNELS_ATTENTION_PREFILL_TILE_H
#define EK_KERNELS_ATTENTION_PREFILL_TILE_H

#include "kernels/attention/prefill/outputs.h"

/* Starts Q K^T with the queries' parts from `first_part` to `last_part`. The leading one, 0, begins the sums.
 */
static inline void prefill_score(const prefill_state *p, uint32_t stage, uint32_t first_part,
                                 uint32_t last_part, ek_f32x4 *scores) {
    const prefill_schedule *s = p->work.schedule;
    const bool warpgroups = s->given.warpgroups;
    const uint8_t *keys =
        halves_stage(&p->k, stage) + prefill_first_step(s) / LINE_STEPS * halves_panel_bytes(&s->k);
    const uint32_t at_once = warpgroups && s->held ? s->steps : LINE_STEPS;
    EK_UNROLL for (uint32_t first = 0; first < s->steps; first += at_once) {
        EK_UNROLL for (uint32_t part = first_part; part <= last_part; part++) {
            const uint32_t steps = min_u32(at_once, s->steps - first);
            ek_u32x4 a[steps];
            EK_UNROLL for (uint32_t i = 0; i < steps; i++) {
                a[i] = query_operand(s, &p->queries, part, first + i);
            }
            /* Operands from scratch take turns in two sets of registers. */
            if (!s->held && first + part > 0) halves_wait(warpgroups, scores, s->tokens, 0);
            halves_dot(&s->k, warpgroups, scores, first + part > 0, a, first, steps, keys);
            if (s->k.trailing && part == 0)
                halves_dot(&s->k, warpgroups, scores, true, a, first, steps, keys + halves_tile_bytes(&s->k));
        }
    }
}

/* Starts P V. */
static inline void prefill_mix(const prefill_state *p, uint32_t stage, const ek_u32x4 *weights) {
    const prefill_schedule *s = p->work.schedule;
    halves_mix(&s->v, s->given.warpgroups, p->sums, weights, prefill_first_column(s), s->columns,
               halves_stage(prefill_values(p), stage));
}

/* Turns products into logits. x[half][i] belongs to the tile's token 8 * (i / 2) + 2t + i % 2. */
static inline void prefill_logits(const prefill_state *p, queued_tile tile, uint32_t half, float *x) {
    const uint32_t tokens = p->work.schedule->tokens, count = tokens / QUAD;
    const uint32_t first = tile.index * tokens + 2 * (ek_lane() % QUAD);
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        x[i] *= half ? p->queries.gain[1] : p->queries.gain[0];
    }
    if (p->rules->logit_softcap != 0.0f) {
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            x[i] = capped_logit(p->rules, x[i]);
        }
    }
    if (tile.unmasked) return;
    const softmax_row row = prefill_softmax_row(p, prefill_lane_row(p->work.schedule, half));
    /* The bound changes nothing, but shows a driver that the entries' offsets cannot wrap. */
    const ek_f16 *entries = p->mask + min_u32((uint32_t)(row.mask - p->mask) + first, INT32_MAX - 2 * tokens);
    const uint32_t visible = row.end - min_u32(row.end, first);
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        const uint32_t later = i / 2 * MMA_COLUMNS + i % 2;
        const ek_f16 entry = later >= visible ? (ek_f16){MASK_HIDDEN}
                             : p->masked      ? entries[later]
                                              : (ek_f16){0};
        x[i] = masked_logit(&row, p->masked, entry, x[i]);
    }
}

/* A tile's logits for one of the lane's rows are `gain` times `x`. */
typedef struct {
    float x[PREFILL_MOST_TOKENS / QUAD], gain, largest;
} row_logits;

static inline void prefill_sort_scores(const prefill_schedule *s, const ek_f32x4 *scores, row_logits *rows) {
    EK_UNROLL for (uint32_t i = 0; i < s->tokens / 2; i++) {
        rows[i % 4 / 2].x[i / 4 * 2 + i % 2] = scores[i / 4][i % 4];
    }
}

static inline void prefill_find_logits(const prefill_state *p, queued_tile tile, row_logits *rows) {
    const uint32_t count = p->work.schedule->tokens / QUAD;
    /* In a plain tile the gain waits, to be fused with the subtraction of the running maximum. */
    const bool plain = tile.unmasked && p->rules->logit_softcap == 0.0f;
    if (!plain) {
        /* The rows swap places twice, in a loop that drivers cannot unroll, which saves code and registers.
         */
        for (uint32_t half = 0; half < ek_team_uniform_u32(in_a_register(2)); half++) {
            prefill_logits(p, tile, half, rows[0].x);
            EK_UNROLL for (uint32_t i = 0; i < count; i++) {
                const float first = rows[0].x[i];
                rows[0].x[i] = rows[1].x[i];
                rows[1].x[i] = first;
            }
        }
    }
    EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
        rows[half].gain = plain ? p->queries.gain[half] : 1.0f;
        rows[half].largest = largest_of(rows[half].x, count) * rows[half].gain;
    }
}

/* The online softmax of a tile. It turns `x` into weights, and waits for P V only if it must rescale the
 * sums. */
static inline void prefill_weigh(prefill_state *p, queued_tile tile, row_logits *rows) {
    const prefill_schedule *s = p->work.schedule;
    prefill_find_logits(p, tile, rows);
    if (ek_team_any(softmax_needs_rescale(&p->softmax[0], &rows[0].largest, 1) |
                    softmax_needs_rescale(&p->softmax[1], &rows[1].largest, 1))) {
        const float upper = softmax_raise_among(&p->softmax[0], rows[0].largest, 1, QUAD),
                    lower = softmax_raise_among(&p->softmax[1], rows[1].largest, 1, QUAD);
        halves_wait(s->given.warpgroups && s->held, p->sums, s->columns, 0);
        EK_UNROLL for (uint32_t j = 0; j < s->columns / MMA_COLUMNS; j++) {
            p->sums[j] *= (ek_f32x4){upper, upper, lower, lower};
        }
    }
    EK_UNROLL for (uint32_t i = 0; i < s->tokens / 2; i++) {
        row_logits *row = &rows[i % 2];
        row->x[i / 2] = softmax_weight(&p->softmax[i % 2], row->x[i / 2] * row->gain);
    }
}

/* The weights as the A operands of P V. */
static inline void prefill_pack(const prefill_schedule *s, const row_logits *rows, ek_u32x4 *weights) {
    EK_UNROLL for (uint32_t i = 0; i < s->tokens / QUAD; i++) {
        weights[i / 4][i % 4] = ek_pack_halves(rows[i % 2].x[i / 2 * 2], rows[i % 2].x[i / 2 * 2 + 1]);
    }
}

static inline void prefill_clear(prefill_state *p) {
    const prefill_schedule *s = p->work.schedule;
    EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
        p->softmax[half] = softmax_start(F16_WEIGHTS);
    }
    EK_UNROLL for (uint32_t j = 0; j < s->columns / MMA_COLUMNS; j++) {
        p->sums[j] = splat_f32x4(0.0f);
    }
}

#endif

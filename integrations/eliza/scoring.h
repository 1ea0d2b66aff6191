/* One workgroup's scores: a query against one token, or against a few in a row.
 *
 * The grid is the host's and has up to a million workgroups, so a GPU is bound by how fast it can start them.
 * What counts is that each is small and brief. A lane keeps one run's share of the query in registers, lanes
 * with the same run take different tokens, and the runs' sums meet in shared memory. */
#ifndef EK_ELIZA_SCORING_H
#define EK_ELIZA_SCORING_H

#include "eliza/reading.h"

enum {
    SCORE_LANES = METAL_LANES,
    FOLDED_RUNS = 8, /* of a row, where a workgroup has several; a lone row has one for each lane */
    SCORE_TILE = 16, /* the tokens whose loads are in flight together */
};

/* The tokens of a workgroup, and a bound on them that is known when the pipeline is made. */
typedef struct {
    uint32_t tokens, longest;
} token_fold;

static inline token_fold fixed_fold(uint32_t tokens) {
    return (token_fold){tokens, tokens};
}

static inline token_fold pushed_fold(uint32_t tokens) {
    return (token_fold){min_u32(tokens, LONGEST_PUSHED_FOLD), LONGEST_PUSHED_FOLD};
}

typedef struct {
    const ek_format *format;
    const void *params;
    ek_basis q_basis;
    const float *q;
    bool q_aligned; /* to 16 bytes */
    cache_rows keys;
    float *scores; /* of token 0 */
    token_fold fold;
    uint32_t group, n_tokens; /* this workgroup's place along the tokens, and their number */
} score_task;

/* A lane's share of the query. */
typedef struct {
    float weighted[RUN_MAX_LENGTH]; /* by slot, with the weights of term 0 */
    float totals[EK_MAX_TERMS];     /* its product with each term's weights */
} query_slice;

/* Whether every run has the same values as the first, but for a multiple of 4 that is added to them all. */
static inline bool runs_are_quads(const row_runs *row) {
    bool alike = true;
    EK_UNROLL for (uint32_t i = 0; i < row->values; i++) {
        const uint32_t first = run_value(row, i / row->length, 0);
        alike =
            alike && first % 4 == 0 &&
            run_value(row, i / row->length, i % row->length) == first + run_value(row, 0, i % row->length);
    }
    return alike;
}

static inline query_slice slice_query(const row_runs *row, uint32_t run, const float *stored, bool aligned) {
    const bool by_quads = aligned && runs_are_quads(row);
    query_slice slice = {.totals = {EMPTY_SUM, EMPTY_SUM, EMPTY_SUM}};
    EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
        const uint32_t within = run_value(row, 0, slot);
        const ek_f32x4 quad =
            by_quads ? ((const ek_f32x4 *)(stored + run_value(row, run, 0)))[within / 4] : splat_f32x4(0.0f);
        const float x = by_quads ? quad[within % 4] : stored[run_value(row, run, slot)];
        slice.weighted[slot] = x * lane_weight(row, 0, run, slot);
        EK_UNROLL for (uint32_t term = 0; term < row->terms; term++) {
            slice.totals[term] += x * lane_weight(row, term, run, slot);
        }
    }
    return slice;
}

/* Ends with a barrier, unless the query is in the stored basis already. */
static inline query_slice take_query(const score_task *task, const row_runs *row, uint32_t run) {
    if (task->q_basis == EK_STORED) return slice_query(row, run, task->q, task->q_aligned);
    EK_SHARED float query[basis_floats(task->format, HEAD_DIM)];
    EK_UNROLL for (uint32_t first = 0; first < HEAD_DIM; first += SCORE_LANES) {
        query[first + ek_local_id()] = task->q[first + ek_local_id()];
    }
    change_basis(task->format, task->params, EK_STORED, query);
    return slice_query(row, run, query, true);
}

/* With two levels, one addition for each bit that is set does instead of a product with each. */
static inline float sum_of_bits(const score_task *task, const row_runs *row, const run_codes *codes,
                                const query_slice *slice) {
    float set = 0.0f;
    EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
        const uint32_t bit = ek_code_bit(row->format, row->length, slot, 0);
        const uint32_t word = codes->words[bit / EK_SEGMENT_SPAN][bit % EK_SEGMENT_SPAN / 32];
        set = word & 1u << bit % 32 ? set + slice->weighted[slot] : set;
    }
    const float low = ek_level(row->format, 0, task->params);
    return low * slice->totals[0] + (ek_level(row->format, 1, task->params) - low) * set;
}

/* `levels` is a shared table of them, or null. */
static inline float run_score(const score_task *task, const row_runs *row, uint32_t run, uint32_t token,
                              const query_slice *slice, const float *levels) {
    const row_place place = cache_row(&task->keys, token);
    run_codes codes;
    run_load_exactly(row, place, run, &codes);
    float sum = row->code_bits == 1 ? sum_of_bits(task, row, &codes, slice) : EMPTY_SUM;
    EK_UNROLL for (uint32_t slot = 0; row->code_bits > 1 && slot < row->length; slot++) {
        sum += slice->weighted[slot] *
               (levels ? tabulated_level(row, levels, &codes, slot)
                       : ek_level(row->format, run_code(row, &codes, slot), task->params));
    }
    sum *= run_scale(row, place, run, 0, task->params);
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        sum += run_scale(row, place, run, term, task->params) * slice->totals[term];
    }
    return sum;
}

static inline float sum_of_quads(const float *x, uint32_t count) {
    ek_f32x4 sum = splat_f32x4(EMPTY_SUM);
    EK_UNROLL for (uint32_t i = 0; i < count / 4; i++) {
        sum += ((const ek_f32x4 *)x)[i];
    }
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

static inline void score_tokens(const score_task *task) {
    const bool folds = !ek_known(task->fold.tokens) || task->fold.tokens > 1;
    const row_runs row = head_runs(task->format, folds ? FOLDED_RUNS : SCORE_LANES);
    const uint32_t tokens_at_once = SCORE_LANES / row.count, tile = folds ? SCORE_TILE : tokens_at_once;
    const uint32_t run = ek_local_id() / tokens_at_once, first = task->group * task->fold.tokens;
    if (first >= task->n_tokens) return;

    /* Lanes take turns at a constant table, but not at one in shared memory or in a buffer. */
    EK_SHARED float levels[level_count(&row)];
    const bool tabulates = row.code_bits > 1 && !task->params;
    if (tabulates) tabulate_levels(&row, levels);
    const query_slice slice = take_query(task, &row, run);
    if (tabulates && task->q_basis == EK_STORED) ek_barrier();

    /* The padding spreads the rows over the banks. */
    EK_SHARED float sums[round_up_u32(task->fold.longest, tokens_at_once)][row.count + 4];
    for (uint32_t done = 0; done < task->fold.tokens; done += tile) {
        EK_UNROLL for (uint32_t pass = 0; pass < tile; pass += tokens_at_once) {
            if (done + pass >= task->fold.tokens) continue;
            const uint32_t place = done + pass + ek_local_id() % tokens_at_once;
            const uint32_t token = min_u32(first + place, task->n_tokens - 1);
            sums[place][run] = run_score(task, &row, run, token, &slice, tabulates ? levels : NULL);
        }
    }
    ek_barrier();
    for (uint32_t done = 0; done < task->fold.tokens; done += SCORE_LANES) {
        const uint32_t mine = done + ek_local_id();
        if (mine < task->fold.tokens && first + mine < task->n_tokens)
            task->scores[first + mine] = sum_of_quads(sums[mine], row.count);
    }
}

#endif

/* The cases and the oracle of `score`. */
#include "reference/operators/heads.h"
#include "reference/verify/sweep.h"

#include <math.h>

#define SCORE_CONSTANT 8

/* A sampled trial checks three stretches of this many tokens: the first, the middle and the last. */
enum { SAMPLED_TOKENS = 160 };

static const char *const cases[] = {
    "n_heads=8 n_kv_heads=2 n_tokens=131",
    "n_heads=8 n_kv_heads=1 n_tokens=1",
    "n_heads=2 n_kv_heads=1 n_tokens=0",
    "n_heads=4 n_kv_heads=2 n_tokens=9 n_positions=0",
    "n_heads=3 n_kv_heads=3 n_tokens=33 data=codes offset=1",
    "n_heads=15 n_kv_heads=3 n_tokens=37 n_positions=3 data=codes layout=token-major params=each",
    "n_heads=6 n_kv_heads=2 n_tokens=65 n_positions=2 n_batch=2 data=wide layout=padded offset=1 "
    "params=shared",
    "n_heads=8 n_kv_heads=8 n_tokens=19 data=tiny",
    "n_heads=8 n_kv_heads=8 n_tokens=19 data=huge layout=token-major offset=1",
    "n_heads=17 n_kv_heads=1 n_tokens=31 n_batch=3",
    "n_heads=4 n_kv_heads=1 n_tokens=2053 data=codes offset=1",
    NULL,
};

static void generate(generator *g) {
    head_counts counts;
    if (!generate_head_counts(g, &counts)) return;
    generate_keys_and_queries(g, &counts, sqrt((double)subject_int(g->subject, "head_dim")));
    generate_output(g, "scores", counts.batch * counts.positions * counts.heads * counts.tokens);
}

typedef struct {
    trial *trial;
    head_counts counts;
    cache_view keys;
    int64_t entry, kv_head;
    query_list queries;
    bool fast;
    arena memory; /* lasts for one KV head */
} scoring;

/* Rounding errors follow the terms, so a short row whose terms cancel is measured by those of one score. */
static double fast_slack(const measured *scores, int64_t count, int64_t terms) {
    double squares = 0, largest = 0;
    for (int64_t i = 0; i < count; i++) {
        squares += scores[i].value * scores[i].value;
        largest = fmax(largest, scores[i].size / sqrt((double)terms));
    }
    return FAST_L2_LIMIT * fmax(sqrt(squares), largest);
}

static void expect_tokens(scoring *s, int64_t first, int64_t count) {
    trial *t = s->trial;
    const void *params = cache_params(t, &s->keys, s->kv_head);
    measured *key = ARENA_ARRAY(&s->memory, measured, s->keys.stored);
    measured *scores = ARENA_ARRAY(&s->memory, measured, s->queries.count * count);
    for (int64_t token = 0; token < count; token++) {
        format_decode(s->keys.format, params, array_row(&s->keys.rows, s->entry, s->kv_head, first + token),
                      s->keys.length, key);
        for (uint32_t i = 0; i < s->queries.count; i++)
            scores[i * count + token] = measured_dot(s->queries.items[i].stored, key, s->keys.stored);
    }
    for (const query_row *query = s->queries.items; query < s->queries.items + s->queries.count;
         query++, scores += count) {
        const int64_t index = query_index(&s->counts, s->entry, query) * s->counts.tokens + first;
        expected_float *row =
            trial_expect(t, trial_find(t, "scores"),
                         (expected_run){.at = (uint64_t)index * sizeof(float),
                                        .place = query_place(t->memory, s->entry, query),
                                        .first = first,
                                        .count = count,
                                        .slack = s->fast ? fast_slack(scores, count, s->keys.stored) : 0});
        for (int64_t token = 0; token < count; token++)
            row[token] = expect_measured(scores[token], SCORE_CONSTANT);
    }
}

static void expect(trial *t, const subject *tested) {
    scoring s = {.trial = t, .counts = find_head_counts(t), .fast = tested->fast};
    s.keys = find_cache(t, tested, &s.counts, 'k');
    for (s.entry = 0; s.entry < s.counts.batch; s.entry++) {
        for (s.kv_head = 0; s.kv_head < s.counts.kv_heads; s.kv_head++) {
            s.queries = find_queries(&s.memory, t, tested, &s.keys, s.entry, s.kv_head);
            const bool sampled = t->sampled && s.counts.tokens > 3 * SAMPLED_TOKENS;
            const int64_t count = sampled ? SAMPLED_TOKENS : s.counts.tokens;
            for (int64_t stretch = 0; stretch < (sampled ? 3 : 1); stretch++)
                expect_tokens(&s, stretch * (s.counts.tokens - count) / 2, count);
            arena_release(&s.memory);
        }
    }
}

static void offer_instances(sweep *s) {
    static const char *const others[] = {"tile_rows=8", "tile_rows=16", "q_basis=stored"};
    EACH_FORMAT(f, s) {
        for (size_t i = 0; i < SWEPT_HEAD_SIZES; i++)
            if (swept_head_sizes[i] % f->span == 0)
                sweep_offer(s, "format=%s head_dim=%d", f->name, swept_head_sizes[i]);
        for (size_t i = 0; i < COUNT_OF(others); i++)
            sweep_offer(s, "format=%s head_dim=%d %s", f->name, usual_head_size(f, f), others[i]);
    }
    sweep_close_group(s, 2);
}

const operator_model score_model = {.name = "score",
                                    .cases = cases,
                                    .draw = draw_head_counts,
                                    .generate = generate,
                                    .expect = expect,
                                    .sweep = offer_instances,
                                    .workload = heads_workload,
                                    .judges_namesakes = true};

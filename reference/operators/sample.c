/* The cases and the oracle of `sample_greedy` and `sample_top_k`. */
#include "reference/generator.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOGITS_NORMAL,
    LOGITS_TIED,
    LOGITS_NEGATIVE,
    LOGITS_MASKED,
    LOGITS_HIDDEN,
    LOGITS_SPARSE, /* all but a few are hidden, as by a grammar */
    LOGITS_RISING, /* the largest lie together at the row's end */
    LOGITS_CLOSE,  /* they differ only in their last 12 bits */
    LOGITS_NAN,
};

static const char *const greedy_cases[] = {
    "n_logits=1000",
    "n_logits=1 n_rows=3 offset=1",
    "n_logits=50 n_rows=0",
    "n_logits=49153 n_rows=2 offset=1",
    "n_logits=777 n_rows=20 logits=tied",
    "n_logits=130 n_rows=20 logits=negative",
    "n_logits=300 n_rows=20 logits=masked",
    "n_logits=300 n_rows=2 logits=hidden",
    /* Rows in several parts. */
    "n_logits=9217 n_rows=2 logits=rising",
    "n_logits=9000 n_rows=3 logits=tied",
    "n_logits=9000 n_rows=3 logits=sparse",
    "n_logits=8193 n_rows=2 logits=nan",
    NULL,
};

static const char *const top_k_cases[] = {
    "n_logits=1000 top_k=40",
    "n_logits=1 n_rows=3 top_k=1 offset=1",
    "n_logits=50 n_rows=0",
    "n_logits=49153 n_rows=2 top_k=300 temperature=9 seed=4294967295 offset=1",
    "n_logits=500 n_rows=40 top_k=2 temperature=50 counter=7",
    "n_logits=500 n_rows=8 top_k=1",
    "n_logits=500 n_rows=8 top_k=9 temperature=0 logits=tied",
    "n_logits=90 n_rows=40 top_k=1000 temperature=0.7 seed=5",
    "n_logits=777 n_rows=20 top_k=5 logits=tied",
    "n_logits=130 n_rows=20 top_k=5 temperature=20 logits=negative",
    "n_logits=300 n_rows=20 top_k=200 temperature=20 logits=masked",
    "n_logits=300 n_rows=2 top_k=5 logits=hidden",
    "n_logits=3000 n_rows=6 top_k=3 temperature=50 logits=close",
    /* Long rows and a small k. */
    "n_logits=8200 n_rows=12 top_k=3 temperature=50 offset=1",
    "n_logits=8195 n_rows=8 top_k=5 temperature=50 logits=rising",
    "n_logits=8300 n_rows=4 top_k=2 temperature=50 logits=close",
    "n_logits=8300 n_rows=2 top_k=30 logits=tied",
    "n_logits=8300 n_rows=4 top_k=20 temperature=50 logits=sparse",
    "n_logits=8300 top_k=5 logits=hidden",
    "n_logits=8300 top_k=5 logits=nan",
    "n_logits=262145 top_k=2 temperature=50 logits=rising",
    /* Long rows and a large k. */
    "n_logits=8200 n_rows=3 top_k=40 temperature=50",
    "n_logits=8200 n_rows=3 top_k=40 temperature=50 logits=close",
    "n_logits=8200 n_rows=2 top_k=8000 temperature=20 logits=masked",
    "n_logits=8200 n_rows=3 top_k=8200 temperature=3 counter=2",
    NULL,
};

static void draw_greedy(text *words, random_source *random) {
    const int64_t logits = 1 + random_below(random, random_below(random, 3) ? 5000 : 20000);
    text_printf(words, "n_logits=%" PRId64 " n_rows=%" PRId64, logits, 1 + random_below(random, 9));
}

static void draw_top_k(text *words, random_source *random) {
    draw_greedy(words, random);
    const int64_t k = 1 + random_below(random, 100);
    text_printf(words, " top_k=%" PRId64 " seed=%" PRId64, k, random_below(random, UINT32_MAX));
}

static float draw_logit(random_source *random, int kind, int64_t to_end) {
    const float logit = (float)(3 * random_normal(random));
    switch (kind) {
    case LOGITS_TIED: return fminf(roundf(logit), logit < 0 ? -0.0f : 0.0f);
    case LOGITS_NEGATIVE: return logit - 100;
    case LOGITS_MASKED: return RANDOM_PICK(random, ((const float[]){logit, -INFINITY, NAN}));
    case LOGITS_HIDDEN: return -INFINITY;
    case LOGITS_SPARSE: return random_below(random, 1000) ? -INFINITY : logit;
    case LOGITS_RISING: return logit / 100 - (float)to_end;
    case LOGITS_CLOSE: return 1 + (float)random_below(random, 4096) * 0x1p-23f;
    case LOGITS_NAN: return NAN;
    default: return logit;
    }
}

static void generate_greedy(generator *g) {
    const int64_t count = generate_count(g, "n_logits", 131072, 1),
                  rows = generate_optional_count(g, "n_rows");
    if (!generator_affords(g, 4 * (double)count * (double)rows)) return;
    const int kind =
        recipe_choice(&g->words, "logits", "normal|tied|negative|masked|hidden|sparse|rising|close|nan");
    float *logits = generate_input(g, "logits", rows * count * (int64_t)sizeof(float), sizeof(float));
    trial_find(g->trial, "logits")->streamed = true;
    for (int64_t i = 0; i < rows * count; i++)
        logits[i] = draw_logit(&g->random, kind, count - i % count);
    generate_output(g, "tokens", rows);
}

static void generate_top_k(generator *g) {
    generate_greedy(g);
    generate_count(g, "top_k", 40, 1);
    if (recipe_text(&g->words, "temperature"))
        trial_add_float(g->trial, "temperature", (float)recipe_real(&g->words, "temperature", 1));
    for (const char *const *name = (const char *const[]){"seed", "counter", NULL}; *name; name++)
        if (recipe_text(&g->words, *name))
            trial_add_int(g->trial, *name, recipe_int(&g->words, *name, 0, 0, UINT32_MAX));
}

/* NaN is below everything. */
static bool exceeds(double a, double b) {
    return a > b || (isnan(b) && !isnan(a));
}

static int highest_first(const void *a, const void *b) {
    const float x = *(const float *)a, y = *(const float *)b;
    return exceeds(y, x) - exceeds(x, y);
}

/* As docs/operators.md defines it. */
static uint64_t split_mix(uint64_t state, uint64_t n) {
    uint64_t x = state + (n + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static uint32_t choose(const trial *t, int64_t row, double temperature) {
    const int64_t count = trial_int(t, "n_logits", 0), k = trial_int(t, "top_k", 1);
    const float *logits = (const float *)trial_bytes(t, "logits") + row * count;
    float *sorted = arena_copy(t->memory, logits, (size_t)count * sizeof(float));
    qsort(sorted, (size_t)count, sizeof(float), highest_first);
    const uint64_t key = (uint64_t)trial_int(t, "seed", 0) << 32 | (uint32_t)trial_int(t, "counter", 0);
    const uint64_t stream = split_mix(split_mix(key, 0), (uint64_t)row);
    uint32_t chosen = 0;
    double best = NAN;
    for (uint32_t token = 0; token < count; token++) {
        if (k < count && exceeds(sorted[k - 1], logits[token])) continue;
        const double fraction = fminf((float)(split_mix(stream, token) | 1) * 0x1p-64f, 1 - 0x1p-24f);
        const double score = logits[token] - temperature * log(-log1p(-fraction));
        if (exceeds(score, best)) best = score, chosen = token;
    }
    return chosen;
}

static void expect(trial *t, const subject *s) {
    const int64_t rows = trial_int(t, "n_rows", 1);
    uint32_t *tokens = ARENA_ARRAY(t->memory, uint32_t, rows);
    for (int64_t row = 0; row < rows; row++)
        tokens[row] =
            choose(t, row, !strcmp(s->model->name, "sample_top_k") ? trial_float(t, "temperature", 1) : 0);
    trial_find(t, "tokens")->expected_bytes = (const uint8_t *)tokens;
}

const operator_model sample_greedy_model = {.name = "sample_greedy",
                                            .cases = greedy_cases,
                                            .draw = draw_greedy,
                                            .generate = generate_greedy,
                                            .expect = expect};
const operator_model sample_top_k_model = {.name = "sample_top_k",
                                           .cases = top_k_cases,
                                           .draw = draw_top_k,
                                           .generate = generate_top_k,
                                           .expect = expect};

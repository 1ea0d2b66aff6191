/* The cases and the oracle of `attention_merge`. */
#include "reference/generator.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MERGE_CONSTANT 8

static const char *const cases[] = {
    "n_parts=2 n_rows=8 row_length=128 lse=1",
    "n_parts=1 n_rows=3 row_length=1 offset=1",
    "n_parts=0 n_rows=2 row_length=32 lse=1",
    "n_parts=3 n_rows=0 row_length=32",
    "n_parts=3 n_rows=37 row_length=81 empty=1 offset=1 lse=1",
    "n_parts=67 n_rows=5 row_length=576 empty=1 spread=60 lse=1",
    "n_parts=2 n_rows=4 row_length=64 level=-3000 lse=1",
    "n_parts=2 n_rows=4 row_length=64 level=3000",
    /* Totals on both sides of the square root of 2, where a logarithm's series is at its worst. */
    "n_parts=2 n_rows=500 row_length=1 spread=0.6 lse=1",
    NULL,
};

static void draw(text *words, random_source *random) {
    const int64_t parts = 1 + random_below(random, 9), rows = 1 + random_below(random, 70);
    text_printf(words, "n_parts=%" PRId64 " n_rows=%" PRId64 " row_length=%" PRId64 " empty=1 offset=1 lse=1",
                parts, rows, 1 + random_below(random, 600));
}

static void generate(generator *g) {
    const int64_t parts = generate_count(g, "n_parts", 2, 0), rows = generate_count(g, "n_rows", 32, 0);
    const int64_t length = generate_count(g, "row_length", 128, 0);
    if (!generator_affords(g, 4 * ((double)parts + 1) * (double)rows * ((double)length + 1))) return;
    const double spread = recipe_real(&g->words, "spread", 3), level = recipe_real(&g->words, "level", 0);
    const bool some_empty = recipe_flag(&g->words, "empty");
    float *values = generate_input(g, "parts", parts * rows * length * (int64_t)sizeof(float), sizeof(float));
    float *lse = generate_input(g, "parts_lse", parts * rows * (int64_t)sizeof(float), sizeof(float));
    trial_find(g->trial, "parts")->streamed = true;
    for (int64_t i = 0; i < parts * rows; i++) {
        random_normals(&g->random, values + i * length, (size_t)length, 1);
        lse[i] = (float)(level + spread * random_normal(&g->random));
        /* The first row is empty in every part. */
        if (!some_empty || (i % rows && random_below(&g->random, 3))) continue;
        lse[i] = -INFINITY;
        memset(values + i * length, TRIAL_POISON, (size_t)length * sizeof(float));
    }
    generate_output(g, "out", rows * length);
    if (recipe_flag(&g->words, "lse")) generate_output(g, "lse", rows);
}

static void expect_merged_row(trial *t, int64_t row) {
    const int64_t parts = trial_int(t, "n_parts", 0), rows = trial_int(t, "n_rows", 0);
    const int64_t length = trial_int(t, "row_length", 0);
    const float *values = trial_bytes(t, "parts"), *lse = trial_bytes(t, "parts_lse");
    double highest = -INFINITY, total = 0;
    for (int64_t part = 0; part < parts; part++)
        highest = fmax(highest, lse[part * rows + row]);
    for (int64_t part = 0; part < parts && highest > -INFINITY; part++)
        total += exp(lse[part * rows + row] - highest);

    measured *sum = ARENA_ARRAY(t->memory, measured, length);
    for (int64_t i = row; i < parts * rows; i += rows) {
        if (lse[i] == -INFINITY) continue;
        const double weight = exp(lse[i] - highest) / total;
        const double size = weight * (sqrt((double)parts) + fabsf(lse[i]) + (highest - lse[i]));
        for (int64_t j = 0; j < length; j++) {
            sum[j].value += weight * values[i * length + j];
            sum[j].size += size * fabsf(values[i * length + j]);
        }
    }
    const uint64_t at = (uint64_t)row * sizeof(float);
    const char *place = arena_printf(t->memory, "[%" PRId64 "]", row);
    expected_float *out =
        trial_expect(t, trial_find(t, "out"),
                     (expected_run){.at = at * (uint64_t)length, .place = place, .count = length});
    for (int64_t j = 0; j < length; j++)
        out[j] = expect_measured(sum[j], MERGE_CONSTANT);
    if (!trial_find(t, "lse")) return;
    const measured merged = {highest + log(total), total > 0 ? fabs(highest) + sqrt((double)parts) : 0};
    *trial_expect(t, trial_find(t, "lse"), (expected_run){.at = at, .place = "", .first = row, .count = 1}) =
        expect_measured(merged, MERGE_CONSTANT);
}

static void expect(trial *t, const subject *s) {
    (void)s;
    for (int64_t row = 0; row < trial_int(t, "n_rows", 0); row++)
        expect_merged_row(t, row);
}

const operator_model merge_model = {.name = "attention_merge",
                                    .cases = cases,
                                    .draw = draw,
                                    .generate = generate,
                                    .expect = expect,
                                    .judges_namesakes = true};

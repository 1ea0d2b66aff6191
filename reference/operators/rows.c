/* The cases and the oracles of `get_rows` and `set_rows`. */
#include "reference/generator.h"
#include "reference/operators/encoder_inputs.h"
#include "reference/operators/pages.h"
#include "reference/timing/workload.h"
#include "reference/verify/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define GET_ROWS_CONSTANT 8

/* A sampled trial has this many distinct rows of values, and checks about as many. */
enum { SAMPLED_ROWS = 31 };

enum { INDICES_NONE, INDICES_SHUFFLED, INDICES_SHARED, INDICES_WILD };

static const char *const get_cases[] = {
    "n_rows=9 row_length=256",
    "n_rows=1 row_length=1 data=codes",
    "n_rows=4 n_indices=0 row_length=128",
    "n_rows=0 n_indices=2 row_length=128 indices=wild",
    "n_rows=40 n_indices=53 row_length=333 indices=shuffled data=codes offset=1 params=shared",
    "n_rows=11 n_indices=17 n_batch=3 row_length=96 indices=wild index_bytes=8 data=wide layout=padded "
    "offset=1",
    "n_rows=7 n_indices=5 n_batch=6 row_length=64 indices=shared data=tiny layout=token-major params=each",
    "n_rows=3 n_indices=5 n_batch=6 row_length=64 data=huge",
    "n_rows=3 row_length=4200 indices=wild",
    NULL,
};

static const char *const set_cases[] = {
    "n_rows=9 row_length=256",
    "n_rows=1 row_length=1",
    "n_rows=4 n_indices=0 row_length=128",
    "n_rows=0 n_indices=2 row_length=128 indices=wild",
    "n_rows=23 n_indices=17 row_length=1 indices=shuffled data=grid offset=1 params=shared",
    "n_rows=12 row_length=256 indices=shuffled data=boundary",
    "n_rows=9 n_indices=7 n_batch=3 row_length=96 indices=wild index_bytes=8 data=special layout=padded "
    "offset=1",
    "n_rows=7 n_indices=5 n_batch=3 row_length=64 indices=shared data=tiny layout=token-major params=each",
    "n_rows=5 n_indices=7 n_batch=2 row_length=64 data=huge",
    "n_rows=8 row_length=1100 indices=shuffled",
    "n_rows=4 row_length=256 data=midpoints",
    NULL,
};

static const char *const part_cases[] = {"first_row=5 n_rows=6 n_indices=6 row_length=64 indices=wild", NULL};

static void draw_shape(text *words, random_source *random) {
    static const char *const indices[] = {"", " indices=shuffled", " indices=wild",
                                          " indices=wild index_bytes=8"};
    const int64_t rows = 1 + random_below(random, 12), count = 1 + random_below(random, 12);
    text_printf(words, "n_rows=%" PRId64 " n_indices=%" PRId64 " row_length=%" PRId64, rows, count,
                1 + random_below(random, 400));
    text_add(words, RANDOM_PICK(random, indices));
    if (!random_below(random, 3)) text_add(words, " n_batch=2");
    draw_placement(words, random);
}

static void draw_get(text *words, random_source *random) {
    draw_shape(words, random);
    draw_data(words, random);
}

static void draw_set(text *words, random_source *random) {
    static const char *const kinds[] = {"", " data=grid", " data=boundary", " data=special"};
    draw_shape(words, random);
    text_add(words, RANDOM_PICK(random, kinds));
}

typedef struct {
    int64_t batch, row_count, index_count, length, floats;
    ek_basis basis;
    array_shape rows, values, indices;
} transfer;

static transfer describe(const trial *t, const subject *s) {
    transfer x = {.batch = trial_int(t, "n_batch", 1),
                  .row_count = trial_int(t, "n_rows", 0),
                  .index_count = trial_int(t, "n_indices", 0),
                  .length = trial_int(t, "row_length", 0),
                  .basis = subject_basis(s, "basis")};
    const int64_t index_bytes = trial_int(t, "index_bytes", 4);
    x.floats = format_length_in(s->format, x.basis, x.length);
    x.rows = (array_shape){.name = "rows",
                           .stride_names = {NULL, "batch_stride", "row_stride"},
                           .counts = {1, x.batch, x.row_count},
                           .row_bytes = format_row_bytes(s->format, x.length),
                           .alignment = s->format->definition->alignment};
    x.values = (array_shape){.name = "values",
                             .stride_names = {NULL, "values_batch_stride", "values_row_stride"},
                             .counts = {1, x.batch, x.index_count},
                             .row_bytes = x.floats * (int64_t)sizeof(float),
                             .alignment = sizeof(float)};
    x.indices = (array_shape){.name = "indices",
                              .stride_names = {NULL, "index_batch_stride", NULL},
                              .counts = {1, x.batch, 1},
                              .row_bytes = x.index_count * index_bytes,
                              .alignment = (uint32_t)index_bytes};
    return x;
}

/* Out of range, and for 64 bits some whose low half is in range. */
static int64_t wild_index(generator *g, int64_t in_range, int64_t row_count, bool wide) {
    const int64_t narrow[] = {-1, row_count, INT32_MAX, INT32_MIN};
    const int64_t all[] = {-1, row_count, in_range + (INT64_C(1) << 32), in_range + INT64_MIN};
    return wide ? RANDOM_PICK(&g->random, all) : RANDOM_PICK(&g->random, narrow);
}

static void generate_indices(generator *g, transfer *x, int kind, bool may_repeat) {
    x->indices.shared = kind == INDICES_SHARED;
    const row_array indices = generate_array(g, &x->indices);
    const size_t width = x->indices.alignment;
    const int64_t span = x->row_count > x->index_count ? x->row_count : x->index_count;
    int64_t *order = ARENA_ARRAY(g->trial->memory, int64_t, span);
    for (int64_t i = 0; i < span; i++)
        order[i] = may_repeat && x->row_count ? i % x->row_count : i;
    for (int64_t entry = 0; entry < x->indices.counts[1]; entry++) {
        random_shuffle(&g->random, order, (size_t)span, sizeof *order);
        for (int64_t i = 0; i < x->index_count; i++) {
            const bool wild = kind == INDICES_WILD && i % 3 == 1;
            const int64_t index = wild ? wild_index(g, order[i], x->row_count, width == 8)
                                       : order[i] + trial_int(g->trial, "first_row", 0);
            memcpy((uint8_t *)array_row(&indices, 0, entry, 0) + (size_t)i * width, &index, width);
        }
    }
}

/* Passes everything but `rows` and `values`. */
static bool generate_transfer(generator *g, transfer *x, bool gathers) {
    const native_format *format = g->subject->format;
    const int64_t rows = generate_count(g, "n_rows", 8, 0), count = generate_count(g, "n_indices", rows, 0);
    const int64_t length = generate_row_length(g, gathers ? format->span : format->encode_span);
    const int64_t batch = generate_optional_count(g, "n_batch");
    const int kind = recipe_choice(&g->words, "indices", "none|shuffled|shared|wild");
    if (recipe_choice(&g->words, "index_bytes", "4|8")) trial_add_int(g->trial, "index_bytes", 8);
    if (recipe_text(&g->words, "first_row")) generate_count(g, "first_row", 0, 0);
    if (!generator_affords(g, 2 * ((double)batch + 1) * (double)(rows + count) * ((double)length + 4)))
        return false;
    *x = describe(g->trial, g->subject);
    if (kind != INDICES_NONE) generate_indices(g, x, kind, gathers);
    generate_pages(g, batch, rows, kind == INDICES_NONE);
    generate_params(g, format, "params", "params_stride", batch);
    return true;
}

/* The row that index i names, or -1 if it is out of range. */
static int64_t find_row(const trial *t, const transfer *x, int64_t entry, int64_t i) {
    const row_array indices = find_array(t, &x->indices);
    const int32_t *lengths = trial_bytes(t, "lengths");
    int64_t row = i;
    if (lengths) row += (lengths[entry] < x->row_count ? lengths[entry] : x->row_count) - x->index_count;
    if (indices.argument && x->indices.alignment == 8)
        row = ((const int64_t *)array_row(&indices, 0, entry, 0))[i];
    if (indices.argument && x->indices.alignment == 4)
        row = ((const int32_t *)array_row(&indices, 0, entry, 0))[i];
    const int64_t first = trial_int(t, "first_row", 0);
    return row >= first && row - first < x->row_count ? row - first : -1;
}

static void generate_get(generator *g) {
    transfer x;
    if (!generate_transfer(g, &x, true)) return;
    const row_array rows = generate_array(g, &x.rows);
    generate_data_kind(g); /* reads the word even where there are no rows */
    for (int64_t entry = 0; entry < x.batch; entry++)
        generate_blocks(g, g->subject->format, &rows, 0, entry, x.row_count, x.length);
    generate_output_array(g, &x.values).argument->streamed = true;
}

static void expect_gathered(trial *t, const subject *s, const transfer *x, int64_t entry, int64_t i) {
    const row_array rows = find_array(t, &x->rows), values = find_array(t, &x->values);
    const expected_run run = {.at = array_offset(&values, 0, entry, i),
                              .place = arena_printf(t->memory, "[%" PRId64 "][%" PRId64 "]", entry, i),
                              .count = x->floats};
    const int64_t row = find_row(t, x, entry, i);
    if (row < 0 && trial_find(t, "first_row")) return; /* another part's call writes it */
    expected_float *floats = trial_expect(t, values.argument, run);
    if (row < 0) return;
    const void *params = find_params(t, s->format, "params", "params_stride", entry);
    measured *stored = ARENA_ARRAY(t->memory, measured, format_length_in(s->format, EK_STORED, x->length));
    format_decode(s->format, params, array_row(&rows, 0, entry, row), x->length, stored);
    const measured *result =
        x->basis == EK_STORED ? stored : basis_to_natural(t->memory, s->format, params, stored, x->length);
    for (int64_t j = 0; j < x->floats; j++)
        floats[j] = expect_measured(result[j], GET_ROWS_CONSTANT);
}

static void expect_get(trial *t, const subject *s) {
    const transfer x = describe(t, s);
    const int64_t total = x.batch * x.index_count, step = t->sampled ? total / SAMPLED_ROWS | 1 : 1;
    for (int64_t i = total ? (total - 1) % step : 0; i < total; i += step)
        expect_gathered(t, s, &x, i / x.index_count, i % x.index_count);
}

/* Mean squares of activations, which span many orders of magnitude and may be 0. */
static void generate_importance(generator *g, int64_t count) {
    float *importance = generate_floats(g, "importance", count, 3);
    for (int64_t i = 0; i < count; i++)
        importance[i] = i % 19 == 7 ? 0 : expf(importance[i]);
}

static void generate_set(generator *g) {
    transfer x;
    if (!format_can_encode(g->subject->format))
        recipe_reject(&g->words, "the format has no serial encoder to compare with");
    if (!generate_transfer(g, &x, false)) return;
    const row_array rows = generate_paged_array(g, &x.rows, 1, "page_stride"),
                    values = generate_array(g, &x.values);
    rows.argument->output = rows.argument->streamed = values.argument->streamed = true;
    random_bytes(&g->random, rows.argument->bytes, rows.argument->size);
    if (subject_int(g->subject, "weighted")) generate_importance(g, x.batch * x.length);
    encoder_inputs inputs = encoder_inputs_start(g, x.basis);
    for (int64_t entry = 0; entry < x.batch; entry++) {
        const void *params = find_params(g->trial, g->subject->format, "params", "params_stride", entry);
        for (int64_t i = 0; i < x.index_count; i++) {
            float *row = array_row(&values, 0, entry, i);
            if (g->trial->sampled && i >= SAMPLED_ROWS)
                memcpy(row, array_row(&values, 0, entry, i % SAMPLED_ROWS), (size_t)x.values.row_bytes);
            else
                encoder_inputs_fill(&inputs, params, row, x.length);
        }
    }
}

static void expect_set(trial *t, const subject *s) {
    const transfer x = describe(t, s);
    const row_array rows = find_paged_array(t, s, &x.rows, 1, "page_stride"),
                    values = find_array(t, &x.values);
    uint8_t *expected = arena_copy(t->memory, rows.argument->bytes, rows.argument->size);
    uint8_t *encoded = arena_alloc(t->memory, SAMPLED_ROWS * (size_t)x.rows.row_bytes);
    const float *importance = trial_bytes(t, "importance");
    rows.argument->expected_bytes = expected;
    for (int64_t entry = 0; entry < x.batch; entry++) {
        const void *params = find_params(t, s->format, "params", "params_stride", entry);
        for (int64_t i = 0; i < x.index_count; i++) {
            uint8_t *bytes = encoded + i % SAMPLED_ROWS * x.rows.row_bytes;
            if (!t->sampled || i < SAMPLED_ROWS)
                format_encode_weighted(s->format, params, x.basis, array_row(&values, 0, entry, i),
                                       importance ? importance + entry * x.length : NULL, x.length, bytes);
            const int64_t row = find_row(t, &x, entry, i);
            if (row >= 0)
                memcpy(expected + array_offset(&rows, 0, entry, row), bytes, (size_t)x.rows.row_bytes);
        }
    }
}

static const char *const bases[] = {"", "basis=stored", NULL};

static void offer_get(sweep *s) {
    sweep_by_format(s, bases, false);
}

static void offer_set(sweep *s) {
    sweep_by_format(s, bases, true);
    sweep_by_format(s, (const char *const[]){"page_tokens=4", NULL}, true);
    EACH_FORMAT(f, s) {
        if (f->has_weighted_encoder) sweep_offer(s, "format=%s weighted=1", f->name);
    }
    sweep_close_group(s, 1);
}

static void describe_workload(workload *w, const subject *s) {
    (void)s;
    rows_workload(w, 1024);
}

const operator_model get_rows_model = {.name = "get_rows",
                                       .cases = get_cases,
                                       .optional_cases = part_cases,
                                       .draw = draw_get,
                                       .generate = generate_get,
                                       .expect = expect_get,
                                       .sweep = offer_get,
                                       .workload = describe_workload,
                                       .judges_namesakes = true};
const operator_model set_rows_model = {.name = "set_rows",
                                       .cases = set_cases,
                                       .optional_cases = part_cases,
                                       .draw = draw_set,
                                       .generate = generate_set,
                                       .expect = expect_set,
                                       .sweep = offer_set,
                                       .workload = describe_workload,
                                       .encodes = true,
                                       .judges_namesakes = true};

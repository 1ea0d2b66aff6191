/* The cases and the oracle of `mul_mv` and `mul_mm`. */
#include "reference/generator.h"
#include "reference/timing/workload.h"
#include "reference/verify/sweep.h"

#include <inttypes.h>
#include <string.h>

#define MUL_MV_CONSTANT 8

/* A sampled trial checks about this many rows, in runs that are evenly spread, for up to 8 columns, and fewer
 * for more. */
enum { SAMPLED_ROWS = 256, WIDE_SAMPLED_ROWS = 32, SAMPLED_RUN = 8 };

static const char *const cases[] = {
    "n_rows=67 row_length=1024",
    "n_rows=1 row_length=1 data=codes",
    "n_rows=0 row_length=256",
    "n_rows=5 row_length=0 n_columns=2",
    "n_rows=33 row_length=333 n_columns=3 data=codes offset=1 params=shared",
    "n_rows=19 row_length=2200 n_columns=8 data=wide layout=padded offset=1",
    "n_rows=21 row_length=96 n_columns=2 data=tiny",
    "n_rows=21 row_length=96 n_columns=5 data=huge layout=padded",
    "n_rows=7 row_length=14336 n_columns=4",
    "n_rows=1031 row_length=64 data=codes",
    "n_rows=90 row_length=2900",          /* a team takes several tiles, each a part of its rows */
    "n_rows=35 row_length=3072 offset=1", /* on a CPU, windows that span rows in several phases */
    "n_rows=1 row_length=512 outlier=1e13",
    "n_rows=1 row_length=256 n_columns=3 outlier=300",
    "n_rows=17 row_length=512 spread=1e-35",
    NULL,
};

static const char *const batch_cases[] = {
    "n_planes=4 n_batch=3 plane_group=2 batch_group=3 n_rows=9 row_length=96 n_columns=2 layout=padded "
    "offset=1",
    "n_planes=3 n_batch=2 n_matrices=4 first_matrix=1 n_rows=13 row_length=64",
    "n_planes=2 n_rows=9 row_length=96 n_columns=7",
    "n_planes=4 n_batch=13 n_matrices=3 n_rows=20 row_length=300",
    NULL,
};

static const char *const tiled_cases[] = {
    "n_rows=67 row_length=512 n_columns=33",
    "n_rows=1 row_length=1 data=codes",
    "n_rows=0 row_length=256 n_columns=9",
    "n_rows=5 row_length=256 n_columns=0",
    "n_rows=5 row_length=0 n_columns=17",
    "n_rows=33 row_length=333 n_columns=16 data=codes offset=1 params=shared",
    "n_rows=13 row_length=2200 n_columns=19 data=wide layout=padded offset=1",
    "n_rows=21 row_length=96 n_columns=2 data=tiny",
    "n_rows=131 row_length=37 n_columns=150 data=huge layout=padded",
    "n_rows=7 row_length=14336 n_columns=3",
    "n_rows=9 row_length=512 n_columns=3 spread=1e20",
    "n_rows=9 row_length=512 n_columns=3 spread=1e-35",
    "n_rows=9 row_length=256 n_columns=2 spread=0",
    "n_rows=1 row_length=512 n_columns=2 outlier=1e13",
    NULL,
};

static void draw_product(text *words, random_source *random, int64_t longest, int64_t most_columns) {
    const int64_t rows = 1 + random_below(random, 90), length = 1 + random_below(random, longest);
    text_printf(words, "n_rows=%" PRId64 " row_length=%" PRId64 " n_columns=%" PRId64, rows, length,
                1 + random_below(random, most_columns));
    draw_placement(words, random);
    draw_data(words, random);
}

static void draw(text *words, random_source *random) {
    draw_product(words, random, 3000, 8);
}

static void draw_tiled(text *words, random_source *random) {
    draw_product(words, random, 1000, 80);
}

typedef struct {
    int64_t rows, length, columns, planes, batch, plane_group, batch_group;
    array_shape matrix, x, y;
} product;

/* An operator of the user's that has the name may lack the arguments for batches, so they are named only
 * where a case has one. */
static array_shape batched_shape(const trial *t, const char *name, const char *stride_name,
                                 const int64_t counts[3], int64_t row_bytes, uint32_t alignment) {
    const bool batched = trial_find(t, "n_planes");
    return (array_shape){name,
                         {batched ? arena_printf(t->memory, "%s_batch_stride", name) : NULL,
                          batched ? arena_printf(t->memory, "%s_plane_stride", name) : NULL, stride_name},
                         {counts[0], counts[1], counts[2]},
                         row_bytes,
                         alignment,
                         false};
}

static product describe(const trial *t, const subject *s) {
    product p = {.rows = trial_int(t, "n_rows", 0),
                 .length = trial_int(t, "row_length", 0),
                 .columns = trial_int(t, "n_columns", 1),
                 .planes = trial_int(t, "n_planes", 1),
                 .batch = trial_int(t, "n_batch", 1),
                 .plane_group = trial_int(t, "plane_group", 1),
                 .batch_group = trial_int(t, "batch_group", 1)};
    const int64_t floats = format_length_in(s->format, subject_basis(s, "basis"), p.length),
                  experts = trial_int(t, "n_matrices", 0);
    const int64_t matrices[] = {experts ? 1 : (p.batch + p.batch_group - 1) / p.batch_group,
                                experts ? experts : (p.planes + p.plane_group - 1) / p.plane_group, p.rows};
    const int64_t columns[] = {p.batch, p.planes, p.columns};
    p.matrix = batched_shape(t, "matrix", "row_stride", matrices, format_row_bytes(s->format, p.length),
                             s->format->definition->alignment);
    p.x = batched_shape(t, "x", "x_column_stride", columns, floats * (int64_t)sizeof(float), sizeof(float));
    p.y = batched_shape(t, "y", "y_column_stride", columns, p.rows * (int64_t)sizeof(float), sizeof(float));
    return p;
}

/* Some indices lie on either side of the matrices. */
static void generate_indices(generator *g, int64_t count) {
    const int64_t first = trial_int(g->trial, "first_matrix", 0),
                  matrices = trial_int(g->trial, "n_matrices", 0);
    int32_t *indices = generate_input(g, "indices", count * (int64_t)sizeof *indices, sizeof *indices);
    for (int64_t i = 0; i < count; i++)
        indices[i] = (int32_t)(first + (i == 1   ? -1
                                        : i == 3 ? matrices
                                                 : random_below(&g->random, matrices)));
}

static void generate(generator *g) {
    static const char *const batching[] = {"n_planes",    "n_batch",    "plane_group",
                                           "batch_group", "n_matrices", "first_matrix"};
    native_format *format = g->subject->format;
    const int64_t rows = generate_count(g, "n_rows", 64, 0), length = generate_row_length(g, format->span);
    const int64_t columns = generate_optional_count(g, "n_columns");
    double products = 1;
    for (size_t i = 0; i < COUNT_OF(batching); i++)
        if (recipe_text(&g->words, batching[i]) && recipe_text(&g->words, batching[0]))
            products *= (double)generate_count(g, batching[i], 1, 1);
    if (!generator_affords(g, products * (double)(rows + 4 * columns) * (double)(length + 4 * columns)))
        return;
    const product p = describe(g->trial, g->subject);
    const row_array matrix = generate_array(g, &p.matrix), x = generate_array(g, &p.x);
    for (int64_t i = 0; i < p.matrix.counts[0] * p.matrix.counts[1]; i++)
        generate_blocks(g, format, &matrix, i / p.matrix.counts[1], i % p.matrix.counts[1], rows, length);
    generate_params(g, format, "params", NULL, 1);
    const double spread = recipe_real(&g->words, "spread", 1);
    for (int64_t i = 0; i < p.batch * p.planes * columns; i++)
        random_normals(&g->random, array_row(&x, i / columns / p.planes, i / columns % p.planes, i % columns),
                       (size_t)p.x.row_bytes / sizeof(float), spread);
    if (rows * columns * length > 0)
        generate_outlier(g, format, find_params(g->trial, format, "params", NULL, 0),
                         array_row(&matrix, 0, 0, 0), length, array_row(&x, 0, 0, 0));
    if (trial_find(g->trial, "n_matrices")) generate_indices(g, p.batch * p.planes);
    generate_output_array(g, &p.y);
}

static void expect_product(trial *t, const subject *s, const product *p, int64_t entry, int64_t plane) {
    const row_array matrix = find_array(t, &p->matrix), x = find_array(t, &p->x), y = find_array(t, &p->y);
    const int32_t *indices = trial_bytes(t, "indices");
    const int64_t outer = indices ? 0 : entry / p->batch_group;
    const int64_t middle = indices ? indices[entry * p->planes + plane] - trial_int(t, "first_matrix", 0)
                                   : plane / p->plane_group;
    if (middle < 0 || middle >= p->matrix.counts[1]) return;
    const void *params = find_params(t, s->format, "params", NULL, 0);
    const int64_t stored = format_length_in(s->format, EK_STORED, p->length);
    const measured **columns = ARENA_ARRAY(t->memory, const measured *, p->columns);
    const char **places = ARENA_ARRAY(t->memory, const char *, p->columns);
    for (int64_t c = 0; c < p->columns; c++) {
        columns[c] = measure_vector(t->memory, s->format, params, subject_basis(s, "basis"),
                                    array_row(&x, entry, plane, c), p->length);
        places[c] = arena_printf(t->memory, "[%" PRId64 "]", (entry * p->planes + plane) * p->columns + c);
    }
    measured *decoded = ARENA_ARRAY(t->memory, measured, stored);
    const int64_t runs = (p->columns <= 8 ? SAMPLED_ROWS : WIDE_SAMPLED_ROWS) / SAMPLED_RUN;
    const bool samples = t->sampled && p->rows > runs * SAMPLED_RUN;
    const int64_t count = samples ? SAMPLED_RUN : p->rows, step = samples ? p->rows / runs | 1 : p->rows;
    measured *rounded = ARENA_ARRAY(t->memory, measured, s->fast ? count * p->columns : 0);
    expected_float *sums = ARENA_ARRAY(t->memory, expected_float, count * p->columns);
    for (int64_t first = p->rows - count; count > 0 && first >= 0; first -= step) {
        for (int64_t i = 0; i < count; i++) {
            format_decode(s->format, params, array_row(&matrix, outer, middle, first + i), p->length,
                          decoded);
            for (int64_t c = 0; c < p->columns; c++) {
                sums[c * count + i] =
                    expect_measured(measured_dot(columns[c], decoded, stored), MUL_MV_CONSTANT);
                if (s->fast) rounded[c * count + i] = rounded_dot(columns[c], decoded, stored);
            }
        }
        for (int64_t c = 0; c < p->columns; c++) {
            const expected_run run = {.at =
                                          array_offset(&y, entry, plane, c) + (uint64_t)first * sizeof(float),
                                      .place = places[c],
                                      .first = first,
                                      .count = count,
                                      .slack = s->fast ? rounded_slack(rounded + c * count, count) : 0,
                                      .byte_slack = s->fast ? byte_slack(rounded + c * count, count) : 0};
            memcpy(trial_expect(t, y.argument, run), sums + c * count, (size_t)count * sizeof *sums);
        }
    }
}

static void expect(trial *t, const subject *s) {
    const product p = describe(t, s);
    for (int64_t i = 0; i < p.batch * p.planes; i++)
        expect_product(t, s, &p, i / p.planes, i % p.planes);
}

static void offer_instances(sweep *s) {
    sweep_by_format(
        s, (const char *const[]){"", "basis=stored tile_columns=2", "tile_columns=4", "tile_columns=8", NULL},
        false);
    sweep_by_format(s, (const char *const[]){"precision=fast", NULL}, false);
}

static void offer_tiled(sweep *s) {
    sweep_by_format(s, (const char *const[]){"", "basis=stored", NULL}, false);
    sweep_by_format(s, (const char *const[]){"precision=fast", NULL}, false);
}

static void describe_product(workload *w, int64_t row_length, int64_t columns) {
    rows_workload(w, row_length);
    text_printf(&w->shape, " n_columns=%" PRId64, w->options->positions ? w->options->positions : columns);
}

static void describe_workload(workload *w, const subject *s) {
    describe_product(w, 14336, subject_int(s, "tile_columns"));
}

static void describe_tiled(workload *w, const subject *s) {
    (void)s;
    describe_product(w, 4096, 512);
}

const operator_model mul_mv_model = {.name = "mul_mv",
                                     .cases = cases,
                                     .optional_cases = batch_cases,
                                     .draw = draw,
                                     .generate = generate,
                                     .expect = expect,
                                     .sweep = offer_instances,
                                     .workload = describe_workload,
                                     .judges_namesakes = true};
const operator_model mul_mm_model = {.name = "mul_mm",
                                     .cases = tiled_cases,
                                     .optional_cases = batch_cases,
                                     .draw = draw_tiled,
                                     .generate = generate,
                                     .expect = expect,
                                     .sweep = offer_tiled,
                                     .workload = describe_tiled};

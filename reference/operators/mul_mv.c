/* The cases and the oracle of `mul_mv` and `mul_mm`. */
#include "reference/generator.h"
#include "reference/timing/workload.h"
#include "reference/verify/sweep.h"

#include <inttypes.h>

#define MUL_MV_CONSTANT 8

/* A sampled trial checks about this many rows, evenly spread, for up to 8 columns, and fewer for more. */
enum { SAMPLED_ROWS = 256, WIDE_SAMPLED_ROWS = 32 };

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
    int64_t rows, length, columns;
    array_shape matrix, x, y;
} product;

static array_shape plain_shape(const char *name, const char *stride_name, int64_t count, int64_t row_bytes,
                               uint32_t alignment) {
    return (array_shape){name, {NULL, NULL, stride_name}, {1, 1, count}, row_bytes, alignment, false};
}

static product describe(const trial *t, const subject *s) {
    product p = {.rows = trial_int(t, "n_rows", 0),
                 .length = trial_int(t, "row_length", 0),
                 .columns = trial_int(t, "n_columns", 1)};
    const int64_t floats = format_length_in(s->format, subject_basis(s, "basis"), p.length);
    p.matrix = plain_shape("matrix", "row_stride", p.rows, format_row_bytes(s->format, p.length),
                           s->format->definition->alignment);
    p.x = plain_shape("x", "x_column_stride", p.columns, floats * (int64_t)sizeof(float), sizeof(float));
    p.y = plain_shape("y", "y_column_stride", p.columns, p.rows * (int64_t)sizeof(float), sizeof(float));
    return p;
}

static void generate(generator *g) {
    native_format *format = g->subject->format;
    const int64_t rows = generate_count(g, "n_rows", 64, 0), length = generate_row_length(g, format->span);
    const int64_t columns = generate_optional_count(g, "n_columns");
    if (!generator_affords(g, (double)(rows + 4 * columns) * (double)(length + 4 * columns))) return;
    const product p = describe(g->trial, g->subject);
    const row_array matrix = generate_array(g, &p.matrix), x = generate_array(g, &p.x);
    generate_blocks(g, format, &matrix, 0, 0, rows, length);
    generate_params(g, format, "params", NULL, 1);
    for (int64_t column = 0; column < columns; column++)
        random_normals(&g->random, array_row(&x, 0, 0, column), (size_t)p.x.row_bytes / sizeof(float), 1);
    generate_output_array(g, &p.y);
}

static void expect(trial *t, const subject *s) {
    const product p = describe(t, s);
    const row_array matrix = find_array(t, &p.matrix), x = find_array(t, &p.x), y = find_array(t, &p.y);
    const void *params = find_params(t, s->format, "params", NULL, 0);
    const int64_t stored = format_length_in(s->format, EK_STORED, p.length);
    const measured **columns = ARENA_ARRAY(t->memory, const measured *, p.columns);
    const char **places = ARENA_ARRAY(t->memory, const char *, p.columns);
    for (int64_t c = 0; c < p.columns; c++) {
        columns[c] = measure_vector(t->memory, s->format, params, subject_basis(s, "basis"),
                                    array_row(&x, 0, 0, c), p.length);
        places[c] = arena_printf(t->memory, "[%" PRId64 "]", c);
    }
    measured *decoded = ARENA_ARRAY(t->memory, measured, stored);
    const int64_t sampled_rows = p.columns <= 8 ? SAMPLED_ROWS : WIDE_SAMPLED_ROWS;
    const int64_t step = t->sampled ? p.rows / sampled_rows | 1 : 1;
    for (int64_t row = p.rows ? (p.rows - 1) % step : 0; row < p.rows; row += step) {
        format_decode(s->format, params, array_row(&matrix, 0, 0, row), p.length, decoded);
        for (int64_t c = 0; c < p.columns; c++) {
            const expected_run run = {.at = array_offset(&y, 0, 0, c) + (uint64_t)row * sizeof(float),
                                      .place = places[c],
                                      .first = row,
                                      .count = 1};
            *trial_expect(t, y.argument, run) =
                expect_measured(measured_dot(columns[c], decoded, stored), MUL_MV_CONSTANT);
        }
    }
}

static void offer_instances(sweep *s) {
    sweep_by_format(
        s, (const char *const[]){"", "basis=stored tile_columns=2", "tile_columns=4", "tile_columns=8", NULL},
        false);
}

static void offer_tiled(sweep *s) {
    sweep_by_format(s, (const char *const[]){"", "basis=stored", NULL}, false);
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
                                     .draw = draw,
                                     .generate = generate,
                                     .expect = expect,
                                     .sweep = offer_instances,
                                     .workload = describe_workload,
                                     .judges_namesakes = true};
const operator_model mul_mm_model = {.name = "mul_mm",
                                     .cases = tiled_cases,
                                     .draw = draw_tiled,
                                     .generate = generate,
                                     .expect = expect,
                                     .sweep = offer_tiled,
                                     .workload = describe_tiled};

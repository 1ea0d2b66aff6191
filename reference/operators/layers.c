/* The cases and the oracles of the small operators in a decoder's layer: `rms_norm`, `rope`,
 * `gated_activation` and `residual_add`. A case with no words is large enough to time. */
#include "reference/generator.h"
#include "reference/operators/tensors.h"
#include "reference/verify/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define NORM_CONSTANT 8
#define ROPE_CONSTANT 8
#define ACTIVATION_CONSTANT 8
#define ADD_CONSTANT 2

static void draw_rows(text *words, random_source *random) {
    const int64_t rows = 1 + random_below(random, 40);
    text_printf(words, "n_rows=%" PRId64 " row_length=%" PRId64 " offset=1", rows,
                1 + random_below(random, 1500));
}

/* ---- rms_norm */

static const char *const norm_cases[] = {
    "n_rows=5 row_length=576",
    "n_rows=1 row_length=1 offset=1",
    "n_rows=0 row_length=64",
    "n_rows=3 row_length=0",
    "n_rows=3 row_length=16411 spread=1e15 offset=1",
    "n_rows=4 row_length=100 spread=1e-3",
    "n_rows=4 row_length=100 spread=0 epsilon=0",
    "n_rows=4 row_length=300 spread=2e19",
    "n_rows=4 row_length=300 spread=5e37",
    "n_rows=4 row_length=300 spread=1e-30 epsilon=0",
    "n_rows=4 row_length=300 nan=1",
    /* These end the row within each step of an unrolled loop. */
    "n_rows=2 row_length=70 huge_row=1",
    "n_rows=2 row_length=198 huge_row=1",
    "n_rows=2 row_length=326 huge_row=1",
    "n_rows=2 row_length=454 huge_row=1",
    "n_rows=2 row_length=582 huge_row=1",
    "n_rows=2 row_length=710 huge_row=1",
    "n_rows=2 row_length=838 huge_row=1",
    "n_rows=2 row_length=966 huge_row=1",
    NULL,
};

static void generate_norm(generator *g) {
    const int64_t rows = generate_count(g, "n_rows", 512, 0),
                  length = generate_count(g, "row_length", 4096, 0);
    if (!generator_affords(g, 4 * ((double)rows + 1) * (double)length)) return;
    float *x = generate_floats(g, "x", rows * length, recipe_real(&g->words, "spread", 1));
    if (recipe_flag(&g->words, "nan") && rows && length) x[random_below(&g->random, rows * length)] = NAN;
    const bool huge = recipe_flag(&g->words, "huge_row") && rows;
    for (int64_t i = 0; huge && i < length; i++)
        x[i] *= 1e25f;
    generate_floats(g, "weight", length, 1);
    generate_output(g, "y", rows * length);
    trial_add_float(g->trial, "epsilon", (float)recipe_real(&g->words, "epsilon", 1e-5));
}

static void expect_norm(trial *t, const subject *s) {
    (void)s;
    const int64_t length = trial_int(t, "row_length", 0);
    const float *x = trial_bytes(t, "x"), *weight = trial_bytes(t, "weight");
    for (int64_t row = 0; row < trial_int(t, "n_rows", 0); row++, x += length) {
        const measured *normalised =
            normalised_row(t->memory, "rms", x, length, trial_float(t, "epsilon", 0));
        expected_float *y = expect_row(t, "y", row, length, length);
        for (int64_t i = 0; i < length; i++)
            y[i] = expect_measured(
                (measured){normalised[i].value * weight[i], normalised[i].size * fabsf(weight[i])},
                NORM_CONSTANT);
    }
}

const operator_model rms_norm_model = {.name = "rms_norm",
                                       .cases = norm_cases,
                                       .draw = draw_rows,
                                       .generate = generate_norm,
                                       .expect = expect_norm};

/* ---- rope */

static const char *const rope_cases[] = {
    "n_positions=7 n_heads=9 head_dim=64",
    "n_positions=3 n_heads=2 head_dim=128 last=1000000 interleaved=1 offset=1",
    "n_positions=5 n_heads=3 head_dim=80 n_pairs=10 scale=1.25",
    "n_positions=5 n_heads=1 head_dim=7 interleaved=1 last=3",
    "n_positions=3 n_heads=5 head_dim=24 n_batch=2 axes=1 divisors=1 layout=padded offset=1",
    "n_positions=0 n_heads=4 head_dim=64",
    "n_positions=2 n_heads=2 head_dim=16 n_pairs=0",
    NULL,
};

static void draw_rope(text *words, random_source *random) {
    const int64_t positions = 1 + random_below(random, 20), heads = 1 + random_below(random, 9);
    const int64_t size = 2 + random_below(random, 256);
    text_printf(words,
                "n_positions=%" PRId64 " n_heads=%" PRId64 " head_dim=%" PRId64 " interleaved=%" PRId64,
                positions, heads, size, random_below(random, 2));
}

static array_shape rope_shape(const trial *t, const char *type, tensor_counts *n) {
    *n = (tensor_counts){trial_int(t, "head_dim", 0), trial_int(t, "n_heads", 0),
                         trial_int(t, "n_positions", 0), trial_int(t, "n_batch", 1)};
    return tensor_shape(t->memory, "x", "x", n, n->length * element_size(type), element_size(type));
}

static expected_float *turned_head(const trial *t, const char *type, const tensor_counts *n, const uint8_t *x,
                                   int64_t position) {
    measured *head = ARENA_ARRAY(t->memory, measured, n->length);
    expected_float *turned = ARENA_ARRAY(t->memory, expected_float, n->length);
    for (int64_t i = 0; i < n->length; i++)
        head[i].value = element_get(type, x + i * element_size(type));
    rotary_of(t, n->planes, position, head, n->length);
    for (int64_t i = 0; i < n->length; i++)
        turned[i] = expect_measured(head[i], ROPE_CONSTANT);
    return turned;
}

static void generate_rope(generator *g) {
    const char *type = ekrt_find_constant(g->subject->instance, "type");
    const int64_t count = generate_count(g, "n_positions", 512, 0),
                  heads = generate_count(g, "n_heads", 32, 0);
    const int64_t size = generate_count(g, "head_dim", 128, 0), batch = generate_optional_count(g, "n_batch");
    if (!generator_affords(g, 4 * (double)batch * (double)count * (double)heads * (double)size)) return;
    generate_rotary(g, count, size, recipe_int(&g->words, "last", 4095, 0, 1 << 24));
    tensor_counts n;
    const array_shape shape = rope_shape(g->trial, type, &n);
    const row_array x = generate_array(g, &shape);
    x.argument->output = x.argument->streamed = true;
    float *drawn = ARENA_ARRAY(g->trial->memory, float, size);
    EACH_ROW(at, &n) {
        uint8_t *head = tensor_row(&x, at);
        /* A narrow head is drawn again until none of its results is at the edge between two elements. */
        bool certain = false;
        for (int attempt = 0; !certain && attempt < 10000; attempt++) {
            random_normals(&g->random, drawn, (size_t)size, 1);
            for (int64_t i = 0; i < size; i++)
                element_put(type, head + i * element_size(type), drawn[i]);
            const expected_float *turned =
                element_size(type) < 4 ? turned_head(g->trial, type, &n, head, at.plane) : NULL;
            certain = true;
            for (int64_t i = 0; turned && i < size; i++)
                certain = certain && element_is_certain(type, turned[i]);
        }
    }
}

static void expect_rope(trial *t, const subject *s) {
    const char *type = ekrt_find_constant(s->instance, "type");
    tensor_counts n;
    const array_shape shape = rope_shape(t, type, &n);
    const row_array x = find_array(t, &shape);
    const int64_t count = 2 * trial_int(t, "n_pairs", n.length / 2);
    EACH_ROW(at, &n) {
        if (count > n.length) return;
        const expected_float *turned = turned_head(t, type, &n, tensor_row(&x, at), at.plane);
        if (element_size(type) == 4)
            memcpy(expect_in_row(t, &x, at, 0, count), turned, (size_t)count * sizeof *turned);
        for (int64_t i = 0; element_size(type) < 4 && i < count; i++)
            expect_element(t, type, &x, at, 2 * i, turned[i]);
    }
}

static void offer_types(sweep *s) {
    sweep_offer(s, "type=f32");
    sweep_close_group(s, 1);
    sweep_offer(s, "type=f16");
}

const operator_model rope_model = {.name = "rope",
                                   .cases = rope_cases,
                                   .draw = draw_rope,
                                   .generate = generate_rope,
                                   .expect = expect_rope,
                                   .sweep = offer_types};

/* ---- gated_activation */

static const char *const activation_cases[] = {
    "n_values=1536",
    "n_values=1 offset=1",
    "n_values=0",
    "n_values=3001 spread=50 offset=1",
    "n_values=200 spread=1e-6",
    "n_values=200 spread=1e20",
    NULL,
};

static void draw_activation(text *words, random_source *random) {
    text_printf(words, "n_values=%" PRId64 " offset=1", 1 + random_below(random, 9000));
}

static void generate_activation(generator *g) {
    const int64_t count = generate_count(g, "n_values", 1 << 22, 0);
    if (!generator_affords(g, 4 * (double)count)) return;
    generate_floats(g, "gate", count, recipe_real(&g->words, "spread", 3));
    generate_floats(g, "up", count, 1);
    generate_output(g, "y", count);
}

static void expect_activation(trial *t, const subject *s) {
    const char *activation = ekrt_find_constant(s->instance, "activation");
    const float *gate = trial_bytes(t, "gate"), *up = trial_bytes(t, "up");
    const int64_t count = trial_int(t, "n_values", 0);
    expected_float *y = trial_expect(t, trial_find(t, "y"), (expected_run){.place = "", .count = count});
    for (int64_t i = 0; i < count; i++) {
        const measured product = {function_of(activation, gate[i], 0, 0).value * up[i],
                                  fabs((double)gate[i] * up[i])};
        y[i] = expect_measured(product, ACTIVATION_CONSTANT);
    }
}

static void offer_activations(sweep *s) {
    sweep_offer(s, "activation=silu");
    sweep_offer(s, "activation=gelu");
    sweep_offer(s, "activation=gelu_tanh");
}

const operator_model gated_activation_model = {.name = "gated_activation",
                                               .cases = activation_cases,
                                               .draw = draw_activation,
                                               .generate = generate_activation,
                                               .expect = expect_activation,
                                               .sweep = offer_activations};

/* ---- residual_add */

static const char *const add_cases[] = {
    "n_rows=5 row_length=576",
    "n_rows=1 row_length=1 offset=1",
    "n_rows=0 row_length=64",
    "n_rows=3 row_length=0",
    "n_rows=9 row_length=193 bias=1 offset=1",
    "n_rows=9 row_length=130 layout=padded",
    NULL,
};

static array_shape addend_shape(const trial *t, bool shared) {
    return (array_shape){"addend",
                         {NULL, "addend_row_stride", NULL},
                         {1, trial_int(t, "n_rows", 0), 1},
                         trial_int(t, "row_length", 0) * (int64_t)sizeof(float),
                         sizeof(float),
                         shared};
}

static void generate_add(generator *g) {
    const int64_t rows = generate_count(g, "n_rows", 512, 0),
                  length = generate_count(g, "row_length", 4096, 0);
    if (!generator_affords(g, 4 * (double)rows * (double)length)) return;
    generate_floats(g, "x", rows * length, 1);
    trial_find(g->trial, "x")->output = true;
    const array_shape shape = addend_shape(g->trial, recipe_flag(&g->words, "bias"));
    const row_array addend = generate_array(g, &shape);
    addend.argument->streamed = true;
    for (int64_t row = 0; row < rows; row++)
        random_normals(&g->random, array_row(&addend, 0, row, 0), (size_t)length, 1);
}

static void expect_add(trial *t, const subject *s) {
    (void)s;
    const int64_t length = trial_int(t, "row_length", 0);
    const array_shape shape = addend_shape(t, false);
    const row_array addend = find_array(t, &shape);
    const float *x = trial_bytes(t, "x");
    for (int64_t row = 0; row < trial_int(t, "n_rows", 0); row++, x += length) {
        const float *more = array_row(&addend, 0, row, 0);
        expected_float *sum = expect_row(t, "x", row, length, length);
        for (int64_t i = 0; i < length; i++)
            sum[i] = expect_measured((measured){(double)x[i] + more[i], fabs((double)x[i] + more[i])},
                                     ADD_CONSTANT);
    }
}

const operator_model residual_add_model = {.name = "residual_add",
                                           .cases = add_cases,
                                           .draw = draw_rows,
                                           .generate = generate_add,
                                           .expect = expect_add};

/* The cases and the oracles of the operators that look at whole rows: `norm`, `softmax`, `sum_rows` and
 * `argsort`. */
#include "reference/operators/tensors.h"
#include "reference/verify/sweep.h"

#include <math.h>
#include <string.h>

#define NORM_CONSTANT 8
#define SOFTMAX_CONSTANT 8
#define SUM_CONSTANT 4

static row_array find_floats(const trial *t, const char *name, const tensor_counts *n) {
    const array_shape shape = float_tensor(t->memory, name, n);
    return find_array(t, &shape);
}

/* ---- norm */

static const char *const norm_cases[] = {
    "row_length=576 n_rows=3",
    "row_length=1 n_rows=1 offset=1",
    "row_length=64 n_rows=0",
    "row_length=1100 n_rows=2 in_place=1 weight=1 addend=1",
    "row_length=70 n_rows=3 n_planes=2 n_batch=3 weight=1 addend=1 layout=padded offset=1",
    "row_length=300 n_rows=2 n_planes=2 spread=5e37 layout=token-major",
    "row_length=300 n_rows=2 spread=1e-30 epsilon=0",
    "row_length=100 n_rows=2 spread=1e-3 epsilon=0.1",
    "row_length=100 n_rows=2 spread=0 epsilon=0",
    NULL,
};

static void generate_norm(generator *g) {
    tensor_counts n;
    if (!generate_tensor_counts(g, &n)) return;
    generate_row_map(g, &n, recipe_real(&g->words, "spread", 1));
    if (recipe_flag(&g->words, "weight")) generate_floats(g, "weight", n.length, 1);
    if (recipe_flag(&g->words, "addend")) generate_float_tensor(g, "addend", &n, 1);
    trial_add_float(g->trial, "epsilon", (float)recipe_real(&g->words, "epsilon", 1e-5));
}

static void expect_norm(trial *t, const subject *s) {
    const tensor_counts n = find_tensor_counts(t);
    const row_array x = find_row_map_input(t, &n), addend = find_floats(t, "addend", &n),
                    y = find_floats(t, "y", &n);
    const float *weight = trial_bytes(t, "weight");
    EACH_ROW(at, &n) {
        const measured *row = normalised_row(t->memory, ekrt_find_constant(s->instance, "kind"),
                                             tensor_row(&x, at), n.length, trial_float(t, "epsilon", 0));
        expected_float *expected = expect_in_row(t, &y, at, 0, n.length);
        for (int64_t i = 0; i < n.length; i++) {
            const double factor = weight ? weight[i] : 1,
                         more = addend.argument ? ((const float *)tensor_row(&addend, at))[i] : 0;
            expected[i] = expect_measured(
                (measured){row[i].value * factor + more, row[i].size * fabs(factor) + fabs(more)},
                NORM_CONSTANT);
        }
    }
}

static void offer_kinds(sweep *s) {
    sweep_offer(s, "kind=rms");
    sweep_offer(s, "kind=layer");
    sweep_offer(s, "kind=l2");
}

const operator_model norm_model = {.name = "norm",
                                   .cases = norm_cases,
                                   .draw = draw_tensor,
                                   .generate = generate_norm,
                                   .expect = expect_norm,
                                   .sweep = offer_kinds};

/* ---- softmax */

static const char *const softmax_cases[] = {
    "row_length=300 n_rows=3",
    "row_length=1 n_rows=1 offset=1",
    "row_length=64 n_rows=0",
    "row_length=1100 n_rows=2 in_place=1 spread=300",
    "row_length=70 n_rows=3 n_planes=6 n_batch=4 mask=1 mask_planes=2 mask_batch=2 max_bias=8 sinks=1 "
    "layout=padded offset=1",
    "row_length=2 n_rows=30 n_planes=2 mask=1 layout=token-major",
    "row_length=262144 n_rows=1",
    NULL,
};

static array_shape mask_shape(const trial *t, const char *type, tensor_counts *n) {
    *n = find_tensor_counts(t);
    n->planes = trial_int(t, "mask_planes", 1);
    n->batch = trial_int(t, "mask_batch", 1);
    return tensor_shape(t->memory, "mask", "mask", n, n->length * element_size(type), element_size(type));
}

static void generate_softmax(generator *g) {
    tensor_counts n;
    if (!generate_tensor_counts(g, &n)) return;
    generate_row_map(g, &n, recipe_real(&g->words, "spread", 3));
    trial_add_float(g->trial, "scale", 0.7f);
    trial_add_float(g->trial, "max_bias", (float)recipe_real(&g->words, "max_bias", 0));
    if (recipe_flag(&g->words, "sinks")) generate_floats(g, "sinks", n.planes, 4);
    if (!recipe_flag(&g->words, "mask")) return;
    generate_optional_count(g, "mask_planes");
    generate_optional_count(g, "mask_batch");
    const char *type = ekrt_find_constant(g->subject->instance, "mask_type");
    const array_shape shape = mask_shape(g->trial, type, &n);
    const row_array mask = generate_array(g, &shape);
    EACH_ROW(at, &n) {
        for (int64_t i = 0; i < n.length; i++) {
            const int64_t entry = random_below(&g->random, 9);
            element_put(type, (uint8_t *)tensor_row(&mask, at) + i * element_size(type),
                        entry < 4 ? -INFINITY : (double)(4 - entry));
        }
    }
}

static void expect_softmax(trial *t, const subject *s) {
    const char *type = ekrt_find_constant(s->instance, "mask_type");
    tensor_counts mask_n;
    const tensor_counts n = find_tensor_counts(t);
    const array_shape shape = mask_shape(t, type, &mask_n);
    const row_array x = find_row_map_input(t, &n), mask = find_array(t, &shape), y = find_floats(t, "y", &n);
    const float *sinks = trial_bytes(t, "sinks");
    double *logits = ARENA_ARRAY(t->memory, double, n.length);
    EACH_ROW(at, &n) {
        const uint8_t *biases =
            mask.argument ? array_row(&mask, at.batch % mask_n.batch, at.plane % mask_n.planes, at.row)
                          : NULL;
        const double slope = alibi_slope(trial_float(t, "max_bias", 0), n.planes, at.plane),
                     sink = sinks ? sinks[at.plane] : -INFINITY;
        double largest = fmax(sink, -1e30), size = 0;
        for (int64_t i = 0; i < n.length; i++) {
            const double score = (double)((const float *)tensor_row(&x, at))[i] * trial_float(t, "scale", 1);
            logits[i] = score + (biases ? slope * element_get(type, biases + i * element_size(type)) : 0);
            largest = fmax(largest, logits[i]);
            if (isfinite(logits[i])) size = fmax(size, fabs(score) + fabs(logits[i] - score));
        }
        double total = exp(sink - largest);
        for (int64_t i = 0; i < n.length; i++)
            total += exp(logits[i] - largest);
        expected_float *expected = expect_in_row(t, &y, at, 0, n.length);
        for (int64_t i = 0; i < n.length; i++) {
            const double weight = total > 0 ? exp(logits[i] - largest) / total : 0;
            expected[i] = expect_measured(
                (measured){weight, weight * (1 + size + sqrt((double)n.length) / 4)}, SOFTMAX_CONSTANT);
        }
    }
}

static void offer_masks(sweep *s) {
    sweep_offer(s, "mask_type=f32");
    sweep_offer(s, "mask_type=f16");
}

const operator_model softmax_model = {.name = "softmax",
                                      .cases = softmax_cases,
                                      .draw = draw_tensor,
                                      .generate = generate_softmax,
                                      .expect = expect_softmax,
                                      .sweep = offer_masks};

/* ---- sum_rows */

static const char *const sum_cases[] = {
    "row_length=1500 n_rows=3",
    /* A row that ends in each of the loads that a lane has in flight. */
    "row_length=130 n_rows=2", "row_length=260 n_rows=2", "row_length=520 n_rows=2",
    "row_length=650 n_rows=2", "row_length=780 n_rows=2", "row_length=910 n_rows=2",
    "row_length=1 n_rows=1 offset=1", "row_length=0 n_rows=2", "row_length=9 n_rows=0",
    "row_length=8 n_rows=3 n_planes=2 n_batch=3 layout=padded offset=1", NULL};

static void generate_sums(generator *g) {
    tensor_counts n;
    if (!generate_tensor_counts(g, &n)) return;
    generate_float_tensor(g, "x", &n, 1);
    generate_output(g, "y", n.rows * n.planes * n.batch);
}

static void expect_sums(trial *t, const subject *s) {
    (void)s;
    const tensor_counts n = find_tensor_counts(t);
    const row_array x = find_floats(t, "x", &n);
    expected_float *y = expect_row(t, "y", 0, 0, n.rows * n.planes * n.batch);
    EACH_ROW(at, &n) {
        const float *row = tensor_row(&x, at);
        measured sum = {0};
        for (int64_t i = 0; i < n.length; i++)
            sum = (measured){sum.value + row[i], sum.size + fabsf(row[i])};
        *y++ = expect_measured(sum, SUM_CONSTANT);
    }
}

const operator_model sum_rows_model = {.name = "sum_rows",
                                       .cases = sum_cases,
                                       .draw = draw_tensor,
                                       .generate = generate_sums,
                                       .expect = expect_sums};

/* ---- argsort */

static const char *const sort_cases[] = {
    "row_length=128 n_rows=3 descending=1",
    "row_length=1 n_rows=1 offset=1",
    "row_length=9 n_rows=0",
    "row_length=300 n_rows=2 ties=1",
    "row_length=70 n_rows=2 ties=1 descending=1 n_kept=9",
    "row_length=8 n_rows=3 n_planes=2 n_batch=3 n_kept=2 layout=padded offset=1",
    NULL};

static void generate_sort(generator *g) {
    tensor_counts n;
    if (!generate_tensor_counts(g, &n)) return;
    const row_array x = generate_float_tensor(g, "x", &n, 3);
    const bool ties = recipe_flag(&g->words, "ties");
    EACH_ROW(at, &n) {
        float *row = tensor_row(&x, at);
        for (int64_t i = 0; ties && i < n.length; i++)
            row[i] = roundf(row[i]); /* which gives both zeros too */
    }
    if (recipe_flag(&g->words, "descending")) trial_add_int(g->trial, "descending", 1);
    generate_output(g, "order",
                    n.rows * n.planes * n.batch *
                        (recipe_text(&g->words, "n_kept") ? generate_count(g, "n_kept", 0, 0) : n.length));
}

/* An insertion sort, which keeps equal values in their order. */
static void expect_sort(trial *t, const subject *s) {
    (void)s;
    const tensor_counts n = find_tensor_counts(t);
    const row_array x = find_floats(t, "x", &n);
    const int64_t kept = trial_int(t, "n_kept", n.length);
    const float sign = trial_int(t, "descending", 0) ? -1.0f : 1.0f;
    trial_argument *output = trial_find(t, "order");
    int32_t *order = ARENA_ARRAY(t->memory, int32_t, n.length),
            *expected = arena_alloc(t->memory, output->size);
    output->expected_bytes = (const uint8_t *)expected;
    EACH_ROW(at, &n) {
        const float *row = tensor_row(&x, at);
        for (int32_t i = 0; i < n.length; i++) {
            int32_t place = i;
            for (; place > 0 && sign * row[order[place - 1]] > sign * row[i]; place--)
                order[place] = order[place - 1];
            order[place] = i;
        }
        for (int64_t i = 0; i < kept; i++)
            *expected++ = i < n.length ? order[i] : 0;
    }
}

const operator_model argsort_model = {.name = "argsort",
                                      .cases = sort_cases,
                                      .draw = draw_tensor,
                                      .generate = generate_sort,
                                      .expect = expect_sort};

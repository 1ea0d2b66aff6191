/* The cases and the oracles of the operators of recurrent layers: `causal_conv` and `delta_rule`. */
#include "reference/operators/tensors.h"
#include "reference/verify/sweep.h"

#include <math.h>

#define CONVOLUTION_CONSTANT 8
#define DELTA_CONSTANT 16

/* ---- causal_conv */

static const char *const convolution_cases[] = {
    "n_channels=200 n_taps=4 n_positions=1", "n_channels=1 n_taps=1 n_positions=1 offset=1",
    "n_channels=0 n_taps=4 n_positions=3",
    "n_channels=9 n_taps=3 n_positions=17 n_batch=3 layout=padded offset=1", NULL};

static array_shape history_shape(const trial *t) {
    const int64_t length = trial_int(t, "n_positions", 0) + trial_int(t, "n_taps", 1) - 1;
    return (array_shape){"x",
                         {"x_batch_stride", NULL, "x_row_stride"},
                         {trial_int(t, "n_batch", 1), 1, trial_int(t, "n_channels", 0)},
                         4 * length,
                         4,
                         false};
}

static void generate_convolution(generator *g) {
    const int64_t channels = generate_count(g, "n_channels", 8192, 0),
                  taps = generate_count(g, "n_taps", 4, 1);
    const int64_t positions = generate_count(g, "n_positions", 512, 0),
                  batch = generate_optional_count(g, "n_batch");
    if (!generator_affords(g, 4 * (double)batch * (double)channels * (double)(positions + taps + 9))) return;
    const array_shape shape = history_shape(g->trial);
    const row_array x = generate_array(g, &shape);
    x.argument->streamed = true;
    for (int64_t i = 0; i < batch * channels; i++)
        random_normals(&g->random, array_row(&x, i / channels, 0, i % channels), (size_t)shape.row_bytes / 4,
                       1);
    generate_floats(g, "filters", channels * taps, 1);
    generate_output(g, "y", batch * positions * channels);
}

static void expect_convolution(trial *t, const subject *s) {
    (void)s;
    const array_shape shape = history_shape(t);
    const row_array x = find_array(t, &shape);
    const int64_t channels = shape.counts[2], taps = trial_int(t, "n_taps", 1),
                  positions = trial_int(t, "n_positions", 0);
    const float *filters = trial_bytes(t, "filters");
    for (int64_t row = 0; row < shape.counts[0] * positions; row++) {
        expected_float *y = expect_row(t, "y", row, channels, channels);
        for (int64_t channel = 0; channel < channels; channel++) {
            const float *window = (const float *)array_row(&x, row / positions, 0, channel) + row % positions;
            measured sum = {0};
            for (int64_t i = 0; i < taps; i++) {
                const double term = (double)window[i] * filters[channel * taps + i];
                sum = (measured){sum.value + term, sum.size + fabs(term)};
            }
            y[channel] = expect_measured(sum, CONVOLUTION_CONSTANT);
        }
    }
}

const operator_model causal_conv_model = {.name = "causal_conv",
                                          .cases = convolution_cases,
                                          .generate = generate_convolution,
                                          .expect = expect_convolution};

/* ---- delta_rule */

static const char *const delta_cases[] = {
    "n_heads=2 n_positions=1", "n_heads=1 n_positions=9 each_gate=1 offset=1",
    "n_heads=4 n_positions=3 n_batch=2 qk_heads=2 qk_batch=1 n_snapshots=2 layout=padded offset=1",
    "n_heads=2 n_positions=2 n_batch=2 n_snapshots=3 newest_first=1 layout=token-major", NULL};

typedef struct {
    tensor_counts n, qk_n;
    row_array q, k, v;
    const float *gates, *betas;
    int64_t n_gates, snapshots;
} delta;

static delta delta_counts(const trial *t, const subject *s) {
    delta d = {.n = {subject_int(s, "head_dim"), trial_int(t, "n_heads", 0), trial_int(t, "n_positions", 0),
                     trial_int(t, "n_batch", 1)},
               .n_gates = trial_int(t, "n_gates", 1),
               .snapshots = trial_int(t, "n_snapshots", 1)};
    d.qk_n = (tensor_counts){d.n.length, trial_int(t, "qk_heads", d.n.rows), d.n.planes,
                             trial_int(t, "qk_batch", d.n.batch)};
    return d;
}

static void generate_delta(generator *g) {
    static const char *const optional[] = {"n_batch", "qk_heads", "qk_batch", "n_snapshots", "newest_first"};
    trial *t = g->trial;
    generate_count(g, "n_heads", 32, 1);
    generate_count(g, "n_positions", 1, 1);
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (recipe_text(&g->words, optional[i])) generate_count(g, optional[i], 1, 1);
    if (recipe_flag(&g->words, "each_gate")) trial_add_int(t, "n_gates", subject_int(g->subject, "head_dim"));
    const delta d = delta_counts(t, g->subject);
    const int64_t size = d.n.length;
    if (!generator_affords(g, 4 * (double)(d.n.rows + d.qk_n.rows) * (double)d.n.batch * (double)size *
                                  (double)(d.n.planes + size * d.snapshots)))
        return;
    const int64_t rows = d.n.rows * d.n.planes * d.n.batch, states = d.n.batch * d.n.rows * size * size;
    const array_shape shape = tensor_shape(t->memory, "q", "qk", &d.qk_n, 4 * size, 4);
    const row_array q = generate_array(g, &shape);
    random_normals(&g->random, (float *)q.argument->bytes, q.argument->size / 4, 1);
    generate_floats(g, "k", (int64_t)q.argument->size / 4, 1 / sqrt((double)size));
    generate_float_tensor(g, "v", &d.n, 1);
    generate_floats(g, "gates", rows * d.n_gates, 0.3);
    generate_floats(g, "betas", rows, 0.5);
    generate_floats(g, "state", states, 1);
    generate_output(g, "out", rows * size);
    generate_output(g, "new_state", d.snapshots * states);
    trial_add_float(t, "scale", 0.3f);
}

/* Takes one row of a head's state through a position, and returns its output. */
static measured delta_step(const delta *d, tensor_index at, int64_t j, measured *state) {
    const int64_t size = d->n.length, dense = (at.batch * d->n.planes + at.plane) * d->n.rows + at.row;
    const tensor_index shared = {at.batch / (d->n.batch / d->qk_n.batch), at.plane, at.row % d->qk_n.rows};
    const float *q = tensor_row(&d->q, shared), *k = tensor_row(&d->k, shared),
                value = ((const float *)tensor_row(&d->v, at))[j];
    double change = value, change_squares = (double)value * value;
    for (int64_t i = 0; i < size; i++) {
        const double decay = exp(d->gates[dense * d->n_gates + i % d->n_gates]);
        state[i] = (measured){state[i].value * decay, (state[i].size + fabs(state[i].value) / 4) * decay};
        change -= state[i].value * k[i];
        change_squares += pow(state[i].size * k[i], 2);
    }
    measured out = {0};
    for (int64_t i = 0; i < size; i++) {
        const double step = (double)k[i] * d->betas[dense];
        state[i] =
            (measured){state[i].value + step * change, state[i].size + fabs(step) * sqrt(change_squares)};
        out = (measured){out.value + state[i].value * q[i], out.size + state[i].size * fabsf(q[i])};
    }
    return out;
}

static void expect_delta(trial *t, const subject *s) {
    delta d = delta_counts(t, s);
    const int64_t size = d.n.length, heads = d.n.rows, positions = d.n.planes;
    if (d.n.batch % d.qk_n.batch) return;
    const array_shape q = tensor_shape(t->memory, "q", "qk", &d.qk_n, 4 * size, 4),
                      v = float_tensor(t->memory, "v", &d.n);
    d.k = d.q = find_array(t, &q);
    d.k.argument = trial_find(t, "k");
    d.v = find_array(t, &v);
    d.gates = trial_bytes(t, "gates");
    d.betas = trial_bytes(t, "betas");
    const float *first = trial_bytes(t, "state"), scale = trial_float(t, "scale", 1);
    expected_float *out = expect_row(t, "out", 0, 0, d.n.batch * positions * heads * size);
    measured *state = ARENA_ARRAY(t->memory, measured, size);
    for (int64_t row = 0; row < d.n.batch * heads * size; row++) {
        for (int64_t i = 0; i < size; i++)
            state[i] = (measured){first[row * size + i], fabsf(first[row * size + i])};
        for (tensor_index at = {row / size / heads, 0, row / size % heads}; at.plane < positions;
             at.plane++) {
            const measured result = delta_step(&d, at, row % size, state);
            out[((at.batch * positions + at.plane) * heads + at.row) * size + row % size] =
                expect_measured((measured){result.value * scale, result.size * scale}, DELTA_CONSTANT);
            const int64_t later = positions - 1 - at.plane,
                          snapshot = trial_int(t, "newest_first", 0) ? later : d.snapshots - 1 - later;
            expected_float *kept =
                later < d.snapshots
                    ? expect_row(t, "new_state", snapshot * d.n.batch * heads * size + row, size, size)
                    : NULL;
            for (int64_t i = 0; kept && i < size; i++)
                kept[i] = expect_measured(state[i], DELTA_CONSTANT);
        }
    }
}

static void offer_sizes(sweep *s) {
    sweep_offer(s, "head_dim=20");
    sweep_offer(s, "head_dim=64");
}

const operator_model delta_rule_model = {.name = "delta_rule",
                                         .cases = delta_cases,
                                         .generate = generate_delta,
                                         .expect = expect_delta,
                                         .sweep = offer_sizes};

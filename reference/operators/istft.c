/* The cases and the oracle of `istft`. */
#include "reference/generator.h"
#include "reference/timing/workload.h"

#include <inttypes.h>
#include <math.h>

#define ISTFT_CONSTANT 8
#define SMALLEST_DIVISOR 1e-8

/* A sampled trial checks about this many samples, evenly spread. */
enum { SAMPLED_SAMPLES = 1024 };

static const char *const cases[] = {
    "n_fft=20 hop=5 n_frames=60",
    "n_fft=20 hop=5 n_frames=1 offset=1",
    "n_fft=1 hop=1 n_frames=3 window=1",
    "n_fft=9 hop=3 n_frames=11 window=1 offset=1",
    "n_fft=32 hop=6 window_length=24 n_frames=10",
    "n_fft=8 hop=3 window_length=21 n_frames=10 window=1",
    "n_fft=16 hop=23 n_frames=7",
    "n_fft=16 hop=4 n_frames=20 phase=300",
    "n_fft=512 hop=128 n_frames=5",
    "n_fft=20 hop=5 n_frames=3001",
    NULL,
};

static void draw(text *words, random_source *random) {
    const int64_t n_fft = 2 + random_below(random, 70), hop = 1 + random_below(random, n_fft);
    const int64_t length = 1 + random_below(random, 2 * n_fft), frames = 1 + random_below(random, 40);
    text_printf(words, "n_fft=%" PRId64 " hop=%" PRId64 " window_length=%" PRId64 " n_frames=%" PRId64, n_fft,
                hop, length, frames);
    if (random_below(random, 2)) text_add(words, " window=1 offset=1");
}

static void generate(generator *g) {
    const int64_t n_fft = generate_count(g, "n_fft", 20, 1),
                  hop = generate_count(g, "hop", (n_fft + 3) / 4, 1);
    const int64_t length = generate_count(g, "window_length", n_fft, 1);
    const int64_t frames = generate_count(g, "n_frames", 100, 1), pairs = frames * (n_fft / 2 + 1);
    if (!generator_affords(g, 4 * (double)frames * (double)(n_fft + hop) + 4 * (double)length)) return;
    const double phase = recipe_real(&g->words, "phase", M_PI);
    float *spectrum = generate_input(g, "mag_phase", 2 * pairs * (int64_t)sizeof(float), sizeof(float));
    for (int64_t i = 0; i < pairs; i++) {
        spectrum[2 * i] = (float)exp2(6 * random_uniform(&g->random) - 4);
        spectrum[2 * i + 1] = (float)(phase * (2 * random_uniform(&g->random) - 1));
    }
    if (recipe_flag(&g->words, "window")) {
        float *window = generate_input(g, "window", length * (int64_t)sizeof(float), sizeof(float));
        for (int64_t i = 0; i < length; i++)
            window[i] = i % 7 == 3 ? 0 : (float)(random_uniform(&g->random) - 0.2);
    }
    generate_output(g, "out", (frames - 1) * hop + length);
    trial_find(g->trial, "mag_phase")->streamed = trial_find(g->trial, "out")->streamed = true;
}

/* A phase's size counts too: an angle in binary32 is only as exact as its magnitude allows. */
static measured frame_sample(const float *spectrum, int64_t n_fft, int64_t k) {
    const int64_t bins = n_fft / 2 + 1;
    double sum = 0, squares = 0;
    for (int64_t f = 0; f < bins; f++) {
        const double magnitude = (f == 0 || 2 * f == n_fft ? 1.0 : 2.0) * spectrum[2 * f] / (double)n_fft;
        const double phase = spectrum[2 * f + 1], size = magnitude * (2 + fabs(phase) / 4);
        sum += magnitude * cos(phase + 2 * M_PI * (double)(f * k % n_fft) / (double)n_fft);
        squares += size * size;
    }
    return (measured){sum, sqrt((double)bins * squares)};
}

static expected_float expect_sample(const trial *t, int64_t i) {
    const int64_t n_fft = trial_int(t, "n_fft", 1), hop = trial_int(t, "hop", 1);
    const int64_t length = trial_int(t, "window_length", 1), frames = trial_int(t, "n_frames", 1);
    const float *spectrum = trial_bytes(t, "mag_phase"), *window = trial_bytes(t, "window");
    measured sum = {0, 0};
    double divisor = 0;
    for (int64_t frame = i / hop < frames ? i / hop : frames - 1; frame >= 0 && i - frame * hop < length;
         frame--) {
        const int64_t k = i - frame * hop;
        const double weight = window ? window[k] : pow(sin(M_PI * (double)k / (double)length), 2);
        const measured sample = frame_sample(spectrum + 2 * frame * (n_fft / 2 + 1), n_fft, k);
        sum.value += weight * sample.value;
        sum.size += fabs(weight) * sample.size;
        divisor += weight * weight;
    }
    /* Within rounding error of the threshold, either side of it is right. */
    if (fabs(divisor / SMALLEST_DIVISOR - 1) < 1e-5) return (expected_float){0, sum.size / divisor};
    if (divisor <= SMALLEST_DIVISOR) return (expected_float){0, 0};
    return expect_measured((measured){sum.value / divisor, sum.size / divisor}, ISTFT_CONSTANT);
}

static void expect(trial *t, const subject *s) {
    (void)s;
    trial_argument *out = trial_find(t, "out");
    const int64_t count = (int64_t)(out->size / sizeof(float)),
                  step = t->sampled ? count / SAMPLED_SAMPLES | 1 : 1;
    for (int64_t i = (count - 1) % step; i < count; i += step)
        *trial_expect(
            t, out, (expected_run){.at = (uint64_t)i * sizeof(float), .place = "", .first = i, .count = 1}) =
            expect_sample(t, i);
}

static void describe_workload(workload *w, const subject *s) {
    (void)s;
    text_add(&w->shape, "n_frames=48000");
}

const operator_model istft_model = {.name = "istft",
                                    .cases = cases,
                                    .draw = draw,
                                    .generate = generate,
                                    .expect = expect,
                                    .workload = describe_workload,
                                    .judges_namesakes = true};

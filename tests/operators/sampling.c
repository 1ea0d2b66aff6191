/* The draws of sample_top_k, as statistics. */
#include "tests/operators/rig.h"

#include <math.h>
#include <string.h>

#define SAMPLE "sample_top_k"

static const uint32_t *draw(const trial *t) {
    return (const uint32_t *)rig_run(rig.sites.items[0], &(launch_choice){.instance = SAMPLE}, t, "tokens");
}

/* Against one likely token, 1023 share a chance of 1 in 100, each with a logit that is 11.5 lower. */
static void rare_tokens_are_drawn_at_their_rate(void **state) {
    (void)state;
    enum { ROWS = 20000, LOGITS = 1024 };
    const trial t = rig_trial(SAMPLE, "n_logits=1024 n_rows=20000 top_k=1024");
    float *logits = trial_bytes(&t, "logits");
    for (int i = 0; i < ROWS * LOGITS; i++)
        logits[i] = i % LOGITS ? logf(1.0f / 99 / (LOGITS - 1)) : 0;
    const uint32_t *tokens = draw(&t);
    int rare = 0;
    for (int row = 0; row < ROWS; row++)
        rare += tokens[row] != 0;
    assert_in_range(rare, 200 - 4 * 14, 200 + 4 * 14);
}

/* A token that is 20 below another needs a noise that 23 random bits could never give. This counter was found
 * by a search over the documented formula. */
static void the_noise_has_a_long_tail(void **state) {
    (void)state;
    const trial t = rig_trial(SAMPLE, "n_logits=2 top_k=2 seed=1 counter=1019153622");
    memcpy(trial_bytes(&t, "logits"), (const float[]){0, -20}, 2 * sizeof(float));
    assert_int_equal(*draw(&t), 1);
}

static void rows_and_counters_draw_independently(void **state) {
    (void)state;
    enum { ROWS = 200 };
    const trial now = rig_trial(SAMPLE, "n_logits=100 n_rows=200 top_k=100 temperature=1e9 counter=5");
    const trial next = rig_trial(SAMPLE, "n_logits=100 n_rows=200 top_k=100 temperature=1e9 counter=6");
    const uint32_t *a = draw(&now), *b = draw(&next);
    int shared = 0;
    for (int row = 1; row < ROWS; row++)
        shared += (a[row] == b[row - 1]) + (a[row] == b[row]) + (a[row - 1] == b[row]);
    assert_in_range(shared, 0, 20);
}

static void a_temperature_below_zero_or_nan_is_refused(void **state) {
    (void)state;
    const trial t = rig_trial(SAMPLE, "n_logits=8 temperature=1");
    static const float refused[] = {-1, -1e-30f, NAN, INFINITY};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        trial_find(&t, "temperature")->real = refused[i];
        assert_int_not_equal(
            trial_query(&t, rig.sites.items[0], &(launch_choice){.instance = SAMPLE}, NULL, NULL), EKRT_OK);
        assert_contains(ekrt_error(), "temperature must be");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rare_tokens_are_drawn_at_their_rate),
                                       cmocka_unit_test(the_noise_has_a_long_tail),
                                       cmocka_unit_test(rows_and_counters_draw_independently),
                                       cmocka_unit_test(a_temperature_below_zero_or_nan_is_refused)};
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}

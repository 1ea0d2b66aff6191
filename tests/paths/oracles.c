/* The oracles of a decoder's kernels are strict enough, and sampling's draws follow the softmax. */
#include "tests/reference/subjects.h"

#include <math.h>

static void bounds_reject_an_error_of_one_in_ten_thousand(void **state) {
    (void)state;
    static const char *const checks[][4] = {{"mul_mm", "format=bf16", "y", "n_rows=9 n_columns=20"},
                                            {"rms_norm", "", "y", "n_rows=2"},
                                            {"rope", "", "x", "n_positions=2"},
                                            {"gated_activation", "activation=gelu_tanh", "y", "n_values=50"},
                                            {"residual_add", "", "x", "n_rows=2"}};
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        const subject s = test_subject(checks[i][0], checks[i][1]);
        const trial t = test_trial(test_memory(), &s, checks[i][3], 1);
        const trial_argument *output = trial_find(&t, checks[i][2]);
        float *result = test_ideal_result(t.memory, output);
        double worst = 0;
        assert_null(trial_compare(t.memory, &t, output, (const uint8_t *)result, &worst));
        for (size_t at = 0; at < output->size / sizeof(float); at++)
            result[at] *= 1.0001f;
        assert_non_null(trial_compare(t.memory, &t, output, (const uint8_t *)result, &worst));
    }
}

/* `verify` holds the kernels to exactly the oracle's tokens. */
static void draws_follow_the_softmax_of_the_largest(void **state) {
    (void)state;
    enum { DRAWS = 40000, TOKENS = 6 };
    static const float row[TOKENS] = {0.5f, -1, 2, 0, 1, -0.5f};
    const subject s = test_subject("sample_top_k", "");
    trial t = test_trial(test_memory(), &s, "n_rows=40000 n_logits=6 top_k=4 temperature=2 seed=3", 1);
    float *logits = trial_bytes(&t, "logits");
    for (int i = 0; i < DRAWS * TOKENS; i++)
        logits[i] = row[i % TOKENS];
    s.model->expect(&t, &s);
    int counts[TOKENS] = {0};
    for (int i = 0; i < DRAWS; i++)
        counts[((const uint32_t *)trial_find(&t, "tokens")->expected_bytes)[i]]++;
    for (int token = 0; token < TOKENS; token++) {
        const double share =
            row[token] < 0 ? 0 : exp(row[token] / 2.0) / (exp(0.25) + exp(1) + exp(0) + exp(0.5));
        assert_true(fabs(counts[token] - DRAWS * share) <= 4 * sqrt(DRAWS * share));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(bounds_reject_an_error_of_one_in_ten_thousand),
                                       cmocka_unit_test(draws_follow_the_softmax_of_the_largest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

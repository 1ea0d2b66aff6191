/* The comparison misses no element and no stray byte. */
#include "tests/reference/subjects.h"

#include <math.h>
#include <string.h>

static trial padded_rows(void) {
    const subject s = test_subject("get_rows", "format=q4_0");
    return test_trial(test_memory(), &s, "n_rows=3 row_length=32 layout=padded", 1);
}

static const char *compare(const trial *t, const float *result) {
    double worst = 0;
    return trial_compare(t->memory, t, trial_find(t, "values"), (const uint8_t *)result, &worst);
}

static void any_changed_word_is_found(void **state) {
    (void)state;
    const trial t = padded_rows();
    const trial_argument *values = trial_find(&t, "values");
    assert_true(values->size > sizeof(float) * 3 * 32);
    assert_null(compare(&t, test_ideal_result(t.memory, values)));
    for (size_t i = 0; i < values->size / sizeof(float); i++) {
        float *result = test_ideal_result(t.memory, values);
        const bool in_gap = isnan(result[i]);
        result[i] = in_gap ? 0 : result[i] + 1e-4f;
        assert_contains(compare(&t, result), in_gap ? "should have stayed" : "(1 of 96 wrong)");
    }
}

static void the_first_wrong_element_is_named(void **state) {
    (void)state;
    const trial t = padded_rows();
    const trial_argument *values = trial_find(&t, "values");
    float *result = test_ideal_result(t.memory, values),
          *row = result + values->runs.items[2].at / sizeof(float);
    row[9] = INFINITY;
    assert_contains(compare(&t, result), "values[0][2][9] is inf, expected");
    memset(&row[7], TRIAL_POISON, sizeof(float));
    assert_contains(compare(&t, result), "values[0][2][7] was not written");
    assert_contains(compare(&t, result), "(2 of 96 wrong)");
}

static void a_tolerance_is_relative_to_the_largest_value(void **state) {
    (void)state;
    trial t = {.memory = test_memory()}, zeros = t;
    trial_expect_near(&t, trial_add_output(&t, "values", 8), (const float[]){-100, 0}, 1e-2);
    assert_null(compare(&t, (const float[]){-100.5f, 0.9f}));
    assert_non_null(compare(&t, (const float[]){-100, 1.1f}));
    trial_expect_near(&zeros, trial_add_output(&zeros, "values", 8), (const float[]){0, 0}, 1e-2);
    assert_null(compare(&zeros, (const float[]){0, -0.0f}));
    assert_non_null(compare(&zeros, (const float[]){0, 1e-44f}));
}

static void a_sampled_trial_still_wants_everything_written(void **state) {
    (void)state;
    trial t = {.memory = test_memory(), .sampled = true};
    trial_argument *values = trial_add_output(&t, "values", 8);
    *trial_expect(&t, values, (expected_run){.place = "", .count = 1}) = (expected_float){1, 0};
    assert_null(compare(&t, (const float[]){1, 5}));
    assert_contains(compare(&t, test_ideal_result(t.memory, values)), "values[1] was not written");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_changed_word_is_found),
        cmocka_unit_test(the_first_wrong_element_is_named),
        cmocka_unit_test(a_tolerance_is_relative_to_the_largest_value),
        cmocka_unit_test(a_sampled_trial_still_wants_everything_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

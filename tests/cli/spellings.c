/* What people type is understood or refused, and never misread. */
#include "tests/support/testing.h"

#include "support/count.h"

static void counts_take_suffixes(void **state) {
    (void)state;
    int64_t count = 0;
    assert_true(count_parse("32k", &count) && count == 32768);
    assert_true(count_parse("2M", &count) && count == 2097152);
    assert_true(count_parse("010", &count) && count == 10);
    static const char *const refused[] = {"", "k", "1.5k", "4kb", "1e3", "9223372036854775807k"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(count_parse(refused[i], &count));
}

static void a_number_with_separators_is_no_list(void **state) {
    (void)state;
    static const char *const numbers[] = {"4,096", "32,768", "1,048,576", "10,000", "131,072"};
    static const char *const lists[] = {"64,128", "128,256,512", "4096,32768", "1,2,4", "4096", "0,128"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_true(count_list_is_one_number(numbers[i]));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_false(count_list_is_one_number(lists[i]));
    assert_contains(test_expect(2, "ekgen bench --target c --op score --kv 4,096").err,
                    "looks like one number");
    assert_contains(test_expect(2, "ekgen bench --target c --op score --tune splits=1,024").err,
                    "looks like one number");
}

static void formats_and_targets_have_other_spellings(void **state) {
    (void)state;
    const char *directory = test_directory();
    assert_string_equal(test_expect(0, "ekgen list --instances --k Q4_0 --v q4_k").out,
                        "attention_q4_0_q4_K_d256\n");
    test_expect(0,
                "cd %s && ekgen emit --target SPIRV --no-binaries --op get_rows --set format=Q8_0 && "
                "test -f generated/vulkan/get_rows_q8_0_decode_rows.baseline.comp",
                directory);
    test_expect(0,
                "cd %s && ekgen emit --target cpu --op get_rows --format q8_0 && "
                "ekrun verify --target cpu --bundle generated --format Q8_0 --case n_rows=1k",
                directory);
}

static void a_fixtures_misspelt_key_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\"tolerance\": 1e-7", "nothing reads \"tolerance\"; did you mean \"tol\"?"},
        {"\"atol\": 1e-7", "did you mean \"tol\"?"},
        {"\"tol\": 1e-7, \"comment\": \"\"", "values[0] is 1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *file = test_write(test_directory(), "f.json",
                                      arena_printf(test_memory(),
                                                   "{\"kernel\": \"decode\", \"format\": \"f16\", %s, "
                                                   "\"n\": 1, \"blocks\": [0, 60], \"expected\": [1.00001]}",
                                                   cases[i][0]));
        assert_contains(test_expect(1, "ekgen verify --target c --fixture %s 2>&1", file).out, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(counts_take_suffixes),
                                       cmocka_unit_test(a_number_with_separators_is_no_list),
                                       cmocka_unit_test(formats_and_targets_have_other_spellings),
                                       cmocka_unit_test(a_fixtures_misspelt_key_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

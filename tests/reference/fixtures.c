/* The fixture reader, on files of its own. */
#include "reference/fixture.h"
#include "tests/support/testing.h"

static const char *load(const char *json, fixture_list *cases) {
    return fixtures_load(test_memory(), test_write(test_directory(), "f.json", json), cases);
}

static void a_damaged_file_is_an_error(void **state) {
    (void)state;
#define DECODE "{\"kernel\": \"decode\", \"format\": \"f16\", "
    static const char *const files[][2] = {
        {"", "not valid JSON"},
        {DECODE "\"cases\": [{", "not valid JSON"},
        {"[1]", "expected an object"},
        {"{}", "kernel: it is missing"},
        {"{\"kernel\": \"softmax\"}", "no schema"},
        {DECODE "\"cases\": []}", "must be an array of cases"},
        {DECODE "\"cases\": [{\"name\": \"a\", \"n\": 1, \"blocks\": [0, 0]}]}",
         "case a: expected: it is missing"},
        {DECODE "\"n\": 1.5, \"blocks\": [0, 0], \"expected\": [0]}", "n: expected a whole number"},
        {DECODE "\"n\": 1, \"blocks\": [0, 256], \"expected\": [0]}", "blocks[1] is not a byte"},
        {DECODE "\"n\": 1, \"blocks\": [0, 0], \"expected\": [1e60]}", "expected[0] is not a finite float"},
        {"{\"n_fft\": 4, \"hop_length\": 1, \"win_length\": 4, \"n_frames\": 1, \"mag\": [1], \"phase\": "
         "[1], "
         "\"expected_pcm\": [0]}",
         "must have 3 values each"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        fixture_list cases = {0};
        const char *error = load(files[i][0], &cases);
        assert_contains(error, "f.json: ");
        assert_contains(error, files[i][1]);
    }
}

static void a_path_without_fixtures_is_an_error(void **state) {
    (void)state;
    fixture_list cases = {0};
    const char *directory = test_directory();
    assert_contains(fixtures_load(test_memory(), directory, &cases), "holds no .json file");
    assert_contains(fixtures_load(test_memory(), path_join(test_memory(), directory, "absent"), &cases),
                    "No such file");
}

static void a_published_turbo3_file_means_the_split_layout(void **state) {
    (void)state;
#define TURBO3                                                                                               \
    "{\"kernel\": \"turbo3\", \"head_dim\": 128, \"n_kv\": 1, \"q\": [], \"k_blocks\": [], "                 \
    "\"expected_scores\": [1]"
    fixture_list cases = {0};
    assert_null(load(TURBO3 "}", &cases));
    assert_null(load(TURBO3 ", \"format\": \"tbq3_0\", \"q_basis\": \"natural\"}", &cases));
    assert_string_equal(cases.items[0]->constants.items[0].value, "turbo3_split");
    assert_string_equal(cases.items[0]->constants.items[2].value, "stored");
    assert_string_equal(cases.items[1]->constants.items[0].value, "tbq3_0");
    assert_string_equal(cases.items[1]->constants.items[2].value, "natural");
}

static void a_case_without_vectors_names_no_operator(void **state) {
    (void)state;
    fixture_list cases = {0};
    assert_null(load("{\"n_fft\": 20, \"hop_length\": 5, \"win_length\": 20, "
                     "\"cases\": [{\"n_frames\": 24, \"mag\": [], \"phase\": [], \"expected_pcm\": []}]}",
                     &cases));
    assert_int_equal(cases.count, 1);
    assert_null(cases.items[0]->operator_name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_file_is_an_error),
        cmocka_unit_test(a_path_without_fixtures_is_an_error),
        cmocka_unit_test(a_published_turbo3_file_means_the_split_layout),
        cmocka_unit_test(a_case_without_vectors_names_no_operator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

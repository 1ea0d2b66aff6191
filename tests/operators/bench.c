/* `bench` reports what it is asked for, and times nothing that is wrong. No test depends on a speed. */
#include "tests/operators/results.h"

#include <math.h>

#define SMALL "--heads 4 --kv-heads 2 --bandwidth 10"

static const char *bundle(void) {
    static const char *directory;
    if (directory) return directory;
    directory = test_directory();
    test_expect(0, "ekgen emit --target c -o %s --format q8_0 --head-dim 64 --with-bandwidth", directory);
    return directory;
}

static const cJSON *rows_of(const cJSON *results, int count) {
    const cJSON *rows = cJSON_GetObjectItem(results, "results");
    assert_int_equal(cJSON_GetArraySize(rows), count);
    return rows;
}

static void the_figures_agree_with_each_other(void **state) {
    (void)state;
    const cJSON *results = test_json(
        0, "ekrun bench --target c --bundle %s --op attention --heads 4 --kv-heads 2 --kv 3000 --json",
        bundle());
    const double gbps = 2 * 2 * 3000 * 68 / json_number(results, "median_us") / 1e3;
    assert_true(gbps > 0 && fabs(json_number(results, "gbps") / gbps - 1) < 1e-9);
    assert_true(
        fabs(json_number(results, "roofline_percent") / 100 * json_number(results, "bandwidth_gbps") / gbps -
             1) < 1e-9);
}

static void one_process_times_every_instance_and_length(void **state) {
    (void)state;
    const cJSON *results =
        test_json(0,
                  "ekrun bench --target c --bundle %s --instance 'score*,attention*,*_rows_*,mul*' " SMALL
                  " --kv 7,70 --positions 3 --layout token-major --mask causal --rows 40 --cols 64 --json",
                  bundle());
    for (const cJSON *row = rows_of(results, 8)->child; row; row = row->next)
        assert_true(json_number(row, "median_us") > 0);
}

static void listed_calls_are_timed_in_their_order(void **state) {
    (void)state;
    const char *file = test_write(test_directory(), "calls",
                                  "# Rows, and then a product.\n"
                                  "get_rows_q8_0 n_rows=3 row_length=64\r\n\n"
                                  "  mul_mv_q8_0\n"
                                  "get_rows_q8_0\tn_rows=5 row_length=32 # again");
    const cJSON *results =
        test_json(0, "ekrun bench --target c --bundle %s --calls %s --bandwidth 10 --rows 2 --cols 32 --json",
                  bundle(), file);
    const int all_bytes[] = {3 * (68 + 256), 2 * 34 + 128 + 8, 5 * (34 + 128)};
    for (int i = 0; i < 3; i++)
        assert_int_equal(json_number(cJSON_GetArrayItem(rows_of(results, 3), i), "all_bytes"), all_bytes[i]);
}

static void a_bad_list_of_calls_is_refused(void **state) {
    (void)state;
    static const char *const lists[][2] = {{"# none\n", "lists no calls"},
                                           {"mul_mv_q8_0\nn_rows=3\n", "calls:2: 'n_rows=3' is not"},
                                           {"mul_mv_q9_0\n", "no selected instance is named 'mul_mv_q9_0'"}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *file = test_write(test_directory(), "calls", lists[i][0]);
        assert_contains(test_expect(1, "ekrun bench --target c --bundle %s --calls %s", bundle(), file).err,
                        lists[i][1]);
    }
    test_expect(2, "ekrun bench --target c --bundle %s --calls calls --instance '*'", bundle());
}

static void the_wide_benchmark_runs_from_a_packed_folder(void **state) {
    (void)state;
    if (test_run("command -v python3").status) test_skip_missing("python3");
    const cJSON *results =
        test_json(0,
                  "cd %s && python3 -B \"$ROOT/benchmarks/wide/run.py\" --target c --only 'sum_*' --prompt 3 "
                  "--programs \"$(dirname \"$(command -v ekrun)\")\" --pack packed && mv packed moved && "
                  "python3 -B moved/run.py --bandwidth 1 --json rows.json >&2 && cat rows.json",
                  test_directory());
    double previous = INFINITY;
    for (const cJSON *row = rows_of(results, 2)->child; row; row = row->next) {
        const double floor_us = json_number(row, "all_bytes") / 1e3, gap = json_number(row, "gap");
        assert_string_equal(json_string(row, "instance"), "sum_rows");
        assert_true(json_number(row, "floor_us") >= floor_us * (1 - 1e-9));
        assert_true(fabs(gap * json_number(row, "floor_us") / json_number(row, "median_us") - 1) < 1e-9);
        assert_true(gap <= previous);
        previous = gap;
    }
}

static void tunings_are_crossed_and_a_refusal_is_a_row(void **state) {
    (void)state;
    const char *call = "ekgen bench --target c --op sound --bandwidth 10 --json --tune limit=50,49 --tune "
                       "spare_groups=1,2 \"$ROOT/tests/operators/kernels/broken.c\"";
    const cJSON *rows = rows_of(test_json(0, "%s", call), 4);
    for (int i = 0; i < 4; i++) {
        const cJSON *row = cJSON_GetArrayItem(rows, i);
        assert_string_equal(json_string(row, "status"), i < 2 ? "ok" : "refused");
        assert_true(json_number(cJSON_GetObjectItem(row, "tuning"), "spare_groups") == 1 + i % 2);
    }
    rows = rows_of(test_json(0, "%s --prepare-only --shard 1/3", call), 2);
    assert_false(cJSON_HasObjectItem(rows->child, "median_us"));
}

static void a_wrong_result_is_not_timed(void **state) {
    (void)state;
    const cJSON *results = test_json(1, "ekgen bench --target c --op score " SMALL
                                        " --kv 900 --json \"$ROOT/tests/operators/kernels/two_faced.c\"");
    assert_false(cJSON_HasObjectItem(results, "median_us"));
    assert_contains(json_string(rows_of(results, 1)->child, "reason"), "scores[0][0][0][");
}

static void vulkan_is_timed_but_not_under_validation(void **state) {
    (void)state;
    require_vulkan();
    const char *call =
        "ekgen bench --target vulkan --op get_rows --format f16 --rows 9 --cols 64 --bandwidth 10";
    assert_contains(test_expect(0, "%s", call).out, "get_rows_f16");
    assert_contains(test_expect(1, "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation %s", call).err,
                    "layer is active");
}

static void a_wrong_call_has_status_2(void **state) {
    (void)state;
    static const char *const calls[] = {"--op score", "--target c", "--target c --op score --kv 1,,2",
                                        "--target c --op score --heads 6 --kv-heads 4",
                                        "--target c --op score --tune a=1 --tune a=2"};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        test_expect(2, "ekgen bench %s", calls[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_figures_agree_with_each_other),
        cmocka_unit_test(one_process_times_every_instance_and_length),
        cmocka_unit_test(listed_calls_are_timed_in_their_order),
        cmocka_unit_test(a_bad_list_of_calls_is_refused),
        cmocka_unit_test(the_wide_benchmark_runs_from_a_packed_folder),
        cmocka_unit_test(tunings_are_crossed_and_a_refusal_is_a_row),
        cmocka_unit_test(a_wrong_result_is_not_timed),
        cmocka_unit_test(vulkan_is_timed_but_not_under_validation),
        cmocka_unit_test(a_wrong_call_has_status_2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

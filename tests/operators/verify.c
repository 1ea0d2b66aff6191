/* `verify` finds faults, says how to repeat them, and never passes for having checked nothing. */
#include "tests/operators/results.h"

#include <string.h>

#define BROKEN "\"$ROOT/tests/operators/kernels/broken.c\""
#define TWO_FACED "\"$ROOT/tests/operators/kernels/two_faced.c\""

static const char *broken_bundle(void) {
    static const char *directory;
    if (directory) return directory;
    directory = test_directory();
    test_expect(0, "ekgen emit --target c -o %s " BROKEN, directory);
    return directory;
}

static process_result verify_broken(int status, const char *arguments) {
    return test_expect(status, "ekrun verify --bundle %s %s", broken_bundle(), arguments);
}

static void each_kind_of_fault_is_caught(void **state) {
    (void)state;
    static const char *const faults[][2] = {
        {"--op wrong_value", "y[37] is "},
        {"--op skips_last", "y[49] was not written"},
        {"--op overruns", "a guard byte after y was overwritten, at offset 200"},
        {"--op reads_scratch", "(50 of 50 wrong)"},
    };
    assert_contains(verify_broken(0, "--op sound").out, "1 passed, 0 failed, 0 skipped");
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_contains(verify_broken(1, faults[i][0]).out, faults[i][1]);
}

static void a_slightly_wrong_kernel_fails_in_every_operator(void **state) {
    (void)state;
    const cJSON *results = test_json(1, "ekgen verify --target c --json " TWO_FACED);
    for (const char *const *op =
             (const char *const[]){"score", "attention", "mul_mv", "get_rows", "set_rows", NULL};
         *op; op++)
        if (!count_cases(results, "failed", *op)) fail_msg("%s passed", *op);
}

static void a_failure_names_a_command_that_repeats_it(void **state) {
    (void)state;
    const cJSON *results =
        test_json(1, "ekgen verify --target c --json --seed 77 --op score --head-dim 64 " TWO_FACED);
    const cJSON *last = last_case(results, "failed");
    assert_string_equal(json_string(last, "instance"), "score_two_faced_d64");
    assert_contains(json_string(last, "shape"), "n_tokens=");
    assert_contains(json_string(last, "reason"), "scores[0][");
    const process_result again = test_expect(1, "%s", json_string(last, "repeat"));
    assert_contains(again.out, json_string(last, "reason"));
    assert_contains(again.out, "0 passed, 1 failed");
}

static void without_a_reference_targets_are_compared(void **state) {
    (void)state;
    assert_contains(verify_broken(1, "--op sound_without_reference").out,
                    "no other target to compare it with");
    require_vulkan();
    test_expect(0, "ekgen verify --target vulkan --op sound_without_reference " BROKEN);
    assert_contains(test_expect(1, "ekgen verify --target vulkan --op depends_on_target " BROKEN).out,
                    "y[0] is ");
}

/* The layers' advice on best practices objects even to a sound program. */
static void any_validation_message_is_a_failure(void **state) {
    (void)state;
    require_vulkan();
    const char *call = "ekgen verify --target vulkan --validate --op sound " BROKEN;
    test_expect(0, "%s", call);
    assert_contains(
        test_expect(1, "VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_BEST_PRACTICES_EXT %s", call).out,
        "BestPractices");
}

static void checking_nothing_is_a_failure(void **state) {
    (void)state;
    assert_contains(verify_broken(1, "--instance 'nothing*'").err,
                    "no selected instance is named 'nothing*'");
    assert_contains(verify_broken(1, "--op sound --shard 2/2").err, "no case was checked");
    assert_contains(verify_broken(1, "--op sound --variant absent").out, "no variant of that name");
    assert_contains(verify_broken(1, "--op sound --tune absent=1").err, "tunable value 'absent'");
    assert_contains(verify_broken(1, "--op sound --case 'n=101 gain=1'").out,
                    "n is 101, and must be at most 100");
    assert_contains(test_expect(1, "ekgen verify --target vulkan --device 999 --op istft").err,
                    "cannot run vulkan");
    const process_result refused =
        test_expect(1, "ekgen verify --target c --op mul_mv --format f32 --case n_columns=9");
    assert_contains(refused.out, "skipped mul_mv_f32 on c");
    assert_contains(refused.out, "no case was checked: ");
}

static void a_wrong_call_has_status_2(void **state) {
    (void)state;
    static const char *const calls[] = {"--shard 0/2",  "--shard 3", "--tune a",
                                        "--tune a=1,2", "--seed x",  "--sweep quick --fixture ."};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        verify_broken(2, calls[i]);
}

static void shards_share_out_the_instances(void **state) {
    (void)state;
    int cases = 0;
    for (int shard = 1; shard <= 2; shard++) {
        const cJSON *results = test_json(
            1, "ekrun verify --bundle %s --json --instance 'wrong_*,skips_last,overruns' --shard %d/2",
            broken_bundle(), shard);
        cases += (int)json_number(results, "failed");
    }
    assert_int_equal(cases, 3);
}

static void a_report_is_written_on_failure_too(void **state) {
    (void)state;
    const char *directory = test_directory();
    verify_broken(1, arena_printf(test_memory(), "--op skips_last --report %s/report.json", directory));
    const cJSON *report = test_json(0, "cat %s/report.json", directory);
    assert_string_equal(json_string(report, "status"), "fail");
    assert_true(json_number(report, "exitCode") == 1 && json_number(report, "failed") == 1);
    assert_true(cJSON_IsFalse(cJSON_GetObjectItem(report, "passRecordable")));
}

/* One q8_0 block with a scale of 0.5 and codes 1, -2, 0, 0, ... */
static const char *write_fixture(const char *second_value) {
    text zeros = {.memory = test_memory()};
    for (int i = 0; i < 30; i++)
        text_add(&zeros, ", 0");
    return test_write(
        test_directory(), "decode.json",
        arena_printf(test_memory(),
                     "{\"kernel\": \"decode\", \"format\": \"q8_0\", \"tol\": 1e-6, \"cases\": [{\"name\": "
                     "\"a\", \"n\": 32, \"blocks\": [0, 56, 1, 254%s], \"expected\": [0.5, %s%s]}]}",
                     zeros.chars, second_value, zeros.chars));
}

static void a_fixture_with_one_value_changed_fails(void **state) {
    (void)state;
    assert_contains(test_expect(0, "ekgen verify --target c --fixture %s", write_fixture("-1")).out,
                    "1 passed");
    const cJSON *results =
        test_json(1, "ekgen verify --target c --json --fixture %s", write_fixture("-1.00001"));
    assert_contains(json_string(last_case(results, "failed"), "reason"),
                    "values[1] is -1, expected -1.00001");
    assert_contains(test_expect(1, "%s", json_string(last_case(results, "failed"), "repeat")).out,
                    "values[1] is -1");
    assert_contains(test_expect(1, "ekgen verify --target c --fixture %s", write_fixture("-1, 0")).out,
                    "values[32] was not written");
    assert_contains(
        test_expect(1, "ekrun verify --bundle %s --fixture %s", broken_bundle(), write_fixture("-1")).out,
        "has no instance for");
}

static void nothing_passes_by_accident(void **state) {
    (void)state;
    static const char *const faults[][2] = {{"all_nan", "every expected value of y is NaN"},
                                            {"all_infinite", "no case was checked"},
                                            {"lost_store", "y[0] is"},
                                            {"unwritten_nan", "was not written, expected"},
                                            {"one_sentinel", "1.01 times the expected"},
                                            {"many_sentinels", "1.01 times the expected"},
                                            {"sentinel_and_zeros", "y[0] is 0.00999"},
                                            {"small_beside_sentinel", "2 times the expected"}};
    const char *bundle = test_directory();
    test_expect(0, "ekgen emit --target c -o %s \"$ROOT/tests/operators/kernels/vacuous.c\"", bundle);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_contains(test_expect(1, "ekrun verify --bundle %s --op %s", bundle, faults[i][0]).out,
                        faults[i][1]);
    assert_contains(test_expect(0, "ekrun verify --bundle %s --instance 'sound*'", bundle).out,
                    "6 passed, 0 failed");
}

static void a_reference_may_take_the_constants(void **state) {
    (void)state;
    assert_contains(
        test_expect(0, "ekgen verify --target c --op weighed --format q8_0 --set shift=-3 --set gain=2.5 "
                       "\"$ROOT/tests/operators/kernels/constants.c\"")
            .out,
        "1 passed, 0 failed");
}

static void fixtures_are_checked_in_fast_precision_too(void **state) {
    (void)state;
    if (!test_fixtures()) skip();
    assert_contains(test_expect(0,
                                "ekgen verify --target c --precision fast --variant scalar --fixture "
                                "'%s/fork/flash_attn_q8_0_d256.json'",
                                test_fixtures())
                        .out,
                    "1 passed, 0 failed");
}

static void a_kernel_that_passes_lavapipes_limit_is_refused(void **state) {
    (void)state;
    const char *file =
        test_write(test_directory(), "long.c",
                   "#include <ek.h>\nEK_KERNEL walk(uint32_t *x, uint32_t n) {\n"
                   "for (uint32_t i = 0; i < n; i++) for (uint32_t j = 0; j < n; j++) *x = *x * 3 + i; }\n"
                   "EK_CASES(walk, \"x=1 n=300\", \"x=1 n=200\");\n");
    if (!strstr(test_expect(0, "ekgen devices").out, "vulkan 0: llvmpipe")) test_skip_missing("lavapipe");
    const char *out = test_expect(0, "ekgen verify --validate %s", file).out;
    assert_contains(out,
                    "skipped walk on vulkan (baseline), case 'x=1 n=300': a kernel that was launched since");
    assert_lacks(out, "n=200");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_fault_is_caught),
        cmocka_unit_test(a_slightly_wrong_kernel_fails_in_every_operator),
        cmocka_unit_test(a_failure_names_a_command_that_repeats_it),
        cmocka_unit_test(without_a_reference_targets_are_compared),
        cmocka_unit_test(any_validation_message_is_a_failure),
        cmocka_unit_test(checking_nothing_is_a_failure),
        cmocka_unit_test(a_wrong_call_has_status_2),
        cmocka_unit_test(shards_share_out_the_instances),
        cmocka_unit_test(a_report_is_written_on_failure_too),
        cmocka_unit_test(a_fixture_with_one_value_changed_fails),
        cmocka_unit_test(nothing_passes_by_accident),
        cmocka_unit_test(a_reference_may_take_the_constants),
        cmocka_unit_test(fixtures_are_checked_in_fast_precision_too),
        cmocka_unit_test(a_kernel_that_passes_lavapipes_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The shaders on a Vulkan device, dispatched as the fork does. One bundle serves every test. */
#include "tests/operators/results.h"

static const char *directory;

static int emit_shaders(void **state) {
    (void)state;
    directory = test_directory();
    return test_run("ekgen emit --abi eliza --target vulkan -o %s", directory).status;
}

static const cJSON *verify(const char *arguments) {
    require_vulkan();
    return test_json(0, "ekrun verify --json --bundle %s %s", directory, arguments);
}

static const char *fixtures(const char *within) {
    if (!test_fixtures()) skip();
    return arena_printf(test_memory(), "--fixture '%s/%s'", test_fixtures(), within);
}

static void hostile_cases_pass(void **state) {
    (void)state;
    const cJSON *results = verify("--validate");
    assert_true(json_number(results, "skipped") == 0);
    assert_true(count_cases(results, "passed", "turbo3_tcq_multi") >= 10);
}

/* The default, that of devices other than NVIDIA's, and one that fills no tile and exceeds the lanes. */
static void any_fold_is_right(void **state) {
    (void)state;
    static const int folds[] = {1, 4, 37};
    for (size_t i = 0; i < COUNT_OF(folds); i++)
        verify(arena_printf(test_memory(), "--instance turbo3_tcq_multi,qjl_multi --random 0 --tune fold=%d",
                            folds[i]));
}

static void every_shader_passes_the_forks_fixtures(void **state) {
    (void)state;
    const cJSON *results = verify(fixtures("fork"));
    assert_true(json_number(results, "skipped") == 0);
    string_list names = {0};
    for (const cJSON *c = cJSON_GetObjectItem(results, "cases")->child; c; c = c->next)
        if (!string_list_has(&names, json_string(c, "instance")))
            LIST_PUSH(test_memory(), names, json_string(c, "instance"));
    assert_int_equal(names.count, 16 + 4); /* four have a use_qjl */
}

static void the_standalone_edition_passes_the_published_fixtures(void **state) {
    (void)state;
    require_vulkan();
    const cJSON *results = test_json(
        0, "ekgen verify --json --target vulkan --abi eliza:standalone --instance 'turbo?,turbo?_multi' %s",
        fixtures("upstream"));
    assert_int_equal(count_cases(results, "passed", "turbo"), 4);
}

static void bench_dispatches_every_head(void **state) {
    (void)state;
    require_vulkan();
    const cJSON *results =
        test_json(0,
                  "ekrun bench --json --target vulkan --bundle %s --abi eliza --instance turbo3_tcq_multi "
                  "--kv 40 --heads 6 --kv-heads 2 --bandwidth 1",
                  directory);
    assert_true(json_number(results, "median_us") > 0);
    assert_contains(test_expect(1, "ekrun verify --bundle %s --abi eliza:standalone", directory).err,
                    "was not emitted with --abi eliza:standalone");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(hostile_cases_pass),
                                       cmocka_unit_test(any_fold_is_right),
                                       cmocka_unit_test(every_shader_passes_the_forks_fixtures),
                                       cmocka_unit_test(the_standalone_edition_passes_the_published_fixtures),
                                       cmocka_unit_test(bench_dispatches_every_head)};
    return cmocka_run_group_tests(tests, emit_shaders, NULL);
}

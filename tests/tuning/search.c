/* `tune` finds the minimum. The kernels really run and are checked, but the linker puts a model in place of
 * ekrt_time, so that nothing depends on this machine's speed. */
#include "cli/cli.h"
#include "runtime/backend.h"
#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double n, groups, lanes;
    const char *kernel;
} launch_facts;

static double (*model)(launch_facts launch);
static const char *directory;
static ekrt_profile profile;

ekrt_status __wrap_ekrt_time(ekrt_call *const *calls, size_t call_count, double *microseconds,
                             size_t samples) {
    const ekrt_dispatch *d = calls[0]->dispatches;
    const double each = model((launch_facts){d->scalars[0], d->grid[0], d->key.lanes, d->key.kernel->name});
    for (size_t i = 0; i < samples; i++)
        microseconds[i] = each * (double)call_count;
    return EKRT_OK;
}

static int emit_bundle(void **state) {
    (void)state;
    directory = test_directory();
    test_expect(0, "ekgen emit --target c -o %s --config \"$ROOT/tests/tuning/kernels/triple.json\"",
                directory);
    return setenv("EKGEN_PROFILE", "", 1);
}

static int release_profile(void **state) {
    (void)state;
    ekrt_profile_release(&profile);
    return 0;
}

static const profile_entry *tune(double (*times)(launch_facts), const char *arguments) {
    const char *path = path_join(test_memory(), test_directory(), "profile.json");
    char *words = arena_printf(test_memory(), "ekrun tune --target c --seconds 9999 --bundle %s -o %s %s",
                               directory, path, arguments);
    LIST(char *) argv = {0};
    while (words)
        LIST_PUSH(test_memory(), argv, strsep(&words, " "));
    model = times;
    const cli_command *const commands[] = {&command_tune, NULL};
    assert_int_equal(cli_main("ekrun", commands, NULL, (int)argv.count, argv.items), STATUS_OK);
    assert_int_equal(ekrt_profile_read(path, NULL, &profile), EKRT_OK);
    assert_int_equal(profile.entry_count, 1);
    return profile.entries;
}

/* 0 where the range leaves it to the plan. */
static int64_t value_of(const profile_range *range, const char *key) {
    for (uint32_t i = 0; i < range->value_count; i++)
        if (!strcmp(range->values[i].name, key)) return range->values[i].value;
    return 0;
}

static double distance(double value, double best) {
    return fabs(log2(value / best));
}

static double by_size(launch_facts l) {
    return 1 + distance(l.groups, l.n < 3000 ? 1 : 33) * 2 + distance(l.lanes, 16);
}

static void each_size_gets_its_minimum_and_the_takeover_is_placed(void **state) {
    (void)state;
    const profile_entry *entry = tune(by_size, "--size n=10000,100");
    assert_string_equal(entry->size, "n");
    assert_int_equal(entry->shape_count, 1);
    assert_string_equal(entry->shape[0].name, "boost");
    assert_int_equal(entry->plan_count, 2);
    assert_int_equal(entry->range_count, 2);
    assert_int_equal(entry->ranges[0].from, 0);
    assert_int_equal(value_of(&entry->ranges[0], "groups"), 1);
    assert_int_equal(value_of(&entry->ranges[1], "groups"), 33);
    assert_int_equal(value_of(&entry->ranges[1], "lanes"), 16);
    assert_in_range(entry->ranges[1].from, 1001, 3163);
}

/* No change of one value alone helps. */
static double in_a_valley(launch_facts l) {
    return 2 + 9 * distance(l.groups * l.lanes, 32) + distance(l.groups, 8);
}

static void values_are_traded_against_each_other(void **state) {
    (void)state;
    const profile_range *range = tune(in_a_valley, "--seed 2")->ranges;
    assert_int_equal(value_of(range, "groups"), 8);
    assert_int_equal(value_of(range, "lanes"), 4);
}

static double by_style(launch_facts l) {
    return (strstr(l.kernel, "style2") ? 9 + distance(l.groups, 8) : 10 + distance(l.groups, 2)) +
           distance(l.lanes, 8);
}

static void a_better_option_comes_with_a_fallback(void **state) {
    (void)state;
    const profile_entry *entry = tune(by_style, "--seed 2");
    assert_int_equal(entry->range_count, 2);
    assert_int_equal(entry->ranges[0].option_count, 1);
    assert_string_equal(entry->ranges[0].options[0].value, "2");
    assert_int_equal(value_of(&entry->ranges[0], "groups"), 8);
    assert_int_equal(entry->ranges[1].option_count, 0);
    assert_int_equal(value_of(&entry->ranges[1], "groups"), 2);
}

/* See kernels/triple.c. */
static double wrong_is_fast(launch_facts l) {
    assert_true(l.lanes != 32 && !strstr(l.kernel, "style3"));
    return (l.lanes == 2 ? 1 : 10 + distance(l.lanes, 16)) + distance(l.groups, 4) / 100;
}

static void a_wrong_candidate_is_never_timed_or_kept(void **state) {
    (void)state;
    const profile_range *range = tune(wrong_is_fast, "--size n=100")->ranges;
    assert_int_equal(range->option_count, 0);
    assert_int_equal(value_of(range, "lanes"), 16);
}

static double nearly_flat(launch_facts l) {
    return l.groups == 8 ? 99 : 100;
}

static void a_gain_within_the_noise_is_not_kept(void **state) {
    (void)state;
    assert_int_equal(tune(nearly_flat, "--seed 2")->ranges->value_count, 0);
}

static void given_values_replace_the_multiples(void **state) {
    (void)state;
    assert_int_equal(value_of(tune(by_size, "--size n=5000 --tune groups=7,29,90")->ranges, "groups"), 29);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_size_gets_its_minimum_and_the_takeover_is_placed, release_profile),
        cmocka_unit_test_teardown(values_are_traded_against_each_other, release_profile),
        cmocka_unit_test_teardown(a_better_option_comes_with_a_fallback, release_profile),
        cmocka_unit_test_teardown(a_wrong_candidate_is_never_timed_or_kept, release_profile),
        cmocka_unit_test_teardown(a_gain_within_the_noise_is_not_kept, release_profile),
        cmocka_unit_test_teardown(given_values_replace_the_multiples, release_profile),
    };
    return cmocka_run_group_tests(tests, emit_bundle, NULL);
}

/* What a release wrote or read must open in every later one. The folder of each release is frozen. Its path
 * is run in tests/paths, and its staged file replaced in tests/stage. */
#include "tests/support/testing.h"

#include <string.h>

static const char *directory;

/* The bundle is kept as text, so its two libraries are built here. */
static int copy_samples(void **state) {
    (void)state;
    directory = test_directory();
    return test_run("cd %s && cp -r \"$ROOT\"/tests/released/0.1/* . && mkdir bundle/c/bin && "
                    "cc -shared -fPIC bundle/c/*.c -o bundle/c/bin/ek_kernels.so && "
                    "cc -w -shared -fPIC -I\"$ROOT\"/dsl shift.c -o bundle/c/bin/shift.operator.so",
                    directory)
        .status;
}

static const char *output_of(const char *command) {
    return test_expect(0, "cd %s && %s", directory, command).out;
}

static void a_configuration_names_the_same_instances(void **state) {
    (void)state;
    assert_string_equal(output_of("ekgen list --instances"), test_read(directory, "instances.txt"));
    output_of("ekgen emit --target cuda --no-binaries");
}

static void a_dsl_file_verifies(void **state) {
    (void)state;
    assert_contains(output_of("ekgen verify --target c shift.c"), "1 passed, 0 failed");
}

static void encoded_blocks_keep_their_meaning(void **state) {
    (void)state;
    const char *now = output_of(
        "ekgen emit --target c --no-binaries --sweep all --op get_rows -o all && cat all/c/manifest.json");
    char *rest = arena_string(test_memory(), test_read(directory, "fingerprints.txt"));
    for (const char *line = strsep(&rest, "\n"); *line; line = strsep(&rest, "\n"))
        assert_contains(now, strchr(line, ' ') + 1);
}

static void a_bundle_runs(void **state) {
    (void)state;
    assert_contains(output_of("ekrun verify --target c --bundle bundle"), "1 passed, 0 failed");
}

static void a_profile_tunes(void **state) {
    (void)state;
    assert_contains(
        output_of("ekrun bench --target c --threads 1 --bundle bundle --bandwidth 10 --profile profile.json"),
        "tuned");
}

static void a_report_is_evidence(void **state) {
    (void)state;
    assert_contains(output_of("ekrun contract --bundle bundle --report report.json"),
                    "\"currentInstances\": 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_configuration_names_the_same_instances),
                                       cmocka_unit_test(a_dsl_file_verifies),
                                       cmocka_unit_test(encoded_blocks_keep_their_meaning),
                                       cmocka_unit_test(a_bundle_runs),
                                       cmocka_unit_test(a_profile_tunes),
                                       cmocka_unit_test(a_report_is_evidence)};
    return cmocka_run_group_tests(tests, copy_samples, NULL);
}

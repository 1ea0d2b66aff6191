/* Runs the compiler on the DSL files here. Those in programs/, and the examples, must give what their native
 * build gives, on each target. */
#include "tests/support/testing.h"

#include <string.h>

#define PROGRAMS "tests/language/programs/*.c examples/*.c"

static void verify(const char *environment, const char *arguments) {
    const process_result result =
        test_expect(0, "cd \"$ROOT\" && %s ekgen verify %s 2>&1", environment, arguments);
    assert_contains(result.out, " 0 failed, 0 skipped");
}

static void need_vulkan(void) {
    if (!strstr(test_run("ekgen devices").out, "vulkan 0:")) test_skip_missing("a Vulkan device");
}

static void programs_run_on_c(void **state) {
    (void)state;
    verify("", "--target c " PROGRAMS);
}

static void programs_run_on_vulkan(void **state) {
    (void)state;
    need_vulkan();
    verify("", "--target vulkan --validate " PROGRAMS);
}

/* On lavapipe, these are subgroups of 4 and of 16. */
static void teams_run_on_other_subgroups(void **state) {
    (void)state;
    const char *arguments =
        "--target vulkan --variant subgroup tests/language/programs/teams.c examples/prefix_sum.c";
    need_vulkan();
    verify("LP_NATIVE_VECTOR_WIDTH=128", arguments);
    verify("LP_NATIVE_VECTOR_WIDTH=512", arguments);
}

/* Where NVRTC is present, emit compiles what it writes. */
static void programs_are_emitted_for_cuda(void **state) {
    (void)state;
    test_expect(0, "cd \"$ROOT\" && ekgen emit --target cuda -o '%s' " PROGRAMS, test_directory());
}

static void the_manuals_example_runs(void **state) {
    (void)state;
    const char *start = strstr(test_read(test_source("docs"), "language.md"), "#include <ek.h>");
    const char *example = arena_printf(test_memory(), "%.*s", (int)(strstr(start, "```") - start), start);
    const char *reference = "void scale_reference(const float *x, float *y, float factor, ek_int n) {\n"
                            "    while (n--) y[n] = factor * x[n];\n}\n";
    test_expect(
        0, "ekgen verify --target c '%s'",
        test_write(test_directory(), "scale.c", arena_printf(test_memory(), "%s%s", example, reference)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_run_on_c),
        cmocka_unit_test(programs_run_on_vulkan),
        cmocka_unit_test(teams_run_on_other_subgroups),
        cmocka_unit_test(programs_are_emitted_for_cuda),
        cmocka_unit_test(the_manuals_example_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

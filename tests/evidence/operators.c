/* What `verify` tells the author of an operator whose cases or reference are missing or mistaken. */
#include "tests/operators/results.h"

#define SIGNATURE "void amplify_reference(const float *x, float *y, ek_int n, float gain)"

static process_result verify_with(int status, const char *target, const char *more) {
    const char *path = test_write(
        test_directory(), "mine.c",
        arena_printf(test_memory(), "%s%s\n", test_read(test_source("tests/evidence/data"), "gain.c"), more));
    return test_expect(status, "ekgen verify --target %s %s", target, path);
}

static void a_missing_reference_is_spelt_out(void **state) {
    (void)state;
    const char *hidden = "static " SIGNATURE " {}";
    assert_contains(verify_with(1, "c", hidden).out,
                    "no other target to compare it with, and the file exports no " SIGNATURE);
    require_vulkan();
    assert_contains(
        verify_with(0, "vulkan", hidden).err,
        "amplify was compared with the generated kernel on c, because the file exports no " SIGNATURE);
}

static void a_failure_shows_how_the_reference_was_called(void **state) {
    (void)state;
    assert_contains(verify_with(1, "c",
                                "void amplify_reference(const float *x, float *y, ek_int n, double gain) {\n"
                                "    for (ek_int i = 0; i < n; i++) y[i] = (float)(gain * x[i]);\n}")
                        .out,
                    "    oracle: " SIGNATURE "\n");
}

static void a_kernel_without_cases_gets_a_pattern(void **state) {
    (void)state;
    assert_contains(verify_with(1, "c --op bare",
                                "EK_KERNEL bare(uint32_t *out, uint32_t n) { ek_workgroup(1); *out = n; }")
                        .out,
                    "add EK_CASES(bare, \"out=ELEMENTS n=N grid_x=N");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_reference_is_spelt_out),
        cmocka_unit_test(a_failure_shows_how_the_reference_was_called),
        cmocka_unit_test(a_kernel_without_cases_gets_a_pattern),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

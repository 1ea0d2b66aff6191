/* The printer on whole kernels: its text is as expected, every target's compiler takes it without a warning,
 * and it computes what the host compiler's build of the same source does.
 * write_expected renews the expected text. */
#include "tests/support/testing.h"

#define KERNELS "\"$ROOT\"/tests/print/kernels"

static void text_is_as_expected(void **state) {
    (void)state;
    const char *emitted = test_directory();
    test_expect(0, "\"$ROOT\"/tests/print/write_expected %s", emitted);
    test_expect(0, "diff -ru \"$ROOT\"/tests/print/expected %s", emitted);
}

/* Building the binaries runs shaderc, and NVRTC where there is one. */
static void every_target_compiles_it(void **state) {
    (void)state;
    const char *emitted = test_directory();
    const process_result result =
        test_expect(0, "ekgen emit --target all -o %s " KERNELS "/*.c 2>&1", emitted);
    assert_lacks(result.out, "warning");
    test_expect(0, "cd %s/c && cc -std=c11 -O2 -Wall -Wextra -Wshadow -Wconversion -pedantic -Werror -c *.c",
                emitted);
    if (test_run("ls %s/cuda/bin/*.ptx", emitted).status) test_skip_missing("NVRTC");
    /* NVRTC fuses whatever has no rounding mode. */
    test_expect(1, "grep -E '(fma|add|sub|mul)\\.f32|fma\\.rn' %s/cuda/bin/strict*.ptx", emitted);
    test_expect(0, "grep -F mul.rn.f32 %s/cuda/bin/strict*.ptx", emitted);
}

static void verify_on(const char *target) {
    const char *report =
        test_expect(0, "cd " KERNELS " && ekgen verify --target %s moves.c names.c offsets.c", target).out;
    assert_contains(report, " 0 failed, 0 skipped");
}

static void it_runs_as_c(void **state) {
    (void)state;
    verify_on("c");
}

static void it_runs_on_vulkan(void **state) {
    (void)state;
    if (test_run("ekgen devices | grep '^vulkan 0:'").status) test_skip_missing("a Vulkan device");
    verify_on("vulkan");
}

static void c_refuses_more_than_its_stack_holds(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_write(directory, "fat.c",
               "#include <ek.h>\n"
               "EK_KERNEL fat(uint32_t *out) {\n"
               "    ek_workgroup(1024);\n"
               "    uint32_t own[4096];\n"
               "    own[out[0]] = 1;\n"
               "    ek_barrier();\n"
               "    out[ek_local_id()] = own[out[1]];\n"
               "}\n");
    assert_contains(test_expect(1, "cd %s && ekgen emit --target c fat.c", directory).err,
                    "needs 16777216 bytes for its lanes' arrays");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_as_expected),
        cmocka_unit_test(every_target_compiles_it),
        cmocka_unit_test(it_runs_as_c),
        cmocka_unit_test(it_runs_on_vulkan),
        cmocka_unit_test(c_refuses_more_than_its_stack_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

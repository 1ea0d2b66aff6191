/* What is in a bundle's bin/, and the cache behind it. */
#include "runtime/nvrtc.h"
#include "tests/support/testing.h"

#include <string.h>

#define DATA "\"$ROOT\"/tests/cli/data/"

static void spirv_is_optimised_and_keeps_its_spec_constants(void **state) {
    (void)state;
    if (test_run("spirv-dis --version").status) test_skip_missing("spirv-dis");
    const char *directory = test_directory();
    test_expect(0, "cd %s && ekgen emit --target vulkan " DATA "fill.c", directory);
    const char *listing =
        test_expect(0, "spirv-dis %s/generated/vulkan/bin/fill_fill.baseline.spv", directory).out;
    assert_contains(listing, "; Version: 1.3");
    assert_contains(listing, "SpecId 0");
    assert_contains(listing, "SpecId 1");
    assert_contains(listing, "OpLoopMerge");
    assert_contains(listing, "OpPhi"); /* glslang alone keeps the counter in a variable */
}

static void spirv_keeps_its_loop_controls(void **state) {
    (void)state;
    if (test_run("spirv-dis --version").status) test_skip_missing("spirv-dis");
    const char *directory = test_directory();
    test_write(directory, "spin.c",
               "#include <ek.h>\n"
               "EK_KERNEL spin(uint32_t *x) {\n"
               "    for (uint32_t i = 0; i < 8; i++)\n"
               "        EK_UNROLL for (uint32_t j = 0; j < 500; j++) x[i] = x[i] * x[i] + j;\n}\n");
    test_expect(0, "cd %s && ekgen emit --target vulkan spin.c", directory);
    assert_contains(test_read(directory, "generated/vulkan/spin_spin.baseline.comp"), "[[dont_unroll]]");
    assert_contains(test_expect(0, "spirv-dis %s/generated/vulkan/bin/spin_spin.baseline.spv", directory).out,
                    "DontUnroll");
}

static void ptx_is_built_where_there_is_nvrtc(void **state) {
    (void)state;
    const char *directory = test_directory();
    const char *said =
        test_expect(0, "cd %s && EKGEN_NVRTC=absent ekgen emit --target cuda " DATA "fill.c", directory).err;
    assert_contains(said, "note: no PTX was built");
    test_expect(1, "test -e %s/generated/cuda/bin/fill_fill.sm.ptx", directory);
    uint32_t version;
    if (ekrt_nvrtc_version(&version) != EKRT_OK) test_skip_missing("NVRTC");
    test_expect(0, "cd %s && ekgen emit --target cuda " DATA "fill.c", directory);
    assert_contains(test_read(directory, "generated/cuda/bin/fill_fill.sm.ptx"), ".entry fill_fill(");
}

/* Emits a format whose first default level comes from a header that only the host compiler reads. */
static float emit_first_level(const char *directory, const char *level) {
    test_write(directory, "level.h", arena_printf(test_memory(), "#undef FIRST\n#define FIRST %s\n", level));
    test_expect(0,
                "cd %s && : >log && EKGEN_CACHE=cache CC=./logger ekgen emit --target c --op get_rows "
                "--format coded coded.c",
                directory);
    float levels[4];
    size_t length;
    const char *bytes = file_read(
        test_memory(), path_join(test_memory(), directory, "generated/c/bin/coded.defaults"), &length);
    assert_int_equal(length, sizeof levels);
    memcpy(levels, bytes, sizeof levels);
    assert_true(levels[3] == levels[0] + 3);
    return levels[0];
}

static void the_cache_follows_all_that_a_file_includes(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_write(directory, "logger", "#!/bin/sh\necho \"$*\" >>log\nexec cc \"$@\"\n");
    test_write(directory, "coded.c", "#define FIRST 0\n#ifndef EK_COMPILER\n#include \"level.h\"\n#endif\n");
    test_expect(0, "cd %s && chmod +x logger && sed 's/- 1.5f/+ FIRST/' " DATA "coded.c >>coded.c",
                directory);

    assert_true(emit_first_level(directory, "-1.5f") == -1.5f);
    assert_contains(test_read(directory, "log"), ".scalar.c -o ");
    test_expect(0, "rm -r %s/generated", directory);
    assert_true(emit_first_level(directory, "-1.5f") == -1.5f);
    assert_lacks(test_read(directory, "log"), " -o ");
    assert_true(emit_first_level(directory, "8") == 8);
    assert_lacks(test_read(directory, "log"), ".scalar.c");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spirv_is_optimised_and_keeps_its_spec_constants),
        cmocka_unit_test(spirv_keeps_its_loop_controls),
        cmocka_unit_test(ptx_is_built_where_there_is_nvrtc),
        cmocka_unit_test(the_cache_follows_all_that_a_file_includes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

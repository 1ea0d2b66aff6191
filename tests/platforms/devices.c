/* Kernels for GPUs that are not here: their makers' compilers take them, and their limits refuse none.
 *
 *   test_platforms hip|cuda|vulkan|radv [--calls FILE] [SELECTION...]
 *
 * A selection is what `emit` is given. Without one, it takes the default instances of a format with large
 * tables. Calls are as for `bench`, and include a `fast` product of many columns. */
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

static const char *bundles, *calls;

/* Prepares the calls, or every instance at a real size, and returns what was said on stderr. */
static const char *prepare_all(const char *target, const char *environment, bool has_matrices) {
    const char *which =
        calls ? arena_printf(test_memory(), "--calls '%s'", calls) : "--instance '*' --kv 4096 --rows 1024";
    const process_result result = test_expect(0,
                                              "ASAN_OPTIONS=detect_leaks=0 %s ekrun bench --target %s "
                                              "--bundle '%s' %s --prepare-only --bandwidth 1 --json",
                                              environment, target, bundles, which);
    if (calls) assert_int_equal(strstr(result.out, "\"matrix\"") != NULL, has_matrices);
    assert_contains(result.out, "\"ok\"");
    assert_lacks(result.err, "refused");
    assert_lacks(result.out, "\"baseline\"");
    return result.err;
}

static void hiprtc_compiles_them(void **state) {
    const char *gpu = *state;
    assert_lacks(prepare_all("hip", arena_printf(test_memory(), "MOCK_GPU=%s ROCM_PATH='" MOCKS "/hip'", gpu),
                             strcmp(gpu, "gfx90a") != 0),
                 " spills ");
}

static void hip_launches_and_copies(void **state) {
    (void)state;
    const char *run = "ASAN_OPTIONS=detect_leaks=0 MOCK_GPU=gfx90a ROCM_PATH='" MOCKS "/hip' ekrun";
    assert_contains(test_expect(0, "%s devices", run).out, "mock gfx90a");
    /* The mock computes nothing, so the tester must find the result unwritten. */
    const process_result result =
        test_expect(1, "%s verify --target hip --bundle '%s' --instance bandwidth", run, bundles);
    assert_contains(result.err, "mock: bandwidth");
    assert_contains(result.out, "FAILED bandwidth on hip");
}

static void nvrtc_compiles_them(void **state) {
    const char *gpu = *state, *older = strcmp(gpu, "sm_61") ? "" : "EKGEN_NVRTC='" NVRTC_12 "'";
    if (*older && !file_exists(NVRTC_12)) test_skip_missing("NVRTC 12");
    const char *said = prepare_all(
        "cuda", arena_printf(test_memory(), "MOCK_GPU=%s %s LD_LIBRARY_PATH='" MOCKS "/cuda'", gpu, older),
        !*older);
    /* The mock cannot tell spills from the arrays that an encoder keeps. */
    for (const char *line = strstr(said, "mock: "); line; line = strstr(line + 1, "mock: "))
        if (strncmp(line, "mock: set_rows", strlen("mock: set_rows")) != 0) fail_msg("%s", line);
}

static void subgroup_kernels_fit(void **state) {
    prepare_all(
        "vulkan",
        arena_printf(test_memory(), "MOCK_GPU=%s LD_LIBRARY_PATH='" MOCKS "/vulkan'", (const char *)*state),
        false);
}

static void radv_compiles_them(void **state) {
    static const char key[] = "Spilled VGPRs: ";
    const char *gpu = *state;
    if (!file_exists(RADV "/share/vulkan/icd.d/radeon_icd.json")) test_skip_missing("RADV 25");
    if (calls && !getenv("EKGEN_GLSLC"))
        test_skip_missing("a glslc with cooperative matrices, in EKGEN_GLSLC");
    const char *said =
        prepare_all("vulkan",
                    arena_printf(test_memory(),
                                 "RADV_FORCE_FAMILY=%s RADV_DEBUG=shaderstats,nocache "
                                 "VK_DRIVER_FILES='" RADV "/share/vulkan/icd.d/radeon_icd.json' "
                                 "LD_LIBRARY_PATH='" MOCKS "/vulkan:" RADV_LIBRARIES "'",
                                 gpu),
                    !strcmp(gpu, "navi31"));
    assert_contains(said, key);
    for (const char *line = strstr(said, key); line; line = strstr(line + 1, key))
        assert_int_equal(strtol(line + strlen(key), NULL, 10), 0);
}

#define ON(function, gpu) {#function " " gpu, function, NULL, NULL, gpu}

static int run_group(const char *kind) {
    const struct CMUnitTest hip[] = {ON(hiprtc_compiles_them, "gfx90a"), ON(hiprtc_compiles_them, "gfx942"),
                                     ON(hiprtc_compiles_them, "gfx1100"),
                                     cmocka_unit_test(hip_launches_and_copies)};
    const struct CMUnitTest cuda[] = {ON(nvrtc_compiles_them, "sm_61"), ON(nvrtc_compiles_them, "sm_75"),
                                      ON(nvrtc_compiles_them, "sm_86"), ON(nvrtc_compiles_them, "sm_120")};
    const struct CMUnitTest vulkan[] = {
        ON(subgroup_kernels_fit, "adreno7"), ON(subgroup_kernels_fit, "valhall"),
        ON(subgroup_kernels_fit, "arc"),     ON(subgroup_kernels_fit, "rdna3"),
        ON(subgroup_kernels_fit, "vega"),    ON(subgroup_kernels_fit, "moltenvk")};
    const struct CMUnitTest radv[] = {ON(radv_compiles_them, "vega10"), ON(radv_compiles_them, "navi21"),
                                      ON(radv_compiles_them, "navi31")};
    if (!strcmp(kind, "hip")) return cmocka_run_group_tests(hip, NULL, NULL);
    if (!strcmp(kind, "cuda")) return cmocka_run_group_tests(cuda, NULL, NULL);
    return strcmp(kind, "radv") ? cmocka_run_group_tests(vulkan, NULL, NULL)
                                : cmocka_run_group_tests(radv, NULL, NULL);
}

int main(int argc, char **argv) {
    text selection = {.memory = test_memory()};
    if (argc > 3 && !strcmp(argv[2], "--calls")) calls = argv[3];
    for (int i = calls ? 4 : 2; i < argc; i++)
        text_add(&selection, " "), process_quote(&selection, argv[i]);
    if (argc == 2) text_add(&selection, " --format qjl1_256");
    print_message("the selection is%s\n", selection.chars);
    bundles = test_directory();
    const process_result emitted =
        test_run("cd %s && ekgen emit --target %s --with-bandwidth -o .%s", bundles,
                 strcmp(argv[1], "radv") ? argv[1] : "vulkan", selection.chars);
    if (emitted.status) print_error("%s", emitted.err);
    return emitted.status ? 1 : run_group(argv[1]);
}

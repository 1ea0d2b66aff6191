/* What `emit` makes of a fast instance: its variants, their instructions, and their binaries. */
#include "runtime/backend.h"
#include "runtime/nvrtc.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

#define KERNELS " \"$ROOT\"/tests/operators/kernels/matrices.c"

static const char *without_binaries(const char *arguments) {
    const char *directory = test_directory();
    test_expect(0, "ekgen emit --no-binaries -o %s %s", directory, arguments);
    return directory;
}

static void only_fast_instances_have_the_variant(void **state) {
    (void)state;
    const char *exact = without_binaries("--target all --set precision=exact" KERNELS);
    test_expect(1, "grep -rq '\"matrix\"\\|probe' %s/*/manifest.json", exact);
    const char *fast = without_binaries("--target all" KERNELS);
    assert_string_equal(test_expect(0, "cd %s && grep -l '\"matrices\"' */manifest.json", fast).out,
                        "cuda/manifest.json\nhip/manifest.json\nmetal/manifest.json\nvulkan/manifest.json\n");
    assert_string_equal(test_expect(0, "cd %s && grep -l '\"probe\"' */manifest.json", fast).out,
                        "hip/manifest.json\nmetal/manifest.json\nvulkan/manifest.json\n");
    assert_string_equal(test_expect(0, "cd %s && grep -l '\"awaits\"' */manifest.json", fast).out,
                        "cuda/manifest.json\n");
    assert_lacks(test_expect(0, "ekgen list").out, "probe");
}

static void loads_stay_below_an_await(void **state) {
    (void)state;
    const char *source = test_write(test_directory(), "late.c",
                                    "#include <ek_experimental.h>\n"
                                    "EK_KERNEL late(const uint32_t *in, uint32_t *out) {\n"
                                    "    out[0] = in[0];\n"
                                    "    ek_await_previous_launch();\n"
                                    "    out[1] = in[0];\n}\n");
    const char *directory = without_binaries(arena_printf(test_memory(), "--target cuda %s", source));
    const char *code = test_read(directory, "cuda/late_late.sm.cu");
    assert_lacks(code, "__ldg");
    assert_lacks(code, "__restrict__");
    assert_contains(code, "\tek_await_previous_launch();");
    assert_contains(strstr(code, "\tek_await_previous_launch();"), "ek_load_u32(");
}

static void constants_fold_and_unread_copies_go(void **state) {
    (void)state;
    const char *source = test_write(
        test_directory(), "fold.c",
        "#include <ek_experimental.h>\n"
        "EK_KERNEL fold(EK_CONST EK_DEFAULT(EK_FAST) ek_precision p, const ek_u32x4 *in, uint32_t *out) {\n"
        "    EK_SHARED ek_u32x4 unread;\n"
        "    ek_copy_async(&unread, in);\n"
        "    out[0] = ek_pack_halves(2049.0f, -0x1p-24f);\n"
        "    out[1] = ek_halves_multiply(0x7bff4200u, 0x40004500u);\n"
        "    out[2] = ek_halves_subtract(0x3c004200u, 0x40003c00u);\n"
        "    out[3] = ek_permute_bytes(0x33221100u, 0x77665544u, 0x7250);\n}\n");
    const char *listing =
        test_expect(0, "ekgen emit --target cuda --dump-ir %s | sed '/sm.cu/q'", source).out;
    static const char *const results[] = {"0x80016800", "0x7c004b80", "0xbc004000", "0x77225500"};
    for (size_t i = 0; i < COUNT_OF(results); i++)
        assert_contains(listing, results[i]);
    assert_contains(listing, "matrix.cu");
    assert_lacks(listing, "copy");
    assert_lacks(listing, "shared");
}

static void ptx_has_the_instructions(void **state) {
    (void)state;
    uint32_t version;
    if (ekrt_nvrtc_version(&version) != EKRT_OK) test_skip_missing("NVRTC");
    const char *directory = test_directory();
    test_expect(0, "ekgen emit --target cuda -o %s" KERNELS, directory);
    const char *matrix = test_read(directory, "cuda/bin/products_sum.matrix.ptx");
    const char *plain = test_read(directory, "cuda/bin/products_sum.sm.ptx");
    static const char *const parts[] = {"mma.sync.aligned.m16n8k8", "mul.rn.f16x2"};
    assert_contains(matrix, ".target sm_75");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_contains(matrix, parts[i]);
        assert_lacks(plain, parts[i]);
    }
    /* The scale goes from one pair to another without being widened. */
    assert_lacks(matrix, "cvt.f32.f16");
}

/* Whether a device that has everything could run the bundle's matrix variant. */
static ekrt_status check_matrix_variant(const char *directory) {
    const ekrt_device device = {.features = UINT32_MAX, .subgroup_sizes = 32};
    ekrt_bundle *bundle = NULL;
    assert_int_equal(ekrt_bundle_open(path_join(test_memory(), directory, "vulkan"), &bundle), EKRT_OK);
    assert_string_equal(bundle->instances[0].variants[0].name, "matrix");
    assert_true(bundle->instance_count == 1 && bundle->probe);
    const ekrt_status status = ekrt_check_capabilities(&device, bundle->instances[0].variants);
    ekrt_bundle_close(bundle);
    return status;
}

static void spirv_comes_from_the_named_glslc_or_is_left_out(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_write(directory, "glslc",
               "#!/bin/sh\nif [ \"$1\" = --version ]; then echo stand-in; else cp \"$3\" \"$5\"; fi\n");
    const char *emit = "EKGEN_CACHE= ekgen emit --target vulkan -o ." KERNELS;
    assert_lacks(test_expect(0, "cd %s && chmod +x glslc && EKGEN_GLSLC=./glslc %s", directory, emit).err,
                 "note");
    assert_contains(test_read(directory, "vulkan/bin/products_sum.matrix.spv"), "coopMatMulAdd");
    assert_int_equal(check_matrix_variant(directory), EKRT_OK);

    assert_contains(test_expect(1, "cd %s && EKGEN_GLSLC=./absent %s", directory, emit).err,
                    "EKGEN_GLSLC must name a glslc");
    assert_int_equal(check_matrix_variant(directory), EKRT_OK);

    directory = test_directory();
    assert_contains(test_expect(0, "cd %s && EKGEN_GLSLC= %s", directory, emit).err,
                    "note: no SPIR-V was built for the matrix variants");
    test_expect(0, "test -e %s/vulkan/bin/products_sum.subgroup.spv", directory);
    assert_int_equal(check_matrix_variant(directory), EKRT_UNSUPPORTED);
    assert_contains(ekrt_error(), "the bundle has no SPIR-V for it");
}

static void a_new_shaderc_takes_the_glsl(void **state) {
    (void)state;
    const char *directory = test_directory();
    if (strstr(test_expect(0, "ekgen emit --target vulkan -o %s" KERNELS, directory).err, "no SPIR-V"))
        test_skip_missing("a glslc with GL_KHR_cooperative_matrix, in EKGEN_GLSLC");
    test_expect(0,
                "cd %s/vulkan/bin && grep -qa SPV_KHR_cooperative_matrix products_sum.matrix.spv && grep -qa "
                "SPV_KHR_cooperative_matrix ek_probe_multiply.matrix.spv",
                directory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_fast_instances_have_the_variant),
        cmocka_unit_test(loads_stay_below_an_await),
        cmocka_unit_test(constants_fold_and_unread_copies_go),
        cmocka_unit_test(ptx_has_the_instructions),
        cmocka_unit_test(spirv_comes_from_the_named_glslc_or_is_left_out),
        cmocka_unit_test(a_new_shaderc_takes_the_glsl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

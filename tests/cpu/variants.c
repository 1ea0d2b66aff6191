/* Every variant of the c target against the oracles, with no room to read outside a buffer. data/ has every
 * wide operation, and formats for every way of decoding. */
#include "reference/tester.h"
#include "runtime/backends/processor.h"
#include "runtime/manifest.h"
#include "tests/cpu/remote.h"
#include "tests/support/testing.h"

#include <string.h>

#define CROSS_COMPILER "aarch64-linux-gnu-gcc"
#define WARNINGS "-std=c11 -ffp-contract=off -Wall -Wextra -Wpedantic -Werror"

static const char *directory;
static ekrt_bundle *bundle;

static int emit(void **state) {
    (void)state;
    const char *output = test_directory();
    test_expect(0,
                "cd \"$ROOT/tests/cpu/data\" && ekgen emit --target c --config ekgen.json -o '%s' formats.c "
                "wide.c sixteens.c",
                output);
    directory = path_join(test_memory(), output, "c");
    return ekrt_bundle_open(directory, &bundle) != EKRT_OK;
}

static bool has_variant(const manifest_instance *instance, const char *name) {
    for (uint32_t i = 0; i < instance->variant_count; i++)
        if (!strcmp(instance->variants[i].name, name)) return true;
    return false;
}

static void check_variant(const char *variant, const char *runner, const char *library) {
    tester t = {.memory = test_memory(), .shelf.seed = 1, .variant = variant};
    const site where = {remote_open(runner, path_join(t.memory, directory, library)), bundle};
    LIST_PUSH(t.memory, t.sites, where);
    for (uint32_t i = 0; i < bundle->instance_count; i++)
        if (bundle->instances[i].variant_count > 1 && has_variant(&bundle->instances[i], variant))
            tester_run_instance(&t, bundle->instances[i].name);
    for (const outcome *o = t.outcomes.items; o < t.outcomes.items + t.outcomes.count; o++)
        if (o->verdict != VERDICT_PASSED)
            print_error("%s, case '%s': %s\n", o->instance, o->words, o->detail);
    assert_int_equal(t.totals[VERDICT_PASSED], t.outcomes.count);
    assert_true(t.outcomes.count > 50);
    format_shelf_release(&t.shelf);
    ekrt_device_close(where.device);
}

static void scalar_is_right(void **state) {
    (void)state;
    check_variant("scalar", NATIVE_RUNNER, "bin/ek_kernels.so");
}

static void check_if_present(const char *variant, manifest_feature feature) {
    if (!(ekrt_processor_features() & feature)) skip();
    check_variant(variant, NATIVE_RUNNER, "bin/ek_kernels.so");
}

static void avx2_is_right(void **state) {
    (void)state;
    check_if_present("avx2", MANIFEST_AVX2);
}

static void avxvnni_is_right(void **state) {
    (void)state;
    check_if_present("avxvnni", MANIFEST_AVXVNNI);
}

static void avx512_is_right(void **state) {
    (void)state;
    check_if_present("avx512", MANIFEST_AVX512);
}

static void check_under_qemu(const char *variant) {
    if (test_run("command -v qemu-aarch64 && command -v " CROSS_COMPILER).status)
        test_skip_missing("qemu-aarch64 and " CROSS_COMPILER);
    test_expect(0,
                "cd '%s' && " CROSS_COMPILER " " WARNINGS
                " -O1 -fPIC -shared *.%s.c -lm -o arm.so && " CROSS_COMPILER
                " -I\"$ROOT\" \"$ROOT/tests/cpu/runner.c\" -o runner",
                directory, variant);
    /* The cross compiler's libc and loader are in lib/ below qemu's prefix. */
    const char *libc = test_expect(0, CROSS_COMPILER " -print-file-name=libc.so.6").out;
    const int prefix = (int)(strrchr(libc, '/') - libc);
    check_variant(
        variant,
        arena_printf(test_memory(), "qemu-aarch64 -L '%.*s/..' '%s/runner'", prefix, libc, directory),
        "arm.so");
}

static void arm_variants_are_right(void **state) {
    (void)state;
    const char *variants[] = {"neon", "dotprod", "i8mm"};
    const manifest_feature features[] = {MANIFEST_NEON, MANIFEST_DOTPROD, MANIFEST_I8MM};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (ekrt_processor_features() & features[i])
            check_variant(variants[i], NATIVE_RUNNER, "bin/ek_kernels.so");
        else
            check_under_qemu(variants[i]);
    }
}

static void the_runtime_takes_the_processors_variant(void **state) {
    (void)state;
    const bool avx2 = !test_run("grep -w avx2 /proc/cpuinfo | grep -w fma | grep -qw f16c").status;
    const bool neon = !test_run("test \"$(uname -m)\" = aarch64").status;
    ekrt_device *device = NULL;
    assert_int_equal(
        ekrt_device_open("c", &(ekrt_device_options){.size = sizeof(ekrt_device_options), .profile = ""},
                         &device),
        EKRT_OK);
    const ekrt_argument arguments[] = {ekrt_view("in", NULL, 0), ekrt_view("out", NULL, 0), ekrt_int("n", 1)};
    ekrt_request request = {.size = sizeof request,
                            .instance = "wide",
                            .arguments = arguments,
                            .argument_count = COUNT_OF(arguments)};
    ekrt_choice choice = {.size = sizeof choice};
    assert_int_equal(ekrt_query(device, bundle, &request, &choice, NULL), EKRT_OK);
    assert_string_equal(choice.variant, avx2 ? "avx2" : neon ? "neon" : "scalar");
    request.variant = neon ? "avx2" : "neon";
    assert_int_equal(ekrt_query(device, bundle, &request, &choice, NULL), EKRT_UNSUPPORTED);
    assert_contains(ekrt_error(), arena_printf(test_memory(), "it needs %s", request.variant));
    ekrt_device_close(device);
}

static void only_wide_vectors_get_simd_variants(void **state) {
    (void)state;
    assert_int_equal(ekrt_find_instance(bundle, "attention_merge")->variant_count, 1);
    assert_int_equal(ekrt_find_instance(bundle, "mul_mv_q4_K")->variant_count, 3);
    assert_int_equal(ekrt_find_instance(bundle, "attention_five_bits_odd_blocks_d64_v35_fast")->variant_count,
                     4);
    assert_int_equal(ekrt_find_instance(bundle, "mul_mv_q5_K_fast")->variant_count, 7);
}

/* A host builds all the files, for whatever processor it has. */
static void the_text_is_clean_c(void **state) {
    (void)state;
    test_expect(0, "cd '%s' && ${CC:-cc} " WARNINGS " -fsyntax-only wide*.c sixteens*.c attention_q8_0*.c",
                directory);
}

static void formats_decode_with_the_instructions_meant_for_them(void **state) {
    (void)state;
    const char *expected[][2] = {{"attention_q8_0_q4_0_d64", "ek_u32x8_widen_signed_bytes("},
                                 {"attention_q8_0_q4_0_d64", "ek_u32x8_widen_shorts("},
                                 {"attention_q8_0_q4_0_d64", "ek_f32x8_splat_half("},
                                 {"mul_mv_f16", "ek_f32x8_widen_halves("},
                                 {"mul_mv_five_bits", "ek_f32x8_permute("},
                                 {"mul_mv_signed_nibbles", "ek_u32x8_widen_bytes("}};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        test_expect(0, "cd '%s' && grep -qF '%s' %s*cpu.avx2.c", directory, expected[i][1], expected[i][0]);
}

/* Without ek_packed the activation would be sixteen scalar copies. */
static void activations_are_computed_on_vectors(void **state) {
    (void)state;
    test_expect(0,
                "cd '%s' && ekgen emit --target c --no-binaries --op linear --format q8_0 --set "
                "activation=silu -o . && "
                "grep -q 'ek_f32x16_fdiv(' c/*finish*.avx512.c && ! grep -q _extract c/*finish*.avx512.c",
                test_directory());
}

static void the_schedule_for_gpus_still_runs(void **state) {
    (void)state;
    const process_result result = test_expect(
        0, "ekgen verify --json --target c --op score --format q8_0 --head-dim 32 --set teams_on_cpu=1");
    assert_contains(result.out, "\"scalar\"");
    assert_lacks(result.out, "\"avx2\"");
}

static void gpus_refuse_wide_vectors(void **state) {
    (void)state;
    const process_result result = test_expect(
        1, "ekgen emit --target vulkan -o '%s' \"$ROOT/tests/cpu/data/wide.c\"", test_directory());
    assert_contains(result.err, "no vectors like 'ek_u32x8'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalar_is_right),
        cmocka_unit_test(avx2_is_right),
        cmocka_unit_test(avxvnni_is_right),
        cmocka_unit_test(avx512_is_right),
        cmocka_unit_test(arm_variants_are_right),
        cmocka_unit_test(the_runtime_takes_the_processors_variant),
        cmocka_unit_test(only_wide_vectors_get_simd_variants),
        cmocka_unit_test(the_text_is_clean_c),
        cmocka_unit_test(formats_decode_with_the_instructions_meant_for_them),
        cmocka_unit_test(activations_are_computed_on_vectors),
        cmocka_unit_test(the_schedule_for_gpus_still_runs),
        cmocka_unit_test(gpus_refuse_wide_vectors),
    };
    return cmocka_run_group_tests(tests, emit, NULL);
}

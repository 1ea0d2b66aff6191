/* What `emit --abi eliza` writes is what the fork's hosts expect. The lists here are the fork's, not
 * abi.json's. */
#include "runtime/manifest.h"
#include "tests/operators/results.h"

#define TBQ "head_dim n_kv kv_stride_blocks q_head head_offset_bytes"
#define QJL "n_heads n_kv_heads n_tokens proj_dim"
#define POLAR "n_rows head_dim use_qjl"
#define OFFSETS " k_offset_bytes q_offset y_offset"
#define FUSED "n_heads n_kv_heads n_tokens q_pos sm_scale"
#define MASK " kv_tile causal q_pos_base"
#define MFUSED "head_dim proj_dim n_heads n_kv_heads n_q_pos n_kv kv_tile v_use_qjl scale causal q_pos_base"
#define ISTFT "n_fft hop_length win_length n_frames n_out use_window"

/* The output has a star, and spec constants follow the second bar with their defaults. */
static const char *const shaders[] = {
    "turbo3.comp eliza_turbo3: q k *scores | " TBQ " |",
    "turbo4.comp eliza_turbo4: q k *scores | " TBQ " |",
    "turbo3_tcq.comp eliza_turbo3_tcq: q k *scores codebook | " TBQ " |",
    "turbo3_multi.comp eliza_turbo3_multi: q k *scores | " TBQ " | 1",
    "turbo4_multi.comp eliza_turbo4_multi: q k *scores | " TBQ " | 1",
    "turbo3_tcq_multi.comp eliza_turbo3_tcq_multi: q k *scores codebook | " TBQ " | 1",
    "qjl.comp eliza_qjl: q k *scores | " QJL " |",
    "qjl_multi.comp eliza_qjl_multi: q k *scores | " QJL " | 1",
    "qjl_mul_mv.comp eliza_qjl_mul_mv: k q *y | n_rows proj_dim |",
    "qjl_get_rows.comp eliza_qjl_get_rows: k projection *out | head_dim proj_dim |",
    "polar.comp eliza_polar: k q *y | " POLAR OFFSETS " |",
    "polar_preht.comp eliza_polar_preht: k q *y | " POLAR OFFSETS " |",
    "polar_get_rows.comp eliza_polar_get_rows: k *out | head_dim use_qjl |",
    "fused_attn_qjl_tbq.comp eliza_fused_attn_qjl_tbq: q k v *out | " FUSED MASK " |",
    "fused_attn_qjl_polar.comp eliza_fused_attn_qjl_polar: q k v *out | " FUSED " v_use_qjl" MASK " |",
    "istft.comp istft_f32: mag_phase window *out | " ISTFT " |",
};

static const char *const metal_kernels[] = {
    "turbo3.metal kernel_turbo3_dot: q k *scores | " TBQ " |",
    "turbo3.metal kernel_turbo3_dot_multi: q k *scores | " TBQ " fold |",
    "turbo4.metal kernel_turbo4_dot: q k *scores | " TBQ " |",
    "turbo4.metal kernel_turbo4_dot_multi: q k *scores | " TBQ " fold |",
    "turbo3_tcq.metal kernel_turbo3_tcq_dot: q k *scores codebook | " TBQ " |",
    "turbo3_tcq.metal kernel_turbo3_tcq_dot_multi: q k *scores codebook | " TBQ " fold |",
    "qjl.metal kernel_attn_score_qjl1_256: q k *scores | " QJL " |",
    "qjl.metal kernel_attn_score_qjl1_256_multi: q k *scores | " QJL " fold |",
    "qjl.metal kernel_get_rows_qjl1_256: k projection *out | head_dim proj_dim |",
    "qjl.metal kernel_mul_mv_qjl1_256_f32: k q *y | n_rows proj_dim |",
    "polar.metal kernel_get_rows_q4_polar: k *out | head_dim use_qjl |",
    "polar.metal kernel_mul_mv_q4_polar_f32: k q *y | " POLAR " |",
    "polar.metal kernel_mul_mv_q4_polar_preht_f32: k q *y | " POLAR " |",
    "polar_preht.metal kernel_attn_score_q4_polar_preht_f32: q k *scores | " TBQ " use_qjl |",
    "polar_preht.metal kernel_attn_score_q4_polar_preht_f32_multi: q k *scores | " TBQ " use_qjl fold |",
    "fused_attn_qjl_tbq.metal kernel_fused_attn_qjl_tbq3_f32: q k v *out | " MFUSED " |",
    "fused_attn_qjl_polar.metal kernel_fused_attn_qjl_polar_f32: q k v *out | " MFUSED " |",
    "istft.metal kernel_istft_f32: mag_phase window *out | " ISTFT " | 32", /* its threadgroup's size */
};

static const char *directory;

static int emit_all(void **state) {
    (void)state;
    directory = test_directory();
    return test_run("ekgen emit --abi eliza --target all --no-binaries -o %s", directory).status;
}

static const char *describe(const manifest_instance *instance) {
    const manifest_kernel *kernel = &instance->variants[0].kernels[0];
    text line = {.memory = test_memory()};
    text_printf(&line, "%s %s:", path_name(kernel->source), instance->symbol);
    for (uint32_t i = 0; i < kernel->binding_count; i++)
        text_printf(&line, " %s%s", kernel->bindings[i].access & MANIFEST_WRITE ? "*" : "",
                    kernel->bindings[i].name);
    text_add(&line, " |");
    for (uint32_t i = 0; i < kernel->push_count; i++)
        text_printf(&line, " %s", kernel->push[i].name);
    text_add(&line, " |");
    for (uint32_t i = 0; i < kernel->spec_count; i++)
        text_printf(&line, " %u", kernel->specs[i].default_value);
    return line.chars;
}

static void check_kernels(const char *target, const char *const *expected, size_t count) {
    ekrt_bundle *bundle;
    assert_int_equal(ekrt_bundle_open(path_join(test_memory(), directory, target), &bundle), EKRT_OK);
    string_list found = {0};
    for (uint32_t i = 0; i < bundle->instance_count; i++) {
        const char *line = describe(&bundle->instances[i]);
        if (!string_list_has(&found, line)) LIST_PUSH(test_memory(), found, line);
    }
    ekrt_bundle_close(bundle);
    assert_int_equal(found.count, count);
    for (uint32_t i = 0; i < found.count; i++)
        assert_string_equal(found.items[i], expected[i]);
}

static void the_shaders_have_the_forks_interface(void **state) {
    (void)state;
    check_kernels("vulkan", shaders, COUNT_OF(shaders));
    assert_string_equal(test_expect(0, "ls %s/vulkan/*.comp | wc -l", directory).out, "16\n");
    /* The host sets no local size, and demands no feature of a device but 16-bit storage. */
    test_expect(1, "grep local_size_x_id %s/vulkan/*.comp", directory);
    test_expect(1,
                "grep -h '^#extension' %s/vulkan/*.comp | grep -v 'control_flow_attributes\\|16bit_storage'",
                directory);
}

static void the_shaders_compile_with_plain_glslc(void **state) {
    (void)state;
    if (test_run("glslc --version").status) test_skip_missing("glslc");
    test_expect(0, "cd %s && glslc --target-env=vulkan1.2 -Werror -c vulkan/*.comp", directory);
}

static void the_metal_files_link_together(void **state) {
    (void)state;
    check_kernels("metal", metal_kernels, COUNT_OF(metal_kernels));
    assert_string_equal(test_expect(0, "cat %s/metal/*.metal | grep -c '^kernel void'", directory).out,
                        "18\n");
    /* No other function is external, and the host sets neither threadgroup memory nor function constants. */
    test_expect(1, "grep -h '^[a-z].*) {$' %s/metal/*.metal | grep -v '^static \\|^kernel void'", directory);
    test_expect(1, "grep '\\[\\[threadgroup(\\|function_constant' %s/metal/*.metal", directory);
}

static void the_launchers_follow_their_plans(void **state) {
    (void)state;
    if (!has_emulator()) test_skip_missing("Clang, with AddressSanitizer");
    test_expect(0,
                "cd %s && \"${EKGEN_CLANG:-$(command -v clang-19 || echo clang)}\" -x c++ -std=c++14 -w -I "
                "\"$ROOT\"/reference/emulator/include "
                "-I cuda \"$ROOT\"/tests/eliza/data/launch.cpp -o launch -lm",
                directory);
    assert_string_equal(test_expect(0, "%s/launch", directory).out,
                        "score on stream: 6 x 3 of 32: q k out 6 2 130 256 64\n"
                        "encode on stream: 5 x 1 of 256: q out k\n"
                        "decode on stream: 5 x 1 of 128: k q out 128 256\n");
    assert_contains(test_run("%s/launch 7", directory).err,
                    "attn_score_qjl_cuda: n_heads is 7; it must be a multiple of 2");
}

static void an_edition_changes_only_its_entries(void **state) {
    (void)state;
    assert_string_equal(
        test_expect(0,
                    "cd %s && ekgen emit --abi eliza:standalone --target vulkan --no-binaries -o other "
                    "&& cd vulkan && for f in *.comp; do "
                    "diff -q -I '^// ABI' $f ../other/vulkan >/dev/null || echo $f; done | LC_ALL=C sort",
                    directory)
            .out,
        "turbo3.comp\nturbo3_multi.comp\nturbo4.comp\nturbo4_multi.comp\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_shaders_have_the_forks_interface),
                                       cmocka_unit_test(the_shaders_compile_with_plain_glslc),
                                       cmocka_unit_test(the_metal_files_link_together),
                                       cmocka_unit_test(the_launchers_follow_their_plans),
                                       cmocka_unit_test(an_edition_changes_only_its_entries)};
    return cmocka_run_group_tests(tests, emit_all, NULL);
}

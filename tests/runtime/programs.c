/* The runtime as its users meet it: the shared library, `devices`, and the example host. */
#include "tests/runtime/common.h"

#include <cJSON.h>
#include <string.h>

static void the_library_exports_its_header_and_needs_no_driver(void **state) {
    (void)state;
    const char *exported =
        test_expect(0, "nm -D --defined-only '%s' | grep -o ' T .*' | cut -c4- | sort", LIBRARY).out;
    assert_contains(exported, "ekrt_launch\n");
    assert_string_equal(
        exported,
        test_expect(0,
                    "grep '^EKRT_API' \"$ROOT/runtime/ekrt.h\" | grep -o 'ekrt_[a-z_]*(' | tr -d '(' | sort")
            .out);

    const char *imported = test_expect(0, "nm -D --undefined-only '%s'", LIBRARY).out;
    static const char *const forbidden[] = {" vk",     " cu",   " nvrtc", " exit",  " abort",
                                            " printf", " puts", "stdout", "stderr", " __assert"};
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        assert_lacks(imported, forbidden[i]);
}

static void devices_lists_every_target(void **state) {
    (void)state;
    const char *listed = test_expect(0, "ekrun devices").out;
    assert_true(strncmp(listed, "c 0: ", strlen("c 0: ")) == 0);
    assert_contains(listed, "\nvulkan");
    assert_contains(listed, "\ncuda");
    test_expect(2, "ekrun devices --target c");

    cJSON *json =
        cJSON_Parse(test_expect(0, "VK_ICD_FILENAMES=none VK_DRIVER_FILES=none ekrun devices --json").out);
    const cJSON *first = cJSON_GetArrayItem(cJSON_GetObjectItem(json, "devices"), 0);
    const cJSON *absent = cJSON_GetArrayItem(cJSON_GetObjectItem(json, "unavailable"), 0);
    assert_true(first && absent);
    assert_string_equal(cJSON_GetStringValue(cJSON_GetObjectItem(first, "target")), "c");
    assert_true(cJSON_GetNumberValue(cJSON_GetObjectItem(first, "compute_units")) >= 1);
    assert_string_equal(cJSON_GetStringValue(cJSON_GetObjectItem(absent, "target")), "vulkan");
    assert_contains(cJSON_GetStringValue(cJSON_GetObjectItem(absent, "reason")), "was");
    cJSON_Delete(json);
}

static void the_example_finds_its_key(void **state) {
    const char *target = *state, *directory = test_directory();
    uint32_t count = 0;
    if (ekrt_device_count(target, &count) != EKRT_OK || !count) test_skip_missing("a Vulkan device");
    test_expect(0, "ekgen emit --target %s -o '%s' --config \"$ROOT/examples/host/ekgen.json\"", target,
                directory);
    assert_contains(test_expect(0, "score_host '%s/%s'", directory, target).out, "key 617 scores highest");
    assert_contains(test_expect(1, "score_host '%s'", directory).err, "error: cannot read");
}

static ekrt_bundle *emit_answer(const char *directory, int answer) {
    test_write(directory, "answer.c",
               arena_printf(test_memory(),
                            "#include <ek.h>\nEK_KERNEL answer(int *out) { *out = %d; }\n"
                            "EK_KERNEL other(int *out) { *out = 0; }\n",
                            answer));
    test_expect(0, "cd %s && ekgen emit --target c answer.c", directory);
    ekrt_bundle *bundle = NULL;
    assert_ok(ekrt_bundle_open(path_join(test_memory(), directory, "generated/c"), &bundle));
    return bundle;
}

static void a_bundle_that_is_emitted_again_runs_its_new_code(void **state) {
    (void)state;
    const char *directory = test_directory();
    ekrt_device *device = NULL;
    ekrt_buffer *out = NULL;
    ekrt_bundle *bundles[2];
    ekrt_call *calls[2], *late = NULL;
    assert_ok(ekrt_device_open("c", NULL, &device));
    assert_ok(ekrt_buffer_create(device, sizeof(int), &out));
    test_request r;
    request_start(&r, "answer");
    request_set(&r, ekrt_view("out", out, 0));
    for (int i = 0; i < 2; i++) {
        bundles[i] = emit_answer(directory, 40 + i);
        assert_ok(ekrt_prepare(device, bundles[i], &r.request, NULL, &calls[i]));
    }
    r.request.instance = "other";
    assert_refused(ekrt_prepare(device, bundles[0], &r.request, NULL, &late), EKRT_BAD_BUNDLE,
                   "emitted again");
    for (int i = 0, got; i < 2; i++) {
        assert_ok(ekrt_launch(calls[i], NULL));
        assert_ok(ekrt_buffer_read(out, 0, &got, sizeof got));
        assert_int_equal(got, 40 + i);
        ekrt_call_destroy(calls[i]);
        ekrt_bundle_close(bundles[i]);
    }
    ekrt_buffer_destroy(out);
    ekrt_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_exports_its_header_and_needs_no_driver),
        cmocka_unit_test(devices_lists_every_target),
        cmocka_unit_test_prestate(the_example_finds_its_key, "c"),
        cmocka_unit_test_prestate(the_example_finds_its_key, "vulkan"),
        cmocka_unit_test(a_bundle_that_is_emitted_again_runs_its_new_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

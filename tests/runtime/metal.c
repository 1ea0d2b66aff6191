/* The metal back end, against a mock. No test here has met Apple's Metal. */
#include "tests/runtime/common.h"
#include "tests/runtime/mock_metal.h"

#include <stdlib.h>
#include <string.h>

enum { APPLE7 = 1007, MAC2 = 2002, BYTES_OFFSET = 259, OUT_OFFSET = 2052, MEMORY_BYTES = 8192 };

static const char *directory;
static ekrt_bundle *bundle;
static ekrt_device *device;
static ekrt_buffer *memory;
static ekrt_call *call;
static ekrt_choice choice;
static test_request r;

static int set_up(void **state) {
    (void)state;
    mock_metal = (mock_metal_state){.family = APPLE7, .simd_width = 32, .pipeline_lanes = 1024};
    return ekrt_bundle_open(directory, &bundle);
}

static void close_device(void) {
    ekrt_call_destroy(call);
    ekrt_buffer_destroy(memory);
    ekrt_device_close(device);
    call = NULL, memory = NULL, device = NULL;
}

static int tear_down(void **state) {
    (void)state;
    close_device();
    ekrt_bundle_close(bundle);
    return mock_metal.live || mock_metal.open_pools || mock_metal.misuses;
}

static ekrt_status prepare(void) {
    ekrt_status status = ekrt_device_open("metal", NULL, &device);
    if (status == EKRT_OK) status = ekrt_buffer_create(device, MEMORY_BYTES, &memory);
    probe_request(&r, ekrt_view("bytes", memory, BYTES_OFFSET), ekrt_view("out", memory, OUT_OFFSET));
    request_set(&r, ekrt_tuning("per_lane", 2));
    choice = (ekrt_choice){.size = sizeof choice};
    return status == EKRT_OK ? ekrt_prepare(device, bundle, &r.request, &choice, &call) : status;
}

static void devices_says_that_it_is_experimental(void **state) {
    (void)state;
    static const char warning[] = "experimental, and has not been run on a Mac";
    assert_contains(test_expect(0, "EKGEN_METAL= VK_DRIVER_FILES=none ekrun devices | grep ^metal:").out,
                    warning);
    assert_ok(prepare());
    ekrt_device_info info = {.size = sizeof info};
    assert_ok(ekrt_device_describe(device, &info));
    assert_string_equal(info.name, "Mock GPU");
    assert_contains(info.driver, warning);
    assert_true(info.subgroup_size == 32 && info.max_shared_bytes == 32768 &&
                info.max_binding_bytes == 1 << 30);

    ekrt_device *second = NULL;
    const ekrt_device_options options = {.size = sizeof options, .index = 1};
    assert_refused(ekrt_device_open("metal", &options, &second), EKRT_UNAVAILABLE, "the system has 1");
    ekrt_buffer *huge = NULL;
    assert_refused(ekrt_buffer_create(device, UINT64_C(1) << 31, &huge), EKRT_OUT_OF_MEMORY,
                   "cannot allocate");
}

static void it_encodes_what_the_plan_says(void **state) {
    (void)state;
    assert_ok(prepare());
    assert_string_equal(choice.variant, "simd");
    assert_ok(ekrt_buffer_write(memory, BYTES_OFFSET, "in", 3));
    assert_ok(ekrt_launch(call, NULL));
    assert_int_equal(mock_metal.dispatch_count, 2);

    /* Push blocks: each binding's offset, and then the scalars. */
    const mock_dispatch *weigh = &mock_metal.dispatches[0], *reverse = &mock_metal.dispatches[1];
    assert_contains(weigh->function, "weigh");
    assert_int_equal(weigh->constants[0], 2);
    assert_memory_equal(weigh->groups, ((uintptr_t[]){8, 1, 1}), sizeof weigh->groups);
    assert_memory_equal(weigh->lanes, ((uintptr_t[]){64, 1, 1}), sizeof weigh->lanes);
    assert_string_equal(weigh->buffers[0] + weigh->inline_words[0], "in");
    assert_true(weigh->inline_slot == 3 && weigh->inline_words[3] == PROBE_COUNT);
    assert_int_equal((int32_t)weigh->inline_words[4], PROBE_BIAS);

    assert_memory_equal(reverse->groups, ((uintptr_t[]){1, 16, 1}), sizeof reverse->groups);
    assert_int_equal(reverse->shared_bytes, 256);
    assert_ptr_equal(reverse->buffers[0] + reverse->inline_words[0],
                     weigh->buffers[2] + weigh->inline_words[2]);
    assert_non_null(reverse->buffers[1]);
    char received[4];
    memcpy(reverse->buffers[2] + reverse->inline_words[2], "out", sizeof received);
    assert_ok(ekrt_buffer_read(memory, OUT_OFFSET, received, sizeof received));
    assert_string_equal(received, "out");
}

static void a_concurrent_encoder_gets_a_barrier_before_each_dispatch(void **state) {
    (void)state;
    mock_metal.concurrent = true;
    assert_ok(prepare());
    assert_ok(ekrt_launch(call, NULL));
    assert_int_equal(mock_metal.dispatches[0].barriers_before, 1);
    assert_int_equal(mock_metal.dispatches[1].barriers_before, 2);
}

static void other_gpus_get_the_baseline(void **state) {
    (void)state;
    mock_metal.family = MAC2;
    mock_metal.simd_width = 64;
    assert_ok(prepare());
    assert_string_equal(choice.variant, "baseline");
}

static void a_pipeline_that_falls_short_is_refused(void **state) {
    (void)state;
    mock_metal.simd_width = 16;
    assert_refused(prepare(), EKRT_UNSUPPORTED, "needs SIMD groups of 32 lanes, but was given 16");
    close_device();
    mock_metal.pipeline_lanes = 32;
    assert_refused(prepare(), EKRT_UNSUPPORTED, "has 64 lanes, but its registers allow at most 32");
}

static void a_failed_command_buffer_is_reported(void **state) {
    (void)state;
    assert_ok(prepare());
    for (int i = 0; i < 200; i++)
        assert_ok(ekrt_launch(call, NULL));
    mock_metal.failing_commands = true;
    assert_refused(ekrt_device_wait(device), EKRT_DEVICE_ERROR, "the mock's page fault");
}

static void it_survives_the_failure_of_any_object(void **state) {
    (void)state;
    for (unsigned failing = 1; failing <= mock_metal.made + 1; failing++) {
        mock_metal.made = 0;
        mock_metal.failing_object = failing;
        const bool good = prepare() == EKRT_OK && ekrt_launch(call, NULL) == EKRT_OK;
        assert_int_equal(good, failing > mock_metal.made);
        close_device();
        assert_int_equal(mock_metal.live, 0);
    }
}

static void it_times_by_the_gpu_s_clock(void **state) {
    (void)state;
    double microseconds[2] = {0};
    assert_ok(prepare());
    assert_ok(ekrt_time(&call, 1, microseconds, 2));
    assert_int_equal(mock_metal.dispatch_count, 6);
    assert_true(microseconds[0] == 250000 && microseconds[1] == 250000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(devices_says_that_it_is_experimental),
                                       TEST(it_encodes_what_the_plan_says),
                                       TEST(a_concurrent_encoder_gets_a_barrier_before_each_dispatch),
                                       TEST(a_pipeline_that_falls_short_is_refused),
                                       TEST(other_gpus_get_the_baseline),
                                       TEST(a_pipeline_that_falls_short_is_refused),
                                       TEST(a_failed_command_buffer_is_reported),
                                       TEST(it_survives_the_failure_of_any_object),
                                       TEST(it_times_by_the_gpu_s_clock)};
    directory = probe_emit("metal", 32);
    setenv("EKGEN_METAL", MOCK_LIBRARY, 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The CUDA back end against mock_cuda.c, with the real NVRTC. No kernel runs here.
 * With the argument "ptx" the runtime is denied NVRTC, and must use the bundle's PTX. */
#include "tests/support/cuda.h"
#include "runtime/backend.h"
#include "runtime/nvrtc.h"
#include "tests/runtime/common.h"
#include "tests/runtime/mock_cuda.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static const char *directory;
static bool without_nvrtc;

static ekrt_bundle *bundle;
static ekrt_device *device;
static ekrt_buffer *memory;
static ekrt_call *call;
static test_request r;

enum { BYTES_OFFSET = 3, OUT_OFFSET = 2052, MEMORY_BYTES = 8192 };

static int set_up(void **state) {
    (void)state;
    mock_cuda = (mock_state){0};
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
    return mock_cuda.live || mock_cuda.context_depth || mock_cuda.misuses;
}

/* Opens the device unless it is there, and makes the request. */
static ekrt_status start(void) {
    if (!device) EKRT_TRY(ekrt_device_open("cuda", NULL, &device));
    EKRT_TRY(ekrt_buffer_create(device, MEMORY_BYTES, &memory));
    probe_request(&r, ekrt_view("bytes", memory, BYTES_OFFSET), ekrt_view("out", memory, OUT_OFFSET));
    return EKRT_OK;
}

static ekrt_status prepare(void) {
    ekrt_call_destroy(call);
    return ekrt_prepare(device, bundle, &r.request, NULL, &call);
}

static void the_real_driver_has_every_symbol(void **state) {
    (void)state;
    void *stub = dlopen(CUDA_STUB, RTLD_LAZY | RTLD_LOCAL);
    if (!stub) test_skip_missing("the CUDA toolkit's stub of the driver");
#define X(name, ...) assert_non_null(dlsym(stub, #name));
    CUDA_FUNCTIONS(X)
#undef X
    dlclose(stub);
}

static void describes_the_device_and_copies(void **state) {
    (void)state;
    assert_ok(start());
    ekrt_device_info info = {.size = sizeof info};
    assert_ok(ekrt_device_describe(device, &info));
    assert_string_equal(info.name, "Mock H100");
    assert_string_equal(info.driver, "CUDA 13.1, sm_90");
    assert_true(info.compute_units == 132 && info.subgroup_size == 32 && info.max_lanes == 1024);
    assert_true(info.max_shared_bytes == MOCK_SHARED_BYTES && info.max_groups[0] == INT32_MAX);
    assert_true(info.memory_bytes == UINT64_C(80) << 30 && info.cache_bytes == 50 << 20);

    char received[3];
    mock_cuda.slow_calls = 0;
    assert_ok(ekrt_buffer_write(memory, 5, "abcd", 4));
    assert_ok(ekrt_buffer_read(memory, 6, received, 3));
    assert_memory_equal(received, "bcd", 3);
    assert_int_equal(mock_cuda.slow_calls, 2);
    ekrt_buffer *huge = NULL;
    assert_refused(ekrt_buffer_create(device, UINT64_C(1) << 40, &huge), EKRT_OUT_OF_MEMORY, "cuMemAlloc");
}

static void launches_with_the_plan_s_parameters(void **state) {
    (void)state;
    assert_ok(start());
    assert_ok(prepare());
    mock_cuda.slow_calls = 0;
    assert_ok(ekrt_launch(call, NULL));
    assert_true(mock_cuda.slow_calls == 0 && mock_cuda.launch_count == 2);

    const mock_launch *weigh = &mock_cuda.launches[0], *reverse = &mock_cuda.launches[1];
    assert_contains(weigh->kernel, "weigh");
    assert_int_equal(weigh->from_ptx, without_nvrtc);
    assert_memory_equal(weigh->grid, ((unsigned[]){16, 1, 1}), sizeof weigh->grid);
    assert_memory_equal(reverse->grid, ((unsigned[]){1, 16, 1}), sizeof reverse->grid);
    assert_memory_equal(weigh->lanes, ((unsigned[]){64, 1, 1}), sizeof weigh->lanes);
    assert_true(reverse->shared_bytes >= sizeof(float[64]));
    assert_int_equal(reverse->opted_in_bytes, MOCK_SHARED_BYTES - MOCK_STATIC_BYTES);
    assert_true(weigh->stream && weigh->stream == reverse->stream);

    assert_int_equal(weigh->pointers[0], memory->handle + BYTES_OFFSET);
    assert_int_equal(*(const int32_t *)ekrt_pointer(weigh->pointers[1]), 3);
    assert_int_equal(weigh->pointers[2], call->scratch->handle + 16);
    assert_true(weigh->scalars[0] == PROBE_COUNT && weigh->scalars[1] == (uint32_t)PROBE_BIAS);
    assert_true(reverse->pointers[0] == weigh->pointers[2] && reverse->pointers[1] == 0);
    assert_int_equal(reverse->pointers[2], memory->handle + OUT_OFFSET);
}

static void compiles_once_for_each_set_of_specs(void **state) {
    (void)state;
    assert_ok(start());
    assert_ok(prepare());
    const int live = mock_cuda.live;
    assert_ok(prepare());
    assert_int_equal(mock_cuda.live, live);
    request_set(&r, ekrt_tuning("per_lane", 5));
    if (without_nvrtc) {
        assert_refused(prepare(), EKRT_UNAVAILABLE,
                       "needs per_lane = 5, but the bundle's PTX is for 1, and cannot load NVRTC");
        return;
    }
    assert_ok(prepare());
    assert_int_equal(mock_cuda.live, live + 1);
    test_expect(0, "grep -qa -- -DEK_SPEC_per_lane=5 \"$EKGEN_CACHE\"/cuda/* && "
                   "grep -qa -- --gpu-architecture=sm_90 \"$EKGEN_CACHE\"/cuda/*");
}

static void refuses_more_lanes_than_the_registers_allow(void **state) {
    (void)state;
    mock_cuda.max_lanes = 32;
    assert_ok(start());
    assert_refused(prepare(), EKRT_UNSUPPORTED, "has 64 lanes, but its registers allow at most 32");
}

static void times_a_graph_between_events(void **state) {
    (void)state;
    assert_ok(start());
    assert_ok(prepare());
    ekrt_call *const calls[] = {call, call, call};
    double microseconds[5];
    assert_ok(ekrt_time(calls, COUNT_OF(calls), microseconds, COUNT_OF(microseconds)));
    for (size_t i = 0; i < COUNT_OF(microseconds); i++)
        assert_true(microseconds[i] == 6 * MOCK_LAUNCH_MICROSECONDS);
    assert_true(mock_cuda.launch_count == 0 && mock_cuda.graph_launches == 6);
}

static void adopts_a_context_and_a_stream(void **state) {
    (void)state;
    ekrt_cuda_handles handles = {.size = sizeof handles};
    assert_refused(ekrt_device_adopt_cuda(&handles, &device), EKRT_BAD_ARGUMENT, "none is current");
    int handle = 0;
    cuda_context context = NULL;
    cuda_stream stream = NULL;
    assert_ok(CUDA(cuDeviceGet, &handle, 0));
    assert_ok(CUDA(cuDevicePrimaryCtxRetain, &context, handle));
    assert_ok(CUDA(cuCtxPushCurrent_v2, context));
    assert_ok(CUDA(cuStreamCreate, &stream, EK_CU_STREAM_NON_BLOCKING));

    /* The current context and the default stream; then both by name. */
    for (int named = 0; named < 2; named++) {
        if (named) handles = (ekrt_cuda_handles){sizeof handles, context, stream, NULL};
        double microseconds = 0;
        mock_cuda.launch_count = 0;
        assert_ok(ekrt_device_adopt_cuda(&handles, &device));
        assert_ok(start());
        assert_ok(prepare());
        assert_ok(ekrt_launch(call, NULL));
        assert_ok(ekrt_launch(call, stream));
        assert_ok(ekrt_time(&call, 1, &microseconds, 1));
        assert_true(mock_cuda.launches[0].stream == handles.stream && mock_cuda.launches[2].stream == stream);
        close_device();
        assert_true(mock_cuda.live == 2 && mock_cuda.context_depth == 1);
    }
    assert_ok(CUDA(cuStreamDestroy_v2, stream));
    assert_ok(CUDA(cuCtxPopCurrent_v2, &context));
    assert_ok(CUDA(cuDevicePrimaryCtxRelease_v2, handle));
}

static ekrt_status use_everything(void) {
    double microseconds[13];
    EKRT_TRY(start());
    EKRT_TRY(prepare());
    EKRT_TRY(ekrt_launch(call, NULL));
    EKRT_TRY(ekrt_time(&call, 1, microseconds, COUNT_OF(microseconds)));
    return ekrt_buffer_read(memory, 0, microseconds, 1);
}

static void survives_a_failure_or_a_lost_device_at_any_call(void **state) {
    (void)state;
    assert_ok(use_everything());
    close_device();
    for (int attempt = 2 * mock_cuda.calls + 1; attempt >= 2; attempt--) {
        mock_cuda = (mock_state){.failing_call = attempt / 2, .stays_failed = attempt % 2};
        const ekrt_status status = use_everything();
        close_device();
        assert_refused(status, EKRT_DEVICE_ERROR, "failed: injected fault (719)");
        assert_true(!mock_cuda.live && !mock_cuda.context_depth && !mock_cuda.misuses);
    }
}

static void reports_a_source_that_does_not_compile(void **state) {
    (void)state;
    ekrt_nvrtc_job job = {.name = "broken.cu", .source = "\nint broken = ;", .architecture = 90};
    ekrt_blob code;
    if (without_nvrtc) {
        assert_refused(ekrt_nvrtc_compile(&job, &code), EKRT_UNAVAILABLE, "EKGEN_NVRTC");
        return;
    }
    assert_refused(ekrt_nvrtc_compile(&job, &code), EKRT_BAD_BUNDLE, "broken.cu(2)");
    job.source = "";
    job.architecture = 20;
    assert_refused(ekrt_nvrtc_compile(&job, &code), EKRT_UNAVAILABLE, "cannot compile for sm_20");
    job.architecture = 90;
    job.driver_version = 10020;
    assert_refused(ekrt_nvrtc_compile(&job, &code), EKRT_UNAVAILABLE, "too new for a driver of CUDA 10.2");
    job.driver_version = 0;
    job.architecture = 9990;
    assert_ok(ekrt_nvrtc_compile(&job, &code));
    assert_contains(code.bytes, ".target sm_");
    free(code.bytes);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        TEST(describes_the_device_and_copies),
        TEST(launches_with_the_plan_s_parameters),
        TEST(compiles_once_for_each_set_of_specs),
        TEST(refuses_more_lanes_than_the_registers_allow),
        TEST(times_a_graph_between_events),
        TEST(adopts_a_context_and_a_stream),
        TEST(survives_a_failure_or_a_lost_device_at_any_call),
        TEST(reports_a_source_that_does_not_compile),
        TEST(the_real_driver_has_every_symbol),
    };
    setenv("EKGEN_CACHE", test_directory(), 1);
    directory = probe_emit("cuda", 32);
    if (test_run("ls '%s'/bin/*.ptx", directory).status != 0) return test_missing("NVRTC");
    without_nvrtc = argc > 1 && strcmp(argv[1], "ptx") == 0;
    if (without_nvrtc) setenv("EKGEN_NVRTC", "", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

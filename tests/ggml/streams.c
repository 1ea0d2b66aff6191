/* The adapter on "cuda", against tests/runtime/mock_cuda.c: where its launches go, and what it waits for. */
#include "tests/ggml/world.h"
#include "tests/runtime/mock_cuda.h"
#include "tests/support/cuda.h"

#include <ggml-alloc.h>
#include <ggml-backend.h>

enum { DEVICE_ADDRESS = 0x7000000 };

static ekrt_bundle *bundle;
static ekrt_device *device;
static ekggml *adapter;
static int gpu;

static tensor *product(world *w, int64_t columns) {
    tensor *matrix = ggml_new_tensor_2d(w->context, GGML_TYPE_Q4_0, 256, 8);
    return ggml_mul_mat(w->context, matrix, ggml_new_tensor_3d(w->context, GGML_TYPE_F32, 256, columns, 2));
}

static void launches_go_to_the_callers_stream_and_tensors(void **state) {
    (void)state;
    cuda_stream stream = NULL;
    assert_int_equal(CUDA(cuStreamCreate, &stream, EK_CU_STREAM_NON_BLOCKING), EKRT_OK);
    world w = world_create(FOR_ADAPTER);
    tensor *one = product(&w, 1), *three = product(&w, 3);
    world_move(&w, (uintptr_t)ggml_get_mem_buffer(w.context), DEVICE_ADDRESS);
    const ekrt_status status = ekggml_compute(adapter, one, stream);
    if (status == EKRT_UNAVAILABLE) test_skip_missing("NVRTC");
    assert_int_equal(status, EKRT_OK);
    assert_int_equal(ekggml_compute(adapter, three, stream), EKRT_OK);

    assert_int_equal(mock_cuda.launch_count, 4);
    for (int i = 0; i < 4; i++) {
        const mock_launch *launch = &mock_cuda.launches[i];
        const tensor *node = i < 2 ? one : three, *x = node->src[1];
        assert_ptr_equal(launch->stream, stream);
        assert_contains(launch->kernel, "mul_mv_q4_0");
        test_check_contains(launch->kernel, "_c4", node == three, __FILE__, __LINE__);
        assert_int_equal(launch->pointers[0], (uintptr_t)node->src[0]->data);
        assert_int_equal(launch->pointers[2], (uintptr_t)x->data + i % 2 * x->nb[2]);
    }

    /* So a node that has run once may be captured in a graph. */
    const int slow_calls = mock_cuda.slow_calls;
    assert_int_equal(ekggml_compute(adapter, three, stream), EKRT_OK);
    assert_int_equal(mock_cuda.slow_calls, slow_calls);
    assert_int_equal(CUDA(cuStreamSynchronize, stream), EKRT_OK);
    assert_int_equal(CUDA(cuStreamDestroy_v2, stream), EKRT_OK);
    ggml_free(w.context);
}

static void host_memory_is_refused(void **state) {
    (void)state;
    world w = world_create(FOR_ADAPTER);
    assert_false(ekggml_supports(adapter, product(&w, 1)));
    assert_string_equal(ekggml_error(adapter), "matrix is in host memory");

    ggml_set_no_alloc(w.context, true);
    tensor *node = product(&w, 1);
    assert_true(ekggml_supports(adapter, node));
    ggml_backend_buffer_t buffer =
        ggml_backend_alloc_ctx_tensors_from_buft(w.context, ggml_backend_cpu_buffer_type());
    assert_false(ekggml_supports(adapter, node));
    assert_string_equal(ekggml_error(adapter),
                        "matrix is in a CPU buffer, which kernels for cuda cannot use");
    ggml_backend_buffer_free(buffer);
    ggml_free(w.context);
}

static int set_up(void **state) {
    (void)state;
    cuda_context context = NULL;
    const ekrt_cuda_handles handles = {.size = sizeof handles};
    bundle = open_test_bundle("cuda", false);
    assert_int_equal(ekrt_cuda_load(), EKRT_OK);
    assert_int_equal(CUDA(cuDeviceGet, &gpu, 0), EKRT_OK);
    assert_int_equal(CUDA(cuDevicePrimaryCtxRetain, &context, gpu), EKRT_OK);
    assert_int_equal(CUDA(cuCtxPushCurrent_v2, context), EKRT_OK);
    assert_int_equal(ekrt_device_adopt_cuda(&handles, &device), EKRT_OK);
    adapter = ekggml_create(device, bundle);
    return adapter == NULL;
}

static int tear_down(void **state) {
    (void)state;
    cuda_context context = NULL;
    ekggml_destroy(adapter);
    ekrt_device_close(device);
    ekrt_bundle_close(bundle);
    ekrt_cuda.cuCtxPopCurrent_v2(&context);
    ekrt_cuda.cuDevicePrimaryCtxRelease_v2(gpu);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(launches_go_to_the_callers_stream_and_tensors),
                                       cmocka_unit_test(host_memory_is_refused)};
    const int failures = cmocka_run_group_tests(tests, set_up, tear_down);
    return failures || mock_cuda.live || mock_cuda.context_depth || mock_cuda.misuses;
}

/* The adapter's results against those of ggml's CPU code. The argument is "c" for host tensors, or "cuda"
 * for tensors on a GPU and a stream of the test's own. A second one is a pattern for the cases' names. */
#include "tests/ggml/world.h"
#include "tests/support/cuda.h"

#include <stdio.h>
#include <string.h>

/* ggml rounds queries to the companion type of the keys, and some sums to f16. Widened, it does neither. */
static const double GGML_TOLERANCE = 2e-2, WIDENED_TOLERANCE = 1e-5;

static const char *target;
static ekrt_bundle *bundle;
static ekrt_device *device;
static ekggml *adapter;
static cuda_stream stream;

#define assert_cuda(...) assert_int_equal(CUDA(__VA_ARGS__), EKRT_OK)

static void compute(tensor *node) {
    if (!ekggml_supports(adapter, node) || ekggml_compute(adapter, node, stream) != EKRT_OK)
        fail_msg("%s", ekggml_error(adapter));
}

static tensor *owner_of(tensor *t) {
    return t->view_src ? t->view_src : t;
}

/* Only the stream orders the copies and the kernels. */
static void compute_on_gpu(world *w, tensor *node) {
    void *memory = ggml_get_mem_buffer(w->context), *result = owner_of(node)->data;
    const size_t bytes = ggml_used_mem(w->context);
    cuda_address copy = 0;
    assert_cuda(cuMemAlloc_v2, &copy, bytes);
    assert_cuda(cuMemcpyHtoDAsync_v2, copy, memory, bytes, stream);
    world_move(w, (uintptr_t)memory, copy);
    compute(node);
    assert_cuda(cuMemcpyDtoHAsync_v2, result, (uintptr_t)owner_of(node)->data, ggml_nbytes(owner_of(node)),
                stream);
    assert_cuda(cuStreamSynchronize, stream);
    world_move(w, copy, (uintptr_t)memory);
    assert_cuda(cuMemFree_v2, copy);
}

static void compare_with_ggml(const graph_case *c, tensor *found, world_kind kind, double tolerance) {
    world w = world_create(kind);
    tensor *expected = c->build(&w);
    world_compute(&w, expected);
    if (found->op == GGML_OP_SET_ROWS) {
        assert_memory_equal(owner_of(found)->data, owner_of(expected)->data, ggml_nbytes(owner_of(found)));
    } else {
        const double error = relative_error(found, expected);
        print_message("%.1e from ggml%s\n", error, kind == FOR_GGML ? "" : ", widened");
        assert_true(error <= tolerance);
    }
    ggml_free(w.context);
}

static void agrees_with_ggml(void **state) {
    const graph_case *c = *state;
    world w = world_create(FOR_ADAPTER);
    tensor *node = c->build(&w);
    if (!node->view_src) ggml_set_f32(node, 1e30F);
    if (stream)
        compute_on_gpu(&w, node);
    else
        compute(node);
    compare_with_ggml(c, node, FOR_GGML, GGML_TOLERANCE);
    if (node->op != GGML_OP_SET_ROWS) compare_with_ggml(c, node, FOR_GGML_WIDENED, WIDENED_TOLERANCE);
    ggml_free(w.context);
}

static int set_up(void **state) {
    (void)state;
    ggml_cpu_init();
    bundle = open_test_bundle(target, true);
    if (strcmp(target, "cuda") == 0) {
        ekrt_cuda_handles handles = {.size = sizeof handles};
        cuda_context context = NULL;
        int gpu = 0;
        assert_cuda(cuDeviceGet, &gpu, 0);
        assert_cuda(cuDevicePrimaryCtxRetain, &context, gpu);
        assert_cuda(cuCtxPushCurrent_v2, context);
        assert_cuda(cuStreamCreate, &stream, EK_CU_STREAM_NON_BLOCKING);
        assert_int_equal(ekrt_device_adopt_cuda(&handles, &device), EKRT_OK);
    } else {
        assert_int_equal(ekrt_device_open(target, NULL, &device), EKRT_OK);
    }
    adapter = ekggml_create(device, bundle);
    return adapter == NULL;
}

static int tear_down(void **state) {
    (void)state;
    ekggml_destroy(adapter);
    ekrt_device_close(device);
    ekrt_bundle_close(bundle);
    return 0;
}

int main(int argc, char **argv) {
    target = argc > 1 ? argv[1] : "c";
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    uint32_t devices = 0;
    if (ekrt_device_count(target, &devices) != EKRT_OK || !devices) {
        fprintf(stderr, "skipped: there is no %s device\n", target);
        return TEST_SKIPPED;
    }
    struct CMUnitTest tests[STOCK_CASES + FORK_CASES];
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        const graph_case *c = i < STOCK_CASES ? &stock_cases[i] : &fork_cases[i - STOCK_CASES];
        tests[i] =
            (struct CMUnitTest){.name = c->name, .test_func = agrees_with_ggml, .initial_state = (void *)c};
    }
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

/* Which variant of a fast instance a CUDA device gets, and which launches start early, against mock_cuda.c.
 * With the argument "ptx" the runtime is denied NVRTC, and must use the bundle's PTX. */
#include "tests/runtime/common.h"
#include "tests/runtime/mock_cuda.h"

#include <stdlib.h>
#include <string.h>

static const char *directory;
static bool without_nvrtc;

static ekrt_bundle *bundle;
static ekrt_device *device;
static ekrt_buffer *memory;
static ekrt_call *call;
static ekrt_choice choice = {.size = sizeof choice};
static test_request r;

enum { VIEW_BYTES = 4096 };

static void open_device(int major) {
    static const char *const buffers[] = {"a", "b", "scales", "out"};
    mock_cuda = (mock_state){.major = major};
    assert_ok(ekrt_bundle_open(directory, &bundle));
    assert_ok(ekrt_device_open("cuda", NULL, &device));
    assert_ok(ekrt_buffer_create(device, COUNT_OF(buffers) * VIEW_BYTES, &memory));
    request_start(&r, "products");
    request_set(&r, ekrt_int("n", 3));
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        request_set(&r, ekrt_view(buffers[i], memory, i * VIEW_BYTES));
}

static int tear_down(void **state) {
    (void)state;
    ekrt_call_destroy(call);
    ekrt_buffer_destroy(memory);
    ekrt_device_close(device);
    ekrt_bundle_close(bundle);
    call = NULL, memory = NULL, device = NULL, bundle = NULL;
    return mock_cuda.live || mock_cuda.context_depth || mock_cuda.misuses;
}

static void run(void) {
    assert_ok(ekrt_prepare(device, bundle, &r.request, &choice, &call));
    assert_ok(ekrt_launch(call, NULL));
    assert_int_equal(mock_cuda.launch_count, 2);
}

static void a_kernel_that_awaits_starts_early_if_it_was_built_to(void **state) {
    (void)state;
    open_device(9);
    run();
    const mock_launch *pack = &mock_cuda.launches[0], *sum = &mock_cuda.launches[1];
    assert_string_equal(choice.variant, "matrix");
    assert_string_equal(sum->kernel, "products_sum_matrix");
    assert_int_equal(sum->built_for, without_nvrtc ? 75 : 90);
    assert_false(pack->starts_early);
    assert_int_equal(sum->starts_early, !without_nvrtc);
    assert_memory_equal(sum->grid, ((unsigned[]){1, 1, 1}), sizeof sum->grid);
    assert_memory_equal(sum->lanes, ((unsigned[]){32, 1, 1}), sizeof sum->lanes);
    assert_true(sum->shared_bytes == 2048 && sum->stream == pack->stream);

    double microseconds = 0;
    mock_cuda.early_launches = 0;
    assert_ok(ekrt_time(&call, 1, &microseconds, 1));
    assert_int_equal(mock_cuda.early_launches > 0, !without_nvrtc);
}

static void sm_80_has_matrices_but_launches_in_order(void **state) {
    (void)state;
    open_device(8);
    run();
    assert_string_equal(choice.variant, "matrix");
    assert_int_equal(mock_cuda.early_launches, 0);
}

static void sm_75_has_matrices(void **state) {
    (void)state;
    open_device(7);
    run();
    assert_string_equal(choice.variant, "matrix");
}

static void an_older_device_gets_exact_kernels_or_an_error(void **state) {
    (void)state;
    open_device(6);
    r.request.policy = EKRT_LOCKED;
    assert_refused(ekrt_prepare(device, bundle, &r.request, NULL, &call), EKRT_UNSUPPORTED,
                   "variant matrix: it needs matrices");
    r.request.policy = EKRT_CAPABILITY_AWARE;
    run();
    assert_string_equal(choice.variant, "sm");
    assert_contains(choice.reason, "it needs matrices");
    assert_string_equal(mock_cuda.launches[1].kernel, "products_sum");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_kernel_that_awaits_starts_early_if_it_was_built_to, tear_down),
        cmocka_unit_test_teardown(sm_80_has_matrices_but_launches_in_order, tear_down),
        cmocka_unit_test_teardown(sm_75_has_matrices, tear_down),
        cmocka_unit_test_teardown(an_older_device_gets_exact_kernels_or_an_error, tear_down),
    };
    setenv("EKGEN_CACHE", test_directory(), 1);
    const char *parent = test_directory();
    test_expect(0, "ekgen emit --target cuda -o '%s' \"$ROOT/tests/operators/kernels/matrices.c\"", parent);
    directory = path_join(test_memory(), parent, "cuda");
    if (test_run("ls '%s'/bin/*.ptx", directory).status != 0) return test_missing("NVRTC");
    without_nvrtc = argc > 1 && strcmp(argv[1], "ptx") == 0;
    if (without_nvrtc) setenv("EKGEN_NVRTC", "", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

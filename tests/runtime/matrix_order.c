/* The search for a device's matrix order. No software device has matrices, so the CPU stands in: it runs the
 * real probe, and one lane's verdict is spoilt unless the order is the one that the test has in mind. */
#include "runtime/backend.h"
#include "tests/runtime/common.h"

static const char *directory;
static ekrt_backend stand_in;
static uint32_t true_order;
static int launches;
static bool launches_fail;

static ekrt_bundle *bundle;
static ekrt_device *device;
static ekrt_buffer *memory;
static test_request r;

static ekrt_status launch(ekrt_call *call, void *stream) {
    launches++;
    if (launches_fail) return EKRT_FAIL(EKRT_DEVICE_ERROR, "injected fault");
    EKRT_TRY(ekrt_c_backend.launch(call, stream));
    uint32_t *verdicts = ekrt_pointer(ekrt_range_address(&call->dispatches[0].ranges[0]));
    if (call->dispatches[0].key.matrix_order != true_order) verdicts[31] = 0;
    return EKRT_OK;
}

/* The bundle's one instance is both its probe and what the tests ask for. */
static int set_up(void **state) {
    (void)state;
    const ekrt_device_options options = {.size = sizeof options, .threads = 1};
    assert_ok(ekrt_bundle_open(directory, &bundle));
    assert_ok(ekrt_device_open("c", &options, &device));
    assert_ok(ekrt_buffer_create(device, sizeof(uint32_t[32]), &memory));
    bundle->probe = bundle->instances;
    ((manifest_variant *)bundle->probe->variants)->features |= MANIFEST_MATRICES;
    stand_in = ekrt_c_backend;
    stand_in.launch = launch;
    device->backend = &stand_in;
    device->features |= MANIFEST_MATRICES;
    device->needs_probe = true;
    device->matrix_order = MANIFEST_USUAL_MATRIX_ORDER;
    launches = 0;
    launches_fail = false;
    request_start(&r, bundle->probe->name);
    request_set(&r, ekrt_view("right", memory, 0));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    ekrt_buffer_destroy(memory);
    ekrt_device_close(device);
    ekrt_bundle_close(bundle);
    return 0;
}

/* `order` receives the one that the call would run with. */
static ekrt_status prepare(uint32_t *order) {
    ekrt_call *call = NULL;
    EKRT_TRY(ekrt_prepare(device, bundle, &r.request, NULL, &call));
    *order = call->dispatches[0].key.matrix_order;
    ekrt_call_destroy(call);
    return EKRT_OK;
}

static void the_usual_order_takes_one_launch_on_each_device(void **state) {
    (void)state;
    true_order = 0x76325410;
    assert_ok(ekrt_query(device, bundle, &r.request, NULL, NULL));
    assert_int_equal(launches, 0);
    for (int again = 0; again < 2; again++) {
        uint32_t order = 0;
        assert_ok(prepare(&order));
        assert_int_equal(order, true_order);
        assert_int_equal(launches, 1);
    }
}

static void other_orders_are_found(void **state) {
    (void)state;
    static const uint32_t orders[] = {0x76543210, 0x54761032, 0x32107654, 0x10325476,
                                      0x54107632, 0x32761054, 0x10543276};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        uint32_t order = 0;
        true_order = orders[i];
        device->needs_probe = true;
        assert_ok(prepare(&order));
        assert_int_equal(order, true_order);
    }
}

static void an_unknown_order_rules_the_variant_out(void **state) {
    (void)state;
    uint32_t order = 0;
    true_order = 0x01234567;
    assert_refused(prepare(&order), EKRT_UNSUPPORTED, "over its lanes in an unknown way");
    assert_refused(ekrt_query(device, bundle, &r.request, NULL, NULL), EKRT_UNSUPPORTED, "in an unknown way");
    assert_refused(prepare(&order), EKRT_UNSUPPORTED, "in an unknown way");
    assert_int_equal(launches, 8);
}

static void a_device_without_orders_is_probed_once(void **state) {
    (void)state;
    uint32_t order = 0;
    true_order = MANIFEST_USUAL_MATRIX_ORDER;
    device->matrix_order = 0;
    assert_refused(prepare(&order), EKRT_UNSUPPORTED, "flushes subnormal ones");
    assert_int_equal(launches, 1);
}

static void shared_products_need_kernels_that_have_them(void **state) {
    (void)state;
    uint32_t order = 0;
    device->info.shared_products = true;
    assert_refused(prepare(&order), EKRT_UNSUPPORTED, "only from shared memory");
    assert_int_equal(launches, 0);
}

static void a_probe_that_could_not_run_is_tried_again(void **state) {
    (void)state;
    uint32_t order = 0;
    true_order = 0x76543210;
    launches_fail = true;
    assert_refused(prepare(&order), EKRT_DEVICE_ERROR, "injected fault");
    launches_fail = false;
    bundle->probe = NULL;
    assert_refused(prepare(&order), EKRT_BAD_BUNDLE, "but no probe");
    bundle->probe = bundle->instances;
    assert_ok(prepare(&order));
    assert_int_equal(order, true_order);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_usual_order_takes_one_launch_on_each_device),
        TEST(other_orders_are_found),
        TEST(an_unknown_order_rules_the_variant_out),
        TEST(a_device_without_orders_is_probed_once),
        TEST(shared_products_need_kernels_that_have_them),
        TEST(a_probe_that_could_not_run_is_tried_again),
    };
    const char *parent = test_directory();
    /* Outside the library, it is an operator like any other. */
    test_expect(0, "cd '%s' && cp \"$ROOT/dsl/prelude/probe.c\" . && ekgen emit --target c -o . probe.c",
                parent);
    directory = path_join(test_memory(), parent, "c");
    return cmocka_run_group_tests(tests, NULL, NULL);
}

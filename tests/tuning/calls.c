/* What tuned values do to calls, and when they are passed over. */
#include "runtime/backend.h"
#include "tests/runtime/common.h"

#include <string.h>

enum { LARGEST = 2000, UNTUNED_GROUPS = 4 };

static ekrt_bundle *bundle;
static ekrt_device *device;
static ekrt_buffer *x, *y;
static test_request r;
static ekrt_choice choice;

static int open_bundle(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_expect(0, "ekgen emit --target c -o %s --config \"$ROOT/tests/tuning/kernels/triple.json\"",
                directory);
    return ekrt_bundle_open(path_join(test_memory(), directory, "c"), &bundle);
}

static int close_bundle(void **state) {
    (void)state;
    ekrt_bundle_close(bundle);
    return 0;
}

static int close_device(void **state) {
    (void)state;
    ekrt_buffer_destroy(x);
    ekrt_buffer_destroy(y);
    ekrt_device_close(device);
    return 0;
}

/* Single quotes stand for double ones, and @ for the instance's variant. */
static void open_with(const char *entries) {
    text json = {.memory = test_memory()};
    text_add(&json, "{\"schema\": 1, \"name\": \"a\", \"target\": \"c\", \"tuned\": [");
    for (const char *c = entries; *c; c++)
        if (*c == '@')
            text_printf(&json, "\"variant\": \"%s\"", bundle->instances[0].variants[0].name);
        else
            text_append(&json, *c == '\'' ? "\"" : c, 1);
    text_add(&json, "]}");
    const ekrt_device_options options = {
        .size = sizeof options, .threads = 1, .profile = test_write(test_directory(), "a.json", json.chars)};
    assert_ok(ekrt_device_open("c", &options, &device));
    assert_ok(ekrt_buffer_create(device, 4 * LARGEST, &x));
    assert_ok(ekrt_buffer_create(device, 4 * LARGEST, &y));
    request_start(&r, "triple");
    request_set(&r, ekrt_view("x", x, 0));
    request_set(&r, ekrt_view("y", y, 0));
}

/* Runs the request, checks its result, and gives the size of its grid. */
static uint32_t groups_at(int64_t n) {
    float values[LARGEST] = {0};
    assert_ok(ekrt_buffer_write(y, 0, values, sizeof values));
    values[n - 1] = 2;
    assert_ok(ekrt_buffer_write(x, 0, values, sizeof values));
    request_set(&r, ekrt_int("n", n));
    choice = (ekrt_choice){.size = sizeof choice};
    ekrt_call *call = NULL;
    assert_ok(ekrt_prepare(device, bundle, &r.request, &choice, &call));
    assert_ok(ekrt_launch(call, NULL));
    assert_ok(ekrt_buffer_read(y, 0, values, sizeof values));
    assert_true(values[n - 1] == 6);
    const uint32_t groups = call->dispatches[0].grid[0];
    ekrt_call_destroy(call);
    return groups;
}

#define TWO_RANGES                                                                                           \
    "{'operator': 'triple', 'shape': {'boost': 1}, 'size': 'n', 'ranges': ["                                 \
    "{'from': 10, @, 'values': {'groups': 2}}, {'from': 1000, @, 'values': {'groups': 50}}]}"

static void a_range_takes_over_at_its_size(void **state) {
    (void)state;
    open_with(TWO_RANGES);
    assert_int_equal(groups_at(9), UNTUNED_GROUPS);
    assert_false(choice.tuned);
    assert_int_equal(groups_at(10), 2);
    assert_int_equal(groups_at(999), 2);
    assert_int_equal(groups_at(1000), 50);
    assert_true(choice.tuned);
    assert_string_equal(choice.reason, "");
}

static void the_scratch_of_one_size_serves_the_others(void **state) {
    (void)state;
    open_with(TWO_RANGES);
    groups_at(10);
    assert_int_equal(choice.scratch_bytes, 16 * 50);
    assert_ok(ekrt_buffer_create(device, 16 * UNTUNED_GROUPS, &r.request.scratch));
    assert_int_equal(groups_at(1000), UNTUNED_GROUPS);
    assert_contains(choice.reason, "scratch needs 800 bytes");
    ekrt_buffer_destroy(r.request.scratch);
}

static void other_shapes_and_the_callers_tuning_are_left_alone(void **state) {
    (void)state;
    open_with(TWO_RANGES);
    request_set(&r, ekrt_int("boost", 2));
    assert_int_equal(groups_at(1000), 2 * UNTUNED_GROUPS);
    request_set(&r, ekrt_int("boost", 1));
    assert_int_equal(groups_at(1000), 50);
    request_set(&r, ekrt_tuning("lanes", 4));
    assert_int_equal(groups_at(1000), UNTUNED_GROUPS);
}

static void the_first_entry_that_applies_is_taken(void **state) {
    (void)state;
    open_with(
        "{'operator': 'other', 'ranges': [{'from': 0, @, 'values': {'groups': 11}}]},"
        "{'operator': 'triple', 'constants': {'a': 'b'}, 'ranges': [{'from': 0, @}]},"
        "{'operator': 'triple', 'options': {'style': '2'},"
        " 'ranges': [{'from': 0, @, 'values': {'groups': 12}}]},"
        "{'operator': 'triple', 'plan': {'groups': 8, 'gone': 1},"
        " 'ranges': [{'from': 0, @, 'values': {'groups': 14}}]},"
        "{'operator': 'triple', 'compute_units': 2, 'ranges': [{'from': 0, @}]},"
        "{'operator': 'triple', 'compute_units': 1, 'ranges': [{'from': 0, @, 'values': {'groups': 13}}]},"
        "{'operator': 'triple', 'ranges': [{'from': 0, @}]}");
    assert_int_equal(groups_at(5), 13);
    request_set(&r, ekrt_int("boost", 2));
    assert_int_equal(groups_at(5), 14);
    r.request.instance = "triple_style2";
    assert_int_equal(groups_at(5), 12);
}

static void an_instance_with_other_options_stands_in_unless_a_variant_is_pinned(void **state) {
    (void)state;
    open_with("{'operator': 'triple', 'ranges': ["
              "{'from': 0, @, 'options': {'style': '9'}, 'values': {'groups': 5}},"
              "{'from': 0, @, 'options': {'style': '2'}, 'values': {'groups': 6}},"
              "{'from': 0, @, 'values': {'groups': 7}}]}");
    assert_int_equal(groups_at(5), 6);
    assert_string_equal(choice.instance, "triple_style2");
    r.request.policy = EKRT_LOCKED;
    assert_int_equal(groups_at(5), 7);
    assert_string_equal(choice.instance, "triple");
}

static void tuning_that_no_longer_fits_is_passed_over_with_the_reason(void **state) {
    (void)state;
    open_with("{'operator': 'triple', 'size': 'n', 'ranges': [{'from': 1, 'variant': 'gone'},"
              "{'from': 2, @, 'values': {'folds': 2}}, {'from': 3, @, 'values': {'groups': 101}}]}");
    static const char *const reasons[] = {"no variant \"gone\"", "no tunable value \"folds\"", "101 groups"};
    for (int n = 1; n <= 3; n++) {
        assert_int_equal(groups_at(n), UNTUNED_GROUPS);
        assert_false(choice.tuned);
        assert_contains(choice.reason, reasons[n - 1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_range_takes_over_at_its_size, close_device),
        cmocka_unit_test_teardown(the_scratch_of_one_size_serves_the_others, close_device),
        cmocka_unit_test_teardown(other_shapes_and_the_callers_tuning_are_left_alone, close_device),
        cmocka_unit_test_teardown(the_first_entry_that_applies_is_taken, close_device),
        cmocka_unit_test_teardown(an_instance_with_other_options_stands_in_unless_a_variant_is_pinned,
                                  close_device),
        cmocka_unit_test_teardown(tuning_that_no_longer_fits_is_passed_over_with_the_reason, close_device),
    };
    return cmocka_run_group_tests(tests, open_bundle, close_bundle);
}

/* Which requests are refused and which variant runs. A query touches no driver, so the device is made up. */
#include "runtime/backend.h"
#include "tests/runtime/common.h"

static ekrt_bundle *bundle;
static ekrt_device device;
static ekrt_buffer large, other;
static test_request r;
static ekrt_choice choice;
static uint64_t extents[COUNT_OF(r.arguments)];

/* The least that Vulkan promises, and a request that it can run. */
static int set_up(void **state) {
    (void)state;
    device = (ekrt_device){.backend = &ekrt_vulkan_backend,
                           .info = {.max_lanes = 128,
                                    .max_shared_bytes = 16384,
                                    .max_groups = {65535, 65535, 65535},
                                    .max_binding_bytes = 1 << 27},
                           .max_bindings = 8,
                           .max_push_bytes = 128,
                           .binding_alignment = 256};
    large = (ekrt_buffer){.device = &device, .handle = 1 << 20, .bytes = 4096, .capacity = 4096};
    other = (ekrt_buffer){.device = &device, .handle = large.handle + 16, .bytes = 4096, .capacity = 4096};
    request_start(&r, "blend_coded");
    request_set(&r, ekrt_int("n", 64));
    request_set(&r, ekrt_float("gain", 1.5F));
    request_set(&r, ekrt_view("x", NULL, 0));
    request_set(&r, ekrt_view("y", NULL, 0));
    return ekrt_bundle_open(test_source("tests/runtime/sample"), &bundle);
}

static int tear_down(void **state) {
    (void)state;
    ekrt_bundle_close(bundle);
    return 0;
}

static ekrt_status query(void) {
    choice = (ekrt_choice){.size = sizeof choice};
    return ekrt_query(&device, bundle, &r.request, &choice, extents);
}

/* With one argument changed or added for this query only. */
static ekrt_status query_with(ekrt_argument argument) {
    const test_request saved = r;
    request_set(&r, argument);
    const ekrt_status status = query();
    r = saved;
    return status;
}

static void give_subgroups(void) {
    device.features = MANIFEST_SUBGROUPS | MANIFEST_STORAGE_16BIT;
    device.subgroup_sizes = 16 + 32;
    device.max_subgroups = 3;
    device.info.max_shared_bytes = 49152;
    request_set(&r, ekrt_view("y", &large, 0));
}

/* ---- Arguments */

static void reports_extents_and_scratch(void **state) {
    (void)state;
    request_set(&r, ekrt_int("stride", 12));
    request_set(&r, ekrt_view("codes", &large, 96));
    assert_ok(query());
    const uint64_t expected[] = {0, 0, 64 * 12, 64 * 4, 0, 4000};
    assert_memory_equal(extents, expected, sizeof expected);
    assert_true(choice.scratch_bytes == 256 && choice.launches == 1);
    assert_ok(query_with(ekrt_int("n", 0)));
    assert_int_equal(choice.launches, 0);
}

static void refuses_wrong_arguments(void **state) {
    (void)state;
    assert_refused(query_with(ekrt_int("m", 1)), EKRT_BAD_ARGUMENT,
                   "blend_coded: there is no argument \"m\"; it takes n, stride, gain");
    assert_refused(query_with(ekrt_int("gain", 1)), EKRT_BAD_ARGUMENT, "gain must be a float");
    assert_refused(query_with(ekrt_float("n", 1)), EKRT_BAD_ARGUMENT, "n must be an integer");
    assert_refused(query_with(ekrt_int("x", 1)), EKRT_BAD_ARGUMENT, "x must be a buffer");
    assert_refused(query_with(ekrt_tuning("lames", 1)), EKRT_BAD_ARGUMENT, "no tunable value \"lames\"");
    r.arguments[r.request.argument_count++] = ekrt_int("n", 64);
    assert_refused(query(), EKRT_BAD_ARGUMENT, "n is given twice");
    r.arguments[4].name = NULL;
    assert_refused(query(), EKRT_BAD_ARGUMENT, "an argument has no name");
    r.request.argument_count = 3;
    assert_refused(query(), EKRT_BAD_ARGUMENT, "y is missing");
    r.request.instance = "blend";
    assert_refused(query(), EKRT_BAD_ARGUMENT, "has no instance \"blend\"");
    device.backend = &ekrt_c_backend;
    assert_refused(query(), EKRT_BAD_ARGUMENT, "is a bundle for vulkan, but the device is for c");
}

static void checks_the_sizes_of_structs(void **state) {
    (void)state;
    struct {
        ekrt_request request;
        uint64_t added;
    } later = {r.request, 0};
    later.request.size = sizeof later;
    assert_ok(ekrt_query(&device, bundle, &later.request, NULL, NULL));
    later.added = 1;
    assert_refused(ekrt_query(&device, bundle, &later.request, NULL, NULL), EKRT_UNSUPPORTED, "sets a field");
    ekrt_choice unsized = {0};
    assert_refused(ekrt_query(&device, bundle, &r.request, &unsized, NULL), EKRT_BAD_ARGUMENT,
                   "ekrt_choice.size");
    r.request.size = 0;
    assert_refused(query(), EKRT_BAD_ARGUMENT, "set it to sizeof(ekrt_request)");
}

/* ---- Limits */

static void refuses_by_requirement_and_poison(void **state) {
    (void)state;
    assert_refused(query_with(ekrt_int("n", -3)), EKRT_UNSUPPORTED, "n is -3 at gain 1.5, not 0 or more");
    assert_refused(query_with(ekrt_int("stride", INT64_MAX)), EKRT_UNSUPPORTED,
                   "the extent of x cannot be computed: 64 * 9223372036854775807 has no value");
    assert_refused(query_with(ekrt_int("stride", -4)), EKRT_UNSUPPORTED, "the extent of x is -256");
    assert_refused(query_with(ekrt_tuning("lanes", 0)), EKRT_UNSUPPORTED,
                   "the grid's x of blend_plain cannot be computed: 64 / 0");
}

static void names_the_kernel_the_limit_and_the_value(void **state) {
    (void)state;
    static const struct {
        const char *key;
        int64_t accepted, refused;
        const char *message;
    } limits[] = {
        {"rows", 65535, 65536, "the grid's y of blend_plain is 65536, but must be at most 65535"},
        {"rows", 0, -1, "the grid's y of blend_plain is -1, but must be at least 0"},
        {"lanes", 128, 129, "the number of lanes of blend_plain is 129, but must be at most 128"},
        {"shared", 16384, 16385, "in bytes of blend_plain is 16385, but must be at most 16384"},
        {"count", UINT32_MAX, INT64_C(1) << 32,
         "count of blend_plain is 4294967296, but must be at most 4294967295"},
        {"count", 0, -1, "count of blend_plain is -1, but must be at least 0"},
        {"bias", INT32_MIN, INT32_MIN - INT64_C(1), "bias of blend_plain is -2147483649"},
        {"bias", INT32_MAX, INT64_C(1) << 31, "bias of blend_plain is 2147483648"},
        {"fold", 0, -1, "fold of blend_plain is -1"},
        {"start", 1024, 1025, "the offset into x of blend_plain is 1025, but must be at most 1024"},
    };
    request_set(&r, ekrt_int("n", 256));
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        assert_ok(query_with(ekrt_tuning(limits[i].key, limits[i].accepted)));
        assert_refused(query_with(ekrt_tuning(limits[i].key, limits[i].refused)), EKRT_UNSUPPORTED,
                       limits[i].message);
    }
    assert_refused(query_with(ekrt_int("n", 64 * 65537)), EKRT_UNSUPPORTED,
                   "the grid's x of blend_plain is 65537");
    device.max_push_bytes = 12;
    assert_refused(query(), EKRT_UNSUPPORTED, "the push block in bytes of blend_plain is 16");
    device.max_bindings = 4;
    assert_refused(query(), EKRT_UNSUPPORTED,
                   "the number of bindings of blend_plain is 6, but must be at most 4");
}

static void limits_bindings_and_offsets(void **state) {
    (void)state;
    request_set(&r, ekrt_int("stride", 1 << 21));
    assert_ok(query_with(ekrt_view("x", NULL, 256)));
    assert_refused(
        query_with(ekrt_view("x", NULL, 260)), EKRT_UNSUPPORTED,
        "blend_plain binds 134217732 bytes of x, but the device's binding range is at most 134217728");
    device.info.max_binding_bytes = UINT32_MAX;
    assert_ok(query_with(ekrt_int("stride", (1 << 26) - 8)));
    assert_refused(
        query_with(ekrt_int("stride", 1 << 26)), EKRT_UNSUPPORTED,
        "blend_plain addresses 4294967296 bytes of x, but 32-bit offsets reach at most 4294966784");
}

/* ---- Buffers */

static void checks_lengths_and_alignment(void **state) {
    (void)state;
    assert_ok(query_with(ekrt_view("x", &large, 3840)));
    assert_refused(query_with(ekrt_view("x", &large, 3844)), EKRT_BAD_ARGUMENT,
                   "x needs 256 bytes from offset 3844, but its buffer has 4096");
    assert_refused(query_with(ekrt_view("x", &large, UINT64_MAX - 3)), EKRT_BAD_ARGUMENT,
                   "x needs 256 bytes");
    assert_ok(query_with(ekrt_view("codes", &large, 18)));
    assert_refused(query_with(ekrt_view("x", &large, 18)), EKRT_BAD_ARGUMENT, "x must be aligned to 4 bytes");
    assert_refused(query_with(ekrt_tuning("params_bytes", 128)), EKRT_BAD_ARGUMENT,
                   "params needs 128 bytes, but the default parameters of coded have 64");

    other.bytes = other.capacity = 14;
    assert_refused(query_with(ekrt_view("codes", &other, 0)), EKRT_UNSUPPORTED,
                   "accesses whole words, so the buffer of codes needs 16 bytes, not 14");
    other.capacity = 16;
    assert_ok(query_with(ekrt_view("codes", &other, 0)));

    ekrt_device second = device;
    large.device = &second;
    assert_refused(query_with(ekrt_view("x", &large, 0)), EKRT_BAD_ARGUMENT, "belongs to another device");
    large.device = &device;
    device.binding_alignment = 0;
    large.handle += 2;
    assert_ok(query_with(ekrt_view("x", &large, 2)));
    assert_refused(query_with(ekrt_view("x", &large, 0)), EKRT_BAD_ARGUMENT, "x must be aligned to 4 bytes");
}

static void refuses_overlap_with_what_is_written(void **state) {
    (void)state;
    request_set(&r, ekrt_view("x", &large, 256));
    assert_ok(query_with(ekrt_view("codes", &large, 0)));
    assert_ok(query_with(ekrt_view("y", &large, 0)));
    assert_ok(query_with(ekrt_view("y", &large, 512)));
    for (uint64_t offset = 4; offset < 512; offset += 252)
        assert_refused(query_with(ekrt_view("y", &large, offset)), EKRT_BAD_ARGUMENT,
                       "y is written, so it must not overlap x");

    /* Handles that are not addresses overlap only if they are equal. */
    assert_ok(query_with(ekrt_view("y", &other, 256)));
    device.binding_alignment = 0;
    assert_refused(query_with(ekrt_view("y", &other, 0)), EKRT_BAD_ARGUMENT, "must not overlap");
    assert_ok(query_with(ekrt_view("y", &other, 496)));
}

static void checks_the_caller_s_scratch(void **state) {
    (void)state;
    r.request.scratch = &large;
    r.request.scratch_offset = 3840;
    assert_ok(query());
    assert_refused(query_with(ekrt_int("n", 128)), EKRT_BAD_ARGUMENT,
                   "scratch needs 512 bytes from offset 3840");
    assert_refused(query_with(ekrt_view("x", &large, 3600)), EKRT_BAD_ARGUMENT,
                   "scratch is written, so it must not overlap x");
    r.request.scratch_offset = 8;
    assert_refused(query(), EKRT_BAD_ARGUMENT, "scratch must be aligned to 16 bytes");
}

/* ---- Variants */

static void assert_chooses(const char *variant, const char *reason) {
    assert_ok(query());
    assert_string_equal(choice.variant, variant);
    assert_contains(choice.reason, reason);
    assert_int_equal(choice.reason[0] != 0, reason[0] != 0);
}

static void takes_the_first_variant_that_runs(void **state) {
    (void)state;
    assert_chooses("baseline",
                   "variant subgroup: it needs full subgroups of 32 lanes, and the device guarantees none");
    give_subgroups();
    /* Its second kernel has one lane, and uses no subgroups. */
    assert_chooses("subgroup", "");
    assert_int_equal(choice.launches, 2);
    request_set(&r, ekrt_tuning("fast_lanes", 48));
    assert_chooses("baseline", "the 48 lanes of blend_fast do not fill subgroups of 32");
    request_set(&r, ekrt_tuning("fast_lanes", 128));
    assert_chooses("baseline", "the number of subgroups of blend_fast is 4, but must be at most 3");
    device.info.max_shared_bytes = 32768;
    assert_chooses("baseline", "of blend_fast is 40000, but must be at most 32768");
    device.features = MANIFEST_SUBGROUPS;
    assert_chooses("baseline", "it needs storage_16bit");
    device.subgroup_sizes = 8 + 16;
    assert_chooses("baseline", "the device guarantees 8, 16");

    assert_refused(query_with(ekrt_int("n", -1)), EKRT_UNSUPPORTED,
                   "guarantees 8, 16; variant baseline: n is -1");
}

static void keeps_a_pinned_variant_unless_told_to_remap(void **state) {
    (void)state;
    r.request.policy = EKRT_LOCKED;
    assert_refused(query(), EKRT_UNSUPPORTED, "blend_coded: variant subgroup: it needs full subgroups");
    r.request.on_mismatch = EKRT_ON_MISMATCH_REMAP;
    assert_chooses("baseline", "variant subgroup");

    r.request = (ekrt_request){.size = sizeof r.request,
                               .instance = "blend_coded",
                               .arguments = r.arguments,
                               .argument_count = r.request.argument_count,
                               .variant = "subgroup"};
    assert_refused(query(), EKRT_UNSUPPORTED, "variant subgroup");
    give_subgroups();
    r.request.variant = "baseline";
    assert_chooses("baseline", "");
    request_set(&r, ekrt_tuning("rows", 1 << 20));
    assert_refused(query(), EKRT_UNSUPPORTED, "variant baseline: the grid's y");
    r.request.on_mismatch = EKRT_ON_MISMATCH_REMAP;
    assert_chooses("subgroup", "variant baseline: the grid's y");
    r.request.variant = "fastest";
    assert_refused(query(), EKRT_BAD_ARGUMENT, "no variant \"fastest\"; it has subgroup, baseline");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reports_extents_and_scratch),
        TEST(refuses_wrong_arguments),
        TEST(checks_the_sizes_of_structs),
        TEST(refuses_by_requirement_and_poison),
        TEST(names_the_kernel_the_limit_and_the_value),
        TEST(limits_bindings_and_offsets),
        TEST(checks_lengths_and_alignment),
        TEST(refuses_overlap_with_what_is_written),
        TEST(checks_the_caller_s_scratch),
        TEST(takes_the_first_variant_that_runs),
        TEST(keeps_a_pinned_variant_unless_told_to_remap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

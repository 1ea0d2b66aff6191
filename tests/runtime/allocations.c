/* Every allocation of the runtime may fail without a leak, and launching makes none. The linker sends the
 * runtime's calls of the allocator through this file. */
#include "tests/runtime/common.h"

#include <cJSON.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static long allocations, failing, live;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
void __real_free(void *memory);

static bool grant(void) {
    if (++allocations == failing) errno = ENOMEM;
    live += allocations != failing;
    return allocations != failing;
}

void *__wrap_malloc(size_t size) {
    return grant() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return grant() ? __real_calloc(count, size) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return grant() ? __real_aligned_alloc(alignment, size) : NULL;
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    return grant() ? __real_posix_memalign(memory, alignment, size) : ENOMEM;
}

void __wrap_free(void *memory) {
    live -= memory != NULL;
    __real_free(memory);
}

static ekrt_status run_call(ekrt_device *device, const ekrt_bundle *bundle) {
    ekrt_buffer *bytes = NULL, *out = NULL;
    ekrt_call *call = NULL;
    ekrt_status status = ekrt_buffer_create(device, PROBE_COUNT, &bytes);
    if (status == EKRT_OK) status = ekrt_buffer_create(device, sizeof(float[PROBE_COUNT]), &out);
    test_request r;
    probe_request(&r, ekrt_view("bytes", bytes, 0), ekrt_view("out", out, 0));
    if (status == EKRT_OK) status = ekrt_prepare(device, bundle, &r.request, NULL, &call);
    if (status == EKRT_OK) {
        const long before = allocations;
        assert_ok(ekrt_launch(call, NULL));
        assert_int_equal(allocations, before);
        assert_ok(ekrt_device_wait(device));
    }
    ekrt_call_destroy(call);
    ekrt_buffer_destroy(bytes);
    ekrt_buffer_destroy(out);
    return status;
}

static unsigned validation_messages;

static ekrt_status use_device(const void *bundle) {
    /* Reading all the profiles takes many allocations, and only `c` opens quickly enough to fail each. */
    const char *profile = strcmp(ekrt_bundle_target(bundle), "c") == 0 ? "" : "generic";
    const ekrt_device_options options = {.size = sizeof options,
                                         .on_validation = count_validation_message,
                                         .context = &validation_messages,
                                         .profile = profile};
    ekrt_device *device = NULL;
    ekrt_status status = ekrt_device_open(ekrt_bundle_target(bundle), &options, &device);
    if (status == EKRT_UNAVAILABLE) test_skip_missing(ekrt_error());
    if (status == EKRT_OK) status = run_call(device, bundle);
    ekrt_device_close(device);
    assert_int_equal(validation_messages, 0);
    return status;
}

static ekrt_status read_bundle(const void *directory) {
    ekrt_bundle *bundle = NULL;
    const ekrt_status status = ekrt_bundle_open(directory, &bundle);
    ekrt_bundle_close(bundle);
    return status;
}

/* Fails the first allocation of an attempt, then the second, and so on until none is left to fail. */
static void fail_each(ekrt_status (*attempt)(const void *), const void *context) {
    for (long nth = 1;; nth++) {
        allocations = live = 0;
        failing = nth;
        const ekrt_status status = attempt(context);
        failing = 0;
        assert_int_equal(live, 0);
        if (allocations < nth) {
            assert_ok(status);
            assert_true(nth > 10);
            return;
        }
        assert_refused(status, EKRT_OUT_OF_MEMORY, "");
    }
}

static void reading_a_bundle(void **state) {
    (void)state;
    cJSON_InitHooks(&(cJSON_Hooks){__wrap_malloc, __wrap_free});
    fail_each(read_bundle, test_source("tests/runtime/sample"));
}

static void using_a_device(void **target) {
    ekrt_bundle *bundle = NULL;
    assert_ok(ekrt_bundle_open(probe_emit(*target, 8), &bundle));
    setenv("EKGEN_CACHE", "", 1); /* which would take a failure for a miss */
    fail_each(use_device, bundle);
    ekrt_bundle_close(bundle);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reading_a_bundle),
                                       cmocka_unit_test_prestate(using_a_device, "c"),
                                       cmocka_unit_test_prestate(using_a_device, "vulkan")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

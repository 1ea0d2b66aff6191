/* The c back end, but for its launches. */
#include "tests/cpu/remote.h"

#include "runtime/backend.h"
#include "tests/cpu/job.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <string.h>

_Static_assert(JOB_BINDINGS >= (int)MANIFEST_MAX_BINDINGS && JOB_WORDS >= (int)MANIFEST_MAX_PUSH_WORDS,
               "a job holds any launch");

static struct {
    ekrt_backend backend;
    const char *runner, *library, *job;
    uint32_t calls;
} remote;

static void *memory_of(const ekrt_range *range) {
    return ekrt_pointer(range->buffer->handle + range->offset);
}

static void save_job(const ekrt_dispatch *dispatch) {
    job j = {.binding_count = dispatch->key.kernel->binding_count, .guard_before = remote.calls % 3 == 0};
    memcpy(j.scalars, dispatch->scalars, sizeof dispatch->scalars);
    memcpy(j.specs, dispatch->key.specs, sizeof dispatch->key.specs);
    memcpy(j.grid, dispatch->grid, sizeof j.grid);
    for (uint32_t i = 0; i < j.binding_count; i++) {
        j.bytes[i] = dispatch->ranges[i].buffer ? dispatch->ranges[i].bytes : 0;
        j.starts[i] = dispatch->ranges[i].start;
    }
    FILE *file = fopen(remote.job, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(&j, sizeof j, 1, file), 1);
    for (uint32_t i = 0; i < j.binding_count; i++)
        if (j.bytes[i]) assert_int_equal(fwrite(memory_of(&dispatch->ranges[i]), j.bytes[i], 1, file), 1);
    assert_int_equal(fclose(file), 0);
}

static void load_results(const ekrt_dispatch *dispatch) {
    arena memory = {0};
    size_t length = 0;
    const char *results = file_read(&memory, remote.job, &length);
    assert_non_null(results);
    results += sizeof(job);
    for (uint32_t i = 0; i < dispatch->key.kernel->binding_count; i++) {
        const ekrt_range *range = &dispatch->ranges[i];
        if (!range->buffer) continue;
        if (dispatch->key.kernel->bindings[i].access & MANIFEST_WRITE)
            memcpy(memory_of(range), results, range->bytes);
        results += range->bytes;
    }
    arena_release(&memory);
}

static ekrt_status bind(ekrt_call *call) {
    (void)call;
    return EKRT_OK;
}

static ekrt_status launch(ekrt_call *call, void *stream) {
    (void)stream;
    remote.calls++;
    for (const ekrt_dispatch *d = call->dispatches; d < call->dispatches + call->dispatch_count; d++) {
        save_job(d);
        const char *entry = d->key.kernel->entry;
        const process_result result =
            test_run("exec %s '%s' %s '%s'", remote.runner, remote.library, entry, remote.job);
        if (result.status)
            return EKRT_FAIL(EKRT_DEVICE_ERROR, "%s failed (%d): %s", entry, result.status, result.err);
        load_results(d);
    }
    return EKRT_OK;
}

ekrt_device *remote_open(const char *runner, const char *library) {
    remote.backend = ekrt_c_backend;
    remote.backend.compile = NULL;
    remote.backend.bind = bind;
    remote.backend.launch = launch;
    remote.runner = runner;
    remote.library = library;
    remote.job = path_join(test_memory(), test_directory(), "job");
    /* Threads only decide how plans split their work. */
    const ekrt_device_options options = {.size = sizeof options, .threads = 3, .profile = ""};
    ekrt_device *device = NULL;
    assert_int_equal(ekrt_backend_open(&remote.backend, &options, &device), EKRT_OK);
    device->features |= MANIFEST_AVX2 | MANIFEST_NEON | MANIFEST_DOTPROD | MANIFEST_I8MM;
    return device;
}

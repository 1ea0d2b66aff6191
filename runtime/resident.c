/* A device's list of programs and constant buffers. */
#include "runtime/resident.h"

#include "runtime/backends/thread_pool.h"
#include "runtime/file.h"

#include <stdlib.h>
#include <string.h>

/* A program or a buffer. */
typedef struct ekrt_resident {
    struct ekrt_resident *next;
    struct ekrt_lease *lease;
    const void *origin; /* the kernel, binding or format, in the lease's bundle */
    ekrt_program_key key;
    void *program;
    ekrt_buffer *buffer;
} ekrt_resident;

static bool same_key(const ekrt_program_key *a, const ekrt_program_key *b) {
    return a->subgroup_size == b->subgroup_size && a->lanes == b->lanes &&
           a->matrix_order == b->matrix_order && memcmp(a->specs, b->specs, sizeof a->specs) == 0;
}

static const ekrt_resident *find(const ekrt_device *device, const ekrt_bundle *bundle, const void *origin,
                                 const ekrt_program_key *key) {
    for (const ekrt_resident *resident = device->residents; resident; resident = resident->next)
        if (resident->lease == bundle->lease && resident->origin == origin &&
            (!key || same_key(key, &resident->key)))
            return resident;
    return NULL;
}

static void release_contents(ekrt_device *device, const ekrt_resident *resident) {
    if (resident->program) device->backend->discard(device, resident->program);
    free(resident->program);
    ekrt_buffer_destroy(resident->buffer);
}

/* Takes over what was made, and releases it unless all went well. */
static ekrt_status keep(ekrt_device *device, const ekrt_bundle *bundle, const ekrt_resident *made,
                        ekrt_status status) {
    ekrt_resident *resident = status == EKRT_OK ? malloc(sizeof *resident) : NULL;
    if (!resident) {
        release_contents(device, made);
        return status == EKRT_OK ? EKRT_NO_MEMORY() : status;
    }
    *resident = *made;
    resident->lease = ekrt_lease_take(bundle);
    resident->next = device->residents;
    device->residents = resident;
    return EKRT_OK;
}

ekrt_status ekrt_resident_program(ekrt_device *device, const ekrt_bundle *bundle, const ekrt_program_key *key,
                                  const void **program) {
    const ekrt_resident *resident = find(device, bundle, key->kernel, key);
    if (!resident) {
        EKRT_TRY(ekrt_check_edition(bundle));
        const ekrt_resident made = {
            .origin = key->kernel, .key = *key, .program = calloc(1, device->backend->program_size)};
        if (!made.program) return EKRT_NO_MEMORY();
        EKRT_TRY(keep(device, bundle, &made, device->backend->compile(device, key, made.program)));
        resident = device->residents;
    }
    *program = resident->program;
    return EKRT_OK;
}

typedef struct {
    ekrt_device *device;
    ekrt_resident made;
    ekrt_status status;
} compile_job;

static void compile_jobs(const void *context, uint64_t first, uint64_t end) {
    compile_job *jobs = *(compile_job *const *)context;
    for (compile_job *job = jobs + first; job < jobs + end; job++) {
        const ekrt_backend *backend = job->device->backend;
        job->made.program = calloc(1, backend->program_size);
        if (job->made.program) job->status = backend->compile(job->device, &job->made.key, job->made.program);
    }
}

static bool is_listed(const compile_job *jobs, size_t count, const ekrt_program_key *key) {
    for (size_t i = 0; i < count; i++)
        if (jobs[i].made.origin == key->kernel && same_key(&jobs[i].made.key, key)) return true;
    return false;
}

ekrt_status ekrt_resident_programs(ekrt_device *device, const ekrt_bundle *bundle,
                                   const ekrt_program_key *keys, size_t count, uint32_t threads) {
    if (!device->backend->compiles_in_parallel) return EKRT_OK;
    EKRT_TRY(ekrt_check_edition(bundle));
    compile_job *jobs = calloc(count + 1, sizeof *jobs);
    if (!jobs) return EKRT_NO_MEMORY();
    size_t job_count = 0;
    for (const ekrt_program_key *key = keys; key < keys + count; key++)
        if (!find(device, bundle, key->kernel, key) && !is_listed(jobs, job_count, key))
            jobs[job_count++] =
                (compile_job){device, {.origin = key->kernel, .key = *key}, EKRT_OUT_OF_MEMORY};
    ekrt_thread_pool *pool = NULL;
    const ekrt_status status =
        job_count ? ekrt_thread_pool_create(job_count < threads ? (uint32_t)job_count : threads, &pool)
                  : EKRT_OK;
    if (job_count && status == EKRT_OK)
        ekrt_thread_pool_run(pool, compile_jobs, (const void *)&jobs, job_count);
    ekrt_thread_pool_destroy(pool);
    for (size_t i = 0; i < job_count; i++)
        keep(device, bundle, &jobs[i].made, jobs[i].status);
    free(jobs);
    return status;
}

static ekrt_status upload(ekrt_device *device, const ekrt_bundle *bundle, const void *origin,
                          const void *contents, size_t bytes, const ekrt_buffer **buffer) {
    ekrt_resident made = {.origin = origin};
    EKRT_TRY(ekrt_buffer_constant(device, contents, bytes, &made.buffer));
    *buffer = made.buffer;
    return keep(device, bundle, &made, EKRT_OK);
}

ekrt_status ekrt_resident_table(ekrt_device *device, const ekrt_bundle *bundle,
                                const manifest_binding *binding, const ekrt_buffer **buffer) {
    const ekrt_resident *resident = find(device, bundle, binding, NULL);
    if (!resident) return upload(device, bundle, binding, binding->data, binding->data_bytes, buffer);
    *buffer = resident->buffer;
    return EKRT_OK;
}

ekrt_status ekrt_resident_defaults(ekrt_device *device, const ekrt_bundle *bundle,
                                   const manifest_format *format, const ekrt_buffer **buffer) {
    const ekrt_resident *resident = find(device, bundle, format, NULL);
    if (resident) {
        *buffer = resident->buffer;
        return EKRT_OK;
    }
    ekrt_blob params;
    EKRT_TRY(ekrt_check_edition(bundle));
    EKRT_TRY(ekrt_read_bundle_file(format->defaults, &params));
    const ekrt_status status =
        params.size == format->params_bytes
            ? upload(device, bundle, format, params.bytes, params.size, buffer)
            : EKRT_FAIL(EKRT_BAD_BUNDLE, "%s has %zu bytes, but the parameters of %s take %u",
                        format->defaults, params.size, format->name, format->params_bytes);
    free(params.bytes);
    return status;
}

void ekrt_residents_release(ekrt_device *device, bool everything) {
    for (ekrt_resident **link = &device->residents; *link;) {
        ekrt_resident *resident = *link;
        if (!everything && !ekrt_lease_expired(resident->lease)) {
            link = &resident->next;
            continue;
        }
        *link = resident->next;
        release_contents(device, resident);
        ekrt_lease_drop(resident->lease);
        free(resident);
    }
}

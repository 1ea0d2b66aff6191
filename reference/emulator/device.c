/* The emulated devices. Their buffers are the c back end's, and a launch returns when it is done. */
#include "reference/emulator/emulator.h"
#include "reference/emulator/runner/job.h"
#include "reference/emulator/toolchain.h"
#include "runtime/backend.h"
#include "runtime/backends/processor.h"
#include "support/files.h"
#include "support/process.h"
#include "support/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Few, so that plans launch few workgroups, yet enough for them to split their work. */
enum { COMPUTE_UNITS = 4, VIEW_ALIGNMENT = 16 };

_Static_assert(JOB_MAX_BINDINGS > (int)MANIFEST_MAX_BINDINGS && JOB_MAX_SPECS == (int)MANIFEST_MAX_SPECS &&
                   JOB_MAX_SCALARS == (int)MANIFEST_MAX_PUSH_WORDS,
               "a job holds any launch, and a binding for its push block");

static const struct {
    const char *target, *name;
    uint32_t subgroup_sizes, max_shared_bytes, binding_alignment;
    bool flushes_subnormals;
} models[] = {
    [LANGUAGE_CUDA] = {"cuda", "emulated CUDA device", 32, 227 << 10, 0, false},
    [LANGUAGE_HIP] = {"hip", "emulated HIP device", 32, 64 << 10, 0, false},
    [LANGUAGE_METAL] = {"metal", "emulated Metal device", 4 + 8 + 16 + 32 + 64, 32 << 10, VIEW_ALIGNMENT,
                        true},
};

static ekrt_backend backends[COUNT_OF(models)];

typedef struct {
    ekrt_device base;
    toolchain tools;
    process runner; /* started by a launch, and ended by a fault */
    int socket;     /* to it */
    bool running;
} emulated_device;

typedef struct {
    ekrt_call base;
    const char **libraries; /* for each dispatch */
} emulated_call;

static kernel_language language_of(const ekrt_device *device) {
    return (kernel_language)(device->backend - backends);
}

static toolchain *tools_of(ekrt_device *device) {
    return &((emulated_device *)device)->tools;
}

/* ---- The runner */

static ekrt_status start_runner(emulated_device *device, const char *job_path) {
    int ends[2];
    if (!system_pipe(ends, true))
        return EKRT_FAIL(EKRT_DEVICE_ERROR, "the emulator cannot start: %s", strerror(errno));
    device->runner = process_start((const char *const[]){device->tools.runner, job_path, NULL}, ends[1]);
    system_close(ends[1]);
    device->socket = ends[0];
    device->running = true;
    return EKRT_OK;
}

static bool runner_completes_job(const emulated_device *device) {
    if (!system_send_byte(device->socket, 0)) return false;
    /* Anything before the zero is what kernels print. */
    int turn = 0;
    while ((turn = system_receive_byte(device->socket)) > 0)
        putchar(turn);
    return turn == 0;
}

static process_result end_runner(arena *memory, emulated_device *device) {
    system_close(device->socket);
    device->running = false;
    return process_finish(memory, device->runner);
}

/* ---- Devices */

static ekrt_status open_device(ekrt_device *device, const ekrt_device_options *options) {
    (void)options;
    const kernel_language language = language_of(device);
    EKRT_TRY(toolchain_open(tools_of(device)));
    ekrt_device_info *info = &device->info;
    ekrt_append(info->name, sizeof info->name, "%s", models[language].name);
    ekrt_append(info->driver, sizeof info->driver, "emulated, by %s", tools_of(device)->version);
    ekrt_append(info->architecture, sizeof info->architecture, "emulated");
    info->software = info->validation = true;
    info->subgroup_size = 32;
    info->compute_units = COMPUTE_UNITS;
    info->max_lanes = JOB_MAX_LANES;
    info->max_shared_bytes = models[language].max_shared_bytes;
    info->max_groups[0] = INT32_MAX;
    info->max_groups[1] = info->max_groups[2] = UINT16_MAX;
    info->memory_bytes = ekrt_host_memory_bytes();
    device->features =
        MANIFEST_SUBGROUPS | MANIFEST_STORAGE_8BIT | MANIFEST_STORAGE_16BIT | MANIFEST_MATRICES;
    device->needs_probe = language != LANGUAGE_CUDA;
    const char *flags = getenv("EKGEN_EMULATOR_FLAGS");
    info->shared_products = language == LANGUAGE_HIP && flags && strstr(flags, "__GFX11__");
    device->pairs_threads = language == LANGUAGE_HIP && !info->shared_products;
    info->warpgroups = language == LANGUAGE_CUDA;
    device->subgroup_sizes = models[language].subgroup_sizes;
    device->binding_alignment = models[language].binding_alignment;
    return EKRT_OK;
}

static void close_device(ekrt_device *base) {
    emulated_device *device = (emulated_device *)base;
    if (device->running) end_runner(&device->tools.memory, device);
    toolchain_close(&device->tools);
}

/* ---- Jobs */

typedef struct {
    job header;
    char *memory[JOB_MAX_BINDINGS]; /* of each region */
    uint32_t push[MANIFEST_MAX_PUSH_WORDS];
} staged_job;

/* Binds a pointer `offset` bytes from `start`. Scratch memory may be bound more than once. */
static void add_binding(staged_job *staged, const char *name, char *start, uint64_t bytes, bool written,
                        int64_t offset) {
    job *header = &staged->header;
    uint32_t index = 0;
    while (index < header->region_count &&
           (!bytes || staged->memory[index] != start || header->regions[index].bytes != bytes))
        index++;
    job_region *region = &header->regions[index];
    if (index == header->region_count) {
        *region = (job_region){.bytes = bytes, .lead = (uintptr_t)start % VIEW_ALIGNMENT};
        staged->memory[header->region_count++] = start;
    }
    ekrt_append(region->name, sizeof region->name, "%s%s", region->name[0] ? " and " : "", name);
    region->written |= written;
    header->bindings[header->binding_count++] = (job_binding){index, offset};
}

static void stage(staged_job *staged, const ekrt_device *device, const ekrt_dispatch *dispatch) {
    const manifest_kernel *kernel = dispatch->key.kernel;
    const bool by_range = device->binding_alignment != 0;
    job *header = &staged->header;
    *header = (job){.grid = {dispatch->grid[0], dispatch->grid[1], dispatch->grid[2]},
                    .lanes = dispatch->key.lanes,
                    .shared_bytes = dispatch->shared_bytes,
                    .width = language_of(device) == LANGUAGE_METAL ? dispatch->key.subgroup_size : 32,
                    .awaits = kernel->awaits,
                    .flush_subnormals = models[language_of(device)].flushes_subnormals};
    memcpy(header->scalars, dispatch->scalars, sizeof header->scalars);
    memcpy(header->specs, dispatch->key.specs, sizeof header->specs);
    for (uint32_t i = 0; i < kernel->spec_count; i++)
        header->prefetches |= !strcmp(kernel->specs[i].name, "prefetches") && dispatch->key.specs[i];
    /* The order varies from case to case, and is the same when one is repeated. */
    for (uint32_t i = 0; i < kernel->scalar_count; i++)
        header->order = (header->order + dispatch->scalars[i]) * 2654435761U >> 7;
    for (uint32_t i = 0; i < kernel->binding_count; i++) {
        const ekrt_range *range = &dispatch->ranges[i];
        const uint64_t pointer =
            by_range && range->buffer ? ekrt_range_cover(range).offset : range->offset + range->start;
        add_binding(staged, kernel->bindings[i].name,
                    range->buffer ? ekrt_pointer(range->buffer->handle + range->offset) : NULL, range->bytes,
                    kernel->bindings[i].access & MANIFEST_WRITE, (int64_t)(pointer - range->offset));
    }
    if (!by_range) return;
    ekrt_fill_push(dispatch, staged->push);
    add_binding(staged, "the push block", (char *)staged->push, sizeof(uint32_t) * kernel->push_count, false,
                0);
}

static bool save_job(const staged_job *staged, FILE *file) {
    bool good = fwrite(&staged->header, sizeof staged->header, 1, file) == 1;
    for (uint32_t i = 0; good && i < staged->header.region_count; i++) {
        const uint64_t bytes = staged->header.regions[i].bytes;
        good = !bytes || fwrite(staged->memory[i], bytes, 1, file) == 1;
    }
    return good;
}

static bool load_results(const staged_job *staged, FILE *file) {
    off_t position = sizeof staged->header;
    for (uint32_t i = 0; i < staged->header.region_count; i++) {
        const job_region *region = &staged->header.regions[i];
        if (region->written && region->bytes &&
            (fseeko(file, position, SEEK_SET) != 0 || fread(staged->memory[i], region->bytes, 1, file) != 1))
            return false;
        position += (off_t)region->bytes;
    }
    return true;
}

static ekrt_status exchange(const staged_job *staged, const char *path, const char *mode,
                            bool (*move)(const staged_job *staged, FILE *file)) {
    FILE *file = fopen(path, mode);
    const bool moved = file && move(staged, file);
    if (file && fclose(file) == 0 && moved) return EKRT_OK;
    return EKRT_FAIL(EKRT_DEVICE_ERROR, "the emulator cannot use %s: %s", path, strerror(errno));
}

/* A fault's stack trace ends in the kernel's body, where there is a symbolizer to say so. */
static ekrt_status explain_failure(const manifest_kernel *kernel, process_result result) {
    const char *name = path_name(kernel->source);
    if (result.status != JOB_FAULT)
        return EKRT_FAIL(EKRT_DEVICE_ERROR, "the emulator failed (%d) on %s:\n%s", result.status, name,
                         result.err);
    char line[24] = "";
    for (const char *frame = strstr(result.err, name); frame; frame = strstr(frame + 1, name)) {
        const char *rest = frame + strlen(name);
        if (*rest == ':') snprintf(line, sizeof line, ":%lu", strtoul(rest + 1, NULL, 10));
    }
    return EKRT_FAIL(EKRT_DEVICE_ERROR, "%s%s: %s", name, line, result.out);
}

static ekrt_status run_dispatch(arena *memory, emulated_device *device, const ekrt_dispatch *dispatch,
                                const char *library) {
    const char *path = path_join(memory, device->tools.directory, "job");
    staged_job *staged = ARENA_NEW(memory, staged_job);
    stage(staged, &device->base, dispatch);
    ekrt_append(staged->header.library, sizeof staged->header.library, "%s", library);
    EKRT_TRY(exchange(staged, path, "wb", save_job));
    if (!device->running) EKRT_TRY(start_runner(device, path));
    if (!runner_completes_job(device))
        return explain_failure(dispatch->key.kernel, end_runner(memory, device));
    return exchange(staged, path, "rb", load_results);
}

/* ---- Calls */

static ekrt_status build_kernels(ekrt_call *base) {
    emulated_call *call = (emulated_call *)base;
    call->libraries = (const char **)calloc(base->dispatch_count + 1, sizeof *call->libraries);
    if (!call->libraries) return EKRT_NO_MEMORY();
    for (uint32_t i = 0; i < base->dispatch_count; i++)
        EKRT_TRY(toolchain_build(tools_of(base->device), language_of(base->device), &base->dispatches[i].key,
                                 &call->libraries[i]));
    return EKRT_OK;
}

static ekrt_status launch(ekrt_call *call, void *stream) {
    if (stream) return EKRT_FAIL(EKRT_BAD_ARGUMENT, "an emulated device has no streams; pass null");
    arena memory = {0};
    ekrt_status status = EKRT_OK;
    for (uint32_t i = 0; i < call->dispatch_count && status == EKRT_OK; i++)
        status = run_dispatch(&memory, (emulated_device *)call->device, &call->dispatches[i],
                              ((emulated_call *)call)->libraries[i]);
    arena_release(&memory);
    return status;
}

static ekrt_status refuse_timing(ekrt_call *const *calls, size_t call_count, double *microseconds,
                                 size_t samples) {
    (void)calls, (void)call_count, (void)microseconds, (void)samples;
    return EKRT_FAIL(EKRT_UNSUPPORTED, "an emulated device's time would mean nothing");
}

static void unbind(ekrt_call *call) {
    free((void *)((emulated_call *)call)->libraries);
}

/* ---- The back ends */

static void define_backends(void) {
    const ekrt_backend *host = &ekrt_c_backend;
    for (size_t i = 0; i < COUNT_OF(models); i++)
        backends[i] = (ekrt_backend){.target = models[i].target,
                                     .device_size = sizeof(emulated_device),
                                     .buffer_size = host->buffer_size,
                                     .call_size = sizeof(emulated_call),
                                     .open = open_device,
                                     .wait = host->wait,
                                     .close = close_device,
                                     .allocate = host->allocate,
                                     .write = host->write,
                                     .read = host->read,
                                     .release = host->release,
                                     .bind = build_kernels,
                                     .launch = launch,
                                     .time = refuse_timing,
                                     .unbind = unbind};
}

static const ekrt_backend *backend_for(const char *target) {
    static ekrt_once_flag once = EKRT_ONCE_INIT;
    ekrt_once(&once, define_backends);
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (!strcmp(backends[i].target, target)) return &backends[i];
    return NULL;
}

bool emulator_has_target(const char *target) {
    return backend_for(target) != NULL;
}

ekrt_status emulator_open(const char *target, ekrt_device **device) {
    *device = NULL;
    if (!emulator_has_target(target))
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "the emulator runs cuda, hip and metal, not %s", target);
    /* No GPU's profile is for it. */
    const ekrt_device_options options = {.size = sizeof options, .profile = ""};
    return ekrt_backend_open(backend_for(target), &options, device);
}

bool device_is_emulated(const ekrt_device *device) {
    return device->backend == backend_for(device->backend->target);
}

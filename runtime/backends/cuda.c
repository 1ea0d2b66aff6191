/* The "cuda" and "hip" back ends. Each function makes the device's context current and restores the caller's,
 * so it works on any thread and beside other users of CUDA. */
#include "runtime/backend.h"
#include "runtime/backends/cuda_driver.h"
#include "runtime/hiprtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NVIDIA_VENDOR_ID = 0x10de,
    AMD_VENDOR_ID = 0x1002,
    MAX_DEFINE_BYTES = 160,
    STREAMED_PART_OF_CACHE = 8
};

typedef struct {
    ekrt_device base;
    int handle;
    cuda_context context;
    cuda_stream stream;
    uint32_t architecture;          /* 90 for sm_90 */
    char processor[HIP_NAME_BYTES]; /* for HIP, in its place */
    uint32_t driver_version;
    size_t longest_window;
    bool owned; /* holds a reference to the primary context, and its own stream */
} cuda_device;

typedef struct {
    cuda_module module;
    cuda_function function;
    int max_lanes, max_dynamic_bytes; /* what its registers and static shared memory leave */
    bool starts_early;
} cuda_program;

typedef struct {
    cuda_address addresses[MANIFEST_MAX_BINDINGS];
    void *parameters[MANIFEST_MAX_BINDINGS + MANIFEST_MAX_PUSH_WORDS];
    cuda_access_window streamed;
    uint32_t threads;
} cuda_launch;

typedef struct {
    ekrt_call base;
    cuda_launch *launches;
    cuda_executable recorded; /* or null */
} cuda_call;

/* That of the device for which this thread last entered a context. */
static _Thread_local const ekrt_cuda_driver *driver;

/* Calls the driver, and gives an ekrt_status. */
#define CUDA(function, ...) ekrt_cuda_check(driver, driver->function(__VA_ARGS__), #function)

static bool is_hip(const ekrt_device *device) {
    return device->backend == &ekrt_hip_backend;
}

static ekrt_status load_driver(bool hip) {
    driver = hip ? &ekrt_hip : &ekrt_cuda;
    return hip ? ekrt_hip_load() : ekrt_cuda_load();
}

static int push_context(const ekrt_device *device) {
    driver = is_hip(device) ? &ekrt_hip : &ekrt_cuda;
    return driver->cuCtxPushCurrent_v2(((const cuda_device *)device)->context);
}

static ekrt_status enter(const ekrt_device *device) {
    const int result = push_context(device);
    return ekrt_cuda_check(driver, result, "cuCtxPushCurrent_v2");
}

/* Makes the context current for releasing something, which must leave the message of an earlier failure
 * alone. */
static bool enter_quietly(const ekrt_device *device) {
    return push_context(device) == 0;
}

/* Returns `status`, the result of what was done in the context. */
static ekrt_status leave(ekrt_status status) {
    cuda_context left = NULL;
    driver->cuCtxPopCurrent_v2(&left);
    return status;
}

static cuda_stream own_stream(const ekrt_device *device) {
    return ((const cuda_device *)device)->stream;
}

/* ---- Devices */

static ekrt_status count_devices(bool hip, uint32_t *count) {
    EKRT_TRY(load_driver(hip));
    int found = 0;
    EKRT_TRY(CUDA(cuDeviceGetCount, &found));
    *count = (uint32_t)found;
    return EKRT_OK;
}

static ekrt_status count_cuda_devices(uint32_t *count) {
    return count_devices(false, count);
}

static ekrt_status count_hip_devices(uint32_t *count) {
    return count_devices(true, count);
}

static ekrt_status describe_amd(cuda_device *device) {
    ekrt_device_info *info = &device->base.info;
    EKRT_TRY(CUDA(name_processor, device->processor, device->handle));
    ekrt_append(info->architecture, sizeof info->architecture, "%.*s", (int)strcspn(device->processor, ":"),
                device->processor);
    ekrt_append(info->driver, sizeof info->driver, "HIP %u.%u, %s", device->driver_version / 10000000,
                device->driver_version / 100000 % 100, info->architecture);
    info->vendor_id = AMD_VENDOR_ID;
    /* The MFMA of gfx90a flushes subnormal halves, which is how kernels pass codes. */
    device->base.pairs_threads =
        !strncmp(info->architecture, "gfx94", 5) || !strcmp(info->architecture, "gfx950");
    info->shared_products = !strncmp(info->architecture, "gfx11", 5);
    device->base.needs_probe = device->base.pairs_threads || info->shared_products;
    if (device->base.needs_probe) device->base.features |= MANIFEST_MATRICES;
    /* It counts a grid's lanes in 32 bits. */
    if (info->max_groups[0] > UINT32_MAX / info->max_lanes)
        info->max_groups[0] = UINT32_MAX / info->max_lanes;
    return EKRT_OK;
}

static ekrt_status describe(cuda_device *device) {
    ekrt_device_info *info = &device->base.info;
    uint64_t major = 0, minor = 0, warp = 0;
    const struct {
        int attribute;
        uint64_t *value;
    } facts[] = {{EK_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info->compute_units},
                 {EK_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->max_lanes},
                 {EK_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &info->max_shared_bytes},
                 {EK_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &info->max_groups[0]},
                 {EK_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &info->max_groups[1]},
                 {EK_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &info->max_groups[2]},
                 {EK_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &info->cache_bytes},
                 {EK_CU_DEVICE_ATTRIBUTE_WARP_SIZE, &warp},
                 {EK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
                 {EK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor}};
    for (size_t i = 0; i < EKRT_COUNT(facts); i++) {
        int value = 0;
        EKRT_TRY(CUDA(cuDeviceGetAttribute, &value, facts[i].attribute, device->handle));
        *facts[i].value = (uint64_t)value;
    }
    size_t memory = 0;
    int version = 0;
    EKRT_TRY(CUDA(cuDeviceGetName, info->name, (int)sizeof info->name - 1, device->handle));
    EKRT_TRY(CUDA(cuDeviceTotalMem_v2, &memory, device->handle));
    EKRT_TRY(CUDA(cuDriverGetVersion, &version));
    device->driver_version = (uint32_t)version;
    info->memory_bytes = memory;
    info->subgroup_size = device->base.subgroup_sizes = (uint32_t)warp;
    device->base.features = MANIFEST_SUBGROUPS | MANIFEST_STORAGE_8BIT | MANIFEST_STORAGE_16BIT;
    if (is_hip(&device->base)) return describe_amd(device);
    device->architecture = (uint32_t)(10 * major + minor);
    snprintf(info->driver, sizeof info->driver, "CUDA %d.%d, sm_%u", version / 1000, version % 1000 / 10,
             device->architecture);
    snprintf(info->architecture, sizeof info->architecture, "sm_%u", device->architecture);
    info->vendor_id = NVIDIA_VENDOR_ID;
    int window = 0;
    if (device->architecture >= EKRT_OVERLAP_ARCHITECTURE)
        EKRT_TRY(CUDA(cuDeviceGetAttribute, &window, EK_CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE,
                      device->handle));
    device->longest_window = (size_t)window;
    info->warpgroups = ekrt_nvrtc_has_warpgroups(
        &(ekrt_nvrtc_job){.architecture = device->architecture, .driver_version = device->driver_version});
    if (device->architecture >= EKRT_MATRIX_ARCHITECTURE) device->base.features |= MANIFEST_MATRICES;
    return EKRT_OK;
}

static ekrt_status open_device(ekrt_device *base, const ekrt_device_options *options) {
    cuda_device *device = (cuda_device *)base;
    uint32_t count = 0;
    EKRT_TRY(count_devices(is_hip(base), &count));
    if (options->index >= count)
        return EKRT_FAIL(EKRT_UNAVAILABLE, "there is no %s device %u; the driver has %u",
                         base->backend->target, options->index, count);
    EKRT_TRY(CUDA(cuDeviceGet, &device->handle, (int)options->index));
    EKRT_TRY(describe(device));
    EKRT_TRY(CUDA(cuDevicePrimaryCtxRetain, &device->context, device->handle));
    device->owned = true;
    EKRT_TRY(enter(base));
    return leave(CUDA(cuStreamCreate, &device->stream, EK_CU_STREAM_NON_BLOCKING));
}

static ekrt_status adopt_device(ekrt_device *base, const void *given) {
    cuda_device *device = (cuda_device *)base;
    const ekrt_cuda_handles *handles = given;
    EKRT_TRY(load_driver(is_hip(base)));
    device->context = handles->context;
    device->stream = handles->stream;
    if (!device->context) EKRT_TRY(CUDA(cuCtxGetCurrent, &device->context));
    if (!device->context)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "no CUDA context was given, and none is current");
    EKRT_TRY(enter(base));
    EKRT_TRY(leave(CUDA(cuCtxGetDevice, &device->handle)));
    return describe(device);
}

static ekrt_status wait_for_device(ekrt_device *device) {
    EKRT_TRY(enter(device));
    return leave(CUDA(cuStreamSynchronize, own_stream(device)));
}

static ekrt_status find_free_memory(const ekrt_device *device, uint64_t *bytes) {
    size_t available = 0, all = 0;
    EKRT_TRY(enter(device));
    EKRT_TRY(leave(CUDA(cuMemGetInfo_v2, &available, &all)));
    *bytes = available;
    return EKRT_OK;
}

static void close_device(ekrt_device *base) {
    const cuda_device *device = (cuda_device *)base;
    if (!device->owned) return;
    load_driver(is_hip(base));
    if (device->stream && enter_quietly(base)) {
        driver->cuStreamDestroy_v2(device->stream);
        leave(EKRT_OK);
    }
    driver->cuDevicePrimaryCtxRelease_v2(device->handle);
}

/* ---- Buffers */

static ekrt_status allocate(ekrt_buffer *buffer, bool constant) {
    (void)constant;
    cuda_address address = 0;
    EKRT_TRY(enter(buffer->device));
    EKRT_TRY(leave(CUDA(cuMemAlloc_v2, &address, buffer->capacity)));
    buffer->handle = address;
    return EKRT_OK;
}

/* With unified addressing, which every 64-bit process has, the host's address is also the device's. */
static ekrt_status pin(ekrt_buffer *buffer) {
    void *address = NULL;
    EKRT_TRY(enter(buffer->device));
    EKRT_TRY(leave(CUDA(cuMemAllocHost_v2, &address, buffer->capacity)));
    buffer->pinned = address;
    buffer->handle = (uintptr_t)address;
    return EKRT_OK;
}

static ekrt_status copy(ekrt_buffer *to, uint64_t to_offset, ekrt_buffer *from, uint64_t from_offset,
                        uint64_t bytes) {
    EKRT_TRY(enter(to->device));
    return leave(CUDA(cuMemcpyAsync, to->handle + to_offset, from->handle + from_offset, bytes,
                      own_stream(to->device)));
}

static ekrt_status fill(ekrt_buffer *buffer, uint64_t offset, uint8_t value, uint64_t bytes) {
    EKRT_TRY(enter(buffer->device));
    return leave(CUDA(cuMemsetD8Async, buffer->handle + offset, value, bytes, own_stream(buffer->device)));
}

static ekrt_status write_buffer(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes) {
    ekrt_device *device = buffer->device;
    EKRT_TRY(enter(device));
    EKRT_TRY(leave(CUDA(cuMemcpyHtoDAsync_v2, buffer->handle + offset, from, bytes, own_stream(device))));
    return wait_for_device(device);
}

static ekrt_status read_buffer(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes) {
    ekrt_device *device = buffer->device;
    EKRT_TRY(enter(device));
    EKRT_TRY(leave(CUDA(cuMemcpyDtoHAsync_v2, to, buffer->handle + offset, bytes, own_stream(device))));
    return wait_for_device(device);
}

static void release(ekrt_buffer *buffer) {
    if (!buffer->handle || !enter_quietly(buffer->device)) return;
    if (buffer->pinned)
        driver->cuMemFreeHost(buffer->pinned);
    else
        driver->cuMemFree_v2(buffer->handle);
    leave(EKRT_OK);
}

/* ---- Programs */

static ekrt_status compile_source(const cuda_device *device, const ekrt_program_key *key, ekrt_blob *code) {
    const manifest_kernel *kernel = key->kernel;
    char macros[MANIFEST_MAX_SPECS][MAX_DEFINE_BYTES];
    const char *defines[MANIFEST_MAX_SPECS];
    for (uint32_t i = 0; i < kernel->spec_count; i++) {
        defines[i] = macros[i];
        if (snprintf(macros[i], MAX_DEFINE_BYTES, "-DEK_SPEC_%s=%u", kernel->specs[i].name, key->specs[i]) >=
            MAX_DEFINE_BYTES)
            return EKRT_FAIL(EKRT_BAD_BUNDLE, "a spec constant of %s has too long a name", kernel->name);
    }
    ekrt_blob source;
    EKRT_TRY(ekrt_read_bundle_file(kernel->source, &source));
    const ekrt_nvrtc_job job = {.name = kernel->source,
                                .source = source.bytes,
                                .defines = defines,
                                .define_count = kernel->spec_count,
                                .architecture = device->architecture,
                                .driver_version = device->driver_version};
    const ekrt_status status = is_hip(&device->base) ? ekrt_hiprtc_compile(&job, device->processor, code)
                                                     : ekrt_nvrtc_compile(&job, code);
    free(source.bytes);
    return status;
}

/* Reads a kernel's prebuilt PTX. It is the fallback for when NVRTC is unavailable, and ekrt_error says why
 * that is. */
static ekrt_status read_ptx(const ekrt_program_key *key, ekrt_blob *code) {
    const manifest_kernel *kernel = key->kernel;
    for (uint32_t i = 0; i < kernel->spec_count; i++)
        if (key->specs[i] != kernel->specs[i].default_value)
            return EKRT_FAIL(EKRT_UNAVAILABLE, "%s needs %s = %u, but the bundle's PTX is for %u, and %s",
                             kernel->name, kernel->specs[i].name, key->specs[i],
                             kernel->specs[i].default_value, ekrt_error());
    if (kernel->binary && ekrt_read_file(kernel->binary, code)) return EKRT_OK;
    return EKRT_FAIL(EKRT_UNAVAILABLE, "the bundle has no PTX for %s, and %s", kernel->name, ekrt_error());
}

static ekrt_status load_program(const ekrt_device *device, const manifest_kernel *kernel, const void *code,
                                cuda_program *program) {
    cuda_module module = NULL;
    EKRT_TRY(CUDA(cuModuleLoadData, &module, code));
    program->module = module;
    EKRT_TRY(CUDA(cuModuleGetFunction, &program->function, module, kernel->entry));
    int static_bytes = 0, built_for = 0;
    /* Code for an older architecture, such as the bundle's PTX, has no instruction to await with. */
    if (kernel->awaits && driver->cuLaunchKernelEx)
        EKRT_TRY(CUDA(cuFuncGetAttribute, &built_for, EK_CU_FUNC_ATTRIBUTE_PTX_VERSION, program->function));
    program->starts_early = built_for >= EKRT_OVERLAP_ARCHITECTURE;
    EKRT_TRY(CUDA(cuFuncGetAttribute, &program->max_lanes, EK_CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                  program->function));
    EKRT_TRY(
        CUDA(cuFuncGetAttribute, &static_bytes, EK_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, program->function));
    /* More than 48 KiB is opt-in. This is only a ceiling: occupancy follows what a launch asks for. */
    program->max_dynamic_bytes = (int)device->info.max_shared_bytes - static_bytes;
    return CUDA(cuFuncSetAttribute, program->function, EK_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                program->max_dynamic_bytes);
}

static ekrt_status compile(ekrt_device *device, const ekrt_program_key *key, void *program) {
    ekrt_blob code = {0};
    ekrt_status status = compile_source((cuda_device *)device, key, &code);
    if (status == EKRT_UNAVAILABLE && !is_hip(device)) status = read_ptx(key, &code);
    EKRT_TRY(status);
    status = enter(device);
    if (status == EKRT_OK) status = leave(load_program(device, key->kernel, code.bytes, program));
    free(code.bytes);
    return status == EKRT_OK ? status
                             : EKRT_FAIL(status, "cannot load %s: %s", key->kernel->name, ekrt_error());
}

static void discard(ekrt_device *device, void *program) {
    cuda_module module = ((cuda_program *)program)->module;
    if (!module || !enter_quietly(device)) return;
    driver->cuModuleUnload(module);
    leave(EKRT_OK);
}

/* ---- Calls */

static ekrt_status bind_dispatch(const ekrt_device *device, ekrt_dispatch *dispatch, cuda_launch *launch) {
    const manifest_kernel *kernel = dispatch->key.kernel;
    const cuda_program *program = dispatch->program;
    launch->threads = dispatch->key.lanes << (kernel->matrices && device->pairs_threads);
    if (launch->threads > (uint32_t)program->max_lanes)
        return EKRT_FAIL(EKRT_UNSUPPORTED, "%s has %u lanes, but its registers allow at most %d",
                         kernel->name, dispatch->key.lanes, program->max_lanes);
    if (dispatch->shared_bytes > (uint32_t)program->max_dynamic_bytes)
        return EKRT_FAIL(EKRT_UNSUPPORTED,
                         "%s needs %u bytes of dynamic shared memory, but at most %d are left", kernel->name,
                         dispatch->shared_bytes, program->max_dynamic_bytes);
    for (uint32_t i = 0; i < kernel->binding_count; i++) {
        launch->addresses[i] = ekrt_range_address(&dispatch->ranges[i]);
        launch->parameters[i] = &launch->addresses[i];
    }
    for (uint32_t i = 0; i < kernel->scalar_count; i++)
        launch->parameters[kernel->binding_count + i] = &dispatch->scalars[i];
    return EKRT_OK;
}

/* A kernel's largest input, if that is large, would push code and small tensors out of L2. So its lines there
 * are the first to go. */
static cuda_access_window streamed_window(const cuda_device *device, const ekrt_dispatch *dispatch) {
    const manifest_kernel *kernel = dispatch->key.kernel;
    cuda_access_window window = {0, 0, 1.0f, EK_CU_ACCESS_PROPERTY_STREAMING,
                                 EK_CU_ACCESS_PROPERTY_STREAMING};
    for (uint32_t i = 0; i < kernel->binding_count; i++) {
        const ekrt_range *range = &dispatch->ranges[i];
        if ((kernel->bindings[i].access & MANIFEST_WRITE) || range->bytes <= window.bytes ||
            range->bytes < device->base.info.cache_bytes / STREAMED_PART_OF_CACHE)
            continue;
        window.start = ekrt_range_address(range);
        window.bytes = range->bytes;
    }
    if (window.bytes > device->longest_window) window.bytes = device->longest_window;
    return window;
}

static ekrt_status bind(ekrt_call *base) {
    cuda_call *call = (cuda_call *)base;
    call->launches = calloc(base->dispatch_count + 1, sizeof(cuda_launch));
    if (!call->launches) return EKRT_NO_MEMORY();
    for (uint32_t i = 0; i < base->dispatch_count; i++) {
        EKRT_TRY(bind_dispatch(base->device, &base->dispatches[i], &call->launches[i]));
        call->launches[i].streamed = streamed_window((cuda_device *)base->device, &base->dispatches[i]);
    }
    return EKRT_OK;
}

static ekrt_status enqueue_dispatch(const ekrt_dispatch *dispatch, cuda_launch *launch, cuda_stream stream) {
    const cuda_program *program = dispatch->program;
    const uint32_t *grid = dispatch->grid;
    if (!program->starts_early)
        return CUDA(cuLaunchKernel, program->function, grid[0], grid[1], grid[2], launch->threads, 1, 1,
                    dispatch->shared_bytes, stream, launch->parameters, NULL);
    cuda_launch_attribute attributes[] = {
        {EK_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {.flag = 1}},
        {EK_CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, {.window = launch->streamed}}};
    const cuda_launch_config config = {
        {grid[0], grid[1], grid[2]},   {launch->threads, 1, 1}, dispatch->shared_bytes, stream, attributes,
        launch->streamed.bytes ? 2 : 1};
    return CUDA(cuLaunchKernelEx, &config, program->function, launch->parameters, NULL);
}

static ekrt_status enqueue(const ekrt_call *call, cuda_stream stream) {
    for (uint32_t i = 0; i < call->dispatch_count; i++)
        EKRT_TRY(enqueue_dispatch(&call->dispatches[i], &((const cuda_call *)call)->launches[i], stream));
    return EKRT_OK;
}

static ekrt_status capture(ekrt_call *const *calls, size_t call_count, cuda_stream stream,
                           cuda_graph *graph) {
    EKRT_TRY(CUDA(cuStreamBeginCapture_v2, stream, EK_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    ekrt_status status = EKRT_OK;
    for (size_t i = 0; status == EKRT_OK && i < call_count; i++)
        status = enqueue(calls[i], stream);
    const int ended = driver->cuStreamEndCapture(stream, graph);
    EKRT_TRY(status);
    return ekrt_cuda_check(driver, ended, "cuStreamEndCapture");
}

/* The device's own stream may be the default one, which cannot be captured. */
static ekrt_status make_graph(ekrt_call *const *calls, size_t call_count, cuda_executable *executable) {
    cuda_stream stream = NULL;
    cuda_graph graph = NULL;
    EKRT_TRY(CUDA(cuStreamCreate, &stream, EK_CU_STREAM_NON_BLOCKING));
    ekrt_status status = capture(calls, call_count, stream, &graph);
    if (status == EKRT_OK) status = CUDA(cuGraphInstantiateWithFlags, executable, graph, 0);
    if (graph) driver->cuGraphDestroy(graph);
    driver->cuStreamDestroy_v2(stream);
    return status;
}

static ekrt_status record(ekrt_call *call) {
    cuda_executable *recorded = &((cuda_call *)call)->recorded;
    if (*recorded || !call->dispatch_count) return EKRT_OK;
    EKRT_TRY(enter(call->device));
    return leave(make_graph(&call, 1, recorded));
}

/* The caller's stream may be capturing, and a graph cannot be launched into that. */
static ekrt_status launch(ekrt_call *call, void *stream) {
    cuda_executable recorded = ((cuda_call *)call)->recorded;
    EKRT_TRY(enter(call->device));
    if (recorded && !stream) return leave(CUDA(cuGraphLaunch, recorded, own_stream(call->device)));
    return leave(enqueue(call, stream ? stream : own_stream(call->device)));
}

static void unbind(ekrt_call *base) {
    const cuda_call *call = (cuda_call *)base;
    free(call->launches);
    if (!call->recorded || !enter_quietly(base->device)) return;
    driver->cuGraphExecDestroy(call->recorded);
    leave(EKRT_OK);
}

/* ---- Timing */

typedef struct {
    cuda_executable executable;
    cuda_event *events; /* one after each run of the graph */
    size_t event_count;
} cuda_stopwatch;

/* Everything is queued before anything is awaited, so the GPU never waits for the host between events. */
static ekrt_status replay(cuda_stopwatch *watch, cuda_stream stream, double *microseconds, size_t samples) {
    watch->events = (cuda_event *)calloc(samples + 1, sizeof(cuda_event));
    if (!watch->events) return EKRT_NO_MEMORY();
    for (; watch->event_count <= samples; watch->event_count++)
        EKRT_TRY(CUDA(cuEventCreate, &watch->events[watch->event_count], 0));
    for (size_t i = 0; i <= samples; i++) {
        EKRT_TRY(CUDA(cuGraphLaunch, watch->executable, stream));
        EKRT_TRY(CUDA(cuEventRecord, watch->events[i], stream));
    }
    EKRT_TRY(CUDA(cuStreamSynchronize, stream));
    for (size_t i = 0; i < samples; i++) {
        float milliseconds = 0;
        EKRT_TRY(CUDA(cuEventElapsedTime, &milliseconds, watch->events[i], watch->events[i + 1]));
        microseconds[i] = 1e3 * milliseconds;
    }
    return EKRT_OK;
}

static ekrt_status time_calls(ekrt_call *const *calls, size_t call_count, double *microseconds,
                              size_t samples) {
    const ekrt_device *device = calls[0]->device;
    cuda_stopwatch watch = {0};
    EKRT_TRY(enter(device));
    ekrt_status status = make_graph(calls, call_count, &watch.executable);
    if (status == EKRT_OK) status = replay(&watch, own_stream(device), microseconds, samples);
    for (size_t i = 0; i < watch.event_count; i++)
        driver->cuEventDestroy_v2(watch.events[i]);
    free((void *)watch.events);
    if (watch.executable) driver->cuGraphExecDestroy(watch.executable);
    return leave(status);
}

#define SHARED_FIELDS                                                                                        \
    .device_size = sizeof(cuda_device), .buffer_size = sizeof(ekrt_buffer),                                  \
    .program_size = sizeof(cuda_program), .call_size = sizeof(cuda_call), .open = open_device,               \
    .adopt = adopt_device, .wait = wait_for_device, .close = close_device, .free_memory = find_free_memory,  \
    .allocate = allocate, .write = write_buffer, .read = read_buffer, .release = release, .pin = pin,        \
    .copy = copy, .fill = fill, .compile = compile, .discard = discard, .compiles_in_parallel = true,        \
    .bind = bind, .record = record, .launch = launch, .time = time_calls, .unbind = unbind

const ekrt_backend ekrt_cuda_backend = {.target = "cuda", .count = count_cuda_devices, SHARED_FIELDS};
const ekrt_backend ekrt_hip_backend = {.target = "hip", .count = count_hip_devices, SHARED_FIELDS};

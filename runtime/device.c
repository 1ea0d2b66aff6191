/* The public functions for devices: checks the caller's input, and hands it to a back end. */
#include "runtime/backend.h"
#include "runtime/resident.h"

#include <stdlib.h>
#include <string.h>

static const ekrt_backend *const backends[] = {&ekrt_c_backend,   &ekrt_vulkan_backend, &ekrt_cuda_backend,
                                               &ekrt_hip_backend, &ekrt_metal_backend,  &ekrt_wgsl_backend};

ekrt_status ekrt_find_backend(const char *target, const ekrt_backend **backend) {
    char known[64] = "";
    for (size_t i = 0; i < EKRT_COUNT(backends); i++) {
        *backend = backends[i];
        if (strcmp(target, backends[i]->target) == 0) return EKRT_OK;
        ekrt_append(known, sizeof known, "%s%s", i ? ", " : "", backends[i]->target);
    }
    return EKRT_FAIL(EKRT_BAD_ARGUMENT, "there is no target \"%s\"; libekrt runs %s", target, known);
}

ekrt_status ekrt_device_count(const char *target, uint32_t *count) {
    if (count) *count = 0;
    if (!target || !count) return EKRT_NULL_ARGUMENT();
    const ekrt_backend *backend = NULL;
    EKRT_TRY(ekrt_find_backend(target, &backend));
    return backend->count(count);
}

/* Adopts `handles` unless they are null. */
static ekrt_status make_device(const ekrt_backend *backend, const ekrt_device_options *options,
                               const void *handles, const char *profile, ekrt_device **result) {
    ekrt_device *device = calloc(1, backend->device_size);
    if (!device) return EKRT_NO_MEMORY();
    device->backend = backend;
    device->info.max_loop_trips = EKRT_ANY_LOOP_TRIPS;
    device->info.max_binding_bytes = EKRT_MAX_EXTENT;
    device->max_bindings = device->max_push_bytes = UINT32_MAX;
    ekrt_status status = handles ? backend->adopt(device, handles) : backend->open(device, options);
    if (status == EKRT_OK) status = ekrt_profile_choose(device, profile);
    if (status == EKRT_OK)
        *result = device;
    else
        ekrt_device_close(device);
    return status;
}

ekrt_status ekrt_backend_open(const ekrt_backend *backend, const ekrt_device_options *options,
                              ekrt_device **device) {
    return make_device(backend, options, NULL, options->profile, device);
}

ekrt_status ekrt_device_open(const char *target, const ekrt_device_options *options, ekrt_device **device) {
    static const ekrt_device_options defaults = {.size = sizeof defaults};
    if (device) *device = NULL;
    if (!target || !device) return EKRT_NULL_ARGUMENT();
    if (!options) options = &defaults;
    EKRT_TRY(ekrt_check_input(options, sizeof *options, "ekrt_device_options"));
    const ekrt_backend *backend = NULL;
    EKRT_TRY(ekrt_find_backend(target, &backend));
    return ekrt_backend_open(backend, options, device);
}

ekrt_status ekrt_device_adopt_cuda(const ekrt_cuda_handles *handles, ekrt_device **device) {
    if (device) *device = NULL;
    if (!handles || !device) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(ekrt_check_input(handles, sizeof *handles, "ekrt_cuda_handles"));
    return make_device(&ekrt_cuda_backend, NULL, handles, handles->profile, device);
}

ekrt_status ekrt_device_adopt_hip(const ekrt_hip_handles *handles, ekrt_device **device) {
    if (device) *device = NULL;
    if (!handles || !device) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(ekrt_check_input(handles, sizeof *handles, "ekrt_hip_handles"));
    return make_device(&ekrt_hip_backend, NULL, &(ekrt_cuda_handles){.stream = handles->stream},
                       handles->profile, device);
}

ekrt_status ekrt_device_adopt_vulkan(const ekrt_vulkan_handles *handles, ekrt_device **device) {
    if (device) *device = NULL;
    if (!handles || !device) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(ekrt_check_input(handles, sizeof *handles, "ekrt_vulkan_handles"));
    return make_device(&ekrt_vulkan_backend, NULL, handles, handles->profile, device);
}

ekrt_status ekrt_device_describe(const ekrt_device *device, ekrt_device_info *info) {
    if (!device || !info) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(ekrt_check_output(info, sizeof *info, "ekrt_device_info"));
    const size_t size = info->size;
    *info = device->info;
    info->matrices = device->features & MANIFEST_MATRICES;
    info->size = size;
    return EKRT_OK;
}

ekrt_status ekrt_device_wait(ekrt_device *device) {
    return device ? device->backend->wait(device) : EKRT_NULL_ARGUMENT();
}

ekrt_status ekrt_device_free_memory(const ekrt_device *device, uint64_t *bytes) {
    if (!device || !bytes) return EKRT_NULL_ARGUMENT();
    const uint64_t all = device->info.memory_bytes;
    *bytes = all > device->allocated ? all - device->allocated : 0;
    return device->backend->free_memory ? device->backend->free_memory(device, bytes) : EKRT_OK;
}

ekrt_status ekrt_device_set_threads(ekrt_device *device, uint32_t threads) {
    if (!device) return EKRT_NULL_ARGUMENT();
    if (device->backend->set_threads) return device->backend->set_threads(device, threads);
    return EKRT_FAIL(EKRT_UNSUPPORTED, "the %s target has no threads to set", device->backend->target);
}

void ekrt_device_close(ekrt_device *device) {
    if (!device) return;
    ekrt_residents_release(device, true);
    device->backend->close(device);
    for (int layer = 0; layer < PROFILE_LAYERS; layer++)
        ekrt_profile_release(&device->profiles[layer]);
    free(device);
}

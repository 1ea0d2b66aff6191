/* The public functions for devices and buffers: checks the caller's input, and hands it to a back end. */
#include "runtime/backend.h"
#include "runtime/resident.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const ekrt_backend *const backends[] = {&ekrt_c_backend, &ekrt_vulkan_backend, &ekrt_cuda_backend,
                                               &ekrt_metal_backend, &ekrt_wgsl_backend};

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
    info->size = size;
    return EKRT_OK;
}

ekrt_status ekrt_device_wait(ekrt_device *device) {
    return device ? device->backend->wait(device) : EKRT_NULL_ARGUMENT();
}

void ekrt_device_close(ekrt_device *device) {
    if (!device) return;
    ekrt_residents_release(device, true);
    device->backend->close(device);
    for (int layer = 0; layer < PROFILE_LAYERS; layer++)
        ekrt_profile_release(&device->profiles[layer]);
    free(device);
}

/* ---- Buffers */

/* `contents` is null unless the buffer is a constant one. */
static ekrt_status make_buffer(ekrt_device *device, const void *contents, uint64_t bytes,
                               ekrt_buffer **result) {
    if (bytes > SIZE_MAX / 2)
        return EKRT_FAIL(EKRT_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes", bytes);
    ekrt_buffer *buffer = calloc(1, device->backend->buffer_size);
    if (!buffer) return EKRT_NO_MEMORY();
    /* Drivers refuse an empty allocation. There is no other padding than bindings need, so that memory
     * checkers see an access past the end. */
    const uint64_t capacity = ekrt_round_up(bytes ? bytes : 1, device->binding_alignment ? 4 : 1);
    *buffer = (ekrt_buffer){.device = device, .bytes = bytes, .capacity = capacity};
    ekrt_status status = device->backend->allocate(buffer, contents != NULL);
    if (status == EKRT_OK && contents) status = ekrt_buffer_write(buffer, 0, contents, bytes);
    if (status == EKRT_OK)
        *result = buffer;
    else
        ekrt_buffer_destroy(buffer);
    return status;
}

ekrt_status ekrt_buffer_create(ekrt_device *device, uint64_t bytes, ekrt_buffer **buffer) {
    if (buffer) *buffer = NULL;
    if (!device || !buffer) return EKRT_NULL_ARGUMENT();
    return make_buffer(device, NULL, bytes, buffer);
}

ekrt_status ekrt_buffer_constant(ekrt_device *device, const void *contents, uint64_t bytes,
                                 ekrt_buffer **buffer) {
    return make_buffer(device, contents, bytes, buffer);
}

ekrt_status ekrt_buffer_adopt(ekrt_device *device, uint64_t handle, uint64_t bytes, ekrt_buffer **buffer) {
    if (buffer) *buffer = NULL;
    if (!device || !buffer || (!handle && bytes)) return EKRT_NULL_ARGUMENT();
    if (bytes > INT64_MAX || (!device->binding_alignment && handle + bytes < handle))
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "no buffer has %" PRIu64 " bytes", bytes);
    *buffer = calloc(1, device->backend->buffer_size);
    if (!*buffer) return EKRT_NO_MEMORY();
    **buffer =
        (ekrt_buffer){.device = device, .handle = handle, .bytes = bytes, .capacity = bytes, .adopted = true};
    return EKRT_OK;
}

static ekrt_status check_copy(const ekrt_buffer *buffer, uint64_t offset, uint64_t bytes) {
    if (offset <= buffer->bytes && bytes <= buffer->bytes - offset) return EKRT_OK;
    return EKRT_FAIL(EKRT_BAD_ARGUMENT,
                     "cannot copy %" PRIu64 " bytes at offset %" PRIu64 " of a buffer of %" PRIu64, bytes,
                     offset, buffer->bytes);
}

ekrt_status ekrt_buffer_write(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes) {
    if (!buffer || (!from && bytes)) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(check_copy(buffer, offset, bytes));
    return bytes ? buffer->device->backend->write(buffer, offset, from, bytes)
                 : ekrt_device_wait(buffer->device);
}

ekrt_status ekrt_buffer_read(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes) {
    if (!buffer || (!to && bytes)) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(check_copy(buffer, offset, bytes));
    return bytes ? buffer->device->backend->read(buffer, offset, to, bytes)
                 : ekrt_device_wait(buffer->device);
}

void ekrt_buffer_destroy(ekrt_buffer *buffer) {
    if (buffer && !buffer->adopted) buffer->device->backend->release(buffer);
    free(buffer);
}

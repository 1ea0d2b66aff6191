/* WebGPU's queue and buffers. It copies only whole words, and reads only through a buffer that can be mapped.
 */
#include "runtime/backends/webgpu.h"

#include <inttypes.h>
#include <string.h>

enum { STAGING_BYTES = 16 << 20 };

/* ---- The queue */

ekrt_status ekrt_webgpu_submit(webgpu_device *device, WGPUCommandEncoder encoder) {
    WGPUCommandBuffer commands = ekrt_webgpu.wgpuCommandEncoderFinish(encoder, NULL);
    /* wgpu-native aborts if it is given invalid commands. */
    const ekrt_status status = ekrt_webgpu_check(device);
    if (status == EKRT_OK) ekrt_webgpu.wgpuQueueSubmit(device->queue, 1, &commands);
    ekrt_webgpu.wgpuCommandBufferRelease(commands);
    ekrt_webgpu.wgpuCommandEncoderRelease(encoder);
    return status;
}

ekrt_status ekrt_webgpu_wait(ekrt_device *base) {
    webgpu_device *device = (webgpu_device *)base;
    EKRT_TRY(ekrt_webgpu_check(device));
    /* Writes wait for a submission. */
    ekrt_webgpu.wgpuQueueSubmit(device->queue, 0, NULL);
    ekrt_webgpu.wgpuDevicePoll(device->handle, true, NULL);
    EKRT_TRY(ekrt_webgpu_check(device));
    return ekrt_webgpu_check_guard(device);
}

/* ---- Buffers */

ekrt_status ekrt_webgpu_create_buffer(webgpu_device *device, uint64_t bytes, WGPUBufferUsage usage,
                                      WGPUBuffer *buffer) {
    *buffer = ekrt_webgpu.wgpuDeviceCreateBuffer(device->handle,
                                                 &(WGPUBufferDescriptor){.usage = usage, .size = bytes});
    return ekrt_webgpu_check(device);
}

ekrt_status ekrt_webgpu_allocate(ekrt_buffer *buffer, bool constant) {
    (void)constant;
    webgpu_device *device = (webgpu_device *)buffer->device;
    buffer->capacity = ekrt_round_up(buffer->capacity, WEBGPU_LEAST_BINDING);
    if (buffer->capacity > device->max_buffer_bytes)
        return EKRT_FAIL(EKRT_OUT_OF_MEMORY,
                         "cannot allocate %" PRIu64 " bytes; the device's limit is %" PRIu64, buffer->bytes,
                         device->max_buffer_bytes);
    WGPUBuffer handle = NULL;
    const ekrt_status status = ekrt_webgpu_create_buffer(
        device, buffer->capacity, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst,
        &handle);
    buffer->handle = (uintptr_t)handle;
    return status;
}

void ekrt_webgpu_release(ekrt_buffer *buffer) {
    if (buffer->handle) ekrt_webgpu.wgpuBufferRelease(ekrt_webgpu_handle(buffer));
}

/* ---- Copies */

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *result, void *unused) {
    (void)message, (void)unused;
    *(WGPUMapAsyncStatus *)result = status;
}

/* The words that cover the piece must fit the staging buffer. */
static ekrt_status download_piece(webgpu_device *device, WGPUBuffer from, uint64_t offset, void *to,
                                  uint64_t bytes) {
    const uint64_t lead = offset % 4, covered = ekrt_round_up(lead + bytes, 4);
    WGPUCommandEncoder encoder = ekrt_webgpu.wgpuDeviceCreateCommandEncoder(device->handle, NULL);
    ekrt_webgpu.wgpuCommandEncoderCopyBufferToBuffer(encoder, from, offset - lead, device->staging, 0,
                                                     covered);
    EKRT_TRY(ekrt_webgpu_submit(device, encoder));
    WGPUMapAsyncStatus mapped = WGPUMapAsyncStatus_Unknown;
    ekrt_webgpu.wgpuBufferMapAsync(device->staging, WGPUMapMode_Read, 0, covered,
                                   (WGPUBufferMapCallbackInfo){.mode = WGPUCallbackMode_AllowSpontaneous,
                                                               .callback = on_mapped,
                                                               .userdata1 = &mapped});
    ekrt_webgpu.wgpuDevicePoll(device->handle, true, NULL);
    EKRT_TRY(ekrt_webgpu_check(device));
    if (mapped != WGPUMapAsyncStatus_Success)
        return EKRT_FAIL(EKRT_DEVICE_ERROR, "cannot map a WebGPU buffer");
    const char *words = ekrt_webgpu.wgpuBufferGetConstMappedRange(device->staging, 0, covered);
    memcpy(to, words + lead, bytes);
    ekrt_webgpu.wgpuBufferUnmap(device->staging);
    return EKRT_OK;
}

static ekrt_status need_staging(webgpu_device *device) {
    if (device->staging) return EKRT_OK;
    WGPUBuffer staging = NULL;
    const ekrt_status status = ekrt_webgpu_create_buffer(
        device, STAGING_BYTES + 4, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, &staging);
    if (status == EKRT_OK)
        device->staging = staging;
    else if (staging)
        ekrt_webgpu.wgpuBufferRelease(staging);
    return status;
}

static uint64_t next_piece(uint64_t left) {
    return left < STAGING_BYTES ? left : STAGING_BYTES;
}

ekrt_status ekrt_webgpu_download(webgpu_device *device, WGPUBuffer from, uint64_t offset, void *to,
                                 uint64_t bytes) {
    EKRT_TRY(need_staging(device));
    for (uint64_t done = 0; done < bytes; done += STAGING_BYTES)
        EKRT_TRY(download_piece(device, from, offset + done, (char *)to + done, next_piece(bytes - done)));
    return EKRT_OK;
}

ekrt_status ekrt_webgpu_read(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes) {
    webgpu_device *device = (webgpu_device *)buffer->device;
    EKRT_TRY(ekrt_webgpu_check_guard(device));
    return ekrt_webgpu_download(device, ekrt_webgpu_handle(buffer), offset, to, bytes);
}

/* Writes the first word, if it is wanted only in part, or else whole words; and says how many bytes. */
static ekrt_status upload_piece(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t *bytes) {
    const webgpu_device *device = (webgpu_device *)buffer->device;
    const uint64_t lead = offset % 4;
    if (!lead && *bytes >= 4) {
        *bytes = next_piece(*bytes / 4 * 4);
        ekrt_webgpu.wgpuQueueWriteBuffer(device->queue, ekrt_webgpu_handle(buffer), offset, from, *bytes);
    } else {
        char word[4];
        if (*bytes > 4 - lead) *bytes = 4 - lead;
        EKRT_TRY(ekrt_webgpu_read(buffer, offset - lead, word, sizeof word));
        memcpy(word + lead, from, *bytes);
        ekrt_webgpu.wgpuQueueWriteBuffer(device->queue, ekrt_webgpu_handle(buffer), offset - lead, word,
                                         sizeof word);
    }
    return ekrt_webgpu_wait(buffer->device);
}

ekrt_status ekrt_webgpu_write(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes) {
    for (uint64_t done = 0, piece; done < bytes; done += piece) {
        piece = bytes - done;
        EKRT_TRY(upload_piece(buffer, offset + done, (const char *)from + done, &piece));
    }
    return EKRT_OK;
}

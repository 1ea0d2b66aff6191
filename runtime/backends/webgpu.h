/* What the files of the "wgsl" back end share. It is written for the webgpu.h of wgpu-native 27, and built
 * only where that is installed. */
#ifndef RUNTIME_BACKENDS_WEBGPU_H
#define RUNTIME_BACKENDS_WEBGPU_H

#include "runtime/backend.h"
#include "runtime/file.h"

#include <stdatomic.h>
#include <wgpu.h>

#define WEBGPU_FUNCTIONS(X)                                                                                  \
    X(wgpuAdapterGetInfo)                                                                                    \
    X(wgpuAdapterGetLimits)                                                                                  \
    X(wgpuAdapterHasFeature)                                                                                 \
    X(wgpuAdapterInfoFreeMembers)                                                                            \
    X(wgpuAdapterRelease)                                                                                    \
    X(wgpuAdapterRequestDevice)                                                                              \
    X(wgpuBindGroupLayoutRelease)                                                                            \
    X(wgpuBindGroupRelease)                                                                                  \
    X(wgpuBufferGetConstMappedRange)                                                                         \
    X(wgpuBufferMapAsync)                                                                                    \
    X(wgpuBufferRelease)                                                                                     \
    X(wgpuBufferUnmap)                                                                                       \
    X(wgpuCommandBufferRelease)                                                                              \
    X(wgpuCommandEncoderBeginComputePass)                                                                    \
    X(wgpuCommandEncoderCopyBufferToBuffer)                                                                  \
    X(wgpuCommandEncoderFinish)                                                                              \
    X(wgpuCommandEncoderRelease)                                                                             \
    X(wgpuCommandEncoderResolveQuerySet)                                                                     \
    X(wgpuComputePassEncoderDispatchWorkgroups)                                                              \
    X(wgpuComputePassEncoderEnd)                                                                             \
    X(wgpuComputePassEncoderRelease)                                                                         \
    X(wgpuComputePassEncoderSetBindGroup)                                                                    \
    X(wgpuComputePassEncoderSetPipeline)                                                                     \
    X(wgpuComputePipelineRelease)                                                                            \
    X(wgpuCreateInstance)                                                                                    \
    X(wgpuDeviceCreateBindGroup)                                                                             \
    X(wgpuDeviceCreateBindGroupLayout)                                                                       \
    X(wgpuDeviceCreateBuffer)                                                                                \
    X(wgpuDeviceCreateCommandEncoder)                                                                        \
    X(wgpuDeviceCreateComputePipeline)                                                                       \
    X(wgpuDeviceCreatePipelineLayout)                                                                        \
    X(wgpuDeviceCreateQuerySet)                                                                              \
    X(wgpuDeviceCreateShaderModule)                                                                          \
    X(wgpuDeviceGetLimits)                                                                                   \
    X(wgpuDeviceGetQueue)                                                                                    \
    X(wgpuDevicePoll)                                                                                        \
    X(wgpuDeviceRelease)                                                                                     \
    X(wgpuInstanceEnumerateAdapters)                                                                         \
    X(wgpuInstanceRelease)                                                                                   \
    X(wgpuPipelineLayoutRelease)                                                                             \
    X(wgpuQuerySetRelease)                                                                                   \
    X(wgpuQueueGetTimestampPeriod)                                                                           \
    X(wgpuQueueRelease)                                                                                      \
    X(wgpuQueueSubmit)                                                                                       \
    X(wgpuQueueWriteBuffer)                                                                                  \
    X(wgpuShaderModuleRelease)

typedef struct {
#define X(name) __typeof__(name) *(name);
    WEBGPU_FUNCTIONS(X)
#undef X
} ekrt_webgpu_library;

/* Loaded by the time that a device is open. */
extern ekrt_webgpu_library ekrt_webgpu;

/* A binding must hold one element of its array, which is at most a vector. */
enum { WEBGPU_LEAST_BINDING = 16 };

/* See loop_guard.h. All is null on a device that needs none. */
typedef struct {
    WGPUBuffer buffer;
    WGPUBindGroupLayout layout;
    WGPUBindGroup group;
    bool unchecked; /* something was launched since it was last read */
} webgpu_guard;

typedef struct {
    ekrt_device base;
    WGPUInstance instance;
    WGPUDevice handle;
    WGPUQueue queue;
    WGPUBuffer staging; /* for reading; made when first needed */
    /* Buffers for the bindings that a kernel will not touch: one for those that are read-only, and one for
     * the others. */
    ekrt_buffer *placeholders[2];
    webgpu_guard guard;
    uint64_t max_buffer_bytes;
    bool timestamps;
    atomic_bool lost;
} webgpu_device;

static inline WGPUBuffer ekrt_webgpu_handle(const ekrt_buffer *buffer) {
    return ekrt_pointer(buffer->handle);
}

/* ---- webgpu_device.c */

ekrt_status ekrt_webgpu_count(uint32_t *count);
ekrt_status ekrt_webgpu_open(ekrt_device *base, const ekrt_device_options *options);
void ekrt_webgpu_close(ekrt_device *base);
/* Fails if WebGPU has reported an error on this thread since the last check, or ever lost the device. */
ekrt_status ekrt_webgpu_check(webgpu_device *device);

/* ---- webgpu_guard.c */

ekrt_status ekrt_webgpu_open_guard(webgpu_device *device);
ekrt_status ekrt_webgpu_guard_loops(const char *file, ekrt_blob *code);
/* Waits, and fails if a kernel that was launched since the last check had its loops stopped. */
ekrt_status ekrt_webgpu_check_guard(webgpu_device *device);
void ekrt_webgpu_close_guard(webgpu_device *device);

/* ---- webgpu_memory.c */

/* Finishes and releases the encoder. */
ekrt_status ekrt_webgpu_submit(webgpu_device *device, WGPUCommandEncoder encoder);
ekrt_status ekrt_webgpu_wait(ekrt_device *base);
/* The buffer is to be released even if this fails. */
ekrt_status ekrt_webgpu_create_buffer(webgpu_device *device, uint64_t bytes, WGPUBufferUsage usage,
                                      WGPUBuffer *buffer);
ekrt_status ekrt_webgpu_download(webgpu_device *device, WGPUBuffer from, uint64_t offset, void *to,
                                 uint64_t bytes);
ekrt_status ekrt_webgpu_allocate(ekrt_buffer *buffer, bool constant);
ekrt_status ekrt_webgpu_write(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes);
ekrt_status ekrt_webgpu_read(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes);
void ekrt_webgpu_release(ekrt_buffer *buffer);

#endif

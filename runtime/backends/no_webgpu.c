/* The "wgsl" back end of a libekrt that was built without WebGPU's headers: it has no devices, and says why.
 */
#include "runtime/backend.h"

static ekrt_status count(uint32_t *devices) {
    *devices = 0;
    return EKRT_FAIL(EKRT_UNAVAILABLE, "libekrt was built without the headers of wgpu-native 27; "
                                       "docs/webgpu.md says how to install them");
}

static ekrt_status open_none(ekrt_device *device, const ekrt_device_options *options) {
    (void)device, (void)options;
    uint32_t devices;
    return count(&devices);
}

static void close_none(ekrt_device *device) {
    (void)device;
}

const ekrt_backend ekrt_wgsl_backend = {.target = "wgsl",
                                        .device_size = sizeof(ekrt_device),
                                        .count = count,
                                        .open = open_none,
                                        .close = close_none};

/* A Vulkan device for shaders that ekgen did not generate. For ekgen's own tools; not installed. */
#ifndef RUNTIME_BACKENDS_VULKAN_FOREIGN_H
#define RUNTIME_BACKENDS_VULKAN_FOREIGN_H

#include "runtime/ekrt.h"

/* As ekrt_device_open, but it enables what an engine would: narrow arithmetic and every core feature. One of
 * those is robustBufferAccess, so a wild access gives a wrong value rather than a lost device. */
ekrt_status ekrt_vulkan_open_for_foreign_shaders(const ekrt_device_options *options, ekrt_device **device);

/* The newest that the device takes, as a module's header spells it. */
uint32_t ekrt_vulkan_spirv_version(const ekrt_device *device);
/* EKRT_UNSUPPORTED unless such a device has this SPIR-V capability enabled. */
ekrt_status ekrt_vulkan_check_spirv_capability(const ekrt_device *device, uint32_t capability);

#endif

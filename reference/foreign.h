/* Somebody else's Vulkan shader in the place of a generated kernel. It gets that kernel's bindings, push
 * constants, spec constants and grids, so whatever can run a bundle can run it. */
#ifndef REFERENCE_FOREIGN_H
#define REFERENCE_FOREIGN_H

#include "reference/spirv.h"
#include "reference/subject.h"

typedef struct {
    const char *binary; /* the file of its SPIR-V */
    spirv_interface interface;
    /* What it replaces. */
    const manifest_instance *instance;
    const manifest_variant *variant;
    const manifest_kernel *kernel;
} foreign_shader;

/* Why the shader cannot take the kernel's place, or null. */
const char *foreign_check_abi(arena *memory, const foreign_shader *shader);
/* Why a device that was opened for foreign shaders cannot run it, or null. */
const char *foreign_check_device(arena *memory, const foreign_shader *shader, const ekrt_device *device);
/* The kernel's ABI, as indented lines. */
const char *foreign_describe_abi(arena *memory, const manifest_kernel *kernel);

/* A copy of the instance with only that variant, and the shader for the kernel. It borrows from the bundle.
 */
manifest_instance foreign_instance(arena *memory, const foreign_shader *shader);

#endif

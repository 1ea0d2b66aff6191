/* Drivers trust that a shader fits its pipeline's layout and the device, so those are checked here. */
#include "reference/foreign.h"

#include "runtime/backends/vulkan_foreign.h"

#include <inttypes.h>

static const char *check_binding(arena *memory, const spirv_binding *theirs, const manifest_kernel *kernel) {
    const uint32_t number = theirs->number;
    if (theirs->set)
        return arena_printf(memory, "it uses descriptor set %u, and there is only set 0", theirs->set);
    if (number >= kernel->binding_count)
        return arena_printf(memory, "it uses binding %u, and there are only %u", number,
                            kernel->binding_count);
    const manifest_binding *ours = &kernel->bindings[number];
    if (!theirs->is_storage_buffer)
        return arena_printf(memory, "its binding %u is not a single storage buffer", number);
    if (theirs->write_only && ours->access == MANIFEST_READ)
        return arena_printf(memory, "its binding %u is writeonly, and that is the input %s", number,
                            ours->name);
    return NULL;
}

/* A binding may be declared several times, under different types. */
static bool can_write(const spirv_interface *interface, uint32_t number) {
    for (uint32_t i = 0; i < interface->bindings.count; i++)
        if (interface->bindings.items[i].number == number && !interface->bindings.items[i].read_only)
            return true;
    return false;
}

/* The runtime passes the workgroup's size after the kernel's own constants. */
static const char *check_spec(arena *memory, const spirv_spec *theirs, const manifest_kernel *kernel) {
    if (theirs->id > kernel->spec_count) return NULL;
    if (theirs->bytes != 4)
        return arena_printf(memory, "its spec constant %u does not have 32 bits", theirs->id);
    if (theirs->id == kernel->spec_count && !theirs->is_lanes)
        return arena_printf(memory, "it has a spec constant %u, an id that is kept for the workgroup's size",
                            theirs->id);
    if (theirs->id < kernel->spec_count && theirs->is_lanes)
        return arena_printf(memory, "it takes its workgroup's size from spec constant %u, which is %s",
                            theirs->id, kernel->specs[theirs->id].name);
    return NULL;
}

const char *foreign_check_abi(arena *memory, const foreign_shader *shader) {
    const spirv_interface *theirs = &shader->interface;
    const manifest_kernel *kernel = shader->kernel;
    const char *fault = NULL;
    for (uint32_t i = 0; i < theirs->bindings.count && !fault; i++)
        fault = check_binding(memory, &theirs->bindings.items[i], kernel);
    for (uint32_t i = 0; i < kernel->binding_count && !fault; i++)
        if (kernel->bindings[i].access & MANIFEST_WRITE && !can_write(theirs, i))
            fault = arena_printf(memory, "it cannot write binding %u, the output %s", i,
                                 kernel->bindings[i].name);
    /* A block that is never read is optimised away, but one of another size has another layout. */
    if (!fault && theirs->push_bytes && theirs->push_bytes != UINT64_C(4) * kernel->push_count)
        fault = arena_printf(memory, "its push block has %" PRIu64 " bytes, not %u", theirs->push_bytes,
                             4 * kernel->push_count);
    for (uint32_t i = 0; i < theirs->specs.count && !fault; i++)
        fault = check_spec(memory, &theirs->specs.items[i], kernel);
    return fault;
}

static bool takes_lanes_from_the_plan(const foreign_shader *shader) {
    for (uint32_t i = 0; i < shader->interface.specs.count; i++) {
        const spirv_spec *spec = &shader->interface.specs.items[i];
        if (spec->is_lanes) return spec->id == shader->kernel->spec_count;
    }
    return false;
}

const char *foreign_check_device(arena *memory, const foreign_shader *shader, const ekrt_device *device) {
    const spirv_interface *theirs = &shader->interface;
    const uint32_t newest = ekrt_vulkan_spirv_version(device);
    if (theirs->version > newest)
        return arena_printf(memory, "it is SPIR-V %u.%u, and the device takes up to 1.%u",
                            theirs->version >> 16, theirs->version >> 8 & 0xff, newest >> 8 & 0xff);
    for (uint32_t i = 0; i < theirs->capabilities.count; i++)
        if (ekrt_vulkan_check_spirv_capability(device, theirs->capabilities.items[i]) != EKRT_OK)
            return arena_string(memory, ekrt_error());
    ekrt_device_info info = {.size = sizeof info};
    ekrt_device_describe(device, &info);
    if (theirs->shared_bytes > info.max_shared_bytes)
        return arena_printf(memory,
                            "it needs %" PRIu64 " bytes of shared memory, and the device has %" PRIu64,
                            theirs->shared_bytes, info.max_shared_bytes);
    if (takes_lanes_from_the_plan(shader)) return NULL;
    const double lanes = (double)theirs->workgroup[0] * theirs->workgroup[1] * theirs->workgroup[2];
    if (lanes < 1 || lanes > (double)info.max_lanes)
        return arena_printf(memory, "its workgroup has %.0f lanes, and the device takes 1 to %" PRIu64, lanes,
                            info.max_lanes);
    const uint32_t subgroup = shader->kernel->subgroups ? shader->variant->subgroup_size : 0;
    if (subgroup && theirs->workgroup[0] % subgroup)
        return arena_printf(memory,
                            "its workgroup is %u wide, and the variant %s runs in full subgroups of %u",
                            theirs->workgroup[0], shader->variant->name, subgroup);
    return NULL;
}

const char *foreign_describe_abi(arena *memory, const manifest_kernel *kernel) {
    text out = {.memory = memory};
    text_add(&out, "    bindings:");
    for (uint32_t i = 0; i < kernel->binding_count; i++)
        text_printf(&out, "%s %u %s%s", i ? "," : "", i, kernel->bindings[i].name,
                    kernel->bindings[i].access & MANIFEST_WRITE ? " (written)" : "");
    text_printf(&out, "\n    push block, %u bytes:", 4 * kernel->push_count);
    for (uint32_t i = 0; i < kernel->push_count; i++)
        text_printf(&out, "%s %s", i ? "," : "", kernel->push[i].name);
    if (kernel->spec_count) text_add(&out, "\n    spec constants:");
    for (uint32_t i = 0; i < kernel->spec_count; i++)
        text_printf(&out, "%s %u %s", i ? "," : "", i, kernel->specs[i].name);
    return out.chars;
}

manifest_instance foreign_instance(arena *memory, const foreign_shader *shader) {
    manifest_kernel *kernel = arena_copy(memory, shader->kernel, sizeof *kernel);
    kernel->binary = shader->binary;
    kernel->entry = shader->interface.entry;
    manifest_variant *variant = arena_copy(memory, shader->variant, sizeof *variant);
    manifest_step *steps = arena_copy(memory, variant->steps, variant->step_count * sizeof *steps);
    for (manifest_step *step = steps; step < steps + variant->step_count; step++)
        if (step->kind == MANIFEST_LAUNCH && step->launch.kernel == shader->kernel)
            step->launch.kernel = kernel;
    variant->steps = steps;
    manifest_instance instance = *shader->instance;
    instance.variants = variant;
    instance.variant_count = 1;
    return instance;
}

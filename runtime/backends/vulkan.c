/* The "vulkan" back end's pipelines and calls. */
#include "runtime/backends/vulkan.h"

#include "runtime/backends/spirv_patch.h"
#include "runtime/cache.h"
#include "runtime/checksums.h"
#include "runtime/system.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
} vulkan_program;

typedef struct {
    VkDescriptorSet set;
    uint32_t push[MANIFEST_MAX_PUSH_WORDS];
} vulkan_launch;

typedef struct {
    ekrt_call base;
    vulkan_launch *launches;
    VkDescriptorPool pool;
    VkCommandBuffer commands; /* the launches, ready for the device's own queue */
} vulkan_call;

/* ---- Programs */

static ekrt_status fit_module(const vulkan_device *device, const char *file, ekrt_blob *code) {
    if (!ekrt_spirv_is_whole(code))
        return EKRT_FAIL(EKRT_BAD_BUNDLE, "%s is not a whole SPIR-V module", file);
    if (device->keeps_half_subnormals) EKRT_TRY(ekrt_spirv_keep_half_subnormals(code));
    EKRT_TRY(ekrt_spirv_extend_modes(code, device->tied_widths));
    return device->guard.set ? ekrt_spirv_guard_loops(code) : EKRT_OK;
}

static ekrt_status load_module(const vulkan_device *device, const manifest_kernel *kernel,
                               VkShaderModule *module, uint64_t *hash) {
    if (!kernel->binary)
        return EKRT_FAIL(EKRT_BAD_BUNDLE, "the manifest names no binary for %s", kernel->name);
    ekrt_blob code;
    EKRT_TRY(ekrt_read_bundle_file(kernel->binary, &code));
    ekrt_status status = fit_module(device, kernel->binary, &code);
    const VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = code.size,
                                           .pCode = (const void *)code.bytes};
    if (status == EKRT_OK) status = VULKAN(device, vkCreateShaderModule, &info, NULL, module);
    *hash = ekrt_hash(EKRT_HASH_START, code.bytes, code.size);
    free(code.bytes);
    return status;
}

static ekrt_status create_layouts(const vulkan_device *device, const manifest_kernel *kernel,
                                  vulkan_program *program) {
    VkDescriptorSetLayoutBinding bindings[MANIFEST_MAX_BINDINGS];
    for (uint32_t i = 0; i < kernel->binding_count; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){.binding = i,
                                                     .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                                     .descriptorCount = 1,
                                                     .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayoutCreateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = kernel->binding_count,
                                                 .pBindings = bindings};
    EKRT_TRY(VULKAN(device, vkCreateDescriptorSetLayout, &set, NULL, &program->set_layout));
    const VkPushConstantRange push = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                      .size = 4 * kernel->push_count};
    const VkDescriptorSetLayout sets[] = {program->set_layout, device->guard.layout};
    const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = device->guard.set ? 2 : 1,
                                               .pSetLayouts = sets,
                                               .pushConstantRangeCount = kernel->push_count > 0,
                                               .pPushConstantRanges = &push};
    return VULKAN(device, vkCreatePipelineLayout, &layout, NULL, &program->layout);
}

static ekrt_status create_pipeline(const vulkan_device *device, const ekrt_program_key *key,
                                   VkShaderModule module, VkPipelineCache cache, vulkan_program *program) {
    const uint32_t own = key->kernel->spec_count;
    const uint32_t added[] = {key->lanes, key->matrix_order, device->keeps_half_subnormals,
                              key->subgroup_size};
    /* Somebody else's shader may use the ids after the workgroup's size. */
    const uint32_t count = own + (device->for_foreign_shaders && !key->matrix_order ? 1 : EKRT_COUNT(added));
    uint32_t values[MANIFEST_MAX_SPECS + EKRT_COUNT(added)];
    VkSpecializationMapEntry entries[EKRT_COUNT(values)];
    for (uint32_t i = 0; i < count; i++) {
        values[i] = i < own ? key->specs[i] : added[i - own];
        entries[i] = (VkSpecializationMapEntry){.constantID = i, .offset = 4 * i, .size = 4};
    }
    const VkSpecializationInfo constants = {.mapEntryCount = count,
                                            .pMapEntries = entries,
                                            .dataSize = count * sizeof values[0],
                                            .pData = values};
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = key->subgroup_size};
    const VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .pNext = key->subgroup_size && device->chooses_subgroup_size ? &size : NULL,
                  .flags =
                      key->subgroup_size ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = key->kernel->entry,
                  .pSpecializationInfo = &constants},
        .layout = program->layout};
    const ekrt_status status =
        VULKAN(device, vkCreateComputePipelines, cache, 1, &info, NULL, &program->pipeline);
    return status == EKRT_OK ? status
                             : EKRT_FAIL(status, "cannot compile %s: %s", key->kernel->name, ekrt_error());
}

static void save_cache(const vulkan_device *device, VkPipelineCache cache, const char *const *entry) {
    char directory[EKRT_PATH_BYTES];
    size_t size = 0;
    if (!ekrt_cache_directory("vulkan", directory) ||
        device->vkGetPipelineCacheData(device->handle, cache, &size, NULL) != VK_SUCCESS)
        return;
    void *bytes = malloc(size);
    if (bytes && device->vkGetPipelineCacheData(device->handle, cache, &size, bytes) == VK_SUCCESS)
        ekrt_cache_put("vulkan", entry, bytes, size);
    free(bytes);
}

/* Each pipeline has a VkPipelineCache of its own on disk, so threads and processes never merge any. The
 * driver ignores one that does not suit it. */
static ekrt_status create_cached_pipeline(const vulkan_device *device, const ekrt_program_key *key,
                                          VkShaderModule module, uint64_t hash, vulkan_program *program) {
    const uint32_t shape[] = {key->subgroup_size, key->lanes, key->matrix_order};
    char name[17] = "";
    ekrt_append(name, sizeof name, "%016" PRIx64,
                ekrt_hash(ekrt_hash(hash, shape, sizeof shape), key->specs, sizeof key->specs));
    const char *const entry[] = {device->compiler, name, NULL};
    ekrt_blob saved = {0};
    const bool found = ekrt_cache_get("vulkan", entry, &saved);
    const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                            .initialDataSize = found ? saved.size : 0,
                                            .pInitialData = saved.bytes};
    VkPipelineCache cache = VK_NULL_HANDLE;
    ekrt_status status = VULKAN(device, vkCreatePipelineCache, &info, NULL, &cache);
    if (found) free(saved.bytes);
    EKRT_TRY(status);
    status = create_pipeline(device, key, module, cache, program);
    if (status == EKRT_OK && !found) save_cache(device, cache, entry);
    device->vkDestroyPipelineCache(device->handle, cache, NULL);
    return status;
}

static ekrt_status compile(ekrt_device *base, const ekrt_program_key *key, void *program) {
    const vulkan_device *device = (vulkan_device *)base;
    EKRT_TRY(create_layouts(device, key->kernel, program));
    VkShaderModule module = VK_NULL_HANDLE;
    uint64_t hash = 0;
    EKRT_TRY(load_module(device, key->kernel, &module, &hash));
    const ekrt_status status = create_cached_pipeline(device, key, module, hash, program);
    device->vkDestroyShaderModule(device->handle, module, NULL);
    return status;
}

static void discard(ekrt_device *base, void *made) {
    const vulkan_device *device = (vulkan_device *)base;
    const vulkan_program *program = made;
    device->vkDestroyPipeline(device->handle, program->pipeline, NULL);
    device->vkDestroyPipelineLayout(device->handle, program->layout, NULL);
    device->vkDestroyDescriptorSetLayout(device->handle, program->set_layout, NULL);
}

/* ---- Calls */

static VkDescriptorBufferInfo cover(const vulkan_device *device, const ekrt_range *range) {
    if (!range->buffer)
        return (VkDescriptorBufferInfo){ekrt_vulkan_handle(device->placeholder), 0, VK_WHOLE_SIZE};
    const ekrt_range bound = ekrt_range_cover(range);
    return (VkDescriptorBufferInfo){ekrt_vulkan_handle(bound.buffer), bound.offset, bound.bytes};
}

static ekrt_status bind_dispatch(const vulkan_call *call, const ekrt_dispatch *dispatch,
                                 vulkan_launch *launch) {
    const vulkan_device *device = (vulkan_device *)call->base.device;
    const manifest_kernel *kernel = dispatch->key.kernel;
    const VkDescriptorSetAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = call->pool,
        .descriptorSetCount = 1,
        .pSetLayouts = &((const vulkan_program *)dispatch->program)->set_layout};
    EKRT_TRY(VULKAN(device, vkAllocateDescriptorSets, &allocation, &launch->set));
    for (uint32_t i = 0; i < kernel->binding_count; i++) {
        const VkDescriptorBufferInfo buffer = cover(device, &dispatch->ranges[i]);
        if (buffer.offset % device->base.binding_alignment)
            return EKRT_FAIL(EKRT_UNSUPPORTED,
                             "%s is bound where it starts, which must be a multiple of %u bytes",
                             kernel->bindings[i].name, device->base.binding_alignment);
        const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                            .dstSet = launch->set,
                                            .dstBinding = i,
                                            .descriptorCount = 1,
                                            .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                            .pBufferInfo = &buffer};
        device->vkUpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
    }
    ekrt_fill_push(dispatch, launch->push);
    return EKRT_OK;
}

/* Unless it is concurrent, a dispatch waits for the compute work before it, ours or the caller's. */
static void record_call(const vulkan_device *device, VkCommandBuffer commands, const void *context) {
    const vulkan_call *call = context;
    const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    for (uint32_t i = 0; i < call->base.dispatch_count; i++) {
        const ekrt_dispatch *dispatch = &call->base.dispatches[i];
        const vulkan_program *program = dispatch->program;
        const uint32_t push_bytes = 4 * dispatch->key.kernel->push_count;
        if (!dispatch->concurrent)
            device->vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                         VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, NULL, 0,
                                         NULL);
        device->vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, program->pipeline);
        const VkDescriptorSet sets[] = {call->launches[i].set, device->guard.set};
        device->vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, program->layout, 0,
                                        device->guard.set ? 2 : 1, sets, 0, NULL);
        if (push_bytes)
            device->vkCmdPushConstants(commands, program->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, push_bytes,
                                       call->launches[i].push);
        device->vkCmdDispatch(commands, dispatch->grid[0], dispatch->grid[1], dispatch->grid[2]);
    }
}

static ekrt_status bind(ekrt_call *base) {
    vulkan_call *call = (vulkan_call *)base;
    const vulkan_device *device = (vulkan_device *)base->device;
    if (!base->dispatch_count) return EKRT_OK;
    call->launches = calloc(base->dispatch_count, sizeof(vulkan_launch));
    if (!call->launches) return EKRT_NO_MEMORY();
    /* A pool may not be empty. */
    VkDescriptorPoolSize size = {.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .descriptorCount = 1};
    for (uint32_t i = 0; i < base->dispatch_count; i++)
        size.descriptorCount += base->dispatches[i].key.kernel->binding_count;
    const VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = base->dispatch_count,
                                             .poolSizeCount = 1,
                                             .pPoolSizes = &size};
    EKRT_TRY(VULKAN(device, vkCreateDescriptorPool, &pool, NULL, &call->pool));
    for (uint32_t i = 0; i < base->dispatch_count; i++)
        EKRT_TRY(bind_dispatch(call, &base->dispatches[i], &call->launches[i]));
    if (!device->queue) return EKRT_OK;
    /* Simultaneous use lets a call be launched again without waiting for its last launch. */
    return ekrt_vulkan_record(device, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, record_call, call,
                              &call->commands);
}

static ekrt_status launch(ekrt_call *base, void *stream) {
    const vulkan_call *call = (vulkan_call *)base;
    vulkan_device *device = (vulkan_device *)base->device;
    if (stream) {
        /* Such a caller may never wait through us. */
        EKRT_TRY(ekrt_vulkan_check_guard(device));
        record_call(device, stream, call);
        return EKRT_OK;
    }
    EKRT_TRY(ekrt_vulkan_need_queue(device));
    return ekrt_vulkan_submit(device, call->commands);
}

static void unbind(ekrt_call *base) {
    vulkan_call *call = (vulkan_call *)base;
    const vulkan_device *device = (vulkan_device *)base->device;
    if (call->commands)
        device->vkFreeCommandBuffers(device->handle, device->command_pool, 1, &call->commands);
    device->vkDestroyDescriptorPool(device->handle, call->pool, NULL);
    free(call->launches);
}

/* ---- Timing */

typedef struct {
    ekrt_call *const *calls;
    size_t call_count;
    VkQueryPool stamps;
    uint32_t stamp_count; /* one after each run of the calls */
} vulkan_stopwatch;

static void record_runs(const vulkan_device *device, VkCommandBuffer commands, const void *context) {
    const vulkan_stopwatch *watch = context;
    device->vkCmdResetQueryPool(commands, watch->stamps, 0, watch->stamp_count);
    for (uint32_t run = 0; run < watch->stamp_count; run++) {
        for (size_t i = 0; i < watch->call_count; i++)
            record_call(device, commands, watch->calls[i]);
        device->vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, watch->stamps, run);
    }
}

static ekrt_status read_stamps(const vulkan_device *device, const vulkan_stopwatch *watch,
                               double *microseconds) {
    const uint64_t valid = UINT64_MAX >> (64 - device->timestamp_bits);
    for (uint32_t i = 0; i + 1 < watch->stamp_count; i++) {
        uint64_t ticks[2];
        EKRT_TRY(VULKAN(device, vkGetQueryPoolResults, watch->stamps, i, 2, sizeof ticks, ticks,
                        sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
        microseconds[i] = 1e-3 * device->timestamp_nanoseconds * (double)((ticks[1] - ticks[0]) & valid);
    }
    return EKRT_OK;
}

static ekrt_status time_calls(ekrt_call *const *calls, size_t call_count, double *microseconds,
                              size_t samples) {
    vulkan_device *device = (vulkan_device *)calls[0]->device;
    EKRT_TRY(ekrt_vulkan_need_queue(device));
    if (!device->timestamp_bits) return EKRT_FAIL(EKRT_UNSUPPORTED, "the device's queue has no timestamps");
    vulkan_stopwatch watch = {.calls = calls, .call_count = call_count, .stamp_count = (uint32_t)samples + 1};
    const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = watch.stamp_count};
    EKRT_TRY(VULKAN(device, vkCreateQueryPool, &info, NULL, &watch.stamps));
    ekrt_status status = ekrt_vulkan_run(device, record_runs, &watch);
    if (status == EKRT_OK) status = read_stamps(device, &watch, microseconds);
    device->vkDestroyQueryPool(device->handle, watch.stamps, NULL);
    return status;
}

const ekrt_backend ekrt_vulkan_backend = {
    .target = "vulkan",
    .device_size = sizeof(vulkan_device),
    .buffer_size = sizeof(vulkan_buffer),
    .program_size = sizeof(vulkan_program),
    .call_size = sizeof(vulkan_call),
    .count = ekrt_vulkan_count,
    .open = ekrt_vulkan_open,
    .adopt = ekrt_vulkan_adopt,
    .wait = ekrt_vulkan_wait,
    .close = ekrt_vulkan_close,
    .free_memory = ekrt_vulkan_free_memory,
    .allocate = ekrt_vulkan_allocate,
    .write = ekrt_vulkan_write,
    .read = ekrt_vulkan_read,
    .release = ekrt_vulkan_release,
    .pin = ekrt_vulkan_pin,
    .copy = ekrt_vulkan_copy,
    .fill = ekrt_vulkan_fill,
    .compile = compile,
    .discard = discard,
    .compiles_in_parallel = true,
    .bind = bind,
    .launch = launch,
    .time = time_calls,
    .unbind = unbind,
};

/* What a Vulkan device can do: its limits, and the optional features that are enabled on it. */
#include "runtime/backends/loop_guard.h"
#include "runtime/backends/processor.h"
#include "runtime/backends/vulkan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Mesa's lavapipe computes wrongly in wider subgroups. */
enum { LAVAPIPE_MAX_SUBGROUP = 16 };
enum { NVIDIA_SHAPE = 0x100810, MAX_MATRIX_SHAPES = 128 };

/* A device that lists it must be created with it. Its name is in the header of provisional extensions. */
#define PORTABILITY_SUBSET "VK_KHR_portability_subset"

/* Which of the extensions that matter here a physical device has, itself or as part of its version. */
typedef struct {
    bool storage_8bit, size_control, driver_properties, nvidia_cores, amd_cores, budgets, matrices,
        portability;
} extension_set;

typedef struct {
    VkPhysicalDeviceProperties2 core;
    VkPhysicalDeviceSubgroupProperties subgroup;
    VkPhysicalDeviceMaintenance3Properties allocation;
    VkPhysicalDeviceDriverProperties driver;
    VkPhysicalDeviceFloatControlsProperties floats;         /* all false before Vulkan 1.2 */
    VkPhysicalDeviceShaderIntegerDotProductProperties dots; /* likewise before 1.3 */
    VkPhysicalDeviceSubgroupSizeControlProperties size_control;
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia;
    VkPhysicalDeviceShaderCorePropertiesAMD amd;
} property_set;

typedef struct {
    bool storage_8bit, storage_16bit, size_control, full_subgroups, halves, memory_model, matrices,
        integer_dot;
} enabled_set;

static bool lists(const VkExtensionProperties *extensions, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(extensions[i].extensionName, name) == 0) return true;
    return false;
}

static ekrt_status find_extensions(const vulkan_device *device, extension_set *found) {
    uint32_t count = 0;
    VkResult result = device->vkEnumerateDeviceExtensionProperties(device->physical, NULL, &count, NULL);
    VkExtensionProperties *all = calloc(count + 1, sizeof *all);
    if (!all) return EKRT_NO_MEMORY();
    if (result == VK_SUCCESS)
        result = device->vkEnumerateDeviceExtensionProperties(device->physical, NULL, &count, all);
    const bool version_1_2 = device->api_version >= VK_API_VERSION_1_2;
    *found = (extension_set){
        .storage_8bit = version_1_2 || lists(all, count, VK_KHR_8BIT_STORAGE_EXTENSION_NAME),
        .size_control = device->api_version >= VK_API_VERSION_1_3 ||
                        lists(all, count, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME),
        .driver_properties = version_1_2 || lists(all, count, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME),
        .nvidia_cores = lists(all, count, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME),
        .amd_cores = lists(all, count, VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME),
        .budgets = lists(all, count, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME),
        .portability = lists(all, count, PORTABILITY_SUBSET),
        .matrices = version_1_2 && lists(all, count, VULKAN_MATRIX_EXTENSION)};
    free(all);
    return ekrt_vulkan_check(result, "vkEnumerateDeviceExtensionProperties");
}

/* Puts a zeroed struct second in the chain that starts at `head`. */
static void chain(void *head, void *link, VkStructureType type) {
    VkBaseOutStructure first, second = {.sType = type};
    memcpy(&first, head, sizeof first);
    second.pNext = first.pNext;
    first.pNext = link;
    memcpy(link, &second, sizeof second);
    memcpy(head, &first, sizeof first);
}

/* ---- Features */

ekrt_status ekrt_vulkan_find_features(const vulkan_device *device, vulkan_features *features) {
    extension_set has;
    EKRT_TRY(find_extensions(device, &has));
    *features =
        (vulkan_features){.storage_16bit.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
    void *head = &features->storage_16bit;
    if (has.portability) features->extensions[features->extension_count++] = PORTABILITY_SUBSET;
    if (has.storage_8bit) {
        chain(head, &features->storage_8bit, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES);
        if (device->api_version < VK_API_VERSION_1_2)
            features->extensions[features->extension_count++] = VK_KHR_8BIT_STORAGE_EXTENSION_NAME;
    }
    if (has.size_control) {
        chain(head, &features->subgroups, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
        if (device->api_version < VK_API_VERSION_1_3)
            features->extensions[features->extension_count++] = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
    }
    if (has.matrices || (device->for_foreign_shaders && device->api_version >= VK_API_VERSION_1_2)) {
        chain(head, &features->halves, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES);
        chain(head, &features->memory_model, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES);
    }
    if (has.matrices) {
        chain(head, &features->matrices, VULKAN_MATRIX_FEATURES_TYPE);
        features->extensions[features->extension_count++] = VULKAN_MATRIX_EXTENSION;
    }
    if (device->api_version >= VK_API_VERSION_1_3)
        chain(head, &features->integer_dot,
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES);
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = head};
    device->vkGetPhysicalDeviceFeatures2(device->physical, &all);
    if (device->for_foreign_shaders) features->core = all.features;
    features->matrices.robust_access = VK_FALSE;
    /* Without its device scope, the memory model would outlaw the atomics of all other kernels. */
    features->memory_model.vulkanMemoryModel &= features->memory_model.vulkanMemoryModelDeviceScope;
    return EKRT_OK;
}

/* A feature is in a struct of its own, or in that of the version that took it in. */
static void note_enabled(const void *link, VkStructureType type, enabled_set *enabled) {
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES)
        enabled->storage_16bit =
            ((const VkPhysicalDevice16BitStorageFeatures *)link)->storageBuffer16BitAccess;
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES)
        enabled->storage_16bit = ((const VkPhysicalDeviceVulkan11Features *)link)->storageBuffer16BitAccess;
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES)
        enabled->storage_8bit = ((const VkPhysicalDevice8BitStorageFeatures *)link)->storageBuffer8BitAccess;
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)
        enabled->storage_8bit = ((const VkPhysicalDeviceVulkan12Features *)link)->storageBuffer8BitAccess;
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES) {
        const VkPhysicalDeviceSubgroupSizeControlFeatures *features = link;
        enabled->size_control = features->subgroupSizeControl;
        enabled->full_subgroups = features->computeFullSubgroups;
    }
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES) {
        const VkPhysicalDeviceVulkan13Features *features = link;
        enabled->size_control = features->subgroupSizeControl;
        enabled->full_subgroups = features->computeFullSubgroups;
    }
}

static void note_enabled_for_matrices(const void *link, VkStructureType type, enabled_set *enabled) {
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES)
        enabled->integer_dot =
            ((const VkPhysicalDeviceShaderIntegerDotProductFeatures *)link)->shaderIntegerDotProduct;
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES)
        enabled->integer_dot = ((const VkPhysicalDeviceVulkan13Features *)link)->shaderIntegerDotProduct;
    if (type == VULKAN_MATRIX_FEATURES_TYPE)
        enabled->matrices = ((const vulkan_matrix_features *)link)->matrices;
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES)
        enabled->halves = ((const VkPhysicalDeviceShaderFloat16Int8Features *)link)->shaderFloat16;
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES)
        enabled->memory_model = ((const VkPhysicalDeviceVulkanMemoryModelFeatures *)link)->vulkanMemoryModel;
    if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES) {
        const VkPhysicalDeviceVulkan12Features *features = link;
        enabled->halves = features->shaderFloat16;
        enabled->memory_model = features->vulkanMemoryModel;
    }
}

static bool enables_extension(const VkDeviceCreateInfo *created, const char *name) {
    for (uint32_t i = 0; created && i < created->enabledExtensionCount; i++)
        if (strcmp(created->ppEnabledExtensionNames[i], name) == 0) return true;
    return false;
}

static enabled_set find_enabled(const VkDeviceCreateInfo *created) {
    enabled_set enabled = {0};
    for (const void *link = created ? created->pNext : NULL; link;) {
        VkBaseInStructure header;
        memcpy(&header, link, sizeof header);
        note_enabled(link, header.sType, &enabled);
        note_enabled_for_matrices(link, header.sType, &enabled);
        link = header.pNext;
    }
    enabled.matrices = enabled.matrices && enables_extension(created, VULKAN_MATRIX_EXTENSION);
    return enabled;
}

/* ---- Properties */

static void find_properties(const vulkan_device *device, extension_set has, property_set *set) {
    *set = (property_set){.core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    chain(&set->core, &set->subgroup, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
    chain(&set->core, &set->allocation, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
    if (has.driver_properties)
        chain(&set->core, &set->driver, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    if (device->api_version >= VK_API_VERSION_1_2)
        chain(&set->core, &set->floats, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
    if (device->api_version >= VK_API_VERSION_1_3)
        chain(&set->core, &set->dots,
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES);
    if (has.size_control)
        chain(&set->core, &set->size_control,
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    if (has.nvidia_cores)
        chain(&set->core, &set->nvidia, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV);
    if (has.amd_cores)
        chain(&set->core, &set->amd, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD);
    device->vkGetPhysicalDeviceProperties2(device->physical, &set->core);
}

/* Finds layers that the caller or the environment turned on. */
static bool has_observer(const vulkan_device *device) {
    static const char *const observers[] = {"validation", "api_dump", "gfxreconstruct", "RENDERDOC"};
    VkLayerProperties layers[16];
    uint32_t count = EKRT_COUNT(layers);
    if (device->vkEnumerateDeviceLayerProperties(device->physical, &count, layers) < 0) return false;
    for (uint32_t i = 0; i < count; i++)
        for (size_t known = 0; known < EKRT_COUNT(observers); known++)
            if (strstr(layers[i].layerName, observers[known])) return true;
    return false;
}

static bool is_lavapipe(const property_set *set) {
    return set->driver.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
}

static void describe_subgroups(vulkan_device *device, const property_set *set, enabled_set enabled) {
    const VkSubgroupFeatureFlags operations =
        VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT;
    const VkPhysicalDeviceSubgroupSizeControlProperties *control = &set->size_control;
    const uint32_t usual = set->subgroup.subgroupSize;
    if (!enabled.full_subgroups || !(set->subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) ||
        (set->subgroup.supportedOperations & operations) != operations ||
        (is_lavapipe(set) && usual > LAVAPIPE_MAX_SUBGROUP))
        return;
    device->chooses_subgroup_size = enabled.size_control &&
                                    control->minSubgroupSize < control->maxSubgroupSize &&
                                    (control->requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
    ekrt_device *base = &device->base;
    base->features |= MANIFEST_SUBGROUPS;
    base->info.subgroup_size = usual;
    /* The sizes are powers of two, so this is the sum of all from the least to the greatest. */
    base->subgroup_sizes =
        device->chooses_subgroup_size ? 2 * control->maxSubgroupSize - control->minSubgroupSize : usual;
    base->max_subgroups = device->chooses_subgroup_size ? control->maxComputeWorkgroupSubgroups : UINT32_MAX;
}

static bool is_usable_size(uint32_t size) {
    return size == 8 || size == 16;
}

/* A shape is m, n and k, a byte each. This is NVIDIA's if the device has it, or else the largest, or 0. */
static uint32_t best_matrix_shape(const vulkan_device *device) {
    vulkan_matrix_shape shapes[MAX_MATRIX_SHAPES];
    uint32_t count = MAX_MATRIX_SHAPES, best = 0;
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (vulkan_matrix_shape){.type = VULKAN_MATRIX_SHAPE_TYPE};
    if (!device->list_shapes || device->list_shapes(device->physical, &count, shapes) < 0) return 0;
    for (const vulkan_matrix_shape *s = shapes; s < shapes + count && best != NVIDIA_SHAPE; s++) {
        const uint32_t shape = s->m << 16 | s->n << 8 | s->k;
        if (is_usable_size(s->m) && is_usable_size(s->n) && is_usable_size(s->k) &&
            s->scope == VULKAN_SCOPE_SUBGROUP && !s->saturates && s->a == VULKAN_COMPONENT_FLOAT16 &&
            s->b == s->a && s->c == VULKAN_COMPONENT_FLOAT32 && s->result == s->c &&
            (shape == NVIDIA_SHAPE || s->m * s->n * s->k > (best >> 16) * (best >> 8 & 255) * (best & 255)))
            best = shape;
    }
    return best;
}

static uint32_t widths_tied_to_halves(VkShaderFloatControlsIndependence independence) {
    if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) return 0;
    return independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY ? 64 : 32 + 64;
}

/* Whether halves may have a mode, given the widths that support it. */
static bool allows_mode(VkShaderFloatControlsIndependence independence, bool at_16, bool at_32, bool at_64) {
    const uint32_t tied = widths_tied_to_halves(independence);
    return at_16 && (at_32 || !(tied & 32)) && (at_64 || !(tied & 64));
}

static bool keeps_half_subnormals(const VkPhysicalDeviceFloatControlsProperties *floats) {
    return allows_mode(floats->denormBehaviorIndependence, floats->shaderDenormPreserveFloat16,
                       floats->shaderDenormPreserveFloat32, floats->shaderDenormPreserveFloat64);
}

static bool has_ieee_halves(const VkPhysicalDeviceFloatControlsProperties *floats) {
    return keeps_half_subnormals(floats) && floats->shaderSignedZeroInfNanPreserveFloat16 &&
           allows_mode(floats->roundingModeIndependence, floats->shaderRoundingModeRTEFloat16,
                       floats->shaderRoundingModeRTEFloat32, floats->shaderRoundingModeRTEFloat64);
}

/* Why matrix variants cannot run, or null if only the probe can tell. */
static const char *rule_out_matrices(const vulkan_device *device, extension_set has, const property_set *set,
                                     enabled_set enabled) {
    if (!has.matrices) return "the device lacks Vulkan 1.2 or " VULKAN_MATRIX_EXTENSION;
    if (!enabled.matrices || !enabled.halves || !enabled.memory_model)
        return "cooperativeMatrix, shaderFloat16 and vulkanMemoryModel are not all enabled";
    if (!best_matrix_shape(device))
        return "the device has no product of halves with binary32 sums whose sizes are 8 or 16";
    if (!has_ieee_halves(&set->floats))
        return "the device cannot be asked to keep subnormal and infinite halves, and to round them to even";
    return device->queue ? NULL : "the device was adopted without a queue on which to probe them";
}

static void describe_matrices(vulkan_device *device, extension_set has, const property_set *set,
                              enabled_set enabled) {
    ekrt_device *base = &device->base;
    base->without_matrices = rule_out_matrices(device, has, set, enabled);
    if (base->without_matrices) return;
    base->features |= MANIFEST_MATRICES;
    const uint32_t shape = best_matrix_shape(device);
    base->info.shared_products = shape != NVIDIA_SHAPE;
    base->matrix_order = shape == NVIDIA_SHAPE ? MANIFEST_USUAL_MATRIX_ORDER : shape;
    base->needs_probe = true;
}

/* Vulkan has no portable way to ask for these. Too few units only costs some speed; too large a cache only
 * makes a benchmark use more memory. */
static void estimate_hardware(ekrt_device_info *info, const property_set *set) {
    const bool discrete = set->core.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    const uint64_t amd_units = (uint64_t)set->amd.shaderEngineCount * set->amd.shaderArraysPerEngineCount *
                               set->amd.computeUnitsPerShaderArray;
    info->compute_units = set->nvidia.shaderSMCount ? set->nvidia.shaderSMCount : amd_units;
    if (!info->compute_units) info->compute_units = discrete ? 16 : 4;
    info->cache_bytes = (uint64_t)(discrete ? 64 : 16) << 20;
    if (info->software) {
        info->compute_units = ekrt_processor_count();
        info->cache_bytes = ekrt_processor_cache_bytes();
    }
}

static uint32_t lesser(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

static void describe_limits(vulkan_device *device, const VkPhysicalDeviceLimits *limits) {
    ekrt_device *base = &device->base;
    ekrt_device_info *info = &base->info;
    info->max_lanes = lesser(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]);
    info->max_shared_bytes = limits->maxComputeSharedMemorySize;
    for (int axis = 0; axis < 3; axis++)
        info->max_groups[axis] = limits->maxComputeWorkGroupCount[axis];
    info->max_binding_bytes = limits->maxStorageBufferRange;
    base->max_bindings =
        lesser(limits->maxPerStageDescriptorStorageBuffers, limits->maxDescriptorSetStorageBuffers);
    base->max_push_bytes = limits->maxPushConstantsSize;
    /* Kernels infer a pointer's alignment, up to that of a vector, from its offset in the binding. */
    base->binding_alignment =
        limits->minStorageBufferOffsetAlignment > 16 ? (uint32_t)limits->minStorageBufferOffsetAlignment : 16;
    device->timestamp_nanoseconds = limits->timestampPeriod;
}

static void describe_memory(vulkan_device *device) {
    device->vkGetPhysicalDeviceMemoryProperties(device->physical, &device->memory);
    for (uint32_t i = 0; i < device->memory.memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &device->memory.memoryHeaps[i];
        if ((heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) && heap->size > device->base.info.memory_bytes) {
            device->base.info.memory_bytes = heap->size;
            device->heap = i;
        }
    }
}

ekrt_status ekrt_vulkan_describe(vulkan_device *device, const VkDeviceCreateInfo *created) {
    extension_set has;
    property_set set;
    EKRT_TRY(find_extensions(device, &has));
    find_properties(device, has, &set);
    const VkPhysicalDeviceProperties *core = &set.core.properties;
    ekrt_device_info *info = &device->base.info;
    snprintf(info->name, sizeof info->name, "%s", core->deviceName);
    snprintf(info->driver, sizeof info->driver, "Vulkan %u.%u", VK_API_VERSION_MAJOR(core->apiVersion),
             VK_API_VERSION_MINOR(core->apiVersion));
    if (set.driver.driverName[0])
        ekrt_append(info->driver, sizeof info->driver, ", %s %s", set.driver.driverName,
                    set.driver.driverInfo);
    /* Vulkan does not name architectures, but a device id identifies the chip. */
    snprintf(info->architecture, sizeof info->architecture, "device_%04x", core->deviceID);
    info->vendor_id = core->vendorID;
    info->software = core->deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    info->unified_memory = info->software || core->deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    info->validation = device->messenger || has_observer(device);
    if (is_lavapipe(&set)) info->max_loop_trips = EKRT_LAVAPIPE_LOOP_TRIPS;
    device->max_allocation_bytes = set.allocation.maxMemoryAllocationSize;

    const enabled_set enabled = find_enabled(created);
    if (enabled.storage_8bit) device->base.features |= MANIFEST_STORAGE_8BIT;
    /* A GPU without the instruction is better off with floats, unless a matrix variant needs the feature. */
    const bool has_dots =
        set.dots.integerDotProduct4x8BitPackedSignedAccelerated || has.matrices || info->software;
    if (enabled.integer_dot && has_dots) device->base.features |= MANIFEST_INTEGER_DOT;
    if (enabled.storage_16bit) device->base.features |= MANIFEST_STORAGE_16BIT;
    describe_subgroups(device, &set, enabled);
    describe_matrices(device, has, &set, enabled);
    device->keeps_half_subnormals = keeps_half_subnormals(&set.floats) && !device->for_foreign_shaders;
    device->tied_widths = (spirv_tied_widths){widths_tied_to_halves(set.floats.denormBehaviorIndependence),
                                              widths_tied_to_halves(set.floats.roundingModeIndependence)};
    describe_limits(device, &core->limits);
    describe_memory(device);
    device->has_budgets = has.budgets;
    for (uint32_t i = 0; i < VK_UUID_SIZE; i++)
        ekrt_append(device->compiler, sizeof device->compiler, "%02x",
                    set.core.properties.pipelineCacheUUID[i]);
    estimate_hardware(info, &set);
    return EKRT_OK;
}

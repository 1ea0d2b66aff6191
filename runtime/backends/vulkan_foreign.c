/* Opens a device for other people's shaders, and knows which SPIR-V capabilities it then has. */
#include "runtime/backends/vulkan_foreign.h"

#include "runtime/backends/vulkan.h"
#include <spirv/unified1/spirv.h>

static ekrt_status open_device(ekrt_device *base, const ekrt_device_options *options) {
    ((vulkan_device *)base)->for_foreign_shaders = true;
    base->exact_subgroups = true;
    return ekrt_vulkan_open(base, options);
}

ekrt_status ekrt_vulkan_open_for_foreign_shaders(const ekrt_device_options *options, ekrt_device **device) {
    ekrt_backend opener = ekrt_vulkan_backend;
    opener.open = open_device;
    EKRT_TRY(ekrt_backend_open(&opener, options, device));
    (*device)->backend = &ekrt_vulkan_backend;
    return EKRT_OK;
}

uint32_t ekrt_vulkan_spirv_version(const ekrt_device *device) {
    const uint32_t version = ((const vulkan_device *)device)->api_version;
    return version >= VK_API_VERSION_1_3 ? 0x10600 : version >= VK_API_VERSION_1_2 ? 0x10500 : 0x10300;
}

static VkSubgroupFeatureFlags subgroup_operations(const vulkan_device *device) {
    VkPhysicalDeviceSubgroupProperties subgroup = {.sType =
                                                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &subgroup};
    device->vkGetPhysicalDeviceProperties2(device->physical, &all);
    return subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT ? subgroup.supportedOperations : 0;
}

#define CAPABILITY(name, enabled) {#name, SpvCapability##name, enabled}

ekrt_status ekrt_vulkan_check_spirv_capability(const ekrt_device *device, uint32_t capability) {
    vulkan_features has;
    EKRT_TRY(ekrt_vulkan_find_features((const vulkan_device *)device, &has));
    const VkSubgroupFeatureFlags subgroups = subgroup_operations((const vulkan_device *)device);
    const struct {
        const char *name;
        uint32_t number, enabled;
    } known[] = {
        CAPABILITY(Matrix, true),
        CAPABILITY(Shader, true),
        CAPABILITY(Float16, has.halves.shaderFloat16),
        CAPABILITY(Float64, has.core.shaderFloat64),
        CAPABILITY(Int64, has.core.shaderInt64),
        CAPABILITY(Int16, has.core.shaderInt16),
        CAPABILITY(Int8, has.halves.shaderInt8),
        CAPABILITY(GroupNonUniform, subgroups & VK_SUBGROUP_FEATURE_BASIC_BIT),
        CAPABILITY(GroupNonUniformVote, subgroups & VK_SUBGROUP_FEATURE_VOTE_BIT),
        CAPABILITY(GroupNonUniformArithmetic, subgroups & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT),
        CAPABILITY(GroupNonUniformBallot, subgroups & VK_SUBGROUP_FEATURE_BALLOT_BIT),
        CAPABILITY(GroupNonUniformShuffle, subgroups & VK_SUBGROUP_FEATURE_SHUFFLE_BIT),
        CAPABILITY(GroupNonUniformShuffleRelative, subgroups & VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT),
        CAPABILITY(GroupNonUniformClustered, subgroups & VK_SUBGROUP_FEATURE_CLUSTERED_BIT),
        CAPABILITY(GroupNonUniformQuad, subgroups & VK_SUBGROUP_FEATURE_QUAD_BIT),
        CAPABILITY(StorageBuffer16BitAccess, has.storage_16bit.storageBuffer16BitAccess),
        CAPABILITY(UniformAndStorageBuffer16BitAccess, has.storage_16bit.uniformAndStorageBuffer16BitAccess),
        CAPABILITY(StoragePushConstant16, has.storage_16bit.storagePushConstant16),
        CAPABILITY(StorageBuffer8BitAccess, has.storage_8bit.storageBuffer8BitAccess),
        CAPABILITY(UniformAndStorageBuffer8BitAccess, has.storage_8bit.uniformAndStorageBuffer8BitAccess),
        CAPABILITY(StoragePushConstant8, has.storage_8bit.storagePushConstant8),
        CAPABILITY(VulkanMemoryModel, has.memory_model.vulkanMemoryModel),
        CAPABILITY(VulkanMemoryModelDeviceScope, has.memory_model.vulkanMemoryModelDeviceScope),
        /* Debian 12's spirv-headers are older than this one. */
        {"CooperativeMatrixKHR", 6022, has.matrices.matrices},
    };
    for (size_t i = 0; i < EKRT_COUNT(known); i++)
        if (known[i].number == capability)
            return known[i].enabled
                       ? EKRT_OK
                       : EKRT_FAIL(EKRT_UNSUPPORTED, "it needs the capability %s, which the device lacks",
                                   known[i].name);
    return EKRT_FAIL(EKRT_UNSUPPORTED, "it needs SPIR-V capability %u, which ekgen does not enable",
                     capability);
}

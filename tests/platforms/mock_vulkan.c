/* A loader that passes every call to the real one, and gives its device the limits of the GPU in $MOCK_GPU.
 * Calls can be prepared, but must not be launched. With MOCK_GPU=moltenvk it hides the device as the loader
 * hides a portability driver. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

typedef struct {
    const char *name;
    uint32_t vendor, subgroup, least_subgroup, most_subgroup, most_subgroups, shared_bytes, lanes, push_bytes,
        alignment;
} gpu;

static const gpu gpus[] = {{"adreno7", 0x5143, 64, 64, 128, 16, 32768, 1024, 256, 64},
                           {"valhall", 0x13b5, 16, 16, 16, 32, 32768, 512, 256, 64},
                           {"arc", 0x8086, 32, 8, 32, 128, 32768, 1024, 256, 64},
                           {"rdna3", 0x1002, 64, 32, 64, UINT32_MAX, 32768, 1024, 128, 4},
                           {"vega", 0x1002, 64, 64, 64, UINT32_MAX, 32768, 1024, 128, 4},
                           {"moltenvk", 0x106b, 32, 4, 32, 256, 32768, 1024, 4096, 16}};

enum { PROBE_LANES = 32 };

static const gpu *chosen;
static PFN_vkGetInstanceProcAddr find;
static VkInstance latest;

#define REAL(name) ((PFN_##name)find(latest, #name))

static bool is_portability_driver(void) {
    return chosen && !strcmp(chosen->name, "moltenvk");
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                VkInstance *made) {
    const bool lists_portability_drivers = info->flags & VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    if (is_portability_driver() && !lists_portability_drivers) return VK_ERROR_INCOMPATIBLE_DRIVER;
    const VkResult result = ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(info, allocator, made);
    latest = *made;
    return result;
}

static void describe(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *properties) {
    REAL(vkGetPhysicalDeviceProperties2)(physical, properties);
    VkPhysicalDeviceProperties *core = &properties->properties;
    core->vendorID = chosen->vendor;
    core->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    snprintf(core->deviceName, sizeof core->deviceName, "mock %s", chosen->name);
    core->limits.maxComputeSharedMemorySize = chosen->shared_bytes;
    core->limits.maxComputeWorkGroupInvocations = core->limits.maxComputeWorkGroupSize[0] = chosen->lanes;
    core->limits.maxPushConstantsSize = chosen->push_bytes;
    core->limits.maxStorageBufferRange = 1U << 27;
    core->limits.minStorageBufferOffsetAlignment = chosen->alignment;
    for (void *link = properties->pNext; link;
         memcpy((void *)&link, (char *)link + sizeof link, sizeof link)) {
        const VkStructureType type = *(VkStructureType *)link;
        if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
            ((VkPhysicalDeviceDriverProperties *)link)->driverID = VK_DRIVER_ID_MOLTENVK;
        if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)
            ((VkPhysicalDeviceSubgroupProperties *)link)->subgroupSize = chosen->subgroup;
        if (type != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES) continue;
        VkPhysicalDeviceSubgroupSizeControlProperties *control = link;
        control->minSubgroupSize = chosen->least_subgroup;
        control->maxSubgroupSize = chosen->most_subgroup;
        control->maxComputeWorkgroupSubgroups = chosen->most_subgroups;
        control->requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT;
    }
}

/* ---- RADV with RADV_FORCE_FAMILY compiles for a chip that is not there, and has no fences, queue or memory.
 */

static VkResult create_no_fence(VkDevice device, const VkFenceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkFence *fence) {
    (void)device, (void)info, (void)allocator;
    *fence = VK_NULL_HANDLE;
    return VK_SUCCESS;
}

static VkResult succeed(void) {
    return VK_SUCCESS;
}

static void describe_memory(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *memory) {
    REAL(vkGetPhysicalDeviceMemoryProperties)(physical, memory);
    memory->memoryHeapCount = memory->memoryTypeCount = 1;
    memory->memoryHeaps[0] = (VkMemoryHeap){UINT64_C(8) << 30, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    memory->memoryTypes[0] =
        (VkMemoryType){VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                       0};
}

static void require_memory(VkDevice device, VkBuffer buffer, VkMemoryRequirements *requirements) {
    REAL(vkGetBufferMemoryRequirements)(device, buffer, requirements);
    requirements->memoryTypeBits = 1;
}

/* The only call that is ever launched is the probe of matrices. Its results are read from the start of some
 * allocation. */
static uint32_t *allocations[4096];

static VkResult pass_probe(void) {
    for (size_t i = 0; i < sizeof allocations / sizeof allocations[0]; i++)
        for (int lane = 0; allocations[i] && lane < PROBE_LANES; lane++)
            allocations[i][lane] = 1;
    return VK_SUCCESS;
}

static void replace_allocation(const void *old, void *new) {
    size_t i = 0;
    while (allocations[i] != old)
        i++;
    allocations[i] = new;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    (void)device, (void)allocator;
    *memory = malloc(info->allocationSize + sizeof(uint32_t[PROBE_LANES]));
    replace_allocation(NULL, *memory);
    return VK_SUCCESS;
}

static VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void **address) {
    (void)device, (void)size, (void)flags;
    *address = (char *)memory + offset;
    return VK_SUCCESS;
}

static void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator) {
    (void)device, (void)allocator;
    replace_allocation(memory, NULL);
    free(memory);
}

static PFN_vkVoidFunction find_without_queue(VkDevice device, const char *name) {
    const struct {
        const char *part;
        PFN_vkVoidFunction function;
    } own[] = {{"CreateFence", (PFN_vkVoidFunction)create_no_fence},
               {"BufferMemoryRequirements", (PFN_vkVoidFunction)require_memory},
               {"AllocateMemory", (PFN_vkVoidFunction)allocate},
               {"QueueSubmit", (PFN_vkVoidFunction)pass_probe},
               {"MapMemory", (PFN_vkVoidFunction)map},
               {"FreeMemory", (PFN_vkVoidFunction)release}};
    static const char *const ignored[] = {
        "Fence",        "WaitIdle",   "Memory",      "UpdateDescriptorSets", "Cmd",
        "BeginCommand", "EndCommand", "FreeCommand", "DestroyCommand"};
    for (size_t i = 0; i < sizeof own / sizeof own[0]; i++)
        if (strstr(name, own[i].part)) return own[i].function;
    for (size_t i = 0; i < sizeof ignored / sizeof ignored[0]; i++)
        if (strstr(name, ignored[i])) return (PFN_vkVoidFunction)succeed;
    return REAL(vkGetDeviceProcAddr)(device, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *pName) {
    const char *name = getenv("MOCK_GPU");
    for (size_t i = 0; name && i < sizeof gpus / sizeof gpus[0]; i++)
        if (!strcmp(gpus[i].name, name)) chosen = &gpus[i];
    if (!find)
        memcpy((void *)&find, (void *[]){dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr")},
               sizeof find);
    if (!strcmp(pName, "vkCreateInstance")) return (PFN_vkVoidFunction)create_instance;
    if (!chosen && !strcmp(pName, "vkGetPhysicalDeviceMemoryProperties"))
        return (PFN_vkVoidFunction)describe_memory;
    if (!chosen)
        return strcmp(pName, "vkGetDeviceProcAddr") ? find(instance, pName)
                                                    : (PFN_vkVoidFunction)find_without_queue;
    return !strcmp(pName, "vkGetPhysicalDeviceProperties2") ? (PFN_vkVoidFunction)describe
                                                            : find(instance, pName);
}

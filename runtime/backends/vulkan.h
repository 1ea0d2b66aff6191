/* What the files of the "vulkan" back end share. vulkan_device.c opens and adopts devices, vulkan_facts.c
 * learns what they can do, vulkan_queue.c submits commands, vulkan_memory.c has buffers, and vulkan.c has
 * pipelines and calls. */
#ifndef RUNTIME_BACKENDS_VULKAN_H
#define RUNTIME_BACKENDS_VULKAN_H

#include "runtime/backend.h"
#include "runtime/backends/spirv_patch.h"
#include "runtime/backends/vulkan_matrices.h"

#define VULKAN_INSTANCE_FUNCTIONS(X)                                                                         \
    X(vkDestroyInstance)                                                                                     \
    X(vkEnumeratePhysicalDevices)                                                                            \
    X(vkEnumerateDeviceExtensionProperties)                                                                  \
    X(vkEnumerateDeviceLayerProperties)                                                                      \
    X(vkGetPhysicalDeviceProperties)                                                                         \
    X(vkGetPhysicalDeviceProperties2)                                                                        \
    X(vkGetPhysicalDeviceFeatures2)                                                                          \
    X(vkGetPhysicalDeviceMemoryProperties)                                                                   \
    X(vkGetPhysicalDeviceMemoryProperties2)                                                                  \
    X(vkGetPhysicalDeviceQueueFamilyProperties)                                                              \
    X(vkCreateDevice)                                                                                        \
    X(vkGetDeviceProcAddr)

#define VULKAN_DEVICE_FUNCTIONS(X)                                                                           \
    X(vkDestroyDevice)                                                                                       \
    X(vkGetDeviceQueue)                                                                                      \
    X(vkQueueSubmit)                                                                                         \
    X(vkQueueWaitIdle)                                                                                       \
    X(vkCreateFence)                                                                                         \
    X(vkDestroyFence)                                                                                        \
    X(vkResetFences)                                                                                         \
    X(vkGetFenceStatus)                                                                                      \
    X(vkCreateBuffer)                                                                                        \
    X(vkDestroyBuffer)                                                                                       \
    X(vkGetBufferMemoryRequirements)                                                                         \
    X(vkAllocateMemory)                                                                                      \
    X(vkFreeMemory)                                                                                          \
    X(vkBindBufferMemory)                                                                                    \
    X(vkMapMemory)                                                                                           \
    X(vkCreateShaderModule)                                                                                  \
    X(vkDestroyShaderModule)                                                                                 \
    X(vkCreateDescriptorSetLayout)                                                                           \
    X(vkDestroyDescriptorSetLayout)                                                                          \
    X(vkCreatePipelineLayout)                                                                                \
    X(vkDestroyPipelineLayout)                                                                               \
    X(vkCreatePipelineCache)                                                                                 \
    X(vkGetPipelineCacheData)                                                                                \
    X(vkDestroyPipelineCache)                                                                                \
    X(vkCreateComputePipelines)                                                                              \
    X(vkDestroyPipeline)                                                                                     \
    X(vkCreateDescriptorPool)                                                                                \
    X(vkDestroyDescriptorPool)                                                                               \
    X(vkAllocateDescriptorSets)                                                                              \
    X(vkUpdateDescriptorSets)                                                                                \
    X(vkCreateCommandPool)                                                                                   \
    X(vkDestroyCommandPool)                                                                                  \
    X(vkAllocateCommandBuffers)                                                                              \
    X(vkFreeCommandBuffers)                                                                                  \
    X(vkBeginCommandBuffer)                                                                                  \
    X(vkEndCommandBuffer)                                                                                    \
    X(vkCreateQueryPool)                                                                                     \
    X(vkDestroyQueryPool)                                                                                    \
    X(vkGetQueryPoolResults)                                                                                 \
    X(vkCmdBindPipeline)                                                                                     \
    X(vkCmdBindDescriptorSets)                                                                               \
    X(vkCmdPushConstants)                                                                                    \
    X(vkCmdDispatch)                                                                                         \
    X(vkCmdPipelineBarrier)                                                                                  \
    X(vkCmdCopyBuffer)                                                                                       \
    X(vkCmdFillBuffer)                                                                                       \
    X(vkCmdResetQueryPool)                                                                                   \
    X(vkCmdWriteTimestamp)

/* The handle is the VkBuffer. */
typedef struct {
    ekrt_buffer base;
    VkDeviceMemory memory;
    void *mapped; /* null unless the host accesses it directly */
} vulkan_buffer;

/* See loop_guard.h. All is null on a device that needs none. */
typedef struct {
    vulkan_buffer buffer;
    VkDescriptorSetLayout layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
} vulkan_guard;

enum { VULKAN_MAX_BATCHES = 16 };

typedef struct {
    ekrt_device base;
#define X(name) PFN_##name name;
    VULKAN_INSTANCE_FUNCTIONS(X)
    VULKAN_DEVICE_FUNCTIONS(X)
#undef X
    vulkan_list_shapes list_shapes; /* null unless some driver has matrices */
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice handle;
    VkQueue queue; /* null if launches only record */
    uint32_t queue_family;
    uint32_t api_version; /* the lower of the instance's and the device's */
    bool owned;
    bool for_foreign_shaders; /* see vulkan_foreign.h */

    VkDebugUtilsMessengerEXT messenger;
    ekrt_device_options options;

    VkPhysicalDeviceMemoryProperties memory;
    uint64_t max_allocation_bytes;
    uint32_t heap;              /* the one that `memory_bytes` measures */
    bool has_budgets;           /* VK_EXT_memory_budget */
    char compiler[48];          /* names the driver's compiler, in keys of the disk cache */
    bool chooses_subgroup_size; /* a pipeline must name the size that it wants */
    bool keeps_half_subnormals; /* if a shader asks */
    spirv_tied_widths tied_widths;
    uint32_t timestamp_bits;
    double timestamp_nanoseconds;

    VkCommandPool command_pool;
    /* Queued copies and fills gather in a *batch*, which the next submission takes along. The batches are
     * freed once the queue is idle. */
    VkCommandBuffer batches[VULKAN_MAX_BATCHES];
    uint32_t batch_count;
    bool batch_is_open;
    VkFence fence;            /* signals the end of the first submission since the last wait */
    uint32_t submissions;     /* since the last wait */
    vulkan_buffer staging;    /* made by the first copy */
    ekrt_buffer *placeholder; /* for bindings that a kernel does not touch */
    vulkan_guard guard;
} vulkan_device;

/* The optional features that kernels use, as the structs that ask about them and enable them. */
typedef struct {
    VkPhysicalDevice16BitStorageFeatures storage_16bit; /* the head of the chain */
    VkPhysicalDevice8BitStorageFeatures storage_8bit;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroups;
    VkPhysicalDeviceShaderFloat16Int8Features halves;
    VkPhysicalDeviceVulkanMemoryModelFeatures memory_model;
    vulkan_matrix_features matrices;
    VkPhysicalDeviceShaderIntegerDotProductFeatures integer_dot;
    VkPhysicalDeviceFeatures core;
    const char *extensions[4]; /* those that they need at the device's version */
    uint32_t extension_count;
} vulkan_features;

ekrt_status ekrt_vulkan_check(VkResult result, const char *function);

/* Calls a function whose first parameter is the VkDevice, and gives an ekrt_status. */
#define VULKAN(device, function, ...)                                                                        \
    ekrt_vulkan_check((device)->function((device)->handle, __VA_ARGS__), #function)

static inline VkBuffer ekrt_vulkan_handle(const ekrt_buffer *buffer) {
#if VK_USE_64_BIT_PTR_DEFINES
    return ekrt_pointer(buffer->handle);
#else
    return buffer->handle;
#endif
}

/* ---- vulkan_facts.c */

/* Finds which of the features the physical device has. */
ekrt_status ekrt_vulkan_find_features(const vulkan_device *device, vulkan_features *features);
/* Fills in what the device can do, given how it was created. */
ekrt_status ekrt_vulkan_describe(vulkan_device *device, const VkDeviceCreateInfo *created);

/* ---- vulkan_device.c */

ekrt_status ekrt_vulkan_count(uint32_t *count);
ekrt_status ekrt_vulkan_open(ekrt_device *base, const ekrt_device_options *options);
ekrt_status ekrt_vulkan_adopt(ekrt_device *base, const void *given);
void ekrt_vulkan_close(ekrt_device *base);

/* ---- vulkan_guard.c */

ekrt_status ekrt_vulkan_open_guard(vulkan_device *device);
/* Fails, once, if a kernel that has ended had its loops stopped. */
ekrt_status ekrt_vulkan_check_guard(const vulkan_device *device);
void ekrt_vulkan_close_guard(vulkan_device *device);

/* ---- vulkan_queue.c */

typedef void (*vulkan_recorder)(const vulkan_device *device, VkCommandBuffer commands, const void *context);

/* Refuses a device that was adopted without a queue. */
ekrt_status ekrt_vulkan_need_queue(const vulkan_device *device);
/* Records a command buffer for the device's queue. It starts after all earlier work, and its results are
 * visible to later work and to the host. Free `*commands` unless it is null, whatever this returns. */
ekrt_status ekrt_vulkan_record(const vulkan_device *device, VkCommandBufferUsageFlags usage,
                               vulkan_recorder recorder, const void *context, VkCommandBuffer *commands);
/* Submits the open batch, and then `commands` unless they are null. */
ekrt_status ekrt_vulkan_submit(vulkan_device *device, VkCommandBuffer commands);
ekrt_status ekrt_vulkan_wait(ekrt_device *base);
/* Records, submits and waits. */
ekrt_status ekrt_vulkan_run(vulkan_device *device, vulkan_recorder recorder, const void *context);

/* Records into the open batch, after all earlier work. */
ekrt_status ekrt_vulkan_queue(vulkan_device *device, vulkan_recorder recorder, const void *context);

/* ---- vulkan_memory.c */

ekrt_status ekrt_vulkan_free_memory(const ekrt_device *base, uint64_t *bytes);
ekrt_status ekrt_vulkan_pin(ekrt_buffer *base);
ekrt_status ekrt_vulkan_copy(ekrt_buffer *to, uint64_t to_offset, ekrt_buffer *from, uint64_t from_offset,
                             uint64_t bytes);
ekrt_status ekrt_vulkan_fill(ekrt_buffer *buffer, uint64_t offset, uint8_t value, uint64_t bytes);
ekrt_status ekrt_vulkan_allocate(ekrt_buffer *base, bool constant);
/* Memory that the host reads and writes directly. Release the buffer whatever this returns. */
ekrt_status ekrt_vulkan_allocate_mapped(vulkan_device *device, uint64_t bytes, vulkan_buffer *buffer);
ekrt_status ekrt_vulkan_write(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes);
ekrt_status ekrt_vulkan_read(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes);
void ekrt_vulkan_release(ekrt_buffer *base);

#endif

/* Vulkan buffers. They are device-local unless pinned, and the host's reads and writes pass through one
 * staging buffer on every kind of device. */
#include "runtime/backends/vulkan.h"

#include <inttypes.h>
#include <string.h>

enum { STAGING_BYTES = 16 << 20 };
enum { MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT };

/* ---- Buffers */

/* Drivers list the plainest and fastest of the matching types first. Returns the number of types if none
 * does. */
static uint32_t find_memory_type(const vulkan_device *device, uint32_t allowed,
                                 VkMemoryPropertyFlags wanted) {
    uint32_t i = 0;
    while (i < device->memory.memoryTypeCount &&
           !((allowed >> i & 1) && (device->memory.memoryTypes[i].propertyFlags & wanted) == wanted))
        i++;
    return i;
}

static ekrt_status allocate(vulkan_buffer *buffer, VkMemoryPropertyFlags required,
                            VkMemoryPropertyFlags preferred) {
    const vulkan_device *device = (vulkan_device *)buffer->base.device;
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = buffer->base.capacity,
                                     .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer handle = VK_NULL_HANDLE;
    EKRT_TRY(VULKAN(device, vkCreateBuffer, &info, NULL, &handle));
    buffer->base.handle = (uint64_t)handle;

    VkMemoryRequirements needs;
    device->vkGetBufferMemoryRequirements(device->handle, handle, &needs);
    uint32_t type = find_memory_type(device, needs.memoryTypeBits, required | preferred);
    if (type == device->memory.memoryTypeCount)
        type = find_memory_type(device, needs.memoryTypeBits, required);
    if (type == device->memory.memoryTypeCount)
        return EKRT_FAIL(EKRT_DEVICE_ERROR, "the device has no memory type for storage buffers");
    const VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                             .allocationSize = needs.size,
                                             .memoryTypeIndex = type};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    EKRT_TRY(VULKAN(device, vkAllocateMemory, &allocation, NULL, &memory));
    buffer->memory = memory;
    EKRT_TRY(VULKAN(device, vkBindBufferMemory, handle, memory, 0));
    return required == MAPPABLE ? VULKAN(device, vkMapMemory, memory, 0, VK_WHOLE_SIZE, 0, &buffer->mapped)
                                : EKRT_OK;
}

ekrt_status ekrt_vulkan_allocate(ekrt_buffer *base, bool constant) {
    const vulkan_device *device = (vulkan_device *)base->device;
    const uint64_t heap = device->base.info.memory_bytes;
    const uint64_t limit = heap < device->max_allocation_bytes ? heap : device->max_allocation_bytes;
    if (base->capacity > limit)
        return EKRT_FAIL(EKRT_OUT_OF_MEMORY,
                         "cannot allocate %" PRIu64 " bytes; the device's limit is %" PRIu64, base->bytes,
                         limit);
    /* Without a queue there is no other way to fill it. */
    const bool mapped = constant && !device->queue;
    return allocate((vulkan_buffer *)base, mapped ? MAPPABLE : 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
}

ekrt_status ekrt_vulkan_allocate_mapped(vulkan_device *device, uint64_t bytes, vulkan_buffer *buffer) {
    *buffer = (vulkan_buffer){.base = {.device = &device->base, .capacity = bytes}};
    /* Reading uncached memory is a hundred times slower. */
    return allocate(buffer, MAPPABLE, VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
}

ekrt_status ekrt_vulkan_pin(ekrt_buffer *base) {
    vulkan_buffer *buffer = (vulkan_buffer *)base;
    EKRT_TRY(allocate(buffer, MAPPABLE, VK_MEMORY_PROPERTY_HOST_CACHED_BIT));
    base->pinned = buffer->mapped;
    buffer->mapped = NULL; /* so that a write waits for the work before it, as for any buffer */
    return EKRT_OK;
}

ekrt_status ekrt_vulkan_free_memory(const ekrt_device *base, uint64_t *bytes) {
    const vulkan_device *device = (const vulkan_device *)base;
    if (!device->has_budgets) return EKRT_OK;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budgets = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 memory = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budgets};
    device->vkGetPhysicalDeviceMemoryProperties2(device->physical, &memory);
    const uint64_t budget = budgets.heapBudget[device->heap], used = budgets.heapUsage[device->heap];
    *bytes = budget > used ? budget - used : 0;
    return EKRT_OK;
}

void ekrt_vulkan_release(ekrt_buffer *base) {
    const vulkan_device *device = (vulkan_device *)base->device;
    /* A queued copy may still use it. */
    if (device->batch_count) ekrt_vulkan_wait(base->device);
    device->vkDestroyBuffer(device->handle, ekrt_vulkan_handle(base), NULL);
    device->vkFreeMemory(device->handle, ((vulkan_buffer *)base)->memory, NULL);
}

/* ---- Copies */

typedef struct {
    const ekrt_buffer *from, *to;
    VkBufferCopy region;
} buffer_copy;

static void record_copy(const vulkan_device *device, VkCommandBuffer commands, const void *context) {
    const buffer_copy *copy = context;
    device->vkCmdCopyBuffer(commands, ekrt_vulkan_handle(copy->from), ekrt_vulkan_handle(copy->to), 1,
                            &copy->region);
}

ekrt_status ekrt_vulkan_copy(ekrt_buffer *to, uint64_t to_offset, ekrt_buffer *from, uint64_t from_offset,
                             uint64_t bytes) {
    const buffer_copy copy = {from, to, {from_offset, to_offset, bytes}};
    return ekrt_vulkan_queue((vulkan_device *)to->device, record_copy, &copy);
}

typedef struct {
    const ekrt_buffer *to;
    uint64_t offset, bytes;
    uint32_t word;
} buffer_fill;

static void record_fill(const vulkan_device *device, VkCommandBuffer commands, const void *context) {
    const buffer_fill *fill = context;
    device->vkCmdFillBuffer(commands, ekrt_vulkan_handle(fill->to), fill->offset, fill->bytes, fill->word);
}

ekrt_status ekrt_vulkan_fill(ekrt_buffer *buffer, uint64_t offset, uint8_t value, uint64_t bytes) {
    const buffer_fill fill = {buffer, offset, bytes, 0x01010101u * value};
    return ekrt_vulkan_queue((vulkan_device *)buffer->device, record_fill, &fill);
}

static ekrt_status need_staging(vulkan_device *device) {
    EKRT_TRY(ekrt_vulkan_need_queue(device));
    if (device->staging.mapped) return EKRT_OK;
    vulkan_buffer staging;
    const ekrt_status status = ekrt_vulkan_allocate_mapped(device, STAGING_BYTES, &staging);
    if (status == EKRT_OK)
        device->staging = staging;
    else
        ekrt_vulkan_release(&staging.base);
    return status;
}

static uint64_t next_piece(uint64_t left) {
    return left < STAGING_BYTES ? left : STAGING_BYTES;
}

ekrt_status ekrt_vulkan_write(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes) {
    vulkan_device *device = (vulkan_device *)buffer->device;
    char *mapped = ((vulkan_buffer *)buffer)->mapped;
    if (mapped) {
        memcpy(mapped + offset, from, bytes);
        return EKRT_OK;
    }
    EKRT_TRY(need_staging(device));
    for (uint64_t done = 0; done < bytes; done += STAGING_BYTES) {
        const buffer_copy copy = {
            &device->staging.base, buffer, {0, offset + done, next_piece(bytes - done)}};
        memcpy(device->staging.mapped, (const char *)from + done, copy.region.size);
        EKRT_TRY(ekrt_vulkan_run(device, record_copy, &copy));
    }
    return EKRT_OK;
}

ekrt_status ekrt_vulkan_read(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes) {
    vulkan_device *device = (vulkan_device *)buffer->device;
    EKRT_TRY(need_staging(device));
    for (uint64_t done = 0; done < bytes; done += STAGING_BYTES) {
        const buffer_copy copy = {
            buffer, &device->staging.base, {offset + done, 0, next_piece(bytes - done)}};
        EKRT_TRY(ekrt_vulkan_run(device, record_copy, &copy));
        memcpy((char *)to + done, device->staging.mapped, copy.region.size);
    }
    return EKRT_OK;
}

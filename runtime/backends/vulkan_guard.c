/* The buffer of loop_guard.h on Vulkan, and the descriptor set that every pipeline binds it with. */
#include "runtime/backends/loop_guard.h"
#include "runtime/backends/vulkan.h"

ekrt_status ekrt_vulkan_open_guard(vulkan_device *device) {
    if (!ekrt_guards_loops(&device->base) || device->for_foreign_shaders) return EKRT_OK;
    vulkan_guard *guard = &device->guard;
    EKRT_TRY(ekrt_vulkan_allocate_mapped(device, sizeof(ekrt_loop_guard), &guard->buffer));
    *(ekrt_loop_guard *)guard->buffer.mapped = ekrt_fresh_loop_guard;
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    const VkDescriptorSetLayoutBinding binding = {0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    const VkDescriptorSetLayoutCreateInfo layout = {.sType =
                                                        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                    .bindingCount = 1,
                                                    .pBindings = &binding};
    EKRT_TRY(VULKAN(device, vkCreateDescriptorSetLayout, &layout, NULL, &guard->layout));
    const VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = 1,
                                             .poolSizeCount = 1,
                                             .pPoolSizes = &(VkDescriptorPoolSize){type, 1}};
    EKRT_TRY(VULKAN(device, vkCreateDescriptorPool, &pool, NULL, &guard->pool));
    const VkDescriptorSetAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                                    .descriptorPool = guard->pool,
                                                    .descriptorSetCount = 1,
                                                    .pSetLayouts = &guard->layout};
    EKRT_TRY(VULKAN(device, vkAllocateDescriptorSets, &allocation, &guard->set));
    const VkDescriptorBufferInfo whole = {ekrt_vulkan_handle(&guard->buffer.base), 0, VK_WHOLE_SIZE};
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = guard->set,
                                        .descriptorCount = 1,
                                        .descriptorType = type,
                                        .pBufferInfo = &whole};
    device->vkUpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
    device->base.max_bindings--;
    return EKRT_OK;
}

ekrt_status ekrt_vulkan_check_guard(const vulkan_device *device) {
    ekrt_loop_guard *guard = device->guard.buffer.mapped;
    const bool stopped = guard && __atomic_exchange_n(&guard->stopped, 0, __ATOMIC_RELAXED);
    return stopped ? ekrt_loops_were_stopped() : EKRT_OK;
}

void ekrt_vulkan_close_guard(vulkan_device *device) {
    vulkan_guard *guard = &device->guard;
    if (!guard->buffer.base.device) return;
    device->vkDestroyDescriptorPool(device->handle, guard->pool, NULL);
    device->vkDestroyDescriptorSetLayout(device->handle, guard->layout, NULL);
    ekrt_vulkan_release(&guard->buffer.base);
}

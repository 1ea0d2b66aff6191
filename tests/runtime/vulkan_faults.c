/* Any call of Vulkan may run out of memory or find the device lost. The linker puts this file between the
 * runtime and the loader, and the validation layers report any object that is misused or left behind. */
#include "runtime/backend.h"
#include "runtime/library.h"
#include "tests/runtime/common.h"

#include <string.h>
#include <vulkan/vulkan_core.h>

static int calls, failing_call;
static VkResult fault;

/* A lost device stays lost. */
static bool fails(void) {
    calls++;
    return calls == failing_call || (fault == VK_ERROR_DEVICE_LOST && calls > failing_call);
}

#define CREATE(X, name, from, info, made)                                                                    \
    X(name, (from a, const info *b, const VkAllocationCallbacks *c, made *d), (a, b, c, d))

/* X(name, parameters, arguments) */
#define FALLIBLE(X)                                                                                          \
    CREATE(X, vkCreateDevice, VkPhysicalDevice, VkDeviceCreateInfo, VkDevice)                                \
    CREATE(X, vkCreateBuffer, VkDevice, VkBufferCreateInfo, VkBuffer)                                        \
    CREATE(X, vkAllocateMemory, VkDevice, VkMemoryAllocateInfo, VkDeviceMemory)                              \
    CREATE(X, vkCreateShaderModule, VkDevice, VkShaderModuleCreateInfo, VkShaderModule)                      \
    CREATE(X, vkCreateDescriptorSetLayout, VkDevice, VkDescriptorSetLayoutCreateInfo, VkDescriptorSetLayout) \
    CREATE(X, vkCreatePipelineLayout, VkDevice, VkPipelineLayoutCreateInfo, VkPipelineLayout)                \
    CREATE(X, vkCreateDescriptorPool, VkDevice, VkDescriptorPoolCreateInfo, VkDescriptorPool)                \
    CREATE(X, vkCreateCommandPool, VkDevice, VkCommandPoolCreateInfo, VkCommandPool)                         \
    CREATE(X, vkCreateQueryPool, VkDevice, VkQueryPoolCreateInfo, VkQueryPool)                               \
    X(vkCreateComputePipelines,                                                                              \
      (VkDevice a, VkPipelineCache b, uint32_t c, const VkComputePipelineCreateInfo *d,                      \
       const VkAllocationCallbacks *e, VkPipeline *f),                                                       \
      (a, b, c, d, e, f))                                                                                    \
    X(vkBindBufferMemory, (VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d), (a, b, c, d))          \
    X(vkMapMemory, (VkDevice a, VkDeviceMemory b, VkDeviceSize c, VkDeviceSize d, VkFlags e, void **f),      \
      (a, b, c, d, e, f))                                                                                    \
    X(vkAllocateDescriptorSets, (VkDevice a, const VkDescriptorSetAllocateInfo *b, VkDescriptorSet *c),      \
      (a, b, c))                                                                                             \
    X(vkAllocateCommandBuffers, (VkDevice a, const VkCommandBufferAllocateInfo *b, VkCommandBuffer *c),      \
      (a, b, c))                                                                                             \
    X(vkBeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo *b), (a, b))                  \
    X(vkEndCommandBuffer, (VkCommandBuffer a), (a))                                                          \
    X(vkQueueSubmit, (VkQueue a, uint32_t b, const VkSubmitInfo *c, VkFence d), (a, b, c, d))                \
    X(vkGetQueryPoolResults,                                                                                 \
      (VkDevice a, VkQueryPool b, uint32_t c, uint32_t d, size_t e, void *f, VkDeviceSize g, VkFlags h),     \
      (a, b, c, d, e, f, g, h))

#define X(name, parameters, arguments)                                                                       \
    static PFN_##name real_##name;                                                                           \
    static VkResult fake_##name parameters {                                                                 \
        return fails() ? fault : real_##name arguments;                                                      \
    }
FALLIBLE(X)
#undef X

static PFN_vkQueueWaitIdle real_vkQueueWaitIdle;
static PFN_vkGetDeviceProcAddr real_vkGetDeviceProcAddr;
static PFN_vkGetInstanceProcAddr real_vkGetInstanceProcAddr;

/* The work of a lost device counts as finished. */
static VkResult fake_vkQueueWaitIdle(VkQueue queue) {
    const VkResult result = real_vkQueueWaitIdle(queue);
    return fails() ? fault : result;
}

static PFN_vkVoidFunction intercept(const char *wanted, PFN_vkVoidFunction function);

static PFN_vkVoidFunction fake_vkGetDeviceProcAddr(VkDevice device, const char *name) {
    return intercept(name, real_vkGetDeviceProcAddr(device, name));
}

static PFN_vkVoidFunction fake_vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    return intercept(name, real_vkGetInstanceProcAddr(instance, name));
}

static PFN_vkVoidFunction intercept(const char *wanted, PFN_vkVoidFunction function) {
#define X(name, ...)                                                                                         \
    if (function && strcmp(wanted, #name) == 0) {                                                            \
        real_##name = (PFN_##name)function;                                                                  \
        return (PFN_vkVoidFunction)fake_##name;                                                              \
    }
    FALLIBLE(X)
    X(vkQueueWaitIdle, )
    X(vkGetDeviceProcAddr, )
    X(vkGetInstanceProcAddr, )
#undef X
    return function;
}

ekrt_function __real_ekrt_library_function(void *library, const char *name, const char **missing);

ekrt_function __wrap_ekrt_library_function(void *library, const char *name, const char **missing) {
    return intercept(name, __real_ekrt_library_function(library, name, missing));
}

static ekrt_status run_call(ekrt_device *device, ekrt_call *call, ekrt_buffer *out) {
    double microseconds;
    EKRT_TRY(ekrt_launch(call, NULL));
    EKRT_TRY(ekrt_device_wait(device));
    EKRT_TRY(ekrt_buffer_read(out, 0, &microseconds, sizeof microseconds));
    /* ekrt_time would repeat this as often as the clock says. */
    return ekrt_vulkan_backend.time(&call, 1, &microseconds, 1);
}

static ekrt_status use_everything(const ekrt_bundle *bundle) {
    unsigned complaints = 0;
    const ekrt_device_options options = {.size = sizeof options,
                                         .on_validation = count_validation_message,
                                         .context = &complaints,
                                         .profile = "generic"};
    ekrt_device *device = NULL;
    ekrt_buffer *bytes = NULL, *out = NULL;
    ekrt_call *call = NULL;
    ekrt_status status = ekrt_device_open("vulkan", &options, &device);
    if (status == EKRT_UNAVAILABLE) test_skip_missing(ekrt_error());
    if (status == EKRT_OK) status = ekrt_buffer_create(device, PROBE_COUNT, &bytes);
    if (status == EKRT_OK) status = ekrt_buffer_create(device, sizeof(float[PROBE_COUNT]), &out);
    test_request r;
    probe_request(&r, ekrt_view("bytes", bytes, 0), ekrt_view("out", out, 0));
    if (status == EKRT_OK) status = ekrt_prepare(device, bundle, &r.request, NULL, &call);
    if (status == EKRT_OK) status = run_call(device, call, out);
    ekrt_call_destroy(call);
    ekrt_buffer_destroy(bytes);
    ekrt_buffer_destroy(out);
    ekrt_device_close(device);
    assert_int_equal(complaints, 0);
    return status;
}

static void fail_each(VkResult result, ekrt_status expected, const char *message) {
    ekrt_bundle *bundle = NULL;
    assert_ok(ekrt_bundle_open(probe_emit("vulkan", 8), &bundle));
    fault = result;
    for (failing_call = 1;; failing_call++) {
        calls = 0;
        const ekrt_status status = use_everything(bundle);
        if (calls < failing_call) break;
        assert_refused(status, expected, message);
    }
    assert_true(failing_call > 40);
    ekrt_bundle_close(bundle);
}

static void the_device_may_be_lost_at_any_call(void **state) {
    (void)state;
    fail_each(VK_ERROR_DEVICE_LOST, EKRT_DEVICE_ERROR, "the device was lost");
}

static void any_call_may_run_out_of_memory(void **state) {
    (void)state;
    fail_each(VK_ERROR_OUT_OF_DEVICE_MEMORY, EKRT_OUT_OF_MEMORY, "ran out of device memory");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_device_may_be_lost_at_any_call),
                                       cmocka_unit_test(any_call_may_run_out_of_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Runs probe.c inside an engine: on its memory, and on its Vulkan device, buffer and command buffer. */
#include "tests/runtime/common.h"

#include <string.h>
#include <vulkan/vulkan_core.h>

/* The engine keeps everything in one allocation. */
typedef struct {
    _Alignas(16) uint8_t scratch[8192];
    uint8_t before[3], bytes[PROBE_COUNT];
    float out[PROBE_COUNT];
} engine_memory;

static struct {
    VkInstance instance;
    VkDebugUtilsMessengerEXT messenger;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkCommandPool pool;
    VkBuffer buffer;
    VkDeviceMemory memory;
    engine_memory *mapped;
} engine;

static unsigned validation_messages;

/* When it checks synchronisation, the layer's records of queues hold each other. What the runtime leaves
 * behind on a device, the layer itself reports. */
const char *__lsan_default_suppressions(void) {
    return "leak:libVkLayer_khronos_validation";
}

#define assert_vulkan(call) assert_int_equal(call, VK_SUCCESS)

static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                 VkDebugUtilsMessageTypeFlagsEXT types,
                                                 const VkDebugUtilsMessengerCallbackDataEXT *data,
                                                 void *context) {
    (void)severity, (void)types;
    count_validation_message(context, data->pMessage);
    return VK_FALSE;
}

/* With checks of synchronisation, which find a missing barrier that a software driver would forgive. */
static void start_instance(uint32_t version) {
    const char *const layer = "VK_LAYER_KHRONOS_validation";
    const char *const extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                      VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
    const VkValidationFeatureEnableEXT check = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
    const VkValidationFeaturesEXT checks = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                            .enabledValidationFeatureCount = 1,
                                            .pEnabledValidationFeatures = &check};
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = version};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pNext = &checks,
                                       .pApplicationInfo = &application,
                                       .enabledLayerCount = 1,
                                       .ppEnabledLayerNames = &layer,
                                       .enabledExtensionCount = COUNT_OF(extensions),
                                       .ppEnabledExtensionNames = extensions};
    uint32_t count = 1;
    if (vkCreateInstance(&info, NULL, &engine.instance) != VK_SUCCESS ||
        vkEnumeratePhysicalDevices(engine.instance, &count, &engine.physical) < 0 || !count)
        test_skip_missing("a Vulkan device with the validation layers");
    const VkDebugUtilsMessengerCreateInfoEXT messenger = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        .pfnUserCallback = on_message,
        .pUserData = &validation_messages};
    const PFN_vkCreateDebugUtilsMessengerEXT create =
        (PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(engine.instance,
                                                                  "vkCreateDebugUtilsMessengerEXT");
    assert_vulkan(create(engine.instance, &messenger, NULL, &engine.messenger));
}

static void make_buffer(void) {
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = sizeof(engine_memory),
                                     .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    assert_vulkan(vkCreateBuffer(engine.device, &info, NULL, &engine.buffer));
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties memory;
    vkGetBufferMemoryRequirements(engine.device, engine.buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(engine.physical, &memory);
    VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = needs.size};
    while (!(memory.memoryTypes[allocation.memoryTypeIndex].propertyFlags &
             VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        allocation.memoryTypeIndex++;
    assert_vulkan(vkAllocateMemory(engine.device, &allocation, NULL, &engine.memory));
    assert_vulkan(vkBindBufferMemory(engine.device, engine.buffer, engine.memory, 0));
    void *mapped = NULL;
    assert_vulkan(vkMapMemory(engine.device, engine.memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    engine.mapped = memset(mapped, 0, sizeof(engine_memory));
}

/* Starts the engine, with a chain of features, and adopts its device. */
static ekrt_device *adopt(uint32_t version, const void *features, bool with_queue) {
    start_instance(version);
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .pNext = features,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue};
    assert_vulkan(vkCreateDevice(engine.physical, &info, NULL, &engine.device));
    vkGetDeviceQueue(engine.device, 0, 0, &engine.queue);
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    assert_vulkan(vkCreateCommandPool(engine.device, &pool, NULL, &engine.pool));
    make_buffer();

    ekrt_vulkan_handles handles = {.size = sizeof handles,
                                   .instance = engine.instance,
                                   .physical_device = engine.physical,
                                   .device = engine.device,
                                   .queue = with_queue ? engine.queue : NULL,
                                   .api_version = VK_API_VERSION_1_0,
                                   .create_info = features ? &info : NULL};
    ekrt_device *device = NULL;
    assert_refused(ekrt_device_adopt_vulkan(&handles, &device), EKRT_UNSUPPORTED, "need Vulkan 1.1");
    handles.api_version = version;
    assert_ok(ekrt_device_adopt_vulkan(&handles, &device));
    return device;
}

/* The layers complain if the runtime destroyed anything of the engine's, or left anything of its own. */
static void stop_engine(void) {
    vkDestroyBuffer(engine.device, engine.buffer, NULL);
    vkFreeMemory(engine.device, engine.memory, NULL);
    vkDestroyCommandPool(engine.device, engine.pool, NULL);
    vkDestroyDevice(engine.device, NULL);
    const PFN_vkDestroyDebugUtilsMessengerEXT destroy =
        (PFN_vkDestroyDebugUtilsMessengerEXT)vkGetInstanceProcAddr(engine.instance,
                                                                   "vkDestroyDebugUtilsMessengerEXT");
    destroy(engine.instance, engine.messenger, NULL);
    vkDestroyInstance(engine.instance, NULL);
    assert_int_equal(validation_messages, 0);
}

static void launch_in_the_engine_s_commands(ekrt_call *call) {
    const VkCommandBufferAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                    .commandPool = engine.pool,
                                                    .commandBufferCount = 1};
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                                     VK_ACCESS_HOST_READ_BIT};
    VkCommandBuffer commands = NULL;
    assert_vulkan(vkAllocateCommandBuffers(engine.device, &allocation, &commands));
    assert_vulkan(vkBeginCommandBuffer(commands, &begin));
    assert_ok(ekrt_launch(call, commands));
    assert_ok(ekrt_launch(call, commands));
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &barrier, 0, NULL, 0, NULL);
    assert_vulkan(vkEndCommandBuffer(commands));
    assert_true(engine.mapped->out[0] == 0);
    const VkSubmitInfo submit = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    assert_vulkan(vkQueueSubmit(engine.queue, 1, &submit, VK_NULL_HANDLE));
    assert_vulkan(vkQueueWaitIdle(engine.queue));
}

static void launch_on_the_queue(ekrt_call *call) {
    assert_ok(ekrt_launch(call, NULL));
}

static void launch_without_a_queue(ekrt_call *call) {
    double microseconds = 0;
    assert_refused(ekrt_launch(call, NULL), EKRT_BAD_ARGUMENT, "adopted without a queue");
    assert_refused(ekrt_time(&call, 1, &microseconds, 1), EKRT_BAD_ARGUMENT, "adopted without a queue");
    launch_in_the_engine_s_commands(call);
}

/* Runs the probe in the memory that `handle` names, and closes the device. `variant` is null for the first.
 */
static void run_probe(ekrt_device *device, const char *target, uint64_t handle, engine_memory *memory,
                      const char *variant, void (*launch)(ekrt_call *)) {
    ekrt_device_info info = {.size = sizeof info};
    ekrt_bundle *bundle = NULL;
    ekrt_buffer *buffer = NULL;
    assert_ok(ekrt_device_describe(device, &info));
    assert_int_equal(info.validation, strcmp(target, "vulkan") == 0);
    assert_ok(ekrt_bundle_open(probe_emit(target, info.subgroup_size ? info.subgroup_size : 8), &bundle));
    assert_ok(ekrt_buffer_adopt(device, handle, sizeof *memory, &buffer));
    probe_input(memory->bytes);

    test_request r;
    probe_request(&r, ekrt_view("bytes", buffer, offsetof(engine_memory, bytes)),
                  ekrt_view("out", buffer, offsetof(engine_memory, out)));
    r.request.scratch = buffer;
    ekrt_choice choice = {.size = sizeof choice};
    ekrt_call *call = NULL;
    assert_ok(ekrt_prepare(device, bundle, &r.request, &choice, &call));
    assert_string_equal(variant ? choice.variant : choice.reason, variant ? variant : "");
    launch(call);
    assert_ok(ekrt_device_wait(device));
    ekrt_call_destroy(call);
    ekrt_buffer_destroy(buffer);
    ekrt_device_close(device);
    ekrt_bundle_close(bundle);
    probe_check(memory->out, NULL, 3);
}

static void run_in_engine(ekrt_device *device, const char *variant, void (*launch)(ekrt_call *)) {
    run_probe(device, "vulkan", (uint64_t)engine.buffer, engine.mapped, variant, launch);
    stop_engine();
}

static void on_the_host_s_memory(void **state) {
    (void)state;
    static engine_memory memory;
    ekrt_device *device = NULL;
    assert_ok(ekrt_device_open("c", NULL, &device));
    run_probe(device, "c", (uintptr_t)&memory, &memory, NULL, launch_on_the_queue);
}

static void on_a_core_device_without_a_queue(void **state) {
    (void)state;
    run_in_engine(adopt(VK_API_VERSION_1_1, NULL, false), "baseline", launch_without_a_queue);
}

static void on_a_device_with_features(void **launch_on_queue) {
    VkPhysicalDeviceVulkan11Features features_1_1 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .storageBuffer16BitAccess = true};
    VkPhysicalDeviceVulkan12Features features_1_2 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        .pNext = &features_1_1,
        .storageBuffer8BitAccess = true};
    const VkPhysicalDeviceVulkan13Features features_1_3 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .pNext = &features_1_2,
        .subgroupSizeControl = true,
        .computeFullSubgroups = true};
    run_in_engine(adopt(VK_API_VERSION_1_3, &features_1_3, true), "subgroup",
                  *launch_on_queue ? launch_on_the_queue : launch_in_the_engine_s_commands);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(on_the_host_s_memory),
                                       cmocka_unit_test(on_a_core_device_without_a_queue),
                                       cmocka_unit_test(on_a_device_with_features),
                                       cmocka_unit_test_prestate(on_a_device_with_features, &engine)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

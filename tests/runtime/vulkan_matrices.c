/* When a Vulkan device counts as having matrices. No software device has them, so the few queries that
 * describe a device are stood in for. */
#include "runtime/backends/vulkan.h"
#include "tests/support/testing.h"

#include <string.h>

static bool has_extension;
static vulkan_matrix_shape shape;
static VkPhysicalDeviceFloatControlsProperties floats;

static VkResult list_extensions(VkPhysicalDevice physical, const char *layer, uint32_t *count,
                                VkExtensionProperties *extensions) {
    (void)physical, (void)layer;
    *count = has_extension;
    if (extensions && has_extension)
        *extensions = (VkExtensionProperties){.extensionName = VULKAN_MATRIX_EXTENSION};
    return VK_SUCCESS;
}

static VkResult list_layers(VkPhysicalDevice physical, uint32_t *count, VkLayerProperties *layers) {
    (void)physical, (void)layers;
    *count = 0;
    return VK_SUCCESS;
}

static VkResult list_shapes(VkPhysicalDevice physical, uint32_t *count, vulkan_matrix_shape *shapes) {
    (void)physical;
    assert_int_equal(shapes[0].type, VULKAN_MATRIX_SHAPE_TYPE);
    *count = 1;
    shapes[0] = shape;
    return VK_SUCCESS;
}

static void list_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *properties) {
    (void)physical;
    for (char *link = properties->pNext; link;) {
        VkBaseOutStructure header;
        memcpy(&header, link, sizeof header);
        floats.pNext = header.pNext;
        if (header.sType == floats.sType) memcpy(link, &floats, sizeof floats);
        link = (char *)header.pNext;
    }
}

static void no_memory(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *memory) {
    (void)physical, (void)memory;
}

/* Each of the structs asked about has at least two features, and here it has its first two. */
static void grant_features(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *features) {
    (void)physical;
    const VkBool32 granted[] = {VK_TRUE, VK_TRUE};
    for (char *link = features->pNext; link;) {
        VkBaseOutStructure header;
        memcpy(&header, link, sizeof header);
        memcpy(link + sizeof header, granted, sizeof granted);
        link = (char *)header.pNext;
    }
}

static vulkan_device device;

static int set_up(void **state) {
    has_extension = true;
    floats = (VkPhysicalDeviceFloatControlsProperties){
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES,
        .denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL,
        .roundingModeIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL,
        .shaderSignedZeroInfNanPreserveFloat16 = VK_TRUE,
        .shaderDenormPreserveFloat16 = VK_TRUE,
        .shaderRoundingModeRTEFloat16 = VK_TRUE};
    shape = (vulkan_matrix_shape){.m = 16,
                                  .n = 8,
                                  .k = 16,
                                  .c = VULKAN_COMPONENT_FLOAT32,
                                  .result = VULKAN_COMPONENT_FLOAT32,
                                  .scope = VULKAN_SCOPE_SUBGROUP};
    device = (vulkan_device){.vkEnumerateDeviceExtensionProperties = list_extensions,
                             .vkEnumerateDeviceLayerProperties = list_layers,
                             .vkGetPhysicalDeviceProperties2 = list_properties,
                             .vkGetPhysicalDeviceMemoryProperties = no_memory,
                             .vkGetPhysicalDeviceFeatures2 = grant_features,
                             .list_shapes = list_shapes,
                             .queue = (VkQueue)state, /* never used */
                             .api_version = VK_API_VERSION_1_3};
    return 0;
}

/* Why the device has no matrices, or "" if it has. */
static const char *describe(const void *features, const char *const *extensions, uint32_t extension_count) {
    const VkDeviceCreateInfo created = {
        .pNext = features, .enabledExtensionCount = extension_count, .ppEnabledExtensionNames = extensions};
    device.base = (ekrt_device){0};
    assert_int_equal(ekrt_vulkan_describe(&device, &created), EKRT_OK);
    const bool has = device.base.features & MANIFEST_MATRICES;
    assert_true(has == device.base.needs_probe && has == !device.base.without_matrices);
    return has ? "" : device.base.without_matrices;
}

static const char *describe_owned(void) {
    vulkan_features features;
    assert_int_equal(ekrt_vulkan_find_features(&device, &features), EKRT_OK);
    assert_false(features.matrices.robust_access);
    return describe(&features.storage_16bit, features.extensions, features.extension_count);
}

static void an_owned_device_enables_what_it_has(void **state) {
    (void)state;
    assert_string_equal(describe_owned(), "");
    assert_true(device.keeps_half_subnormals);
    assert_false(device.base.info.shared_products);
    shape.m = 8, shape.n = 16;
    assert_string_equal(describe_owned(), "");
    assert_true(device.base.info.shared_products && device.base.matrix_order == 0x081010);
    floats.denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
    floats.shaderDenormPreserveFloat64 = VK_TRUE;
    assert_string_equal(describe_owned(), "");
    assert_true(device.tied_widths.denormals == 64 && device.tied_widths.rounding == 0);
    floats.shaderDenormPreserveFloat64 = VK_FALSE;
    assert_contains(describe_owned(), "keep subnormal");
    assert_false(device.keeps_half_subnormals);
    shape.n = 64;
    assert_contains(describe_owned(), "whose sizes are 8 or 16");
    device.api_version = VK_API_VERSION_1_1;
    assert_contains(describe_owned(), "lacks Vulkan 1.2");
    device.api_version = VK_API_VERSION_1_2;
    has_extension = false;
    assert_contains(describe_owned(), VULKAN_MATRIX_EXTENSION);
}

static void an_adopted_device_needs_every_feature_and_a_queue(void **state) {
    (void)state;
    const char *const extension = VULKAN_MATRIX_EXTENSION;
    vulkan_matrix_features matrices = {.type = VULKAN_MATRIX_FEATURES_TYPE, .matrices = VK_TRUE};
    VkPhysicalDeviceVulkan12Features core = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                             .pNext = &matrices,
                                             .shaderFloat16 = VK_TRUE,
                                             .vulkanMemoryModel = VK_TRUE};
    assert_string_equal(describe(&core, &extension, 1), "");
    assert_contains(describe(&core, NULL, 0), "not all enabled");
    VkBool32 *const needed[] = {&matrices.matrices, &core.shaderFloat16, &core.vulkanMemoryModel};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        *needed[i] = VK_FALSE;
        assert_contains(describe(&core, &extension, 1), "not all enabled");
        *needed[i] = VK_TRUE;
    }
    device.queue = NULL;
    assert_contains(describe(&core, &extension, 1), "without a queue");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_owned_device_enables_what_it_has, set_up),
        cmocka_unit_test_setup(an_adopted_device_needs_every_feature_and_a_queue, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

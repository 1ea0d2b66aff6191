/* The part of VK_KHR_cooperative_matrix that the runtime uses, declared here so that it builds with headers
 * that are older than the extension. */
#ifndef RUNTIME_BACKENDS_VULKAN_MATRICES_H
#define RUNTIME_BACKENDS_VULKAN_MATRICES_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define VULKAN_MATRIX_EXTENSION "VK_KHR_cooperative_matrix"
#define VULKAN_MATRIX_FEATURES_TYPE ((VkStructureType)1000506000)
#define VULKAN_MATRIX_SHAPE_TYPE ((VkStructureType)1000506001)

enum { VULKAN_COMPONENT_FLOAT16 = 0, VULKAN_COMPONENT_FLOAT32 = 1, VULKAN_SCOPE_SUBGROUP = 3 };

/* VkPhysicalDeviceCooperativeMatrixFeaturesKHR */
typedef struct {
    VkStructureType type;
    void *next;
    VkBool32 matrices, robust_access;
} vulkan_matrix_features;

/* VkCooperativeMatrixPropertiesKHR */
typedef struct {
    VkStructureType type;
    void *next;
    uint32_t m, n, k;
    uint32_t a, b, c, result; /* component types */
    VkBool32 saturates;
    uint32_t scope;
} vulkan_matrix_shape;

/* vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR */
typedef VkResult(VKAPI_PTR *vulkan_list_shapes)(VkPhysicalDevice physical, uint32_t *count,
                                                vulkan_matrix_shape *shapes);

#endif

/* A stand-in for HIP's runtime, with one GPU, whose processor is $MOCK_GPU. It is built against HIP's header,
 * so its signatures are the real ones. It runs nothing, passes the probe of matrices, and says on stderr
 * which kernels spill and which are launched. */
#include "runtime/backends/cuda_driver.h"
#include "runtime/backends/hip_constants.h"

#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define X(cuda, name, number) _Static_assert(hipDeviceAttribute##name == (number), #name);
HIP_ATTRIBUTES(X)
#undef X
#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #theirs)
SAME(HIP_COPY_BY_ADDRESSES, hipMemcpyDefault);
SAME(HIP_PROPERTIES_BYTES, sizeof(hipDeviceProp_t));
SAME(HIP_PROCESSOR_OFFSET, offsetof(hipDeviceProp_t, gcnArchName));
SAME(EK_CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory);
SAME(EK_CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
SAME(EK_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
SAME(EK_CU_STREAM_NON_BLOCKING, hipStreamNonBlocking);
SAME(EK_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, hipStreamCaptureModeThreadLocal);

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */

struct ihipModule_t {
    char name[256];
    unsigned spills, threads;
    size_t size;
    char image[];
};

static const char *processor(void) {
    const char *name = getenv("MOCK_GPU");
    return name ? name : "gfx1100";
}

#define DOES(name, parameters, ...)                                                                          \
    hipError_t name parameters {                                                                             \
        __VA_ARGS__;                                                                                         \
        return hipSuccess;                                                                                   \
    }

DOES(hipInit, (unsigned flags), )
DOES(hipRuntimeGetVersion, (int *version), *version = 60342134)
DOES(hipGetDeviceCount, (int *count), *count = 1)
DOES(hipDeviceGet, (hipDevice_t * device, int ordinal), *device = ordinal)
DOES(hipGetDevice, (int *device), *device = 0)
DOES(hipSetDevice, (int device), if (device) return hipErrorInvalidDevice)
DOES(hipDeviceGetName, (char *name, int length, hipDevice_t device),
     snprintf(name, (size_t)length, "mock %s", processor()))
DOES(hipDeviceTotalMem, (size_t *bytes, hipDevice_t device), *bytes = (size_t)24 << 30)
DOES(hipMemGetInfo, (size_t *available, size_t *all), *available = *all = (size_t)24 << 30)
DOES(hipStreamCreateWithFlags, (hipStream_t * stream, unsigned flags), *stream = malloc(1))
DOES(hipStreamSynchronize, (hipStream_t stream), )
DOES(hipStreamDestroy, (hipStream_t stream), free(stream))
DOES(hipMalloc, (void **address, size_t bytes), *address = calloc(1, bytes))
DOES(hipHostMalloc, (void **address, size_t bytes, unsigned flags), *address = calloc(1, bytes))
DOES(hipFree, (void *address), free(address))
DOES(hipHostFree, (void *address), free(address))
DOES(hipMemcpyHtoDAsync, (hipDeviceptr_t to, void *from, size_t bytes, hipStream_t stream),
     memcpy(to, from, bytes))
DOES(hipMemcpyDtoHAsync, (void *to, hipDeviceptr_t from, size_t bytes, hipStream_t stream),
     memcpy(to, from, bytes))
DOES(hipMemcpyAsync, (void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream),
     memcpy(to, from, bytes))
DOES(hipMemsetD8Async, (hipDeviceptr_t to, unsigned char value, size_t bytes, hipStream_t stream),
     memset(to, value, bytes))
DOES(hipModuleUnload, (hipModule_t module), free(module))
DOES(hipFuncGetAttribute, (int *value, hipFunction_attribute attribute, hipFunction_t function),
     *value = attribute ? 0 : 1024)
DOES(hipStreamBeginCapture, (hipStream_t stream, hipStreamCaptureMode mode), )
DOES(hipStreamEndCapture, (hipStream_t stream, hipGraph_t *graph), *graph = malloc(1))
DOES(hipGraphInstantiateWithFlags, (hipGraphExec_t * executable, hipGraph_t graph, unsigned long long flags),
     *executable = malloc(1))
DOES(hipGraphLaunch, (hipGraphExec_t executable, hipStream_t stream), )
DOES(hipGraphExecDestroy, (hipGraphExec_t executable), free(executable))
DOES(hipGraphDestroy, (hipGraph_t graph), free(graph))
DOES(hipEventCreateWithFlags, (hipEvent_t * event, unsigned flags), *event = malloc(1))
DOES(hipEventRecord, (hipEvent_t event, hipStream_t stream), )
DOES(hipEventElapsedTime, (float *milliseconds, hipEvent_t start, hipEvent_t end), *milliseconds = 1)
DOES(hipEventDestroy, (hipEvent_t event), free(event))

const char *hipGetErrorString(hipError_t error) {
    return "a mock's error";
}

/* NOLINTNEXTLINE(misc-use-internal-linkage): this release's header calls it hipGetDeviceProperties */
hipError_t hipGetDevicePropertiesR0000(hipDeviceProp_t *properties, int device) {
    *properties = (hipDeviceProp_t){0};
    snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", processor());
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    switch (attribute) {
    case hipDeviceAttributeMaxThreadsPerBlock: *value = 1024; break;
    case hipDeviceAttributeMaxGridDimX: *value = INT32_MAX; break;
    case hipDeviceAttributeMaxGridDimY:
    case hipDeviceAttributeMaxGridDimZ:
    case hipDeviceAttributeMaxSharedMemoryPerBlock: *value = 65536; break;
    case hipDeviceAttributeWarpSize: *value = strncmp(processor(), "gfx9", 4) ? 32 : 64; break;
    case hipDeviceAttributeMultiprocessorCount: *value = 104; break;
    case hipDeviceAttributeL2CacheSize: *value = 6 << 20; break;
    default: return hipErrorInvalidValue;
    }
    return hipSuccess;
}

/* A number in the MessagePack of a code object's notes. One below 128 is a byte, and another has a byte
 * before it. */
static unsigned noted(const void *image, size_t size, const char *key) {
    const unsigned char *value = (const unsigned char *)memmem(image, size, key, strlen(key)) + strlen(key);
    return value[0] < 128 ? value[0] : value[0] == 0xcc ? value[1] : 256U * value[1] + value[2];
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    const Elf64_Ehdr *header = image;
    const size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    if (header->e_machine != EM_AMDGPU || !memmem(image, size, processor(), strcspn(processor(), ":")))
        return hipErrorInvalidImage;
    *module = malloc(sizeof **module + size);
    (*module)->spills = noted(image, size, ".vgpr_spill_count");
    (*module)->threads = noted(image, size, ".max_flat_workgroup_size");
    (*module)->size = size;
    memcpy((*module)->image, image, size);
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    if (!memmem(module->image, module->size, name, strlen(name))) return hipErrorNotFound;
    if (module->spills) fprintf(stderr, "mock: %s spills %u registers\n", name, module->spills);
    snprintf(module->name, sizeof module->name, "%s", name);
    *function = (hipFunction_t)module;
    return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned groups_x, unsigned groups_y,
                                 unsigned groups_z, unsigned lanes_x, unsigned lanes_y, unsigned lanes_z,
                                 unsigned shared_bytes, hipStream_t stream, void **parameters, void **extra) {
    const struct ihipModule_t *module = (hipModule_t)function;
    fprintf(stderr, "mock: %s is launched\n", module->name);
    for (int lane = 0; lane < 32 && strstr(module->name, "ek_probe"); lane++)
        (*(uint32_t **)parameters[0])[lane] = 1;
    return lanes_x == module->threads && parameters && !extra && shared_bytes <= 65536 ? hipSuccess
                                                                                       : hipErrorInvalidValue;
}

/* NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */

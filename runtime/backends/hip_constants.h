/* The numbers of HIP's that differ from CUDA's. The mock runtime checks them against HIP's header. */
#ifndef RUNTIME_BACKENDS_HIP_CONSTANTS_H
#define RUNTIME_BACKENDS_HIP_CONSTANTS_H

/* X(CUDA's, HIP's, its value) */
#define HIP_ATTRIBUTES(X)                                                                                    \
    X(MAX_THREADS_PER_BLOCK, MaxThreadsPerBlock, 56)                                                         \
    X(MAX_GRID_DIM_X, MaxGridDimX, 29)                                                                       \
    X(MAX_GRID_DIM_Y, MaxGridDimY, 30)                                                                       \
    X(MAX_GRID_DIM_Z, MaxGridDimZ, 31)                                                                       \
    X(WARP_SIZE, WarpSize, 87)                                                                               \
    X(MULTIPROCESSOR_COUNT, MultiprocessorCount, 63)                                                         \
    X(L2_CACHE_SIZE, L2CacheSize, 19)                                                                        \
    X(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MaxSharedMemoryPerBlock, 74)

/* hipMemcpyDefault; and the first hipDeviceProp_t, which later releases keep as R0000, with its gcnArchName.
 */
enum { HIP_COPY_BY_ADDRESSES = 4, HIP_PROPERTIES_BYTES = 792, HIP_PROCESSOR_OFFSET = 396 };

#endif

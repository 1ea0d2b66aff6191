/* For tests that call the driver themselves. */
#ifndef TESTS_SUPPORT_CUDA_H
#define TESTS_SUPPORT_CUDA_H

#include "runtime/backends/cuda_driver.h"

#define CUDA(function, ...) ekrt_cuda_check(&ekrt_cuda, ekrt_cuda.function(__VA_ARGS__), #function)

#endif

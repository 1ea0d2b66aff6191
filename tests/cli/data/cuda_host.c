/* A host of the CUDA header, over a stand-in for the CUDA runtime that prints each launch. */
#include <stdint.h>
#include <stdio.h>

#define CUDART_VERSION 12000
typedef enum { cudaSuccess, cudaErrorInvalidDeviceFunction } cudaError_t;
typedef const char *cudaStream_t;
typedef struct {
    unsigned x, y, z;
} dim3;
enum { cudaFuncAttributeMaxDynamicSharedMemorySize };
cudaError_t cudaFuncSetAttribute(const void *function, int attribute, int value);
cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **parameters, size_t shared,
                             cudaStream_t stream);

#include "ek_cuda.h"

void affine_scale(void *in, void *scaled, uint32_t n, float factor) {
    printf("scale %p %p %u %g\n", in, scaled, n, factor);
}

void affine_shift(void *scaled, void *extra, void *out, uint32_t n, int32_t by, uint32_t has_extra,
                  uint32_t unused) {
    printf("shift %p %d %p %u %d %u\n", scaled, extra != NULL, out, n, by, has_extra);
}

static void wider_scale(void) {
    puts("wider");
}

cudaError_t cudaFuncSetAttribute(const void *function, int attribute, int value) {
    return cudaErrorInvalidDeviceFunction;
}

#define AT(type, i) (*(type *)parameters[i])

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **parameters, size_t shared,
                             cudaStream_t stream) {
    printf("%s %ux%u ", stream, grid.x, block.x);
    if (function == (const void *)wider_scale)
        wider_scale();
    else if (function == (const void *)affine_scale)
        affine_scale(AT(void *, 0), AT(void *, 1), AT(uint32_t, 2), AT(float, 3));
    else
        affine_shift(AT(void *, 0), AT(void *, 1), AT(void *, 2), AT(uint32_t, 3), AT(int32_t, 4),
                     AT(uint32_t, 5), 0);
    return cudaSuccess;
}

int main(void) {
    const ek_limits limits = {2, 1024, 65536, 65535, 65535, 65535, 1 << 30};
    const ek_view scratch = {0x3000, 0, 0x1000};
    ek_cuda_affine_arguments arguments = ek_cuda_affine_defaults();
    arguments.in = (ek_view){0x1000, 8, 280};
    arguments.out = (ek_view){0x2000, 0, 280};
    arguments.n = 70;
    arguments.new_ = 0.5f;
    ek_plan plan;
    if (ek_cuda_affine_sm_plan(&arguments, &limits, scratch, &plan) ||
        ek_cuda_affine_sm_launch(&plan, NULL, 0, "stream"))
        return 1;
    arguments.tune_lanes = 64;
    if (ek_cuda_affine_sm_plan(&arguments, &limits, scratch, &plan) ||
        !ek_cuda_affine_sm_launch(&plan, NULL, 0, "stream"))
        return 1;
    puts(plan.refusal);
    const ek_cuda_build builds[] = {{"affine_scale", {16}, NULL},
                                    {"affine_scale", {64}, (const void *)wider_scale}};
    return ek_cuda_affine_sm_launch(&plan, builds, 2, "stream");
}

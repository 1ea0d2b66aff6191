// A caller of qjl.cu's launchers, over a stand-in for the CUDA runtime that prints each launch.
#include <cstdio>
#include <cstdlib>

#include "ek_cuda.h"

// The kernels are linked, but never run.
ek_lane_place ek_place;
char *ek_shared_memory;
void ek_workgroup_barrier(int) {}

typedef const char *cudaStream_t;

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

static void cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **parameters, size_t shared,
                             cudaStream_t stream);

#define GGML_CUDA_QJL
#include "qjl.cu"

static float q[1], k[1], out[1];

static void cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **parameters, size_t shared,
                             cudaStream_t stream) {
    const bool scores = function == (const void *)ek_kernel::attn_score_qjl_cuda_kernel;
    const bool encodes = function == (const void *)ek_kernel::quantize_row_qjl1_256_cuda_kernel;
    const char *name = scores ? "score" : encodes ? "encode" : "decode";
    printf("%s on %s: %u x %u of %u:", shared ? name : "no shared memory", stream, grid.x, grid.y, block.x);
    for (int i = 0; i < 3; i++) {
        const void *buffer = *(void **)parameters[i];
        printf(" %s", buffer == q ? "q" : buffer == k ? "k" : buffer == out ? "out" : "?");
    }
    for (int i = 0; i < (scores ? 5 : encodes ? 0 : 2); i++)
        printf(" %u", *(unsigned *)parameters[3 + i]);
    puts("");
}

int main(int argc, char **argv) {
    attn_score_qjl_cuda(q, k, argc > 1 ? atoi(argv[1]) : 6, 2, 130, out, "stream");
    attn_score_qjl_cuda(q, k, 6, 2, 0, out, "stream");
    quantize_row_qjl1_256_cuda(q, out, 5, k, "stream");
    dequantize_row_qjl1_256_cuda(k, out, 5, q, "stream");
}

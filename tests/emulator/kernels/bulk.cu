// Stands in for the emitted text of mirror.c's fetch, with bulk copies: half a tile in each phase of an mbarrier.
extern __shared__ __align__(16) char ek_shared[];

namespace ek_kernel {

extern "C" __global__ void fetch_tile_matrix(const char *x, char *y) {
    const unsigned tile = (unsigned)__cvta_generic_to_shared(ek_shared), barrier = tile + 512;
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(barrier) : "memory");
    for (unsigned half = 0; half < 2; half++) {
        __syncthreads();
        if (threadIdx.x == 0)
            asm volatile("fence.proxy.async.shared::cta;\n"
                         "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%2], 512;\n"
                         "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];"
                         :: "r"(tile), "l"(x + 1024 * blockIdx.x + 512 * half), "r"(barrier) : "memory");
        asm volatile("{ .reg .pred over; again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1; @!over bra again; }" :: "r"(barrier), "r"(half) : "memory");
        for (unsigned i = threadIdx.x; i < 128; i += 64)
            ((float *)y)[256 * blockIdx.x + 255 - 128 * half - i] = ((const float *)ek_shared)[i];
    }
}

} // namespace ek_kernel

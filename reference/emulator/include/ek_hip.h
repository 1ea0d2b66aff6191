/* What HIP has beyond CUDA's names. */
#pragma once

#include "ek_cuda.h"

extern "C" float exp2f(float), log2f(float);
extern "C" double sin(double), cos(double);

/* The hardware's approximations neither take nor give subnormals. */
EK_PURE float ek_flushed(float x) {
    return fabsf(x) < 0x1p-126f ? __builtin_copysignf(0.0f, x) : x;
}

#define __builtin_amdgcn_exp2f(x) ek_flushed(exp2f(x))
#define __builtin_amdgcn_logf(x) log2f(ek_flushed(x))
#define __builtin_amdgcn_rcpf(x) ek_flushed(1.0f / ek_flushed(x))
#define __builtin_amdgcn_sinf(turns) float(sin(6.283185307179586 * (turns)))
#define __builtin_amdgcn_cosf(turns) float(cos(6.283185307179586 * (turns)))

/* Selectors above 7 give signs and constants, which no kernel asks for. */
EK_PURE unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned selector) {
    unsigned picked = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        const unsigned index = selector >> shift & 255;
        if (index > 7) __builtin_trap();
        picked |= unsigned(((unsigned long long)high << 32 | low) >> 8 * index & 255) << shift;
    }
    return picked;
}

/* Its flags say that both operands are signed, and that the sum wraps. */
EK_PURE int __builtin_amdgcn_sudot4(bool, unsigned a, bool, unsigned b, int sum, bool) {
    for (unsigned shift = 0; shift < 32; shift += 8)
        sum = int(unsigned(sum) + (signed char)(a >> shift) * (signed char)(b >> shift));
    return sum;
}

#define __builtin_amdgcn_fence(order, scope) (void)0
#define __builtin_amdgcn_wave_barrier() ek_simd_barrier(__LINE__)

#if EK_MATRICES
#include "ek_hip_matrices.h"
#else

/* A launch runs with waves of 32 and then of 64. Each team of 32 runs by itself, as if the halves of a wave
 * had always diverged, and a ballot shows it a set bit for each lane of the other half. */
#define warpSize int(ek_place.wave)

/* Its only use is on a value that a wave of 32 shares. */
#define __builtin_amdgcn_readfirstlane(x) (ek_place.wave == 32 ? (x) : (__builtin_trap(), 0))

EK_PURE unsigned long long __ballot(int vote, int line = __builtin_LINE()) {
    const unsigned long long own = ek_simd_ballot(vote, line), other = ek_place.wave == 64 ? ~0u : 0;
    return ek_place.index % ek_place.wave < 32 ? other << 32 | own : own << 32 | other;
}

template <typename T> EK_PURE T __shfl(T value, unsigned lane, int width, int line = __builtin_LINE()) {
    if (width != 32) __builtin_trap();
    return __builtin_bit_cast(T, ek_simd_shuffle(__builtin_bit_cast(unsigned, value), lane, line));
}

template <typename T>
EK_PURE T __shfl_xor(T value, unsigned distance, int width, int line = __builtin_LINE()) {
    return __shfl(value, (ek_place.index ^ distance) % 32, width, line);
}

#endif

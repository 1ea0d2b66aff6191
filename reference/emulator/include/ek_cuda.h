/* The part of CUDA C++ that emitted kernels use, for a host's C++ compiler. It stands for an sm_90. */
#pragma once

#include "ek_lane.h"

#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 900
#define __CUDA_ARCH_FEAT_SM90_ALL
#endif
extern "C" const int ek_architecture = __CUDA_ARCH__;
#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

/* The kernel declares its dynamic shared memory as an array of this name. */
#define ek_shared (*ek_shared_array)
char (*ek_shared_array)[] = (char (*)[])ek_shared_memory;

typedef __SIZE_TYPE__ size_t;

struct __align__(8) uint2 {
    unsigned x, y;
};
struct __align__(8) float2 {
    float x, y;
};
struct __align__(16) uint4 {
    unsigned x, y, z, w;
};
struct __align__(16) float4 {
    float x, y, z, w;
};
struct uint3 {
    unsigned x, y, z;
};

#define threadIdx (uint3{ek_place.index, 0, 0})
#define blockDim (uint3{ek_place.lanes, 1, 1})
#define blockIdx (uint3{ek_place.group[0], ek_place.group[1], ek_place.group[2]})
#define gridDim (uint3{ek_place.grid[0], ek_place.grid[1], ek_place.grid[2]})

/* For functions that touch no memory but their own. */
#define EK_PURE __attribute__((no_sanitize("address", "alignment"))) static inline

/* ---- Arithmetic */

extern "C" {
float fminf(float, float), fmaxf(float, float), fmaf(float, float, float);
float fabsf(float), sqrtf(float), floorf(float), ceilf(float), truncf(float), rintf(float);
}

EK_PURE float __uint_as_float(unsigned x) {
    return __builtin_bit_cast(float, x);
}

EK_PURE unsigned __float_as_uint(float x) {
    return __builtin_bit_cast(unsigned, x);
}

EK_PURE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned count) {
    return ((unsigned long long)high << 32 | low) >> count % 32;
}

EK_PURE int __clz(unsigned x) {
    return x ? __builtin_clz(x) : 32;
}

EK_PURE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned picked;
    ek_ptx("prmt.b32 %0, %1, %2, %3;", 0, "=r", &picked, "r", low, "r", high, "r", selector & 0x7777,
           nullptr);
    return picked;
}

#define __popc __builtin_popcount
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf

#define EK_ROUNDED(name, op)                                                                                 \
    EK_PURE float name(float a, float b) {                                                                   \
        _Pragma("clang fp contract(off)") return a op b;                                                     \
    }
EK_ROUNDED(__fadd_rn, +)
EK_ROUNDED(__fsub_rn, -)
EK_ROUNDED(__fmul_rn, *)
EK_ROUNDED(__fdiv_rn, /)

/* ---- Memory */

template <typename T> static inline T __ldg(const T *at) {
    return *at;
}

EK_PURE size_t __cvta_generic_to_shared(const void *at) {
    return (const char *)at - ek_shared_memory;
}

#define EK_ATOMIC(name, combined)                                                                            \
    static inline unsigned name(unsigned *at, unsigned value) {                                              \
        const unsigned old = *at;                                                                            \
        *at = (combined);                                                                                    \
        ek_note_atomic();                                                                                    \
        return old;                                                                                          \
    }
EK_ATOMIC(atomicAdd, old + value)
EK_ATOMIC(atomicMin, old < value ? old : value)
EK_ATOMIC(atomicMax, old > value ? old : value)
EK_ATOMIC(atomicAnd, (old & value))
EK_ATOMIC(atomicOr, old | value)
EK_ATOMIC(atomicXor, old ^ value)
EK_ATOMIC(atomicExch, value)

/* ---- Warps. All of a warp must take part, whatever the mask. */

#define __syncthreads() ek_workgroup_barrier(__LINE__)
#define __syncwarp() ek_simd_barrier(__LINE__)
#define __ballot_sync(mask, vote) unsigned(ek_simd_ballot(vote, __LINE__))
#define __any_sync(mask, vote) (__ballot_sync(mask, vote) != 0)

template <typename T> EK_PURE T __shfl_sync(unsigned, T value, unsigned lane, int line = __builtin_LINE()) {
    return __builtin_bit_cast(T, ek_simd_shuffle(__builtin_bit_cast(unsigned, value), lane % 32, line));
}

template <typename T>
EK_PURE T __shfl_xor_sync(unsigned mask, T value, unsigned distance, int line = __builtin_LINE()) {
    return __shfl_sync(mask, value, ek_place.index ^ distance, line);
}

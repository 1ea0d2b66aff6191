/* HIP's waves and matrix instructions, for a kernel that multiplies matrices. It stands for a CDNA3 or, if
 * __GFX11__ is defined, for an RDNA3. The places of elements are those of AMD's matrix instruction
 * calculator. */
#pragma once

/* Of a wave of 64, only the threads whose bit 1 is clear are run. The kernel must take those as its lanes. */
#ifndef __GFX11__
#define __GFX9__
#define warpSize 64
#define ek_thread_of_fiber(fiber) ((fiber) / 2 * 4 + (fiber) % 2)
#else
#define warpSize 32
#define ek_thread_of_fiber(fiber) (fiber)
#endif

#undef threadIdx
#define threadIdx (uint3{ek_thread_of_fiber(ek_place.index), 0, 0})

/* ---- Waves */

EK_PURE unsigned long long __ballot(int vote, int line = __builtin_LINE()) {
    const unsigned long long fibers = ek_simd_ballot(vote, line);
    unsigned long long threads = 0;
    for (unsigned fiber = 0; fiber < 32; fiber++)
        threads |= (fibers >> fiber & 1) << ek_thread_of_fiber(fiber);
    return threads;
}

template <typename T> EK_PURE T __shfl(T value, unsigned thread, int width, int line = __builtin_LINE()) {
    const unsigned fiber = warpSize == 32 ? thread : thread / 4 * 2 + thread % 2;
    if (width != warpSize || ek_thread_of_fiber(fiber) != thread) __builtin_trap();
    return __builtin_bit_cast(T, ek_simd_shuffle(__builtin_bit_cast(unsigned, value), fiber, line));
}

template <typename T>
EK_PURE T __shfl_xor(T value, unsigned distance, int width, int line = __builtin_LINE()) {
    return __shfl(value, (threadIdx.x ^ distance) % warpSize, width, line);
}

#define __builtin_amdgcn_sched_barrier(mask) (void)0
#define __builtin_amdgcn_readfirstlane(x) __shfl(x, 0, warpSize)

/* ---- Matrices */

/* Every thread's halves of an operand. Those of a thread that has returned are NaN. */
template <typename Halves> struct ek_operand {
    static constexpr unsigned WORDS = sizeof(Halves) / 4;
    unsigned words[warpSize][WORDS];

    __attribute__((no_sanitize("address", "alignment"))) ek_operand(Halves own, int line) {
        __builtin_memset(words, 0xff, sizeof words);
        for (unsigned word = 0, all[32]; word < WORDS; word++) {
            ek_simd_gather(((const unsigned *)&own)[word], all, line);
            for (unsigned fiber = 0; fiber < 32; fiber++)
                words[ek_thread_of_fiber(fiber)][word] = all[fiber];
        }
    }

    __attribute__((no_sanitize("address", "alignment"))) double at(unsigned thread, unsigned element) const {
        return (float)((const _Float16 *)words[thread])[element];
    }
};

template <typename Halves, typename Sums>
EK_PURE Sums __builtin_amdgcn_mfma_f32_16x16x16f16(Halves own_a, Halves own_b, Sums sums, int, int, int,
                                                   int line = __builtin_LINE()) {
    const ek_operand<Halves> a(own_a, line), b(own_b, line);
    const unsigned thread = threadIdx.x % 64;
    for (unsigned element = 0; element < 4; element++) {
        const unsigned row = thread / 16 * 4 + element, column = thread % 16;
        double sum = sums[element];
        for (unsigned k = 0; k < 16; k++)
            sum += a.at(k / 4 * 16 + row, k % 4) * b.at(k / 4 * 16 + column, k % 4);
        sums[element] = (float)sum;
    }
    return sums;
}

template <typename Halves, typename Sums>
EK_PURE Sums __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(Halves own_a, Halves own_b, Sums sums,
                                                        int line = __builtin_LINE()) {
    const ek_operand<Halves> a(own_a, line), b(own_b, line);
    const unsigned thread = threadIdx.x % 32;
    /* The halves of the wave must have the same operands. */
    if (__builtin_memcmp(a.words, a.words + 16, sizeof a.words / 2) ||
        __builtin_memcmp(b.words, b.words + 16, sizeof b.words / 2))
        __builtin_trap();
    for (unsigned element = 0; element < 8; element++) {
        double sum = sums[element];
        for (unsigned k = 0; k < 16; k++)
            sum += a.at(2 * element + thread / 16, k) * b.at(thread % 16, k);
        sums[element] = (float)sum;
    }
    return sums;
}

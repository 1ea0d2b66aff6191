/* Small floats and bit fields. Include <ek.h>, not this file. */
#ifndef EK_SCALARS_H
#define EK_SCALARS_H

#include <stdint.h>
#include <string.h>

/* Structs, so that they cannot be used as numbers by mistake. */
typedef struct {
    uint16_t bits;
} ek_f16;

typedef struct {
    uint16_t bits;
} ek_bf16;

static inline uint32_t ek_f32_to_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float ek_bits_to_f32(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Widens binary16 with no subnormal arithmetic, so that it is exact on devices that flush. */
static inline float ek_widen_half_(uint32_t bits) {
    const uint32_t magnitude = bits & 0x7fff, sign = (bits & 0x8000) << 16;
    const uint32_t rebias = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000;
    const uint32_t subnormal = ek_f32_to_bits((float)magnitude * 0x1p-24f);
    return ek_bits_to_f32(sign | (magnitude < 0x400 ? subnormal : (magnitude << 13) + rebias));
}

#ifdef EK_COMPILER
float ek_native_widen_half(uint32_t bits);
#endif

static inline float ek_f16_to_f32(ek_f16 x) {
#ifdef EK_COMPILER
    return ek_native_widen_half(x.bits);
#else
    return ek_widen_half_(x.bits);
#endif
}

static inline float ek_bf16_to_f32(ek_bf16 x) {
    return ek_bits_to_f32((uint32_t)x.bits << 16);
}

/* n <= 32 bits from bit `at`, lowest first. Reads no byte beyond them. */
static inline uint32_t ek_bits(const void *bytes, uint32_t at, uint32_t n) {
    const uint8_t *first = (const uint8_t *)bytes + at / 8;
    const uint32_t shift = at % 8;
    if (n == 0) return 0;
    uint32_t bits = (uint32_t)first[0] >> shift;
    EK_UNROLL for (uint32_t i = 1; i < 5; i++) {
        if (n + 7 > 8 * i && n + shift > 8 * i) bits |= (uint32_t)first[i] << (8 * i - shift);
    }
    return n < 32 ? bits & ((1u << n) - 1) : bits;
}

#ifdef EK_COMPILER
uint32_t ek_count_ones(uint32_t x);
uint32_t ek_leading_zeros(uint32_t x); /* 32 for 0 */
#else
static inline uint32_t ek_count_ones(uint32_t x) {
    return (uint32_t)__builtin_popcount(x);
}

static inline uint32_t ek_leading_zeros(uint32_t x) {
    return x ? (uint32_t)__builtin_clz(x) : 32;
}
#endif

#endif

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

/* The 8-bit floats of the Open Compute Project. E4M3 reaches 448 and has no infinity; E5M2 is the upper
 * half of a binary16; E8M0 is an unsigned power of two. */
typedef struct {
    uint8_t bits;
} ek_e4m3;

typedef struct {
    uint8_t bits;
} ek_e5m2;

typedef struct {
    uint8_t bits;
} ek_e8m0;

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

static inline float ek_e5m2_to_f32(ek_e5m2 x) {
    const ek_f16 half = {(uint16_t)(x.bits << 8)};
    return ek_f16_to_f32(half);
}

static inline float ek_e4m3_to_f32(ek_e4m3 x) {
    /* The same fields in a binary16 stand for 1/256 of the value. */
    const uint32_t magnitude = x.bits & 0x7fu, sign = (x.bits & 0x80u) << 8;
    const ek_f16 half = {(uint16_t)(sign | (magnitude == 0x7f ? 0x7e00 : magnitude << 7))};
    return ek_f16_to_f32(half) * 256.0f;
}

/* 2^(bits - 127), and NaN for 255. */
static inline float ek_e8m0_to_f32(ek_e8m0 x) {
    const uint32_t exponent = x.bits;
    return ek_bits_to_f32(exponent << 23 | (exponent == 0 || exponent == 255 ? 0x400000u : 0));
}

/* Rounds the bits of a non-negative binary32 to a format with fewer fraction bits and a smaller bias, ties to
 * even. The result's exponent has no upper limit. Integer code, so that every target stores the same bytes.
 */
static inline uint32_t ek_narrow_(uint32_t magnitude, uint32_t fraction_bits, uint32_t bias) {
    const uint32_t exponent = magnitude >> 23, lowest_normal = 128 - bias;
    const uint32_t deficit = exponent < lowest_normal ? lowest_normal - exponent : 0;
    const uint32_t value = deficit ? (magnitude & 0x7fffff) | 0x800000 : magnitude - ((127 - bias) << 23);
    const uint32_t dropped = 23 - fraction_bits + deficit, shift = dropped < 25 ? dropped : 25;
    return (value + (1u << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

/* Narrowing rounds to nearest, ties to even, overflows to infinity, and keeps a NaN a quiet NaN. */
static inline ek_f16 ek_f32_to_f16(float x) {
    const uint32_t bits = ek_f32_to_bits(x), magnitude = bits & 0x7fffffff;
    const uint32_t rounded = ek_narrow_(magnitude, 10, 15), limited = rounded < 0x7c00 ? rounded : 0x7c00;
    const ek_f16 result = {(uint16_t)((bits >> 16 & 0x8000) | (magnitude > 0x7f800000 ? 0x7e00 : limited))};
    return result;
}

static inline ek_bf16 ek_f32_to_bf16(float x) {
    const uint32_t bits = ek_f32_to_bits(x), rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    const ek_bf16 result = {(uint16_t)((bits & 0x7fffffff) > 0x7f800000 ? bits >> 16 | 0x40 : rounded)};
    return result;
}

static inline ek_e5m2 ek_f32_to_e5m2(float x) {
    const uint32_t bits = ek_f32_to_bits(x), magnitude = bits & 0x7fffffff;
    const uint32_t rounded = ek_narrow_(magnitude, 2, 15), limited = rounded < 0x7c ? rounded : 0x7c;
    const ek_e5m2 result = {(uint8_t)((bits >> 24 & 0x80) | (magnitude > 0x7f800000 ? 0x7e : limited))};
    return result;
}

/* Saturates at 448, for want of an infinity. */
static inline ek_e4m3 ek_f32_to_e4m3(float x) {
    const uint32_t bits = ek_f32_to_bits(x), magnitude = bits & 0x7fffffff;
    const uint32_t rounded = ek_narrow_(magnitude, 3, 7), limited = rounded < 0x7e ? rounded : 0x7e;
    const ek_e4m3 result = {(uint8_t)((bits >> 24 & 0x80) | (magnitude > 0x7f800000 ? 0x7f : limited))};
    return result;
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

/* Writes the low n <= 32 bits of `value` from bit `at`, and changes no other bit. */
static inline void ek_put_bits(void *bytes, uint32_t at, uint32_t n, uint32_t value) {
    uint8_t *first = (uint8_t *)bytes + at / 8;
    const uint32_t shift = at % 8, mask = n < 32 ? (1u << n) - 1 : ~0u, bits = value & mask;
    if (n == 0) return;
    first[0] = (uint8_t)((first[0] & ~(mask << shift)) | bits << shift);
    EK_UNROLL for (uint32_t i = 1; i < 5; i++) {
        const uint32_t done = 8 * i - shift;
        if (n + 7 > 8 * i && n > done) first[i] = (uint8_t)((first[i] & ~(mask >> done)) | bits >> done);
    }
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

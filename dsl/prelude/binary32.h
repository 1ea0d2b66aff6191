/* What the prelude's functions share: taking a float apart, and rounding one together.
 *
 * A device may flush subnormals, assume that nothing is infinite or NaN, and fuse or not as it likes. So
 * the prelude decides every special case by its bits, and needs no more of float arithmetic than a few ulp.
 */
#ifndef EK_PRELUDE_BINARY32_H
#define EK_PRELUDE_BINARY32_H

#include <ek.h>

#define SIGN_BIT 0x80000000u
#define INFINITE_BITS 0x7f800000u
#define NAN_BITS 0x7fc00000u
#define ONE_BITS 0x3f800000u

/* Correctly rounded, with subnormals, infinities and NaN. Strict kernels call them where a target's own
 * operations promise less. */
float ek_exact_divide(float a, float b);
float ek_exact_sqrt(float x);
float ek_exact_fma(float a, float b, float c);
/* Adds where an operand is a literal zero. Drivers fold such sums away, and the result's sign with them. */
float ek_sum_with_zero(float a, float b);
float ek_difference_with_zero(float a, float b);
float ek_product_with_zero(float a, float b);

float ek_portable_widen_half(uint32_t bits);
uint32_t ek_trailing_zeros(uint32_t x);

/* The bits without the sign. They are ordered like the values, with NaN above infinity. */
static inline uint32_t magnitude_of(float x) {
    return ek_f32_to_bits(x) & ~SIGN_BIT;
}

static inline uint32_t sign_of(float x) {
    return ek_f32_to_bits(x) & SIGN_BIT;
}

static inline bool is_finite_nonzero(float x) {
    return magnitude_of(x) - 1 < INFINITE_BITS - 1;
}

/* `value`, or NaN where `is_invalid`. */
static inline float or_nan(float value, bool is_invalid) {
    return ek_bits_to_f32(is_invalid ? NAN_BITS : ek_f32_to_bits(value));
}

/* x, or ±limit where x is larger or NaN. */
static inline float limited(float x, float limit) {
    return ek_bits_to_f32(sign_of(x) |
                          (magnitude_of(x) < magnitude_of(limit) ? magnitude_of(x) : magnitude_of(limit)));
}

/* significand * 2^(exponent - 23), with bit 23 of the significand set. */
typedef struct {
    uint32_t significand;
    int32_t exponent;
} unpacked;

/* Zero comes out as 2^-150. */
static inline unpacked unpack(float x) {
    const uint32_t magnitude = magnitude_of(x), biased = magnitude >> 23;
    const uint32_t shift = biased ? 0 : ek_leading_zeros(magnitude) - 8;
    return (unpacked){(magnitude << shift & 0x7fffff) | 0x800000,
                      (int32_t)(biased ? biased : 1 - shift) - 127};
}

/* The bits of the float nearest to significand * 2^(exponent - 30). Bit 30 is the significand's highest, and
 * one of its lowest six is set if anything was dropped below them. */
static inline uint32_t round_to_bits(uint32_t significand, int32_t exponent) {
    const bool is_normal = exponent >= -126;
    const uint32_t shift = is_normal ? 7 : (uint32_t)(-119 - exponent) & 31;
    const uint32_t rounded = (significand + (1u << shift >> 1) - 1 + (significand >> shift & 1)) >> shift;
    const uint32_t bits = rounded + (is_normal ? (uint32_t)(exponent + 126) << 23 : 0);
    return exponent > 127 ? INFINITE_BITS : exponent < -150 ? 0 : bits;
}

/* x * 2^power, for a positive normal x. */
static inline float scaled(float x, int32_t power) {
    const uint32_t bits = ek_f32_to_bits(x);
    return ek_bits_to_f32(
        round_to_bits((bits << 7 & 0x3fffffff) | 0x40000000, (int32_t)(bits >> 23) - 127 + power));
}

/* The upper word of a product. */
static inline uint32_t multiply_high(uint32_t a, uint32_t b) {
    const uint32_t a_low = a & 0xffff, a_high = a >> 16, b_low = b & 0xffff, b_high = b >> 16;
    const uint32_t middle = a_high * b_low + (a_low * b_low >> 16);
    return a_high * b_high + (middle >> 16) + ((a_low * b_high + (middle & 0xffff)) >> 16);
}

static inline float evaluate_polynomial(float x, const float *coefficients, uint32_t count) {
    float sum = coefficients[count - 1];
    EK_UNROLL for (uint32_t i = count - 1; i > 0; i--) {
        sum = sum * x + coefficients[i - 1];
    }
    return sum;
}

/* The coefficients are an array, the constant one first. */
#define POLYNOMIAL(x, coefficients) evaluate_polynomial(x, coefficients, sizeof(coefficients) / sizeof(float))

#endif

/* Functions whose results are exactly C's on every target, by integer arithmetic. */
#include "binary32.h"

#include <limits.h>
#include <stdlib.h>

/* ---- Division, square root and fused multiply-add */

float ek_exact_divide(float a, float b) {
    const unpacked x = unpack(a), y = unpack(b);
    const uint32_t is_smaller = x.significand < y.significand;
    /* Long division, a byte at a time, gives 24 bits after the leading one. */
    uint32_t quotient = 1, remainder = (x.significand << is_smaller) - y.significand;
    EK_UNROLL for (int step = 0; step < 3; step++) {
        const uint32_t digit = (remainder << 8) / y.significand;
        remainder = (remainder << 8) - digit * y.significand;
        quotient = quotient << 8 | digit;
    }
    const uint32_t rounded =
        round_to_bits(quotient << 6 | (remainder != 0), x.exponent - y.exponent - (int32_t)is_smaller);

    const uint32_t top = magnitude_of(a), bottom = magnitude_of(b);
    const bool is_ordinary = (int)is_finite_nonzero(a) & is_finite_nonzero(b);
    const uint32_t bits = is_ordinary ? rounded : top > bottom ? INFINITE_BITS : 0;
    const bool is_invalid =
        (top > INFINITE_BITS) | (bottom > INFINITE_BITS) | (!is_ordinary & (top == bottom));
    return or_nan(ek_bits_to_f32((sign_of(a) ^ sign_of(b)) | bits), is_invalid);
}

float ek_exact_sqrt(float x) {
    const unpacked parts = unpack(x);
    const uint32_t square = parts.significand << (parts.exponent & 1);
    const float value = (float)square * 0x1p-23f; /* from 1 to 4 */
    /* Newton's iteration for 1 / sqrt, from a first guess that halves and negates the exponent. */
    float inverse = ek_bits_to_f32(0x5f375a86 - (ek_f32_to_bits(value) >> 1));
    EK_UNROLL for (int step = 0; step < 3; step++) {
        inverse *= 1.5f - 0.5f * value * inverse * inverse;
    }
    /* The root of square * 2^25. Its error is small enough that the low word of a residue tells all. */
    uint32_t root = (uint32_t)(value * inverse * 0x1p24f);
    root += (uint32_t)(int32_t)rintf((float)(int32_t)((square << 25) - root * root) * inverse * 0x1p-25f);
    const int32_t residue = (int32_t)((square << 25) - root * root);
    const uint32_t rounded = round_to_bits((root << 6) + (residue > 0) - (residue < 0), parts.exponent >> 1);
    const uint32_t bits = is_finite_nonzero(x) ? rounded : ek_f32_to_bits(x);
    return or_nan(ek_bits_to_f32(bits),
                  (int)(ek_f32_to_bits(x) > INFINITE_BITS) & (ek_f32_to_bits(x) != SIGN_BIT));
}

typedef struct {
    uint32_t high, low;
} wide;

/* The lowest bit of the result says whether any bit was lost. */
static wide shift_right_sticky(wide x, uint32_t count) {
    const bool skips_word = count >= 32;
    const uint32_t high = skips_word ? 0 : x.high, low = skips_word ? x.high : x.low;
    const uint32_t shift = (count < 63 ? count : 63) & 31;
    const uint32_t lost = (skips_word ? x.low : 0) | (low & ((1u << shift) - 1));
    return (wide){high >> shift, high << 1 << (31 - shift) | low >> shift | (lost != 0)};
}

static wide negate_if(wide x, bool condition) {
    return (wide){condition ? ~x.high + (x.low == 0) : x.high, condition ? 0 - x.low : x.low};
}

/* The bits of a fused multiply-add, for finite operands and a product that is not zero. */
static uint32_t fused_bits(float a, float b, float c) {
    /* Both terms have their unit at bit 60, so bits are lost only where no cancellation can expose them. */
    const unpacked x = unpack(a), y = unpack(b), z = unpack(c);
    const uint32_t left = x.significand << 7, right = y.significand << 7, sign = sign_of(a) ^ sign_of(b);
    const int32_t product_exponent = x.exponent + y.exponent;
    const int32_t exponent = product_exponent > z.exponent ? product_exponent : z.exponent;
    const wide product = shift_right_sticky((wide){multiply_high(left, right), left * right},
                                            (uint32_t)(exponent - product_exponent));
    const wide addend = negate_if(shift_right_sticky((wide){magnitude_of(c) ? z.significand << 5 : 0, 0},
                                                     (uint32_t)(exponent - z.exponent)),
                                  sign != sign_of(c));

    const uint32_t low = product.low + addend.low, high = product.high + addend.high + (low < addend.low);
    const wide sum = negate_if((wide){high, low}, high >> 31);
    const uint32_t length = sum.high ? 64 - ek_leading_zeros(sum.high) : 32 - ek_leading_zeros(sum.low);
    const uint32_t significand =
        length > 31 ? shift_right_sticky(sum, length - 31).low : sum.low << (31 - length);
    return length ? (sign ^ (high & SIGN_BIT)) | round_to_bits(significand, exponent + (int32_t)length - 61)
                  : 0;
}

float ek_exact_fma(float a, float b, float c) {
    const uint32_t x = magnitude_of(a), y = magnitude_of(b), z = magnitude_of(c);
    const uint32_t larger = x > y ? x : y, sign = sign_of(a) ^ sign_of(b), addend = ek_f32_to_bits(c);
    const bool is_zero = (x == 0) | (y == 0), is_infinite = larger == INFINITE_BITS;
    const bool is_invalid = (larger > INFINITE_BITS) | (z > INFINITE_BITS) |
                            (is_infinite & (is_zero | (addend == (sign ^ SIGN_BIT ^ INFINITE_BITS))));
    uint32_t bits = fused_bits(a, b, c);
    if (is_zero | (z == INFINITE_BITS)) bits = z ? addend : addend & sign;
    if (is_infinite) bits = sign | INFINITE_BITS;
    return or_nan(ek_bits_to_f32(bits), is_invalid);
}

float ek_sum_with_zero(float a, float b) {
    return magnitude_of(a) ? a : magnitude_of(b) ? b : ek_bits_to_f32(sign_of(a) & sign_of(b));
}

float ek_difference_with_zero(float a, float b) {
    return ek_sum_with_zero(a, ek_bits_to_f32(ek_f32_to_bits(b) ^ SIGN_BIT));
}

float ek_product_with_zero(float a, float b) {
    return or_nan(ek_bits_to_f32(sign_of(a) ^ sign_of(b)),
                  (magnitude_of(a) | magnitude_of(b)) >= INFINITE_BITS);
}

float fmodf(float x, float y) {
    const bool is_invalid = magnitude_of(x) >= INFINITE_BITS || magnitude_of(y) - 1 >= INFINITE_BITS;
    if (is_invalid || magnitude_of(x) < magnitude_of(y)) return or_nan(x, is_invalid);
    const unpacked top = unpack(x), bottom = unpack(y);
    uint32_t remainder = top.significand % bottom.significand;
    for (int32_t left = top.exponent - bottom.exponent; left > 0; left -= 8)
        remainder = (remainder << (left < 8 ? left : 8)) % bottom.significand;
    return copysignf(remainder ? scaled((float)remainder, bottom.exponent - 23) : 0.0f, x);
}

/* ---- Classes, signs and exponents */

int ek_is_nan(float x) {
    return magnitude_of(x) > INFINITE_BITS;
}

int ek_is_infinite(float x) {
    return magnitude_of(x) == INFINITE_BITS;
}

int ek_is_finite(float x) {
    return magnitude_of(x) < INFINITE_BITS;
}

int ek_is_normal(float x) {
    return (magnitude_of(x) >> 23) - 1 < 254;
}

int ek_sign_bit(float x) {
    return sign_of(x) != 0;
}

float copysignf(float x, float y) {
    return ek_bits_to_f32(magnitude_of(x) | sign_of(y));
}

static float scaled_by_power(float x, int power) {
    const unpacked parts = unpack(x);
    const int32_t step = power < -300 ? -300 : power > 300 ? 300 : power;
    const uint32_t bits = sign_of(x) | round_to_bits(parts.significand << 7, parts.exponent + step);
    return is_finite_nonzero(x) ? ek_bits_to_f32(bits) : x;
}

#ifdef EK_COMPILER
/* A primitive: while format analysis reads the code, the most that x can be; otherwise INT_MAX. */
int ek_analysed_bound(int x);
bool ek_known(uint32_t x);
#endif

float ldexpf(float x, int power) {
#ifdef EK_COMPILER
    /* The analysis looks for products. Where 2^power may be too large for a float, x takes a part of it. */
    enum { LARGEST = 127, MOST_MOVED = 32 };
    const int bound = ek_analysed_bound(power), moved = bound > LARGEST ? bound - LARGEST : 0;
    if (moved < MOST_MOVED && !ek_known((uint32_t)power))
        return x * scaled_by_power(1.0f, moved) * scaled_by_power(1.0f, power - moved);
#endif
    return scaled_by_power(x, power);
}

float scalbnf(float x, int power) {
    return ldexpf(x, power);
}

float frexpf(float x, int *power) {
    const unpacked parts = unpack(x);
    *power = is_finite_nonzero(x) ? parts.exponent + 1 : 0;
    return is_finite_nonzero(x) ? ek_bits_to_f32(sign_of(x) | (parts.significand + (125u << 23))) : x;
}

int ilogbf(float x) {
    return is_finite_nonzero(x) ? unpack(x).exponent : ek_is_infinite(x) ? INT_MAX : INT_MIN;
}

float ek_portable_widen_half(uint32_t bits) {
    return ek_widen_half_(bits);
}

/* ---- Rounding */

/* Ties go away from zero, which no shading language promises. */
float roundf(float x) {
    const float size = fabsf(x), whole = truncf(size);
    const float rounded = whole + truncf(2.0f * (size - whole)); /* exact, and with no branch */
    return ek_is_finite(x) ? copysignf(rounded, x) : x;
}

float nearbyintf(float x) {
    return rintf(x);
}

int lrintf(float x) {
    return (int)rintf(x);
}

int lroundf(float x) {
    return (int)roundf(x);
}

float modff(float x, float *whole) {
    const bool is_small = magnitude_of(x) < ONE_BITS;
    *whole = ek_is_finite(x) ? copysignf(truncf(x), x) : x;
    return is_small | ek_is_nan(x) ? x : copysignf(ek_is_infinite(x) ? 0.0f : x - *whole, x);
}

float fdimf(float x, float y) {
    return or_nan(x > y ? x - y : 0.0f, ek_is_nan(x) | ek_is_nan(y));
}

/* ---- Integers */

int abs(int x) {
    return (int)(x < 0 ? 0 - (uint32_t)x : (uint32_t)x);
}

uint32_t ek_trailing_zeros(uint32_t x) {
    return ek_count_ones(~x & (x - 1));
}

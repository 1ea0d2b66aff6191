/* Sines, cosines and their inverses, for any argument. Vulkan promises its own sine only 11 bits. */
#include "binary32.h"

/* An angle of quarters * pi / 2 + rest, with the rest within ±pi / 4. */
typedef struct {
    uint32_t quarters;
    float rest;
} reduced;

/* 32 bits of 2 / pi, starting `at` bits after the one of weight 2^31. */
static uint32_t two_over_pi(uint32_t at) {
    static const uint32_t words[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                     0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
    return words[at / 32] << at % 32 | words[at / 32 + 1] >> 1 >> (31 - at % 32);
}

/* Reduces |x|, by Payne and Hanek's method: of the digits of 2 / pi, the earlier ones add only whole turns
 * and the later ones too little to matter. */
static reduced reduce(float x) {
    if (magnitude_of(x) < magnitude_of((float)M_PI_4)) return (reduced){0, copysignf(x, 1.0f)};
    const uint32_t significand = (magnitude_of(x) & 0x7fffff) | 0x800000, at = (magnitude_of(x) >> 23) - 120;
    /* Quarter turns, with 62 bits after the point. */
    const uint32_t middle = two_over_pi(at + 32), least = multiply_high(significand, two_over_pi(at + 64));
    const uint32_t low = significand * middle + least;
    const uint32_t high = significand * two_over_pi(at) + multiply_high(significand, middle) + (low < least);

    const uint32_t rounds_up = high >> 29 & 1, flip = 0 - rounds_up;
    const float distance = (float)((high ^ flip) & 0x3fffffff) + (float)(low ^ flip) * 0x1p-32f;
    const float rest = distance * (float)(M_PI_2 * 0x1p-30);
    return (reduced){(high >> 30) + rounds_up, rounds_up ? -rest : rest};
}

/* The sine of an angle, `quarters` further on. */
static float sine(reduced angle, uint32_t quarters) {
    static const float odd[] = {-1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880};
    static const float even[] = {1.0f, -1.0f / 2, 1.0f / 24, -1.0f / 720, 1.0f / 40320, -1.0f / 3628800};
    const uint32_t quadrant = angle.quarters + quarters;
    const float x = angle.rest, square = x * x;
    const float value = quadrant & 1 ? POLYNOMIAL(square, even) : x + x * square * POLYNOMIAL(square, odd);
    return ek_bits_to_f32(ek_f32_to_bits(value) ^ (quadrant & 2) << 30);
}

/* An odd function of x, given its value at |x|. */
static float finish_odd(float x, float value) {
    return or_nan(ek_bits_to_f32(ek_f32_to_bits(value) ^ sign_of(x)), !isfinite(x));
}

float sinf(float x) {
    return finish_odd(x, sine(reduce(x), 0));
}

float cosf(float x) {
    return or_nan(sine(reduce(x), 1), !isfinite(x));
}

float tanf(float x) {
    const reduced angle = reduce(x);
    return finish_odd(x, sine(angle, 0) / sine(angle, 1));
}

/* The arctangent of a slope from 0 to 1. */
static float shallow_angle(float slope) {
    static const float series[] = {-1.0f / 3, 1.0f / 5,   -1.0f / 7, 1.0f / 9,   -1.0f / 11,
                                   1.0f / 13, -1.0f / 15, 1.0f / 17, -1.0f / 19, 1.0f / 21};
    const bool is_turned = slope > 0.5f;
    const float x = is_turned ? (slope - 1.0f) / (slope + 1.0f) : slope;
    const float angle = x + x * (x * x) * POLYNOMIAL(x * x, series);
    return is_turned ? (float)M_PI_4 + angle : angle;
}

float atan2f(float y, float x) {
    const uint32_t rise = magnitude_of(y), run = magnitude_of(x);
    const bool is_steep = rise > run;
    const float slope =
        ek_exact_divide(ek_bits_to_f32(is_steep ? run : rise), ek_bits_to_f32(is_steep ? rise : run));
    float angle = shallow_angle(rise != run ? slope : rise ? 1.0f : 0.0f);
    if (is_steep) angle = (float)M_PI_2 - angle;
    if (sign_of(x)) angle = (float)M_PI - angle;
    return or_nan(copysignf(angle, y), isnan(x) | isnan(y));
}

float atanf(float x) {
    return atan2f(x, 1.0f);
}

/* The other leg of a right triangle whose hypotenuse is 1. */
static float other_leg(float x) {
    const float leg = limited(x, 1.0f);
    return or_nan(sqrtf((1.0f - leg) * (1.0f + leg)), magnitude_of(x) > ONE_BITS);
}

float asinf(float x) {
    return atan2f(x, other_leg(x));
}

float acosf(float x) {
    return atan2f(other_leg(x), x);
}

/* Exponentials, logarithms and powers. They are polynomials, since the error that a GPU's own exp2 and log2
 * are allowed grows with the argument, or is large near 1. */
#include "binary32.h"

/* ln 2 in two parts, of which the first times an exponent is exact. */
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f

/* x, which is far below 1000, in a form that keeps a driver from merging it into the sum that follows. */
static float fenced(float x) {
    return fminf(x, 1000.0f);
}

/* ---- Exponentials */

/* e^x - 1, for |x| up to ln 2 / 2. */
static float small_expm1(float x) {
    static const float series[] = {1.0f / 2, 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720, 1.0f / 5040};
    return x + x * x * POLYNOMIAL(x, series);
}

/* (1 + excess) * 2^power */
typedef struct {
    float excess;
    int32_t power;
} exponential;

static exponential split_exponential(float x) {
    const float bounded = limited(x, 128.0f), power = rintf(bounded * (float)M_LOG2E);
    return (exponential){small_expm1(fenced(bounded - power * LN2_HIGH) - power * LN2_LOW), (int32_t)power};
}

/* 2^(high + low), for a sum that is not far out of range. */
static float exp2_of_sum(float high, float low) {
    const float power = rintf(high + low);
    return scaled(1.0f + small_expm1((fenced(high - power) + low) * (float)M_LN2), (int32_t)power);
}

float expf(float x) {
    const exponential e = split_exponential(x);
    return or_nan(scaled(1.0f + e.excess, e.power), isnan(x));
}

float exp2f(float x) {
    return or_nan(exp2_of_sum(limited(x, 256.0f), 0.0f), isnan(x));
}

/* e^x - 1, for |x| up to 32. */
static float moderate_expm1(float x) {
    const exponential e = split_exponential(x);
    const float scale = ek_bits_to_f32((uint32_t)(e.power + 127) << 23);
    return e.power ? scale * e.excess + (scale - 1.0f) : e.excess;
}

float expm1f(float x) {
    if (!sign_of(x) && magnitude_of(x) > magnitude_of(32.0f)) return expf(x);
    return or_nan(copysignf(moderate_expm1(limited(x, 32.0f)), x), isnan(x));
}

float tanhf(float x) {
    const float t = moderate_expm1(2.0f * fabsf(limited(x, 10.0f)));
    const float ratio = t < 0x1p26f ? fminf(t / (t + 2.0f), 1.0f) : 1.0f;
    return or_nan(copysignf(ratio, x), isnan(x));
}

/* e^|x| / 2, which is finite a little longer than e^|x|. */
static float half_exponential(float x) {
    const exponential e = split_exponential(copysignf(x, 1.0f));
    return scaled(1.0f + e.excess, e.power - 1);
}

float sinhf(float x) {
    if (magnitude_of(x) > magnitude_of(16.0f)) return or_nan(copysignf(half_exponential(x), x), isnan(x));
    const float t = moderate_expm1(fabsf(x));
    return copysignf(0.5f * (t + t / (t + 1.0f)), x);
}

float coshf(float x) {
    const float half = half_exponential(x);
    return magnitude_of(x) > magnitude_of(16.0f) ? or_nan(half, isnan(x)) : half + 0.25f / half;
}

float erff(float x) {
    /* The Taylor series of erf(x) / x in x², less its factor 2 / sqrt(pi). */
    static const float near[] = {1.0f,          -1.0f / 3,       1.0f / 10,      -1.0f / 42,
                                 1.0f / 216,    -1.0f / 1320,    1.0f / 9360,    -1.0f / 75600,
                                 1.0f / 685440, -1.0f / 6894720, 1.0f / 76204800};
    /* erfc(x) * e^(x²) for x from 1 to 4, interpolated at Chebyshev nodes of 1 / (1 + x) - 0.35. */
    static const float far[] = {0.271552886f,  0.977584246f, 0.482356596f, -0.410909796f,
                                -0.221888413f, 0.543329804f, -0.181351485f};
    const float size = fabsf(limited(x, 4.0f)), square = size * size;
    const float result = size < 1.0f ? size * (float)M_2_SQRTPI * POLYNOMIAL(square, near)
                                     : 1.0f - expf(-square) * POLYNOMIAL(1.0f / (1.0f + size) - 0.35f, far);
    return or_nan(copysignf(result, x), isnan(x));
}

/* ---- Logarithms */

/* |x| = fraction * 2^power, with the fraction between sqrt(1/2) and sqrt(2). */
typedef struct {
    float fraction, power;
} centred;

static centred centre(float x) {
    const unpacked parts = unpack(x);
    const uint32_t is_high = parts.significand > 0xb504f3;
    return (centred){ek_bits_to_f32(parts.significand + ((126 - is_high) << 23)),
                     (float)(parts.exponent + (int32_t)is_high)};
}

/* With s = (m - 1) / (m + 1), ln m = 2s * (1 + tail). */
static float logarithm_tail(float s) {
    static const float series[] = {1.0f / 3, 1.0f / 5, 1.0f / 7, 1.0f / 9, 1.0f / 11};
    return s * s * POLYNOMIAL(s * s, series);
}

/* ln(1 + x), for a centred 1 + x. Written so that the quotient's error only touches a correction. */
static float small_log1p(float x) {
    const float s = x / (2.0f + x);
    return x - s * (x - 2.0f * logarithm_tail(s));
}

/* The logarithm of x, given its value where x is positive and finite. */
static float finish_logarithm(float x, float ordinary) {
    const uint32_t bits = ek_f32_to_bits(x),
                   special = bits == INFINITE_BITS ? bits : SIGN_BIT | INFINITE_BITS;
    return or_nan(is_finite_nonzero(x) ? ordinary : ek_bits_to_f32(special),
                  (bits > INFINITE_BITS) & (bits != SIGN_BIT));
}

float logf(float x) {
    const centred c = centre(x);
    return finish_logarithm(x, c.power * LN2_HIGH +
                                   (c.power * LN2_LOW + small_log1p(fenced(c.fraction - 1.0f))));
}

float log2f(float x) {
    const centred c = centre(x);
    return finish_logarithm(x, c.power + small_log1p(fenced(c.fraction - 1.0f)) * (float)M_LOG2E);
}

float log10f(float x) {
    const centred c = centre(x);
    const float rest = small_log1p(fenced(c.fraction - 1.0f)) * (float)M_LOG10E;
    return finish_logarithm(x, c.power * (float)(M_LN2 / M_LN10) + rest);
}

float log1pf(float x) {
    if (magnitude_of(x) < magnitude_of(sign_of(x) ? 0.29f : 0.41f)) return copysignf(small_log1p(x), x);
    const float sum = isfinite(x) ? 1.0f + x : x, logarithm = logf(sum);
    /* The quotient puts back what rounding the sum lost. */
    return isfinite(logarithm) && sum < 0x1p24f ? logarithm + (x - (sum - 1.0f)) / sum : logarithm;
}

/* ---- Powers */

/* The product of two of these is exact. */
static float upper_half(float x) {
    return ek_bits_to_f32(ek_f32_to_bits(x) & 0xfffff000);
}

/* |x|^y. The logarithm is carried in two parts, because y multiplies its error. */
static float positive_power(float x, float y) {
    const float factor = (float)(2 / M_LN2), factor_high = 0x1.714p1f,
                factor_low = (float)(2 / M_LN2 - 0x1.714p1);
    const centred c = centre(x);
    const float top = fenced(c.fraction - 1.0f), bottom = c.fraction + 1.0f, s = top / bottom;
    const float s_high = upper_half(s), bottom_high = upper_half(bottom);
    const float bottom_low = c.fraction - fenced(bottom_high - 1.0f);
    const float s_low = (fenced(top - s_high * bottom_high) - s_high * bottom_low) / bottom;

    const float major = factor_high * s_high;
    const float minor = factor_low * s_high + factor * (s_low + s * logarithm_tail(s_high + s_low));
    const float log_high = upper_half(c.power + major + minor),
                log_low = fenced(fenced(c.power - log_high) + major) + minor;
    const float y_high = upper_half(y), high = y_high * log_high;
    const float low = (y - y_high) * log_high + y * log_low;
    return exp2_of_sum(limited(high, 256.0f), limited(low, 1.0f));
}

float powf(float x, float y) {
    /* Beyond this limit every y is even, and gives the same result as an infinite one. */
    const float power = limited(y, 0x1p40f);
    const bool is_whole = magnitude_of(y) >= ONE_BITS && truncf(power) == power;
    const bool is_odd = is_whole && truncf(0.5f * power) != 0.5f * power;
    uint32_t bits = ek_f32_to_bits(positive_power(x, power));
    if (!is_finite_nonzero(x)) bits = (magnitude_of(x) == 0) == (sign_of(y) != 0) ? INFINITE_BITS : 0;
    const bool is_invalid = isnan(x) || isnan(y) || (sign_of(x) && is_finite_nonzero(x) && !is_whole);
    const float result = or_nan(ek_bits_to_f32((is_odd ? sign_of(x) : 0) | bits), is_invalid);
    return magnitude_of(y) == 0 || ek_f32_to_bits(x) == ONE_BITS ? 1.0f : result;
}

float cbrtf(float x) {
    const unpacked parts = unpack(x);
    const uint32_t raised = (uint32_t)(parts.exponent + 150);
    const float cube = (float)(parts.significand << raised % 3) * 0x1p-23f; /* from 1 to 8 */
    float root = 0.95f + 0.15f * cube;
    EK_UNROLL for (int step = 0; step < 4; step++) {
        root += (cube / (root * root) - root) * (1.0f / 3);
    }
    return is_finite_nonzero(x) ? copysignf(scaled(root, (int32_t)(raised / 3) - 50), x) : x;
}

float hypotf(float x, float y) {
    const float larger = magnitude_of(x) > magnitude_of(y) ? x : y;
    if (isinf(x) || isinf(y)) return ek_bits_to_f32(INFINITE_BITS);
    if (!is_finite_nonzero(larger)) return copysignf(larger, 1.0f);
    const int32_t power = unpack(larger).exponent;
    const float a = ldexpf(x, -power), b = ldexpf(y, -power);
    return scaled(sqrtf(a * a + b * b), power);
}

/* Float arithmetic, comparisons and conversions, on values that every target must get exactly. */
#define NAME floats
#include "serial.h"

#ifndef EK_COMPILER
static int64_t clamped(float x, double low, double high) {
    return isnan(x) ? 0 : (int64_t)fmin(fmax(x, low), high);
}
#endif

static void program(const uint32_t *in, uint32_t *out) {
    const float a = small_float(in[0]), b = small_float(in[1]), any = awkward_float(in[2]);
    *out++ = value_bits(a * b + a - b);
    *out++ = value_bits(fmaf(a, b, -a));
    *out++ = value_bits(-a / 4);
    *out++ = value_bits(fabsf(a) + fminf(a, b) * fmaxf(a, b));
    *out++ = value_bits(floorf(a));
    *out++ = value_bits(ceilf(a));
    *out++ = value_bits(truncf(a));
    *out++ = value_bits(rintf(a));
    *out++ = exact_bits(roundf(any));
    *out++ = (uint32_t)(lrintf(a) * 100 + lroundf(a));
    *out++ =
        (a < b) | (a <= b) << 1 | (a > b) << 2 | (a >= b) << 3 | (a == b) << 4 | (a != b) << 5 | (!a) << 6;
    *out++ =
        !!isnan(any) | !!isinf(any) << 1 | !!isfinite(any) << 2 | !!signbit(any) << 3 | !!isnormal(any) << 4;

    *out++ = (uint32_t)DEFINED_AS((int32_t)any, clamped(any, INT32_MIN, INT32_MAX));
    *out++ = (uint32_t)DEFINED_AS((uint32_t)any, clamped(any, 0, UINT32_MAX));
    *out++ = (uint32_t)(int8_t)a + (uint8_t)fabsf(b);
    *out++ = value_bits((float)(in[3] & 0xffffff00));
    *out++ = value_bits((float)(int32_t)(in[3] & 0xffffff00));
    *out++ = value_bits((float)(int8_t)in[3] + (float)(uint16_t)in[3] + (in[3] > in[4]));

    float f = a;
    *out++ = value_bits(f++);
    *out++ = value_bits(f *= 3);
    *out++ = value_bits(--f);
    int32_t whole = (int32_t)(in[4] % 100);
    *out++ = (uint32_t)(whole -= b);
    *out++ = value_bits(a + (float)(1.0 / 3 * 1.5));

    int power = 0;
    *out++ = exact_bits(frexpf(any, &power));
    *out++ = isfinite(any) ? (uint32_t)power : 0;
    *out++ = exact_bits(ldexpf(any, (int)(in[5] % 600) - 300));
    *out++ = exact_bits(fmodf(any, awkward_float(in[6])));
    *out++ = exact_bits(copysignf(any, b));
}

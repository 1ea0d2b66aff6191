/* Strict mode: division, square roots and fmaf round correctly, and nothing is fused or reordered. */
#define NAME strict
#define STRICT
#include "serial.h"

/* Of moderate size, with every bit in use. */
static float rough_float(uint32_t random) {
    return ek_bits_to_f32((random & 0x83ffffff) + (123u << 23));
}

static void program(const uint32_t *in, uint32_t *out) {
    const float x = awkward_float(in[0]), y = awkward_float(in[1]), z = awkward_float(in[2]);
    *out++ = exact_bits(x / y);
    *out++ = exact_bits(sqrtf(x));
    *out++ = exact_bits(fmaf(x, y, z));

    const float a = rough_float(in[3]), b = rough_float(in[4]), c = rough_float(in[5]);
    *out++ = exact_bits(a * b + c);
    *out++ = exact_bits(fmaf(a, b, -(a * b)));
    *out++ = exact_bits(a + b - a);
    *out++ = exact_bits(a * b + a * c);
    *out++ = exact_bits(a * 0.1f * 10.0f);
    *out++ = exact_bits(a + 12582912.0f - 12582912.0f);
    *out++ = exact_bits(a / 3.0f);
    *out++ = exact_bits(a * (1.0f / b));
    *out++ = exact_bits(1.0f / sqrtf(fabsf(a)));
    *out++ = exact_bits(a * 0.0f);
    *out++ = exact_bits(0.0f - (a - a));
    *out++ = exact_bits(0.0f + copysignf(0.0f, a));
    *out++ = exact_bits(-0.0f * x);
    *out++ = exact_bits(-(a - a));
    *out++ = exact_bits((float)in[6]);
    *out++ = exact_bits((float)(int32_t)in[6]);

    float sum = 0, lost = 0;
    for (uint32_t i = 0; i < INPUTS; i++) {
        const float term = rough_float(in[i]) - lost, next = sum + term;
        lost = next - sum - term;
        sum = next;
    }
    *out++ = exact_bits(sum);
    *out++ = exact_bits(lost);
}

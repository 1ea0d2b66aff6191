/* size_t and other 64-bit integers, wherever 32 bits are enough to give C's result. */
#define NAME wide_integers
#include "serial.h"

static void program(const uint32_t *in, uint32_t *out) {
    const uint32_t a = awkward_word(in[0]), b = awkward_word(in[1]);
    const int32_t x = (int32_t)a, y = (int32_t)b;
    const size_t size = a;
    const int64_t wide = x;
    *out++ = (a < sizeof(uint32_t[8])) + 2 * ((size_t)x < 32) + 4 * (size >= b) + 8 * (wide < y) +
             16 * (wide == -7);
    *out++ = ((uint64_t)x < (uint64_t)y) + 2 * !size + 4 * (in + a % 8 - (in + b % 8) > -2);
    *out++ = (uint32_t)(a / sizeof(uint16_t[3]) + a % sizeof(uint16_t[3]) / 2);
    *out++ = (uint32_t)((uint64_t)a * b + (size << 7) - (uint64_t)wide);
    *out++ = value_bits((float)(size_t)(a >> 8) + (float)(int64_t)(x >> 12));
    *out++ = (uint32_t)((UINT64_C(0x123456789abcdef) * 77) >> 35) + a;

    uint32_t sum = 0;
    for (size_t i = 0; i < INPUTS; i++)
        sum = sum * 3 + in[i / 2];
    for (int64_t i = 5; i > -3; i -= 2)
        sum += i < x;
    for (uint32_t i = 0; i < sizeof constant_inputs / sizeof constant_inputs[0]; i++)
        sum ^= in[i] >> i;
    *out++ = sum;
}

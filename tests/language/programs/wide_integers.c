/* size_t and other 64-bit integers. */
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

    static const uint64_t grid[3] = {0x0808080808080808, 0x082b19082b080819, 0xfb2b081908192b08};
    const uint64_t u = (uint64_t)a << 32 | b, v = (uint64_t)awkward_word(in[2]) << 32 | awkward_word(in[3]);
    uint64_t loaded;
    memcpy(&loaded, in + 4, sizeof loaded);
    const uint64_t results[] = {u + v,
                                u - v,
                                u * v,
                                u / (v | 1),
                                u % (v >> (a & 63) | 1),
                                (uint64_t)((int64_t)u / (int64_t)(v >> 1 | 2)),
                                u << (b & 63) ^ v >> (a & 63),
                                (uint64_t)((int64_t)loaded >> (in[2] & 63)),
                                grid[a % 3] >> 8 * (b % 8),
                                (u < v) + 2 * ((int64_t)u <= (int64_t)v)};
    memcpy(out, results, sizeof results);
    out += 2 * sizeof results / sizeof *results;
    *out++ = exact_bits((float)u);
    *out++ = exact_bits((float)(int64_t)v);

    uint32_t sum = 0;
    for (size_t i = 0; i < INPUTS; i++)
        sum = sum * 3 + in[i / 2];
    for (int64_t i = 5; i > -3; i -= 2)
        sum += i < x;
    for (uint32_t i = 0; i < sizeof constant_inputs / sizeof constant_inputs[0]; i++)
        sum ^= in[i] >> i;
    *out++ = sum;
}

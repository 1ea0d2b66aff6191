/* Vectors: operators, elements, casts and comparisons. */
#define NAME vectors
#include "serial.h"

static ek_f32x4 load_floats(const uint32_t *in) {
    return (ek_f32x4){small_float(in[0]), small_float(in[1]), small_float(in[2]), small_float(in[3])};
}

static uint32_t *put_floats(uint32_t *out, ek_f32x4 v) {
    for (uint32_t i = 0; i < 4; i++)
        *out++ = value_bits(v[i]);
    return out;
}

static uint32_t *put_words(uint32_t *out, ek_u32x4 v) {
    memcpy(out, &v, sizeof v);
    return out + 4;
}

static void program(const uint32_t *in, uint32_t *out) {
    ek_f32x4 a = load_floats(in), b = load_floats(in + 4);
    out = put_floats(out, a * b - 2 * a + b / 4.0f);
    ek_f32x4 sum = {1};
    for (uint32_t i = 0; i < in[0] % 4; i++)
        sum += i % 2 ? -a : b;
    sum[in[1] % 4] *= 2;
    sum[2]++;
    out = put_floats(out, sum);
    out = put_words(out, (ek_u32x4)a >> 20);
    out = put_words(out, (ek_u32x4)(a < b) & 5);

    ek_u32x4 u, v = {in[4], in[5], 3, in[7] | 1};
    memcpy(&u, in, sizeof u);
    out = put_words(out, (u + v) * u ^ ~v);
    out = put_words(out, u / (v | 1) + u % 7 + (u << (v & 31)));
    u >>= 30;
    out = put_words(out, (ek_u32x4)(u == (v & 3)) - (ek_u32x4)(u > v));

    struct {
        ek_f32x2 real;
        ek_u32x2 whole;
    } pairs[2] = {{{a[0], a[1]}, {1, 2}}, {{b[3], 0.5f}, {in[2], in[3]}}};
    pairs[in[2] % 2].real *= pairs[1].real;
    pairs[in[3] % 2].whole -= 3;
    *out++ = value_bits((pairs[0].real + pairs[1].real)[in[4] % 2]);
    *out++ = pairs[0].whole[1] + pairs[1].whole[0];
}

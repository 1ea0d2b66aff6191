/* Every operation on vectors of sixteen, against its definition in plain C. */
#include "../../language/programs/inputs.h"

#include <ek_experimental.h>

enum { SIXTEENS_INPUTS = 48, SIXTEENS_RESULTS = 17, SIXTEENS_OUTPUTS = 16 * SIXTEENS_RESULTS };

#ifndef EK_COMPILER
#define EACH(type, name, element, ...)                                                                       \
    type name(__VA_ARGS__) {                                                                                 \
        type result;                                                                                         \
        for (uint32_t i = 0; i < sizeof result / 4; i++)                                                     \
            result[i] = (element);                                                                           \
        return result;                                                                                       \
    }
#define BYTE(vector, at) ((uint8_t)((vector)[(at) / 4] >> (at) % 4 * 8))
#define EACH_BYTE(name, element, ...)                                                                        \
    ek_u32x16 name(__VA_ARGS__) {                                                                            \
        ek_u32x16 result = {0};                                                                              \
        for (uint32_t i = 0; i < 64; i++)                                                                    \
            result[i / 4] += (element);                                                                      \
        return result;                                                                                       \
    }
#define PLACED(byte) ((uint32_t)(uint8_t)(byte) << i % 4 * 8)
#define TWO ek_u32x16 a, ek_u32x16 b
#define PAIR_AT(a, i) ((a)[(i) / 8 * 2] | (uint64_t)(a)[(i) / 8 * 2 + 1] << 32)
#define DOT (uint32_t)(BYTE(a, i) * (int8_t)BYTE(b, i)) + (i % 4 ? 0 : c[i / 4])
EACH(ek_f32x16, ek_multiply_add_16, a[i] * b[i] + c[i], ek_f32x16 a, ek_f32x16 b, ek_f32x16 c)
EACH(ek_f32x16, ek_larger_16, a[i] > b[i] ? a[i] : b[i], ek_f32x16 a, ek_f32x16 b)
EACH(ek_f32x16, ek_to_floats_16, (float)(int32_t)x[i], ek_u32x16 x)
EACH(ek_f32x16, ek_packed, x[i], ek_f32x16 x)
EACH(ek_u32x8, ek_join_fours, (i < 4 ? low : high)[i % 4], ek_u32x4 low, ek_u32x4 high)
EACH(ek_u32x16, ek_join_eights, (i < 8 ? low : high)[i % 8], ek_u32x8 low, ek_u32x8 high)
EACH(ek_u32x16, ek_even_fours, (i < 8 ? a : b)[i / 4 % 2 * 8 + i % 4], TWO)
EACH(ek_u32x16, ek_odd_fours, (i < 8 ? a : b)[i / 4 % 2 * 8 + 4 + i % 4], TWO)
EACH(ek_u32x16, ek_zip_low, (i % 2 ? b : a)[i / 4 * 4 + i % 4 / 2], TWO)
EACH(ek_u32x16, ek_zip_high, (i % 2 ? b : a)[i / 4 * 4 + 2 + i % 4 / 2], TWO)
EACH_BYTE(ek_lookup_bytes, PLACED(BYTE(a, i / 16 * 16 + BYTE(b, i))), TWO)
EACH_BYTE(ek_blend_bytes, PLACED(BYTE(BYTE(a, i) ? b : c, i)), TWO, ek_u32x16 c)
EACH_BYTE(ek_lookup_128, PLACED(BYTE(BYTE(c, i) & 64 ? b : a, BYTE(c, i) % 64)), TWO, ek_u32x16 c)
EACH_BYTE(ek_pick_fields,
          PLACED(PAIR_AT(a, i) >> BYTE(b, i) % 64 | PAIR_AT(a, i) << (64 - BYTE(b, i) % 64) % 64), TWO)
EACH_BYTE(ek_small_dot, DOT, TWO, ek_u32x16 c)
EACH_BYTE(ek_unsigned_dot, DOT, TWO, ek_u32x16 c)
#endif

static ek_u32x16 all_bits(ek_f32x16 x) {
    ek_u32x16 bits;
    for (uint32_t i = 0; i < 16; i++)
        bits[i] = exact_bits(x[i]);
    return bits;
}

/* A bit for each kind of comparison. */
static uint32_t compared(uint32_t u, uint32_t v, float x, float y) {
    return (uint32_t)(u < v) | (u <= v) << 1 | ((int32_t)u < (int32_t)v) << 2 |
           ((int32_t)u <= (int32_t)v) << 3 | (u == v) << 4 | (u % 4 != v % 4) << 5 | (u % 8 < v % 8) << 6 |
           (x < y) << 7 | (x <= y) << 8 | (x == y) << 9 | !(x > y) << 10;
}

static void sixteens_program(const uint32_t *in, uint32_t *out) {
    ek_u32x4 fours[4];
    ek_u32x16 v, w, x, y;
    memcpy(fours, in, sizeof fours);
    memcpy(&v, in + 16, sizeof v);
    memcpy(&w, in + 32, sizeof w);
    const ek_u32x16 u = ek_join_eights(ek_join_fours(fours[0], fours[1]), ek_join_fours(fours[2], fours[3]));
    ek_f32x16 a, b, comparisons, extremes, others;
    EK_UNROLL for (uint32_t i = 0; i < 16; i++) {
        a[i] = small_float(u[i]), b[i] = small_float(v[i]);
        x[i] = exact_bits(awkward_float(u[i])), y[i] = exact_bits(awkward_float(w[i] % 4 ? v[i] : u[i]));
    }
    EK_UNROLL for (uint32_t i = 0; i < 16; i++) {
        const float p = ek_bits_to_f32(x[i]), q = ek_bits_to_f32(y[i]);
        comparisons[i] = (float)compared(u[i], w[i] % 2 ? u[i] : v[i], p, q);
        extremes[i] = fabsf(w[i] % 2 ? fminf(p, q) : fmaxf(p, q));
        others[i] = (float)(int32_t)(a[i] * 3.0f) - rintf(-b[i]) + sqrtf((float)(u[i] % 4 * (u[i] % 4))) +
                    ek_f16_to_f32((ek_f16){(uint16_t)(w[i] & 0xbbff)});
    }
    const ek_u32x16 results[SIXTEENS_RESULTS] = {
        ((u + v) * u - v) ^ ((u << (v & 31)) | (u >> (v >> 27))),
        all_bits(ek_multiply_add_16(a, b, a - b / 4.0f)),
        all_bits(ek_larger_16((ek_f32x16)x, b)),
        all_bits(ek_to_floats_16(u)),
        all_bits(ek_packed(comparisons)),
        all_bits(ek_packed(extremes)),
        all_bits(ek_packed(others)),
        ek_even_fours(u, v),
        ek_odd_fours(u, v),
        ek_zip_low(u, v),
        ek_zip_high(u, v),
        ek_lookup_bytes(u, v & 0x0f0f0f0f),
        ek_blend_bytes(w & 0x81402003, u, v),
        ek_lookup_128(u, v, w),
        ek_pick_fields(u, v),
        ek_small_dot(u & 0x7f7f7f7f, v | 0x01010101, w),
        ek_unsigned_dot(u, v | 0x01010101, w),
    };
    memcpy(out, results, sizeof results);
}

EK_KERNEL each_sixteen(const uint32_t *in, uint32_t *out) {
    sixteens_program(in + SIXTEENS_INPUTS * ek_group_id(0), out + SIXTEENS_OUTPUTS * ek_group_id(0));
}

EK_OPERATOR sixteens(const uint32_t *in, uint32_t *out, ek_int n) {
    ek_extent(in, 4 * SIXTEENS_INPUTS * n);
    ek_extent(out, 4 * SIXTEENS_OUTPUTS * n);
    ek_grid(n, 1, 1);
    each_sixteen(in, out);
}

EK_CASES(sixteens, "n=501");

#ifndef EK_COMPILER
void sixteens_reference(const uint32_t *in, uint32_t *out, ek_int n) {
    for (ek_int i = 0; i < n; i++)
        sixteens_program(in + SIXTEENS_INPUTS * i, out + SIXTEENS_OUTPUTS * i);
}
#endif

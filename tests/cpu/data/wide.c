/* Every operation on wide vectors, against its definition in plain C. */
#include "../../language/programs/inputs.h"

#include <ek_experimental.h>

enum { INPUTS = 16, RESULTS = 18, OUTPUTS = 8 * RESULTS };

#ifndef EK_COMPILER
/* The host compiler has the operators. */
#define DEFINE(type, name, element, ...)                                                                     \
    type name(__VA_ARGS__) {                                                                                 \
        type result;                                                                                         \
        for (uint32_t i = 0; i < 8; i++)                                                                     \
            result[i] = (element);                                                                           \
        return result;                                                                                       \
    }
#define SHORT_AT(packed, i) ((uint16_t)((packed)[(i) / 2] >> (i) % 2 * 16))
DEFINE(ek_f32x8, ek_multiply_add, a[i] * b[i] + c[i], ek_f32x8 a, ek_f32x8 b, ek_f32x8 c)
DEFINE(ek_f32x8, ek_larger, a[i] > b[i] ? a[i] : b[i], ek_f32x8 a, ek_f32x8 b)
DEFINE(ek_f32x8, ek_permute, table[indices[i] % 8], ek_f32x8 table, ek_u32x8 indices)
DEFINE(ek_f32x8, ek_blend, choices[i] >> 31 ? a[i] : b[i], ek_u32x8 choices, ek_f32x8 a, ek_f32x8 b)
DEFINE(ek_f32x8, ek_pair_sums,
       (i & 2 ? b : a)[(i & 4) + i % 2 * 2] + (i & 2 ? b : a)[(i & 4) + i % 2 * 2 + 1], ek_f32x8 a,
       ek_f32x8 b)
DEFINE(ek_f32x8, ek_half_sums, i < 4 ? a[i] + a[i + 4] : b[i - 4] + b[i], ek_f32x8 a, ek_f32x8 b)
DEFINE(ek_f32x8, ek_to_floats, (float)(int32_t)x[i], ek_u32x8 x)
DEFINE(ek_u32x8, ek_widen_bytes, packed[i / 4] >> i % 4 * 8 & 255, ek_u32x2 packed)
DEFINE(ek_u32x8, ek_widen_shorts, SHORT_AT(packed, i), ek_u32x4 packed)
DEFINE(ek_f32x8, ek_widen_halves, ek_f16_to_f32((ek_f16){SHORT_AT(packed, i)}), ek_u32x4 packed)
#endif

typedef int32_t signed_words __attribute__((vector_size(32)));

/* With one pattern for every NaN. */
static ek_u32x8 bits_of(ek_f32x8 x) {
    ek_u32x8 bits;
    for (uint32_t i = 0; i < 8; i++)
        bits[i] = exact_bits(x[i]);
    return bits;
}

static void program(const uint32_t *in, uint32_t *out) {
    ek_u32x8 u, v;
    memcpy(&u, in, sizeof u);
    memcpy(&v, in + 8, sizeof v);
    ek_f32x8 a, b, any;
    EK_UNROLL for (uint32_t i = 0; i < 8; i++) {
        a[i] = small_float(u[i]);
        b[i] = small_float(v[i]);
        any[i] = awkward_float(u[i]);
    }
    const ek_u32x2 bytes = {in[0], in[1]};
    const ek_u32x4 shorts = {in[2], in[3], in[4] & 0x83ff83ff, in[5] | 0x7c000000};
    const float half = ek_f16_to_f32((ek_f16){(uint16_t)in[6]});
    const ek_u32x8 results[RESULTS] = {
        ((u + v) * u - v) ^ (u | 5),
        (u << (v & 31)) + (u >> (v >> 27)),
        (ek_u32x8)((signed_words)u >> (signed_words)(v & 31)),
        in[7] & 1 ? u / (v | 1) : (ek_u32x8)(u < v),
        bits_of(a * b - a + b / 4.0f),
        bits_of(ek_multiply_add(a, b, (ek_f32x8)((ek_u32x8)a ^ 0x80000000))),
        bits_of(ek_larger(any, b)),
        bits_of(ek_larger(b, any)),
        bits_of(ek_permute(a, v)),
        bits_of(ek_blend(v, a, b)),
        bits_of(ek_pair_sums(a, b)),
        bits_of(ek_half_sums(a, b)),
        bits_of(ek_to_floats(u)),
        ek_widen_bytes(bytes) & 255,
        (ek_u32x8)((signed_words)(ek_widen_bytes(bytes) << 24) >> 24),
        ek_widen_shorts(shorts),
        bits_of(ek_widen_halves(shorts)),
        bits_of((ek_f32x8){half, half, half, half, half, half, half, half} * a),
    };
    memcpy(out, results, sizeof results);
}

EK_KERNEL each_program(const uint32_t *in, uint32_t *out) {
    program(in + INPUTS * ek_group_id(0), out + OUTPUTS * ek_group_id(0));
}

EK_OPERATOR wide(const uint32_t *in, uint32_t *out, ek_int n) {
    ek_extent(in, 4 * INPUTS * n);
    ek_extent(out, 4 * OUTPUTS * n);
    ek_grid(n, 1, 1);
    each_program(in, out);
}

EK_CASES(wide, "n=2001");

#ifndef EK_COMPILER
void wide_reference(const uint32_t *in, uint32_t *out, ek_int n) {
    for (ek_int i = 0; i < n; i++)
        program(in + INPUTS * i, out + OUTPUTS * i);
}
#endif

/* PTX's arithmetic, its named barriers and its matrix instruction. */
#include "ptx.h"

#include <math.h>

/* ---- Binary16 */

/* To nearest, with ties to even. */
static uint32_t narrow(double value) {
    const uint32_t sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value)) return 0x7fff;
    if (fabs(value) >= 65520) return sign | 0x7c00;
    const int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    return sign | (((uint32_t)(exponent + 14) << 10) + (uint32_t)rint(scalbn(fabs(value), 10 - exponent)));
}

/* Doubles hold these products and sums closely enough for one rounding to be all that shows. */
#define PACKED(name, expression)                                                                             \
    static void name(ptx_step *step) {                                                                       \
        step->values[0] = 0;                                                                                 \
        for (int shift = 0; shift < 32; shift += 16) {                                                       \
            const double a = ptx_widen(step->values[1] >> shift), b = ptx_widen(step->values[2] >> shift);   \
            step->values[0] |= narrow(expression) << shift;                                                  \
        }                                                                                                    \
    }

PACKED(add_halves, a + b)
PACKED(subtract_halves, a - b)
PACKED(multiply_halves, (a * b))
PACKED(fuse_halves, (a * b) + ptx_widen(step->values[3] >> shift))

/* ---- One result */

#define INSTRUCTION(name, expression)                                                                        \
    static void name(ptx_step *step) {                                                                       \
        const uint64_t *x = step->values;                                                                    \
        step->values[0] = (expression);                                                                      \
    }

static float flushed(float value) {
    return fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value;
}

static uint32_t apply_table(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (int row = 0; row < 8; row++)
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

/* Each nibble of the selector picks one of eight bytes, or with its top bit that byte's sign. */
static uint32_t pick_bytes(uint64_t bytes, uint64_t selector) {
    uint32_t result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        const uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint32_t dot_of_bytes(uint64_t a, uint64_t b, uint64_t sum) {
    for (int shift = 0; shift < 32; shift += 8)
        sum += (uint64_t)((int8_t)(a >> shift) * (int8_t)(b >> shift));
    return (uint32_t)sum;
}

static uint32_t half_of_e4m3(uint64_t bits) {
    const int exponent = (int)(bits >> 3 & 15), fraction = (int)(bits & 7);
    const float magnitude = (bits & 0x7f) == 0x7f ? NAN
                            : exponent            ? ldexpf((float)(8 + fraction), exponent - 10)
                                                  : ldexpf((float)fraction, -9);
    return (uint32_t)narrow(bits & 0x80 ? -magnitude : magnitude);
}

INSTRUCTION(move, x[1])
INSTRUCTION(widen_e4m3, half_of_e4m3(x[1]) | half_of_e4m3(x[1] >> 8) << 16)
INSTRUCTION(bytes_dot, dot_of_bytes(x[1], x[2], x[3]))
INSTRUCTION(join_halves, (x[1] & 0xffff) | (x[2] & 0xffff) << 16)
INSTRUCTION(choose, x[3] ? x[1] : x[2])
INSTRUCTION(differs, (uint32_t)x[1] != (uint32_t)x[2])
INSTRUCTION(logic, apply_table(x[1], x[2], x[3], x[4]))
INSTRUCTION(permute, pick_bytes(x[2] << 32 | (uint32_t)x[1], x[3]))
INSTRUCTION(widen_half, ptx_bits(ptx_widen(x[1])))
INSTRUCTION(narrow_float, narrow(ptx_real(x[1])))
INSTRUCTION(narrow_pair, narrow(ptx_real(x[1])) << 16 | narrow(ptx_real(x[2])))
INSTRUCTION(power_of_two, ptx_bits(flushed(exp2f(flushed(ptx_real(x[1]))))))
INSTRUCTION(logarithm, ptx_bits(log2f(flushed(ptx_real(x[1])))))
INSTRUCTION(reciprocal, ptx_bits(flushed(1 / flushed(ptx_real(x[1])))))
INSTRUCTION(sine, ptx_bits(sinf(flushed(ptx_real(x[1])))))
INSTRUCTION(cosine, ptx_bits(cosf(flushed(ptx_real(x[1])))))

static void split_halves(ptx_step *step) {
    step->values[0] = step->values[2] & 0xffff;
    step->values[1] = step->values[2] >> 16 & 0xffff;
}

/* ---- Instructions for several lanes */

static void named_barrier(ptx_step *step) {
    lanes_named_barrier((uint32_t)step->values[0], (uint32_t)step->values[1], step->line);
}

/* D = A B + C, for A of 16 x `depth` and B of `depth` x 8. Lane 4g + t holds, of A, rows g and g + 8 at
 * k = 2t, 2t + 1, and then the same 8 further on; of B, those k of column g; of C and D, those rows at
 * columns 2t and 2t + 1. */
static void multiply_matrices(ptx_step *step) {
    enum { A = 4 };
    const uint32_t operands = step->count - 8, depth = operands / 3 * 8, offered_b = depth / 2;
    uint32_t mine[OFFER_WORDS] = {0};
    for (uint32_t i = 0; i < 2 * operands; i++)
        mine[i] = ptx_bits(ptx_widen(step->values[A + i / 2] >> 16 * (i % 2)));
    const offer *lanes = lanes_meet("matrix instruction", step->line, mine, sizeof mine);
    const uint32_t lane = ek_place.index % ek_place.width;
    for (uint32_t i = 0; i < 4; i++) {
        const offer *row = &lanes[lane / 4 * 4], *column = &lanes[4 * (lane % 4 * 2 + i % 2)];
        double sum = ptx_real(step->values[A + operands + i]);
        for (uint32_t k = 0; k < depth; k++)
            sum += (double)ptx_real(row[k % 8 / 2].words[k / 8 * 4 + i / 2 * 2 + k % 2]) *
                   ptx_real(column[k % 8 / 2].words[offered_b + k / 8 * 2 + k % 2]);
        step->values[i] = ptx_bits((float)sum);
    }
}

const ptx_instruction ptx_arithmetic[] = {
    {"mov.[bu]32", "11", 1, move},
    {"mov.b32", "12", 1, join_halves},
    {"mov.b32", "21", 2, split_halves},
    {"selp.[bu]32", "1111", 1, choose},
    {"setp.ne.[bu]32", "111", 1, differs},
    {"lop3.b32", "11111", 1, logic},
    {"dp4a.s32.s32", "1111", 1, bytes_dot},
    {"prmt.b32", "1111", 1, permute},
    {"cvt.rn.f16x2.e4m3x2", "11", 1, widen_e4m3},
    {"cvt.f32.f16", "11", 1, widen_half},
    {"cvt.rn.f16.f32", "11", 1, narrow_float},
    {"cvt.rn.f16x2.f32", "111", 1, narrow_pair},
    {"add.f16x2", "111", 1, add_halves},
    {"add.rn.f16x2", "111", 1, add_halves},
    {"sub.f16x2", "111", 1, subtract_halves},
    {"sub.rn.f16x2", "111", 1, subtract_halves},
    {"mul.f16x2", "111", 1, multiply_halves},
    {"mul.rn.f16x2", "111", 1, multiply_halves},
    {"fma.rn.f16x2", "1111", 1, fuse_halves},
    {"ex2.approx.ftz.f32", "11", 1, power_of_two},
    {"lg2.approx.ftz.f32", "11", 1, logarithm},
    {"rcp.approx.ftz.f32", "11", 1, reciprocal},
    {"sin.approx.ftz.f32", "11", 1, sine},
    {"cos.approx.ftz.f32", "11", 1, cosine},
    {"bar.sync", "11", 0, named_barrier},
    {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "4424", 4, multiply_matrices},
    {"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32", "4214", 4, multiply_matrices},
    {NULL, NULL, 0, NULL},
};

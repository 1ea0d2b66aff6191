/* Decoders as their authors might write them, all of which belong on the fast path. */
#include "shorthand.h"

/* ---- Small floats */

FORMAT(fp8, 32, float d; ek_e4m3 qs[32];, return b->d * ek_e4m3_to_f32(b->qs[i]););
FORMAT(fp8_bare, 1, ek_e5m2 q;, return ek_e5m2_to_f32(b->q););
FORMAT(mx_fp8, 32, ek_e8m0 e; ek_e4m3 qs[32];, return ek_e4m3_to_f32(b->qs[i]) * ek_e8m0_to_f32(b->e););

static float e2m1(uint32_t code) {
    const int exponent = code >> 1 & 3, fraction = code & 1;
    const float magnitude = exponent ? ldexpf(1.0f + 0.5f * fraction, exponent - 1) : 0.5f * fraction;
    return code & 8 ? -magnitude : magnitude;
}

FORMAT(nv_fp4, 64, ek_e4m3 s[4]; uint8_t qs[32];, return ek_e4m3_to_f32(b->s[i / 16]) * e2m1(NIBBLE););
FORMAT(fp4_ldexp, 32, int8_t e; uint8_t qs[16];, return ldexpf(e2m1(NIBBLE), b->e / 8););
FORMAT(block_float, 16, int8_t e; int8_t qs[16];, return ldexpf(b->qs[i], b->e % 16););
FORMAT(far_exponent, 32, uint8_t e; uint8_t qs[16];, return ldexpf(NIBBLE * 0x1p-100f, b->e););
FORMAT(biased_exponent, 32, uint8_t e; uint8_t qs[16];, return ldexpf(e2m1(NIBBLE), b->e - 127););
FORMAT(block_exp2, 16, uint8_t e; int8_t qs[16];, return b->qs[i] * exp2f((b->e & 15) - 8.0f););
FORMAT(micro_shift, 32, ek_f16 d; uint8_t shifts[2]; uint8_t qs[16];
       , return F16(b->d) * (float)(((int)NIBBLE - 8) << ek_bits(b->shifts, 4 * (i / 8), 2)););
FORMAT(logarithmic, 32, ek_f16 d; uint8_t qs[16];, const float v = F16(b->d) * exp2f(-0.5f * (NIBBLE & 7));
       return NIBBLE & 8 ? -v : v;);

/* ---- Signs */

FORMAT(shifted_signs, 32, ek_f16 d; int8_t qs[16];
       , return F16(b->d) * (i % 2 ? b->qs[i / 2] >> 4 : (int8_t)(b->qs[i / 2] << 4) >> 4););
FORMAT(word_signs, 32, float d; uint32_t qs[4];
       , return b->d * ((int32_t)(b->qs[i / 8] << (28 - 4 * (i % 8))) >> 28););
FORMAT(compared_signs, 32, ek_f16 d; uint8_t qs[16];, const int c = NIBBLE;
       return F16(b->d) * (c >= 8 ? c - 16 : c););
FORMAT(sign_plane, 32, ek_f16 d; uint8_t signs[4]; uint8_t qs[16];
       , return (b->signs[i / 8] & 1 << i % 8 ? -1.0f : 1.0f) * F16(b->d) * (NIBBLE + 0.5f););
FORMAT(copied_sign, 32, ek_f16 d; uint8_t qs[16];
       , return F16(b->d) * copysignf(NIBBLE & 7, NIBBLE & 8 ? -1.0f : 1.0f););
FORMAT(binary, 128, ek_f16 d; uint8_t qs[16];, return ek_bits(b->qs, i, 1) ? F16(b->d) : -F16(b->d););
FORMAT(
    ternary, 64, ek_f16 d; uint8_t qs[16];, switch (ek_bits(b->qs, 2 * i, 2)) {
case 1: return F16(b->d);
case 2: return -F16(b->d);
default: return 0.0f;
    });
FORMAT(ternary_masks, 32, float d; uint32_t plus; uint32_t minus;
       , return b->d * ((int)(b->plus >> i & 1) - (int)(b->minus >> i & 1)););

/* ---- Ways to cut a byte */

FORMAT(divided, 32, ek_f16 d; uint8_t qs[16];
       , return F16(b->d) * ((i < 16 ? b->qs[i] % 16 : b->qs[i - 16] / 16) - 7.5f););
FORMAT(unshifted, 32, ek_f16 d; uint8_t qs[16];
       , return F16(b->d) / (i % 2 ? 16.0f : 1.0f) * (b->qs[i / 2] & (i % 2 ? 0xf0 : 0x0f)););
FORMAT(highest_first, 32, ek_f16 d; uint8_t qs[12];, int code = 0;
       for (uint32_t at = 3 * i; at < 3 * i + 3; at++) code = 2 * code + (b->qs[at / 8] >> (7 - at % 8) & 1);
       return F16(b->d) * (code - 3.5f););
FORMAT(ten_a_word, 40, float d; uint32_t qs[4];, return b->d * ((b->qs[i / 10] >> 3 * (i % 10) & 7) - 3.5f););
FORMAT(twelve_bits, 32, ek_f16 d; uint8_t qs[48];
       , return F16(b->d) * ((int)ek_bits(b->qs, 12 * i, 12) - 2048););
FORMAT(three_planes, 32, float d; uint32_t planes[3];, uint32_t code = 0;
       for (int p = 0; p < 3; p++) code |= (b->planes[p] >> i & 1) << p; return b->d * (code - 3.5f););
FORMAT(six_planes, 128, ek_f16 d[4]; uint8_t planes[6][16];, uint32_t code = 0;
       for (int p = 0; p < 6; p++) code += ek_bits(b->planes[p], i, 1) << p;
       return F16(b->d[i / 32]) * (code - 31.5f););

/* ---- Zero points and ranges */

FORMAT(zero_point, 32, ek_f16 d; uint8_t zero; uint8_t spare; uint8_t qs[16];
       , return F16(b->d) * ((int)NIBBLE - b->zero););
FORMAT(zero_point_plus_1, 64, ek_f16 d[2]; uint8_t zeros[2]; uint8_t qs[32];
       , return F16(b->d[i / 32]) * ((int)NIBBLE - (b->zeros[i / 32] & 15) - 1););
FORMAT(magic_zero, 32, ek_f16 d; uint8_t zero; uint8_t spare; uint8_t qs[16];
       , return F16(b->d) * ((0x1p23f + (float)NIBBLE) - (0x1p23f + (float)b->zero)););
FORMAT(added_offset, 32, ek_f16 d; int16_t offset; uint8_t qs[32];
       , return F16(b->d) * (b->qs[i] + b->offset););
FORMAT(real_zero, 32, ek_f16 d; ek_f16 zero; uint8_t qs[16];, return (NIBBLE - F16(b->zero)) * F16(b->d););
FORMAT(range, 32, ek_f16 low; ek_f16 high; uint8_t qs[16];
       , return F16(b->low) + (F16(b->high) - F16(b->low)) * NIBBLE / 15.0f;);
FORMAT(interpolated, 32, ek_f16 low; ek_f16 high; uint8_t qs[16];, const float t = NIBBLE / 15.0f;
       return F16(b->low) * (1.0f - t) + F16(b->high) * t;);
FORMAT(centred, 32, ek_f16 mean; ek_bf16 deviation; uint8_t qs[16];
       , return fmaf(ek_bf16_to_f32(b->deviation), NIBBLE / 3.0f - 2.5f, F16(b->mean)););
FORMAT(guarded, 32, ek_f16 d; uint8_t qs[16];, if (F16(b->d) == 0.0f) return 0.0f;
       return F16(b->d) * (NIBBLE - 7.5f););
FORMAT(two_modes, 32, ek_f16 d; ek_f16 m; uint8_t flags[2]; uint8_t qs[16];
       , return b->flags[0] & 1 ? F16(b->d) * NIBBLE + F16(b->m) : 0.5f * F16(b->d) * NIBBLE;);

/* ---- Scales in two levels */

FORMAT(like_q2_K, 256, uint8_t s[16]; uint8_t qs[64]; ek_f16 d; ek_f16 m;
       , const int q = b->qs[32 * (i / 128) + i % 32] >> 2 * (i % 128 / 32) & 3;
       return F16(b->d) * (b->s[i / 16] & 15) * q - F16(b->m) * (b->s[i / 16] >> 4););
FORMAT(like_q3_K, 256, uint8_t high[32]; uint8_t qs[64]; int8_t s[16]; ek_f16 d;
       , const int q = b->qs[32 * (i / 128) + i % 32] >> 2 * (i % 128 / 32) & 3;
       return F16(b->d) * b->s[i / 16] * (q - (b->high[i % 32] & 1 << i / 32 ? 0 : 4)););
FORMAT(integer_scales, 128, ek_f16 d; uint8_t s[4]; uint8_t m[4]; uint8_t qs[64];
       , return F16(b->d) * ((int)NIBBLE * b->s[i / 32] + b->m[i / 32] - 128););
FORMAT(odd_scales, 64, ek_f16 d; uint8_t s[2]; uint8_t qs[32];
       , return F16(b->d) * ((2 * ek_bits(b->s, 4 * (i / 16), 4) + 1) * (2 * NIBBLE + 1)););
FORMAT(strided_scales, 64, ek_f16 d[4]; uint8_t qs[32];, return F16(b->d[i % 4]) * (NIBBLE - 7.5f););

static const float books[4][4] = {{-3, -1, 1, 3}, {-4, -1, 0, 2}, {-2, 0, 1, 4}, {-5, -0.5f, 0.5f, 5}};

FORMAT(chosen_book, 32, ek_f16 d; uint8_t book[2]; uint8_t qs[8];
       , return F16(b->d) * books[b->book[i / 16] & 3][ek_bits(b->qs, 2 * i, 2)];);
FORMAT(bit_of_a_scale, 32, ek_f16 d; uint8_t qs[8];
       , return F16(b->d) * books[b->d.bits & 1][ek_bits(b->qs, 2 * i, 2)];);

/* ---- Parameters */

typedef struct {
    float gain;
    ek_f16 levels[16];
} calibration;

typedef struct {
    ek_f16 d, m;
    uint8_t qs[16];
} calibrated;

static float calibrated_decode(const calibrated *b, uint32_t i, const calibration *p) {
    return (F16(p->levels[NIBBLE]) * F16(b->d) + F16(b->m)) * p->gain;
}

EK_FORMAT_WITH_PARAMS(calibrated, calibration, .values = 32, .decode = calibrated_decode);

/* Each value tests its sign with another mask. */
typedef struct {
    ek_f16 d;
    uint8_t signs[4], qs[16];
} calibrated_signs;

static float calibrated_signs_decode(const calibrated_signs *b, uint32_t i, const calibration *p) {
    const float magnitude = F16(b->d) * F16(p->levels[NIBBLE]);
    return b->signs[i / 8] & 1 << i % 8 ? -magnitude : magnitude;
}

EK_FORMAT_WITH_PARAMS(calibrated_signs, calibration, .values = 32, .decode = calibrated_signs_decode);

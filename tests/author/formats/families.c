/* One format of each family, written as its paper describes it. Tables are filled from a hash. */
#include "shorthand.h"

#define HASH(n) (((n) + 1u) * 2654435761u >> 8 ^ ((n) + 7u) * 40503u)
#define TIMES_4(entry, n) entry(n), entry((n) + 1), entry((n) + 2), entry((n) + 3)
#define TIMES_16(entry, n)                                                                                   \
    TIMES_4(entry, n), TIMES_4(entry, (n) + 4), TIMES_4(entry, (n) + 8), TIMES_4(entry, (n) + 12)
#define TIMES_64(entry, n)                                                                                   \
    TIMES_16(entry, n), TIMES_16(entry, (n) + 16), TIMES_16(entry, (n) + 32), TIMES_16(entry, (n) + 48)
#define TIMES_256(entry, n)                                                                                  \
    TIMES_64(entry, n), TIMES_64(entry, (n) + 64), TIMES_64(entry, (n) + 128), TIMES_64(entry, (n) + 192)
#define REAL(n) ((float)(HASH(n) % 2001) * 0.002f - 2.0f)

/* ---- Vector codebooks */

/* As HIGGS: a byte picks a pair of reals. */
#define PAIR(n) {REAL(2 * (n)), REAL(2 * (n) + 1)}
static const float pair_grid[256][2] = {TIMES_256(PAIR, 0)};
FORMAT(real_pairs, 64, ek_f16 d; uint8_t qs[32];, return F16(b->d) * pair_grid[b->qs[i / 2]][i % 2];);

/* The same, where a pair's members lie half a block apart. */
FORMAT(strided_pairs, 64, ek_f16 d; uint8_t qs[32];, return pair_grid[b->qs[i % 32]][i / 32] * F16(b->d););

/* As QuIP#'s E8P: a byte picks eight magnitudes, seven bits and their parity sign them. */
#define OCTET(n) (0x11111111u | (HASH(n) * 0x101u & 0x22222222u) | (HASH((n) + 300) << 3 & 0x04040404u))
static const uint32_t lattice_grid[256] = {TIMES_256(OCTET, 0)};

typedef struct {
    float scale;
    uint16_t codes[16];
} lattice;

static float lattice_decode(const lattice *b, uint32_t i) {
    const uint32_t code = b->codes[i / 8], j = i % 8;
    uint32_t parity = 0;
    for (uint32_t k = 0; k < 7; k++)
        parity ^= code >> (8 + k);
    const int32_t sign = 1 - 2 * (int32_t)((j < 7 ? code >> (8 + j) : parity) & 1);
    return b->scale * 0.5f * (float)(sign * (int32_t)(lattice_grid[code & 255] >> 4 * j & 15));
}

EK_FORMAT(lattice, .values = 128, .decode = lattice_decode);

/* Signed bytes, with a sub-scale for each 32 values, and signs that flip a float's top bit. */
#define SMALL(n) (int8_t)((int32_t)(HASH(n) % 31) - 15)
#define QUAD(n) {SMALL(4 * (n)), SMALL(4 * (n) + 1), SMALL(4 * (n) + 2), SMALL(4 * (n) + 3)}
static const int8_t quad_grid[256][4] = {TIMES_256(QUAD, 0)};
FORMAT(signed_quads, 128, ek_f16 d; uint8_t steps[2]; uint8_t qs[32]; uint32_t signs[4];
       , const uint32_t level = ek_f32_to_bits(quad_grid[b->qs[i >> 2]][i & 3]);
       return F16(b->d) * (1 + ek_bits(b->steps, i / 32 * 4, 4)) *
              ek_bits_to_f32(level ^ b->signs[i / 32] >> i % 32 << 31););

/* As AQLM: the sum of two learned codebooks. */
typedef struct {
    ek_f16 books[2][256][8];
} learned_books;

typedef struct {
    ek_f16 d;
    uint8_t codes[16][2];
} additive;

static float additive_decode(const additive *b, uint32_t i, const learned_books *p) {
    float sum = 0.0f;
    for (uint32_t book = 0; book < 2; book++)
        sum += F16(p->books[book][b->codes[i / 8][book]][i % 8]);
    return sum * F16(b->d);
}

EK_FORMAT_WITH_PARAMS(additive, learned_books, .values = 128, .decode = additive_decode);

/* A radius and an angle for each two values. */
FORMAT(polar_pairs, 64, ek_f16 d; uint8_t qs[32];, const float radius = (float)(1 + (b->qs[i / 2] & 7));
       return F16(b->d) * radius * pair_grid[b->qs[i / 2] >> 3][i % 2];);

/* ---- Mixed radix, and unequal widths */

static const uint8_t threes[5] = {1, 3, 9, 27, 81};
FORMAT(trits, 160, ek_f16 d; uint8_t qs[32];, return F16(b->d) * (b->qs[i / 5] / threes[i % 5] % 3 - 1););

FORMAT(base_6, 96, ek_f16 d; uint8_t qs[32];, uint32_t number = b->qs[i % 32];
       for (uint32_t k = 0; k < i / 32; k++) number /= 6; return ((float)(number % 6) - 2.5f) * F16(b->d););

/* Two bits and three in turn. */
FORMAT(widths_2_3, 64, ek_f16 d; uint8_t qs[20];, const uint32_t bits = 2 + i % 2;
       return F16(b->d) * ((float)ek_bits(b->qs, i / 2 * 5 + i % 2 * 2, bits) - (float)(1 << bits) / 2););

/* ---- Trellises, as QTIP's: each value is computed from a window of 16 bits, two bits after the last */

static float gaussian_of(uint32_t window) {
    const uint32_t mixed = ((window * 89226354u + 64248484u) & 0x8fff8fffu) ^ 0x3b603b60u;
    return F16((ek_f16){(uint16_t)mixed}) + F16((ek_f16){(uint16_t)(mixed >> 16)});
}

FORMAT(trellis, 256, ek_f16 d; uint8_t qs[66];, return F16(b->d) * gaussian_of(ek_bits(b->qs, 2 * i, 16)););

/* Its hash picks a pair, and signs the second. */
FORMAT(trellis_pairs, 256, ek_f16 d; uint8_t qs[66];, const uint32_t window = ek_bits(b->qs, i / 2 * 4, 16);
       const uint32_t hash = window * window + window; const float level = pair_grid[hash >> 7 & 255][i % 2];
       return F16(b->d) * (i % 2 && hash >> 15 & 1 ? -level : level););

/* ---- Minifloats */

FORMAT(e4m3_scaled, 128, float d; ek_e4m3 qs[128];, return b->d * ek_e4m3_to_f32(b->qs[i]););
FORMAT(e5m2_bare, 1, ek_e5m2 q;, return ek_e5m2_to_f32(b->q););

static float e3m2(uint32_t code) {
    const int32_t exponent = code >> 2 & 7;
    const float magnitude =
        exponent ? ldexpf(1.0f + (float)(code & 3) / 4, exponent - 3) : (float)(code & 3) / 16;
    return code & 32 ? -magnitude : magnitude;
}

FORMAT(mx_fp6, 32, ek_e8m0 e; uint8_t qs[24];, return e3m2(ek_bits(b->qs, 6 * i, 6)) * ek_e8m0_to_f32(b->e););

/* ---- As GPTQ: a zero point for each 128 values */

FORMAT(grouped_int4, 128, ek_f16 d; uint16_t zero; uint32_t qs[16];
       , return F16(b->d) * (float)((int32_t)(b->qs[i / 8] >> 4 * (i % 8) & 15) - (int32_t)(b->zero & 15)););

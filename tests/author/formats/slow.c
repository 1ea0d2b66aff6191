/* A decoder for each thing that the analysis can find in its way. */
#include "shorthand.h"

/* Ten digits in base 3 fill 16 bits. */
static const uint16_t powers[10] = {1, 3, 9, 27, 81, 243, 729, 2187, 6561, 19683};

static float clamp(float x) {
    return fminf(x, 6.0f);
}

FORMAT(clamped, 32, ek_f16 d; int8_t qs[32];, return clamp(F16(b->d) * b->qs[i]););
FORMAT(giant, 2048, uint8_t qs[1024];, return NIBBLE;);
FORMAT(unary, 8, ek_f16 d; uint8_t qs[4]; uint8_t spare[2];, float v = F16(b->d);
       for (uint32_t n = NIBBLE & 7; n > 0; n--) v *= 0.5f; return v;);
FORMAT(local_table, 16, ek_f16 d; uint8_t qs[8];, const float levels[2] = {F16(b->d), -3 * F16(b->d)};
       return levels[NIBBLE & 1];);
FORMAT(two_means, 32, ek_f16 low; ek_f16 high; uint8_t qs[4];
       , return ek_bits(b->qs, i, 1) ? F16(b->high) : F16(b->low););
FORMAT(guarded_fp8, 32, float d; ek_e4m3 qs[32];, return b->d == 0 ? 0 : b->d * ek_e4m3_to_f32(b->qs[i]););
FORMAT(residual, 16, ek_f16 d[2]; uint8_t qs[8];
       , return F16(b->d[0]) * (NIBBLE & 3) + F16(b->d[1]) * (NIBBLE >> 2););
FORMAT(repeated, 16, ek_f16 d;, return F16(b->d););
FORMAT(polynomial, 8, float c[4]; uint8_t qs[4];, const float t = 2.0f + i;
       return b->c[0] * NIBBLE + b->c[1] * t + b->c[2] * (t * t) + b->c[3] * (t * t * t););
FORMAT(half_offset, 16, ek_f16 d; ek_f16 m; uint8_t qs[8];
       , return F16(b->d) * NIBBLE + (i < 8 ? F16(b->m) : -0.0f););
FORMAT(wide, 2, uint32_t qs[4];, return (float)(b->qs[2 * i] % 1000 * (b->qs[2 * i + 1] % 1000)););
FORMAT(own_codebook, 16, ek_f16 levels[4]; uint8_t qs[4]; uint8_t spare[2];
       , return F16(b->levels[ek_bits(b->qs, 2 * i, 2)]););
FORMAT(growing_widths, 16, ek_f16 d; uint8_t qs[8];, return F16(b->d) * (NIBBLE & (i < 8 ? 15 : 7)););
FORMAT(long_number, 40, ek_f16 d; uint16_t qs[4];
       , return F16(b->d) * (b->qs[i / 10] / powers[i % 10] % 3 - 1););
FORMAT(scattered, 320, uint8_t qs[200];, uint32_t code = 0;
       for (uint32_t bit = 0; bit < 5; bit++) code |= ek_bits(b->qs, 320 * bit + i * (10 * bit + 1) % 320, 1)
                                                      << bit;
       return code;);

typedef struct {
    float means[8];
} channels;

typedef struct {
    ek_f16 d;
} only_means;

static float only_means_decode(const only_means *b, uint32_t i, const channels *p) {
    return F16(b->d) * p->means[i];
}

EK_FORMAT_WITH_PARAMS(only_means, channels, .values = 8, .decode = only_means_decode);

/* These are on the fast path, but get little from it. */
FORMAT(hidden_scale, 32, uint16_t divisor; uint8_t qs[32];
       , return (float)(b->qs[i] * 4096 / (b->divisor | 1)););
FORMAT(short_runs, 8, ek_f16 d[2]; uint8_t qs[4];, return F16(b->d[i / 4]) * NIBBLE;);

typedef struct {
    ek_f16 d;
    uint8_t qs[4];
} part;

FORMAT(wasteful, 16, part parts[2]; uint32_t flags; uint8_t spare[4];
       , return F16(b->parts[i / 8].d) * (1 + (b->flags >> 4 & 0xff)) *
                (ek_bits(b->parts[i / 8].qs, 4 * (i % 8), 4) & 7););

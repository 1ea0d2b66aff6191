/* A format that means one thing to ekgen and another to the host compiler. To the tester, every kernel made
 * from it is then slightly wrong, as if it had been miscompiled. */
#include <ek.h>

#ifdef EK_COMPILER
#define LAST_LEVEL 1.001f
#define ROUNDING 0.4999f
#else
#define LAST_LEVEL 1.0f
#define ROUNDING 0.5f
#endif

typedef struct {
    ek_f16 scale;
    uint8_t codes[8];
} two_faced;

static const float levels[4] = {-1, -1 / 3.0f, 1 / 3.0f, LAST_LEVEL};

static float two_faced_decode(const two_faced *b, uint32_t i) {
    return ek_f16_to_f32(b->scale) * levels[ek_bits(b->codes, 2 * i, 2)];
}

static void two_faced_encode(const float *x, two_faced *b) {
    float peak = 0;
    for (uint32_t i = 0; i < 32; i++)
        peak = fmaxf(peak, fabsf(x[i]));
    b->scale = ek_f32_to_f16(peak);
    for (uint32_t i = 0; i < 32 && peak > 0; i++)
        ek_put_bits(b->codes, 2 * i, 2, (uint32_t)(1.5f * (x[i] / peak + 1) + ROUNDING));
}

EK_FORMAT(two_faced, .values = 32, .decode = two_faced_decode, .encode = two_faced_encode);

/* lloyd2: blocks of 32 values, each the nearest of the 4 levels that suit a normal distribution best.
 *
 *     ekgen verify examples/formats/lloyd2.c
 *     ekgen bench --target cuda --op attention --format lloyd2 --precision fast examples/formats/lloyd2.c */
#include <ek.h>

typedef struct {
    ek_f16 rms;
    uint8_t codes[8];
} lloyd2;

static const float lloyd2_levels[4] = {-1.5104f, -0.4528f, 0.4528f, 1.5104f};

static float lloyd2_decode(const lloyd2 *b, uint32_t i) {
    return ek_f16_to_f32(b->rms) * lloyd2_levels[ek_bits(b->codes, 2 * i, 2)];
}

static void lloyd2_encode(const float *x, lloyd2 *b) {
    float squares = 0.0f;
    for (uint32_t i = 0; i < 32; i++)
        squares += x[i] * x[i];
    const float rms = sqrtf(squares / 32.0f), cut = rms * 0.9816f;
    b->rms = ek_f32_to_f16(rms);
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->codes, 2 * i, 2, (x[i] > -cut) + (x[i] > 0.0f) + (x[i] > cut));
}

EK_FORMAT(lloyd2, .values = 32, .decode = lloyd2_decode, .encode = lloyd2_encode);

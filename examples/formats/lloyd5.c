/* lloyd5: blocks of 32 values, each the nearest of the 32 levels that suit a normal distribution best.
 *
 *     ekgen verify examples/formats/lloyd5.c
 *     ekgen bench --target cuda --op attention --format lloyd5 --precision fast examples/formats/lloyd5.c */
#include <ek.h>

typedef struct {
    ek_f16 rms;
    uint8_t codes[20];
} lloyd5;

static const float lloyd5_levels[32] = {-3.2607f, -2.6911f, -2.3177f, -2.0287f, -1.7872f, -1.5762f, -1.3863f,
                                        -1.2118f, -1.0488f, -0.8946f, -0.7471f, -0.6049f, -0.4667f, -0.3314f,
                                        -0.1981f, -0.0659f, 0.0659f,  0.1981f,  0.3314f,  0.4667f,  0.6049f,
                                        0.7471f,  0.8946f,  1.0488f,  1.2118f,  1.3863f,  1.5762f,  1.7872f,
                                        2.0287f,  2.3177f,  2.6911f,  3.2607f};

static float lloyd5_decode(const lloyd5 *b, uint32_t i) {
    return ek_f16_to_f32(b->rms) * lloyd5_levels[ek_bits(b->codes, 5 * i, 5)];
}

/* The code of the level nearest to x / rms, by bisection. */
static uint32_t lloyd5_code(float x, float rms) {
    uint32_t code = 0;
    for (uint32_t step = 16; step > 0; step /= 2)
        if (2.0f * x > rms * (lloyd5_levels[code + step - 1] + lloyd5_levels[code + step])) code += step;
    return code;
}

static void lloyd5_encode(const float *x, lloyd5 *b) {
    float mean_square = 0.0f;
    for (uint32_t i = 0; i < 32; i++)
        mean_square += x[i] * x[i] / 32.0f;
    b->rms = ek_f32_to_f16(sqrtf(mean_square));
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->codes, 5 * i, 5, lloyd5_code(x[i], sqrtf(mean_square)));
}

EK_FORMAT(lloyd5, .values = 32, .decode = lloyd5_decode, .encode = lloyd5_encode);

/* tbq3_0 (TurboQuant): 32 rotated values, each the nearest of 8 levels that suit a normal distribution. */
#include "formats/rotations.h"

typedef struct {
    ek_f16 d; /* the values' root mean square */
    uint8_t qs[12];
} tbq3_0;

static const float tbq3_0_levels[8] = {-2.1519456f, -1.3439093f, -0.7560053f, -0.2450942f,
                                       0.2450942f,  0.7560053f,  1.3439093f,  2.1519456f};

static float tbq3_0_decode(const tbq3_0 *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * tbq3_0_levels[ek_bits(b->qs, 3 * i, 3)];
}

static void tbq3_0_encode(const float *y, tbq3_0 *b) {
    const float d = sqrtf(codec_sum_of_squares(y, 32) / 32.0f);
    if (d == 0.0f) return;
    const float gain = 1.0f / d;
    b->d = ek_f32_to_f16(d);
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->qs, 3 * i, 3, codec_nearest(tbq3_0_levels, 8, y[i] * gain, CODEC_TIES_DOWN));
}

EK_FORMAT(tbq3_0, .values = 32, .decode = tbq3_0_decode, .encode_stored = tbq3_0_encode, .basis = ROTATION32,
          .ggml_type = 44);

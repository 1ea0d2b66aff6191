/* tbq4_0 (TurboQuant): 32 rotated values, each the nearest of 16 levels that suit a normal distribution. */
#include "formats/levels.h"
#include "formats/rotations.h"

typedef struct {
    ek_f16 d; /* the values' root mean square */
    uint8_t qs[16];
} tbq4_0;

static float tbq4_0_decode(const tbq4_0 *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * tbq4_levels[ek_bits(b->qs, codec_nibble_at(i), 4)];
}

static void tbq4_0_encode(const float *y, tbq4_0 *b) {
    const float d = sqrtf(codec_sum_of_squares(y, 32) / 32.0f);
    if (d == 0.0f) return;
    const float gain = 1.0f / d;
    b->d = ek_f32_to_f16(d);
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->qs, codec_nibble_at(i), 4,
                    codec_nearest(tbq4_levels, 16, y[i] * gain, CODEC_TIES_DOWN));
}

EK_FORMAT(tbq4_0, .values = 32, .decode = tbq4_0_decode, .encode_stored = tbq4_0_encode, .basis = ROTATION32,
          .ggml_type = 45);

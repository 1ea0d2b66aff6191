/* q4_0: 32 codes of 4 bits, evenly spaced around zero, and a scale. */
#include "formats/fit.h"

typedef struct {
    ek_f16 d;
    uint8_t qs[16];
} q4_0;

static float q4_0_decode(const q4_0 *b, uint32_t i) {
    const int32_t code = (int32_t)ek_bits(b->qs, codec_nibble_at(i), 4);
    return ek_f16_to_f32(b->d) * (float)(code - 8);
}

static void q4_0_encode(const float *x, q4_0 *b) {
    const float d = codec_peak(x, 32) / -8.0f, gain = codec_reciprocal(d);
    b->d = ek_f32_to_f16(d);
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->qs, codec_nibble_at(i), 4, codec_truncate(x[i] * gain + 8.5f, 15));
}

static void q4_0_encode_weighted(const float *x, const float *importance, q4_0 *b) {
    const fit_shape shape = {
        .groups = 1, .length = 32, .least_scale = 1, .most_scale = 1, .codes = 16, .lowest = -8};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->qs, codec_nibble_at(i), 4, fit_code(&shape, &fit, x, i));
}

EK_FORMAT(q4_0, .values = 32, .decode = q4_0_decode, .encode = q4_0_encode,
          .encode_weighted = q4_0_encode_weighted, .ggml_type = 2);

/* q4_1: 32 codes of 4 bits, evenly spaced upwards from a minimum. */
#include "formats/fit.h"

typedef struct {
    ek_f16 d, m;
    uint8_t qs[16];
} q4_1;

static float q4_1_decode(const q4_1 *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * (float)ek_bits(b->qs, codec_nibble_at(i), 4) + ek_f16_to_f32(b->m);
}

static void q4_1_encode(const float *x, q4_1 *b) {
    const codec_range range = codec_range_of(x, 32);
    const float d = (range.high - range.low) / 15.0f, gain = codec_reciprocal(d);
    b->d = ek_f32_to_f16(d);
    b->m = ek_f32_to_f16(range.low);
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->qs, codec_nibble_at(i), 4, codec_truncate((x[i] - range.low) * gain + 0.5f, 15));
}

static void q4_1_encode_weighted(const float *x, const float *importance, q4_1 *b) {
    const fit_shape shape = {
        .groups = 1, .length = 32, .least_scale = 1, .most_scale = 1, .codes = 16, .minima = FIT_ANY_MINIMA};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    b->m = ek_f32_to_f16(-ek_f16_to_f32(fit.dmin));
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->qs, codec_nibble_at(i), 4, fit_code(&shape, &fit, x, i));
}

EK_FORMAT(q4_1, .values = 32, .decode = q4_1_decode, .encode = q4_1_encode,
          .encode_weighted = q4_1_encode_weighted, .ggml_type = 3);

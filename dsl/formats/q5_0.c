/* q5_0: 32 codes of 5 bits, evenly spaced around zero, and a scale. */
#include "formats/fit.h"

typedef struct {
    ek_f16 d;
    uint8_t qh[4];  /* each code's top bit */
    uint8_t qs[16]; /* its other four */
} q5_0;

static float q5_0_decode(const q5_0 *b, uint32_t i) {
    const int32_t code = (int32_t)(ek_bits(b->qs, codec_nibble_at(i), 4) | ek_bits(b->qh, i, 1) << 4);
    return ek_f16_to_f32(b->d) * (float)(code - 16);
}

static void q5_0_encode(const float *x, q5_0 *b) {
    const float d = codec_peak(x, 32) / -16.0f, gain = codec_reciprocal(d);
    b->d = ek_f32_to_f16(d);
    for (uint32_t i = 0; i < 32; i++) {
        const uint32_t code = codec_truncate(x[i] * gain + 16.5f, 31);
        ek_put_bits(b->qs, codec_nibble_at(i), 4, code % 16);
        ek_put_bits(b->qh, i, 1, code / 16);
    }
}

static void q5_0_encode_weighted(const float *x, const float *importance, q5_0 *b) {
    const fit_shape shape = {
        .groups = 1, .length = 32, .least_scale = 1, .most_scale = 1, .codes = 32, .lowest = -16};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    for (uint32_t i = 0; i < 32; i++) {
        const uint32_t code = fit_code(&shape, &fit, x, i);
        ek_put_bits(b->qs, codec_nibble_at(i), 4, code % 16);
        ek_put_bits(b->qh, i, 1, code / 16);
    }
}

EK_FORMAT(q5_0, .values = 32, .decode = q5_0_decode, .encode = q5_0_encode,
          .encode_weighted = q5_0_encode_weighted, .ggml_type = 6);

/* q3_K: 16 groups of 16 codes of 3 bits. Each group has a signed 6-bit scale. */
#include "formats/fit.h"

typedef struct {
    uint8_t qh[32];         /* each code's top bit */
    uint8_t qs[64];         /* its other two */
    uint8_t scales_low[8];  /* each scale's low four bits */
    uint8_t scales_high[4]; /* its top two */
    ek_f16 d;               /* the unit of the scales */
} q3_K;

static float q3_K_decode(const q3_K *b, uint32_t i) {
    const uint32_t group = i / 16;
    const uint32_t scale = ek_bits(b->scales_low, 8 * (group % 8) + 4 * (group / 8), 4) |
                           ek_bits(b->scales_high, 8 * (group % 4) + 2 * (group / 4), 2) << 4;
    const uint32_t code = ek_bits(b->qs, codec_crumb_at(i), 2) | ek_bits(b->qh, 8 * (i % 32) + i / 32, 1)
                                                                     << 2;
    return ek_f16_to_f32(b->d) * (float)((int32_t)scale - 32) * (float)((int32_t)code - 4);
}

static void q3_K_encode_weighted(const float *x, const float *importance, q3_K *b) {
    const fit_shape shape = {
        .groups = 16, .length = 16, .codes = 8, .lowest = -4, .least_scale = -32, .most_scale = 31};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    for (uint32_t group = 0; group < 16; group++) {
        const uint32_t scale = (uint32_t)(fit.scales[group] + 32);
        ek_put_bits(b->scales_low, 8 * (group % 8) + 4 * (group / 8), 4, scale % 16);
        ek_put_bits(b->scales_high, 8 * (group % 4) + 2 * (group / 4), 2, scale / 16);
    }
    for (uint32_t i = 0; i < 256; i++) {
        const uint32_t code = fit_code(&shape, &fit, x, i);
        ek_put_bits(b->qs, codec_crumb_at(i), 2, code % 4);
        ek_put_bits(b->qh, 8 * (i % 32) + i / 32, 1, code / 4);
    }
}

static void q3_K_encode(const float *x, q3_K *b) {
    q3_K_encode_weighted(x, NULL, b);
}

EK_FORMAT(q3_K, .values = 256, .decode = q3_K_decode, .encode = q3_K_encode,
          .encode_weighted = q3_K_encode_weighted, .ggml_type = 11);

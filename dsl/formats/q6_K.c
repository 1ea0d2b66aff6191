/* q6_K: 16 groups of 16 codes of 6 bits. Each group has a signed 8-bit scale. */
#include "formats/fit.h"

typedef struct {
    uint8_t ql[128]; /* each code's low four bits */
    uint8_t qh[64];  /* its top two */
    int8_t scales[16];
    ek_f16 d; /* the unit of the scales */
} q6_K;

static uint32_t q6_K_nibble_at(uint32_t i) {
    return 8 * (64 * (i / 128) + i % 64) + 4 * (i / 64 % 2);
}

static float q6_K_decode(const q6_K *b, uint32_t i) {
    const uint32_t low = ek_bits(b->ql, q6_K_nibble_at(i), 4), high = ek_bits(b->qh, codec_crumb_at(i), 2);
    const uint32_t group = i / 16;
    return ek_f16_to_f32(b->d) * (float)b->scales[group] * (float)((int32_t)(low | high << 4) - 32);
}

static void q6_K_encode_weighted(const float *x, const float *importance, q6_K *b) {
    const fit_shape shape = {
        .groups = 16, .length = 16, .codes = 64, .lowest = -32, .least_scale = -128, .most_scale = 127};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    for (uint32_t group = 0; group < 16; group++)
        b->scales[group] = (int8_t)fit.scales[group];
    for (uint32_t i = 0; i < 256; i++) {
        const uint32_t code = fit_code(&shape, &fit, x, i);
        ek_put_bits(b->ql, q6_K_nibble_at(i), 4, code % 16);
        ek_put_bits(b->qh, codec_crumb_at(i), 2, code / 16);
    }
}

static void q6_K_encode(const float *x, q6_K *b) {
    q6_K_encode_weighted(x, NULL, b);
}

EK_FORMAT(q6_K, .values = 256, .decode = q6_K_decode, .encode = q6_K_encode,
          .encode_weighted = q6_K_encode_weighted, .ggml_type = 14);

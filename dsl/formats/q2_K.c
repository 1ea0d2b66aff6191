/* q2_K: 16 groups of 16 codes of 2 bits. Each group has a 4-bit scale and a 4-bit minimum. */
#include "formats/fit.h"

typedef struct {
    uint8_t scales[16]; /* the scale in the low nibble */
    uint8_t qs[64];
    ek_f16 d, dmin; /* the units of the groups' scales and minima */
} q2_K;

static float q2_K_decode(const q2_K *b, uint32_t i) {
    const uint32_t both = b->scales[i / 16];
    return ek_f16_to_f32(b->d) * (float)(both & 15) * (float)ek_bits(b->qs, codec_crumb_at(i), 2) -
           ek_f16_to_f32(b->dmin) * (float)(both >> 4);
}

static void q2_K_encode_weighted(const float *x, const float *importance, q2_K *b) {
    const fit_shape shape = {
        .groups = 16, .length = 16, .codes = 4, .most_scale = 15, .minima = FIT_POSITIVE_MINIMA};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    b->dmin = fit.dmin;
    for (uint32_t group = 0; group < 16; group++)
        b->scales[group] = (uint8_t)(fit.scales[group] | fit.minima[group] << 4);
    for (uint32_t i = 0; i < 256; i++)
        ek_put_bits(b->qs, codec_crumb_at(i), 2, fit_code(&shape, &fit, x, i));
}

static void q2_K_encode(const float *x, q2_K *b) {
    q2_K_encode_weighted(x, NULL, b);
}

EK_FORMAT(q2_K, .values = 256, .decode = q2_K_decode, .encode = q2_K_encode,
          .encode_weighted = q2_K_encode_weighted, .ggml_type = 10);

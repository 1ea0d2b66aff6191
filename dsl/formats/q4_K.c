/* q4_K: 8 groups of 32 codes of 4 bits. Each group has a 6-bit scale and a 6-bit minimum. */
#include "formats/k_scales.h"

typedef struct {
    ek_f16 d, dmin; /* the units of the groups' scales and minima */
    uint8_t scales[12];
    uint8_t qs[128]; /* each 32 bytes hold two groups, in their low and high nibbles */
} q4_K;

static float q4_K_decode(const q4_K *b, uint32_t i) {
    const uint32_t group = i / 32;
    const uint32_t code = ek_bits(b->qs, k_nibble_at(i), 4);
    return ek_f16_to_f32(b->d) * k_factor(b->scales, group, K_SCALE) * (float)code -
           ek_f16_to_f32(b->dmin) * k_factor(b->scales, group, K_MINIMUM);
}

static void q4_K_encode_weighted(const float *x, const float *importance, q4_K *b) {
    const fit_shape shape = {
        .groups = 8, .length = 32, .codes = 16, .most_scale = 63, .minima = FIT_POSITIVE_MINIMA};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    b->dmin = fit.dmin;
    k_put_factors(b->scales, &fit);
    for (uint32_t i = 0; i < 256; i++)
        ek_put_bits(b->qs, k_nibble_at(i), 4, fit_code(&shape, &fit, x, i));
}

static void q4_K_encode(const float *x, q4_K *b) {
    q4_K_encode_weighted(x, NULL, b);
}

EK_FORMAT(q4_K, .values = 256, .decode = q4_K_decode, .encode = q4_K_encode,
          .encode_weighted = q4_K_encode_weighted, .ggml_type = 12);

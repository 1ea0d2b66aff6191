/* q5_K: 8 groups of 32 codes of 5 bits. Each group has a 6-bit scale and a 6-bit minimum. */
#include "formats/k_scales.h"

typedef struct {
    ek_f16 d, dmin; /* the units of the groups' scales and minima */
    uint8_t scales[12];
    uint8_t qh[32];  /* bit g of each byte is the top bit of a code of group g */
    uint8_t qs[128]; /* each 32 bytes hold the other bits of two groups, in their low and high nibbles */
} q5_K;

static float q5_K_decode(const q5_K *b, uint32_t i) {
    const uint32_t group = i / 32;
    const uint32_t low = ek_bits(b->qs, k_nibble_at(i), 4);
    const uint32_t code = low | ek_bits(b->qh, 8 * (i % 32) + group, 1) << 4;
    return ek_f16_to_f32(b->d) * k_factor(b->scales, group, K_SCALE) * (float)code -
           ek_f16_to_f32(b->dmin) * k_factor(b->scales, group, K_MINIMUM);
}

static void q5_K_encode_weighted(const float *x, const float *importance, q5_K *b) {
    const fit_shape shape = {
        .groups = 8, .length = 32, .codes = 32, .most_scale = 63, .minima = FIT_POSITIVE_MINIMA};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    b->dmin = fit.dmin;
    k_put_factors(b->scales, &fit);
    for (uint32_t i = 0; i < 256; i++) {
        const uint32_t code = fit_code(&shape, &fit, x, i);
        ek_put_bits(b->qs, k_nibble_at(i), 4, code % 16);
        ek_put_bits(b->qh, 8 * (i % 32) + i / 32, 1, code / 16);
    }
}

static void q5_K_encode(const float *x, q5_K *b) {
    q5_K_encode_weighted(x, NULL, b);
}

EK_FORMAT(q5_K, .values = 256, .decode = q5_K_decode, .encode = q5_K_encode,
          .encode_weighted = q5_K_encode_weighted, .ggml_type = 13);

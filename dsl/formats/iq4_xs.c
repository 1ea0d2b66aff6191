/* iq4_xs: 8 groups of 32 codes of 4 bits into unevenly spaced levels. Each group has a signed 6-bit scale. */
#include "formats/fit.h"
#include "formats/levels.h"

typedef struct {
    ek_f16 d;               /* the unit of the scales */
    uint8_t scales_high[2]; /* each scale's top two bits */
    uint8_t scales_low[4];  /* its other four */
    uint8_t qs[128];
} iq4_xs;

static float iq4_xs_decode(const iq4_xs *b, uint32_t i) {
    const uint32_t group = i / 32;
    const uint32_t scale = ek_bits(b->scales_low, 4 * group, 4) | ek_bits(b->scales_high, 2 * group, 2) << 4;
    return ek_f16_to_f32(b->d) * (float)((int32_t)scale - 32) *
           iq4_levels[ek_bits(b->qs, 128 * group + codec_nibble_at(i % 32), 4)];
}

static void iq4_xs_encode_weighted(const float *x, const float *importance, iq4_xs *b) {
    const fit_shape shape = {
        .groups = 8, .length = 32, .codes = 16, .levels = iq4_levels, .least_scale = -32, .most_scale = 31};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    for (uint32_t group = 0; group < 8; group++) {
        const uint32_t scale = (uint32_t)(fit.scales[group] + 32);
        ek_put_bits(b->scales_low, 4 * group, 4, scale % 16);
        ek_put_bits(b->scales_high, 2 * group, 2, scale / 16);
    }
    for (uint32_t i = 0; i < 256; i++)
        ek_put_bits(b->qs, 128 * (i / 32) + codec_nibble_at(i % 32), 4, fit_code(&shape, &fit, x, i));
}

static void iq4_xs_encode(const float *x, iq4_xs *b) {
    iq4_xs_encode_weighted(x, NULL, b);
}

EK_FORMAT(iq4_xs, .values = 256, .decode = iq4_xs_decode, .encode = iq4_xs_encode,
          .encode_weighted = iq4_xs_encode_weighted, .ggml_type = 23);

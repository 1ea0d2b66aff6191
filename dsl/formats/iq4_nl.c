/* iq4_nl: 32 codes of 4 bits into unevenly spaced levels, and a scale. */
#include "formats/fit.h"
#include "formats/levels.h"

typedef struct {
    ek_f16 d;
    uint8_t qs[16];
} iq4_nl;

static float iq4_nl_decode(const iq4_nl *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * iq4_levels[ek_bits(b->qs, codec_nibble_at(i), 4)];
}

/* The peak chooses the codes. The scale is then fitted to them, by least squares weighted with x². */
static void iq4_nl_encode(const float *x, iq4_nl *b) {
    const float peak = codec_peak(x, 32);
    if (fabsf(peak) < 1e-15f) return;
    const float gain = codec_reciprocal(peak / iq4_levels[0]);
    float correlation = 0.0f, energy = 0.0f;
    for (uint32_t i = 0; i < 32; i++) {
        const uint32_t code = codec_nearest(iq4_levels, 16, x[i] * gain, CODEC_TIES_UP);
        const float weighted = x[i] * x[i] * iq4_levels[code];
        correlation += weighted * x[i];
        energy += weighted * iq4_levels[code];
        ek_put_bits(b->qs, codec_nibble_at(i), 4, code);
    }
    /* The scale has the gain's sign, also on a device that flushes a tiny correlation to zero. */
    b->d = ek_f32_to_f16(copysignf(correlation / energy, gain));
}

static void iq4_nl_encode_weighted(const float *x, const float *importance, iq4_nl *b) {
    const fit_shape shape = {
        .groups = 1, .length = 32, .least_scale = 1, .most_scale = 1, .codes = 16, .levels = iq4_levels};
    fitted_block fit;
    fit_scales(&shape, x, importance, &fit);
    b->d = fit.d;
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->qs, codec_nibble_at(i), 4, fit_code(&shape, &fit, x, i));
}

EK_FORMAT(iq4_nl, .values = 32, .decode = iq4_nl_decode, .encode = iq4_nl_encode,
          .encode_weighted = iq4_nl_encode_weighted, .ggml_type = 20);

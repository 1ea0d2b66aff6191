/* iq4_nl: 32 codes of 4 bits into unevenly spaced levels, and a scale. */
#include "formats/codec.h"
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

EK_FORMAT(iq4_nl, .values = 32, .decode = iq4_nl_decode, .encode = iq4_nl_encode, .ggml_type = 20);

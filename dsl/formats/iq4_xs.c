/* iq4_xs: 8 groups of 32 codes of 4 bits into unevenly spaced levels. Each group has a signed 6-bit scale. */
#include "formats/codec.h"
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

EK_FORMAT(iq4_xs, .values = 256, .decode = iq4_xs_decode, .ggml_type = 23);

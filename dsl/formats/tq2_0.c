/* tq2_0: 256 ternary values in 2 bits each, and a scale. */
#include "formats/codec.h"

typedef struct {
    uint8_t qs[64];
    ek_f16 d;
} tq2_0;

static float tq2_0_decode(const tq2_0 *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * (float)((int32_t)ek_bits(b->qs, codec_crumb_at(i), 2) - 1);
}

EK_FORMAT(tq2_0, .values = 256, .decode = tq2_0_decode, .ggml_type = 35);

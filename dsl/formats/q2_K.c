/* q2_K: 16 groups of 16 codes of 2 bits. Each group has a 4-bit scale and a 4-bit minimum. */
#include "formats/codec.h"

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

EK_FORMAT(q2_K, .values = 256, .decode = q2_K_decode, .ggml_type = 10);

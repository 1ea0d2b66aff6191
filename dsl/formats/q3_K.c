/* q3_K: 16 groups of 16 codes of 3 bits. Each group has a signed 6-bit scale. */
#include "formats/codec.h"

typedef struct {
    uint8_t qh[32];         /* each code's top bit */
    uint8_t qs[64];         /* its other two */
    uint8_t scales_low[8];  /* each scale's low four bits */
    uint8_t scales_high[4]; /* its top two */
    ek_f16 d;               /* the unit of the scales */
} q3_K;

static float q3_K_decode(const q3_K *b, uint32_t i) {
    const uint32_t group = i / 16;
    const uint32_t scale = ek_bits(b->scales_low, 8 * (group % 8) + 4 * (group / 8), 4) |
                           ek_bits(b->scales_high, 8 * (group % 4) + 2 * (group / 4), 2) << 4;
    const uint32_t code = ek_bits(b->qs, codec_crumb_at(i), 2) | ek_bits(b->qh, 8 * (i % 32) + i / 32, 1)
                                                                     << 2;
    return ek_f16_to_f32(b->d) * (float)((int32_t)scale - 32) * (float)((int32_t)code - 4);
}

EK_FORMAT(q3_K, .values = 256, .decode = q3_K_decode, .ggml_type = 11);

/* q4_K: 8 groups of 32 codes of 4 bits. Each group has a 6-bit scale and a 6-bit minimum. */
#include "formats/k_scales.h"

typedef struct {
    ek_f16 d, dmin; /* the units of the groups' scales and minima */
    uint8_t scales[12];
    uint8_t qs[128]; /* each 32 bytes hold two groups, in their low and high nibbles */
} q4_K;

static float q4_K_decode(const q4_K *b, uint32_t i) {
    const uint32_t group = i / 32;
    const uint32_t code = ek_bits(b->qs, 8 * (32 * (group / 2) + i % 32) + 4 * (group % 2), 4);
    return ek_f16_to_f32(b->d) * k_factor(b->scales, group, K_SCALE) * (float)code -
           ek_f16_to_f32(b->dmin) * k_factor(b->scales, group, K_MINIMUM);
}

EK_FORMAT(q4_K, .values = 256, .decode = q4_K_decode, .ggml_type = 12);

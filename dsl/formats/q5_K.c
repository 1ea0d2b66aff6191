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
    const uint32_t low = ek_bits(b->qs, 8 * (32 * (group / 2) + i % 32) + 4 * (group % 2), 4);
    const uint32_t code = low | ek_bits(b->qh, 8 * (i % 32) + group, 1) << 4;
    return ek_f16_to_f32(b->d) * k_factor(b->scales, group, K_SCALE) * (float)code -
           ek_f16_to_f32(b->dmin) * k_factor(b->scales, group, K_MINIMUM);
}

EK_FORMAT(q5_K, .values = 256, .decode = q5_K_decode, .ggml_type = 13);

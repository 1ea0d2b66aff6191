/* iq1_m: each 8 values are one of 2048 points of a grid, with a shift. Each 16 have a 3-bit scale. */
#include "formats/iq1.h"

typedef struct {
    uint8_t qs[32];     /* each point's low eight bits */
    uint8_t qh[16];     /* its top three, and its shift */
    uint16_t scales[4]; /* four scales, and then a nibble of their binary16 unit */
} iq1_m;

static float iq1_m_decode(const iq1_m *b, uint32_t i) {
    ek_f16 d = {0};
    for (uint32_t k = 0; k < 4; k++)
        d.bits |= (uint16_t)(b->scales[k] >> 12 << 4 * k);
    const uint32_t high = ek_bits(b->qh, 4 * (i / 8), 4), step = b->scales[i / 64] >> 3 * (i / 16 % 4) & 7;
    return iq1_value(d, step, b->qs[i / 8] | high % 8 << 8, high / 8, i);
}

EK_FORMAT(iq1_m, .values = 256, .decode = iq1_m_decode, .ggml_type = 29);

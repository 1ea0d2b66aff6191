/* iq1_s: each 8 values are one of 2048 points of a grid. Each 32 have a 3-bit scale and a shift. */
#include "formats/iq1.h"

typedef struct {
    ek_f16 d;
    uint8_t qs[32]; /* each point's low eight bits */
    uint16_t qh[8]; /* the top three of four points, the scale and the shift */
} iq1_s;

static float iq1_s_decode(const iq1_s *b, uint32_t i) {
    const uint32_t high = b->qh[i / 32], point = b->qs[i / 8] | (high >> 3 * (i / 8 % 4) & 7) << 8;
    return iq1_value(b->d, high >> 12 & 7, point, high >> 15, i);
}

EK_FORMAT(iq1_s, .values = 256, .decode = iq1_s_decode, .ggml_type = 19);

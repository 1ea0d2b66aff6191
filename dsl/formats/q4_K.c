/* q4_K: 8 groups of 32 codes of 4 bits. Each group has a 6-bit scale and a 6-bit minimum. */
#include <ek.h>

typedef struct {
    ek_f16 d, dmin;     /* the units of the groups' scales and minima */
    uint8_t scales[12]; /* see q4_K_factor */
    uint8_t qs[128];    /* each 32 bytes hold two groups, in their low and high nibbles */
} q4_K;

enum { Q4_K_SCALE, Q4_K_MINIMUM };

/* Groups 0 to 3 have their scales in bytes 0 to 3 and their minima in bytes 4 to 7. The spare top bits of
 * those bytes, above a nibble of bytes 8 to 11, serve groups 4 to 7. */
static float q4_K_factor(const q4_K *b, uint32_t group, uint32_t which) {
    const uint32_t own = b->scales[4 * which + group % 4];
    const uint32_t nibble = ek_bits(b->scales, 8 * (8 + group % 4) + 4 * which, 4);
    return (float)(group < 4 ? own & 63 : nibble | (own >> 6) << 4);
}

static float q4_K_decode(const q4_K *b, uint32_t i) {
    const uint32_t group = i / 32;
    const uint32_t code = ek_bits(b->qs, 8 * (32 * (group / 2) + i % 32) + 4 * (group % 2), 4);
    return ek_f16_to_f32(b->d) * q4_K_factor(b, group, Q4_K_SCALE) * (float)code -
           ek_f16_to_f32(b->dmin) * q4_K_factor(b, group, Q4_K_MINIMUM);
}

EK_FORMAT(q4_K, .values = 256, .decode = q4_K_decode, .ggml_type = 12);

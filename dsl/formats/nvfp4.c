/* nvfp4: 4 groups of 16 floats of 4 bits (E2M1). Each group has an unsigned E4M3 scale. */
#include "formats/codec.h"
#include "formats/levels.h"

typedef struct {
    uint8_t scales[4];
    uint8_t qs[32]; /* each 8 bytes hold a group: its first half in their low nibbles */
} nvfp4;

/* ggml reads the positive NaN as 0, and the negative one as the 480 that its fields spell. */
static float nvfp4_scale(uint32_t bits) {
    const ek_f16 same_fields = {(uint16_t)((bits & 0x7f) << 7)}; /* 1/256 of the value */
    return bits == 0x7f ? 0.0f : ek_f16_to_f32(same_fields) * 128.0f;
}

static float nvfp4_decode(const nvfp4 *b, uint32_t i) {
    const uint32_t code = ek_bits(b->qs, 8 * (8 * (i / 16) + i % 8) + 4 * (i / 8 % 2), 4);
    return nvfp4_scale(b->scales[i / 16]) * fp4_levels[code];
}

EK_FORMAT(nvfp4, .values = 64, .decode = nvfp4_decode, .ggml_type = 40);

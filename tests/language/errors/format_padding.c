/* A block with a byte of padding. */
#include <ek.h>

typedef struct {
    uint8_t codes[3];
    ek_f16 scale;
} block;

static float decode(const block *b, uint32_t i) {
    return ek_f16_to_f32(b->scale) * b->codes[i];
}

EK_FORMAT(block, .values = 3, .decode = decode);

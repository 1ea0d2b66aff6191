/* A decoder that reads past its block. */
#include <ek.h>

typedef struct {
    uint8_t codes[8];
} block;

static float decode(const block *b, uint32_t i) {
    return (float)ek_bits(b->codes, 3 * i, 3);
}

EK_FORMAT(block, .values = 32, .decode = decode);

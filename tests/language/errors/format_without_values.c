/* A format that does not say how many values it has. */
#include <ek.h>

typedef struct {
    uint8_t codes[32];
} block;

static float decode(const block *b, uint32_t i) {
    return b->codes[i];
}

EK_FORMAT(block, .decode = decode);

/* A decoder of the wrong type. */
#include <ek.h>

typedef struct {
    uint8_t codes[32];
} block;

static float decode(const block *b, size_t i) {
    return b->codes[i];
}

EK_FORMAT(block, .values = 32, .decode = decode);

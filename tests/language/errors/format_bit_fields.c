/* A block of bit-fields. */
#include <ek.h>

typedef struct {
    uint8_t low : 4, high : 4;
} block;

static float decode(const block *b, uint32_t i) {
    return (float)(b->low >> i);
}

EK_FORMAT(block, .values = 2, .decode = decode);

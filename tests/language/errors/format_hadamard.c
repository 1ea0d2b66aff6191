/* A Hadamard transform of 24 values. */
#include <ek.h>

typedef struct {
    uint8_t codes[24];
} block;

static float decode(const block *b, uint32_t i) {
    return b->codes[i];
}

EK_FORMAT(block, .values = 24, .decode = decode, .basis = {EK_HADAMARD(24)});

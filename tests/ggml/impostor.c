/* A format with the number that upstream ggml gives q5_0, as a fork's might have. */
#include <ek.h>

typedef struct {
    uint8_t codes[32];
} impostor;

static float impostor_decode(const impostor *b, uint32_t i) {
    return b->codes[i];
}

EK_FORMAT(impostor, .values = 32, .decode = impostor_decode, .ggml_type = 6);

/* bf16: the upper half of a binary32. */
#include <ek.h>

typedef struct {
    ek_bf16 value;
} bf16;

static float bf16_decode(const bf16 *b, uint32_t i) {
    (void)i;
    return ek_bf16_to_f32(b->value);
}

static void bf16_encode(const float *x, bf16 *b) {
    b->value = ek_f32_to_bf16(x[0]);
}

EK_FORMAT(bf16, .values = 1, .decode = bf16_decode, .encode = bf16_encode, .ggml_type = 30);

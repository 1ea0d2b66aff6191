/* f16: IEEE binary16. */
#include <ek.h>

typedef struct {
    ek_f16 value;
} f16;

static float f16_decode(const f16 *b, uint32_t i) {
    (void)i;
    return ek_f16_to_f32(b->value);
}

static void f16_encode(const float *x, f16 *b) {
    b->value = ek_f32_to_f16(x[0]);
}

EK_FORMAT(f16, .values = 1, .decode = f16_decode, .encode = f16_encode, .ggml_type = 1);

/* f32: IEEE binary32. */
#include <ek.h>

typedef struct {
    float value;
} f32;

static float f32_decode(const f32 *b, uint32_t i) {
    (void)i;
    return b->value;
}

static void f32_encode(const float *x, f32 *b) {
    b->value = x[0];
}

EK_FORMAT(f32, .values = 1, .decode = f32_decode, .encode = f32_encode, .ggml_type = 0);

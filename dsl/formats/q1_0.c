/* q1_0: the signs of 128 values, and their mean magnitude. The elizaOS fork has it again as q1_0_g128, and
 * for 32 values as q1_0_g32. */
#include <ek.h>

typedef struct {
    ek_f16 d;
    uint8_t positive[16];
} q1_0;

typedef q1_0 q1_0_g128;

typedef struct {
    ek_f16 d;
    uint8_t positive[4];
} q1_0_g32;

static float q1_value(ek_f16 d, const uint8_t *positive, uint32_t i) {
    return ek_f16_to_f32(d) * (2.0f * (float)ek_bits(positive, i, 1) - 1.0f);
}

/* Returns the scale. */
static ek_f16 q1_encode(const float *x, uint32_t n, uint8_t *positive) {
    float sum = 0.0f;
    for (uint32_t i = 0; i < n; i++) {
        sum += fabsf(x[i]);
        ek_put_bits(positive, i, 1, x[i] >= 0.0f);
    }
    return ek_f32_to_f16(sum / (float)n);
}

static float q1_0_decode(const q1_0 *b, uint32_t i) {
    return q1_value(b->d, b->positive, i);
}

static void q1_0_encode(const float *x, q1_0 *b) {
    b->d = q1_encode(x, 128, b->positive);
}

static float q1_0_g32_decode(const q1_0_g32 *b, uint32_t i) {
    return q1_value(b->d, b->positive, i);
}

static void q1_0_g32_encode(const float *x, q1_0_g32 *b) {
    b->d = q1_encode(x, 32, b->positive);
}

EK_FORMAT(q1_0, .values = 128, .decode = q1_0_decode, .encode = q1_0_encode, .ggml_type = 41);
EK_FORMAT(q1_0_g32, .values = 32, .decode = q1_0_g32_decode, .encode = q1_0_g32_encode, .ggml_type = 42);
EK_FORMAT(q1_0_g128, .values = 128, .decode = q1_0_decode, .encode = q1_0_encode, .ggml_type = 43);

/* q4_polar (PolarQuant): a row's norm, and 4 bits for each of 128 Hadamard coefficients of its direction.
 * q4_polar_qjl reads the same bytes, and adds a correction whose sign takes one more bit. */
#include "formats/codec.h"

typedef struct {
    ek_f16 d;
    uint8_t qs[64];
    uint8_t residual[16]; /* only the first bit has a meaning */
} q4_polar;

typedef q4_polar q4_polar_qjl;

static const float q4_polar_levels[16] = {
    -2.7543547f, -2.0935626f, -1.6430415f, -1.2797397f, -0.962641f, -0.67239213f, -0.3978971f, -0.13175778f,
    0.13175778f, 0.3978971f,  0.67239213f, 0.962641f,   1.2797397f, 1.6430415f,   2.0935626f,  2.7543547f};

static const float q4_polar_cuts[15] = {-2.4239588f, -1.8683021f,  -1.4613906f,    -1.1211903f, -0.81751657f,
                                        -0.5351446f, -0.26482743f, 4.9960036e-16f, 0.26482743f, 0.5351446f,
                                        0.81751657f, 1.1211903f,   1.4613906f,     1.8683021f,  2.4239588f};

/* The direction of the correction. */
static const float q4_polar_signs[128] = {
    -1, -1, 1, -1, -1, -1, -1, -1, 1,  1,  -1, 1,  -1, -1, 1,  1,  -1, -1, 1,  -1, 1,  1,  -1, -1, -1, 1,
    -1, 1,  1, 1,  -1, -1, -1, -1, 1,  -1, 1,  -1, 1,  -1, -1, -1, -1, 1,  -1, 1,  1,  1,  1,  1,  -1, 1,
    -1, -1, 1, 1,  1,  1,  -1, -1, -1, 1,  -1, 1,  1,  -1, 1,  -1, 1,  1,  1,  1,  -1, -1, -1, -1, 1,  -1,
    -1, -1, 1, -1, -1, 1,  1,  1,  1,  -1, -1, 1,  -1, 1,  1,  -1, 1,  1,  1,  -1, -1, -1, 1,  1,  -1, 1,
    -1, 1,  1, -1, -1, 1,  -1, -1, 1,  -1, 1,  -1, -1, 1,  -1, -1, 1,  1,  1,  -1, 1,  -1, -1, 1,
};

#define Q4_POLAR_SQRT_128 11.313708498984761f

static float q4_polar_decode(const q4_polar *b, uint32_t i) {
    return ek_f16_to_f32(b->d) / 128.0f * q4_polar_levels[ek_bits(b->qs, 4 * i, 4)];
}

static float q4_polar_qjl_decode(const q4_polar_qjl *b, uint32_t i) {
    const float correction = (2.0f * (float)ek_bits(b->residual, 0, 1) - 1.0f) * (0.5f / Q4_POLAR_SQRT_128);
    return q4_polar_decode(b, i) + ek_f16_to_f32(b->d) / 128.0f * correction * q4_polar_signs[i];
}

/* The format defines its norm in binary64, which devices lack. An unevaluated sum of two floats stands in. */
typedef struct {
    float high, low;
} q4_polar_wide;

/* Knuth's exact sum. */
static q4_polar_wide q4_polar_sum(float a, float b) {
    const float sum = a + b, from_b = sum - a;
    return (q4_polar_wide){sum, (a - (sum - from_b)) + (b - from_b)};
}

/* Dekker's exact square, from halves of 12 bits. */
static q4_polar_wide q4_polar_square(float x) {
    const float spread = 4097.0f * x, top = spread - (spread - x), bottom = x - top, square = x * x;
    return (q4_polar_wide){square, ((top * top - square) + 2.0f * top * bottom) + bottom * bottom};
}

static float q4_polar_norm(const float *x) {
    q4_polar_wide total = {0.0f, 0.0f};
    for (uint32_t i = 0; i < 128; i++) {
        const q4_polar_wide square = q4_polar_square(x[i]), sum = q4_polar_sum(total.high, square.high);
        total = q4_polar_sum(sum.high, total.low + (sum.low + square.low));
    }
    if (total.high == 0.0f) return 0.0f;
    /* One step of Newton's method settles the last bit of the root. */
    const float root = sqrtf(total.high);
    const q4_polar_wide square = q4_polar_square(root);
    return root + (((total.high - square.high) - square.low) + total.low) / (2.0f * root);
}

static void q4_polar_encode(const float *x, q4_polar *b) {
    const float norm = q4_polar_norm(x), gain = codec_unit_gain(norm);
    float rotated[128], residual = 0.0f;
    for (uint32_t i = 0; i < 128; i++)
        rotated[i] = x[i] * gain;
    codec_butterflies(rotated, 128);
    for (uint32_t i = 0; i < 128; i++) {
        uint32_t code = 0;
        for (uint32_t k = 0; k < 15; k++)
            code += q4_polar_cuts[k] < rotated[i];
        residual += (rotated[i] - q4_polar_levels[code]) * q4_polar_signs[i];
        ek_put_bits(b->qs, 4 * i, 4, code);
    }
    b->d = ek_f32_to_f16(norm);
    b->residual[0] = residual >= 0.0f;
}

/* The Hadamard matrix of ones and minus ones. */
#define Q4_POLAR_BASIS {EK_HADAMARD(128), EK_GAIN(Q4_POLAR_SQRT_128)}

EK_FORMAT(q4_polar, .values = 128, .decode = q4_polar_decode, .encode = q4_polar_encode,
          .basis = Q4_POLAR_BASIS, .ggml_type = 47);

EK_FORMAT(q4_polar_qjl, .values = 128, .decode = q4_polar_qjl_decode, .encode = q4_polar_encode,
          .basis = Q4_POLAR_BASIS);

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

static q4_polar_wide q4_polar_add(q4_polar_wide x, q4_polar_wide y) {
    const q4_polar_wide sum = q4_polar_sum(x.high, y.high);
    return q4_polar_sum(sum.high, x.low + (sum.low + y.low));
}

/* The squares are added in this many parts, which lanes can share. */
enum { Q4_POLAR_PARTS = 16 };

static q4_polar_wide q4_polar_part(const float *x, uint32_t part) {
    q4_polar_wide total = q4_polar_square(x[part]);
    for (uint32_t i = 1; i < 128 / Q4_POLAR_PARTS; i++)
        total = q4_polar_add(total, q4_polar_square(x[Q4_POLAR_PARTS * i + part]));
    return total;
}

static float q4_polar_root(const q4_polar_wide *parts) {
    q4_polar_wide total = parts[0];
    for (uint32_t part = 1; part < Q4_POLAR_PARTS; part++)
        total = q4_polar_add(total, parts[part]);
    if (total.high == 0.0f) return 0.0f;
    /* One step of Newton's method settles the last bit of the root. */
    const float root = sqrtf(total.high);
    const q4_polar_wide square = q4_polar_square(root);
    return root + (((total.high - square.high) - square.low) + total.low) / (2.0f * root);
}

static float q4_polar_norm(const float *x) {
    q4_polar_wide parts[Q4_POLAR_PARTS];
    for (uint32_t part = 0; part < Q4_POLAR_PARTS; part++)
        parts[part] = q4_polar_part(x, part);
    return q4_polar_root(parts);
}

/* Writes a byte of codes, and replaces its two values with their shares of the correction. */
static void q4_polar_round(float *rotated, uint32_t byte, q4_polar *b) {
    uint32_t codes = 0;
    EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
        const uint32_t i = 2 * byte + half;
        uint32_t code = 0;
        for (uint32_t k = 0; k < 15; k++)
            code += q4_polar_cuts[k] < rotated[i];
        rotated[i] = (rotated[i] - q4_polar_levels[code]) * q4_polar_signs[i];
        codes |= code << 4 * half;
    }
    b->qs[byte] = (uint8_t)codes;
}

static void q4_polar_finish(const float *shares, float norm, q4_polar *b) {
    float residual = 0.0f;
    for (uint32_t i = 0; i < 128; i++)
        residual += shares[i];
    b->d = ek_f32_to_f16(norm);
    b->residual[0] = residual >= 0.0f;
}

static void q4_polar_encode(const float *x, q4_polar *b) {
    const float norm = q4_polar_norm(x), gain = codec_unit_gain(norm);
    float rotated[128];
    for (uint32_t i = 0; i < 128; i++)
        rotated[i] = x[i] * gain;
    codec_butterflies(rotated, 128);
    for (uint32_t byte = 0; byte < 64; byte++)
        q4_polar_round(rotated, byte, b);
    q4_polar_finish(rotated, norm, b);
}

static void q4_polar_encode_group(const float *x, q4_polar *b) {
    EK_SHARED q4_polar_wide parts[Q4_POLAR_PARTS];
    EK_SHARED float rotated[128];
    CODEC_EACH(part, Q4_POLAR_PARTS) parts[part] = q4_polar_part(x, part);
    ek_barrier();
    const float norm = q4_polar_root(parts), gain = codec_unit_gain(norm);
    CODEC_EACH(i, 128) rotated[i] = x[i] * gain;
    codec_butterflies_together(rotated, 128);
    CODEC_EACH(byte, 64) q4_polar_round(rotated, byte, b);
    ek_barrier();
    if (ek_local_id() == 0) q4_polar_finish(rotated, norm, b);
}

/* The Hadamard matrix of ones and minus ones. */
#define Q4_POLAR_BASIS {EK_HADAMARD(128), EK_GAIN(Q4_POLAR_SQRT_128)}

EK_FORMAT(q4_polar, .values = 128, .decode = q4_polar_decode, .encode = q4_polar_encode,
          .encode_group = q4_polar_encode_group, .basis = Q4_POLAR_BASIS, .ggml_type = 47);

EK_FORMAT(q4_polar_qjl, .values = 128, .decode = q4_polar_qjl_decode, .encode = q4_polar_encode,
          .encode_group = q4_polar_encode_group, .basis = Q4_POLAR_BASIS);

/* qjl1_256: a Johnson-Lindenstrauss sketch. It keeps the norm of 128 values and the signs of 256 random
 * projections of them, which give unbiased dot products but only a coarse copy of the values. */
#include "formats/codec.h"

typedef struct {
    uint8_t signs[32];
    ek_bf16 norm;
} qjl1_256;

typedef struct {
    float projection[128 * 256]; /* row-major */
} qjl1_256_params;

static float qjl1_256_decode(const qjl1_256 *b, uint32_t j, const qjl1_256_params *params) {
    (void)params;
    const float unbiased = 1.2533141373155003f / 256.0f; /* sqrt(pi / 2) / 256 */
    return unbiased * ek_bf16_to_f32(b->norm) * (2.0f * (float)ek_bits(b->signs, j, 1) - 1.0f);
}

/* The signs of four projections from `first` on. Their loads are issued in batches, so that they overlap. */
static uint32_t qjl1_256_signs(const float *x, uint32_t first, const qjl1_256_params *params) {
    float sums[4] = {0.0f};
    for (uint32_t done = 0; done < 128; done += 16) {
        float entries[16][4];
        EK_UNROLL for (uint32_t i = 0; i < 16 * 4; i++) {
            entries[i / 4][i % 4] = params->projection[256 * (done + i / 4) + first + i % 4];
        }
        EK_UNROLL for (uint32_t i = 0; i < 16 * 4; i++) {
            sums[i % 4] += x[done + i / 4] * entries[i / 4][i % 4];
        }
    }
    return (sums[0] > 0.0f) | (sums[1] > 0.0f) << 1 | (sums[2] > 0.0f) << 2 | (sums[3] > 0.0f) << 3;
}

static ek_bf16 qjl1_256_norm(const float *x) {
    return ek_f32_to_bf16(sqrtf(codec_sum_of_squares(x, 128)));
}

static void qjl1_256_encode(const float *x, qjl1_256 *b, const qjl1_256_params *params) {
    for (uint32_t j = 0; j < 256; j += 4)
        ek_put_bits(b->signs, j, 4, qjl1_256_signs(x, j, params));
    b->norm = qjl1_256_norm(x);
}

static void qjl1_256_encode_group(const float *x, qjl1_256 *b, const qjl1_256_params *params) {
    EK_SHARED uint32_t nibbles[64];
    CODEC_EACH(i, 64) nibbles[i] = qjl1_256_signs(x, 4 * i, params);
    ek_barrier();
    CODEC_EACH(byte, 32) b->signs[byte] = (uint8_t)(nibbles[2 * byte] | nibbles[2 * byte + 1] << 4);
    if (ek_local_id() == ek_local_size() - 1) b->norm = qjl1_256_norm(x);
}

/* A number strictly between 0 and 1. */
static double qjl1_256_draw(uint64_t *state) {
    return (double)(codec_random_bits(state) | 1) * 0x1p-53;
}

static void qjl1_256_defaults(qjl1_256_params *params) {
    uint64_t state = 42 ^ 0xC0FFEE1234567890u;
    for (uint32_t i = 0; i < 128 * 256; i += 2) {
        const double first = qjl1_256_draw(&state);
        codec_normal_pair(first, qjl1_256_draw(&state), &params->projection[i]);
    }
}

EK_FORMAT_WITH_PARAMS(qjl1_256, qjl1_256_params, .values = 128, .stored = 256, .decode = qjl1_256_decode,
                      .encode = qjl1_256_encode, .encode_group = qjl1_256_encode_group,
                      .defaults = qjl1_256_defaults,
                      .basis = {EK_PROJECTION(128, 256, qjl1_256_params, projection)}, .ggml_type = 46);

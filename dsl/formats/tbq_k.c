/* tbq3_k and tbq4_k (TurboQuant): the norm of 256 values, and their direction, rotated by a random orthogonal
 * matrix, in codes of 3 or 4 bits. */
#include "formats/codec.h"
#include "formats/levels.h"

typedef struct {
    uint8_t qs[96];
    ek_f16 norm;
} tbq3_k;

typedef struct {
    uint8_t qs[128];
    ek_f16 norm;
} tbq4_k;

typedef struct {
    float rotation[128 * 128]; /* row-major */
} tbq_k_params;

static const float tbq3_k_levels[8] = {-2.1519457f, -1.3439093f, -0.7560053f, -0.2450942f,
                                       0.2450942f,  0.7560053f,  1.3439093f,  2.1519457f};

/* Where the codes change, among positive values. */
static const float tbq3_k_bounds[3] = {0.5006f, 1.0500f, 1.7480f};
static const float tbq4_k_bounds[7] = {0.2583f, 0.5225f, 0.7996f, 1.0993f, 1.4371f, 1.8435f, 2.4008f};

static float tbq3_k_decode(const tbq3_k *b, uint32_t i, const tbq_k_params *params) {
    (void)params;
    return ek_f16_to_f32(b->norm) / 16.0f * tbq3_k_levels[ek_bits(b->qs, 3 * i, 3)];
}

static float tbq4_k_decode(const tbq4_k *b, uint32_t i, const tbq_k_params *params) {
    (void)params;
    return ek_f16_to_f32(b->norm) / 16.0f * tbq4_levels[ek_bits(b->qs, 4 * i, 4)];
}

/* Returns the norm. */
static ek_f16 tbq_k_encode(const float *y, const float *bounds, uint32_t bits, uint8_t *qs) {
    const float norm = sqrtf(codec_sum_of_squares(y, 256)), gain = 16.0f * codec_unit_gain(norm);
    for (uint32_t i = 0; i < 256; i++) {
        const float value = y[i] * gain;
        uint32_t code = value >= 0.0f;
        for (uint32_t k = 0; k < (1u << (bits - 1)) - 1; k++)
            code += (value >= -bounds[k]) + (value >= bounds[k]);
        ek_put_bits(qs, bits * i, bits, code);
    }
    return ek_f32_to_f16(norm);
}

static void tbq3_k_encode(const float *y, tbq3_k *b, const tbq_k_params *params) {
    (void)params;
    b->norm = tbq_k_encode(y, tbq3_k_bounds, 3, b->qs);
}

static void tbq4_k_encode(const float *y, tbq4_k *b, const tbq_k_params *params) {
    (void)params;
    b->norm = tbq_k_encode(y, tbq4_k_bounds, 4, b->qs);
}

static double tbq_k_draw(uint64_t *state) {
    return ((double)codec_random_bits(state) + 0.5) * 0x1p-53;
}

/* Columns of standard normal numbers, made orthonormal one after the other (Gram and Schmidt). */
static void tbq_k_defaults(tbq_k_params *params) {
    uint64_t state = 0x517CC1B727220A95u;
    for (uint32_t j = 0; j < 128; j++) {
        float column[128];
        for (uint32_t i = 0; i < 128; i += 2) {
            const double first = tbq_k_draw(&state);
            codec_normal_pair(first, tbq_k_draw(&state), &column[i]);
        }
        /* The second pass removes what rounding left. */
        for (uint32_t k = 0; k < 2 * j; k++) {
            const float *earlier = &params->rotation[k % j];
            float along = 0.0f;
            for (uint32_t i = 0; i < 128; i++)
                along += column[i] * earlier[128 * i];
            for (uint32_t i = 0; i < 128; i++)
                column[i] -= along * earlier[128 * i];
        }
        const float length = sqrtf(codec_sum_of_squares(column, 128));
        for (uint32_t i = 0; i < 128; i++)
            params->rotation[128 * i + j] = column[i] / length;
    }
}

#define TBQ_K_FORMAT(name, id)                                                                               \
    EK_FORMAT_WITH_PARAMS(name, tbq_k_params, .values = 256, .decode = name##_decode,                        \
                          .encode_stored = name##_encode, .defaults = tbq_k_defaults,                        \
                          .basis = {EK_BLOCK_MATRIX(128, tbq_k_params, rotation)}, .ggml_type = id)

TBQ_K_FORMAT(tbq3_k, 49);
TBQ_K_FORMAT(tbq4_k, 50);

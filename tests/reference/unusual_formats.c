/* Formats unlike the built-in ones, for which the generators must work unaided. */
#include <ek.h>

/* No encoder, and a binary32 scale for every four values: few random blocks are even finite. */
typedef struct {
    float scales[8];
    int8_t codes[32];
} many_scales;

static float many_scales_decode(const many_scales *b, uint32_t i) {
    return b->scales[i / 4] * (float)b->codes[i];
}

EK_FORMAT(many_scales, .values = 32, .decode = many_scales_decode);

/* Parameters without defaults: a codebook, and the tables of a basis that spans two blocks. */
typedef struct {
    float levels[16];
    float mixing[4 * 4];
    uint8_t order[32];
    int8_t signs[32];
} calibration;

typedef struct {
    uint8_t codes[8];
    ek_bf16 scale;
} calibrated;

static float calibrated_decode(const calibrated *b, uint32_t i, const calibration *p) {
    return ek_bf16_to_f32(b->scale) * p->levels[ek_bits(b->codes, 4 * i, 4)];
}

static void calibrated_encode(const float *y, calibrated *b, const calibration *p) {
    float peak = 0;
    for (uint32_t i = 0; i < 16; i++)
        peak = fmaxf(peak, fabsf(y[i]));
    const float scale = peak / 2;
    b->scale = ek_f32_to_bf16(scale);
    for (uint32_t i = 0; i < 16; i++) {
        uint32_t code = 0;
        for (uint32_t level = 1; level < 16; level++)
            code += 2 * y[i] > scale * (p->levels[level - 1] + p->levels[level]);
        ek_put_bits(b->codes, 4 * i, 4, code);
    }
}

EK_FORMAT_WITH_PARAMS(calibrated, calibration, .values = 16, .decode = calibrated_decode,
                      .encode_stored = calibrated_encode,
                      .basis = {EK_DIAGONAL(calibration, signs), EK_PERMUTE(calibration, order),
                                EK_BLOCK_MATRIX(4, calibration, mixing), EK_GAIN(3)});

/* Bytes with an odd length, an offset, and a scale that is never zero. */
typedef struct {
    ek_e8m0 scale;
    uint8_t codes[6];
} odd_bytes;

static float odd_bytes_decode(const odd_bytes *b, uint32_t i) {
    return ek_e8m0_to_f32(b->scale) * ((float)ek_bits(b->codes, 6 * i, 6) - 31.5f);
}

EK_FORMAT(odd_bytes, .values = 8, .decode = odd_bytes_decode);

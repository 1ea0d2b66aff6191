/* mxfp4: 32 floats of 4 bits (E2M1) that share a power of two. */
#include "formats/codec.h"
#include "formats/levels.h"

typedef struct {
    uint8_t e;
    uint8_t qs[16];
} mxfp4;

/* 2^(e - 128). The lowest two are subnormal, and 255 is a number like the others. */
static float mxfp4_scale(uint32_t e) {
    return ek_bits_to_f32(e < 2 ? (e + 1) << 21 : (e - 1) << 23);
}

static float mxfp4_decode(const mxfp4 *b, uint32_t i) {
    return mxfp4_scale(b->e) * fp4_levels[ek_bits(b->qs, codec_nibble_at(i), 4)];
}

/* floor(log2f(x)) for a correctly rounded log2f, which no device promises. Rounding matters only just below a
 * power of two, where the logarithm follows its tangent. */
static int32_t mxfp4_floor_log2(float x) {
    int power = 0;
    const float fraction = frexpf(x, &power);
    return (int32_t)floorf((float)power - (1.0f - fraction) * 1.44269504f);
}

static uint32_t mxfp4_nearest(float scale, float x) {
    uint32_t best = 0;
    float least = fabsf(x);
    EK_UNROLL for (uint32_t code = 1; code < 16; code++) {
        const float error = fabsf(scale * fp4_levels[code] - x);
        best = error < least ? code : best;
        least = error < least ? error : least;
    }
    return best;
}

static void mxfp4_encode(const float *x, mxfp4 *b) {
    const float peak = fabsf(codec_peak(x, 32));
    if (peak >= 0x1p-125f) b->e = (uint8_t)(mxfp4_floor_log2(peak) + 125);
    const float scale = mxfp4_scale(b->e);
    for (uint32_t i = 0; i < 32; i++)
        ek_put_bits(b->qs, codec_nibble_at(i), 4, mxfp4_nearest(scale, x[i]));
}

EK_FORMAT(mxfp4, .values = 32, .decode = mxfp4_decode, .encode = mxfp4_encode, .ggml_type = 39);

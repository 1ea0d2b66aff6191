/* q2_0: 64 codes of 2 bits for -1, 0, 1 and 2, and a scale. */
#include "formats/codec.h"

typedef struct {
    ek_f16 d;
    uint8_t qs[16];
} q2_0;

static float q2_0_decode(const q2_0 *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * (float)((int32_t)ek_bits(b->qs, 2 * i, 2) - 1);
}

static void q2_0_encode(const float *x, q2_0 *b) {
    const float d = fabsf(codec_peak(x, 64)), gain = codec_reciprocal(d);
    b->d = ek_f32_to_f16(d);
    for (uint32_t i = 0; i < 64; i++)
        ek_put_bits(b->qs, 2 * i, 2, (uint32_t)(roundf(x[i] * gain) + 1.0f));
}

EK_FORMAT(q2_0, .values = 64, .decode = q2_0_decode, .encode = q2_0_encode, .ggml_type = 42);

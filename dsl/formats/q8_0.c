/* q8_0: 32 signed bytes and a scale. */
#include "formats/codec.h"

typedef struct {
    ek_f16 d;
    int8_t qs[32];
} q8_0;

static float q8_0_decode(const q8_0 *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * (float)b->qs[i];
}

static void q8_0_encode(const float *x, q8_0 *b) {
    const float d = fabsf(codec_peak(x, 32)) / 127.0f, gain = codec_reciprocal(d);
    b->d = ek_f32_to_f16(d);
    for (uint32_t i = 0; i < 32; i++)
        b->qs[i] = (int8_t)roundf(x[i] * gain);
}

EK_FORMAT(q8_0, .values = 32, .decode = q8_0_decode, .encode = q8_0_encode, .ggml_type = 8);

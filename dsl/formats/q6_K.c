/* q6_K: 16 groups of 16 codes of 6 bits. Each group has a signed 8-bit scale. */
#include <ek.h>

typedef struct {
    uint8_t ql[128]; /* each code's low four bits */
    uint8_t qh[64];  /* its top two */
    int8_t scales[16];
    ek_f16 d; /* the unit of the scales */
} q6_K;

static float q6_K_decode(const q6_K *b, uint32_t i) {
    const uint32_t half = i / 128, within = i % 128, group = i / 16;
    const uint32_t low = ek_bits(b->ql, 8 * (64 * half + within % 64) + 4 * (within / 64), 4);
    const uint32_t high = ek_bits(b->qh, 8 * (32 * half + within % 32) + 2 * (within / 32), 2);
    return ek_f16_to_f32(b->d) * (float)b->scales[group] * (float)((int32_t)(low | high << 4) - 32);
}

EK_FORMAT(q6_K, .values = 256, .decode = q6_K_decode, .ggml_type = 14);

/* tq1_0: 256 ternary values, five to a byte, and a scale. A byte is a fraction of 256, and its values are the
 * fraction's digits in base 3. */
#include <ek.h>

typedef struct {
    uint8_t qs[52]; /* stretches of 32, 16 and 4 bytes; the last has four digits in each */
    ek_f16 d;
} tq1_0;

static const uint8_t tq1_0_powers[5] = {1, 3, 9, 27, 81};

/* A stretch holds its bytes' first digits, then their second ones, and so on. */
static float tq1_0_decode(const tq1_0 *b, uint32_t i) {
    const uint32_t first = i < 160 ? 0 : i < 240 ? 32 : 48, bytes = i < 160 ? 32 : i < 240 ? 16 : 4;
    const uint32_t within = i - 5 * first;
    const uint32_t fraction = b->qs[first + within % bytes] * tq1_0_powers[within / bytes] % 256u;
    return ek_f16_to_f32(b->d) * (float)((int32_t)(3 * fraction / 256) - 1);
}

EK_FORMAT(tq1_0, .values = 256, .decode = tq1_0_decode, .ggml_type = 34);

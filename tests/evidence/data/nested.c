/* A format with a nested struct and a basis, for library.c to agree with or not. */
#include <ek.h>

typedef struct {
    ek_f16 d;
    struct {
        uint8_t qs[4];
    } half[2];
} nested;

static float decode(const nested *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * ((float)ek_bits(b->half[i / 8].qs, 4 * (i % 8), 4) - 8);
}

static void encode(const float *y, nested *b) {
    float peak = 0;
    for (uint32_t i = 0; i < 16; i++)
        peak = fmaxf(peak, fabsf(y[i]));
    b->d = ek_f32_to_f16(peak / 7);
    for (uint32_t i = 0; i < 16; i++)
        ek_put_bits(b->half[i / 8].qs, 4 * (i % 8), 4,
                    (uint32_t)(8 + (peak > 0 ? roundf(y[i] * 7 / peak) : 0)));
}

EK_FORMAT(nested, .values = 16, .decode = decode, .encode_stored = encode, .basis = {EK_GAIN(-1)});

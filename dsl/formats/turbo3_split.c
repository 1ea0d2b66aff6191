/* turbo3_split: TurboQuant's older 3-bit layout. Four blocks share one rotation and repeat one scale. */
#include "formats/rotations.h"

typedef struct {
    ek_f16 d;
    uint8_t low[8];  /* each code's low two bits */
    uint8_t high[4]; /* its top bit */
} turbo3_split;

static const float turbo3_split_levels[8] = {-0.190685f, -0.117832f, -0.065717f, -0.02146f,
                                             0.02146f,   0.065717f,  0.117832f,  0.190685f};

static const float turbo3_split_cuts[7] = {-0.154259f, -0.091775f, -0.043589f, 0.0f,
                                           0.043589f,  0.091775f,  0.154259f};

static float turbo3_split_decode(const turbo3_split *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * turbo3_split_levels[ek_bits(b->low, 2 * i, 2) | ek_bits(b->high, i, 1) << 2];
}

static void turbo3_split_encode(const float *x, turbo3_split *blocks) {
    float rotated[128], energy = 0.0f;
    const float norm = rotation128_of_unit(x, rotated);
    for (uint32_t i = 0; i < 128; i++) {
        uint32_t code = 0;
        for (uint32_t k = 0; k < 7; k++)
            code += turbo3_split_cuts[k] <= rotated[i];
        energy += turbo3_split_levels[code] * turbo3_split_levels[code];
        ek_put_bits(blocks[i / 32].low, 2 * (i % 32), 2, code % 4);
        ek_put_bits(blocks[i / 32].high, i % 32, 1, code / 4);
    }
    const ek_f16 d = ek_f32_to_f16(norm / sqrtf(energy)); /* keeps the norm */
    for (uint32_t k = 0; k < 4; k++)
        blocks[k].d = d;
}

EK_FORMAT(turbo3_split, .values = 32, .decode = turbo3_split_decode, .encode = turbo3_split_encode,
          .encode_blocks = 4, .basis = ROTATION128);

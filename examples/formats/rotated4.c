/* rotated4: a randomised rotation of 64 values, then evenly spaced 4-bit codes. 4.25 bits per value.
 *
 * The rotation spreads an outlier over its block, and the stored values look normal. So the step can come
 * from their root mean square, and not their peak. Only `.basis` mentions the rotation: decode and encode
 * both work on rotated values. */
#include <ek.h>

enum { VALUES = 64 };

typedef struct {
    ek_f16 step;
    uint8_t codes[VALUES / 2];
} rotated4;

/* Arbitrary, but fixed. Without them, the transform would gather a block's mean into one stored value. */
static const int8_t signs[VALUES] = {1,  -1, -1, 1,  1,  1,  -1, 1,  -1, -1, 1,  -1, 1,  1,  1,  -1,
                                     -1, 1,  -1, -1, -1, 1,  1,  -1, 1,  -1, 1,  1,  -1, -1, -1, -1,
                                     1,  1,  -1, 1,  -1, 1,  1,  1,  1,  -1, -1, -1, 1,  -1, 1,  -1,
                                     -1, 1,  1,  -1, -1, -1, 1,  1,  -1, 1,  -1, 1,  1,  -1, -1, 1};

/* The step of the 16 evenly spaced levels that best fit a standard normal distribution (Max, 1960). */
static const float normal_step = 0.3352f;

static float decode(const rotated4 *block, uint32_t i) {
    return ek_f16_to_f32(block->step) * ((float)ek_bits(block->codes, 4 * i, 4) - 7.5f);
}

static void encode(const float *y, rotated4 *block) {
    float squares = 0.0f;
    for (uint32_t i = 0; i < VALUES; i++)
        squares += y[i] * y[i];
    block->step = ek_f32_to_f16(normal_step * sqrtf(squares / VALUES));
    const float step = ek_f16_to_f32(block->step); /* rounded, as decode will see it */
    if (step == 0.0f) return;
    for (uint32_t i = 0; i < VALUES; i++) {
        const float bin = fminf(fmaxf(y[i] / step + 8.0f, 0.0f), 15.0f); /* the tails go to the end bins */
        ek_put_bits(block->codes, 4 * i, 4, (uint32_t)bin);
    }
}

EK_FORMAT(rotated4, .values = VALUES, .decode = decode, .encode_stored = encode,
          .basis = {EK_DIAGONAL(signs), EK_HADAMARD(VALUES)});

/* my_format: evenly spaced levels, and one scale for each block.
 *
 * This is ordinary C. Say what the bytes mean, and ekgen writes the loads, look-ups and kernels. */
#include <ek.h>

enum { VALUES = 32, BITS = 4 }; /* in a block; in a value's code */

/* One block, as it lies in memory. Its type's name is the format's, and it may have no implicit padding.
 * There are also ek_bf16, ek_e4m3, ek_e5m2, ek_e8m0, float and the integers. */
typedef struct {
    ek_f16 scale;
    uint8_t codes[VALUES * BITS / 8];
} my_format;

/* The levels run from -HALF_RANGE to HALF_RANGE, one apart. */
#define HALF_RANGE (((1 << BITS) - 1) / 2.0f)

/* Gives value i of a block, whatever its bytes. Any arithmetic on i is free. Kernels are fastest when the
 * result is scale * level(code), with or without an offset; a level may come from a `static const` table. */
static float my_format_decode(const my_format *block, uint32_t i) {
    const uint32_t code = ek_bits(block->codes, BITS * i, BITS);
    return ek_f16_to_f32(block->scale) * ((float)code - HALF_RANGE);
}

/* Fills a block, which arrives zeroed. Devices run it too, and have no double: write 0.5f and sqrtf. */
static void my_format_encode(const float *x, my_format *block) {
    float peak = 0.0f;
    for (uint32_t i = 0; i < VALUES; i++)
        peak = fmaxf(peak, fabsf(x[i]));
    if (peak == 0.0f) return;
    const float scale = peak / HALF_RANGE;
    block->scale = ek_f32_to_f16(scale);
    for (uint32_t i = 0; i < VALUES; i++)
        ek_put_bits(block->codes, BITS * i, BITS, (uint32_t)roundf(x[i] / scale + HALF_RANGE));
}

/* To rotate each block before it is encoded, add `.basis = {EK_HADAMARD(VALUES)}` and change `.encode` to
 * `.encode_stored`. docs/formats.md has the other steps, and codebooks that arrive at run time. */
EK_FORMAT(my_format, .values = VALUES, .decode = my_format_decode, .encode = my_format_encode);

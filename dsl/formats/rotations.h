/* The randomised Hadamard rotations that the TurboQuant formats share. */
#ifndef EK_FORMATS_ROTATIONS_H
#define EK_FORMATS_ROTATIONS_H

#include "formats/codec.h"

static const float rotation32_signs[32] = {
    1,  -1, 1, 1,  -1, 1,  -1, -1, 1, 1,  -1, 1,  -1, -1, 1,  -1,
    -1, 1,  1, -1, 1,  -1, -1, 1,  1, -1, 1,  -1, -1, 1,  -1, 1,
};

static const float rotation128_signs_before[128] = {
    -1, 1,  1,  -1, -1, 1,  -1, 1, -1, -1, 1,  1, 1,  1,  1,  1,  1,  -1, 1,  -1, 1,  -1, -1, 1,  1,  1,
    -1, 1,  1,  -1, -1, -1, -1, 1, 1,  -1, 1,  1, -1, 1,  -1, 1,  1,  -1, -1, 1,  -1, 1,  1,  1,  1,  -1,
    -1, -1, -1, -1, 1,  -1, 1,  1, 1,  1,  -1, 1, -1, -1, 1,  -1, -1, -1, 1,  -1, -1, -1, 1,  -1, -1, -1,
    1,  1,  1,  -1, -1, 1,  1,  1, -1, -1, 1,  1, -1, 1,  1,  -1, 1,  -1, -1, 1,  1,  -1, 1,  -1, 1,  -1,
    1,  1,  1,  1,  -1, 1,  -1, 1, 1,  -1, 1,  1, -1, -1, -1, -1, -1, 1,  1,  -1, 1,  1,  -1, 1,
};

static const float rotation128_signs_after[128] = {
    1,  1,  1,  1, -1, 1,  1,  -1, 1,  -1, -1, -1, 1,  -1, -1, -1, 1,  1,  -1, -1, 1,  -1, 1,  -1, 1,  -1,
    -1, 1,  -1, 1, 1,  1,  1,  1,  -1, -1, -1, 1,  -1, -1, -1, -1, -1, -1, 1,  1,  1,  -1, 1,  -1, 1,  1,
    1,  -1, -1, 1, -1, -1, -1, -1, -1, -1, 1,  1,  1,  -1, 1,  -1, -1, -1, -1, 1,  -1, 1,  -1, 1,  -1, -1,
    1,  1,  -1, 1, -1, 1,  1,  -1, 1,  -1, -1, -1, -1, 1,  -1, -1, 1,  -1, 1,  -1, 1,  1,  1,  -1, -1, 1,
    -1, 1,  -1, 1, 1,  -1, -1, 1,  -1, 1,  -1, 1,  1,  -1, 1,  -1, 1,  -1, -1, -1, -1, -1, 1,  -1,
};

/* Each is a format's .basis. */
#define ROTATION32 {EK_DIAGONAL(rotation32_signs), EK_HADAMARD(32)}
#define ROTATION128                                                                                          \
    {EK_DIAGONAL(rotation128_signs_before), EK_HADAMARD(128), EK_DIAGONAL(rotation128_signs_after)}

#define ROTATION128_GAIN 0.08838834764831845f /* 1 / sqrt(128) */

/* Brings x to length 1, applies ROTATION128, and returns x's norm. Scaling after the rotation would round
 * differently, which is why encoders that use this take natural values. */
static inline float rotation128_of_unit(const float *x, float *rotated) {
    const float norm = sqrtf(codec_sum_of_squares(x, 128)), gain = codec_unit_gain(norm);
    for (uint32_t i = 0; i < 128; i++)
        rotated[i] = x[i] * gain * rotation128_signs_before[i];
    codec_butterflies(rotated, 128);
    for (uint32_t i = 0; i < 128; i++)
        rotated[i] = rotated[i] * ROTATION128_GAIN * rotation128_signs_after[i];
    return norm;
}

/* The same by a workgroup, into shared memory. A barrier must follow. */
static inline float rotation128_of_unit_together(const float *x, float *rotated) {
    const float norm = sqrtf(codec_sum_of_squares(x, 128)), gain = codec_unit_gain(norm);
    CODEC_EACH(i, 128) rotated[i] = x[i] * gain * rotation128_signs_before[i];
    codec_butterflies_together(rotated, 128);
    CODEC_EACH(i, 128) rotated[i] = rotated[i] * ROTATION128_GAIN * rotation128_signs_after[i];
    return norm;
}

#endif

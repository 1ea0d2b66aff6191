/* What the IQ formats share. Their codes pick points of a grid: vectors of 4 or 8 values, each one of a few
 * levels. A table holds a point as its levels' numbers, the first value in the lowest bits. */
#ifndef EK_FORMATS_GRIDS_H
#define EK_FORMATS_GRIDS_H

#include <ek.h>

/* Value i of a point of an iq2 grid: 8, 25 or 43. */
static inline float grid_iq2_level(uint32_t point, uint32_t i) {
    const uint32_t level = point >> 2 * (i % 8) & 3;
    return (float)(8 + 17 * level + (level >> 1));
}

/* The number of value i's level, in a point of an iq3 grid. */
static inline uint32_t grid_iq3_level(uint32_t point, uint32_t i) {
    return point >> 3 * (i % 4) & 7;
}

static inline float grid_signed(float magnitude, uint32_t negative) {
    return negative ? -magnitude : magnitude;
}

/* Sign i of eight, of which seven are stored. The last makes the number of negative values even. */
static inline uint32_t grid_even_sign(uint32_t seven, uint32_t i) {
    return (seven | ek_count_ones(seven) << 7) >> i % 8 & 1;
}

/* A 4-bit sub-scale stands for the middle of its step. */
static inline float grid_scale(ek_f16 d, uint32_t step, float unit) {
    return ek_f16_to_f32(d) * (0.5f + (float)step) * unit;
}

#endif

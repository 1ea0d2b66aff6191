/* Sums across the lanes of a team, by shuffles. */
#ifndef EK_TILE_REDUCE_LANES_H
#define EK_TILE_REDUCE_LANES_H

#include "tile/common.h"

/* Two sums for one shuffle. Of two lanes that differ in `bit`, the lower gets the sum of their `first`
 * values, and the upper the sum of their `second` values. */
static inline float sum_and_share(float first, float second, uint32_t bit) {
    const bool upper = ek_lane() & bit;
    return (upper ? second : first) + ek_shuffle_xor_f32(upper ? first : second, bit);
}

/* A reduce-scatter: adds up each of `count` values, a power of two, over the lanes that differ only in the
 * bits from `first` up to but excluding `end`. At each bit a lane keeps half of its values, the odd ones if
 * its bit is set, until one is left. */
static inline void sum_across_lanes(float *x, uint32_t count, uint32_t first, uint32_t end) {
    EK_UNROLL for (uint32_t bit = first; bit < end; bit *= 2) {
        if (count == 1) x[0] += ek_shuffle_xor_f32(x[0], bit);
        EK_UNROLL for (uint32_t i = 0; i < count / 2; i++) {
            x[i] = sum_and_share(x[2 * i], x[2 * i + 1], bit);
        }
        count = max_u32(count / 2, 1);
    }
}

#endif

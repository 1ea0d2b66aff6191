/* The orthonormal Walsh-Hadamard transform of a size that is known only when the pipeline is created. Engines
 * apply it around a quantised cache. For a format's own, see basis.h. */
#ifndef EK_TILE_TRANSFORM_HADAMARD_H
#define EK_TILE_TRANSFORM_HADAMARD_H

#include "tile/plan.h"

/* Transforms each `size` of `count` values in shared memory, which all lanes must already see. It ends with a
 * barrier, unless `size` is at most 1. Each pass does two rounds of butterflies where two are left. */
static inline void hadamard_in_place(float *values, uint32_t count, uint32_t size) {
    for (uint32_t distance = 1; distance < size; distance *= 4) {
        const bool twice = 2 * distance < size;
        for (uint32_t k = ek_local_id(); k < (twice ? count / 4 : count / 2); k += ek_local_size()) {
            const uint32_t within = k & (distance - 1);
            float *x = values + ((k - within) * (twice ? 4 : 2) + within);
            const float sum = x[0] + x[distance], difference = x[0] - x[distance];
            if (!twice) {
                x[0] = sum * (float)M_SQRT1_2;
                x[distance] = difference * (float)M_SQRT1_2;
                continue;
            }
            const float next_sum = x[2 * distance] + x[3 * distance],
                        next_difference = x[2 * distance] - x[3 * distance];
            x[0] = 0.5f * (sum + next_sum);
            x[distance] = 0.5f * (difference + next_difference);
            x[2 * distance] = 0.5f * (sum - next_sum);
            x[3 * distance] = 0.5f * (difference - next_difference);
        }
        ek_barrier();
    }
}

/* Checks an optional size, which must divide `length`. */
static inline uint32_t plan_hadamard(const char *name, ek_int size, ek_int length) {
    size = ek_or_default(size, 1);
    ek_require(size > 0 && 1024 % size == 0 && length % size == 0,
               "{} is {}; it must be a power of two that divides {}", name, size, length);
    return (uint32_t)size;
}

#endif

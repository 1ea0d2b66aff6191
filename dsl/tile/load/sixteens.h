/* A CPU's vectors of sixteen, and their loads and stores at the end of an array. */
#ifndef EK_TILE_LOAD_SIXTEENS_H
#define EK_TILE_LOAD_SIXTEENS_H

#include "tile/target.h"

enum { WIDE = 16 };

/* Whether such a vector is one register, of which there are then 32. The option lets any processor check
 * those schedules. */
static inline bool sixteens_are_registers(void) {
    return ek_option("whole_sixteens", 0) || ek_target(EK_VECTORS_OF_16) >= 32;
}

static inline ek_u32x16 splat_u32x16(uint32_t x) {
    return (ek_u32x16){x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x};
}

static inline ek_f32x16 splat_f32x16(float x) {
    return (ek_f32x16){x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x};
}

static inline float sum_of_elements(ek_f32x16 x) {
    float sum = EMPTY_SUM;
    EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
        sum += x[i];
    }
    return sum;
}

/* These touch only the first `count` floats. The other elements are loaded as 0. */
static inline ek_f32x16 load_some(const float *from, uint32_t count) {
    if (count >= WIDE) return *(const ek_f32x16 *)from;
    ek_f32x16 some[1] = {{0}};
    for (uint32_t i = 0; i < count; i++)
        ((float *)some)[i] = from[i];
    return some[0];
}

static inline void store_some(float *to, uint32_t count, ek_f32x16 x) {
    if (count >= WIDE) {
        *(ek_f32x16 *)to = x;
        return;
    }
    const ek_f32x16 some[1] = {x};
    for (uint32_t i = 0; i < count; i++)
        to[i] = ((const float *)some)[i];
}

#endif

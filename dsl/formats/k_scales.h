/* What q4_K and q5_K share: twelve bytes with a 6-bit scale and a 6-bit minimum for each of 8 groups, and
 * the order of their nibbles. */
#ifndef EK_FORMATS_K_SCALES_H
#define EK_FORMATS_K_SCALES_H

#include "formats/fit.h"

enum { K_SCALE, K_MINIMUM };

/* Groups 0 to 3 have their scales in bytes 0 to 3 and their minima in bytes 4 to 7. The spare top bits of
 * those bytes, above a nibble of bytes 8 to 11, serve groups 4 to 7. */
static inline float k_factor(const uint8_t *scales, uint32_t group, uint32_t which) {
    const uint32_t own = scales[4 * which + group % 4];
    const uint32_t nibble = ek_bits(scales, 8 * (8 + group % 4) + 4 * which, 4);
    return (float)(group < 4 ? own & 63 : nibble | (own >> 6) << 4);
}

static inline void k_put_factors(uint8_t *scales, const fitted_block *fit) {
    for (uint32_t i = 0; i < 16; i++) {
        const uint32_t group = i % 8, which = i / 8, own = 8 * (4 * which + group % 4);
        const uint32_t factor = (uint32_t)(which == K_SCALE ? fit->scales[group] : fit->minima[group]);
        if (group < 4) {
            ek_put_bits(scales, own, 6, factor);
        } else {
            ek_put_bits(scales, own + 6, 2, factor / 16);
            ek_put_bits(scales, 8 * (8 + group % 4) + 4 * which, 4, factor % 16);
        }
    }
}

/* The first of the low four bits of code i. */
static inline uint32_t k_nibble_at(uint32_t i) {
    return 8 * (32 * (i / 64) + i % 32) + 4 * (i / 32 % 2);
}

#endif

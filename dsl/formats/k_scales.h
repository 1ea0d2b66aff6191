/* The twelve bytes in which q4_K and q5_K keep a 6-bit scale and a 6-bit minimum for each of 8 groups. */
#ifndef EK_FORMATS_K_SCALES_H
#define EK_FORMATS_K_SCALES_H

#include <ek.h>

enum { K_SCALE, K_MINIMUM };

/* Groups 0 to 3 have their scales in bytes 0 to 3 and their minima in bytes 4 to 7. The spare top bits of
 * those bytes, above a nibble of bytes 8 to 11, serve groups 4 to 7. */
static inline float k_factor(const uint8_t *scales, uint32_t group, uint32_t which) {
    const uint32_t own = scales[4 * which + group % 4];
    const uint32_t nibble = ek_bits(scales, 8 * (8 + group % 4) + 4 * which, 4);
    return (float)(group < 4 ? own & 63 : nibble | (own >> 6) << 4);
}

#endif

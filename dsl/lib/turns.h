/* Angles that are whole fractions of a turn, and the window that is made from them. */
#ifndef EK_LIB_TURNS_H
#define EK_LIB_TURNS_H

#include "lib/common.h"

/* Of a transform or a window: a binary32 counts this far. */
enum { ISTFT_LONGEST = 1 << 24 };

/* The cosine and sine of `part` / `whole` of a turn, for part < whole. Whole quarter turns come off in
 * integers, so a result near zero keeps its precision: the first and last samples are divided by one. */
static inline ek_f32x2 istft_turn(uint32_t part, uint32_t whole) {
    const uint32_t quarters = (4 * part + whole / 2) / whole;
    const float angle = 1.57079632679489662f * ((float)(int32_t)(4 * part - quarters * whole) / (float)whole);
    const float cosine = cosf(angle), sine = sinf(angle), sign = quarters & 2 ? -1.0f : 1.0f;
    return (ek_f32x2){sign * (quarters & 1 ? -sine : cosine), sign * (quarters & 1 ? cosine : sine)};
}

static inline float istft_hann(uint32_t k, uint32_t length) {
    const ek_f32x2 half_angle = istft_turn(k, 2 * length);
    return half_angle[1] * half_angle[1];
}

#endif

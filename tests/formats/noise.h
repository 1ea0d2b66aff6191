/* Test data that is the same on every machine. */
#ifndef TESTS_FORMATS_NOISE_H
#define TESTS_FORMATS_NOISE_H

#include <stdint.h>

/* The top 16 bits of a linear congruential generator. */
static inline uint32_t noise_next(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return *state >> 16;
}

/* Close to standard normal: the sum of twelve uniform numbers, which binary32 holds exactly. */
static inline float noise_normal(uint32_t *state) {
    uint32_t sum = 0;
    for (int i = 0; i < 12; i++)
        sum += noise_next(state);
    return (float)sum * 0x1p-16f - 6.0f;
}

#endif

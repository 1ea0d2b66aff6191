/* Arithmetic that the built-in formats share. The order of its operations decides the stored bytes. */
#ifndef EK_FORMATS_CODEC_H
#define EK_FORMATS_CODEC_H

#include <ek.h>

/* ggml keeps codes 0 to 15 of a block in the low nibbles of 16 bytes, and 16 to 31 in the high ones.
 * This is the first bit of code i. */
static inline uint32_t codec_nibble_at(uint32_t i) {
    return 8 * (i % 16) + 4 * (i / 16);
}

/* ggml keeps 2-bit codes in 32 bytes for each 128, where a byte holds codes that are 32 apart. This is the
 * first bit of code i. */
static inline uint32_t codec_crumb_at(uint32_t i) {
    return 8 * (32 * (i / 128) + i % 32) + 2 * (i / 32 % 4);
}

static inline float codec_reciprocal(float x) {
    return x != 0.0f ? 1.0f / x : 0.0f;
}

/* The first value of greatest magnitude, with its sign. */
static inline float codec_peak(const float *x, uint32_t n) {
    float peak = 0.0f;
    for (uint32_t i = 0; i < n; i++)
        if (fabsf(x[i]) > fabsf(peak)) peak = x[i];
    return peak;
}

typedef struct {
    float low, high;
} codec_range;

static inline codec_range codec_range_of(const float *x, uint32_t n) {
    codec_range range = {x[0], x[0]};
    for (uint32_t i = 1; i < n; i++) {
        if (x[i] < range.low) range.low = x[i];
        if (x[i] > range.high) range.high = x[i];
    }
    return range;
}

static inline float codec_sum_of_squares(const float *x, uint32_t n) {
    float sum = 0.0f;
    for (uint32_t i = 0; i < n; i++)
        sum += x[i] * x[i];
    return sum;
}

/* What brings a vector of this norm to length 1. A tiny vector counts as zero. */
static inline float codec_unit_gain(float norm) {
    return norm > 1e-10f ? 1.0f / norm : 0.0f;
}

/* The integer part of a non-negative x, up to `highest`. */
static inline uint32_t codec_truncate(float x, uint32_t highest) {
    const uint32_t code = (uint32_t)(int32_t)x;
    return code < highest ? code : highest;
}

typedef enum { CODEC_TIES_DOWN, CODEC_TIES_UP } codec_ties;

/* The index of the level nearest to x, among n ascending ones. */
static inline uint32_t codec_nearest(const float *levels, uint32_t n, float x, codec_ties ties) {
    uint32_t index = 0;
    for (uint32_t k = 0; k + 1 < n; k++) {
        const float below = x - levels[k], above = levels[k + 1] - x;
        index += ties == CODEC_TIES_UP ? above <= below : above < below;
    }
    return index;
}

/* SplitMix64's next 53 bits. */
static inline uint64_t codec_random_bits(uint64_t *state) {
    *state += 0x9E3779B97F4A7C15u;
    const uint64_t a = (*state ^ *state >> 30) * 0xBF58476D1CE4E5B9u, b = (a ^ a >> 27) * 0x94D049BB133111EBu;
    return (b ^ b >> 31) >> 11;
}

/* Two standard normal numbers from two uniform ones, by Box and Muller's method. */
static inline void codec_normal_pair(double u, double v, float *pair) {
    const double radius = sqrt(-2.0 * log(u)), angle = 6.283185307179586 * v;
    pair[0] = (float)(radius * cos(angle));
    pair[1] = (float)(radius * sin(angle));
}

/* A loop whose trips a workgroup's lanes share. */
#define CODEC_EACH(i, count) for (uint32_t i = ek_local_id(); i < (count); i += ek_local_size())

static inline void codec_butterfly(float *x, uint32_t distance, uint32_t pair) {
    const uint32_t i = 2 * pair - (pair & (distance - 1));
    const float a = x[i], b = x[i + distance];
    x[i] = a + b;
    x[i + distance] = a - b;
}

/* The Walsh-Hadamard transform of n values, in place and not normalised. */
static inline void codec_butterflies(float *x, uint32_t n) {
    for (uint32_t distance = 1; distance < n; distance *= 2) {
        for (uint32_t pair = 0; pair < n / 2; pair++) {
            codec_butterfly(x, distance, pair);
        }
    }
}

/* The same by a workgroup, on shared memory, between barriers of its own. */
static inline void codec_butterflies_together(float *x, uint32_t n) {
    EK_UNROLL for (uint32_t distance = 1; distance < n; distance *= 2) {
        ek_barrier();
        CODEC_EACH(pair, n / 2) codec_butterfly(x, distance, pair);
    }
    ek_barrier();
}

#endif

/* Turns random words into inputs that favour corner cases. */
#ifndef INPUTS_H
#define INPUTS_H

#include <ek.h>

/* Expands NAME before EK_CASES pastes it. */
#define CASES(name, ...) EK_CASES(name, __VA_ARGS__)

/* For what ekgen defines and C leaves open: the expression, and standard C for its meaning. */
#ifdef EK_COMPILER
#define DEFINED_AS(expression, meaning) (expression)
#else
#define DEFINED_AS(expression, meaning) (meaning)
#endif

static inline uint32_t awkward_word(uint32_t random) {
    static const uint32_t corners[16] = {0,          1,          2,          7,         31,     32,
                                         33,         0x80,       0xff,       0x8000,    0xffff, 0x7fffffff,
                                         0x80000000, 0x80000001, 0xfffffff9, 0xffffffff};
    return random & 0x100 ? random : corners[random >> 28];
}

/* A multiple of 1/4 from -32 to 32. Sums and products of a few of these are exact, fused or not. */
static inline float small_float(uint32_t random) {
    return (float)((int32_t)(random >> 24) - 128) * 0.25f;
}

/* Any float at all, but often a corner, or of moderate size. */
static inline float awkward_float(uint32_t random) {
    static const uint32_t corners[16] = {
        0,          1,          0x007fffff, 0x00800000, 0x33000000, 0x3effffff, 0x3f000000, 0x3f800000,
        0x3fc00000, 0x40200000, 0x477ff000, 0x4f000000, 0x4f800000, 0x7f7fffff, 0x7f800000, 0x7fc00000};
    const uint32_t kind = random * 0x9e3779b9u >> 30, corner = corners[random & 15] | (random & 0x80000000);
    return ek_bits_to_f32(kind == 0 ? corner : kind == 1 ? random : (random & 0x87ffffff) + (119u << 23));
}

/* A float's bits, with one pattern for every NaN. */
static inline uint32_t exact_bits(float x) {
    const uint32_t bits = ek_f32_to_bits(x);
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : bits;
}

/* The same, with one pattern for zeros and subnormals too, which a device may flush. */
static inline uint32_t value_bits(float x) {
    return ek_f32_to_bits(x) & 0x7f800000 ? exact_bits(x) : 0;
}

#endif

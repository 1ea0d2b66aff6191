/* Integer and float helpers for kernels, and for values that are known at generation. */
#ifndef EK_TILE_COMMON_H
#define EK_TILE_COMMON_H

#include <ek_experimental.h>
#include <float.h>

/* The bytes in one row of shared memory's banks. If a table's entry is replicated to this size, every lane
 * reads its own bank, and there are no conflicts. */
enum { BANKS_BYTES = 128 };

/* The elements of an ek_f32x4. */
enum { QUAD = 4 };

static inline uint32_t min_u32(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

static inline uint32_t max_u32(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

/* a + b must not wrap. */
static inline uint32_t ceil_div_u32(uint32_t a, uint32_t b) {
    return (a + b - 1) / b;
}

static inline uint32_t round_up_u32(uint32_t a, uint32_t unit) {
    return ceil_div_u32(a, unit) * unit;
}

/* The base-2 logarithm, rounded down. `a` must not be 0. */
static inline uint32_t log2_u32(uint32_t a) {
    return 31 - ek_leading_zeros(a);
}

static inline uint32_t power_of_two_at_least(uint32_t a) {
    return a <= 1 ? 1 : 2u << log2_u32(a - 1);
}

static inline ek_f32x4 splat_f32x4(float x) {
    return (ek_f32x4){x, x, x, x};
}

/* An approximate square root, for error estimates. It takes a third of the time of sqrtf, and is at least
 * 2^-63. */
static inline float rough_sqrt(float x) {
    return ek_native_exp2(0.5f * ek_native_log2(fmaxf(x, FLT_MIN)));
}

/* Adding to this changes nothing, whatever the sign of a zero, so a sum that starts from it costs no
 * addition. */
#define EMPTY_SUM (-0.0f)

/* The arguments must be known at generation. */
static inline uint32_t greatest_common_divisor(uint32_t a, uint32_t b) {
    EK_UNROLL while (b != 0) {
        const uint32_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

static inline uint32_t least_common_multiple(uint32_t a, uint32_t b) {
    return a / greatest_common_divisor(a, b) * b;
}

/* This workgroup's index in a grid from folded_grid. It may lie past the count that the plan asked for. */
static inline uint32_t folded_group_id(void) {
    return ek_group_id(1) * ek_group_count(0) + ek_group_id(0);
}

static inline uint32_t low_mask(uint32_t bits) {
    return bits < 32 ? (1u << bits) - 1 : ~0u;
}

/* Lets the next kernel start early, and waits for the results of the one before. This only saves time between
 * launches, but a kernel that calls it must do so before it touches any buffer. */
static inline void follow_previous_launch(void) {
    ek_allow_next_launch();
    ek_await_previous_launch();
}

#endif

/* Small helpers that the operators' kernels and plans share. */
#ifndef EK_LIB_COMMON_H
#define EK_LIB_COMMON_H

#include <ek_experimental.h>
#include <float.h>

/* One row of shared memory's banks. A table entry repeated to this size gives every lane a bank of its own.
 */
enum { BANKS_BYTES = 128 };

/* ---- In kernels, and on values known at generation */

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

/* Of a number that is not 0, rounded down. */
static inline uint32_t log2_u32(uint32_t a) {
    return 31 - ek_leading_zeros(a);
}

static inline uint32_t power_of_two_at_least(uint32_t a) {
    return a <= 1 ? 1 : 2u << log2_u32(a - 1);
}

static inline ek_f32x4 splat_f32x4(float x) {
    return (ek_f32x4){x, x, x, x};
}

/* For estimates: it takes a third of the time of sqrtf, and is never less than 2^-63. */
static inline float rough_sqrt(float x) {
    return ek_native_exp2(0.5f * ek_native_log2(fmaxf(x, FLT_MIN)));
}

/* Adding to this changes nothing, whatever the sign of a zero, so a sum that starts from it costs no
 * addition. */
#define EMPTY_SUM (-0.0f)

/* Only on values known at generation. */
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

/* ---- In plans */

static inline ek_int min_int(ek_int a, ek_int b) {
    return a < b ? a : b;
}

static inline ek_int max_int(ek_int a, ek_int b) {
    return a > b ? a : b;
}

static inline ek_int ceil_div(ek_int a, ek_int b) {
    return (a + b - 1) / b;
}

/* The bytes from the start of the first of `count` items to the end of the last. */
static inline ek_int strided_extent(ek_int count, ek_int stride, ek_int item_bytes) {
    return count > 0 && item_bytes > 0 ? (count - 1) * stride + item_bytes : 0;
}

/* A stride as a kernel's argument. One that is never stepped along may be of any size. */
static inline uint32_t kernel_stride(ek_int count, ek_int stride) {
    return (uint32_t)(count > 1 ? stride : 0);
}

/* At least `groups` workgroups, spread over two axes where one cannot hold them. */
static inline void folded_grid(ek_int groups) {
    const ek_int lines = max_int(1, ceil_div(groups, ek_device(EK_MAX_GROUPS_X)));
    ek_grid(ceil_div(groups, lines), lines, 1);
}

/* The messages name the argument, so these are macros. */
#define REQUIRE_AT_LEAST(count, least)                                                                       \
    ek_require((count) >= (least), #count " is {}; it must be at least {}", count, least)
#define REQUIRE_MULTIPLE(value, unit)                                                                        \
    ek_require((value) >= 0 && (value) % (unit) == 0,                                                        \
               #value " is {}; it must be a multiple of {}, and not negative", value, unit)

/* A parameter struct's alignment divides its size, and kernels have no scalar wider than 4 bytes. */
static inline uint32_t params_alignment(const ek_format *format) {
    return greatest_common_divisor(format->params_bytes, 4);
}

/* Declares the buffer that holds `count` sets of a format's parameters. Formats without any ignore it. */
static inline void plan_params(const ek_format *format, const void *params, ek_int count, ek_int stride) {
    if (format->params_bytes == 0) {
        (void)ek_given(params);
        return;
    }
    if (format->defaults) ek_default_params(params, format);
    ek_alignment(params, params_alignment(format));
    ek_extent(params, strided_extent(count, stride, format->params_bytes));
}

#endif

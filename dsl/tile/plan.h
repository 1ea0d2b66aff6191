/* Helpers for plans: 64-bit arithmetic, checks of arguments, and the sizes of grids and workgroups. */
#ifndef EK_TILE_PLAN_H
#define EK_TILE_PLAN_H

#include "tile/target.h"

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

/* Narrows a stride for a kernel. With at most one item the stride is never used, so it may be of any size. */
static inline uint32_t kernel_stride(ek_int count, ek_int stride) {
    return (uint32_t)(count > 1 ? stride : 0);
}

/* Sets a grid of at least `groups` workgroups, spread over two axes where one cannot hold them. */
static inline void folded_grid(ek_int groups) {
    const ek_int lines = max_int(1, ceil_div(groups, ek_device(EK_MAX_GROUPS_X)));
    ek_grid(ceil_div(groups, lines), lines, 1);
}

/* These are macros so that their messages can name the argument. */
#define REQUIRE_AT_LEAST(count, least)                                                                       \
    ek_require((count) >= (least), #count " is {}; it must be at least {}", count, least)
#define REQUIRE_MULTIPLE(value, unit)                                                                        \
    ek_require((value) >= 0 && (value) % (unit) == 0,                                                        \
               #value " is {}; it must be a multiple of {}, and not negative", value, unit)

/* Declares a buffer that the caller, or a calling plan, may leave out. */
static inline void optional_extent(const void *buffer, ek_int bytes) {
    if (ek_given(buffer)) ek_extent(buffer, bytes);
}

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

static inline ek_int plan_stride(const char *buffer, const char *name, ek_int stride, ek_int unit) {
    ek_require(stride >= 0 && stride % unit == 0,
               "{}_{}_stride is {}; it must be a multiple of {}, and not negative", buffer, name, stride,
               unit);
    return stride;
}

/* As many of `wanted` teams as the device has room for, in whole subgroups. */
static inline ek_int plan_teams(ek_int wanted, ek_int common_bytes, ek_int team_bytes) {
    if (!ek_target(EK_SUBGROUPS)) return 1;
    const ek_int by_memory = (ek_device(EK_MAX_SHARED) - common_bytes) / team_bytes;
    const ek_int by_lanes =
        min_int(ek_device(EK_MAX_LANES), ek_target(EK_LANE_LIMIT)) / ek_target(EK_TEAM_WIDTH);
    const ek_int together = max_int(1, ek_device(EK_SUBGROUP_LANES) / ek_target(EK_TEAM_WIDTH));
    /* GCN's compute units have all of a lane's 256 registers for only four subgroups of 64. */
    const ek_int usual =
        ek_device(EK_SUBGROUP_LANES) >= 64 ? min_int(wanted, 256 / ek_target(EK_TEAM_WIDTH)) : wanted;
    return max_int(1, min_int(ek_tunable("teams", usual), min_int(by_memory, by_lanes)) / together) *
           together;
}

#endif

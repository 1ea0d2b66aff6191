/* Sums and maxima over a whole workgroup, and the norm of a row. All lanes call these together, and all get
 * the result. */
#ifndef EK_TILE_REDUCE_WORKGROUP_H
#define EK_TILE_REDUCE_WORKGROUP_H

#include "tile/load/sixteens.h"
#include "tile/plan.h"

enum {
    ROW_GROUP_LANES = 128,
    PREFETCH_FLOATS = 16,
    ROW_LOADS_AT_ONCE = 8, /* a row has few lanes, so each keeps several loads in flight */
    ROW_PART_VALUES = 512, /* a lone lane sums a row in parts, as one long sum would lose its small terms */
};

/* The lanes of a workgroup that takes one row. */
static inline uint32_t row_group_lanes(void) {
    const uint32_t width = min_u32(ek_target(EK_TEAM_WIDTH), ROW_GROUP_LANES);
    return ek_target(EK_SERIAL_LANES) ? 1 : workgroup_teams(ROW_GROUP_LANES / width) * width;
}

/* Declares a workgroup that takes one row. On a CPU it has one lane, so add a long row up with row_total. */
static inline void row_workgroup(void) {
    const uint32_t width = min_u32(ek_target(EK_TEAM_WIDTH), row_group_lanes());
    ek_workgroup_of_teams(row_group_lanes() / width, width);
}

static inline float workgroup_reduce(float x, bool maximum) {
    EK_SHARED float parts[ek_team_count()];
    x = maximum ? ek_team_max_f32(x) : ek_team_sum_f32(x);
    if (ek_lane() == 0) parts[ek_team_id()] = x;
    ek_barrier();
    x = parts[0];
    for (uint32_t team = 1; team < ek_team_count(); team++)
        x = maximum ? fmaxf(x, parts[team]) : x + parts[team];
    ek_barrier(); /* the next call uses the same memory */
    return x;
}

static inline float workgroup_sum(float x) {
    return workgroup_reduce(x, false);
}

static inline float workgroup_max(float x) {
    return workgroup_reduce(x, true);
}

/* Asks for a row that the workgroup will need later, such as a norm's weights. */
static inline void row_prefetch(const float *row, uint32_t length) {
    for (uint32_t at = ek_local_id() * PREFETCH_FLOATS; target_copies_async() && at < length;
         at += ek_local_size() * PREFETCH_FLOATS)
        ek_prefetch(row + at);
}

/* row_total on a CPU. */
static inline float lone_row_total(const float *row, uint32_t length, float unit, float centre,
                                   bool squares) {
    const uint32_t whole = length - length % WIDE;
    ek_f32x16 earlier = {0};
    for (uint32_t first = 0; first < whole; first += ROW_PART_VALUES) {
        ek_f32x16 sums = {0};
        for (uint32_t at = first; at < min_u32(first + ROW_PART_VALUES, whole); at += WIDE) {
            const ek_f32x16 x = *(const ek_f32x16 *)(row + at) * unit - centre;
            sums += squares ? x * x : x;
        }
        earlier += sums;
    }
    float sum = 0.0f;
    for (uint32_t at = whole; at < length; at++) {
        const float x = row[at] * unit - centre;
        sum += squares ? x * x : x;
    }
    return sum + sum_of_elements(earlier);
}

/* The sum of (x * unit - centre), or of its square, over a row. With `by_team`, here and below, a team works
 * alone. */
static inline float row_total(const float *row, uint32_t length, float unit, float centre, bool squares,
                              bool by_team) {
    if (ek_target(EK_SERIAL_LANES)) return lone_row_total(row, length, unit, centre, squares);
    const uint32_t lanes = by_team ? ek_team_width() : ek_local_size();
    float sums[ROW_LOADS_AT_ONCE] = {0}, sum = EMPTY_SUM;
    for (uint32_t first = by_team ? ek_lane() : ek_local_id(); first < length;
         first += ROW_LOADS_AT_ONCE * lanes) {
        EK_UNROLL for (uint32_t i = 0; i < ROW_LOADS_AT_ONCE; i++) {
            const uint32_t at = first + i * lanes;
            const float x = row[min_u32(at, length - 1)] * unit - centre;
            sums[i] += at < length ? (squares ? x * x : x) : 0.0f;
        }
    }
    EK_UNROLL for (uint32_t i = 0; i < ROW_LOADS_AT_ONCE; i++) {
        sum += sums[i];
    }
    return by_team ? ek_team_sum_f32(sum) : workgroup_sum(sum);
}

typedef enum {
    EK_RMS,   /* x / sqrt(the mean of x² + epsilon) */
    EK_LAYER, /* the same for x less its mean */
    EK_L2,    /* x / max(sqrt(the sum of x²), epsilon) */
} norm_kind;

/* A normalised value is (x * unit - centre) * factor. The unit is a power of two that keeps squares in range.
 */
typedef struct {
    float unit, centre, factor;
} row_norm;

static inline float normalised(const row_norm *norm, float x) {
    return (x * norm->unit - norm->centre) * norm->factor;
}

/* Here `factor` is the square of the divisor. */
static inline row_norm row_norm_in(norm_kind kind, const float *row, uint32_t length, float epsilon,
                                   float unit, bool by_team) {
    const float centre =
        kind == EK_LAYER ? row_total(row, length, unit, 0.0f, false, by_team) / (float)length : 0.0f;
    const float squares = row_total(row, length, unit, centre, true, by_team);
    /* The bit operation stops a driver from multiplying the two units first, which would overflow. */
    const float once = ek_bits_to_f32(ek_f32_to_bits(epsilon * unit) & 0x7fffffff);
    if (kind == EK_L2) return (row_norm){unit, centre, squares < once * once ? once * once : squares};
    return (row_norm){unit, centre, squares / (float)length + once * unit};
}

/* Bits are compared, since a target may assume that no float is infinite. */
static inline bool square_is_in_range(float square) {
    return ek_f32_to_bits(square) - ek_f32_to_bits(0x1p-80f) <=
           ek_f32_to_bits(0x1p100f) - ek_f32_to_bits(0x1p-80f);
}

/* Where the divisor is 0, so is the factor. */
static inline row_norm row_norm_of(norm_kind kind, const float *row, uint32_t length, float epsilon,
                                   bool by_team) {
    row_norm norm = row_norm_in(kind, row, length, epsilon, 1.0f, by_team);
    if (!square_is_in_range(norm.factor))
        norm = row_norm_in(kind, row, length, epsilon,
                           ek_f32_to_bits(norm.factor) > ek_f32_to_bits(1.0f) ? 0x1p-80f : 0x1p85f, by_team);
    norm.factor = ek_f32_to_bits(norm.factor) == 0 ? 0.0f : 1.0f / sqrtf(norm.factor);
    return norm;
}

/* In a plan: refuses rows that a software driver's loops could not pass over this many times. */
static inline void plan_row_passes(ek_int row_length, ek_int passes) {
    const ek_int trips = min_int(ek_device(EK_MAX_LOOP_TRIPS) / passes, INT32_MAX);
    ek_require(row_length / row_group_lanes() < trips,
               "row_length is {}; this device's limit of {} loop trips allows less than {}", row_length,
               ek_device(EK_MAX_LOOP_TRIPS), trips * row_group_lanes());
}

#endif

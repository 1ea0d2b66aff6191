/* rms_norm: divides each row by its root mean square, and multiplies it by a weight. A workgroup takes a row.
 */
#include "tile/plan.h"

/* A row has few lanes, so each keeps several loads in flight to hide their latency. */
enum { LOADS_AT_ONCE = 8 };

static uint32_t norm_lanes(void) {
    return ek_target(EK_SERIAL_LANES) ? 1 : 128;
}

/* The lane's next values, from `at` on, with zeros past the end. */
static void load_ahead(const float *row, uint32_t length, uint32_t at, float *prefetched) {
    EK_UNROLL for (uint32_t i = 0; i < LOADS_AT_ONCE; i++) {
        const float value = row[min_u32(at + i * norm_lanes(), length - 1)];
        prefetched[i] = at + i * norm_lanes() < length ? value : 0.0f;
    }
}

static uint32_t norm_team_width(void) {
    return min_u32(ek_target(EK_TEAM_WIDTH), norm_lanes());
}

/* The sum of the squares of a row's values, each times `unit`, in every lane. */
static float sum_of_squares(const float *row, uint32_t length, float unit) {
    const uint32_t teams = norm_lanes() / norm_team_width();
    EK_SHARED float team_squares[teams];
    float values[LOADS_AT_ONCE], squares = 0.0f;
    for (uint32_t at = ek_local_id(); at < length; at += LOADS_AT_ONCE * norm_lanes()) {
        load_ahead(row, length, at, values);
        EK_UNROLL for (uint32_t i = 0; i < LOADS_AT_ONCE; i++) {
            squares += (values[i] * unit) * (values[i] * unit);
        }
    }
    squares = ek_team_sum_f32(squares);
    if (ek_lane() == 0) team_squares[ek_team_id()] = squares;
    ek_barrier();
    float total = 0.0f;
    EK_UNROLL for (uint32_t team = 0; team < teams; team++) {
        total += team_squares[team];
    }
    return total;
}

/* The power of two that brings a row into range, given the mean square that it has without one. Bits are
 * compared, since a target may assume that no float is infinite. */
static float unit_for(float square) {
    const uint32_t bits = ek_f32_to_bits(square) & 0x7fffffff;
    return bits > ek_f32_to_bits(0x1p100f) ? 0x1p-80f : bits < ek_f32_to_bits(0x1p-80f) ? 0x1p85f : 1.0f;
}

EK_KERNEL normalise_rows(const float *x, const float *weight, float *y, uint32_t n_rows, uint32_t row_length,
                         float epsilon) {
    ek_workgroup_of_teams(norm_lanes() / norm_team_width(), norm_team_width());
    const uint32_t first = folded_group_id() * row_length,
                   length = folded_group_id() < n_rows ? row_length : 0;
    float square = sum_of_squares(x + first, length, 1.0f) / (float)row_length + epsilon;
    const float unit = unit_for(square);
    if (unit != 1.0f) {
        ek_barrier();
        /* The bit operation stops a driver from multiplying the two units first, which would overflow. */
        const float once = epsilon * unit;
        square = sum_of_squares(x + first, length, unit) / (float)row_length +
                 ek_bits_to_f32(ek_f32_to_bits(once) & 0x7fffffff) * unit;
    }

    const float factor = ek_f32_to_bits(square) == 0 ? 0.0f : 1.0f / sqrtf(square);
    float values[LOADS_AT_ONCE], weights[LOADS_AT_ONCE];
    for (uint32_t at = ek_local_id(); at < length; at += LOADS_AT_ONCE * norm_lanes()) {
        load_ahead(x + first, length, at, values);
        load_ahead(weight, length, at, weights);
        EK_UNROLL for (uint32_t i = 0; i < LOADS_AT_ONCE; i++) {
            if (at + i * norm_lanes() < length)
                y[first + at + i * norm_lanes()] = values[i] * unit * factor * weights[i];
        }
    }
}

EK_OPERATOR rms_norm(const float *x, const float *weight, float *y, ek_int n_rows, ek_int row_length,
                     float epsilon) {
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_AT_LEAST(row_length, 0);
    ek_require(epsilon >= 0.0f, "epsilon must be a number, and not negative");
    ek_require(row_length / norm_lanes() < ek_device(EK_MAX_LOOP_TRIPS) / 4,
               "row_length is too long for this device's limit of {} loop trips",
               ek_device(EK_MAX_LOOP_TRIPS));
    ek_extent(x, 4 * n_rows * row_length);
    ek_extent(weight, 4 * row_length);
    ek_extent(y, 4 * n_rows * row_length);
    folded_grid(row_length > 0 ? n_rows : 0);
    normalise_rows(x, weight, y, (uint32_t)n_rows, (uint32_t)row_length, epsilon);
}

/* Two operators that find a device's ceilings: its rate of arithmetic, and the time of its shortest call. */
#include <tile/plan.h>

enum {
    LANE_SUMS = 64,
    STEP_TERMS = 16, /* that a step adds to each sum, as one matrix instruction does */
    BUSY_LANES = 128,
    WIDE = 8,
};

/* A lane's sums start at 0, 1, 2 and so on, which keeps a compiler from merging them. Each of these functions
 * adds n_steps * STEP_TERMS terms to each, and returns their total. `one` is 1. */

static float add_on_tensor_cores(uint32_t n_steps, float one, float term) {
    const uint32_t a = ek_pack_halves(term, term), b = ek_pack_halves(one, one);
    ek_f32x4 sums[LANE_SUMS / QUAD], total = {0};
    EK_UNROLL for (uint32_t i = 0; i < LANE_SUMS; i++) {
        sums[i / QUAD][i % QUAD] = (float)i;
    }
    for (uint32_t step = 0; step < n_steps; step++) {
        EK_UNROLL for (uint32_t i = 0; i < LANE_SUMS / QUAD; i++) {
            sums[i] = ek_matrix_multiply_add((ek_u32x4){a, a, a, a}, (ek_u32x2){b, b}, sums[i]);
        }
    }
    EK_UNROLL for (uint32_t i = 0; i < LANE_SUMS / QUAD; i++) {
        total += sums[i];
    }
    return total[0] + total[1] + total[2] + total[3];
}

static float add_in_vectors(uint32_t n_steps, float one, float term) {
    const ek_f32x8 zeros = {0}, ones = zeros + one, terms = zeros + term;
    ek_f32x8 sums[LANE_SUMS / WIDE];
    float total = 0.0f;
    EK_UNROLL for (uint32_t i = 0; i < LANE_SUMS / WIDE; i++) {
        sums[i] = (ek_f32x8){0, 1, 2, 3, 4, 5, 6, 7} + (float)(i * WIDE);
    }
    for (uint32_t done = 0; done < n_steps * STEP_TERMS; done++) {
        EK_UNROLL for (uint32_t i = 0; i < LANE_SUMS / WIDE; i++) {
            sums[i] = ek_multiply_add(sums[i], ones, terms);
        }
    }
    EK_UNROLL for (uint32_t i = 0; i < LANE_SUMS; i++) {
        total += sums[i / WIDE][i % WIDE];
    }
    return total;
}

static float add_in_scalars(uint32_t n_steps, float one, float term) {
    float sums[LANE_SUMS], total = 0.0f;
    EK_UNROLL for (uint32_t i = 0; i < LANE_SUMS; i++) {
        sums[i] = (float)i;
    }
    for (uint32_t step = 0; step < n_steps; step++) {
        EK_UNROLL for (uint32_t i = 0; i < STEP_TERMS * LANE_SUMS; i++) {
            sums[i % LANE_SUMS] = sums[i % LANE_SUMS] * one + term;
        }
    }
    EK_UNROLL for (uint32_t i = 0; i < LANE_SUMS; i++) {
        total += sums[i];
    }
    return total;
}

static uint32_t busy_lanes(void) {
    return ek_target(EK_SERIAL_LANES) ? 1 : BUSY_LANES;
}

EK_KERNEL add_terms(EK_CONST ek_precision precision, float *totals, uint32_t n_steps, float one, float term) {
    if (uses_tensor_cores(precision))
        ek_workgroup_of_teams(BUSY_LANES / 32, 32);
    else
        ek_workgroup(busy_lanes());
    totals[ek_group_id(0) * ek_local_size() + ek_local_id()] =
        uses_tensor_cores(precision) ? add_on_tensor_cores(n_steps, one, term)
        : ek_target(EK_SERIAL_LANES) ? add_in_vectors(n_steps, one, term)
                                     : add_in_scalars(n_steps, one, term);
}

/* Does n_lanes * n_steps * STEP_TERMS * LANE_SUMS multiply-adds in registers. */
EK_OPERATOR arithmetic(EK_CONST ek_precision precision, float *totals, ek_int n_lanes, ek_int n_steps) {
    REQUIRE_MULTIPLE(n_lanes, BUSY_LANES);
    ek_extent(totals, 4 * n_lanes);
    ek_grid(n_lanes / busy_lanes(), 1, 1);
    add_terms(precision, totals, (uint32_t)n_steps, 1.0f, 1.0f / STEP_TERMS);
}
EK_CASES(arithmetic, "n_lanes=256 n_steps=3");

EK_KERNEL copy_value(const float *x, float *y) {
    follow_previous_launch();
    *y = *x;
}

EK_OPERATOR shortest_call(const float *x, float *y) {
    ek_extent(x, 4);
    ek_extent(y, 4);
    ek_grid(1, 1, 1);
    copy_value(x, y);
}
EK_CASES(shortest_call, "");

#ifndef EK_COMPILER
void arithmetic_reference(float *totals, ek_int n_lanes, ek_int n_steps) {
    for (ek_int lane = 0; lane < n_lanes; lane++)
        totals[lane] = LANE_SUMS * ((LANE_SUMS - 1) / 2.0f + (float)n_steps);
}

void shortest_call_reference(const float *x, float *y) {
    *y = *x;
}
#endif

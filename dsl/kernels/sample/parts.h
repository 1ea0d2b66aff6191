/* Cuts each row of logits into parts, a workgroup for each, and merges their winners in a further launch. The
 * grid is rows by parts. */
#ifndef EK_KERNELS_SAMPLE_PARTS_H
#define EK_KERNELS_SAMPLE_PARTS_H

#include "tile/plan.h"
#include "tile/reduce/select.h"

enum {
    FEWEST_SAMPLE_LANES = 128,
    PART_LANES = 256,
    MOST_SAMPLE_LANES = 1024,
    PARTS_PER_UNIT = 8,
    MOST_PARTS = 1024,
    LONGEST_UNCUT_ROW = 8192, /* a shorter one takes less time than another launch */
};

static value_set my_part(const float *logits, uint32_t n_logits, uint32_t part_length) {
    value_set part = whole_row(logits + ek_group_id(0) * n_logits, n_logits);
    part.first = ek_group_id(1) * part_length;
    part.end = min_u32(part.first + part_length, n_logits);
    return part;
}

/* `results` is the tokens if rows have one part, and otherwise a candidate for each part. */
static void store_winner(candidate winner, uint32_t *results) {
    if (ek_local_id() != 0) return;
    if (ek_group_count(1) == 1)
        results[ek_group_id(0)] = winner.index;
    else
        ((candidate *)results)[ek_group_id(0) * ek_group_count(1) + ek_group_id(1)] = winner;
}

EK_KERNEL merge_parts(const uint32_t *results, uint32_t *tokens, uint32_t n_parts,
                      EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    follow_previous_launch();
    const candidate *winners = (const candidate *)results + ek_group_id(0) * n_parts;
    candidate best = no_candidate;
    for (uint32_t part = ek_local_id(); part < n_parts; part += ek_local_size())
        keep_better(&best, winners[part]);
    store_winner(workgroup_best(best), tokens);
}

/* ---- Plans */

static ek_int most_sample_lanes(void) {
    if (ek_target(EK_SERIAL_LANES)) return 1;
    return min_int(MOST_SAMPLE_LANES, min_int(ek_device(EK_MAX_LANES), ek_target(EK_LANE_LIMIT)));
}

/* The lanes of a workgroup that goes over this many values. */
static uint32_t lanes_for(ek_int count) {
    const ek_int wanted = count <= FEWEST_SAMPLE_LANES ? FEWEST_SAMPLE_LANES : MOST_SAMPLE_LANES;
    return (uint32_t)min_int(wanted, most_sample_lanes());
}

typedef struct {
    ek_int n_rows, count;
    uint32_t length, lanes;
} row_parts;

static row_parts uncut_rows(ek_int n_logits, ek_int n_rows) {
    return (row_parts){n_rows, 1, (uint32_t)n_logits, lanes_for(n_logits / 16)};
}

/* Enough parts to fill the device, if that leaves a lane `lane_logits` or more. */
static row_parts cut_rows(ek_int n_logits, ek_int n_rows, ek_int lane_logits) {
    if (ek_target(EK_SERIAL_LANES)) return uncut_rows(n_logits, n_rows);
    const ek_int lanes = min_int(PART_LANES, most_sample_lanes()), step = lanes * lane_logits;
    const ek_int filling = PARTS_PER_UNIT * ek_device(EK_COMPUTE_UNITS) / max_int(n_rows, 1);
    const ek_int wanted = ek_tunable("parts", n_logits > LONGEST_UNCUT_ROW ? filling : 1);
    const ek_int length = ceil_div(n_logits, max_int(1, min_int(wanted, MOST_PARTS)) * step) * step;
    if (length >= n_logits) return uncut_rows(n_logits, n_rows);
    return (row_parts){n_rows, ceil_div(n_logits, length), (uint32_t)length, (uint32_t)lanes};
}

static uint32_t *scratch_for_winners(const row_parts *parts) {
    return ek_scratch(parts->n_rows * parts->count * (ek_int)sizeof(candidate));
}

static void launch_merge(const row_parts *parts, const uint32_t *winners, uint32_t *tokens) {
    ek_grid(parts->n_rows, 1, 1);
    merge_parts(winners, tokens, (uint32_t)parts->count, lanes_for(parts->count));
}

#endif

/* attention_merge: combines attention over disjoint sets of tokens, by their log-sum-exps. */
#include "tile/plan.h"
#include "tile/reduce/partials.h"

enum { PARTS_LANES = 128 };

/* Tests for minus infinity by its bits, since a target may assume that no float is infinite. */
static bool part_is_empty(float lse) {
    return ek_f32_to_bits(lse) == 0xff800000;
}

EK_KERNEL attention_merge_parts(const float *parts, const float *parts_lse, float *out, float *lse,
                                uint32_t n_parts, uint32_t n_rows, uint32_t row_length, bool has_lse) {
    ek_workgroup(PARTS_LANES);
    /* A row of length 0 still needs one lane, for its log-sum-exp. */
    const uint32_t row_lanes = max_u32(row_length, 1), at = folded_group_id() * PARTS_LANES + ek_local_id(),
                   row = at / row_lanes;
    if (row >= n_rows) return;

    float running_max = NO_LOGIT, total = 0.0f, sum = 0.0f;
    for (uint32_t part = 0; part < n_parts; part++) {
        const float logarithm = parts_lse[part * n_rows + row];
        if (!part_is_empty(logarithm)) running_max = fmaxf(running_max, logarithm);
    }
    for (uint32_t part = 0; part < n_parts; part++) {
        const float logarithm = parts_lse[part * n_rows + row];
        if (part_is_empty(logarithm)) continue;
        const float weight = expf(logarithm - running_max);
        total += weight;
        if (row_length > 0) sum += weight * parts[part * n_rows * row_length + at];
    }
    if (row_length > 0) out[at] = total == 0.0f ? 0.0f : sum / total;
    if (has_lse && at % row_lanes == 0) lse[row] = total == 0.0f ? -INFINITY : running_max + logf(total);
}

EK_OPERATOR attention_merge(const float *parts, const float *parts_lse, float *out, float *lse,
                            ek_int n_parts, ek_int n_rows, ek_int row_length) {
    REQUIRE_AT_LEAST(n_parts, 0);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_AT_LEAST(row_length, 0);
    ek_require(n_parts < ek_device(EK_MAX_LOOP_TRIPS) / 4,
               "n_parts is {}; this device's limit of {} loop trips allows a quarter as many", n_parts,
               ek_device(EK_MAX_LOOP_TRIPS));
    ek_extent(parts, 4 * n_parts * n_rows * row_length);
    ek_extent(parts_lse, 4 * n_parts * n_rows);
    ek_extent(out, 4 * n_rows * row_length);
    if (ek_given(lse)) ek_extent(lse, 4 * n_rows);
    folded_grid(ceil_div(n_rows * max_int(row_length, 1), PARTS_LANES));
    attention_merge_parts(parts, parts_lse, out, lse, (uint32_t)n_parts, (uint32_t)n_rows,
                          (uint32_t)row_length, ek_given(lse));
}

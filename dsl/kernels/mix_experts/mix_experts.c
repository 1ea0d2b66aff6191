/* mix_experts: the weighted sum of each token's experts' results, and its residual. A lane takes a value. */
#include "tile/plan.h"

enum { MIX_LANES = 128, MIX_LOADS = 8 /* that a lane keeps in flight */ };

EK_KERNEL mix_values(const float *x, const float *weights, const float *residual, float *y, uint32_t length,
                     uint32_t n_used, uint32_t count, bool has_residual, bool accumulates) {
    ek_workgroup(MIX_LANES);
    follow_previous_launch();
    const uint32_t at = folded_group_id() * MIX_LANES + ek_local_id(), first_row = at / length * n_used;
    if (at >= count) return;
    const float addend = has_residual ? residual[at] : accumulates ? y[at] : EMPTY_SUM;
    float sum = EMPTY_SUM;
    for (uint32_t first = 0; first < n_used; first += MIX_LOADS) {
        EK_UNROLL for (uint32_t i = 0; i < MIX_LOADS; i++) {
            const uint32_t row = first_row + min_u32(first + i, n_used - 1);
            const float term = weights[row] * x[row * length + at % length];
            sum += first + i < n_used ? term : EMPTY_SUM;
        }
    }
    y[at] = sum + addend;
}

EK_OPERATOR mix_experts(const float *x, const float *weights, const float *residual, float *y,
                        ek_int row_length, ek_int n_used, ek_int n_tokens, ek_int accumulate) {
    const bool accumulates = ek_or_default(accumulate, 0) != 0;
    REQUIRE_AT_LEAST(row_length, 1);
    REQUIRE_AT_LEAST(n_used, 1);
    REQUIRE_AT_LEAST(n_tokens, 0);
    ek_require(!accumulates || !ek_given(residual), "with accumulate, y is the residual, so give no other");
    ek_extent(x, 4 * n_tokens * n_used * row_length);
    ek_extent(weights, 4 * n_tokens * n_used);
    optional_extent(residual, 4 * n_tokens * row_length);
    ek_extent(y, 4 * n_tokens * row_length);
    folded_grid(ceil_div(n_tokens * row_length, MIX_LANES));
    mix_values(x, weights, residual, y, (uint32_t)row_length, (uint32_t)n_used,
               (uint32_t)(n_tokens * row_length), ek_given(residual), accumulates);
}

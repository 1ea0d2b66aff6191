/* causal_conv: the short convolution over time of state-space layers, with a filter for each channel. A lane
 * takes a few positions of one channel. */
#include "tile/rows/tensor.h"

enum { CONV_LANES = 128, CONV_POSITIONS = 8, CONV_MOST_TAPS = 1024 };

/* `counts` are the channels, the positions and the sequences. */
EK_KERNEL convolve(const float *x, const float *filters, float *y, uint32_t taps, tensor_axes counts,
                   tensor_axes strides) {
    ek_workgroup(CONV_LANES);
    follow_previous_launch();
    const uint32_t id = folded_group_id() * CONV_LANES + ek_local_id();
    const tensor_axes groups = {counts.row, ceil_div_u32(counts.plane, CONV_POSITIONS), counts.batch},
                      at = tensor_row(&groups, id);
    if (at.batch >= counts.batch) return;
    const uint32_t first = at.plane * CONV_POSITIONS, own = min_u32(CONV_POSITIONS, counts.plane - first);
    const float *history = x + ((at.row * strides.row + at.batch * strides.batch) / 4 + first);
    float window[CONV_POSITIONS], sums[CONV_POSITIONS] = {0};
    EK_UNROLL for (uint32_t p = 1; p < CONV_POSITIONS; p++) {
        window[p] = history[min_u32(p - 1, own + taps - 2)];
    }
    for (uint32_t i = 0; i < taps; i++) {
        const float filter = filters[at.row * taps + i];
        EK_UNROLL for (uint32_t p = 0; p < CONV_POSITIONS; p++) {
            window[p] = p + 1 < CONV_POSITIONS ? window[p + 1] : history[min_u32(p + i, own + taps - 2)];
            sums[p] += window[p] * filter;
        }
    }
    EK_UNROLL for (uint32_t p = 0; p < CONV_POSITIONS; p++) {
        if (p < own) y[(at.batch * counts.plane + first + p) * counts.row + at.row] = sums[p];
    }
}

EK_OPERATOR causal_conv(const float *x, const float *filters, float *y, ek_int n_channels, ek_int n_taps,
                        ek_int n_positions, ek_int n_batch, ek_int x_row_stride, ek_int x_batch_stride) {
    REQUIRE_AT_LEAST(n_channels, 0);
    REQUIRE_AT_LEAST(n_positions, 0);
    ek_require(n_taps >= 1 && n_taps <= CONV_MOST_TAPS, "n_taps is {}; it must be from 1 to {}", n_taps,
               CONV_MOST_TAPS);
    const tensor_counts n = plan_tensor_counts(n_positions + n_taps - 1, n_channels, EK_OMITTED, n_batch);
    const tensor_axes counts = {(uint32_t)n_channels, (uint32_t)n_positions, (uint32_t)n.batch};
    ek_extent(filters, 4 * n_channels * n_taps);
    ek_extent(y, 4 * n_channels * n_positions * n.batch);
    folded_grid(ceil_div(n_channels * ceil_div(n_positions, CONV_POSITIONS) * n.batch, CONV_LANES));
    convolve(x, filters, y, (uint32_t)n_taps, counts,
             plan_tensor("x", x, true, 4, &n, 4 * n.length, x_row_stride, EK_OMITTED, x_batch_stride));
}

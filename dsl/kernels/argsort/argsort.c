/* argsort: the order of each row's values. A lane counts the values that come before its own, which suits
 * rows as short as a router's. */
#include "tile/rows/tensor.h"

enum { SORT_LANES = 64, SORT_MOST_VALUES = 1 << 14 };

/* An integer that ascends with the float. Both zeros get the same one. */
static uint32_t sort_key(float x) {
    const uint32_t bits = ek_f32_to_bits(x);
    return bits >> 31 ? 0 - bits : bits | 0x80000000;
}

EK_KERNEL rank_values(const float *x, int32_t *order, uint32_t length, uint32_t kept, tensor_axes counts,
                      tensor_axes strides, bool descending) {
    ek_workgroup(SORT_LANES);
    follow_previous_launch();
    const uint32_t id = folded_group_id() * SORT_LANES + ek_local_id(), own = id % length;
    const tensor_axes row = tensor_row(&counts, id / length);
    if (row.batch >= counts.batch) return;
    const float *values = x + tensor_offset(&strides, row) / 4;
    const uint32_t flip = descending ? ~0u : 0, key = sort_key(values[own]) ^ flip;
    uint32_t rank = 0;
    for (uint32_t i = 0; i < length; i++) {
        const uint32_t other = sort_key(values[i]) ^ flip;
        rank += other < key || (other == key && i < own);
    }
    if (rank < kept) order[id / length * kept + rank] = (int32_t)own;
}

EK_OPERATOR argsort(const float *x, int32_t *order, ek_int row_length, ek_int n_rows, ek_int n_planes,
                    ek_int n_batch, ek_int x_row_stride, ek_int x_plane_stride, ek_int x_batch_stride,
                    ek_int n_kept, ek_int descending) {
    const tensor_counts n = plan_tensor_counts(row_length, n_rows, n_planes, n_batch);
    n_kept = ek_or_default(n_kept, row_length);
    ek_require(row_length <= SORT_MOST_VALUES, "row_length is {}; the limit is {}", row_length,
               SORT_MOST_VALUES);
    ek_require(n_kept >= 0 && n_kept <= row_length, "n_kept is {}; it must be from 0 to {}", n_kept,
               row_length);
    ek_require(tensor_rows(&n) * row_length <= INT32_MAX, "x has {} values; the limit is {}",
               tensor_rows(&n) * row_length, INT32_MAX);
    ek_extent(order, 4 * tensor_rows(&n) * n_kept);
    folded_grid(ceil_div(tensor_rows(&n) * row_length, SORT_LANES));
    rank_values(
        x, order, (uint32_t)row_length, (uint32_t)n_kept, kernel_counts(&n),
        plan_tensor("x", x, true, 4, &n, 4 * row_length, x_row_stride, x_plane_stride, x_batch_stride),
        ek_or_default(descending, 0) != 0);
}

/* sum_rows: the sum of each row. A workgroup takes a row. */
#include "tile/reduce/workgroup.h"
#include "tile/rows/tensor.h"

EK_KERNEL add_up_rows(const float *x, float *y, uint32_t length, tensor_axes counts, tensor_axes strides) {
    row_workgroup();
    follow_previous_launch();
    const tensor_axes row = tensor_row(&counts, folded_group_id());
    const bool exists = row.batch < counts.batch;
    const float sum = row_total(x + tensor_offset(&strides, row) / 4, exists ? length : 0, /*unit=*/1.0f,
                                /*centre=*/0.0f, /*squares=*/false, /*by_team=*/false);
    if (exists && ek_local_id() == 0) y[folded_group_id()] = sum;
}

EK_OPERATOR sum_rows(const float *x, float *y, ek_int row_length, ek_int n_rows, ek_int n_planes,
                     ek_int n_batch, ek_int x_row_stride, ek_int x_plane_stride, ek_int x_batch_stride) {
    const tensor_counts n = plan_tensor_counts(row_length, n_rows, n_planes, n_batch);
    plan_row_passes(row_length, 1);
    ek_extent(y, 4 * n.rows * n.planes * n.batch);
    folded_grid(n.rows * n.planes * n.batch);
    add_up_rows(
        x, y, (uint32_t)row_length, kernel_counts(&n),
        plan_tensor("x", x, true, 4, &n, 4 * row_length, x_row_stride, x_plane_stride, x_batch_stride));
}

/* norm: normalises each row, multiplies it by a weight and adds to it. A workgroup takes a row. */
#include "tile/reduce/workgroup.h"
#include "tile/rows/tensor.h"

typedef struct {
    uint32_t length;
    tensor_axes counts, x, addend, y;
    bool has_x, has_weight, has_addend;
    float epsilon;
} norm_layout;

static inline void normalise_row(norm_kind kind, const norm_layout *layout, uint32_t length, const float *x,
                                 const float *weight, const float *addend, float *y) {
    const row_norm norm = row_norm_of(kind, x, length, layout->epsilon, false);
    for (uint32_t first = ek_local_id(); first < length; first += ROW_LOADS_AT_ONCE * ek_local_size()) {
        float values[ROW_LOADS_AT_ONCE];
        EK_UNROLL for (uint32_t i = 0; i < ROW_LOADS_AT_ONCE; i++) {
            const uint32_t at = first + i * ek_local_size() < length ? first + i * ek_local_size() : first;
            values[i] = normalised(&norm, x[at]) * (layout->has_weight ? weight[at] : 1.0f) +
                        (layout->has_addend ? addend[at] : EMPTY_SUM);
        }
        EK_UNROLL for (uint32_t i = 0; i < ROW_LOADS_AT_ONCE; i++) {
            if (first + i * ek_local_size() < length) y[first + i * ek_local_size()] = values[i];
        }
    }
}

EK_KERNEL normalise_rows(EK_CONST norm_kind kind, const float *x, const float *weight, const float *addend,
                         float *y, norm_layout layout, EK_SPEC(4) uint32_t teams) {
    if (target_has_warps())
        ek_workgroup_of_teams(teams, ek_target(EK_TEAM_WIDTH));
    else
        row_workgroup();
    const tensor_axes row = tensor_row(&layout.counts, folded_group_id());
    if (layout.has_weight && folded_group_id() == 0) row_prefetch(weight, layout.length);
    follow_previous_launch();
    const uint32_t length = row.batch < layout.counts.batch ? layout.length : 0;
    const float *more = addend + tensor_offset(&layout.addend, row) / 4;
    float *to = y + tensor_offset(&layout.y, row) / 4;
    if (layout.has_x)
        normalise_row(kind, &layout, length, x + tensor_offset(&layout.x, row) / 4, weight, more, to);
    else
        normalise_row(kind, &layout, length, to, weight, more, to);
}

EK_OPERATOR norm(EK_CONST EK_DEFAULT(EK_RMS) norm_kind kind, const float *x, const float *weight,
                 const float *addend, float *y, ek_int row_length, ek_int n_rows, ek_int n_planes,
                 ek_int n_batch, ek_int x_row_stride, ek_int x_plane_stride, ek_int x_batch_stride,
                 ek_int addend_row_stride, ek_int addend_plane_stride, ek_int addend_batch_stride,
                 ek_int y_row_stride, ek_int y_plane_stride, ek_int y_batch_stride, float epsilon) {
    const tensor_counts n = plan_tensor_counts(row_length, n_rows, n_planes, n_batch);
    ek_require(epsilon >= 0.0f, "epsilon must be a number, and not negative");
    plan_row_passes(row_length, 4);
    optional_extent(weight, 4 * row_length);
    const norm_layout layout = {
        (uint32_t)row_length,
        kernel_counts(&n),
        plan_tensor("x", x, ek_given(x), 4, &n, 4 * row_length, x_row_stride, x_plane_stride, x_batch_stride),
        plan_tensor("addend", addend, ek_given(addend), 4, &n, 4 * row_length, addend_row_stride,
                    addend_plane_stride, addend_batch_stride),
        plan_tensor("y", y, true, 4, &n, 4 * row_length, y_row_stride, y_plane_stride, y_batch_stride),
        ek_given(x),
        ek_given(weight),
        ek_given(addend),
        epsilon};
    folded_grid(tensor_rows(&n));
    /* A lane should need only one round of loads. */
    const ek_int needed = ceil_div(row_length, ROW_LOADS_AT_ONCE * ek_target(EK_TEAM_WIDTH));
    normalise_rows(kind, x, weight, addend, y, layout,
                   target_has_warps() ? plan_teams(needed > 4   ? 16
                                                   : needed > 1 ? 4
                                                                : 1,
                                                   0, 4)
                                      : 1);
}

/* For other plans: the root-mean-square norm of dense rows. */
static inline void norm_rows(const float *x, const float *weight, float *y, ek_int row_length, ek_int n_rows,
                             float epsilon) {
    const ek_int none = EK_OMITTED;
    norm(EK_RMS, x, weight, NULL, y, row_length, n_rows, none, none, none, none, none, none, none, none, none,
         none, none, epsilon);
}

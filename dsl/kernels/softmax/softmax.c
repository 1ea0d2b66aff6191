/* softmax: of each row, after a scale and a mask. A plane is a head. A workgroup takes a row, and keeps its
 * logits in y between the passes. */
#include "tile/reduce/partials.h"
#include "tile/reduce/workgroup.h"
#include "tile/rows/tensor.h"
#include "tile/transform/functions.h"

typedef struct {
    uint32_t length;
    tensor_axes counts, mask_counts, x, mask, y;
    bool has_x, has_mask, has_sinks;
    float scale, max_bias;
} softmax_layout;

/* Bits are compared, since a target may assume that no float is infinite. */
static bool is_minus_infinity(float x) {
    return ek_f32_to_bits(x) == 0xff800000;
}

EK_KERNEL softmax_rows(EK_CONST element_type mask_type, const float *x, const uint8_t *mask,
                       const float *sinks, float *y, softmax_layout layout) {
    row_workgroup();
    follow_previous_launch();
    const tensor_axes row = tensor_row(&layout.counts, folded_group_id());
    const uint32_t length = row.batch < layout.counts.batch ? layout.length : 0;
    const uint32_t x_row = tensor_offset(&layout.x, row) / 4,
                   mask_row = tensor_offset(&layout.mask, tensor_repeated(&layout.mask_counts, row));
    float *to = y + tensor_offset(&layout.y, row) / 4;
    const float slope = alibi_slope(layout.max_bias, row.plane, layout.counts.plane);
    const float sink =
        layout.has_sinks && !is_minus_infinity(sinks[row.plane]) ? sinks[row.plane] : HIDDEN_LOGIT;

    float largest = fmaxf(sink, NO_LOGIT);
    for (uint32_t i = ek_local_id(); i < length; i += ek_local_size()) {
        const float score = layout.has_x ? x[x_row + i] : to[i];
        const float bias =
            layout.has_mask ? element_load(mask_type, mask, mask_row + i * element_bytes(mask_type)) : 0.0f;
        const float logit = is_minus_infinity(score) || is_minus_infinity(bias)
                                ? HIDDEN_LOGIT
                                : score * layout.scale + slope * bias;
        to[i] = logit;
        largest = fmaxf(largest, logit);
    }
    largest = workgroup_max(largest);
    for (uint32_t i = ek_local_id(); i < length; i += ek_local_size())
        to[i] = expf(to[i] - largest);
    ek_barrier();
    const float total = row_total(to, length, 1.0f, 0.0f, false, false) + expf(sink - largest);
    const float factor = ek_f32_to_bits(total) == 0 ? 0.0f : 1.0f / total;
    for (uint32_t i = ek_local_id(); i < length; i += ek_local_size())
        to[i] *= factor;
}

EK_OPERATOR softmax(EK_CONST EK_DEFAULT(EK_F32) element_type mask_type, const float *x, const uint8_t *mask,
                    const float *sinks, float *y, ek_int row_length, ek_int n_rows, ek_int n_planes,
                    ek_int n_batch, ek_int x_row_stride, ek_int x_plane_stride, ek_int x_batch_stride,
                    ek_int mask_row_stride, ek_int mask_plane_stride, ek_int mask_batch_stride,
                    ek_int y_row_stride, ek_int y_plane_stride, ek_int y_batch_stride, ek_int mask_planes,
                    ek_int mask_batch, float scale, float max_bias) {
    const tensor_counts n = plan_tensor_counts(row_length, n_rows, n_planes, n_batch);
    mask_planes = ek_or_default(mask_planes, 1);
    mask_batch = ek_or_default(mask_batch, 1);
    REQUIRE_AT_LEAST(mask_planes, 1);
    REQUIRE_AT_LEAST(mask_batch, 1);
    const tensor_counts mask_n = {n.length, n.rows, mask_planes, mask_batch};
    const uint32_t unit = element_bytes(mask_type);
    plan_row_passes(row_length, 4);
    optional_extent(sinks, 4 * n.planes);
    const softmax_layout layout = {
        (uint32_t)row_length,
        kernel_counts(&n),
        kernel_counts(&mask_n),
        plan_tensor("x", x, ek_given(x), 4, &n, 4 * row_length, x_row_stride, x_plane_stride, x_batch_stride),
        plan_tensor("mask", mask, ek_given(mask), unit, &mask_n, unit * row_length, mask_row_stride,
                    mask_plane_stride, mask_batch_stride),
        plan_tensor("y", y, true, 4, &n, 4 * row_length, y_row_stride, y_plane_stride, y_batch_stride),
        ek_given(x),
        ek_given(mask),
        ek_given(sinks),
        ek_or_default(scale, 1.0f),
        ek_or_default(max_bias, 0.0f)};
    folded_grid(tensor_rows(&n));
    softmax_rows(mask_type, x, mask, sinks, y, layout);
}

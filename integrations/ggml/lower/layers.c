/* The other ops of a model's layers: norms, softmax, sorting, and those of recurrent layers and vocoders. */
#include "lowering.h"

#include <inttypes.h>
#include <math.h>

enum { SORT_MOST_VALUES = 1 << 14, CONVOLUTION_MOST_TAPS = 1024, DELTA_MOST_HEAD_DIM = 1024 };

/* Adds the counts, x and y of an operator from rows to rows, which works in place where it gets no x. */
static bool describe_row_map(lowering *l, job *j, const operation *op) {
    view x = op->src[0];
    if (!has_type(l, "the result", &op->y, TYPE_F32) || !need_float_rows(l, &x)) return false;
    if (!view_has_dense_rows(&op->y)) return refuse(l, "the rows of the result must be contiguous");
    job_counts(j, &op->y);
    if (!views_coincide(&x, &op->y)) {
        job_reads(j, "x", &x);
        JOB_STRIDES(j, "x", &x);
    }
    job_writes(j, "y", &op->y);
    JOB_STRIDES(j, "y", &op->y);
    return true;
}

bool lower_norm(lowering *l, const operation *op) {
    job j = {.operator_name = "norm"};
    job_constant_text(&j, "kind",
                      op_is(op->node, "RMS_NORM") ? "rms"
                      : op_is(op->node, "NORM")   ? "layer"
                                                  : "l2");
    if (!(op_float(op->node, 0) >= 0)) return refuse(l, "epsilon must not be negative");
    job_float(&j, "epsilon", op_float(op->node, 0));
    job_reads(&j, "weight", &op->src[1]);
    job_reads(&j, "addend", &op->src[2]);
    JOB_STRIDES(&j, "addend", &op->src[2]);
    return describe_row_map(l, &j, op) && job_submit(l, &j);
}

bool lower_softmax(lowering *l, const operation *op) {
    const view *mask = &op->src[1];
    view sinks = op->src[2];
    const float max_bias = op_float(op->node, 1) > 0 ? op_float(op->node, 1) : 0;
    if (max_bias > 0 && op->y.ne[2] < op->node->ne[2])
        return refuse(l, "SOFT_MAX with ALiBi is too large for the device");
    job j = {.operator_name = "softmax"};
    if (mask->kind != VIEW_ABSENT) {
        if (!element_name(mask->type) || !view_has_dense_rows(mask))
            return refuse(l, "the mask must be contiguous rows of floats");
        job_reads(&j, "mask", mask);
        JOB_STRIDES(&j, "mask", mask);
        job_int(&j, "mask_planes", mask->ne[2]);
        job_int(&j, "mask_batch", mask->ne[3]);
    }
    job_constant_text(&j, "mask_type", mask->kind == VIEW_ABSENT ? "f32" : element_name(mask->type));
    if (!need_dense_floats(l, &sinks)) return false;
    job_reads(&j, "sinks", &sinks);
    job_float(&j, "scale", op_float(op->node, 0));
    job_float(&j, "max_bias", max_bias);
    return describe_row_map(l, &j, op) && job_submit(l, &j);
}

/* Submits an operator that takes strided rows to a dense result. */
static bool submit_row_summary(lowering *l, job *j, const operation *op, const char *result) {
    view x = op->src[0];
    if (!view_is_dense(&op->y)) return refuse(l, "the result must be contiguous");
    if (!need_float_rows(l, &x)) return false;
    job_counts(j, &x);
    job_reads(j, "x", &x);
    JOB_STRIDES(j, "x", &x);
    job_writes(j, result, &op->y);
    return job_submit(l, j);
}

bool lower_sum_rows(lowering *l, const operation *op) {
    job j = {.operator_name = "sum_rows"};
    return has_type(l, "the result", &op->y, TYPE_F32) && submit_row_summary(l, &j, op, "y");
}

bool lower_sort(lowering *l, const operation *op) {
    if (op->src[0].ne[0] > SORT_MOST_VALUES)
        return refuse(l, "rows of %" PRId64 " values are too long to sort; the limit is %d", op->src[0].ne[0],
                      SORT_MOST_VALUES);
    job j = {.operator_name = "argsort"};
    job_int(&j, "n_kept", op->y.ne[0]);
    job_int(&j, "descending", op_is(op->node, "TOP_K") || op->node->op_params[0] != 0);
    return submit_row_summary(l, &j, op, "order");
}

bool lower_convolution(lowering *l, const operation *op) {
    view x = op->src[0], filters = op->src[1];
    if (filters.ne[0] > CONVOLUTION_MOST_TAPS)
        return refuse(l, "a filter may have at most %d taps", CONVOLUTION_MOST_TAPS);
    if (!need_float_rows(l, &x) || !need_dense_floats(l, &filters)) return false;
    job j = {.operator_name = "causal_conv"};
    job_reads(&j, "x", &x);
    job_reads(&j, "filters", &filters);
    job_writes(&j, "y", &op->y);
    job_int(&j, "n_taps", filters.ne[0]);
    job_int(&j, "n_channels", op->y.ne[0]);
    job_int(&j, "n_positions", op->y.ne[1]);
    job_int(&j, "n_batch", op->y.ne[2]);
    job_stride(&j, "x_row_stride", &x, 1);
    job_stride(&j, "x_batch_stride", &x, 2);
    return job_submit(l, &j);
}

/* The result holds the outputs, and then snapshots of the state. Newer releases of ggml give their number as
 * a parameter, and put the newest first; older ones give it as an axis of the state. */
bool lower_delta_rule(lowering *l, const operation *op) {
    view q = op->src[0], k = op->src[1], v = op->src[2], gates = op->src[3], betas = op->src[4],
         state = op->src[5];
    const bool newer = op->node->op_params[0] > 0;
    const int64_t size = v.ne[0], outputs = view_count(&v), state_values = size * size * v.ne[1] * v.ne[3];
    if (size > DELTA_MOST_HEAD_DIM || q.ne[0] != size || !views_have_one_shape(&q, &k))
        return refuse(l, "q and k must have one shape, and the head size of v, up to %d",
                      DELTA_MOST_HEAD_DIM);
    if (outputs == 0) return refuse(l, "GATED_DELTA_NET needs a token");
    const bool step_alike =
        q.nb[1] == k.nb[1] && q.nb[2] == k.nb[2] && q.nb[3] == k.nb[3] && q.nb[0] == 4 && k.nb[0] == 4;
    if (!step_alike && !(need_dense_floats(l, &q) && need_dense_floats(l, &k))) return false;
    if (!has_type(l, "q", &q, TYPE_F32) || !has_type(l, "k", &k, TYPE_F32) || !need_float_rows(l, &v) ||
        !need_dense_floats(l, &gates) || !need_dense_floats(l, &betas) || !need_dense_floats(l, &state))
        return false;
    const view all = view_reshaped(op->y, (int64_t[]){view_count(&op->y), 1, 1, 1});
    const view out = view_slice(all, 0, 0, outputs),
               new_state = view_slice(all, 0, outputs, all.ne[0] - outputs);
    job j = {.operator_name = "delta_rule"};
    job_constant_int(&j, "head_dim", size);
    job_reads(&j, "q", &q);
    job_reads(&j, "k", &k);
    job_reads(&j, "v", &v);
    job_reads(&j, "gates", &gates);
    job_reads(&j, "betas", &betas);
    job_reads(&j, "state", &state);
    job_writes(&j, "out", &out);
    job_writes(&j, "new_state", &new_state);
    JOB_STRIDES(&j, "qk", &q);
    JOB_STRIDES(&j, "v", &v);
    job_int(&j, "n_heads", v.ne[1]);
    job_int(&j, "n_positions", v.ne[2]);
    job_int(&j, "n_batch", v.ne[3]);
    job_int(&j, "qk_heads", q.ne[1]);
    job_int(&j, "qk_batch", q.ne[3]);
    job_int(&j, "state_batch_stride", 4 * view_count(&state) / v.ne[3]);
    job_int(&j, "n_gates", gates.ne[0]);
    job_int(&j, "n_snapshots", new_state.ne[0] / state_values);
    job_int(&j, "newest_first", newer);
    job_float(&j, "scale", 1.0f / sqrtf((float)size));
    return job_submit(l, &j);
}

bool lower_istft(lowering *l, const operation *op) {
    view spectrum = op->src[0], window = op->src[1];
    const int32_t n_fft = op->node->op_params[0];
    if (spectrum.ne[0] != 2 || spectrum.ne[1] != n_fft / 2 + 1 || spectrum.ne[3] != 1)
        return refuse(l, "mag_phase must have the shape [2, %d, frames]", n_fft / 2 + 1);
    if (!need_dense_floats(l, &spectrum) || !need_dense_floats(l, &window)) return false;
    job j = {.operator_name = "istft"};
    job_reads(&j, "mag_phase", &spectrum);
    job_reads(&j, "window", &window);
    job_writes(&j, "out", &op->y);
    job_int(&j, "n_fft", n_fft);
    job_int(&j, "hop", op->node->op_params[1]);
    job_int(&j, "window_length", op->node->op_params[2]);
    job_int(&j, "n_frames", spectrum.ne[2]);
    return job_submit(l, &j);
}

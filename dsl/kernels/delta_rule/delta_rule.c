/* delta_rule: the recurrence of a gated delta network, a kind of linear attention.
 *
 * A head's state is a square matrix whose rows evolve independently. A team keeps one row in registers, and
 * takes it through all positions. */
#include "tile/rows/tensor.h"

enum { DELTA_TEAMS = 4, DELTA_MOST_HEAD_DIM = 1024 };

/* Rows are heads, and planes are positions. */
typedef struct {
    tensor_axes counts, qk, v;
    uint32_t qk_heads, qk_group, gates; /* the last is 1, or the head size */
    uint32_t state_stride;              /* between sequences, in floats */
    uint32_t snapshots;
    bool newest_first;
    float scale;
} delta_layout;

static uint32_t delta_width(void) {
    return ek_target(EK_SERIAL_LANES) ? 1 : ek_target(EK_TEAM_WIDTH);
}

EK_KERNEL follow_rows(EK_CONST uint32_t head_dim, const float *q, const float *k, const float *v,
                      const float *gates, const float *betas, const float *state, float *out,
                      float *new_state, delta_layout layout) {
    ek_workgroup_of_teams(workgroup_teams(DELTA_TEAMS), delta_width());
    follow_previous_launch();
    const uint32_t held = ceil_div_u32(head_dim, delta_width()), heads = layout.counts.row,
                   positions = layout.counts.plane;
    const uint32_t id = folded_group_id() * ek_team_count() + ek_team_id(), j = id % head_dim,
                   head = id / head_dim % heads, sequence = id / head_dim / heads;
    if (sequence >= layout.counts.batch) return;
    float row[held], key[held];
    EK_UNROLL for (uint32_t e = 0; e < held; e++) {
        const uint32_t i = e * delta_width() + ek_lane();
        row[e] = i < head_dim ? state[sequence * layout.state_stride + (head * head_dim + j) * head_dim + i]
                              : 0.0f;
    }
    for (uint32_t position = 0; position < positions; position++) {
        const uint32_t dense = (sequence * positions + position) * heads + head,
                       later = positions - 1 - position;
        const uint32_t qk = tensor_offset(&layout.qk, (tensor_axes){head % layout.qk_heads, position,
                                                                    sequence / layout.qk_group}) /
                            4;
        const float common = expf(gates[dense * layout.gates]);
        float recalled = 0.0f, result = 0.0f;
        EK_UNROLL for (uint32_t e = 0; e < held; e++) {
            const uint32_t i = e * delta_width() + ek_lane();
            key[e] = i < head_dim ? k[qk + i] : 0.0f;
            row[e] *= layout.gates > 1 && i < head_dim ? expf(gates[dense * head_dim + i]) : common;
            recalled += row[e] * key[e];
        }
        const float value = v[tensor_offset(&layout.v, (tensor_axes){head, position, sequence}) / 4 + j];
        const float change = (value - ek_team_sum_f32(recalled)) * betas[dense];
        const uint32_t snapshot = layout.newest_first ? later : layout.snapshots - 1 - later;
        EK_UNROLL for (uint32_t e = 0; e < held; e++) {
            const uint32_t i = e * delta_width() + ek_lane();
            if (i >= head_dim) continue;
            row[e] += key[e] * change;
            result += row[e] * q[qk + i];
            if (later < layout.snapshots)
                new_state[(snapshot * layout.counts.batch * heads * head_dim + id) * head_dim + i] = row[e];
        }
        result = ek_team_sum_f32(result);
        if (ek_lane() == 0) out[dense * head_dim + j] = result * layout.scale;
    }
}

EK_OPERATOR delta_rule(EK_CONST uint32_t head_dim, const float *q, const float *k, const float *v,
                       const float *gates, const float *betas, const float *state, float *out,
                       float *new_state, ek_int n_heads, ek_int n_positions, ek_int n_batch, ek_int qk_heads,
                       ek_int qk_batch, ek_int qk_row_stride, ek_int qk_plane_stride, ek_int qk_batch_stride,
                       ek_int v_row_stride, ek_int v_plane_stride, ek_int v_batch_stride,
                       ek_int state_batch_stride, ek_int n_gates, ek_int n_snapshots, ek_int newest_first,
                       float scale) {
    ek_require(head_dim >= 1 && head_dim <= DELTA_MOST_HEAD_DIM,
               "the head size is {}; it must be from 1 to {}", head_dim, DELTA_MOST_HEAD_DIM);
    REQUIRE_AT_LEAST(n_heads, 1);
    REQUIRE_AT_LEAST(n_positions, 1);
    const tensor_counts n = plan_tensor_counts(head_dim, n_heads, n_positions, n_batch);
    qk_heads = ek_or_default(qk_heads, n_heads);
    qk_batch = ek_or_default(qk_batch, max_int(n.batch, 1));
    n_gates = ek_or_default(n_gates, 1);
    n_snapshots = ek_or_default(n_snapshots, 1);
    REQUIRE_AT_LEAST(qk_heads, 1);
    REQUIRE_AT_LEAST(n_snapshots, 1);
    ek_require(qk_batch >= 1 && n.batch % qk_batch == 0, "qk_batch is {}; it must divide {}", qk_batch,
               n.batch);
    ek_require(n_gates == 1 || n_gates == head_dim, "n_gates is {}; it must be 1 or {}", n_gates, head_dim);
    ek_require(n_positions < ek_device(EK_MAX_LOOP_TRIPS) / 16,
               "n_positions is too large for this device's limit of {} loop trips",
               ek_device(EK_MAX_LOOP_TRIPS));
    const tensor_counts qk_n = {head_dim, qk_heads, n_positions, qk_batch};
    const ek_int state_bytes = 4 * n_heads * head_dim * head_dim;
    state_batch_stride = plan_stride("state", "batch", ek_or_default(state_batch_stride, state_bytes), 4);
    plan_tensor("qk", q, true, 4, &qk_n, 4 * head_dim, qk_row_stride, qk_plane_stride, qk_batch_stride);
    ek_extent(gates, 4 * tensor_rows(&n) * n_gates);
    ek_extent(betas, 4 * tensor_rows(&n));
    ek_extent(state, strided_extent(n.batch, state_batch_stride, state_bytes));
    ek_extent(out, 4 * tensor_rows(&n) * head_dim);
    ek_extent(new_state, n_snapshots * n.batch * state_bytes);
    const delta_layout layout = {
        kernel_counts(&n),
        plan_tensor("qk", k, true, 4, &qk_n, 4 * head_dim, qk_row_stride, qk_plane_stride, qk_batch_stride),
        plan_tensor("v", v, true, 4, &n, 4 * head_dim, v_row_stride, v_plane_stride, v_batch_stride),
        (uint32_t)qk_heads,
        (uint32_t)(n.batch / qk_batch),
        (uint32_t)n_gates,
        kernel_stride(n.batch, state_batch_stride / 4),
        (uint32_t)n_snapshots,
        ek_or_default(newest_first, 0) != 0,
        scale};
    folded_grid(ceil_div(n.batch * n_heads * head_dim, workgroup_teams(DELTA_TEAMS)));
    follow_rows(head_dim, q, k, v, gates, betas, state, out, new_state, layout);
}

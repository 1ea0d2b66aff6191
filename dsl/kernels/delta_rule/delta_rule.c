/* delta_rule: the recurrence of a gated delta network, a kind of linear attention.
 *
 * A head's state is a square matrix whose rows evolve independently. A few lanes keep one row in registers,
 * and take it through all positions. */
#include "tile/rows/tensor.h"

enum { DELTA_TEAMS = 4, DELTA_LANE_VALUES = 16, DELTA_MOST_HEAD_DIM = 1024 };

/* Rows are heads, and planes are positions. */
typedef struct {
    tensor_axes counts, qk, v;
    uint32_t qk_heads, qk_group;
    uint32_t state_stride; /* between sequences, in floats */
    uint32_t snapshots;
    bool newest_first;
    float scale;
} delta_layout;

static uint32_t delta_width(void) {
    return ek_target(EK_SERIAL_LANES) ? 1 : ek_target(EK_TEAM_WIDTH);
}

/* The lanes that share a row. Few lanes need few shuffles, but many registers. */
static uint32_t delta_row_lanes(uint32_t head_dim) {
    const uint32_t wanted = power_of_two_at_least(ceil_div_u32(head_dim, DELTA_LANE_VALUES));
    return ek_target(EK_SUBGROUPS) ? min_u32(delta_width(), wanted) : delta_width();
}

static uint32_t delta_group_rows(uint32_t head_dim) {
    return workgroup_teams(DELTA_TEAMS) * delta_width() / delta_row_lanes(head_dim);
}

/* The sum of the products of a row's values with those of a vector. */
static float delta_dot(uint32_t lanes, uint32_t held, const float *row, const float *vector) {
    float sums[QUAD] = {0};
    EK_UNROLL for (uint32_t e = 0; e < held; e++) {
        sums[e % QUAD] += row[e] * vector[e];
    }
    float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    if (lanes == delta_width()) return ek_team_sum_f32(sum);
    EK_UNROLL for (uint32_t bit = 1; bit < lanes; bit *= 2) {
        sum += ek_shuffle_xor_f32(sum, bit);
    }
    return sum;
}

/* Loads this lane's values of a vector, with zeros past its end. */
static void delta_load(uint32_t head_dim, const float *vector, float *own) {
    const uint32_t lanes = delta_row_lanes(head_dim), lane = ek_lane() % lanes;
    EK_UNROLL for (uint32_t i = 0; i < head_dim; i += lanes) {
        own[i / lanes] = i + lanes <= head_dim || i + lane < head_dim ? (vector + lane)[i] : 0.0f;
    }
}

EK_KERNEL follow_rows(EK_CONST uint32_t head_dim, const float *q, const float *k, const float *v,
                      const float *gates, const float *betas, const float *state, float *out,
                      float *new_state, delta_layout layout, EK_SPEC(0) uint32_t each_gate) {
    ek_workgroup_of_teams(workgroup_teams(DELTA_TEAMS), delta_width());
    follow_previous_launch();
    const uint32_t lanes = delta_row_lanes(head_dim), lane = ek_lane() % lanes,
                   held = ceil_div_u32(head_dim, lanes), heads = layout.counts.row,
                   positions = layout.counts.plane, all_rows = layout.counts.batch * heads * head_dim;
    const uint32_t wanted = folded_group_id() * delta_group_rows(head_dim) + ek_local_id() / lanes,
                   id = min_u32(wanted, all_rows - 1), j = id % head_dim, head = id / head_dim % heads,
                   sequence = id / head_dim / heads;
    const uint32_t qk =
        tensor_offset(&layout.qk, (tensor_axes){head % layout.qk_heads, 0, sequence / layout.qk_group}) / 4;
    const float *values = v + (tensor_offset(&layout.v, (tensor_axes){head, 0, sequence}) / 4 + j);
    float row[held], next_key[held];
    delta_load(head_dim, state + (sequence * layout.state_stride + (head * head_dim + j) * head_dim), row);
    /* Each trip loads what the next one begins with. */
    uint32_t dense = sequence * positions * heads + head;
    float next_gate = gates[dense], next_value = values[0], next_beta = betas[dense];
    delta_load(head_dim, k + qk, next_key);
    for (uint32_t position = 0; position < positions; position++, dense += heads) {
        const uint32_t later = positions - 1 - position, next = position + (later > 0),
                       next_dense = dense + (later > 0) * heads;
        const float decay = expf(next_gate), value = next_value, beta = next_beta;
        float key[held], query[held], own_gates[held];
        if (each_gate) delta_load(head_dim, gates + dense * head_dim, own_gates);
        delta_load(head_dim, q + (qk + position * (layout.qk.plane / 4)), query);
        EK_UNROLL for (uint32_t e = 0; e < held; e++) {
            key[e] = next_key[e];
            row[e] *= each_gate ? expf(own_gates[e]) : decay;
        }
        delta_load(head_dim, k + (qk + next * (layout.qk.plane / 4)), next_key);
        next_gate = gates[next_dense];
        next_beta = betas[next_dense];
        next_value = values[next * (layout.v.plane / 4)];
        const float change = (value - delta_dot(lanes, held, row, key)) * beta;
        EK_UNROLL for (uint32_t e = 0; e < held; e++) {
            row[e] += key[e] * change;
        }
        const float result = delta_dot(lanes, held, row, query);
        if (wanted == id && lane == 0) out[dense * head_dim + j] = result * layout.scale;
        if (wanted != id || later >= layout.snapshots) continue;
        const uint32_t snapshot = layout.newest_first ? later : layout.snapshots - 1 - later;
        EK_UNROLL for (uint32_t i = 0; i < head_dim; i += lanes) {
            if (i + lane < head_dim)
                new_state[(snapshot * all_rows + id) * head_dim + lane + i] = row[i / lanes];
        }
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
        kernel_stride(n.batch, state_batch_stride / 4),
        (uint32_t)n_snapshots,
        ek_or_default(newest_first, 0) != 0,
        scale};
    folded_grid(ceil_div(n.batch * n_heads * head_dim, delta_group_rows(head_dim)));
    follow_rows(head_dim, q, k, v, gates, betas, state, out, new_state, layout, n_gates > 1);
}

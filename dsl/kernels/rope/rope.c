/* rope: the rotary position embedding, in place. A lane turns one pair of a few heads. */
#include "tile/rows/tensor.h"
#include "tile/transform/rotary.h"

enum { ROPE_LANES = 128, ROPE_HEADS = 4 };

/* Rows are heads, and planes are positions. */
EK_KERNEL turn_pairs(EK_CONST element_type type, uint8_t *x, const int32_t *positions,
                     const float *frequencies, const float *divisors, const uint32_t *axes,
                     rotary_rules rules, tensor_axes counts, tensor_axes strides) {
    ek_workgroup(ROPE_LANES);
    follow_previous_launch();
    const uint32_t id = folded_group_id() * ROPE_LANES + ek_local_id(), pair = id % rules.n_pairs,
                   unit = element_bytes(type);
    const tensor_axes groups = {ceil_div_u32(counts.row, ROPE_HEADS), counts.plane, counts.batch};
    tensor_axes at = tensor_row(&groups, id / rules.n_pairs);
    if (at.batch >= counts.batch) return;
    const ek_f32x2 turn = rotary_turn(&rules, positions, frequencies, divisors, axes, at.plane, pair);
    for (; at.row < counts.row; at.row += groups.row) {
        const uint32_t first = tensor_offset(&strides, at) + pair * rules.step * unit,
                       second = first + rules.apart * unit;
        const ek_f32x2 turned =
            rotary_turned(turn, element_load(type, x, first), element_load(type, x, second));
        element_set_bits(type, x, first, element_narrow(type, turned[0]));
        element_set_bits(type, x, second, element_narrow(type, turned[1]));
    }
}

EK_OPERATOR rope(EK_CONST EK_DEFAULT(EK_F32) element_type type, uint8_t *x, const int32_t *positions,
                 const float *frequencies, const float *divisors, const uint32_t *axes, ek_int n_positions,
                 ek_int n_heads, ek_int head_dim, ek_int n_pairs, ek_int interleaved, ek_int n_batch,
                 ek_int x_row_stride, ek_int x_plane_stride, ek_int x_batch_stride, float scale) {
    REQUIRE_AT_LEAST(n_positions, 0);
    REQUIRE_AT_LEAST(n_heads, 0);
    REQUIRE_AT_LEAST(head_dim, 0);
    const tensor_counts n = plan_tensor_counts(head_dim, n_heads, n_positions, n_batch);
    const rotary_rules rules = plan_rotary(positions, frequencies, divisors, axes, n_positions, head_dim,
                                           n_pairs, interleaved, scale);
    const uint32_t unit = element_bytes(type);
    folded_grid(ceil_div(n.batch * n_positions * ceil_div(n_heads, ROPE_HEADS) * rules.n_pairs, ROPE_LANES));
    turn_pairs(
        type, x, positions, frequencies, divisors, axes, rules, kernel_counts(&n),
        plan_tensor("x", x, true, unit, &n, unit * head_dim, x_row_stride, x_plane_stride, x_batch_stride));
}

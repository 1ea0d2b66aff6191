/* linear: a layer's product for one token, with all that surrounds it, in one launch:
 *
 *     y = activation(matrix * n + bias) * (up * n + up_bias) + residual,  where n = weight * x / rms(x)
 *
 * Everything but the first product is optional. With experts, axis 1 of the grid counts those that the token
 * uses. Where the kernel below does not apply, the plan calls the plain operators one after the other. */
#include "kernels/fused/linear/arguments.h"

typedef struct {
    uint32_t matrix_offset, up_offset;
    float epsilon;
    uint32_t last_expert, expert_bytes, x_stride;
} linear_layout;

/* Whether y, where it is the residual, is read with the other addends, before the barriers. Except in CUDA,
 * that would make them fence all memory. */
static inline bool reads_y_early(void) {
    return target_copies_async();
}

typedef struct {
    ek_f32x2 biases;
    float residual;
} row_addends;

/* `first_bias` is that of the expert's first row. */
static inline row_addends linear_addends(const epilogue *e, uint32_t first_bias, uint32_t row, uint32_t end) {
    if (row >= end) return (row_addends){0};
    const float residual = reads_y_early()                  ? epilogue_residual(e, row)
                           : e->rules->flags & HAS_RESIDUAL ? e->residual[row]
                                                            : EMPTY_SUM;
    return (row_addends){epilogue_biases(e, first_bias + row), residual};
}

EK_KERNEL linear_stream(EK_CONST const ek_format *format, EK_CONST value_function activation,
                        EK_CONST slice_style style, const uint8_t *matrices, const float *x,
                        const float *weight, EPILOGUE_PARAMETERS, const int32_t *indices,
                        product_layout layout, product_split split, linear_layout more, epilogue_rules rules,
                        EK_SPEC(4) uint32_t teams, EK_SPEC(1) uint32_t stages,
                        EK_SPEC(0) uint32_t aligned_rows, EK_SPEC(0) uint32_t one_pass,
                        EK_SPEC(0) uint32_t normalises, EK_SPEC(0) uint32_t gated,
                        EK_SPEC(0) uint32_t prefetches, EK_SPEC(0) uint32_t picks) {
    ek_workgroup_of_teams(workgroup_teams(teams), ek_target(EK_TEAM_WIDTH));
    const slice_schedule s = slice_schedule_of(format, 1, style);
    const stream_shape shape = {teams, stages, aligned_rows, one_pass};
    EK_SHARED uint8_t shared[stream_memory_of(&s, ek_team_count(), stages).end];
    const stream_extras extras = {
        true, prefetches, normalises, gated, {more.matrix_offset, more.up_offset}, weight, more.epsilon};
    product_team t = product_team_of(&s, &shape, &layout, &split, &extras, ek_group_id(0), shared);
    layer_begin(&t, &shape, matrices);
    const uint32_t expert =
        picks ? ek_team_uniform_u32(min_u32((uint32_t)indices[ek_group_id(1)], more.last_expert)) : 0;
    if (picks) {
        matrices += expert * more.expert_bytes & ~(CHUNK - 1u);
        x += ek_group_id(1) * more.x_stride;
        residual += ek_group_id(1) * layout.n_rows;
        y += ek_group_id(1) * layout.n_rows;
    }
    /* The lane's first addends are in flight during the product. */
    const uint32_t end = stream_end_row(&t);
    const epilogue e = {activation, &rules, gated, EPILOGUE_ARGUMENTS};
    row_addends addends = linear_addends(&e, expert * layout.n_rows, layer_first_row(&t) + ek_lane(), end);
    stream_multiply(&t, &shape, matrices, x, shared);
    for (uint32_t first = layer_first_row(&t); first < end; first += ek_local_size()) {
        const uint32_t row = first + ek_lane();
        if (!reads_y_early() && rules.flags & ACCUMULATES && row < end) addends.residual = y[row];
        ek_f32x2 sums = addends.biases;
        for (uint32_t which = 0; which < (gated ? 2 : 1); which++) {
            const float product = stream_rows(&t, matrices, x, which, first);
            sums += which ? (ek_f32x2){EMPTY_SUM, product} : (ek_f32x2){product, EMPTY_SUM};
        }
        if (row < end) y[row] = epilogue_value(&e, sums) + addends.residual;
        addends = linear_addends(&e, expert * layout.n_rows, row + ek_local_size(), end);
    }
}

EK_OPERATOR linear(EK_CONST const ek_format *format,
                   EK_CONST EK_DEFAULT(EK_IDENTITY) value_function activation,
                   EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, const uint8_t *matrices,
                   const float *x, const float *weight, EPILOGUE_PARAMETERS, ek_int n_rows, ek_int row_length,
                   ek_int matrix_offset, ek_int up_offset, ek_int accumulate, ek_int prefetch, float epsilon,
                   float alpha, float beta, EXPERT_PARAMETERS) {
    linear_call c = {format,
                     activation,
                     precision,
                     matrices,
                     x,
                     weight,
                     EPILOGUE_ARGUMENTS,
                     n_rows,
                     row_length,
                     1,
                     EK_OMITTED,
                     {matrix_offset, up_offset},
                     epsilon,
                     alpha,
                     beta,
                     EXPERT_ARGUMENTS};
    plan_linear(&c, accumulate);
    if (!layer_streams(format)) {
        linear_by_plain_operators(&c, false);
        return;
    }
    const bool gated = c.gated, picks = ek_given(indices),
               prefetches = ek_or_default(prefetch, 0) != 0 && !picks;
    const bool wants_light = plan_light((gated ? 2 : 1) * c.y_columns * n_rows * row_length, row_length);
    for (uint32_t light = 0; light <= target_has_warps(); light++) {
        if (wants_light != light) continue;
        const slice_style style = {precision, light};
        const slice_schedule s = slice_schedule_of(format, 1, style);
        const product_layout layout =
            layer_layout(format, n_rows, row_length, c.end - (c.experts.n_experts - 1) * c.matrix_bytes);
        const ek_int unit = gated ? 2 : 1, tiles = unit * ceil_div(n_rows, s.rows);
        stream_shape shape = plan_stream_shape(&s, 16);
        const product_split split = plan_stream_split(&s, &shape, layout.row_blocks, layout.row_stride, tiles,
                                                      unit, max_int(1, plan_stream_wave() / c.y_columns));
        const linear_layout more = {(uint32_t)c.offsets[0],
                                    (uint32_t)c.offsets[1],
                                    c.epsilon,

                                    (uint32_t)(c.experts.n_experts - 1),
                                    kernel_stride(c.experts.n_experts, c.matrix_bytes),
                                    (uint32_t)(c.experts.x_per_expert * row_length)};
        ek_grid(ceil_div(tiles, split.group_tiles), c.y_columns, 1);
        linear_stream(format, activation, style, matrices, x, weight, EPILOGUE_ARGUMENTS, indices, layout,
                      split, more, c.rules, shape.teams, shape.stages, shape.aligned_rows, shape.one_pass,
                      ek_given(weight), gated, prefetches && target_copies_async(), picks);
    }
}

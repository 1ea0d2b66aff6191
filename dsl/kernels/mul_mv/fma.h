/* mul_mv's kernel for GPUs. */
#ifndef EK_KERNELS_MUL_MV_FMA_H
#define EK_KERNELS_MUL_MV_FMA_H

#include "tile/product/dot_rows.h"

EK_KERNEL mul_mv_fma(EK_CONST const ek_format *format, EK_CONST uint32_t tile_columns,
                     EK_CONST ek_precision precision, const uint8_t *matrix, const uint8_t *params,
                     const float *x, float *y, const int32_t *indices, product_layout layout,
                     product_batch batch, product_split split, EK_SPEC(4) uint32_t teams,
                     EK_SPEC(1) uint32_t stages, EK_SPEC(0) uint32_t aligned_rows,
                     EK_SPEC(0) uint32_t one_pass) {
    ek_workgroup_of_teams(workgroup_teams(teams), ek_target(EK_TEAM_WIDTH));
    const slice_schedule s = slice_schedule_of(format, tile_columns, (slice_style){precision, false});
    const stream_shape shape = {teams, stages, aligned_rows, one_pass};
    EK_SHARED uint8_t shared[stream_memory_of(&s, ek_team_count(), stages).end];
    follow_previous_launch();
    const batch_entry entry = batch_entry_of(format, &batch, indices);
    if (!entry.exists) return;
    const stream_extras extras = {.offsets = {entry.matrix}, .params = params};
    layout.extent += entry.matrix;
    x += entry.x;
    y += entry.y;
    if (s.integers) {
        x += ek_group_id(1) * layout.x_column_stride;
        y += ek_group_id(1) * layout.y_column_stride;
        layout.n_columns = 1;
    }
    product_team t = product_team_of(&s, &shape, &layout, &split, &extras, ek_group_id(0), shared);
    stream_multiply(&t, &shape, matrix, x, shared);
    if (s.integers) {
        const uint32_t end = stream_end_row(&t);
        for (uint32_t first = stream_first_row(&t) + ek_team_id() * ek_team_width(); first < end;
             first += ek_local_size()) {
            const float product = stream_rows(&t, matrix, x, 0, first);
            if (first + ek_lane() < end) y[first + ek_lane()] = product;
        }
        return;
    }
    const uint32_t count = slice_products(&s);
    for (uint32_t i = ek_local_id(); i < (t.end_tile - t.first_tile) * count; i += ek_local_size()) {
        const uint32_t tile = t.first_tile + i / count, row = tile * s.rows + i % s.rows,
                       column = ek_group_id(1) * tile_columns + i % count / s.rows;
        if (row < layout.n_rows && column < layout.n_columns)
            y[column * layout.y_column_stride + row] = stream_product(&t, tile, i % count);
    }
}

static inline void plan_mul_mv_fma(const ek_format *format, uint32_t tile_columns, ek_precision precision,
                                   const uint8_t *matrix, const uint8_t *params, float *y,
                                   const product_operands *p) {
    const slice_schedule s = slice_schedule_of(format, tile_columns, (slice_style){precision, false});
    report_lookup("matrix", &s.block, &s.how);
    stream_shape shape = plan_stream_shape(&s, 16);
    const ek_int tiles = ceil_div(p->n.n_rows, s.rows),
                 wave = max_int(1, plan_stream_wave() / max_int(1, p->n.n_entries));
    const product_split split = plan_stream_split(&s, &shape, p->n.row_blocks, p->row_stride, tiles, 1, wave);
    ek_grid(ceil_div(tiles, split.group_tiles), ceil_div(p->n.n_columns, tile_columns), p->n.n_entries);
    mul_mv_fma(format, tile_columns, precision, matrix, params, p->x, y, p->indices, p->layout, p->batch,
               split, shape.teams, shape.stages, shape.aligned_rows, shape.one_pass);
}

#endif

/* mul_mm's kernel for the tensor cores. gemm_layout.h explains the schedule. */
#ifndef EK_KERNELS_MUL_MM_MMA_H
#define EK_KERNELS_MUL_MM_MMA_H

#include "kernels/mul_mm/finish.h"
#include "tile/decode/report.h"
#include "tile/load/async.h"
#include "tile/load/gemm_rows.h"
#include "tile/product/gemm_panel.h"

/* Decodes a staged tile, and multiplies each slab's worth of it as soon as that is ready. */
static inline void multiply_tile(const gemm_rows *rows, uint32_t index, const f16_decoder *decoder,
                                 const row_place *places, gemm_panel *panel, ek_u32x4 *next_tile,
                                 ek_u32x4 *next_slab, ek_f32x4 *sums) {
    const gemm_tile *tile = rows->tile;
    const uint32_t pairs = tile->row.values / (2 * GEMM_ROW_LANES);
    const uint32_t run_pairs = tile->row.length / 2, slab_pairs = 2 * panel->s->steps;
    operand_run runs[2];
    ek_u32x4 a[panel->s->steps];
    EK_UNROLL for (uint32_t pair = 0; pair < pairs; pair++) {
        const uint32_t run = pair / run_pairs;
        EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
            if (pair % run_pairs == 0)
                operand_load(decoder, places[half], gemm_run(tile, ek_lane() % GEMM_ROW_LANES, run),
                             tile->twins, run % 2, &runs[half]);
            a[pair % slab_pairs / 2][pair % 2 * 2 + half] =
                operand_pair(decoder, &runs[half], pair % run_pairs);
        }
        if (pair == pairs - 1 && gemm_rows_come_late(rows->s)) gemm_rows_fetch(rows, index + 1, 0, next_tile);
        if (pair % slab_pairs == slab_pairs - 1) panel_multiply(panel, a, next_slab, sums);
    }
}

/* Finishes a panel. This is a loop, because fetching its code for every column would take longer than running
 * it. */
static inline void finish_panel(const gemm_team *t, const column_record *records, uint32_t vectors,
                                const ek_f32x4 *sums) {
    const uint32_t at_once = min_u32(vectors, FINISH_VECTORS);
    for (uint32_t first = 0; first < vectors; first += at_once) {
        if (ek_team_uniform_u32(records[first * GEMM_VECTOR].y) == NO_COLUMN) break;
        ek_f32x4 some[at_once];
        EK_UNROLL for (uint32_t from = 0; from < vectors; from += at_once) {
            if (from > 0 && from != first) continue;
            EK_UNROLL for (uint32_t i = 0; i < at_once; i++) {
                some[i] = sums[from + i];
            }
        }
        finish_columns(t, records + first * GEMM_VECTOR, at_once, some);
    }
}

/* The first way's teams add up the others' sums. Each team's lie where its tiles did. */
static inline void gather_ways(const gemm_layout *layout, uint32_t vectors, uint8_t *staged,
                               uint32_t team_bytes, ek_f32x4 *sums) {
    ek_f32x4 *own = (ek_f32x4 *)(staged + ek_team_id() * team_bytes) + ek_lane();
    if (layout->ways == 1) return;
    ek_team_barrier();
    EK_UNROLL for (uint32_t i = 0; i < vectors; i++) {
        own[i * ek_team_width()] = sums[i];
    }
    ek_barrier();
    for (uint32_t way = 1; ek_team_id() < layout->row_teams && way < layout->ways; way++) {
        EK_UNROLL for (uint32_t i = 0; i < vectors; i++) {
            sums[i] += own[way * layout->row_teams * (team_bytes / CHUNK) + i * ek_team_width()];
        }
    }
}

/* The grid is panels by rows by splits, so workgroups that run together share their rows through L2. A kernel
 * that `prefetches` has only one matrix, and starts on it while the columns are still being narrowed. */
EK_KERNEL mul_mm_mma(EK_CONST const ek_format *format, EK_CONST value_function activation,
                     EK_CONST gemm_schedule s, const uint8_t *matrix, const uint8_t *params, const float *x,
                     const float *weight, EPILOGUE_PARAMETERS, const ek_u32x4 *halves,
                     const column_record *records, const uint32_t *matrices, ek_f32x4 *partials,
                     gemm_layout layout, EK_SPEC(1) uint32_t direct_teams, EK_SPEC(0) uint32_t aligned_rows,
                     EK_SPEC(0) uint32_t gated, EK_SPEC(0) uint32_t prefetches) {
    ek_workgroup_of_teams(s.direct ? direct_teams : s.teams, ek_target(EK_TEAM_WIDTH));
    const uint32_t row_teams = s.direct ? layout.row_teams : s.teams,
                   way = s.direct ? ek_team_id() * layout.reciprocal >> 16 : 0;
    pipeline_pin_addresses();
    ek_allow_next_launch();
    if (!prefetches) ek_await_previous_launch();
    const gemm_team t = {format,
                         {activation, &layout.rules, gated, EPILOGUE_ARGUMENTS},
                         &layout,
                         matrix,
                         params,
                         x,
                         weight,
                         (ek_group_id(1) - way) * row_teams + ek_team_id(),
                         prefetches ? 0 : matrices[ek_group_id(0)]};
    if (t.matrix_at == NO_COLUMN) return;

    const gemm_tile tile = gemm_tile_of(format, s.order);
    const lookup *how = &tile.lookup.how;
    report_f16("matrix", &tile.row, &tile.lookup);
    EK_SHARED ek_u32x4 slabs[s.direct ? 1 : s.slabs * gemm_padded(&s, gemm_slab_vectors(&s))];
    EK_SHARED ek_u32x4 lines[max_u32(1, s.teams * gemm_line_vectors(&s))];
    EK_SHARED float table[lookup_table_floats(how)], levels[lookup_levels_floats(how)];
    EK_SHARED uint8_t staged[ek_team_count() * gemm_team_bytes(format, &s)];
    EK_SHARED column_record columns[s.columns];
    EK_SHARED ek_mbarrier full[s.slabs], turns[2];

    const uint32_t first_tile = min_u32((ek_group_id(2) + way) * layout.split_tiles, layout.tiles),
                   quad = ek_lane() / GEMM_ROW_LANES,
                   end_tile = min_u32(first_tile + layout.split_tiles, layout.tiles),
                   tile_slabs = tile.row.values / (s.steps * GEMM_STEP), vectors = s.columns / GEMM_VECTOR;
    gemm_rows rows = {.s = &s,
                      .tile = &tile,
                      .matrix = strided_rows_of(matrix, layout.extent, 0, 0, 0, 1),
                      .rows = {team_row_offset(&t, quad, 0), team_row_offset(&t, quad, 1)},
                      .row_blocks = layout.row_blocks,
                      .end_tile = end_tile,
                      .aligned = aligned_rows,
                      .shared = staged,
                      .at = ek_team_id() * gemm_team_bytes(format, &s) + quad * gemm_pitch(format, s.order)};
    gemm_panel panel = {.s = &s,
                        .source = halves + (ek_group_id(0) * layout.tiles + first_tile) * tile_slabs *
                                               gemm_slab_vectors(&s),
                        .count = (end_tile - first_tile) * tile_slabs,
                        .shared = slabs,
                        .lines = lines + ek_team_id() * gemm_line_vectors(&s),
                        .full = full,
                        .turns = turns};
    ek_u32x4 next_tile[2 * gemm_rows_rounds(&tile)], next_slab[panel_rounds(&s)];
    f16_decoder decoder = f16_decoder_begin(&tile.row, &tile.lookup, params, levels, table);
    if (tile.twins) operand_prepare_twins(&decoder);
    gemm_rows_start(&rows, first_tile, next_tile);
    panel_prepare(&panel);
    decoder_store_levels(&decoder.floats);
    ek_barrier();
    f16_decoder_build_table(&decoder);

    if (prefetches) ek_await_previous_launch();
    panel_start(&panel, next_slab);
    for (uint32_t i = ek_local_id(); i < s.columns; i += ek_local_size())
        columns[i] = records[ek_group_id(0) * s.columns + i];
    ek_barrier();

    ek_f32x4 sums[vectors];
    EK_UNROLL for (uint32_t i = 0; i < vectors; i++) {
        sums[i] = splat_f32x4(0.0f);
    }
    for (uint32_t i = first_tile, stage = 0; i < end_tile;
         i++, stage = stage + 1 < s.stages ? stage + 1 : 0) {
        row_place places[2];
        gemm_rows_next(&rows, i, stage, next_tile, places);
        multiply_tile(&rows, i, &decoder, places, &panel, next_tile, next_slab, sums);
    }
    panel_finish(&panel, sums);
    if (s.direct) gather_ways(&layout, vectors, staged, gemm_team_bytes(format, &s), sums);

    if (s.direct || ek_group_count(2) == 1) {
        if (way == 0) finish_panel(&t, columns, vectors, sums);
        return;
    }
    const uint32_t first = partial_place(ek_group_id(2), ek_group_count(0) * vectors,
                                         ek_group_id(0) * vectors, ek_group_count(1) * s.teams, t.index);
    EK_UNROLL for (uint32_t i = 0; i < vectors; i++) {
        (partials + first)[i * ek_team_width()] = sums[i];
    }
}

#endif

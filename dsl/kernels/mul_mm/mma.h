/* mul_mm's kernel for the tensor cores, and its plan. gemm_layout.h explains the schedule. A call is up to
 * four launches: experts' columns are sorted, the columns are narrowed, this kernel multiplies, and splits
 * are added up.
 */
#ifndef EK_KERNELS_MUL_MM_MMA_H
#define EK_KERNELS_MUL_MM_MMA_H

#include "kernels/mul_mm/finish.h"
#include "tile/decode/report.h"
#include "tile/load/async.h"
#include "tile/load/gemm_rows.h"
#include "tile/product/gemm_panel.h"

/* Decodes a staged tile, and multiplies each slab's worth of it as soon as that is ready. */
static inline void multiply_tile(const gemm_tile *tile, const f16_decoder *decoder, const row_place *places,
                                 gemm_panel *panel, ek_u32x4 *next_slab, ek_f32x4 *sums) {
    const uint32_t run_pairs = tile->row.length / 2, slab_pairs = 2 * panel->s->steps;
    operand_run runs[2];
    ek_u32x4 a[panel->s->steps];
    EK_UNROLL for (uint32_t pair = 0; pair < tile->row.values / (2 * GEMM_ROW_LANES); pair++) {
        const uint32_t run = pair / run_pairs;
        EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
            if (pair % run_pairs == 0)
                operand_load(decoder, &tile->lookup, places[half],
                             gemm_run(tile, ek_lane() % GEMM_ROW_LANES, run), tile->twins, run % 2,
                             &runs[half]);
            a[pair % slab_pairs / 2][pair % 2 * 2 + half] =
                operand_pair(decoder, &tile->lookup, &runs[half], pair % run_pairs);
        }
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

/* The grid is panels by rows by splits, so workgroups that run together share their rows through L2. A kernel
 * that `prefetches` has only one matrix, and starts on it while the columns are still being narrowed. */
EK_KERNEL mul_mm_mma(EK_CONST const ek_format *format, EK_CONST value_function activation,
                     EK_CONST gemm_schedule s, const uint8_t *matrix, const uint8_t *params, const float *x,
                     const float *weight, const float *bias, const float *residual, float *y,
                     const ek_u32x4 *halves, const column_record *records, const uint32_t *matrices,
                     ek_f32x4 *partials, gemm_layout layout, EK_SPEC(0) uint32_t aligned_rows,
                     EK_SPEC(0) uint32_t gated, EK_SPEC(0) uint32_t prefetches) {
    ek_workgroup_of_teams(s.teams, ek_target(EK_TEAM_WIDTH));
    if (ek_option("pin", 1)) pipeline_pin_addresses();
    ek_allow_next_launch();
    if (!prefetches) ek_await_previous_launch();
    const gemm_team t = {format,
                         activation,
                         &layout,
                         gated,
                         matrix,
                         params,
                         x,
                         weight,
                         bias,
                         residual,
                         y,
                         ek_group_id(1) * s.teams + ek_team_id(),
                         prefetches ? 0 : matrices[ek_group_id(0)]};
    if (t.matrix_at == NO_COLUMN) return;

    const gemm_tile tile = gemm_tile_of(format, s.order);
    const lookup *how = &tile.lookup.pairs.how;
    report_f16("matrix", &tile.row, &tile.lookup.pairs);
    EK_SHARED ek_u32x4 slabs[s.slabs * gemm_slab_vectors(&s)];
    EK_SHARED float table[lookup_table_floats(how)], levels[lookup_levels_floats(how)];
    EK_SHARED uint8_t staged[s.teams * gemm_team_bytes(format, &s)];
    EK_SHARED column_record columns[s.columns];
    EK_SHARED ek_mbarrier full[s.slabs], empty[s.slabs];

    const uint32_t first_tile = ek_group_id(2) * layout.split_tiles, quad = ek_lane() / GEMM_ROW_LANES,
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
                        .full = full,
                        .empty = empty};
    ek_u32x4 next_tile[2 * gemm_rows_rounds(&tile)], next_slab[panel_rounds(&s)];
    f16_decoder decoder = f16_decoder_begin(&tile.row, &tile.lookup.pairs, params, levels, table);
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
        multiply_tile(&tile, &decoder, places, &panel, next_slab, sums);
    }
    panel_finish(&panel, sums);

    if (ek_group_count(2) == 1) {
        finish_panel(&t, columns, vectors, sums);
        return;
    }
    const uint32_t first = partial_place(ek_group_id(2), ek_group_count(0) * vectors,
                                         ek_group_id(0) * vectors, ek_group_count(1) * s.teams, t.index);
    EK_UNROLL for (uint32_t i = 0; i < vectors; i++) {
        (partials + first)[i * ek_team_width()] = sums[i];
    }
}

/* ---- The plan */

/* What is fused with the product. The buffers may be null. */
typedef struct {
    value_function activation;
    const float *weight, *bias, *residual;
    ek_int offsets[2];
    float epsilon;
    bool gated, accumulates;
} gemm_extras;

/* The widths of panels. mma has no registers for the last. */
enum { PANEL_WIDTHS = 4 };

static inline uint32_t panel_width(uint32_t i) {
    return i ? 32u << i : 16;
}

/* Whether the kernel above can take a format. */
static inline bool gemm_applies(const ek_format *format, ek_precision precision) {
    return uses_tensor_cores(precision) && ek_target(EK_SUBGROUPS) && ek_target(EK_TEAM_WIDTH) == 32 &&
           gemm_schedule_of(format, panel_width(0), false).teams > 0;
}

typedef struct {
    ek_int panels, row_groups, tiles, split_tiles, splits;
    ek_int cycles; /* an estimate */
} gemm_grid;

/* Splits K where the panels and rows alone would leave half the device idle. */
static inline gemm_grid plan_gemm_grid(const ek_format *format, const gemm_schedule *s,
                                       const product_operands *p, bool gated) {
    enum {
        DECODING_CYCLES = 64,
        WAVE_CYCLES = 3000,
        COLUMN_CYCLES = 16,
        LAUNCH_CYCLES = 4000,
        MOST_SPLITS = 16
    };
    const ek_int units = ek_device(EK_COMPUTE_UNITS), rows = s->teams * GEMM_ROWS / (gated ? 2 : 1);
    gemm_grid g = {plan_panels(p, s->columns), ceil_div(p->n.n_rows, rows),
                   ceil_div(p->n.row_blocks, s->order.blocks)};
    const ek_int groups = max_int(1, g.panels * g.row_groups);
    const ek_int wanted = max_int(1, ek_tunable("splits", min_int(units / groups, MOST_SPLITS)));
    g.split_tiles = max_int(1, ceil_div(g.tiles, wanted));
    g.splits = max_int(1, ceil_div(g.tiles, g.split_tiles));
    /* A step takes the longer of its decoding and its product, and some of the other. */
    const ek_int steps = g.split_tiles * s->order.blocks * ek_stored_values(format) / GEMM_STEP,
                 step = (max_u32(s->columns, DECODING_CYCLES) + min_u32(s->columns, DECODING_CYCLES) / 3) *
                        s->teams / 8;
    g.cycles =
        ceil_div(groups * g.splits, units) * (steps * step + WAVE_CYCLES + COLUMN_CYCLES * s->columns) +
        (g.splits > 1 ? LAUNCH_CYCLES + 2 * COLUMN_CYCLES * s->columns : 0);
    return g;
}

static inline bool plan_rows_are_aligned(const product_operands *p) {
    return (p->layout.row_stride | p->batch.matrix.plane | p->batch.matrix.batch) % CHUNK == 0;
}

static inline void launch_gemm(const ek_format *format, gemm_schedule s, const uint8_t *matrix,
                               const uint8_t *params, float *y, const product_operands *p,
                               const gemm_extras *e) {
    const gemm_grid g = plan_gemm_grid(format, &s, p, e->gated);
    const ek_int slots = g.panels * s.columns, teams = g.row_groups * s.teams,
                 depth = g.tiles * s.order.blocks * ek_stored_values(format);
    const uint32_t *routes = plan_routes(p, s.columns);
    ek_u32x4 *halves = ek_scratch(2 * slots * depth);
    column_record *records = ek_scratch(slots * sizeof(column_record));
    uint32_t *matrices = ek_scratch(4 * g.panels);
    ek_f32x4 *partials = ek_scratch(g.splits > 1 ? 4 * g.splits * teams * GEMM_ROWS * slots : 0);

    /* Few columns get wide workgroups, because the product waits for them. */
    folded_grid(slots);
    narrow_columns(format, s.order, params, p->x, e->weight, p->indices, routes, halves, records, matrices,
                   p->layout, p->batch, (narrow_layout){s.columns, (uint32_t)slots, e->epsilon},
                   plan_teams(slots <= ek_device(EK_COMPUTE_UNITS) ? 32 : 8, 0, 4), ek_given(e->weight));

    const gemm_layout layout = {p->layout.n_rows,
                                p->layout.row_blocks,
                                p->layout.row_stride,
                                (uint32_t)p->matrix_bytes,
                                (uint32_t)e->offsets[0],
                                (uint32_t)e->offsets[1],
                                (uint32_t)g.tiles,
                                (uint32_t)g.split_tiles,
                                e->epsilon,
                                ek_given(e->weight),
                                ek_given(e->bias),
                                ek_given(e->residual),
                                e->accumulates};
    const bool aligned =
        plan_rows_are_aligned(p) && (g.tiles == 1 || p->n.row_blocks * format->bytes % CHUNK == 0);
    ek_grid(g.panels, g.row_groups, g.splits);
    mul_mm_mma(format, e->activation, s, matrix, params, p->x, e->weight, e->bias, e->residual, y, halves,
               records, matrices, partials, layout, aligned, e->gated,
               p->n.n_entries == 1 && !p->batch.n_matrices);

    ek_grid(g.splits > 1 ? slots / (PARTIALS_VECTORS * GEMM_VECTOR) : 0, ceil_div(teams, PARTIALS_TEAMS), 1);
    finish_splits(format, e->activation, matrix, params, p->x, e->weight, e->bias, e->residual, y, records,
                  matrices, partials, layout,
                  (partials_layout){(uint32_t)g.splits, (uint32_t)teams, (uint32_t)(slots / GEMM_VECTOR),
                                    s.columns / GEMM_VECTOR},
                  e->gated);
}

/* Takes the quickest width of panel, of those that are not far wider than the columns. */
static inline void plan_gemm(const ek_format *format, const uint8_t *matrix, const uint8_t *params, float *y,
                             const product_operands *p, const gemm_extras *e) {
    enum { SCHEDULES = 2 * PANEL_WIDTHS };
    if (p->n.n_rows == 0 || p->n.n_entries * p->n.n_columns == 0) return;
    const bool warpgroups = ek_device(EK_HAS_WARPGROUPS) && ek_tunable("warpgroups", 1);
    const ek_int wanted = ek_tunable("panel", 0), columns = plan_columns_per_matrix(p);
    gemm_schedule schedules[SCHEDULES];
    ek_int best = 0, least = INT64_MAX;
    EK_UNROLL for (uint32_t i = 0; i < SCHEDULES; i++) {
        const bool by_warpgroups = i >= PANEL_WIDTHS,
                   exists = by_warpgroups ? ek_target(EK_WARPGROUPS) : i < PANEL_WIDTHS - 1;
        const uint32_t width = panel_width(i % PANEL_WIDTHS);
        schedules[i] = exists ? gemm_schedule_of(format, width, by_warpgroups) : (gemm_schedule){0};
        if (!schedules[i].teams) continue;
        const bool suits =
            wanted ? width == wanted : i % PANEL_WIDTHS == 0 || columns > panel_width(i % PANEL_WIDTHS - 1);
        const ek_int cycles = plan_gemm_grid(format, &schedules[i], p, e->gated).cycles *
                              (by_warpgroups == warpgroups ? 1 : 1024);
        const bool better = suits && (warpgroups || !by_warpgroups) && cycles < least;
        best = better ? i : best;
        least = better ? cycles : least;
    }
    EK_UNROLL for (uint32_t i = 0; i < SCHEDULES; i++) {
        if (schedules[i].teams && best == i) launch_gemm(format, schedules[i], matrix, params, y, p, e);
    }
}

#endif

/* Plans a product on the tensor cores. A call is up to four launches: experts' columns are sorted, the
 * columns are narrowed, mul_mm_mma multiplies, and splits are added up. */
#ifndef EK_KERNELS_MUL_MM_MMA_PLAN_H
#define EK_KERNELS_MUL_MM_MMA_PLAN_H

#include "kernels/mul_mm/mma.h"

/* What is fused with the product. The buffers may be null. */
typedef struct {
    epilogue after;
    const float *weight;
    ek_int offsets[2];
    float epsilon;
} gemm_extras;

/* The widths of panels, and what multiplies by them. mma has no registers for the widest. */
static const struct {
    uint32_t columns;
    gemm_product product;
} panel_kinds[] = {{16, BY_TEAMS},      {32, BY_TEAMS},       {64, BY_TEAMS},       {128, BY_TEAMS},
                   {64, BY_WARPGROUPS}, {128, BY_WARPGROUPS}, {256, BY_WARPGROUPS}, {64, BY_SHARED_PRODUCTS}};

enum {
    PANEL_KINDS = sizeof panel_kinds / sizeof *panel_kinds,
    MOST_SPLITS = 16,
    TIGHT_COLUMNS = 64,    /* the widest panel where registers are tight */
    DIRECT_FEW_ROWS = 128, /* with more, several direct panels would read the columns too often */
};

/* Whether mul_mm_mma can take a format. */
static inline bool gemm_applies(const ek_format *format, ek_precision precision) {
    return uses_tensor_cores(precision) && ek_target(EK_SUBGROUPS) && ek_target(EK_TEAM_WIDTH) == 32 &&
           gemm_schedule_of(format, GEMM_DIRECT_COLUMNS, BY_TEAMS).teams > 0;
}

typedef struct {
    ek_int teams, row_teams;           /* of a workgroup */
    ek_int panels, row_groups;         /* the grid */
    ek_int tiles, split_tiles, splits; /* those of a direct panel are ways */
    ek_int cycles;                     /* an estimate */
} gemm_grid;

static inline void plan_splits(gemm_grid *g, ek_int wanted) {
    g->split_tiles = max_int(1, ceil_div(g->tiles, max_int(1, wanted)));
    g->splits = max_int(1, ceil_div(g->tiles, g->split_tiles));
}

/* Shares the rows out evenly among whole waves of workgroups. Teams that are left over become further ways.
 */
static inline void plan_direct_grid(const ek_format *format, const gemm_schedule *s, ek_int row_teams,
                                    gemm_grid *g) {
    enum { UNIT_TEAMS = 16, STEP_CYCLES = 38, COLUMN_CYCLES = 2, WAVE_CYCLES = 4000 };
    g->teams =
        min_int(s->teams, plan_teams(s->teams, gemm_common_bytes(format, s), gemm_team_bytes(format, s)));
    const ek_int wave = ek_device(EK_COMPUTE_UNITS) * max_int(1, UNIT_TEAMS / g->teams),
                 all = row_teams * g->panels, waves = ceil_div(all, wave * g->teams);
    g->row_groups = max_int(ceil_div(row_teams, g->teams), min_int(row_teams, waves * wave / g->panels));
    g->row_teams = max_int(1, min_int(g->teams, ek_tunable("row_teams", ceil_div(row_teams, g->row_groups))));
    g->row_groups = ceil_div(row_teams, g->row_teams);
    plan_splits(g, g->teams / g->row_teams);
    const ek_int steps = g->split_tiles * s->order.blocks * ek_stored_values(format) / GEMM_STEP,
                 abreast =
                     max_int(2, ceil_div(g->row_teams * g->splits * max_int(1, UNIT_TEAMS / g->teams), 4));
    g->cycles = ceil_div(g->panels * g->row_groups, wave) *
                (steps * abreast * (STEP_CYCLES + COLUMN_CYCLES * s->columns) + WAVE_CYCLES);
}

/* Splits K where the panels and rows alone would leave half the device idle. */
static inline void plan_staged_grid(const ek_format *format, const gemm_schedule *s, ek_int row_teams,
                                    gemm_grid *g) {
    enum { DECODING_CYCLES = 105, WAVE_CYCLES = 5000, COLUMN_CYCLES = 36, LAUNCH_CYCLES = 6000 };
    g->teams = g->row_teams = s->teams;
    g->row_groups = ceil_div(row_teams, s->teams);
    const ek_int units = ek_device(EK_COMPUTE_UNITS), groups = g->panels * g->row_groups;
    plan_splits(g, ek_tunable("splits", min_int(units / groups, MOST_SPLITS)));
    const ek_int steps = g->split_tiles * s->order.blocks * ek_stored_values(format) / GEMM_STEP,
                 step = (s->order.warpgroups ? s->columns : 2 * s->columns) + DECODING_CYCLES;
    g->cycles = ceil_div(groups * g->splits, units) *
                    (steps * step * s->teams / 8 + WAVE_CYCLES + COLUMN_CYCLES * s->columns) +
                (g->splits > 1 ? LAUNCH_CYCLES + COLUMN_CYCLES * s->columns * g->splits * groups / units : 0);
}

static inline gemm_grid plan_gemm_grid(const ek_format *format, const gemm_schedule *s,
                                       const product_operands *p, bool gated) {
    const ek_int row_teams = max_int(1, ceil_div(p->n.n_rows, GEMM_ROWS / (gated ? 2 : 1)));
    gemm_grid g = {.panels = max_int(1, plan_panels(p, s->columns)),
                   .tiles = ceil_div(p->n.row_blocks, s->order.blocks)};
    if (s->direct)
        plan_direct_grid(format, s, row_teams, &g);
    else
        plan_staged_grid(format, s, row_teams, &g);
    return g;
}

static inline bool plan_rows_are_aligned(const product_operands *p) {
    return (p->layout.row_stride | p->batch.matrix.plane | p->batch.matrix.batch) % CHUNK == 0;
}

static inline void launch_gemm(const ek_format *format, gemm_schedule s, const uint8_t *matrix,
                               const uint8_t *params, const product_operands *p, const gemm_extras *e) {
    const epilogue *after = &e->after;
    const gemm_grid g = plan_gemm_grid(format, &s, p, e->after.gated);
    const ek_int slots = g.panels * s.columns, teams = g.row_groups * g.row_teams,
                 splits = s.direct ? 1 : g.splits;
    const narrowed_columns n = plan_narrowing(format, s.order, params, e->weight, e->epsilon, p, s.columns);
    ek_f32x4 *partials = ek_scratch(splits > 1 ? 4 * splits * teams * GEMM_ROWS * slots : 0);

    const gemm_layout layout = {p->layout.n_rows,
                                p->layout.row_blocks,
                                p->layout.row_stride,
                                (uint32_t)p->matrix_bytes,
                                (uint32_t)e->offsets[0],
                                (uint32_t)e->offsets[1],
                                (uint32_t)g.tiles,
                                (uint32_t)g.split_tiles,
                                (uint32_t)g.splits,
                                (uint32_t)g.row_teams,
                                (uint32_t)ceil_div(1 << 16, g.row_teams),
                                e->epsilon,
                                ek_given(e->weight),
                                *after->rules};
    const bool aligned =
        plan_rows_are_aligned(p) && (g.tiles == 1 || p->n.row_blocks * format->bytes % CHUNK == 0);
    ek_grid(g.panels, g.row_groups, splits);
    mul_mm_mma(format, e->after.activation, s, matrix, params, p->x, e->weight, after->bias, after->up_bias,
               after->residual, after->y, n.halves, n.records, n.matrices, partials, layout,
               s.direct ? (uint32_t)g.teams : 1, aligned, e->after.gated, plan_is_single(p));
    if (s.direct) return;

    ek_grid(splits > 1 ? slots / (PARTIALS_VECTORS * GEMM_VECTOR) : 0, ceil_div(teams, PARTIALS_TEAMS), 1);
    finish_splits(format, e->after.activation, matrix, params, p->x, e->weight, after->bias, after->up_bias,
                  after->residual, after->y, n.records, n.matrices, partials, layout,
                  (partials_layout){(uint32_t)g.splits, (uint32_t)teams, (uint32_t)(slots / GEMM_VECTOR),
                                    s.columns / GEMM_VECTOR},
                  e->after.gated);
}

static inline bool target_has_panels(gemm_product product, uint32_t columns) {
    if (product == BY_TEAMS) return !ek_target(EK_TIGHT_REGISTERS) || columns <= TIGHT_COLUMNS;
    return product == BY_WARPGROUPS ? ek_target(EK_WARPGROUPS) : ek_target(EK_SHARED_PRODUCTS);
}

/* Takes the quickest kind of panel, of those that are less than twice as wide as the columns. A device with
 * shared products has only one kind. */
static inline void plan_gemm(const ek_format *format, const uint8_t *matrix, const uint8_t *params,
                             const product_operands *p, const gemm_extras *e) {
    if (p->n.n_rows == 0 || p->n.n_entries * p->n.n_columns == 0) return;
    const bool warpgroups = ek_device(EK_HAS_WARPGROUPS) && ek_tunable("warpgroups", 1),
               shared_products = ek_device(EK_HAS_SHARED_PRODUCTS);
    const ek_int wanted = ek_tunable("panel", 0), columns = plan_columns_per_matrix(p);
    gemm_schedule schedules[PANEL_KINDS];
    ek_int best = 0, least = INT64_MAX;
    EK_UNROLL for (uint32_t i = 0; i < PANEL_KINDS; i++) {
        const uint32_t width = panel_kinds[i].columns;
        const gemm_product product = panel_kinds[i].product;
        schedules[i] =
            target_has_panels(product, width) ? gemm_schedule_of(format, width, product) : (gemm_schedule){0};
        if (!schedules[i].teams) continue;
        const bool too_wide = i > 0 && width >= 2 * columns,
                   too_narrow = schedules[i].direct && columns > GEMM_DIRECT_COLUMNS &&
                                p->n.n_rows > DIRECT_FEW_ROWS &&
                                gemm_schedule_of(format, 2 * GEMM_DIRECT_COLUMNS, BY_TEAMS).teams;
        const bool suits = product == BY_SHARED_PRODUCTS
                               ? shared_products
                               : !shared_products && (wanted ? width == wanted : !too_wide && !too_narrow) &&
                                     (warpgroups || product != BY_WARPGROUPS);
        const ek_int cycles = plan_gemm_grid(format, &schedules[i], p, e->after.gated).cycles;
        best = suits && cycles < least ? i : best;
        least = suits ? min_int(cycles, least) : least;
    }
    EK_UNROLL for (uint32_t i = 0; i < PANEL_KINDS; i++) {
        if (schedules[i].teams && best == i) launch_gemm(format, schedules[i], matrix, params, p, e);
    }
}

#endif

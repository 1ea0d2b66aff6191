/* Which column is where in a GEMM's panels. All columns of a panel meet one matrix. They are numbered through
 * the whole batch, and a *slot* is a place for one in a panel.
 *
 * Where indices pick the matrices, as for experts, a kernel sorts the columns by matrix. The host knows only
 * the most panels that any routing could fill, and the workgroups of the others end at once. */
#ifndef EK_TILE_ROWS_PANELS_H
#define EK_TILE_ROWS_PANELS_H

#include "tile/rows/matrix.h"

enum { ROUTING_LANES = 1024, ROUTING_MOST_MATRICES = 4096 };

#define NO_COLUMN 0xffffffffu

/* What a GEMM knows of the column in a slot. */
typedef struct {
    _Alignas(16) float factor; /* from its sums to its results; NaN if they are of no use */
    uint32_t least;            /* the bits of the smallest sum that underflow cannot have spoilt */
    uint32_t x, y;             /* its offsets, in floats; NO_COLUMN in an empty slot */
} column_record;

static inline uint32_t column_in_slot(const product_layout *layout, const product_batch *batch,
                                      const uint32_t *routes, uint32_t panel_columns, uint32_t slot) {
    if (batch->n_matrices) return routes[slot];
    const uint32_t slots = round_up_u32(layout->n_columns, panel_columns);
    return slot % slots < layout->n_columns ? slot / slots * layout->n_columns + slot % slots : NO_COLUMN;
}

/* One workgroup counts each matrix's columns, gives it enough panels, and then hands their slots out. Their
 * order varies from run to run, but no result depends on it. */
EK_KERNEL route_columns(const int32_t *indices, uint32_t *routes, product_batch batch, uint32_t n_columns,
                        uint32_t all_columns, uint32_t panel_columns, uint32_t slots) {
    ek_workgroup(ROUTING_LANES);
    follow_previous_launch();
    EK_SHARED uint32_t counts[ROUTING_MOST_MATRICES], taken;
    if (ek_local_id() == 0) taken = 0;
    for (uint32_t i = ek_local_id(); i < batch.n_matrices; i += ROUTING_LANES)
        counts[i] = 0;
    for (uint32_t i = ek_local_id(); i < slots; i += ROUTING_LANES)
        routes[i] = NO_COLUMN;
    EK_UNROLL for (uint32_t pass = 0; pass < 2; pass++) {
        ek_barrier();
        for (uint32_t column = ek_local_id(); column < all_columns; column += ROUTING_LANES) {
            const uint32_t matrix = batch_index(&batch, indices, batch_place(&batch, column / n_columns));
            if (matrix >= batch.n_matrices) continue;
            const uint32_t slot = ek_atomic_add(&counts[matrix], 1);
            if (pass) routes[slot] = column;
        }
        if (pass) break;
        ek_barrier();
        for (uint32_t i = ek_local_id(); i < batch.n_matrices; i += ROUTING_LANES)
            counts[i] = ek_atomic_add(&taken, round_up_u32(counts[i], panel_columns));
    }
}

/* ---- In plans */

static inline bool plan_is_single(const product_operands *p) {
    return p->n.n_entries == 1 && !p->batch.n_matrices;
}

/* The columns that meet one matrix, or a guess at that where indices decide it. */
static inline ek_int plan_columns_per_matrix(const product_operands *p) {
    const ek_int all = p->n.n_entries * p->n.n_columns;
    return p->batch.n_matrices ? min_int(all, ceil_div(3 * all, 2 * max_int(1, p->batch.n_matrices)))
                               : p->n.n_columns;
}

static inline ek_int plan_panels(const product_operands *p, ek_int panel_columns) {
    const ek_int all = p->n.n_entries * p->n.n_columns, used = min_int(all, p->batch.n_matrices);
    return p->batch.n_matrices ? used + (all - used) / panel_columns
                               : p->n.n_entries * ceil_div(p->n.n_columns, panel_columns);
}

/* Returns the routes for column_in_slot. */
static inline const uint32_t *plan_routes(const product_operands *p, ek_int panel_columns) {
    ek_require(p->batch.n_matrices <= ROUTING_MOST_MATRICES, "n_matrices is {}; the precision fast allows {}",
               p->batch.n_matrices, ROUTING_MOST_MATRICES);
    const ek_int slots = p->batch.n_matrices ? plan_panels(p, panel_columns) * panel_columns : 0;
    uint32_t *routes = ek_scratch(4 * slots);
    ek_grid(slots > 0, 1, 1);
    route_columns(p->indices, routes, p->batch, p->layout.n_columns,
                  (uint32_t)(p->n.n_entries * p->n.n_columns), (uint32_t)panel_columns, (uint32_t)slots);
    return routes;
}

#endif

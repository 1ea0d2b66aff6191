/* mul_mm: a quantised matrix times many columns.
 *
 * Unlike mul_mv it is bound by arithmetic, not by memory. So both schedules decode a piece of the matrix into
 * floats, once for many columns, and then add up outer products in registers. */
#include "lib/panels.h"
#include "lib/product_plan.h"

/* The lanes of a workgroup stand in a grid. Each has `reach` quads of rows and as many of columns, a grid's
 * width apart, so that neighbouring lanes read neighbouring words of shared memory. */
enum {
    QUAD = 4,
    ROW_LANES = 16,
    COLUMN_LANES = 8,
    TILE_LANES = ROW_LANES * COLUMN_LANES,
    TILE_DEPTH = 16, /* the values of each row and column that are staged at once */
    STAGED_AT_ONCE = TILE_LANES / TILE_DEPTH,
};

typedef struct {
    const ek_format *format;
    const uint8_t *matrix, *params;
    const float *x;
    const product_layout *layout;
    uint32_t reach, length; /* the length is in stored values */
    uint32_t first_row, first_column;
} product_tile;

/* One side of a tile: its rows or its columns. */
static uint32_t side_quads(const product_tile *t, bool columns) {
    return t->reach * (columns ? COLUMN_LANES : ROW_LANES);
}

/* Staged values lie at [depth][quad]. An odd pitch spreads a quad's depths over the banks. */
static uint32_t side_pitch(const product_tile *t, bool columns) {
    return side_quads(t, columns) + 1;
}

/* Value `at` of the side's line `line`. Lines past the last repeat it. */
static float side_value(const product_tile *t, bool columns, uint32_t line, uint32_t at) {
    const product_layout *layout = t->layout;
    if (columns)
        return t->x[min_u32(t->first_column + line, layout->n_columns - 1) * layout->x_column_stride + at];
    const uint32_t row = min_u32(t->first_row + line, layout->n_rows - 1),
                   stored = ek_stored_values(t->format);
    return ek_decode(t->format, t->matrix + (row * layout->row_stride + at / stored * t->format->bytes),
                     at % stored, t->params);
}

/* Neighbouring lanes take neighbouring values of a line, and each the same value of all its lines. Values
 * past the end are zeros. */
static void side_fetch(const product_tile *t, bool columns, uint32_t done, ek_f32x4 *held) {
    const uint32_t at = done + ek_local_id() % TILE_DEPTH;
    EK_UNROLL for (uint32_t i = 0; i < side_quads(t, columns) / STAGED_AT_ONCE; i++) {
        const uint32_t quad = i * STAGED_AT_ONCE + ek_local_id() / TILE_DEPTH;
        EK_UNROLL for (uint32_t j = 0; j < QUAD; j++) {
            const float value = side_value(t, columns, QUAD * quad + j, min_u32(at, t->length - 1));
            held[i][j] = at < t->length ? value : 0.0f;
        }
    }
}

static void side_stage(const product_tile *t, bool columns, const ek_f32x4 *held, ek_f32x4 *staged) {
    EK_UNROLL for (uint32_t i = 0; i < side_quads(t, columns) / STAGED_AT_ONCE; i++) {
        staged[ek_local_id() % TILE_DEPTH * side_pitch(t, columns) + i * STAGED_AT_ONCE +
               ek_local_id() / TILE_DEPTH] = held[i];
    }
}

/* The lane's i-th quad of a side. */
static uint32_t lane_quad(bool columns, uint32_t i) {
    return columns ? i * COLUMN_LANES + ek_local_id() % COLUMN_LANES
                   : i * ROW_LANES + ek_local_id() / COLUMN_LANES;
}

/* `sums` is [column][quad of rows]. */
static void add_outer_product(const product_tile *t, const ek_f32x4 *rows, const ek_f32x4 *columns,
                              uint32_t depth, ek_f32x4 *sums) {
    EK_UNROLL for (uint32_t i = 0; i < t->reach * t->reach; i++) {
        const uint32_t down = i % t->reach, across = i / t->reach;
        const ek_f32x4 weights = rows[depth * side_pitch(t, false) + lane_quad(false, down)];
        const ek_f32x4 values = columns[depth * side_pitch(t, true) + lane_quad(true, across)];
        EK_UNROLL for (uint32_t j = 0; j < QUAD; j++) {
            sums[(QUAD * across + j) * t->reach + down] += weights * values[j];
        }
    }
}

static void store_sums(const product_tile *t, const ek_f32x4 *sums, float *y) {
    EK_UNROLL for (uint32_t c = 0; c < QUAD * t->reach; c++) {
        const uint32_t column = t->first_column + QUAD * lane_quad(true, c / QUAD) + c % QUAD;
        EK_UNROLL for (uint32_t r = 0; r < QUAD * t->reach; r++) {
            const uint32_t row = t->first_row + QUAD * lane_quad(false, r / QUAD) + r % QUAD;
            if (row < t->layout->n_rows && column < t->layout->n_columns)
                y[column * t->layout->y_column_stride + row] = sums[c * t->reach + r / QUAD][r % QUAD];
        }
    }
}

/* Workgroups that start together have the same rows, which they then find in the cache. */
EK_KERNEL multiply_tiled(EK_CONST const ek_format *format, EK_CONST uint32_t reach, const uint8_t *matrix,
                         const uint8_t *params, const float *x, float *y, product_layout layout) {
    ek_workgroup(TILE_LANES);
    const product_tile t = {.format = format,
                            .matrix = matrix,
                            .params = params,
                            .x = x,
                            .layout = &layout,
                            .reach = reach,
                            .length = layout.row_blocks * ek_stored_values(format),
                            .first_row = ek_group_id(1) * QUAD * ROW_LANES * reach,
                            .first_column = ek_group_id(0) * QUAD * COLUMN_LANES * reach};
    EK_SHARED ek_f32x4 rows[TILE_DEPTH * side_pitch(&t, false)], columns[TILE_DEPTH * side_pitch(&t, true)];
    ek_f32x4 held_rows[side_quads(&t, false) / STAGED_AT_ONCE],
        held_columns[side_quads(&t, true) / STAGED_AT_ONCE];
    ek_f32x4 sums[QUAD * reach * reach];
    EK_UNROLL for (uint32_t i = 0; i < QUAD * reach * reach; i++) {
        sums[i] = splat_f32x4(0.0f);
    }
    if (t.length > 0) {
        side_fetch(&t, false, 0, held_rows);
        side_fetch(&t, true, 0, held_columns);
    }
    for (uint32_t done = 0; done < t.length; done += TILE_DEPTH) {
        side_stage(&t, false, held_rows, rows);
        side_stage(&t, true, held_columns, columns);
        ek_barrier();
        /* The next values are on their way while these are multiplied. */
        side_fetch(&t, false, done + TILE_DEPTH, held_rows);
        side_fetch(&t, true, done + TILE_DEPTH, held_columns);
        if (ek_option("unroll", ek_target(EK_SUBGROUPS) && ek_target(EK_TEAM_WIDTH) == 32)) {
            EK_UNROLL for (uint32_t depth = 0; depth < TILE_DEPTH; depth++) {
                add_outer_product(&t, rows, columns, depth, sums);
            }
        } else {
            for (uint32_t depth = 0; depth < TILE_DEPTH; depth++)
                add_outer_product(&t, rows, columns, depth, sums);
        }
        ek_barrier();
    }
    store_sums(&t, sums, y);
}

static ek_int tiles_down(const product_counts *n, uint32_t reach) {
    return ceil_div(n->n_rows, QUAD * ROW_LANES * reach);
}

static ek_int tiles_across(const product_counts *n, uint32_t reach) {
    return ceil_div(n->n_columns, QUAD * COLUMN_LANES * reach);
}

static void plan_tiles(const ek_format *format, const uint8_t *matrix, const uint8_t *params, float *y,
                       const product_operands *p) {
    ek_require(p->n.row_blocks * ek_stored_values(format) < ek_device(EK_MAX_LOOP_TRIPS) / 2,
               "row_length is too long for this device's limit of {} loop trips",
               ek_device(EK_MAX_LOOP_TRIPS));
    /* A longer reach halves the loads for each product, if there are tiles enough to fill the device. */
    const bool fills = 2 * tiles_down(&p->n, 2) * tiles_across(&p->n, 2) > ek_device(EK_COMPUTE_UNITS) &&
                       tiles_across(&p->n, 1) > 1;
    const bool far = ek_tunable("reach", fills ? 2 : 1) > 1;
    EK_UNROLL for (uint32_t reach = 1; reach <= 2; reach++) {
        if (far != (reach == 2)) continue;
        ek_grid(tiles_across(&p->n, reach), tiles_down(&p->n, reach), 1);
        multiply_tiled(format, reach, matrix, params, p->x, y, p->layout);
    }
}

EK_OPERATOR mul_mm(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                   const uint8_t *matrix, const uint8_t *params, const float *x, float *y, ek_int n_rows,
                   ek_int row_length, ek_int n_columns, ek_int row_stride, ek_int x_column_stride,
                   ek_int y_column_stride) {
    n_columns = ek_or_default(n_columns, 1);
    REQUIRE_AT_LEAST(n_columns, 0);
    const product_operands p = plan_product(format, basis, matrix, params, x, y, n_rows, row_length,
                                            n_columns, row_stride, x_column_stride, y_column_stride);
    if (serial_is_chosen())
        plan_panels(format, matrix, params, y, &p);
    else
        plan_tiles(format, matrix, params, y, &p);
}

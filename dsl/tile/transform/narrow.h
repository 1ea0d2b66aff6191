/* A kernel that turns a GEMM's columns into its B operand: binary16, and laid out as the panel's slabs will
 * lie in shared memory. A workgroup takes a slot. Each column is scaled by a power of two that brings its
 * largest value just below the largest binary16 number, so nothing overflows, and little underflows. */
#ifndef EK_TILE_TRANSFORM_NARROW_H
#define EK_TILE_TRANSFORM_NARROW_H

#include "tile/product/gemm_layout.h"
#include "tile/reduce/workgroup.h"
#include "tile/rows/panels.h"

enum { F32_BIAS = 127, NARROW_PEAK_EXPONENT = 14, NARROW_LEAST_EXPONENT = -90 };

#define F32_INFINITY_BITS 0x7f800000u
#define F32_NAN_BITS 0x7fc00000u
#define F16_LEAST_NORMAL 0x1p-14f
/* A sum is trusted if it is this many times what underflow may have taken from it. */
#define UNDERFLOW_MARGIN 0x1p12f

/* Bits are compared, since a target may assume that every float is finite. */
static inline uint32_t magnitude_bits(float x) {
    return ek_f32_to_bits(x) & 0x7fffffff;
}

/* A column of x, after the root-mean-square norm and its weight if it `normalises`. */
typedef struct {
    const float *x, *weight;
    bool normalises;
    row_norm norm;
} input_column;

static inline input_column input_column_of(const float *x, const float *weight, bool normalises,
                                           uint32_t length, float epsilon, bool by_team) {
    input_column c = {x, weight, normalises, {1.0f, 0.0f, 1.0f}};
    if (normalises) c.norm = row_norm_of(EK_RMS, x, length, epsilon, by_team);
    return c;
}

static inline float input_value(const input_column *c, uint32_t at) {
    return c->normalises ? normalised(&c->norm, c->x[at]) * c->weight[at] : c->x[at];
}

static inline float input_peak(const input_column *c, uint32_t length) {
    float peak = 0.0f;
    for (uint32_t first = ek_local_id(); first < length; first += ROW_LOADS_AT_ONCE * ek_local_size()) {
        EK_UNROLL for (uint32_t i = 0; i < ROW_LOADS_AT_ONCE; i++) {
            peak = fmaxf(peak, fabsf(input_value(c, min_u32(first + i * ek_local_size(), length - 1))));
        }
    }
    return workgroup_max(peak);
}

/* Writes a column's vectors, from `halves` on. Returns this lane's share of the sum of their squares, and of
 * the number of their values that underflow. */
static inline ek_f32x2 narrow_column(const gemm_tile *t, const input_column *c, float scale,
                                     uint32_t row_blocks, uint32_t panel_columns, ek_u32x4 *halves) {
    const uint32_t stored = ek_stored_values(t->row.format), length = row_blocks * stored,
                   vectors = t->row.values / GEMM_VECTOR,
                   side_by_side = t->order.warpgroups ? 1 : GEMM_ROW_LANES;
    ek_f32x2 sizes = {0.0f, 0.0f};
    for (uint32_t v = ek_local_id() % vectors; v < vectors; v += ek_local_size()) {
        /* For wgmma a vector has one pair from each of a row's lanes, and for mma four pairs from one. */
        uint32_t places[GEMM_VECTOR];
        EK_UNROLL for (uint32_t i = 0; i < GEMM_VECTOR; i++) {
            places[i] = t->order.warpgroups ? gemm_value(t, i / 2, v, i % 2)
                                            : gemm_value(t, v % 4, v / 4 * 4 + i / 2, i % 2);
        }
        const uint32_t at_once = max_u32(1, ek_local_size() / vectors), own = ek_local_id() / vectors;
        for (uint32_t tile = own; own < at_once && tile * t->order.blocks < row_blocks; tile += at_once) {
            float values[GEMM_VECTOR];
            EK_UNROLL for (uint32_t i = 0; i < GEMM_VECTOR; i++) {
                const uint32_t at = gemm_first_block(t, tile, row_blocks) * stored + places[i];
                const float value = input_value(c, min_u32(at, length - 1));
                const bool counts = (at >= tile * t->row.values) & (at < length);
                values[i] = counts ? value * scale : 0.0f;
                sizes += (ek_f32x2){values[i] * values[i],
                                    counts & (value != 0.0f) & (fabsf(values[i]) < F16_LEAST_NORMAL)};
            }
            halves[(tile * vectors + v - v % side_by_side) * panel_columns + v % side_by_side] =
                (ek_u32x4){ek_pack_halves(values[0], values[1]), ek_pack_halves(values[2], values[3]),
                           ek_pack_halves(values[4], values[5]), ek_pack_halves(values[6], values[7])};
        }
    }
    return sizes;
}

typedef struct {
    uint32_t panel_columns, slots;
    float epsilon;
} narrow_layout;

/* `matrices` receives each panel's offset in the matrix, or NO_COLUMN. This kernel lets the next start only
 * once its own wait is over, so that one may read the matrix early. */
EK_KERNEL narrow_columns(EK_CONST const ek_format *format, EK_CONST gemm_order order, const uint8_t *params,
                         const float *x, const float *weight, const int32_t *indices, const uint32_t *routes,
                         ek_u32x4 *halves, column_record *records, uint32_t *matrices, product_layout layout,
                         product_batch batch, narrow_layout more, EK_SPEC(8) uint32_t teams,
                         EK_SPEC(0) uint32_t normalises) {
    ek_workgroup_of_teams(workgroup_teams(teams), ek_target(EK_TEAM_WIDTH));
    ek_await_previous_launch();
    ek_allow_next_launch();
    const uint32_t slot = folded_group_id(), panel = slot / more.panel_columns,
                   within = slot % more.panel_columns;
    if (slot >= more.slots) return;
    const uint32_t column =
        ek_team_uniform_u32(column_in_slot(&layout, &batch, routes, more.panel_columns, slot));
    column_record record = {ek_bits_to_f32(F32_NAN_BITS), 0, NO_COLUMN, NO_COLUMN};
    uint32_t matrix = NO_COLUMN;
    if (column != NO_COLUMN) {
        const gemm_tile t = gemm_tile_of(format, order);
        const batch_entry entry = batch_entry_at(format, &batch, indices, column / layout.n_columns);
        const uint32_t length = layout.row_blocks * ek_stored_values(format),
                       vectors = ceil_div_u32(layout.row_blocks, order.blocks) * (t.row.values / GEMM_VECTOR);
        matrix = entry.matrix;
        record.x = entry.x + column % layout.n_columns * layout.x_column_stride;
        record.y = entry.y + column % layout.n_columns * layout.y_column_stride;
        const input_column c = input_column_of(x + record.x, weight, normalises, length, more.epsilon, false);
        const uint32_t exponent =
            max_u32(ek_f32_to_bits(input_peak(&c, length)) >> 23, F32_BIAS + NARROW_LEAST_EXPONENT) -
            NARROW_PEAK_EXPONENT;
        const ek_f32x2 sizes = narrow_column(&t, &c, ek_bits_to_f32((2 * F32_BIAS - exponent) << 23),
                                             layout.row_blocks, more.panel_columns,
                                             halves + (panel * vectors * more.panel_columns +
                                                       within * (order.warpgroups ? 1 : GEMM_ROW_LANES)));
        /* Errors add up as random numbers do. An underflow in the column may meet the largest weight. */
        const float weights = operand_underflow(&t.row, &t.lookup, params), values = F16_UNDERFLOW * F16_MAX;
        const float risk = workgroup_sum(weights * weights * sizes[0] + values * values * sizes[1]);
        if (magnitude_bits(workgroup_sum(sizes[0])) <= F32_INFINITY_BITS) {
            record.factor = ek_bits_to_f32(exponent << 23) * operand_unit(&t.row, &t.lookup);
            record.least = magnitude_bits(UNDERFLOW_MARGIN * sqrtf(risk));
        }
    }
    if (ek_local_id() > 0) return;
    records[slot] = record;
    if (within == 0) matrices[panel] = matrix;
}

#endif

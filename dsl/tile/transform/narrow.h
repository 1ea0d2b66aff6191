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

/* ---- A column's vectors. A lane holds a few at a time, so a column that `fits` them is read only once. */

enum { HELD_VECTORS = 2, HELD_VALUES = HELD_VECTORS * GEMM_VECTOR };

typedef struct {
    const gemm_tile *tile;
    input_column input;
    uint32_t row_blocks, vectors;
    bool fits, whole;                           /* the latter if it is a whole number of tiles */
    float x[HELD_VALUES], weights[HELD_VALUES]; /* the former is 0 where a tile has no value of its own */
} column_reader;

/* For wgmma a vector has one pair from each of a row's lanes, and for mma four pairs from one. */
static inline uint32_t vector_value(const gemm_tile *t, uint32_t v, uint32_t i) {
    return t->order.warpgroups ? gemm_value(t, i / 2, v, i % 2)
                               : gemm_value(t, v % 4, v / 4 * 4 + i / 2, i % 2);
}

/* Where vector v of a panel's column lies. wgmma wants swizzled lines, and mma each lane's in turn. */
static inline uint32_t vector_place(const gemm_tile *t, uint32_t v, uint32_t column, uint32_t panel_columns) {
    const uint32_t together = t->order.warpgroups ? GEMM_LINE / GEMM_VECTOR : GEMM_ROW_LANES;
    return (v / together * panel_columns + column) * together +
           (t->order.warpgroups ? v ^ column : v) % together;
}

/* Whether every vector's values lie at the same distances after its first. */
static inline bool vectors_are_alike(const gemm_tile *t) {
    bool alike = true;
    EK_UNROLL for (uint32_t i = 0; alike && i < t->row.values; i++) {
        const uint32_t v = i / GEMM_VECTOR, own = i % GEMM_VECTOR;
        alike = vector_value(t, 0, own) >= vector_value(t, 0, 0) &&
                vector_value(t, v, own) - vector_value(t, v, 0) ==
                    vector_value(t, 0, own) - vector_value(t, 0, 0);
    }
    return alike;
}

static inline void reader_load(column_reader *r, uint32_t first) {
    const gemm_tile *t = r->tile;
    const uint32_t stored = ek_stored_values(t->row.format), length = r->row_blocks * stored,
                   each = t->row.values / GEMM_VECTOR;
    const bool simple = vectors_are_alike(t) && r->whole;
    EK_UNROLL for (uint32_t i = 0; i < HELD_VALUES; i++) {
        const uint32_t v = first + i / GEMM_VECTOR * ek_local_size() + ek_local_id(), tile = v / each,
                       start = gemm_first_block(t, tile, r->row_blocks) * stored, own = i % GEMM_VECTOR;
        if (simple) {
            const uint32_t at = start + vector_value(t, v % each, 0),
                           further = vector_value(t, 0, own) - vector_value(t, 0, 0);
            const float x = (r->input.x + at)[further];
            r->x[i] = v < r->vectors ? x : 0.0f;
            if (r->input.normalises) r->weights[i] = (r->input.weight + at)[further];
            continue;
        }
        const uint32_t at = start + vector_value(t, v % each, own);
        const bool counts = (at >= tile * t->row.values) & (at < length);
        r->x[i] = counts ? r->input.x[at] : 0.0f;
        if (r->input.normalises) r->weights[i] = counts ? r->input.weight[at] : 0.0f;
    }
}

/* Visits the column a few vectors at a time, from `first` on. */
#define EACH_HELD(first, r)                                                                                  \
    for (uint32_t first = 0; (r)->fits ? first == 0 : first < (r)->vectors;                                  \
         first += HELD_VECTORS * ek_local_size())

static inline float reader_value(const column_reader *r, uint32_t i) {
    return r->input.normalises ? normalised(&r->input.norm, r->x[i]) * r->weights[i] : r->x[i];
}

static inline row_norm reader_norm(column_reader *r, float epsilon) {
    const uint32_t length = r->row_blocks * ek_stored_values(r->tile->row.format);
    float squares = EMPTY_SUM;
    EK_UNROLL for (uint32_t i = 0; i < HELD_VALUES; i++) {
        squares += r->x[i] * r->x[i];
    }
    const float square = r->fits ? workgroup_sum(squares) / (float)length + epsilon : 0.0f;
    if (square_is_in_range(square)) return (row_norm){1.0f, 0.0f, 1.0f / sqrtf(square)};
    return row_norm_of(EK_RMS, r->input.x, length, epsilon, false);
}

static inline float reader_peak(column_reader *r) {
    float peak = 0.0f;
    EACH_HELD(first, r) {
        if (!r->fits) reader_load(r, first);
        EK_UNROLL for (uint32_t i = 0; i < HELD_VALUES; i++) {
            peak = fmaxf(peak, fabsf(reader_value(r, i)));
        }
    }
    return workgroup_max(peak);
}

/* Writes the column into its panel. Returns this lane's share of the sum of the values' squares, and of the
 * number that underflow. */
static inline ek_f32x2 reader_narrow(column_reader *r, float scale, uint32_t column, uint32_t panel_columns,
                                     ek_u32x4 *panel) {
    const uint32_t least = ek_f32_to_bits(F16_LEAST_NORMAL) + (F32_BIAS << 23) - ek_f32_to_bits(scale);
    uint32_t underflows = 0;
    float squares = 0.0f;
    EACH_HELD(first, r) {
        if (!r->fits) reader_load(r, first);
        EK_UNROLL for (uint32_t held = 0; held < HELD_VECTORS; held++) {
            float x[GEMM_VECTOR];
            EK_UNROLL for (uint32_t i = 0; i < GEMM_VECTOR; i++) {
                const float value = reader_value(r, held * GEMM_VECTOR + i);
                x[i] = value * scale;
                squares += x[i] * x[i];
                underflows += magnitude_bits(value) - 1 < least - 1;
            }
            const uint32_t v = first + held * ek_local_size() + ek_local_id();
            if (v < r->vectors)
                panel[vector_place(r->tile, v, column, panel_columns)] =
                    (ek_u32x4){ek_pack_halves(x[0], x[1]), ek_pack_halves(x[2], x[3]),
                               ek_pack_halves(x[4], x[5]), ek_pack_halves(x[6], x[7])};
        }
    }
    return (ek_f32x2){squares, (float)underflows};
}

typedef struct {
    uint32_t panel_columns, vectors;
    float epsilon;
} narrow_layout;

/* The grid is panels by their columns. `single` says that there is no batch. `matrices` receives each panel's
 * offset in the matrix, or NO_COLUMN. This kernel lets the next start only once its own wait is over, so that
 * one may read the matrix early. */
EK_KERNEL narrow_columns(EK_CONST const ek_format *format, EK_CONST gemm_order order, const uint8_t *params,
                         const float *x, const float *weight, const int32_t *indices, const uint32_t *routes,
                         ek_u32x4 *halves, column_record *records, uint32_t *matrices, product_layout layout,
                         product_batch batch, narrow_layout more, EK_SPEC(8) uint32_t teams,
                         EK_SPEC(0) uint32_t fits, EK_SPEC(0) uint32_t whole, EK_SPEC(0) uint32_t single,
                         EK_SPEC(0) uint32_t normalises) {
    ek_workgroup_of_teams(workgroup_teams(teams), ek_target(EK_TEAM_WIDTH));
    const uint32_t panel = ek_group_id(0), within = ek_group_id(1),
                   slot = panel * more.panel_columns + within;
    if (normalises && slot == 0) row_prefetch(weight, layout.row_blocks * ek_stored_values(format));
    ek_await_previous_launch();
    ek_allow_next_launch();
    const uint32_t column =
        single ? (slot < layout.n_columns ? slot : NO_COLUMN)
               : ek_team_uniform_u32(column_in_slot(&layout, &batch, routes, more.panel_columns, slot));
    column_record record = {ek_bits_to_f32(F32_NAN_BITS), 0, NO_COLUMN, NO_COLUMN};
    uint32_t matrix = NO_COLUMN;
    if (column != NO_COLUMN) {
        const gemm_tile t = gemm_tile_of(format, order);
        const uint32_t own = single ? column : column % layout.n_columns;
        const batch_entry entry =
            single ? (batch_entry){true} : batch_entry_at(format, &batch, indices, column / layout.n_columns);
        matrix = entry.matrix;
        record.x = entry.x + own * layout.x_column_stride;
        record.y = entry.y + own * layout.y_column_stride;
        column_reader r = {&t,   {x + record.x, weight, normalises}, layout.row_blocks, more.vectors, fits,
                           whole};
        if (fits) reader_load(&r, 0);
        if (normalises) r.input.norm = reader_norm(&r, more.epsilon);
        const uint32_t exponent =
            max_u32(ek_f32_to_bits(reader_peak(&r)) >> 23, F32_BIAS + NARROW_LEAST_EXPONENT) -
            NARROW_PEAK_EXPONENT;
        const ek_f32x2 sizes =
            reader_narrow(&r, ek_bits_to_f32((2 * F32_BIAS - exponent) << 23), within, more.panel_columns,
                          halves + panel * more.vectors * more.panel_columns);
        /* Errors add up as random numbers do. An underflow in the column may meet the largest weight. Only a
         * NaN in the column makes the risk one. */
        const float weights = operand_underflow(&t.row, &t.lookup, params), values = F16_UNDERFLOW * F16_MAX;
        const float risk =
            workgroup_sum(fmaxf(weights * weights, FLT_MIN) * sizes[0] + values * values * sizes[1]);
        if (magnitude_bits(risk) <= F32_INFINITY_BITS) {
            record.factor = ek_bits_to_f32(exponent << 23) * operand_unit(&t.row, &t.lookup);
            record.least = magnitude_bits(UNDERFLOW_MARGIN * sqrtf(risk));
        }
    }
    if (ek_local_id() > 0) return;
    records[slot] = record;
    if (within == 0) matrices[panel] = matrix;
}

/* ---- In plans */

/* What narrow_columns writes, in scratch. */
typedef struct {
    ek_u32x4 *halves;
    column_record *records;
    uint32_t *matrices;
} narrowed_columns;

static inline narrowed_columns plan_narrowing(const ek_format *format, gemm_order order,
                                              const uint8_t *params, const float *weight, float epsilon,
                                              const product_operands *p, ek_int panel_columns) {
    const ek_int panels = plan_panels(p, panel_columns), slots = panels * panel_columns,
                 vectors = ceil_div(p->n.row_blocks, order.blocks) *
                           (order.blocks * ek_stored_values(format) / GEMM_VECTOR),
                 team_vectors = HELD_VECTORS * ek_target(EK_TEAM_WIDTH),
                 needed = ceil_div(vectors, team_vectors);
    const ek_int teams = plan_teams(needed > 16  ? 32
                                    : needed > 8 ? 16
                                    : needed > 4 ? 8
                                    : needed > 2 ? 4
                                                 : 2,
                                    0, 4);
    const uint32_t *routes = plan_routes(p, panel_columns);
    const narrowed_columns n = {ek_scratch(CHUNK * slots * vectors),
                                ek_scratch(slots * sizeof(column_record)), ek_scratch(4 * panels)};
    ek_grid(panels, panel_columns, 1);
    narrow_columns(format, order, params, p->x, weight, p->indices, routes, n.halves, n.records, n.matrices,
                   p->layout, p->batch, (narrow_layout){(uint32_t)panel_columns, (uint32_t)vectors, epsilon},
                   teams, teams >= needed, vectors > 0 && p->n.row_blocks % order.blocks == 0,
                   plan_is_single(p), ek_given(weight));
    return n;
}

#endif

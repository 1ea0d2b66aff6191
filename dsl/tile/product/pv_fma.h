/* P V in binary32: the sum of a tile of values, weighted by the softmax. A lane keeps its fragment of the
 * accumulators in registers, a quad of query rows in each vector. */
#ifndef EK_TILE_PRODUCT_PV_FMA_H
#define EK_TILE_PRODUCT_PV_FMA_H

#include "tile/decode/f32.h"
#include "tile/load/lanes.h"
#include "tile/reduce/partials.h"

enum { VALUES_RECORDS_BYTES = 4352 }; /* the most shared bytes for a team's records */

/* ---- Known at generation */

typedef struct {
    lane_map map;
    lookup how;
    uint32_t quads;
    uint32_t batch;         /* the query rows whose records are in shared memory at once */
    uint32_t pair_distance; /* a lane's accumulators are in pairs of slots this far apart */
} value_schedule;

/* The values of a record in shared memory. It is in the lanes' order, with room for runs that the row lacks.
 */
static inline uint32_t values_places(const value_schedule *v) {
    return v->map.lanes * lane_slots(&v->map);
}

static inline uint32_t values_records_bytes(const value_schedule *v) {
    return 16 * v->batch * record_vectors(values_places(v));
}

static inline value_schedule value_schedule_of(const ek_format *format, uint32_t head_dim, uint32_t tile_rows,
                                               uint32_t budget) {
    value_schedule v = {.quads = tile_rows / QUAD, .batch = QUAD, .pair_distance = 1};
    v.map = lane_map_of(format, head_dim, v.quads,
                        ek_option("v_slots", LANE_SLOTS >> ek_target(EK_TIGHT_REGISTERS)));
    const lookup_kind wanted = (lookup_kind)ek_choice("v_lookup", LOOKUP_BEST, LOOKUP_PAIRS + 1);
    v.how = lookup_choose(&v.map.row, wanted, budget);
    if (values_records_bytes(&v) > VALUES_RECORDS_BYTES) v.batch = 1;
    return v;
}

/* For each quad and run, a lane has an accumulator for each slot, and one for each term after the first. */
static inline uint32_t values_run_vectors(const value_schedule *v) {
    return v->map.row.length + separate_terms(&v->map.row) - 1;
}

static inline uint32_t values_quad_vectors(const value_schedule *v) {
    return v->map.lane_runs * values_run_vectors(v);
}

/* ---- In a lane */

typedef struct {
    const value_schedule *schedule;
    decoder decoder;
    ek_f32x4 *sums; /* the accumulators: values_quad_vectors for each quad */
} value_side;

static inline ek_f32x4 *values_sums(const value_side *values, uint32_t quad, uint32_t i) {
    return values->sums + quad * values_quad_vectors(values->schedule) +
           i * values_run_vectors(values->schedule);
}

static inline void values_clear(const value_side *values) {
    EK_UNROLL for (uint32_t i = 0; i < values->schedule->quads * values_quad_vectors(values->schedule); i++) {
        values->sums[i] = splat_f32x4(0.0f);
    }
}

/* Rescales a quad's accumulators. Each lane brings the `factor` for row lane % 4. */
static inline void values_rescale(const value_side *values, uint32_t quad, float factor) {
    const ek_f32x4 factors = {ek_shuffle_f32(factor, 0), ek_shuffle_f32(factor, 1), ek_shuffle_f32(factor, 2),
                              ek_shuffle_f32(factor, 3)};
    EK_UNROLL for (uint32_t i = 0; i < values_quad_vectors(values->schedule); i++) {
        values_sums(values, quad, 0)[i] *= factors;
    }
}

/* Returns sum + factors * x. A token that a query does not see may hold NaN, and 0 times NaN is NaN. So if
 * the token is only `partly_seen`, the products whose weight is 0 are left out. */
static inline ek_f32x4 add_product(ek_f32x4 sum, ek_f32x4 weights, ek_f32x4 factors, float x,
                                   bool partly_seen) {
    ek_f32x4 added = sum + factors * x;
    EK_UNROLL for (uint32_t e = 0; partly_seen && e < QUAD; e++) {
        added[e] = weights[e] != 0.0f ? added[e] : sum[e];
    }
    return added;
}

/* Adds the lane's run i of one token. Unless the token `has_weight` for some query, it is decoded as zeros.
 */
static inline void values_add_run(const value_side *values, row_place place, uint32_t i,
                                  const ek_f32x4 *weights, bool has_weight, bool partly_seen) {
    const value_schedule *v = values->schedule;
    const row_runs *row = &v->map.row;
    const bool finite =
        row->code_bits && ek_analysed(row->format, EK_LEVELS_FINITE) && !row->zero_point && !row->cancels;
    float levels[RUN_MAX_LENGTH], scales[EK_MAX_TERMS];
    decoder_terms(&values->decoder, place, lane_run(&v->map, ek_lane(), i), levels, scales);
    EK_UNROLL for (uint32_t term = 0; term < separate_terms(row); term++) {
        if (!ek_known(ek_f32_to_bits(scales[term]))) scales[term] = has_weight ? scales[term] : 0.0f;
    }
    EK_UNROLL for (uint32_t quad = 0; quad < v->quads; quad++) {
        ek_f32x4 *sums = values_sums(values, quad, i), *later = sums + row->length - 1;
        const ek_f32x4 scaled = weights[quad] * scales[0];
        EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
            sums[slot] = add_product(sums[slot], weights[quad], scaled,
                                     finite || has_weight ? levels[slot] : 0.0f, partly_seen);
        }
        EK_UNROLL for (uint32_t term = 1; term < separate_terms(row); term++) {
            later[term] = add_product(later[term], weights[quad], weights[quad], scales[term], partly_seen);
        }
    }
}

static inline void values_add_token(const value_side *values, const staged_tile *tile,
                                    const ek_f32x4 *weights, uint32_t turn, bool partly_seen) {
    const value_schedule *v = values->schedule;
    ek_f32x4 mine[v->quads];
    uint32_t any_bits = 0;
    EK_UNROLL for (uint32_t quad = 0; quad < v->quads; quad++) {
        mine[quad] =
            weights[quad * tile->source->shape->rows + turn * v->map.rows_at_once + lane_first_row(&v->map)];
        const ek_u32x4 bits = (ek_u32x4)mine[quad];
        any_bits |= bits[0] | bits[1] | bits[2] | bits[3];
    }
    EK_UNROLL for (uint32_t i = 0; i < v->map.lane_runs; i++) {
        values_add_run(values, lane_row(&v->map, tile, turn), i, mine, partly_seen || any_bits != 0,
                       partly_seen);
    }
}

/* Adds a tile. `weights` is in shared memory, with a vector for each quad and token. `partly_seen` says that
 * the queries may differ in which tokens they see. */
static inline void values_add(const value_side *values, const staged_tile *tile, const ek_f32x4 *weights,
                              bool partly_seen) {
    const uint32_t turns = tile->source->shape->rows / values->schedule->map.rows_at_once;
    if (partly_seen) {
        for (uint32_t turn = 0; turn < turns; turn++)
            values_add_token(values, tile, weights, turn, true);
        return;
    }
    EK_UNROLL for (uint32_t turn = 0; turn < turns; turn++) {
        values_add_token(values, tile, weights, turn, false);
    }
}

#endif

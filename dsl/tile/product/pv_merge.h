/* The epilogue of P V: adds up the accumulators of a team's lanes, merges the teams' records in shared
 * memory, and writes one record for each query row. */
#ifndef EK_TILE_PRODUCT_PV_MERGE_H
#define EK_TILE_PRODUCT_PV_MERGE_H

#include "tile/product/pv_fma.h"
#include "tile/reduce/lanes.h"
#include "tile/rows/queries.h"

/* The floats that a lane stores at once. Neighbouring lanes store side by side. */
static inline uint32_t values_piece(const value_schedule *v) {
    return min_u32(v->map.row.length, 4);
}

/* After values_team_sum, lanes that hold the same run of different tokens have different query rows. This is
 * the number of such rows. */
static inline uint32_t values_spread(const value_schedule *v) {
    return min_u32(v->map.rows_at_once, QUAD);
}

/* Adds up a slot's accumulators over the team. Element e is for query row e * values_spread + lane_first_row.
 */
static inline ek_f32x4 values_team_sum(const value_side *values, uint32_t quad, uint32_t slot) {
    const lane_map *map = &values->schedule->map;
    const uint32_t length = map->row.length, run = lane_run(map, ek_lane(), slot / length);
    const ek_f32x4 *sums = values_sums(values, quad, slot / length);
    ek_f32x4 x = sums[slot % length] * separate_weight(&map->row, 0, run, slot % length);
    EK_UNROLL for (uint32_t term = 1; term < separate_terms(&map->row); term++) {
        x += sums[length + term - 1] * separate_weight(&map->row, term, run, slot % length);
    }
    EK_UNROLL for (uint32_t bit = map->lanes, count = QUAD; bit < ek_team_width(); bit *= 2, count /= 2) {
        if (count <= 1) x[0] += ek_shuffle_xor_f32(x[0], bit);
        EK_UNROLL for (uint32_t e = 0; e < count / 2; e++) {
            x[e] = sum_and_share(x[2 * e], x[2 * e + 1], bit);
        }
    }
    return x;
}

/* Stores the sums of the quad's rows from `first` on in this team's records. */
static inline void values_store(const value_schedule *v, const ek_f32x4 *totals, uint32_t first,
                                ek_f32x4 *records) {
    const uint32_t lanes = v->map.lanes, piece = values_piece(v), spread = values_spread(v);
    EK_UNROLL for (uint32_t e = 0; e < QUAD / spread; e++) {
        const uint32_t row = e * spread + lane_first_row(&v->map) - first;
        if (row >= v->batch) continue;
        float *record = (float *)(records + row * record_vectors(values_places(v)));
        EK_UNROLL for (uint32_t slot = 0; slot < lane_slots(&v->map); slot += piece) {
            float *to = record + (slot * lanes + ek_lane() % lanes * piece);
            const ek_f32x4 *x = totals + slot;
            if (piece == 4) *(ek_f32x4 *)to = (ek_f32x4){x[0][e], x[1][e], x[2][e], x[3][e]};
            EK_UNROLL for (uint32_t i = 0; piece < 4 && i < piece; i++) {
                to[i] = x[i][e];
            }
        }
    }
}

/* The stored value that accumulator i of a run belongs to. */
static inline uint32_t values_owner(const value_schedule *v, uint32_t run, uint32_t i) {
    return run_value(&v->map.row, run, pair_slot(v->pair_distance, i / 2, i % 2));
}

/* How wide a store values_scatter can use: the number of accumulators, 1, 2 or 4, that belong to consecutive
 * and aligned values when taken `step` apart. */
static inline uint32_t values_stretch(const value_schedule *v, uint32_t step) {
    const row_runs *row = &v->map.row;
    const uint32_t stretch = 4 / step;
    bool whole = row->length >= 4;
    EK_UNROLL for (uint32_t x = 0; whole && x < max_u32(row->period_runs, 1) * row->length; x++) {
        const uint32_t run = x / row->length, i = x % row->length,
                       first = values_owner(v, run, i - i % 4 + i % step);
        whole = first % stretch == 0 && values_owner(v, run, i) == first + i % 4 / step;
    }
    return whole ? stretch : 1;
}

/* Stores four sums, which are in the lanes' order, into a record that is in the order of the stored values.
 */
static inline void values_scatter(const value_schedule *v, uint32_t column, ek_f32x4 sums, float *record) {
    const lane_map *map = &v->map;
    const uint32_t piece = values_piece(v), length = map->row.length,
                   stretch = max_u32(values_stretch(v, 1), values_stretch(v, 2));
    EK_UNROLL for (uint32_t e = 0; e < 4 / stretch; e++) {
        const uint32_t at = 4 * column + e, place = at / piece,
                       slot = at / piece / map->lanes * piece + at % piece;
        if (!lane_has_run(map, place, slot / length)) continue;
        float *to = record + values_owner(v, lane_run(map, place, slot / length), slot % length);
        if (stretch == 4) *(ek_f32x4 *)to = sums;
        if (stretch == 2) *(ek_f32x2 *)to = (ek_f32x2){sums[e], sums[e + 2]};
        if (stretch == 1) *to = sums[e];
    }
}

/* Waits until a team may overwrite its shared memory. At first that holds its own tiles, and later records
 * that the whole workgroup reads. */
static inline void values_wait_for_memory(bool first) {
    if (first)
        ek_team_barrier();
    else
        ek_barrier();
}

/* Merges the teams' records for the query rows from `first` on, and writes the result to `partials`, which is
 * [query row][split]. Each team has `team_bytes` of `shared`. */
static inline void values_merge_teams(const value_schedule *v, uint32_t first, const query_layout *queries,
                                      const uint8_t *shared, uint32_t team_bytes, ek_f32x4 *partials) {
    const uint32_t places = values_places(v), columns = places / 4, stored = v->map.row.values,
                   heads = queries->kv_heads;
    ek_barrier();
    for (uint32_t x = ek_local_id(); x < heads * v->batch * columns; x += ek_local_size()) {
        const uint32_t kv_head = x / columns / v->batch % heads, member = x / columns % v->batch;
        const query_row row = query_row_of(queries, QUAD * v->quads, kv_head, first + member);
        const ek_f32x4 *records =
            (const ek_f32x4 *)(shared + kv_head * team_bytes) + member * record_vectors(places);
        const partial all = partials_combine(records, places, heads * team_bytes / 16, x % columns, 0, 1,
                                             ek_team_count() / heads);
        ek_f32x4 *record =
            partials + (row.index * queries->splits + query_split(queries)) * record_vectors(stored);
        if (row.real) values_scatter(v, x % columns, all.sum, (float *)record);
        if (row.real && x % columns == 0) record_set_softmax(record, stored, all.running_max, all.total);
    }
}

/* Writes the workgroup's records for one quad. `running_max` and `total` are the team's, for row lane % 4. */
static inline void values_finish(const value_side *values, uint32_t quad, float running_max, float total,
                                 const query_layout *queries, uint8_t *shared, uint32_t team_bytes,
                                 ek_f32x4 *partials) {
    const value_schedule *v = values->schedule;
    const uint32_t places = values_places(v);
    ek_f32x4 *mine = (ek_f32x4 *)(shared + ek_team_id() * team_bytes), totals[lane_slots(&v->map)];
    EK_UNROLL for (uint32_t slot = 0; slot < lane_slots(&v->map); slot++) {
        totals[slot] = values_team_sum(values, quad, slot);
    }
    EK_UNROLL for (uint32_t first = 0; first < QUAD; first += v->batch) {
        values_wait_for_memory(quad == 0 && first == 0);
        values_store(v, totals, first, mine);
        if (ek_lane() - first < v->batch)
            record_set_softmax(mine + (ek_lane() - first) * record_vectors(places), places, running_max,
                               total);
        values_merge_teams(v, QUAD * quad + first, queries, shared, team_bytes, partials);
    }
}

#endif

/* The weighted sum of a tile of values, in binary32, and the way from a workgroup's lanes to one record.
 * A lane keeps its slice of the sums in registers, a set of query rows to a vector. */
#ifndef EK_LIB_VALUES_H
#define EK_LIB_VALUES_H

#include "lib/lookup.h"
#include "lib/partials.h"
#include "lib/sharing.h"

enum { VALUES_RECORDS_BYTES = 4352 }; /* the most that a team's records take of shared memory at once */

/* ---- Known at generation */

typedef struct {
    row_sharing sharing;
    lookup how;
    uint32_t sets;
    uint32_t batch; /* query rows whose records are in shared memory at once */
    uint32_t reach; /* a lane's sums are in pairs of slots this far apart */
} value_schedule;

/* In shared memory a record is in the lanes' order, which has places for the runs that a row lacks. */
static inline uint32_t values_places(const value_schedule *v) {
    return v->sharing.lanes * sharing_slots(&v->sharing);
}

static inline uint32_t values_records_bytes(const value_schedule *v) {
    return 16 * v->batch * record_vectors(values_places(v));
}

static inline value_schedule value_schedule_of(const ek_format *format, uint32_t head_dim, uint32_t tile_rows,
                                               uint32_t budget) {
    value_schedule v = {.sets = tile_rows / QUERY_SET, .batch = QUERY_SET, .reach = 1};
    v.sharing = row_sharing_of(format, head_dim, v.sets, ek_option("v_slots", SHARING_SLOTS));
    const lookup_kind wanted = (lookup_kind)ek_choice("v_lookup", LOOKUP_BEST, LOOKUP_PAIRS + 1);
    v.how = lookup_choose(&v.sharing.row, wanted, budget);
    if (values_records_bytes(&v) > VALUES_RECORDS_BYTES) v.batch = 1;
    return v;
}

/* For each set and run, a lane has a vector for each slot and one for each further term. */
static inline uint32_t values_run_vectors(const value_schedule *v) {
    return v->sharing.row.length + separate_terms(&v->sharing.row) - 1;
}

static inline uint32_t values_set_vectors(const value_schedule *v) {
    return v->sharing.lane_runs * values_run_vectors(v);
}

/* ---- In a lane */

typedef struct {
    const value_schedule *schedule;
    decoder decoder;
    ek_f32x4 *sums; /* values_set_vectors for each set */
} value_side;

static inline ek_f32x4 *values_sums(const value_side *values, uint32_t set, uint32_t i) {
    return values->sums + set * values_set_vectors(values->schedule) +
           i * values_run_vectors(values->schedule);
}

static inline void values_clear(const value_side *values) {
    EK_UNROLL for (uint32_t i = 0; i < values->schedule->sets * values_set_vectors(values->schedule); i++) {
        values->sums[i] = splat_f32x4(0.0f);
    }
}

/* `factor` is for row lane % 4 of the set. */
static inline void values_rescale(const value_side *values, uint32_t set, float factor) {
    const ek_f32x4 factors = {ek_shuffle_f32(factor, 0), ek_shuffle_f32(factor, 1), ek_shuffle_f32(factor, 2),
                              ek_shuffle_f32(factor, 3)};
    EK_UNROLL for (uint32_t i = 0; i < values_set_vectors(values->schedule); i++) {
        values_sums(values, set, 0)[i] *= factors;
    }
}

/* A token that a query does not see may hold anything, and 0 times NaN is NaN. Where only some of the queries
 * may see a token, each product is left out on its own. */
static inline ek_f32x4 add_product(ek_f32x4 sum, ek_f32x4 weights, ek_f32x4 factors, float x,
                                   bool partly_seen) {
    ek_f32x4 added = sum + factors * x;
    EK_UNROLL for (uint32_t e = 0; partly_seen && e < QUERY_SET; e++) {
        added[e] = weights[e] != 0.0f ? added[e] : sum[e];
    }
    return added;
}

/* The numbers of a token that is not `weighed` by any query are replaced by zeros. */
static inline void values_add_run(const value_side *values, row_place place, uint32_t i,
                                  const ek_f32x4 *weights, bool weighed, bool partly_seen) {
    const value_schedule *v = values->schedule;
    const row_runs *row = &v->sharing.row;
    const bool finite =
        row->code_bits && ek_analysed(row->format, EK_LEVELS_FINITE) && !row->zero_point && !row->cancels;
    float levels[RUN_MAX_LENGTH], scales[EK_MAX_TERMS];
    decoder_terms(&values->decoder, place, sharing_run(&v->sharing, ek_lane(), i), levels, scales);
    EK_UNROLL for (uint32_t term = 0; term < separate_terms(row); term++) {
        if (!ek_known(ek_f32_to_bits(scales[term]))) scales[term] = weighed ? scales[term] : 0.0f;
    }
    EK_UNROLL for (uint32_t set = 0; set < v->sets; set++) {
        ek_f32x4 *sums = values_sums(values, set, i), *later = sums + row->length - 1;
        const ek_f32x4 scaled = weights[set] * scales[0];
        EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
            sums[slot] = add_product(sums[slot], weights[set], scaled,
                                     finite || weighed ? levels[slot] : 0.0f, partly_seen);
        }
        EK_UNROLL for (uint32_t term = 1; term < separate_terms(row); term++) {
            later[term] = add_product(later[term], weights[set], weights[set], scales[term], partly_seen);
        }
    }
}

static inline void values_add_token(const value_side *values, const staged_tile *tile,
                                    const ek_f32x4 *weights, uint32_t visit, bool partly_seen) {
    const value_schedule *v = values->schedule;
    ek_f32x4 mine[v->sets];
    uint32_t any_bits = 0;
    EK_UNROLL for (uint32_t set = 0; set < v->sets; set++) {
        mine[set] = weights[set * tile->source->shape->rows + visit * v->sharing.abreast +
                            sharing_first_row(&v->sharing)];
        const ek_u32x4 bits = (ek_u32x4)mine[set];
        any_bits |= bits[0] | bits[1] | bits[2] | bits[3];
    }
    EK_UNROLL for (uint32_t i = 0; i < v->sharing.lane_runs; i++) {
        values_add_run(values, sharing_row(&v->sharing, tile, visit), i, mine, partly_seen || any_bits != 0,
                       partly_seen);
    }
}

/* `weights` is shared: a vector for each set and token. `partly_seen` says that the queries may differ in the
 * tokens that they see. */
static inline void values_add(const value_side *values, const staged_tile *tile, const ek_f32x4 *weights,
                              bool partly_seen) {
    const uint32_t visits = tile->source->shape->rows / values->schedule->sharing.abreast;
    if (partly_seen) {
        for (uint32_t visit = 0; visit < visits; visit++)
            values_add_token(values, tile, weights, visit, true);
        return;
    }
    EK_UNROLL for (uint32_t visit = 0; visit < visits; visit++) {
        values_add_token(values, tile, weights, visit, false);
    }
}

/* ---- Finishing */

/* The teams' records are stored a vector at a time, neighbouring lanes side by side. */
static inline uint32_t values_piece(const value_schedule *v) {
    return min_u32(v->sharing.row.length, 4);
}

/* The lanes at one place of different rows end with different query rows: this many kinds of them. */
static inline uint32_t values_spread(const value_schedule *v) {
    return min_u32(v->sharing.abreast, QUERY_SET);
}

/* A slot's sums over the whole team. Element e is for row e * values_spread + sharing_first_row. */
static inline ek_f32x4 values_team_sum(const value_side *values, uint32_t set, uint32_t slot) {
    const row_sharing *sharing = &values->schedule->sharing;
    const uint32_t length = sharing->row.length, run = sharing_run(sharing, ek_lane(), slot / length);
    const ek_f32x4 *sums = values_sums(values, set, slot / length);
    ek_f32x4 x = sums[slot % length] * separate_weight(&sharing->row, 0, run, slot % length);
    EK_UNROLL for (uint32_t term = 1; term < separate_terms(&sharing->row); term++) {
        x += sums[length + term - 1] * separate_weight(&sharing->row, term, run, slot % length);
    }
    EK_UNROLL for (uint32_t bit = sharing->lanes, count = QUERY_SET; bit < ek_team_width();
                   bit *= 2, count /= 2) {
        if (count <= 1) x[0] += ek_shuffle_xor_f32(x[0], bit);
        EK_UNROLL for (uint32_t e = 0; e < count / 2; e++) {
            x[e] = sum_and_share(x[2 * e], x[2 * e + 1], bit);
        }
    }
    return x;
}

/* Stores the sums of the set's rows from `first` on in this team's records. */
static inline void values_store(const value_schedule *v, const ek_f32x4 *totals, uint32_t first,
                                ek_f32x4 *records) {
    const uint32_t lanes = v->sharing.lanes, piece = values_piece(v), spread = values_spread(v);
    EK_UNROLL for (uint32_t e = 0; e < QUERY_SET / spread; e++) {
        const uint32_t row = e * spread + sharing_first_row(&v->sharing) - first;
        if (row >= v->batch) continue;
        float *record = (float *)(records + row * record_vectors(values_places(v)));
        EK_UNROLL for (uint32_t slot = 0; slot < sharing_slots(&v->sharing); slot += piece) {
            float *to = record + (slot * lanes + ek_lane() % lanes * piece);
            const ek_f32x4 *x = totals + slot;
            if (piece == 4) *(ek_f32x4 *)to = (ek_f32x4){x[0][e], x[1][e], x[2][e], x[3][e]};
            EK_UNROLL for (uint32_t i = 0; piece < 4 && i < piece; i++) {
                to[i] = x[i][e];
            }
        }
    }
}

/* The stored value that a run's sum `i` belongs to. */
static inline uint32_t values_owner(const value_schedule *v, uint32_t run, uint32_t i) {
    return run_value(&v->sharing.row, run, pair_slot(v->reach, i / 2, i % 2));
}

/* The longest aligned stretch of values, 1, 2 or 4, that every four sums make up when taken `step` apart. */
static inline uint32_t values_stretch(const value_schedule *v, uint32_t step) {
    const row_runs *row = &v->sharing.row;
    const uint32_t stretch = 4 / step;
    bool whole = row->length >= 4;
    EK_UNROLL for (uint32_t x = 0; whole && x < max_u32(row->period_runs, 1) * row->length; x++) {
        const uint32_t run = x / row->length, i = x % row->length,
                       first = values_owner(v, run, i - i % 4 + i % step);
        whole = first % stretch == 0 && values_owner(v, run, i) == first + i % 4 / step;
    }
    return whole ? stretch : 1;
}

/* Puts four sums from the lanes' order into a record that has the order of the stored values. */
static inline void values_scatter(const value_schedule *v, uint32_t column, ek_f32x4 sums, float *record) {
    const row_sharing *sharing = &v->sharing;
    const uint32_t piece = values_piece(v), length = sharing->row.length,
                   stretch = max_u32(values_stretch(v, 1), values_stretch(v, 2));
    EK_UNROLL for (uint32_t e = 0; e < 4 / stretch; e++) {
        const uint32_t at = 4 * column + e, place = at / piece,
                       slot = at / piece / sharing->lanes * piece + at % piece;
        if (!sharing_has_run(sharing, place, slot / length)) continue;
        float *to = record + values_owner(v, sharing_run(sharing, place, slot / length), slot % length);
        if (stretch == 4) *(ek_f32x4 *)to = sums;
        if (stretch == 2) *(ek_f32x2 *)to = (ek_f32x2){sums[e], sums[e + 2]};
        if (stretch == 1) *to = sums[e];
    }
}

/* A team's records replace its tiles at first, and later records that the whole workgroup has read. */
static inline void values_await_room(bool first) {
    if (first)
        ek_team_barrier();
    else
        ek_barrier();
}

/* Merges the teams' records, of the tile's rows from `first` on, into the workgroup's: `partials` [query
 * row][split]. Each team has `team_bytes` of `shared`. */
static inline void values_merge_teams(const value_schedule *v, uint32_t first, const query_layout *queries,
                                      const uint8_t *shared, uint32_t team_bytes, ek_f32x4 *partials) {
    const uint32_t places = values_places(v), columns = places / 4, stored = v->sharing.row.values,
                   heads = queries->kv_heads;
    ek_barrier();
    for (uint32_t x = ek_local_id(); x < heads * v->batch * columns; x += ek_local_size()) {
        const uint32_t kv_head = x / columns / v->batch % heads, member = x / columns % v->batch;
        const query_row row = query_row_of(queries, QUERY_SET * v->sets, kv_head, first + member);
        const ek_f32x4 *records =
            (const ek_f32x4 *)(shared + kv_head * team_bytes) + member * record_vectors(places);
        const partial all = partials_combine(records, places, heads * team_bytes / 16, x % columns, 0, 1,
                                             ek_team_count() / heads);
        ek_f32x4 *record =
            partials + (row.index * queries->splits + query_split(queries)) * record_vectors(stored);
        if (row.real) values_scatter(v, x % columns, all.sum, (float *)record);
        if (row.real && x % columns == 0) record_set_tail(record, stored, all.reference, all.total);
    }
}

/* Leaves the workgroup's records for one set. `reference` and `total` are the team's, for row lane % 4. */
static inline void values_finish(const value_side *values, uint32_t set, float reference, float total,
                                 const query_layout *queries, uint8_t *shared, uint32_t team_bytes,
                                 ek_f32x4 *partials) {
    const value_schedule *v = values->schedule;
    const uint32_t places = values_places(v);
    ek_f32x4 *mine = (ek_f32x4 *)(shared + ek_team_id() * team_bytes), totals[sharing_slots(&v->sharing)];
    EK_UNROLL for (uint32_t slot = 0; slot < sharing_slots(&v->sharing); slot++) {
        totals[slot] = values_team_sum(values, set, slot);
    }
    EK_UNROLL for (uint32_t first = 0; first < QUERY_SET; first += v->batch) {
        values_await_room(set == 0 && first == 0);
        values_store(v, totals, first, mine);
        if (ek_lane() - first < v->batch)
            record_set_tail(mine + (ek_lane() - first) * record_vectors(places), places, reference, total);
        values_merge_teams(v, QUERY_SET * set + first, queries, shared, team_bytes, partials);
    }
}

#endif

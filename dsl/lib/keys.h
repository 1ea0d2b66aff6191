/* The products of a tile of keys with a tile of queries, in binary32. All queries share each decoded run.
 *
 * A lane keeps its slice of the queries in registers, a set to a vector. Element e of its vectors holds row
 * e ^ (lane % 4) of the set, so two rounds of shuffles add up four lanes with no choosing, and leave each
 * with row lane % 4. Further rounds add up the rest of a key's lanes, and share the keys out among them. */
#ifndef EK_LIB_KEYS_H
#define EK_LIB_KEYS_H

#include "lib/lookup.h"
#include "lib/sharing.h"

/* ---- Known at generation */

typedef struct {
    row_sharing sharing;
    lookup how;
    uint32_t head_dim, sets;
    ek_basis basis;      /* of the queries */
    uint32_t groups;     /* of slots in a run, for LOOKUP_QUERY */
    uint32_t batch;      /* query rows that are in shared memory at once */
    uint32_t interleave; /* of a tile's rows, which a kernel may set when its pipeline is created */
} key_schedule;

/* Groups differ in length by a slot at most. */
static inline uint32_t group_start(uint32_t length, uint32_t groups, uint32_t group) {
    return group * length / groups;
}

/* The entries of a run's query tables that come before this group's. */
static inline uint32_t group_entries_before(const row_runs *row, uint32_t groups, uint32_t group) {
    uint32_t entries = 0;
    EK_UNROLL for (uint32_t g = 0; g < group; g++) {
        entries += 1u << (group_start(row->length, groups, g + 1) - group_start(row->length, groups, g)) *
                             row->code_bits;
    }
    return entries;
}

/* With codes of one bit, a table of partial products replaces four or more multiplications. Takes the fewest
 * groups whose tables fit. */
static inline bool keys_try_query_table(key_schedule *k, uint32_t budget) {
    const row_runs *row = &k->sharing.row;
    const uint32_t entry_bytes = 16 * k->sharing.lanes;
    EK_UNROLL for (k->groups = ceil_div_u32(row->length * row->code_bits, 8); k->groups <= row->length / 4;
                   k->groups++) {
        const uint32_t bytes =
            k->sets * k->sharing.lane_runs * group_entries_before(row, k->groups, k->groups) * entry_bytes;
        k->how = (lookup){LOOKUP_QUERY, 0, 16, entry_bytes, bytes};
        if (bytes <= budget) return true;
    }
    return false;
}

static inline uint32_t keys_basis_floats(const key_schedule *k, uint32_t rows) {
    const ek_format *format = k->sharing.row.format;
    return round_up_u32(
        k->basis == EK_STORED ? rows * k->sharing.row.values : basis_room(format, rows * k->head_dim), 4);
}

static inline uint32_t keys_arranged_floats(const key_schedule *k) {
    return k->batch == QUERY_SET ? QUERY_SET * k->sharing.lanes * sharing_slots(&k->sharing) : 0;
}

/* The shared bytes that setting up needs: the queries, and room to change their basis or their order. */
static inline uint32_t keys_setup_bytes(const key_schedule *k) {
    const uint32_t spare =
        k->basis == EK_STORED ? 0 : basis_spare_room(k->sharing.row.format, k->batch * k->head_dim);
    return 4 * (keys_basis_floats(k, k->batch) + round_up_u32(max_u32(spare, keys_arranged_floats(k)), 4));
}

/* What a step that is not repeated may take of the shared memory, which tiles will use after it. */
static inline uint32_t passing_shared_bytes(void) {
    return min_u32(ek_target(EK_SHARED_LIMIT) / 8, 20 * 1024) + 6 * 1024;
}

static inline key_schedule key_schedule_of(const ek_format *format, uint32_t head_dim, ek_basis basis,
                                           uint32_t tile_rows, uint32_t budget) {
    const lookup_kind wanted = (lookup_kind)ek_choice("k_lookup", LOOKUP_BEST, LOOKUP_QUERY + 1);
    key_schedule k = {.head_dim = head_dim,
                      .sets = tile_rows / QUERY_SET,
                      .basis = basis,
                      .batch = QUERY_SET,
                      .interleave = 1};
    k.sharing = row_sharing_of(format, head_dim, k.sets, RUN_MAX_LENGTH);
    const row_runs *row = &k.sharing.row;
    const bool narrow = row->code_bits == 1 && !row->zero_point && !row->cancels &&
                        (wanted == LOOKUP_BEST || wanted == LOOKUP_QUERY);
    if (!narrow || !keys_try_query_table(&k, budget)) {
        k.sharing = row_sharing_of(format, head_dim, k.sets, ek_option("k_slots", SHARING_SLOTS));
        k.how = lookup_choose(&k.sharing.row, wanted, budget);
    }
    if (keys_setup_bytes(&k) > passing_shared_bytes()) k.batch = 1;
    return k;
}

/* The vectors that a lane holds: for each set and run, one for each slot and one for each further term. */
static inline uint32_t keys_run_vectors(const key_schedule *k) {
    return k->sharing.row.length + separate_terms(&k->sharing.row) - 1;
}

static inline uint32_t keys_vectors(const key_schedule *k) {
    return k->sets * k->sharing.lane_runs * keys_run_vectors(k);
}

/* The groups of four lanes among which a row's keys are shared out. */
static inline uint32_t keys_spread(const key_schedule *k, uint32_t tokens) {
    return min_u32(k->sharing.lanes / QUERY_SET, tokens / k->sharing.abreast);
}

/* The scores that a lane ends with, for each set. */
static inline uint32_t keys_scores(const key_schedule *k, uint32_t tokens) {
    return tokens / k->sharing.abreast / keys_spread(k, tokens);
}

/* ---- In a lane */

typedef struct {
    const key_schedule *schedule;
    decoder decoder;
    ek_f32x4 *q; /* keys_vectors of them */
} key_side;

static inline ek_f32x4 *keys_query(const key_side *keys, uint32_t set, uint32_t i) {
    return keys->q + (set * keys->schedule->sharing.lane_runs + i) * keys_run_vectors(keys->schedule);
}

/* The token within its tile of this lane's score i. */
static inline uint32_t keys_token(const key_schedule *k, uint32_t tokens, uint32_t i) {
    const uint32_t spread = keys_spread(k, tokens);
    const uint32_t first =
        sharing_first_row(&k->sharing) + k->sharing.abreast * (ek_lane() / QUERY_SET % spread);
    return first * k->interleave + tile_position(k->interleave, k->sharing.abreast * spread * i);
}

static inline bool keys_first_copy(const key_schedule *k, uint32_t tokens) {
    return ek_lane() % k->sharing.lanes / QUERY_SET < keys_spread(k, tokens);
}

/* ---- Setting up */

/* Element `e` of the vector for slot `slot` of the lane at `place`, from rows that start with the set's
 * `first`. */
static inline float keys_element(const key_schedule *k, const float *rows, uint32_t first, uint32_t place,
                                 uint32_t slot, uint32_t e) {
    const row_sharing *sharing = &k->sharing;
    const uint32_t i = slot / sharing->row.length, row = (e ^ place % QUERY_SET) - first;
    const uint32_t value =
        run_value(&sharing->row, sharing_run(sharing, place, i), slot % sharing->row.length);
    const float x = rows[row % k->batch * sharing->row.values + value];
    return row < k->batch && sharing_has_run(sharing, place, i) ? x : 0.0f;
}

/* Every team needs the same vectors, and gathering them meets in the same banks. So where there is room the
 * workgroup gathers them once. */
static inline void keys_take_rows(const key_side *keys, uint32_t set, uint32_t first, float *rows,
                                  float factor) {
    const key_schedule *k = keys->schedule;
    const uint32_t lanes = k->sharing.lanes, length = k->sharing.row.length;
    float *arranged = rows + keys_basis_floats(k, k->batch);
    if (k->batch == QUERY_SET) {
        for (uint32_t x = ek_local_id(); x < keys_arranged_floats(k); x += ek_local_size())
            arranged[x] = factor * keys_element(k, rows, 0, x / QUERY_SET % lanes, x / QUERY_SET / lanes,
                                                x % QUERY_SET);
        ek_barrier();
    }
    EK_UNROLL for (uint32_t slot = 0; slot < sharing_slots(&k->sharing); slot++) {
        ek_f32x4 *q = &keys_query(keys, set, slot / length)[slot % length];
        if (k->batch == QUERY_SET) {
            *q = ((const ek_f32x4 *)arranged)[slot * lanes + ek_lane() % lanes];
        } else {
            const float x =
                factor * keys_element(k, rows, first, ek_lane(), slot, first ^ ek_lane() % QUERY_SET);
            EK_UNROLL for (uint32_t e = 0; e < QUERY_SET; e++) {
                (*q)[e] = first == 0 || (e ^ ek_lane() % QUERY_SET) == first ? x : (*q)[e];
            }
        }
    }
}

/* Folds the format's constant weights into the queries. */
static inline void keys_weigh(const key_side *keys, uint32_t set, uint32_t i) {
    const row_runs *row = &keys->schedule->sharing.row;
    const uint32_t run = sharing_run(&keys->schedule->sharing, ek_lane(), i);
    ek_f32x4 *q = keys_query(keys, set, i);
    EK_UNROLL for (uint32_t term = 1; term < separate_terms(row); term++) {
        ek_f32x4 sum = splat_f32x4(EMPTY_SUM);
        EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
            sum += q[slot] * separate_weight(row, term, run, slot);
        }
        q[row->length + term - 1] = sum;
    }
    EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
        q[slot] *= separate_weight(row, 0, run, slot);
    }
}

static inline ek_f32x4 *keys_query_table(const key_side *keys, uint32_t set, uint32_t i, uint32_t group) {
    const key_schedule *k = keys->schedule;
    const uint32_t per_run = group_entries_before(&k->sharing.row, k->groups, k->groups);
    const uint32_t entry =
        (set * k->sharing.lane_runs + i) * per_run + group_entries_before(&k->sharing.row, k->groups, group);
    return (ek_f32x4 *)keys->decoder.table + entry * k->sharing.lanes;
}

static inline void keys_build_query_tables(const key_side *keys, uint32_t set, uint32_t i) {
    const key_schedule *k = keys->schedule;
    const row_runs *row = &k->sharing.row;
    const float clear = ek_level(row->format, 0, keys->decoder.params),
                marked = ek_level(row->format, 1, keys->decoder.params);
    EK_UNROLL for (uint32_t group = 0; group < k->groups; group++) {
        const uint32_t first = group_start(row->length, k->groups, group),
                       slots = group_start(row->length, k->groups, group + 1) - first;
        for (uint32_t x = ek_local_id(); x < k->sharing.lanes << slots; x += ek_local_size()) {
            ek_f32x4 sum = splat_f32x4(EMPTY_SUM);
            EK_UNROLL for (uint32_t slot = 0; slot < slots; slot++) {
                sum +=
                    keys_query(keys, set, i)[first + slot] * (x & k->sharing.lanes << slot ? marked : clear);
            }
            keys_query_table(keys, set, i, group)[x] = sum;
        }
    }
}

/* Setting up has two halves, so that the first tile can be requested between them. `room` is shared, has
 * keys_setup_bytes, and is free again afterwards. The queries are multiplied by `factor`. */
static inline void keys_begin(const key_side *keys, const float *q, const query_layout *queries,
                              uint32_t first, float *room) {
    const key_schedule *k = keys->schedule;
    queries_copy(q, queries, QUERY_SET * k->sets, first, k->batch,
                 basis_length(k->sharing.row.format, k->basis, k->head_dim), room);
    if (first == 0) decoder_publish(&keys->decoder);
}

/* Passes a barrier before it builds its own tables, and those of `other` unless that is null; and one after.
 */
static inline void keys_finish(const key_side *keys, const decoder *other, const float *q,
                               const query_layout *queries, float *room, float factor) {
    const key_schedule *k = keys->schedule;
    EK_UNROLL for (uint32_t first = 0; first < QUERY_SET * k->sets; first += k->batch) {
        if (first > 0) keys_begin(keys, q, queries, first, room);
        if (k->basis == EK_STORED)
            ek_barrier();
        else
            basis_to_stored(k->sharing.row.format, keys->decoder.params, room,
                            room + keys_basis_floats(k, k->batch), k->batch * k->head_dim);
        if (first == 0) decoder_build(&keys->decoder);
        if (first == 0 && other) decoder_build(other);
        keys_take_rows(keys, first / QUERY_SET, first % QUERY_SET, room, factor);
        EK_UNROLL for (uint32_t i = 0; (first + k->batch) % QUERY_SET == 0 && i < k->sharing.lane_runs; i++) {
            keys_weigh(keys, first / QUERY_SET, i);
            if (k->how.kind == LOOKUP_QUERY) keys_build_query_tables(keys, first / QUERY_SET, i);
        }
        ek_barrier();
    }
}

/* ---- Scoring */

/* Adds this lane's run i of a key to `sums`, one for each set. */
static inline void keys_add_run(const key_side *keys, row_place place, uint32_t i, ek_f32x4 *sums) {
    const key_schedule *k = keys->schedule;
    const row_runs *row = &k->sharing.row;
    const uint32_t run = sharing_run(&k->sharing, ek_lane(), i);
    const bool tabulated = k->how.kind == LOOKUP_QUERY;
    float levels[RUN_MAX_LENGTH], scales[EK_MAX_TERMS];
    run_codes codes;
    if (tabulated) {
        run_load(row, place, run, &codes);
        decoder_scales(&keys->decoder, place, run, scales);
    } else {
        decoder_terms(&keys->decoder, place, run, levels, scales);
    }
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        const ek_f32x4 *q = keys_query(keys, set, i);
        ek_f32x4 dot = splat_f32x4(EMPTY_SUM);
        EK_UNROLL for (uint32_t group = 0; tabulated && group < k->groups; group++) {
            const uint32_t first = group_start(row->length, k->groups, group),
                           end = group_start(row->length, k->groups, group + 1);
            dot += *(const ek_f32x4 *)table_entry(&keys->decoder, keys_query_table(keys, set, i, group),
                                                  &codes, first, end - first);
        }
        EK_UNROLL for (uint32_t slot = 0; !tabulated && slot < row->length; slot++) {
            dot += q[slot] * levels[slot];
        }
        sums[set] += dot * scales[0];
        EK_UNROLL for (uint32_t term = 1; term < separate_terms(row); term++) {
            sums[set] += q[row->length + term - 1] * scales[term];
        }
    }
}

/* Gives scores[set * keys_scores + i]: row lane % 4 of the set, with the key at keys_token(i). */
static inline void keys_score(const key_side *keys, const staged_tile *tile, float *scores) {
    const key_schedule *k = keys->schedule;
    const uint32_t tokens = tile->source->shape->rows, visits = tokens / k->sharing.abreast;
    float partial[k->sets][visits];
    EK_UNROLL for (uint32_t visit = 0; visit < visits; visit++) {
        ek_f32x4 sums[k->sets];
        EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
            sums[set] = splat_f32x4(EMPTY_SUM);
        }
        EK_UNROLL for (uint32_t i = 0; i < k->sharing.lane_runs; i++) {
            keys_add_run(keys, sharing_row(&k->sharing, tile, visit), i, sums);
        }

        EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
            const float near = sums[set][0] + ek_shuffle_xor_f32(sums[set][1], 1),
                        far = sums[set][2] + ek_shuffle_xor_f32(sums[set][3], 1);
            partial[set][visit] = near + ek_shuffle_xor_f32(far, 2);
        }
    }
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        const uint32_t count = keys_scores(k, tokens);
        sum_across_lanes(partial[set], visits, QUERY_SET, k->sharing.lanes);
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            scores[set * count + i] = partial[set][i];
        }
    }
}

#endif

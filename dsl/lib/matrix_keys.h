/* The products of a tile of keys with a tile of queries, on the matrix units.
 *
 * Lane 4g + t decodes a quarter of keys g, g + 8, ...; sixteen keys are a matrix's rows. Its eight columns
 * are a set of queries, each split into a leading and a trailing binary16 part. Which of a key's values meets
 * which place in the matrix does not matter so long as the queries agree, so runs go in as they are stored. A
 * lane ends with row t of each set, as in keys.h.
 *
 * Where the four lanes of a key can take runs with the same scale, that scale comes late, and levels that are
 * binary16 numbers give exact products. Otherwise keys are rounded, and a tile whose scores would suffer from
 * that is scored again in binary32. */
#ifndef EK_LIB_MATRIX_KEYS_H
#define EK_LIB_MATRIX_KEYS_H

#include "lib/halves.h"
#include "lib/keys.h"

enum { MATRIX_TEAM = 32, MATRIX_ROWS = 16, MATRIX_GROUPS = 8, MATRIX_LEAST_RUN = 4, MATRIX_MOST_PAIRS = 32 };
/* A tile has 32 tokens if a key and a value together have no more bytes than this, and else 16. */
enum { MATRIX_SHORT_ROWS = 320 };
/* The relative error that a result may be estimated to have from one cause. The estimates are generous. */
#define MATRIX_TOLERANCE 6.5e-4f

/* ---- Known at generation */

/* A variant without matrix units computes exactly. The option emulates them, for testing. */
static inline bool matrices_are_chosen(ek_precision precision) {
    return precision == EK_FAST && ek_option("matrices", ek_target(EK_MATRICES));
}

/* `lanes` to a row, each with whole multiples of four values, in runs of up to `longest`. */
static inline row_sharing matrix_sharing_of(const ek_format *format, uint32_t head_dim, uint32_t lanes,
                                            uint32_t longest) {
    const uint32_t values = basis_length(format, EK_STORED, head_dim), share = ceil_div_u32(values, lanes);
    const row_runs row =
        row_runs_narrowed(format, head_dim, min_u32(longest, max_u32(MATRIX_LEAST_RUN, share & (0 - share))));
    ek_require(row.length >= MATRIX_LEAST_RUN,
               "fast precision needs rows of {} that fall into runs of {}; use exact", format->name,
               MATRIX_LEAST_RUN);
    return (row_sharing){row, lanes, ceil_div_u32(row.count, lanes), MATRIX_TEAM / lanes};
}

/* Whether two runs of a row have the same scales. */
static inline bool runs_share_scales(const row_runs *row, uint32_t a, uint32_t b) {
    const bool constant = row->period_bytes > row->format->bytes; /* or a run could not span blocks */
    return constant || (a / row->period_runs == b / row->period_runs &&
                        ek_run_group(row->format, row->length, a % row->period_runs) ==
                            ek_run_group(row->format, row->length, b % row->period_runs));
}

/* What the runs that a key's four lanes take together allow. */
static inline scale_timing scale_timing_of(const row_runs *row) {
    if (!halves_can_scale(row)) return SCALES_EARLY;
    bool late = true, once = true;
    EK_UNROLL for (uint32_t run = 1; late && run < row->count; run++) {
        late = runs_share_scales(row, run, run - run % QUERY_SET);
        once = once && runs_share_scales(row, run, 0);
    }
    return !late ? SCALES_EARLY : once ? SCALE_ONCE : SCALES_LATE;
}

/* Shorter runs take more loads, but late scales are worth it: a real model's keys are too large to round. */
static inline row_sharing matrix_key_sharing(const ek_format *format, uint32_t head_dim) {
    const row_sharing longest = matrix_sharing_of(format, head_dim, QUERY_SET, RUN_MAX_LENGTH);
    if (!halves_can_scale(&longest.row) || !ek_option("late_scales", 1)) return longest;
    EK_UNROLL for (uint32_t length = longest.row.length; length >= MATRIX_LEAST_RUN; length /= 2) {
        const row_runs row = row_runs_narrowed(format, head_dim, length);
        if (row.length == length && scale_timing_of(&row) != SCALES_EARLY)
            return matrix_sharing_of(format, head_dim, QUERY_SET, length);
    }
    return longest;
}

typedef struct {
    key_schedule keys;
    half_lookup halves;
} matrix_key_schedule;

static inline matrix_key_schedule matrix_key_schedule_of(const ek_format *format, uint32_t head_dim,
                                                         ek_basis basis, uint32_t tile_rows,
                                                         uint32_t budget) {
    const row_sharing sharing = matrix_key_sharing(format, head_dim);
    const half_lookup halves =
        halves_choose(&sharing.row, scale_timing_of(&sharing.row),
                      (halves_kind)ek_choice("k_halves", HALVES_BEST, HALVES_TABLE + 1), budget);
    return (matrix_key_schedule){
        {sharing, halves.how, head_dim, tile_rows / QUERY_SET, basis, 0, QUERY_SET, 1}, halves};
}

/* Whether the products lose nothing, however large the keys are. */
static inline bool matrix_keys_are_exact(const matrix_key_schedule *m) {
    return m->halves.late_scale && m->halves.kind != HALVES_MASK &&
           (m->halves.kind != HALVES_TABLE || table_is_exact(&m->keys.sharing.row, m->halves.gain));
}

/* Whether they lose so little that real keys never need scoring again. */
static inline bool matrix_keys_seldom_suffer(const matrix_key_schedule *m) {
    return matrix_keys_are_exact(m) || m->halves.kind == HALVES_MASK;
}

/* The most lanes that meet in one bank when each reads the first word of its first run, in a dense tile. The
 * rows that are read at once lie `row_step` apart. */
static inline uint32_t bank_conflicts(const row_sharing *sharing, uint32_t row_step) {
    const row_runs *row = &sharing->row;
    uint32_t last[MATRIX_TEAM] = {0}, count[MATRIX_TEAM] = {0}, most = 0;
    EK_UNROLL for (uint32_t lane = 0; row->code_bits && lane < MATRIX_TEAM; lane++) {
        const uint32_t run = sharing_run(sharing, lane, 0);
        const row_place place = {NULL, lane / sharing->lanes * row_step * row->bytes, 0};
        const uint32_t word = (run_period_at(row, place, run) +
                               ek_segment_start(row->format, row->length, run % row->period_runs, 0) / 8) /
                              4;
        count[word % MATRIX_TEAM] += last[word % MATRIX_TEAM] != word + 1;
        last[word % MATRIX_TEAM] = word + 1;
        most = max_u32(most, count[word % MATRIX_TEAM]);
    }
    return most;
}

/* The interleave with the fewest conflicts. `values` may be null. */
static inline uint32_t matrix_interleave(const row_sharing *keys, const row_sharing *values,
                                         uint32_t tokens) {
    uint32_t best = 1, fewest = 0;
    EK_UNROLL for (uint32_t interleave = 1; MATRIX_GROUPS * interleave <= tokens; interleave *= 2) {
        const uint32_t conflicts =
            bank_conflicts(keys, interleave) + (values ? bank_conflicts(values, 2 * interleave) : 0);
        best = interleave == 1 || conflicts < fewest ? interleave : best;
        fewest = interleave == best ? conflicts : fewest;
    }
    return ek_option("interleave", best);
}

/* The pairs that a lane has of a query, padded to whole vectors. */
static inline uint32_t matrix_key_pairs(const key_schedule *k) {
    return round_up_u32(sharing_slots(&k->sharing) / 2, 4);
}

/* Whether a lane reads its pairs from shared memory for each tile, to save the registers. */
static inline bool matrix_queries_stay_shared(const key_schedule *k) {
    return ek_target(EK_ASYNC_COPIES) &&
           ek_choice("shared_queries", k->sets * matrix_key_pairs(k) > MATRIX_MOST_PAIRS, 2);
}

/* Setting up keeps, for each KV head: a set of queries, room to change their basis, every lane's pairs, and
 * four floats for each query. */
static inline uint32_t matrix_key_floats(const key_schedule *k) {
    const uint32_t spare =
        k->basis == EK_STORED ? 0 : basis_spare_room(k->sharing.row.format, QUERY_SET * k->head_dim);
    return keys_basis_floats(k, QUERY_SET) + round_up_u32(spare, 4);
}

static inline uint32_t matrix_key_words(const key_schedule *k) {
    return MATRIX_TEAM * k->sets * matrix_key_pairs(k) + 4 * QUERY_SET * k->sets;
}

static inline uint32_t matrix_key_setup_bytes(const key_schedule *k) {
    return 4 * (matrix_key_floats(k) + matrix_key_words(k));
}

/* The queries stay in shared memory in binary32 too: for each KV head, [set][slot of a lane][t], and a vector
 * of the set's rows. */
static inline uint32_t matrix_key_float_vectors(const key_schedule *k) {
    return k->sets * sharing_slots(&k->sharing) * QUERY_SET;
}

/* What each KV head needs of shared memory beside the staging areas. Setting up shares those, unless
 * asynchronous copies are already landing in them. */
static inline uint32_t matrix_key_lasting_bytes(const key_schedule *k) {
    return 16 * matrix_key_float_vectors(k) + (ek_target(EK_ASYNC_COPIES) ? matrix_key_setup_bytes(k) : 0);
}

/* ---- In a lane */

/* A product with a query's halves, times `gain`, plus `offset`, is a score. `norm` is that of the query, or
 * infinite if its halves have lost too much of it. */
typedef struct {
    float gain, offset, norm;
} query_facts;

typedef struct {
    const matrix_key_schedule *schedule;
    half_decoder decoder;
    ek_u32x4 *q;              /* [set][four pairs] */
    query_facts *facts;       /* for each set */
    ek_f32x4 *float_q;        /* shared: matrix_key_float_vectors for each KV head */
    const ek_u32x4 *shared_q; /* the same for all the team's lanes, [set][four pairs][lane] */
} matrix_key_side;

/* Row x of `room` is the set's row x % 4 for the workgroup's KV head x / 4. A team loads two before it stores
 * either. */
static inline void matrix_keys_begin(const matrix_key_side *keys, const float *q, const query_layout *queries,
                                     uint32_t set, float *room) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t length = basis_length(k->sharing.row.format, k->basis, k->head_dim),
                   rounds = ceil_div_u32(length, MATRIX_TEAM);
    const uint32_t rows = QUERY_SET * queries->kv_heads, teams = ek_team_count();
    for (uint32_t first = ek_team_id(); first < rows; first += 2 * teams) {
        float loaded[2][rounds];
        EK_UNROLL for (uint32_t i = 0; i < 2 && i * teams < rows; i++) {
            const uint32_t x = min_u32(first + i * teams, rows - 1);
            const float *row = query_values(
                q, queries,
                query_row_of(queries, QUERY_SET * k->sets, x / QUERY_SET, QUERY_SET * set + x % QUERY_SET));
            EK_UNROLL for (uint32_t round = 0; round < rounds; round++) {
                loaded[i][round] = row[min_u32(round * MATRIX_TEAM + ek_lane(), length - 1)];
            }
        }
        EK_UNROLL for (uint32_t i = 0; i < 2 * rounds; i++) {
            const uint32_t x = first + i / rounds * teams, at = i % rounds * MATRIX_TEAM + ek_lane();
            if (i / rounds * teams < rows && x < rows && at < length)
                room[x * length + at] = loaded[i / rounds][i % rounds];
        }
    }
    if (set == 0) decoder_publish(&keys->decoder.floats);
}

/* Half e of a pair for the lanes with this t, weighted. Its plain value times `factor` goes to `floats`. */
static inline float matrix_key_element(const matrix_key_schedule *m, const float *row, uint32_t t,
                                       uint32_t pair, uint32_t e, float factor, float *floats) {
    const row_sharing *sharing = &m->keys.sharing;
    const uint32_t i = 2 * pair / sharing->row.length, run = sharing_run(sharing, t, i);
    const uint32_t slot = pair_slot(m->halves.reach, pair % (sharing->row.length / 2), e);
    const float given = row[run_value(&sharing->row, run, slot)],
                x = sharing_has_run(sharing, t, i) ? given : 0.0f;
    if (i < sharing->lane_runs) floats[4 * (QUERY_SET * (i * sharing->row.length + slot) + t)] = factor * x;
    return x * halves_weight(&sharing->row, &m->halves, run, slot);
}

/* A masked code is worth 2^(place - 24). The place comes off the query here, and the rest off the product. */
static inline float matrix_key_unmask(const matrix_key_schedule *m, uint32_t pair) {
    const row_runs *row = &m->keys.sharing.row;
    uint32_t places[2] = {0};
    if (m->halves.kind != HALVES_MASK) return 1.0f;
    EK_UNROLL for (uint32_t i = 0; i < row->length / 2; i++) {
        places[i / 8] |= halves_place(row, pair_slot(m->halves.reach, i, 0)) << i % 8 * 4;
    }
    pair %= row->length / 2;
    return ek_bits_to_f32((127 - ((pair < 8 ? places[0] : places[1]) >> pair % 8 * 4 & 7)) << 23);
}

/* A team turns one query into every lane's pairs. A power of two first brings its largest value to 2^13 or
 * so, so that binary16 has the range for it whatever its size. */
static inline void matrix_key_narrow(const matrix_key_schedule *m, const float *row, uint32_t set,
                                     uint32_t member, float factor, uint32_t *words, ek_f32x4 *float_q) {
    const key_schedule *k = &m->keys;
    const uint32_t pairs = matrix_key_pairs(k), rounds = ceil_div_u32(pairs, MATRIX_GROUPS),
                   t = ek_lane() / MATRIX_GROUPS;
    float *floats = (float *)(float_q + set * sharing_slots(&k->sharing) * QUERY_SET) + member;
    float x[rounds][2], largest = 0.0f, sum = EMPTY_SUM, squares = EMPTY_SUM;
    EK_UNROLL for (uint32_t i = 0; i < 2 * rounds; i++) {
        const float element = x[i / 2][i % 2] = matrix_key_element(
            m, row, t, i / 2 * MATRIX_GROUPS + ek_lane() % MATRIX_GROUPS, i % 2, factor, floats);
        largest = fmaxf(largest, fabsf(element));
        sum += element;
        squares += element * element;
    }
    largest = ek_team_max_f32(largest);
    const float norm = matrix_keys_are_exact(m) ? 0.0f : rough_sqrt(ek_team_sum_f32(squares));
    const uint32_t exponent = min_u32(max_u32(ek_f32_to_bits(largest) >> 23, 14), 240);
    const float up = ek_bits_to_f32((267 - exponent) << 23), down = ek_bits_to_f32((exponent - 13) << 23);
    uint32_t *column = words + set * pairs * MATRIX_TEAM + 4 * (QUERY_SET * 2 * member + t);
    /* A value that is this far below the largest has too few bits left, should its key be large in return. */
    bool cramped = ek_f32_to_bits(largest) >> 23 > 240;
    EK_UNROLL for (uint32_t round = 0; round < rounds; round++) {
        const uint32_t pair = round * MATRIX_GROUPS + ek_lane() % MATRIX_GROUPS,
                       at = pair / 4 * 4 * MATRIX_TEAM + pair % 4;
        const float low = x[round][0] * (up * matrix_key_unmask(m, pair)),
                    high = x[round][1] * (up * matrix_key_unmask(m, pair));
        EK_UNROLL for (uint32_t e = 0; e < 2; e++) {
            cramped |= (x[round][e] != 0.0f) & (fabsf(x[round][e]) < 0x1p-10f * down);
        }
        if (pair >= pairs) continue;
        column[at] = ek_pack_halves(leading_part(low), leading_part(high));
        column[at + 4 * QUERY_SET] = ek_pack_halves(low - leading_part(low), high - leading_part(high));
    }
    const bool masked = m->halves.kind == HALVES_MASK;
    const float offset = masked ? factor * affine_offset(k->sharing.row.format) * ek_team_sum_f32(sum) : 0.0f;
    const ek_f32x4 facts = {factor * down * (masked ? 0x1p24f : 1.0f), offset,
                            ek_team_any(cramped) ? INFINITY : norm};
    if (ek_lane() == 0)
        ((ek_f32x4 *)(words + MATRIX_TEAM * k->sets * pairs))[QUERY_SET * set + member] = facts;
}

/* As keys_finish, but `room` is in use until the caller's next barrier. It has matrix_key_setup_bytes for
 * each KV head. */
static inline void matrix_keys_finish(matrix_key_side *keys, const half_decoder *other, const float *q,
                                      const query_layout *queries, float *room, float factor) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t heads = queries->kv_heads, pairs = matrix_key_pairs(k);
    uint32_t *words = (uint32_t *)(room + heads * matrix_key_floats(k));
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        if (set > 0) matrix_keys_begin(keys, q, queries, set, room);
        if (k->basis == EK_STORED)
            ek_barrier();
        else
            basis_to_stored(k->sharing.row.format, keys->decoder.floats.params, room,
                            room + heads * keys_basis_floats(k, QUERY_SET), heads * QUERY_SET * k->head_dim);
        for (uint32_t x = ek_team_id(); x < QUERY_SET * heads; x += ek_team_count())
            matrix_key_narrow(keys->schedule, room + x * k->sharing.row.values, set, x % QUERY_SET, factor,
                              words + x / QUERY_SET * matrix_key_words(k),
                              keys->float_q + x / QUERY_SET * matrix_key_float_vectors(k));
        if (set == 0) half_decoder_build(&keys->decoder);
        if (set == 0 && other) half_decoder_build(other);
        ek_barrier();
    }
    const uint32_t *mine = words + team_kv_head(queries) * matrix_key_words(k);
    keys->shared_q = (const ek_u32x4 *)mine;
    EK_UNROLL for (uint32_t i = 0; !matrix_queries_stay_shared(k) && i < k->sets * pairs / 4; i++) {
        keys->q[i] = keys->shared_q[i * MATRIX_TEAM + ek_lane()];
    }
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        const ek_f32x4 facts = ((
            const ek_f32x4 *)(mine + MATRIX_TEAM * k->sets * pairs))[QUERY_SET * set + ek_lane() % QUERY_SET];
        keys->facts[set] = (query_facts){facts[0], facts[1], facts[2]};
    }
}

/* ---- Scoring */

/* Whether a lane's run i is the last before the products so far are scaled. */
static inline bool matrix_keys_end_group(const matrix_key_schedule *m, uint32_t i) {
    const row_sharing *sharing = &m->keys.sharing;
    return i + 1 == sharing->lane_runs ||
           (m->halves.late_scale && !runs_share_scales(&sharing->row, QUERY_SET * i, QUERY_SET * (i + 1)));
}

/* The lane's runs that share each scale, if they are equally many and the scales come in fours; else 0. */
static inline uint32_t matrix_keys_spread_runs(const matrix_key_schedule *m) {
    const uint32_t runs = m->keys.sharing.lane_runs;
    uint32_t together = 1;
    EK_UNROLL while (!matrix_keys_end_group(m, together - 1)) {
        together++;
    }
    bool even = m->halves.late_scale && runs % (QUERY_SET * together) == 0 &&
                ek_analysed(m->keys.sharing.row.format, EK_SCALES_HALF) &&
                ek_choice("spread_scales", m->halves.kind == HALVES_TABLE, 2);
    EK_UNROLL for (uint32_t i = 0; even && i < runs; i++) {
        even = matrix_keys_end_group(m, i) == ((i + 1) % together == 0);
    }
    return even ? together : 0;
}

/* The late scales of two keys for the lane's run i. All four lanes of a key need every scale. Where it can,
 * each loads one in four, and a product with a matrix of zeros and ones hands them round, widened. */
static inline ek_f32x2 matrix_keys_scales(const matrix_key_side *keys, const row_place *places, uint32_t i,
                                          ek_f32x4 *spread) {
    const row_runs *row = &keys->schedule->keys.sharing.row;
    const uint32_t together = matrix_keys_spread_runs(keys->schedule), t = ek_lane() % QUERY_SET;
    const uint32_t group = together ? i / together : 0,
                   run = QUERY_SET * (together ? (group - group % QUERY_SET + t) * together : i);
    ek_f32x2 scales;
    EK_UNROLL for (uint32_t key = 0; key < 2; key++) {
        scales[key] = run_bare_scale(row, places[key], run, 0, keys->decoder.floats.params);
    }
    if (!together) return scales;
    const bool chosen = t == group % QUERY_SET + ek_lane() / QUERY_SET % 2;
    if (group % 2 == 0)
        *spread = ek_matrix_multiply_add(
            (ek_u32x4){ek_pack_halves(scales[0], 0.0f), ek_pack_halves(scales[1], 0.0f), 0, 0},
            (ek_u32x2){chosen ? ek_pack_halves(1.0f, 0.0f) : 0, 0}, splat_f32x4(0.0f));
    return (ek_f32x2){(*spread)[group % 2], (*spread)[2 + group % 2]};
}

/* Adds the products of a group of runs to `scores`, which is [set][key], and clears them. */
static inline void matrix_keys_collect(const matrix_key_side *keys, ek_f32x2 scales, ek_f32x4 *sums,
                                       float *scores) {
    const matrix_key_schedule *m = keys->schedule;
    EK_UNROLL for (uint32_t i = 0; i < 2 * m->keys.sets; i++) {
        const uint32_t set = i / 2, key = i % 2;
        float product = sums[set][2 * key] + sums[set][2 * key + 1];
        if (m->halves.kind == HALVES_MASK)
            product = product * keys->facts[set].gain + keys->facts[set].offset;
        scores[i] += product * scales[key];
    }
    EK_UNROLL for (uint32_t set = 0; set < m->keys.sets; set++) {
        sums[set] = splat_f32x4(0.0f);
    }
}

/* A lane's pairs `pair` and `pair` + 1 of a set. */
static inline ek_u32x2 matrix_keys_query(const matrix_key_side *keys, uint32_t set, uint32_t pair) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t i = (set * matrix_key_pairs(k) + pair) / 4;
    const ek_u32x4 four =
        matrix_queries_stay_shared(k) ? keys->shared_q[i * MATRIX_TEAM + ek_lane()] : keys->q[i];
    return (ek_u32x2){four[pair % 4], four[pair % 4 + 1]};
}

/* Scores the lane's keys `visit` and `visit` + 1, and returns the largest size of their runs. */
static inline float matrix_keys_score_two(const matrix_key_side *keys, const staged_tile *tile,
                                          uint32_t visit, float *scores) {
    const matrix_key_schedule *m = keys->schedule;
    const key_schedule *k = &m->keys;
    const uint32_t run_pairs = k->sharing.row.length / 2;
    const row_place places[2] = {sharing_row(&k->sharing, tile, visit),
                                 sharing_row(&k->sharing, tile, visit + 1)};
    ek_f32x4 sums[4] = {{0}}, spread = {0};
    float largest = 0.0f;
    EK_UNROLL for (uint32_t i = 0; i < 2 * k->sets; i++) {
        scores[i] = EMPTY_SUM;
    }
    EK_UNROLL for (uint32_t i = 0; i < k->sharing.lane_runs; i++) {
        uint32_t x[RUN_MAX_LENGTH / 2], y[RUN_MAX_LENGTH / 2];
        const uint32_t run = sharing_run(&k->sharing, ek_lane(), i);
        const float first = half_decoder_pairs(&keys->decoder, places[0], run, true, x),
                    size = fmaxf(first, half_decoder_pairs(&keys->decoder, places[1], run, true, y));
        if (!m->halves.late_scale) largest = i ? fmaxf(largest, size) : size;
        EK_UNROLL for (uint32_t pair = 0; pair < run_pairs; pair += 2) {
            EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
                sums[set] =
                    ek_matrix_multiply_add((ek_u32x4){x[pair], y[pair], x[pair + 1], y[pair + 1]},
                                           matrix_keys_query(keys, set, i * run_pairs + pair), sums[set]);
            }
        }
        if (!matrix_keys_end_group(m, i)) continue;
        const ek_f32x2 scales =
            m->halves.late_scale ? matrix_keys_scales(keys, places, i, &spread) : (ek_f32x2){1.0f, 1.0f};
        if (m->halves.late_scale) largest = fmaxf(largest, fmaxf(fabsf(scales[0]), fabsf(scales[1])));
        matrix_keys_collect(keys, scales, sums, scores);
    }
    EK_UNROLL for (uint32_t i = 0; m->halves.kind != HALVES_MASK && i < 2 * k->sets; i++) {
        scores[i] *= keys->facts[i / 2].gain;
    }
    return largest;
}

/* As keys_score. Returns the largest size among the lane's runs, or 0 if no size would lose anything. */
static inline float matrix_keys_score(const matrix_key_side *keys, const staged_tile *tile, float *scores) {
    const uint32_t count = tile->source->shape->rows / MATRIX_GROUPS, sets = keys->schedule->keys.sets;
    float largest = 0.0f;
    EK_UNROLL for (uint32_t visit = 0; visit < count; visit += 2) {
        float two[2 * sets];
        const float size = matrix_keys_score_two(keys, tile, visit, two);
        largest = visit ? fmaxf(largest, size) : size;
        EK_UNROLL for (uint32_t i = 0; i < 2 * sets; i++) {
            scores[i / 2 * count + visit + i % 2] = two[i];
        }
    }
    return matrix_keys_are_exact(keys->schedule) ? 0.0f : largest;
}

/* Whether keys of this size give a query of this norm a score that is off by more than about `allowed`. */
static inline bool matrix_keys_suffer(const matrix_key_side *keys, float size, float norm, float allowed) {
    const half_error error = half_decoder_error(&keys->decoder);
    if (matrix_keys_are_exact(keys->schedule)) return !(norm <= FLT_MAX);
    return !((error.relative * size + error.absolute) * norm <= allowed) | (size > error.most);
}

/* As matrix_keys_score, in binary32. `float_q` is that of this team's KV head. */
static inline void matrix_keys_score_in_floats(const matrix_key_side *keys, const ek_f32x4 *float_q,
                                               const staged_tile *tile, float *scores) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t count = tile->source->shape->rows / MATRIX_GROUPS, length = k->sharing.row.length;
    /* A table of halves is made from the levels, which then serve as a table of floats. */
    const lookup levels = {.kind = LOOKUP_SINGLES, .entry_bytes = sizeof(float)};
    decoder d = keys->decoder.floats;
    if (keys->schedule->halves.kind == HALVES_TABLE) d.how = &levels, d.table = d.levels, d.copy_at = 0;
    for (uint32_t visit = 0; visit < count; visit++) {
        ek_f32x4 sums[k->sets];
        EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
            sums[set] = splat_f32x4(0.0f);
        }
        for (uint32_t i = 0; i < k->sharing.lane_runs; i++) {
            float values[RUN_MAX_LENGTH];
            decoder_values(&d, sharing_row(&k->sharing, tile, visit), sharing_run(&k->sharing, ek_lane(), i),
                           values);
            EK_UNROLL for (uint32_t x = 0; x < k->sets * length; x++) {
                const uint32_t set = x / length,
                               slot = set * sharing_slots(&k->sharing) + i * length + x % length;
                sums[set] += float_q[QUERY_SET * slot + ek_lane() % QUERY_SET] * values[x % length];
            }
        }
        EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
            sum_across_lanes((float *)&sums[set], QUERY_SET, 1, QUERY_SET);
            EK_UNROLL for (uint32_t i = 0; i < count; i++) {
                scores[set * count + i] = i == visit ? sums[set][0] : scores[set * count + i];
            }
        }
    }
}

#endif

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

enum { MATRIX_TEAM = 32, MATRIX_ROWS = 16, MATRIX_GROUPS = 8, MATRIX_LEAST_RUN = 4 };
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

/* Shorter runs take more loads, which is worth it where late scales then make the products exact. */
static inline row_sharing matrix_key_sharing(const ek_format *format, uint32_t head_dim) {
    const row_sharing longest = matrix_sharing_of(format, head_dim, QUERY_SET, RUN_MAX_LENGTH);
    if (!halves_can_scale(&longest.row) ||
        !ek_choice("late_scales", levels_are_exact_halves(&longest.row), 2))
        return longest;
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

/* If not, a matrix's columns are the leading parts of two sets. */
static inline bool queries_are_split(const key_schedule *k) {
    return k->sets == 1 || ek_choice("split_queries", 1, 2);
}

static inline uint32_t matrix_key_columns(const key_schedule *k) {
    return queries_are_split(k) ? k->sets : k->sets / 2;
}

/* The pairs that a lane has of a query, padded to whole vectors. */
static inline uint32_t matrix_key_pairs(const key_schedule *k) {
    return round_up_u32(sharing_slots(&k->sharing) / 2, 4);
}

/* Setting up keeps, for each KV head: a set of queries, room to change their basis, every lane's pairs, and
 * four floats for each query. */
static inline uint32_t matrix_key_floats(const key_schedule *k) {
    const uint32_t spare =
        k->basis == EK_STORED ? 0 : basis_spare_room(k->sharing.row.format, QUERY_SET * k->head_dim);
    return keys_basis_floats(k, QUERY_SET) + round_up_u32(spare, 4);
}

static inline uint32_t matrix_key_words(const key_schedule *k) {
    return MATRIX_TEAM * matrix_key_columns(k) * matrix_key_pairs(k) + 4 * QUERY_SET * k->sets;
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
 * negative if its halves have lost too much of it. */
typedef struct {
    float gain, offset, norm;
} query_facts;

typedef struct {
    const matrix_key_schedule *schedule;
    half_decoder decoder;
    uint32_t *q;        /* [column set][pair] */
    query_facts *facts; /* for each set */
    ek_f32x4 *float_q;  /* shared: matrix_key_float_vectors for each KV head */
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
    const float norm = fmaxf(sqrtf(ek_team_sum_f32(squares)), largest);
    const uint32_t exponent = min_u32(max_u32(ek_f32_to_bits(largest) >> 23, 14), 240);
    const float up = ek_bits_to_f32((267 - exponent) << 23), down = ek_bits_to_f32((exponent - 13) << 23);
    const bool split = queries_are_split(k);
    uint32_t *column = words + (split ? set : set / 2) * pairs * MATRIX_TEAM +
                       4 * (QUERY_SET * (2 * member + (split ? 0 : set % 2)) + t);
    /* A value that is this far below the largest has too few bits left, should its key be large in return. */
    bool cramped = ek_f32_to_bits(largest) >> 23 > 240;
    EK_UNROLL for (uint32_t round = 0; round < rounds; round++) {
        const uint32_t pair = round * MATRIX_GROUPS + ek_lane() % MATRIX_GROUPS,
                       at = pair / 4 * 4 * MATRIX_TEAM + pair % 4;
        const float low = x[round][0] * (up * matrix_key_unmask(m, pair)),
                    high = x[round][1] * (up * matrix_key_unmask(m, pair));
        const uint32_t leading = ek_pack_halves(low, high);
        EK_UNROLL for (uint32_t e = 0; e < 2; e++) {
            cramped |= (x[round][e] != 0.0f) & (fabsf(x[round][e]) < 0x1p-10f * down);
        }
        if (pair >= pairs) continue;
        column[at] = leading;
        if (split)
            column[at + 4 * QUERY_SET] = ek_pack_halves(low - ek_native_widen_half(leading),
                                                        high - ek_native_widen_half(leading >> 16));
    }
    const bool masked = m->halves.kind == HALVES_MASK;
    const float offset = masked ? factor * affine_offset(k->sharing.row.format) * ek_team_sum_f32(sum) : 0.0f;
    const ek_f32x4 facts = {factor * down * (masked ? 0x1p24f : 1.0f), offset,
                            ek_team_any(cramped) ? -1.0f : norm};
    if (ek_lane() == 0)
        ((ek_f32x4 *)(words + MATRIX_TEAM * matrix_key_columns(k) * pairs))[QUERY_SET * set + member] = facts;
}

/* As keys_finish, but `room` is in use until the caller's next barrier. It has matrix_key_setup_bytes for
 * each KV head. */
static inline void matrix_keys_finish(const matrix_key_side *keys, const half_decoder *other, const float *q,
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
    EK_UNROLL for (uint32_t i = 0; i < matrix_key_columns(k) * pairs; i += 4) {
        *(ek_u32x4 *)&keys->q[i] = ((const ek_u32x4 *)mine)[i / 4 * MATRIX_TEAM + ek_lane()];
    }
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        const ek_f32x4 facts =
            ((const ek_f32x4 *)(mine + MATRIX_TEAM * matrix_key_columns(k) *
                                           pairs))[QUERY_SET * set + ek_lane() % QUERY_SET];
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

/* Adds the products of a group of runs to `scores`, which is [set][key], and clears them. */
static inline void matrix_keys_collect(const matrix_key_side *keys, const row_place *places, uint32_t run,
                                       ek_f32x4 *sums, float *scores) {
    const matrix_key_schedule *m = keys->schedule;
    EK_UNROLL for (uint32_t i = 0; i < 2 * m->keys.sets; i++) {
        const uint32_t set = i / 2, key = i % 2;
        float product = queries_are_split(&m->keys) ? sums[set][2 * key] + sums[set][2 * key + 1]
                                                    : sums[set / 2][2 * key + set % 2];
        if (m->halves.kind == HALVES_MASK)
            product = product * keys->facts[set].gain + keys->facts[set].offset;
        if (m->halves.late_scale)
            product *= run_bare_scale(&m->keys.sharing.row, places[key], run, 0, keys->decoder.floats.params);
        scores[i] += product;
    }
    EK_UNROLL for (uint32_t c = 0; c < matrix_key_columns(&m->keys); c++) {
        sums[c] = splat_f32x4(0.0f);
    }
}

/* Scores the lane's keys `visit` and `visit` + 1, and returns the largest size of their runs. */
static inline float matrix_keys_score_two(const matrix_key_side *keys, const staged_tile *tile,
                                          uint32_t visit, float *scores) {
    const matrix_key_schedule *m = keys->schedule;
    const key_schedule *k = &m->keys;
    const uint32_t run_pairs = k->sharing.row.length / 2;
    const row_place places[2] = {sharing_row(&k->sharing, tile, visit),
                                 sharing_row(&k->sharing, tile, visit + 1)};
    ek_f32x4 sums[4] = {{0}};
    float largest = 0.0f;
    EK_UNROLL for (uint32_t i = 0; i < 2 * k->sets; i++) {
        scores[i] = EMPTY_SUM;
    }
    EK_UNROLL for (uint32_t i = 0; i < k->sharing.lane_runs; i++) {
        uint32_t x[RUN_MAX_LENGTH / 2], y[RUN_MAX_LENGTH / 2];
        const uint32_t run = sharing_run(&k->sharing, ek_lane(), i);
        const float first = half_decoder_pairs(&keys->decoder, places[0], run, true, x),
                    size = fmaxf(first, half_decoder_pairs(&keys->decoder, places[1], run, true, y));
        if (!m->halves.late_scale || m->halves.kind == HALVES_RAW || matrix_keys_end_group(m, i))
            largest = i ? fmaxf(largest, size) : size;
        EK_UNROLL for (uint32_t pair = 0; pair < run_pairs; pair += 2) {
            EK_UNROLL for (uint32_t c = 0; c < matrix_key_columns(k); c++) {
                const uint32_t *q = keys->q + c * matrix_key_pairs(k) + i * run_pairs + pair;
                sums[c] = ek_matrix_multiply_add((ek_u32x4){x[pair], y[pair], x[pair + 1], y[pair + 1]},
                                                 (ek_u32x2){q[0], q[1]}, sums[c]);
            }
        }
        if (matrix_keys_end_group(m, i))
            matrix_keys_collect(keys, places, m->halves.late_scale ? QUERY_SET * i : run, sums, scores);
    }
    EK_UNROLL for (uint32_t i = 0; m->halves.kind != HALVES_MASK && i < 2 * k->sets; i++) {
        scores[i] *= keys->facts[i / 2].gain;
    }
    return largest;
}

/* What the products lose, for each unit of a query's norm. */
static inline half_error matrix_keys_error(const matrix_key_side *keys) {
    half_error error = half_decoder_error(&keys->decoder);
    const float rounding = HALF_ROUNDING * keys->decoder.levels.rms;
    if (!queries_are_split(&keys->schedule->keys))
        error.relative = sqrtf(error.relative * error.relative + rounding * rounding);
    return error;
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
    const float relative = matrix_keys_error(keys).relative;
    return ek_known(ek_f32_to_bits(relative)) && relative == 0.0f ? 0.0f : largest;
}

/* The largest size at which keys give this lane's row of a set a score that is off by at most about
 * `allowed`. It is negative if there is none. */
static inline float matrix_keys_limit(const matrix_key_side *keys, uint32_t set, float allowed) {
    const half_error error = matrix_keys_error(keys);
    const float norm = keys->facts[set].norm, room = allowed - error.absolute * norm;
    if (norm < 0.0f || !(room >= 0.0f)) return -1.0f;
    return room > error.most * (error.relative * norm) || error.relative * norm == 0.0f
               ? error.most
               : room / (error.relative * norm);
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

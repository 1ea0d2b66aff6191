/* The products of a tile of keys with a tile of queries, on the matrix units.
 *
 * Lane 4g + t decodes quarter t of keys g, g + 8, ...; sixteen keys are a matrix's rows. Its eight columns
 * are two sets of queries, or, if there is only one, that set's leading and trailing binary16 parts. Which of
 * a key's values meets which place in the matrix does not matter so long as the queries agree, so runs go in
 * as they are stored. A lane ends with row t of each set, as in keys.h. */
#ifndef EK_LIB_MATRIX_KEYS_H
#define EK_LIB_MATRIX_KEYS_H

#include "lib/halves.h"
#include "lib/keys.h"

enum { MATRIX_TEAM = 32, MATRIX_ROWS = 16, MATRIX_GROUPS = 8, MATRIX_LEAST_RUN = 4 };
/* A tile has 32 tokens if a key and a value together have no more bytes than this, and else 16. */
enum { MATRIX_SHORT_ROWS = 320 };

/* ---- Known at generation */

/* A variant without matrix units computes exactly. The option emulates them, for testing. */
static inline bool matrices_are_chosen(ek_precision precision) {
    return precision == EK_FAST && ek_option("matrices", ek_target(EK_MATRICES));
}

/* `lanes` to a row, each with whole multiples of four values. */
static inline row_sharing matrix_sharing_of(const ek_format *format, uint32_t head_dim, uint32_t lanes) {
    const uint32_t values = basis_length(format, EK_STORED, head_dim), share = ceil_div_u32(values, lanes);
    const row_runs row = row_runs_narrowed(
        format, head_dim, min_u32(RUN_MAX_LENGTH, max_u32(MATRIX_LEAST_RUN, share & (0 - share))));
    ek_require(row.length >= MATRIX_LEAST_RUN,
               "fast precision needs rows of {} that fall into runs of {}; use exact", format->name,
               MATRIX_LEAST_RUN);
    return (row_sharing){row, lanes, ceil_div_u32(row.count, lanes), MATRIX_TEAM / lanes};
}

typedef struct {
    key_schedule keys;
    half_lookup halves;
} matrix_key_schedule;

static inline matrix_key_schedule matrix_key_schedule_of(const ek_format *format, uint32_t head_dim,
                                                         ek_basis basis, uint32_t tile_rows,
                                                         uint32_t budget) {
    const row_sharing sharing = matrix_sharing_of(format, head_dim, QUERY_SET);
    const half_lookup halves = halves_choose(
        &sharing.row, true, (halves_kind)ek_choice("k_halves", HALVES_BEST, HALVES_TABLE + 1), budget);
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

static inline uint32_t matrix_key_columns(const key_schedule *k) {
    return ceil_div_u32(k->sets, 2);
}

/* The pairs that a lane has of a query, padded to whole vectors. */
static inline uint32_t matrix_key_pairs(const key_schedule *k) {
    return round_up_u32(sharing_slots(&k->sharing) / 2, 4);
}

/* Setting up keeps, for each KV head: a set of queries, room to change their basis, every lane's pairs, and
 * two floats for each query. */
static inline uint32_t matrix_key_floats(const key_schedule *k) {
    const uint32_t spare =
        k->basis == EK_STORED ? 0 : basis_spare_room(k->sharing.row.format, QUERY_SET * k->head_dim);
    return keys_basis_floats(k, QUERY_SET) + round_up_u32(spare, 4);
}

static inline uint32_t matrix_key_words(const key_schedule *k) {
    return MATRIX_TEAM * matrix_key_columns(k) * matrix_key_pairs(k) + 2 * QUERY_SET * k->sets;
}

static inline uint32_t matrix_key_setup_bytes(const key_schedule *k) {
    return 4 * (matrix_key_floats(k) + matrix_key_words(k));
}

/* ---- In a lane */

typedef struct {
    const matrix_key_schedule *schedule;
    half_decoder decoder;
    uint32_t *q;           /* [column set][pair] */
    ek_f32x2 *corrections; /* for each set: a product times [0], plus [1], is a score */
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

/* Half e of a pair for the lanes with this t, weighted. */
static inline float matrix_key_element(const matrix_key_schedule *m, const float *row, uint32_t t,
                                       uint32_t pair, uint32_t e) {
    const row_sharing *sharing = &m->keys.sharing;
    const uint32_t i = 2 * pair / sharing->row.length, run = sharing_run(sharing, t, i);
    const uint32_t slot = pair_slot(m->halves.reach, pair % (sharing->row.length / 2), e);
    const float x =
        row[run_value(&sharing->row, run, slot)] * halves_weight(&sharing->row, &m->halves, run, slot);
    return sharing_has_run(sharing, t, i) ? x : 0.0f;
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
                                     uint32_t member, float factor, uint32_t *words) {
    const key_schedule *k = &m->keys;
    const uint32_t pairs = matrix_key_pairs(k), rounds = ceil_div_u32(pairs, MATRIX_GROUPS),
                   t = ek_lane() / MATRIX_GROUPS;
    float x[rounds][2], largest = 0.0f, sum = EMPTY_SUM;
    EK_UNROLL for (uint32_t i = 0; i < 2 * rounds; i++) {
        x[i / 2][i % 2] =
            matrix_key_element(m, row, t, i / 2 * MATRIX_GROUPS + ek_lane() % MATRIX_GROUPS, i % 2);
        largest = fmaxf(largest, fabsf(x[i / 2][i % 2]));
        sum += x[i / 2][i % 2];
    }
    const uint32_t exponent = min_u32(max_u32(ek_f32_to_bits(ek_team_max_f32(largest)) >> 23, 14), 240);
    const float up = ek_bits_to_f32((267 - exponent) << 23), down = ek_bits_to_f32((exponent - 13) << 23);
    uint32_t *column = words + set / 2 * pairs * MATRIX_TEAM + 4 * (QUERY_SET * (2 * member + set % 2) + t);
    EK_UNROLL for (uint32_t round = 0; round < rounds; round++) {
        const uint32_t pair = round * MATRIX_GROUPS + ek_lane() % MATRIX_GROUPS,
                       at = pair / 4 * 4 * MATRIX_TEAM + pair % 4;
        const float low = x[round][0] * (up * matrix_key_unmask(m, pair)),
                    high = x[round][1] * (up * matrix_key_unmask(m, pair));
        const uint32_t leading = ek_pack_halves(low, high);
        if (pair >= pairs) continue;
        column[at] = leading;
        if (k->sets == 1)
            column[at + 4 * QUERY_SET] = ek_pack_halves(low - ek_native_widen_half(leading),
                                                        high - ek_native_widen_half(leading >> 16));
    }
    const bool masked = m->halves.kind == HALVES_MASK;
    const float offset = masked ? factor * affine_offset(k->sharing.row.format) * ek_team_sum_f32(sum) : 0.0f;
    ek_f32x2 *corrections = (ek_f32x2 *)(words + MATRIX_TEAM * matrix_key_columns(k) * pairs);
    if (ek_lane() == 0)
        corrections[QUERY_SET * set + member] = (ek_f32x2){factor * down * (masked ? 0x1p24f : 1.0f), offset};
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
                              words + x / QUERY_SET * matrix_key_words(k));
        if (set == 0) half_decoder_build(&keys->decoder);
        if (set == 0 && other) half_decoder_build(other);
        ek_barrier();
    }
    const uint32_t *mine = words + team_kv_head(queries) * matrix_key_words(k);
    EK_UNROLL for (uint32_t i = 0; i < matrix_key_columns(k) * pairs; i += 4) {
        *(ek_u32x4 *)&keys->q[i] = ((const ek_u32x4 *)mine)[i / 4 * MATRIX_TEAM + ek_lane()];
    }
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        keys->corrections[set] =
            ((const ek_f32x2 *)(mine + MATRIX_TEAM * matrix_key_columns(k) *
                                           pairs))[QUERY_SET * set + ek_lane() % QUERY_SET];
    }
}

/* ---- Scoring */

/* Multiplies the lane's keys `visit` and `visit` + 1. */
static inline void matrix_keys_multiply(const matrix_key_side *keys, const staged_tile *tile, uint32_t visit,
                                        ek_f32x4 *sums) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t run_pairs = k->sharing.row.length / 2;
    EK_UNROLL for (uint32_t i = 0; i < k->sharing.lane_runs; i++) {
        uint32_t x[RUN_MAX_LENGTH / 2], y[RUN_MAX_LENGTH / 2];
        const uint32_t run = sharing_run(&k->sharing, ek_lane(), i);
        half_decoder_pairs(&keys->decoder, sharing_row(&k->sharing, tile, visit), run, true, x);
        half_decoder_pairs(&keys->decoder, sharing_row(&k->sharing, tile, visit + 1), run, true, y);
        EK_UNROLL for (uint32_t pair = 0; pair < run_pairs; pair += 2) {
            EK_UNROLL for (uint32_t c = 0; c < matrix_key_columns(k); c++) {
                const uint32_t *q = keys->q + c * matrix_key_pairs(k) + i * run_pairs + pair;
                sums[c] = ek_matrix_multiply_add((ek_u32x4){x[pair], y[pair], x[pair + 1], y[pair + 1]},
                                                 (ek_u32x2){q[0], q[1]}, sums[c]);
            }
        }
    }
}

/* As keys_score. */
static inline void matrix_keys_score(const matrix_key_side *keys, const staged_tile *tile, float *scores) {
    const key_schedule *k = &keys->schedule->keys;
    const half_lookup *halves = &keys->schedule->halves;
    const uint32_t count = tile->source->shape->rows / MATRIX_GROUPS;
    EK_UNROLL for (uint32_t visit = 0; visit < count; visit += 2) {
        ek_f32x4 sums[2] = {{0}};
        matrix_keys_multiply(keys, tile, visit, sums);
        EK_UNROLL for (uint32_t i = 0; i < 2 * k->sets; i++) {
            const uint32_t set = i / 2, key = i % 2;
            const float product =
                k->sets == 1 ? sums[0][2 * key] + sums[0][2 * key + 1] : sums[set / 2][2 * key + set % 2];
            float score = product * keys->corrections[set][0];
            if (halves->kind == HALVES_MASK) score += keys->corrections[set][1];
            if (halves->late_scale)
                score *= run_bare_scale(&k->sharing.row, sharing_row(&k->sharing, tile, visit + key), 0, 0,
                                        keys->decoder.floats.params);
            scores[set * count + visit + key] = score;
        }
    }
}

#endif

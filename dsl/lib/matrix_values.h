/* The weighted sum of a tile of values, on the matrix units, with no transposition.
 *
 * Lane 4g + t decodes eighth g of tokens 2t and 2t + 1, and of those 8, 16, ... later. A register holds two
 * values of one token, which the matrix would add together; so column 2h + e holds query row h's weight in
 * half e and zero in the other. The lane's sums all belong to row t, and rescaling them needs no shuffle. */
#ifndef EK_LIB_MATRIX_VALUES_H
#define EK_LIB_MATRIX_VALUES_H

#include "lib/matrix_keys.h"
#include "lib/values.h"

typedef struct {
    value_schedule values;
    half_lookup halves;
} matrix_value_schedule;

static inline matrix_value_schedule matrix_value_schedule_of(const ek_format *format, uint32_t head_dim,
                                                             uint32_t tile_rows, uint32_t budget) {
    const row_sharing sharing = matrix_sharing_of(format, head_dim, MATRIX_GROUPS, RUN_MAX_LENGTH);
    const half_lookup halves =
        halves_choose(&sharing.row, SCALES_EARLY,
                      (halves_kind)ek_choice("v_halves", HALVES_BEST, HALVES_TABLE + 1), budget);
    return (matrix_value_schedule){{sharing, halves.how, tile_rows / QUERY_SET, QUERY_SET, halves.reach},
                                   halves};
}

/* That a lane has for each set. */
static inline uint32_t matrix_value_vectors(const value_schedule *v) {
    return sharing_slots(&v->sharing) / 4;
}

typedef struct {
    const matrix_value_schedule *schedule;
    half_decoder decoder;
    ek_f32x4 *sums; /* [set][vector] */
    float *largest; /* size among the runs that the lane has added */
} matrix_value_side;

static inline void matrix_values_rescale(const matrix_value_side *values, uint32_t set, float factor) {
    const uint32_t vectors = matrix_value_vectors(&values->schedule->values);
    EK_UNROLL for (uint32_t i = 0; i < vectors; i++) {
        values->sums[set * vectors + i] *= factor;
    }
}

/* Adds the tokens whose weights are in `lane`, the lane's scores `visit` and `visit` + 1. */
static inline void matrix_values_add_two(const matrix_value_side *values, const staged_tile *tile,
                                         uint32_t visit, uint32_t odd, const uint32_t *packed,
                                         const uint32_t *weighed) {
    const value_schedule *v = &values->schedule->values;
    const uint32_t g = ek_lane() / QUERY_SET, even = 2 * (ek_lane() % QUERY_SET), up = g % 2 * 16,
                   run_pairs = v->sharing.row.length / 2;
    ek_u32x2 columns[v->sets];
    EK_UNROLL for (uint32_t set = 0; set < v->sets; set++) {
        const uint32_t both = ek_shuffle_u32(packed[set], QUERY_SET * (even + odd) + g / 2);
        columns[set] = (ek_u32x2){both << up & 0xffffu << up, both >> (16 - up) & 0xffffu << up};
    }
    EK_UNROLL for (uint32_t i = 0; i < v->sharing.lane_runs; i++) {
        uint32_t pairs[2][RUN_MAX_LENGTH / 2];
        EK_UNROLL for (uint32_t e = 0; e < 2; e++) {
            const row_place place = tile_row(tile->source, tile->index, tile->shared, tile->team_at, even,
                                             odd + MATRIX_GROUPS * (visit + e));
            const bool wanted = ek_known(weighed[e]) || weighed[e] & 15u << QUERY_SET * (even + odd);
            *values->largest =
                fmaxf(*values->largest, half_decoder_pairs(&values->decoder, place,
                                                           sharing_run(&v->sharing, g, i), wanted, pairs[e]));
        }
        EK_UNROLL for (uint32_t pair = 0; pair < run_pairs; pair += 2) {
            const ek_u32x4 rows = {pairs[0][pair], pairs[0][pair + 1], pairs[1][pair], pairs[1][pair + 1]};
            EK_UNROLL for (uint32_t set = 0; set < v->sets; set++) {
                ek_f32x4 *sum = values->sums + set * matrix_value_vectors(v) + (i * run_pairs + pair) / 2;
                *sum = ek_matrix_multiply_add(rows, columns[set], *sum);
            }
        }
    }
}

/* `weights` is in the order of matrix_keys_score's results. Unless `all_seen`, rows with no weight may hold
 * anything. */
static inline void matrix_values_add(const matrix_value_side *values, const staged_tile *tile,
                                     const float *weights, bool all_seen) {
    const uint32_t sets = values->schedule->values.sets, count = tile->source->shape->rows / MATRIX_GROUPS;
    EK_UNROLL for (uint32_t visit = 0; visit < count; visit += 2) {
        uint32_t packed[sets], any[2] = {0};
        EK_UNROLL for (uint32_t set = 0; set < sets; set++) {
            packed[set] = ek_pack_halves(weights[set * count + visit], weights[set * count + visit + 1]);
            any[0] |= ek_f32_to_bits(weights[set * count + visit]);
            any[1] |= ek_f32_to_bits(weights[set * count + visit + 1]);
        }
        const uint32_t weighed[2] = {all_seen ? ~0u : ek_team_ballot(any[0] != 0),
                                     all_seen ? ~0u : ek_team_ballot(any[1] != 0)};
        matrix_values_add_two(values, tile, visit, 0, packed, weighed);
        matrix_values_add_two(values, tile, visit, 1, packed, weighed);
    }
}

/* Whether this lane distrusts a set's sums: they are not finite, or what the values and the weights of the
 * team's `tokens` have lost below binary16's range is not small beside them. `total` is the team's, for the
 * lane's row. */
static inline bool matrix_values_suffer(const matrix_value_side *values, uint32_t set, float total,
                                        uint32_t tokens) {
    const value_schedule *v = &values->schedule->values;
    float size = 0.0f;
    EK_UNROLL for (uint32_t i = 0; i < sharing_slots(&v->sharing); i++) {
        size += fabsf(values->sums[set * matrix_value_vectors(v) + i / 4][i % 4]);
    }
    EK_UNROLL for (uint32_t bit = QUERY_SET; bit < MATRIX_TEAM; bit *= 2) {
        size += ek_shuffle_xor_f32(size, bit);
    }
    const half_error error = half_decoder_error(&values->decoder);
    const float largest = *values->largest,
                in_tables = values->decoder.lookup->kind == HALVES_TABLE ? HALF_UNDERFLOW * largest : 0.0f;
    /* Values' errors add up as random numbers do. Weights that vanish all err in the same direction. */
    const float in_values =
                    (error.absolute + in_tables) * rough_sqrt(ek_native_exp2(HALF_WEIGHTS.most) * total),
                in_weights = HALF_UNDERFLOW * (float)tokens * largest * values->decoder.levels.peak;
    const bool negligible = in_values + in_weights <= MATRIX_TOLERANCE / (float)values_places(v) * size;
    return !isfinite(size) | !(largest <= error.most) | (!negligible & (largest > 0.0f) & (total > 0.0f));
}

/* The team's record for the lane's row. A lane has every eighth of its vectors, from g on. */
static inline ek_f32x4 *matrix_values_record(const value_schedule *v, uint8_t *shared, uint32_t team_bytes) {
    return (ek_f32x4 *)(shared + ek_team_id() * team_bytes) +
           ek_lane() % QUERY_SET * record_vectors(values_places(v));
}

static inline void matrix_values_store(const matrix_value_side *values, uint32_t set, ek_f32x4 *record) {
    const value_schedule *v = &values->schedule->values;
    const uint32_t length = v->sharing.row.length, g = ek_lane() / QUERY_SET;
    EK_UNROLL for (uint32_t i = 0; i < matrix_value_vectors(v); i++) {
        ek_f32x4 sums = values->sums[set * matrix_value_vectors(v) + i];
        EK_UNROLL for (uint32_t e = 0; e < 4; e++) {
            const uint32_t slot = pair_slot(v->reach, (4 * i + e) % length / 2, e % 2);
            sums[e] *= halves_weight(&v->sharing.row, &values->schedule->halves,
                                     sharing_run(&v->sharing, g, 4 * i / length), slot);
        }
        record[i * MATRIX_GROUPS + g] = sums;
    }
}

#endif

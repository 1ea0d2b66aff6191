/* P V on the tensor cores, with no transposition.
 *
 * Lane 4g + t decodes eighth g of tokens 2t and 2t + 1, and of those 8, 16, ... later. A register holds two
 * values of one token, which the instruction would add together. To keep them apart, column 2h + e of B holds
 * query row h's weight in half e, and zero in the other half. All of a lane's accumulators then belong to
 * query row t, so rescaling them needs no shuffle. */
#ifndef EK_TILE_PRODUCT_PV_MMA_H
#define EK_TILE_PRODUCT_PV_MMA_H

#include "tile/product/pv_merge.h"
#include "tile/product/qk_mma_layout.h"
#include "tile/reduce/softmax.h"

typedef struct {
    value_schedule values;
    f16_lookup f16;
} mma_value_schedule;

static inline mma_value_schedule mma_value_schedule_of(const ek_format *format, uint32_t head_dim,
                                                       uint32_t tile_rows, uint32_t budget) {
    const lane_map map = mma_lane_map_of(format, head_dim, MMA_GROUPS, RUN_MAX_LENGTH);
    const f16_lookup f16 = f16_choose_or_centre(
        &map.row, SCALES_EARLY, (f16_kind)ek_choice("v_halves", F16_BEST, F16_TABLE + 1), budget);
    return (mma_value_schedule){{map, f16.how, tile_rows / QUAD, QUAD, f16.pair_distance}, f16};
}

/* The accumulators that a lane has for each quad. */
static inline uint32_t mma_value_vectors(const value_schedule *v) {
    return lane_slots(&v->map) / 4;
}

typedef struct {
    const mma_value_schedule *schedule;
    f16_decoder decoder;
    ek_f32x4 *sums; /* the accumulators: [quad][vector] */
    float *largest; /* the largest size among the runs that the lane has added */
} mma_value_side;

static inline void mma_values_rescale(const mma_value_side *values, uint32_t quad, float factor) {
    const uint32_t vectors = mma_value_vectors(&values->schedule->values);
    EK_UNROLL for (uint32_t i = 0; i < vectors; i++) {
        values->sums[quad * vectors + i] *= factor;
    }
}

/* Adds the even or the `odd` tokens of sixteen. `packed` holds the lane's weights `turn` and `turn` + 1, and
 * `has_weight` the ballots of the weights that are not 0. */
static inline void mma_values_add_two(const mma_value_side *values, const staged_tile *tile, uint32_t turn,
                                      uint32_t odd, const uint32_t *packed, const uint32_t *has_weight) {
    const value_schedule *v = &values->schedule->values;
    const uint32_t g = ek_lane() / QUAD, even = 2 * (ek_lane() % QUAD), up = g % 2 * 16,
                   run_pairs = v->map.row.length / 2;
    ek_u32x2 columns[v->quads];
    EK_UNROLL for (uint32_t quad = 0; quad < v->quads; quad++) {
        const uint32_t both = ek_shuffle_u32(packed[quad], QUAD * (even + odd) + g / 2);
        columns[quad] = (ek_u32x2){both << up & 0xffffu << up, both >> (16 - up) & 0xffffu << up};
    }
    EK_UNROLL for (uint32_t i = 0; i < v->map.lane_runs; i++) {
        uint32_t pairs[2][RUN_MAX_LENGTH / 2];
        EK_UNROLL for (uint32_t e = 0; e < 2; e++) {
            const row_place place = tile_row(tile->source, tile->index, tile->shared, tile->team_at, even,
                                             odd + MMA_GROUPS * (turn + e));
            const bool wanted = ek_known(has_weight[e]) || has_weight[e] & 15u << QUAD * (even + odd);
            *values->largest =
                fmaxf(*values->largest,
                      f16_decode_pairs(&values->decoder, place, lane_run(&v->map, g, i), wanted, pairs[e]));
        }
        EK_UNROLL for (uint32_t pair = 0; pair < run_pairs; pair += 2) {
            const ek_u32x4 rows = {pairs[0][pair], pairs[0][pair + 1], pairs[1][pair], pairs[1][pair + 1]};
            EK_UNROLL for (uint32_t quad = 0; quad < v->quads; quad++) {
                ek_f32x4 *sum = values->sums + quad * mma_value_vectors(v) + (i * run_pairs + pair) / 2;
                *sum = ek_matrix_multiply_add(rows, columns[quad], *sum);
            }
        }
    }
}

/* Adds a tile. `weights` is in the order of mma_keys_score's results. Unless `all_seen`, tokens without
 * weight may hold anything. */
static inline void mma_values_add(const mma_value_side *values, const staged_tile *tile, const float *weights,
                                  bool all_seen) {
    const uint32_t quads = values->schedule->values.quads, count = tile->source->shape->rows / MMA_GROUPS;
    EK_UNROLL for (uint32_t turn = 0; turn < count; turn += 2) {
        uint32_t packed[quads], any[2] = {0};
        EK_UNROLL for (uint32_t quad = 0; quad < quads; quad++) {
            packed[quad] = ek_pack_halves(weights[quad * count + turn], weights[quad * count + turn + 1]);
            any[0] |= ek_f32_to_bits(weights[quad * count + turn]);
            any[1] |= ek_f32_to_bits(weights[quad * count + turn + 1]);
        }
        const uint32_t has_weight[2] = {all_seen ? ~0u : ek_team_ballot(any[0] != 0),
                                        all_seen ? ~0u : ek_team_ballot(any[1] != 0)};
        mma_values_add_two(values, tile, turn, 0, packed, has_weight);
        mma_values_add_two(values, tile, turn, 1, packed, has_weight);
    }
}

/* Whether this lane finds a quad's sums too inexact: they are not finite, or what the values and the weights
 * of the team's `tokens` have lost to underflow is not small beside them. `total` is the team's, for the
 * lane's row. */
static inline bool mma_values_too_inexact(const mma_value_side *values, uint32_t quad, float total,
                                          uint32_t tokens) {
    const value_schedule *v = &values->schedule->values;
    float size = 0.0f;
    EK_UNROLL for (uint32_t i = 0; i < lane_slots(&v->map); i++) {
        size += fabsf(values->sums[quad * mma_value_vectors(v) + i / 4][i % 4]);
    }
    EK_UNROLL for (uint32_t bit = QUAD; bit < WARP; bit *= 2) {
        size += ek_shuffle_xor_f32(size, bit);
    }
    const f16_error error = f16_decoder_error(&values->decoder);
    const float largest = *values->largest,
                in_tables = values->decoder.lookup->kind == F16_TABLE ? F16_UNDERFLOW * largest : 0.0f;
    /* The values' errors add up as random numbers do. Weights that underflow all err in the same direction.
     */
    const float in_values =
                    (error.absolute + in_tables) * rough_sqrt(ek_native_exp2(F16_WEIGHTS.most) * total),
                in_weights = F16_UNDERFLOW * (float)tokens * largest * values->decoder.levels.peak;
    const bool negligible = in_values + in_weights <= MMA_TOLERANCE / (float)values_places(v) * size;
    return !isfinite(size) | !(largest <= error.most) | (!negligible & (largest > 0.0f) & (total > 0.0f));
}

/* The team's record for the lane's query row. Lane 4g + t writes every eighth vector of it, from g on. */
static inline ek_f32x4 *mma_values_record(const value_schedule *v, uint8_t *shared, uint32_t team_bytes) {
    return (ek_f32x4 *)(shared + ek_team_id() * team_bytes) +
           ek_lane() % QUAD * record_vectors(values_places(v));
}

static inline void mma_values_store(const mma_value_side *values, uint32_t quad, ek_f32x4 *record) {
    const value_schedule *v = &values->schedule->values;
    const uint32_t length = v->map.row.length, g = ek_lane() / QUAD;
    EK_UNROLL for (uint32_t i = 0; i < mma_value_vectors(v); i++) {
        ek_f32x4 sums = values->sums[quad * mma_value_vectors(v) + i];
        EK_UNROLL for (uint32_t e = 0; e < 4; e++) {
            const uint32_t slot = pair_slot(v->pair_distance, (4 * i + e) % length / 2, e % 2);
            sums[e] *=
                f16_weight(&v->map.row, &values->schedule->f16, lane_run(&v->map, g, 4 * i / length), slot);
        }
        record[i * MMA_GROUPS + g] = sums;
    }
}

#endif

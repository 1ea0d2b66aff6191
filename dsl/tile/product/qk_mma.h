/* Q K^T on the tensor cores: scores a tile of keys. qk_mma_layout.h explains which lane holds what. */
#ifndef EK_TILE_PRODUCT_QK_MMA_H
#define EK_TILE_PRODUCT_QK_MMA_H

#include "tile/product/qk_mma_queries.h"

/* Whether a lane's run i is the last of a group that shares its scale. */
static inline bool mma_keys_end_group(const mma_key_schedule *m, uint32_t i) {
    const lane_map *map = &m->keys.map;
    return i + 1 == map->lane_runs ||
           (m->f16.late_scale && !runs_share_scales(&map->row, QUAD * i, QUAD * (i + 1)));
}

/* How many of a lane's runs share each scale, if mma_keys_scales can spread the scales; or else 0. That takes
 * groups of equal length, whose number is a multiple of four. */
static inline uint32_t mma_keys_spread_runs(const mma_key_schedule *m) {
    const uint32_t runs = m->keys.map.lane_runs;
    uint32_t sharing_runs = 1;
    EK_UNROLL while (!mma_keys_end_group(m, sharing_runs - 1)) {
        sharing_runs++;
    }
    bool even = m->f16.late_scale && runs % (QUAD * sharing_runs) == 0 &&
                ek_analysed(m->keys.map.row.format, EK_SCALES_HALF) &&
                ek_choice("spread_scales", m->f16.kind == F16_TABLE, 2);
    EK_UNROLL for (uint32_t i = 0; even && i < runs; i++) {
        even = mma_keys_end_group(m, i) == ((i + 1) % sharing_runs == 0);
    }
    return even ? sharing_runs : 0;
}

/* Loads the late scales of two keys for the lane's run i. All four lanes of a key need every scale. Where it
 * can, each loads one scale in four, and an mma with a matrix of zeros and ones both spreads and widens them.
 */
static inline ek_f32x2 mma_keys_scales(const mma_key_side *keys, const row_place *places, uint32_t i,
                                       ek_f32x4 *spread) {
    const row_runs *row = &keys->schedule->keys.map.row;
    const uint32_t sharing_runs = mma_keys_spread_runs(keys->schedule), t = ek_lane() % QUAD;
    const uint32_t group = sharing_runs ? i / sharing_runs : 0,
                   run = QUAD * (sharing_runs ? (group - group % QUAD + t) * sharing_runs : i);
    ek_f32x2 scales;
    EK_UNROLL for (uint32_t key = 0; key < 2; key++) {
        scales[key] = run_bare_scale(row, places[key], run, 0, keys->decoder.floats.params);
    }
    if (!sharing_runs) return scales;
    const bool chosen = t == group % QUAD + ek_lane() / QUAD % 2;
    if (group % 2 == 0)
        *spread = ek_matrix_multiply_add(
            (ek_u32x4){ek_pack_halves(scales[0], 0.0f), ek_pack_halves(scales[1], 0.0f), 0, 0},
            (ek_u32x2){chosen ? ek_pack_halves(1.0f, 0.0f) : 0, 0}, splat_f32x4(0.0f));
    return (ek_f32x2){(*spread)[group % 2], (*spread)[2 + group % 2]};
}

/* Scales the accumulators of a group of runs, adds them to `scores`, which is [quad][key], and clears them.
 */
static inline void mma_keys_collect(const mma_key_side *keys, ek_f32x2 scales, ek_f32x4 *sums,
                                    float *scores) {
    const mma_key_schedule *m = keys->schedule;
    EK_UNROLL for (uint32_t i = 0; i < 2 * m->keys.quads; i++) {
        const uint32_t quad = i / 2, key = i % 2;
        float product = sums[quad][2 * key] + sums[quad][2 * key + 1];
        if (m->f16.kind == F16_MASK)
            product = product * keys->scaling[quad].gain + keys->scaling[quad].offset;
        scores[i] += product * scales[key];
    }
    EK_UNROLL for (uint32_t quad = 0; quad < m->keys.quads; quad++) {
        sums[quad] = splat_f32x4(0.0f);
    }
}

/* As mma_keys_collect, for centred pairs. `totals` has the sums of the queries over the same runs. */
static inline void mma_keys_collect_centred(const mma_key_side *keys, const row_place *places, uint32_t i,
                                            ek_f32x4 *sums, ek_f32x4 *totals, float *scores) {
    ek_f32x2 steps;
    EK_UNROLL for (uint32_t key = 0; key < 2; key++) {
        const centred_run c = run_centred(&keys->decoder.floats, places[key], QUAD * i, true);
        steps[key] = c.step;
        EK_UNROLL for (uint32_t quad = 0; quad < keys->schedule->keys.quads; quad++) {
            scores[2 * quad + key] += c.rest * (totals[quad][0] + totals[quad][1]);
        }
    }
    mma_keys_collect(keys, steps, sums, scores);
    EK_UNROLL for (uint32_t quad = 0; quad < keys->schedule->keys.quads; quad++) {
        totals[quad] = splat_f32x4(0.0f);
    }
}

/* The B operand for one mma: the lane's pairs `pair` and `pair` + 1 of a quad. */
static inline ek_u32x2 mma_keys_query(const mma_key_side *keys, uint32_t quad, uint32_t pair) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t i = (quad * mma_key_pairs(k) + pair) / 4;
    const ek_u32x4 four = mma_queries_stay_shared(k) ? keys->shared_q[i * WARP + ek_lane()] : keys->q[i];
    return (ek_u32x2){four[pair % 4], four[pair % 4 + 1]};
}

/* Scores the lane's keys `turn` and `turn` + 1, and returns the largest size of their runs. */
static inline float mma_keys_score_two(const mma_key_side *keys, const staged_tile *tile, uint32_t turn,
                                       float *scores) {
    const mma_key_schedule *m = keys->schedule;
    const key_schedule *k = &m->keys;
    const uint32_t run_pairs = k->map.row.length / 2;
    const row_place places[2] = {lane_row(&k->map, tile, turn), lane_row(&k->map, tile, turn + 1)};
    ek_f32x4 sums[4] = {{0}}, totals[4] = {{0}}, spread = {0};
    const bool adds_rests = m->f16.centred && m->f16.late_scale;
    const uint32_t ones = ek_pack_halves(1.0f, 1.0f);
    float largest = 0.0f;
    EK_UNROLL for (uint32_t i = 0; i < 2 * k->quads; i++) {
        scores[i] = EMPTY_SUM;
    }
    EK_UNROLL for (uint32_t i = 0; i < k->map.lane_runs; i++) {
        uint32_t x[RUN_MAX_LENGTH / 2], y[RUN_MAX_LENGTH / 2];
        const uint32_t run = lane_run(&k->map, ek_lane(), i);
        const float first = f16_decode_pairs(&keys->decoder, places[0], run, true, x),
                    size = fmaxf(first, f16_decode_pairs(&keys->decoder, places[1], run, true, y));
        if (!m->f16.late_scale || adds_rests) largest = i ? fmaxf(largest, size) : size;
        EK_UNROLL for (uint32_t pair = 0; pair < run_pairs; pair += 2) {
            EK_UNROLL for (uint32_t quad = 0; quad < k->quads; quad++) {
                sums[quad] =
                    ek_matrix_multiply_add((ek_u32x4){x[pair], y[pair], x[pair + 1], y[pair + 1]},
                                           mma_keys_query(keys, quad, i * run_pairs + pair), sums[quad]);
                if (adds_rests)
                    totals[quad] = ek_matrix_multiply_add((ek_u32x4){ones, ones, ones, ones},
                                                          mma_keys_query(keys, quad, i * run_pairs + pair),
                                                          totals[quad]);
            }
        }
        if (!mma_keys_end_group(m, i)) continue;
        if (adds_rests) {
            mma_keys_collect_centred(keys, places, i, sums, totals, scores);
            continue;
        }
        const ek_f32x2 scales =
            m->f16.late_scale ? mma_keys_scales(keys, places, i, &spread) : (ek_f32x2){1.0f, 1.0f};
        if (m->f16.late_scale) largest = fmaxf(largest, fmaxf(fabsf(scales[0]), fabsf(scales[1])));
        mma_keys_collect(keys, scales, sums, scores);
    }
    EK_UNROLL for (uint32_t i = 0; m->f16.kind != F16_MASK && i < 2 * k->quads; i++) {
        scores[i] *= keys->scaling[i / 2].gain;
    }
    return largest;
}

/* As keys_score. Returns the largest size among the lane's runs, or a bound on it where that is enough. */
static inline float mma_keys_score(const mma_key_side *keys, const staged_tile *tile, float *scores) {
    const uint32_t count = tile->source->shape->rows / MMA_GROUPS, quads = keys->schedule->keys.quads;
    float largest = 0.0f;
    EK_UNROLL for (uint32_t turn = 0; turn < count; turn += 2) {
        float two[2 * quads];
        const float size = mma_keys_score_two(keys, tile, turn, two);
        largest = turn ? fmaxf(largest, size) : size;
        EK_UNROLL for (uint32_t i = 0; i < 2 * quads; i++) {
            scores[i / 2 * count + turn + i % 2] = two[i];
        }
    }
    const bool is_bounded = ek_analysed(keys->schedule->keys.map.row.format, EK_SCALES_HALF);
    return mma_keys_are_exact(keys->schedule) && is_bounded ? F16_MAX : largest;
}

/* What a query's smallest values lose to underflow, as a part of its largest. */
#define QUERY_UNDERFLOW 0x1p-36f

/* Whether keys of this size give a query of this norm a score that is off by more than about `allowed`. */
static inline bool mma_keys_too_inexact(const mma_key_side *keys, float size, float norm, float allowed) {
    const f16_error error = f16_decoder_error(&keys->decoder);
    const float in_query =
        QUERY_UNDERFLOW * (keys->schedule->f16.kind == F16_RAW ? F16_MAX : keys->decoder.levels.peak);
    if (mma_keys_are_exact(keys->schedule)) return !(in_query * size * norm <= allowed);
    return !(((error.relative + in_query) * size + error.absolute) * norm <= allowed) | (size > error.most);
}

/* As mma_keys_score, in binary32. `float_q` holds the queries of this team's KV head. */
static inline void mma_keys_score_in_floats(const mma_key_side *keys, const ek_f32x4 *float_q,
                                            const staged_tile *tile, float *scores) {
    const key_schedule *k = &keys->schedule->keys;
    const uint32_t count = tile->source->shape->rows / MMA_GROUPS, length = k->map.row.length;
    /* The binary16 table was built from an array of the levels, which serves here as a table of floats. */
    const lookup levels = {.kind = LOOKUP_SINGLES, .entry_bytes = sizeof(float)};
    decoder d = keys->decoder.floats;
    if (keys->schedule->f16.kind == F16_TABLE) d.how = &levels, d.table = d.levels, d.copy_at = 0;
    for (uint32_t turn = 0; turn < count; turn++) {
        ek_f32x4 sums[k->quads];
        EK_UNROLL for (uint32_t quad = 0; quad < k->quads; quad++) {
            sums[quad] = splat_f32x4(0.0f);
        }
        for (uint32_t i = 0; i < k->map.lane_runs; i++) {
            float values[RUN_MAX_LENGTH];
            decoder_values(&d, lane_row(&k->map, tile, turn), lane_run(&k->map, ek_lane(), i), values);
            EK_UNROLL for (uint32_t x = 0; x < k->quads * length; x++) {
                const uint32_t quad = x / length, slot = quad * lane_slots(&k->map) + i * length + x % length;
                sums[quad] += float_q[QUAD * slot + ek_lane() % QUAD] * values[x % length];
            }
        }
        EK_UNROLL for (uint32_t quad = 0; quad < k->quads; quad++) {
            sum_across_lanes((float *)&sums[quad], QUAD, 1, QUAD);
            EK_UNROLL for (uint32_t i = 0; i < count; i++) {
                scores[quad * count + i] = i == turn ? sums[quad][0] : scores[quad * count + i];
            }
        }
    }
}

#endif

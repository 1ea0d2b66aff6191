/* score's kernel on the tensor cores. It follows fma.h, with asynchronous copies where the target has them.
 */
#ifndef EK_KERNELS_SCORE_MMA_H
#define EK_KERNELS_SCORE_MMA_H

#include "kernels/score/output.h"
#include "tile/load/cache_tiles.h"
#include "tile/product/qk_mma.h"

static inline score_schedule score_mma_schedule(const mma_key_schedule *m) {
    return (score_schedule){m->keys, 2 * m->keys.map.row.bytes <= MMA_SHORT_ROWS ? 2 * MMA_ROWS : MMA_ROWS};
}

/* Whether the estimated error of every row's scores in a tile is small beside their mean magnitude. */
static inline bool scores_are_accurate(const mma_key_side *keys, const score_schedule *schedule,
                                       uint32_t tile, uint32_t n_tokens, float size, const float *found) {
    const uint32_t count = keys_scores(&schedule->keys, schedule->tokens);
    size = ek_team_max_f32(size);
    bool accurate = true;
    EK_UNROLL for (uint32_t quad = 0; quad < schedule->keys.quads; quad++) {
        float sizes = 0.0f;
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            const bool exists =
                tile * schedule->tokens + keys_token(&schedule->keys, schedule->tokens, i) < n_tokens;
            sizes += exists ? fabsf(found[quad * count + i]) : 0.0f;
        }
        sum_across_lanes(&sizes, 1, QUAD, WARP);
        const float mean = sizes / (float)min_u32(schedule->tokens, n_tokens - tile * schedule->tokens);
        accurate &= isfinite(sizes) & (!mma_keys_too_inexact(keys, size, keys->scaling[quad].norm,
                                                             2.0f * MMA_TOLERANCE * mean));
    }
    return !ek_team_any(!accurate);
}

EK_KERNEL score_mma(EK_CONST const ek_format *format, EK_CONST uint32_t head_dim, EK_CONST ek_basis q_basis,
                    EK_CONST uint32_t tile_rows, const float *q, const uint8_t *k, const uint8_t *k_params,
                    float *scores, query_layout queries, cache_layout cache, uint32_t n_tokens,
                    EK_SPEC(1) uint32_t teams, EK_SPEC(1) uint32_t kv_heads, EK_SPEC(1) uint32_t copy_teams,
                    EK_SPEC(1) uint32_t stages, EK_SPEC(0) uint32_t dense) {
    ek_workgroup_of_teams(teams, WARP);
    pipeline_pin_addresses();
    queries.kv_heads = kv_heads;
    const pipeline pipe = pipeline_of(stages, copy_teams, dense, false);
    const bool async = target_copies_async();
    const mma_key_schedule m = mma_key_schedule_of(format, head_dim, q_basis, tile_rows, lookup_budget());
    score_schedule schedule = score_mma_schedule(&m);
    const tile_shape shape = pipeline_shape(pipe, &m.keys.map.row, schedule.tokens,
                                            mma_interleave(&m.keys.map, NULL, schedule.tokens));
    schedule.keys.interleave = dense ? shape.interleave : 1;
    const uint32_t team_bytes = pipeline_team_bytes(pipe, tile_shared_bytes(&shape)),
                   setup_at = async ? teams * team_bytes : 0;
    EK_SHARED float table[lookup_table_floats(&m.keys.how)], levels[lookup_levels_floats(&m.keys.how)];
    EK_SHARED uint8_t staged[max_u32(teams * team_bytes, setup_at + kv_heads * mma_key_setup_bytes(&m.keys))];
    EK_SHARED ek_f32x4 float_q[kv_heads * mma_key_float_vectors(&m.keys)];

    ek_u32x4 fragment[m.keys.quads * mma_key_pairs(&m.keys) / 4];
    query_scaling scaling[m.keys.quads];
    const void *params = cache_params(format, k_params, cache.params_stride, ek_group_id(1));
    mma_key_side keys = {&m, f16_decoder_begin(&m.keys.map.row, &m.f16, params, levels, table), fragment,
                         scaling, float_q};
    const tile_source source = tile_source_for(&shape, k, cache, NULL, &queries, n_tokens);
    const uint32_t n_tiles = ceil_div_u32(n_tokens, schedule.tokens), step = team_tile_step(&queries),
                   group_at = (ek_team_id() - copy_group_member(&shape)) * team_bytes;
    uint32_t tile = team_first_tile(&queries);
    ek_u32x4 prefetched[tile_rounds(&shape)];
    mma_keys_begin(&keys, q, &queries, 0, (float *)(staged + setup_at));
    if (!async && tile < n_tiles) tile_fetch(&source, tile, prefetched);
    if (async) tile_copy_async(&source, tile, tile < n_tiles, staged, group_at);
    if (pipe.stages == 2)
        tile_copy_async(&source, tile + step, tile + step < n_tiles, staged + tile_shared_bytes(&shape),
                        group_at);
    mma_keys_finish(&keys, NULL, q, &queries, (float *)(staged + setup_at), 1.0f);
    if (!async) ek_barrier();

    score_row rows[m.keys.quads];
    score_rows(&schedule, &queries, n_tokens, rows);
    for (uint32_t turn = 0; tile < n_tiles; tile += step, turn ^= pipe.stages - 1) {
        uint8_t *stage = staged + turn * tile_shared_bytes(&shape);
        const uint32_t ahead = tile + pipe.stages * step;
        const staged_tile mine = copy_group_tile(&source, tile, stage, group_at);
        float found[m.keys.quads * keys_scores(&m.keys, schedule.tokens)];
        tile_wait(&source, tile, pipe.stages, prefetched, stage, group_at);
        if (!async && ahead < n_tiles) tile_fetch(&source, ahead, prefetched);
        const float size = mma_keys_score(&keys, &mine, found);
        if (!scores_are_accurate(&keys, &schedule, tile, n_tokens, size, found))
            mma_keys_score_in_floats(&keys, float_q + team_kv_head(&queries) * mma_key_float_vectors(&m.keys),
                                     &mine, found);
        if (async) tile_replace(&source, ahead, ahead < n_tiles, stage, group_at);
        score_store(&schedule, rows, tile, found, scores);
    }
}

static inline work_split plan_score_mma(const ek_format *format, uint32_t head_dim, ek_basis q_basis,
                                        uint32_t tile_rows, const cache_counts *n,
                                        const cache_layout *cache) {
    const mma_key_schedule m = mma_key_schedule_of(format, head_dim, q_basis, tile_rows, lookup_budget());
    const row_runs *row = &m.keys.map.row;
    work_split split = {.rows = tile_rows,
                        .kv_heads = plan_kv_heads(n, tile_rows, cache, row->bytes, cache->params_stride == 0),
                        .stages = plan_stages(2),
                        .dense = plan_dense(cache, row->bytes)};
    split.copy_teams = plan_copy_teams(split.kv_heads, !split.dense && cache->head_stride == row->bytes);
    const tile_shape shape = pipeline_shape(plan_pipeline(&split), row, score_mma_schedule(&m).tokens, 1);
    const ek_int common = lookup_shared_bytes(&m.keys.how) + split.kv_heads * mma_key_resident_bytes(&m.keys);
    split.teams = plan_teams(m.keys.quads * mma_key_pairs(&m.keys) > 32
                                 ? 8
                                 : plan_mma_teams(n, &split, row->bytes, 2 * row->bytes),
                             common, pipeline_team_bytes(plan_pipeline(&split), tile_shared_bytes(&shape)));
    return plan_split_by_heads(n, shape.rows, split);
}

#endif

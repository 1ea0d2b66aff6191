/* score's kernel in binary32, for GPUs. Each team takes tiles of tokens in turn through its own part of
 * shared memory, so the main loop has no workgroup barrier. The next tile is in flight while the present one
 * is decoded. */
#ifndef EK_KERNELS_SCORE_FMA_H
#define EK_KERNELS_SCORE_FMA_H

#include "kernels/score/output.h"
#include "tile/load/cache_tiles.h"

static inline score_schedule score_schedule_of(const ek_format *format, uint32_t head_dim, ek_basis q_basis,
                                               uint32_t tile_rows) {
    const key_schedule keys = key_schedule_of(format, head_dim, q_basis, tile_rows, lookup_budget());
    return (score_schedule){keys, max_u32(lane_map_most_rows(&keys.map), keys.map.rows_at_once)};
}

/* A workgroup's `teams` share one set of tables and queries; each scores a tile's rows at a time. */
EK_KERNEL score_tiles(EK_CONST const ek_format *format, EK_CONST uint32_t head_dim, EK_CONST ek_basis q_basis,
                      EK_CONST uint32_t tile_rows, const float *q, const uint8_t *k, const uint8_t *k_params,
                      float *scores, query_layout queries, cache_layout cache, uint32_t n_tokens,
                      EK_SPEC(4) uint32_t teams, EK_SPEC(0) uint32_t dense) {
    ek_workgroup_of_teams(workgroup_teams(teams), ek_target(EK_TEAM_WIDTH));
    queries.kv_heads = 1;
    const score_schedule schedule = score_schedule_of(format, head_dim, q_basis, tile_rows);
    const key_schedule *ks = &schedule.keys;
    const tile_shape shape = tile_shape_of(&ks->map.row, schedule.tokens, dense);
    EK_SHARED float table[lookup_table_floats(&ks->how)], levels[lookup_levels_floats(&ks->how)];
    EK_SHARED uint8_t staged[max_u32(keys_setup_bytes(ks), ek_team_count() * tile_shared_bytes(&shape))];

    ek_f32x4 fragment[keys_vectors(ks)];
    const void *params = cache_params(format, k_params, cache.params_stride, ek_group_id(1));
    const key_side keys = {ks, decoder_begin(&ks->map.row, &ks->how, params, levels, table), fragment};
    const tile_source source = tile_source_of(&shape, k, &cache, n_tokens);
    const uint32_t n_tiles = ceil_div_u32(n_tokens, schedule.tokens), step = team_tile_step(&queries);
    const uint32_t team_at = ek_team_id() * tile_shared_bytes(&shape);
    uint32_t tile = team_first_tile(&queries);
    ek_u32x4 prefetched[tile_rounds(&shape)];
    keys_begin(&keys, q, &queries, 0, (float *)staged);
    if (tile < n_tiles) tile_fetch(&source, tile, prefetched);
    keys_finish(&keys, NULL, q, &queries, (float *)staged, 1.0f);

    score_row rows[ks->quads];
    score_rows(&schedule, &queries, n_tokens, rows);
    for (; tile < n_tiles; tile += step) {
        tile_store(&source, tile, prefetched, staged, team_at);
        if (tile + step < n_tiles) tile_fetch(&source, tile + step, prefetched);
        float found[ks->quads * keys_scores(ks, schedule.tokens)];
        keys_score(&keys, &(staged_tile){&source, tile, staged, team_at}, found);
        score_store(&schedule, rows, tile, found, scores);
    }
}

static inline work_split plan_score_tiles(const ek_format *format, uint32_t head_dim, ek_basis q_basis,
                                          uint32_t tile_rows, const cache_counts *n,
                                          const cache_layout *cache) {
    const score_schedule schedule = score_schedule_of(format, head_dim, q_basis, tile_rows);
    const tile_shape shape = tile_shape_of(&schedule.keys.map.row, schedule.tokens,
                                           plan_dense(cache, schedule.keys.map.row.bytes));
    /* All teams wait while a query table is built, so a kernel with one gains nothing from more teams. */
    const bool many = target_has_warps() && schedule.keys.how.kind != LOOKUP_QUERY &&
                      keys_vectors(&schedule.keys) <= LANE_SLOTS + 1;
    /* On CUDA, sixteen teams have no registers for a further term, or for joining codes from several
     * segments. */
    const row_runs *row = &schedule.keys.map.row;
    const bool joins = row->code_bits && ek_run_segments(format, row->length) > 1;
    const ek_int fitting = !ek_target(EK_NARROW_SHARED)                ? 16
                           : keys_vectors(&schedule.keys) > LANE_SLOTS ? 8
                           : joins                                     ? 12
                                                                       : 16;
    const ek_int teams =
        plan_teams(many ? fitting : 8, lookup_shared_bytes(&schedule.keys.how), tile_shared_bytes(&shape));
    return plan_split(n, schedule.tokens,
                      (work_split){.rows = tile_rows, .kv_heads = 1, .teams = teams, .dense = shape.dense});
}

#endif

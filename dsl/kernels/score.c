/* score: every query against every row of a quantised cache.
 *
 * Each team takes tiles of tokens in turn through its own staging area, so the main loop has no workgroup
 * barrier. The next tile is in flight while the present one is decoded. */
#include "lib/matrix_keys.h"
#include "lib/pipeline.h"
#include "lib/serial_keys.h"

typedef struct {
    key_schedule keys;
    uint32_t tokens; /* in a tile */
} score_schedule;

static score_schedule score_schedule_of(const ek_format *format, uint32_t head_dim, ek_basis q_basis,
                                        uint32_t tile_rows) {
    const key_schedule keys = key_schedule_of(format, head_dim, q_basis, tile_rows, lookup_budget());
    return (score_schedule){keys, max_u32(sharing_most_rows(&keys.sharing), keys.sharing.abreast)};
}

/* Where a lane's scores for one set go. */
typedef struct {
    uint32_t first;
    uint32_t end; /* of the tokens to write: 0 in a lane that only repeats another */
} score_row;

static void score_rows(const score_schedule *schedule, const query_layout *queries, uint32_t n_tokens,
                       score_row *rows) {
    const key_schedule *k = &schedule->keys;
    EK_UNROLL for (uint32_t set = 0; set < k->sets; set++) {
        const query_row row = query_row_of(queries, QUERY_SET * k->sets, team_kv_head(queries),
                                           QUERY_SET * set + ek_lane() % QUERY_SET);
        rows[set] = (score_row){row.index * n_tokens,
                                row.real && keys_first_copy(k, schedule->tokens) ? n_tokens : 0};
    }
}

static void score_store(const score_schedule *schedule, const score_row *rows, uint32_t tile,
                        const float *found, float *scores) {
    const uint32_t count = keys_scores(&schedule->keys, schedule->tokens);
    EK_UNROLL for (uint32_t i = 0; i < schedule->keys.sets * count; i++) {
        const uint32_t token =
            tile * schedule->tokens + keys_token(&schedule->keys, schedule->tokens, i % count);
        if (token < rows[i / count].end) scores[rows[i / count].first + token] = found[i];
    }
}

/* A workgroup's `teams` share one set of tables and queries; each scores a tile's rows at a time. */
EK_KERNEL score_tiles(EK_CONST const ek_format *format, EK_CONST uint32_t head_dim, EK_CONST ek_basis q_basis,
                      EK_CONST uint32_t tile_rows, const float *q, const uint8_t *k, const uint8_t *k_params,
                      float *scores, query_layout queries, cache_layout cache, uint32_t n_tokens,
                      EK_SPEC(4) uint32_t teams, EK_SPEC(0) uint32_t dense) {
    ek_workgroup_of_teams(sharing_teams(teams), ek_target(EK_TEAM_WIDTH));
    queries.kv_heads = 1;
    const score_schedule schedule = score_schedule_of(format, head_dim, q_basis, tile_rows);
    const key_schedule *ks = &schedule.keys;
    const tile_shape shape = tile_shape_of(&ks->sharing.row, schedule.tokens, dense);
    EK_SHARED float table[lookup_table_room(&ks->how)], levels[lookup_levels_room(&ks->how)];
    EK_SHARED uint8_t staged[max_u32(keys_setup_bytes(ks), ek_team_count() * tile_shared_bytes(&shape))];

    ek_f32x4 slice[keys_vectors(ks)];
    const void *params = cache_params(format, k_params, cache.params_stride, ek_group_id(1));
    const key_side keys = {ks, decoder_request(&ks->sharing.row, &ks->how, params, levels, table), slice};
    const tile_source source = tile_source_of(&shape, k, &cache, n_tokens);
    const uint32_t n_tiles = ceil_div_u32(n_tokens, schedule.tokens), step = team_tile_step(&queries);
    const uint32_t team_at = ek_team_id() * tile_shared_bytes(&shape);
    uint32_t tile = team_first_tile(&queries);
    ek_u32x4 held[tile_rounds(&shape)];
    keys_begin(&keys, q, &queries, 0, (float *)staged);
    if (tile < n_tiles) tile_request(&source, tile, held);
    keys_finish(&keys, NULL, q, &queries, (float *)staged, 1.0f);

    score_row rows[ks->sets];
    score_rows(&schedule, &queries, n_tokens, rows);
    for (; tile < n_tiles; tile += step) {
        tile_publish(&source, tile, held, staged + team_at);
        if (tile + step < n_tiles) tile_request(&source, tile + step, held);
        float found[ks->sets * keys_scores(ks, schedule.tokens)];
        keys_score(&keys, &(staged_tile){&source, tile, staged, team_at}, found);
        score_store(&schedule, rows, tile, found, scores);
    }
}

static work_split plan_score_tiles(const ek_format *format, uint32_t head_dim, ek_basis q_basis,
                                   uint32_t tile_rows, const cache_counts *n, const cache_layout *cache) {
    const score_schedule schedule = score_schedule_of(format, head_dim, q_basis, tile_rows);
    const tile_shape shape = tile_shape_of(&schedule.keys.sharing.row, schedule.tokens,
                                           plan_dense(cache, schedule.keys.sharing.row.bytes));
    /* Every team helps to build a query table, which more of them would only wait for. */
    const bool many = sharing_is_lavish() && schedule.keys.how.kind != LOOKUP_QUERY &&
                      keys_vectors(&schedule.keys) <= SHARING_SLOTS + 1;
    const ek_int teams =
        plan_teams(many ? 16 : 8, lookup_shared_bytes(&schedule.keys.how), tile_shared_bytes(&shape));
    return plan_split(n, schedule.tokens,
                      (work_split){.rows = tile_rows, .kv_heads = 1, .teams = teams, .dense = shape.dense});
}

/* ---- On the matrix units */

static score_schedule score_on_matrices(const matrix_key_schedule *m) {
    return (score_schedule){m->keys, 2 * m->keys.sharing.row.bytes <= MATRIX_SHORT_ROWS ? 2 * MATRIX_ROWS
                                                                                        : MATRIX_ROWS};
}

/* Whether every row's scores of a tile are good enough beside the largest of them. */
static bool scores_are_sound(const matrix_key_side *keys, const score_schedule *schedule, uint32_t tile,
                             uint32_t n_tokens, float size, const float *found) {
    const uint32_t count = keys_scores(&schedule->keys, schedule->tokens);
    size = ek_team_max_f32(size);
    bool sound = true;
    EK_UNROLL for (uint32_t set = 0; set < schedule->keys.sets; set++) {
        float sizes = 0.0f;
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            const bool exists =
                tile * schedule->tokens + keys_token(&schedule->keys, schedule->tokens, i) < n_tokens;
            sizes += exists ? fabsf(found[set * count + i]) : 0.0f;
        }
        sum_across_lanes(&sizes, 1, QUERY_SET, MATRIX_TEAM);
        const float mean = sizes / (float)min_u32(schedule->tokens, n_tokens - tile * schedule->tokens);
        sound &= isfinite(sizes) &
                 (!matrix_keys_suffer(keys, size, keys->facts[set].norm, 2.0f * MATRIX_TOLERANCE * mean));
    }
    return !ek_team_any(!sound);
}

EK_KERNEL score_matrices(EK_CONST const ek_format *format, EK_CONST uint32_t head_dim,
                         EK_CONST ek_basis q_basis, EK_CONST uint32_t tile_rows, const float *q,
                         const uint8_t *k, const uint8_t *k_params, float *scores, query_layout queries,
                         cache_layout cache, uint32_t n_tokens, EK_SPEC(1) uint32_t teams,
                         EK_SPEC(1) uint32_t kv_heads, EK_SPEC(1) uint32_t crew, EK_SPEC(1) uint32_t stages,
                         EK_SPEC(0) uint32_t dense) {
    ek_workgroup_of_teams(teams, MATRIX_TEAM);
    pipeline_pin_addresses();
    queries.kv_heads = kv_heads;
    const pipeline pipe = pipeline_of(stages, crew, dense, false);
    const bool async = pipeline_is_async();
    const matrix_key_schedule m =
        matrix_key_schedule_of(format, head_dim, q_basis, tile_rows, lookup_budget());
    score_schedule schedule = score_on_matrices(&m);
    const tile_shape shape = pipeline_shape(pipe, &m.keys.sharing.row, schedule.tokens,
                                            matrix_interleave(&m.keys.sharing, NULL, schedule.tokens));
    schedule.keys.interleave = dense ? shape.interleave : 1;
    const uint32_t team_bytes = pipeline_team_bytes(pipe, tile_shared_bytes(&shape)),
                   room_at = async ? teams * team_bytes : 0;
    EK_SHARED float table[lookup_table_room(&m.keys.how)], levels[lookup_levels_room(&m.keys.how)];
    EK_SHARED uint8_t
        staged[max_u32(teams * team_bytes, room_at + kv_heads * matrix_key_setup_bytes(&m.keys))];
    EK_SHARED ek_f32x4 float_q[kv_heads * matrix_key_float_vectors(&m.keys)];

    ek_u32x4 slice[m.keys.sets * matrix_key_pairs(&m.keys) / 4];
    query_facts facts[m.keys.sets];
    const void *params = cache_params(format, k_params, cache.params_stride, ek_group_id(1));
    matrix_key_side keys = {&m, half_decoder_request(&m.keys.sharing.row, &m.halves, params, levels, table),
                            slice, facts, float_q};
    const tile_source source = tile_source_for(&shape, k, cache, &queries, n_tokens);
    const uint32_t n_tiles = ceil_div_u32(n_tokens, schedule.tokens), step = team_tile_step(&queries),
                   crew_at = (ek_team_id() - crew_member(&shape)) * team_bytes;
    uint32_t tile = team_first_tile(&queries);
    ek_u32x4 held[tile_rounds(&shape)];
    matrix_keys_begin(&keys, q, &queries, 0, (float *)(staged + room_at));
    if (!async && tile < n_tiles) tile_request(&source, tile, held);
    if (async) tile_copy_async(&source, tile, tile < n_tiles, staged, crew_at);
    if (pipe.stages == 2)
        tile_copy_async(&source, tile + step, tile + step < n_tiles, staged + tile_shared_bytes(&shape),
                        crew_at);
    matrix_keys_finish(&keys, NULL, q, &queries, (float *)(staged + room_at), 1.0f);
    if (!async) ek_barrier();

    score_row rows[m.keys.sets];
    score_rows(&schedule, &queries, n_tokens, rows);
    for (uint32_t turn = 0; tile < n_tiles; tile += step, turn ^= pipe.stages - 1) {
        uint8_t *stage = staged + turn * tile_shared_bytes(&shape);
        const uint32_t ahead = tile + pipe.stages * step;
        const staged_tile mine = crew_tile(&source, tile, stage, crew_at);
        float found[m.keys.sets * keys_scores(&m.keys, schedule.tokens)];
        tile_arrive(&source, tile, pipe.stages, held, stage + crew_at);
        if (!async && ahead < n_tiles) tile_request(&source, ahead, held);
        const float size = matrix_keys_score(&keys, &mine, found);
        if (!scores_are_sound(&keys, &schedule, tile, n_tokens, size, found))
            matrix_keys_score_in_floats(
                &keys, float_q + team_kv_head(&queries) * matrix_key_float_vectors(&m.keys), &mine, found);
        if (async) tile_replace(&source, ahead, ahead < n_tiles, stage, crew_at);
        score_store(&schedule, rows, tile, found, scores);
    }
}

static work_split plan_score_matrices(const ek_format *format, uint32_t head_dim, ek_basis q_basis,
                                      uint32_t tile_rows, const cache_counts *n, const cache_layout *cache) {
    const matrix_key_schedule m =
        matrix_key_schedule_of(format, head_dim, q_basis, tile_rows, lookup_budget());
    const row_runs *row = &m.keys.sharing.row;
    work_split split = {.rows = tile_rows,
                        .kv_heads = plan_kv_heads(n, tile_rows, cache, row->bytes, cache->params_stride == 0),
                        .stages = plan_stages(2),
                        .dense = plan_dense(cache, row->bytes)};
    split.crew = plan_crew(split.kv_heads, !split.dense && cache->head_stride == row->bytes);
    const tile_shape shape = pipeline_shape(plan_pipeline(&split), row, score_on_matrices(&m).tokens, 1);
    const ek_int common =
        lookup_shared_bytes(&m.keys.how) + split.kv_heads * matrix_key_lasting_bytes(&m.keys);
    split.teams = plan_teams(m.keys.sets * matrix_key_pairs(&m.keys) > 32
                                 ? 8
                                 : plan_matrix_teams(n, &split, row->bytes, 2 * row->bytes),
                             common, pipeline_team_bytes(plan_pipeline(&split), tile_shared_bytes(&shape)));
    return plan_split_by_heads(n, shape.rows, split);
}

/* ---- The operator */

EK_OPERATOR score(EK_CONST const ek_format *format, EK_CONST uint32_t head_dim,
                  EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis q_basis, EK_CONST EK_DEFAULT(4) uint32_t tile_rows,
                  EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, const float *q, const uint8_t *k,
                  const uint8_t *k_params, float *scores, ek_int n_heads, ek_int n_kv_heads, ek_int n_tokens,
                  ek_int n_positions, ek_int n_batch, ek_int q_head_stride, ek_int q_position_stride,
                  ek_int q_batch_stride, ek_int k_row_stride, ek_int k_head_stride, ek_int k_batch_stride,
                  ek_int k_params_stride) {
    const bool matrices = matrices_are_chosen(precision);
    plan_head_dim(format, head_dim, q_basis);
    plan_tile_rows(tile_rows);
    const cache_counts n = plan_counts(n_batch, n_positions, n_heads, n_kv_heads, n_tokens);
    const cache_layout cache = plan_cache("k", format, head_dim, &n, k, k_params, k_row_stride, k_head_stride,
                                          k_batch_stride, k_params_stride);
    ek_extent(scores, 4 * plan_query_rows(&n) * n_tokens);

    const work_split split = matrices ? plan_score_matrices(format, head_dim, q_basis, tile_rows, &n, &cache)
                             : serial_is_chosen()
                                 ? plan_serial_split(&n)
                                 : plan_score_tiles(format, head_dim, q_basis, tile_rows, &n, &cache);
    const query_layout queries = plan_queries(&n, &split, q, basis_length(format, q_basis, head_dim),
                                              q_head_stride, q_position_stride, q_batch_stride);
    if (n_tokens == 0) return;
    if (matrices)
        score_matrices(format, head_dim, q_basis, tile_rows, q, k, k_params, scores, queries, cache,
                       (uint32_t)n_tokens, (uint32_t)split.teams, (uint32_t)split.kv_heads,
                       (uint32_t)split.crew, (uint32_t)split.stages, split.dense);
    else if (serial_is_chosen())
        score_serial(format, head_dim, q_basis, q, k, k_params, scores, queries, cache, (uint32_t)n_tokens);
    else
        score_tiles(format, head_dim, q_basis, tile_rows, q, k, k_params, scores, queries, cache,
                    (uint32_t)n_tokens, (uint32_t)split.teams, split.dense);
}

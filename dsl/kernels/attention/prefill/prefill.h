/* Attention for many query rows, as FlashAttention computes it. A workgroup of eight teams takes 128 rows of
 * one KV head, 16 to a team, and decodes each tile of keys and values once for all of them.
 *
 * Queries, and keys that are not binary16 already, are split into a leading and a trailing part. Where keys
 * and values need no rounding, and the survey shows that the logits are small, the queries' trailing parts
 * are left out. Otherwise the workgroup is *precise*. */
#ifndef EK_KERNELS_ATTENTION_PREFILL_PREFILL_H
#define EK_KERNELS_ATTENTION_PREFILL_PREFILL_H

#include "kernels/attention/prefill/tile.h"

/* With warpgroups, the registers of a lane: at the start, and while it loads. The others take what is left.
 */
enum { PREFILL_EQUAL_REGISTERS = 128, PREFILL_COPYING_REGISTERS = 40, PREFILL_DECODING_REGISTERS = 48 };

/* Rounding errors average out over many tokens, so a workgroup with fewer than this is always precise. */
enum { PREFILL_FEW_TOKENS = 384 };

/* The largest bound on a logit's error that is accepted; see query_exposure. */
#define PREFILL_TOLERANCE 9e-4f

/* ---- Before the first tile */

/* A barrier of the workgroup that both of the roles below can reach. */
static inline void prefill_barrier(const prefill_schedule *s) {
    if (s->given.warpgroups)
        ek_named_barrier(0, prefill_teams(s));
    else
        ek_barrier();
}

/* Ends the queries' use of the workspace, and returns whether the workgroup must be precise.
 * `exposures` is shared, and has a float for each team that multiplies. */
static inline bool prefill_begin(const prefill_state *p, bool multiplies, bool measured, float *exposures) {
    const prefill_schedule *s = p->work.schedule;
    if (multiplies) {
        const float exposure = ek_team_max_f32(p->queries.exposure);
        if (ek_lane() == 0) exposures[ek_team_id()] = exposure;
    }
    prefill_barrier(s);
    /* The loaders never write the padding of a row. */
    if (MMA_DEPTH * s->all_steps > s->k.row.values || s->all_columns > s->v.row.values) {
        for (uint32_t i = ek_local_id(); i < prefill_decoded_bytes(s) / CHUNK; i += ek_local_size())
            ((ek_u32x4 *)p->k.shared)[i] = (ek_u32x4){0};
        if (s->given.warpgroups) ek_fence_async_proxy();
        prefill_barrier(s);
    }
    const bool few = p->tiles.count * s->tokens * p->work.queries.splits < PREFILL_FEW_TOKENS;
    return !measured || few ||
           ek_team_uniform_u32(
               !(largest_of(exposures, PREFILL_TEAMS) * p->tiles.key_size <= PREFILL_TOLERANCE));
}

static inline void prefill_take_queries(prefill_state *p, uint32_t first, const float *floats) {
    const prefill_schedule *s = p->work.schedule;
    if (prefill_team_row(s) >= prefill_real_rows(&p->work)) return;
    const float *row =
        floats + (prefill_lane_row(s, 0) - first) * prefill_query_rows(s, s->pass_rows).stored_pitch;
    queries_measure(s, p->rules, row, &p->queries);
    queries_split(s, row, p->k_order, &p->queries);
    if (ek_lane() % QUAD < 2 && prefill_team_part(s) == 0)
        p->norms[prefill_lane_row(s, ek_lane() % 2)] =
            ek_lane() % 2 ? p->queries.norm[1] : p->queries.norm[0];
}

/* Tile n of the list, in the pipeline. */
static inline piped_tile prefill_piped(const prefill_state *p, uint32_t n, uint32_t slot) {
    return (piped_tile){tile_list_at(&p->tiles, n).index, slot, n % p->work.schedule->k.pipeline.stages};
}

/* ---- With mma, every team loads and multiplies in turn */

static inline void prefill_run_in_turn(prefill_state *p, bool measured, const prefill_results *to,
                                       float *floats) {
    const prefill_schedule *s = p->work.schedule;
    const uint32_t count = p->tiles.count, real = prefill_real_rows(&p->work);
    const bool latent = s->given.latent;
    EK_SHARED float exposures[PREFILL_TEAMS];
    for (uint32_t first = 0; first < (s->pass_rows < s->rows ? real : 1); first += s->pass_rows) {
        if (first > 0) {
            ek_barrier();
            queries_fetch(&p->work, p->q, p->q_offsets + first, s->pass_rows, real - first, floats);
        }
        queries_await(s, p->k.decoder.floats.params, s->pass_rows, floats);
        if (prefill_team_row(s) - first < s->pass_rows) prefill_take_queries(p, first, floats);
    }
    const bool precise = prefill_begin(p, true, measured, exposures);
    prefill_clear(p);
    for (uint32_t next = 0; next <= count; next++) {
        const piped_tile tile = prefill_piped(p, next - 1, 0), later = prefill_piped(p, next, 0);
        if (next > 0) halves_complete(&p->k, tile, 1, latent);
        if (next > 0 && !latent) halves_complete(&p->v, tile, 1, true);
        halves_start(&p->k, later, next < count);
        if (!latent) halves_start(&p->v, later, next < count);
        ek_barrier();
        if (next > 0 && prefill_team_row(s) < real) {
            ek_f32x4 scores[s->tokens / MMA_COLUMNS];
            ek_u32x4 weights[s->tokens / MMA_DEPTH];
            row_logits logits[2];
            if (precise)
                prefill_score(p, tile.stage, 0, 1, scores);
            else
                prefill_score(p, tile.stage, 0, 0, scores);
            prefill_sort_scores(s, scores, logits);
            prefill_weigh(p, tile_list_at(&p->tiles, next - 1), logits);
            prefill_pack(s, logits, weights);
            prefill_mix(p, tile.stage, weights);
        }
        if (next == count) prefill_share_sizes(p);
        ek_barrier();
    }
    prefill_judge(p);
    for (uint32_t first = 0; first < (s->pass_rows < s->rows ? real : 1); first += s->pass_rows) {
        if (first > 0) ek_barrier();
        if (prefill_team_row(s) - first < s->pass_rows) prefill_unpack(p, first, floats);
        prefill_store(p, to, first, floats);
    }
}

/* ---- With wgmma, two warpgroups multiply, and two others load tiles in turn */

/* A stage is `full` once the lanes that load it have arrived, and `empty` once those that multiply have.
 * Teams that share scores meet in `pairs`. */
typedef struct {
    ek_mbarrier *full, *empty, *pairs;
} stage_barriers;

/* The teams that multiply. The second warpgroup rests if it has no real rows. */
static inline uint32_t prefill_busy_teams(const prefill_work *w) {
    return w->schedule->parts > 1 || prefill_real_rows(w) > PREFILL_MOST_ROWS / 2 ? PREFILL_TEAMS
                                                                                  : PREFILL_TEAMS / 2;
}

/* Waits until the stage of tile n is free. A wait for the phase before the first returns at once. */
static inline void prefill_await_stage(const prefill_schedule *s, stage_barriers barriers, uint32_t n) {
    const uint32_t stages = s->k.pipeline.stages;
    ek_mbarrier_wait(&barriers.empty[n % stages], ~(n / stages) & 1);
}

/* Each trip completes one of this warpgroup's tiles, and starts a later one. Packed rows start as soon as
 * their slot is free, and direct copies once their stage is. */
static inline void prefill_produce(prefill_state *p, stage_barriers barriers) {
    const prefill_schedule *s = p->work.schedule;
    const bool direct = prefill_copies_directly(&s->given), latent = s->given.latent;
    const uint32_t count = p->tiles.count, ahead = s->k.pipeline.ahead, groups = latent ? ahead : 2 * ahead;
    for (uint32_t next = ek_team_id() / s->k.pipeline.teams % 2; next < count + 2 * ahead; next += 2) {
        const uint32_t n = next - 2 * ahead, slot = next / 2 % ahead;
        const piped_tile tile = prefill_piped(p, n, slot), later = prefill_piped(p, next, slot);
        const bool completes = next >= 2 * ahead, starts = next < count;
        if (completes && !direct) prefill_await_stage(s, barriers, n);
        if (completes) halves_complete(&p->k, tile, groups, latent);
        if (!direct) halves_start(&p->k, later, starts);
        if (completes) {
            if (!latent) halves_complete(&p->v, tile, groups - direct, true);
            ek_fence_async_proxy();
            ek_mbarrier_arrive(&barriers.full[tile.stage]);
        }
        if (direct && starts) prefill_await_stage(s, barriers, next);
        if (direct) halves_start(&p->k, later, starts);
        if (!latent) halves_start(&p->v, later, starts);
    }
}

/* Two teams that have each found half of the scores' terms add them up. A team writes to the place from which
 * it has last read, so one barrier is enough. */
static inline void prefill_share_scores(const prefill_state *p, const stage_barriers *barriers, uint32_t n,
                                        ek_f32x4 *scores) {
    const prefill_schedule *s = p->work.schedule;
    const uint32_t vectors = s->tokens / MMA_COLUMNS, pairs = PREFILL_TEAMS / 2,
                   place = ek_team_id() ^ n % 2 * pairs;
    ek_f32x4 *places = (ek_f32x4 *)(p->k.shared + prefill_exchange_at(s)) + ek_lane();
    EK_UNROLL for (uint32_t j = 0; j < vectors; j++) {
        places[(place * vectors + j) * WARP] = scores[j];
    }
    ek_mbarrier_arrive(&barriers->pairs[ek_team_id() % pairs]);
    ek_mbarrier_wait(&barriers->pairs[ek_team_id() % pairs], n % 2);
    EK_UNROLL for (uint32_t j = 0; j < vectors; j++) {
        scores[j] += places[((place ^ pairs) * vectors + j) * WARP];
    }
}

/* Trip n scores tile n, and adds the values of the tile before it. Where either does not exist it repeats its
 * neighbour, to no effect: the first weights are 0, and the last scores are not used. */
static inline void prefill_consume(prefill_state *p, stage_barriers barriers, bool precise) {
    const prefill_schedule *s = p->work.schedule;
    const uint32_t stages = s->k.pipeline.stages, count = p->tiles.count, busy = prefill_busy_teams(&p->work);
    if (count == 0 || ek_team_id() >= busy) return;
    ek_u32x4 weights[s->tokens / MMA_DEPTH];
    EK_UNROLL for (uint32_t i = 0; i < s->tokens / MMA_DEPTH; i++) {
        weights[i] = (ek_u32x4){0};
    }
    for (uint32_t n = 0, stage = 0, before = 0, parity = 0; n <= count; n++) {
        ek_f32x4 scores[s->tokens / MMA_COLUMNS];
        row_logits logits[2];
        ek_mbarrier_wait(&barriers.full[stage], parity);
        /* Queries that are not held need the weights' registers. */
        if (!s->held) {
            prefill_mix(p, before, weights);
            halves_wait(true, p->sums, s->columns, 0);
        }
        prefill_score(p, stage, 0, 0, scores);
        if (precise) prefill_score(p, stage, 1, 1, scores);
        if (s->held) prefill_mix(p, before, weights);
        const queued_tile tile = tile_list_at(&p->tiles, n);
        halves_wait(true, scores, s->tokens, s->held);
        if (prefill_shares_scores(s)) prefill_share_scores(p, &barriers, n, scores);
        prefill_sort_scores(s, scores, logits);
        if (n < count) prefill_weigh(p, tile, logits);
        halves_wait(true, p->sums, s->columns, 0);
        if (n > 0) ek_mbarrier_arrive(&barriers.empty[before]);
        prefill_pack(s, logits, weights);
        before = stage;
        stage += n + 1 < count;
        parity ^= stage == stages;
        stage = stage == stages ? 0 : stage;
    }
}

static inline void prefill_run_in_roles(prefill_state *p, stage_barriers barriers, bool measured,
                                        const prefill_results *to, float *floats) {
    const prefill_schedule *s = p->work.schedule;
    EK_SHARED float exposures[PREFILL_TEAMS];
    const uint32_t few = s->k.direct && s->v.direct ? PREFILL_COPYING_REGISTERS : PREFILL_DECODING_REGISTERS;
    queries_await(s, p->k.decoder.floats.params, s->rows, floats);
    if (ek_team_id() < PREFILL_TEAMS) {
        ek_claim_registers(2 * PREFILL_EQUAL_REGISTERS - few);
        prefill_take_queries(p, 0, floats);
        const bool precise = prefill_begin(p, true, measured, exposures);
        prefill_clear(p);
        prefill_consume(p, barriers, precise);
        prefill_barrier(s);
        prefill_judge(p);
        prefill_unpack(p, 0, floats);
        prefill_barrier(s);
        ek_release_registers(PREFILL_EQUAL_REGISTERS);
    } else {
        ek_release_registers(few);
        prefill_begin(p, false, measured, exposures);
        prefill_produce(p, barriers);
        prefill_share_sizes(p);
        prefill_barrier(s);
        /* A claim spins, and would slow the other teams down. */
        prefill_barrier(s);
        ek_claim_registers(PREFILL_EQUAL_REGISTERS);
    }
    prefill_store(p, to, 0, floats);
}

/* ---- The kernel */

/* Writes which value each position holds, two to a word. */
static inline void prefill_list_order(const half_schedule *c, uint32_t *order) {
    for (uint32_t pair = ek_local_id(); pair < c->row.values / 2; pair += ek_local_size())
        order[pair] = halves_value(c, 2 * pair) | halves_value(c, 2 * pair + 1) << 16;
}

/* `group` counts the query heads of a KV head. `merged` has the results go to records, for attention_finish.
 */
EK_KERNEL attention_prefill(EK_CONST prefill_shape given, const float *q, const uint8_t *k,
                            EK_FOLDED const uint8_t *k_params, const uint8_t *v,
                            EK_FOLDED const uint8_t *v_params, const ek_f16 *mask, const float *sinks,
                            float *out, float *lse, ek_u32x4 *scratch, prefill_queries queries,
                            EK_FOLDED cache_layout k_cache, EK_FOLDED cache_layout v_cache,
                            EK_FOLDED page_layout pages, logit_rules rules, EK_SPEC(4) uint32_t group,
                            EK_SPEC(1) uint32_t measured, EK_SPEC(1) uint32_t masked,
                            EK_SPEC(0) uint32_t capped, EK_SPEC(0) uint32_t merged,
                            EK_SPEC(0) uint32_t has_sinks, EK_SPEC(0) uint32_t has_lse) {
    const prefill_schedule s = prefill_schedule_of(&given);
    ek_workgroup_of_teams(prefill_teams(&s), WARP);
    if (!prefill_may_round(&given)) measured = false;
    if (!capped) rules.logit_softcap = 0.0f;
    EK_SHARED uint8_t workspace[prefill_workspace_bytes(&s)];
    EK_SHARED float k_table[halves_table_floats(&s.k)], v_table[halves_table_floats(&s.v)];
    EK_SHARED float k_levels[lookup_levels_floats(&s.k.f16.how)],
        v_levels[lookup_levels_floats(&s.v.f16.how)];
    EK_SHARED uint32_t q_offsets[s.rows], k_order[s.k.row.values / 2], v_order[s.v.row.values / 2];
    EK_SHARED ek_f32x4 sizes[PREFILL_TEAMS];
    EK_SHARED ek_u32x4 visibility[s.rows];
    EK_SHARED float norms[s.rows];
    EK_SHARED ek_f32x2 softmaxes[s.rows];
    EK_SHARED uint32_t inexact[PREFILL_MOST_ROWS / 32];
    EK_SHARED ek_mbarrier full[s.k.pipeline.stages], empty[s.k.pipeline.stages], pairs[PREFILL_TEAMS / 2];

    ek_u32x4 held[2 * PREFILL_HELD_STEPS] = {{0}}, k_prefetched[halves_prefetched_chunks(&s.k)],
                      v_prefetched[halves_prefetched_chunks(&s.v)];
    ek_f32x4 sums[s.columns / MMA_COLUMNS];
    prefill_state p = {.work = prefill_work_of(&s, queries, group),
                       .rules = &rules,
                       .q = q,
                       .mask = mask,
                       .masked = masked,
                       .q_offsets = q_offsets,
                       .k_order = k_order,
                       .v_order = v_order,
                       .sums = sums,
                       .visibility = visibility,
                       .norms = norms,
                       .sizes = sizes,
                       .softmaxes = softmaxes,
                       .inexact = inexact};
    p.queries = (query_operands){.held = held, .kept = queries_kept_in(&p.work, scratch)};
    if (ek_local_id() < s.rows)
        q_offsets[ek_local_id()] = query_offset(&p.work.queries, prefill_row(&p.work, ek_local_id()));
    if (ek_local_id() < PREFILL_MOST_ROWS / 32) inexact[ek_local_id()] = 0;
    if (given.warpgroups && ek_local_id() < s.k.pipeline.stages) {
        ek_mbarrier_init(&full[ek_local_id()], s.k.pipeline.teams * WARP);
        ek_mbarrier_init(&empty[ek_local_id()], prefill_busy_teams(&p.work) * WARP);
    }
    if (prefill_shares_scores(&s) && ek_local_id() < PREFILL_TEAMS / 2)
        ek_mbarrier_init(&pairs[ek_local_id()], 2 * WARP);
    prefill_list_order(&s.k, k_order);
    prefill_list_order(&s.v, v_order);
    ek_barrier();
    follow_previous_launch();
    queries_fetch(&p.work, q, q_offsets, s.pass_rows, prefill_real_rows(&p.work), (float *)workspace);
    const uint32_t shift = section_shift(s.tokens, rules.n_tokens);
    rules_take_length(&rules, &pages);
    if (ek_local_id() < s.rows) prefill_describe_row(&p, ek_local_id());

    const void *k_own = cache_params(given.shape.k_format, k_params, k_cache.params_stride, p.work.kv_head);
    const void *v_own = cache_params(given.shape.v_format, v_params, v_cache.params_stride, p.work.kv_head);
    const uint32_t team = ek_team_id() % PREFILL_TEAMS;
    p.k = (half_loader){.schedule = &s.k,
                        .decoder = f16_decoder_begin(&s.k.row, &s.k.f16, k_own, k_levels, k_table),
                        .shared = workspace,
                        .staging_at = prefill_decoded_bytes(&s) + team * prefill_staging_pitch(&s, &s.k),
                        .prefetched = k_prefetched};
    p.v = (half_loader){.schedule = &s.v,
                        .decoder = f16_decoder_begin(&s.v.row, &s.v.f16, v_own, v_levels, v_table),
                        .shared = workspace,
                        .stages_at = prefill_key_bytes(&s),
                        .staging_at = prefill_values_staged_at(&s) + team * prefill_staging_pitch(&s, &s.v),
                        .prefetched = v_prefetched};
    decoder_store_levels(&p.k.decoder.floats);
    if (!given.latent) decoder_store_levels(&p.v.decoder.floats);
    p.tiles = tile_list_of(&p.work, &rules, (const uint32_t *)scratch, shift, measured, masked);
    const tile_shape k_shape = halves_team_shape(&s.k), v_shape = halves_team_shape(&s.v);
    p.k.source = tile_source_in_head(&k_shape, k, k_cache, &pages, p.work.kv_head, p.tiles.end);
    p.v.source = tile_source_in_head(&v_shape, v, v_cache, &pages, p.work.kv_head, p.tiles.end);
    halves_build_tables(&p.k);
    if (!given.latent) halves_build_tables(&p.v);
    ek_f32x4 *records =
        (ek_f32x4 *)scratch + (prefill_survey_vectors(&p.work) + prefill_all_query_vectors(&p.work));
    const prefill_results results = {sinks, out, lse, records, has_sinks, has_lse, merged};
    if (given.warpgroups)
        prefill_run_in_roles(&p, (stage_barriers){full, empty, pairs}, measured, &results,
                             (float *)workspace);
    else
        prefill_run_in_turn(&p, measured, &results, (float *)workspace);
}

#endif

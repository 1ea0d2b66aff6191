/* Prefill attention's first kernel looks at the mask and the keys once, so that the many workgroups of the
 * second need not. It cuts the tokens into at most PREFILL_SECTIONS *sections* of whole tiles, which keeps
 * its results from growing with the cache. A batch entry has a line of words, one for each section,
 *
 *     for each KV head: the largest 4-norm of a key, which bounds what rounding does to the logits;
 *     for each tile of query rows: whether those see the section, and whether the mask is anything but 0. */
#ifndef EK_KERNELS_ATTENTION_PREFILL_SURVEY_H
#define EK_KERNELS_ATTENTION_PREFILL_SURVEY_H

#include "kernels/attention/prefill/layout.h"

enum { SECTION_SEEN = 1, SECTION_BIASED = 2, SECTION_FLAGS = 4, SURVEY_LOADS = 4 };

/* The base-2 logarithm of the tiles in a section. */
static inline uint32_t section_shift(uint32_t tile_tokens, uint32_t n_tokens) {
    return log2_u32(power_of_two_at_least(ceil_div_u32(n_tokens, tile_tokens * PREFILL_SECTIONS)));
}

static inline uint32_t survey_word(uint32_t lines, uint32_t line, uint32_t section) {
    return (ek_group_id(2) * lines + line) * PREFILL_SECTIONS + section;
}

static inline float fourth_root(float x) {
    return rough_sqrt(rough_sqrt(x));
}

/* ---- The kernel */

/* The tokens and the query rows of the second kernel's tiles; and the length of a key, if keys are binary16.
 */
typedef struct {
    uint32_t tokens, rows, key_halves;
} survey_shape;

/* A team finds the flags of the tokens from `first` up to `end`, for the positions from `low` to `high`. */
static inline uint32_t survey_mask(const survey_shape *s, const logit_rules *rules, const ek_f16 *mask,
                                   uint32_t low, uint32_t high, uint32_t first, uint32_t end) {
    const uint32_t across = s->tokens / MASK_VECTOR, down = WARP / across;
    uint32_t seen = 0, biased = 0;
    for (uint32_t token = first + ek_lane() % across * MASK_VECTOR; token < end; token += s->tokens) {
        for (uint32_t position = low + ek_lane() / across; position <= high;
             position += SURVEY_LOADS * down) {
            ek_u32x4 entries[SURVEY_LOADS];
            EK_UNROLL for (uint32_t i = 0; i < SURVEY_LOADS; i++) {
                entries[i] = mask_entries(mask_row(rules, mask, min_u32(position + i * down, high)), token,
                                          MASK_VECTOR, end);
            }
            EK_UNROLL for (uint32_t i = 0; i < SURVEY_LOADS; i++) {
                mask_classify(entries[i], &seen, &biased);
            }
        }
    }
    return ek_team_any(seen != 0) * SECTION_SEEN + ek_team_any(biased != 0) * SECTION_BIASED;
}

/* The largest sum of a key's fourth powers, among this team's share of the tokens from `first` up to `end`.
 * Eight lanes take a key. Keys that are not aligned count as large. */
static inline float survey_keys(const survey_shape *s, const uint8_t *k, const cache_layout *cache,
                                uint32_t first, uint32_t end) {
    enum { TEAM_KEYS = WARP / LINE_CHUNKS };
    if (ek_misalignment(k + cache_first_row(cache)) != 0 || cache->row_stride % CHUNK != 0) return FLT_MAX;
    float largest = 0.0f;
    for (uint32_t token = first + ek_team_id() * 2 * TEAM_KEYS; token < end;
         token += 2 * PREFILL_TEAMS * TEAM_KEYS) {
        float sums[2] = {0};
        EK_UNROLL for (uint32_t i = 0; i < 2 * ceil_div_u32(s->key_halves, LINE_HALVES); i++) {
            const uint32_t chunk = i / 2 * LINE_CHUNKS + ek_lane() % LINE_CHUNKS;
            const uint8_t *key =
                cache_row(k, cache, &(row_pages){0},
                          min_u32(token + i % 2 * TEAM_KEYS + ek_lane() / LINE_CHUNKS, end - 1));
            const ek_u32x4 pairs =
                chunk < s->key_halves / CHUNK_HALVES ? ((const ek_u32x4 *)key)[chunk] : (ek_u32x4){0};
            EK_UNROLL for (uint32_t half = 0; half < CHUNK_HALVES; half++) {
                const float value = ek_native_widen_half(pairs[half / 2] >> half % 2 * 16),
                            square = value * value;
                sums[i % 2] += square * square;
            }
        }
        sum_across_lanes(sums, 2, 1, LINE_CHUNKS);
        largest = fmaxf(largest, isfinite(sums[0]) ? sums[0] : FLT_MAX);
    }
    return ek_team_max_f32(largest);
}

/* Axis 0 of the grid is the section. Axis 1 counts the KV heads, if the keys are `measured`, and then the
 * tiles of query rows, a team for each, if there is a mask. */
EK_KERNEL attention_survey(EK_CONST survey_shape s, const uint8_t *k, const ek_f16 *mask, uint32_t *survey,
                           cache_layout k_cache, logit_rules rules, uint32_t n_kv_heads, uint32_t n_rows,
                           uint32_t group, EK_SPEC(1) uint32_t measured, EK_SPEC(1) uint32_t masked) {
    ek_workgroup_of_teams(PREFILL_TEAMS, WARP);
    const uint32_t section = ek_group_id(0), tokens = s.tokens << section_shift(s.tokens, rules.n_tokens),
                   first = min_u32(section * tokens, rules.n_tokens),
                   end = min_u32(first + tokens, rules.n_tokens);
    const uint32_t row_tiles = ceil_div_u32(n_rows, s.rows), lines = n_kv_heads + row_tiles,
                   heads = measured ? n_kv_heads : 0;
    follow_previous_launch();
    if (s.key_halves && ek_group_id(1) < heads) {
        EK_SHARED float sizes[PREFILL_TEAMS];
        const float size = survey_keys(&s, k, &k_cache, first, end);
        if (ek_lane() == 0) sizes[ek_team_id()] = size;
        ek_barrier();
        if (ek_local_id() == 0)
            survey[survey_word(lines, ek_group_id(1), section)] =
                ek_f32_to_bits(fourth_root(largest_of(sizes, PREFILL_TEAMS)));
        return;
    }
    const uint32_t row_tile = (ek_group_id(1) - heads) * PREFILL_TEAMS + ek_team_id();
    if (!masked || row_tile >= row_tiles) return;
    const uint32_t flags = survey_mask(&s, &rules, mask, row_tile * s.rows / group,
                                       (min_u32((row_tile + 1) * s.rows, n_rows) - 1) / group, first, end);
    if (ek_lane() == 0) survey[survey_word(lines, n_kv_heads + row_tile, section)] = flags;
}

/* ---- Using its results */

/* The tiles that a workgroup attends to: its split's share of those that some of its rows see. */
typedef struct {
    const uint32_t *sections; /* in shared memory: SECTION_FLAGS * the number of each, plus its flags */
    uint32_t shift, first, count;
    uint32_t end;            /* no row sees a token from here on */
    uint32_t unmasked_tiles; /* the causal rule hides nothing in the tiles below this */
    float key_size;          /* the largest 4-norm of a key, if the keys were measured */
} tile_list;

/* Tile n of the list. If there is none, the result is of no use. */
static inline queued_tile tile_list_at(const tile_list *list, uint32_t n) {
    const uint32_t place = n < list->count ? list->first + n : 0,
                   entry = list->sections[place >> list->shift];
    const uint32_t index =
        (entry / SECTION_FLAGS << list->shift) + (place - (place >> list->shift << list->shift));
    return (queued_tile){index, !(entry & SECTION_BIASED) && index < list->unmasked_tiles};
}

/* All lanes call this together. `shift` is the section_shift that the survey had. */
static inline tile_list tile_list_of(const prefill_work *w, const logit_rules *rules, const uint32_t *survey,
                                     uint32_t shift, bool measured, bool masked) {
    const prefill_schedule *s = w->schedule;
    const uint32_t teams = prefill_teams(s), rounds = PREFILL_SECTIONS / (teams * WARP);
    EK_SHARED uint32_t sections[PREFILL_SECTIONS], counts[PREFILL_SECTIONS / WARP];
    EK_SHARED float sizes[teams];
    tile_list list = {.sections = sections,
                      .shift = shift,
                      .end = tokens_before(rules, prefill_row(w, s->rows - 1).position),
                      .unmasked_tiles = tokens_before(rules, prefill_row(w, 0).position) / s->tokens};
    const uint32_t n_tiles = ceil_div_u32(list.end, s->tokens), n_kv_heads = ek_group_count(1),
                   lines = n_kv_heads + ceil_div_u32(w->queries.rows, s->rows);
    uint32_t flags[rounds], before[rounds];
    EK_UNROLL for (uint32_t round = 0; round < rounds; round++) {
        const uint32_t section = round * ek_local_size() + ek_local_id();
        const bool exists = section << list.shift < n_tiles;
        flags[round] = !exists  ? 0
                       : masked ? survey[survey_word(lines, n_kv_heads + w->row_tile, section)]
                                : SECTION_SEEN;
        const float size =
            exists && measured ? ek_bits_to_f32(survey[survey_word(lines, w->kv_head, section)]) : 0.0f;
        list.key_size = fmaxf(list.key_size, flags[round] & SECTION_SEEN ? size : 0.0f);
        const uint32_t seen = ek_team_ballot(flags[round] & SECTION_SEEN);
        before[round] = ek_count_ones(seen & low_mask(ek_lane()));
        if (ek_lane() == 0) counts[round * teams + ek_team_id()] = ek_count_ones(seen);
    }
    list.key_size = ek_team_max_f32(list.key_size);
    if (ek_lane() == 0) sizes[ek_team_id()] = list.key_size;
    ek_barrier();

    uint32_t listed = 0;
    EK_UNROLL for (uint32_t i = 0; i < rounds * teams; i++) {
        before[i / teams] += i % teams == ek_team_id() ? listed : 0;
        listed += counts[i];
    }
    EK_UNROLL for (uint32_t round = 0; round < rounds; round++) {
        if (flags[round] & SECTION_SEEN)
            sections[before[round]] =
                SECTION_FLAGS * (round * ek_local_size() + ek_local_id()) + flags[round];
    }
    if (listed == 0 && ek_local_id() == 0) sections[0] = 0;
    list.key_size = largest_of(sizes, teams);
    ek_barrier();

    /* The last section may be short. */
    const uint32_t reach = listed ? (sections[listed - 1] / SECTION_FLAGS + 1) << list.shift : 0;
    const uint32_t tiles = (listed << list.shift) - (reach - min_u32(reach, n_tiles)),
                   share = ceil_div_u32(tiles, w->queries.splits);
    list.first = min_u32(w->split * share, tiles);
    list.count = min_u32(share, tiles - list.first);
    list.unmasked_tiles = pinned(list.unmasked_tiles);
    return list;
}

#endif

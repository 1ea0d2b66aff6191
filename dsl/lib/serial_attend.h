/* On a CPU: attention's main kernel. It leaves the same records as the one for GPUs.
 *
 * Each tile of tokens is first cut down to those that some row sees, so the bytes of the others are never
 * read. Then come its scores, its softmax weights, and a pass over its values for each few columns. Vectors
 * of logits hold a pair of tokens, so whatever belongs to a row is in them twice. */
#ifndef EK_LIB_SERIAL_ATTEND_H
#define EK_LIB_SERIAL_ATTEND_H

#include "lib/masking.h"
#include "lib/report.h"
#include "lib/serial_keys.h"

enum { SERIAL_TILE_PAIRS = SERIAL_TILE / SERIAL_PAIR };

/* 2^x for x up to 0, to 22 bits. It is 0 below 2^-126 or so. */
static inline ek_f32x8 wide_exp2(ek_f32x8 x) {
    static const float taylor[] = {
        1.54035304e-4f, 1.33335581e-3f, 9.61812911e-3f, 5.55041087e-2f, 0.240226507f, LN_2, 1.0f};
    const float rounder = 0x1.8p23f + 127.0f; /* leaves a biased exponent in the low bits of a sum */
    x = ek_larger(splat_f32x8(-127.0f), x);
    const ek_f32x8 whole = x + rounder, fraction = x - (whole - rounder);
    ek_f32x8 power = splat_f32x8(taylor[0]);
    EK_UNROLL for (uint32_t i = 1; i < sizeof taylor / sizeof *taylor; i++) {
        power = ek_multiply_add(power, fraction, splat_f32x8(taylor[i]));
    }
    return power * (ek_f32x8)((ek_u32x8)whole << 23);
}

static inline ek_f32x8 other_half(ek_f32x8 x) {
    return ek_permute(x, (ek_u32x8){4, 5, 6, 7, 0, 1, 2, 3});
}

/* ---- What the rows see */

typedef struct {
    bool masked;
    const ek_f16 *masks[QUERY_SET];
    uint32_t ends[QUERY_SET]; /* in ascending order */
    ek_f32x8 slopes;
} serial_sight;

static inline serial_sight serial_sight_of(const logit_rules *rules, const ek_f16 *mask, bool masked,
                                           const query_layout *queries) {
    serial_sight sight = {.masked = masked};
    EK_UNROLL for (uint32_t i = 0; i < QUERY_SET; i++) {
        const query_row row = query_row_at(queries, QUERY_SET, i);
        sight.masks[i] = mask_row(rules, mask, row.position);
        sight.ends[i] = tokens_before(rules, row.position);
        sight.slopes[i] = sight.slopes[QUERY_SET + i] = mask_slope(rules, row.head, query_heads(queries));
    }
    return sight;
}

/* The tokens of a tile that some row sees. A last one without a partner is repeated, hidden from all. */
typedef struct {
    uint32_t count;
    uint32_t *tokens;
    uint16_t *entries; /* of the mask, with the causal rule applied: [token][row] */
    ek_f32x8 *weights; /* for each pair: first products, then logits */
    bool partly_seen;  /* some token is hidden from some of the rows */
} serial_tile;

static inline void serial_list_tokens(serial_tile *tile, const serial_sight *sight, uint32_t first,
                                      uint32_t end) {
    tile->count = 0;
    if (!sight->masked && end <= sight->ends[0]) {
        for (; first + tile->count < end; tile->count++) {
            tile->tokens[tile->count] = first + tile->count;
            ((ek_u32x2 *)tile->entries)[tile->count] = (ek_u32x2){0};
        }
    } else {
        for (uint32_t token = first; token < end; token++) {
            uint32_t shown = 0;
            bool hidden = false;
            EK_UNROLL for (uint32_t row = 0; row < QUERY_SET; row++) {
                const uint32_t given = sight->masked ? sight->masks[row][token].bits : 0;
                const uint32_t entry = token < sight->ends[row] ? given : MASK_HIDDEN;
                tile->entries[QUERY_SET * tile->count + row] = (uint16_t)entry;
                shown |= entry ^ MASK_HIDDEN;
                hidden |= entry == MASK_HIDDEN;
            }
            tile->tokens[tile->count] = token;
            tile->count += shown != 0;
            tile->partly_seen |= hidden & (shown != 0);
        }
    }
    if (tile->count % SERIAL_PAIR == 0) return;
    tile->tokens[tile->count] = tile->tokens[tile->count - 1];
    ((ek_u32x2 *)tile->entries)[tile->count] = (ek_u32x2){0} + MASK_HIDDEN * 0x10001u;
}

/* ---- The online softmax */

typedef struct {
    ek_f32x8 reference, total; /* a row's total is the sum of its two elements */
} serial_softmax;

/* Turns the tile's products into weights, and gives the factor for what has been summed so far. */
static inline ek_f32x8 serial_weigh(const serial_tile *tile, const serial_sight *sight,
                                    const logit_rules *rules, serial_softmax *softmax) {
    const uint32_t pairs = ceil_div_u32(tile->count, SERIAL_PAIR);
    float *products = (float *)tile->weights;
    for (uint32_t i = 0; i < (rules->logit_softcap != 0.0f ? WIDE * pairs : 0); i++)
        products[i] = capped_logit(rules, products[i]);
    ek_f32x8 largest = softmax->reference, total = {0};
    for (uint32_t pair = 0; pair < pairs; pair++) {
        const ek_u32x4 entries = ((const ek_u32x4 *)tile->entries)[pair];
        const ek_f32x8 biased = ek_multiply_add(ek_widen_halves(entries), sight->slopes, tile->weights[pair]);
        /* A hidden token's product may be NaN. */
        const ek_u32x8 hidden = (ek_widen_shorts(entries) ^ MASK_HIDDEN) - 1;
        const ek_f32x8 logits = ek_blend(hidden, splat_f32x8(HIDDEN_LOGIT), biased);
        tile->weights[pair] = logits;
        largest = ek_larger(logits, largest);
    }
    largest = ek_larger(largest, other_half(largest));
    for (uint32_t pair = 0; pair < pairs; pair++) {
        const ek_f32x8 weights = wide_exp2(tile->weights[pair] - largest);
        tile->weights[pair] = weights;
        total += weights;
    }
    const ek_f32x8 kept = wide_exp2(softmax->reference - largest);
    *softmax = (serial_softmax){largest, ek_multiply_add(softmax->total, kept, total)};
    return kept;
}

/* ---- Values. `sums` is [row][vector], arranged. */

/* Adds as many of a run's vectors, from `first` on, as the registers have sums for. Where a token is
 * `partly_seen`, its values may be NaN for a row whose weight is 0. */
static inline void serial_mix_columns(const serial_decoder *values, const uint8_t *v,
                                      const cache_layout *cache, const serial_tile *tile, uint32_t run,
                                      uint32_t first, bool partly_seen, ek_f32x8 kept, ek_f32x8 *sums) {
    const serial_format *f = values->format;
    const uint32_t columns = min_u32(f->vectors, WIDE / QUERY_SET);
    ek_f32x8 mixed[WIDE] = {{0}};
    for (uint32_t i = 0; i < tile->count; i++) {
        const run_place at = {v + (cache_first_row(cache) + tile->tokens[i] * cache->row_stride), run};
        ek_f32x8 decoded[WIDE / QUERY_SET];
        EK_UNROLL for (uint32_t column = 0; column < columns; column++) {
            decoded[column] = serial_values(values, at, first + column);
        }
        EK_UNROLL for (uint32_t k = 0; k < QUERY_SET * columns; k++) {
            const float weight = ((const float *)tile->weights)[QUERY_SET * i + k / columns];
            const ek_f32x8 added = ek_multiply_add(decoded[k % columns], splat_f32x8(weight), mixed[k]);
            mixed[k] = partly_seen ? ek_blend((ek_u32x8)splat_f32x8(weight) - 1, mixed[k], added) : added;
        }
    }
    EK_UNROLL for (uint32_t k = 0; k < QUERY_SET * columns; k++) {
        ek_f32x8 *sum = &sums[k / columns * serial_row_vectors(f) + run * f->vectors + first + k % columns];
        *sum = ek_multiply_add(*sum, splat_f32x8(kept[k / columns]), mixed[k]);
    }
}

static inline void serial_mix(const serial_decoder *values, const uint8_t *v, const cache_layout *cache,
                              const serial_tile *tile, ek_f32x8 kept, ek_f32x8 *sums) {
    for (uint32_t run = 0; run < values->format->row.count; run++) {
        EK_UNROLL for (uint32_t first = 0; first < values->format->vectors; first += WIDE / QUERY_SET) {
            if (tile->partly_seen)
                serial_mix_columns(values, v, cache, tile, run, first, true, kept, sums);
            else
                serial_mix_columns(values, v, cache, tile, run, first, false, kept, sums);
        }
    }
}

static inline void serial_leave_records(const serial_format *f, const ek_f32x8 *sums,
                                        const serial_softmax *softmax, const query_layout *queries,
                                        ek_f32x4 *partials) {
    const ek_f32x8 references = softmax->reference, totals = softmax->total + other_half(softmax->total);
    const uint32_t values = f->row.values;
    for (uint32_t i = 0; i < QUERY_SET; i++) {
        const query_row row = query_row_at(queries, QUERY_SET, i);
        if (!row.real) break;
        ek_f32x4 *record =
            partials + (row.index * queries->splits + query_split(queries)) * record_vectors(values);
        const float *sum = (const float *)(sums + i * serial_row_vectors(f));
        for (uint32_t k = 0; k < round_up_u32(values, 4); k++)
            ((float *)record)[serial_value_at(f, k)] = sum[k];
        record_set_tail(record, values, references[i], totals[i]);
    }
}

EK_KERNEL attention_serial(EK_CONST const ek_format *k_format, EK_CONST const ek_format *v_format,
                           EK_CONST uint32_t k_head_dim, EK_CONST uint32_t v_head_dim,
                           EK_CONST ek_basis q_basis, const float *q, const uint8_t *k,
                           const uint8_t *k_params, const uint8_t *v, const uint8_t *v_params,
                           const ek_f16 *mask, ek_f32x4 *partials, query_layout queries, cache_layout k_cache,
                           cache_layout v_cache, logit_rules rules, bool masked) {
    const serial_format kf = serial_format_of(k_format, k_head_dim),
                        vf = serial_format_of(v_format, v_head_dim);
    report_serial("keys", &kf);
    report_serial("values", &vf);
    ek_f32x8 k_weights[serial_weights_room(&kf)], arranged[QUERY_SET * serial_row_vectors(&kf)];
    ek_f32x8 v_weights[serial_weights_room(&vf)], sums[QUERY_SET * serial_row_vectors(&vf)];
    const serial_decoder keys =
        serial_decoder_of(&kf, cache_params(k_format, k_params, k_cache.params_stride, ek_group_id(1)),
                          kf.row.values, k_weights);
    const serial_decoder values =
        serial_decoder_of(&vf, cache_params(v_format, v_params, v_cache.params_stride, ek_group_id(1)),
                          vf.row.values, v_weights);
    serial_take_queries(&keys, k_head_dim, q_basis, q, &queries, query_factor(&rules), arranged);
    for (uint32_t i = 0; i < QUERY_SET * serial_row_vectors(&vf); i++)
        sums[i] = (ek_f32x8){0};

    const serial_sight sight = serial_sight_of(&rules, mask, masked, &queries);
    const token_range mine = serial_split(&queries, sight.ends[QUERY_SET - 1]);
    serial_softmax softmax = {splat_f32x8(NO_LOGIT), {0}};
    for (uint32_t first = mine.first; first < mine.end; first += SERIAL_TILE) {
        uint32_t tokens[SERIAL_TILE];
        ek_u32x4 entries[SERIAL_TILE_PAIRS];
        ek_f32x8 weights[SERIAL_TILE_PAIRS];
        serial_tile tile = {0, tokens, (uint16_t *)entries, weights, false};
        serial_list_tokens(&tile, &sight, first, min_u32(first + SERIAL_TILE, mine.end));
        if (tile.count == 0) continue;
        for (uint32_t i = 0; i < tile.count; i += SERIAL_PAIR) {
            serial_prefetch_row(&vf, v + (cache_first_row(&v_cache) + tokens[i] * v_cache.row_stride));
            serial_prefetch_row(&vf, v + (cache_first_row(&v_cache) + tokens[i + 1] * v_cache.row_stride));
            weights[i / SERIAL_PAIR] =
                serial_score_pair(&keys, arranged, k, &k_cache, tokens[i], tokens[i + 1]);
        }
        serial_mix(&values, v, &v_cache, &tile, serial_weigh(&tile, &sight, &rules, &softmax), sums);
    }
    serial_leave_records(&vf, sums, &softmax, &queries, partials);
}

#endif

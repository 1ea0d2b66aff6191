/* On a CPU: a set of query rows against a cache's keys, and score's kernel.
 *
 * A workgroup is one lane. It takes one set, whatever `tile_rows` is, since that fills the registers, and a
 * split of consecutive tokens. A wide vector holds the scores of a *pair* of tokens, [token][row]. */
#ifndef EK_LIB_SERIAL_KEYS_H
#define EK_LIB_SERIAL_KEYS_H

#include "lib/queries.h"
#include "lib/serial_decode.h"

enum {
    SERIAL_LEAD = 16, /* tokens by which prefetching leads the keys */
    SERIAL_PAIR = WIDE / QUERY_SET,
    SERIAL_TILE = 64, /* tokens; a split is whole tiles */
};

typedef struct {
    uint32_t first, end;
} token_range;

/* This workgroup's share of the tokens below `end`. */
static inline token_range serial_split(const query_layout *queries, uint32_t end) {
    const uint32_t length = round_up_u32(ceil_div_u32(end, queries->splits), SERIAL_TILE);
    const uint32_t first = query_split(queries) * length;
    return (token_range){first, min_u32(first + length, end)};
}

/* Fills QUERY_SET rows of serial_row_vectors. */
static inline void serial_take_queries(const serial_decoder *keys, uint32_t head_dim, ek_basis basis,
                                       const float *q, const query_layout *queries, float factor,
                                       ek_f32x8 *arranged) {
    const serial_format *f = keys->format;
    const ek_format *format = f->row.format;
    const uint32_t natural = basis == EK_NATURAL ? head_dim : basis_span(format),
                   vectors = serial_row_vectors(f);
    EK_SHARED float query[round_up_u32(max_u32(f->row.values, basis_room(format, natural)), 4)],
        spare[basis_spare_room(format, natural)];
    for (uint32_t row = 0; row < QUERY_SET; row++) {
        const float *given = query_values(q, queries, query_row_at(queries, QUERY_SET, row));
        for (uint32_t i = 0; i < basis_length(format, basis, head_dim); i++)
            query[i] = given[i];
        if (basis == EK_NATURAL) basis_to_stored(format, keys->params, query, spare, head_dim);
        serial_arrange(f, query, f->row.values, factor, arranged + row * vectors, vectors);
    }
}

static inline void serial_prefetch_row(const serial_format *f, const uint8_t *row) {
    EK_UNROLL for (uint32_t at = 0; at < f->row.bytes; at += SERIAL_LINE) {
        ek_prefetch(row + at);
    }
    ek_prefetch(row + (f->row.bytes - 1));
}

static inline ek_f32x8 serial_score_pair(const serial_decoder *keys, const ek_f32x8 *arranged,
                                         const uint8_t *k, const cache_layout *cache, uint32_t token,
                                         uint32_t other) {
    const serial_format *f = keys->format;
    const uint8_t *rows[SERIAL_PAIR];
    EK_UNROLL for (uint32_t i = 0; i < SERIAL_PAIR; i++) {
        rows[i] = k + (cache_first_row(cache) + (i ? other : token) * cache->row_stride);
        serial_prefetch_row(f, rows[i] + SERIAL_LEAD * cache->row_stride);
    }
    ek_f32x8 sums[WIDE] = {{0}};
    for (uint32_t run = 0; run < f->row.count; run++) {
        EK_UNROLL for (uint32_t i = 0; i < f->vectors * SERIAL_PAIR; i++) {
            const uint32_t vector = i / SERIAL_PAIR, which = i % SERIAL_PAIR;
            const ek_f32x8 values = serial_values(keys, (run_place){rows[which], run}, vector);
            EK_UNROLL for (uint32_t row = 0; row < QUERY_SET; row++) {
                ek_f32x8 *sum = &sums[which * QUERY_SET + row];
                *sum = ek_multiply_add(
                    values, arranged[row * serial_row_vectors(f) + run * f->vectors + vector], *sum);
            }
        }
    }
    return totals_of(sums);
}

EK_KERNEL score_serial(EK_CONST const ek_format *format, EK_CONST uint32_t head_dim,
                       EK_CONST ek_basis q_basis, const float *q, const uint8_t *k, const uint8_t *k_params,
                       float *scores, query_layout queries, cache_layout cache, uint32_t n_tokens) {
    const serial_format f = serial_format_of(format, head_dim);
    ek_f32x8 weights[serial_weights_room(&f)], arranged[QUERY_SET * serial_row_vectors(&f)];
    const serial_decoder keys = serial_decoder_of(
        &f, cache_params(format, k_params, cache.params_stride, ek_group_id(1)), f.row.values, weights);
    serial_take_queries(&keys, head_dim, q_basis, q, &queries, 1.0f, arranged);
    /* Rows and tokens past the last repeat it, and store the same score again. */
    float *rows[QUERY_SET];
    EK_UNROLL for (uint32_t row = 0; row < QUERY_SET; row++) {
        rows[row] = scores + query_row_at(&queries, QUERY_SET, row).index * n_tokens;
    }
    const token_range mine = serial_split(&queries, n_tokens);
    for (uint32_t token = mine.first; token < mine.end; token += SERIAL_PAIR) {
        const uint32_t other = min_u32(token + 1, mine.end - 1);
        const ek_f32x8 found = serial_score_pair(&keys, arranged, k, &cache, token, other);
        EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
            rows[i % QUERY_SET][i < QUERY_SET ? token : other] = found[i];
        }
    }
}

/* ---- In plans */

static inline work_split plan_serial_split(const cache_counts *n) {
    const ek_int most = plan_most_splits(n, QUERY_SET, SERIAL_GROUPS_PER_THREAD);
    return (work_split){.rows = QUERY_SET,
                        .count = max_int(1, min_int(most, ceil_div(n->n_tokens, SERIAL_TILE))),
                        .most = most,
                        .kv_heads = 1};
}

#endif

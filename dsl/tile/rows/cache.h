/* The rows of a KV cache: [batch entry][KV head][token], or [page][KV head][token], with any strides. */
#ifndef EK_TILE_ROWS_CACHE_H
#define EK_TILE_ROWS_CACHE_H

#include "tile/rows/pages.h"
#include "tile/transform/basis.h"

enum { CACHE_MAX_TOKENS = 1 << 30, CACHE_MAX_HEAD_DIM = 1024 };

/* Strides and the extent are in bytes. */
typedef struct {
    uint32_t row_stride, head_stride, batch_stride, params_stride, extent;
} cache_layout;

/* The offset of a KV head's first token. Axis 2 of the grid is the batch entry. */
static inline uint32_t cache_head_offset(const cache_layout *cache, uint32_t kv_head) {
    return kv_head * cache->head_stride + ek_group_id(2) * cache->batch_stride;
}

/* The same, where axis 1 is the KV head. */
static inline uint32_t cache_first_row(const cache_layout *cache) {
    return cache_head_offset(cache, ek_group_id(1));
}

/* The pages of this workgroup's batch entry. A paged cache comes with the stride of its pages as its batch
 * stride, which this clears. */
static inline row_pages cache_take_pages(cache_layout *cache, const page_layout *layout, uint32_t alignment) {
    const row_pages pages = pages_of(layout, ek_group_id(2), cache->batch_stride & ~(alignment - 1));
    if (pages.tokens) cache->batch_stride = 0;
    return pages;
}

static inline const uint8_t *cache_row(const uint8_t *rows, const cache_layout *cache, const row_pages *pages,
                                       uint32_t token) {
    return rows + (cache_first_row(cache) + paged_offset(pages, token, cache->row_stride));
}

static inline const void *cache_params(const ek_format *format, const uint8_t *params, uint32_t stride,
                                       uint32_t kv_head) {
    return params + kv_head * stride / params_alignment(format) * params_alignment(format);
}

static inline uint32_t cache_row_bytes(const ek_format *format, uint32_t head_dim) {
    return head_dim / format->values * format->bytes;
}

/* ---- In plans */

typedef struct {
    ek_int n_batch, n_positions, n_heads, n_kv_heads, n_tokens;
} cache_counts;

static inline cache_counts plan_counts(ek_int n_batch, ek_int n_positions, ek_int n_heads, ek_int n_kv_heads,
                                       ek_int n_tokens) {
    const cache_counts n = {ek_or_default(n_batch, 1), ek_or_default(n_positions, 1), n_heads, n_kv_heads,
                            n_tokens};
    ek_require(n.n_batch >= 0, "n_batch is {}; it must be at least 0", n.n_batch);
    ek_require(n.n_positions >= 0, "n_positions is {}; it must be at least 0", n.n_positions);
    REQUIRE_AT_LEAST(n_heads, 1);
    REQUIRE_AT_LEAST(n_kv_heads, 1);
    ek_require(n_heads % n_kv_heads == 0, "n_heads is {}; it must be a multiple of n_kv_heads, {}", n_heads,
               n_kv_heads);
    ek_require(n_tokens >= 0 && n_tokens <= CACHE_MAX_TOKENS, "n_tokens is {}; it must be from 0 to {}",
               n_tokens, CACHE_MAX_TOKENS);
    return n;
}

static inline void plan_head_dim(const ek_format *format, uint32_t head_dim, ek_basis basis) {
    const uint32_t unit = basis == EK_NATURAL ? basis_span(format) : format->values;
    ek_require(head_dim >= 1 && head_dim <= CACHE_MAX_HEAD_DIM,
               "the head size is {}; it must be from 1 to {}", head_dim, CACHE_MAX_HEAD_DIM);
    ek_require(head_dim % unit == 0, "the head size is {}; for {} it must be a multiple of {}", head_dim,
               format->name, unit);
}

/* Checks a cache's arguments and declares its buffers. `name` is the prefix of their names, for messages.
 * If it is `paged`, then `n` counts pages as its batch and a page's tokens as its tokens. */
static inline cache_layout plan_cache(const char *name, const ek_format *format, uint32_t head_dim,
                                      const cache_counts *n, const uint8_t *rows, const uint8_t *params,
                                      ek_int row_stride, ek_int head_stride, ek_int batch_stride,
                                      ek_int params_stride, bool paged) {
    const ek_int row_bytes = cache_row_bytes(format, head_dim), unit = format->alignment;
    row_stride = plan_stride(name, "row", ek_or_default(row_stride, row_bytes), unit);
    head_stride = plan_stride(name, "head", ek_or_default(head_stride, n->n_tokens * row_stride), unit);
    batch_stride = plan_stride(
        name, paged ? "page" : "batch",
        ek_or_default(batch_stride, max_int(n->n_kv_heads * head_stride, n->n_tokens * row_stride)), unit);
    params_stride = plan_stride(name, "params", ek_or_default(params_stride, 0), params_alignment(format));
    const ek_int head_bytes = strided_extent(n->n_tokens, row_stride, row_bytes);
    const ek_int extent =
        strided_extent(n->n_batch, batch_stride, strided_extent(n->n_kv_heads, head_stride, head_bytes));
    ek_alignment(rows, format->alignment);
    ek_extent(rows, extent);
    plan_params(format, params, n->n_kv_heads, params_stride);
    return (cache_layout){
        kernel_stride(n->n_tokens, row_stride), kernel_stride(extent ? n->n_kv_heads : 0, head_stride),
        kernel_stride(extent ? n->n_batch : 0, batch_stride),
        paged && !format->params_bytes ? 0 : kernel_stride(n->n_kv_heads, params_stride), (uint32_t)extent};
}

#endif

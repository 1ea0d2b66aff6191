/* Paged rows, as vLLM keeps its KV cache: a pool of pages of so many tokens, and for each sequence a length
 * and a list of its pages. Kernels take these as EK_FOLDED parameters, so an instance without pages pays
 * nothing. */
#ifndef EK_TILE_ROWS_PAGES_H
#define EK_TILE_ROWS_PAGES_H

#include "tile/plan.h"
#include "tile/rows/strided.h"

typedef struct {
    const int32_t *page_table, *lengths;
    uint32_t page_tokens; /* known at generation, and 0 if there are no pages */
    uint32_t page_table_stride, last_page;
} page_layout;

/* The pages of a sequence, which lie `stride` bytes apart in their pool. */
static inline row_pages pages_of(const page_layout *layout, uint32_t sequence, uint32_t stride) {
    if (!layout->page_tokens) return (row_pages){0};
    return (row_pages){layout->page_table + sequence * layout->page_table_stride, layout->page_tokens, stride,
                       layout->last_page};
}

/* A sequence's length, brought within 0 and `most`. */
static inline uint32_t pages_length(const page_layout *layout, uint32_t sequence, uint32_t most) {
    const int32_t length = layout->lengths[sequence];
    return length < 0 ? 0 : min_u32((uint32_t)length, most);
}

/* The longest tile, up to `tokens`, a power of two, that never crosses a page. */
static inline uint32_t tile_within_page(uint32_t page_tokens, uint32_t tokens) {
    return greatest_common_divisor(tokens, page_tokens);
}

/* ---- In plans */

/* Checks the arguments and declares the buffers, for `n_batch` sequences of up to `n_tokens`. An instance
 * without pages refuses them. */
static inline page_layout plan_pages(uint32_t page_tokens, const int32_t *page_table, const int32_t *lengths,
                                     ek_int n_pages, ek_int page_table_stride, ek_int n_batch,
                                     ek_int n_tokens) {
    if (!page_tokens) {
        ek_require(!ek_given(page_table) && !ek_given(lengths) && !ek_given(n_pages) &&
                       !ek_given(page_table_stride),
                   "pages and lengths need an instance with the constant page_tokens");
        return (page_layout){0};
    }
    REQUIRE_AT_LEAST(n_pages, 1);
    const ek_int list_bytes = 4 * ceil_div(n_tokens, page_tokens);
    page_table_stride = ek_or_default(page_table_stride, list_bytes);
    REQUIRE_MULTIPLE(page_table_stride, 4);
    ek_extent(page_table, strided_extent(n_batch, page_table_stride, list_bytes));
    return (page_layout){page_table, lengths, page_tokens, kernel_stride(n_batch, page_table_stride / 4),
                         (uint32_t)(n_pages - 1)};
}

#endif

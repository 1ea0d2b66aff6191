/* Page tables and lengths, for the instances of `attention` and `set_rows` that have `page_tokens`. */
#ifndef REFERENCE_OPERATORS_PAGES_H
#define REFERENCE_OPERATORS_PAGES_H

#include "reference/generator.h"

/* Passes a shuffled table for sequences of up to `tokens`, and the size of its pool, unless the instance has
 * no pages. With `lengths` it passes those too: as the case's word `lengths` says, or else full for a
 * benchmark and ragged for a test. */
void generate_pages(generator *g, int64_t batch, int64_t tokens, bool lengths);
/* Fills the entries of the table that lie past each sequence's length with numbers that are no page's. */
void spoil_unused_pages(generator *g, int64_t batch, int64_t tokens);

/* As generate_array and find_array. If the instance has pages, the array is their pool: level `level` of
 * `shape` then counts sequences, and `stride_name` names the stride of a page. */
row_array generate_paged_array(generator *g, const array_shape *shape, int level, const char *stride_name);
row_array find_paged_array(const trial *t, const subject *s, const array_shape *shape, int level,
                           const char *stride_name);

#endif

/* Where a row is. Loaders and decoders reach a buffer's rows only through these types. */
#ifndef EK_TILE_ROWS_STRIDED_H
#define EK_TILE_ROWS_STRIDED_H

#include "tile/common.h"

/* A row lies at `memory` + `at` + `step`, where `memory` is a multiple of 4. Rows that differ only in a
 * `step` that is a multiple of 4 too share all their address arithmetic. */
typedef struct {
    const uint8_t *memory;
    uint32_t at, step;
} row_place;

/* The pages of one sequence (pages.h), each of `tokens` rows. */
typedef struct {
    const int32_t *numbers;
    uint32_t tokens; /* known at generation, and 0 if there are no pages */
    uint32_t stride, last;
} row_pages;

/* The offset of a row in its pool. A number that is no page's counts as the last. */
static inline uint32_t paged_offset(const row_pages *pages, uint32_t row, uint32_t row_stride) {
    if (!pages->tokens) return row * row_stride;
    return min_u32((uint32_t)pages->numbers[row / pages->tokens], pages->last) * pages->stride +
           row % pages->tokens * row_stride;
}

/* `count` rows, `stride` bytes apart. Offsets count from `memory`, a multiple of 16. */
typedef struct {
    const uint8_t *memory;
    uint32_t begin, end; /* the bytes that may be read */
    uint32_t first, stride, count;
    row_pages pages;
} strided_rows;

/* The rows that start `offset` bytes into a buffer of `extent` bytes. The buffer, the offset and the stride
 * are multiples of `alignment`, which the compiler learns from the masks. */
static inline strided_rows strided_rows_of(const uint8_t *buffer, uint32_t extent, uint32_t offset,
                                           uint32_t stride, uint32_t count, uint32_t alignment) {
    const uint32_t begin = ek_misalignment(buffer), aligned = ~(alignment - 1);
    return (strided_rows){buffer - begin, begin, begin + extent, (begin + offset) & aligned, stride & aligned,
                          count,          {0}};
}

static inline uint32_t row_offset(const strided_rows *rows, uint32_t row) {
    return rows->first + paged_offset(&rows->pages, row, rows->stride);
}

#endif

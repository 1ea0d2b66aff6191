/* Where the elements of a matrix's blocks are in a format's planes (ek/format.h). */
#ifndef EK_TILE_ROWS_PLANES_H
#define EK_TILE_ROWS_PLANES_H

#include "tile/plan.h"

enum { PLANES_LANES = 128, ORDERED_ELEMENTS = 8 };

typedef struct {
    uint32_t n_rows, row_blocks;
} planes_layout;

static inline uint32_t plane_count(const ek_format *format) {
    uint32_t count = 0;
    EK_UNROLL while (count < EK_MAX_PLANES && format->planes[count].bytes) {
        count++;
    }
    return count;
}

/* The rows of the plane before it is transposed, and the elements in each. */
static inline uint32_t plane_rows(const ek_plane *plane, const planes_layout *n) {
    return plane->scope == EK_EACH_TENSOR ? 1 : n->n_rows;
}

static inline uint32_t plane_elements(const ek_plane *plane, const planes_layout *n) {
    return ek_plane_count(plane) * (plane->scope == EK_EACH_BLOCK ? n->row_blocks : 1);
}

static inline uint32_t plane_line_length(const ek_plane *plane, const planes_layout *n) {
    return plane->transposed ? plane_rows(plane, n) : plane_elements(plane, n);
}

static inline uint32_t plane_line_bytes(const ek_plane *plane, const planes_layout *n) {
    return ceil_div_u32(plane_line_length(plane, n) * ek_plane_bits(plane), 8);
}

/* Where a line keeps its i-th element. */
static inline uint32_t plane_place(const ek_plane *plane, uint32_t i) {
    return plane->order ? i - i % ORDERED_ELEMENTS + (plane->order >> i % ORDERED_ELEMENTS * 4 & 7) : i;
}

/* ---- In plans */

static inline planes_layout plan_planes(const ek_format *format, const uint8_t *rows, ek_int n_rows,
                                        ek_int row_length) {
    ek_require(plane_count(format) > 0, "{} has no planes; give it .planes", format->name);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_MULTIPLE(row_length, format->values);
    ek_alignment(rows, format->alignment);
    ek_extent(rows, n_rows * (row_length / format->values) * format->bytes);
    return (planes_layout){(uint32_t)n_rows, (uint32_t)(row_length / format->values)};
}

/* Checks plane `which` and declares its buffer. Returns its bytes. */
static inline ek_int plan_plane(const ek_format *format, uint32_t which, const uint8_t *buffer, ek_int n_rows,
                                ek_int row_length) {
    const ek_plane *plane = &format->planes[which];
    if (which >= plane_count(format)) {
        ek_require(!ek_given(buffer), "{} has only {} planes", format->name, plane_count(format));
        return 0;
    }
    const ek_int rows = plane->scope == EK_EACH_TENSOR ? 1 : n_rows, bits = ek_plane_bits(plane),
                 elements = ek_plane_count(plane) *
                            (plane->scope == EK_EACH_BLOCK ? row_length / format->values : 1),
                 length = plane->transposed ? rows : elements,
                 bytes = (plane->transposed ? elements : rows) * ceil_div(length * bits, 8);
    ek_require(!plane->order || length % ORDERED_ELEMENTS == 0,
               "a line of the plane {} has {} elements; its order needs a multiple of {}", plane->name,
               length, ORDERED_ELEMENTS);
    ek_require(length * bits <= INT32_MAX, "a line of the plane {} has {} bits; the limit is {}", plane->name,
               length * bits, INT32_MAX);
    ek_alignment(buffer, bits > 8 ? bits / 8 : 1);
    ek_extent(buffer, bytes);
    return bytes;
}

#endif

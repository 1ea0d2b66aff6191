/* to_planes: the inverse of from_planes. */
#include "tile/rows/planes.h"

/* Which of a line's elements is kept at a place. */
static inline uint32_t element_at(const ek_plane *plane, uint32_t place) {
    uint32_t element = place;
    EK_UNROLL for (uint32_t i = 0; plane->order && i < ORDERED_ELEMENTS; i++) {
        if (plane_place(plane, i) == place % ORDERED_ELEMENTS) element = place - place % ORDERED_ELEMENTS + i;
    }
    return element;
}

/* A lane takes a byte of the plane, in pieces that no element's end divides. */
EK_KERNEL scatter_plane(EK_CONST const ek_format *format, EK_CONST uint32_t which, const uint8_t *rows,
                        uint8_t *memory, planes_layout n, uint32_t bytes) {
    ek_workgroup(PLANES_LANES);
    const uint32_t id = folded_group_id() * PLANES_LANES + ek_local_id();
    if (id >= bytes) return;
    const ek_plane *plane = &format->planes[which];
    const uint32_t bits = ek_plane_bits(plane), count = ek_plane_count(plane),
                   piece = greatest_common_divisor(bits, 8), line = id / plane_line_bytes(plane, &n);
    uint32_t byte = 0;
    for (uint32_t bit = 0; bit < 8; bit += piece) {
        const uint32_t at = id % plane_line_bytes(plane, &n) * 8 + bit, i = element_at(plane, at / bits),
                       row = plane->transposed ? i : line, element = plane->transposed ? line : i;
        if (i >= plane_line_length(plane, &n)) continue;
        byte |= ek_bits(rows + (row * n.row_blocks + element / count) * format->bytes,
                        8 * plane->offset + element % count * bits + at % bits, piece)
                << bit;
    }
    memory[id] = (uint8_t)byte;
}

EK_OPERATOR to_planes(EK_CONST const ek_format *format, const uint8_t *rows, uint8_t *plane0, uint8_t *plane1,
                      uint8_t *plane2, uint8_t *plane3, ek_int n_rows, ek_int row_length) {
    const planes_layout n = plan_planes(format, rows, n_rows, row_length);
    uint8_t *const planes[] = {plane0, plane1, plane2, plane3};
    EK_UNROLL for (uint32_t which = 0; which < EK_MAX_PLANES; which++) {
        const ek_plane *plane = &format->planes[which];
        const ek_int bytes = plan_plane(format, which, planes[which], n_rows, row_length);
        if (which >= plane_count(format)) continue;
        ek_require(plane->scope == EK_EACH_BLOCK ||
                       (row_length == format->values && (plane->scope == EK_EACH_ROW || n_rows == 1)),
                   "the plane {} has one value for several blocks, which may differ in it", plane->name);
        folded_grid(ceil_div(bytes, PLANES_LANES));
        scatter_plane(format, which, rows, planes[which], n, (uint32_t)bytes);
    }
}

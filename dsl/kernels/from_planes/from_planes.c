/* from_planes: gathers a matrix's blocks from the arrays in which a checkpoint keeps their members. */
#include "tile/rows/planes.h"
#include "tile/store/encode.h"

static inline uint32_t plane_element(const ek_plane *plane, const uint8_t *memory, const planes_layout *n,
                                     uint32_t row, uint32_t element) {
    const uint32_t bits = ek_plane_bits(plane), place = plane_place(plane, plane->transposed ? row : element);
    const void *line = memory + (plane->transposed ? element : row) * plane_line_bytes(plane, n);
    if (bits == 32) return ((const uint32_t *)line)[place];
    return bits == 16 ? ((const uint16_t *)line)[place] : ek_bits(line, place * bits, bits);
}

/* A lane takes a block. Neighbours take those that are neighbours in the first plane. */
EK_KERNEL gather_blocks(EK_CONST const ek_format *format, const uint8_t *plane0, const uint8_t *plane1,
                        const uint8_t *plane2, const uint8_t *plane3, uint8_t *rows, planes_layout n) {
    ek_workgroup(PLANES_LANES);
    const uint32_t id = folded_group_id() * PLANES_LANES + ek_local_id();
    if (id >= n.n_rows * n.row_blocks) return;
    const uint32_t row = format->planes[0].transposed ? id % n.n_rows : id / n.row_blocks,
                   block = format->planes[0].transposed ? id / n.n_rows : id % n.row_blocks;
    const uint8_t *const memories[] = {plane0, plane1, plane2, plane3};
    uint32_t words[ceil_div_u32(format->bytes, 4) + 1];
    for (uint32_t i = 0; i <= ceil_div_u32(format->bytes, 4); i++)
        words[i] = 0;
    EK_UNROLL for (uint32_t which = 0; which < plane_count(format); which++) {
        const ek_plane *plane = &format->planes[which];
        const uint32_t count = ek_plane_count(plane),
                       first = plane->scope == EK_EACH_BLOCK ? block * count : 0;
        for (uint32_t i = 0; i < count; i++) {
            const uint32_t at = 8 * plane->offset + i * ek_plane_bits(plane),
                           element = plane_element(plane, memories[which], &n,
                                                   plane->scope == EK_EACH_TENSOR ? 0 : row, first + i);
            words[at / 32] |= element << at % 32;
            words[at / 32 + 1] |= element >> 1 >> (31 - at % 32);
        }
    }
    store_block_words(format, words, format->bytes, rows + (row * n.row_blocks + block) * format->bytes, 0,
                      1);
}

EK_OPERATOR from_planes(EK_CONST const ek_format *format, const uint8_t *plane0, const uint8_t *plane1,
                        const uint8_t *plane2, const uint8_t *plane3, uint8_t *rows, ek_int n_rows,
                        ek_int row_length) {
    const planes_layout n = plan_planes(format, rows, n_rows, row_length);
    const uint8_t *const planes[] = {plane0, plane1, plane2, plane3};
    EK_UNROLL for (uint32_t which = 0; which < EK_MAX_PLANES; which++) {
        plan_plane(format, which, planes[which], n_rows, row_length);
    }
    folded_grid(ceil_div(n_rows * (row_length / format->values), PLANES_LANES));
    gather_blocks(format, plane0, plane1, plane2, plane3, rows, n);
}

/* Extracts codes from sixteen rows at once on a CPU (tile/load/transposed.h), into the bytes of a vector. */
#ifndef EK_TILE_DECODE_TRANSPOSED_CODES_H
#define EK_TILE_DECODE_TRANSPOSED_CODES_H

#include "tile/decode/runs.h"
#include "tile/load/transposed.h"

/* Where a bit of a slot's code, or of its signs, is in the row. */
static inline uint32_t stretch_bit(const row_runs *row, uint32_t run, uint32_t slot, uint32_t bit) {
    const uint32_t source = ek_code_bit(row->format, row->length, slot, bit);
    return 8 * row->period_bytes * (run / row->period_runs) +
           ek_segment_start(row->format, row->length, run % row->period_runs, source / EK_SEGMENT_SPAN) +
           source % EK_SEGMENT_SPAN;
}

/* `length` bits from four places, at bit `to` of the four bytes. */
static inline ek_u32x16 four_pieces(const ek_u32x16 *words, const uint32_t *from, uint32_t length,
                                    uint32_t to) {
    const uint32_t apart = from[1] - from[0], mask = low_mask(length) << to;
    const bool even = from[2] - from[1] == apart && from[3] - from[2] == apart;
    if (even && apart == 8) return words_moved(words, from[0], 24 + length, to) & 0x01010101 * mask;
    if (even && apart == 1 && length == 1)
        return (words_moved(words, from[0], 4, 0) & 15) * (0x00204081u << to) & 0x01010101 * mask;
    ek_u32x16 pieces = {0};
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
        pieces |= words_moved(words, from[i], length, 8 * i + to) & mask << 8 * i;
    }
    return pieces;
}

/* The bits from `first` to `end`, at most eight, of the codes in four slots. */
static inline ek_u32x16 code_bytes(const row_runs *row, const ek_u32x16 *words, const uint32_t *runs,
                                   const uint32_t *slots, uint32_t first, uint32_t end) {
    ek_u32x16 codes = {0};
    EK_UNROLL for (uint32_t bit = first, length = 0; bit < end; bit += length) {
        uint32_t from[4];
        length = end - bit;
        EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
            from[i] = stretch_bit(row, runs[i], slots[i], bit);
            length = min_u32(length, ek_code_stretch(row->format, row->length, slots[i], bit));
        }
        codes |= four_pieces(words, from, length, bit - first);
    }
    return codes;
}

#endif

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

/* Sets the places of the codes' bits from `bit` on, and returns how many of those lie side by side in all
 * four. */
static inline uint32_t four_places(const row_runs *row, const uint32_t *runs, const uint32_t *slots,
                                   uint32_t bit, uint32_t end, uint32_t *from) {
    uint32_t length = end - bit;
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
        from[i] = stretch_bit(row, runs[i], slots[i], bit);
        length = min_u32(length, ek_code_stretch(row->format, row->length, slots[i], bit));
    }
    return length;
}

/* Whether the pieces are at one place in the four bytes of a word, and each within a nibble. */
static inline bool pieces_are_in_nibbles(const uint32_t *from, uint32_t length) {
    return from[0] % 32 < 8 && from[0] % 4 + length <= 4 && from[1] == from[0] + 8 &&
           from[2] == from[0] + 16 && from[3] == from[0] + 24;
}

/* Codes of a nibble and a few more bits. AVX-512 picks each bit from one of two vectors in one instruction,
 * and the top pieces' mask serves both nibbles of their bytes. */
static inline ek_u32x16 nibbles_and_tops(const ek_u32x16 *words, uint32_t nibble, uint32_t top,
                                         uint32_t length) {
    const ek_u32x16 low = words_moved(words, nibble, 28, 0),
                    kept = words[top / 32] & 0x11111111 * (low_mask(length) << top % 4),
                    high = words_moved(&kept, top % 32, 24 + length, 4);
    return low ^ ((low ^ high) & 0xf0f0f0f0);
}

/* The bits from `first` to `end`, at most eight, of the codes in four slots. */
static inline ek_u32x16 code_bytes(const row_runs *row, const ek_u32x16 *words, const uint32_t *runs,
                                   const uint32_t *slots, uint32_t first, uint32_t end) {
    uint32_t from[4], tops[4];
    if (sixteens_are_registers() && end > first + 4 && four_places(row, runs, slots, first, end, from) == 4 &&
        four_places(row, runs, slots, first + 4, end, tops) == end - first - 4 &&
        pieces_are_in_nibbles(from, 4) && pieces_are_in_nibbles(tops, end - first - 4))
        return nibbles_and_tops(words, from[0], tops[0], end - first - 4);
    ek_u32x16 codes = {0};
    EK_UNROLL for (uint32_t bit = first, length = 0; bit < end; bit += length) {
        length = four_places(row, runs, slots, bit, end, from);
        codes |= four_pieces(words, from, length, bit - first);
    }
    return codes;
}

#endif

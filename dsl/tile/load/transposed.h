/* Sixteen rows in the sixteen elements of a CPU's vectors. Element r of word w is bytes 4w to 4w + 3 of row
 * r, so whatever scalar code would do to one row, the same operations do to all. */
#ifndef EK_TILE_LOAD_TRANSPOSED_H
#define EK_TILE_LOAD_TRANSPOSED_H

#include "tile/load/sixteens.h"

enum { ROW_PIECE = 16 /* the fewest bytes of a row that are loaded together */ };

/* Group q of loaded[i] has four words of row 4q + i. */
static inline void transpose_fours(const ek_u32x16 *loaded, ek_u32x16 *words) {
    EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
        const ek_u32x16 even = half ? ek_zip_high(loaded[0], loaded[2]) : ek_zip_low(loaded[0], loaded[2]),
                        odd = half ? ek_zip_high(loaded[1], loaded[3]) : ek_zip_low(loaded[1], loaded[3]);
        words[2 * half] = ek_zip_low(even, odd);
        words[2 * half + 1] = ek_zip_high(even, odd);
    }
}

/* Loads four words from `at` bytes into each row. Row r starts `starts[r]` bytes into the memory. */
static inline void load_piece(const uint8_t *memory, const uint32_t *starts, uint32_t at, ek_u32x16 *words) {
    ek_u32x16 loaded[4];
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
        ek_u32x4 pieces[4];
        EK_UNROLL for (uint32_t group = 0; group < 4; group++) {
            pieces[group] = *(const ek_u32x4 *)(memory + (starts[4 * group + i] + at));
        }
        loaded[i] = ek_join_eights(ek_join_fours(pieces[0], pieces[1]), ek_join_fours(pieces[2], pieces[3]));
    }
    transpose_fours(loaded, words);
}

/* The same for eight words, in half as many loads. That pays where the vectors are whole registers. */
static inline void load_two_pieces(const uint8_t *memory, const uint32_t *starts, uint32_t at,
                                   ek_u32x16 *words) {
    ek_u32x16 loaded[8];
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
        ek_u32x8 pieces[4];
        EK_UNROLL for (uint32_t group = 0; group < 4; group++) {
            pieces[group] = *(const ek_u32x8 *)(memory + (starts[4 * group + i] + at));
        }
        const ek_u32x16 low = ek_join_eights(pieces[0], pieces[1]),
                        high = ek_join_eights(pieces[2], pieces[3]);
        loaded[i] = ek_even_fours(low, high), loaded[4 + i] = ek_odd_fours(low, high);
    }
    transpose_fours(loaded, words);
    transpose_fours(loaded + 4, words + 4);
}

/* Moves `bits` bits from bit `from` of the words to bit `to`. The other bits are arbitrary. */
static inline ek_u32x16 words_moved(const ek_u32x16 *words, uint32_t from, uint32_t bits, uint32_t to) {
    const ek_u32x16 *word = &words[from / 32];
    from %= 32;
    if (from + bits > 32) return word[0] >> (from - to) | word[1] << (32 - (from - to));
    return from >= to ? word[0] >> (from - to) : word[0] << (to - from);
}

/* Loads the rows' first `bytes` bytes, at least ROW_PIECE, and reads no others. */
static inline void load_transposed(const uint8_t *memory, const uint32_t *starts, uint32_t bytes,
                                   ek_u32x16 *words) {
    const uint32_t paired = sixteens_are_registers() ? bytes - bytes % (2 * ROW_PIECE) : 0;
    /* The last load ends with the row, and so overlaps the one before. */
    const uint32_t last_bytes = paired && bytes - paired > ROW_PIECE ? 2 * ROW_PIECE : ROW_PIECE,
                   whole = bytes - bytes % last_bytes;
    EK_UNROLL for (uint32_t at = 0; at + ROW_PIECE <= bytes; at += ROW_PIECE) {
        if (at >= paired && at < whole)
            load_piece(memory, starts, at, &words[at / 4]);
        else if (at < paired && at % (2 * ROW_PIECE) == 0)
            load_two_pieces(memory, starts, at, &words[at / 4]);
    }
    if (whole == bytes) return;
    ek_u32x16 last[8];
    if (last_bytes == ROW_PIECE)
        load_piece(memory, starts, bytes - last_bytes, last);
    else
        load_two_pieces(memory, starts, bytes - last_bytes, last);
    EK_UNROLL for (uint32_t at = whole; at < bytes; at += 4) {
        words[at / 4] = words_moved(last, 8 * (at + last_bytes - bytes), 8 * min_u32(4, bytes - at), 0);
    }
}

#endif

/* Decodes *points*, the few values that one code of a vector codebook stands for (ek_experimental.h).
 *
 * Most codebooks hold small integers. Their table has a byte for each level, with 128 added, so one load
 * gives four or eight levels, and signs are applied to four at once. */
#ifndef EK_TILE_DECODE_POINTS_H
#define EK_TILE_DECODE_POINTS_H

#include "tile/decode/codes.h"

enum { POINT_MAX_SLOTS = 8, POINT_BYTE_BIAS = 128, MOST_SIGN_BITS = 8 };

static inline bool points_are_bytes(const row_runs *row) {
    return row->point_slots >= 4 && ek_point_size(row->format, EK_POINT_UNIT) != 0.0f;
}

/* Whether a slot is empty in every run. */
static inline bool slot_is_padding(const row_runs *row, uint32_t slot) {
    return row->padded && slot % row->point_slots >= ek_analysed(row->format, EK_POINT_VALUES);
}

/* ---- Signs */

static inline bool slots_have_signs(const row_runs *row, uint32_t first, uint32_t count) {
    uint32_t bits = 0;
    EK_UNROLL for (uint32_t slot = first; slot < first + count; slot++) {
        bits += ek_sign_bits(row->format, row->length, slot);
    }
    return bits > 0;
}

/* The parity of a slot's sign bits, in the lowest bit. */
static inline uint32_t slot_parity(const row_runs *row, const run_codes *codes, uint32_t slot) {
    const uint32_t bits = ek_sign_bits(row->format, row->length, slot);
    uint32_t sources[MOST_SIGN_BITS], folded = 0;
    EK_UNROLL for (uint32_t bit = 0; bit < bits; bit++) {
        sources[bit] = ek_code_bit(row->format, row->length, slot, row->code_bits + bit);
    }
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < bits; bit += length) {
        length = field_stretch(sources, bit, bits);
        folded ^= codes_moved(codes, sources[bit], length, 0) & low_mask(length);
    }
    return ek_count_ones(folded);
}

/* How many slots from this one on, up to `most`, have one sign bit each, side by side. It is at least 1. */
static inline uint32_t sign_stretch(const row_runs *row, uint32_t slot, uint32_t most) {
    uint32_t length = 1;
    EK_UNROLL while (length < most && ek_sign_bits(row->format, row->length, slot) == 1 &&
                     ek_sign_bits(row->format, row->length, slot + length) == 1 &&
                     ek_code_bit(row->format, row->length, slot + length, row->code_bits) ==
                         ek_code_bit(row->format, row->length, slot, row->code_bits) + length) {
        length++;
    }
    return length;
}

/* Bit i is set if slot `first` + i is negative. Signs that are stored side by side are taken together. */
static inline uint32_t run_signs(const row_runs *row, const run_codes *codes, uint32_t first,
                                 uint32_t count) {
    uint32_t signs = 0;
    EK_UNROLL for (uint32_t i = 0, length = 1; i < count; i += length) {
        const uint32_t bits = ek_sign_bits(row->format, row->length, first + i);
        length = sign_stretch(row, first + i, count - i);
        if (bits > 1) signs |= slot_parity(row, codes, first + i) << i & 1u << i;
        if (bits != 1) continue;
        const uint32_t source = ek_code_bit(row->format, row->length, first + i, row->code_bits);
        signs |= codes_moved(codes, source, length, i) & low_mask(length) << i;
    }
    return signs;
}

static inline float with_sign(const row_runs *row, const run_codes *codes, uint32_t slot, float level) {
    const uint32_t bits = ek_sign_bits(row->format, row->length, slot);
    if (!bits) return level;
    const uint32_t sign =
        bits > 1 ? slot_parity(row, codes, slot) << 31
                 : codes_moved(codes, ek_code_bit(row->format, row->length, slot, row->code_bits), 1, 31);
    return ek_bits_to_f32(ek_and_xor(sign, 0x80000000, ek_f32_to_bits(level)));
}

/* Gives the biased bytes of four slots from `slot` on their signs. No byte is 0, so none borrows. */
static inline uint32_t bytes_with_signs(const row_runs *row, const run_codes *codes, uint32_t slot,
                                        uint32_t bytes) {
    if (!slots_have_signs(row, slot, 4)) return bytes;
    const uint32_t ones = run_signs(row, codes, slot, 4) * 0x00204081 & 0x01010101;
    return (bytes - ones) ^ ones * 255;
}

/* ---- Levels, without a table in shared memory */

static inline uint32_t point_books(const row_runs *row) {
    return ek_analysed(row->format, EK_POINT_BOOKS);
}

/* Returns base ^ (code << to), for a book's share of the code of a slot's point. */
static inline uint32_t point_code_onto(const row_runs *row, const run_codes *codes, uint32_t slot,
                                       uint32_t book, uint32_t to, uint32_t base) {
    const uint32_t bits = row->code_bits / point_books(row);
    return code_part_onto(row, codes, slot, book * bits, bits, to, base);
}

/* Four levels from `slot` on, without their signs. */
static inline uint32_t constant_point_bytes(const row_runs *row, const run_codes *codes, uint32_t slot) {
    return ek_point_bytes(row->format, point_code_onto(row, codes, slot, 0, 0, 0) * (row->point_slots / 4) +
                                           slot % row->point_slots / 4);
}

static inline float computed_point_level(const row_runs *row, const run_codes *codes, uint32_t slot,
                                         const void *params) {
    float level = EMPTY_SUM;
    EK_UNROLL for (uint32_t book = 0; book < point_books(row); book++) {
        level += ek_point_level(row->format, book, point_code_onto(row, codes, slot, book, 0, 0),
                                slot % row->point_slots, params);
    }
    return level;
}

#endif

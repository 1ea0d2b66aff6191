/* Extracts codes from the words of a run.
 *
 * A *field* is the codes of one or more consecutive slots, packed together, as the index of a table needs
 * them. Where a format stores a code in several pieces, the field has every slot's first piece, then every
 * slot's second, and so on, because like pieces tend to be stored side by side. */
#ifndef EK_TILE_DECODE_CODES_H
#define EK_TILE_DECODE_CODES_H

#include "tile/decode/runs.h"

/* A code may be stored in several *pieces*. Returns the length of the one that starts at the code's bit
 * `bit`. */
static inline uint32_t code_piece(const row_runs *row, uint32_t bit) {
    return ek_code_stretch(row->format, row->length, 0, bit);
}

/* Where each bit of a field is stored, as ek_code_bit gives it. */
static inline void field_sources(const row_runs *row, uint32_t slot, uint32_t slots, uint32_t *sources) {
    EK_UNROLL for (uint32_t bit = 0, piece = 0; bit < row->code_bits; bit += piece) {
        piece = slots > 1 ? code_piece(row, bit) : row->code_bits;
        EK_UNROLL for (uint32_t i = 0; i < slots * piece; i++) {
            sources[slots * bit + i] =
                ek_code_bit(row->format, row->length, slot + i / piece, bit + i % piece);
        }
    }
}

/* How many of a field's bits, from `bit` on, are stored contiguously. */
static inline uint32_t field_stretch(const uint32_t *sources, uint32_t bit, uint32_t bits) {
    uint32_t length = 1;
    EK_UNROLL while (bit + length < bits && sources[bit + length] == sources[bit] + length) {
        length++;
    }
    return length;
}

/* Moves `bits` bits from `source` to bit `to` of a word, in at most one instruction. The other bits are
 * arbitrary. */
static inline uint32_t codes_moved(const run_codes *codes, uint32_t source, uint32_t bits, uint32_t to) {
    source = codes_source(codes, source);
    const uint32_t *word = &codes->words[source / EK_SEGMENT_SPAN][source % EK_SEGMENT_SPAN / 32];
    const uint32_t from = source % 32;
    if (from + bits > 32) return ek_funnel_shift(word[0], word[1], from - to);
    return from >= to ? word[0] >> (from - to) : word[0] << (to - from);
}

/* Whether a code has several pieces, and each piece of the next slot's code lies a byte further on. */
static inline bool codes_join_bytewise(const row_runs *row) {
    bool joins = row->length > 1 && row->point_slots == 1 && row->code_bits <= 8 &&
                 code_piece(row, 0) < row->code_bits;
    EK_UNROLL for (uint32_t bit = 0; joins && bit < row->code_bits; bit++) {
        joins = ek_code_bit(row->format, row->length, 1, bit) ==
                ek_code_bit(row->format, row->length, 0, bit) + 8;
    }
    return joins;
}

/* Joins a code's pieces at bit `to`, which starts a byte. The masks repeat in every byte, so four slots'
 * codes come from the same expression, and the compiler computes it once. */
static inline uint32_t code_joined(const run_codes *codes, const uint32_t *sources, uint32_t bits,
                                   uint32_t to) {
    uint32_t joined = 0;
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < bits; bit += length) {
        length = field_stretch(sources, bit, bits);
        const uint32_t moved = codes_moved(codes, sources[bit], length, to + bit),
                       mask = 0x01010101 * (low_mask(length) << bit);
        joined = bit == 0 ? moved : (joined & ~mask) | (moved & mask);
    }
    return joined;
}

/* Returns base ^ (part << to), for the part of a slot's code that has `bits` bits from bit `first` on. */
static inline uint32_t code_part_onto(const row_runs *row, const run_codes *codes, uint32_t slot,
                                      uint32_t first, uint32_t bits, uint32_t to, uint32_t base) {
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < bits; bit += length) {
        length = min_u32(bits - bit, ek_code_stretch(row->format, row->length, slot, first + bit));
        base = ek_and_xor(
            codes_moved(codes, ek_code_bit(row->format, row->length, slot, first + bit), length, to + bit),
            low_mask(length) << (to + bit), base);
    }
    return base;
}

/* Returns base ^ (field << to), for the field of `slots` slots from `slot` on. Each contiguous stretch of the
 * field costs at most two instructions. */
static inline uint32_t run_field_onto(const row_runs *row, const run_codes *codes, uint32_t slot,
                                      uint32_t slots, uint32_t to, uint32_t base) {
    const uint32_t bits = slots * row->code_bits;
    if (slots == 1 && !codes_join_bytewise(row)) return code_part_onto(row, codes, slot, 0, bits, to, base);
    uint32_t sources[32];
    field_sources(row, slot, slots, sources);
    if (slots == 1) {
        const uint32_t from = codes_source(codes, sources[0]) % 32 & ~7u,
                       joined = code_joined(codes, sources, bits, from);
        return ek_and_xor(from >= to ? joined >> (from - to) : joined << (to - from), low_mask(bits) << to,
                          base);
    }
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < bits; bit += length) {
        length = field_stretch(sources, bit, bits);
        base = ek_and_xor(codes_moved(codes, sources[bit], length, to + bit), low_mask(length) << (to + bit),
                          base);
    }
    return base;
}

/* A slot's code, in the low bits of a word whose other bits are arbitrary. */
static inline uint32_t run_code(const row_runs *row, const run_codes *codes, uint32_t slot) {
    if (ek_code_stretch(row->format, row->length, slot, 0) == row->code_bits)
        return codes_moved(codes, ek_code_bit(row->format, row->length, slot, 0), row->code_bits, 0);
    return run_field_onto(row, codes, slot, 1, 0, 0);
}

/* Takes the code of slot `which` out of a field of `slots` slots. */
static inline uint32_t field_code(const row_runs *row, uint32_t field, uint32_t slots, uint32_t which) {
    uint32_t code = 0;
    EK_UNROLL for (uint32_t bit = 0, piece = 0; bit < row->code_bits; bit += piece) {
        piece = code_piece(row, bit);
        code |= (field >> (slots * bit + which * piece) & low_mask(piece)) << bit;
    }
    return code;
}

#endif

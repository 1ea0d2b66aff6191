/* Decodes the points of sixteen rows at once on a CPU, to bytes with the largest magnitude added.
 *
 * A first pass looks a stretch's points up. With AVX-512, a codebook whose ranks (ek_experimental.h) are few
 * enough bytes is searched by shuffles, 64 points at a time. Otherwise each point is a load, since gather
 * instructions are slower than that on most processors. */
#ifndef EK_TILE_DECODE_TRANSPOSED_POINTS_H
#define EK_TILE_DECODE_TRANSPOSED_POINTS_H

#include "tile/decode/points.h"
#include "tile/decode/transposed_codes.h"

enum { SHUFFLED_BYTES = 128, MOST_SHUFFLES = 32 };

static inline uint32_t point_peak(const row_runs *row) {
    return (uint32_t)ek_point_size(row->format, EK_POINT_PEAK);
}

/* ---- By shuffles */

static inline bool points_are_ranked(const row_runs *row) {
    return sixteens_are_registers() && ek_point_ranking(row->format, EK_RANK_BITS) &&
           ek_point_ranking(row->format, EK_RANK_BYTES) <= MOST_SHUFFLES * SHUFFLED_BYTES;
}

static inline uint32_t rank_planes(const row_runs *row) {
    return ceil_div_u32(
        ek_analysed(row->format, EK_POINT_VALUES) * ek_point_ranking(row->format, EK_RANK_BITS), 8);
}

/* The levels, by a byte whose low bits are a rank. */
static inline ek_u32x16 rank_table(const row_runs *row) {
    ek_u32x16 table = {0};
    EK_UNROLL for (uint32_t i = 0; points_are_ranked(row) && i < 4 * WIDE; i++) {
        const uint32_t rank = i & low_mask(ek_point_ranking(row->format, EK_RANK_BITS));
        table[i / 4] |= (ek_rank_level(row->format, rank) - POINT_BYTE_BIAS + point_peak(row)) << i % 4 * 8;
    }
    return table;
}

/* `planes` gets the ranks of the four points from `first` on, a byte of each in each vector. */
static inline void look_up_ranks(const row_runs *row, const ek_u32x16 *words, uint32_t first,
                                 ek_u32x16 *planes) {
    const uint32_t run_points = row->length / row->point_slots,
                   bits = row->code_bits - (ek_point_ranking(row->format, EK_RANK_SHIFT) != 0),
                   parts = ek_point_ranking(row->format, EK_RANK_BYTES) / rank_planes(row) / SHUFFLED_BYTES;
    uint32_t runs[4], slots[4];
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
        const uint32_t point = min_u32(first + i, row->count * run_points - 1);
        runs[i] = point / run_points, slots[i] = point % run_points * row->point_slots;
    }
    const ek_u32x16 low = code_bytes(row, words, runs, slots, 0, min_u32(bits, 8)),
                    high = code_bytes(row, words, runs, slots, 8, bits);
    EK_UNROLL for (uint32_t plane = 0; plane < rank_planes(row); plane++) {
        ek_u32x16 found[MOST_SHUFFLES];
        EK_UNROLL for (uint32_t part = 0; part < parts; part++) {
            const uint32_t at = 2 * (plane * parts + part);
            found[part] =
                ek_lookup_128(ek_point_ranks(row->format, at), ek_point_ranks(row->format, at + 1), low);
            EK_UNROLL for (uint32_t level = 0; part >> level & 1; level++) {
                const ek_u32x16 tests = level ? high & 0x01010101u << (level - 1) : low & 0x80808080;
                found[part] = ek_blend_bytes(tests, found[part], found[part - (1u << level)]);
            }
        }
        planes[plane] = found[parts - 1];
    }
}

static inline ek_u32x16 ranked_bytes(const row_runs *row, const ek_u32x16 *words, const ek_u32x16 *points,
                                     ek_u32x16 table, uint32_t run, uint32_t slot) {
    const uint32_t point = (run * row->length + slot) / row->point_slots,
                   bits = ek_point_ranking(row->format, EK_RANK_BITS),
                   plane = slot % row->point_slots * bits / 8, last = rank_planes(row) - 1;
    const ek_u32x16 *planes = points + point / 4 * rank_planes(row);
    ek_u32x16 starts = {0};
    EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
        starts[i] = 0x01010101 * (i % 2 * 32 + point % 4 * 8) + (bits == 2 ? 0x06040200 : 0x04000400);
    }
    ek_u32x16 ranks = ek_pick_fields(planes[min_u32(plane, last)], starts);
    if (bits == 4) ranks ^= (ranks ^ ek_pick_fields(planes[min_u32(plane + 1, last)], starts)) & 0xffff0000;
    const ek_u32x16 bytes = ek_lookup_128(table, table, ranks);
    const uint32_t shift = ek_point_ranking(row->format, EK_RANK_SHIFT);
    if (!shift) return bytes;
    const ek_u32x16 top = words_moved(words, stretch_bit(row, run, slot, row->code_bits - 1), 1, 0) & 1;
    return bytes + ((0 - top) & 0x01010101 * shift);
}

/* ---- By loads */

static inline ek_u32x16 point_codes(const row_runs *row, const ek_u32x16 *words, uint32_t run,
                                    uint32_t slot) {
    ek_u32x16 codes = {0};
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < row->code_bits; bit += length) {
        length = ek_code_stretch(row->format, row->length, slot, bit);
        codes |= words_moved(words, stretch_bit(row, run, slot, bit), length, bit) & low_mask(length) << bit;
    }
    return codes;
}

/* It leaves points of eight in an order that a few shuffles turn into vectors. */
static inline void load_points(const row_runs *row, const ek_u32x16 *words, ek_u32x16 *points) {
    const uint32_t run_points = row->length / row->point_slots, count = row->count * run_points;
    ek_u32x16 codes[count];
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        codes[i] = point_codes(row, words, i / run_points, i % run_points * row->point_slots);
    }
    /* A trip's stores are far apart, or the C compiler would merge them through slow inserts. */
    for (uint32_t r = 0; r < WIDE; r++) {
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            uint32_t code = 0;
            memcpy(&code, (const uint32_t *)&codes[i] + r, ceil_div_u32(row->code_bits, 8));
            if (row->point_slots == 4)
                ((uint32_t *)&points[i])[r] = ek_point_bytes(row->format, code);
            else
                ((ek_u32x2 *)&points[2 * i])[r % 4 / 2 * 8 + r / 4 * 2 + r % 2] =
                    ek_point_eight_bytes(row->format, code);
        }
    }
}

static inline ek_u32x16 loaded_bytes(const row_runs *row, const ek_u32x16 *points, uint32_t quad) {
    const uint32_t excess = 0x01010101 * (POINT_BYTE_BIAS - point_peak(row));
    if (row->point_slots == 4) return points[quad] - excess;
    const ek_u32x16 *pair = &points[quad - quad % 2], low = ek_zip_low(pair[0], pair[1]),
                    high = ek_zip_high(pair[0], pair[1]);
    return (quad % 2 ? ek_zip_high(low, high) : ek_zip_low(low, high)) - excess;
}

/* ---- Either way */

/* The parity of a slot's sign bits, in the lowest bit. */
static inline ek_u32x16 slot_parities(const row_runs *row, const ek_u32x16 *words, uint32_t run,
                                      uint32_t slot) {
    const uint32_t bits = ek_sign_bits(row->format, row->length, slot);
    uint32_t sources[MOST_SIGN_BITS];
    EK_UNROLL for (uint32_t bit = 0; bit < bits; bit++) {
        sources[bit] = stretch_bit(row, run, slot, row->code_bits + bit);
    }
    ek_u32x16 folded = {0};
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < bits; bit += length) {
        length = field_stretch(sources, bit, bits);
        folded ^= words_moved(words, sources[bit], length, 0) & low_mask(length);
    }
    /* Bit n of 0x6996 is the parity of n. */
    return splat_u32x16(0x6996) >> ((folded ^ folded >> 4) & 15);
}

/* Bit i of each byte is set if slot `first` + i is negative. Signs that are stored side by side are taken
 * together. */
static inline ek_u32x16 eight_signs(const row_runs *row, const ek_u32x16 *words, uint32_t run,
                                    uint32_t first) {
    ek_u32x16 signs = {0};
    EK_UNROLL for (uint32_t i = 0, length = 1; i < 8; i += length) {
        const uint32_t bits = ek_sign_bits(row->format, row->length, first + i);
        length = sign_stretch(row, first + i, 8 - i);
        if (bits > 1) signs |= (slot_parities(row, words, run, first + i) & 1) << i;
        if (bits == 1)
            signs |= words_moved(words, stretch_bit(row, run, first + i, row->code_bits), length, i) &
                     low_mask(length) << i;
    }
    ek_u32x16 low_bytes = {0};
    EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
        low_bytes[i] = 0x04040404 * (i % 4);
    }
    return ek_lookup_bytes(signs, low_bytes);
}

/* The vectors that look_up_points fills. */
static inline uint32_t point_vectors(const row_runs *row) {
    const uint32_t slots = row->count * row->length;
    return points_are_ranked(row) ? ceil_div_u32(slots, 4 * row->point_slots) * rank_planes(row) : slots / 4;
}

static inline void look_up_points(const row_runs *row, const ek_u32x16 *words, ek_u32x16 *points) {
    const uint32_t levels = point_vectors(row), planes = points_are_ranked(row) ? rank_planes(row) : 0;
    if (!planes) load_points(row, words, points);
    EK_UNROLL for (uint32_t at = 0; planes && at < levels; at += planes) {
        look_up_ranks(row, words, at / planes * 4, points + at);
    }
}

/* The bytes of four slots from `slot` on, which are taken in order. `signs` is kept from one call to the
 * next. */
static inline ek_u32x16 signed_point_bytes(const row_runs *row, const ek_u32x16 *words,
                                           const ek_u32x16 *points, ek_u32x16 table, uint32_t run,
                                           uint32_t slot, ek_u32x16 *signs) {
    if (slot % 8 == 0) *signs = eight_signs(row, words, run, slot);
    const ek_u32x16 bytes = points_are_ranked(row)
                                ? ranked_bytes(row, words, points, table, run, slot)
                                : loaded_bytes(row, points, (run * row->length + slot) / 4);
    if (!slots_have_signs(row, slot, 4)) return bytes;
    return ek_blend_bytes(*signs & 0x08040201u << slot % 8, 0x02020202 * point_peak(row) - bytes, bytes);
}

#endif

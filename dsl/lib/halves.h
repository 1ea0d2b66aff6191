/* From a run's codes to pairs of binary16 numbers, as the matrix units take them.
 *
 * A value is its half of a pair, times the run's scale, its slot's constant weight and the look-up's gain.
 * The last two go into the queries or the output, once. */
#ifndef EK_LIB_HALVES_H
#define EK_LIB_HALVES_H

#include "lib/lookup.h"

/* The numbers are the values of the options k_halves and v_halves. */
typedef enum {
    HALVES_BEST,
    HALVES_FLOATS, /* decode in binary32, scales and all, and narrow: right for any format */
    HALVES_RAW,    /* the codes are binary16 already */
    HALVES_SPLICE, /* affine levels: put two codes into two mantissas, and subtract the rest */
    HALVES_MASK,   /* keys only: leave the codes where they are, as subnormals, and correct the product */
    HALVES_TABLE,  /* a shared table of neighbouring codes' levels */
} halves_kind;

enum { HALF_MANTISSA = 10, HALVES_PLACES = 8, HALVES_GAINS = 32, HALVES_SEARCHED_LEVELS = 32 };

/* Known at generation. */
typedef struct {
    halves_kind kind;
    lookup how;
    uint32_t reach; /* a pair's slots are this far apart */
    float gain;
    bool late_scale;      /* keys only: the row has one scale, which multiplies its product instead */
    uint32_t entry_slots; /* of a table */
} half_lookup;

/* ---- Choosing */

static inline float rounded_to_half(float x) {
    return ek_f16_to_f32(ek_f32_to_f16(x));
}

/* The factor from 1/2 to 1 with which the levels lose least to rounding, the large ones being the rare ones.
 */
static inline float table_factor(const row_runs *row) {
    float best = 1.0f, least = 0.0f;
    const uint32_t levels = 1u << row->code_bits;
    EK_UNROLL for (uint32_t i = 0;
                   i < HALVES_GAINS && levels <= HALVES_SEARCHED_LEVELS && !row->format->params_bytes; i++) {
        const float factor = 1.0f - 0.4921f * (float)i / HALVES_GAINS;
        float loss = 0.0f;
        EK_UNROLL for (uint32_t code = 0; code < levels; code++) {
            const float x = factor * ek_level(row->format, code, NULL);
            const float error = (ek_bits_to_f32((ek_f32_to_bits(x) + 0x1000) & ~0x1fffu) - x) / factor;
            loss += x == 0.0f ? 0.0f : error * error * factor / fabsf(x);
        }
        best = i == 0 || loss < least ? factor : best;
        least = i == 0 || loss < least ? loss : least;
    }
    return best;
}

/* Whether a value in range may come from a scale and a level whose product is not: a small weight follows. */
static inline bool products_may_overflow(const row_runs *row) {
    return ek_analysed(row->format, EK_SCALES_HALF) && fabsf(common_weight(row)) < 1.0f;
}

/* Then the table's levels are brought within 1, so that no product exceeds its scale. */
static inline float table_gain(const row_runs *row) {
    float gain = 1.0f / table_factor(row);
    EK_UNROLL for (uint32_t code = 0; products_may_overflow(row) && code < 1u << row->code_bits; code++) {
        EK_UNROLL while (fabsf(ek_level(row->format, code, NULL)) > gain) {
            gain *= 2.0f;
        }
    }
    return gain;
}

/* Where a pair's codes go in their halves: where they lie in their bytes if they can, which saves shifts. */
static inline uint32_t halves_place(const row_runs *row, uint32_t slot) {
    const uint32_t there = ek_code_bit(row->format, row->length, slot, 0) % HALVES_PLACES;
    return there + row->code_bits <= HALF_MANTISSA ? there : 0;
}

/* The binary16 number in whose mantissa bit `to` is worth 1. */
static inline float half_base(uint32_t to) {
    return (float)(1u << (HALF_MANTISSA - to));
}

/* Levels count in slopes, so the slope must be near 1 for their products with scales to stay in range. */
static inline bool halves_can_splice(const row_runs *row) {
    if (!ek_analysed(row->format, EK_LEVELS_AFFINE) || products_may_overflow(row)) return false;
    const float slope = fabsf(affine_slope(row->format)), bias = half_base(0) - affine_offset(row->format);
    return slope >= 0.5f && slope <= 2.0f && rounded_to_half(bias) == bias;
}

/* Codes that lie 16 bits apart reach their halves with one shift. */
static inline uint32_t halves_reach(const row_runs *row) {
    const uint32_t first = ek_code_bit(row->format, row->length, 0, 0);
    EK_UNROLL for (uint32_t reach = 1; reach < row->length; reach *= 2) {
        if (ek_code_bit(row->format, row->length, reach, 0) == first + 16) return reach;
    }
    return 1;
}

/* An entry has four codes' levels, two or one: the most for which enough copies fit. */
static inline half_lookup halves_table(const row_runs *row, uint32_t budget) {
    EK_UNROLL for (uint32_t slots = 4; slots > 0; slots /= 2) {
        lookup how = lookup_table(LOOKUP_SINGLES, slots * row->code_bits, budget);
        const uint32_t enough = slots == 1 ? LOOKUP_LEAST_BYTES : BANKS_BYTES * slots / 4;
        if (how.entry_bytes < enough || (slots > 1 && slots * row->code_bits > 8)) continue;
        how.levels = 1u << row->code_bits;
        how.copy_bytes = max_u32(2 * slots, 4);
        return (half_lookup){
            .kind = HALVES_TABLE, .how = how, .reach = 1, .gain = table_gain(row), .entry_slots = slots};
    }
    return (half_lookup){.kind = HALVES_FLOATS, .how = {.kind = LOOKUP_DIRECT}, .reach = 1};
}

static inline half_lookup halves_choose(const row_runs *row, bool keys, halves_kind wanted, uint32_t budget) {
    const bool unbounded = products_may_overflow(row) && !ek_analysed(row->format, EK_LEVELS_FINITE);
    if (!row->code_bits || row->terms > 1 || unbounded || wanted == HALVES_FLOATS)
        return (half_lookup){
            .kind = HALVES_FLOATS, .how = lookup_choose(row, LOOKUP_BEST, budget), .reach = 1};
    if (ek_analysed(row->format, EK_LEVELS_HALF))
        return (half_lookup){.kind = HALVES_RAW, .how = {.kind = LOOKUP_DIRECT}, .reach = 1, .gain = 1.0f};
    const bool late = keys && row->bytes == row->format->bytes && ek_analysed(row->format, EK_ONE_SCALE);
    const bool mask = late && ek_analysed(row->format, EK_LEVELS_AFFINE) &&
                      (wanted == HALVES_BEST || wanted == HALVES_MASK);
    half_lookup h = {.kind = mask ? HALVES_MASK : HALVES_SPLICE,
                     .how = {.kind = LOOKUP_DIRECT},
                     .reach = halves_reach(row)};
    if (mask || (wanted != HALVES_TABLE && halves_can_splice(row)))
        h.gain = affine_slope(row->format);
    else
        h = halves_table(row, budget);
    h.late_scale = late && h.kind != HALVES_FLOATS;
    return h;
}

/* What a scale is multiplied by before it is narrowed. One that is stored as binary16 is exact as it is; any
 * other takes the common weight, so that it is in range whenever its values are. */
static inline float scale_factor(const row_runs *row) {
    return ek_analysed(row->format, EK_SCALES_HALF) ? 1.0f : common_weight(row);
}

/* What a slot's half must be multiplied by, besides the run's scale. For HALVES_MASK, that less a power of
 * two. */
static inline float halves_weight(const row_runs *row, const half_lookup *h, uint32_t run, uint32_t slot) {
    if (h->kind == HALVES_FLOATS) return 1.0f;
    return h->gain * (h->late_scale || ek_analysed(row->format, EK_SCALES_HALF) ? common_weight(row) : 1.0f) *
           run_weight(row, 0, run, slot);
}

/* ---- Setting up, in the order of a decoder's */

typedef struct {
    const half_lookup *lookup;
    decoder floats;
    uint32_t splices[HALVES_PLACES];
} half_decoder;

static inline half_decoder half_decoder_request(const row_runs *row, const half_lookup *h, const void *params,
                                                float *levels, float *table) {
    half_decoder d = {.lookup = h, .floats = decoder_request(row, &h->how, params, levels, table)};
    EK_UNROLL for (uint32_t slot = 0;
                   (h->kind == HALVES_SPLICE || h->kind == HALVES_MASK) && slot < row->length; slot++) {
        const uint32_t to = halves_place(row, slot), flip = ek_analysed(row->format, EK_AFFINE_FLIP) << to;
        const uint32_t both =
            0x10001 * (h->kind == HALVES_MASK ? flip : flip | ek_f32_to_f16(half_base(to)).bits);
        if (both && ek_known(d.splices[to])) d.splices[to] = in_a_register(both);
    }
    return d;
}

static inline void half_decoder_build(const half_decoder *d) {
    const decoder *f = &d->floats;
    if (d->lookup->kind != HALVES_TABLE) {
        decoder_build(f);
        return;
    }
    const uint32_t vectors = f->how->table_bytes / 16;
    const uint32_t slots = d->lookup->entry_slots;
    const float factor = 1.0f / d->lookup->gain;
    for (uint32_t done = 0; done < vectors; done += ek_local_size()) {
        const uint32_t i = done + ek_local_id(), index = i / (f->how->entry_bytes / 16);
        if (vectors % ek_local_size() != 0 && i >= vectors) continue;
        float levels[4] = {0};
        EK_UNROLL for (uint32_t slot = 0; slot < slots; slot++) {
            levels[slot] = factor * f->levels[field_code(f->row, index, slots, slot)];
        }
        const uint32_t first = ek_pack_halves(levels[0], levels[1]),
                       second = slots == 4 ? ek_pack_halves(levels[2], levels[3]) : first;
        ((ek_u32x4 *)f->table)[i] = (ek_u32x4){first, second, first, second};
    }
}

/* ---- Decoding */

/* base ^ the codes of two slots, at bit `to` of either half. */
static inline uint32_t pair_onto(const row_runs *row, const run_codes *codes, uint32_t low, uint32_t high,
                                 uint32_t to, uint32_t base) {
    uint32_t lows[32], highs[32];
    field_sources(row, low, 1, lows);
    field_sources(row, high, 1, highs);
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < row->code_bits; bit += length) {
        length = min_u32(field_stretch(lows, bit, row->code_bits), field_stretch(highs, bit, row->code_bits));
        const uint32_t mask = low_mask(length) << (to + bit);
        if (highs[bit] == lows[bit] + 16) {
            base = ek_and_xor(codes_moved(codes, lows[bit], length + 16, to + bit), 0x10001 * mask, base);
        } else {
            base = ek_and_xor(codes_moved(codes, lows[bit], length, to + bit), mask, base);
            base = ek_and_xor(codes_moved(codes, highs[bit], length, to + bit + 16), mask << 16, base);
        }
    }
    return base;
}

static inline uint32_t unscaled_pair(const half_decoder *d, const run_codes *codes, uint32_t pair) {
    const decoder *f = &d->floats;
    const uint32_t low = pair_slot(d->lookup->reach, pair, 0), high = pair_slot(d->lookup->reach, pair, 1);
    if (d->lookup->kind == HALVES_RAW) return pair_onto(f->row, codes, low, high, 0, 0);
    if (d->lookup->kind == HALVES_TABLE) {
        if (d->lookup->entry_slots == 4) {
            const ek_u32x2 two = *(const ek_u32x2 *)table_entry(f, f->table, codes, low & ~3u, 4);
            return two[pair % 2];
        }
        if (d->lookup->entry_slots == 2) return *(const uint32_t *)table_entry(f, f->table, codes, low, 2);
        return *(const uint32_t *)table_entry(f, f->table, codes, low, 1) +
               (*(const uint32_t *)table_entry(f, f->table, codes, high, 1) << 16);
    }
    const uint32_t to = halves_place(f->row, low),
                   placed = pair_onto(f->row, codes, low, high, to, d->splices[to]);
    const float bias = half_base(to) - affine_offset(f->row->format);
    return d->lookup->kind == HALVES_MASK ? placed : ek_halves_subtract(placed, ek_pack_halves(bias, bias));
}

static inline void pairs_from_floats(const decoder *f, row_place place, uint32_t run, bool wanted,
                                     uint32_t *pairs) {
    float values[RUN_MAX_LENGTH], scales[EK_MAX_TERMS];
    decoder_levels(f, place, run, values);
    decoder_scales(f, place, run, scales);
    EK_UNROLL for (uint32_t slot = 0; slot < f->row->length; slot++) {
        values[slot] *= scales[0] * run_weight(f->row, 0, run, slot);
        EK_UNROLL for (uint32_t term = 1; term < f->row->terms; term++) {
            values[slot] += scales[term] * run_weight(f->row, term, run, slot);
        }
        if (slot % 2) pairs[slot / 2] = wanted ? ek_pack_halves(values[slot - 1], values[slot]) : 0;
    }
}

/* A run's pairs, scaled unless the scale comes late. A row that is not `wanted` may hold anything, and gives
 * zeros. */
static inline void half_decoder_pairs(const half_decoder *d, row_place place, uint32_t run, bool wanted,
                                      uint32_t *pairs) {
    const row_runs *row = d->floats.row;
    if (d->lookup->kind == HALVES_FLOATS) {
        pairs_from_floats(&d->floats, place, run, wanted, pairs);
        return;
    }
    run_codes codes;
    uint32_t blocks[RUN_MAX_WORDS + 1];
    if (d->lookup->kind == HALVES_TABLE && run_is_whole(row)) {
        run_load_whole(row, place, run, &codes, blocks);
        place = (row_place){(const uint8_t *)blocks, 0, 0};
        run = 0;
    } else {
        run_load(row, place, run, &codes);
    }
    const float scale = d->lookup->late_scale
                            ? 1.0f
                            : run_bare_scale(row, place, run, 0, d->floats.params) * scale_factor(row);
    const bool scaled = !ek_known(ek_f32_to_bits(scale)) || scale != 1.0f;
    const bool safe = scaled && ek_analysed(row->format, EK_LEVELS_FINITE);
    const uint32_t scales = wanted ? ek_pack_halves(scale, scale) : 0;
    EK_UNROLL for (uint32_t pair = 0; pair < row->length / 2; pair++) {
        const uint32_t unscaled = safe || wanted ? unscaled_pair(d, &codes, pair) : 0;
        pairs[pair] = scaled ? ek_halves_multiply(unscaled, scales) : unscaled;
    }
}

#endif

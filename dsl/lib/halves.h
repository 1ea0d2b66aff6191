/* From a run's codes to pairs of binary16 numbers, as the matrix units take them.
 *
 * A value is its half of a pair, times the run's scale, its slot's constant weight and the look-up's gain.
 * The last two go into the queries or the output, once. */
#ifndef EK_LIB_HALVES_H
#define EK_LIB_HALVES_H

#include "lib/lookup.h"

#include <float.h>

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

#define HALF_MAX 65504.0f
/* What rounding to binary16 loses: the root mean square of the relative error, and the most of a subnormal.
 */
#define HALF_ROUNDING 2.1e-4f
#define HALF_UNDERFLOW 0x1p-25f

/* Known at generation. */
typedef struct {
    halves_kind kind;
    lookup how;
    uint32_t reach; /* a pair's slots are this far apart */
    float gain;
    bool late_scale;      /* keys only: scales multiply the products instead, in binary32 */
    uint32_t entry_slots; /* of a table */
} half_lookup;

/* ---- Choosing */

static inline float rounded_to_half(float x) {
    return ek_f16_to_f32(ek_f32_to_f16(x));
}

/* x, rounded to binary16's 11 bits. Narrowing and widening would not do: NVIDIA's Vulkan driver drops both.
 */
static inline float leading_part(float x) {
    return ek_bits_to_f32((ek_f32_to_bits(x) + 0x1000) & ~0x1fffu);
}

static inline float rounding_error(float x) {
    return leading_part(x) - x;
}

/* The factor from 1/2 to 1 with which the levels lose least to rounding, the large ones being the rare ones.
 */
static inline float table_factor(const row_runs *row) {
    float best = 1.0f, least = 0.0f;
    const uint32_t levels = 1u << row->code_bits;
    const bool searches = levels <= HALVES_SEARCHED_LEVELS && ek_analysed(row->format, EK_LEVELS_KNOWN);
    EK_UNROLL for (uint32_t i = 0; searches && i < HALVES_GAINS && (i == 0 || least > 0.0f); i++) {
        const float factor = 1.0f - 0.4921f * (float)i / HALVES_GAINS;
        float loss = 0.0f;
        EK_UNROLL for (uint32_t code = 0; code < levels; code++) {
            const float x = factor * ek_level(row->format, code, NULL), error = rounding_error(x) / factor;
            loss += x == 0.0f ? 0.0f : error * error * factor / fabsf(x);
        }
        best = i == 0 || loss < least ? factor : best;
        least = i == 0 || loss < least ? loss : least;
    }
    return best;
}

/* Of a format's levels, once they are divided by a gain: the largest, the root mean square, and that of what
 * they lose to rounding. */
typedef struct {
    float peak, rms, loss;
} level_sizes;

/* A team measures levels that depend on the parameters. */
static inline level_sizes level_sizes_of(const row_runs *row, float gain, const void *params) {
    const bool known = ek_analysed(row->format, EK_LEVELS_KNOWN);
    const uint32_t count = 1u << row->code_bits;
    level_sizes sums = {0};
    for (uint32_t code = known ? 0 : ek_lane(); code < count; code += known ? 1 : ek_team_width()) {
        const float x = ek_level(row->format, code, params) * (1.0f / gain);
        if (!isfinite(x)) continue;
        sums = (level_sizes){fmaxf(sums.peak, fabsf(x)), sums.rms + x * x,
                             sums.loss + rounding_error(x) * rounding_error(x)};
    }
    if (!known)
        sums =
            (level_sizes){ek_team_max_f32(sums.peak), ek_team_sum_f32(sums.rms), ek_team_sum_f32(sums.loss)};
    return (level_sizes){sums.peak, sqrtf(sums.rms / (float)count), sqrtf(sums.loss / (float)count)};
}

/* Whether a value in range may come from a scale and a level whose product is not: a small weight follows. */
static inline bool products_may_overflow(const row_runs *row) {
    return ek_analysed(row->format, EK_SCALES_HALF) && fabsf(common_weight(row)) < 1.0f;
}

/* A power of two brings the largest level well within range: within 1, where products may overflow. */
static inline float table_gain(const row_runs *row) {
    float gain = 1.0f / table_factor(row);
    if (!ek_analysed(row->format, EK_LEVELS_KNOWN)) return gain;
    const float peak = level_sizes_of(row, 1.0f, NULL).peak,
                most = products_may_overflow(row) ? 1.0f : 512.0f;
    EK_UNROLL while (peak > most * gain) {
        gain *= 2.0f;
    }
    EK_UNROLL while (peak > 0.0f && peak < 0.25f * gain) {
        gain *= 0.5f;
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

/* Whether a value is nothing but a level times a scale. */
static inline bool halves_can_scale(const row_runs *row) {
    return row->code_bits && row->terms == 1 && !row->zero_point;
}

/* Whether a table has every level exactly. */
static inline bool table_is_exact(const row_runs *row, float gain) {
    return ek_analysed(row->format, EK_LEVELS_KNOWN) && level_sizes_of(row, gain, NULL).loss == 0.0f;
}

/* How often the scale changes along a row of keys whose scales come late; or that they do not. */
typedef enum { SCALES_EARLY, SCALES_LATE, SCALE_ONCE } scale_timing;

static inline half_lookup halves_choose(const row_runs *row, scale_timing timing, halves_kind wanted,
                                        uint32_t budget) {
    const bool unbounded = products_may_overflow(row) && !ek_analysed(row->format, EK_LEVELS_FINITE);
    if (!halves_can_scale(row) || unbounded || wanted == HALVES_FLOATS)
        return (half_lookup){
            .kind = HALVES_FLOATS, .how = lookup_choose(row, LOOKUP_BEST, budget), .reach = 1};
    const bool mask = timing == SCALE_ONCE && ek_analysed(row->format, EK_LEVELS_AFFINE) &&
                      (wanted == HALVES_BEST || wanted == HALVES_MASK);
    half_lookup h = {.kind = mask ? HALVES_MASK : HALVES_SPLICE,
                     .how = {.kind = LOOKUP_DIRECT},
                     .reach = halves_reach(row)};
    if (ek_analysed(row->format, EK_LEVELS_HALF))
        h = (half_lookup){.kind = HALVES_RAW, .how = {.kind = LOOKUP_DIRECT}, .reach = 1, .gain = 1.0f};
    else if (mask || (wanted != HALVES_TABLE && halves_can_splice(row)))
        h.gain = affine_slope(row->format);
    else
        h = halves_table(row, budget);
    h.late_scale = timing != SCALES_EARLY && h.kind != HALVES_FLOATS;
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
    /* A run's halves are at most `levels.peak` times its *size*, which half_decoder_pairs gives. */
    level_sizes levels;
} half_decoder;

static inline half_decoder half_decoder_request(const row_runs *row, const half_lookup *h, const void *params,
                                                float *levels, float *table) {
    half_decoder d = {.lookup = h, .floats = decoder_request(row, &h->how, params, levels, table)};
    /* The largest of a run's values is about twice their root mean square. */
    d.levels = (level_sizes){1.0f, 0.5f, 0.0f};
    if (h->kind != HALVES_FLOATS && h->kind != HALVES_RAW) d.levels = level_sizes_of(row, h->gain, params);
    /* A table's smallest levels may be subnormal. */
    if (h->kind == HALVES_TABLE && !table_is_exact(row, h->gain)) d.levels.loss += HALF_UNDERFLOW;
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

static inline float pairs_from_floats(const decoder *f, row_place place, uint32_t run, bool wanted,
                                      uint32_t *pairs) {
    float values[RUN_MAX_LENGTH], size = 0.0f;
    decoder_values(f, place, run, values);
    EK_UNROLL for (uint32_t slot = 0; slot < f->row->length; slot += 2) {
        pairs[slot / 2] = wanted ? ek_pack_halves(values[slot], values[slot + 1]) : 0;
        size = fmaxf(size, fmaxf(fabsf(values[slot]), fabsf(values[slot + 1])));
    }
    return wanted ? size : 0.0f;
}

/* The largest magnitude among some halves. As the top of a binary32, a half keeps its place in the order. */
static inline float largest_half(const uint32_t *pairs, uint32_t count) {
    float largest = 0.0f;
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        largest =
            fmaxf(largest, fmaxf(fabsf(ek_bits_to_f32(pairs[i])), fabsf(ek_bits_to_f32(pairs[i] << 16))));
    }
    return ek_native_widen_half(ek_f32_to_bits(largest) >> 16);
}

/* Makes a run's pairs, scaled unless the scale comes late, and returns their size, without a sign. A row that
 * is not `wanted` may hold anything, and gives zeros. */
static inline float half_decoder_pairs(const half_decoder *d, row_place place, uint32_t run, bool wanted,
                                       uint32_t *pairs) {
    const row_runs *row = d->floats.row;
    if (d->lookup->kind == HALVES_FLOATS) return pairs_from_floats(&d->floats, place, run, wanted, pairs);
    run_codes codes;
    uint32_t blocks[RUN_MAX_WORDS + 1];
    if (d->lookup->kind == HALVES_TABLE && run_is_whole(row)) {
        run_load_whole(row, place, run, &codes, blocks);
        place = (row_place){(const uint8_t *)blocks, 0, 0};
        run = 0;
    } else {
        run_load(row, place, run, &codes);
    }
    const float bare = run_bare_scale(row, place, run, 0, d->floats.params);
    const float scale = wanted ? (d->lookup->late_scale ? bare : bare * scale_factor(row)) : 0.0f;
    const bool is_one = ek_known(ek_f32_to_bits(bare)) && bare * scale_factor(row) == 1.0f,
               scaled = !d->lookup->late_scale && !is_one;
    const bool safe = scaled && ek_analysed(row->format, EK_LEVELS_FINITE);
    EK_UNROLL for (uint32_t pair = 0; pair < row->length / 2; pair++) {
        pairs[pair] = safe || wanted ? unscaled_pair(d, &codes, pair) : 0;
    }
    const float unscaled = d->lookup->kind == HALVES_RAW ? largest_half(pairs, row->length / 2) : 1.0f;
    EK_UNROLL for (uint32_t pair = 0; scaled && pair < row->length / 2; pair++) {
        pairs[pair] = ek_halves_multiply(pairs[pair], ek_pack_halves(scale, scale));
    }
    return fabsf(scale) * unscaled;
}

/* ---- What the pairs lose */

/* Halves of size s are off by about `relative` * s + `absolute`, up to the size `most`. */
typedef struct {
    float relative, absolute, most;
} half_error;

static inline half_error half_decoder_error(const half_decoder *d) {
    const level_sizes levels = d->levels;
    /* The products with a mask's codes cancel, in the 22 bits or so that the matrix units keep. */
    if (d->lookup->kind == HALVES_MASK) return (half_error){0x1p-21f * levels.peak, 0.0f, FLT_MAX};
    if (d->lookup->late_scale)
        return (half_error){levels.loss, 0.0f, levels.peak > HALF_MAX ? -1.0f : FLT_MAX};
    const bool narrows_scale =
        d->lookup->kind != HALVES_FLOATS && !ek_analysed(d->floats.row->format, EK_SCALES_HALF);
    const float rounding = HALF_ROUNDING * levels.rms * (narrows_scale ? (float)M_SQRT2 : 1.0f);
    return (half_error){sqrtf(rounding * rounding + levels.loss * levels.loss),
                        HALF_UNDERFLOW * (narrows_scale ? 1.0f + levels.peak : 1.0f),
                        levels.peak > HALF_MAX ? -1.0f : 0.99f * HALF_MAX / fmaxf(levels.peak, 1.0f)};
}

#endif

/* Decodes a run to *pairs* of binary16 numbers, two in a word, which is how tensor cores take their operands.
 *
 * A value is its binary16 number times three factors: the run's scale, the slot's constant weight, and the
 * look-up's gain. The last two are constants, so the kernel folds them into the other operand or the result.
 */
#ifndef EK_TILE_DECODE_F16_H
#define EK_TILE_DECODE_F16_H

#include "tile/decode/f32.h"

/* How codes become pairs. The options k_halves and v_halves take these numbers. */
typedef enum {
    F16_BEST,
    F16_FLOATS, /* decode in binary32, scales and all, and narrow: right for any format */
    F16_RAW,    /* the codes are binary16 already */
    F16_SPLICE, /* affine levels: put two codes into two mantissas, and subtract the rest */
    F16_MASK,   /* leave the codes where they are, as subnormals; the kernel corrects its products */
    F16_TABLE,  /* a shared table of neighbouring codes' levels */
    F16_POINTS, /* put two bytes of a point into two mantissas, and subtract the rest */
    F16_FP8,    /* the hardware's conversion */
} f16_kind;

enum { F16_MANTISSA = 10, F16_PLACES = 8, F16_GAINS = 32, F16_SEARCHED_LEVELS = 32 };

#define F16_MAX 65504.0f
/* The errors of rounding to binary16: the root mean square of the relative one, and the largest absolute one
 * of a subnormal. */
#define F16_ROUNDING 2.1e-4f
#define F16_UNDERFLOW 0x1p-25f

/* A way to decode to pairs. It is known at generation. */
typedef struct {
    f16_kind kind;
    lookup how;
    uint32_t pair_distance; /* the two slots of a pair are this far apart */
    float gain;
    bool late_scale; /* whether the kernel applies the scales to its binary32 products, and the decoder does
                        not */
    uint32_t entry_slots; /* the codes that one entry of a table decodes */
    /* Whether a value is scale * (code - centre) + rest, where the centre is the code whose value is nearest
     * to 0. Unlike scale * code + offset, that cannot cancel, so even the smallest values keep their
     * precision. */
    bool centred;
} f16_lookup;

/* ---- Choosing */

static inline float rounded_to_f16(float x) {
    return ek_f16_to_f32(ek_f32_to_f16(x));
}

/* Rounds x to binary16's 11 bits of precision. It uses integer arithmetic, because NVIDIA's Vulkan driver
 * optimises a conversion to binary16 and back away. */
static inline float leading_part(float x) {
    return ek_bits_to_f32((ek_f32_to_bits(x) + 0x1000) & ~0x1fffu);
}

/* Splits two floats into a pair of their leading parts, and a pair of what is left. */
static inline ek_u32x2 f16_split_pair(float low, float high) {
    return (ek_u32x2){ek_pack_halves(leading_part(low), leading_part(high)),
                      ek_pack_halves(low - leading_part(low), high - leading_part(high))};
}

static inline float rounding_error(float x) {
    return leading_part(x) - x;
}

/* Searches for the factor from 1/2 to 1 under which the levels lose least when they are rounded to binary16.
 * Large levels count for less, since they are rarer. */
static inline float table_factor(const row_runs *row) {
    float best = 1.0f, least = 0.0f;
    const uint32_t levels = 1u << row->code_bits;
    const bool searches = levels <= F16_SEARCHED_LEVELS && ek_analysed(row->format, EK_LEVELS_KNOWN);
    EK_UNROLL for (uint32_t i = 0; searches && i < F16_GAINS && (i == 0 || least > 0.0f); i++) {
        const float factor = 1.0f - 0.4921f * (float)i / F16_GAINS;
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

/* Statistics of a format's levels, after division by a gain: the largest magnitude, the root mean square, and
 * the root mean square of their rounding errors. */
typedef struct {
    float peak, rms, loss;
} level_sizes;

/* Levels that depend on the format's parameters are measured at run time, by the whole team. */
static inline level_sizes level_sizes_of(const row_runs *row, float gain, const void *params) {
    if (row->point_slots > 1)
        return (level_sizes){ek_point_size(row->format, EK_POINT_PEAK),
                             ek_point_size(row->format, EK_POINT_RMS), 0.0f};
    if (ek_analysed(row->format, EK_LEVELS_KNOWN))
        return (level_sizes){ek_level_size(row->format, EK_LEVEL_PEAK, gain),
                             ek_level_size(row->format, EK_LEVEL_RMS, gain),
                             ek_level_size(row->format, EK_LEVEL_LOSS, gain)};
    const uint32_t count = 1u << row->code_bits;
    level_sizes sums = {0};
    for (uint32_t code = ek_lane(); code < count; code += ek_team_width()) {
        const float x = ek_level(row->format, code, params) * (1.0f / gain);
        if (!isfinite(x)) continue;
        sums = (level_sizes){fmaxf(sums.peak, fabsf(x)), sums.rms + x * x,
                             sums.loss + rounding_error(x) * rounding_error(x)};
    }
    sums = (level_sizes){ek_team_max_f32(sums.peak), ek_team_sum_f32(sums.rms), ek_team_sum_f32(sums.loss)};
    return (level_sizes){sums.peak, sqrtf(sums.rms / (float)count), sqrtf(sums.loss / (float)count)};
}

/* Whether scale * level may overflow binary16 although the value does not, because a small constant weight
 * follows. */
static inline bool products_may_overflow(const row_runs *row) {
    return ek_analysed(row->format, EK_SCALES_HALF) && fabsf(common_weight(row)) < 1.0f;
}

/* The gain by which a table's levels are divided. Besides table_factor it has a power of two, which brings
 * the largest level well within range, and below 1 where products may overflow. */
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

/* The bit of a mantissa at which a slot's code is put. Its place within its byte is best, as that saves a
 * shift. A twin's codes lie `skip` bits further on. */
static inline uint32_t f16_place(const row_runs *row, uint32_t slot, uint32_t skip) {
    const uint32_t there = (ek_code_bit(row->format, row->length, slot, 0) + skip) % F16_PLACES;
    return there + row->code_bits <= F16_MANTISSA ? there : 0;
}

/* The binary16 number in whose mantissa bit `to` is worth 1. */
static inline float f16_splice_base(uint32_t to) {
    return (float)(1u << (F16_MANTISSA - to));
}

/* Whether F16_SPLICE is exact. It gives levels in units of their slope, which must be near 1 for their
 * products with the scales to stay in range. */
static inline bool f16_can_splice(const row_runs *row) {
    if (!ek_analysed(row->format, EK_LEVELS_AFFINE) || products_may_overflow(row)) return false;
    const float slope = fabsf(affine_slope(row->format)),
                bias = f16_splice_base(0) - affine_offset(row->format);
    return slope >= 0.5f && slope <= 2.0f && rounded_to_f16(bias) == bias;
}

/* Chooses the slots to pair. Two codes that lie 16 bits apart reach the two halves of a word with one shift.
 */
static inline uint32_t f16_reach(const row_runs *row) {
    const uint32_t first = ek_code_bit(row->format, row->length, 0, 0);
    EK_UNROLL for (uint32_t pair_distance = 1; pair_distance < row->length; pair_distance *= 2) {
        if (ek_code_bit(row->format, row->length, pair_distance, 0) == first + 16) return pair_distance;
    }
    return 1;
}

/* Sizes a table. An entry decodes four codes, two or one: the most for which enough copies fit the budget. */
static inline f16_lookup f16_table(const row_runs *row, uint32_t budget) {
    EK_UNROLL for (uint32_t slots = 4; slots > 0; slots /= 2) {
        lookup how = lookup_table(LOOKUP_SINGLES, slots * row->code_bits, budget);
        const uint32_t enough = slots == 1 ? LOOKUP_LEAST_BYTES : BANKS_BYTES * slots / 4;
        if (how.entry_bytes < enough || (slots > 1 && slots * row->code_bits > 8)) continue;
        how.levels = 1u << row->code_bits;
        how.copy_bytes = max_u32(2 * slots, 4);
        return (f16_lookup){
            .kind = F16_TABLE, .how = how, .pair_distance = 1, .gain = table_gain(row), .entry_slots = slots};
    }
    return (f16_lookup){.kind = F16_FLOATS, .how = {.kind = LOOKUP_DIRECT}, .pair_distance = 1};
}

static inline f16_lookup f16_points(const row_runs *row, uint32_t budget) {
    return (f16_lookup){.kind = F16_POINTS,
                        .how = lookup_points(row, budget),
                        .pair_distance = 1,
                        .gain = affine_slope(row->format)};
}

/* Whether a value is nothing but a level times a scale, and the level can be had in binary16. */
static inline bool f16_can_scale(const row_runs *row) {
    return row->code_bits && row->terms == 1 && !row->zero_point &&
           (row->point_slots == 1 || points_are_bytes(row));
}

/* Whether a table has every level exactly. */
static inline bool table_is_exact(const row_runs *row, float gain) {
    return ek_analysed(row->format, EK_LEVELS_KNOWN) && level_sizes_of(row, gain, NULL).loss == 0.0f;
}

/* When scales are applied: by the decoder; or by the kernel, after each group of runs or once for the whole
 * row. */
typedef enum { SCALES_EARLY, SCALES_LATE, SCALE_ONCE } scale_timing;

static inline f16_lookup f16_choose(const row_runs *row, scale_timing timing, f16_kind wanted,
                                    uint32_t budget) {
    const bool unbounded = products_may_overflow(row) && !ek_analysed(row->format, EK_LEVELS_FINITE);
    if (!f16_can_scale(row) || unbounded || wanted == F16_FLOATS)
        return (f16_lookup){
            .kind = F16_FLOATS, .how = lookup_choose(row, LOOKUP_BEST, budget), .pair_distance = 1};
    const bool mask = timing == SCALE_ONCE && ek_analysed(row->format, EK_LEVELS_AFFINE) &&
                      (wanted == F16_BEST || wanted == F16_MASK);
    f16_lookup h = {.kind = mask ? F16_MASK : F16_SPLICE,
                    .how = {.kind = LOOKUP_DIRECT},
                    .pair_distance = f16_reach(row)};
    if (row->point_slots > 1)
        h = f16_points(row, budget);
    else if (wanted == F16_BEST && codes_are_fp8(row))
        h = (f16_lookup){
            .kind = F16_FP8, .how = {.kind = LOOKUP_FP8}, .pair_distance = 1, .gain = fp8_gain(row->format)};
    else if (ek_analysed(row->format, EK_LEVELS_HALF))
        h = (f16_lookup){.kind = F16_RAW, .how = {.kind = LOOKUP_DIRECT}, .pair_distance = 1, .gain = 1.0f};
    else if (mask || (wanted != F16_TABLE && f16_can_splice(row)))
        h.gain = affine_slope(row->format);
    else
        h = f16_table(row, budget);
    h.late_scale = timing != SCALES_EARLY && h.kind != F16_FLOATS;
    return h;
}

static inline bool has_one_weight(const row_runs *row, uint32_t term) {
    bool same = true;
    EK_UNROLL for (uint32_t i = 1; same && i < ek_stored_values(row->format); i++) {
        same = ek_weight(row->format, term, i) == ek_weight(row->format, term, 0);
    }
    return same;
}

static inline bool is_unweighted(const row_runs *row) {
    bool plain = row->code_bits > 0;
    EK_UNROLL for (uint32_t term = 0; plain && term < row->terms; term++) {
        plain = has_one_weight(row, term);
    }
    return plain;
}

static inline bool f16_can_centre(const row_runs *row) {
    const bool splices = levels_can_be_spliced(row) && row->code_bits <= F16_MANTISSA;
    return !f16_can_scale(row) && (splices || points_are_bytes(row)) && is_unweighted(row);
}

/* As f16_choose, for a kernel that can take centred pairs, which suit formats with an offset or a zero point.
 */
static inline f16_lookup f16_choose_or_centre(const row_runs *row, scale_timing timing, f16_kind wanted,
                                              uint32_t budget) {
    if (wanted == F16_FLOATS || !f16_can_centre(row)) return f16_choose(row, timing, wanted, budget);
    f16_lookup h = {.kind = F16_SPLICE,
                    .how = {.kind = LOOKUP_DIRECT},
                    .pair_distance = f16_reach(row),
                    .gain = affine_slope(row->format)};
    if (row->point_slots > 1) h = f16_points(row, budget);
    h.late_scale = timing != SCALES_EARLY;
    h.centred = true;
    return h;
}

/* Whether no constant factor is left for the kernel. */
static inline bool f16_is_final(const f16_lookup *h) {
    return h->kind == F16_FLOATS || h->centred;
}

/* The factor for a scale before it is narrowed. A scale that is stored as binary16 stays as it is, and so is
 * exact. Any other takes the common weight, so that it is in range whenever its values are. */
static inline float scale_factor(const row_runs *row) {
    return ek_analysed(row->format, EK_SCALES_HALF) ? 1.0f : common_weight(row);
}

/* The constant factor that a slot's binary16 number still lacks. For F16_MASK, the kernel also undoes the
 * code's place in the mantissa. */
static inline float f16_weight(const row_runs *row, const f16_lookup *h, uint32_t run, uint32_t slot) {
    if (f16_is_final(h)) return 1.0f;
    return h->gain * (h->late_scale || ek_analysed(row->format, EK_SCALES_HALF) ? common_weight(row) : 1.0f) *
           run_weight(row, 0, run, slot);
}

/* ---- Setting up, in the same steps as a decoder of f32.h */

typedef struct {
    const f16_lookup *lookup;
    decoder floats;
    uint32_t splices[F16_PLACES];
    /* A run's numbers are at most `levels.peak` times the run's *size*, which f16_decode_pairs returns. */
    level_sizes levels;
} f16_decoder;

/* Makes the constant into which codes are put at bit `to`. */
static inline void f16_prepare_splice(f16_decoder *d, uint32_t to) {
    const uint32_t flip = ek_analysed(d->floats.row->format, EK_AFFINE_FLIP) << to;
    const uint32_t both =
        0x10001 * (d->lookup->kind == F16_MASK ? flip : flip | ek_f32_to_f16(f16_splice_base(to)).bits);
    if (both && ek_known(d->splices[to])) d->splices[to] = in_a_register(both);
}

static inline f16_decoder f16_decoder_begin(const row_runs *row, const f16_lookup *h, const void *params,
                                            float *levels, float *table) {
    f16_decoder d = {.lookup = h, .floats = decoder_begin(row, &h->how, params, levels, table)};
    /* The largest of a run's values is about twice their root mean square. */
    d.levels = (level_sizes){1.0f, 0.5f, 0.0f};
    if (!f16_is_final(h) && h->kind != F16_RAW) d.levels = level_sizes_of(row, h->gain, params);
    /* A table's smallest levels may be subnormal. */
    if (h->kind == F16_TABLE && !table_is_exact(row, h->gain)) d.levels.loss += F16_UNDERFLOW;
    EK_UNROLL for (uint32_t slot = 0; (h->kind == F16_SPLICE || h->kind == F16_MASK) && slot < row->length;
                   slot++) {
        f16_prepare_splice(&d, f16_place(row, slot, 0));
    }
    return d;
}

/* What a table holds of each level. */
typedef enum { LEVEL_ROUNDED, LEVEL_LEADING, LEVEL_TRAILING } level_part;

static inline uint32_t pack_levels(const float *levels, level_part part) {
    return part == LEVEL_ROUNDED ? ek_pack_halves(levels[0], levels[1])
                                 : f16_split_pair(levels[0], levels[1])[part == LEVEL_TRAILING];
}

static inline void f16_fill_table(const f16_decoder *d, level_part part, float *table) {
    const decoder *f = &d->floats;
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
        const uint32_t first = pack_levels(levels, part),
                       second = slots == 4 ? pack_levels(levels + 2, part) : first;
        ((ek_u32x4 *)table)[i] = (ek_u32x4){first, second, first, second};
    }
}

static inline void f16_decoder_build_table(const f16_decoder *d) {
    if (d->lookup->kind == F16_TABLE)
        f16_fill_table(d, LEVEL_ROUNDED, d->floats.table);
    else
        decoder_build_table(&d->floats);
}

/* ---- Decoding */

/* Returns `base` XOR two slots' codes, one at bit `to` of each half of the word. */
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

/* For F16_POINTS: the bytes of a slot and the next, less `centre`. */
static inline uint32_t point_pair(const decoder *d, const run_codes *codes, uint32_t slot, float centre) {
    const float base = f16_splice_base(0);
    const uint32_t placed = ek_permute_bytes(decoder_bytes(d, codes, slot & ~3u), ek_f32_to_f16(base).bits,
                                             slot % 4 ? 0x5352 : 0x5150);
    return ek_halves_subtract(placed, ek_pack_halves(base + centre, base + centre));
}

/* For F16_SPLICE and F16_POINTS: a pair's integers, less `centre`. */
static inline uint32_t integer_pair(const f16_decoder *d, const run_codes *codes, uint32_t pair,
                                    float centre) {
    const row_runs *row = d->floats.row;
    const uint32_t low = pair_slot(d->lookup->pair_distance, pair, 0),
                   high = pair_slot(d->lookup->pair_distance, pair, 1);
    if (d->lookup->kind == F16_POINTS) return point_pair(&d->floats, codes, low, centre);
    const uint32_t to =
        f16_place(row, low, codes->skips[ek_code_bit(row->format, row->length, low, 0) / EK_SEGMENT_SPAN]);
    const float bias = f16_splice_base(to) + centre;
    return ek_halves_subtract(pair_onto(row, codes, low, high, to, d->splices[to]),
                              ek_pack_halves(bias, bias));
}

static inline uint32_t unscaled_pair(const f16_decoder *d, const run_codes *codes, uint32_t pair) {
    const decoder *f = &d->floats;
    const uint32_t low = pair_slot(d->lookup->pair_distance, pair, 0),
                   high = pair_slot(d->lookup->pair_distance, pair, 1);
    if (d->lookup->kind == F16_FP8) return fp8_pair(f->row, codes, low);
    if (d->lookup->kind == F16_RAW) return pair_onto(f->row, codes, low, high, 0, 0);
    if (d->lookup->kind == F16_TABLE) {
        if (d->lookup->entry_slots == 4) {
            const ek_u32x2 two = *(const ek_u32x2 *)table_entry(f, f->table, codes, low & ~3u, 4);
            return two[pair % 2];
        }
        if (d->lookup->entry_slots == 2) return *(const uint32_t *)table_entry(f, f->table, codes, low, 2);
        return *(const uint32_t *)table_entry(f, f->table, codes, low, 1) +
               (*(const uint32_t *)table_entry(f, f->table, codes, high, 1) << 16);
    }
    if (d->lookup->kind != F16_MASK) return integer_pair(d, codes, pair, -affine_offset(f->row->format));
    const uint32_t to = f16_place(f->row, low, 0);
    return pair_onto(f->row, codes, low, high, to, d->splices[to]);
}

/* A run's value is step * (code - centre) + rest. A kernel that applies those `late` works in binary32, and
 * so can do with the middle code for a centre. */
typedef struct {
    float step, centre, rest;
} centred_run;

static inline centred_run run_centred(const decoder *d, row_place place, uint32_t run, bool late) {
    const row_runs *row = d->row;
    const float slope = affine_slope(row->format), step = run_scale(row, place, run, 0, d->params) * slope;
    float first = affine_offset(row->format), offset = EMPTY_SUM;
    if (row->zero_point) first -= run_bare_scale(row, place, run, EK_ZERO_POINT, d->params) / slope;
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        offset += run_scale(row, place, run, term, d->params) * ek_weight(row->format, term, 0);
    }
    const float zero = -first - (row->terms > 1 && step != 0.0f ? offset * ek_native_reciprocal(step) : 0.0f);
    const float centre = late ? (float)(1u << affine_bits(row)) / 2
                              : rintf(fminf(fmaxf(zero, 0.0f), (float)low_mask(affine_bits(row))));
    return (centred_run){step, centre, step * (centre + first) + offset};
}

static inline float centred_pairs(const f16_decoder *d, row_place place, uint32_t run, bool wanted,
                                  uint32_t *pairs) {
    const row_runs *row = d->floats.row;
    run_codes codes;
    run_load(row, place, run, &codes);
    const centred_run c = run_centred(&d->floats, place, run, d->lookup->late_scale);
    const float step = wanted ? c.step : 0.0f, rest = wanted ? c.rest : 0.0f;
    EK_UNROLL for (uint32_t pair = 0; pair < row->length / 2; pair++) {
        pairs[pair] = integer_pair(d, &codes, pair, c.centre);
        if (!d->lookup->late_scale)
            pairs[pair] = ek_halves_fma(pairs[pair], ek_pack_halves(step, step), ek_pack_halves(rest, rest));
    }
    const float reach = row->point_slots > 1
                            ? ek_point_size(row->format, EK_POINT_PEAK) + fabsf(c.centre - POINT_BYTE_BIAS)
                            : fmaxf(c.centre, (float)low_mask(row->code_bits) - c.centre);
    return fabsf(step) * fmaxf(reach, 1.0f) + fabsf(rest);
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

/* Raises `largest` by the magnitudes in `count` pairs. Binary16 numbers compare correctly as the top bits of
 * floats, which is how `largest` holds one. */
static inline float larger_f16(float largest, const uint32_t *pairs, uint32_t count) {
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        largest =
            fmaxf(largest, fmaxf(fabsf(ek_bits_to_f32(pairs[i])), fabsf(ek_bits_to_f32(pairs[i] << 16))));
    }
    return largest;
}

static inline float largest_f16(const uint32_t *pairs, uint32_t count) {
    return ek_native_widen_half(ek_f32_to_bits(larger_f16(0.0f, pairs, count)) >> 16);
}

/* Decodes a run to pairs, which are scaled unless the scale comes late, and returns the run's size. A row
 * that is not `wanted` may hold anything, even NaN, and gives zeros. */
static inline float f16_decode_pairs(const f16_decoder *d, row_place place, uint32_t run, bool wanted,
                                     uint32_t *pairs) {
    const row_runs *row = d->floats.row;
    if (d->lookup->kind == F16_FLOATS) return pairs_from_floats(&d->floats, place, run, wanted, pairs);
    if (d->lookup->centred) return centred_pairs(d, place, run, wanted, pairs);
    run_codes codes;
    uint32_t blocks[RUN_MAX_WORDS + 1];
    if (d->lookup->kind == F16_TABLE && run_is_whole(row)) {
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
    const float unscaled = d->lookup->kind == F16_RAW ? largest_f16(pairs, row->length / 2) : 1.0f;
    EK_UNROLL for (uint32_t pair = 0; scaled && pair < row->length / 2; pair++) {
        pairs[pair] = ek_halves_multiply(pairs[pair], ek_pack_halves(scale, scale));
    }
    return fabsf(scale) * unscaled;
}

/* ---- The error of the pairs */

/* The numbers of a run of size s are off by about `relative` * s + `absolute`. Above the size `most` they may
 * overflow. */
typedef struct {
    float relative, absolute, most;
} f16_error;

static inline f16_error f16_decoder_error(const f16_decoder *d) {
    const level_sizes levels = d->levels;
    /* A late offset cancels much of a product, and tensor cores keep only about 22 bits of it. */
    if (d->lookup->kind == F16_MASK || (d->lookup->centred && d->lookup->late_scale))
        return (f16_error){0x1p-21f * levels.peak, 0.0f, FLT_MAX};
    if (d->lookup->late_scale) return (f16_error){levels.loss, 0.0f, levels.peak > F16_MAX ? -1.0f : FLT_MAX};
    /* The step, the rest and the result are each rounded. */
    if (d->lookup->centred)
        return (f16_error){F16_ROUNDING, F16_UNDERFLOW * (float)(1u << affine_bits(d->floats.row)),
                           0.99f * F16_MAX};
    const bool narrows_scale =
        d->lookup->kind != F16_FLOATS && !ek_analysed(d->floats.row->format, EK_SCALES_HALF);
    const float rounding = F16_ROUNDING * levels.rms * (narrows_scale ? (float)M_SQRT2 : 1.0f);
    return (f16_error){sqrtf(rounding * rounding + levels.loss * levels.loss),
                       F16_UNDERFLOW * (narrows_scale ? 1.0f + levels.peak : 1.0f),
                       levels.peak > F16_MAX ? -1.0f : 0.99f * F16_MAX / fmaxf(levels.peak, 1.0f)};
}

#endif

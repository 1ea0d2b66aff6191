/* Decodes a run to floats on a GPU, by the cheapest look-up that the format and the target allow. */
#ifndef EK_TILE_DECODE_F32_H
#define EK_TILE_DECODE_F32_H

#include "tile/decode/codes.h"
#include "tile/target.h"

/* How codes become levels. The options lookup, k_lookup and v_lookup take these numbers. */
typedef enum {
    LOOKUP_BEST,
    LOOKUP_DIRECT,  /* the format's own expression */
    LOOKUP_SPLICE,  /* affine levels: put the code into a float's mantissa, and subtract the rest */
    LOOKUP_SHUFFLE, /* each lane of a team holds one level */
    LOOKUP_SINGLES, /* a shared table of levels */
    LOOKUP_PAIRS,   /* a shared table of two neighbouring codes' levels */
    LOOKUP_QUERY,   /* keys only: a shared table of several codes' products with the queries (qk_fma.h) */
} lookup_kind;

enum {

    LOOKUP_LEAST_BYTES = 16,
    LOOKUP_MAX_BITS = 10,
    SPLICE_PLACES = 23, /* the bits of a mantissa */
};

/* A way to look levels up. It is known at generation. */
typedef struct {
    lookup_kind kind;
    uint32_t levels;                               /* the number of levels that a table is made from, or 0 */
    uint32_t copy_bytes, entry_bytes, table_bytes; /* an entry has several copies, against bank conflicts */
} lookup;

/* The shared bytes that a kernel's tables may take in all. */
static inline uint32_t lookup_budget(void) {
    const uint32_t limit = ek_target(EK_SHARED_LIMIT);
    const uint32_t large = limit > 96 * 1024 ? 72 * 1024 : min_u32(limit / 2 + 2 * 1024, 26 * 1024);
    return ek_option("table_bytes",
                     ek_target(EK_SUBGROUPS) && ek_target(EK_TEAM_WIDTH) == 32 ? large : limit / 8);
}

/* Sizes a table, with as many copies of each entry as fit the budget. If too few do, the look-up is direct.
 */
static inline lookup lookup_table(lookup_kind kind, uint32_t code_bits, uint32_t budget) {
    const uint32_t index_bits = kind == LOOKUP_PAIRS ? 2 * code_bits : code_bits;
    if (index_bits > LOOKUP_MAX_BITS || budget >> index_bits < LOOKUP_LEAST_BYTES)
        return (lookup){.kind = LOOKUP_DIRECT};
    const uint32_t entry_bytes = min_u32(BANKS_BYTES, 1u << log2_u32(budget >> index_bits));
    return (lookup){kind, 1u << code_bits, kind == LOOKUP_PAIRS ? 8 : 4, entry_bytes,
                    entry_bytes << index_bits};
}

static inline float affine_slope(const ek_format *format) {
    const uint32_t flip = ek_analysed(format, EK_AFFINE_FLIP);
    return ek_level(format, flip ^ 1, NULL) - ek_level(format, flip, NULL);
}

/* Whether LOOKUP_SPLICE applies. It gives levels in units of their slope. Where a zero point or another term
 * must cancel them exactly, that slope has to be a power of two. */
static inline bool levels_can_be_spliced(const row_runs *row) {
    if (!row->code_bits || !ek_analysed(row->format, EK_LEVELS_AFFINE)) return false;
    return !(row->zero_point || row->cancels) || (ek_f32_to_bits(affine_slope(row->format)) & 0x7fffff) == 0;
}

/* Chooses a look-up: the `wanted` one if it applies, or else the best. A table may take `budget` shared
 * bytes. */
static inline lookup lookup_choose(const row_runs *row, lookup_kind wanted, uint32_t budget) {
    const uint32_t bits = row->code_bits;
    if (!bits || wanted == LOOKUP_DIRECT) return (lookup){.kind = LOOKUP_DIRECT};
    const bool any = wanted == LOOKUP_BEST || wanted == LOOKUP_QUERY;
    const lookup pairs = lookup_table(LOOKUP_PAIRS, bits, row->length > 1 ? budget : 0);
    const bool fast_pairs = pairs.entry_bytes == BANKS_BYTES;
    if (wanted == LOOKUP_PAIRS ? pairs.levels > 0 : any && fast_pairs && bits <= 4) return pairs;
    if ((any || wanted == LOOKUP_SPLICE) && levels_can_be_spliced(row))
        return (lookup){.kind = LOOKUP_SPLICE};
    const bool fits_team = ek_target(EK_SUBGROUPS) && bits <= log2_u32(ek_target(EK_TEAM_WIDTH));
    if ((any || wanted == LOOKUP_SHUFFLE) && fits_team) return (lookup){.kind = LOOKUP_SHUFFLE};
    return lookup_table(LOOKUP_SINGLES, bits, budget);
}

/* Whether two ways to cut one format into runs can share a table: they order the bits of its index alike. */
static inline bool tables_agree(const row_runs *a, const row_runs *b) {
    bool agree = true;
    EK_UNROLL for (uint32_t bit = 0; bit < a->code_bits; bit++) {
        agree = agree && code_piece(a, bit) == code_piece(b, bit);
    }
    return agree;
}

/* The lengths of the two shared arrays that a decoder takes. An array that its look-up does not need is never
 * touched, and so takes no memory. */
static inline uint32_t lookup_levels_floats(const lookup *how) {
    return round_up_u32(max_u32(how->levels, 1), 4);
}

static inline uint32_t lookup_table_floats(const lookup *how) {
    return max_u32(how->table_bytes / 4, 4);
}

static inline uint32_t lookup_shared_bytes(const lookup *how) {
    return how->table_bytes + (how->levels ? 4 * lookup_levels_floats(how) : 0);
}

/* ---- Splicing: an integer code becomes a float by being put into the mantissa of a constant */

/* The lowest level, in units of the slope. */
static inline float affine_offset(const ek_format *format) {
    return ek_level(format, ek_analysed(format, EK_AFFINE_FLIP), NULL) / affine_slope(format);
}

/* The float in whose mantissa bit `to` is worth 1. */
static inline float splice_base(uint32_t to) {
    return (float)(1u << (SPLICE_PLACES - to));
}

/* The bit of the mantissa at which a code is put. Its place within its half word is best, as that saves a
 * shift, but only if the offset can then be subtracted exactly. */
static inline uint32_t splice_place(const row_runs *row, uint32_t first_bit) {
    const uint32_t there = first_bit & (codes_join_bytewise(row) ? 8 : 15);
    const float offset = affine_offset(row->format), base = splice_base(there);
    return there + row->code_bits <= SPLICE_PLACES && base - (base - offset) == offset
               ? there
               : SPLICE_PLACES - row->code_bits;
}

/* ---- Setting up
 *
 * All lanes call decoder_begin, decoder_store_levels, a barrier, decoder_build_table and another barrier. A
 * kernel can start its first tile's loads after decoder_begin. Before it, they would delay the loads of the
 * levels. */

typedef struct {
    const row_runs *row;
    const lookup *how;
    const void *params;
    float *levels, *table; /* in shared memory */
    uint32_t copy_at;      /* the offset of this lane's copy within an entry */
    ek_f32x4 fetched;
    uint32_t splices[SPLICE_PLACES]; /* the constants to splice into, by the bit at which a code is put */
} decoder;

static inline ek_f32x4 decoder_levels_from(const decoder *d, uint32_t code) {
    ek_f32x4 levels = {0};
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
        levels[i] = ek_level(d->row->format, code + i, d->params);
    }
    return levels;
}

static inline decoder decoder_begin(const row_runs *row, const lookup *how, const void *params, float *levels,
                                    float *table) {
    decoder d = {.row = row, .how = how, .params = params, .levels = levels, .table = table};
    if (how->table_bytes) d.copy_at = computed_once(ek_lane() * how->copy_bytes % how->entry_bytes);
    if (how->kind == LOOKUP_SHUFFLE)
        d.fetched[0] =
            ek_bits_to_f32(computed_once(ek_f32_to_bits(ek_level(row->format, ek_lane(), params))));
    EK_UNROLL for (uint32_t bit = 0; how->kind == LOOKUP_SPLICE && bit < 16; bit++) {
        const uint32_t to = splice_place(row, bit);
        if (ek_known(d.splices[to]))
            d.splices[to] = in_a_register(ek_f32_to_bits(splice_base(to)) |
                                          ek_analysed(row->format, EK_AFFINE_FLIP) << to);
    }
    if (how->levels) d.fetched = decoder_levels_from(&d, 4 * ek_local_id());
    return d;
}

static inline void decoder_store_levels(const decoder *d) {
    if (!d->how->levels) return;
    if (4 * ek_local_id() < d->how->levels) ((ek_f32x4 *)d->levels)[ek_local_id()] = d->fetched;
    for (uint32_t i = ek_local_id() + ek_local_size(); 4 * i < d->how->levels; i += ek_local_size())
        ((ek_f32x4 *)d->levels)[i] = decoder_levels_from(d, 4 * i);
}

static inline void decoder_build_table(const decoder *d) {
    if (!d->how->levels) return;
    const uint32_t vectors = d->how->table_bytes / 16;
    const bool pairs = d->how->kind == LOOKUP_PAIRS;
    for (uint32_t done = 0; done < vectors; done += ek_local_size()) {
        const uint32_t i = done + ek_local_id();
        if (vectors % ek_local_size() != 0 && i >= vectors) continue;
        const uint32_t index = i / (d->how->entry_bytes / 16);
        const float first = d->levels[pairs ? field_code(d->row, index, 2, 0) : index];
        const float second = pairs ? d->levels[field_code(d->row, index, 2, 1)] : first;
        ((ek_f32x4 *)d->table)[i] = (ek_f32x4){first, second, first, second};
    }
}

/* ---- Decoding */

/* The address of this lane's copy of the entry that a field selects. */
static inline const void *table_entry(const decoder *d, const void *table, const run_codes *codes,
                                      uint32_t slot, uint32_t slots) {
    return (const uint8_t *)table +
           run_field_onto(d->row, codes, slot, slots, log2_u32(d->how->entry_bytes), d->copy_at);
}

/* The level in units of the slope. */
static inline float spliced_level(const decoder *d, const run_codes *codes, uint32_t slot) {
    const uint32_t to =
        splice_place(d->row, codes_source(codes, ek_code_bit(d->row->format, d->row->length, slot, 0)));
    return ek_bits_to_f32(run_field_onto(d->row, codes, slot, 1, to, d->splices[to])) -
           (splice_base(to) - affine_offset(d->row->format));
}

static inline float decoder_level(const decoder *d, const run_codes *codes, uint32_t slot) {
    const row_runs *row = d->row;
    switch (d->how->kind) {
    case LOOKUP_SPLICE: return spliced_level(d, codes, slot);
    case LOOKUP_SHUFFLE: return ek_shuffle_f32(d->fetched[0], run_code(row, codes, slot));
    case LOOKUP_SINGLES: return *(const float *)table_entry(d, d->table, codes, slot, 1);
    case LOOKUP_PAIRS: {
        const ek_f32x2 pair = *(const ek_f32x2 *)table_entry(d, d->table, codes, slot & ~1u, 2);
        return pair[slot % 2];
    }
    default: return ek_level(row->format, run_code(row, codes, slot), d->params);
    }
}

static inline void decoder_scales(const decoder *d, row_place place, uint32_t run, float *scales) {
    EK_UNROLL for (uint32_t term = 0; term < d->row->terms; term++) {
        scales[term] = run_scale(d->row, place, run, term, d->params);
    }
    if (d->how->kind == LOOKUP_SPLICE) scales[0] *= affine_slope(d->row->format);
}

static inline void decoder_levels(const decoder *d, row_place place, uint32_t run, float *levels) {
    run_codes codes;
    if (d->row->code_bits) run_load(d->row, place, run, &codes);
    EK_UNROLL for (uint32_t slot = 0; slot < d->row->length; slot++) {
        levels[slot] = d->row->code_bits ? decoder_level(d, &codes, slot)
                                         : run_decode(d->row, place, run, slot, d->params);
    }
}

static inline void decoder_subtract_zero_point(const decoder *d, row_place place, uint32_t run,
                                               float *levels) {
    if (!d->row->zero_point) return;
    const float unit = d->how->kind == LOOKUP_SPLICE ? affine_slope(d->row->format) : 1.0f;
    const float zero = run_bare_scale(d->row, place, run, EK_ZERO_POINT, d->params) / unit;
    EK_UNROLL for (uint32_t slot = 0; slot < d->row->length; slot++) {
        levels[slot] -= zero;
    }
}

/* Decodes a run to its final values. */
static inline void decoder_values(const decoder *d, row_place place, uint32_t run, float *values) {
    float scales[EK_MAX_TERMS];
    decoder_levels(d, place, run, values);
    decoder_subtract_zero_point(d, place, run, values);
    decoder_scales(d, place, run, scales);
    EK_UNROLL for (uint32_t slot = 0; slot < d->row->length; slot++) {
        values[slot] = sum_of_terms(d->row, run, slot, values[slot], scales);
    }
}

/* Decodes a run but leaves its scales apart, so that a kernel can apply each once. The value of a slot is
 * scales[0] * levels[slot] * separate_weight(0), plus scales[term] * separate_weight(term) for each later
 * term. */
static inline void decoder_terms(const decoder *d, row_place place, uint32_t run, float *levels,
                                 float *scales) {
    if (d->row->cancels) {
        decoder_values(d, place, run, levels);
        scales[0] = 1.0f;
        return;
    }
    decoder_levels(d, place, run, levels);
    decoder_subtract_zero_point(d, place, run, levels);
    decoder_scales(d, place, run, scales);
}

#endif

/* A row as runs: the stretches that one lane decodes (ek_experimental.h defines them).
 *
 * Which run a lane takes is a run-time value, but once its words are in registers and shifted into line,
 * every bit is at a place known at generation. A format that the analysis could not take apart still has
 * runs: they are consecutive values, and each comes from a call of its `decode`. */
#ifndef EK_LIB_RUNS_H
#define EK_LIB_RUNS_H

#include "lib/basis.h"

enum { RUN_MAX_LENGTH = 32, RUN_MAX_WORDS = EK_SEGMENT_SPAN / 32 };

/* Known at generation. */
typedef struct {
    const ek_format *format;
    uint32_t bytes, values; /* of the row; the values are stored ones */
    uint32_t code_bits;     /* 0 on the slow path */
    uint32_t terms;
    bool zero_point, cancels; /* EK_HAS_ZERO_POINT and EK_TERMS_CANCEL */
    uint32_t length, count;   /* of a run, and of the runs in the row */
    uint32_t period_runs, period_bytes;
} row_runs;

/* Cuts a row of `natural` values into the longest runs it has, up to `longest`, a power of two. */
static inline row_runs row_runs_of(const ek_format *format, uint32_t natural, uint32_t longest) {
    row_runs row = {.format = format,
                    .bytes = natural / format->values * format->bytes,
                    .values = basis_length(format, EK_STORED, natural),
                    .code_bits = ek_option("analyse", 1) ? ek_analysed(format, EK_CODE_BITS) : 0,
                    .terms = 1,
                    .length = longest};
    EK_UNROLL for (; row.length > 1; row.length /= 2) {
        const uint32_t period = row.code_bits ? ek_run_count(format, row.length) * row.length : row.length;
        if (period && row.values % period == 0) break;
    }
    row.count = row.values / row.length;
    if (row.code_bits) {
        row.terms = ek_analysed(format, EK_TERMS);
        row.zero_point = ek_analysed(format, EK_HAS_ZERO_POINT);
        row.cancels = ek_analysed(format, EK_TERMS_CANCEL);
        row.period_runs = ek_run_count(format, row.length);
        row.period_bytes = row.period_runs * row.length / ek_stored_values(format) * format->bytes;
    }
    return row;
}

/* The bits that a run's segments cover. */
static inline uint32_t run_bits(const row_runs *row) {
    uint32_t bits = 0;
    EK_UNROLL for (uint32_t segment = 0;
                   row->code_bits && segment < ek_run_segments(row->format, row->length); segment++) {
        bits += ek_segment_bits(row->format, row->length, segment);
    }
    return bits;
}

/* Which of the row's stored values a slot holds. */
static inline uint32_t run_value(const row_runs *row, uint32_t run, uint32_t slot) {
    if (!row->code_bits) return run * row->length + slot;
    return run / row->period_runs * row->period_runs * row->length +
           ek_run_value(row->format, row->length, run % row->period_runs, slot);
}

/* With slots paired `reach` apart, the one that is member `e` of a pair. */
static inline uint32_t pair_slot(uint32_t reach, uint32_t pair, uint32_t e) {
    return pair / reach * 2 * reach + pair % reach + e * reach;
}

/* A weight that every value has in term 0, or else 1. It is simplest as a part of the scale. */
static inline float common_weight(const row_runs *row) {
    return row->code_bits && !ek_analysed(row->format, EK_WEIGHTED) ? ek_weight(row->format, 0, 0) : 1.0f;
}

static inline float run_weight(const row_runs *row, uint32_t term, uint32_t run, uint32_t slot) {
    if (!row->code_bits || (term == 0 && !ek_analysed(row->format, EK_WEIGHTED))) return 1.0f;
    return ek_weight(row->format, term, run_value(row, run, slot));
}

/* A kernel may sum each term over a run on its own, and apply its scale and weights once. But terms that can
 * cancel are added up first, value by value: a large activation would magnify what rounding leaves of them.
 * These two give the terms and weights that are left for the kernel. */
static inline uint32_t separate_terms(const row_runs *row) {
    return row->cancels ? 1 : row->terms;
}

static inline float separate_weight(const row_runs *row, uint32_t term, uint32_t run, uint32_t slot) {
    return row->cancels ? 1.0f : run_weight(row, term, run, slot);
}

/* A slot's whole value. */
static inline float sum_of_terms(const row_runs *row, uint32_t run, uint32_t slot, float level,
                                 const float *scales) {
    float offset = EMPTY_SUM;
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        offset += scales[term] * run_weight(row, term, run, slot);
    }
    return level * (scales[0] * run_weight(row, 0, run, slot)) + offset;
}

/* ---- Loading */

/* A row lies at `memory` + `at` + `step`, where `memory` is a multiple of 4. Rows that differ only in a
 * `step` that is a multiple of 4 too share all their address arithmetic. */
typedef struct {
    const uint8_t *memory;
    uint32_t at, step;
} row_place;

typedef struct {
    uint32_t words[EK_MAX_SEGMENTS][RUN_MAX_WORDS];
    uint32_t skips[EK_MAX_SEGMENTS]; /* the bits before the segment's first: known at generation */
} run_codes;

/* Runs 2k and 2k + 1 are *twins* if each segment of the second starts a few bits after that of the first, the
 * same for every k, as when they have the low and the high nibbles of the same bytes. Returns that distance,
 * or 0. */
static inline uint32_t twin_skip(const row_runs *row, uint32_t segment) {
    uint32_t skip = 0;
    bool alike = row->period_runs % 2 == 0;
    EK_UNROLL for (uint32_t run = 0; alike && run < row->period_runs; run += 2) {
        const uint32_t apart = ek_segment_start(row->format, row->length, run + 1, segment) -
                               ek_segment_start(row->format, row->length, run, segment);
        alike = apart < 8 && (run == 0 || apart == skip);
        skip = apart;
    }
    return alike ? skip : 0;
}

static inline bool runs_are_twins(const row_runs *row) {
    bool twins = row->code_bits > 0;
    EK_UNROLL for (uint32_t segment = 0; twins && segment < ek_run_segments(row->format, row->length);
                   segment++) {
        twins = twin_skip(row, segment) > 0;
    }
    return twins;
}

/* The number of bits, up to 32, of which the start of this segment is a multiple in any row, in every run
 * whose number `step` divides. */
static inline uint32_t segment_granularity(const row_runs *row, uint32_t segment, uint32_t step) {
    uint32_t starts = 32 | 8 * row->format->alignment;
    EK_UNROLL for (uint32_t run = 0; run < row->period_runs; run += step) {
        starts |= ek_segment_start(row->format, row->length, run, segment);
    }
    return starts & (0 - starts);
}

static inline uint32_t run_period_at(const row_runs *row, row_place place, uint32_t run) {
    return place.at + run / row->period_runs * row->period_bytes;
}

/* Reads whole words, and so up to 3 bytes before the row and 7 after it. With `twins`, the run is even, and
 * the words hold the codes of the next one too. */
static inline void run_load_words(const row_runs *row, row_place place, uint32_t run, bool twins,
                                  run_codes *codes) {
    EK_UNROLL for (uint32_t segment = 0; segment < ek_run_segments(row->format, row->length); segment++) {
        const uint32_t bits =
            ek_segment_bits(row->format, row->length, segment) + (twins ? twin_skip(row, segment) : 0);
        const uint32_t slack = 32 - segment_granularity(row, segment, twins ? 2 : 1);
        const uint32_t start = ek_segment_start(row->format, row->length, run % row->period_runs, segment);
        const uint32_t byte = run_period_at(row, place, run) + start / 8 + place.step;
        const uint32_t *words = (const uint32_t *)(place.memory + (byte & ~3u));
        const uint32_t shift = slack ? byte % 4 * 8 + start % 8 : 0;
        codes->skips[segment] = 0;
        EK_UNROLL for (uint32_t i = 0; 32 * i < bits; i++) {
            codes->words[segment][i] =
                ek_funnel_shift(words[i], 32 * (i + 1) < slack + bits ? words[i + 1] : 0, shift);
        }
    }
}

static inline void run_load(const row_runs *row, row_place place, uint32_t run, run_codes *codes) {
    run_load_words(row, place, run, false, codes);
}

/* Whether a run has its blocks to itself, and the words that hold its codes mostly hold its scale too. */
static inline bool run_is_whole(const row_runs *row) {
    return row->period_runs == 1 && row->format->alignment == 2 && row->period_bytes % 4 == 2 &&
           8 * row->period_bytes == run_bits(row) + 16;
}

/* As run_load, for such a run. `blocks` gets its bytes, from which the scale needs no load of its own. */
static inline void run_load_whole(const row_runs *row, row_place place, uint32_t run, run_codes *codes,
                                  uint32_t *blocks) {
    const uint32_t byte = run_period_at(row, place, run) + place.step, count = (row->period_bytes + 2) / 4;
    const uint32_t *words = (const uint32_t *)(place.memory + (byte & ~3u));
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        blocks[i] = ek_funnel_shift(words[i], i + 1 < count ? words[i + 1] : 0, byte % 4 * 8);
    }
    EK_UNROLL for (uint32_t segment = 0; segment < ek_run_segments(row->format, row->length); segment++) {
        const uint32_t start = ek_segment_start(row->format, row->length, 0, segment);
        codes->skips[segment] = start % 32;
        EK_UNROLL for (uint32_t i = start / 32; i < count; i++) {
            codes->words[segment][i - start / 32] = blocks[i];
        }
    }
}

/* Turns the codes of an even run into those of its twin. */
static inline void codes_to_twin(const row_runs *row, run_codes *codes) {
    EK_UNROLL for (uint32_t segment = 0; segment < ek_run_segments(row->format, row->length); segment++) {
        codes->skips[segment] = twin_skip(row, segment);
    }
}

/* Where a bit that ek_code_bit names is among the words. */
static inline uint32_t codes_source(const run_codes *codes, uint32_t bit) {
    return bit + codes->skips[bit / EK_SEGMENT_SPAN];
}

/* Without the common weight. */
static inline float run_bare_scale(const row_runs *row, row_place place, uint32_t run, uint32_t term,
                                   const void *params) {
    if (!row->code_bits) return 1.0f;
    return ek_run_scale(row->format, row->length, run % row->period_runs, term,
                        place.memory + (run_period_at(row, place, run) + place.step), params);
}

static inline float run_scale(const row_runs *row, row_place place, uint32_t run, uint32_t term,
                              const void *params) {
    return run_bare_scale(row, place, run, term, params) * (term == 0 ? common_weight(row) : 1.0f);
}

/* The slow path. */
static inline float run_decode(const row_runs *row, row_place place, uint32_t run, uint32_t slot,
                               const void *params) {
    const uint32_t stored = ek_stored_values(row->format), value = run * row->length + slot;
    const uint32_t block = stored % row->length == 0 ? run / (stored / row->length) : value / stored;
    const uint32_t i =
        stored % row->length == 0 ? run % (stored / row->length) * row->length + slot : value % stored;
    return ek_decode(row->format, place.memory + (place.at + block * row->format->bytes + place.step), i,
                     params);
}

/* ---- Codes. A *field* is the codes of consecutive slots. Where a code is stored in several pieces, the
 * field has every slot's first piece, then every slot's second, and so on, since those tend to lie side by
 * side. */

/* How many of a code's bits, from `bit` on, are one piece. */
static inline uint32_t code_piece(const row_runs *row, uint32_t bit) {
    const uint32_t first = ek_code_bit(row->format, row->length, 0, bit);
    uint32_t length = 1;
    EK_UNROLL while (bit + length < row->code_bits &&
                     ek_code_bit(row->format, row->length, 0, bit + length) == first + length) {
        length++;
    }
    return length;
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

/* How many of them, from `bit` on, are stored side by side. */
static inline uint32_t field_stretch(const uint32_t *sources, uint32_t bit, uint32_t bits) {
    uint32_t length = 1;
    EK_UNROLL while (bit + length < bits && sources[bit + length] == sources[bit] + length) {
        length++;
    }
    return length;
}

static inline uint32_t low_mask(uint32_t bits) {
    return bits < 32 ? (1u << bits) - 1 : ~0u;
}

/* A word that has the `bits` bits from `source` at bit `to`, and anything elsewhere: one instruction at most.
 */
static inline uint32_t codes_moved(const run_codes *codes, uint32_t source, uint32_t bits, uint32_t to) {
    source = codes_source(codes, source);
    const uint32_t *word = &codes->words[source / EK_SEGMENT_SPAN][source % EK_SEGMENT_SPAN / 32];
    const uint32_t from = source % 32;
    if (from + bits > 32) return ek_funnel_shift(word[0], word[1], from - to);
    return from >= to ? word[0] >> (from - to) : word[0] << (to - from);
}

/* Whether a code has several pieces, and each piece of the next slot's code lies a byte further on. */
static inline bool codes_join_bytewise(const row_runs *row) {
    bool joins = row->length > 1 && row->code_bits <= 8 && code_piece(row, 0) < row->code_bits;
    EK_UNROLL for (uint32_t bit = 0; joins && bit < row->code_bits; bit++) {
        joins = ek_code_bit(row->format, row->length, 1, bit) ==
                ek_code_bit(row->format, row->length, 0, bit) + 8;
    }
    return joins;
}

/* A word that has a code at bit `to`, the start of a byte. Its masks repeat in every byte, so the codes of
 * four slots come from the same expression, which is computed once. */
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

/* base ^ field << to, in two instructions for each stretch at most. */
static inline uint32_t run_field_onto(const row_runs *row, const run_codes *codes, uint32_t slot,
                                      uint32_t slots, uint32_t to, uint32_t base) {
    const uint32_t bits = slots * row->code_bits;
    uint32_t sources[32];
    field_sources(row, slot, slots, sources);
    if (slots == 1 && codes_join_bytewise(row)) {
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

/* A word that has a slot's code at its low end, and anything above. */
static inline uint32_t run_code(const row_runs *row, const run_codes *codes, uint32_t slot) {
    uint32_t sources[32];
    field_sources(row, slot, 1, sources);
    if (field_stretch(sources, 0, row->code_bits) == row->code_bits)
        return codes_moved(codes, sources[0], row->code_bits, 0);
    return run_field_onto(row, codes, slot, 1, 0, 0);
}

/* The code of the field's slot `which`. */
static inline uint32_t field_code(const row_runs *row, uint32_t field, uint32_t slots, uint32_t which) {
    uint32_t code = 0;
    EK_UNROLL for (uint32_t bit = 0, piece = 0; bit < row->code_bits; bit += piece) {
        piece = code_piece(row, bit);
        code |= (field >> (slots * bit + which * piece) & low_mask(piece)) << bit;
    }
    return code;
}

#endif

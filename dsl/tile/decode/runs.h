/* A row as *runs*: groups of values that share their scales, and that one lane decodes together.
 *
 * Which run a lane takes is known only at run time. But once the run's words are in registers and shifted
 * into line, every bit is at a place that is known at generation, so decoding needs only constant shifts and
 * masks. A format that the analysis could not take apart has runs too: they are consecutive values, each from
 * a call of the format's `decode`. That is the *slow path*. */
#ifndef EK_TILE_DECODE_RUNS_H
#define EK_TILE_DECODE_RUNS_H

#include "tile/rows/strided.h"
#include "tile/transform/basis.h"

enum { RUN_MAX_LENGTH = 32, RUN_MAX_WORDS = EK_SEGMENT_SPAN / 32 };

/* How a row falls into runs. It is known at generation; ek_experimental.h defines the terms. */
typedef struct {
    const ek_format *format;
    uint32_t bytes, values; /* of the row; `values` counts stored ones */
    uint32_t code_bits;     /* 0 on the slow path */
    uint32_t point_slots;   /* the slots that share a code */
    bool padded;            /* whether some slots are empty */
    uint32_t terms;
    bool zero_point, cancels; /* EK_HAS_ZERO_POINT and EK_TERMS_CANCEL */
    uint32_t length, count;   /* the slots in a run, and the runs in the row */
    uint32_t period_runs, period_values, period_bytes;
} row_runs;

/* The longest runs of the fast path, up to `longest`, that make a row of so many stored values; or 0. */
static inline uint32_t fast_run_length(const ek_format *format, uint32_t values, uint32_t longest) {
    const bool padded = ek_analysed(format, EK_HAS_EMPTY_SLOTS);
    uint32_t length = ek_option("analyse", 1) ? longest : 0;
    EK_UNROLL for (; length > 0; length /= 2) {
        const uint32_t period = ek_run_count(format, length) * length;
        if (period && (padded || values % period == 0)) break;
    }
    return length;
}

/* Cuts a row of `natural` values into runs of the slow path of up to `longest`, a power of two. */
static inline row_runs slow_runs_of(const ek_format *format, uint32_t natural, uint32_t longest) {
    const uint32_t values = basis_length(format, EK_STORED, natural),
                   length = greatest_common_divisor(values, longest);
    return (row_runs){.format = format,
                      .bytes = natural / format->values * format->bytes,
                      .values = values,
                      .point_slots = 1,
                      .terms = 1,
                      .length = length,
                      .count = values / length};
}

/* The same on the fast path, where there is one. A kernel that allows `padding` multiplies empty slots by 0.
 */
static inline row_runs cut_into_runs(const ek_format *format, uint32_t natural, uint32_t longest,
                                     bool padding) {
    row_runs row = slow_runs_of(format, natural, longest);
    const bool padded = ek_analysed(format, EK_HAS_EMPTY_SLOTS);
    const uint32_t length = fast_run_length(format, row.values, longest);
    if (!length || (padded && !(padding && ek_analysed(format, EK_LEVELS_FINITE)))) return row;
    row.length = length;
    row.code_bits = ek_analysed(format, EK_CODE_BITS);
    row.point_slots = ek_analysed(format, EK_POINT_SLOTS);
    row.padded = padded;
    row.terms = ek_analysed(format, EK_TERMS);
    row.zero_point = ek_analysed(format, EK_HAS_ZERO_POINT);
    row.cancels = ek_analysed(format, EK_TERMS_CANCEL);
    row.period_runs = ek_run_count(format, row.length);
    row.period_values = padded ? ek_stored_values(format) : row.period_runs * row.length;
    row.period_bytes = row.period_values / ek_stored_values(format) * format->bytes;
    row.count = row.values / row.period_values * row.period_runs;
    return row;
}

/* The longest runs that the row has, up to `longest`, with a value in every slot. */
static inline row_runs row_runs_of(const ek_format *format, uint32_t natural, uint32_t longest) {
    return cut_into_runs(format, natural, longest, false);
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
    return run / row->period_runs * row->period_values +
           ek_run_value(row->format, row->length, run % row->period_runs, slot);
}

/* Whether each run is an aligned stretch of values, and all have them in the same order. A run's
 * values are then at constant distances from each other, whatever the gaps in shared memory. */
static inline bool runs_are_compact(const row_runs *block) {
    bool compact = !block->padded;
    EK_UNROLL for (uint32_t i = 0; compact && i < block->values; i++) {
        const uint32_t run = i / block->length, slot = i % block->length;
        compact = run_value(block, run, slot) == run_value(block, run, 0) / block->length * block->length +
                                                     run_value(block, 0, slot) % block->length;
    }
    return compact;
}

static inline bool run_is_filled(const row_runs *row, uint32_t run, uint32_t slot) {
    return !row->padded || ek_run_filled(row->format, row->length, run % row->period_runs, slot);
}

/* The slot that is member `e`, 0 or 1, of a pair, where the members are `pair_distance` slots apart. */
static inline uint32_t pair_slot(uint32_t pair_distance, uint32_t pair, uint32_t e) {
    return pair / pair_distance * 2 * pair_distance + pair % pair_distance + e * pair_distance;
}

/* The constant weight of term 0 if all values have the same, or else 1. It is folded into the scale. */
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

/* Combines a slot's level and its run's scales into its value. */
static inline float sum_of_terms(const row_runs *row, uint32_t run, uint32_t slot, float level,
                                 const float *scales) {
    float offset = EMPTY_SUM;
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        offset += scales[term] * run_weight(row, term, run, slot);
    }
    return level * (scales[0] * run_weight(row, 0, run, slot)) + offset;
}

/* ---- Loading */

typedef struct {
    uint32_t words[EK_MAX_SEGMENTS][RUN_MAX_WORDS];
    uint32_t skips[EK_MAX_SEGMENTS]; /* the bits in words[segment] before the segment's first; known at
                                        generation */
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

/* The alignment of a segment's start in bits, up to 32, over all runs whose number is a multiple of `step`.
 */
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

/* Loads a run's segments and shifts them into line. It reads whole words, and so up to 3 bytes before the row
 * and 7 after it. With `twins`, `run` is even, and the words also hold the codes of the next run. */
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

/* Whether a run is whole blocks that consist of its codes and one 16-bit scale. Loading the codes as words
 * then brings the scale along. */
static inline bool run_is_whole(const row_runs *row) {
    return row->period_runs == 1 && row->format->alignment == 2 && row->period_bytes % 4 == 2 &&
           8 * row->period_bytes == run_bits(row) + 16;
}

/* As run_load, for a run_is_whole. `blocks` receives the run's bytes, so that the scale needs no load of its
 * own. */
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

/* Converts a position from ek_code_bit to one among the loaded words. */
static inline uint32_t codes_source(const run_codes *codes, uint32_t bit) {
    return bit + codes->skips[bit / EK_SEGMENT_SPAN];
}

/* Loads a term's scale, without the common weight. */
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

/* Decodes one slot on the slow path. */
static inline float run_decode(const row_runs *row, row_place place, uint32_t run, uint32_t slot,
                               const void *params) {
    const uint32_t stored = ek_stored_values(row->format), value = run * row->length + slot;
    const uint32_t block = stored % row->length == 0 ? run / (stored / row->length) : value / stored;
    const uint32_t i =
        stored % row->length == 0 ? run % (stored / row->length) * row->length + slot : value % stored;
    return ek_decode(row->format, place.memory + (place.at + block * row->format->bytes + place.step), i,
                     params);
}

#endif

/* Rows read straight from a buffer that ends where its tensor does.
 *
 * The library's kernels copy whole words into shared memory. Here a workgroup is too short-lived for that,
 * and a cache's last word may lie half outside the binding, so everything is read 16 bits at a time. */
#ifndef EK_ELIZA_READING_H
#define EK_ELIZA_READING_H

#include "eliza/host.h"
#include "tile/decode/codes.h"

typedef struct {
    const uint8_t *bytes;
    uint32_t first, stride; /* in bytes: where row 0 is, and from there to the next */
} cache_rows;

static inline row_place cache_row(const cache_rows *rows, uint32_t index) {
    return (row_place){rows->bytes, rows->first + index * rows->stride, 0};
}

/* A head's row, cut into this many runs. */
static inline row_runs head_runs(const ek_format *format, uint32_t count) {
    const row_runs row = row_runs_of(format, HEAD_DIM, head_floats(format, EK_STORED) / count);
    ek_require(row.code_bits && row.count == count && format->alignment % 2 == 0,
               "{} does not fall into {} runs of aligned codes", format->name, count);
    return row;
}

/* As run_load, but it reads no 16-bit word that holds none of the run's bits. */
static inline void run_load_exactly(const row_runs *row, row_place place, uint32_t run, run_codes *codes) {
    const uint16_t *period = (const uint16_t *)(place.memory + run_period_at(row, place, run));
    EK_UNROLL for (uint32_t segment = 0; segment < ek_run_segments(row->format, row->length); segment++) {
        const uint32_t bits = ek_segment_bits(row->format, row->length, segment);
        const uint32_t start = ek_segment_start(row->format, row->length, run % row->period_runs, segment);
        const uint32_t slack = 16 - min_u32(segment_granularity(row, segment, 1), 16);
        uint32_t words[RUN_MAX_WORDS + 1] = {0};
        EK_UNROLL for (uint32_t i = 0; 16 * i < slack + bits; i++) {
            const uint32_t at = 16 * i < bits ? start / 16 + i : (start + bits - 1) / 16;
            words[i / 2] |= (uint32_t)period[at] << i % 2 * 16;
        }
        codes->skips[segment] = 0;
        EK_UNROLL for (uint32_t i = 0; 32 * i < bits; i++) {
            codes->words[segment][i] = ek_funnel_shift(words[i], words[i + 1], slack ? start % 16 : 0);
        }
    }
}

/* As run_weight, for a run that is not known at generation. Weights that differ only in sign need no table,
 * which lanes would read at different places, and which some drivers copy for every read. */
static inline float lane_weight(const row_runs *row, uint32_t term, uint32_t run, uint32_t slot) {
    const float first = run_weight(row, term, 0, slot);
    uint32_t flips = 0;
    bool only_signs = row->count <= 32;
    EK_UNROLL for (uint32_t each = 1; only_signs && each < row->count; each++) {
        const float weight = run_weight(row, term, each, slot);
        only_signs = weight == first || weight == -first;
        flips |= (uint32_t)(weight != first) << each;
    }
    if (!only_signs) return run_weight(row, term, run, slot);
    return ek_bits_to_f32(ek_f32_to_bits(first) ^ flips >> run << 31);
}

/* ---- Levels */

static inline uint32_t level_count(const row_runs *row) {
    return 1u << row->code_bits;
}

/* A barrier must follow. */
static inline void tabulate_levels(const row_runs *row, float *table) {
    EK_UNROLL for (uint32_t first = 0; first < level_count(row); first += ek_local_size()) {
        const uint32_t code = first + ek_local_id();
        if (code < level_count(row)) table[code] = ek_level(row->format, code, NULL);
    }
}

static inline float tabulated_level(const row_runs *row, const float *table, const run_codes *codes,
                                    uint32_t slot) {
    return *(const float *)((const uint8_t *)table + run_field_onto(row, codes, slot, 1, 2, 0));
}

#endif

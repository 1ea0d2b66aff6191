/* The dot products of a tile of rows with a slice of a few columns, in binary32. */
#ifndef EK_TILE_PRODUCT_DOT_FMA_H
#define EK_TILE_PRODUCT_DOT_FMA_H

#include "tile/product/dot_columns.h"
#include "tile/reduce/lanes.h"

typedef struct {
    const slice_schedule *schedule;
    const decoder *decoder;
    float *fragment;
    uint32_t blocks;   /* the blocks in this slice; a row's last slice may be short */
    uint32_t masks[8]; /* each selects two codes; indexed by the codes' place in their bytes */
} slice_lane;

/* The number of the lane's run i within any round. Surplus lanes repeat other lanes' runs, and slice_has_run
 * tells them to discard the result. */
static inline uint32_t slice_run(const slice_schedule *s, uint32_t i) {
    return (ek_lane() * s->round_runs + i) % (s->round_blocks * s->block.count);
}

static inline bool slice_has_run(const slice_lane *lane, uint32_t round, uint32_t i) {
    const slice_schedule *s = lane->schedule;
    const uint32_t block = (ek_lane() * s->round_runs + i) / s->block.count;
    return block < s->round_blocks && round * s->round_blocks + block < lane->blocks;
}

/* Where the code of a slot of the lane's run i starts, among the words that it loads. */
static inline uint32_t slice_code_start(const slice_schedule *s, uint32_t i, uint32_t slot) {
    const uint32_t first = ek_code_bit(s->block.format, s->block.length, slot, 0);
    return first + (s->twins && i % 2 ? twin_skip(&s->block, first / EK_SEGMENT_SPAN) : 0);
}

/* A masked code is too large by 2 to the power of its place in its byte. This factor undoes that. */
static inline float masked_code_factor(const slice_schedule *s, uint32_t i, uint32_t slot) {
    return s->masks ? 1.0f / (float)(1u << slice_code_start(s, i, slot) % 8) : 1.0f;
}

/* Loads one column's values for one run, and folds the format's constant weights into them. */
static inline void fragment_load_run(const slice_lane *lane, uint32_t round, uint32_t i, const float *column,
                                     uint32_t slice, float *x) {
    const slice_schedule *s = lane->schedule;
    const uint32_t length = s->block.length, run = slice_run(s, i);
    const uint32_t first = (slice * s->rounds + round) * s->round_blocks * s->block.values;
    EK_UNROLL for (uint32_t term = 1; term < separate_terms(&s->block); term++) {
        x[length + term - 1] = EMPTY_SUM;
    }
    EK_UNROLL for (uint32_t slot = 0; slot < length; slot++) {
        const uint32_t at = s->compact
                                ? slice_padded(s, first + run_value(&s->block, run, 0) / length * length) +
                                      run_value(&s->block, 0, slot) % length
                                : slice_padded(s, first + run_value(&s->block, run, slot));
        const float given = slice_has_run(lane, round, i) && !slot_is_padding(&s->block, slot) &&
                                    run_is_filled(&s->block, run, slot)
                                ? column[at]
                                : 0.0f;
        x[slot] = given * separate_weight(&s->block, 0, run, slot);
        if (!s->block.cancels) x[slot] *= masked_code_factor(s, i, slot);
        EK_UNROLL for (uint32_t term = 1; term < separate_terms(&s->block); term++) {
            x[length + term - 1] += given * separate_weight(&s->block, term, run, slot);
        }
    }
    EK_UNROLL for (uint32_t term = 1; term < separate_terms(&s->block); term++) {
        x[length + term - 1] = ek_bits_to_f32(computed_once(ek_f32_to_bits(x[length + term - 1])));
    }
}

/* Loads the lane's fragment of all columns. `slice` counts from the first one that `columns` has staged. */
static inline void fragment_load(slice_lane *lane, const slice_columns *columns, uint32_t slice) {
    const slice_schedule *s = lane->schedule;
    EK_UNROLL for (uint32_t place = 0; s->masks && place < 8; place++) {
        lane->masks[place] = in_a_register(0x00010001 * (low_mask(s->block.code_bits) << place));
    }
    EK_UNROLL for (uint32_t run = 0; run < s->rounds * s->round_runs; run++) {
        EK_UNROLL for (uint32_t column = 0; column < s->columns; column++) {
            fragment_load_run(lane, run / s->round_runs, run % s->round_runs,
                              columns->shared + column * columns->shared_stride, slice,
                              lane->fragment + fragment_floats_before(s, run, column));
        }
    }
}

/* ---- Multiplying */

/* Reads a code as a subnormal binary16 number: the code, times MASKED_UNIT, times 2 to the power of its
 * place. */
static inline float masked_level(const slice_lane *lane, const run_codes *codes, uint32_t start) {
    const uint32_t word = codes->words[start / EK_SEGMENT_SPAN][start % EK_SEGMENT_SPAN / 32];
    const uint32_t pair = word >> (start & 8) & lane->masks[start % 8];
    return ek_f16_to_f32((ek_f16){(uint16_t)(pair >> (start & 16))});
}

/* Loads the codes of the lane's run i. Twin runs load the same words, which the compiler does only once. */
static inline void slice_codes(const slice_schedule *s, row_place place, uint32_t i, run_codes *codes) {
    run_load_words(&s->block, place, slice_run(s, s->twins ? i & ~1u : i), s->twins, codes);
    if (s->twins && i % 2) codes_to_twin(&s->block, codes);
}

/* Decodes the levels of the lane's run i. */
static inline void slice_levels(const slice_lane *lane, row_place place, uint32_t i, float *levels) {
    const slice_schedule *s = lane->schedule;
    if (!s->block.code_bits) {
        decoder_levels(lane->decoder, place, slice_run(s, i), levels);
        return;
    }
    run_codes codes;
    slice_codes(s, place, i, &codes);
    EK_UNROLL for (uint32_t slot = 0; slot < s->block.length; slot++) {
        levels[slot] = s->masks ? masked_level(lane, &codes, slice_code_start(s, i, slot))
                                : decoder_level(lane->decoder, &codes, slot);
    }
}

/* As decoder_terms. With masked codes, the levels and the values made from them are multiplied by
 * MASKED_UNIT. */
static inline void slice_terms(const slice_lane *lane, row_place place, uint32_t i, float *levels,
                               float *scales) {
    const slice_schedule *s = lane->schedule;
    slice_levels(lane, place, i, levels);
    decoder_subtract_zero_point(lane->decoder, place, slice_run(s, i), levels);
    decoder_scales(lane->decoder, place, slice_run(s, i), scales);
    if (!s->block.cancels) return;
    const float scale = scales[0];
    EK_UNROLL for (uint32_t term = 1; s->masks && term < s->block.terms; term++) {
        scales[term] *= MASKED_UNIT;
    }
    EK_UNROLL for (uint32_t slot = 0; slot < s->block.length; slot++) {
        scales[0] = scale * masked_code_factor(s, i, slot);
        levels[slot] = sum_of_terms(&s->block, slice_run(s, i), slot, levels[slot], scales);
    }
    scales[0] = 1.0f;
}

/* Adds one run of a row to `sums`, where the row's columns are `rows` apart. What is staged past the end of a
 * row could be NaN, so a run that does not exist is left out by a select, and not multiplied by 0. */
static inline void slice_add_run(const slice_lane *lane, row_place place, uint32_t round, uint32_t i,
                                 float *sums) {
    const slice_schedule *s = lane->schedule;
    float levels[RUN_MAX_LENGTH], scales[EK_MAX_TERMS];
    place.step += round * s->round_blocks * s->block.bytes;
    slice_terms(lane, place, i, levels, scales);
    EK_UNROLL for (uint32_t column = 0; column < s->columns; column++) {
        const float *x = lane->fragment + fragment_floats_before(s, round * s->round_runs + i, column);
        float dot = EMPTY_SUM;
        EK_UNROLL for (uint32_t slot = 0; slot < s->block.length; slot++) {
            dot += x[slot] * levels[slot];
        }
        if (s->masks) dot *= 1.0f / MASKED_UNIT;
        float sum = sums[column * s->rows] + dot * scales[0];
        EK_UNROLL for (uint32_t term = 1; term < separate_terms(&s->block); term++) {
            sum += x[s->block.length + term - 1] * scales[term];
        }
        sums[column * s->rows] = slice_has_run(lane, round, i) ? sum : sums[column * s->rows];
    }
}

/* Adds the lanes' sums up, and writes them to `products`, in shared memory, or `adds` them. */
static inline void slice_store_sums(const slice_schedule *s, float *sums, bool adds, float *products) {
    const uint32_t width = ek_target(EK_TEAM_WIDTH), count = slice_products(s);
    sum_across_lanes(sums, count, 1, width);
    EK_UNROLL for (uint32_t first = 0; first < count; first += width) {
        float *product = &products[first + ek_lane()];
        if (ek_lane() < count) *product = adds ? *product + sums[first / width] : sums[first / width];
    }
}

/* Multiplies a tile by this slice of the columns. */
static inline void slice_multiply(const slice_lane *lane, const staged_tile *tile, bool adds,
                                  float *products) {
    const slice_schedule *s = lane->schedule;
    const uint32_t count = slice_products(s);
    float sums[count];
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        sums[i] = EMPTY_SUM;
    }
    EK_UNROLL for (uint32_t row = 0; row < s->rows; row++) {
        const row_place place = tile_row(tile->source, tile->index, tile->shared, tile->team_at, 0, row);
        EK_UNROLL for (uint32_t run = 0; run < s->rounds * s->round_runs; run++) {
            slice_add_run(lane, place, run / s->round_runs, run % s->round_runs, sums + row);
        }
    }
    slice_store_sums(s, sums, adds, products);
}

#endif

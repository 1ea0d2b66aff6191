/* The products of a matrix's rows with a few columns, in binary32, a strip at a time.
 *
 * A *strip* is the same whole blocks of every row. One team works on it, and each lane takes the same runs of
 * every row, so that its slice of the columns stays in registers. A strip is made of *laps*: in each, the
 * lanes take a few neighbouring runs in turn. */
#ifndef EK_LIB_STRIPS_H
#define EK_LIB_STRIPS_H

#include "lib/lookup.h"
#include "lib/sharing.h"

enum {
    STRIP_FLOATS = 64,     /* of all columns, that a lane should hold at most */
    STRIP_LANE_BYTES = 64, /* of a row, likewise */
    STRIP_CHUNKS = 5,      /* that a lane holds in flight */
    STRIP_BANKS = 32,
};

/* The least binary16 number. */
#define MASKED_UNIT 0x1p-24f

/* ---- Known at generation */

typedef struct {
    row_runs block; /* as a row of its own */
    bool compact;   /* see runs_are_compact */
    lookup how;
    bool masks; /* whether codes are read as subnormal binary16 numbers, and not looked up */
    uint32_t columns;
    uint32_t together; /* a lane's runs in a lap */
    bool twins;        /* whether those come in twins */
    uint32_t lap_blocks, laps;
    uint32_t blocks, values, bytes; /* of a strip in one row */
    uint32_t rows;                  /* in a tile */
} strip_schedule;

/* Whether each run is an aligned stretch of values, and all have them in the same order. A run's
 * values are then at constant distances from each other, whatever the gaps in shared memory. */
static inline bool runs_are_compact(const row_runs *block) {
    bool compact = true;
    EK_UNROLL for (uint32_t i = 0; compact && i < block->values; i++) {
        const uint32_t run = i / block->length, slot = i % block->length;
        compact = run_value(block, run, slot) == run_value(block, run, 0) / block->length * block->length +
                                                     run_value(block, 0, slot) % block->length;
    }
    return compact;
}

/* The values of a row that a lane should take: a power of two. */
static inline uint32_t strip_wanted_slots(const ek_format *format, uint32_t columns) {
    const uint32_t by_bytes = max_u32(1, STRIP_LANE_BYTES * ek_stored_values(format) / format->bytes);
    const row_runs longest = row_runs_of(format, format->values, RUN_MAX_LENGTH);
    const uint32_t by_code =
        !sharing_is_lavish() ? 8 : max_u32(32, runs_are_twins(&longest) ? 2 * longest.length : 0);
    const uint32_t most = min_u32(by_code, min_u32(STRIP_FLOATS / columns, by_bytes));
    return 1u << log2_u32(max_u32(1, ek_option("slots", most)));
}

/* Splicing needs no shared memory, which staging keeps busy enough. */
static inline lookup strip_lookup(const row_runs *block) {
    const bool affine = levels_can_be_spliced(block);
    return lookup_choose(
        block, (lookup_kind)ek_choice("lookup", affine ? LOOKUP_SPLICE : LOOKUP_BEST, LOOKUP_PAIRS + 1),
        lookup_budget());
}

/* Codes that count up from a level of 0 need no subtraction. One mask leaves two of them as the mantissas of
 * subnormal binary16 numbers, which widen exactly. Each must lie in one byte for that. */
static inline bool codes_can_be_masked(const row_runs *block) {
    const ek_format *format = block->format;
    bool can = !block->zero_point && !ek_analysed(format, EK_AFFINE_FLIP) && affine_offset(format) == 0.0f;
    EK_UNROLL for (uint32_t i = 0; can && i < block->length * block->code_bits; i++) {
        const uint32_t first = ek_code_bit(format, block->length, i / block->code_bits, 0),
                       bit = i % block->code_bits;
        const uint32_t skip = runs_are_twins(block) ? twin_skip(block, first / EK_SEGMENT_SPAN) : 0;
        can = ek_code_bit(format, block->length, i / block->code_bits, bit) == first + bit &&
              first % 8 + skip + bit < 8;
    }
    return can;
}

static inline strip_schedule strip_schedule_of(const ek_format *format, uint32_t columns) {
    const uint32_t width = ek_target(EK_TEAM_WIDTH), slots = strip_wanted_slots(format, columns);
    strip_schedule s = {.block = row_runs_of(format, format->values, min_u32(slots, RUN_MAX_LENGTH)),
                        .columns = columns};
    s.compact = runs_are_compact(&s.block);
    s.how = strip_lookup(&s.block);
    /* A driver that flushed those numbers would lose every code, so the default is for CUDA alone. */
    s.masks = s.how.kind == LOOKUP_SPLICE && codes_can_be_masked(&s.block) &&
              ek_choice("mask", ek_target(EK_ASYNC_COPIES), 2);
    const uint32_t runs = slots / s.block.length;
    s.together = max_u32(ceil_div_u32(s.block.count, width), min_u32(runs, runs_are_twins(&s.block) ? 2 : 1));
    s.twins = s.together % 2 == 0 && runs_are_twins(&s.block);
    s.lap_blocks = s.together * width / s.block.count;
    s.laps = max_u32(1, runs / s.together);
    s.blocks = s.laps * s.lap_blocks;
    s.values = s.blocks * s.block.values;
    s.bytes = s.blocks * s.block.bytes;
    const uint32_t by_registers = STRIP_CHUNKS * width / chunks_around(s.bytes, 1),
                   by_code = s.block.code_bits && sharing_is_lavish() ? 4 : 1;
    s.rows = 1u << log2_u32(max_u32(1, ek_option("tile_rows", min_u32(by_registers, by_code))));
    return s;
}

/* The products that a tile gives: [column][row]. */
static inline uint32_t strip_products(const strip_schedule *s) {
    return s->columns * s->rows;
}

/* A lane's slice is [lap][run][column], and then a float for each slot and for each further term. */
static inline uint32_t slice_floats_before(const strip_schedule *s, uint32_t run, uint32_t column) {
    return (run * s->columns + column) * (s->block.length + separate_terms(&s->block) - 1);
}

static inline uint32_t slice_floats(const strip_schedule *s) {
    return slice_floats_before(s, s->laps * s->together, 0);
}

/* ---- The columns, on their way through shared memory */

/* A gap after each lane's values, or after a row of banks, puts the lanes on different banks. */
static inline uint32_t strip_gap_period(const strip_schedule *s) {
    return max_u32(STRIP_BANKS, power_of_two_at_least(s->together * s->block.length));
}

static inline uint32_t strip_padded(const strip_schedule *s, uint32_t value) {
    return value + value / strip_gap_period(s);
}

/* The room that a column needs for each strip. */
static inline uint32_t strip_column_floats(const strip_schedule *s) {
    return s->values + ceil_div_u32(s->values, strip_gap_period(s));
}

static inline uint32_t strip_columns_bytes(const strip_schedule *s) {
    return round_up_u32(4 * s->columns * strip_column_floats(s), CHUNK);
}

/* Neighbouring strips of a tile of columns. Counts and strides are in floats. */
typedef struct {
    const float *x;
    uint32_t column_stride, first_column, n_columns;
    uint32_t first, count; /* of each column's values */
    float *shared;
    uint32_t shared_stride;
} strip_columns;

/* The vectors that a lane requests at once: [round][column]. */
static inline uint32_t columns_vectors(const strip_schedule *s) {
    return max_u32(s->columns, sharing_is_lavish() ? 2 : 1);
}

static inline uint32_t columns_value(const strip_schedule *s, uint32_t done, uint32_t vector) {
    return done + 4 * (vector / s->columns * ek_local_size() + ek_local_id());
}

/* A column that the call lacks repeats the last one. */
static inline const float *columns_start(const strip_columns *from, uint32_t column) {
    return from->x +
           (min_u32(from->first_column + column, from->n_columns - 1) * from->column_stride + from->first);
}

/* The values of each column that can be read as vectors. */
static inline uint32_t columns_in_vectors(const strip_columns *from) {
    const bool aligned = (ek_misalignment(from->x) / 4 | from->column_stride | from->first) % 4 == 0;
    return aligned ? from->count & ~3u : 0;
}

static inline void columns_request(const strip_schedule *s, const strip_columns *from, uint32_t done,
                                   ek_f32x4 *held) {
    const uint32_t count = columns_in_vectors(from);
    if (done >= count) return;
    EK_UNROLL for (uint32_t i = 0; i < columns_vectors(s); i++) {
        held[i] = *(const ek_f32x4 *)(columns_start(from, i % s->columns) +
                                      min_u32(columns_value(s, done, i), count - 4));
    }
}

static inline void columns_put(const strip_schedule *s, const strip_columns *from, uint32_t done,
                               const ek_f32x4 *held) {
    EK_UNROLL for (uint32_t i = 0; i < columns_vectors(s); i++) {
        const uint32_t value = columns_value(s, done, i);
        if (value >= columns_in_vectors(from)) continue;
        EK_UNROLL for (uint32_t e = 0; e < 4; e++) {
            from->shared[i % s->columns * from->shared_stride + strip_padded(s, value) + e] = held[i][e];
        }
    }
}

/* Stores the first round, which was requested, and copies the rest. */
static inline void columns_publish(const strip_schedule *s, const strip_columns *from, ek_f32x4 *held) {
    const uint32_t step = 4 * columns_vectors(s) / s->columns * ek_local_size();
    columns_put(s, from, 0, held);
    for (uint32_t done = step; done < columns_in_vectors(from); done += step) {
        columns_request(s, from, done, held);
        columns_put(s, from, done, held);
    }
    for (uint32_t value = columns_in_vectors(from) + ek_local_id(); value < from->count;
         value += ek_local_size()) {
        EK_UNROLL for (uint32_t column = 0; column < s->columns; column++) {
            from->shared[column * from->shared_stride + strip_padded(s, value)] =
                columns_start(from, column)[value];
        }
    }
}

/* ---- A lane's part */

typedef struct {
    const strip_schedule *schedule;
    const decoder *decoder;
    float *slice;
    uint32_t blocks;   /* of this strip: a row's last may be short */
    uint32_t masks[8]; /* for two codes, by their place in their bytes */
} strip_lane;

/* The lane's run i of any lap. Lanes that a lap has no room for repeat others, to no effect. */
static inline uint32_t strip_run(const strip_schedule *s, uint32_t i) {
    return (ek_lane() * s->together + i) % (s->lap_blocks * s->block.count);
}

static inline bool strip_has_run(const strip_lane *lane, uint32_t lap, uint32_t i) {
    const strip_schedule *s = lane->schedule;
    const uint32_t block = (ek_lane() * s->together + i) / s->block.count;
    return block < s->lap_blocks && lap * s->lap_blocks + block < lane->blocks;
}

/* Where the code of a slot of the lane's run i starts, among the words that it loads. */
static inline uint32_t strip_code_start(const strip_schedule *s, uint32_t i, uint32_t slot) {
    const uint32_t first = ek_code_bit(s->block.format, s->block.length, slot, 0);
    return first + (s->twins && i % 2 ? twin_skip(&s->block, first / EK_SEGMENT_SPAN) : 0);
}

/* A masked code is too large by the worth of its place in its byte. This factor makes up for that. */
static inline float strip_unplacing(const strip_schedule *s, uint32_t i, uint32_t slot) {
    return s->masks ? 1.0f / (float)(1u << strip_code_start(s, i, slot) % 8) : 1.0f;
}

/* Takes one run's values of one column, and folds the format's constant weights into them. */
static inline void slice_take_run(const strip_lane *lane, uint32_t lap, uint32_t i, const float *column,
                                  uint32_t strip, float *x) {
    const strip_schedule *s = lane->schedule;
    const uint32_t length = s->block.length, run = strip_run(s, i);
    const uint32_t first = (strip * s->laps + lap) * s->lap_blocks * s->block.values;
    EK_UNROLL for (uint32_t term = 1; term < separate_terms(&s->block); term++) {
        x[length + term - 1] = EMPTY_SUM;
    }
    EK_UNROLL for (uint32_t slot = 0; slot < length; slot++) {
        const uint32_t at = s->compact
                                ? strip_padded(s, first + run_value(&s->block, run, 0) / length * length) +
                                      run_value(&s->block, 0, slot) % length
                                : strip_padded(s, first + run_value(&s->block, run, slot));
        const float given = strip_has_run(lane, lap, i) ? column[at] : 0.0f;
        x[slot] = given * separate_weight(&s->block, 0, run, slot);
        if (!s->block.cancels) x[slot] *= strip_unplacing(s, i, slot);
        EK_UNROLL for (uint32_t term = 1; term < separate_terms(&s->block); term++) {
            x[length + term - 1] += given * separate_weight(&s->block, term, run, slot);
        }
    }
    EK_UNROLL for (uint32_t term = 1; term < separate_terms(&s->block); term++) {
        x[length + term - 1] = ek_bits_to_f32(computed_once(ek_f32_to_bits(x[length + term - 1])));
    }
}

/* `strip` counts from the first one of `columns`. */
static inline void slice_take(strip_lane *lane, const strip_columns *columns, uint32_t strip) {
    const strip_schedule *s = lane->schedule;
    EK_UNROLL for (uint32_t place = 0; s->masks && place < 8; place++) {
        lane->masks[place] = in_a_register(0x00010001 * (low_mask(s->block.code_bits) << place));
    }
    EK_UNROLL for (uint32_t run = 0; run < s->laps * s->together; run++) {
        EK_UNROLL for (uint32_t column = 0; column < s->columns; column++) {
            slice_take_run(lane, run / s->together, run % s->together,
                           columns->shared + column * columns->shared_stride, strip,
                           lane->slice + slice_floats_before(s, run, column));
        }
    }
}

/* ---- Multiplying */

/* The code times MASKED_UNIT, and times the worth of its place in its byte. */
static inline float masked_level(const strip_lane *lane, const run_codes *codes, uint32_t start) {
    const uint32_t word = codes->words[start / EK_SEGMENT_SPAN][start % EK_SEGMENT_SPAN / 32];
    const uint32_t pair = word >> (start & 8) & lane->masks[start % 8];
    return ek_f16_to_f32((ek_f16){(uint16_t)(pair >> (start & 16))});
}

/* Twins load the same words, which the compiler shares. */
static inline void strip_levels(const strip_lane *lane, row_place place, uint32_t i, float *levels) {
    const strip_schedule *s = lane->schedule;
    if (!s->block.code_bits) {
        decoder_levels(lane->decoder, place, strip_run(s, i), levels);
        return;
    }
    run_codes codes;
    run_load_words(&s->block, place, strip_run(s, s->twins ? i & ~1u : i), s->twins, &codes);
    if (s->twins && i % 2) codes_to_twin(&s->block, &codes);
    EK_UNROLL for (uint32_t slot = 0; slot < s->block.length; slot++) {
        levels[slot] = s->masks ? masked_level(lane, &codes, strip_code_start(s, i, slot))
                                : decoder_level(lane->decoder, &codes, slot);
    }
}

/* As decoder_terms. Masked levels, and the values made of them, count in MASKED_UNIT. */
static inline void strip_terms(const strip_lane *lane, row_place place, uint32_t i, float *levels,
                               float *scales) {
    const strip_schedule *s = lane->schedule;
    strip_levels(lane, place, i, levels);
    decoder_subtract_zero_point(lane->decoder, place, strip_run(s, i), levels);
    decoder_scales(lane->decoder, place, strip_run(s, i), scales);
    if (!s->block.cancels) return;
    const float scale = scales[0];
    EK_UNROLL for (uint32_t term = 1; s->masks && term < s->block.terms; term++) {
        scales[term] *= MASKED_UNIT;
    }
    EK_UNROLL for (uint32_t slot = 0; slot < s->block.length; slot++) {
        scales[0] = scale * strip_unplacing(s, i, slot);
        levels[slot] = sum_of_terms(&s->block, strip_run(s, i), slot, levels[slot], scales);
    }
    scales[0] = 1.0f;
}

/* Adds one run of a row to `sums`, which has that row's products `rows` apart. What is staged past the end of
 * a row could be anything, so a run that is not there must be left out: a factor of 0 would not do. */
static inline void strip_add_run(const strip_lane *lane, row_place place, uint32_t lap, uint32_t i,
                                 float *sums) {
    const strip_schedule *s = lane->schedule;
    float levels[RUN_MAX_LENGTH], scales[EK_MAX_TERMS];
    place.step += lap * s->lap_blocks * s->block.bytes;
    strip_terms(lane, place, i, levels, scales);
    EK_UNROLL for (uint32_t column = 0; column < s->columns; column++) {
        const float *x = lane->slice + slice_floats_before(s, lap * s->together + i, column);
        float dot = EMPTY_SUM;
        EK_UNROLL for (uint32_t slot = 0; slot < s->block.length; slot++) {
            dot += x[slot] * levels[slot];
        }
        if (s->masks) dot *= 1.0f / MASKED_UNIT;
        float sum = sums[column * s->rows] + dot * scales[0];
        EK_UNROLL for (uint32_t term = 1; term < separate_terms(&s->block); term++) {
            sum += x[s->block.length + term - 1] * scales[term];
        }
        sums[column * s->rows] = strip_has_run(lane, lap, i) ? sum : sums[column * s->rows];
    }
}

/* Writes a tile's products with this strip of the columns to `products`, which is shared, or `adds` them. */
static inline void strip_multiply(const strip_lane *lane, const staged_tile *tile, bool adds,
                                  float *products) {
    const strip_schedule *s = lane->schedule;
    const uint32_t width = ek_target(EK_TEAM_WIDTH), count = strip_products(s);
    float sums[count];
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        sums[i] = EMPTY_SUM;
    }
    EK_UNROLL for (uint32_t row = 0; row < s->rows; row++) {
        const row_place place = tile_row(tile->source, tile->index, tile->shared, tile->team_at, 0, row);
        EK_UNROLL for (uint32_t run = 0; run < s->laps * s->together; run++) {
            strip_add_run(lane, place, run / s->together, run % s->together, sums + row);
        }
    }
    sum_across_lanes(sums, count, 1, width);
    EK_UNROLL for (uint32_t first = 0; first < count; first += width) {
        float *product = &products[first + ek_lane()];
        if (ek_lane() < count) *product = adds ? *product + sums[first / width] : sums[first / width];
    }
}

#endif

/* The dot products of a tile of rows with a slice of one column, by integer instructions (dp4a).
 *
 * Each run of the column is rounded to multiples of a power of two, its *unit*, in 23 bits, and kept as three
 * signed *digits* in base 256. Codes are multiplied with the digits as they are, four at a time, and the
 * scales come last. That takes half the instructions of binary32 and is about as exact, except where a run
 * has an outlier that meets only zero weights. So each lane also keeps its *risk*, the size of the error that
 * it may have made. */
#ifndef EK_TILE_PRODUCT_DOT_INT_H
#define EK_TILE_PRODUCT_DOT_INT_H

#include "tile/product/dot_fma.h"

enum { DIGITS = 3, UNIT_BITS = 21 /* a run's largest value is from 2^21 to 2^22 units */ };

/* ---- Staging the column. Shared memory has [chunk][digit] vectors, with a gap after each lane's runs where
 * that puts the lanes on different banks, and then each run's unit and sum. */

static inline uint32_t digits_at(const slice_schedule *s, uint32_t value) {
    const uint32_t lane_values = s->round_runs * s->block.length;
    return value / INTEGER_CHUNK * DIGITS + (lane_values / INTEGER_CHUNK % 2 ? 0 : value / lane_values);
}

/* For each slice. */
static inline uint32_t digits_bytes(const slice_schedule *s) {
    return round_up_u32(CHUNK * (digits_at(s, s->values) + 1) + 8 * (s->values / s->block.length), CHUNK);
}

/* The part of a column that a workgroup stages. */
typedef struct {
    const float *x, *weight; /* the latter multiplies the former if `weighted` */
    bool weighted;
    uint32_t first, count;
    ek_u32x4 *digits;
    ek_f32x2 *tails;
} digit_column;

static inline digit_column digit_column_of(const slice_schedule *s, const float *x, const float *weight,
                                           bool weighted, uint32_t first, uint32_t count, uint32_t slices,
                                           uint8_t *shared) {
    ek_u32x4 *digits = (ek_u32x4 *)shared;
    return (digit_column){x,
                          weight,
                          weighted,
                          first,
                          count,
                          digits,
                          (ek_f32x2 *)(digits + slices * (digits_at(s, s->values) + 1))};
}

/* The vectors of the column that a lane loads at once. */
enum { DIGIT_LOADS = 2 };

/* Loads this lane's next values of x or of the weight. Past the end it loads the last ones again. */
static inline void digits_fetch(const float *values, uint32_t first, uint32_t count, uint32_t done,
                                ek_f32x4 *prefetched) {
    EK_UNROLL for (uint32_t i = 0; i < DIGIT_LOADS; i++) {
        const float *from =
            values + (first + min_u32(done + QUAD * (i * ek_local_size() + ek_local_id()), count - QUAD));
        prefetched[i] = ek_misalignment(values) == 0 ? *(const ek_f32x4 *)from
                                                     : (ek_f32x4){from[0], from[1], from[2], from[3]};
    }
}

/* The bits of the largest of four magnitudes and `peak`. */
static inline uint32_t peak_bits(uint32_t peak, ek_f32x4 x) {
    EK_UNROLL for (uint32_t i = 0; i < QUAD; i++) {
        peak = max_u32(peak, ek_f32_to_bits(x[i]) & 0x7fffffff);
    }
    return peak;
}

static inline uint32_t unit_exponent(uint32_t peak) {
    return max_u32(peak >> 23, UNIT_BITS + 1) - UNIT_BITS;
}

/* The unit's bits. An infinity or a NaN makes it a NaN, which spreads to the results. */
static inline uint32_t unit_of(uint32_t peak) {
    return peak >= 0x7f800000 ? 0x7fc00000 : peak == 0 ? 0 : unit_exponent(peak) << 23;
}

/* Rounds four values of a run. Returns a word for each digit, and last their sum. */
static inline ek_u32x4 four_digits(ek_f32x4 x, uint32_t peak) {
    /* Adding 1.5 * 2^23 rounds to an integer, in the low bits. With 128 added to each of its bytes, none
     * borrows. */
    const float rounder = 0x1.8p23f, inverse = ek_bits_to_f32((254 - unit_exponent(peak)) << 23);
    uint32_t rounded[QUAD], sum = 0;
    EK_UNROLL for (uint32_t i = 0; i < QUAD; i++) {
        const uint32_t integer = ek_f32_to_bits(x[i] * inverse + rounder) - ek_f32_to_bits(rounder);
        rounded[i] = integer + 0x808080;
        sum += integer;
    }
    const uint32_t low[2] = {ek_permute_bytes(rounded[0], rounded[1], 0x5140),
                             ek_permute_bytes(rounded[2], rounded[3], 0x5140)};
    const uint32_t high[2] = {ek_permute_bytes(rounded[0], rounded[1], 0x6262),
                              ek_permute_bytes(rounded[2], rounded[3], 0x6262)};
    return (ek_u32x4){ek_permute_bytes(low[0], low[1], 0x5410) ^ 0x80808080,
                      ek_permute_bytes(low[0], low[1], 0x7632) ^ 0x80808080,
                      ek_permute_bytes(high[0], high[1], 0x5410) ^ 0x80808080, sum};
}

/* Rounds and stores four values. The lanes that hold a run work together. */
static inline void digits_store(const slice_schedule *s, const digit_column *column, uint32_t value,
                                ek_f32x4 x) {
    const uint32_t run_lanes = s->block.length / QUAD;
    uint32_t peak = peak_bits(0, x);
    EK_UNROLL for (uint32_t bit = 1; bit < run_lanes; bit *= 2) {
        peak = max_u32(peak, ek_shuffle_xor_u32(peak, bit));
    }
    const ek_u32x4 digits = four_digits(x, peak);
    uint32_t sum = digits[DIGITS];
    EK_UNROLL for (uint32_t bit = 1; bit < run_lanes; bit *= 2) {
        sum += ek_shuffle_xor_u32(sum, bit);
    }
    if (value >= column->count) return;
    uint32_t *words = (uint32_t *)(column->digits + digits_at(s, value)) + value % INTEGER_CHUNK / QUAD;
    EK_UNROLL for (uint32_t digit = 0; digit < DIGITS; digit++) {
        words[digit * QUAD] = digits[digit];
    }
    if (value % s->block.length == 0)
        column->tails[value / s->block.length] =
            (ek_f32x2){ek_bits_to_f32(unit_of(peak)), (float)(int32_t)sum};
}

/* Stages the column, whose first values digits_fetch has loaded into `x` and `weights`. Returns this lane's
 * share of the sum of the squares of x. */
static inline float digits_store_all(const slice_schedule *s, const digit_column *column, ek_f32x4 *x,
                                     ek_f32x4 *weights) {
    const uint32_t step = QUAD * DIGIT_LOADS * ek_local_size();
    float squares = 0.0f;
    for (uint32_t done = 0; done < column->count; done += step) {
        ek_f32x4 present[DIGIT_LOADS];
        EK_UNROLL for (uint32_t i = 0; i < DIGIT_LOADS; i++) {
            const ek_f32x4 square = x[i] * x[i];
            if (done + QUAD * (i * ek_local_size() + ek_local_id()) < column->count)
                squares += (square[0] + square[1]) + (square[2] + square[3]);
            present[i] = column->weighted ? x[i] * weights[i] : x[i];
        }
        if (done + step < column->count) {
            digits_fetch(column->x, column->first, column->count, done + step, x);
            if (column->weighted)
                digits_fetch(column->weight, column->first, column->count, done + step, weights);
        }
        EK_UNROLL for (uint32_t i = 0; i < DIGIT_LOADS; i++) {
            const uint32_t team_first = done + QUAD * (i * ek_local_size() + ek_team_id() * ek_team_width());
            if (team_first < column->count)
                digits_store(s, column, team_first + QUAD * ek_lane(), present[i]);
        }
    }
    return squares;
}

/* ---- A lane's fragment: for each of its runs, [chunk][digit] vectors, and then one with the unit and the
 * sum */

static inline uint32_t run_digit_vectors(const slice_schedule *s) {
    return s->block.length / INTEGER_CHUNK * DIGITS + 1;
}

static inline uint32_t fragment_digit_vectors(const slice_schedule *s) {
    return s->rounds * s->round_runs * run_digit_vectors(s);
}

static inline void fragment_load_digits(const slice_lane *lane, const digit_column *column, uint32_t slice,
                                        ek_u32x4 *fragment) {
    const slice_schedule *s = lane->schedule;
    const uint32_t length = s->block.length, vectors = run_digit_vectors(s) - 1;
    EK_UNROLL for (uint32_t run = 0; run < s->rounds * s->round_runs; run++) {
        const uint32_t round = run / s->round_runs, i = run % s->round_runs;
        const uint32_t first = (slice * s->rounds + round) * s->round_blocks * s->block.values +
                               run_value(&s->block, slice_run(s, i), 0) / length * length;
        const uint32_t at = slice_has_run(lane, round, i) ? first : 0;
        ek_u32x4 *to = fragment + run * run_digit_vectors(s);
        EK_UNROLL for (uint32_t k = 0; k < vectors; k++) {
            to[k] = column->digits[digits_at(s, at) + k];
        }
        const ek_f32x2 tail = column->tails[at / length];
        to[vectors] = (ek_u32x4){ek_f32_to_bits(tail[0]), ek_f32_to_bits(tail[1]), 0, 0};
    }
}

/* Where a run's values do not lie together, each lane rounds its own fragment of floats. */
static inline void fragment_make_digits(const slice_lane *lane, ek_u32x4 *fragment) {
    const slice_schedule *s = lane->schedule;
    const uint32_t quads = s->block.length / QUAD;
    EK_UNROLL for (uint32_t run = 0; run < s->rounds * s->round_runs; run++) {
        const float *floats = lane->fragment + fragment_floats_before(s, run, 0);
        ek_u32x4 *to = fragment + run * run_digit_vectors(s);
        ek_f32x4 x[quads];
        uint32_t peak = 0, sum = 0;
        EK_UNROLL for (uint32_t quad = 0; quad < quads; quad++) {
            x[quad] = (ek_f32x4){floats[QUAD * quad], floats[QUAD * quad + 1], floats[QUAD * quad + 2],
                                 floats[QUAD * quad + 3]};
            peak = peak_bits(peak, x[quad]);
        }
        EK_UNROLL for (uint32_t i = 0; i + 1 < run_digit_vectors(s); i++) {
            to[i] = (ek_u32x4){0};
        }
        EK_UNROLL for (uint32_t quad = 0; quad < quads; quad++) {
            const ek_u32x4 digits = four_digits(x[quad], peak);
            EK_UNROLL for (uint32_t digit = 0; digit < DIGITS; digit++) {
                to[quad / QUAD * DIGITS + digit][quad % QUAD] = digits[digit];
            }
            sum += digits[DIGITS];
        }
        to[run_digit_vectors(s) - 1] = (ek_u32x4){unit_of(peak), ek_f32_to_bits((float)(int32_t)sum), 0, 0};
    }
}

/* ---- Multiplying */

/* The slot that holds a run's value. */
static inline uint32_t slot_of_value(const row_runs *block, uint32_t value) {
    uint32_t slot = 0;
    EK_UNROLL while (run_value(block, 0, slot) % block->length != value) {
        slot++;
    }
    return slot;
}

/* Codes of 8 bits are moved down by this, to be signed bytes. */
static inline uint32_t code_centre(const row_runs *block) {
    return affine_bits(block) == 8 ? 128 : 0;
}

/* The codes of the run's values from `first` on, each in a byte, counting up from the lowest level less
 * code_centre. */
static inline uint32_t four_codes(const slice_lane *lane, const run_codes *codes, uint32_t first) {
    const row_runs *block = &lane->schedule->block;
    if (block->point_slots > 1) return decoder_bytes(lane->decoder, codes, first) ^ 0x80808080;
    uint32_t sources[QUAD][32],
        word = 0x01010101 * (ek_analysed(block->format, EK_AFFINE_FLIP) ^ code_centre(block));
    EK_UNROLL for (uint32_t i = 0; i < QUAD; i++) {
        field_sources(block, lane->schedule->gathers ? first + i : slot_of_value(block, first + i), 1,
                      sources[i]);
    }
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < block->code_bits; bit += length) {
        bool bytewise = true;
        length = block->code_bits;
        EK_UNROLL for (uint32_t i = 0; i < QUAD; i++) {
            length = min_u32(length, field_stretch(sources[i], bit, block->code_bits));
            bytewise = bytewise && sources[i][bit] == sources[0][bit] + 8 * i;
        }
        const uint32_t mask = low_mask(length) << bit;
        EK_UNROLL for (uint32_t i = 0; i < (bytewise ? 1 : QUAD); i++) {
            word ^= codes_moved(codes, sources[i][bit], length + (bytewise ? 24 : 0), 8 * i + bit) &
                    (bytewise ? 0x01010101 * mask : mask << 8 * i);
        }
    }
    return word;
}

/* Returns a run's product with the column, and its size in `risk`. */
static inline float run_times_digits(const slice_lane *lane, row_place place, uint32_t i, const ek_u32x4 *x,
                                     float *risk) {
    const slice_schedule *s = lane->schedule;
    const row_runs *block = &s->block;
    run_codes codes;
    slice_codes(s, place, i, &codes);
    int32_t dots[DIGITS] = {0};
    EK_UNROLL for (uint32_t value = 0; value < block->length; value += QUAD) {
        const uint32_t four = four_codes(lane, &codes, value);
        EK_UNROLL for (uint32_t digit = 0; digit < DIGITS; digit++) {
            dots[digit] = ek_bytes_dot(
                four, x[value / INTEGER_CHUNK * DIGITS + digit][value % INTEGER_CHUNK / QUAD], dots[digit]);
        }
    }
    const float dot = (float)(dots[2] * 256 + dots[1]) * 256.0f + (float)dots[0];

    /* A value is step * (its byte + from) + rest. */
    const void *params = lane->decoder->params;
    const uint32_t run = slice_run(s, i);
    const float slope = affine_slope(block->format), step = run_scale(block, place, run, 0, params) * slope;
    float from = affine_offset(block->format) + (float)code_centre(block), rest = EMPTY_SUM;
    if (block->zero_point) from -= run_bare_scale(block, place, run, EK_ZERO_POINT, params) / slope;
    EK_UNROLL for (uint32_t term = 1; term < block->terms; term++) {
        rest += run_scale(block, place, run, term, params) * ek_weight(block->format, term, 0);
    }
    const ek_u32x4 tail = x[run_digit_vectors(s) - 1];
    const float unit = ek_bits_to_f32(tail[0]), sum = ek_bits_to_f32(tail[1]);
    const bool from_zero = ek_known(ek_f32_to_bits(from)) && from == 0.0f;
    const float product = step * (from_zero ? dot : dot + from * sum);
    const float peak = block->point_slots > 1 ? ek_point_size(block->format, EK_POINT_PEAK)
                                              : (float)(1u << block->code_bits) / 2;
    *risk = unit * (fabsf(step) * (peak + (block->zero_point ? fabsf(from) : 0.0f)) +
                    (block->terms > 1 ? fabsf(rest) : EMPTY_SUM));
    return unit * (block->terms > 1 ? product + rest * sum : product);
}

/* As slice_multiply. It raises the lane's risk. */
static inline void slice_multiply_digits(const slice_lane *lane, const ek_u32x4 *fragment,
                                         const staged_tile *tile, bool adds, float *products, float *risk) {
    const slice_schedule *s = lane->schedule;
    float sums[s->rows];
    EK_UNROLL for (uint32_t row = 0; row < s->rows; row++) {
        const row_place place = tile_row(tile->source, tile->index, tile->shared, tile->team_at, 0, row);
        sums[row] = EMPTY_SUM;
        EK_UNROLL for (uint32_t run = 0; run < s->rounds * s->round_runs; run++) {
            const uint32_t round = run / s->round_runs, i = run % s->round_runs;
            float size = 0.0f;
            const float product = run_times_digits(
                lane,
                (row_place){place.memory, place.at, place.step + round * s->round_blocks * s->block.bytes}, i,
                fragment + run * run_digit_vectors(s), &size);
            if (!slice_has_run(lane, round, i)) continue;
            sums[row] += product;
            *risk = fmaxf(*risk, size);
        }
    }
    slice_store_sums(s, sums, adds, products);
}

#endif

/* Extracts the codes of eight consecutive slots of a run into a SIMD vector. It reads no byte outside the
 * run. */
#ifndef EK_TILE_DECODE_CPU_CODES_H
#define EK_TILE_DECODE_CPU_CODES_H

#include "tile/decode/runs.h"

enum {
    SIMD_WIDTH = 8,    /* the elements in a SIMD vector */
    WINDOW_FIELD = 16, /* the longest field that surely fits a word which starts at the field's first byte */
};

static inline ek_f32x8 splat_f32x8(float x) {
    return (ek_f32x8){x, x, x, x, x, x, x, x};
}

static inline ek_u32x8 splat_u32x8(uint32_t x) {
    return (ek_u32x8){x, x, x, x, x, x, x, x};
}

/* Element i is the sum of s[i]'s elements. */
static inline ek_f32x8 totals_of(const ek_f32x8 *s) {
    return ek_half_sums(ek_pair_sums(ek_pair_sums(s[0], s[1]), ek_pair_sums(s[2], s[3])),
                        ek_pair_sums(ek_pair_sums(s[4], s[5]), ek_pair_sums(s[6], s[7])));
}

/* ---- Known at generation */

/* In every run, a segment starts from `lead` to `lead + slack` bits into its first byte. */
typedef struct {
    uint32_t lead, slack;
    uint32_t bytes; /* the bytes that it touches; 0 if that differs from run to run */
} segment_shape;

static inline segment_shape segment_shape_of(const row_runs *row, uint32_t segment) {
    const uint32_t least = ek_segment_lead(row->format, row->length, segment, 0),
                   most = ek_segment_lead(row->format, row->length, segment, 1);
    const uint32_t bits = ek_segment_bits(row->format, row->length, segment);
    const uint32_t bytes = ceil_div_u32(least + bits, 8);
    return (segment_shape){least, most - least, bytes == ceil_div_u32(most + bits, 8) ? bytes : 0};
}

static inline bool has_simd_codes(const row_runs *row) {
    if (!row->code_bits || row->length < SIMD_WIDTH) return false;
    bool regular = true;
    EK_UNROLL for (uint32_t segment = 0; segment < ek_run_segments(row->format, row->length); segment++) {
        regular = regular && segment_shape_of(row, segment).bytes > 0;
    }
    return regular;
}

/* How many bits, from `bit` on, are stored side by side in each of eight slots' codes. `sources` receives
 * where they start. */
static inline uint32_t shared_stretch(const row_runs *row, uint32_t slot, uint32_t bit, uint32_t *sources) {
    uint32_t length = row->code_bits;
    EK_UNROLL for (uint32_t i = 0; i < SIMD_WIDTH; i++) {
        sources[i] = ek_code_bit(row->format, row->length, slot + i, bit);
        length = min_u32(length, ek_code_stretch(row->format, row->length, slot + i, bit));
    }
    return length;
}

/* Whether eight fields of `bits` bits lie at the same place in neighbouring elements of `width` bits. */
static inline bool fields_are_packed(const row_runs *row, const uint32_t *sources, uint32_t bits,
                                     uint32_t width) {
    const segment_shape shape = segment_shape_of(row, sources[0] / EK_SEGMENT_SPAN);
    const uint32_t first = shape.lead + sources[0] % EK_SEGMENT_SPAN;
    bool packed = first % 8 + shape.slack + bits <= width && first / 8 + width <= shape.bytes;
    EK_UNROLL for (uint32_t i = 1; i < SIMD_WIDTH; i++) {
        packed = packed && sources[i] == sources[0] + i * width;
    }
    return packed && (width == 8 || width == 16 || width == 32);
}

/* ---- Loading. A field arrives in the low bits of its element, whose other bits are arbitrary. */

/* A run of the row that starts at `memory`. */
typedef struct {
    const uint8_t *memory;
    uint32_t run;
} run_place;

typedef struct {
    const uint8_t *bytes;
    uint32_t shift; /* the bits by which it starts past its shape's `lead` */
} segment_place;

static inline segment_place segment_of(const row_runs *row, run_place at, uint32_t segment) {
    const segment_shape shape = segment_shape_of(row, segment);
    const uint32_t start = ek_segment_start(row->format, row->length, at.run % row->period_runs, segment);
    return (segment_place){at.memory + (at.run / row->period_runs * row->period_bytes + start / 8),
                           shape.slack ? start % 8 - shape.lead : 0};
}

/* As run_load, for codes that are taken one by one. */
static inline void cpu_run_load(const row_runs *row, run_place at, run_codes *codes) {
    EK_UNROLL for (uint32_t segment = 0; segment < ek_run_segments(row->format, row->length); segment++) {
        const segment_shape shape = segment_shape_of(row, segment);
        const segment_place place = segment_of(row, at, segment);
        uint32_t words[RUN_MAX_WORDS + 2] = {0};
        EK_UNROLL for (uint32_t byte = 0; byte < shape.bytes; byte += 4) {
            memcpy(&words[byte / 4], place.bytes + byte, min_u32(shape.bytes - byte, 4));
        }
        codes->skips[segment] = shape.lead;
        EK_UNROLL for (uint32_t i = 0; 4 * i < shape.bytes; i++) {
            codes->words[segment][i] = ek_funnel_shift(words[i], words[i + 1], place.shift);
        }
    }
}

/* Loads eight elements of 8, 16 or 32 bits, and widens them to 32. */
static inline ek_u32x8 load_widened(const uint8_t *bytes, uint32_t width) {
    if (width == 8) return ek_widen_bytes(*(const ek_u32x2 *)bytes);
    return width == 16 ? ek_widen_shorts(*(const ek_u32x4 *)bytes) : *(const ek_u32x8 *)bytes;
}

static inline ek_u32x8 packed_fields(const row_runs *row, run_place at, uint32_t source, uint32_t width) {
    const segment_place segment = segment_of(row, at, source / EK_SEGMENT_SPAN);
    const uint32_t first = segment_shape_of(row, source / EK_SEGMENT_SPAN).lead + source % EK_SEGMENT_SPAN;
    return load_widened(segment.bytes + first / 8, width) >> (first % 8 + segment.shift);
}

/* Loads eight fields that may lie anywhere. Each element takes a *window*, a word that holds its field, and
 * shifts it by its own count. Narrow codes share one window, which makes this a broadcast and a shift. */
static inline ek_u32x8 scattered_fields(const row_runs *row, run_place at, const uint32_t *sources,
                                        uint32_t bits) {
    ek_u32x8 windows = {0}, counts = {0}, late = {0};
    uint32_t done = 0;
    EK_UNROLL for (uint32_t first = 0; first < SIMD_WIDTH; first++) {
        if (done >> first & 1) continue;
        const uint32_t segment = sources[first] / EK_SEGMENT_SPAN;
        const segment_shape shape = segment_shape_of(row, segment);
        const segment_place place = segment_of(row, at, segment);
        const uint32_t bytes = min_u32(shape.bytes, 4);
        const uint32_t byte =
            min_u32((shape.lead + sources[first] % EK_SEGMENT_SPAN) / 8, shape.bytes - bytes);
        ek_u32x8 takers = {0};
        EK_UNROLL for (uint32_t i = first; i < SIMD_WIDTH; i++) {
            const uint32_t count = shape.lead + sources[i] % EK_SEGMENT_SPAN - 8 * byte;
            const bool inside = sources[i] / EK_SEGMENT_SPAN == segment && count <= 32 - shape.slack - bits;
            if (done >> i & 1 || !inside) continue;
            takers[i] = ~0u;
            counts[i] = count;
            late[i] = place.shift;
            done |= 1u << i;
        }
        uint32_t word = 0;
        memcpy(&word, place.bytes + byte, bytes);
        const ek_u32x8 window = splat_u32x8(word);
        windows = first ? (ek_u32x8)ek_blend(takers, (ek_f32x8)window, (ek_f32x8)windows) : window;
    }
    return windows >> (counts + late);
}

/* Loads the codes of the eight slots from `slot` on, one contiguous stretch of their bits at a time. */
static inline ek_u32x8 simd_codes(const row_runs *row, run_place at, uint32_t slot) {
    ek_u32x8 codes = {0};
    EK_UNROLL for (uint32_t bit = 0, length = 0; bit < row->code_bits; bit += length) {
        uint32_t sources[SIMD_WIDTH];
        length = shared_stretch(row, slot, bit, sources);
        const uint32_t width = sources[1] - sources[0];
        const bool packed = fields_are_packed(row, sources, length, width);
        if (!packed) length = min_u32(length, WINDOW_FIELD);
        const ek_u32x8 fields =
            packed ? packed_fields(row, at, sources[0], width) : scattered_fields(row, at, sources, length);
        codes |= (bit + length < row->code_bits ? fields & low_mask(length) : fields) << bit;
    }
    return codes;
}

#endif

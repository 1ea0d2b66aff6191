/* The product of bytes_cpu.h for one column. Bytes go straight from decoding to their products.
 *
 * Memory is read fastest in the order of its addresses. Sixteen rows are more than L1 holds, so where a
 * matrix allows it, a vector's elements are instead a *window* of sixteen consecutive stretches, of one row
 * or a few. */
#ifndef EK_TILE_PRODUCT_BYTES_COLUMN_H
#define EK_TILE_PRODUCT_BYTES_COLUMN_H

#include "tile/product/bytes_cpu.h"

enum {
    LEAD_BYTES = 14336,   /* the distance at which the matrix is prefetched */
    SPREAD_VECTORS = 384, /* the most of a column that may share L1 with those bytes */
};

typedef struct {
    ek_f32x16 sums[2], risks, common;
} column_sums;

/* Adds the products of a loaded stretch, without its first `old_runs`. Meanwhile it prefetches as many bytes
 * as sixteen stretches have, a line at a time, since a burst would stall. */
static inline void multiply_stretch(const byte_product *p, byte_stretch s, rounded_run column,
                                    uint32_t first_run, uint32_t old_runs, const uint8_t *ahead,
                                    column_sums *c) {
    const byte_format *f = p->f;
    const uint32_t lines = ceil_div_u32(WIDE * f->stretch.bytes, CPU_LINE),
                   steps = f->stretch.count * run_quads(f);
    uint32_t order[RUN_MAX_LENGTH];
    byte_order(f, order);
    EK_UNROLL for (uint32_t run = 0; run < f->stretch.count; run++) {
        const uint32_t position = run_position(f, run);
        if (position < old_runs) continue;
        const rounded_run x = {
            column.words + (column.spread ? position * bundle_words(f) : run_offset(f, first_run + position)),
            column.spread};
        ek_u32x16 dots = run_start(f, x), bytes[RUN_MAX_LENGTH / 4];
        run_bytes(f, s, p->table, run, order, bytes);
        EK_UNROLL for (uint32_t quad = 0, step = run * run_quads(f); quad < run_quads(f); quad++, step++) {
            EK_UNROLL for (uint32_t line = step * lines / steps; line < (step + 1) * lines / steps; line++) {
                ek_prefetch(ahead + line * CPU_LINE);
            }
            dots = bytes_dot(f, bytes[quad], run_word(x, quad), dots);
        }
        const byte_scales scales = byte_scales_of(f, s.words, run, p->params);
        c->sums[run % 2] = add_run(f, x, scales, dots, c->sums[run % 2]);
        c->risks = ek_multiply_add_16(run_mean_square(f, scales), run_fact_of(f, x, RUN_ERROR), c->risks);
        if (!f->rest_is_whole)
            c->common = ek_multiply_add_16(run_mean(f, scales), run_fact_of(f, x, RUN_LOST), c->common);
    }
}

static inline ek_f32x16 take_sums(column_sums *c) {
    const ek_f32x16 sums = c->sums[0] + c->sums[1];
    c->sums[0] = c->sums[1] = (ek_f32x16){0};
    return sums;
}

/* ---- By rows */

static inline void multiply_rows(const byte_product *p, uint32_t column, const uint32_t *rounded,
                                 uint32_t first_row, column_sums *c) {
    const byte_format *f = p->f;
    for (uint32_t row = first_row; row < p->end_row; row += WIDE) {
        for (uint32_t block = 0; block < p->layout->row_blocks; block += f->blocks) {
            uint32_t old_runs = 0;
            const uint32_t start = stretch_start(p, block, &old_runs),
                           ahead =
                               (row + WIDE) * p->layout->row_stride + WIDE * block * f->stretch.format->bytes;
            ek_u32x16 words[stretch_words(f)], points[stretch_points(f)];
            load_stretch(p, row, start, (byte_stretch){words, points});
            multiply_stretch(p, (byte_stretch){words, points}, (rounded_run){rounded, false},
                             column_runs(f, start), old_runs, p->matrix + (ahead + LEAD_BYTES), c);
        }
        store_rows(p, column, row, false, take_sums(c));
    }
}

/* ---- By windows. They meet the column in the same way again after a few *phases*. */

static inline uint32_t phase_vectors(const byte_format *f) {
    return f->stretch.count * bundle_words(f) / WIDE;
}

/* 0 unless a stretch's runs are whole pieces of one bundle. */
static inline uint32_t most_phases(const byte_format *f) {
    const bool whole = WIDE % f->stretch.count == 0 && 4 * f->stretch.count >= ROW_PIECE;
    return whole && ek_option("windows", sixteens_are_registers()) ? SPREAD_VECTORS / phase_vectors(f) : 0;
}

/* 0 where windows do not apply. */
static inline uint32_t count_phases(const byte_product *p) {
    const uint32_t stretches = p->layout->row_blocks / p->f->blocks,
                   phases = stretches / (stretches % WIDE == 0 ? WIDE
                                         : stretches % 8 == 0  ? 8
                                                               : 4);
    const bool dense = p->layout->row_blocks % (4 * p->f->blocks) == 0 &&
                       p->layout->row_stride == stretches * p->f->stretch.bytes;
    return dense && phases <= most_phases(p->f) && p->end_row - p->first_row >= WIDE ? phases : 0;
}

/* Makes [phase][run][word] of the rounded column. */
static inline void spread_column(const byte_format *f, const uint32_t *rounded, uint32_t stretches,
                                 uint32_t phases, ek_u32x16 *spread) {
    const uint32_t runs = f->stretch.count, words = bundle_words(f) / WIDE;
    for (uint32_t phase = 0; phase < phases; phase++) {
        uint32_t starts[WIDE];
        EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
            starts[i] = 4 * run_offset(f, (WIDE * phase + i) % stretches * runs);
        }
        for (uint32_t word = 0; word < words; word++) {
            ek_u32x16 loaded[runs];
            load_transposed((const uint8_t *)(rounded + WIDE * word), starts, 4 * runs, loaded);
            EK_UNROLL for (uint32_t run = 0; run < runs; run++) {
                spread[(phase * runs + run) * words + word] = loaded[run];
            }
        }
    }
}

/* Of sixteen rows, with one float for each stretch. */
static inline ek_f32x16 add_up_rows(const ek_f32x16 *parts, uint32_t stretches) {
    uint32_t starts[WIDE];
    EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
        starts[i] = 4 * i * stretches;
    }
    ek_f32x16 sums = {0};
    for (uint32_t done = 0; done < stretches; done += 4) {
        ek_u32x16 four[4];
        load_piece((const uint8_t *)parts, starts, 4 * done, four);
        sums += ((ek_f32x16)four[0] + (ek_f32x16)four[1]) + ((ek_f32x16)four[2] + (ek_f32x16)four[3]);
    }
    return sums;
}

/* Takes whole sixteens of rows, and returns the first row that is left. */
static inline uint32_t multiply_windows(const byte_product *p, uint32_t column, const uint32_t *rounded,
                                        uint32_t phases, column_sums *c) {
    const byte_format *f = p->f;
    const uint32_t stretches = p->layout->row_blocks / f->blocks;
    ek_u32x16 spread[most_phases(f) * phase_vectors(f)];
    ek_f32x16 parts[most_phases(f) * WIDE];
    spread_column(f, rounded, stretches, phases, spread);
    uint32_t row = p->first_row;
    for (; row + WIDE <= p->end_row; row += WIDE) {
        for (uint32_t window = 0, phase = 0; window < stretches;
             window++, phase = phase + 1 < phases ? phase + 1 : 0) {
            const uint8_t *memory =
                p->matrix + (row * p->layout->row_stride + window * WIDE * f->stretch.bytes);
            uint32_t starts[WIDE];
            EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
                starts[i] = i * f->stretch.bytes;
            }
            ek_u32x16 words[stretch_words(f)], points[stretch_points(f)];
            stretch_load(f, memory, starts, (byte_stretch){words, points});
            multiply_stretch(p, (byte_stretch){words, points},
                             (rounded_run){(const uint32_t *)(spread + phase * phase_vectors(f)), true}, 0, 0,
                             memory + LEAD_BYTES, c);
            parts[window] = take_sums(c);
        }
        store_rows(p, column, row, false, add_up_rows(parts, stretches));
    }
    return row;
}

static inline byte_risk multiply_column(const byte_product *p, uint32_t column) {
    const uint32_t *rounded = p->rounded + column * column_words(p->f, p->layout->row_blocks);
    column_sums c = {0};
    const uint32_t phases = most_phases(p->f) ? count_phases(p) : 0;
    multiply_rows(p, column, rounded,
                  phases ? multiply_windows(p, column, rounded, phases, &c) : p->first_row, &c);
    return (byte_risk){sum_of_elements(c.risks) * mean_square_factor(p->f), sum_of_elements(c.common)};
}

#endif

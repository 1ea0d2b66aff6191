/* Products on a CPU by integer dot products, with an estimate of what rounding the columns has cost. A
 * vector's elements are sixteen rows, so no sum across elements is needed. */
#ifndef EK_TILE_PRODUCT_BYTES_CPU_H
#define EK_TILE_PRODUCT_BYTES_CPU_H

#include "tile/transform/byte_columns.h"

enum { PANEL_VALUES = 512 };

/* A workgroup's share of one product. */
typedef struct {
    const byte_format *f;
    ek_u32x16 table;
    const uint8_t *matrix, *params;
    const uint32_t *rounded; /* one limb of all the columns */
    bool adds;               /* whether y already has the earlier limbs' products */
    float *y;
    const product_layout *layout;
    uint32_t first_row, end_row;
} byte_product;

/* Rows past the last repeat it. */
static inline void load_stretch(const byte_product *p, uint32_t row, uint32_t block, byte_stretch s) {
    const uint32_t stride = p->layout->row_stride, at = block * p->f->stretch.format->bytes;
    uint32_t starts[WIDE];
    EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
        starts[i] = min_u32(row + i, p->end_row - 1) * stride + at;
    }
    stretch_load(p->f, p->matrix, starts, s);
}

/* Whole stretches may not make a row. The last then starts early, and this many of its runs are not new. */
static inline uint32_t stretch_start(const byte_product *p, uint32_t block, uint32_t *old_runs) {
    const uint32_t start = min_u32(block, p->layout->row_blocks - p->f->blocks);
    *old_runs = p->f->blocks == 1 ? 0 : column_runs(p->f, block - start);
    return p->f->blocks == 1 ? block : start;
}

static inline void store_rows(const byte_product *p, uint32_t column, uint32_t row, bool adds,
                              ek_f32x16 sums) {
    float *to = p->y + (column * p->layout->y_column_stride + row);
    const uint32_t count = p->end_row - min_u32(row, p->end_row);
    store_some(to, count, adds || p->adds ? load_some(to, count) + sums : sums);
}

/* The errors of a column's results: the expected sum of their squares, and the sum of the part that the runs'
 * means cause. Where rows have a mean in common, that part is the same in all, and does not average out. */
typedef struct {
    float squares, common;
} byte_risk;

/* Adds a run's share to the sums. `dots` started from run_start. */
static inline ek_f32x16 add_run(const byte_format *f, rounded_run x, byte_scales scales, ek_u32x16 dots,
                                ek_f32x16 sums) {
    if (!f->rest_is_whole) sums = ek_multiply_add_16(scales.rest, run_fact_of(f, x, RUN_SUM), sums);
    return ek_multiply_add_16(ek_to_floats_16(dots), scales.step * run_fact_of(f, x, RUN_UNIT), sums);
}

static inline ek_u32x16 run_start(const byte_format *f, rounded_run x) {
    return f->rest_is_whole ? run_word(x, run_quads(f) + RUN_SUM) : splat_u32x16(0);
}

/* ---- Many columns: a *panel*, part of some rows, is decoded into L1 and multiplied by a few columns at a
 * time */

/* The groups of sixteen rows, and the columns, whose sums are in registers together. */
static inline uint32_t panel_groups(void) {
    return sixteens_are_registers() ? 2 : 1;
}

static inline uint32_t panel_step(void) {
    return sixteens_are_registers() ? 4 : 2;
}

/* A panel is [run][group]: the bytes, and then the step and the rest. */
static inline uint32_t panel_vectors(const byte_format *f) {
    return run_quads(f) + 2;
}

/* Decodes `blocks` blocks from `first` on, and adds each run's mean squares and means to its two `sizes`. */
static inline void decode_panel(const byte_product *p, uint32_t row, uint32_t first, uint32_t blocks,
                                ek_u32x16 *panel, ek_f32x16 *sizes) {
    const byte_format *f = p->f;
    uint32_t order[RUN_MAX_LENGTH];
    byte_order(f, order);
    for (uint32_t i = 0; i < panel_groups() * ceil_div_u32(blocks, f->blocks); i++) {
        const uint32_t group = i % panel_groups(), block = first + i / panel_groups() * f->blocks;
        uint32_t old_runs = 0;
        ek_u32x16 words[stretch_words(f)], points[stretch_points(f)];
        load_stretch(p, row + WIDE * group, stretch_start(p, block, &old_runs),
                     (byte_stretch){words, points});
        EK_UNROLL for (uint32_t run = 0; run < f->stretch.count; run++) {
            if (run_position(f, run) < old_runs) continue;
            const uint32_t at = column_runs(f, block - first) + run_position(f, run) - old_runs;
            ek_u32x16 *to = panel + (at * panel_groups() + group) * panel_vectors(f);
            run_bytes(f, (byte_stretch){words, points}, p->table, run, order, to);
            const byte_scales scales = byte_scales_of(f, words, run, p->params);
            to[run_quads(f)] = (ek_u32x16)scales.step;
            if (!f->rest_is_whole) to[run_quads(f) + 1] = (ek_u32x16)scales.rest;
            if (row + WIDE * group >= p->end_row) continue;
            sizes[2 * at] += run_mean_square(f, scales);
            if (!f->rest_is_whole) sizes[2 * at + 1] += run_mean(f, scales);
        }
    }
}

/* The micro-kernel. Columns past the last repeat it. */
static inline void multiply_panel(const byte_product *p, const ek_u32x16 *panel, uint32_t first_run,
                                  uint32_t runs, uint32_t row, const uint32_t *columns, uint32_t n_columns) {
    const byte_format *f = p->f;
    const uint32_t groups = panel_groups(), count = groups * panel_step();
    uint32_t own[count];
    ek_f32x16 sums[count];
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        sums[i] = (ek_f32x16){0};
        own[i] = columns[min_u32(i / groups, n_columns - 1)];
    }
    for (uint32_t run = 0; run < runs; run++) {
        const ek_u32x16 *weights = panel + run * groups * panel_vectors(f);
        rounded_run x[count];
        ek_u32x16 dots[count];
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            x[i] = rounded_run_of(f, p->rounded, first_run + run);
            x[i].words += own[i] * column_words(f, p->layout->row_blocks);
            dots[i] = run_start(f, x[i]);
        }
        EK_UNROLL for (uint32_t step = 0; step < run_quads(f) * count; step++) {
            const uint32_t quad = step / count, i = step % count;
            dots[i] =
                bytes_dot(f, weights[i % groups * panel_vectors(f) + quad], run_word(x[i], quad), dots[i]);
        }
        EK_UNROLL for (uint32_t i = 0; i < count; i++) {
            const ek_f32x16 *scales =
                (const ek_f32x16 *)(weights + i % groups * panel_vectors(f) + run_quads(f));
            sums[i] = add_run(f, x[i], (byte_scales){scales[0], scales[1]}, dots[i], sums[i]);
        }
    }
    EK_UNROLL for (uint32_t i = 0; i < count; i++) {
        if (i / groups < n_columns) store_rows(p, own[i], row + WIDE * (i % groups), first_run > 0, sums[i]);
    }
}

static inline void multiply_columns(const byte_product *p, const uint32_t *columns, uint32_t count,
                                    byte_risk *risks) {
    const byte_format *f = p->f;
    const uint32_t panel_blocks = f->blocks * ceil_div_u32(PANEL_VALUES, f->stretch.values),
                   most_runs = column_runs(f, panel_blocks), rows = WIDE * panel_groups(),
                   block_bytes = f->stretch.format->bytes;
    ek_u32x16 panel[most_runs * panel_groups() * panel_vectors(f)];
    ek_f32x16 sizes[2 * most_runs];
    for (uint32_t i = 0; i < count; i++)
        risks[i] = (byte_risk){0};
    for (uint32_t block = 0; block < p->layout->row_blocks; block += panel_blocks) {
        const uint32_t blocks = min_u32(panel_blocks, p->layout->row_blocks - block),
                       runs = column_runs(f, blocks), first_run = column_runs(f, block);
        for (uint32_t run = 0; run < 2 * runs; run++)
            sizes[run] = (ek_f32x16){0};
        for (uint32_t row = p->first_row; row < p->end_row; row += rows) {
            decode_panel(p, row, block, blocks, panel, sizes);
            for (uint32_t i = 0; i < rows; i++)
                for (uint32_t byte = 0; byte < blocks * block_bytes + CPU_LINE; byte += CPU_LINE)
                    ek_prefetch(p->matrix +
                                ((row + rows + i) * p->layout->row_stride + block * block_bytes + byte));
            for (uint32_t i = 0; i < count; i += panel_step())
                multiply_panel(p, panel, first_run, runs, row, columns + i, count - i);
        }
        for (uint32_t run = 0; run < runs; run++) {
            const float size = sum_of_elements(sizes[2 * run]) * mean_square_factor(f),
                        mean = sum_of_elements(sizes[2 * run + 1]);
            for (uint32_t i = 0; i < count; i++) {
                const rounded_run x = rounded_run_of(
                    f, p->rounded + columns[i] * column_words(f, p->layout->row_blocks), first_run + run);
                risks[i].squares += size * ek_bits_to_f32(x.words[WIDE * (run_quads(f) + RUN_ERROR)]);
                risks[i].common += mean * ek_bits_to_f32(x.words[WIDE * (run_quads(f) + RUN_LOST)]);
            }
        }
    }
}

#endif

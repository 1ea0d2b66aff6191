/* mul_mv's kernel for CPUs. A workgroup is one lane, and streams through consecutive rows. Rows that are
 * longer than its buffer for the columns take several *passes*, which add to y. */
#ifndef EK_KERNELS_MUL_MV_CPU_H
#define EK_KERNELS_MUL_MV_CPU_H

#include "tile/decode/report.h"
#include "tile/rows/matrix.h"

enum {
    CPU_PASS_FLOATS = 16384,
    CPU_LEAD_BYTES = 4096,      /* how far ahead the matrix is prefetched */
    CPU_UNROLLED_PRODUCTS = 32, /* a period is unrolled if it has at most this many vector products */
};

/* The dot product of a column with a row's values from `first` to `end`, which make no whole period. */
static inline float cpu_tail(const ek_format *format, const void *params, const uint8_t *row, const float *x,
                             uint32_t first, uint32_t end) {
    const uint32_t stored = ek_stored_values(format);
    float sum = 0.0f;
    for (uint32_t i = first; i < end; i++)
        sum += x[i] * ek_decode(format, row + i / stored * format->bytes, i % stored, params);
    return sum;
}

/* One pass: `blocks` blocks of each row, from block `done` on, times this workgroup's columns. */
typedef struct {
    const uint8_t *matrix;
    const float *x;
    float *y;
    const product_layout *layout;
    uint32_t done, blocks;
    uint32_t first_column, columns;
    ek_f32x8 *arranged;
    bool rare;       /* whether small code matters more than speed */
    uint32_t stride; /* between arranged columns, in SIMD vectors */
} cpu_pass;

/* The pass's part of a column. A column past the last reads the last. */
static inline const float *pass_column(const cpu_pass *pass, const cpu_format *f, uint32_t column) {
    return pass->x + (min_u32(pass->first_column + column, pass->layout->n_columns - 1) *
                          pass->layout->x_column_stride +
                      pass->done * ek_stored_values(f->row.format));
}

/* Each run has accumulators of its own, so that the processor can overlap runs. Where a format has one scale,
 * it multiplies those once, and not every value. */
static inline void cpu_add_run(const cpu_decoder *d, const cpu_pass *pass, run_place at, const ek_f32x8 *x,
                               ek_f32x8 *sums) {
    const cpu_format *f = d->format;
    const ek_f32x8 one = splat_f32x8(1.0f);
    const bool late = f->row.terms == 1 && !f->row.cancels;
    ek_f32x8 values[RUN_MAX_LENGTH / SIMD_WIDTH];
    EK_UNROLL for (uint32_t vector = 0; vector < f->vectors; vector++) {
        values[vector] = late ? cpu_levels(d, at, vector, one) : cpu_values(d, at, vector);
    }
    EK_UNROLL for (uint32_t column = 0; column < pass->columns; column++) {
        ek_f32x8 sum = splat_f32x8(EMPTY_SUM);
        EK_UNROLL for (uint32_t vector = 0; vector < f->vectors; vector++) {
            sum = ek_multiply_add(values[vector], x[column * pass->stride + vector], sum);
        }
        sums[column] = ek_multiply_add(sum, late ? cpu_scale(d, at, 0) : one, sums[column]);
    }
}

/* Element i is the product of a row's first `runs` runs with column i. Where a period is unrolled, its runs'
 * places and the fields of their scales are constants. */
static inline ek_f32x8 cpu_row_products(const cpu_decoder *d, const cpu_pass *pass, const uint8_t *row,
                                        uint32_t runs, uint32_t lead) {
    const row_runs *r = &d->format->row;
    const uint32_t vectors = d->format->vectors;
    const bool unrolls =
        !pass->rare && r->code_bits && r->period_runs * vectors * pass->columns <= CPU_UNROLLED_PRODUCTS;
    const uint32_t step = unrolls ? r->period_runs : 1;
    ek_f32x8 sums[SIMD_WIDTH] = {{0}};
    for (uint32_t run = 0; run < runs; run += step) {
        const uint32_t at = r->code_bits ? run / r->period_runs * r->period_bytes : 0;
        EK_UNROLL for (uint32_t byte = 0; byte < r->period_bytes; byte += CPU_LINE) {
            ek_prefetch(row + (at + byte + lead));
        }
        EK_UNROLL for (uint32_t i = 0; i < step; i++) {
            cpu_add_run(d, pass, unrolls ? (run_place){row + at, i} : (run_place){row, run},
                        pass->arranged + (run + i) * vectors, sums);
        }
    }
    return totals_of(sums);
}

static inline void cpu_multiply_rows(const cpu_decoder *d, const cpu_pass *pass, uint32_t first,
                                     uint32_t end) {
    const cpu_format *f = d->format;
    const ek_format *format = f->row.format;
    const product_layout *layout = pass->layout;
    const uint32_t values = pass->blocks * ek_stored_values(format),
                   period = f->row.code_bits ? f->row.period_values : f->row.length;
    const uint32_t whole = ek_stored_values(format) % period == 0 ? values : values - values % period,
                   runs = whole / period * max_u32(f->row.period_runs, 1);
    for (uint32_t column = 0; column < pass->columns; column++)
        cpu_arrange(f, pass_column(pass, f, column), runs * f->row.length, 1.0f,
                    pass->arranged + column * pass->stride, runs * f->vectors);

    const uint32_t lead = ceil_div_u32(CPU_LEAD_BYTES, pass->blocks * format->bytes) * layout->row_stride;
    for (uint32_t row = first; row < end; row++) {
        const uint8_t *memory = pass->matrix + (row * layout->row_stride + pass->done * format->bytes);
        const ek_f32x8 products = cpu_row_products(d, pass, memory, runs, lead);
        for (uint32_t i = 0; i < min_u32(pass->columns, layout->n_columns - pass->first_column); i++) {
            float *to = &pass->y[(pass->first_column + i) * layout->y_column_stride + row];
            *to = (pass->done ? *to : 0.0f) + products[i] +
                  cpu_tail(format, d->params, memory, pass_column(pass, f, i), whole, values);
        }
    }
}

/* Multiplies the rows from `first` to `end` by `columns` columns. */
static inline void cpu_product(const ek_format *format, uint32_t columns, bool rare, const uint8_t *matrix,
                               const uint8_t *params, const float *x, float *y, const product_layout *layout,
                               uint32_t first_column, uint32_t first, uint32_t end) {
    const uint32_t unit = cpu_unit_blocks(format), stored = ek_stored_values(format);
    const cpu_format f = cpu_format_with(cut_into_runs(format, unit * format->values, RUN_MAX_LENGTH, true));
    const uint32_t units = max_u32(1, CPU_PASS_FLOATS / (columns * SIMD_WIDTH * cpu_row_vectors(&f))),
                   pass_blocks = units * unit, stride = units * cpu_row_vectors(&f);
    if (!rare) report_cpu("matrix", &f);
    ek_f32x8 weights[cpu_weight_vectors(&f)], arranged[columns * stride];
    const cpu_decoder d = cpu_decoder_of(&f, params, pass_blocks * stored, weights);
    if (costs_are_wanted() && !rare) report_cpu_cost("matrix", &d, matrix);
    for (uint32_t done = 0; done == 0 || done < layout->row_blocks; done += pass_blocks) {
        const cpu_pass pass = {.matrix = matrix,
                               .x = x,
                               .y = y,
                               .layout = layout,
                               .done = done,
                               .blocks = min_u32(pass_blocks, layout->row_blocks - done),
                               .first_column = first_column,
                               .columns = columns,
                               .arranged = arranged,
                               .rare = rare,
                               .stride = stride};
        cpu_multiply_rows(&d, &pass, first, end);
    }
}

EK_KERNEL mul_mv_cpu(EK_CONST const ek_format *format, EK_CONST uint32_t tile_columns, const uint8_t *matrix,
                     const uint8_t *params, const float *x, float *y, const int32_t *indices,
                     product_layout layout, product_batch batch, uint32_t group_rows) {
    const batch_entry entry = batch_entry_of(format, &batch, indices);
    if (!entry.exists) return;
    const uint32_t first = ek_group_id(0) * group_rows;
    cpu_product(format, tile_columns, false, matrix + entry.matrix, params, x + entry.x, y + entry.y, &layout,
                ek_group_id(1) * tile_columns, first, min_u32(first + group_rows, layout.n_rows));
}

static inline void plan_mul_mv_cpu(const ek_format *format, uint32_t tile_columns, const uint8_t *matrix,
                                   const uint8_t *params, float *y, const product_operands *p) {
    const ek_int groups =
        ceil_div(ek_device(EK_COMPUTE_UNITS) * max_int(1, ek_tunable("unit_groups", CPU_GROUPS_PER_THREAD)),
                 max_int(1, p->n.n_entries));
    const ek_int group_rows = max_int(1, ceil_div(p->n.n_rows, groups));
    ek_grid(ceil_div(p->n.n_rows, group_rows), ceil_div(p->n.n_columns, tile_columns), p->n.n_entries);
    mul_mv_cpu(format, tile_columns, matrix, params, p->x, y, p->indices, p->layout, p->batch,
               (uint32_t)group_rows);
}

#endif

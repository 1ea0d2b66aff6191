/* On a CPU: mul_mv's main kernel.
 *
 * A workgroup is one lane, and streams through consecutive rows. Rows that are longer than the arranged
 * columns have room for take several *passes*, which add to y. */
#ifndef EK_LIB_SERIAL_MATRIX_H
#define EK_LIB_SERIAL_MATRIX_H

#include "lib/product.h"
#include "lib/report.h"
#include "lib/serial_decode.h"

enum {
    SERIAL_PASS_FLOATS = 16384,
    SERIAL_LEAD_BYTES = 4096,      /* by which prefetching leads the matrix */
    SERIAL_UNROLLED_PRODUCTS = 32, /* of vectors, in the longest period that is unrolled */
};

/* The fewest blocks that are whole runs, of whatever length. */
static inline uint32_t serial_unit_blocks(const ek_format *format) {
    return RUN_MAX_LENGTH / greatest_common_divisor(ek_stored_values(format), RUN_MAX_LENGTH);
}

/* The values from `first` to `end` of a row, which make no whole period, times a column. */
static inline float serial_tail(const ek_format *format, const void *params, const uint8_t *row,
                                const float *x, uint32_t first, uint32_t end) {
    const uint32_t stored = ek_stored_values(format);
    float sum = 0.0f;
    for (uint32_t i = first; i < end; i++)
        sum += x[i] * ek_decode(format, row + i / stored * format->bytes, i % stored, params);
    return sum;
}

/* The `blocks` of each row from `done` on, times this workgroup's columns. */
typedef struct {
    const uint8_t *matrix;
    const float *x;
    float *y;
    const product_layout *layout;
    uint32_t done, blocks;
    uint32_t first_column, columns;
    ek_f32x8 *arranged;
    uint32_t stride; /* between arranged columns, in wide vectors */
} serial_pass;

/* Columns past the last repeat it. */
static inline const float *pass_column(const serial_pass *pass, const serial_format *f, uint32_t column) {
    return pass->x + (min_u32(pass->first_column + column, pass->layout->n_columns - 1) *
                          pass->layout->x_column_stride +
                      pass->done * ek_stored_values(f->row.format));
}

/* Each run has its own sums, so that runs overlap in the processor. A lone scale applies to those. */
static inline void serial_add_run(const serial_decoder *d, const serial_pass *pass, run_place at,
                                  const ek_f32x8 *x, ek_f32x8 *sums) {
    const serial_format *f = d->format;
    const ek_f32x8 one = splat_f32x8(1.0f);
    const bool late = f->row.terms == 1;
    ek_f32x8 values[RUN_MAX_LENGTH / WIDE];
    EK_UNROLL for (uint32_t vector = 0; vector < f->vectors; vector++) {
        values[vector] = late ? serial_levels(d, at, vector, one) : serial_values(d, at, vector);
    }
    EK_UNROLL for (uint32_t column = 0; column < pass->columns; column++) {
        ek_f32x8 sum = splat_f32x8(EMPTY_SUM);
        EK_UNROLL for (uint32_t vector = 0; vector < f->vectors; vector++) {
            sum = ek_multiply_add(values[vector], x[column * pass->stride + vector], sum);
        }
        sums[column] = ek_multiply_add(sum, late ? serial_scale(d, at, 0) : one, sums[column]);
    }
}

/* Element i is the product of a row's first `runs` runs with column i. Where a period is unrolled, its runs'
 * places and the fields of their scales are constants. */
static inline ek_f32x8 serial_row_products(const serial_decoder *d, const serial_pass *pass,
                                           const uint8_t *row, uint32_t runs, uint32_t lead) {
    const row_runs *r = &d->format->row;
    const uint32_t vectors = d->format->vectors;
    const bool unrolls = r->code_bits && r->period_runs * vectors * pass->columns <= SERIAL_UNROLLED_PRODUCTS;
    const uint32_t step = unrolls ? r->period_runs : 1;
    ek_f32x8 sums[WIDE] = {{0}};
    for (uint32_t run = 0; run < runs; run += step) {
        const uint32_t at = r->code_bits ? run / r->period_runs * r->period_bytes : 0;
        EK_UNROLL for (uint32_t byte = 0; byte < r->period_bytes; byte += SERIAL_LINE) {
            ek_prefetch(row + (at + byte + lead));
        }
        EK_UNROLL for (uint32_t i = 0; i < step; i++) {
            serial_add_run(d, pass, unrolls ? (run_place){row + at, i} : (run_place){row, run},
                           pass->arranged + (run + i) * vectors, sums);
        }
    }
    return totals_of(sums);
}

static inline void serial_multiply_rows(const serial_decoder *d, const serial_pass *pass, uint32_t first,
                                        uint32_t end) {
    const serial_format *f = d->format;
    const ek_format *format = f->row.format;
    const product_layout *layout = pass->layout;
    const uint32_t values = pass->blocks * ek_stored_values(format),
                   period = max_u32(f->row.period_runs, 1) * f->row.length;
    const uint32_t whole = ek_stored_values(format) % period == 0 ? values : values - values % period;
    for (uint32_t column = 0; column < pass->columns; column++)
        serial_arrange(f, pass_column(pass, f, column), whole, 1.0f, pass->arranged + column * pass->stride,
                       whole / WIDE);

    const uint32_t lead = ceil_div_u32(SERIAL_LEAD_BYTES, pass->blocks * format->bytes) * layout->row_stride;
    for (uint32_t row = first; row < end; row++) {
        const uint8_t *memory = pass->matrix + (row * layout->row_stride + pass->done * format->bytes);
        const ek_f32x8 products = serial_row_products(d, pass, memory, whole / f->row.length, lead);
        for (uint32_t i = 0; i < min_u32(pass->columns, layout->n_columns - pass->first_column); i++) {
            float *to = &pass->y[(pass->first_column + i) * layout->y_column_stride + row];
            *to = (pass->done ? *to : 0.0f) + products[i] +
                  serial_tail(format, d->params, memory, pass_column(pass, f, i), whole, values);
        }
    }
}

EK_KERNEL multiply_serial(EK_CONST const ek_format *format, EK_CONST uint32_t tile_columns,
                          const uint8_t *matrix, const uint8_t *params, const float *x, float *y,
                          product_layout layout, uint32_t group_rows) {
    const uint32_t unit = serial_unit_blocks(format), stored = ek_stored_values(format);
    const uint32_t pass_blocks = unit * max_u32(1, SERIAL_PASS_FLOATS / (tile_columns * unit * stored));
    const serial_format f = serial_format_of(format, unit * format->values);
    report_serial("matrix", &f);
    ek_f32x8 weights[serial_weights_room(&f)], arranged[tile_columns * pass_blocks * stored / WIDE];
    const serial_decoder d = serial_decoder_of(&f, params, pass_blocks * stored, weights);
    const uint32_t first = ek_group_id(0) * group_rows, end = min_u32(first + group_rows, layout.n_rows);
    for (uint32_t done = 0; done == 0 || done < layout.row_blocks; done += pass_blocks) {
        const serial_pass pass = {.matrix = matrix,
                                  .x = x,
                                  .y = y,
                                  .layout = &layout,
                                  .done = done,
                                  .blocks = min_u32(pass_blocks, layout.row_blocks - done),
                                  .first_column = ek_group_id(1) * tile_columns,
                                  .columns = tile_columns,
                                  .arranged = arranged,
                                  .stride = pass_blocks * stored / WIDE};
        serial_multiply_rows(&d, &pass, first, end);
    }
}

static inline void plan_serial_product(const ek_format *format, uint32_t tile_columns, const uint8_t *matrix,
                                       const uint8_t *params, const float *x, float *y,
                                       const product_counts *n, product_layout layout) {
    const ek_int groups =
        ek_device(EK_COMPUTE_UNITS) * max_int(1, ek_tunable("unit_groups", SERIAL_GROUPS_PER_THREAD));
    const ek_int group_rows = max_int(1, ceil_div(n->n_rows, groups));
    ek_grid(ceil_div(n->n_rows, group_rows), ceil_div(n->n_columns, tile_columns), 1);
    multiply_serial(format, tile_columns, matrix, params, x, y, layout, (uint32_t)group_rows);
}

#endif

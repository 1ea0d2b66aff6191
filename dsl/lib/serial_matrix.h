/* On a CPU: mul_mv's main kernel.
 *
 * A workgroup is one lane, and takes consecutive rows. It works on a few at a time, which share the loads of
 * the columns. Each comes from its own part of those rows, so that memory sees a few long streams. Rows that
 * are longer than the arranged columns have room for take several *passes*, which add to y. */
#ifndef EK_LIB_SERIAL_MATRIX_H
#define EK_LIB_SERIAL_MATRIX_H

#include "lib/product.h"
#include "lib/serial_decode.h"

enum { SERIAL_PASS_FLOATS = 16384, SERIAL_STREAMS = 4 };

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

static inline void serial_multiply_rows(const serial_decoder *d, const serial_pass *pass, uint32_t first,
                                        uint32_t end) {
    const serial_format *f = d->format;
    const ek_format *format = f->row.format;
    const uint32_t values = pass->blocks * ek_stored_values(format),
                   period = max_u32(f->row.period_runs, 1) * f->row.length;
    const uint32_t whole = ek_stored_values(format) % period == 0 ? values : values - values % period;
    for (uint32_t column = 0; column < pass->columns; column++)
        serial_arrange(f, pass_column(pass, f, column), whole, 1.0f, pass->arranged + column * pass->stride,
                       whole / WIDE);

    const uint32_t streams = min_u32(SERIAL_STREAMS, WIDE / pass->columns),
                   apart = ceil_div_u32(end - first, streams);
    for (uint32_t row = first; row < first + apart; row++) {
        uint32_t offsets[SERIAL_STREAMS];
        EK_UNROLL for (uint32_t i = 0; i < streams; i++) {
            offsets[i] =
                min_u32(row + i * apart, end - 1) * pass->layout->row_stride + pass->done * format->bytes;
        }
        const serial_product product = {pass->matrix, offsets,       pass->arranged,
                                        streams,      pass->columns, pass->stride};
        const ek_f32x8 sums = serial_products(d, &product, whole / f->row.length);
        for (uint32_t i = 0; i < streams * pass->columns; i++) {
            const uint32_t mine = row + i / pass->columns * apart,
                           column = pass->first_column + i % pass->columns;
            if (mine >= end || column >= pass->layout->n_columns) continue;
            const uint8_t *memory =
                pass->matrix + (mine * pass->layout->row_stride + pass->done * format->bytes);
            float *to = &pass->y[column * pass->layout->y_column_stride + mine];
            *to = (pass->done ? *to : 0.0f) + sums[i] +
                  serial_tail(format, d->params, memory, pass_column(pass, f, i % pass->columns), whole,
                              values);
        }
    }
}

EK_KERNEL multiply_serial(EK_CONST const ek_format *format, EK_CONST uint32_t tile_columns,
                          const uint8_t *matrix, const uint8_t *params, const float *x, float *y,
                          product_layout layout, uint32_t group_rows) {
    const uint32_t unit = serial_unit_blocks(format), stored = ek_stored_values(format);
    const uint32_t pass_blocks = unit * max_u32(1, SERIAL_PASS_FLOATS / (tile_columns * unit * stored));
    const serial_format f = serial_format_of(format, unit * format->values);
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
    const ek_int group_rows = SERIAL_STREAMS * max_int(1, ceil_div(n->n_rows, SERIAL_STREAMS * groups));
    ek_grid(ceil_div(n->n_rows, group_rows), ceil_div(n->n_columns, tile_columns), 1);
    multiply_serial(format, tile_columns, matrix, params, x, y, layout, (uint32_t)group_rows);
}

#endif

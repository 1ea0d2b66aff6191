/* On a CPU: mul_mm's kernels.
 *
 * The first turns the columns into *panels*, in which sixteen columns' values of one place lie side by side,
 * and the places are in the order in which the format decodes. The second decodes four rows at a time into
 * the nearest cache, and multiplies them with each panel in eight vectors of sums. A fifth row would spill
 * AVX2's registers, since a step's operands are all loaded before its first product. Long rows take several
 * *passes*, which add to y. */
#ifndef EK_LIB_PANELS_H
#define EK_LIB_PANELS_H

#include "lib/product_plan.h"
#include "lib/serial_matrix.h"

enum {
    PANEL_VECTORS = 2,
    PANEL_COLUMNS = PANEL_VECTORS * WIDE,
    PANEL_ROWS = 4,
    PANEL_PASS_VALUES = 768, /* with the next, 384 KiB of panels, for the second cache */
    GROUP_PANELS = 8,
};

static inline serial_format panel_format(const ek_format *format) {
    return serial_format_of(format, serial_unit_blocks(format) * format->values);
}

/* Of the first `values` of a row, those that make whole periods. The others keep their order. */
static inline uint32_t whole_periods(const serial_format *f, uint32_t values) {
    return values - values % (max_u32(f->row.period_runs, 1) * f->row.length);
}

/* `panels` is [panel][place][column]. Columns past the last repeat it. */
EK_KERNEL pack_panels(EK_CONST const ek_format *format, const float *x, float *panels,
                      product_layout layout) {
    const serial_format f = panel_format(format);
    const uint32_t length = layout.row_blocks * ek_stored_values(format), panel = ek_group_id(0);
    const uint32_t whole = whole_periods(&f, length);
    for (uint32_t i = 0; i < length; i++) {
        const uint32_t at = i < whole ? serial_value_at(&f, i) : i;
        EK_UNROLL for (uint32_t c = 0; c < PANEL_COLUMNS; c++) {
            const uint32_t column = min_u32(panel * PANEL_COLUMNS + c, layout.n_columns - 1);
            panels[(panel * length + i) * PANEL_COLUMNS + c] = x[column * layout.x_column_stride + at];
        }
    }
}

static inline void decode_pass(const serial_decoder *d, const uint8_t *row, uint32_t values,
                               ek_f32x8 *decoded) {
    const serial_format *f = d->format;
    const ek_format *format = f->row.format;
    const uint32_t whole = whole_periods(f, values), stored = ek_stored_values(format);
    for (uint32_t run = 0; run < whole / f->row.length; run++) {
        EK_UNROLL for (uint32_t vector = 0; vector < f->vectors; vector++) {
            decoded[run * f->vectors + vector] = serial_values(d, (run_place){row, run}, vector);
        }
    }
    for (uint32_t i = whole; i < values; i++)
        ((float *)decoded)[i] = ek_decode(format, row + i / stored * format->bytes, i % stored, d->params);
}

/* The decoded rows are `pitch` floats apart. `products` is [row][column]. */
static inline void multiply_panel(const float *decoded, uint32_t pitch, const ek_f32x8 *panel,
                                  uint32_t values, ek_f32x8 *products) {
    ek_f32x8 sums[PANEL_ROWS * PANEL_VECTORS] = {{0}};
    for (uint32_t i = 0; i < values; i++) {
        EK_UNROLL for (uint32_t sum = 0; sum < PANEL_ROWS * PANEL_VECTORS; sum++) {
            sums[sum] = ek_multiply_add(splat_f32x8(decoded[sum / PANEL_VECTORS * pitch + i]),
                                        panel[i * PANEL_VECTORS + sum % PANEL_VECTORS], sums[sum]);
        }
    }
    EK_UNROLL for (uint32_t sum = 0; sum < PANEL_ROWS * PANEL_VECTORS; sum++) {
        products[sum] = sums[sum];
    }
}

static inline void store_panel(const product_layout *layout, const float *products, uint32_t row,
                               uint32_t panel, bool adds, float *y) {
    const uint32_t first = panel * PANEL_COLUMNS;
    for (uint32_t c = 0; c < min_u32(PANEL_COLUMNS, layout->n_columns - first); c++) {
        float *to = y + ((first + c) * layout->y_column_stride + row);
        EK_UNROLL for (uint32_t r = 0; r < PANEL_ROWS; r++) {
            if (row + r < layout->n_rows) to[r] = (adds ? to[r] : 0.0f) + products[r * PANEL_COLUMNS + c];
        }
    }
}

/* `group_rows` is a multiple of PANEL_ROWS. */
EK_KERNEL multiply_panels(EK_CONST const ek_format *format, const uint8_t *matrix, const uint8_t *params,
                          const ek_f32x8 *panels, float *y, product_layout layout, uint32_t group_rows,
                          uint32_t pass_blocks) {
    const uint32_t unit = serial_unit_blocks(format) * ek_stored_values(format),
                   stored = ek_stored_values(format);
    const uint32_t pitch = round_up_u32(PANEL_PASS_VALUES, unit) + PANEL_COLUMNS;
    const serial_format f = panel_format(format);
    ek_f32x8 weights[serial_weights_room(&f)], decoded[PANEL_ROWS * pitch / WIDE],
        products[PANEL_ROWS * PANEL_VECTORS];
    const serial_decoder d = serial_decoder_of(&f, params, pitch, weights);
    const uint32_t first_row = ek_group_id(0) * group_rows, first_panel = ek_group_id(1) * GROUP_PANELS;
    const uint32_t end_panel =
        min_u32(first_panel + GROUP_PANELS, ceil_div_u32(layout.n_columns, PANEL_COLUMNS));
    for (uint32_t done = 0; done == 0 || done < layout.row_blocks; done += pass_blocks) {
        const uint32_t blocks = min_u32(pass_blocks, layout.row_blocks - done);
        for (uint32_t row = first_row; row < min_u32(first_row + group_rows, layout.n_rows);
             row += PANEL_ROWS) {
            for (uint32_t r = 0; r < PANEL_ROWS; r++) {
                const uint32_t at =
                    min_u32(row + r, layout.n_rows - 1) * layout.row_stride + done * format->bytes;
                decode_pass(&d, matrix + at, blocks * stored, decoded + r * (pitch / WIDE));
                for (uint32_t byte = 0; byte < blocks * format->bytes; byte += SERIAL_LINE)
                    ek_prefetch(matrix + (at + PANEL_ROWS * layout.row_stride + byte));
            }
            for (uint32_t panel = first_panel; panel < end_panel; panel++) {
                multiply_panel((const float *)decoded, pitch,
                               panels + (panel * layout.row_blocks + done) * stored * PANEL_VECTORS,
                               blocks * stored, products);
                store_panel(&layout, (const float *)products, row, panel, done > 0, y);
            }
        }
    }
}

static inline void plan_panels(const ek_format *format, const uint8_t *matrix, const uint8_t *params,
                               float *y, const product_operands *p) {
    const ek_int count = ceil_div(p->n.n_columns, PANEL_COLUMNS), stored = ek_stored_values(format);
    void *panels = ek_scratch(4 * count * PANEL_COLUMNS * p->n.row_blocks * stored);
    ek_grid(count, 1, 1);
    pack_panels(format, p->x, panels, p->layout);

    /* Passes of equal length, which the kernel has room for. */
    const ek_int unit = serial_unit_blocks(format), units = max_int(1, ceil_div(p->n.row_blocks, unit));
    const ek_int passes = ceil_div(units, ceil_div(PANEL_PASS_VALUES, unit * stored));
    const ek_int groups =
        ek_device(EK_COMPUTE_UNITS) * max_int(1, ek_tunable("unit_groups", SERIAL_GROUPS_PER_THREAD));
    const ek_int group_rows = PANEL_ROWS * max_int(1, ceil_div(p->n.n_rows, PANEL_ROWS * groups));
    ek_grid(ceil_div(p->n.n_rows, group_rows), ceil_div(count, GROUP_PANELS), 1);
    multiply_panels(format, matrix, params, panels, y, p->layout, (uint32_t)group_rows,
                    (uint32_t)(ceil_div(units, passes) * unit));
}

#endif

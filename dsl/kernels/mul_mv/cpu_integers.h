/* The kernel of mul_mv and mul_mm for CPUs at the precision `fast`.
 *
 * Rounding a column to bytes costs its results about 0.5%. It costs more where an outlier, which coarsens its
 * run, meets small weights. So a workgroup compares its estimated error with its results. If that is too
 * large, it adds the products of what rounding left, and if that is not enough, it starts again in binary32.
 */
#ifndef EK_KERNELS_MUL_MV_CPU_INTEGERS_H
#define EK_KERNELS_MUL_MV_CPU_INTEGERS_H

#include "kernels/mul_mv/cpu.h"
#include "tile/product/bytes_column.h"

/* The relative L2 error that is promised. */
#define BYTE_TOLERANCE 1.5e-2f

enum { PANEL_COLUMNS = 128, LEAST_GROUP_ROWS = 64 };

/* Few rows may exceed the expected error by chance, so they get a margin. */
static inline bool is_close_enough(const byte_product *p, uint32_t column, byte_risk risk) {
    const float *y = p->y + column * p->layout->y_column_stride;
    ek_f32x16 many = {0};
    for (uint32_t row = p->first_row; row < p->end_row; row += WIDE) {
        const ek_f32x16 results = load_some(y + row, p->end_row - row);
        many = ek_multiply_add_16(results, results, many);
    }
    const float squares = sum_of_elements(many), rows = (float)(p->end_row - p->first_row),
                margin = (1.0f + 3.0f / sqrtf(rows)) / BYTE_TOLERANCE;
    return (risk.squares + risk.common * risk.common / rows) * (margin * margin) <= squares &&
           squares >= 0x1p-100f && squares <= FLT_MAX;
}

EK_KERNEL integer_products(EK_CONST const ek_format *format, EK_CONST uint32_t group_columns,
                           const uint8_t *matrix, const uint8_t *params, const float *x,
                           const uint32_t *rounded, float *y, const int32_t *indices, product_layout layout,
                           product_batch batch, uint32_t group_rows) {
    const batch_entry entry = batch_entry_of(format, &batch, indices);
    if (!entry.exists) return;
    const byte_format f = byte_format_of(format);
    const uint32_t first = ek_group_id(0) * group_rows, end = min_u32(first + group_rows, layout.n_rows),
                   first_column = ek_group_id(1) * group_columns;
    uint32_t columns[group_columns], left = min_u32(group_columns, layout.n_columns - first_column);
    for (uint32_t i = 0; i < left; i++)
        columns[i] = first_column + i;
    for (uint32_t limb = 0; limb < BYTE_LIMBS && left > 0; limb++) {
        const byte_product p = {&f,
                                byte_table(&f),
                                matrix + entry.matrix,
                                params,
                                rounded + limb_start(&f, &layout, limb),
                                limb > 0,
                                y + entry.y,
                                &layout,
                                first,
                                end};
        byte_risk risks[group_columns];
        if (group_columns > 1)
            multiply_columns(&p, columns, left, risks);
        else
            risks[0] = multiply_column(&p, first_column);
        uint32_t kept = 0;
        for (uint32_t i = 0; i < left; i++)
            if (!is_close_enough(&p, columns[i], risks[i])) columns[kept++] = columns[i];
        left = kept;
    }
    for (uint32_t i = 0; i < left; i++)
        cpu_product(format, 1, true, matrix + entry.matrix, params, x + entry.x, y + entry.y, &layout,
                    columns[i], first, end);
}

static inline bool uses_integers(const ek_format *format, ek_precision precision) {
    return precision == EK_FAST && ek_option("integers", 1) && byte_format_of(format).method != BYTES_NONE;
}

/* Launches nothing, and returns false, where integers do not apply. */
static inline bool plan_integer_products(const ek_format *format, ek_precision precision, bool many,
                                         const uint8_t *matrix, const uint8_t *params, float *y,
                                         const product_operands *p) {
    if (!uses_integers(format, precision)) return false;
    const byte_format f = byte_format_of(format);
    if (p->n.row_blocks < f.blocks) return false;
    const uint32_t *rounded = plan_rounding(&f, p);
    const ek_int column_groups = ceil_div(p->n.n_columns, many ? PANEL_COLUMNS : 1),
                 groups = ceil_div(ek_device(EK_COMPUTE_UNITS) *
                                       max_int(1, ek_tunable("unit_groups", CPU_GROUPS_PER_THREAD / 2)),
                                   max_int(1, p->n.n_entries * column_groups)),
                 group_rows = LEAST_GROUP_ROWS * max_int(1, ceil_div(p->n.n_rows, LEAST_GROUP_ROWS * groups));
    ek_grid(ceil_div(p->n.n_rows, group_rows), column_groups, p->n.n_entries);
    integer_products(format, many ? PANEL_COLUMNS : 1, matrix, params, p->x, rounded, y, p->indices,
                     p->layout, p->batch, (uint32_t)group_rows);
    return true;
}

#endif

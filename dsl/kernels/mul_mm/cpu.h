/* mul_mm's kernels for CPUs, after the usual packed GEMM.
 *
 * The first packs the columns into *packs* of sixteen, interleaved value by value, in the order in which the
 * format decodes. The second decodes four rows at a time into L1, and multiplies them with each pack in eight
 * vector accumulators. A fifth row would spill AVX2's registers, since a step's operands are all loaded
 * before its first product. Long rows take several *passes*, which add to y. */
#ifndef EK_KERNELS_MUL_MM_CPU_H
#define EK_KERNELS_MUL_MM_CPU_H

#include "tile/decode/cpu.h"
#include "tile/rows/matrix.h"

enum {
    PACK_VECTORS = 2,
    PACK_COLUMNS = PACK_VECTORS * SIMD_WIDTH,
    PACK_ROWS = 4,
    PACK_PASS_VALUES =
        768, /* the values of a row in one pass; GROUP_PACKS packs of them take 384 KiB, which fits L2 */
    GROUP_PACKS = 8,
};

static inline cpu_format pack_format(const ek_format *format) {
    return cpu_format_of(format, cpu_unit_blocks(format) * format->values);
}

/* How many of a row's first `values` make whole periods. The rest are decoded one by one, in their own order.
 */
static inline uint32_t whole_periods(const cpu_format *f, uint32_t values) {
    return values - values % (max_u32(f->row.period_runs, 1) * f->row.length);
}

/* `packs` is [product][pack][value][column]. The last pack is padded with copies of the last column. */
EK_KERNEL pack_columns(EK_CONST const ek_format *format, const float *x, float *packs, product_layout layout,
                       product_batch batch) {
    const cpu_format f = pack_format(format);
    const uint32_t length = layout.row_blocks * ek_stored_values(format), pack = ek_group_id(0);
    x += batch_offset(batch.x, batch_place(&batch, ek_group_id(2)));
    packs += ek_group_id(2) * ek_group_count(0) * length * PACK_COLUMNS;
    const uint32_t whole = whole_periods(&f, length);
    for (uint32_t i = 0; i < length; i++) {
        const uint32_t at = i < whole ? cpu_value_at(&f, i) : i;
        EK_UNROLL for (uint32_t c = 0; c < PACK_COLUMNS; c++) {
            const uint32_t column = min_u32(pack * PACK_COLUMNS + c, layout.n_columns - 1);
            packs[(pack * length + i) * PACK_COLUMNS + c] = x[column * layout.x_column_stride + at];
        }
    }
}

static inline void decode_pass(const cpu_decoder *d, const uint8_t *row, uint32_t values, ek_f32x8 *decoded) {
    const cpu_format *f = d->format;
    const ek_format *format = f->row.format;
    const uint32_t whole = whole_periods(f, values), stored = ek_stored_values(format);
    for (uint32_t run = 0; run < whole / f->row.length; run++) {
        EK_UNROLL for (uint32_t vector = 0; vector < f->vectors; vector++) {
            decoded[run * f->vectors + vector] = cpu_values(d, (run_place){row, run}, vector);
        }
    }
    for (uint32_t i = whole; i < values; i++)
        ((float *)decoded)[i] = ek_decode(format, row + i / stored * format->bytes, i % stored, d->params);
}

/* The micro-kernel. The decoded rows are `pitch` floats apart, and `products` is [row][column]. */
static inline void multiply_pack(const float *decoded, uint32_t pitch, const ek_f32x8 *pack, uint32_t values,
                                 ek_f32x8 *products) {
    ek_f32x8 sums[PACK_ROWS * PACK_VECTORS] = {{0}};
    for (uint32_t i = 0; i < values; i++) {
        EK_UNROLL for (uint32_t sum = 0; sum < PACK_ROWS * PACK_VECTORS; sum++) {
            sums[sum] = ek_multiply_add(splat_f32x8(decoded[sum / PACK_VECTORS * pitch + i]),
                                        pack[i * PACK_VECTORS + sum % PACK_VECTORS], sums[sum]);
        }
    }
    EK_UNROLL for (uint32_t sum = 0; sum < PACK_ROWS * PACK_VECTORS; sum++) {
        products[sum] = sums[sum];
    }
}

static inline void store_pack(const product_layout *layout, const float *products, uint32_t row,
                              uint32_t pack, bool adds, float *y) {
    const uint32_t first = pack * PACK_COLUMNS;
    for (uint32_t c = 0; c < min_u32(PACK_COLUMNS, layout->n_columns - first); c++) {
        float *to = y + ((first + c) * layout->y_column_stride + row);
        EK_UNROLL for (uint32_t r = 0; r < PACK_ROWS; r++) {
            if (row + r < layout->n_rows) to[r] = (adds ? to[r] : 0.0f) + products[r * PACK_COLUMNS + c];
        }
    }
}

/* `group_rows` is a multiple of PACK_ROWS. */
EK_KERNEL mul_mm_cpu(EK_CONST const ek_format *format, const uint8_t *matrix, const uint8_t *params,
                     const ek_f32x8 *packs, float *y, const int32_t *indices, product_layout layout,
                     product_batch batch, uint32_t group_rows, uint32_t pass_blocks) {
    const batch_entry entry = batch_entry_of(format, &batch, indices);
    if (!entry.exists) return;
    matrix += entry.matrix;
    y += entry.y;
    packs += ek_group_id(2) * ceil_div_u32(layout.n_columns, PACK_COLUMNS) * layout.row_blocks *
             ek_stored_values(format) * PACK_VECTORS;
    const uint32_t unit = cpu_unit_blocks(format) * ek_stored_values(format),
                   stored = ek_stored_values(format);
    const uint32_t pitch = round_up_u32(PACK_PASS_VALUES, unit) + PACK_COLUMNS;
    const cpu_format f = pack_format(format);
    ek_f32x8 weights[cpu_weight_vectors(&f)], decoded[PACK_ROWS * pitch / SIMD_WIDTH],
        products[PACK_ROWS * PACK_VECTORS];
    const cpu_decoder d = cpu_decoder_of(&f, params, pitch, weights);
    const uint32_t first_row = ek_group_id(0) * group_rows, first_pack = ek_group_id(1) * GROUP_PACKS;
    const uint32_t end_pack = min_u32(first_pack + GROUP_PACKS, ceil_div_u32(layout.n_columns, PACK_COLUMNS));
    for (uint32_t done = 0; done == 0 || done < layout.row_blocks; done += pass_blocks) {
        const uint32_t blocks = min_u32(pass_blocks, layout.row_blocks - done);
        for (uint32_t row = first_row; row < min_u32(first_row + group_rows, layout.n_rows);
             row += PACK_ROWS) {
            for (uint32_t r = 0; r < PACK_ROWS; r++) {
                const uint32_t at =
                    min_u32(row + r, layout.n_rows - 1) * layout.row_stride + done * format->bytes;
                decode_pass(&d, matrix + at, blocks * stored, decoded + r * (pitch / SIMD_WIDTH));
                for (uint32_t byte = 0; byte < blocks * format->bytes; byte += CPU_LINE)
                    ek_prefetch(matrix + (at + PACK_ROWS * layout.row_stride + byte));
            }
            for (uint32_t pack = first_pack; pack < end_pack; pack++) {
                multiply_pack((const float *)decoded, pitch,
                              packs + (pack * layout.row_blocks + done) * stored * PACK_VECTORS,
                              blocks * stored, products);
                store_pack(&layout, (const float *)products, row, pack, done > 0, y);
            }
        }
    }
}

static inline void plan_mul_mm_cpu(const ek_format *format, const uint8_t *matrix, const uint8_t *params,
                                   float *y, const product_operands *p) {
    const ek_int count = ceil_div(p->n.n_columns, PACK_COLUMNS), stored = ek_stored_values(format);
    void *packs = ek_scratch(4 * p->n.n_entries * count * PACK_COLUMNS * p->n.row_blocks * stored);
    ek_grid(count, 1, p->n.n_entries);
    pack_columns(format, p->x, packs, p->layout, p->batch);

    /* The passes have equal lengths, of at most PACK_PASS_VALUES rounded up to whole units. */
    const ek_int unit = cpu_unit_blocks(format), units = max_int(1, ceil_div(p->n.row_blocks, unit));
    const ek_int passes = ceil_div(units, ceil_div(PACK_PASS_VALUES, unit * stored));
    const ek_int groups =
        ek_device(EK_COMPUTE_UNITS) * max_int(1, ek_tunable("unit_groups", CPU_GROUPS_PER_THREAD));
    const ek_int group_rows = PACK_ROWS * max_int(1, ceil_div(p->n.n_rows, PACK_ROWS * groups));
    ek_grid(ceil_div(p->n.n_rows, group_rows), ceil_div(count, GROUP_PACKS), p->n.n_entries);
    mul_mm_cpu(format, matrix, params, packs, y, p->indices, p->layout, p->batch, (uint32_t)group_rows,
               (uint32_t)(ceil_div(units, passes) * unit));
}

#endif

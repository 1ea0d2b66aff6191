/* Decodes runs straight from a buffer, with no staging in shared memory. It is the simplest way to read a
 * format on the fast path: the hardware's cache then has to merge the lanes' small loads. */
#ifndef EK_TILE_LOAD_DIRECT_H
#define EK_TILE_LOAD_DIRECT_H

#include "tile/decode/f32.h"

enum { DIRECT_TABLE_BYTES = 2048 };

/* How to decode a format, known at generation. */
typedef struct {
    row_runs block; /* one block, as if it were a row */
    lookup how;
} direct_schedule;

/* Runs have up to `longest` values, a power of two. Lanes may diverge, so the look-up uses no shuffles. */
static inline direct_schedule direct_schedule_of(const ek_format *format, uint32_t longest) {
    const row_runs block = row_runs_of(format, format->values, longest);
    const lookup_kind wanted = levels_can_be_spliced(&block) ? LOOKUP_SPLICE : LOOKUP_SINGLES;
    return (direct_schedule){block, lookup_choose(&block, wanted, DIRECT_TABLE_BYTES)};
}

/* All lanes of the workgroup call this together, once. */
static inline decoder direct_decoder(const direct_schedule *s, const void *params) {
    EK_SHARED float levels[lookup_levels_floats(&s->how)], table[lookup_table_floats(&s->how)];
    const decoder d = decoder_begin(&s->block, &s->how, params, levels, table);
    if (!s->how.levels) return d;
    decoder_store_levels(&d);
    ek_barrier();
    decoder_build_table(&d);
    ek_barrier();
    return d;
}

/* Decodes run `run` of row `row`. Slot i of `values` is the row's stored value run_value(d->row, run, i). */
static inline void direct_values(const decoder *d, const strided_rows *rows, uint32_t row, uint32_t run,
                                 float *values) {
    const row_runs *block = d->row;
    const uint32_t block_at = row_offset(rows, row) + run / block->count * block->bytes;
    /* The fast path reads whole words around a block, which the buffer's first and last blocks may not have.
     */
    if (!block->code_bits || (block_at >= rows->begin + 3 && block_at + block->bytes + 7 <= rows->end)) {
        decoder_values(d, (row_place){rows->memory, block_at, 0}, run % block->count, values);
        return;
    }
    EK_UNROLL for (uint32_t slot = 0; slot < block->length; slot++) {
        values[slot] = ek_decode(block->format, rows->memory + block_at,
                                 run_value(block, run % block->count, slot), d->params);
    }
}

#endif

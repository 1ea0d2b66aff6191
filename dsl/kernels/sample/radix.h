/* The draw for a large k: a radix select by the whole device, with a launch for each byte of the rank. The
 * parts of a row add their histograms up in scratch memory, and each part of the next launch reads the sum.
 */
#ifndef EK_KERNELS_SAMPLE_RADIX_H
#define EK_KERNELS_SAMPLE_RADIX_H

#include "kernels/sample/draw.h"
#include "kernels/sample/parts.h"

/* One for each byte of each row. */
typedef struct {
    selection sought; /* before this byte */
    uint32_t counts[BYTE_VALUES];
} radix_pass;

EK_KERNEL start_passes(uint32_t *all_passes, uint32_t top_k, EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    follow_previous_launch();
    radix_pass *pass = (radix_pass *)all_passes + ek_group_id(0) * RANK_BYTES + ek_group_id(1);
    if (ek_local_id() == 0) pass->sought = (selection){0, top_k};
    for (uint32_t bin = ek_local_id(); bin < BYTE_VALUES; bin += ek_local_size())
        pass->counts[bin] = 0;
}

EK_KERNEL count_parts(const float *logits, uint32_t *all_passes, uint32_t n_logits, uint32_t part_length,
                      uint32_t byte, EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    follow_previous_launch();
    EK_SHARED uint32_t counts[BYTE_VALUES];
    radix_pass *pass = (radix_pass *)all_passes + ek_group_id(0) * RANK_BYTES + byte;
    uint32_t prefix = 0;
    if (byte > 0) {
        const selection sought = narrow_selection(pass[-1].sought, pass[-1].counts);
        if (ek_group_id(1) == 0 && ek_local_id() == 0) pass->sought = sought;
        prefix = sought.prefix;
    }
    const value_set part = my_part(logits, n_logits, part_length);
    count_ranks(&part, 0, prefix, byte, counts);
    for (uint32_t bin = ek_local_id(); bin < BYTE_VALUES; bin += ek_local_size())
        if (counts[bin] != 0) ek_atomic_add(&pass->counts[bin], counts[bin]);
}

EK_KERNEL draw_from_counted(const float *logits, const uint32_t *all_passes, uint32_t *results,
                            uint32_t n_logits, uint32_t part_length, draw_settings draw,
                            EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    follow_previous_launch();
    const radix_pass *last = (const radix_pass *)all_passes + ek_group_id(0) * RANK_BYTES + RANK_BYTES - 1;
    const value_set part = my_part(logits, n_logits, part_length);
    store_winner(draw_token(&part, narrow_selection(last->sought, last->counts).prefix, &draw), results);
}

/* Rows have more than one part. */
static void launch_by_radix(const float *logits, uint32_t *tokens, ek_int n_logits, const row_parts *parts,
                            draw_settings draw) {
    uint32_t *passes = ek_scratch(parts->n_rows * RANK_BYTES * (ek_int)sizeof(radix_pass));
    uint32_t *winners = scratch_for_winners(parts);
    ek_grid(parts->n_rows, RANK_BYTES, 1);
    start_passes(passes, draw.top_k, parts->lanes);
    ek_grid(parts->n_rows, parts->count, 1);
    EK_UNROLL for (uint32_t byte = 0; byte < RANK_BYTES; byte++) {
        count_parts(logits, passes, (uint32_t)n_logits, parts->length, byte, parts->lanes);
    }
    draw_from_counted(logits, passes, winners, (uint32_t)n_logits, parts->length, draw, parts->lanes);
    launch_merge(parts, winners, tokens);
}

#endif

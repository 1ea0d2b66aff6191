/* The draw for a small k, in two launches. The first finds the highest rank in each short chunk of a row.
 * The k-th highest of those maxima is at most the row's k-th highest rank, so a workgroup of the second
 * launch need only read the chunks that reach it: k of them, and any that tie. */
#ifndef EK_KERNELS_SAMPLE_CHUNKS_H
#define EK_KERNELS_SAMPLE_CHUNKS_H

#include "kernels/sample/draw.h"
#include "kernels/sample/parts.h"
#include "tile/reduce/workgroup.h"

enum {
    FEWEST_CHUNK_BITS = 7,
    MOST_CHUNK_BITS = 20,
    MOST_CHUNKS = 2048,
    MOST_REREAD_LOGITS = 32768, /* beyond this, one workgroup is slower than counting on the whole device */
};

/* A team takes a chunk. */
EK_KERNEL find_chunk_maxima(const float *logits, uint32_t *maxima, uint32_t n_logits, uint32_t n_chunks,
                            uint32_t chunk_bits, uint32_t group_chunks) {
    row_workgroup();
    follow_previous_launch();
    value_set values = whole_row(logits + ek_group_id(0) * n_logits, n_logits);
    for (uint32_t i = 0; i < group_chunks; i += ek_team_count()) {
        const uint32_t chunk = ek_group_id(1) * group_chunks + i + ek_team_id();
        values.first = chunk << chunk_bits;
        values.end = min_u32(values.first + (1u << chunk_bits), n_logits);
        uint32_t rank = lane_best(&values, ek_lane(), ek_team_width()).rank;
        EK_UNROLL for (uint32_t bit = 1; bit < ek_team_width(); bit *= 2) {
            rank = max_u32(rank, ek_shuffle_xor_u32(rank, bit));
        }
        if (ek_lane() == 0 && chunk < n_chunks) maxima[ek_group_id(0) * n_chunks + chunk] = rank;
    }
}

EK_KERNEL draw_from_chunks(const float *logits, const uint32_t *all_maxima, uint32_t *tokens,
                           uint32_t n_logits, uint32_t n_chunks, uint32_t chunk_bits, draw_settings draw,
                           EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    follow_previous_launch();
    EK_SHARED uint32_t listed[MOST_CHUNKS], n_listed, has_finite;
    if (ek_local_id() == 0) n_listed = has_finite = 0;
    value_set maxima = whole_row(all_maxima + ek_group_id(0) * n_chunks, n_chunks);
    maxima.holds_ranks = true;
    uint32_t least = kth_highest_rank(&maxima, draw.top_k, 0);

    /* A mask may leave fewer than k logits, and then all the hidden ones tie. They lose to any other. */
    const uint32_t lowest_finite = rank_of(ek_f32_to_bits(-FLT_MAX));
    if (lane_best(&maxima, ek_local_id(), ek_local_size()).rank >= lowest_finite)
        ek_atomic_or(&has_finite, 1);
    ek_barrier();
    if (has_finite) least = max_u32(least, lowest_finite);

    for (uint32_t chunk = ek_local_id(); chunk < n_chunks; chunk += ek_local_size())
        if (maxima.row[chunk] >= least) listed[ek_atomic_add(&n_listed, 1)] = chunk;
    ek_barrier();
    value_set values = whole_row(logits + ek_group_id(0) * n_logits, n_logits);
    values.chunks = listed;
    values.chunk_bits = chunk_bits;
    values.end = n_listed << chunk_bits;
    store_winner(draw_token(&values, kth_highest_rank(&values, draw.top_k, least), &draw), tokens);
}

/* ---- Plans */

typedef struct {
    ek_int count, bits, length;
} row_chunks;

/* The shortest chunks of which a row has at most MOST_CHUNKS. */
static row_chunks chunks_of(ek_int n_logits) {
    row_chunks chunks = {.bits = FEWEST_CHUNK_BITS, .length = 1 << FEWEST_CHUNK_BITS};
    EK_UNROLL for (int bits = FEWEST_CHUNK_BITS; bits < MOST_CHUNK_BITS; bits++) {
        const bool too_short = n_logits > (ek_int)MOST_CHUNKS << bits;
        chunks.bits = too_short ? bits + 1 : chunks.bits;
        chunks.length = too_short ? 2 << bits : chunks.length;
    }
    chunks.count = ceil_div(n_logits, chunks.length);
    return chunks;
}

/* `parts` is how many workgroups could share a row otherwise. */
static bool chunks_save_time(ek_int n_logits, ek_int top_k, ek_int parts) {
    const row_chunks chunks = chunks_of(n_logits);
    const ek_int reread = top_k * chunks.length;
    return n_logits > LONGEST_UNCUT_ROW && chunks.count <= MOST_CHUNKS && 2 * reread <= n_logits &&
           (reread <= ek_tunable("reread", MOST_REREAD_LOGITS) || reread * parts <= n_logits);
}

static void launch_by_chunks(const float *logits, uint32_t *tokens, ek_int n_logits, ek_int n_rows,
                             draw_settings draw) {
    const row_chunks chunks = chunks_of(n_logits);
    const ek_int teams = ceil_div(row_group_lanes(), ek_target(EK_TEAM_WIDTH));
    const ek_int group_chunks = ek_target(EK_SERIAL_LANES) ? chunks.count : teams;
    uint32_t *maxima = ek_scratch(4 * n_rows * chunks.count);
    ek_grid(n_rows, ceil_div(chunks.count, group_chunks), 1);
    find_chunk_maxima(logits, maxima, (uint32_t)n_logits, (uint32_t)chunks.count, (uint32_t)chunks.bits,
                      (uint32_t)group_chunks);
    ek_grid(n_rows, 1, 1);
    draw_from_chunks(logits, maxima, tokens, (uint32_t)n_logits, (uint32_t)chunks.count,
                     (uint32_t)chunks.bits, draw, (uint32_t)most_sample_lanes());
}

#endif

/* Streams a GEMM's panel of columns through shared memory, and multiplies by it.
 *
 * For wgmma the slabs form a ring, which one lane fills by bulk copies. Each slab has an mbarrier that says
 * that it is full. Two warpgroups take *turns*, so that one decodes while the other multiplies. For mma there
 * is one slab, and the next waits in registers, from where a direct panel is multiplied. */
#ifndef EK_TILE_PRODUCT_GEMM_PANEL_H
#define EK_TILE_PRODUCT_GEMM_PANEL_H

#include "tile/product/gemm_layout.h"

/* A slab's place in the ring, and the parity of its turn there. */
typedef struct {
    uint32_t place, parity;
} ring_turn;

typedef struct {
    const gemm_schedule *s;
    const ek_u32x4 *source;   /* the workgroup's first slab */
    uint32_t count, done;     /* of its slabs */
    ek_u32x4 *shared, *lines; /* the slabs, and this team's gemm_line_vectors */
    ek_mbarrier *full, *turns;
    ring_turn next;
} gemm_panel;

/* The length of a lane's array for the next slab. */
static inline uint32_t panel_rounds(const gemm_schedule *s) {
    return s->order.warpgroups
               ? 1
               : ceil_div_u32(gemm_slab_vectors(s), (s->direct ? 1 : s->teams) * ek_target(EK_TEAM_WIDTH));
}

/* ---- With warpgroups */

/* A barrier of the workgroup must follow. */
static inline void panel_prepare(const gemm_panel *p) {
    if (!p->s->order.warpgroups || ek_local_id() >= p->s->slabs) return;
    ek_mbarrier_init(p->full + ek_local_id(), 1);
    if (ek_local_id() < 2) ek_mbarrier_init(p->turns + ek_local_id(), 4);
}

static inline void ring_fill(const gemm_panel *p, uint32_t slab, uint32_t place) {
    const uint32_t vectors = gemm_slab_vectors(p->s);
    ek_copy_bulk(p->shared + place * vectors, p->source + slab * vectors, CHUNK * vectors, p->full + place);
}

/* The product runs in the background, while the team decodes its next operands. When the first warpgroup
 * gets its turn, every team has finished with the slab before the last, which can then be refilled. */
static inline void ring_multiply(gemm_panel *p, const ek_u32x4 *a, ek_f32x4 *sums) {
    const gemm_schedule *s = p->s;
    const uint32_t warpgroup = ek_team_id() / 4, line = GEMM_LINE / GEMM_VECTOR * CHUNK,
                   place = p->next.place;
    ek_mbarrier_wait(p->full + place, p->next.parity);
    ek_warpgroup_wait(sums, s->columns, 0);
    ek_mbarrier_wait(p->turns + warpgroup, (p->done ^ warpgroup ^ 1) & 1);
    ek_warpgroup_start(sums, s->columns, true, a, s->steps, p->shared + place * gemm_slab_vectors(s),
                       line * s->columns, line * GEMM_VECTOR, false);
    if (ek_lane() == 0) ek_mbarrier_arrive(p->turns + (s->teams > 4 ? warpgroup ^ 1 : 0));
    if ((ek_local_id() == 0) & (p->done > 1) & (p->done + s->slabs - 2 < p->count))
        ring_fill(p, p->done + s->slabs - 2, place < 2 ? place + s->slabs - 2 : place - 2);
    const bool wraps = place == s->slabs - 1;
    p->next = (ring_turn){wraps ? 0 : place + 1, p->next.parity ^ wraps};
}

/* ---- With mma */

static inline void slab_fetch(const gemm_panel *p, uint32_t slab, ek_u32x4 *prefetched) {
    const uint32_t vectors = gemm_slab_vectors(p->s),
                   lanes = p->s->direct ? ek_team_width() : ek_local_size();
    const ek_u32x4 *source = p->source + min_u32(slab, p->count - 1) * vectors;
    EK_UNROLL for (uint32_t round = 0; round < panel_rounds(p->s); round++) {
        const uint32_t own = p->s->direct ? ek_lane() : ek_local_id();
        prefetched[round] =
            vectors % lanes ? source[(round * lanes + own) % vectors] : (source + own)[round * lanes];
    }
}

static inline void slab_stage(const gemm_panel *p, const ek_u32x4 *prefetched) {
    const uint32_t vectors = gemm_slab_vectors(p->s);
    ek_barrier();
    EK_UNROLL for (uint32_t round = 0; round < panel_rounds(p->s); round++) {
        const uint32_t i = round * ek_local_size() + ek_local_id();
        if (vectors % ek_local_size() == 0 || i < vectors)
            p->shared[gemm_padded(p->s, i)] = prefetched[round];
    }
    ek_barrier();
}

/* A lane's vector of a column has its pairs for two steps. */
static inline void slab_multiply(const gemm_panel *p, const ek_u32x4 *a, ek_u32x4 *prefetched,
                                 ek_f32x4 *sums) {
    const uint32_t across = p->s->columns / GEMM_VECTOR;
    const bool direct = p->s->direct;
    if (!direct) {
        slab_stage(p, prefetched);
        slab_fetch(p, p->done + 1, prefetched);
    }
    EK_UNROLL for (uint32_t i = 0; i < p->s->steps / 2 * across; i++) {
        /* Otherwise CUDA loads more of a wide slab ahead than the registers hold. */
        if (target_copies_async() && across > 8 && i == across) ek_team_barrier();
        const ek_u32x4 b = direct ? prefetched[i] : p->shared[i * ek_team_width() + ek_lane()];
        const ek_f32x4 sum =
            ek_matrix_multiply_add(a[i / across * 2], (ek_u32x2){b[0], b[1]}, sums[i % across]);
        sums[i % across] = ek_matrix_multiply_add(a[i / across * 2 + 1], (ek_u32x2){b[2], b[3]}, sum);
    }
    if (direct) slab_fetch(p, p->done + 1, prefetched);
}

/* ---- With shared products, whose lines have a lane's vector where mma has it */

static inline void lines_multiply(const gemm_panel *p, const ek_u32x4 *a, ek_u32x4 *prefetched,
                                  ek_f32x4 *sums) {
    slab_stage(p, prefetched);
    slab_fetch(p, p->done + 1, prefetched);
    EK_UNROLL for (uint32_t step = 0; step < p->s->steps; step += 2) {
        if (step) ek_team_barrier();
        EK_UNROLL for (uint32_t half = 0; half < 2; half++) {
            p->lines[gemm_padded(p->s, ek_lane()) + gemm_padded(p->s, half * ek_team_width())] =
                (ek_u32x4){a[step][half], a[step][2 + half], a[step + 1][half], a[step + 1][2 + half]};
        }
        ek_team_barrier();
        ek_shared_multiply_add(sums, p->s->columns, p->lines,
                               p->shared + step / 2 * p->s->columns * EK_LINE_VECTORS);
    }
}

/* Gives each lane the sums that mma would. */
static inline void lines_finish(const gemm_panel *p, ek_f32x4 *sums) {
    const uint32_t own = ek_lane() / GEMM_ROW_LANES * EK_LINE_VECTORS + ek_lane() % GEMM_ROW_LANES / 2;
    EK_UNROLL for (uint32_t first = 0; first < p->s->columns / GEMM_VECTOR; first += 2) {
        ek_team_barrier();
        ek_store_sums(p->lines, sums + first);
        ek_team_barrier();
        EK_UNROLL for (uint32_t i = 0; i < 8; i++) {
            const ek_u32x4 four = p->lines[own + i / 2 % 2 * (GEMM_ROWS / 2 * EK_LINE_VECTORS) + i / 4 * 2];
            sums[first + i / 4][i % 4] = ek_bits_to_f32(ek_lane() % 2 ? four[2 + i % 2] : four[i % 2]);
        }
    }
}

/* ---- Any of them */

static inline void panel_start(const gemm_panel *p, ek_u32x4 *prefetched) {
    if (p->count == 0) return;
    if (!p->s->order.warpgroups)
        slab_fetch(p, 0, prefetched);
    else if (ek_local_id() < min_u32(p->s->slabs, p->count))
        ring_fill(p, ek_local_id(), ek_local_id());
}

/* Adds the product of `a`, which has a slab's steps, and the next slab. */
static inline void panel_multiply(gemm_panel *p, const ek_u32x4 *a, ek_u32x4 *prefetched, ek_f32x4 *sums) {
    if (p->s->order.warpgroups)
        ring_multiply(p, a, sums);
    else if (p->s->shared_products)
        lines_multiply(p, a, prefetched, sums);
    /* The last test always holds. It keeps the compiler from overlapping slabs, for which the widest direct
     * panel has no registers. */
    else if (p->s->columns != GEMM_DIRECT_COLUMNS || p->done < p->count)
        slab_multiply(p, a, prefetched, sums);
    p->done++;
}

static inline void panel_finish(const gemm_panel *p, ek_f32x4 *sums) {
    if (p->s->order.warpgroups) ek_warpgroup_wait(sums, p->s->columns, 0);
    if (p->s->shared_products) lines_finish(p, sums);
}

#endif

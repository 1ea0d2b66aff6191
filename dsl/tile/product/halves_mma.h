/* Products of a team's 16 rows, held in registers, with a decoded tile (load/halves.h): as wgmma where the
 * device has warpgroups, and otherwise as mma. Either way lane 4g + t has the results of rows g and g + 8.
 *
 * An mma takes its B from registers. To load that 16 bytes at a time, lanes take a row's positions in another
 * order than wgmma does, which halves_depth_pair and halves_column state. */
#ifndef EK_TILE_PRODUCT_HALVES_MMA_H
#define EK_TILE_PRODUCT_HALVES_MMA_H

#include "tile/load/halves.h"

enum { MMA_DEPTH = 16, MMA_COLUMNS = 8, LINE_STEPS = LINE_HALVES / MMA_DEPTH, MIX_COLUMNS = 128 };

/* A product takes a multiple of this many positions. Those past the end of a row must hold zeros. */
static inline uint32_t halves_unit(bool warpgroups) {
    return warpgroups ? MMA_DEPTH : LINE_HALVES;
}

/* ---- A times the transposed tile: the dot products with its rows */

/* The pair of positions that this lane holds of `step` in a[2 * half] and a[2 * half + 1]. */
static inline uint32_t halves_depth_pair(bool warpgroups, uint32_t step, uint32_t half) {
    const uint32_t t = ek_lane() % QUAD;
    return warpgroups ? 8 * step + 4 * half + t
                      : step / LINE_STEPS * 32 + 8 * t + step % LINE_STEPS * 2 + half;
}

/* Starts `steps` steps from `first` on, which begins a line. sums[j] belongs to the tile's rows from 8j on.
 */
static inline void halves_dot(const half_schedule *h, bool warpgroups, ek_f32x4 *sums, bool adds,
                              const ek_u32x4 *a, uint32_t first, uint32_t steps, const uint8_t *tile) {
    tile += halves_offset(h, 0, 2 * first);
    if (warpgroups) {
        ek_warpgroup_start(sums, h->pipeline.rows, adds, a, steps, tile, halves_panel_bytes(h),
                           halves_offset(h, MMA_COLUMNS, 0), false);
        return;
    }
    const uint32_t own = halves_offset(h, ek_lane() / QUAD, 2 * (ek_lane() % QUAD)),
                   offsets[2] = {halves_opaque(own), halves_opaque(own ^ CHUNK)};
    EK_UNROLL for (uint32_t step = 0; step < steps; step += 2) {
        const uint8_t *mine = tile + offsets[step / 2 % 2];
        EK_UNROLL for (uint32_t j = 0; j < h->pipeline.rows / MMA_COLUMNS; j++) {
            const ek_u32x4 b = *(
                const ek_u32x4 *)(mine + halves_offset(h, MMA_COLUMNS * j, step / LINE_STEPS * LINE_CHUNKS));
            sums[j] = ek_matrix_multiply_add(a[step], (ek_u32x2){b[0], b[1]},
                                             adds || step ? sums[j] : splat_f32x4(0.0f));
            sums[j] = ek_matrix_multiply_add(a[step + 1], (ek_u32x2){b[2], b[3]}, sums[j]);
        }
    }
}

/* ---- A times the tile: the weighted sums of its rows */

/* The position of this lane's sums[j][e] and sums[j][e + 2], counted from the product's first. */
static inline uint32_t halves_column(bool warpgroups, uint32_t j, uint32_t e) {
    const uint32_t column = 2 * (ek_lane() % QUAD) + e;
    return warpgroups ? MMA_COLUMNS * j + column
                      : j / LINE_CHUNKS * LINE_HALVES + CHUNK_HALVES * column + j % LINE_CHUNKS;
}

/* Starts to add `columns` positions to `sums`, from `first` on, which begins a line. a[i] has the weights of
 * the tile's rows from 16i on. */
static inline void halves_mix(const half_schedule *h, bool warpgroups, ek_f32x4 *sums, const ek_u32x4 *a,
                              uint32_t first, uint32_t columns, const uint8_t *tile) {
    const uint32_t steps = h->pipeline.rows / MMA_DEPTH;
    tile += first / LINE_HALVES * halves_panel_bytes(h);
    if (warpgroups) {
        /* NVIDIA's compiler refuses a product that needs more registers than a lane has at its start. */
        EK_UNROLL for (uint32_t done = 0; done < columns; done += MIX_COLUMNS) {
            ek_warpgroup_start(sums + done / MMA_COLUMNS, min_u32(columns - done, MIX_COLUMNS), true, a,
                               steps, tile + halves_offset(h, 0, done / CHUNK_HALVES),
                               halves_offset(h, MMA_COLUMNS, 0), halves_panel_bytes(h), true);
        }
        return;
    }
    const uint32_t even = 2 * (ek_lane() % QUAD),
                   offsets[2] = {halves_opaque(halves_offset(h, even, ek_lane() / QUAD)),
                                 halves_opaque(halves_offset(h, even + 1, ek_lane() / QUAD))};
    EK_UNROLL for (uint32_t step = 0; step < steps; step++) {
        EK_UNROLL for (uint32_t j = 0; j < columns / MMA_COLUMNS; j += LINE_CHUNKS) {
            ek_u32x4 rows[4];
            EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
                const uint8_t *mine = tile + offsets[i % 2];
                rows[i] =
                    *(const ek_u32x4 *)(mine + halves_offset(h, MMA_DEPTH * step + i / 2 * MMA_COLUMNS, j));
            }
            /* A register of B has one position of two rows. */
            EK_UNROLL for (uint32_t i = 0; i < CHUNK_HALVES; i++) {
                const uint32_t halves = i % 2 ? 0x7632 : 0x5410;
                const ek_u32x2 b = {ek_permute_bytes(rows[0][i / 2], rows[1][i / 2], halves),
                                    ek_permute_bytes(rows[2][i / 2], rows[3][i / 2], halves)};
                sums[j + i] = ek_matrix_multiply_add(a[step], b, sums[j + i]);
            }
        }
    }
}

/* Waits until at most `pending` of the latest products are unfinished. */
static inline void halves_wait(bool warpgroups, ek_f32x4 *sums, uint32_t columns, uint32_t pending) {
    if (warpgroups) ek_warpgroup_wait(sums, columns, pending);
}

#endif

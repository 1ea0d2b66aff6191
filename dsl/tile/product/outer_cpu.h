/* A small matrix product in binary32 on a CPU, as a sum of outer products in registers. */
#ifndef EK_TILE_PRODUCT_OUTER_CPU_H
#define EK_TILE_PRODUCT_OUTER_CPU_H

#include "tile/load/sixteens.h"

/* The vectors in a row of B and of C, and the rows of C that are computed together. */
enum { OUTER_VECTORS = 4, OUTER_STEP = 4 };

/* C = A B, plus C times a row of `kept` unless that is null. A's element (i, k) is a[i * row_step + k *
 * depth_step]. `rows` is rounded up to whole steps. */
static inline void outer_products(const float *a, uint32_t row_step, uint32_t depth_step, const ek_f32x16 *b,
                                  uint32_t rows, uint32_t depth, const ek_f32x16 *kept, ek_f32x16 *c) {
    const uint32_t width = sixteens_are_registers() ? OUTER_VECTORS : 1, count = OUTER_STEP * width;
    for (uint32_t first = 0; first < OUTER_VECTORS; first += width) {
        for (uint32_t row = 0; row < rows; row += OUTER_STEP) {
            ek_f32x16 sums[count];
            EK_UNROLL for (uint32_t i = 0; i < count; i++) {
                sums[i] = (ek_f32x16){0};
            }
            for (uint32_t k = 0; k < depth; k++) {
                EK_UNROLL for (uint32_t i = 0; i < count; i++) {
                    sums[i] =
                        ek_multiply_add_16(splat_f32x16(a[(row + i / width) * row_step + k * depth_step]),
                                           b[k * OUTER_VECTORS + first + i % width], sums[i]);
                }
            }
            EK_UNROLL for (uint32_t i = 0; i < count; i++) {
                ek_f32x16 *to = &c[(row + i / width) * OUTER_VECTORS + first + i % width];
                *to = kept ? ek_multiply_add_16(*to, kept[first + i % width], sums[i]) : sums[i];
            }
        }
    }
}

#endif

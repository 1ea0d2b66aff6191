/* The rotary position embedding. Its frequencies are a table, so every way of scaling them is the caller's.
 */
#ifndef EK_TILE_TRANSFORM_ROTARY_H
#define EK_TILE_TRANSFORM_ROTARY_H

#include "tile/plan.h"

/* Pair i of a head is the values at `step` * i and `apart` further on. */
typedef struct {
    uint32_t n_positions, n_pairs, step, apart;
    bool has_divisors, has_axes;
    float scale;
} rotary_rules;

enum { ROTARY_AXES = 4 };

/* The cosine and the sine of a pair's angle, times the scale. */
static inline ek_f32x2 rotary_turn(const rotary_rules *rules, const int32_t *positions,
                                   const float *frequencies, const float *divisors, const uint32_t *axes,
                                   uint32_t position, uint32_t pair) {
    const uint32_t axis = rules->has_axes ? axes[pair] % ROTARY_AXES : 0;
    const float frequency = rules->has_divisors ? frequencies[pair] / divisors[pair] : frequencies[pair];
    const float angle = (float)positions[axis * rules->n_positions + position] * frequency;
    return (ek_f32x2){rules->scale * cosf(angle), rules->scale * sinf(angle)};
}

static inline ek_f32x2 rotary_turned(ek_f32x2 turn, float a, float b) {
    return (ek_f32x2){a * turn[0] - b * turn[1], b * turn[0] + a * turn[1]};
}

/* Checks the arguments, and declares the buffers. */
static inline rotary_rules plan_rotary(const int32_t *positions, const float *frequencies,
                                       const float *divisors, const uint32_t *axes, ek_int n_positions,
                                       ek_int head_dim, ek_int n_pairs, ek_int interleaved, float scale) {
    n_pairs = ek_or_default(n_pairs, head_dim / 2);
    ek_require(n_pairs >= 0 && n_pairs <= head_dim / 2, "n_pairs is {}; it must be from 0 to {}", n_pairs,
               head_dim / 2);
    const bool neighbours = ek_or_default(interleaved, 0) != 0;
    ek_extent(positions, 4 * n_positions * (ek_given(axes) ? ROTARY_AXES : 1));
    ek_extent(frequencies, 4 * n_pairs);
    optional_extent(divisors, 4 * n_pairs);
    optional_extent(axes, 4 * n_pairs);
    return (rotary_rules){(uint32_t)n_positions,     (uint32_t)n_pairs,
                          neighbours ? 2 : 1,        (uint32_t)(neighbours ? 1 : n_pairs),
                          ek_given(divisors),        ek_given(axes),
                          ek_or_default(scale, 1.0f)};
}

#endif

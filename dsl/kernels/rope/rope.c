/* rope: the rotary position embedding, in place. A lane turns one pair of one head.
 *
 * The frequencies are a table, so every way of scaling them is the caller's. */
#include "tile/plan.h"

enum { ROPE_LANES = 128 };

/* Pair i of a head is the values at `step` * i and `apart` further on. */
typedef struct {
    uint32_t n_positions, n_heads, head_dim, n_pairs;
    uint32_t step, apart;
} rope_layout;

EK_KERNEL turn_pairs(float *x, const int32_t *positions, const float *frequencies, rope_layout layout,
                     float scale) {
    ek_workgroup(ROPE_LANES);
    const uint32_t at = folded_group_id() * ROPE_LANES + ek_local_id();
    const uint32_t pair = at % layout.n_pairs, head = at / layout.n_pairs, position = head / layout.n_heads;
    if (position >= layout.n_positions) return;
    const float angle = (float)positions[position] * frequencies[pair];
    const float cosine = scale * cosf(angle), sine = scale * sinf(angle);
    float *first = x + (head * layout.head_dim + pair * layout.step);
    const float a = first[0], b = first[layout.apart];
    first[0] = a * cosine - b * sine;
    first[layout.apart] = b * cosine + a * sine;
}

EK_OPERATOR rope(float *x, const int32_t *positions, const float *frequencies, ek_int n_positions,
                 ek_int n_heads, ek_int head_dim, ek_int n_pairs, ek_int interleaved, float scale) {
    REQUIRE_AT_LEAST(n_positions, 0);
    REQUIRE_AT_LEAST(n_heads, 0);
    REQUIRE_AT_LEAST(head_dim, 0);
    n_pairs = ek_or_default(n_pairs, head_dim / 2);
    ek_require(n_pairs >= 0 && n_pairs <= head_dim / 2, "n_pairs is {}; it must be from 0 to {}", n_pairs,
               head_dim / 2);
    const bool neighbours = ek_or_default(interleaved, 0) != 0;
    ek_extent(x, 4 * n_positions * n_heads * head_dim);
    ek_extent(positions, 4 * n_positions);
    ek_extent(frequencies, 4 * n_pairs);
    folded_grid(ceil_div(n_positions * n_heads * n_pairs, ROPE_LANES));
    const rope_layout layout = {(uint32_t)n_positions, (uint32_t)n_heads,
                                (uint32_t)head_dim,    (uint32_t)n_pairs,
                                neighbours ? 2 : 1,    (uint32_t)(neighbours ? 1 : n_pairs)};
    turn_pairs(x, positions, frequencies, layout, ek_or_default(scale, 1.0f));
}

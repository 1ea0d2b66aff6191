/* A draw from a softmax, as the largest of the logits after each has had Gumbel noise added. The noise is a
 * hash of the token's number, so the result does not depend on how lanes and workgroups share the row. */
#ifndef EK_KERNELS_SAMPLE_DRAW_H
#define EK_KERNELS_SAMPLE_DRAW_H

#include "tile/reduce/select.h"

typedef struct {
    uint32_t top_k, seed, counter;
    float temperature;
} draw_settings;

/* Number n, from 0, of the SplitMix64 sequence that starts at `state`. */
static uint64_t split_mix(uint64_t state, uint32_t n) {
    uint64_t x = state + ((uint64_t)n + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* A rare token wins only by a large noise. Those come from the smallest fractions, where floats are densest.
 */
static float gumbel_noise(uint64_t bits) {
    const float fraction = fminf((float)(bits | 1) * 0x1p-64f, 1.0f - 0x1p-24f);
    return -logf(-log1pf(-fraction));
}

/* Draws among the logits whose rank is at least `least`. The grid's first axis counts the rows. */
static candidate draw_token(const value_set *logits, uint32_t least, const draw_settings *draw) {
    const uint64_t stream =
        split_mix(split_mix((uint64_t)draw->seed << 32 | draw->counter, 0), ek_group_id(0));
    candidate best = no_candidate;
    for (uint32_t place = logits->first + ek_local_id(); place < logits->end; place += ek_local_size()) {
        const uint32_t token = value_index(logits, place);
        if (logits->chunks && token >= logits->length) continue;
        uint32_t bits = logits->row[token];
        if (rank_of(bits) < least) continue;
        const float logit = ek_bits_to_f32(bits);
        if (isfinite(logit))
            bits = ek_f32_to_bits(logit + draw->temperature * gumbel_noise(split_mix(stream, token)));
        keep_better(&best, (candidate){rank_of(bits), token});
    }
    return workgroup_best(best);
}

#endif

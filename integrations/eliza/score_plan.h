/* What the plans of the score kernels share. */
#ifndef EK_ELIZA_SCORE_PLAN_H
#define EK_ELIZA_SCORE_PLAN_H

#include "eliza/host.h"

/* `fold` is the tokens of a workgroup, as the host usually sets them; 1 for a kernel that has no fold. */
#define SCORE_PARAMETERS                                                                                     \
    EK_CONST eliza_host host, EK_CONST const ek_format *format, EK_CONST uint32_t head_dim,                  \
        EK_CONST ek_basis q_basis, EK_CONST EK_DEFAULT(1) uint32_t fold, const float *q, const uint8_t *k,   \
        float *scores, SHAPE_PARAMETERS
#define SCORE_SHAPE score_extents(format, q_basis, q, k, scores, CALL_SHAPE)

/* Odd numbers of rows end a cache in the middle of a word, and tiny scales are subnormal. */
#define SCORE_CASES                                                                                          \
    "n_heads=8 n_kv_heads=2 n_tokens=131", "n_heads=2 n_kv_heads=1 n_tokens=1",                              \
        "n_heads=2 n_kv_heads=1 n_tokens=0", "n_heads=3 n_kv_heads=3 n_tokens=33 data=codes",                \
        "n_heads=2 n_kv_heads=1 n_tokens=18 data=tiny band=3",                                               \
        "n_heads=6 n_kv_heads=2 n_tokens=65 data=wide", "n_heads=4 n_kv_heads=4 n_tokens=19 data=tiny",      \
        "n_heads=4 n_kv_heads=4 n_tokens=16 data=huge", "n_heads=1 n_kv_heads=1 n_tokens=1027 data=codes"

static inline call_shape score_extents(const ek_format *format, ek_basis q_basis, const float *q,
                                       const uint8_t *k, const float *scores, call_shape shape) {
    query_extent(q, format, q_basis, shape);
    ek_alignment(q, 16);
    cache_extent(k, format, shape);
    ek_extent(scores, 4 * query_count(shape) * shape.tokens);
    return shape;
}

/* The host sets the fold by vendor, or from the environment. */
static inline uint32_t host_fold(eliza_host host, uint32_t usual) {
    const ek_int fold = usual == 1 ? 1 : ek_tunable("fold", usual);
    REQUIRE_AT_LEAST(fold, 1);
    ek_require(host == VULKAN || fold <= LONGEST_PUSHED_FOLD, "fold is {}; it may not exceed {}", fold,
               LONGEST_PUSHED_FOLD);
    return (uint32_t)fold;
}

/* Where a head's query, keys and scores start, in elements of their buffers. */
typedef struct {
    ek_int q, k, scores;
} head_place;

/* The head of this workgroup, for a host that dispatches each head of each position in turn. */
static inline head_place dispatched_head(const ek_format *format, call_shape shape) {
    const ek_int kv_head = shape.dispatch % shape.heads / (shape.heads / shape.kv_heads);
    return (head_place){shape.dispatch * HEAD_DIM, kv_head * shape.tokens * head_bytes(format),
                        shape.dispatch * shape.tokens};
}

static inline bool head_exists(call_shape shape) {
    return shape.dispatch < query_count(shape);
}

#endif

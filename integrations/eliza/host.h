/* What the plans of this ABI share. A plan here does what the fork's host code does, so that the tester and
 * the benchmark run each kernel as the fork would. */
#ifndef EK_ELIZA_HOST_H
#define EK_ELIZA_HOST_H

#include "tile/plan.h"
#include "tile/transform/basis.h"

/* Whose dispatch a plan follows. */
typedef enum { VULKAN, METAL, CUDA } eliza_host;

enum {
    HEAD_DIM = 128,
    METAL_LANES = 32,         /* the host fixes them; on the other targets a kernel chooses */
    LONGEST_PUSHED_FOLD = 64, /* Metal's host gives a threadgroup no more tokens */
};

static inline uint32_t head_bytes(const ek_format *format) {
    return HEAD_DIM / format->values * format->bytes;
}

static inline uint32_t head_floats(const ek_format *format, ek_basis basis) {
    return basis_length(format, basis, HEAD_DIM);
}

/* With few values and no subgroups, two short passes beat one in which four lanes do everything. */
static inline void change_basis(const ek_format *format, const void *params, ek_basis to, float *values) {
    EK_SHARED float spare[basis_spare_floats(format, HEAD_DIM)];
    const basis_map map = {format, params, to == EK_NATURAL, BASIS_PIECES / 2};
    basis_apply(&map, values, spare, head_floats(format, to == EK_NATURAL ? EK_STORED : EK_NATURAL));
}

/* ---- In plans */

/* A call of `score` or `attention`, and which of its dispatches is being planned. */
typedef struct {
    ek_int heads, kv_heads, tokens, positions, dispatch;
} call_shape;

#define SHAPE_PARAMETERS                                                                                     \
    ek_int n_heads, ek_int n_kv_heads, ek_int n_tokens, ek_int n_positions, ek_int n_batch, ek_int dispatch
#define CALL_SHAPE                                                                                           \
    checked_shape(head_dim, n_heads, n_kv_heads, n_tokens, ek_or_default(n_positions, 1),                    \
                  ek_or_default(n_batch, 1), ek_or_default(dispatch, 0))

static inline call_shape checked_shape(uint32_t head_dim, SHAPE_PARAMETERS) {
    ek_require(head_dim == HEAD_DIM, "head_dim is {}; the fork has only {}", head_dim, HEAD_DIM);
    ek_require(n_batch == 1, "n_batch is {}; the fork dispatches one entry at a time", n_batch);
    REQUIRE_AT_LEAST(n_kv_heads, 1);
    REQUIRE_AT_LEAST(n_heads, 1);
    REQUIRE_AT_LEAST(n_tokens, 0);
    REQUIRE_AT_LEAST(n_positions, 0);
    REQUIRE_MULTIPLE(n_heads, n_kv_heads);
    return (call_shape){n_heads, n_kv_heads, n_tokens, n_positions, dispatch};
}

static inline ek_int query_count(call_shape shape) {
    return shape.positions * shape.heads;
}

static inline void cache_extent(const void *cache, const ek_format *format, call_shape shape) {
    ek_alignment(cache, format->alignment);
    ek_extent(cache, shape.kv_heads * shape.tokens * head_bytes(format));
}

static inline void query_extent(const float *q, const ek_format *format, ek_basis basis, call_shape shape) {
    ek_extent(q, 4 * query_count(shape) * head_floats(format, basis));
}

#endif

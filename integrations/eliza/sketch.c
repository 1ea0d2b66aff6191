/* The score kernels whose query is a sketch: all heads in one dispatch, or one sketch against some rows. */
#include "eliza/score_plan.h"
#include "eliza/scoring.h"

typedef struct {
    uint32_t n_heads, n_kv_heads, n_tokens, proj_dim;
} qjl_push;

/* A CUDA launcher's caller may pass any pointer to floats. */
typedef struct {
    const ek_format *format;
    bool q_aligned;
} qjl_kind;

static void sketch_scores(qjl_kind kind, const float *q, const uint8_t *k, float *scores, qjl_push push,
                          token_fold fold) {
    const uint32_t head = ek_group_id(0), row_bytes = head_bytes(kind.format);
    if (head >= push.n_heads) return;
    const uint32_t kv_head = head / (push.n_heads / push.n_kv_heads);
    score_tokens(&(score_task){.format = kind.format,
                               .q_basis = EK_STORED,
                               .q = q + head * head_floats(kind.format, EK_STORED),
                               .q_aligned = kind.q_aligned,
                               .keys = {k, kv_head * push.n_tokens * row_bytes, row_bytes},
                               .scores = scores + head * push.n_tokens,
                               .group = ek_group_id(1),
                               .fold = fold,
                               .n_tokens = push.n_tokens});
}

/* ---- Kernels. The fold is 1, Vulkan's spec constant 0, or the last argument. */

EK_KERNEL sketch_one(EK_CONST qjl_kind kind, const float *q, const uint8_t *k, float *scores, qjl_push push) {
    ek_workgroup(SCORE_LANES);
    sketch_scores(kind, q, k, scores, push, fixed_fold(1));
}

EK_KERNEL sketch_specialised(EK_CONST qjl_kind kind, const float *q, const uint8_t *k, float *scores,
                             qjl_push push, EK_SPEC(1) uint32_t fold) {
    ek_workgroup(SCORE_LANES);
    sketch_scores(kind, q, k, scores, push, fixed_fold(fold));
}

EK_KERNEL sketch_pushed(EK_CONST qjl_kind kind, const float *q, const uint8_t *k, float *scores,
                        qjl_push push, uint32_t fold) {
    ek_workgroup(SCORE_LANES);
    sketch_scores(kind, q, k, scores, push, pushed_fold(fold));
}

EK_KERNEL sketch_rows(EK_CONST const ek_format *format, const uint8_t *k, const float *q, float *y,
                      uint32_t n_rows, uint32_t proj_dim) {
    ek_workgroup(SCORE_LANES);
    if (proj_dim != head_floats(format, EK_STORED)) return;
    score_tokens(&(score_task){.format = format,
                               .q_basis = EK_STORED,
                               .q = q,
                               .q_aligned = true,
                               .keys = {k, 0, head_bytes(format)},
                               .scores = y,
                               .group = ek_group_id(0),
                               .fold = fixed_fold(1),
                               .n_tokens = n_rows});
}

/* ---- Plans */

EK_OPERATOR eliza_sketch(SCORE_PARAMETERS) {
    const call_shape shape = SCORE_SHAPE;
    const uint32_t tokens = host_fold(host, fold), floats = head_floats(format, EK_STORED);
    const qjl_kind kind = {format, host != CUDA};
    const qjl_push push = {(uint32_t)shape.heads, (uint32_t)shape.kv_heads, (uint32_t)shape.tokens, floats};
    ek_require(q_basis == EK_STORED, "the query must be a sketch");
    ek_require(host == METAL || shape.positions == 1, "n_positions is {}; the host dispatches only one",
               shape.positions);
    const ek_int first = shape.dispatch * shape.heads;
    ek_grid(shape.dispatch < shape.positions ? shape.heads : 0, ceil_div(shape.tokens, tokens), 1);
    if (fold == 1)
        sketch_one(kind, q + first * floats, k, scores + first * shape.tokens, push);
    else if (host == VULKAN)
        sketch_specialised(kind, q, k, scores, push, tokens);
    else
        sketch_pushed(kind, q + first * floats, k, scores + first * shape.tokens, push, tokens);
}

EK_OPERATOR eliza_sketch_rows(SCORE_PARAMETERS) {
    const call_shape shape = SCORE_SHAPE;
    ek_require(q_basis == EK_STORED && fold == 1, "the query must be a sketch, and there is no fold");
    ek_require(query_count(shape) == 1, "there are {} queries; this kernel takes one", query_count(shape));
    ek_grid(shape.dispatch == 0 ? shape.tokens : 0, 1, 1);
    sketch_rows(format, k, q, scores, (uint32_t)shape.tokens, head_floats(format, EK_STORED));
}

EK_CASES(eliza_sketch, SCORE_CASES);
EK_CASES(eliza_sketch_rows, "n_tokens=131", "n_tokens=1", "n_tokens=0", "n_tokens=33 data=codes",
         "n_tokens=64 data=wide", "n_tokens=19 data=tiny", "n_tokens=19 data=huge");

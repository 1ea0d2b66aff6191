/* The score kernels that take the TBQ block: one dispatch for each head. */
#include "eliza/score_plan.h"
#include "eliza/scoring.h"

typedef struct {
    uint32_t head_dim, n_kv, kv_stride_blocks, q_head, head_offset_bytes;
} tbq_push;

/* Known at generation. */
typedef struct {
    const ek_format *format;
    ek_basis q_basis;
} tbq_kind;

static void tbq_scores(tbq_kind kind, const float *q, const uint8_t *k, float *scores, const void *codebook,
                       tbq_push push, token_fold fold) {
    score_tokens(
        &(score_task){.format = kind.format,
                      .params = codebook,
                      .q_basis = kind.q_basis,
                      .q = q + push.q_head * HEAD_DIM,
                      .q_aligned = true,
                      .keys = {k, push.head_offset_bytes, push.kv_stride_blocks * kind.format->bytes},
                      .scores = scores + push.q_head * push.n_kv,
                      .group = ek_group_id(0),
                      .fold = fold,
                      .n_tokens = push.n_kv});
}

/* ---- Kernels. The fold is 1, Vulkan's spec constant 0, or the last of Metal's arguments. */

EK_KERNEL turbo_one(EK_CONST tbq_kind kind, const float *q, const uint8_t *k, float *scores, tbq_push push) {
    ek_workgroup(SCORE_LANES);
    tbq_scores(kind, q, k, scores, NULL, push, fixed_fold(1));
}

EK_KERNEL turbo_specialised(EK_CONST tbq_kind kind, const float *q, const uint8_t *k, float *scores,
                            tbq_push push, EK_SPEC(1) uint32_t fold) {
    ek_workgroup(SCORE_LANES);
    tbq_scores(kind, q, k, scores, NULL, push, fixed_fold(fold));
}

EK_KERNEL turbo_pushed(EK_CONST tbq_kind kind, const float *q, const uint8_t *k, float *scores, tbq_push push,
                       uint32_t fold) {
    ek_workgroup(SCORE_LANES);
    tbq_scores(kind, q, k, scores, NULL, push, pushed_fold(fold));
}

EK_KERNEL trellis_one(EK_CONST tbq_kind kind, const float *q, const uint8_t *k, float *scores,
                      const float *codebook, tbq_push push) {
    ek_workgroup(SCORE_LANES);
    tbq_scores(kind, q, k, scores, codebook, push, fixed_fold(1));
}

EK_KERNEL trellis_specialised(EK_CONST tbq_kind kind, const float *q, const uint8_t *k, float *scores,
                              const float *codebook, tbq_push push, EK_SPEC(1) uint32_t fold) {
    ek_workgroup(SCORE_LANES);
    tbq_scores(kind, q, k, scores, codebook, push, fixed_fold(fold));
}

EK_KERNEL trellis_pushed(EK_CONST tbq_kind kind, const float *q, const uint8_t *k, float *scores,
                         const float *codebook, tbq_push push, uint32_t fold) {
    ek_workgroup(SCORE_LANES);
    tbq_scores(kind, q, k, scores, codebook, push, pushed_fold(fold));
}

EK_KERNEL residual_one(EK_CONST tbq_kind plain, EK_CONST tbq_kind corrected, const float *q, const uint8_t *k,
                       float *scores, tbq_push push, uint32_t use_qjl) {
    ek_workgroup(SCORE_LANES);
    if (use_qjl)
        tbq_scores(corrected, q, k, scores, NULL, push, fixed_fold(1));
    else
        tbq_scores(plain, q, k, scores, NULL, push, fixed_fold(1));
}

EK_KERNEL residual_pushed(EK_CONST tbq_kind plain, EK_CONST tbq_kind corrected, const float *q,
                          const uint8_t *k, float *scores, tbq_push push, uint32_t use_qjl, uint32_t fold) {
    ek_workgroup(SCORE_LANES);
    if (use_qjl)
        tbq_scores(corrected, q, k, scores, NULL, push, pushed_fold(fold));
    else
        tbq_scores(plain, q, k, scores, NULL, push, pushed_fold(fold));
}

/* ---- Plans */

/* States the grid. A head is found by the push block, or with `moves` by where its buffers are bound. */
static tbq_push plan_head(const ek_format *format, call_shape shape, uint32_t fold, bool moves,
                          head_place *moved) {
    const head_place head = dispatched_head(format, shape);
    *moved = moves ? head : (head_place){0};
    ek_grid(head_exists(shape) ? ceil_div(shape.tokens, fold) : 0, 1, 1);
    return (tbq_push){HEAD_DIM, (uint32_t)shape.tokens, HEAD_DIM / format->values,
                      (uint32_t)(moves ? 0 : shape.dispatch), (uint32_t)(moves ? 0 : head.k)};
}

EK_OPERATOR eliza_turbo(SCORE_PARAMETERS) {
    const uint32_t tokens = host_fold(host, fold);
    const tbq_kind kind = {format, q_basis};
    head_place at;
    const tbq_push push = plan_head(format, SCORE_SHAPE, tokens, host == METAL, &at);
    if (fold == 1)
        turbo_one(kind, q + at.q, k + at.k, scores + at.scores, push);
    else if (host == VULKAN)
        turbo_specialised(kind, q, k, scores, push, tokens);
    else
        turbo_pushed(kind, q + at.q, k + at.k, scores + at.scores, push, tokens);
}

/* `bound` is `format` with its levels in a buffer. */
EK_OPERATOR eliza_trellis(SCORE_PARAMETERS, EK_CONST const ek_format *bound, const float *codebook) {
    const uint32_t tokens = host_fold(host, fold);
    const tbq_kind kind = {bound, q_basis};
    head_place at;
    const tbq_push push = plan_head(format, SCORE_SHAPE, tokens, host == METAL, &at);
    plan_params(bound, codebook, 1, 0);
    if (fold == 1)
        trellis_one(kind, q + at.q, k + at.k, scores + at.scores, codebook, push);
    else if (host == VULKAN)
        trellis_specialised(kind, q, k, scores, codebook, push, tokens);
    else
        trellis_pushed(kind, q + at.q, k + at.k, scores + at.scores, codebook, push, tokens);
}

/* `format` is one of `plain` and `corrected`, and use_qjl says which. */
EK_OPERATOR eliza_residual(SCORE_PARAMETERS, EK_CONST const ek_format *plain,
                           EK_CONST const ek_format *corrected) {
    const uint32_t tokens = host_fold(host, fold);
    const tbq_kind without = {plain, q_basis}, with = {corrected, q_basis};
    head_place at;
    const tbq_push push = plan_head(format, SCORE_SHAPE, tokens, false, &at);
    if (fold == 1)
        residual_one(without, with, q, k, scores, push, format == corrected);
    else
        residual_pushed(without, with, q, k, scores, push, format == corrected, tokens);
}

EK_CASES(eliza_turbo, SCORE_CASES);
EK_CASES(eliza_trellis, SCORE_CASES);
EK_CASES(eliza_residual, SCORE_CASES);

/* The score kernels that take the POLAR block, or on Metal the start of it: one dispatch for each head. */
#include "eliza/score_plan.h"
#include "eliza/scoring.h"

typedef struct {
    uint32_t n_rows, head_dim, use_qjl;
} polar_push;

typedef struct {
    uint32_t k_offset_bytes, q_offset, y_offset;
} polar_offsets;

/* Known at generation. */
typedef struct {
    const ek_format *plain, *corrected;
    ek_basis q_basis;
} polar_kind;

static void polar_score_as(const ek_format *format, score_task task) {
    task.format = format;
    task.keys.stride = head_bytes(format);
    score_tokens(&task);
}

static void polar_score(polar_kind kind, const uint8_t *k, const float *q, float *y, polar_push push,
                        polar_offsets at) {
    if (push.head_dim != HEAD_DIM) return;
    const score_task task = {.q_basis = kind.q_basis,
                             .q = q + at.q_offset,
                             .keys = {k, at.k_offset_bytes},
                             .scores = y + at.y_offset,
                             .group = ek_group_id(0),
                             .fold = fixed_fold(1),
                             .n_tokens = push.n_rows};
    if (push.use_qjl)
        polar_score_as(kind.corrected, task);
    else
        polar_score_as(kind.plain, task);
}

EK_KERNEL polar_offset(EK_CONST polar_kind kind, const uint8_t *k, const float *q, float *y, polar_push push,
                       polar_offsets at) {
    ek_workgroup(SCORE_LANES);
    polar_score(kind, k, q, y, push, at);
}

EK_KERNEL polar_moved(EK_CONST polar_kind kind, const uint8_t *k, const float *q, float *y, polar_push push) {
    ek_workgroup(SCORE_LANES);
    polar_score(kind, k, q, y, push, (polar_offsets){0});
}

/* `format` is one of `plain` and `corrected`, and use_qjl says which. */
EK_OPERATOR eliza_polar(SCORE_PARAMETERS, EK_CONST const ek_format *plain,
                        EK_CONST const ek_format *corrected) {
    const call_shape shape = SCORE_SHAPE;
    const polar_kind kind = {plain, corrected, q_basis};
    const polar_push push = {(uint32_t)shape.tokens, HEAD_DIM, format == corrected};
    const head_place at = dispatched_head(format, shape);
    ek_require(fold == 1, "the POLAR block has no fold");
    ek_grid(head_exists(shape) ? shape.tokens : 0, 1, 1);
    if (host == METAL)
        polar_moved(kind, k + at.k, q + at.q, scores + at.scores, push);
    else
        polar_offset(kind, k, q, scores, push,
                     (polar_offsets){(uint32_t)at.k, (uint32_t)at.q, (uint32_t)at.scores});
}

EK_CASES(eliza_polar, SCORE_CASES);

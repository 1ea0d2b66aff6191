/* The elizaOS fork's operators on upstream ggml. The adapter knows them by name, so the linker gives it a
 * ggml_op_name that has them too. They run over f16 caches, and ggml computes stock graphs of the same
 * meaning. */
#include "tests/ggml/world.h"

#include <math.h>
#include <string.h>

static const char *const names[] = {"ATTN_SCORE_QJL", "ATTN_SCORE_TBQ", "ATTN_SCORE_POLAR",
                                    "FUSED_ATTN_QJL_TBQ", "ISTFT"};

const char *__real_ggml_op_name(enum ggml_op op);

const char *__wrap_ggml_op_name(enum ggml_op op) {
    return op < GGML_OP_COUNT ? __real_ggml_op_name(op) : names[op - GGML_OP_COUNT];
}

tensor *fork_node(world *w, const char *name, const int64_t shape[GGML_MAX_DIMS], tensor *a, tensor *b) {
    tensor *node = ggml_new_tensor(w->context, GGML_TYPE_F32, GGML_MAX_DIMS, shape);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i], name) == 0) node->op = (enum ggml_op)(GGML_OP_COUNT + i);
    node->src[0] = a;
    node->src[1] = b;
    return node;
}

enum { SIZE = 32, HEADS = 6, KV_HEADS = 2, POSITIONS = 3, TOKENS = 41, BATCH = 2 };

static tensor *scores(world *w) {
    tensor *q = world_values(w, GGML_TYPE_F32, SIZE, HEADS, POSITIONS, BATCH);
    tensor *k = world_values(w, GGML_TYPE_F16, SIZE, TOKENS, KV_HEADS, BATCH);
    if (w->kind == FOR_ADAPTER)
        return fork_node(w, "ATTN_SCORE_TBQ", (int64_t[]){TOKENS, HEADS, POSITIONS, BATCH}, q, k);
    return ggml_permute(w->context, ggml_mul_mat(w->context, k, ggml_permute(w->context, q, 0, 2, 1, 3)), 0,
                        2, 1, 3);
}

static tensor *causal_fused_attention(world *w) {
    enum { BASE = 5 };
    const float scale = 0.25F;
    tensor *q = world_values(w, GGML_TYPE_F32, SIZE, HEADS, POSITIONS, BATCH);
    tensor *k = world_values(w, GGML_TYPE_F16, SIZE, TOKENS, KV_HEADS, BATCH);
    tensor *v = world_values(w, GGML_TYPE_F16, SIZE, TOKENS, KV_HEADS, BATCH);
    if (w->kind == FOR_ADAPTER) {
        tensor *node = fork_node(w, "FUSED_ATTN_QJL_TBQ", q->ne, q, k);
        node->src[2] = v;
        memcpy(&node->op_params[1], &scale, sizeof scale);
        node->op_params[4] = 1;
        node->op_params[5] = BASE;
        return node;
    }
    tensor *mask = ggml_new_tensor_2d(w->context, GGML_TYPE_F16, TOKENS, POSITIONS);
    for (int i = 0; i < TOKENS * POSITIONS; i++)
        ggml_set_f32_1d(mask, i, i % TOKENS <= BASE + i / TOKENS ? 0 : -INFINITY);
    return ggml_flash_attn_ext(w->context, ggml_permute(w->context, q, 0, 2, 1, 3), k, v, mask, scale, 0, 0);
}

static tensor *tensor_of(world *w, const float *values, int64_t n0, int64_t n1, int64_t n2) {
    tensor *t = ggml_new_tensor_3d(w->context, GGML_TYPE_F32, n0, n1, n2);
    memcpy(t->data, values, ggml_nbytes(t));
    return t;
}

/* The frames are (1, 0, -1) and (3, 3, 3). They share one sample: (0.5 * -1 + 1 * 3) / (0.5² + 1²). */
static tensor *istft(world *w) {
    static const float spectrum[] = {0, 0, 2, 0, 0, 0, 12, 0, 0, 0, 0, 0}, window[] = {1, 1, 0.5F};
    static const float samples[] = {1, 0, 2, 3, 6};
    if (w->kind != FOR_ADAPTER) return tensor_of(w, samples, 5, 1, 1);
    tensor *node = fork_node(w, "ISTFT", (int64_t[]){5, 1, 1, 1}, tensor_of(w, spectrum, 2, 3, 2),
                             tensor_of(w, window, 3, 1, 1));
    memcpy(node->op_params, (int32_t[]){4, 2, 3}, 3 * sizeof(int32_t));
    return node;
}

const graph_case fork_cases[FORK_CASES] = {GRAPH_CASE(scores), GRAPH_CASE(causal_fused_attention),
                                           GRAPH_CASE(istft)};

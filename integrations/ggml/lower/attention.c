/* Attention, and the elizaOS fork's scores and fused attention. */
#include "lowering.h"

#include <inttypes.h>

enum { MOST_HEAD_DIM = 1024, SMALL_TILE = 4, LARGE_TILE = 16, LARGE_TILE_VALUES = 256, SHORT_CACHE = 16384 };

/* What score and attention share. The query's heads are along `head_axis`, and its positions along the other
 * of the axes 1 and 2. `values` counts those of a key and its value, which decide how many queries fit the
 * registers. */
static bool describe_keys(lowering *l, job *j, const operation *op, int head_axis, const char *q_basis,
                          int64_t values) {
    view q = op->src[0];
    const view *k = &op->src[1];
    const int position_axis = 3 - head_axis;
    if (!has_type(l, "the result", &op->y, TYPE_F32) || !need_float_rows(l, &q)) return false;
    if (!view_is_dense(&op->y)) return refuse(l, "the result must be contiguous");
    if (k->ne[0] > MOST_HEAD_DIM)
        return refuse(l, "the head size is %" PRId64 "; the limit is %d", k->ne[0], MOST_HEAD_DIM);
    int64_t rows = k->ne[2] ? q.ne[head_axis] / k->ne[2] * q.ne[position_axis] : 0;
    /* Decoding a short cache twice takes less time than a larger tile's set-up. */
    if (l->tensor_cores && rows <= 2 * SMALL_TILE && k->ne[1] * k->ne[2] * q.ne[3] <= SHORT_CACHE)
        rows = SMALL_TILE;
    int64_t tile = SMALL_TILE;
    while (!l->cautious && tile < rows && tile < LARGE_TILE &&
           2 * tile * values <= (int64_t)LARGE_TILE * LARGE_TILE_VALUES)
        tile *= 2;
    job_constant_int(j, "head_dim", k->ne[0]);
    job_constant_text(j, "q_basis", q_basis);
    job_tile(j, "tile_rows", tile, rows);
    job_fast(j);
    job_reads(j, "q", &q);
    job_stride(j, "q_head_stride", &q, head_axis);
    job_stride(j, "q_position_stride", &q, position_axis);
    job_stride(j, "q_batch_stride", &q, 3);
    job_reads(j, "k", k);
    job_int(j, "k_row_stride", (int64_t)k->nb[1]);
    job_int(j, "k_head_stride", (int64_t)k->nb[2]);
    job_stride(j, "k_batch_stride", k, 3);
    job_int(j, "n_heads", q.ne[head_axis]);
    job_int(j, "n_positions", q.ne[position_axis]);
    job_int(j, "n_kv_heads", k->ne[2]);
    job_int(j, "n_tokens", k->ne[1]);
    job_int(j, "n_batch", q.ne[3]);
    return true;
}

static bool submit_attention(lowering *l, job *j, const operation *op, int head_axis, const char *q_basis) {
    const view *k = &op->src[1], *v = &op->src[2];
    if (v->ne[1] != k->ne[1] || v->ne[2] != k->ne[2])
        return refuse(l, "k and v must have the same numbers of tokens and heads");
    if (v->ne[0] > MOST_HEAD_DIM)
        return refuse(l, "the head size is %" PRId64 "; the limit is %d", v->ne[0], MOST_HEAD_DIM);
    if (!job_format(l, j, "k_format", k, NULL, NULL) || !job_format(l, j, "v_format", v, NULL, NULL) ||
        !describe_keys(l, j, op, head_axis, q_basis, k->ne[0] + v->ne[0]))
        return false;
    job_constant_int(j, "v_head_dim", v->ne[0]);
    job_constant_text(j, "out_basis", decoded_basis(v->type));
    /* In latent attention a value is the start of its key, and so need not be read again. */
    const view start = view_slice(*k, 0, 0, v->ne[0]);
    if (v->ne[0] >= k->ne[0] || !views_coincide(v, &start)) {
        job_reads(j, "v", v);
        job_int(j, "v_row_stride", (int64_t)v->nb[1]);
        job_int(j, "v_head_stride", (int64_t)v->nb[2]);
        job_stride(j, "v_batch_stride", v, 3);
    }
    job_writes(j, "out", &op->y);
    return job_submit(l, j);
}

/* Whether each source has a batch entry for each of the result's, or one for all. */
static bool batches_are_simple(const operation *op) {
    for (int i = 0; i < OPERATION_SOURCES; i++)
        if (op->src[i].ne[3] > 1 && op->src[i].ne[3] != op->y.ne[3]) return false;
    return op->y.ne[3] == 1 || view_is_dense(&op->y);
}

bool lower_rotated_attention(lowering *l, const operation *op, float q_scale, int64_t out_hadamard) {
    if (!batches_are_simple(op)) return lower_in_pieces(l, op, 'b', 1);
    job j = {.operator_name = "attention"};
    view mask = op->src[3], sinks = op->src[4];
    if (mask.kind != VIEW_ABSENT) {
        if (!has_type(l, "the mask", &mask, TYPE_F16)) return false;
        if (mask.ne[2] != 1) return refuse(l, "the mask must be the same for every head");
        if (!view_has_dense_rows(&mask)) return refuse(l, "the rows of the mask must be contiguous");
        job_reads(&j, "mask", &mask);
        job_stride(&j, "mask_position_stride", &mask, 1);
        job_stride(&j, "mask_batch_stride", &mask, 3);
    }
    if (!need_dense_floats(l, &sinks)) return false;
    job_reads(&j, "sinks", &sinks);
    job_float(&j, "scale", q_scale * op_float(op->node, 0));
    job_float(&j, "max_bias", op_float(op->node, 1) > 0 ? op_float(op->node, 1) : 0);
    job_float(&j, "logit_softcap", op_float(op->node, 2));
    if (out_hadamard > 1) job_int(&j, "out_hadamard", out_hadamard);
    return submit_attention(l, &j, op, 2, decoded_basis(op->src[1].type));
}

bool lower_attention(lowering *l, const operation *op) {
    return lower_rotated_attention(l, op, 1.0f, 1);
}

bool lower_fused_attention(lowering *l, const operation *op) {
    if (!batches_are_simple(op)) return lower_in_pieces(l, op, 'b', 1);
    job j = {.operator_name = "attention"};
    job_float(&j, "scale", op_float(op->node, 1));
    job_int(&j, "causal", op->node->op_params[4] != 0);
    job_int(&j, "q_pos_base", op->node->op_params[5]);
    return submit_attention(l, &j, op, 1, "stored");
}

bool lower_score(lowering *l, const operation *op) {
    if (!batches_are_simple(op)) return lower_in_pieces(l, op, 'b', 1);
    const tensor *node = op->node;
    const view *k = &op->src[1];
    const bool polar = op_is(node, "ATTN_SCORE_POLAR");
    const char *basis = op_is(node, "ATTN_SCORE_TBQ")  ? decoded_basis(k->type)
                        : polar && !node->op_params[2] ? "natural"
                                                       : "stored";
    job j = {.operator_name = "score"};
    job_writes(&j, "scores", &op->y);
    return job_format(l, &j, "format", k, polar && node->op_params[1] ? "q4_polar_qjl" : NULL, NULL) &&
           describe_keys(l, &j, op, 1, basis, k->ne[0]) && job_submit(l, &j);
}

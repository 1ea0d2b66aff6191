/* A host that the fork's ABI allows but the fork does not have: its caches have any strides, and its grids
 * are too large. */
#include "eliza/turbo.c"

EK_OPERATOR strided(SCORE_PARAMETERS, ek_int k_row_stride, ek_int k_head_stride, ek_int k_batch_stride,
                    ek_int q_head_stride, ek_int q_position_stride, ek_int q_batch_stride) {
    const call_shape shape = SCORE_SHAPE;
    const ek_int kv_head = shape.dispatch / (n_heads / n_kv_heads);
    ek_require(k_row_stride == n_kv_heads * head_bytes(format) && q_head_stride == 4 * HEAD_DIM,
               "the cache must be token-major, with one position");
    (void)ek_given(k_batch_stride), (void)ek_given(q_position_stride), (void)ek_given(q_batch_stride);
    ek_grid(head_exists(shape) ? ceil_div(n_tokens, fold) + 3 : 0, 1, 1);
    turbo_specialised((tbq_kind){format, q_basis}, q, k, scores,
                      (tbq_push){HEAD_DIM, (uint32_t)n_tokens, (uint32_t)(k_row_stride / format->bytes),
                                 (uint32_t)shape.dispatch, (uint32_t)(kv_head * k_head_stride)},
                      fold);
    (void)host;
}

EK_CASES(strided, "n_heads=6 n_kv_heads=3 n_tokens=37 layout=token-major data=wide");

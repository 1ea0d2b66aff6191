/* attention: softmax(Q K^T) V over a quantised KV cache, as flash decoding.
 *
 * One kernel splits the tokens among enough workgroups to fill the device, and a second (finish.h) merges
 * their partial results. The first has three schedules: fma.h for GPUs, mma.h for their tensor cores, and
 * cpu.h. */
#include "kernels/attention/cpu.h"
#include "kernels/attention/finish.h"
#include "kernels/attention/fma.h"
#include "kernels/attention/mma.h"

EK_OPERATOR
attention(EK_CONST const ek_format *k_format, EK_CONST const ek_format *v_format, EK_CONST uint32_t head_dim,
          EK_CONST EK_DEFAULT(0) uint32_t v_head_dim, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis q_basis,
          EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis out_basis, EK_CONST EK_DEFAULT(4) uint32_t tile_rows,
          EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, const float *q, const uint8_t *k,
          const uint8_t *k_params, const uint8_t *v, const uint8_t *v_params, const ek_f16 *mask,
          const float *sinks, float *out, float *lse, ek_int n_heads, ek_int n_kv_heads, ek_int n_tokens,
          ek_int n_positions, ek_int n_batch, ek_int q_head_stride, ek_int q_position_stride,
          ek_int q_batch_stride, ek_int k_row_stride, ek_int k_head_stride, ek_int k_batch_stride,
          ek_int k_params_stride, ek_int v_row_stride, ek_int v_head_stride, ek_int v_batch_stride,
          ek_int v_params_stride, ek_int mask_position_stride, ek_int mask_batch_stride, float scale,
          float max_bias, float logit_softcap, ek_int causal, ek_int q_pos_base, ek_int out_hadamard) {
    const attention_shape shape = {k_format,  v_format, head_dim, v_head_dim ? v_head_dim : head_dim,
                                   tile_rows, q_basis};
    const bool tensor_cores = uses_tensor_cores(precision);
    plan_head_dim(k_format, shape.k_head_dim, q_basis);
    plan_head_dim(v_format, shape.v_head_dim, out_basis);
    plan_tile_rows(tile_rows);
    const cache_counts n = plan_counts(n_batch, n_positions, n_heads, n_kv_heads, n_tokens);
    const cache_layout k_cache = plan_cache("k", k_format, shape.k_head_dim, &n, k, k_params, k_row_stride,
                                            k_head_stride, k_batch_stride, k_params_stride);
    const cache_layout v_cache = plan_cache("v", v_format, shape.v_head_dim, &n, v, v_params, v_row_stride,
                                            v_head_stride, v_batch_stride, v_params_stride);
    const logit_rules rules = plan_logit_rules(&n, mask, mask_position_stride, mask_batch_stride, scale,
                                               max_bias, logit_softcap, causal, q_pos_base);
    const ek_int n_rows = plan_query_rows(&n);
    ek_extent(out, 4 * n_rows * basis_length(v_format, out_basis, shape.v_head_dim));
    if (ek_given(sinks)) ek_extent(sinks, 4 * n_heads);
    if (ek_given(lse)) ek_extent(lse, 4 * n_rows);

    const work_split split = tensor_cores      ? plan_attention_mma(&shape, &n, &k_cache, &v_cache)
                             : target_is_cpu() ? plan_cpu_split(&n)
                                               : plan_attention_tiles(&shape, &n, &k_cache, &v_cache);
    /* Scratch is sized for the most splits, so that it does not depend on the number of tokens. */
    const ek_int scratch_bytes =
        16 * n_rows * split.most * record_vectors(basis_length(v_format, EK_STORED, shape.v_head_dim));
    ek_require(scratch_bytes <= INT32_MAX, "{} query rows need {} bytes of scratch; the limit is {}", n_rows,
               scratch_bytes, INT32_MAX);
    ek_f32x4 *partials = ek_scratch(scratch_bytes);

    const query_layout queries = plan_queries(&n, &split, q, basis_length(k_format, q_basis, head_dim),
                                              q_head_stride, q_position_stride, q_batch_stride);
    const bool capped = !target_has_warps() || rules.logit_softcap != 0.0f;
    if (tensor_cores)
        attention_mma(shape, q, k, k_params, v, v_params, mask, partials, queries, k_cache, v_cache, rules,
                      (uint32_t)split.teams, (uint32_t)split.kv_heads, (uint32_t)split.copy_teams,
                      (uint32_t)split.stages, split.dense, split.gathered, ek_given(mask), capped);
    else if (target_is_cpu())
        attention_cpu(k_format, v_format, shape.k_head_dim, shape.v_head_dim, q_basis, q, k, k_params, v,
                      v_params, mask, partials, queries, k_cache, v_cache, rules, ek_given(mask));
    else
        attention_tiles(shape, q, k, k_params, v, v_params, mask, partials, queries, k_cache, v_cache, rules,
                        (uint32_t)split.teams, split.dense, ek_given(mask), capped, n.n_positions > 1);
    const finish_layout rows = {(uint32_t)n_rows,      (uint32_t)n_heads, queries.group, queries.splits,
                                v_cache.params_stride, ek_given(sinks),   ek_given(lse)};
    plan_finish(v_format, shape.v_head_dim, out_basis, partials, v_params, sinks, out, lse, rows,
                out_hadamard);
}

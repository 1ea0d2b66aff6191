/* attention: softmax(Q K^T) V over a quantised KV cache.
 *
 * A few query rows are attended to as in flash decoding. One kernel splits the tokens among enough workgroups
 * to fill the device, and a second (finish.h) merges their partial results. The first has three schedules:
 * fma.h for GPUs, mma.h for their tensor cores, and cpu.h. With `fast`, many rows have the kernels in
 * prefill/. */
#include "kernels/attention/fma.h"
#include "kernels/attention/mma.h"
#include "kernels/attention/prefill/cpu.h"
#include "kernels/attention/prefill/plan.h"

static void plan_decode(const attention_call *c, bool tensor_cores) {
    const attention_shape shape = c->shape;
    const work_split split = tensor_cores ? plan_attention_mma(&shape, &c->n, &c->k_cache, &c->v_cache)
                                          : plan_attention_tiles(&shape, &c->n, &c->k_cache, &c->v_cache);
    ek_f32x4 *partials = plan_records(c, 0, split.most);
    const query_layout queries = plan_call_queries(c, &split);
    const bool masked = ek_given(c->mask), capped = !target_has_warps() || c->rules.logit_softcap != 0.0f;
    if (tensor_cores)
        attention_mma(shape, c->q, c->k, c->k_params, c->v, c->v_params, c->mask, partials, queries,
                      c->k_cache, c->v_cache, c->pages, c->rules, (uint32_t)split.teams,
                      (uint32_t)split.kv_heads, (uint32_t)split.copy_teams, (uint32_t)split.stages,
                      split.dense, split.gathered, masked, capped);
    else
        attention_tiles(shape, c->q, c->k, c->k_params, c->v, c->v_params, c->mask, partials, queries,
                        c->k_cache, c->v_cache, c->pages, c->rules, (uint32_t)split.teams, split.dense,
                        masked, capped, c->n.n_positions > 1);
    plan_call_finish(c, &queries, partials);
}

static void plan_cpu_rows(const attention_call *c, uint32_t rows) {
    const work_split split = plan_cpu_split(&c->n, rows);
    ek_f32x4 *partials = plan_records(c, 0, split.most);
    const query_layout queries = plan_call_queries(c, &split);
    if (rows == CPU_PREFILL_ROWS)
        attention_prefill_cpu(c->shape, c->q, c->k, c->k_params, c->v, c->v_params, c->mask, partials,
                              queries, c->k_cache, c->v_cache, c->pages, c->rules, ek_given(c->mask));
    else
        attention_cpu(rows, c->shape, c->q, c->k, c->k_params, c->v, c->v_params, c->mask, partials, queries,
                      c->k_cache, c->v_cache, c->pages, c->rules, ek_given(c->mask));
    plan_call_finish(c, &queries, partials);
}

/* `fast` is as exact here, and has kernels for more shapes. */
static void plan_cpu(const attention_call *c, ek_precision precision) {
    const ek_int rows = c->n.n_heads / c->n.n_kv_heads * c->n.n_positions;
    if (precision == EK_FAST && rows == 1)
        plan_cpu_rows(c, 1);
    else if (precision == EK_FAST && rows == 2)
        plan_cpu_rows(c, 2);
    else if (precision == EK_FAST && rows >= CPU_PREFILL_ROWS / 2)
        plan_cpu_rows(c, CPU_PREFILL_ROWS);
    else
        plan_cpu_rows(c, QUAD);
}

static void plan_attention(const attention_call *c, ek_precision precision) {
    const bool tensor_cores = uses_tensor_cores(precision);
    if (target_is_cpu())
        plan_cpu(c, precision);
    else if (!tensor_cores || !plan_try_prefill(c))
        plan_decode(c, tensor_cores);
}

/* Vulkan has room for a page table among a kernel's arguments only if unused parameters are left out. */
static const uint8_t *params_to_pass(const ek_format *format, const uint8_t *params, bool paged) {
    return paged && !format->params_bytes ? NULL : params;
}

EK_OPERATOR
attention(EK_CONST const ek_format *k_format, EK_CONST const ek_format *v_format, EK_CONST uint32_t head_dim,
          EK_CONST EK_DEFAULT(0) uint32_t v_head_dim, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis q_basis,
          EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis out_basis, EK_CONST EK_DEFAULT(4) uint32_t tile_rows,
          EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, EK_CONST EK_DEFAULT(0) uint32_t page_tokens,
          EK_CONST EK_DEFAULT(EK_F32) element_type q_type, const float *q, const uint8_t *k,
          const uint8_t *k_params, const uint8_t *v, const uint8_t *v_params, const ek_f16 *mask,
          const float *sinks, float *out, float *lse, ek_int n_heads, ek_int n_kv_heads, ek_int n_tokens,
          ek_int n_positions, ek_int n_batch, ek_int q_head_stride, ek_int q_position_stride,
          ek_int q_batch_stride, ek_int k_row_stride, ek_int k_head_stride, ek_int k_batch_stride,
          ek_int k_params_stride, ek_int v_row_stride, ek_int v_head_stride, ek_int v_batch_stride,
          ek_int v_params_stride, ek_int mask_position_stride, ek_int mask_batch_stride, float scale,
          float max_bias, float logit_softcap, ek_int causal, ek_int q_pos_base, ek_int out_hadamard,
          const int32_t *page_table, const int32_t *lengths, ek_int n_pages, ek_int page_table_stride,
          ek_int k_page_stride, ek_int v_page_stride) {
    const attention_shape shape = {k_format,  v_format, head_dim,    v_head_dim ? v_head_dim : head_dim,
                                   tile_rows, q_basis,  page_tokens, q_type,
                                   precision};
    plan_head_dim(k_format, shape.k_head_dim, q_basis);
    plan_head_dim(v_format, shape.v_head_dim, out_basis);
    plan_tile_rows(tile_rows);
    const cache_counts n = plan_counts(n_batch, n_positions, n_heads, n_kv_heads, n_tokens);
    const bool paged = page_tokens > 0;
    const page_layout pages =
        plan_pages(page_tokens, page_table, lengths, n_pages, page_table_stride, n.n_batch, n_tokens);
    cache_counts stored = n;
    if (paged) {
        ek_require(page_tokens % MMA_ROWS == 0, "page_tokens is {}; it must be a multiple of {}", page_tokens,
                   MMA_ROWS);
        ek_extent(lengths, 4 * n.n_batch);
        ek_require(!ek_given(k_batch_stride) && !ek_given(v_batch_stride) && !ek_given(q_pos_base),
                   "a paged cache has page strides and lengths in the place of batch strides and q_pos_base");
        stored.n_batch = n_pages;
        stored.n_tokens = page_tokens;
    } else {
        ek_require(!ek_given(k_page_stride) && !ek_given(v_page_stride),
                   "page strides need an instance with the constant page_tokens");
    }
    const cache_layout k_cache =
        plan_cache("k", k_format, shape.k_head_dim, &stored, k, k_params, k_row_stride, k_head_stride,
                   paged ? k_page_stride : k_batch_stride, k_params_stride, paged);
    const logit_rules rules = plan_logit_rules(&n, mask, mask_position_stride, mask_batch_stride, scale,
                                               max_bias, logit_softcap, causal, q_pos_base, paged);
    const ek_int n_rows = plan_query_rows(&n);
    ek_extent(out, element_bytes(q_type) * n_rows * basis_length(v_format, out_basis, shape.v_head_dim));
    if (ek_given(sinks)) ek_extent(sinks, 4 * n_heads);
    if (ek_given(lse)) ek_extent(lse, 4 * n_rows);

    attention_call call = {shape,
                           out_basis,
                           false,
                           n,
                           q,
                           k,
                           params_to_pass(k_format, k_params, paged),
                           v,
                           params_to_pass(v_format, v_params, paged),
                           mask,
                           sinks,
                           out,
                           lse,
                           q_head_stride,
                           q_position_stride,
                           q_batch_stride,
                           out_hadamard,
                           k_cache,
                           k_cache,
                           pages,
                           rules};
    /* Each arm launches kernels, since their buffers must be known at generation. */
    if (k_format == v_format && shape.v_head_dim < head_dim && !ek_given(v)) {
        call.latent = true;
        call.v = k;
        call.v_params = call.k_params;
        plan_attention(&call, precision);
    } else {
        call.v_cache =
            plan_cache("v", v_format, shape.v_head_dim, &stored, v, v_params, v_row_stride, v_head_stride,
                       paged ? v_page_stride : v_batch_stride, v_params_stride, paged);
        plan_attention(&call, precision);
    }
}

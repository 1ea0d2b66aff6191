/* attention: one kernel splits the tokens among enough workgroups to fill the device (lib/attend.h), and a
 * second merges their records, adds the sink, and takes the result to the caller's basis. */
#include "lib/attend.h"
#include "lib/serial_attend.h"

enum { MERGE_LANES = 128 };

static uint32_t merge_lanes(void) {
    return ek_target(EK_SERIAL_LANES) ? 1 : MERGE_LANES;
}

/* Divides by the softmax's denominator, and gives its logarithm. */
static float normalise(partial *all, float sink) {
    const float reference = fmaxf(all->reference, sink), kept = ek_native_exp2(all->reference - reference);
    const float total = all->total * kept + ek_native_exp2(sink - reference);
    all->sum *= total == 0.0f ? 0.0f : kept / total;
    return total == 0.0f ? -INFINITY : (reference + ek_native_log2(total)) * LN_2;
}

/* A workgroup takes a query row. Where that has fewer vectors than there are lanes, groups of lanes share the
 * splits. */
EK_KERNEL attention_finish(EK_CONST const ek_format *format, EK_CONST uint32_t head_dim,
                           EK_CONST ek_basis basis, const ek_f32x4 *partials, const uint8_t *v_params,
                           const float *sinks, float *out, float *lse, uint32_t n_rows, uint32_t n_heads,
                           uint32_t group, uint32_t splits, uint32_t params_stride, bool has_sinks,
                           bool has_lse) {
    const uint32_t width = min_u32(merge_lanes(), ek_target(EK_SUBGROUPS) ? ek_target(EK_TEAM_WIDTH) : 1);
    ek_workgroup_of_teams(merge_lanes() / width, width);
    const uint32_t stored = basis_length(format, EK_STORED, head_dim), vectors = record_vectors(stored),
                   columns = vectors - 1;
    const uint32_t abreast = min_u32(power_of_two_at_least(columns), merge_lanes()),
                   groups = merge_lanes() / abreast;
    const uint32_t row = folded_group_id(), head = row % n_heads,
                   length = basis_length(format, basis, head_dim);
    const uint32_t natural = basis == EK_NATURAL ? head_dim : basis_span(format);
    EK_SHARED ek_f32x4 gathered[groups * vectors];
    EK_SHARED float values[round_up_u32(max_u32(stored, basis_room(format, natural)), 4)],
        spare[basis_spare_room(format, natural)];
    if (row >= n_rows) return;

    const float sink = has_sinks ? fmaxf(sinks[head] * LOG2_E, HIDDEN_LOGIT) : HIDDEN_LOGIT;
    const ek_f32x4 *records = partials + row * splits * vectors;
    if (groups > 1) {
        const uint32_t column = ek_local_id() % abreast, mine = ek_local_id() / abreast;
        const partial part =
            partials_combine(records, stored, vectors, min_u32(column, columns - 1), mine, groups, splits);
        if (column < columns) gathered[mine * vectors + column] = part.sum;
        if (column == 0) record_set_tail(gathered + mine * vectors, stored, part.reference, part.total);
        ek_barrier();
    }
    for (uint32_t column = ek_local_id(); column < columns; column += ek_local_size()) {
        partial all = partials_combine(groups > 1 ? gathered : records, stored, vectors, column, 0, 1,
                                       groups > 1 ? groups : splits);
        const float logarithm = normalise(&all, sink);
        ((ek_f32x4 *)values)[column] = all.sum;
        if (has_lse && column == 0) lse[row] = logarithm;
    }
    if (basis == EK_STORED)
        ek_barrier();
    else
        basis_to_natural(format, cache_params(format, v_params, params_stride, head / group), values, spare,
                         head_dim);
    for (uint32_t i = ek_local_id(); i < length; i += ek_local_size())
        out[row * length + i] = values[i];
}

/* How the main kernel's workgroups share the work. */
typedef struct {
    uint32_t rows;      /* of queries, in a tile */
    ek_int count, most; /* the splits of these tokens, and of any number */
    ek_int teams;
    bool dense;
} attention_split;

static attention_split split_serially(const cache_counts *n) {
    return (attention_split){
        .rows = QUERY_SET, .count = plan_serial_splits(n), .most = plan_serial_most_splits(n)};
}

static attention_split split_in_teams(const attention_shape *shape, const cache_counts *n,
                                      const cache_layout *k_cache, const cache_layout *v_cache) {
    const attention_schedule s = attention_schedule_of(shape);
    const bool dense = sharing_is_lavish() && k_cache->row_stride == s.keys.sharing.row.bytes &&
                       v_cache->row_stride == s.values.sharing.row.bytes;
    const uint32_t tables =
        lookup_shared_bytes(&s.keys.how) + (s.one_table ? 0 : lookup_shared_bytes(&s.values.how));
    const ek_int teams =
        plan_teams(8, tables, attention_team_bytes(&s, dense) + 16 * attention_weight_vectors(&s));
    const ek_int most = plan_most_splits(n, shape->tile_rows, sharing_groups_per_unit()),
                 group_tokens = teams * s.tokens;
    const ek_int splits = max_int(1, min_int(most, ceil_div(n->n_tokens, group_tokens)));
    plan_trips(n->n_tokens, splits * group_tokens);
    return (attention_split){shape->tile_rows, splits, most, teams, dense};
}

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
          float max_bias, float logit_softcap, ek_int causal, ek_int q_pos_base) {
    const attention_shape shape = {k_format,  v_format, head_dim, v_head_dim ? v_head_dim : head_dim,
                                   tile_rows, q_basis};
    ek_require(precision == EK_EXACT, "this target has no fast precision");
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

    const attention_split split =
        serial_is_chosen() ? split_serially(&n) : split_in_teams(&shape, &n, &k_cache, &v_cache);
    /* Enough for the most splits, so that it does not depend on the tokens. */
    const ek_int scratch_bytes =
        16 * n_rows * split.most * record_vectors(basis_length(v_format, EK_STORED, shape.v_head_dim));
    ek_require(scratch_bytes <= INT32_MAX, "{} query rows need {} bytes of scratch; the limit is {}", n_rows,
               scratch_bytes, INT32_MAX);
    ek_f32x4 *partials = ek_scratch(scratch_bytes);

    const query_layout queries =
        plan_queries(&n, split.rows, split.count, q, basis_length(k_format, q_basis, head_dim), q_head_stride,
                     q_position_stride, q_batch_stride);
    if (serial_is_chosen())
        attention_serial(k_format, v_format, shape.k_head_dim, shape.v_head_dim, q_basis, q, k, k_params, v,
                         v_params, mask, partials, queries, k_cache, v_cache, rules, ek_given(mask));
    else
        attention_tiles(shape, q, k, k_params, v, v_params, mask, partials, queries, k_cache, v_cache, rules,
                        (uint32_t)split.teams, split.dense, ek_given(mask));
    folded_grid(n_rows);
    attention_finish(v_format, shape.v_head_dim, out_basis, partials, v_params, sinks, out, lse,
                     (uint32_t)n_rows, (uint32_t)n_heads, queries.group, queries.splits,
                     v_cache.params_stride, ek_given(sinks), ek_given(lse));
}

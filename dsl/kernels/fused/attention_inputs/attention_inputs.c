/* attention_inputs: all that lies between tokens' projections and their attention, in one launch. Query and
 * key heads get a norm, rope and a Hadamard transform, and value heads a transform of their own. Queries stay
 * in place, and keys and values are encoded into their caches. A workgroup takes a head, and axis 1 of the
 * grid counts tokens. */
#include "tile/reduce/workgroup.h"
#include "tile/store/encode.h"
#include "tile/transform/hadamard.h"
#include "tile/transform/rotary.h"

/* Where there are many, a workgroup takes this many heads `together`, one for each team. All but the norm and
 * rope treat those as one long head. */
enum { MANY_HEADS = ROW_GROUP_LANES / 32 };

typedef struct {
    uint32_t n_heads, n_kv_heads, n_rows, k_row_stride, v_row_stride;
    float epsilon;
} heads_layout;

static inline rows_schedule head_encoding(const ek_format *format, uint32_t head_dim) {
    rows_schedule schedule = rows_encoding(format, EK_NATURAL);
    schedule.tile_spans = head_dim / schedule.span;
    return schedule;
}

/* Encodes the workgroup's head into the row that `index`, a 64-bit integer, picks. */
static inline void store_head(const ek_format *format, uint32_t head_dim, const heads_layout *heads,
                              ek_u32x2 index, uint32_t row_stride, float *values, const void *params,
                              uint8_t *rows) {
    const rows_schedule encoding = head_encoding(format, head_dim), *schedule = &encoding;
    const uint32_t after_queries = ek_group_id(0) - heads->n_heads,
                   head = after_queries - (after_queries < heads->n_kv_heads ? 0 : heads->n_kv_heads);
    const uint32_t row_spans = heads->n_kv_heads * schedule->tile_spans;
    const rows_layout layout = {.n_rows = index[1] == 0 && index[0] < heads->n_rows, .row_spans = row_spans};
    const rows_tile tile = {schedule, &layout, NULL, 0, head * schedule->tile_spans, schedule->tile_spans};
    rows_encode(&tile, values, params,
                rows + (index[0] * layout.n_rows * row_stride & ~(schedule->format->alignment - 1)));
}

/* What a head's transform reads, besides the head. */
#define TRANSFORM_PARAMETERS                                                                                 \
    const float *q_weight, const float *k_weight, const int32_t *positions, const float *frequencies,        \
        const float *divisors, const uint32_t *axes
#define TRANSFORM_ARGUMENTS q_weight, k_weight, positions, frequencies, divisors, axes
#define CACHE_PARAMETERS                                                                                     \
    uint8_t *k, const uint8_t *k_params, const uint32_t *k_index, uint8_t *v, const uint8_t *v_params,       \
        const uint32_t *v_index
#define CACHE_ARGUMENTS k, k_params, k_index, v, v_params, v_index

/* The offset of the workgroup's head in qkv. */
static inline uint32_t head_offset(uint32_t head_dim) {
    return folded_group_id() * head_dim;
}

static inline bool head_is_query(const heads_layout *heads) {
    return ek_group_id(0) < heads->n_heads;
}

static inline bool head_is_value(const heads_layout *heads) {
    return ek_group_id(0) >= heads->n_heads + heads->n_kv_heads;
}

static inline uint32_t head_floats(const ek_format *k_format, const ek_format *v_format, uint32_t head_dim) {
    const rows_schedule keys = head_encoding(k_format, head_dim), others = head_encoding(v_format, head_dim);
    return max_u32(rows_tile_floats(&keys), rows_tile_floats(&others));
}

/* Leaves the workgroup's head, `own`, in `values`, which is shared memory. */
static inline void transform_head(uint32_t head_dim, uint32_t together, const float *own,
                                  TRANSFORM_PARAMETERS, const heads_layout *heads, const rotary_rules *rules,
                                  bool normalises, uint32_t k_hadamard, uint32_t v_hadamard, float *values) {
    const bool is_query = head_is_query(heads), is_value = head_is_value(heads);
    /* A lane takes a pair that rope turns, or else two neighbours. */
    const uint32_t n_pairs = is_value ? 0 : rules->n_pairs, lanes = row_group_lanes() / together,
                   start = together > 1 ? ek_team_id() * head_dim : 0,
                   rounds = ceil_div_u32(head_dim / 2, lanes);
    own += start;
    const bool scales = normalises && !is_value;
    row_norm norm = {1.0f, 0.0f, 1.0f};
    for (uint32_t round = 0; round < rounds; round++) {
        const uint32_t wanted = round * lanes + (together > 1 ? ek_lane() : ek_local_id()),
                       pair = min_u32(wanted, head_dim / 2 - 1);
        const uint32_t a = pair < n_pairs ? pair * rules->step : 2 * pair,
                       b = a + (pair < n_pairs ? rules->apart : 1);
        ek_f32x2 x = {own[a], own[b]}, weights = {1.0f, 1.0f}, turn = {1.0f, 0.0f};
        if (scales)
            weights = is_query ? (ek_f32x2){q_weight[a], q_weight[b]} : (ek_f32x2){k_weight[a], k_weight[b]};
        if (pair < n_pairs)
            turn = target_is_cpu()
                       ? ((const ek_f32x2 *)frequencies)[ek_group_id(1) * n_pairs + pair]
                       : rotary_turn(rules, positions, frequencies, divisors, axes, ek_group_id(1), pair);
        if (normalises && round == 0) norm = row_norm_of(EK_RMS, own, head_dim, heads->epsilon, true);
        if (scales) x = (ek_f32x2){normalised(&norm, x[0]), normalised(&norm, x[1])} * weights;
        if (pair < n_pairs) x = rotary_turned(turn, x[0], x[1]);
        if (wanted != pair) continue;
        values[start + a] = x[0];
        values[start + b] = x[1];
    }
    ek_barrier();
    hadamard_in_place(values, together * head_dim, is_value ? v_hadamard : k_hadamard);
}

static inline void copy_head(uint32_t head_dim, const float *from, float *to) {
    for (uint32_t i = ek_local_id(); i < head_dim; i += ek_local_size())
        to[i] = from[i];
}

static inline ek_u32x2 head_row(const heads_layout *heads, const uint32_t *k_index, const uint32_t *v_index) {
    const uint32_t at = 2 * ek_group_id(1);
    return head_is_value(heads) ? (ek_u32x2){v_index[at], v_index[at + 1]}
                                : (ek_u32x2){k_index[at], k_index[at + 1]};
}

EK_KERNEL prepare_heads(EK_CONST const ek_format *k_format, EK_CONST const ek_format *v_format,
                        EK_CONST uint32_t head_dim, EK_CONST uint32_t together, float *qkv,
                        TRANSFORM_PARAMETERS, CACHE_PARAMETERS, heads_layout heads, rotary_rules rules,
                        EK_SPEC(0) uint32_t normalises, EK_SPEC(1) uint32_t k_hadamard,
                        EK_SPEC(1) uint32_t v_hadamard) {
    row_workgroup();
    const uint32_t length = together * head_dim;
    EK_SHARED float values[head_floats(k_format, v_format, length)];
    float *own = qkv + head_offset(length);
    follow_previous_launch();
    const ek_u32x2 row = head_row(&heads, k_index, v_index);
    transform_head(head_dim, together, own, TRANSFORM_ARGUMENTS, &heads, &rules, normalises, k_hadamard,
                   v_hadamard, values);
    ek_strict();
    if (head_is_query(&heads))
        copy_head(length, values, own);
    else if (head_is_value(&heads))
        store_head(v_format, length, &heads, row, heads.v_row_stride, values, v_params, v);
    else
        store_head(k_format, length, &heads, row, heads.k_row_stride, values, k_params, k);
}

/* On a CPU sines cost more than all the rest, so all heads share a table of them, in the place of
 * `frequencies`. */
EK_KERNEL tabulate_turns(const int32_t *positions, const float *frequencies, const float *divisors,
                         const uint32_t *axes, ek_f32x2 *turns, rotary_rules rules) {
    for (uint32_t pair = 0; pair < rules.n_pairs; pair++)
        turns[ek_group_id(0) * rules.n_pairs + pair] =
            rotary_turn(&rules, positions, frequencies, divisors, axes, ek_group_id(0), pair);
}

/* A target that binds only eight buffers takes these two launches, with the keys and values in scratch
 * between them. */
EK_KERNEL transform_heads(EK_CONST uint32_t head_dim, float *qkv, float *between, TRANSFORM_PARAMETERS,
                          heads_layout heads, rotary_rules rules, EK_SPEC(0) uint32_t normalises,
                          EK_SPEC(1) uint32_t k_hadamard, EK_SPEC(1) uint32_t v_hadamard) {
    row_workgroup();
    EK_SHARED float values[head_dim];
    const uint32_t at = head_offset(head_dim);
    transform_head(head_dim, 1, qkv + at, TRANSFORM_ARGUMENTS, &heads, &rules, normalises, k_hadamard,
                   v_hadamard, values);
    if (head_is_query(&heads))
        copy_head(head_dim, values, qkv + at);
    else
        copy_head(head_dim, values, between + at);
}

EK_KERNEL store_heads(EK_CONST const ek_format *k_format, EK_CONST const ek_format *v_format,
                      EK_CONST uint32_t head_dim, const float *between, CACHE_PARAMETERS,
                      heads_layout heads) {
    row_workgroup();
    ek_strict();
    EK_SHARED float values[head_floats(k_format, v_format, head_dim)];
    if (head_is_query(&heads)) return;
    copy_head(head_dim, between + head_offset(head_dim), values);
    ek_barrier();
    const ek_u32x2 row = head_row(&heads, k_index, v_index);
    if (head_is_value(&heads))
        store_head(v_format, head_dim, &heads, row, heads.v_row_stride, values, v_params, v);
    else
        store_head(k_format, head_dim, &heads, row, heads.k_row_stride, values, k_params, k);
}

/* Checks a cache, declares its buffers, and returns its stride. */
static inline uint32_t plan_head_rows(const char *name, const ek_format *format, uint32_t head_dim,
                                      const uint8_t *rows, const uint8_t *params, const uint32_t *index,
                                      ek_int n_tokens, ek_int n_kv_heads, ek_int n_rows, ek_int row_stride) {
    ek_require(format->encode || format->encode_stored,
               "{} has no encoder; give it .encode or .encode_stored", format->name);
    const uint32_t span = rows_encoding(format, EK_NATURAL).span;
    ek_require(head_dim % span == 0, "the head size is {}; for {} it must be a multiple of {}", head_dim,
               format->name, span);
    const ek_int row_bytes = n_kv_heads * (head_dim / format->values * format->bytes);
    row_stride = plan_stride(name, "row", ek_or_default(row_stride, row_bytes), format->alignment);
    ek_alignment(rows, format->alignment);
    ek_extent(rows, strided_extent(n_rows, row_stride, row_bytes));
    ek_extent(index, 8 * n_tokens);
    plan_params(format, params, 1, 0);
    return kernel_stride(n_rows, row_stride);
}

EK_OPERATOR attention_inputs(EK_CONST const ek_format *k_format, EK_CONST const ek_format *v_format,
                             EK_CONST uint32_t head_dim, float *qkv, const float *q_weight,
                             const float *k_weight, const int32_t *positions, const float *frequencies,
                             const float *divisors, const uint32_t *axes, uint8_t *k, const uint8_t *k_params,
                             const uint32_t *k_index, uint8_t *v, const uint8_t *v_params,
                             const uint32_t *v_index, ek_int n_tokens, ek_int n_heads, ek_int n_kv_heads,
                             ek_int n_rows, ek_int k_row_stride, ek_int v_row_stride, ek_int n_pairs,
                             ek_int interleaved, ek_int k_hadamard, ek_int v_hadamard, float scale,
                             float epsilon) {
    ek_require(head_dim >= 2 && head_dim <= 1024 && head_dim % 2 == 0,
               "the head size is {}; it must be even, and from 2 to 1024", head_dim);
    n_tokens = ek_or_default(n_tokens, 1);
    REQUIRE_AT_LEAST(n_tokens, 0);
    REQUIRE_AT_LEAST(n_heads, 0);
    REQUIRE_AT_LEAST(n_kv_heads, 1);
    REQUIRE_AT_LEAST(n_rows, 0);
    epsilon = ek_or_default(epsilon, 0.0f);
    ek_require(epsilon >= 0.0f, "epsilon must be a number, and not negative");
    ek_require(ek_given(q_weight) == ek_given(k_weight), "give both q_weight and k_weight, or neither");
    optional_extent(q_weight, 4 * head_dim);
    optional_extent(k_weight, 4 * head_dim);
    ek_extent(qkv, 4 * n_tokens * (n_heads + 2 * n_kv_heads) * head_dim);
    heads_layout heads = {(uint32_t)n_heads,
                          (uint32_t)n_kv_heads,
                          (uint32_t)n_rows,
                          plan_head_rows("k", k_format, head_dim, k, k_params, k_index, n_tokens, n_kv_heads,
                                         n_rows, k_row_stride),
                          plan_head_rows("v", v_format, head_dim, v, v_params, v_index, n_tokens, n_kv_heads,
                                         n_rows, v_row_stride),
                          epsilon};
    const rotary_rules rules =
        plan_rotary(positions, frequencies, divisors, axes, n_tokens, head_dim, n_pairs, interleaved, scale);
    const uint32_t k_size = plan_hadamard("k_hadamard", k_hadamard, head_dim),
                   v_size = plan_hadamard("v_hadamard", v_hadamard, head_dim);
    const ek_int all = n_heads + 2 * n_kv_heads;
    if (target_has_warps() && head_dim <= 256 && n_heads % MANY_HEADS == 0 && n_kv_heads % MANY_HEADS == 0 &&
        ek_tunable("together", all * n_tokens > 8 * ek_device(EK_COMPUTE_UNITS))) {
        heads.n_heads /= MANY_HEADS;
        heads.n_kv_heads /= MANY_HEADS;
        ek_grid(all / MANY_HEADS, n_tokens, 1);
        prepare_heads(k_format, v_format, head_dim, MANY_HEADS, qkv, TRANSFORM_ARGUMENTS, CACHE_ARGUMENTS,
                      heads, rules, ek_given(q_weight), k_size, v_size);
        return;
    }
    if (target_is_cpu()) {
        void *turns = ek_scratch(4 * n_tokens * head_dim);
        ek_grid(n_tokens, 1, 1);
        tabulate_turns(positions, frequencies, divisors, axes, turns, rules);
        frequencies = turns;
    }
    ek_grid(all, n_tokens, 1);
    if (ek_target(EK_SUBGROUPS) || target_is_cpu()) {
        prepare_heads(k_format, v_format, head_dim, 1, qkv, TRANSFORM_ARGUMENTS, CACHE_ARGUMENTS, heads,
                      rules, ek_given(q_weight), k_size, v_size);
        return;
    }
    float *between = ek_scratch(4 * n_tokens * all * head_dim);
    transform_heads(head_dim, qkv, between, TRANSFORM_ARGUMENTS, heads, rules, ek_given(q_weight), k_size,
                    v_size);
    ek_grid(all, n_tokens, 1);
    store_heads(k_format, v_format, head_dim, between, CACHE_ARGUMENTS, heads);
}

/* Fuses the way from a layer's input to the result of its attention, which is up to 21 nodes, into the
 * projections, `attention_inputs` and `attention`. What passes between them is in temporary
 * memory, so the graph's own reuse of memory cannot interfere. */
#include "integrations/ggml/backend/chain.h"

#include <string.h>

enum {
    ATTENTION_MOST_NODES = 24,
    HADAMARD_HINT = 1,
    MOST_HADAMARD = 1024,
    MOST_TOKENS = 65535 /* along an axis of a grid */
};
enum { Q, K, V, SIDES };

/* What happens to the queries, the keys or the values, in this order. */
typedef struct {
    projection projection;
    weighted_norm norm;
    const tensor *rope;
    float scale;
    int64_t hadamard;
} head_path;

typedef struct {
    const tensor *attention, *stores[SIDES]; /* the last two are SET_ROWS */
    head_path paths[SIDES];
    weighted_norm input;
    int64_t head_dim, tokens;
} attention_match;

/* The size of the transform, if this node is marked as a product by a Hadamard matrix; or else 1. */
static int64_t hadamard_size(const tensor *node) {
    if (!op_is(node, "MUL_MAT") || node->op_params[1] != HADAMARD_HINT) return 1;
    const int64_t size = node->src[0]->ne[0];
    return size == node->src[0]->ne[1] && size <= MOST_HADAMARD && (size & (size - 1)) == 0 ? size : 1;
}

static bool follow_heads(chain *c, const tensor *source, const attention_match *m, head_path *path) {
    const int64_t head_dim = m->head_dim;
    const int before = c->count;
    const tensor *node = chain_follow(c, source, "MUL_MAT");
    *path = (head_path){.scale = 1.0f, .hadamard = node ? hadamard_size(node) : 1};
    if (path->hadamard > 1)
        source = node->src[1];
    else
        c->count = before;
    if ((node = chain_follow(c, source, "SCALE"))) {
        if (op_float(node, 1) != 0) return false;
        path->scale = op_float(node, 0);
        source = node->src[0];
    }
    if ((path->rope = chain_follow(c, source, "ROPE"))) {
        if (path->rope->ne[0] != head_dim || path->rope->ne[2] != m->tokens || path->rope->ne[3] != 1 ||
            path->rope->op_params[15] != 0)
            return false;
        source = path->rope->src[0];
    }
    path->norm = chain_follow_norm(c, source);
    return head_dim % path->hadamard == 0 && (!path->norm.weight || path->norm.weight->ne[0] == head_dim) &&
           chain_follow_projection(c, path->norm.x, &path->projection) && !path->projection.indices &&
           path->projection.tokens == m->tokens;
}

/* Whether this is a row for each token, with all of the heads, for the cache that attention reads. */
static bool writes_tokens(const tensor *store, const tensor *cache, int64_t tokens) {
    const view values = view_of(store->src[0]), index = view_of(store->src[1]), rows = view_of(store);
    return store->view_src == cache->view_src && store->type == cache->type &&
           store->src[1]->type == TYPE_I64 && store->ne[0] == cache->ne[0] * cache->ne[2] &&
           view_count(&values) == store->ne[0] * tokens && view_is_dense(&index) && store->ne[2] == 1 &&
           store->ne[3] == 1 && view_has_dense_rows(&rows);
}

static bool sides_agree(const attention_match *m) {
    const head_path *q = &m->paths[Q], *k = &m->paths[K], *v = &m->paths[V];
    const bool same_rope = q->rope && k->rope && q->rope->src[1] == k->rope->src[1] &&
                           q->rope->src[2] == k->rope->src[2] &&
                           memcmp(q->rope->op_params, k->rope->op_params, sizeof q->rope->op_params) == 0;
    return same_rope && !v->rope && !q->norm.weight == !k->norm.weight &&
           q->norm.epsilon == k->norm.epsilon && !v->norm.weight && q->hadamard == k->hadamard &&
           k->scale == 1.0f && v->scale == 1.0f && q->projection.x == k->projection.x &&
           q->projection.x == v->projection.x && !q->projection.bias == !k->projection.bias &&
           !q->projection.bias == !v->projection.bias;
}

static view swap_middle_axes(view v) {
    view swapped = v;
    for (int axis = 1; axis <= 2; axis++) {
        swapped.ne[axis] = v.ne[3 - axis];
        swapped.nb[axis] = v.nb[3 - axis];
    }
    return swapped;
}

/* Attention's queries are [sequence][head][position]. Returns the node behind them, if that is dense, as
 * [sequence][position][head]; or null. */
static const tensor *follow_queries(chain *c, const tensor *q) {
    const view v = swap_middle_axes(view_of(q));
    if (!op_is(q, "PERMUTE") || !view_is_dense(&v) || !chain_take(c, q)) return NULL;
    return is_float_matrix(q->src[0], q->ne[0], view_count(&v) / q->ne[0]) ? q->src[0] : NULL;
}

static bool match_attention(chain *c, const tensor *const *nodes, int count, attention_match *m) {
    const tensor *q = m->attention->src[0];
    m->head_dim = q->ne[0];
    m->tokens = q->ne[1] * q->ne[3];
    const tensor *queries = follow_queries(c, q);
    if (!queries || m->head_dim % 2 || m->attention->src[2]->ne[0] != m->head_dim ||
        !chain_take(c, m->attention) || !follow_heads(c, queries, m, &m->paths[Q]))
        return false;
    for (int side = K; side <= V; side++) {
        for (int i = 0; i < count; i++)
            if (op_is(nodes[i], "SET_ROWS") && writes_tokens(nodes[i], m->attention->src[side], m->tokens))
                m->stores[side] = nodes[i];
        if (!m->stores[side] || !chain_take(c, m->stores[side]) ||
            !follow_heads(c, m->stores[side]->src[0], m, &m->paths[side]))
            return false;
    }
    const tensor *x = m->paths[Q].projection.x;
    m->input = op_is(nodes[0], "RMS_NORM") ? chain_follow_norm(c, x) : (weighted_norm){x, NULL, 0};
    return m->stores[K] != m->stores[V] && m->stores[K]->ne[1] == m->stores[V]->ne[1] && sides_agree(m);
}

/* Whether the second matrix goes on where the first ends, so that one product can do for both. */
static bool continues(const projection *first, const projection *second) {
    return !first->bias && !has_stand_in(first->matrix) && second->matrix->type == first->matrix->type &&
           second->matrix->buffer == first->matrix->buffer &&
           (uintptr_t)second->matrix->data == (uintptr_t)first->matrix->data + ggml_nbytes(first->matrix);
}

static bool submit_many_projections(lowering *l, const attention_match *m, const view *qkv) {
    const view columns = view_reshaped(*qkv, (int64_t[]){qkv->ne[0] * qkv->ne[1], m->tokens, 1, 1});
    int64_t first_row = 0;
    for (int side = Q; side < SIDES; side++) {
        linear_match product = {.parts = {m->paths[side].projection}, .norm = m->input};
        while (side < V && continues(&m->paths[side].projection, &m->paths[side + 1].projection))
            product.more_rows += m->paths[++side].projection.matrix->ne[1];
        const view y = view_slice(columns, 0, first_row, product.parts[0].matrix->ne[1] + product.more_rows);
        if (!submit_linear(l, &product, &y)) return false;
        first_row += y.ne[0];
    }
    return true;
}

static bool submit_projections(lowering *l, const attention_match *m, const view *qkv) {
    static const char *const formats[] = {"q_format", "k_format", "v_format"},
                             *const offsets[] = {"q_offset", "k_offset", "v_offset"},
                             *const rows[] = {"q_rows", "k_rows", "v_rows"},
                             *const biases[] = {"q_bias", "k_bias", "v_bias"};
    if (m->tokens > 1) return submit_many_projections(l, m, qkv);
    job j = {.operator_name = "linear_qkv"};
    projection parts[SIDES];
    for (int side = 0; side < SIDES; side++) {
        parts[side] = m->paths[side].projection;
        const view bias = view_of(parts[side].bias);
        if (!job_layer_format(l, &j, formats[side], &parts[side])) return false;
        job_int(&j, rows[side], parts[side].matrix->ne[1]);
        job_reads(&j, biases[side], &bias);
    }
    job_writes(&j, "y", qkv);
    return job_layer_inputs(l, &j, parts, offsets, SIDES, 0, &m->input) && job_submit(l, &j);
}

static bool job_cache(lowering *l, job *j, const attention_match *m, int side) {
    const view rows = view_of(m->stores[side]), index = view_of(m->stores[side]->src[1]),
               head = view_slice(rows, 0, 0, m->head_dim);
    format_traits traits;
    job_writes(j, side == K ? "k" : "v", &rows);
    job_reads(j, side == K ? "k_index" : "v_index", &index);
    job_stride(j, side == K ? "k_row_stride" : "v_row_stride", &rows, 1);
    job_int(j, side == K ? "k_hadamard" : "v_hadamard", m->paths[side].hadamard);
    return job_format(l, j, side == K ? "k_format" : "v_format", &head, NULL, &traits) && traits.has_encoder;
}

static bool submit_heads(lowering *l, const attention_match *m, const view *qkv) {
    const head_path *q = &m->paths[Q];
    const view positions = view_of(q->rope->src[1]), q_weight = view_of(q->norm.weight),
               k_weight = view_of(m->paths[K].norm.weight);
    job j = {.operator_name = "attention_inputs"};
    job_constant_int(&j, "head_dim", m->head_dim);
    job_writes(&j, "qkv", qkv);
    job_reads(&j, "q_weight", &q_weight);
    job_reads(&j, "k_weight", &k_weight);
    job_float(&j, "epsilon", q->norm.epsilon);
    job_int(&j, "n_tokens", m->tokens);
    job_int(&j, "n_heads", m->attention->src[0]->ne[2]);
    job_int(&j, "n_kv_heads", m->attention->src[1]->ne[2]);
    job_int(&j, "n_rows", m->stores[K]->ne[1]);
    return m->tokens <= MOST_TOKENS && job_cache(l, &j, m, K) && job_cache(l, &j, m, V) &&
           job_rope(l, &j, q->rope, &positions, m->head_dim) && job_submit(l, &j);
}

/* Takes in the node after attention, if that only transforms its result. Returns the size of the transform,
 * or 1. */
static int64_t follow_result(chain *c, const attention_match *m, const tensor *next) {
    const int before = c->count;
    const int64_t size = hadamard_size(next);
    /* Attention transforms slices of 128 values. */
    if (size > 1 && 128 % size == 0 && m->head_dim % size == 0 && !next->view_src && chain_take(c, next) &&
        chain_follow(c, next->src[1], "FLASH_ATTN_EXT") == m->attention)
        return size;
    c->count = before;
    return 1;
}

int fuse_attention(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    if (!op_is(nodes[0], "RMS_NORM") && !op_is(nodes[0], "MUL_MAT")) return 0;
    int at = 0;
    while (at < available && at < ATTENTION_MOST_NODES && !op_is(nodes[at], "FLASH_ATTN_EXT"))
        at++;
    if (at == available || at == ATTENTION_MOST_NODES) return 0;
    chain c = {.index = index};
    attention_match m = {.attention = nodes[at]};
    if (!match_attention(&c, nodes, at, &m)) return 0;
    const int64_t out_hadamard = at + 1 < available ? follow_result(&c, &m, nodes[at + 1]) : 1;
    const int end = at + (out_hadamard > 1 ? 2 : 1);

    /* A conversion of the mask may lie just before attention. It is no part of the chain, and runs in its
     * place. */
    const tensor *mask = m.attention->src[3], *own[ATTENTION_MOST_NODES + 1];
    const bool converts_mask = nodes[at - 1] == mask;
    int own_count = 0;
    for (int i = 0; i < end; i++)
        if (!converts_mask || i != at - 1) own[own_count++] = nodes[i];
    const tensor *const kept[] = {nodes[end - 1], m.stores[K], m.stores[V]};
    if (!chain_is_sound(&c, own, own_count, kept, LENGTH_OF(kept))) return 0;

    const size_t first_job = l->job_count;
    const tensor *q = m.attention->src[0];
    const view qkv = temporary(
        l, TYPE_F32, (int64_t[]){m.head_dim, q->ne[2] + 2 * m.attention->src[1]->ne[2], q->ne[1], q->ne[3]});
    const operation attention = {.node = m.attention,
                                 .y = view_reshaped(view_of(nodes[end - 1]), m.attention->ne),
                                 .src = {swap_middle_axes(view_slice(qkv, 1, 0, q->ne[2])),
                                         view_of(m.attention->src[1]), view_of(m.attention->src[2]),
                                         view_of(mask), view_of(m.attention->src[4])}};
    const bool fused = submit_projections(l, &m, &qkv) && submit_heads(l, &m, &qkv) &&
                       (!converts_mask || lower_node(l, mask)) &&
                       lower_rotated_attention(l, &attention, m.paths[Q].scale, out_hadamard) &&
                       chain_commit(&c, l, first_job, kept, LENGTH_OF(kept));
    return fused ? end : 0;
}

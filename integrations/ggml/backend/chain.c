/* Follows sources back through a graph, and checks that a chain may be fused. */
#include "integrations/ggml/backend/chain.h"

static bool is_among(const tensor *const *nodes, size_t count, const tensor *t) {
    for (size_t i = 0; i < count; i++)
        if (nodes[i] == t) return true;
    return false;
}

bool chain_take(chain *c, const tensor *node) {
    if (is_among(c->nodes, (size_t)c->count, node)) return true;
    if (c->count == CHAIN_MOST_NODES || !graph_has_node(c->index, node)) return false;
    c->nodes[c->count++] = node;
    return true;
}

static bool keeps_order(const tensor *t) {
    const view own = view_of(t), source = view_of(t->src[0]);
    return t->src[0] && t->data == t->src[0]->data && view_count(&own) == view_count(&source) &&
           view_is_dense(&own) && view_is_dense(&source);
}

const tensor *chain_follow(chain *c, const tensor *source, const char *name) {
    const int before = c->count;
    while (node_is_view(source) && keeps_order(source) && chain_take(c, source))
        source = source->src[0];
    /* A node that works in place also changes its source, which a fused job would not. */
    if (op_is(source, name) && node_computes(source) && !source->view_src && source->type == TYPE_F32 &&
        chain_take(c, source))
        return source;
    c->count = before;
    return NULL;
}

static int32_t uses_within(const chain *c, const tensor *t) {
    int32_t uses = 0;
    for (int i = 0; i < c->count; i++)
        for (int k = 0; k < TENSOR_SOURCES; k++)
            uses += c->nodes[i]->src[k] == t;
    return uses;
}

bool chain_is_sound(const chain *c, const tensor *const *first, int count, const tensor *const *kept,
                    size_t kept_count) {
    int computing = 0;
    for (int i = 0; i < c->count; i++) {
        const tensor *t = c->nodes[i];
        if (!node_is_view(t) && (!is_among(first, (size_t)count, t) || ++computing > count)) return false;
        if (is_among(kept, kept_count, t)) continue;
        if ((t->flags & TENSOR_IS_OUTPUT) || graph_use_count(c->index->graph, t) != uses_within(c, t))
            return false;
    }
    return computing == count;
}

bool chain_commit(const chain *c, const lowering *l, size_t first_job, const tensor *const *kept,
                  size_t kept_count) {
    /* A node can use one tensor in two roles, as in x + x. Then a job would read what the chain leaves
     * unwritten. */
    for (const job *j = l->jobs + first_job; j < l->jobs + l->job_count; j++) {
        for (const job_operand *o = j->operands; o < j->operands + j->operand_count; o++) {
            const tensor *t = o->place.tensor;
            if (!t || is_among(kept, kept_count, t)) continue;
            if (is_among(c->nodes, (size_t)c->count, t) || is_among(c->nodes, (size_t)c->count, t->view_src))
                return false;
        }
    }
    for (int i = 0; i < c->count; i++)
        if (!is_among(kept, kept_count, c->nodes[i]))
            c->index->elided[c->index->elided_count++] =
                (elided_tensor){c->nodes[i], uses_within(c, c->nodes[i])};
    return true;
}

bool is_float_matrix(const tensor *t, int64_t length, int64_t columns) {
    const view v = view_of(t);
    return t->type == TYPE_F32 && t->ne[0] == length && view_count(&v) == length * columns &&
           view_is_dense(&v);
}

bool is_float_vector(const tensor *t, int64_t length) {
    return is_float_matrix(t, length, 1);
}

weighted_norm chain_follow_norm(chain *c, const tensor *source) {
    const int before = c->count;
    const tensor *product = chain_follow(c, source, "MUL"),
                 *norm = product ? chain_follow(c, product->src[0], "RMS_NORM") : NULL;
    if (norm && product->ne[0] == norm->ne[0] && is_float_vector(product->src[1], norm->ne[0]) &&
        op_float(norm, 0) >= 0)
        return (weighted_norm){norm->src[0], product->src[1], op_float(norm, 0)};
    c->count = before;
    return (weighted_norm){source, NULL, 0};
}

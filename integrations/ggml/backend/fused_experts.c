/* Fuses what surrounds a mixture's experts: the router into `linear` and `choose_experts`, and the weighted
 * sum of their results into `mix_experts`. */
#include "integrations/ggml/backend/chain.h"

#include <math.h>

enum {
    ROUTER_MOST_NODES = 11,
    NORM_NODES = 2,
    GATE_NODES = 3,
    BIAS_NODES = 2,
    MOST_EXPERTS = 1024,
    MIX_MOST_NODES = CHAIN_MOST_NODES / 2
};

/* ---- The router */

typedef struct {
    projection logits;
    const char *gate;
    const tensor *bias, *indices; /* the latter is a view of the start of each sorted row */
    float least_sum, scale;       /* the former is negative where the weights are not normalised */
} router_match;

static bool is_plain_softmax(const tensor *node) {
    return !node->src[1] && !node->src[2] && op_float(node, 0) == 1.0f;
}

/* Follows a division by the rows' clamped sums. Returns what is divided, or null if the nodes do otherwise.
 */
static const tensor *follow_normalising(chain *c, const tensor *source, router_match *m) {
    const tensor *quotient = chain_follow(c, source, "DIV");
    if (!quotient) return source;
    /* CLAMP works in place, but on a node that the chain leaves out too. */
    const tensor *clamp = quotient->src[1];
    if (!op_is(clamp, "CLAMP") || !chain_take(c, clamp) || !(op_float(clamp, 0) >= 0) ||
        op_float(clamp, 1) != INFINITY)
        return NULL;
    const tensor *sum = chain_follow(c, clamp->src[0], "SUM_ROWS");
    m->least_sum = op_float(clamp, 0);
    return sum && sum->src[0] == quotient->src[0] ? sum->src[0] : NULL;
}

/* `scores` is the node behind the gathered values. It is also what is sorted, perhaps with a bias. */
static bool follow_order(chain *c, const tensor *scores, router_match *m) {
    const tensor *indices = m->indices, *sort = indices->src[0];
    if (!op_is(indices, "VIEW") || !op_is(sort, "ARGSORT") || !sort->op_params[0] ||
        indices->data != sort->data || indices->nb[1] != sort->nb[1] || indices->ne[1] != sort->ne[1] ||
        sort->ne[2] * sort->ne[3] != 1 || !chain_take(c, indices) || !chain_take(c, sort))
        return false;
    if (sort->src[0] == scores) return true;
    const tensor *sum = chain_follow(c, sort->src[0], "ADD");
    m->bias = sum ? sum->src[1] : NULL;
    return sum && sum->src[0] == scores && is_float_vector(m->bias, sort->ne[0]);
}

static bool follow_router(chain *c, const tensor *source, router_match *m) {
    const tensor *node = chain_follow(c, source, "SCALE");
    if (node && op_float(node, 1) != 0) return false;
    m->scale = node ? op_float(node, 0) : 1.0f;
    const tensor *weights = follow_normalising(c, node ? node->src[0] : source, m);
    const tensor *late = weights ? chain_follow(c, weights, "SOFT_MAX") : NULL,
                 *gather = weights ? chain_follow(c, late ? late->src[0] : weights, "GET_ROWS") : NULL;
    if (!gather || gather->ne[0] != 1 || !op_is(gather->src[0], "RESHAPE") || !chain_take(c, gather->src[0]))
        return false;
    m->indices = gather->src[1];
    const tensor *scores = gather->src[0]->src[0];
    const bool by_token = (!late && m->least_sum < 0) || weights->ne[0] == m->indices->ne[0];
    if (!by_token || gather->src[0]->ne[1] != scores->ne[0] || !follow_order(c, scores, m)) return false;
    if (late) {
        m->gate = "softmax_of_chosen";
        return is_plain_softmax(late) && !m->bias && m->least_sum < 0 &&
               chain_follow_projection(c, scores, &m->logits);
    }
    const bool sigmoid = op_is(scores, "UNARY") && scores->op_params[0] == UNARY_SIGMOID;
    m->gate = sigmoid ? "sigmoid_of_each" : "softmax_of_all";
    return chain_follow(c, scores, sigmoid ? "UNARY" : "SOFT_MAX") == scores &&
           (sigmoid || is_plain_softmax(scores)) && chain_follow_projection(c, scores->src[0], &m->logits);
}

static bool submit_router(lowering *l, const router_match *m, weighted_norm norm, const tensor *last) {
    const tensor *sort = m->indices->src[0];
    const view logits = temporary(l, TYPE_F32, sort->ne), bias = view_of(m->bias),
               indices = view_of(m->indices), weights = view_of(last);
    job j = {.operator_name = "choose_experts"};
    job_constant_text(&j, "gate", m->gate);
    job_reads(&j, "logits", &logits);
    job_reads(&j, "bias", &bias);
    job_writes(&j, "indices", &indices);
    job_writes(&j, "weights", &weights);
    job_int(&j, "n_experts", sort->ne[0]);
    job_int(&j, "n_tokens", sort->ne[1]);
    job_int(&j, "n_used", indices.ne[0]);
    job_int(&j, "index_stride", (int64_t)indices.nb[1]);
    job_float(&j, "scale", m->scale);
    if (m->least_sum >= 0) job_float(&j, "least_sum", m->least_sum);
    const linear_match product = {.parts = {m->logits}, .norm = norm};
    return sort->ne[0] <= MOST_EXPERTS && sort->ne[0] == m->logits.matrix->ne[1] && !m->logits.indices &&
           view_is_dense(&weights) && !views_overlap(&indices, &weights) &&
           submit_linear(l, &product, &logits) && job_submit(l, &j);
}

static bool try_router(lowering *l, graph_index *index, const tensor *const *nodes, int count) {
    chain c = {.index = index};
    router_match m = {.least_sum = -1};
    if (!follow_router(&c, nodes[count - 1], &m)) return false;
    const tensor *const kept[] = {nodes[count - 1], m.indices};
    const size_t first_job = l->job_count;
    return chain_is_sound(&c, nodes, count, kept, LENGTH_OF(kept)) &&
           submit_router(l, &m, (weighted_norm){m.logits.x, NULL, 0}, kept[0]) &&
           chain_commit(&c, l, first_job, kept, LENGTH_OF(kept));
}

/* Where only the router and the experts' gate use the norm before them, each applies it for itself. */
static bool try_router_and_gate(lowering *l, graph_index *index, const tensor *const *nodes, int count) {
    chain c = {.index = index};
    router_match m = {.least_sum = -1};
    linear_match gate = {0};
    const tensor *last = nodes[count - 1], *weights = nodes[count - 1 - GATE_NODES];
    if (op_is(nodes[count - 2], "ADD_ID")) weights = nodes[count - 1 - GATE_NODES - BIAS_NODES];
    if (!op_is(last, "GLU") || !follow_router(&c, weights, &m) || !chain_follow_gate(&c, last, &gate))
        return false;
    const weighted_norm norm = chain_follow_norm(&c, m.logits.x);
    gate.norm = chain_follow_norm(&c, gate.parts[0].x);
    const tensor *const kept[] = {weights, m.indices, last};
    const view x = view_of(norm.x), early[] = {view_of(weights), view_of(m.indices)}, y = view_of(last);
    const size_t first_job = l->job_count;
    return norm.weight && gate.norm.weight && view_is_dense(&y) && !views_overlap(&x, &early[0]) &&
           !views_overlap(&x, &early[1]) && chain_is_sound(&c, nodes, count, kept, LENGTH_OF(kept)) &&
           submit_router(l, &m, norm, weights) && submit_linear(l, &gate, &y) &&
           chain_commit(&c, l, first_job, kept, LENGTH_OF(kept));
}

int fuse_router(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    const int others = op_is(nodes[0], "RMS_NORM") ? NORM_NODES + GATE_NODES : 0;
    if (!others && !op_is(nodes[0], "MUL_MAT")) return 0;
    const size_t first_job = l->job_count;
    for (int count = ROUTER_MOST_NODES + others + BIAS_NODES; count > 1 + others; count--) {
        if (count <= available && (others ? try_router_and_gate : try_router)(l, index, nodes, count))
            return count;
        l->job_count = first_job;
    }
    return 0;
}

/* ---- The weighted sum: a MUL, an ADD for each further expert, and perhaps one for the residual */

/* Takes `t` in if it views each token's result of this expert. */
static bool take_results(chain *c, const tensor *t, const tensor *weighted, int64_t expert) {
    return op_is(t, "VIEW") && t->src[0] == weighted && t->ne[0] == weighted->ne[0] &&
           t->ne[1] == weighted->ne[2] && t->ne[2] * t->ne[3] == 1 && t->nb[1] == weighted->nb[2] &&
           (uintptr_t)t->data - (uintptr_t)weighted->data == (uintptr_t)expert * weighted->nb[1] &&
           chain_take(c, t);
}

static bool submit_mix(lowering *l, const tensor *weighted, const tensor *residual, const tensor *last) {
    const int64_t length = weighted->ne[0], used = weighted->ne[1], tokens = weighted->ne[2];
    const view x = view_of(weighted->src[0]), weights = view_of(weighted->src[1]), y = view_of(last);
    job j = {.operator_name = "mix_experts"};
    job_reads(&j, "x", &x);
    job_reads(&j, "weights", &weights);
    job_int(&j, "row_length", length);
    job_int(&j, "n_used", used);
    job_int(&j, "n_tokens", tokens);
    return is_float_matrix(x.tensor, length, used * tokens) &&
           is_float_matrix(weights.tensor, 1, used * tokens) && is_float_matrix(last, length, tokens) &&
           job_summed_output(&j, residual, &y) && job_submit(l, &j);
}

int fuse_mix(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    const tensor *weighted = nodes[0];
    const int64_t used = weighted->ne[1];
    chain c = {.index = index};
    if (used < 2 || used > available || used >= MIX_MOST_NODES ||
        chain_follow(&c, weighted, "MUL") != weighted)
        return 0;
    for (int i = 1; i < used; i++) {
        const tensor *sum = nodes[i];
        if (chain_follow(&c, sum, "ADD") != sum || !take_results(&c, sum->src[1], weighted, i) ||
            !(i == 1 ? take_results(&c, sum->src[0], weighted, 0) : sum->src[0] == nodes[i - 1]))
            return 0;
    }
    const size_t first_job = l->job_count;
    for (int count = (int)used + (used < available); count >= used; count--) {
        const tensor *last = nodes[count - 1], *mixed = nodes[used - 1];
        chain whole = c;
        const bool adds = count > used;
        if (adds && (!op_is(last, "ADD") || (last->src[0] != mixed && last->src[1] != mixed) ||
                     !chain_take(&whole, last)))
            continue;
        if (chain_is_sound(&whole, nodes, count, &last, 1) &&
            submit_mix(l, weighted, adds ? last->src[last->src[0] == mixed] : NULL, last) &&
            chain_commit(&whole, l, first_job, &last, 1))
            return count;
        l->job_count = first_job;
    }
    return 0;
}

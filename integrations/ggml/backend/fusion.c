/* Lowers a graph: at each node, the longest chain that can be fused, or else the node alone. */
#include "integrations/ggml/backend/chain.h"

#include <stdlib.h>

/* Whether `norm` can add this to the rows of y. */
static bool is_addend(const view *addend, const view *y) {
    for (int axis = 1; axis < TENSOR_AXES; axis++)
        if (addend->ne[axis] != 1 && addend->ne[axis] != y->ne[axis]) return false;
    return addend->type == TYPE_F32 && addend->ne[0] == y->ne[0] && view_has_dense_rows(addend);
}

/* A norm, a MUL by its weight, and perhaps an ADD, for any number of rows. */
static int fuse_norm(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    const tensor *norm = nodes[0];
    if (available < 2 || (!op_is(norm, "RMS_NORM") && !op_is(norm, "NORM")) || norm->view_src) return 0;
    const tensor *product = nodes[1];
    if (!op_is(product, "MUL") || product->src[0] != norm || product->view_src ||
        !is_float_vector(product->src[1], norm->ne[0]))
        return 0;
    for (int count = available > 2 ? 3 : 2; count >= 2; count--) {
        const tensor *last = nodes[count - 1];
        operation op = {
            .node = norm, .y = view_of(last), .src = {view_of(norm->src[0]), view_of(product->src[1])}};
        if (count == 3) op.src[2] = view_of(last->src[1]);
        /* Adding to its own result would take a copy. */
        if (count == 3 && (!op_is(last, "ADD") || last->src[0] != product || !is_addend(&op.src[2], &op.y) ||
                           views_overlap(&op.src[2], &op.y)))
            continue;
        const chain c = {index, {norm, product, last}, count};
        const size_t first_job = l->job_count;
        if (chain_is_sound(&c, nodes, count, &last, 1) && lower_as(l, ggml_op_name(norm->op), op) &&
            chain_commit(&c, l, first_job, &last, 1))
            return count;
        l->job_count = first_job;
    }
    return 0;
}

/* A UNARY, and a MUL by which it gates something. */
static int fuse_gating(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    if (available < 2 || !op_is(nodes[0], "UNARY") || nodes[0]->view_src || !op_is(nodes[1], "MUL")) return 0;
    const tensor *product = nodes[1];
    const operation op = {
        .node = nodes[0],
        .y = view_of(product),
        .src = {view_of(nodes[0]->src[0]), view_of(product->src[product->src[0] == nodes[0]])}};
    const chain c = {index, {nodes[0], product}, 2};
    const size_t first_job = l->job_count;
    const bool fused = (product->src[0] == nodes[0] || product->src[1] == nodes[0]) &&
                       nodes[0]->type == TYPE_F32 && views_have_one_shape(&op.y, &op.src[0]) &&
                       chain_is_sound(&c, nodes, 2, &product, 1) && lower_as(l, "UNARY", op) &&
                       chain_commit(&c, l, first_job, &product, 1);
    return fused ? 2 : 0;
}

/* A model picks its output rows from the last layer's. Where there is only one, no index need be read. */
static int fuse_only_row(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    (void)index, (void)available;
    if (!op_is(nodes[0], "GET_ROWS")) return 0;
    const view y = view_of(nodes[0]), rows = view_of(nodes[0]->src[0]);
    return rows.type == TYPE_F32 && view_count(&y) == y.ne[0] && views_have_one_shape(&y, &rows) &&
           copy_view(l, &y, &rows);
}

/* Returns the number of nodes that it has lowered, or 0 if it cannot lower the first. */
static int lower_next(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    static int (*const fusers[])(lowering *, graph_index *, const tensor *const *, int) = {
        fuse_attention, fuse_router, fuse_linear, fuse_mix, fuse_norm, fuse_gating, fuse_only_row};
    const size_t first_job = l->job_count;
    for (size_t i = 0; i < LENGTH_OF(fusers) && !l->cautious; i++) {
        l->temporary_used = 0;
        const int count = fusers[i](l, index, nodes, available);
        if (count > 0) return count;
        l->job_count = first_job;
    }
    l->temporary_used = 0;
    return lower_node(l, nodes[0]) ? 1 : 0;
}

bool lower_graph(lowering *l, graph_index *index) {
    const ggml_graph *graph = index->graph;
    const tensor **nodes = (const tensor **)calloc((size_t)graph->node_count + 1, sizeof(tensor *));
    l->out_of_memory = !nodes;
    int count = 0, done = 0;
    for (int i = 0; nodes && i < graph->node_count; i++)
        if (node_computes(graph->nodes[i])) nodes[count++] = graph->nodes[i];
    for (int lowered = 1; done < count && lowered > 0; done += lowered)
        lowered = lower_next(l, index, nodes + done, count - done);
    free((void *)nodes);
    if (done == count) l->error[0] = '\0';
    return done == count && !l->out_of_memory;
}

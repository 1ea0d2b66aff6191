/* Fuses a product of one column with its norm, bias, gate and residual, into `linear`. */
#include "integrations/ggml/backend/chain.h"

enum { LINEAR_MOST_NODES = 7, MATRIX_ALIGNMENT = 16 };

static bool follow_product(chain *c, const tensor *source, projection *p) {
    const tensor *product = chain_follow(c, source, "MUL_MAT");
    if (!product) return false;
    const view matrix = view_of(product->src[0]);
    p->matrix = product->src[0];
    p->x = product->src[1];
    return is_float_vector(p->x, matrix.ne[0]) && view_is_dense(&matrix) &&
           view_count(&matrix) == matrix.ne[0] * matrix.ne[1] && matrix.ne[0] > 0;
}

bool chain_follow_projection(chain *c, const tensor *source, projection *p) {
    const int before = c->count;
    const tensor *sum = chain_follow(c, source, "ADD");
    *p = (projection){.bias = sum ? sum->src[1] : NULL};
    if (follow_product(c, sum ? sum->src[0] : source, p) &&
        (!sum || is_float_vector(p->bias, p->matrix->ne[1])))
        return true;
    c->count = before;
    return false;
}

bool job_layer_format(lowering *l, job *j, const char *name, const projection *p) {
    const view matrix = view_of(p->matrix);
    format_traits traits;
    return job_format(l, j, name, &matrix, NULL, &traits) && !traits.has_params &&
           !decodes_to_stored(matrix.type);
}

/* Whether no node can write it. */
static bool is_weight(const tensor *t) {
    return op_is(t, "NONE") && t->buffer && t->buffer->usage == BUFFER_HOLDS_WEIGHTS;
}

bool job_layer_inputs(lowering *l, job *j, const projection *parts, const char *const *offset_names,
                      int count, const weighted_norm *norm) {
    const tensor *lowest = parts[0].matrix;
    for (int i = 1; i < count; i++)
        if ((uintptr_t)parts[i].matrix->data < (uintptr_t)lowest->data) lowest = parts[i].matrix;
    bool constant = !norm->weight || is_weight(norm->weight);
    uint64_t span = 0;
    for (int i = 0; i < count; i++) {
        const tensor *matrix = parts[i].matrix;
        const uint64_t offset = (uintptr_t)matrix->data - (uintptr_t)lowest->data;
        if (matrix->buffer != lowest->buffer || offset % MATRIX_ALIGNMENT) return false;
        if (offset + ggml_nbytes(matrix) > span) span = offset + ggml_nbytes(matrix);
        constant = constant && is_weight(matrix);
        job_int(j, offset_names[i], (int64_t)offset);
    }
    view matrices = view_of(lowest);
    matrices.type = TYPE_I8;
    matrices = view_reshaped(matrices, (int64_t[]){(int64_t)span, 1, 1, 1});
    const view x = view_of(norm->x), weight = view_of(norm->weight);
    job_reads(j, "matrices", &matrices);
    job_reads(j, "x", &x);
    job_reads(j, "weight", &weight);
    job_float(j, "epsilon", norm->epsilon);
    job_int(j, "row_length", lowest->ne[0]);
    job_int(j, "prefetch", constant);
    job_fast(j);
    return (uintptr_t)lowest->data % MATRIX_ALIGNMENT == 0 && span <= l->most_bytes &&
           is_float_vector(norm->x, lowest->ne[0]);
}

typedef struct {
    projection parts[2];    /* the second is `up` */
    const char *activation; /* null without a gate */
    const tensor *residual;
} linear_match;

static bool follow_gate(chain *c, const tensor *source, linear_match *m) {
    const tensor *glu = chain_follow(c, source, "GLU");
    if (!glu) return chain_follow_projection(c, source, &m->parts[0]);
    m->activation = gate_name(glu);
    if (!m->activation || !glu->src[1] || !chain_follow_projection(c, glu->src[0], &m->parts[0]) ||
        !chain_follow_projection(c, glu->src[1], &m->parts[1]))
        return false;
    const tensor *gate = m->parts[0].matrix, *up = m->parts[1].matrix;
    return m->parts[0].x == m->parts[1].x && !m->parts[1].bias && gate->type == up->type &&
           gate->ne[1] == up->ne[1];
}

static bool submit_linear(lowering *l, const linear_match *m, const weighted_norm *norm, const tensor *last) {
    static const char *const offsets[] = {"matrix_offset", "up_offset"};
    const int64_t rows = m->parts[0].matrix->ne[1];
    const view y = view_of(last), bias = view_of(m->parts[0].bias), residual = view_of(m->residual);
    if (!is_float_vector(last, rows) || (m->residual && !is_float_vector(m->residual, rows))) return false;
    job j = {.operator_name = "linear"};
    if (!job_layer_format(l, &j, "format", &m->parts[0]) ||
        !job_layer_inputs(l, &j, m->parts, offsets, m->activation ? 2 : 1, norm))
        return false;
    job_constant_text(&j, "activation", m->activation ? m->activation : "identity");
    job_reads(&j, "bias", &bias);
    if (views_coincide(&residual, &y))
        job_int(&j, "accumulate", 1);
    else
        job_reads(&j, "residual", &residual);
    job_writes(&j, "y", &y);
    job_int(&j, "n_rows", rows);
    return job_submit(l, &j);
}

/* Tries exactly these nodes, with a last ADD's source `side` as the product and its other one as the
 * residual. */
static bool try_linear(lowering *l, graph_index *index, const tensor *const *nodes, int count, int side) {
    const tensor *last = nodes[count - 1];
    const bool adds = op_is(last, "ADD");
    const size_t first_job = l->job_count;
    chain c = {.index = index};
    linear_match m = {.residual = adds ? last->src[1 - side] : NULL};
    if (adds ? !chain_take(&c, last) : side > 0) return false;
    if (!follow_gate(&c, adds ? last->src[side] : last, &m)) return false;
    const weighted_norm norm = op_is(nodes[0], "RMS_NORM") ? chain_follow_norm(&c, m.parts[0].x)
                                                           : (weighted_norm){m.parts[0].x, NULL, 0};
    if (chain_is_sound(&c, nodes, count, &last, 1) && submit_linear(l, &m, &norm, last) &&
        chain_commit(&c, l, first_job, &last, 1))
        return true;
    l->job_count = first_job;
    return false;
}

int fuse_linear(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    if (!op_is(nodes[0], "RMS_NORM") && !op_is(nodes[0], "MUL_MAT")) return 0;
    for (int count = available < LINEAR_MOST_NODES ? available : LINEAR_MOST_NODES; count > 0; count--)
        if (try_linear(l, index, nodes, count, 0) || try_linear(l, index, nodes, count, 1)) return count;
    return 0;
}

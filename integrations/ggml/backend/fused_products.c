/* Fuses a product with its norm, bias, gate and residual: into `linear` for one token, and `linear_mm` for
 * many. */
#include "integrations/ggml/backend/chain.h"

enum { LINEAR_MOST_NODES = 8, MATRIX_ALIGNMENT = 16 };

static int64_t column_count(const tensor *t) {
    return t->ne[1] * t->ne[2] * t->ne[3];
}

static bool follow_product(chain *c, const tensor *source, projection *p) {
    const tensor *product = chain_follow(c, source, "MUL_MAT");
    if (!product) product = chain_follow(c, source, "MUL_MAT_ID");
    if (!product) return false;
    const view matrix = view_of(product->src[0]), indices = view_of(product->src[2]);
    p->matrix = product->src[0];
    p->x = product->src[1];
    p->indices = product->src[2];
    p->tokens = p->indices ? indices.ne[1] : column_count(p->x);
    const bool simple = p->indices ? indices.type == TYPE_I32 && view_has_dense_rows(&indices) &&
                                         (p->x->ne[1] == 1 || p->x->ne[1] == indices.ne[0]) &&
                                         matrix.nb[2] % MATRIX_ALIGNMENT == 0
                                   : matrix.ne[2] == 1;
    return simple && is_float_matrix(p->x, matrix.ne[0], column_count(p->x)) && view_is_dense(&matrix) &&
           matrix.ne[3] == 1 && matrix.ne[0] > 0;
}

bool chain_follow_projection(chain *c, const tensor *source, projection *p) {
    const int before = c->count;
    const tensor *sum = chain_follow(c, source, "ADD");
    if (!sum) sum = chain_follow(c, source, "ADD_ID");
    *p = (projection){.bias = sum ? sum->src[1] : NULL};
    if (follow_product(c, sum ? sum->src[0] : source, p) &&
        (!sum || (sum->src[2] == p->indices && is_float_matrix(p->bias, p->matrix->ne[1], p->matrix->ne[2]))))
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
                      int count, int64_t more_rows, const weighted_norm *norm) {
    const tensor *lowest = parts[0].matrix;
    for (int i = 1; i < count; i++)
        if ((uintptr_t)parts[i].matrix->data < (uintptr_t)lowest->data) lowest = parts[i].matrix;
    bool constant = !norm->weight || is_weight(norm->weight);
    uint64_t span = more_rows ? (uint64_t)(lowest->ne[1] + more_rows) * lowest->nb[1] : 0;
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
    if (parts[0].tokens == 1) job_int(j, "prefetch", constant);
    job_fast(j);
    return (uintptr_t)lowest->data % MATRIX_ALIGNMENT == 0 && span <= l->most_bytes &&
           is_float_matrix(norm->x, lowest->ne[0], column_count(parts[0].x));
}

bool chain_follow_gate(chain *c, const tensor *source, linear_match *m) {
    const tensor *glu = chain_follow(c, source, "GLU");
    if (!glu) return chain_follow_projection(c, source, &m->parts[0]);
    m->gate = gate_formula(glu);
    if (!m->gate.function || !glu->src[1] || !chain_follow_projection(c, glu->src[0], &m->parts[0]) ||
        !chain_follow_projection(c, glu->src[1], &m->parts[1]))
        return false;
    const tensor *gate = m->parts[0].matrix, *up = m->parts[1].matrix;
    return m->parts[0].x == m->parts[1].x && m->parts[0].indices == m->parts[1].indices &&
           view_of(gate).type == view_of(up).type && gate->ne[1] == up->ne[1] && gate->ne[2] == up->ne[2];
}

bool job_summed_output(job *j, const tensor *residual, const view *y) {
    const view addend = view_of(residual);
    if (views_coincide(&addend, y))
        job_int(j, "accumulate", 1);
    else
        job_reads(j, "residual", &addend);
    job_writes(j, "y", y);
    return !residual || is_float_matrix(residual, y->ne[0], view_count(y) / y->ne[0]);
}

static void job_experts(job *j, const projection *p) {
    const view indices = view_of(p->indices);
    job_reads(j, "indices", &indices);
    job_stride(j, "index_stride", &indices, 1);
    job_int(j, "n_experts", p->matrix->ne[2]);
    job_int(j, "n_used", indices.ne[0]);
    job_int(j, "x_per_expert", p->x->ne[1] > 1);
}

bool submit_linear(lowering *l, const linear_match *m, const view *y) {
    static const char *const offsets[] = {"matrix_offset", "up_offset"};
    const projection *p = m->parts;
    const view bias = view_of(p->bias), up_bias = view_of(p[1].bias);
    if (p->tokens > 1 && (columns_are_few(l, p->tokens) ||
                          (p->indices && (!l->tensor_cores || p->matrix->ne[2] > MOST_ROUTED_MATRICES))))
        return false;
    job j = {.operator_name = p->tokens == 1 ? "linear" : "linear_mm"};
    if (!job_layer_format(l, &j, "format", p) ||
        !job_layer_inputs(l, &j, m->parts, offsets, m->gate.function ? 2 : 1, m->more_rows, &m->norm))
        return false;
    job_constant_text(&j, "activation", m->gate.function ? m->gate.function : "identity");
    job_reads(&j, "bias", &bias);
    job_reads(&j, "up_bias", &up_bias);
    job_float(&j, "alpha", m->gate.alpha);
    job_float(&j, "beta", m->gate.beta);
    job_int(&j, "n_rows", y->ne[0]);
    if (p->tokens > 1) job_int(&j, "n_columns", p->tokens);
    if (!view_is_dense(y)) job_stride(&j, "y_column_stride", y, 1);
    if (p->indices) job_experts(&j, p);
    return y->ne[0] == p->matrix->ne[1] + m->more_rows && view_span(y) <= l->most_bytes &&
           job_summed_output(&j, m->residual, y) && job_submit(l, &j);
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
    if (!chain_follow_gate(&c, adds ? last->src[side] : last, &m)) return false;
    const tensor *x = m.parts[0].x, *indices = m.parts[0].indices;
    m.norm = op_is(nodes[0], "RMS_NORM") ? chain_follow_norm(&c, x) : (weighted_norm){x, NULL, 0};
    const view y = view_of(last);
    if (is_float_matrix(last, y.ne[0], m.parts[0].tokens * (indices ? indices->ne[0] : 1)) &&
        chain_is_sound(&c, nodes, count, &last, 1) && submit_linear(l, &m, &y) &&
        chain_commit(&c, l, first_job, &last, 1))
        return true;
    l->job_count = first_job;
    return false;
}

int fuse_linear(lowering *l, graph_index *index, const tensor *const *nodes, int available) {
    if (!op_is(nodes[0], "RMS_NORM") && !op_is(nodes[0], "MUL_MAT") && !op_is(nodes[0], "MUL_MAT_ID"))
        return 0;
    for (int count = available < LINEAR_MOST_NODES ? available : LINEAR_MOST_NODES; count > 0; count--)
        if (try_linear(l, index, nodes, count, 0) || try_linear(l, index, nodes, count, 1)) return count;
    return 0;
}

/* Matrix products, batched and by expert. */
#include "lowering.h"

enum { FEW_COLUMNS = 8, MOST_PRODUCTS = 65535 /* the workgroups along a grid's last axis */ };

/* On the tensor cores a batch's columns go to scratch as binary16, padded to a multiple of this. */
enum { PANEL_COLUMNS = 16, MOST_NARROWED_BYTES = 64 << 20 };

bool columns_are_few(const lowering *l, int64_t columns) {
    return columns <= (l->tensor_cores && !l->cautious ? 1 : FEW_COLUMNS);
}

/* The operands of one product of this many columns, for mul_mv if there are `few`. */
static bool describe_product(lowering *l, job *j, view *matrix, view *x, const view *y, int64_t columns,
                             bool few) {
    if (!has_type(l, "the result", y, TYPE_F32) || !need_float_rows(l, x)) return false;
    if (!view_has_dense_rows(matrix) && element_name(matrix->type) && !need_float_rows(l, matrix))
        return false;
    *j = (job){.operator_name = few ? "mul_mv" : "mul_mm"};
    if (!job_format(l, j, "format", matrix, NULL, NULL)) return false;
    job_constant_text(j, "basis", decoded_basis(matrix->type));
    if (few)
        job_tile(j, "tile_columns", columns == 1 || l->cautious ? 1 : 4, columns);
    else
        job_fast(j);
    job_reads(j, "matrix", matrix);
    job_reads(j, "x", x);
    job_writes(j, "y", y);
    job_int(j, "row_length", matrix->ne[0]);
    job_int(j, "n_rows", matrix->ne[1]);
    job_int(j, "n_columns", columns);
    job_stride(j, "row_stride", matrix, 1);
    return true;
}

bool lower_product(lowering *l, const operation *op) {
    view matrix = op->src[0], x = op->src[1];
    const view *y = &op->y;
    const bool few = columns_are_few(l, y->ne[1]);
    const int64_t products = y->ne[2] * y->ne[3], narrowed = 2 * (y->ne[1] + PANEL_COLUMNS) * (x.ne[0] + 1);
    int64_t most = l->unbatched ? 1 : MOST_PRODUCTS;
    if (l->tensor_cores && !few && most * narrowed > MOST_NARROWED_BYTES)
        most = MOST_NARROWED_BYTES / narrowed + 1;
    if (products > most)
        return y->ne[3] > 1 ? lower_in_pieces(l, op, 'b', 1) : lower_in_pieces(l, op, 'p', most);
    job j;
    if (!describe_product(l, &j, &matrix, &x, y, y->ne[1], few)) return false;
    job_stride(&j, "x_column_stride", &x, 1);
    job_stride(&j, "y_column_stride", y, 1);
    if (products > 1) {
        job_int(&j, "n_planes", y->ne[2]);
        job_int(&j, "n_batch", y->ne[3]);
        job_int(&j, "plane_group", y->ne[2] / matrix.ne[2]);
        job_int(&j, "batch_group", y->ne[3] / matrix.ne[3]);
        job_stride(&j, "matrix_plane_stride", &matrix, 2);
        job_stride(&j, "matrix_batch_stride", &matrix, 3);
        job_stride(&j, "x_plane_stride", &x, 2);
        job_stride(&j, "x_batch_stride", &x, 3);
        job_stride(&j, "y_plane_stride", y, 2);
        job_stride(&j, "y_batch_stride", y, 3);
    }
    return job_submit(l, &j);
}

/* Each of a token's experts is a product of one column. On the tensor cores, mul_mm sorts those by expert. */
bool lower_expert_product(lowering *l, const operation *op) {
    view matrices = op->src[0], x = op->src[1];
    const view *y = &op->y, *indices = &op->src[2];
    if (y->ne[1] * y->ne[2] > MOST_PRODUCTS) return lower_in_pieces(l, op, 't', (y->ne[2] + 1) / 2);
    if (x.ne[1] != 1 && x.ne[1] != y->ne[1]) return lower_in_pieces(l, op, 'u', 1);
    if (!has_type(l, "the indices", indices, TYPE_I32)) return false;
    if (!view_has_dense_rows(indices)) return refuse(l, "the rows of the indices must be contiguous");
    job j;
    const int64_t first_matrix = matrices.origin[2];
    if (!describe_product(l, &j, &matrices, &x, y, 1,
                          !l->tensor_cores || l->cautious || y->ne[2] == 1 ||
                              matrices.ne[2] > MOST_ROUTED_MATRICES))
        return false;
    job_reads(&j, "indices", indices);
    job_stride(&j, "index_batch_stride", indices, 1);
    job_int(&j, "first_matrix", first_matrix);
    job_int(&j, "n_matrices", matrices.ne[2]);
    job_int(&j, "n_planes", y->ne[1]);
    job_int(&j, "n_batch", y->ne[2]);
    job_stride(&j, "matrix_plane_stride", &matrices, 2);
    job_stride(&j, "x_plane_stride", &x, 1);
    job_stride(&j, "x_batch_stride", &x, 2);
    job_stride(&j, "y_plane_stride", y, 1);
    job_stride(&j, "y_batch_stride", y, 2);
    return job_submit(l, &j);
}

/* A batch of products: [batch entry][plane], along axis 2 of the grid. Neighbours may share a matrix, as the
 * heads of grouped-query attention do, or a list of indices may pick each one's matrix, as it does for
 * experts. */
#ifndef EK_TILE_ROWS_BATCH_H
#define EK_TILE_ROWS_BATCH_H

#include "tile/plan.h"

typedef struct {
    uint32_t plane, batch;
} batch_axes;

typedef struct {
    uint32_t n_planes;
    batch_axes group;        /* the neighbours that share a matrix */
    batch_axes matrix, x, y; /* strides: the first in bytes, and the others in floats */
    uint32_t index_stride, first_matrix, n_matrices; /* the last is 0 without indices */
} product_batch;

/* Where this workgroup's operands start. */
typedef struct {
    bool exists; /* false where an index is outside the matrices */
    uint32_t matrix, x, y;
} batch_entry;

static inline batch_axes batch_place(const product_batch *batch, uint32_t index) {
    return (batch_axes){index % batch->n_planes, index / batch->n_planes};
}

/* The matrix that the indices pick, which may not exist. */
static inline uint32_t batch_index(const product_batch *batch, const int32_t *indices, batch_axes at) {
    return (uint32_t)indices[at.batch * batch->index_stride + at.plane] - batch->first_matrix;
}

static inline uint32_t batch_offset(batch_axes strides, batch_axes at) {
    return at.plane * strides.plane + at.batch * strides.batch;
}

static inline batch_entry batch_entry_at(const ek_format *format, const product_batch *batch,
                                         const int32_t *indices, uint32_t index) {
    batch_entry entry = {true, 0, 0, 0};
    if (index == 0 && batch->n_matrices == 0) return entry;
    const batch_axes at = batch_place(batch, index);
    batch_axes shared = {at.plane / batch->group.plane, at.batch / batch->group.batch};
    if (batch->n_matrices) {
        shared = (batch_axes){batch_index(batch, indices, at), 0};
        entry.exists = shared.plane < batch->n_matrices;
    }
    /* The mask changes nothing, but tells the compiler the alignment. */
    entry.matrix = entry.exists ? batch_offset(batch->matrix, shared) & ~(format->alignment - 1) : 0;
    entry.x = batch_offset(batch->x, at);
    entry.y = batch_offset(batch->y, at);
    return entry;
}

static inline batch_entry batch_entry_of(const ek_format *format, const product_batch *batch,
                                         const int32_t *indices) {
    return batch_entry_at(format, batch, indices, ek_group_id(2));
}

/* ---- In plans */

/* An operator's arguments for a batch. Each may be left out. */
typedef struct {
    ek_int n_planes, n_batch, plane_group, batch_group;
    ek_int matrix_plane_stride, matrix_batch_stride, x_plane_stride, x_batch_stride, y_plane_stride,
        y_batch_stride;
    ek_int index_batch_stride, first_matrix, n_matrices;
} batch_arguments;

#define BATCH_PARAMETERS                                                                                     \
    const int32_t *indices, ek_int n_planes, ek_int n_batch, ek_int plane_group, ek_int batch_group,         \
        ek_int matrix_plane_stride, ek_int matrix_batch_stride, ek_int x_plane_stride,                       \
        ek_int x_batch_stride, ek_int y_plane_stride, ek_int y_batch_stride, ek_int index_batch_stride,      \
        ek_int first_matrix, ek_int n_matrices
#define BATCH_ARGUMENTS                                                                                      \
    indices, (batch_arguments) {                                                                             \
        n_planes, n_batch, plane_group, batch_group, matrix_plane_stride, matrix_batch_stride,               \
            x_plane_stride, x_batch_stride, y_plane_stride, y_batch_stride, index_batch_stride,              \
            first_matrix, n_matrices                                                                         \
    }
/* What a plan passes for BATCH_PARAMETERS, to get one product. */
#define NO_BATCH NULL, NO_BATCH_INTEGERS
#define NO_BATCH_INTEGERS                                                                                    \
    EK_OMITTED, EK_OMITTED, EK_OMITTED, EK_OMITTED, EK_OMITTED, EK_OMITTED, EK_OMITTED, EK_OMITTED,          \
        EK_OMITTED, EK_OMITTED, EK_OMITTED, EK_OMITTED, EK_OMITTED

/* Declares a buffer of `planes` by `entries` items of `bytes` each. Returns its strides, divided by `unit`.
 */
static inline batch_axes plan_batched(const char *name, const void *buffer, uint32_t alignment, uint32_t unit,
                                      ek_int planes, ek_int entries, ek_int bytes, ek_int dense,
                                      ek_int plane_stride, ek_int batch_stride) {
    plane_stride = plan_stride(name, "plane", ek_or_default(plane_stride, dense), alignment);
    batch_stride = plan_stride(name, "batch", ek_or_default(batch_stride, planes * plane_stride), alignment);
    ek_extent(buffer, strided_extent(entries, batch_stride, strided_extent(planes, plane_stride, bytes)));
    return (batch_axes){kernel_stride(planes, plane_stride / unit),
                        kernel_stride(entries, batch_stride / unit)};
}

#endif

/* Shapes and addresses of views. */
#include "lowering.h"

#include <string.h>

view view_of(const tensor *t) {
    if (!t) return (view){0};
    view v = {.kind = VIEW_OF_TENSOR, .tensor = t, .type = t->type};
    for (int axis = 0; axis < TENSOR_AXES; axis++) {
        v.ne[axis] = t->ne[axis];
        v.nb[axis] = t->nb[axis];
    }
    return view_as_stored(v);
}

int64_t view_count(const view *v) {
    return v->ne[0] * v->ne[1] * v->ne[2] * v->ne[3];
}

/* Along axis 0, a stride steps over a block. */
static uint64_t view_steps(const view *v, int axis) {
    return (uint64_t)(axis == 0 ? v->ne[0] / type_values(v->type) : v->ne[axis]);
}

uint64_t view_span(const view *v) {
    if (view_count(v) == 0) return 0;
    uint64_t bytes = type_bytes(v->type);
    for (int axis = 0; axis < TENSOR_AXES; axis++)
        bytes += (view_steps(v, axis) - 1) * v->nb[axis];
    return bytes;
}

bool view_has_dense_rows(const view *v) {
    return view_steps(v, 0) <= 1 || v->nb[0] == type_bytes(v->type);
}

view view_reshaped(view v, const int64_t ne[TENSOR_AXES]) {
    memcpy(v.ne, ne, sizeof v.ne);
    v.nb[0] = type_bytes(v.type);
    for (int axis = 1; axis < TENSOR_AXES; axis++)
        v.nb[axis] = v.nb[axis - 1] * view_steps(&v, axis - 1);
    return v;
}

static bool views_step_alike(const view *a, const view *b) {
    for (int axis = 0; axis < TENSOR_AXES; axis++)
        if (view_steps(a, axis) > 1 && a->nb[axis] != b->nb[axis]) return false;
    return true;
}

bool view_is_dense(const view *v) {
    const view dense = view_reshaped(*v, v->ne);
    return views_step_alike(v, &dense);
}

view view_slice(view v, int axis, int64_t first, int64_t count) {
    v.offset += (uint64_t)(axis == 0 ? first / type_values(v.type) : first) * v.nb[axis];
    v.origin[axis] += first;
    v.ne[axis] = count;
    return v;
}

bool views_have_one_shape(const view *a, const view *b) {
    return memcmp(a->ne, b->ne, sizeof a->ne) == 0;
}

static bool views_share_addresses(const view *a, const view *b) {
    return a->kind == b->kind && (a->kind == VIEW_OF_TEMPORARY ||
                                  (a->kind == VIEW_OF_TENSOR && a->tensor->data && b->tensor->data));
}

static uint64_t view_address(const view *v) {
    return (v->kind == VIEW_OF_TENSOR ? (uintptr_t)v->tensor->data : 0) + v->offset;
}

bool views_coincide(const view *a, const view *b) {
    return views_share_addresses(a, b) && view_address(a) == view_address(b) && a->type == b->type &&
           views_have_one_shape(a, b) && views_step_alike(a, b);
}

bool views_overlap(const view *a, const view *b) {
    return views_share_addresses(a, b) && view_address(a) < view_address(b) + view_span(b) &&
           view_address(b) < view_address(a) + view_span(a);
}

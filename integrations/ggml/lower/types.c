/* Types: ggml's own, and those of formats that stand in for one. */
#include "lowering.h"

static const stand_ins *present;

void use_stand_ins(const stand_ins *all) {
    present = all;
}

static const stand_in *stand_in_of(int type) {
    static const stand_in unfit = {"a view that splits the blocks of its format", 1, 1};
    return type < TYPE_STAND_IN ? NULL
           : type == TYPE_UNFIT ? &unfit
                                : &present->formats[type - TYPE_STAND_IN];
}

const char *type_name(int type) {
    return stand_in_of(type) ? stand_in_of(type)->name : ggml_type_name(type);
}

int64_t type_values(int type) {
    return stand_in_of(type) ? stand_in_of(type)->values : ggml_blck_size(type);
}

size_t type_bytes(int type) {
    return stand_in_of(type) ? stand_in_of(type)->bytes : ggml_type_size(type);
}

bool type_has_blocks(int type) {
    return stand_in_of(type) || ggml_is_quantized(type);
}

bool convert_offset(int from, int to, uint64_t *bytes) {
    const uint64_t values = *bytes / type_bytes(from) * (uint64_t)type_values(from);
    const bool whole = *bytes % type_bytes(from) == 0 && values % (uint64_t)type_values(to) == 0;
    *bytes = values / (uint64_t)type_values(to) * type_bytes(to);
    return whole;
}

view view_as_stored(view v) {
    const tensor *t = v.tensor;
    const int type = present ? present->stored_type(t->view_src ? t->view_src : t) : t->type;
    if (type < TYPE_STAND_IN) return v;
    const uint64_t start = t->view_src ? t->view_offs : 0;
    v.offset = start;
    bool fits = (!t->view_src || t->view_src->type == t->type) && view_has_dense_rows(&v) &&
                v.ne[0] % type_values(type) == 0 && convert_offset(t->type, type, &v.offset);
    for (int axis = 1; axis < TENSOR_AXES; axis++)
        fits = (convert_offset(t->type, type, &v.nb[axis]) || v.ne[axis] == 1) && fits;
    v.offset -= start; /* it counts from the view's own address, so it wraps around */
    v.type = fits ? type : TYPE_UNFIT;
    v.nb[0] = type_bytes(v.type);
    return v;
}

/* The ops that `elementwise` computes: functions of one or two values, and copies. */
#include "lowering.h"

const char *element_name(int type) {
    return type == TYPE_F32 ? "f32" : type == TYPE_F16 ? "f16" : type == TYPE_BF16 ? "bf16" : NULL;
}

/* An absent input is one that the formula ignores. One that is the result itself is left out, and so read in
 * place. */
static bool submit_elements(lowering *l, element_formula formula, const view *y, view a, view b) {
    const int types[] = {a.kind == VIEW_ABSENT ? TYPE_F32 : a.type, b.kind == VIEW_ABSENT ? TYPE_F32 : b.type,
                         y->type};
    static const char *const names[] = {"a_type", "b_type", "y_type"};
    job j = {.operator_name = "elementwise"};
    job_constant_text(&j, "function", formula.function);
    job_constant_text(&j, "combine", formula.combine);
    for (size_t i = 0; i < LENGTH_OF(types); i++) {
        if (!element_name(types[i]))
            return refuse(l, "the type %s is not f32, f16 or bf16", type_name(types[i]));
        job_constant_text(&j, names[i], element_name(types[i]));
    }
    job_counts(&j, y);
    if (a.kind != VIEW_ABSENT && !views_coincide(&a, y)) {
        job_reads(&j, "a", &a);
        job_stride(&j, "a_value_stride", &a, 0);
        JOB_STRIDES(&j, "a", &a);
    }
    if (b.kind != VIEW_ABSENT && !views_coincide(&b, y)) {
        static const char *const counts[] = {"b_length", "b_rows", "b_planes", "b_batch"};
        job_reads(&j, "b", &b);
        job_stride(&j, "b_value_stride", &b, 0);
        JOB_STRIDES(&j, "b", &b);
        for (int axis = 0; axis < TENSOR_AXES; axis++)
            job_int(&j, counts[axis], b.ne[axis]);
    }
    job_writes(&j, "y", y);
    job_stride(&j, "y_value_stride", y, 0);
    JOB_STRIDES(&j, "y", y);
    job_float(&j, "alpha", formula.alpha);
    job_float(&j, "beta", formula.beta);
    return job_submit(l, &j);
}

/* ---- Functions */

bool lower_unary(lowering *l, const operation *op) {
    static const char *const kinds[] = {"abs",
                                        [UNARY_NEG] = "affine",
                                        [4] = "tanh",
                                        "elu",
                                        "relu",
                                        [UNARY_SIGMOID] = "sigmoid",
                                        "gelu_tanh",
                                        "gelu_quick",
                                        "silu",
                                        [13] = "exp",
                                        [15] = "softplus",
                                        "gelu",
                                        [18] = "floor",
                                        "ceil"};
    static const struct {
        const char *op, *function;
    } others[] = {{"SCALE", "affine"}, {"CLAMP", "clamp"}, {"FILL", "constant"}, {"SQR", "square"},
                  {"SQRT", "sqrt"},    {"LOG", "log"},     {"SIN", "sin"},       {"COS", "cos"}};
    const tensor *node = op->node;
    element_formula formula = {NULL, "first", op_float(node, 0), op_float(node, 1)};
    for (size_t i = 0; i < LENGTH_OF(others); i++)
        if (op_is(node, others[i].op)) formula.function = others[i].function;
    if (!formula.function) {
        const uint32_t kind = (uint32_t)node->op_params[0];
        if (kind >= LENGTH_OF(kinds) || !kinds[kind])
            return refuse(l, "there is no kernel for UNARY of kind %u", kind);
        formula = (element_formula){kinds[kind], "first", -1.0f, -0.0f};
    }
    if (op->src[1].kind != VIEW_ABSENT) formula.combine = "multiply";
    return submit_elements(l, formula, &op->y, op_is(node, "FILL") ? (view){0} : op->src[0], op->src[1]);
}

bool lower_binary(lowering *l, const operation *op) {
    const tensor *node = op->node;
    const char *combine = op_is(node, "SUB")   ? "subtract"
                          : op_is(node, "MUL") ? "multiply"
                          : op_is(node, "DIV") ? "divide"
                                               : "add";
    return submit_elements(l, (element_formula){"identity", combine, 0, 0}, &op->y, op->src[0], op->src[1]);
}

enum { GLU_LIMITED = 3 };

element_formula gate_formula(const tensor *glu) {
    /* By ggml_glu_op. */
    static const char *const kinds[] = {"relu", "gelu_tanh", "silu", [GLU_LIMITED] = "limited_swish",
                                        "gelu", "gelu_quick"};
    const uint32_t kind = (uint32_t)glu->op_params[0];
    if (kind == GLU_LIMITED)
        return (element_formula){kinds[kind], "limited_gate", op_float(glu, 2), op_float(glu, 3)};
    return (element_formula){kind < LENGTH_OF(kinds) ? kinds[kind] : NULL, "multiply", 0, 0};
}

bool lower_glu(lowering *l, const operation *op) {
    const tensor *node = op->node;
    const element_formula formula = gate_formula(node);
    if (!formula.function) return refuse(l, "there is no kernel for GLU of kind %d", node->op_params[0]);
    if (op->src[1].kind != VIEW_ABSENT) return submit_elements(l, formula, &op->y, op->src[0], op->src[1]);
    const int64_t length = op->y.ne[0], gate_at = node->op_params[1] ? length : 0;
    return submit_elements(l, formula, &op->y, view_slice(op->src[0], 0, gate_at, length),
                           view_slice(op->src[0], 0, length - gate_at, length));
}

/* ---- Copies */

/* Kernels copy bits, so a copy within one type treats it as the float of its size. */
static void treat_as_floats(view *to, view *from) {
    const size_t bytes = type_bytes(to->type);
    if (to->type != from->type || bytes % 2 != 0) return;
    const bool blocks = type_has_blocks(to->type) || bytes > 4;
    if (blocks && !(view_has_dense_rows(to) && view_has_dense_rows(from))) return;
    view *both[] = {to, from};
    for (size_t i = 0; i < LENGTH_OF(both); i++) {
        if (blocks) {
            both[i]->ne[0] = both[i]->ne[0] / type_values(both[i]->type) * (int64_t)bytes / 2;
            both[i]->nb[0] = 2;
        }
        both[i]->type = bytes == 4 && !blocks ? TYPE_F32 : TYPE_F16;
    }
}

bool lower_repeat(lowering *l, const operation *op) {
    view to = op->y, from = op->src[0];
    treat_as_floats(&to, &from);
    return submit_elements(l, (element_formula){"identity", "second", 0, 0}, &to, (view){0}, from);
}

bool lower_same_shape_copy(lowering *l, const operation *op) {
    const view to = op->y, from = op->src[0];
    if (views_coincide(&to, &from)) return true;
    if (element_name(to.type) && element_name(from.type))
        return submit_elements(l, (element_formula){"identity", "first", 0, 0}, &to, from, (view){0});
    /* Decoding and encoding again would change the values. */
    if (to.type == from.type)
        return refuse(l, "there is no kernel that copies %s with these strides", type_name(to.type));
    /* Rows with no indices are taken in order. */
    const operation rows = {.node = op->node, .y = to, .src = {from}};
    if (element_name(from.type)) return lower_as(l, "SET_ROWS", rows);
    if (to.type == TYPE_F32 && view_has_dense_rows(&to)) return lower_as(l, "GET_ROWS", rows);
    const view between = temporary(l, TYPE_F32, to.ne);
    return copy_view(l, &between, &from) && copy_view(l, &to, &between);
}

static bool can_take_shape(const view *v, const view *other) {
    return view_is_dense(v) && other->ne[0] % type_values(v->type) == 0;
}

bool copy_view(lowering *l, const view *to, const view *from) {
    operation op = {.y = *to, .src = {*from}};
    treat_as_floats(&op.y, &op.src[0]);
    if (op.y.type != to->type) return copy_view(l, &op.y, &op.src[0]);
    if (to->type == from->type && type_has_blocks(to->type)) return lower_as(l, "copy", op);
    if (views_have_one_shape(to, from)) return lower_as(l, "copy", op);
    if (can_take_shape(to, from)) {
        op.y = view_reshaped(*to, from->ne);
    } else if (can_take_shape(from, to)) {
        op.src[0] = view_reshaped(*from, to->ne);
    } else {
        const view between = temporary(l, type_has_blocks(from->type) ? TYPE_F32 : from->type, from->ne);
        return copy_view(l, &between, from) && copy_view(l, to, &between);
    }
    return lower_as(l, "copy", op);
}

bool lower_copy(lowering *l, const operation *op) {
    return copy_view(l, &op->y, &op->src[0]);
}

bool lower_concat(lowering *l, const operation *op) {
    const int axis = op->node->op_params[0];
    const int64_t first = op->src[0].ne[axis];
    const view head = view_slice(op->y, axis, 0, first),
               tail = view_slice(op->y, axis, first, op->src[1].ne[axis]);
    if (views_overlap(&op->y, &op->src[1]))
        return refuse(l, "the second source of CONCAT shares memory with its result");
    return copy_view(l, &head, &op->src[0]) && copy_view(l, &tail, &op->src[1]);
}

static bool replace_with_floats(lowering *l, view *v) {
    if (!element_name(v->type)) return has_type(l, "a source", v, TYPE_F32);
    const view from = *v;
    *v = temporary(l, TYPE_F32, from.ne);
    return copy_view(l, v, &from);
}

bool need_float_rows(lowering *l, view *v) {
    return v->kind == VIEW_ABSENT || (v->type == TYPE_F32 && view_has_dense_rows(v)) ||
           replace_with_floats(l, v);
}

bool need_dense_floats(lowering *l, view *v) {
    return v->kind == VIEW_ABSENT || (v->type == TYPE_F32 && view_is_dense(v)) || replace_with_floats(l, v);
}

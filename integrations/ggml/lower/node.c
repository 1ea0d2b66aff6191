/* The table from ggml's ops to their lowerings, and the splitting of nodes that are too large for one job. */
#include "lowering.h"

#include <ctype.h>
#include <string.h>

/* `axes` has four letters for the result, and then for each source. Axes with the same letter run together,
 * and a node may be split along them; '-' marks one along which it may not. A shorter axis repeats as a
 * whole, or with a capital letter index by index: ggml broadcasts both ways. A rule without axes splits for
 * itself. */
typedef struct op_rule {
    const char *name;
    bool (*lower)(lowering *l, const operation *op);
    const char *axes;
} op_rule;

static const op_rule rules[] = {
    {"MUL_MAT", lower_product, "mnpb -mPB -npb"},
    {"MUL_MAT_ID", lower_expert_product, "mut- -me- -ut- ut--"},
    {"FLASH_ATTN_EXT", lower_attention, "--pb -p-b ---B ---B -p-b ----"},
    {"GET_ROWS", lower_get_rows, "-ipb -rpb ipb-"},
    {"SET_ROWS", lower_set_rows, "-rpb -ipb ipb-"},
    {"ADD", lower_binary, "vrpb vrpb vrpb"},
    {"SUB", lower_binary, "vrpb vrpb vrpb"},
    {"MUL", lower_binary, "vrpb vrpb vrpb"},
    {"DIV", lower_binary, "vrpb vrpb vrpb"},
    {"ADD_ID", lower_add_rows, "-ut- -ut- ---- ut--"},
    {"UNARY", lower_unary, "vrpb vrpb vrpb"},
    {"SCALE", lower_unary, "vrpb vrpb"},
    {"CLAMP", lower_unary, "vrpb vrpb"},
    {"FILL", lower_unary, "vrpb vrpb"},
    {"SQR", lower_unary, "vrpb vrpb"},
    {"SQRT", lower_unary, "vrpb vrpb"},
    {"LOG", lower_unary, "vrpb vrpb"},
    {"SIN", lower_unary, "vrpb vrpb"},
    {"COS", lower_unary, "vrpb vrpb"},
    {"GLU", lower_glu, "-rpb -rpb -rpb"},
    {"REPEAT", lower_repeat, "vrpb vrpb"},
    {"CPY", lower_copy, NULL},
    {"DUP", lower_copy, NULL},
    {"CONT", lower_copy, NULL},
    {"CONCAT", lower_concat, NULL},
    {"copy", lower_same_shape_copy, "vrpb vrpb"},
    {"RMS_NORM", lower_norm, "-rpb -rpb ---- -rpb"},
    {"NORM", lower_norm, "-rpb -rpb ---- -rpb"},
    {"L2_NORM", lower_norm, "-rpb -rpb"},
    {"SOFT_MAX", lower_softmax, "-rpb -rpb -rpb p---"},
    {"ROPE", lower_rope, "-hpb -hpb ---- ----"},
    {"SUM_ROWS", lower_sum_rows, "-rpb -rpb"},
    {"ARGSORT", lower_sort, "-rpb -rpb"},
    {"TOP_K", lower_sort, "-rpb -rpb"},
    {"SSM_CONV", lower_convolution, "--b- --b- ----"},
    {"GATED_DELTA_NET", lower_delta_rule, NULL},
    /* The elizaOS fork's. */
    {"ATTN_SCORE_QJL", lower_score, "---b ---b ---b"},
    {"ATTN_SCORE_TBQ", lower_score, "---b ---b ---b"},
    {"ATTN_SCORE_POLAR", lower_score, "---b ---b ---b"},
    {"FUSED_ATTN_QJL_TBQ", lower_fused_attention, "---b ---b ---b ---b"},
    {"ISTFT", lower_istft, NULL},
};

bool op_is(const tensor *node, const char *name) {
    return strcmp(ggml_op_name(node->op), name) == 0;
}

float op_float(const tensor *node, int index) {
    float value = 0;
    memcpy(&value, &node->op_params[index], sizeof value);
    return value;
}

bool node_is_view(const tensor *node) {
    return op_is(node, "NONE") || op_is(node, "VIEW") || op_is(node, "RESHAPE") || op_is(node, "PERMUTE") ||
           op_is(node, "TRANSPOSE");
}

bool has_type(lowering *l, const char *what, const view *v, int type) {
    return v->type == type ||
           refuse(l, "the type of %s is %s; it must be %s", what, type_name(v->type), type_name(type));
}

/* ---- Splitting. An operation's views are numbered from its result, 0. */

static view *nth_view(operation *op, int n) {
    return n == 0 ? &op->y : &op->src[n - 1];
}

static char axis_letter(const operation *op, int n, int axis) {
    const size_t at = (size_t)n * (TENSOR_AXES + 1) + (size_t)axis;
    const bool present = n == 0 || op->src[n - 1].kind != VIEW_ABSENT;
    return (char)(present && op->rule->axes && at < strlen(op->rule->axes) ? op->rule->axes[at] : '-');
}

/* The view's axis with this letter, or -1. */
static int find_axis(const operation *op, int n, char letter) {
    for (int axis = 0; axis < TENSOR_AXES; axis++)
        if (tolower(axis_letter(op, n, axis)) == letter) return axis;
    return -1;
}

static bool lower_operation(lowering *l, operation op) {
    for (int n = 0; n <= OPERATION_SOURCES && op.rule->axes; n++) {
        const view *v = nth_view(&op, n);
        if (v->kind == VIEW_ABSENT || view_span(v) <= l->most_bytes) continue;
        int widest = -1;
        for (int axis = 0; axis < TENSOR_AXES; axis++)
            if (axis_letter(&op, n, axis) != '-' && v->ne[axis] > (axis ? 1 : type_values(v->type)) &&
                (widest < 0 || v->nb[axis] > v->nb[widest]))
                widest = axis;
        if (widest < 0) break;
        const int64_t unit = widest ? 1 : 256; /* whole blocks of any type */
        return lower_in_pieces(l, &op, (char)tolower(axis_letter(&op, n, widest)),
                               (v->ne[widest] / 2 + unit - 1) / unit * unit);
    }
    return view_count(&op.y) == 0 || op.rule->lower(l, &op);
}

bool lower_in_pieces(lowering *l, const operation *op, char letter, int64_t most) {
    operation whole = *op;
    int axes[OPERATION_SOURCES + 1];
    int64_t count = 0;
    for (int n = 0; n <= OPERATION_SOURCES; n++) {
        axes[n] = find_axis(op, n, letter);
        if (axes[n] >= 0 && count == 0) count = nth_view(&whole, n)->ne[axes[n]];
    }
    /* Where an axis repeats, only single indices are a simple slice of it. */
    for (int n = 0; n <= OPERATION_SOURCES; n++)
        if (axes[n] >= 0 && nth_view(&whole, n)->ne[axes[n]] > 1 && nth_view(&whole, n)->ne[axes[n]] < count)
            most = 1;
    if (most >= count)
        return refuse(l, "%s is too large for the device, and cannot be split", op->rule->name);
    const uint64_t temporary_before = l->temporary_used;
    for (int64_t first = 0; first < count; first += most) {
        operation piece = whole;
        for (int n = 0; n <= OPERATION_SOURCES; n++) {
            view *v = nth_view(&piece, n);
            if (axes[n] < 0) continue;
            const int64_t own = v->ne[axes[n]];
            if (own >= count)
                *v = view_slice(*v, axes[n], first, count - first < most ? count - first : most);
            else
                *v =
                    view_slice(*v, axes[n],
                               isupper(axis_letter(op, n, axes[n])) ? first / (count / own) : first % own, 1);
        }
        l->temporary_used = temporary_before;
        if (!lower_operation(l, piece)) return false;
    }
    return true;
}

bool lower_as(lowering *l, const char *name, operation op) {
    for (op.rule = rules; op.rule < rules + LENGTH_OF(rules); op.rule++)
        if (strcmp(op.rule->name, name) == 0) return lower_operation(l, op);
    return refuse(l, "there is no kernel for %s", name);
}

bool lower_node(lowering *l, const tensor *node) {
    operation op = {.node = node, .y = view_of(node)};
    for (int i = 0; i < OPERATION_SOURCES; i++)
        op.src[i] = view_of(node->src[i]);
    return lower_as(l, ggml_op_name(node->op), op);
}

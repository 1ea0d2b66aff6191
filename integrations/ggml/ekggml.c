/* A node is first described as a job: the instance that it needs, and its arguments. The job is then put to
 * the runtime, whose plans decide the rest.
 *
 * The elizaOS fork's operators and types are known by their names. So this file compiles against any ggml,
 * and takes no number for what it means in another one. */
#include "ekggml.h"

#include "ggml-backend.h"
#include "ggml.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPERANDS = 6, MAX_SCALARS = 24, MAX_CONSTANTS = 4, MAX_FORMATS = 2, SCRATCH_SIZES = 33 };

typedef struct ggml_tensor tensor;

typedef struct {
    ekrt_call *call;
    ekrt_buffer *buffers[MAX_OPERANDS];
} piece_call;

struct ekggml {
    ekrt_device *device;
    const ekrt_bundle *bundle;
    /* Entry i has 2^i bytes. An outgrown one stays, because a launch or a CUDA graph may still use it. */
    ekrt_buffer *scratch[SCRATCH_SIZES];
    piece_call
        latest; /* lasts until the next, because a CPU bundle's code is loaded only while it has a call */
    char error[1024];
};

GGML_ATTRIBUTE_FORMAT(2, 3) static bool refuse(ekggml *adapter, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(adapter->error, sizeof adapter->error, format, arguments);
    va_end(arguments);
    return false;
}

/* Takes over the runtime's message if it has failed. */
static ekrt_status checked(ekggml *adapter, ekrt_status status) {
    if (status != EKRT_OK) refuse(adapter, "%s", ekrt_error());
    return status;
}

/* ---- Jobs */

/* A tensor as a buffer argument. Piece (i, j) of the job starts at index i / repeats[0] of its axis
 * `first_axis` and j / repeats[1] of the next, each modulo the axis's length: ggml broadcasts both ways. */
typedef struct {
    const char *name;
    const tensor *tensor;
    int first_axis;
    int64_t repeats[2];
} operand;

typedef struct {
    const char *constant;
    enum ggml_type type;
    const char *name; /* of a format that reads the type's bytes in another way; or null */
} wanted_format;

typedef struct {
    const char *name;
    char value[24];
} wanted_constant;

typedef struct {
    ekggml *adapter;
    const char *operator_name;
    wanted_format formats[MAX_FORMATS];
    wanted_constant constants[MAX_CONSTANTS];
    const char *tile;  /* the constant that says how many rows share one decode; or null */
    int64_t tile_need; /* how many could */
    operand operands[MAX_OPERANDS];
    ekrt_argument scalars[MAX_SCALARS];
    int format_count, constant_count, operand_count, scalar_count;
    int64_t pieces[2]; /* calls along the two outer axes, where the operator has no stride for them */
} job;

static void want_format(job *j, const char *constant, const tensor *t, const char *name) {
    j->formats[j->format_count++] = (wanted_format){constant, t->type, name};
}

static wanted_constant *want_constant(job *j, const char *name) {
    j->constants[j->constant_count].name = name;
    return &j->constants[j->constant_count++];
}

static void want_size(job *j, const char *name, int64_t size) {
    wanted_constant *constant = want_constant(j, name);
    snprintf(constant->value, sizeof constant->value, "%" PRId64, size);
}

static void want_basis(job *j, const char *name, bool stored) {
    wanted_constant *constant = want_constant(j, name);
    snprintf(constant->value, sizeof constant->value, "%s", stored ? "stored" : "natural");
}

static void add_int(job *j, const char *name, int64_t value) {
    j->scalars[j->scalar_count++] = ekrt_int(name, value);
}

static void add_float(job *j, const char *name, float value) {
    j->scalars[j->scalar_count++] = ekrt_float(name, value);
}

static void add_stride(job *j, const char *name, const tensor *t, int axis) {
    add_int(j, name, (int64_t)t->nb[axis]);
}

/* Adds the batch stride of a tensor that a whole batch may share. */
static void add_shared_stride(job *j, const char *name, const tensor *t, int axis) {
    add_int(j, name, t->ne[axis] == 1 ? 0 : (int64_t)t->nb[axis]);
}

static operand *add_operand(job *j, const char *name, const tensor *t) {
    j->operands[j->operand_count] = (operand){name, t, 2, {1, 1}};
    return &j->operands[j->operand_count++];
}

static bool has_type(job *j, const char *what, const tensor *t, enum ggml_type type) {
    return t->type == type || refuse(j->adapter, "the type of %s is %s; it must be %s", what,
                                     ggml_type_name(t->type), ggml_type_name(type));
}

static bool has_length(job *j, const char *what, const tensor *t, int axis, int64_t length) {
    return t->ne[axis] == length ||
           refuse(j->adapter, "axis %d of %s has the length %" PRId64 "; it must be %" PRId64, axis, what,
                  t->ne[axis], length);
}

static bool is_dense(job *j, const char *what, const tensor *t) {
    return has_type(j, what, t, GGML_TYPE_F32) &&
           (ggml_is_contiguous(t) || refuse(j->adapter, "%s must be contiguous", what));
}

static bool type_is(const tensor *t, const char *name) {
    return strcmp(ggml_type_name(t->type), name) == 0;
}

/* The fork's to_float leaves this type's values rotated, and so do its operators. */
static bool decodes_to_stored(const tensor *t) {
    return type_is(t, "tbq3_tcq");
}

static float float_parameter(const tensor *node, int index) {
    float value = 0;
    memcpy(&value, &node->op_params[index], sizeof value);
    return value;
}

/* ---- Operators over a cache */

/* What score and attention share. The query's heads are along `head_axis`, and its positions along the other
 * of the axes 1 and 2. */
static bool describe_keys(job *j, const tensor *node, int head_axis, bool stored) {
    const tensor *q = node->src[0], *k = node->src[1];
    const int position_axis = 3 - head_axis;
    if (!has_type(j, "q", q, GGML_TYPE_F32) || !has_length(j, "k", k, 3, q->ne[3]) ||
        !is_dense(j, "the result", node))
        return false;
    want_size(j, "head_dim", k->ne[0]);
    want_basis(j, "q_basis", stored);
    j->tile = "tile_rows";
    j->tile_need = k->ne[2] ? q->ne[head_axis] / k->ne[2] * q->ne[position_axis] : 0;
    add_operand(j, "q", q);
    add_stride(j, "q_head_stride", q, head_axis);
    add_stride(j, "q_position_stride", q, position_axis);
    add_stride(j, "q_batch_stride", q, 3);
    add_operand(j, "k", k);
    add_stride(j, "k_row_stride", k, 1);
    add_stride(j, "k_head_stride", k, 2);
    add_stride(j, "k_batch_stride", k, 3);
    add_int(j, "n_heads", q->ne[head_axis]);
    add_int(j, "n_positions", q->ne[position_axis]);
    add_int(j, "n_kv_heads", k->ne[2]);
    add_int(j, "n_tokens", k->ne[1]);
    add_int(j, "n_batch", q->ne[3] / j->pieces[1]);
    return true;
}

static bool describe_attention(job *j, const tensor *node, int head_axis, bool stored) {
    const tensor *k = node->src[1], *v = node->src[2];
    j->operator_name = "attention";
    for (int axis = 1; axis < GGML_MAX_DIMS; axis++)
        if (!has_length(j, "v", v, axis, k->ne[axis])) return false;
    if (!describe_keys(j, node, head_axis, stored)) return false;
    want_format(j, "k_format", k, NULL);
    want_format(j, "v_format", v, NULL);
    want_size(j, "v_head_dim", v->ne[0]);
    want_basis(j, "out_basis", decodes_to_stored(v));
    add_operand(j, "v", v);
    add_stride(j, "v_row_stride", v, 1);
    add_stride(j, "v_head_stride", v, 2);
    add_stride(j, "v_batch_stride", v, 3);
    add_operand(j, "out", node);
    return true;
}

static bool describe_mask(job *j, const tensor *mask, const tensor *q) {
    if (!has_type(j, "the mask", mask, GGML_TYPE_F16)) return false;
    if (mask->ne[2] != 1) return refuse(j->adapter, "the mask must be the same for every head");
    if (mask->ne[3] != 1 && mask->ne[3] != q->ne[3]) j->pieces[1] = q->ne[3];
    add_operand(j, "mask", mask);
    add_stride(j, "mask_position_stride", mask, 1);
    add_shared_stride(j, "mask_batch_stride", mask, 3);
    return true;
}

static bool describe_flash_attention(job *j, const tensor *node) {
    const tensor *mask = node->src[3], *sinks = node->src[4];
    if (mask && !describe_mask(j, mask, node->src[0])) return false;
    if (sinks && !is_dense(j, "the sinks", sinks)) return false;
    if (sinks) add_operand(j, "sinks", sinks);
    add_float(j, "scale", float_parameter(node, 0));
    add_float(j, "max_bias", float_parameter(node, 1) > 0 ? float_parameter(node, 1) : 0);
    add_float(j, "logit_softcap", float_parameter(node, 2));
    return describe_attention(j, node, 2, decodes_to_stored(node->src[1]));
}

static bool describe_fused_attention(job *j, const tensor *node) {
    add_float(j, "scale", float_parameter(node, 1));
    add_int(j, "causal", node->op_params[4] != 0);
    add_int(j, "q_pos_base", node->op_params[5]);
    return describe_attention(j, node, 1, true);
}

static bool describe_score(job *j, const tensor *node, bool stored, const char *format_name) {
    j->operator_name = "score";
    want_format(j, "format", node->src[1], format_name);
    add_operand(j, "scores", node);
    return describe_keys(j, node, 1, stored);
}

static bool describe_score_qjl(job *j, const tensor *node) {
    return describe_score(j, node, true, NULL);
}

static bool describe_score_tbq(job *j, const tensor *node) {
    return describe_score(j, node, decodes_to_stored(node->src[1]), NULL);
}

static bool describe_score_polar(job *j, const tensor *node) {
    return describe_score(j, node, node->op_params[2] != 0, node->op_params[1] ? "q4_polar_qjl" : NULL);
}

/* ---- The other operators */

static bool describe_product(job *j, const tensor *node) {
    const tensor *matrix = node->src[0], *x = node->src[1];
    if (!has_type(j, "x", x, GGML_TYPE_F32) || !has_type(j, "the result", node, GGML_TYPE_F32)) return false;
    j->operator_name = "mul_mv";
    want_format(j, "format", matrix, NULL);
    want_basis(j, "basis", decodes_to_stored(matrix));
    j->tile = "tile_columns";
    j->tile_need = x->ne[1];
    operand *shared = add_operand(j, "matrix", matrix);
    for (int i = 0; i < 2; i++) {
        j->pieces[i] = x->ne[2 + i];
        if (matrix->ne[2 + i]) shared->repeats[i] = x->ne[2 + i] / matrix->ne[2 + i];
    }
    add_stride(j, "row_stride", matrix, 1);
    add_operand(j, "x", x);
    add_stride(j, "x_column_stride", x, 1);
    add_operand(j, "y", node);
    add_stride(j, "y_column_stride", node, 1);
    add_int(j, "row_length", matrix->ne[0]);
    add_int(j, "n_rows", matrix->ne[1]);
    add_int(j, "n_columns", x->ne[1]);
    return true;
}

static bool describe_rows(job *j, const tensor *rows, const tensor *indices, const tensor *values) {
    if (!has_type(j, "the values", values, GGML_TYPE_F32)) return false;
    if (indices->type != GGML_TYPE_I64 && !has_type(j, "the indices", indices, GGML_TYPE_I32)) return false;
    if (indices->ne[1] != 1 && indices->ne[1] != values->ne[2]) j->pieces[0] = values->ne[2];
    j->pieces[1] = values->ne[3];
    want_format(j, "format", rows, NULL);
    add_operand(j, "rows", rows);
    add_stride(j, "row_stride", rows, 1);
    add_stride(j, "batch_stride", rows, 2);
    add_operand(j, "indices", indices)->first_axis = 1;
    add_int(j, "index_bytes", (int64_t)ggml_type_size(indices->type));
    add_shared_stride(j, "index_batch_stride", indices, 1);
    add_operand(j, "values", values);
    add_stride(j, "values_row_stride", values, 1);
    add_stride(j, "values_batch_stride", values, 2);
    add_int(j, "row_length", rows->ne[0]);
    add_int(j, "n_rows", rows->ne[1]);
    add_int(j, "n_indices", indices->ne[0]);
    add_int(j, "n_batch", values->ne[2] / j->pieces[0]);
    return true;
}

static bool describe_get_rows(job *j, const tensor *node) {
    j->operator_name = "get_rows";
    want_basis(j, "basis", decodes_to_stored(node->src[0]));
    return describe_rows(j, node->src[0], node->src[1], node);
}

/* The node is a view of the rows. Every from_float takes natural values. */
static bool describe_set_rows(job *j, const tensor *node) {
    j->operator_name = "set_rows";
    want_basis(j, "basis", false);
    return describe_rows(j, node, node->src[1], node->src[0]);
}

static bool describe_istft(job *j, const tensor *node) {
    const tensor *spectrum = node->src[0], *window = node->src[1];
    const int32_t n_fft = node->op_params[0];
    if (!is_dense(j, "mag_phase", spectrum) || !has_length(j, "mag_phase", spectrum, 0, 2) ||
        !has_length(j, "mag_phase", spectrum, 1, n_fft / 2 + 1) ||
        !has_length(j, "mag_phase", spectrum, 3, 1) || (window && !is_dense(j, "the window", window)))
        return false;
    j->operator_name = "istft";
    add_operand(j, "mag_phase", spectrum);
    if (window) add_operand(j, "window", window);
    add_operand(j, "out", node);
    add_int(j, "n_fft", n_fft);
    add_int(j, "hop", node->op_params[1]);
    add_int(j, "window_length", node->op_params[2]);
    add_int(j, "n_frames", spectrum->ne[2]);
    return true;
}

static bool describe(job *j, const tensor *node) {
    static const struct {
        const char *name;
        bool (*describe)(job *j, const tensor *node);
    } operators[] = {{"FLASH_ATTN_EXT", describe_flash_attention},
                     {"MUL_MAT", describe_product},
                     {"GET_ROWS", describe_get_rows},
                     {"SET_ROWS", describe_set_rows},
                     {"ATTN_SCORE_QJL", describe_score_qjl},
                     {"ATTN_SCORE_TBQ", describe_score_tbq},
                     {"ATTN_SCORE_POLAR", describe_score_polar},
                     {"FUSED_ATTN_QJL_TBQ", describe_fused_attention},
                     {"ISTFT", describe_istft}};
    const char *name = ggml_op_name(node->op);
    for (size_t i = 0; i < sizeof operators / sizeof operators[0]; i++)
        if (strcmp(operators[i].name, name) == 0)
            return ggml_is_empty(node) || operators[i].describe(j, node);
    return refuse(j->adapter, "there is no kernel for %s", name);
}

/* ---- Memory */

static bool target_is(const ekggml *adapter, const char *target) {
    return strcmp(ekrt_bundle_target(adapter->bundle), target) == 0;
}

/* "CUDA0" holds whole tensors. In "CUDA0_Split", and in other back ends' buffers, `data` is no address. */
static bool is_cuda_buffer(const char *name) {
    return strncmp(name, "CUDA", 4) == 0 && name[4] && !name[4 + strspn(name + 4, "0123456789")];
}

static bool is_reachable(job *j, const operand *o) {
    const tensor *owner = o->tensor->view_src ? o->tensor->view_src : o->tensor;
    const bool on_host = target_is(j->adapter, "c");
    if (owner->buffer) {
        const char *name = ggml_backend_buffer_name(owner->buffer);
        return (on_host ? ggml_backend_buffer_is_host(owner->buffer) : is_cuda_buffer(name)) ||
               refuse(j->adapter, "%s is in a %s buffer, which kernels for %s cannot use", o->name, name,
                      ekrt_bundle_target(j->adapter->bundle));
    }
    /* A context puts a tensor's data right after it. Any other address is the caller's, and is trusted. */
    return on_host || owner->data != owner + 1 || refuse(j->adapter, "%s is in host memory", o->name);
}

static bool check_operands(job *j) {
    for (const operand *o = j->operands; o < j->operands + j->operand_count; o++) {
        const tensor *t = o->tensor;
        if (t->nb[0] != ggml_type_size(t->type) && t->ne[0] > ggml_blck_size(t->type))
            return refuse(j->adapter, "the rows of %s must be contiguous", o->name);
        if (!is_reachable(j, o)) return false;
    }
    return true;
}

static ekrt_status take_scratch(ekggml *adapter, uint64_t bytes, ekrt_buffer **scratch) {
    int size = SCRATCH_SIZES - 1;
    while (size > 0 && !adapter->scratch[size] && UINT64_C(1) << (size - 1) >= bytes)
        size--;
    const ekrt_status status =
        adapter->scratch[size]
            ? EKRT_OK
            : ekrt_buffer_create(adapter->device, UINT64_C(1) << size, &adapter->scratch[size]);
    *scratch = adapter->scratch[size];
    return checked(adapter, status);
}

/* ---- Calls */

static uint64_t piece_offset(const job *j, const operand *o, int64_t piece) {
    const int64_t indices[2] = {piece % j->pieces[0], piece / j->pieces[0]};
    uint64_t offset = 0;
    for (int i = 0; i < 2 && !ggml_is_empty(o->tensor); i++) {
        const int axis = o->first_axis + i;
        offset += (uint64_t)(indices[i] / o->repeats[i] % o->tensor->ne[axis]) * o->tensor->nb[axis];
    }
    return offset;
}

static void release(piece_call *p) {
    ekrt_call_destroy(p->call);
    for (int i = 0; i < MAX_OPERANDS; i++)
        ekrt_buffer_destroy(p->buffers[i]);
}

static ekrt_status bind_operand(const job *j, const operand *o, int64_t piece, ekrt_buffer **buffer,
                                ekrt_argument *argument) {
    const tensor *t = o->tensor;
    const bool placed = t->data || ggml_is_empty(t);
    const ekrt_status status =
        placed ? ekrt_buffer_adopt(j->adapter->device, (uintptr_t)t->data, ggml_nbytes(t), buffer) : EKRT_OK;
    /* Before it has memory, a view's alignment follows from its offset. */
    *argument = ekrt_view(o->name, *buffer, (placed ? 0 : t->view_offs) + piece_offset(j, o, piece));
    return status;
}

/* An instance that can do a job. */
typedef struct {
    const char *instance;
    uint64_t scratch_bytes;
} choice;

/* Given scratch memory, launches the piece. Without it, only asks about it, and raises `scratch_bytes`. */
static ekrt_status visit_piece(const job *j, int64_t piece, choice *c, ekrt_buffer *scratch, void *stream) {
    ekggml *adapter = j->adapter;
    piece_call p = {0};
    ekrt_argument arguments[MAX_OPERANDS + MAX_SCALARS];
    ekrt_status status = EKRT_OK;
    for (int i = 0; i < j->operand_count && status == EKRT_OK; i++)
        status = bind_operand(j, &j->operands[i], piece, &p.buffers[i], &arguments[i]);
    memcpy(arguments + j->operand_count, j->scalars, (size_t)j->scalar_count * sizeof *arguments);
    const ekrt_request request = {.size = sizeof request,
                                  .instance = c->instance,
                                  .arguments = arguments,
                                  .argument_count = (size_t)j->operand_count + (size_t)j->scalar_count,
                                  .scratch = scratch};
    ekrt_choice answer = {.size = sizeof answer};
    if (status == EKRT_OK)
        status = scratch ? ekrt_prepare(adapter->device, adapter->bundle, &request, NULL, &p.call)
                         : ekrt_query(adapter->device, adapter->bundle, &request, &answer, NULL);
    if (answer.scratch_bytes > c->scratch_bytes) c->scratch_bytes = answer.scratch_bytes;
    if (p.call) status = ekrt_launch(p.call, stream);
    release(p.call ? &adapter->latest : &p);
    if (p.call) adapter->latest = p;
    return checked(adapter, status);
}

static ekrt_status visit_pieces(const job *j, choice *c, ekrt_buffer *scratch, void *stream) {
    ekrt_status status = EKRT_OK;
    for (int64_t piece = 0; piece < j->pieces[0] * j->pieces[1] && status == EKRT_OK; piece++)
        status = visit_piece(j, piece, c, scratch, stream);
    return status;
}

/* ---- Choosing an instance */

static const char *constant_of(const job *j, size_t instance, const char *name) {
    const char *value = ekrt_bundle_constant(j->adapter->bundle, instance, name);
    if (value && strcmp(name, "v_head_dim") == 0 && strcmp(value, "0") == 0)
        value = ekrt_bundle_constant(j->adapter->bundle, instance, "head_dim");
    return value ? value : "";
}

static bool has_format(const job *j, size_t instance, const wanted_format *wanted) {
    const char *name = constant_of(j, instance, wanted->constant);
    ekrt_format_info format = {.size = sizeof format};
    if (ekrt_bundle_format(j->adapter->bundle, name, &format) != EKRT_OK) return false;
    if (wanted->name ? strcmp(name, wanted->name) != 0 : format.ggml_type != (int32_t)wanted->type)
        return false;
    /* Forks of ggml give the same number to different types. */
    const size_t bytes = ggml_type_size(wanted->type);
    const int64_t values = ggml_blck_size(wanted->type);
    if (format.built_in && !wanted->name && strcmp(name, ggml_type_name(wanted->type)) != 0)
        return refuse(j->adapter, "type %d is %s in this ggml, and not %s", format.ggml_type,
                      ggml_type_name(wanted->type), name);
    return (format.bytes == bytes && format.values == values) ||
           refuse(j->adapter,
                  "the bundle's %s has %u values in %u bytes, but ggml's %s has %" PRId64 " in %zu", name,
                  format.values, format.bytes, ggml_type_name(wanted->type), values, bytes);
}

static bool matches(const job *j, size_t instance) {
    if (strcmp(ekrt_bundle_operator(j->adapter->bundle, instance), j->operator_name) != 0) return false;
    for (int i = 0; i < j->constant_count; i++)
        if (strcmp(constant_of(j, instance, j->constants[i].name), j->constants[i].value) != 0) return false;
    for (int i = 0; i < j->format_count; i++)
        if (!has_format(j, instance, &j->formats[i])) return false;
    return true;
}

/* Fewer decodes of the same bytes come first, and then less padding. */
static int64_t cost_of(const job *j, size_t instance) {
    const int64_t tile = j->tile ? strtol(constant_of(j, instance, j->tile), NULL, 10) : 0;
    return tile > 0 ? (j->tile_need + tile - 1) / tile * 256 + tile : 0;
}

/* Gives the options with which `ekgen emit` makes the instance. */
static void explain_absence(const job *j) {
    char options[512] = "";
    int length = snprintf(options, sizeof options, "--op %s", j->operator_name);
    for (const wanted_format *f = j->formats; f < j->formats + j->format_count; f++)
        length += snprintf(options + length, sizeof options - (size_t)length, " --set %s=%.32s", f->constant,
                           f->name ? f->name : ggml_type_name(f->type));
    for (const wanted_constant *c = j->constants; c < j->constants + j->constant_count; c++)
        length +=
            snprintf(options + length, sizeof options - (size_t)length, " --set %s=%s", c->name, c->value);
    refuse(j->adapter, "the bundle has no instance for %s", options);
}

/* Leaves `best` without an instance if there is nothing to compute. */
static bool plan(ekggml *adapter, const tensor *node, job *j, choice *best) {
    *j = (job){.adapter = adapter, .pieces = {1, 1}};
    *best = (choice){0};
    adapter->error[0] = '\0';
    if (!node) return refuse(adapter, "the node is null");
    if (!adapter->device || !adapter->bundle) return refuse(adapter, "the device or the bundle is null");
    if (!target_is(adapter, "c") && !target_is(adapter, "cuda"))
        return refuse(adapter, "the bundle is for %s; it must be for c or cuda",
                      ekrt_bundle_target(adapter->bundle));
    if (!describe(j, node) || !check_operands(j)) return false;
    if (!j->operator_name) return true;
    int64_t least_cost = INT64_MAX;
    for (size_t i = 0; ekrt_bundle_instance(adapter->bundle, i); i++) {
        choice candidate = {ekrt_bundle_instance(adapter->bundle, i), 0};
        if (!matches(j, i) || cost_of(j, i) >= least_cost) continue;
        if (visit_pieces(j, &candidate, NULL, NULL) != EKRT_OK) continue;
        *best = candidate;
        least_cost = cost_of(j, i);
    }
    if (!best->instance && !adapter->error[0]) explain_absence(j);
    return best->instance != NULL;
}

/* ---- The public functions */

ekggml *ekggml_create(ekrt_device *device, const ekrt_bundle *bundle) {
    ekggml *adapter = calloc(1, sizeof *adapter);
    if (adapter) *adapter = (ekggml){.device = device, .bundle = bundle};
    return adapter;
}

void ekggml_destroy(ekggml *adapter) {
    if (!adapter) return;
    release(&adapter->latest);
    for (int size = 0; size < SCRATCH_SIZES; size++)
        ekrt_buffer_destroy(adapter->scratch[size]);
    free(adapter);
}

bool ekggml_supports(ekggml *adapter, const struct ggml_tensor *node) {
    job j;
    choice c;
    return plan(adapter, node, &j, &c);
}

ekrt_status ekggml_compute(ekggml *adapter, const struct ggml_tensor *node, void *stream) {
    job j;
    choice c;
    if (!plan(adapter, node, &j, &c)) return EKRT_UNSUPPORTED;
    if (!c.instance) return EKRT_OK;
    ekrt_buffer *scratch = NULL;
    const ekrt_status status = take_scratch(adapter, c.scratch_bytes, &scratch);
    return status == EKRT_OK ? visit_pieces(&j, &c, scratch, stream) : status;
}

const char *ekggml_error(const ekggml *adapter) {
    return adapter->error;
}

/* A model's header gives its weights' types and its head sizes, but not its graph. So this takes every small
 * instance that a supported graph uses, and the products and attention for what the header shows. */
#include "tools/emit/model_needs.h"

#include "reference/recipe.h"
#include "support/files.h"
#include "support/gguf.h"
#include "support/terminal.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    workspace *work;
    gguf_header model;
    format_list formats;
    instance_list *instances;
} needs;

/* The constants read "name=value name=value". */
PRINTF_LIKE(3, 4) static void need(const needs *n, const char *op, const char *constants, ...) {
    arena *memory = n->work->memory;
    text typed = {.memory = memory};
    va_list arguments;
    va_start(arguments, constants);
    text_vprintf(&typed, constants, arguments);
    va_end(arguments);
    instance_spec spec = {.op = op, .options = selection_settings(n->work)};
    const recipe words = recipe_parse(memory, text_string(&typed));
    for (uint32_t i = 0; i < words.entries.count; i++)
        settings_put(memory, &spec.constants, words.entries.items[i].key, words.entries.items[i].value);
    instances_add(memory, n->instances, spec);
}

static void need_small_instances(const needs *n) {
    static const char *const elements[] = {"function=identity",
                                           "y_type=f16",
                                           "a_type=f16",
                                           "a_type=f16 y_type=f16",
                                           "combine=second",
                                           "combine=add",
                                           "combine=subtract",
                                           "combine=multiply",
                                           "combine=divide",
                                           "function=affine",
                                           "function=clamp",
                                           "function=constant",
                                           "function=silu",
                                           "function=gelu",
                                           "function=gelu_tanh",
                                           "function=relu",
                                           "function=sigmoid",
                                           "function=softplus",
                                           "function=tanh",
                                           "function=exp",
                                           "function=square",
                                           "function=silu combine=multiply",
                                           "function=sigmoid combine=multiply",
                                           "function=softplus combine=multiply",
                                           "function=gelu_tanh combine=multiply",
                                           "function=limited_swish combine=limited_gate"};
    static const char *const others[][2] = {{"norm", "kind=rms"},
                                            {"norm", "kind=layer"},
                                            {"norm", "kind=l2"},
                                            {"softmax", "mask_type=f32"},
                                            {"softmax", "mask_type=f16"},
                                            {"rope", "type=f32"},
                                            {"rope", "type=f16"},
                                            {"sum_rows", ""},
                                            {"argsort", ""},
                                            {"choose_experts", "gate=softmax_of_all"},
                                            {"choose_experts", "gate=softmax_of_chosen"},
                                            {"choose_experts", "gate=sigmoid_of_each"},
                                            {"mix_experts", ""},
                                            {"causal_conv", ""}};
    for (size_t i = 0; i < COUNT_OF(elements); i++)
        need(n, "elementwise", "%s", elements[i]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        need(n, others[i][0], "%s", others[i][1]);
}

static void need_layers(const needs *n, const format_facts *format, const char *activation) {
    need(n, "linear", "precision=fast format=%s activation=%s", format->name, activation);
    need(n, "linear_mm", "precision=fast format=%s activation=%s", format->name, activation);
}

static void need_products(const needs *n, const format_facts *format) {
    need(n, "mul_mv", "format=%s", format->name);
    need(n, "mul_mv", "format=%s tile_columns=4", format->name);
    need(n, "mul_mm", "precision=fast format=%s", format->name);
    need(n, "get_rows", "format=%s", format->name);
    if (!format->params_bytes) need_layers(n, format, "identity");
}

/* ---- Weights */

#define EACH_FORMAT_OF(format, n, type)                                                                      \
    for (const format_facts *format = (n)->formats.items; format < (n)->formats.items + (n)->formats.count;  \
         format++)                                                                                           \
        if (format->ggml_type == (int32_t)(type))

/* The format of the tensor whose name is this one's with another ending, if it has no parameters; or null. */
static const char *sibling_format(const needs *n, const gguf_tensor *t, const char *own_ending,
                                  const char *ending) {
    const char *name =
        arena_printf(n->work->memory, "%.*s%s", (int)(strlen(t->name) - strlen(own_ending)), t->name, ending);
    for (const gguf_tensor *other = n->model.tensors.items;
         other < n->model.tensors.items + n->model.tensors.count; other++) {
        EACH_FORMAT_OF(format, n, other->type) {
            if (strcmp(other->name, name) == 0 && !format->params_bytes) return format->name;
        }
    }
    return NULL;
}

static bool need_weight(const needs *n, const gguf_tensor *t) {
    static const char query[] = "attn_q.weight";
    bool known = false;
    EACH_FORMAT_OF(format, n, t->type) {
        known = true;
        need_products(n, format);
        if (format->params_bytes) continue;
        if (strstr(t->name, "ffn_gate") && !strstr(t->name, "ffn_gate_inp") && t->rank >= 2) {
            need_layers(n, format, "silu");
            need_layers(n, format, "gelu_tanh");
            if (t->rank > 2) need_layers(n, format, "limited_swish");
        }
        const char *k = path_ends_with(t->name, query) ? sibling_format(n, t, query, "attn_k.weight") : NULL;
        const char *v = k ? sibling_format(n, t, query, "attn_v.weight") : NULL;
        if (v)
            need(n, "linear_qkv", "precision=fast q_format=%s k_format=%s v_format=%s", format->name, k, v);
    }
    if (!known)
        workspace_fail(n->work,
                       "the model's tensor %s has the type %" PRIu32
                       ", which no format has; name a file that defines one",
                       terminal_plain(n->work->memory, t->name), t->type);
    return known;
}

/* ---- Attention */

static uint64_t model_number(const needs *n, const char *key, uint64_t otherwise) {
    const gguf_setting *architecture = gguf_find(&n->model, "general.architecture");
    const gguf_setting *found =
        architecture && architecture->string
            ? gguf_find(&n->model, arena_printf(n->work->memory, "%s.%s", architecture->string, key))
            : NULL;
    return found && found->integer ? found->integer : otherwise;
}

static void need_heads(const needs *n, const format_facts *k, const format_facts *v, uint64_t k_size,
                       uint64_t v_size) {
    if (!k_size || k_size % k->span || v_size % v->span) return;
    for (unsigned tile = 4; tile == 4 || (tile <= 16 && tile * (k_size + v_size) <= 4096); tile *= 2)
        need(n, "attention",
             "k_format=%s v_format=%s head_dim=%" PRIu64 " v_head_dim=%" PRIu64
             " tile_rows=%u precision=fast",
             k->name, v->name, k_size, v_size, tile);
    if (k_size == v_size && k_size % 2 == 0)
        need(n, "attention_inputs", "k_format=%s v_format=%s head_dim=%" PRIu64, k->name, v->name, k_size);
}

static const format_facts *need_cache(const needs *n, const char *name) {
    const format_facts *format = formats_find(n->work->memory, &n->formats, name ? name : "f16");
    if (!format || !format->has_encoder) {
        workspace_fail(n->work,
                       "a cache needs a format with an encoder, and '%s' is none; `ekgen list` shows them",
                       name);
        return NULL;
    }
    need_products(n, format);
    need(n, "set_rows", "format=%s", format->name);
    return format;
}

static bool need_attention(const needs *n) {
    const selection *s = &n->work->selection;
    const format_facts *k = need_cache(n, s->k ? s->k : s->format), *v = k ? need_cache(n, s->v   ? s->v
                                                                                           : s->k ? s->k
                                                                                                  : s->format)
                                                                           : NULL;
    /* Recurrent states are f32. */
    if (!v || !need_cache(n, "f32")) return false;
    const uint64_t usual =
        model_number(n, "embedding_length", 0) / model_number(n, "attention.head_count", 1);
    const uint64_t k_size = model_number(n, "attention.key_length", usual),
                   v_size = model_number(n, "attention.value_length", usual);
    const uint64_t k_window = model_number(n, "attention.key_length_swa", 0),
                   v_window = model_number(n, "attention.value_length_swa", k_window);
    need_heads(n, k, v, k_size, v_size);
    need_heads(n, k, v, k_window, v_window);
    /* With latent attention, V is a view of K. */
    if (v_size < k_size) need_heads(n, k, k, k_size, v_size);
    if (model_number(n, "ssm.state_size", 0))
        need(n, "delta_rule", "head_dim=%" PRIu64, model_number(n, "ssm.state_size", 0));
    return true;
}

bool add_model_instances(workspace *work, const char *target, const char *path, instance_list *instances) {
    needs n = {.work = work, .model = {.memory = work->memory}, .instances = instances};
    const char *problem = gguf_read(&n.model, path);
    if (problem) workspace_fail(work, "%s", problem);
    if (problem || !available_formats(work, target, &n.formats)) return false;
    need_small_instances(&n);
    for (uint32_t i = 0; i < n.model.tensors.count; i++)
        if (!need_weight(&n, &n.model.tensors.items[i])) return false;
    return need_attention(&n);
}

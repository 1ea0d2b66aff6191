/* The two kinds of model file: their tensors, and the header of the quantised one. */
#include "tools/quantize/quantize.h"

#include "support/terminal.h"

#include <string.h>

/* ggml's version of its types' layouts, which its loader checks. */
enum { GGML_QUANTIZATION_VERSION = 2 };

static const format_info *built_in_format(const quantized_model *m, const tensor_type *type) {
    const program *p = m->work->build->program;
    for (uint32_t i = 0; i < p->formats.count; i++)
        if (p->formats.items[i]->built_in && tensor_type_named_in_any_case(p->formats.items[i]->name) == type)
            return p->formats.items[i];
    return NULL;
}

/* Forks of ggml give one number to different types, which the tensor's size tells apart. */
static const format_info *format_of_type(const quantized_model *m, const gguf_tensor *g, const tensor *t) {
    const program *p = m->work->build->program;
    for (uint32_t i = p->formats.count; i-- > 0;) {
        const format_info *f = p->formats.items[i];
        if (f->ggml_type != (int32_t)g->type || g->shape[0] % f->span || f->params_bytes) continue;
        const uint64_t size = bytes_in(f, tensor_count(t));
        if (size <= g->room && g->room - size < m->gguf.alignment) return f;
    }
    return NULL;
}

static const char *open_gguf(quantized_model *m) {
    const char *problem = gguf_open(&m->gguf, m->options->input);
    for (const gguf_tensor *g = m->gguf.tensors.items;
         !problem && g < m->gguf.tensors.items + m->gguf.tensors.count; g++) {
        model_tensor t = {.source = gguf_as_tensor(g), .size = g->room, .ggml_type = g->type};
        t.source.type = NULL;
        t.from = format_of_type(m, g, &t.source);
        if (t.from) t.size = bytes_in(t.from, tensor_count(&t.source));
        /* Every type takes more than a bit for each value. */
        const bool is_last = g + 1 == m->gguf.tensors.items + m->gguf.tensors.count;
        if (!t.from && (is_last || g->room < tensor_count(&t.source) / 8) && !gguf_plain_type(g->type))
            problem = arena_printf(m->work->memory, "%s: %s is cut short, or has a type that no format has",
                                   m->options->input, terminal_plain(m->work->memory, g->name));
        LIST_PUSH(m->work->memory, m->tensors, t);
    }
    return problem;
}

static const char *open_safetensors(quantized_model *m) {
    const char *problem = tensors_open(&m->set, m->options->input);
    for (uint32_t i = 0; !problem && i < m->set.tensors.count; i++) {
        const tensor *t = &m->set.tensors.items[i];
        if (!*t->name)
            return arena_printf(m->work->memory, "%s is neither GGUF nor safetensors", m->options->input);
        if (!t->type->bytes)
            return arena_printf(m->work->memory, "%s: %s has the unknown type %s", m->options->input,
                                terminal_plain(m->work->memory, t->name),
                                terminal_plain(m->work->memory, t->type->name));
        LIST_PUSH(m->work->memory, m->tensors,
                  {.source = *t, .size = tensor_size(t), .from = built_in_format(m, t->type)});
    }
    return problem;
}

static bool reads_file(const tensor_mappings *mappings, const char *path) {
    for (uint32_t i = 0; i < mappings->count; i++)
        if (mapping_is_of(&mappings->items[i], path)) return true;
    return false;
}

bool quantized_model_open(quantized_model *m) {
    const quantize_options *o = m->options;
    m->gguf.memory = m->set.memory = m->importance.memory = m->work->memory;
    m->is_gguf = file_is_gguf(o->input);
    const char *problem = m->is_gguf ? open_gguf(m) : open_safetensors(m);
    if (problem) return !workspace_fail(m->work, "%s", problem);
    if (reads_file(&m->gguf.mappings, o->output) || reads_file(&m->set.mappings, o->output))
        return !workspace_fail(m->work, "%s is a part of the model; choose another file", o->output);
    if (path_ends_with(o->output, m->is_gguf ? ".safetensors" : ".gguf"))
        return !workspace_fail(m->work, "%s is %s, and so will the output be; name that *.%s", o->input,
                               m->is_gguf ? "GGUF" : "safetensors", m->is_gguf ? "gguf" : "safetensors");
    return true;
}

void quantized_model_close(quantized_model *m) {
    gguf_close(&m->gguf);
    tensors_close(&m->set);
    tensors_close(&m->importance);
}

/* ---- Writing */

static text gguf_header_of(quantized_model *m) {
    arena *memory = m->work->memory;
    /* llama.cpp works the file's type out from its tensors. */
    static const char *const dropped[] = {"general.file_type", "general.quantization_version",
                                          QUANTIZED_BY,        "split.no",
                                          "split.count",       "split.tensors.count"};
    const string_list outdated = {.items = (const char **)dropped, .count = COUNT_OF(dropped)};
    gguf_header out = {.memory = memory, .alignment = m->gguf.alignment};
    for (uint32_t i = 0; i < m->gguf.entries.count; i++)
        if (!string_list_has(&outdated, m->gguf.entries.items[i].key))
            LIST_PUSH(memory, out.entries, m->gguf.entries.items[i]);
    gguf_add_integer(&out, "general.quantization_version", GGML_QUANTIZATION_VERSION);
    gguf_add_string(&out, QUANTIZED_BY, EKGEN_VERSION);
    for (uint32_t i = 0; i < m->tensors.count; i++) {
        const model_tensor *t = &m->tensors.items[i];
        gguf_tensor g = m->gguf.tensors.items[i];
        g.type = t->to ? (uint32_t)t->to->ggml_type : t->ggml_type;
        g.room = output_size(t);
        LIST_PUSH(memory, out.tensors, g);
    }
    return gguf_print(&out);
}

static tensor as_written(const model_tensor *t) {
    tensor written = t->source;
    const tensor_type *plain =
        t->to && t->to->built_in && t->to->values == 1 ? tensor_type_named_in_any_case(t->to->name) : NULL;
    if (t->to) written.type = plain ? plain : tensor_type_of(TENSOR_UNSIGNED, 1);
    if (t->to && !plain) written.shape[written.rank - 1] = bytes_in(t->to, row_length_of(t));
    return written;
}

static text safetensors_header_of(quantized_model *m) {
    arena *memory = m->work->memory;
    tensor_set out = {.memory = memory};
    for (uint32_t i = 0; i < m->set.notes.count; i++)
        tensors_put_note(&out, m->set.notes.items[i].key, m->set.notes.items[i].value);
    tensors_put_note(&out, QUANTIZED_BY, EKGEN_VERSION);
    /* Wider elements go first, which keeps every tensor aligned. */
    model_tensor *sorted = ARENA_ARRAY(memory, model_tensor, m->tensors.count);
    for (uint32_t width = sizeof(double); width > 0; width /= 2) {
        for (const model_tensor *t = m->tensors.items; t < m->tensors.items + m->tensors.count; t++) {
            const tensor written = as_written(t);
            if (written.type->bytes != width) continue;
            sorted[out.tensors.count] = *t;
            LIST_PUSH(memory, out.tensors, written);
            if (t->to && written.type->kind == TENSOR_UNSIGNED)
                tensors_put_note(&out, arena_printf(memory, "ekgen.format.%s", written.name), t->to->name);
        }
    }
    memcpy(m->tensors.items, sorted, m->tensors.count * sizeof *sorted);
    return safetensors_header(&out);
}

text quantized_model_header(quantized_model *m, uint64_t *alignment) {
    *alignment = m->is_gguf ? m->gguf.alignment : 1;
    return m->is_gguf ? gguf_header_of(m) : safetensors_header_of(m);
}

void quantized_model_keep_params(quantized_model *m) {
    for (const used_params *p = m->params.items; p < m->params.items + m->params.count; p++) {
        const tensor t = {arena_printf(m->work->memory, "ekgen.params.%s", p->format->name),
                          tensor_type_of(TENSOR_UNSIGNED, 1),
                          1,
                          {p->format->params_bytes},
                          p->bytes};
        if (!tensors_find(&m->set, t.name))
            LIST_PUSH(m->work->memory, m->tensors, {.source = t, .size = tensor_size(&t)});
    }
}

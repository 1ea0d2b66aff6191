/* Takes rows through a device: get_rows of their old format, set_rows of the new, and get_rows of that. */
#include "tools/quantize/quantize.h"

#include "compiler/selection/params.h"
#include "support/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Enough to fill a GPU, and little enough to keep the progress line moving. */
enum { CALL_VALUES = 1 << 22, LONGEST_ROW = 1 << 26 };

static bool failed(const row_coder *c) {
    return !workspace_fail(c->model->work, "cannot run %s: %s", c->model->options->target, ekrt_error());
}

/* Returns its index. */
static uint32_t need_instance(row_coder *c, const format_info *format, bool encodes) {
    arena *memory = c->model->work->memory;
    instance_spec spec = {.op = encodes ? "set_rows" : "get_rows"};
    settings_put(memory, &spec.constants, "format", format->name);
    if (encodes && format->has_weighted_encoder) settings_put(memory, &spec.constants, "weighted", "1");
    return instances_add(memory, &c->instances, spec);
}

/* ---- Parameters */

static const uint8_t *params_of(const quantized_model *m, const format_info *format) {
    for (uint32_t i = 0; i < m->params.count; i++)
        if (m->params.items[i].format == format) return m->params.items[i].bytes;
    return NULL;
}

static bool take_given_params(quantized_model *m) {
    format_list formats = {0};
    for (uint32_t i = 0; i < m->tensors.count; i++)
        if (m->tensors.items[i].to)
            LIST_PUSH(m->work->memory, formats, facts_of_format(m->tensors.items[i].to));
    for (uint32_t i = 0; i < m->options->params.count; i++) {
        params_file file;
        if (!params_read(m->work, m->options->params.items[i], &formats, &file)) return false;
        if (file.sets > 1)
            return !workspace_fail(m->work, "%s holds %u sets of parameters; a model takes one", file.path,
                                   file.sets);
        LIST_PUSH(m->work->memory, m->params, {build_format(m->work, "", file.format), file.bytes});
    }
    return true;
}

static bool take_params(row_coder *c, const format_info *format) {
    quantized_model *m = c->model;
    if (!format->params_bytes) return true;
    if (!params_of(m, format)) {
        if (!format->has_defaults)
            return !workspace_fail(m->work, "%s has parameters and no .defaults: give --params %s=FILE",
                                   format->name, format->name);
        const char *error = NULL;
        const native_format *native = format_load(&c->shelf, c->bundle, format->name, &error);
        if (!native) return !workspace_fail(m->work, "%s", error);
        LIST_PUSH(m->work->memory, m->params, {format, native->params});
    }
    const tensor *earlier =
        tensors_find(&m->set, arena_printf(m->work->memory, "ekgen.params.%s", format->name));
    if (earlier && (tensor_size(earlier) != format->params_bytes ||
                    memcmp(earlier->bytes, params_of(m, format), format->params_bytes) != 0))
        return !workspace_fail(m->work, "the model already has tensors in %s, with other parameters",
                               format->name);
    return true;
}

/* ---- Opening */

static uint64_t larger(uint64_t x, uint64_t y) {
    return x > y ? x : y;
}

static bool create_buffers(row_coder *c) {
    const quantized_model *m = c->model;
    uint64_t bytes[CODER_BUFFERS] = {[CODER_PARAMS] = sizeof(float)};
    for (const model_tensor *t = m->tensors.items; t < m->tensors.items + m->tensors.count; t++) {
        if (!t->to) continue;
        bytes[CODER_SOURCE] = larger(bytes[CODER_SOURCE], bytes_in(t->from, c->most_values));
        bytes[CODER_BLOCKS] = larger(bytes[CODER_BLOCKS], bytes_in(t->to, c->most_values));
        bytes[CODER_IMPORTANCE] = larger(bytes[CODER_IMPORTANCE], sizeof(float) * row_length_of(t));
        bytes[CODER_PARAMS] = larger(bytes[CODER_PARAMS], t->to->params_bytes);
    }
    bytes[CODER_VALUES] = bytes[CODER_DECODED] = sizeof(float) * c->most_values;
    for (int i = 0; i < CODER_BUFFERS; i++)
        if (ekrt_buffer_create(c->device, bytes[i], &c->buffers[i]) != EKRT_OK) return failed(c);
    c->values = arena_alloc(m->work->memory, bytes[CODER_VALUES]);
    c->decoded = arena_alloc(m->work->memory, bytes[CODER_DECODED]);
    c->importance = arena_alloc(m->work->memory, bytes[CODER_IMPORTANCE]);
    c->blocks = arena_alloc(m->work->memory, bytes[CODER_BLOCKS]);
    return true;
}

bool coder_open(row_coder *c, quantized_model *m) {
    const quantize_options *o = m->options;
    *c = (row_coder){.model = m, .most_values = CALL_VALUES};
    for (const model_tensor *t = m->tensors.items; t < m->tensors.items + m->tensors.count; t++) {
        if (!t->to) continue;
        if (row_length_of(t) > LONGEST_ROW)
            return !workspace_fail(m->work, "the rows of %s have more than %d values",
                                   terminal_plain(m->work->memory, t->source.name), LONGEST_ROW);
        need_instance(c, t->from, false);
        need_instance(c, t->to, true);
        need_instance(c, t->to, false);
        c->most_values = larger(c->most_values, row_length_of(t));
    }
    const ekrt_device_options options = {
        .size = sizeof options, .index = (uint32_t)o->device, .threads = (uint32_t)o->threads};
    if (!take_given_params(m)) return false;
    if (ekrt_device_open(o->target, &options, &c->device) != EKRT_OK) return failed(c);
    const char *directory = bundle_of_instances(m->work, o->target, &c->instances);
    if (!directory) return false;
    for (uint32_t i = 0; i < c->instances.count; i++)
        if (c->instances.items[i].refusal)
            return !workspace_fail(m->work, "%s", c->instances.items[i].refusal);
    if (ekrt_bundle_open(directory, &c->bundle) != EKRT_OK) return failed(c);
    for (uint32_t i = 0; i < m->tensors.count; i++)
        if (m->tensors.items[i].to && !take_params(c, m->tensors.items[i].to)) return false;
    return create_buffers(c);
}

void coder_close(row_coder *c) {
    for (int i = 0; i < CODER_BUFFERS; i++)
        ekrt_buffer_destroy(c->buffers[i]);
    format_shelf_release(&c->shelf);
    ekrt_bundle_close(c->bundle);
    ekrt_device_close(c->device);
}

/* ---- Running */

static bool convert(row_coder *c, const format_info *format, bool encodes, coder_buffer rows,
                    coder_buffer values, int64_t count, int64_t length) {
    ekrt_argument arguments[7] = {ekrt_view("rows", c->buffers[rows], 0),
                                  ekrt_view("values", c->buffers[values], 0), ekrt_int("n_rows", count),
                                  ekrt_int("n_indices", count), ekrt_int("row_length", length)};
    size_t given = 5;
    if (format->params_bytes) arguments[given++] = ekrt_view("params", c->buffers[CODER_PARAMS], 0);
    if (encodes && format->has_weighted_encoder)
        arguments[given++] = ekrt_view("importance", c->buffers[CODER_IMPORTANCE], 0);
    const uint32_t instance = need_instance(c, format, encodes);
    const ekrt_request request = {.size = sizeof request,
                                  .instance = c->instances.items[instance].name,
                                  .arguments = arguments,
                                  .argument_count = given};
    ekrt_call *call = NULL;
    const bool done = ekrt_prepare(c->device, c->bundle, &request, NULL, &call) == EKRT_OK &&
                      ekrt_launch(call, NULL) == EKRT_OK && ekrt_device_wait(c->device) == EKRT_OK;
    ekrt_call_destroy(call);
    return done;
}

static bool put(row_coder *c, coder_buffer buffer, const void *bytes, uint64_t size) {
    return !size || ekrt_buffer_write(c->buffers[buffer], 0, bytes, size) == EKRT_OK;
}

static bool get(row_coder *c, coder_buffer buffer, void *bytes, uint64_t size) {
    return ekrt_buffer_read(c->buffers[buffer], 0, bytes, size) == EKRT_OK;
}

static bool put_importance(row_coder *c, const model_tensor *t, uint64_t row) {
    const uint64_t length = row_length_of(t);
    const bool each = t->importance && tensor_count(t->importance) > length;
    const uint64_t first = each ? row / t->source.shape[t->source.rank - 2] * length : 0;
    for (uint64_t i = 0; i < length; i++)
        c->importance[i] = t->importance ? (float)tensor_value(t->importance, first + i) : 1.0f;
    return put(c, CODER_IMPORTANCE, c->importance, length * sizeof(float));
}

static bool refuse_values(const row_coder *c, const model_tensor *t, const char *fault) {
    return !workspace_fail(c->model->work, "%s %s; `--tensor NAME=keep` copies a tensor as it is",
                           terminal_plain(c->model->work->memory, t->source.name), fault);
}

bool coder_encode(row_coder *c, const model_tensor *t, uint64_t first, uint64_t count, squared_sums *sums) {
    const uint64_t length = row_length_of(t), values = count * length;
    if (!put(c, CODER_SOURCE, t->source.bytes + bytes_in(t->from, first * length),
             bytes_in(t->from, values)) ||
        !convert(c, t->from, false, CODER_SOURCE, CODER_VALUES, (int64_t)count, (int64_t)length) ||
        !get(c, CODER_VALUES, c->values, values * sizeof(float)))
        return failed(c);
    for (uint64_t i = 0; i < values; i++)
        sums->values += (double)c->values[i] * c->values[i];
    if (!isfinite(sums->values)) return refuse_values(c, t, "has a value that is not finite");
    if (!put(c, CODER_PARAMS, params_of(c->model, t->to), t->to->params_bytes) ||
        !put_importance(c, t, first) ||
        !convert(c, t->to, true, CODER_BLOCKS, CODER_VALUES, (int64_t)count, (int64_t)length) ||
        !convert(c, t->to, false, CODER_BLOCKS, CODER_DECODED, (int64_t)count, (int64_t)length) ||
        !get(c, CODER_BLOCKS, c->blocks, bytes_in(t->to, values)) ||
        !get(c, CODER_DECODED, c->decoded, values * sizeof(float)))
        return failed(c);
    for (uint64_t i = 0; i < values; i++)
        sums->errors += ((double)c->decoded[i] - c->values[i]) * ((double)c->decoded[i] - c->values[i]);
    return isfinite(sums->errors) || refuse_values(c, t, "has a value that is too large for its new format");
}

/* Opens a model for a path: its configuration, its weights, its sizes and the buffers that follow from them.
 */
#include "tools/paths/model.h"

#include "runtime/reader.h"
#include "support/files.h"
#include "support/progress.h"

#include <errno.h>
#include <string.h>

enum { MAX_LAYERS = 4096, MAX_WIDTH = 1 << 24, MAX_HEADS = 1 << 16, MAX_TABLE = 1 << 20 };

static const char *const variable_names[VARIABLES + 1] = {
    [VARIABLE_CONFIG] = "config",
    [VARIABLE_INDEX] = "i",
    [VARIABLE_LAYER] = "L",
    [VARIABLE_K_FORMAT] = "k_format",
    [VARIABLE_V_FORMAT] = "v_format",
    [VARIABLE_K_ROW_BYTES] = "k_row_bytes",
    [VARIABLE_V_ROW_BYTES] = "v_row_bytes",
    [VARIABLE_WEIGHTS_FORMAT] = "weights_format",
    [VARIABLE_CONTEXT] = "context",
    [VARIABLE_TOP_K] = "top_k",
    [VARIABLE_TEMPERATURE] = "temperature",
    [VARIABLE_SEED] = "seed",
    [VARIABLE_FIRST_POSITION] = "first_position",
    [VARIABLE_N_POSITIONS] = "n_positions",
    [VARIABLE_N_OUTPUTS] = "n_outputs",
};

bool model_fail(const model *m, const char *place, const char *format, ...) {
    text problem = {.memory = m->memory};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&problem, format, arguments);
    va_end(arguments);
    progress_clear();
    workspace_fail(m->work, "%s: %s: %s", m->path.file, place, text_string(&problem));
    return false;
}

bool model_check_formulas(const model *m, const char *place, const char *key) {
    return !m->scope.error || model_fail(m, place, "%s%s%s", key ? key : "", key ? ": " : "", m->scope.error);
}

/* ---- Files */

static const char *read_text(const model *m, const char *path, size_t *size) {
    const char *source = file_read(m->memory, path, size);
    if (!source) workspace_fail(m->work, "cannot read %s: %s", path, strerror(errno));
    return source;
}

static bool read_files(model *m, const char *path_file) {
    size_t size;
    const char *source = read_text(m, path_file, &size);
    if (!source) return false;
    if (!path_parse(path_file, source, size, &m->path)) return !workspace_fail(m->work, "%s", ekrt_error());

    const char *config = path_join(m->memory, m->settings.directory, "config.json");
    source = read_text(m, config, &size);
    if (!source) return false;
    ekrt_reader reader = {.file = config};
    m->config = ekrt_parse_document(&reader, source, size);
    return reader.status == EKRT_OK || !workspace_fail(m->work, "%s", ekrt_error());
}

/* ---- Sizes */

static bool check_definitions(const model *m) {
    for (const char *const *name = variable_names; *name; name++)
        if (formula_find(&m->path.definitions, *name))
            return model_fail(m, "define", "'%s' is built in, and cannot be defined", *name);
    return true;
}

static bool check_requirements(model *m) {
    for (uint32_t i = 0; i < m->path.requirements.count; i++) {
        const path_requirement *requirement = &m->path.requirements.items[i];
        const char *place = arena_printf(m->memory, "require[%u]", i);
        if (formula_holds(&m->scope, requirement->that)) continue;
        const char *reason = formula_fill(&m->scope, requirement->otherwise);
        return model_check_formulas(m, place, NULL) &&
               model_fail(m, place, "this path cannot run %s: %s", m->settings.directory, reason);
    }
    return true;
}

static bool read_size(model *m, const char *name, int64_t most, int64_t *size) {
    if (!formula_find(&m->path.definitions, name)) return model_fail(m, "define", "'%s' is missing", name);
    *size = formula_integer(&m->scope, name, 1, most);
    return model_check_formulas(m, "define", name);
}

/* ---- Buffers */

model_buffer *model_add_buffer(model *m, const char *name, uint64_t bytes) {
    model_buffer *buffer = ARENA_NEW(m->memory, model_buffer);
    *buffer = (model_buffer){.name = name, .bytes = bytes};
    LIST_PUSH(m->memory, m->buffers, buffer);
    return buffer;
}

model_buffer *model_find_buffer(const model *m, const char *name) {
    return map_get(&m->named, name, strlen(name));
}

/* Rows of `width` 32-bit elements. */
static model_buffer *add_rows(model *m, const char *name, int64_t rows, int64_t width) {
    model_buffer *buffer = model_add_buffer(m, name, (uint64_t)(4 * rows * width));
    buffer->row_bytes = (uint64_t)(4 * width);
    map_put(&m->named, name, strlen(name), buffer);
    return buffer;
}

static bool check_new_name(const model *m, const char *place, const char *name) {
    const bool taken = model_find_buffer(m, name) || !strcmp(name, "k_cache") || !strcmp(name, "v_cache");
    return !taken || model_fail(m, place, "there is already a buffer '%s'", name);
}

static bool add_table(model *m, const path_table *table) {
    const int64_t count = formula_integer(&m->scope, table->count, 0, MAX_TABLE);
    float *values = ARENA_ARRAY(m->memory, float, count);
    for (int64_t i = 0; i < count; i++) {
        m->variables[VARIABLE_INDEX] = formula_number((double)i);
        values[i] = (float)formula_real(&m->scope, table->value);
    }
    m->variables[VARIABLE_INDEX].kind = FORMULA_UNSET;
    if (!model_check_formulas(m, "tables", table->name) || !check_new_name(m, "tables", table->name))
        return false;
    model_buffer *buffer = add_rows(m, table->name, count, 1);
    buffer->contents = values;
    buffer->written = true;
    return true;
}

static bool add_buffers(model *m) {
    const int64_t batch = m->settings.batch;
    m->tokens = add_rows(m, "tokens", batch, 1);
    m->positions = add_rows(m, "positions", batch, 1);
    m->tokens->written = m->positions->written = m->tokens->used = m->positions->used = true;
    m->logits = add_rows(m, "logits", batch, m->n_vocabulary);
    m->next_token = add_rows(m, "next_token", 1, 1);
    m->scratch = model_add_buffer(m, "scratch", 0);
    for (uint32_t i = 0; i < m->path.buffers.count; i++) {
        const named_formula *declared = &m->path.buffers.items[i];
        const int64_t width = formula_integer(&m->scope, declared->source, 1, MAX_WIDTH);
        if (!model_check_formulas(m, "buffers", declared->name) ||
            !check_new_name(m, "buffers", declared->name))
            return false;
        add_rows(m, declared->name, batch, width);
    }
    for (uint32_t i = 0; i < m->path.tables.count; i++)
        if (!add_table(m, &m->path.tables.items[i])) return false;
    return true;
}

/* ---- The whole */

bool model_open(model *m, workspace *work, const char *path_file, model_settings settings) {
    arena *memory = work->memory;
    *m = (model){.work = work,
                 .memory = memory,
                 .settings = settings,
                 .tensors = {.memory = memory},
                 .scope = {.memory = memory,
                           .names = variable_names,
                           .values = m->variables,
                           .definitions = &m->path.definitions,
                           .weights = &m->tensors},
                 .named = {.memory = memory},
                 .weights = {.memory = memory}};
    if (!read_files(m, path_file)) return false;
    m->variables[VARIABLE_CONFIG] = formula_json(m->config);
    m->variables[VARIABLE_CONTEXT] = formula_number((double)settings.context);
    m->variables[VARIABLE_TOP_K] = formula_number((double)settings.top_k);
    m->variables[VARIABLE_TEMPERATURE] = formula_number(settings.temperature);
    m->variables[VARIABLE_SEED] = formula_number((double)settings.seed);
    /* Formulas may ask for weights, but a requirement has the better explanation of a file that does not
     * open. */
    const char *problem = tensors_open(&m->tensors, settings.directory);
    if (!check_definitions(m) || !check_requirements(m) ||
        !read_size(m, "n_layers", MAX_LAYERS, &m->n_layers) ||
        !read_size(m, "n_vocabulary", MAX_WIDTH, &m->n_vocabulary) ||
        !read_size(m, "n_kv_heads", MAX_HEADS, &m->n_kv_heads) ||
        !read_size(m, "head_dim", MAX_HEADS, &m->head_dim) || !add_buffers(m))
        return false;
    return !problem || !workspace_fail(work, "%s", problem);
}

void model_close(model *m) {
    if (m->device) ekrt_device_wait(m->device);
    for (uint32_t i = 0; i < m->prepared.count; i++)
        ekrt_call_destroy(m->prepared.items[i]->call);
    for (uint32_t i = 0; i < m->buffers.count; i++)
        ekrt_buffer_destroy(m->buffers.items[i]->on_device);
    ekrt_device_close(m->device);
    ekrt_bundle_close(m->bundle);
    tensors_close(&m->tensors);
    cJSON_Delete(m->config);
    path_release(&m->path);
}

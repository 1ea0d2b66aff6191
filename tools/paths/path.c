/* Reads a kernel path's file. Its formulas stay text until there is a model to evaluate them for. */
#include "tools/paths/path.h"

#include "runtime/reader.h"

#include <stdio.h>
#include <string.h>

const char *const path_list_names[PATH_LISTS] = {"preLayer", "decode", "prefill", "postLayer", "sampling"};

/* A number or a truth value is the simplest of formulas. */
static const char *read_formula(ekrt_reader *reader, const cJSON *json, const char *key) {
    const formula_value v = formula_json(key ? ekrt_member(json, key) : json);
    if (v.kind != FORMULA_NUMBER) return ekrt_read_string(reader, json, key);
    char number[32];
    snprintf(number, sizeof number, "%.17g", v.number);
    return ekrt_reader_copy(reader, number);
}

ITEM_READER(read_named_formula) {
    *(named_formula *)item =
        (named_formula){ekrt_reader_copy(reader, json->string), read_formula(reader, json, NULL)};
}

static formula_list read_formulas(ekrt_reader *reader, const cJSON *json, const char *key) {
    static const ekrt_list_type type = {sizeof(named_formula), read_named_formula, .members = true,
                                        .optional = true};
    formula_list list = {0};
    list.items = ekrt_read_list(reader, json, key, &type, NULL, &list.count);
    return list;
}

ITEM_READER(read_step) {
    path_step *step = item;
    ekrt_check_keys(
        reader, json,
        EKRT_WORDS("op", "kernel", "when", "variant", "constants", "weights", "buffers", "arguments"));
    step->op = ekrt_read_string(reader, json, "op");
    step->kernel = ekrt_read_string(reader, json, "kernel");
    if (ekrt_member(json, "when")) step->when = read_formula(reader, json, "when");
    step->variant = ekrt_optional_string(reader, json, "variant");
    step->constants = read_formulas(reader, json, "constants");
    step->weights = read_formulas(reader, json, "weights");
    step->buffers = read_formulas(reader, json, "buffers");
    step->arguments = read_formulas(reader, json, "arguments");
}

ITEM_READER(read_table) {
    path_table *table = item;
    ekrt_check_keys(reader, json, EKRT_WORDS("count", "value"));
    table->name = ekrt_reader_copy(reader, json->string);
    table->count = read_formula(reader, json, "count");
    table->value = read_formula(reader, json, "value");
}

ITEM_READER(read_requirement) {
    path_requirement *requirement = item;
    ekrt_check_keys(reader, json, EKRT_WORDS("that", "otherwise"));
    requirement->that = read_formula(reader, json, "that");
    requirement->otherwise = ekrt_read_string(reader, json, "otherwise");
}

ITEM_READER(read_pattern) {
    *(const char **)item = ekrt_read_string(reader, json, NULL);
}

ITEM_READER(read_cache) {
    kernel_path *path = item;
    ekrt_check_keys(reader, json, EKRT_WORDS("k", "v"));
    path->cache_formats[0] = ekrt_read_string(reader, json, "k");
    path->cache_formats[1] = ekrt_read_string(reader, json, "v");
}

static void read_policies(ekrt_reader *reader, const cJSON *json, kernel_path *path) {
    static const char *const policies[] = {
        [EKRT_CAPABILITY_AWARE] = "capability-aware", [EKRT_LOCKED] = "locked", NULL};
    static const char *const remedies[] = {
        [EKRT_ON_MISMATCH_ERROR] = "error", [EKRT_ON_MISMATCH_REMAP] = "remap", NULL};
    if (ekrt_member(json, "policy"))
        path->policy = (ekrt_policy)ekrt_read_word(reader, json, "policy", policies);
    if (ekrt_member(json, "onMismatch"))
        path->on_mismatch = (ekrt_on_mismatch)ekrt_read_word(reader, json, "onMismatch", remedies);
}

static void read_path(ekrt_reader *reader, const cJSON *json, kernel_path *path) {
    static const ekrt_list_type steps = {.item_bytes = sizeof(path_step), .read = read_step},
                                tables = {sizeof(path_table), read_table, .members = true, .optional = true},
                                requirements = {sizeof(path_requirement), read_requirement, .optional = true},
                                patterns = {sizeof(const char *), read_pattern, .optional = true};
    ekrt_check_schema(reader, json, "schema", PATH_SCHEMA);
    ekrt_check_keys(reader, json,
                    EKRT_WORDS("schema", "id", "description", "activationDtype", "policy", "onMismatch",
                               "cache", "define", "require", "buffers", "tables", "unusedWeights", "preLayer",
                               "decode", "prefill", "postLayer", "sampling"));
    path->id = ekrt_read_string(reader, json, "id");
    ekrt_optional_string(reader, json, "description");
    if (strcmp(ekrt_read_string(reader, json, "activationDtype"), "f32") != 0)
        ekrt_fault_at(reader, "activationDtype", "it must be \"f32\", which is all that the kernels take");
    read_policies(reader, json, path);
    ekrt_read_nested(reader, json, "cache", read_cache, path);
    ekrt_read_object(reader, json, "define");
    path->definitions = read_formulas(reader, json, "define");
    path->requirements.items =
        ekrt_read_list(reader, json, "require", &requirements, NULL, &path->requirements.count);
    path->buffers = read_formulas(reader, json, "buffers");
    path->tables.items = ekrt_read_list(reader, json, "tables", &tables, NULL, &path->tables.count);
    path->unused_weights.items = (const char **)ekrt_read_list(reader, json, "unusedWeights", &patterns, NULL,
                                                               &path->unused_weights.count);
    for (int i = 0; i < PATH_LISTS; i++)
        path->lists[i].items =
            ekrt_read_list(reader, json, path_list_names[i], &steps, NULL, &path->lists[i].count);
}

bool path_parse(const char *file, const char *source, size_t size, kernel_path *path) {
    *path = (kernel_path){.file = file};
    ekrt_reader reader = {.file = file, .owned = &path->owned};
    cJSON *json = ekrt_parse_document(&reader, source, size);
    if (reader.status == EKRT_OK) read_path(&reader, json, path);
    cJSON_Delete(json);
    return reader.status == EKRT_OK;
}

void path_release(kernel_path *path) {
    ekrt_blocks_free(path->owned);
    path->owned = NULL;
}

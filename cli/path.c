/* Reads a kernel path's file. Its formulas stay text until there is a model to evaluate them for. */
#include "cli/path.h"

#include "runtime/fields.h"

#include <stdio.h>
#include <string.h>

const char *const path_list_names[PATH_LISTS] = {"preLayer", "decode", "prefill", "postLayer", "sampling"};

static void read_text(ekrt_reader *reader, const cJSON *json, void *to) {
    const char *string = ekrt_read_string(reader, json, NULL);
    if (to) *(const char **)to = string;
}

/* A number or a truth value is the simplest of formulas. */
static void read_formula(ekrt_reader *reader, const cJSON *json, void *to) {
    const formula_value v = formula_json(json);
    char number[32];
    snprintf(number, sizeof number, "%.17g", v.number);
    if (v.kind != FORMULA_NUMBER && v.kind != FORMULA_STRING)
        ekrt_reader_fault(reader, "expected a string or a number");
    *(const char **)to = ekrt_reader_copy(reader, v.string ? v.string : number);
}

static void read_named_formula(ekrt_reader *reader, const cJSON *json, void *to) {
    named_formula *formula = to;
    formula->name = ekrt_reader_copy(reader, json->string);
    read_formula(reader, json, (void *)&formula->source);
}

static void read_formulas(ekrt_reader *reader, const cJSON *json, void *to) {
    formula_list *list = to;
    list->items = ekrt_read_items(reader, json, true, sizeof *list->items, read_named_formula, &list->count);
}

static void read_step(ekrt_reader *reader, const cJSON *json, void *to) {
    path_step *step = to;
    const ekrt_field fields[] = {{"op", read_text, (void *)&step->op, true},
                                 {"kernel", read_text, (void *)&step->kernel, true},
                                 {"when", read_formula, (void *)&step->when, false},
                                 {"variant", read_text, (void *)&step->variant, false},
                                 {"constants", read_formulas, &step->constants, false},
                                 {"weights", read_formulas, &step->weights, false},
                                 {"buffers", read_formulas, &step->buffers, false},
                                 {"arguments", read_formulas, &step->arguments, false}};
    ekrt_read_fields(reader, json, fields, COUNT_OF(fields));
}

static void read_steps(ekrt_reader *reader, const cJSON *json, void *to) {
    path_steps *list = to;
    list->items = ekrt_read_items(reader, json, false, sizeof *list->items, read_step, &list->count);
}

static void read_table(ekrt_reader *reader, const cJSON *json, void *to) {
    path_table *table = to;
    table->name = ekrt_reader_copy(reader, json->string);
    const ekrt_field fields[] = {{"count", read_formula, (void *)&table->count, true},
                                 {"value", read_formula, (void *)&table->value, true}};
    ekrt_read_fields(reader, json, fields, COUNT_OF(fields));
}

static void read_tables(ekrt_reader *reader, const cJSON *json, void *to) {
    path_tables *list = to;
    list->items = ekrt_read_items(reader, json, true, sizeof *list->items, read_table, &list->count);
}

static void read_requirement(ekrt_reader *reader, const cJSON *json, void *to) {
    path_requirement *requirement = to;
    const ekrt_field fields[] = {{"that", read_formula, (void *)&requirement->that, true},
                                 {"otherwise", read_text, (void *)&requirement->otherwise, true}};
    ekrt_read_fields(reader, json, fields, COUNT_OF(fields));
}

static void read_requirements(ekrt_reader *reader, const cJSON *json, void *to) {
    path_requirements *list = to;
    list->items = ekrt_read_items(reader, json, false, sizeof *list->items, read_requirement, &list->count);
}

static void read_patterns(ekrt_reader *reader, const cJSON *json, void *to) {
    path_patterns *list = to;
    list->items =
        (const char **)ekrt_read_items(reader, json, false, sizeof *list->items, read_text, &list->count);
}

static void read_cache(ekrt_reader *reader, const cJSON *json, void *to) {
    kernel_path *path = to;
    const ekrt_field fields[] = {{"k", read_text, (void *)&path->cache_formats[0], true},
                                 {"v", read_text, (void *)&path->cache_formats[1], true}};
    ekrt_read_fields(reader, json, fields, COUNT_OF(fields));
}

static void read_policy(ekrt_reader *reader, const cJSON *json, void *to) {
    static const char *const words[] = {
        [EKRT_CAPABILITY_AWARE] = "capability-aware", [EKRT_LOCKED] = "locked", NULL};
    *(ekrt_policy *)to = (ekrt_policy)ekrt_read_word(reader, json, NULL, words);
}

static void read_on_mismatch(ekrt_reader *reader, const cJSON *json, void *to) {
    static const char *const words[] = {
        [EKRT_ON_MISMATCH_ERROR] = "error", [EKRT_ON_MISMATCH_REMAP] = "remap", NULL};
    *(ekrt_on_mismatch *)to = (ekrt_on_mismatch)ekrt_read_word(reader, json, NULL, words);
}

static void check_activations(ekrt_reader *reader, const cJSON *json, void *to) {
    (void)to;
    if (strcmp(ekrt_read_string(reader, json, NULL), "f32") != 0)
        ekrt_reader_fault(reader, "it must be \"f32\", which is all that the kernels take");
}

static void check_schema(ekrt_reader *reader, const cJSON *json, void *to) {
    (void)to;
    const int64_t schema = ekrt_read_integer(reader, json, NULL, 1, INT32_MAX);
    if (schema > PATH_SCHEMA)
        ekrt_reader_fault(reader, "%d needs a newer ekgen; this one reads %d", (int)schema, PATH_SCHEMA);
}

static void read_path(ekrt_reader *reader, const cJSON *json, kernel_path *path) {
    /* First, because a later schema explains whatever else is unknown. */
    const cJSON *schema = cJSON_GetObjectItemCaseSensitive(json, "schema");
    const size_t outer = ekrt_enter(reader, "schema");
    if (schema) check_schema(reader, schema, NULL);
    ekrt_leave(reader, outer);
    const ekrt_field fields[] = {
        {"schema", check_schema, NULL, true},
        {"id", read_text, (void *)&path->id, true},
        {"description", read_text, NULL, false},
        {"activationDtype", check_activations, NULL, true},
        {"policy", read_policy, &path->policy, false},
        {"onMismatch", read_on_mismatch, &path->on_mismatch, false},
        {"cache", read_cache, path, false},
        {"define", read_formulas, &path->definitions, true},
        {"require", read_requirements, &path->requirements, false},
        {"buffers", read_formulas, &path->buffers, false},
        {"tables", read_tables, &path->tables, false},
        {"unusedWeights", read_patterns, &path->unused_weights, false},
        {path_list_names[PATH_PRE_LAYER], read_steps, &path->lists[PATH_PRE_LAYER], true},
        {path_list_names[PATH_DECODE], read_steps, &path->lists[PATH_DECODE], true},
        {path_list_names[PATH_PREFILL], read_steps, &path->lists[PATH_PREFILL], true},
        {path_list_names[PATH_POST_LAYER], read_steps, &path->lists[PATH_POST_LAYER], true},
        {path_list_names[PATH_SAMPLING], read_steps, &path->lists[PATH_SAMPLING], true}};
    ekrt_read_fields(reader, json, fields, COUNT_OF(fields));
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

/* Reads ekgen.json, whose schema is in docs/cli.md. An error names the file and the field. */
#include "cli/compiler/compiler.h"
#include "support/files.h"
#include "support/suggest.h"

#include <cJSON.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SCHEMA = 1, LONGEST_NAME = 120, MAX_MEBIBYTES = 8, MAX_KEYS = 1024 };

typedef struct {
    cli *self;
    config *result;
} reader;

static bool refuse(const reader *r, const char *field, const char *problem) {
    const char *message =
        arena_printf(r->self->memory, "%s: %s%s%s", r->result->path, field, *field ? ": " : "", problem);
    cli_fail(r->self, "%s", terminal_plain(r->self->memory, message));
    return false;
}

static const char *member_path(const reader *r, const char *parent, const char *key) {
    return arena_printf(r->self->memory, "%s%s%s", parent, *parent ? "." : "", key);
}

/* `keys` is null-terminated, or null to allow any. */
static bool check_object(const reader *r, const cJSON *json, const char *field, const char *const *keys) {
    arena *memory = r->self->memory;
    if (!cJSON_IsObject(json)) return refuse(r, field, "expected an object");
    if (cJSON_GetArraySize(json) > MAX_KEYS)
        return refuse(r, field, arena_printf(memory, "more than the limit of %d keys", MAX_KEYS));
    string_list known = {0};
    for (; keys && *keys; keys++)
        LIST_PUSH(memory, known, *keys);
    for (const cJSON *member = json->child; member; member = member->next) {
        const char *path = member_path(r, field, member->string);
        if (cJSON_GetObjectItemCaseSensitive(json, member->string) != member)
            return refuse(r, path, "given twice");
        if (keys && !string_list_has(&known, member->string))
            return refuse(
                r, path,
                arena_printf(memory, "unknown key%s", suggest_ending(memory, member->string, &known)));
    }
    return true;
}

static const char *setting_value(arena *memory, const cJSON *json) {
    if (cJSON_IsBool(json)) return cJSON_IsTrue(json) ? "1" : "0";
    if (cJSON_IsString(json))
        return setting_is_word(json->valuestring) ? arena_string(memory, json->valuestring) : NULL;
    if (!cJSON_IsNumber(json) || json->valuedouble != trunc(json->valuedouble) ||
        fabs(json->valuedouble) > UINT32_MAX)
        return NULL;
    return arena_printf(memory, "%lld", (long long)json->valuedouble);
}

static bool read_settings(const reader *r, const cJSON *parent, const char *field, const char *key,
                          instance_settings *settings) {
    arena *memory = r->self->memory;
    const cJSON *json = cJSON_GetObjectItemCaseSensitive(parent, key);
    if (!json) return true;
    field = member_path(r, field, key);
    if (!check_object(r, json, field, NULL)) return false;
    for (const cJSON *member = json->child; member; member = member->next) {
        const char *value = setting_value(memory, member), *path = member_path(r, field, member->string);
        if (!setting_is_word(member->string)) return refuse(r, path, "the key is not a name");
        if (!value) return refuse(r, path, "expected a name or a 32-bit whole number");
        settings_put(memory, settings, arena_string(memory, member->string), value);
    }
    return true;
}

static bool is_identifier(const char *name) {
    for (const char *c = name; name && *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_') return false;
    return name && isalpha((unsigned char)name[0]) && strlen(name) <= LONGEST_NAME;
}

static bool read_instance(const reader *r, const cJSON *json, const char *field) {
    static const char *const keys[] = {"operator", "constants", "options", "name", NULL};
    arena *memory = r->self->memory;
    if (!check_object(r, json, field, keys)) return false;
    const char *op = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "operator"));
    if (!op) return refuse(r, member_path(r, field, "operator"), "expected an operator's name");
    instance_spec spec = {.op = arena_string(memory, op)};
    const cJSON *name = cJSON_GetObjectItemCaseSensitive(json, "name");
    if (name && !is_identifier(cJSON_GetStringValue(name)))
        return refuse(r, member_path(r, field, "name"),
                      arena_printf(memory,
                                   "expected a letter, then letters, digits or _, and at most %d in all",
                                   LONGEST_NAME));
    if (name) spec.name = arena_string(memory, name->valuestring);
    if (!read_settings(r, json, field, "constants", &spec.constants) ||
        !read_settings(r, json, field, "options", &spec.options))
        return false;
    LIST_PUSH(memory, r->result->instances, spec);
    return true;
}

static bool read_file_name(const reader *r, const cJSON *json, const char *field) {
    arena *memory = r->self->memory;
    if (!cJSON_IsString(json)) return refuse(r, field, "expected a file's name");
    const char *path = path_join(memory, path_directory(memory, r->result->path), json->valuestring);
    if (!file_exists(path)) return refuse(r, field, arena_printf(memory, "there is no file %s", path));
    LIST_PUSH(memory, r->result->files, path);
    return true;
}

static bool read_array(const reader *r, const cJSON *parent, const char *key,
                       bool (*read_item)(const reader *, const cJSON *, const char *)) {
    const cJSON *json = cJSON_GetObjectItemCaseSensitive(parent, key);
    if (!json) return true;
    if (!cJSON_IsArray(json)) return refuse(r, key, "expected an array");
    uint32_t index = 0;
    for (const cJSON *item = json->child; item; item = item->next)
        if (!read_item(r, item, arena_printf(r->self->memory, "%s[%u]", key, index++))) return false;
    return true;
}

static bool read_document(const reader *r, const cJSON *json) {
    static const char *const keys[] = {"schema", "default_set", "files", "instances", NULL};
    /* A newer file's keys are not mistakes, so its version comes first. */
    const double schema = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(json, "schema"));
    if (schema > SCHEMA)
        return refuse(
            r, "schema",
            arena_printf(r->self->memory, "%g needs a newer ekgen; this one reads %d", schema, SCHEMA));
    if (!check_object(r, json, "", keys)) return false;
    if (schema != SCHEMA) return refuse(r, "schema", arena_printf(r->self->memory, "expected %d", SCHEMA));
    const cJSON *default_set = cJSON_GetObjectItemCaseSensitive(json, "default_set");
    if (default_set && !cJSON_IsBool(default_set)) return refuse(r, "default_set", "expected true or false");
    r->result->default_set = cJSON_IsTrue(default_set);
    return read_array(r, json, "files", read_file_name) && read_array(r, json, "instances", read_instance);
}

/* A copy with blanks for the comments, so that every place in it is the same as in the file. */
static char *without_comments(arena *memory, const source_file *file) {
    char *copy = arena_copy(memory, file->chars, file->length + 1);
    bool in_string = false;
    for (char *c = copy; *c; c++) {
        if (in_string && c[0] == '\\' && c[1]) {
            c++;
        } else if (*c == '"') {
            in_string = !in_string;
        } else if (!in_string && c[0] == '/' && c[1] == '/') {
            memset(c, ' ', strcspn(c, "\r\n"));
        } else if (!in_string && c[0] == '/' && c[1] == '*') {
            const char *end = strstr(c + 2, "*/");
            if (!end) break;
            memset(c, ' ', (size_t)(end + 2 - c));
        }
    }
    return copy;
}

static void report_syntax(cli *self, const source_file *file, const char *end) {
    source_location at = {file, 1, 1};
    for (const char *c = file->chars; c < end; c++) {
        at.line += *c == '\n';
        at.column = *c == '\n' ? 1 : at.column + 1;
    }
    diagnostics diag = {.messages = {.memory = self->memory}, .colour = terminal_has_colour()};
    diag_report(&diag, DIAG_ERROR, at, "not valid JSON");
    diag_report(&diag, DIAG_HELP, (source_location){0}, "%s",
                strlen(file->chars) < file->length
                    ? "save the file as UTF-8"
                    : "look for a missing bracket, quote or comma, or a comma after a last item");
    fputs(diag.messages.chars, stderr);
    self->status = STATUS_FAILED;
}

bool config_read(cli *self, const char *path, config *result) {
    *result = (config){.path = path};
    source_file file = {.path = path};
    file.chars = file_read_at_most(self->memory, path, (size_t)MAX_MEBIBYTES << 20, &file.length);
    if (!file.chars) {
        cli_fail(self, "cannot read %s: %s", path,
                 errno == EFBIG
                     ? arena_printf(self->memory, "it is longer than the limit of %d MiB", MAX_MEBIBYTES)
                     : strerror(errno));
        return false;
    }
    const char *source = without_comments(self->memory, &file), *end = source;
    cJSON *json = cJSON_ParseWithLengthOpts(source, file.length + 1, &end, true);
    if (!json) report_syntax(self, &file, file.chars + (end - source));
    const bool good = json && read_document(&(reader){self, result}, json);
    cJSON_Delete(json);
    return good;
}

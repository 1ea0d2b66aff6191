/* Reads abi.json, whose schema is in docs/eliza.md. An error names the file and the field. */
#include "compiler/abi.h"
#include "runtime/reader.h"
#include "support/files.h"
#include "support/suggest.h"

#include <errno.h>
#include <string.h>

enum { SCHEMA = 1 };

typedef struct {
    arena *memory;
    abi *result;
    string_list *editions;  /* those met so far */
    abi_target *target;     /* being read, with the entries so far */
    setting_list *settings; /* being read; or the target's, from which an entry's start */
    string_list *strings;   /* being read */
} scope;

/* Items go to the arena as they are read, so the reader's own lists hold nothing. */
static void read_each(ekrt_reader *reader, const cJSON *json, const char *key, bool members,
                      ekrt_item_reader read, scope within) {
    ekrt_read_list(reader, json, key, &(ekrt_list_type){.read = read, .members = members, .optional = true},
                   &within, NULL);
}

/* These end up in file names and in generated code. Where there is an `otherwise`, the key may be absent. */
static const char *read_word(ekrt_reader *reader, const scope *s, const cJSON *json, const char *key,
                             const char *otherwise) {
    if (otherwise && !ekrt_member(json, key)) return otherwise;
    const char *word = ekrt_read_string(reader, json, key);
    if (!setting_is_word(word) || word[0] == '.')
        ekrt_reader_fault(reader, "\"%s\" is not a plain name", word);
    return arena_string(s->memory, word);
}

ITEM_READER(read_string) {
    const scope *s = context;
    LIST_PUSH(s->memory, *s->strings, arena_string(s->memory, ekrt_read_string(reader, json, NULL)));
}

/* Replaces a constant without writing to the list that it may have been copied from. */
ITEM_READER(read_constant) {
    const scope *s = context;
    const char *value =
        cJSON_IsNumber(json)
            ? arena_printf(s->memory, "%lld",
                           (long long)ekrt_read_integer(reader, json, NULL, INT32_MIN, UINT32_MAX))
            : read_word(reader, s, json, NULL, NULL);
    setting_list fresh = {0};
    for (uint32_t i = 0; i < s->settings->count; i++)
        if (strcmp(s->settings->items[i].name, json->string) != 0)
            LIST_PUSH(s->memory, fresh, s->settings->items[i]);
    LIST_PUSH(s->memory, fresh, {arena_string(s->memory, json->string), value});
    *s->settings = fresh;
}

static void read_edition(ekrt_reader *reader, const cJSON *json, scope within) {
    if (!ekrt_member(json, "editions")) return;
    const cJSON *editions = ekrt_read_object(reader, json, "editions");
    for (const cJSON *each = reader->status == EKRT_OK ? editions->child : NULL; each; each = each->next)
        if (!string_list_has(within.editions, each->string))
            LIST_PUSH(within.memory, *within.editions, arena_string(within.memory, each->string));
    if (within.result->edition)
        read_each(reader, editions, within.result->edition, true, read_constant, within);
}

static const abi_entry *earlier_entry(const abi_target *target, const char *name) {
    for (uint32_t i = 0; i < target->entry_count; i++)
        if (!strcmp(target->entries[i].name, name)) return &target->entries[i];
    return NULL;
}

ITEM_READER(read_entry) {
    scope within = *(const scope *)context;
    ekrt_check_keys(reader, json,
                    EKRT_WORDS("name", "like", "symbol", "file", "plan", "operator", "constants", "editions",
                               "parameters", "guard"));
    const char *name = read_word(reader, &within, json, "name", NULL);
    abi_entry entry = {.symbol = name, .constants = *within.settings};
    if (ekrt_member(json, "like")) {
        const abi_entry *model = earlier_entry(within.target, ekrt_read_string(reader, json, "like"));
        if (model)
            entry = *model;
        else
            ekrt_reader_fault(reader, "\"like\" must name an earlier entry");
    }
    if (earlier_entry(within.target, name)) ekrt_reader_fault(reader, "two entries are named %s", name);
    entry.name = name;
    entry.symbol = read_word(reader, &within, json, "symbol", entry.symbol);
    entry.file = read_word(reader, &within, json, "file", entry.file);
    entry.plan = read_word(reader, &within, json, "plan", entry.plan);
    entry.operator_name = read_word(reader, &within, json, "operator", entry.operator_name);
    if (!known_operator_find(entry.operator_name))
        ekrt_reader_fault(reader, "\"%s\" is not a built-in operator", entry.operator_name);
    if (ekrt_member(json, "guard")) entry.guard = read_word(reader, &within, json, "guard", NULL);
    if (ekrt_member(json, "parameters")) entry.parameters = (string_list){0};
    within.settings = &entry.constants;
    within.strings = &entry.parameters;
    read_each(reader, json, "parameters", false, read_string, within);
    read_each(reader, json, "constants", true, read_constant, within);
    read_edition(reader, json, within);
    ((abi_entry *)within.target->entries)[within.target->entry_count++] = entry;
}

ITEM_READER(read_target) {
    scope within = *(const scope *)context;
    ekrt_check_keys(reader, json, EKRT_WORDS("name", "directory", "constants", "entries"));
    const int entries = cJSON_GetArraySize(cJSON_GetObjectItemCaseSensitive(json, "entries"));
    abi_target target = {.name = read_word(reader, &within, json, "name", NULL),
                         .directory =
                             arena_string(within.memory, ekrt_read_string(reader, json, "directory")),
                         .entries = ARENA_ARRAY(within.memory, abi_entry, entries)};
    const emitter *known = emitter_find(target.name);
    if (!known || !known->abi_variant)
        ekrt_reader_fault(reader, "an ABI cannot have the target %s", target.name);
    setting_list shared = {0};
    within.target = &target;
    within.settings = &shared;
    read_each(reader, json, "constants", true, read_constant, within);
    read_each(reader, json, "entries", false, read_entry, within);
    LIST_PUSH(within.memory, within.result->targets, target);
}

static void read_abi(ekrt_reader *reader, const cJSON *json, scope within) {
    abi *a = within.result;
    ekrt_check_schema(reader, json, "schema", SCHEMA);
    ekrt_check_keys(reader, json, EKRT_WORDS("schema", "name", "files", "targets"));
    a->name = read_word(reader, &within, json, "name", NULL);
    within.strings = &a->files;
    read_each(reader, json, "files", false, read_string, within);
    for (uint32_t i = 0; i < a->files.count; i++)
        a->files.items[i] =
            path_join(within.memory, path_directory(within.memory, a->path), a->files.items[i]);
    read_each(reader, json, "targets", false, read_target, within);
    if (a->edition && !string_list_has(within.editions, a->edition))
        ekrt_reader_fault(reader, "%s has no edition '%s'%s", a->name, a->edition,
                          suggest_ending(within.memory, a->edition, within.editions));
}

const abi *abi_read(workspace *work, const char *path, const char *edition) {
    size_t length = 0;
    const char *source = file_read(work->memory, path, &length);
    if (!source) {
        workspace_fail(work, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    abi *result = ARENA_NEW(work->memory, abi);
    *result = (abi){.edition = edition, .path = path};
    struct ekrt_block *owned = NULL;
    ekrt_reader reader = {.file = path, .owned = &owned, .nearest = suggest_nearest_word};
    cJSON *json = ekrt_parse_document(&reader, source, length);
    read_abi(&reader, json, (scope){.memory = work->memory, .result = result, .editions = &(string_list){0}});
    cJSON_Delete(json);
    ekrt_blocks_free(owned);
    if (reader.status == EKRT_OK) return result;
    workspace_fail(work, "%s", ekrt_error());
    return NULL;
}

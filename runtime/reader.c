/* Typed, checked access to a JSON file. */
#include "runtime/reader.h"

#include "runtime/file.h"
#include "runtime/json_place.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct ekrt_block {
    struct ekrt_block *next;
    max_align_t bytes[];
};

enum { MAX_KEYS = 1024 };

/* Adds a key to the reader's place, and returns the length that the place had. */
static size_t enter(ekrt_reader *reader, const char *key) {
    const size_t outer = strlen(reader->place);
    if (key) ekrt_append(reader->place, sizeof reader->place, "%s%.64s", outer ? "." : "", key);
    return outer;
}

void ekrt_fault_at(ekrt_reader *reader, const char *key, const char *format, ...) {
    if (reader->status != EKRT_OK) return;
    enter(reader, key);
    char problem[1024] = "";
    ekrt_append(problem, sizeof problem, "%s%s", reader->place, reader->place[0] ? ": " : "");
    va_list arguments;
    va_start(arguments, format);
    ekrt_append_list(problem, sizeof problem, format, arguments);
    va_end(arguments);
    ekrt_blob again = {0};
    if (reader->place[0] && (reader->text || ekrt_read_file(reader->file, &again))) {
        const json_position at = ekrt_json_find(reader->text ? reader->text : again.bytes, reader->place);
        ekrt_append(problem, sizeof problem, " (line %zu, column %zu)", at.line, at.column);
    }
    free(again.bytes);
    /* It quotes the file, and a terminal would obey control characters. */
    for (char *c = problem; *c; c++)
        if ((unsigned char)*c < ' ') *c = '?';
    reader->status = EKRT_FAIL(EKRT_BAD_BUNDLE, "%s: %s", reader->file, problem);
}

static void report_syntax(ekrt_reader *reader, const char *text, const char *end) {
    const json_position at = ekrt_json_position(text, end ? end : text);
    ekrt_reader_fault(reader,
                      "line %zu, column %zu: not valid JSON; look for a missing bracket, quote or comma, "
                      "a comma after a last item, or a file that is not saved as UTF-8",
                      at.line, at.column);
}

cJSON *ekrt_parse_document(ekrt_reader *reader, const char *text, size_t size) {
    const char *end = NULL;
    reader->text = text;
    errno = 0;
    cJSON *document = cJSON_ParseWithLengthOpts(text, size + 1, &end, true);
    if (!document && errno == ENOMEM) reader->status = EKRT_NO_MEMORY();
    if (!document) report_syntax(reader, text, end);
    ekrt_read_object(reader, document, NULL);
    return document;
}

cJSON *ekrt_read_document(ekrt_reader *reader) {
    ekrt_blob text;
    reader->status = ekrt_read_bundle_file(reader->file, &text);
    if (reader->status != EKRT_OK) return NULL;
    cJSON *document = ekrt_parse_document(reader, text.bytes, text.size);
    free(text.bytes);
    reader->text = NULL;
    return document;
}

void *ekrt_reader_allocate(ekrt_reader *reader, size_t bytes) {
    if (reader->status != EKRT_OK) return NULL;
    struct ekrt_block *block = calloc(1, sizeof *block + bytes);
    if (!block) {
        reader->status = EKRT_NO_MEMORY();
        return NULL;
    }
    block->next = *reader->owned;
    *reader->owned = block;
    return block->bytes;
}

const char *ekrt_reader_copy(ekrt_reader *reader, const char *string) {
    const size_t size = strlen(string) + 1;
    char *copy = ekrt_reader_allocate(reader, size);
    return copy ? memcpy(copy, string, size) : "";
}

void ekrt_blocks_free(struct ekrt_block *blocks) {
    while (blocks) {
        struct ekrt_block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

/* ---- Objects */

const cJSON *ekrt_member(const cJSON *object, const char *key) {
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(member) ? NULL : member;
}

static uint32_t index_of(const char *word, const char *const *words) {
    uint32_t i = 0;
    while (words[i] && strcmp(word, words[i]) != 0)
        i++;
    return i;
}

static void report_unknown(ekrt_reader *reader, const char *key, const char *opening, const char *word,
                           const char *const *words) {
    const char *meant = reader->nearest ? reader->nearest(word, words) : NULL;
    char known[512] = "";
    for (uint32_t i = 0; words[i]; i++)
        ekrt_append(known, sizeof known, "%s%s", i ? ", " : "; ekgen " EKGEN_VERSION " knows ", words[i]);
    if (meant)
        ekrt_fault_at(reader, key, "%s; did you mean '%s'?", opening, meant);
    else
        ekrt_fault_at(reader, key, "%s%s", opening, known);
}

void ekrt_check_keys(ekrt_reader *reader, const cJSON *json, const char *const *keys) {
    if (!ekrt_read_object(reader, json, NULL)) return;
    if (cJSON_GetArraySize(json) > MAX_KEYS)
        ekrt_reader_fault(reader, "more than the limit of %d keys", MAX_KEYS);
    for (const cJSON *member = json->child; member && reader->status == EKRT_OK; member = member->next) {
        if (cJSON_GetObjectItemCaseSensitive(json, member->string) != member)
            ekrt_fault_at(reader, member->string, "the key is given twice");
        if (keys && !keys[index_of(member->string, keys)])
            report_unknown(reader, member->string, "unknown key", member->string, keys);
    }
}

void ekrt_check_schema(ekrt_reader *reader, const cJSON *json, const char *key, int newest) {
    const int64_t schema = ekrt_read_integer(reader, json, key, 1, UINT32_MAX);
    if (schema > newest)
        ekrt_fault_at(reader, key, "%" PRId64 " needs a newer ekgen; this one reads %d", schema, newest);
}

/* ---- Values */

/* Null after a fault. */
static const cJSON *typed(ekrt_reader *reader, const cJSON *json, const char *key,
                          cJSON_bool (*has_type)(const cJSON *), const char *type) {
    if (key && !cJSON_IsObject(json)) ekrt_reader_fault(reader, "expected an object");
    const cJSON *value = key ? cJSON_GetObjectItemCaseSensitive(json, key) : json;
    if (key && !value) ekrt_fault_at(reader, key, "it is missing");
    if (!has_type(value)) ekrt_fault_at(reader, key, "expected %s", type);
    return reader->status == EKRT_OK ? value : NULL;
}

const cJSON *ekrt_read_object(ekrt_reader *reader, const cJSON *json, const char *key) {
    return typed(reader, json, key, cJSON_IsObject, "an object");
}

const cJSON *ekrt_read_array(ekrt_reader *reader, const cJSON *json, const char *key) {
    return typed(reader, json, key, cJSON_IsArray, "a list");
}

static const char *borrow_string(ekrt_reader *reader, const cJSON *json, const char *key) {
    const cJSON *value = typed(reader, json, key, cJSON_IsString, "a string");
    return value ? value->valuestring : "";
}

const char *ekrt_read_string(ekrt_reader *reader, const cJSON *json, const char *key) {
    return ekrt_reader_copy(reader, borrow_string(reader, json, key));
}

bool ekrt_read_bool(ekrt_reader *reader, const cJSON *json, const char *key) {
    return cJSON_IsTrue(typed(reader, json, key, cJSON_IsBool, "true or false"));
}

double ekrt_read_number(ekrt_reader *reader, const cJSON *json, const char *key) {
    const cJSON *value = typed(reader, json, key, cJSON_IsNumber, "a number");
    if (value && isfinite(value->valuedouble)) return value->valuedouble;
    ekrt_fault_at(reader, key, "the number is too large");
    return 0;
}

int64_t ekrt_read_integer(ekrt_reader *reader, const cJSON *json, const char *key, int64_t low,
                          int64_t high) {
    const double number = ekrt_read_number(reader, json, key);
    if (number >= (double)low && number <= (double)high && number == (double)(int64_t)number)
        return (int64_t)number;
    ekrt_fault_at(reader, key, "expected a whole number from %" PRId64 " to %" PRId64 ", not %.15g", low,
                  high, number);
    return 0;
}

static uint32_t match_word(ekrt_reader *reader, const char *key, const char *word, const char *const *words) {
    const uint32_t index = index_of(word, words);
    if (words[index]) return index;
    char opening[128] = "";
    ekrt_append(opening, sizeof opening, "\"%.100s\" is unknown", word);
    report_unknown(reader, key, opening, word, words);
    return 0;
}

uint32_t ekrt_match_word(ekrt_reader *reader, const char *word, const char *const *words) {
    return match_word(reader, NULL, word, words);
}

uint32_t ekrt_read_word(ekrt_reader *reader, const cJSON *json, const char *key, const char *const *words) {
    return match_word(reader, key, borrow_string(reader, json, key), words);
}

const char *ekrt_optional_string(ekrt_reader *reader, const cJSON *json, const char *key) {
    return ekrt_member(json, key) ? ekrt_read_string(reader, json, key) : NULL;
}

bool ekrt_optional_bool(ekrt_reader *reader, const cJSON *json, const char *key) {
    return ekrt_member(json, key) && ekrt_read_bool(reader, json, key);
}

int64_t ekrt_optional_integer(ekrt_reader *reader, const cJSON *json, const char *key, int64_t low,
                              int64_t high) {
    return ekrt_member(json, key) ? ekrt_read_integer(reader, json, key, low, high) : 0;
}

/* ---- Lists */

const void *ekrt_find_named(const void *items, uint32_t count, size_t item_bytes, const char *name) {
    for (uint32_t i = 0; i < count; i++) {
        const void *item = (const char *)items + i * item_bytes;
        if (strcmp(*(const char *const *)item, name) == 0) return item;
    }
    return NULL;
}

static void *read_items(ekrt_reader *reader, const cJSON *list, const ekrt_list_type *type,
                        const void *context, uint32_t *count) {
    if (type->members) ekrt_check_keys(reader, list, NULL);
    char *items = ekrt_reader_allocate(reader, (size_t)cJSON_GetArraySize(list) * type->item_bytes);
    for (const cJSON *entry = items ? list->child : NULL; entry && reader->status == EKRT_OK;
         entry = entry->next) {
        void *item = items + *count * type->item_bytes;
        const size_t outer = enter(reader, type->members ? entry->string : NULL);
        if (!type->members) ekrt_append(reader->place, sizeof reader->place, "[%u]", *count);
        type->read(reader, entry, item, *count, context);
        if (type->named && reader->status == EKRT_OK) {
            const char *name = *(const char **)item;
            if (ekrt_find_named(items, *count, type->item_bytes, name))
                ekrt_reader_fault(reader, "the name \"%s\" is used twice", name);
        }
        reader->place[outer] = 0;
        *count += reader->status == EKRT_OK;
    }
    return items;
}

void *ekrt_read_list(ekrt_reader *reader, const cJSON *json, const char *key, const ekrt_list_type *type,
                     const void *context, uint32_t *count) {
    uint32_t read = 0;
    void *items = NULL;
    if (!type->optional || ekrt_member(json, key)) {
        const cJSON *list = (type->members ? ekrt_read_object : ekrt_read_array)(reader, json, key);
        const size_t outer = enter(reader, key);
        if (list) items = read_items(reader, list, type, context, &read);
        reader->place[outer] = 0;
    }
    if (count) *count = read;
    return items;
}

void ekrt_read_nested(ekrt_reader *reader, const cJSON *json, const char *key, ekrt_item_reader read,
                      void *item) {
    if (reader->status != EKRT_OK || !ekrt_member(json, key)) return;
    const size_t outer = enter(reader, key);
    read(reader, ekrt_member(json, key), item, 0, NULL);
    reader->place[outer] = 0;
}

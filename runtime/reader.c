/* Typed, checked access to a JSON file. */
#include "runtime/reader.h"

#include "runtime/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct ekrt_block {
    struct ekrt_block *next;
    max_align_t bytes[];
};

void ekrt_reader_fault(ekrt_reader *reader, const char *format, ...) {
    if (reader->status != EKRT_OK) return;
    char problem[512] = "";
    va_list arguments;
    va_start(arguments, format);
    ekrt_append_list(problem, sizeof problem, format, arguments);
    va_end(arguments);
    reader->status = EKRT_FAIL(EKRT_BAD_BUNDLE, "%s: %s%s%s", reader->file, reader->place,
                               reader->place[0] ? ": " : "", problem);
}

static size_t line_of(const char *text, const char *at) {
    size_t line = 1;
    for (; at && text < at; text++)
        line += *text == '\n';
    return line;
}

cJSON *ekrt_parse_document(ekrt_reader *reader, const char *text, size_t size) {
    const char *end = NULL;
    errno = 0;
    cJSON *document = cJSON_ParseWithLengthOpts(text, size + 1, &end, true);
    if (!document && errno == ENOMEM) reader->status = EKRT_NO_MEMORY();
    if (!document) ekrt_reader_fault(reader, "line %zu is not valid JSON", line_of(text, end));
    if (!cJSON_IsObject(document)) ekrt_reader_fault(reader, "the file must hold an object");
    return document;
}

cJSON *ekrt_read_document(ekrt_reader *reader) {
    ekrt_blob text;
    reader->status = ekrt_read_bundle_file(reader->file, &text);
    if (reader->status != EKRT_OK) return NULL;
    cJSON *document = ekrt_parse_document(reader, text.bytes, text.size);
    free(text.bytes);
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

bool ekrt_has_member(const cJSON *object, const char *key) {
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
    return member && !cJSON_IsNull(member);
}

static void wrong_value(ekrt_reader *reader, const char *key, const char *expected) {
    if (key)
        ekrt_reader_fault(reader, "\"%s\" must be %s", key, expected);
    else
        ekrt_reader_fault(reader, "expected %s", expected);
}

/* Null after a fault. */
static const cJSON *typed(ekrt_reader *reader, const cJSON *json, const char *key,
                          cJSON_bool (*has_type)(const cJSON *), const char *type) {
    if (key && !cJSON_IsObject(json)) wrong_value(reader, NULL, "an object");
    const cJSON *value = key ? cJSON_GetObjectItemCaseSensitive(json, key) : json;
    if (key && !value) ekrt_reader_fault(reader, "\"%s\" is missing", key);
    if (!has_type(value)) wrong_value(reader, key, type);
    return reader->status == EKRT_OK ? value : NULL;
}

const cJSON *ekrt_read_object(ekrt_reader *reader, const cJSON *json, const char *key) {
    return typed(reader, json, key, cJSON_IsObject, "an object");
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

int64_t ekrt_read_integer(ekrt_reader *reader, const cJSON *json, const char *key, int64_t low,
                          int64_t high) {
    const cJSON *value = typed(reader, json, key, cJSON_IsNumber, "a number");
    if (!value) return 0;
    const double number = value->valuedouble;
    if (number >= (double)low && number <= (double)high && number == (double)(int64_t)number)
        return (int64_t)number;
    char expected[128] = "";
    ekrt_append(expected, sizeof expected, "a whole number from %" PRId64 " to %" PRId64 ", not %.15g", low,
                high, number);
    wrong_value(reader, key, expected);
    return 0;
}

uint32_t ekrt_match_word(ekrt_reader *reader, const char *word, const char *const *words) {
    for (uint32_t i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0) return i;
    char known[256] = "";
    for (uint32_t i = 0; words[i]; i++)
        ekrt_append(known, sizeof known, "%s%s", i ? ", " : ", which knows ", words[i]);
    ekrt_reader_fault(reader, "\"%.100s\" is unknown to libekrt %s%s", word, EKGEN_VERSION, known);
    return 0;
}

uint32_t ekrt_read_word(ekrt_reader *reader, const cJSON *json, const char *key, const char *const *words) {
    return ekrt_match_word(reader, borrow_string(reader, json, key), words);
}

const void *ekrt_find_named(const void *items, uint32_t count, size_t item_bytes, const char *name) {
    for (uint32_t i = 0; i < count; i++) {
        const void *item = (const char *)items + i * item_bytes;
        if (strcmp(*(const char *const *)item, name) == 0) return item;
    }
    return NULL;
}

void *ekrt_read_list(ekrt_reader *reader, const cJSON *json, const char *key, const ekrt_list_type *type,
                     const void *context, uint32_t *count) {
    *count = 0;
    const cJSON *list = type->members ? ekrt_read_object(reader, json, key)
                                      : typed(reader, json, key, cJSON_IsArray, "a list");
    char *items = ekrt_reader_allocate(reader, (size_t)cJSON_GetArraySize(list) * type->item_bytes);
    if (!list || !items) return NULL;
    const size_t outer = strlen(reader->place);
    for (const cJSON *entry = list->child; entry; entry = entry->next) {
        void *item = items + *count * type->item_bytes;
        ekrt_append(reader->place, sizeof reader->place, "%s%s[%u]", outer ? "." : "", key, *count);
        type->read(reader, entry, item, *count, context);
        if (type->named && reader->status == EKRT_OK) {
            const char *name = *(const char **)item;
            if (ekrt_find_named(items, *count, type->item_bytes, name))
                ekrt_reader_fault(reader, "the name \"%s\" is used twice", name);
        }
        reader->place[outer] = 0;
        if (reader->status != EKRT_OK) break;
        ++*count;
    }
    return items;
}

/* Reads JSON objects whose keys must all be known. */
#include "runtime/fields.h"

#include <string.h>

size_t ekrt_enter(ekrt_reader *reader, const char *key) {
    const size_t outer = strlen(reader->place);
    ekrt_append(reader->place, sizeof reader->place, "%s%.64s", outer ? "." : "", key);
    return outer;
}

void ekrt_leave(ekrt_reader *reader, size_t outer) {
    reader->place[outer] = 0;
}

size_t ekrt_enter_member(ekrt_reader *reader, const cJSON *object, const cJSON *member) {
    const size_t outer = ekrt_enter(reader, member->string);
    if (cJSON_GetObjectItemCaseSensitive(object, member->string) != member)
        ekrt_reader_fault(reader, "the key is given twice");
    return outer;
}

static void unknown_key(ekrt_reader *reader, const ekrt_field *fields, size_t count) {
    char known[256] = "";
    for (size_t i = 0; i < count; i++)
        ekrt_append(known, sizeof known, "%s%s", i ? ", " : "", fields[i].key);
    ekrt_reader_fault(reader, "unknown key; the keys here are %s", known);
}

void ekrt_read_fields(ekrt_reader *reader, const cJSON *json, const ekrt_field *fields, size_t count) {
    if (!ekrt_read_object(reader, json, NULL)) return;
    for (const cJSON *member = json->child; member && reader->status == EKRT_OK; member = member->next) {
        const size_t outer = ekrt_enter_member(reader, json, member);
        const ekrt_field *known = ekrt_find_named(fields, (uint32_t)count, sizeof *fields, member->string);
        if (known)
            known->read(reader, member, known->to);
        else
            unknown_key(reader, fields, count);
        ekrt_leave(reader, outer);
    }
    for (const ekrt_field *wanted = fields; wanted < fields + count; wanted++) {
        if (!wanted->required || cJSON_GetObjectItemCaseSensitive(json, wanted->key)) continue;
        const size_t outer = ekrt_enter(reader, wanted->key);
        ekrt_reader_fault(reader, "it is missing");
        ekrt_leave(reader, outer);
    }
}

void *ekrt_read_items(ekrt_reader *reader, const cJSON *json, bool named, size_t item_bytes,
                      ekrt_value_reader read, uint32_t *count) {
    if (named) ekrt_read_object(reader, json, NULL);
    if (!named && !cJSON_IsArray(json)) ekrt_reader_fault(reader, "expected a list");
    char *items = ekrt_reader_allocate(reader, (size_t)cJSON_GetArraySize(json) * item_bytes);
    for (const cJSON *item = json->child; item && reader->status == EKRT_OK; item = item->next, ++*count) {
        const size_t outer = named ? ekrt_enter_member(reader, json, item) : strlen(reader->place);
        if (!named) ekrt_append(reader->place, sizeof reader->place, "[%u]", *count);
        read(reader, item, items + *count * item_bytes);
        ekrt_leave(reader, outer);
    }
    return items;
}

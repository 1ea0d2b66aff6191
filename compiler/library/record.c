/* Reads a worker's record of a bundle. */
#include "compiler/library/record.h"

#include "compiler/library/protocol.h"
#include "runtime/reader.h"

#include <string.h>

ITEM_READER(read_name) {
    *(const char **)item = ekrt_read_string(reader, json, NULL);
}

static uint32_t read_count(ekrt_reader *reader, const cJSON *json, const char *key) {
    return (uint32_t)ekrt_read_integer(reader, json, key, 0, UINT32_MAX);
}

ITEM_READER(read_format) {
    ekgen_format *format = item;
    format->name = ekrt_read_string(reader, json, "name");
    format->values = read_count(reader, json, "values");
    format->bytes = read_count(reader, json, "bytes");
    format->span = read_count(reader, json, "span");
    format->params_bytes = read_count(reader, json, "params_bytes");
    format->has_encoder = ekrt_read_bool(reader, json, "encoder");
    format->file = ekrt_read_string(reader, json, "file");
}

ITEM_READER(check_file) {
    const content_hash present = hash_of_path(ekrt_read_string(reader, json, "path"));
    if (strcmp(present.digits, ekrt_read_string(reader, json, "hash")) != 0)
        ekrt_reader_fault(reader, "it has changed");
}

bool record_read(const char *text, bool verify, bundle_record *record) {
    static const ekrt_list_type names = {.item_bytes = sizeof(const char *), .read = read_name},
                                formats = {.item_bytes = sizeof(ekgen_format), .read = read_format},
                                files = {.read = check_file};
    *record = (bundle_record){0};
    ekrt_reader reader = {.file = PROTOCOL_RECORD, .owned = &record->owned};
    cJSON *json = ekrt_parse_document(&reader, text, strlen(text));
    if (verify) ekrt_read_list(&reader, json, "files", &files, NULL, NULL);
    record->directory = ekrt_read_string(&reader, json, "directory");
    record->messages = ekrt_read_string(&reader, json, "messages");
    record->names = (const char **)ekrt_read_list(&reader, json, "names", &names, NULL, &record->name_count);
    record->inputs =
        (const char **)ekrt_read_list(&reader, json, "inputs", &names, NULL, &record->input_count);
    record->formats = ekrt_read_list(&reader, json, "formats", &formats, NULL, &record->format_count);
    cJSON_Delete(json);
    if (reader.status != EKRT_OK) record_release(record);
    return reader.status == EKRT_OK;
}

void record_release(bundle_record *record) {
    ekrt_blocks_free(record->owned);
    *record = (bundle_record){0};
}

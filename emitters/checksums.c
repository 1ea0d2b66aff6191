/* The lists of checksums, as docs/bundle.md defines them. The binaries have their own, because the text must
 * not depend on the tools that built them. */
#include "emitters/checksums.h"

#include "runtime/checksums.h"
#include "support/json_layout.h"

#include <string.h>

static void add_checksums(cJSON *entries, const bundle_file *files, uint32_t count) {
    for (const bundle_file *file = files; file < files + count; file++) {
        const ekrt_checksum checksum = ekrt_checksum_of(file->name, file->bytes, file->length);
        cJSON_AddStringToObject(entries, file->name, checksum.digits);
    }
}

/* Takes ownership of `entries`. */
static const bundle_file *print_list(arena *memory, const char *name, cJSON *entries) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "schema", CHECKSUMS_SCHEMA);
    cJSON_AddStringToObject(json, "generator", "ekgen " EKGEN_VERSION);
    cJSON_AddItemToObject(json, "files", entries);
    text out = {.memory = memory};
    json_layout(&out, json);
    cJSON_Delete(json);
    return arena_copy(memory, &(bundle_file){name, out.chars, out.length}, sizeof(bundle_file));
}

const bundle_file *checksums_of_text(const bundle *b) {
    cJSON *entries = cJSON_CreateObject();
    add_checksums(entries, b->texts.items, b->texts.count);
    return print_list(b->memory, CHECKSUMS_OF_TEXT, entries);
}

bool checksums_vouch_for(const char *of_binaries, const bundle_file *of_text) {
    const ekrt_checksum checksum = ekrt_checksum_of(of_text->name, of_text->bytes, of_text->length);
    return strstr(of_binaries, checksum.digits) != NULL;
}

const bundle_file *checksums_of_binaries(const bundle *b, const bundle_file *of_text, const char *earlier) {
    cJSON *entries = cJSON_CreateObject(), *old = cJSON_Parse(earlier);
    add_checksums(entries, of_text, 1);
    add_checksums(entries, b->binaries.items, b->binaries.count);
    const cJSON *old_entries = cJSON_GetObjectItemCaseSensitive(old, "files"), *entry;
    cJSON_ArrayForEach(entry, old_entries) {
        if (entry->string && !cJSON_GetObjectItemCaseSensitive(entries, entry->string))
            cJSON_AddStringToObject(entries, entry->string, cJSON_GetStringValue(entry));
    }
    cJSON_Delete(old);
    return print_list(b->memory, CHECKSUMS_OF_BINARIES, entries);
}

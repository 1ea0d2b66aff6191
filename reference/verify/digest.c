/* An instance's digest depends on nothing else in its bundle, so a report on a part of one still counts. */
#include "reference/verify/digest.h"

#include "runtime/checksums.h"
#include "runtime/file.h"
#include "runtime/reader.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>

static ekrt_status add_sources(text *out, const manifest_instance *instance) {
    for (const manifest_variant *v = instance->variants; v < instance->variants + instance->variant_count;
         v++) {
        for (uint32_t i = 0; i < v->kernel_count; i++) {
            ekrt_blob source;
            EKRT_TRY(ekrt_read_bundle_file(v->kernels[i].source, &source));
            text_add(out, ekrt_checksum_of("", source.bytes, source.size).digits);
            free(source.bytes);
        }
    }
    return EKRT_OK;
}

static const char *digest(arena *memory, const ekrt_bundle *bundle, const manifest_instance *instance,
                          const cJSON *entry) {
    text all = {.memory = memory};
    char *printed = cJSON_PrintUnformatted(entry);
    text_add(&all, ekrt_checksum_of("", printed, strlen(printed)).digits);
    cJSON_free(printed);
    for (uint32_t i = 0; i < instance->constant_count; i++) {
        const manifest_format *format = ekrt_find_format(bundle, instance->constants[i].value);
        if (format) text_add(&all, format->fingerprint);
    }
    if (add_sources(&all, instance) != EKRT_OK) return NULL;
    return arena_string(memory, ekrt_checksum_of("", all.chars, all.length).digits);
}

const char *const *bundle_digests(arena *memory, const ekrt_bundle *bundle) {
    ekrt_reader reader = {.file = path_join(memory, bundle->directory, "manifest.json")};
    cJSON *manifest = ekrt_read_document(&reader);
    const char **digests = ARENA_ARRAY(memory, const char *, bundle->instance_count + 1);
    const cJSON *entries = cJSON_GetObjectItemCaseSensitive(manifest, "instances"),
                *entry = entries ? entries->child : NULL;
    uint32_t done = 0;
    for (; entry && done < bundle->instance_count; entry = entry->next, done++) {
        digests[done] = digest(memory, bundle, &bundle->instances[done], entry);
        if (!digests[done]) break;
    }
    cJSON_Delete(manifest);
    return done == bundle->instance_count ? digests : NULL;
}

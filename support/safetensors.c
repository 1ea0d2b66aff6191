/* The safetensors format: the length of a JSON header in eight bytes, the header, and the data. The header
 * gives each tensor's type, its shape, and where it starts and ends in the data. */
#include "support/files.h"
#include "support/tensor.h"

#include <cJSON.h>
#include <inttypes.h>
#include <string.h>

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100 * 1000 * 1000 };
#define METADATA "__metadata__"

/* The number of whole numbers in the list, or -1 if it is anything else or has more than `most`. */
static int read_counts(const cJSON *list, uint64_t *counts, int most) {
    if (!cJSON_IsArray(list)) return -1;
    int length = 0;
    for (const cJSON *item = list->child; item; item = item->next) {
        const double number = item->valuedouble;
        if (length == most || !cJSON_IsNumber(item) || !(number >= 0 && number < 0x1p53)) return -1;
        counts[length] = (uint64_t)number;
        if ((double)counts[length++] != number) return -1;
    }
    return length;
}

static const char *add_tensor(tensor_set *set, const cJSON *entry, const uint8_t *data, uint64_t size) {
    arena *memory = set->memory;
    tensor t = {.name = arena_string(memory, entry->string)};
    if (tensors_find(set, t.name)) return "the name is used twice";

    const char *type = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    if (!type) return "\"dtype\" must be a string";
    t.type = tensor_type_named(type);
    if (!t.type) {
        const tensor_type unknown = {arena_printf(memory, "%.40s", type), TENSOR_OPAQUE, 0};
        t.type = arena_copy(memory, &unknown, sizeof unknown);
    }

    const int rank = read_counts(cJSON_GetObjectItemCaseSensitive(entry, "shape"), t.shape, TENSOR_MAX_RANK);
    if (rank < 0) return arena_printf(memory, "\"shape\" must list up to %d whole numbers", TENSOR_MAX_RANK);
    t.rank = (uint32_t)rank;

    uint64_t ends[2];
    if (read_counts(cJSON_GetObjectItemCaseSensitive(entry, "data_offsets"), ends, 2) != 2 ||
        ends[0] > ends[1])
        return "\"data_offsets\" must be a start and an end";
    if (ends[1] > size)
        return arena_printf(memory, "it ends at byte %" PRIu64 " of %" PRIu64 ": the file is cut short",
                            ends[1], size);
    if (t.type->bytes && !tensor_has_size(&t, ends[1] - ends[0]))
        return arena_printf(memory, "%s %s does not take %" PRIu64 " bytes", type,
                            tensor_shape_text(memory, t.shape, t.rank), ends[1] - ends[0]);
    t.bytes = data + ends[0];
    LIST_PUSH(memory, set->tensors, t);
    return NULL;
}

static void add_notes(tensor_set *set, const cJSON *notes) {
    for (const cJSON *note = notes->child; note; note = note->next)
        if (note->string && cJSON_IsString(note)) tensors_put_note(set, note->string, note->valuestring);
}

const char *safetensors_parse(tensor_set *set, const uint8_t *bytes, size_t size) {
    if (size <= LENGTH_BYTES || bytes[LENGTH_BYTES] != '{') return "it is not a safetensors file";
    uint64_t length = 0;
    for (int i = 0; i < LENGTH_BYTES; i++)
        length |= (uint64_t)bytes[i] << (8 * i);
    if (length > MAX_HEADER_BYTES) return "it is not a safetensors file: the header's length is absurd";
    if (length > size - LENGTH_BYTES) return "the file is cut short, within its header";

    cJSON *header = cJSON_Parse(memcpy(arena_alloc(set->memory, length + 1), bytes + LENGTH_BYTES, length));
    if (!header) return "its header is not valid JSON";
    const char *problem = NULL;
    for (const cJSON *entry = header->child; entry && !problem; entry = entry->next) {
        if (!strcmp(entry->string, METADATA)) {
            add_notes(set, entry);
            continue;
        }
        problem = add_tensor(set, entry, bytes + LENGTH_BYTES + length, size - LENGTH_BYTES - length);
        if (problem) problem = arena_printf(set->memory, "tensor '%.200s': %s", entry->string, problem);
    }
    cJSON_Delete(header);
    return problem;
}

static void add_counts(cJSON *object, const char *key, const uint64_t *counts, uint32_t length) {
    cJSON *list = cJSON_AddArrayToObject(object, key);
    for (uint32_t i = 0; i < length; i++)
        cJSON_AddItemToArray(list, cJSON_CreateNumber((double)counts[i]));
}

text safetensors_header(const tensor_set *set) {
    cJSON *header = cJSON_CreateObject(),
          *notes = set->notes.count ? cJSON_AddObjectToObject(header, METADATA) : NULL;
    for (uint32_t i = 0; i < set->notes.count; i++)
        cJSON_AddStringToObject(notes, set->notes.items[i].key, set->notes.items[i].value);
    uint64_t data_bytes = 0;
    for (const tensor *t = set->tensors.items; t < set->tensors.items + set->tensors.count; t++) {
        cJSON *entry = cJSON_AddObjectToObject(header, t->name);
        cJSON_AddStringToObject(entry, "dtype", t->type->name);
        add_counts(entry, "shape", t->shape, t->rank);
        add_counts(entry, "data_offsets", (uint64_t[]){data_bytes, data_bytes + tensor_size(t)}, 2);
        data_bytes += tensor_size(t);
    }
    char *json = cJSON_PrintUnformatted(header);
    cJSON_Delete(header);
    /* Spaces after the header align the data. */
    const size_t length = (strlen(json) + 7) / 8 * 8;
    text out = {.memory = set->memory};
    for (int i = 0; i < LENGTH_BYTES; i++)
        text_append(&out, &(char){(char)((uint64_t)length >> 8 * i)}, 1);
    text_printf(&out, "%-*s", (int)length, json);
    cJSON_free(json);
    return out;
}

bool safetensors_write(arena *memory, const char *path, const tensor *tensors, size_t count) {
    tensor_set set = {.memory = memory};
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(memory, set.tensors, tensors[i]);
    const text header = safetensors_header(&set);
    file_stream file;
    bool written =
        file_stream_open(&file, memory, path) && file_stream_write(&file, header.chars, header.length);
    for (const tensor *t = tensors; written && t < tensors + count; t++)
        written = file_stream_write(&file, t->bytes, tensor_size(t));
    written = written && file_stream_finish(&file);
    file_stream_abandon(&file);
    return written;
}

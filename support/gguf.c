/* Reads the header of a GGUF file. */
#include "support/gguf.h"

#include "support/files.h"
#include "support/tensor.h"

#include <string.h>
#include <sys/mman.h>

enum { VALUE_F32 = 6, VALUE_STRING = 8, VALUE_ARRAY = 9, VALUE_F64 = 12 };
/* Longer arrays and strings are a tokeniser's or a template's. */
enum { LONGEST_KEPT = 1024 };

typedef struct {
    gguf_header *header;
    const uint8_t *at, *end;
    const char *problem;
} gguf_reader;

static const uint8_t *take(gguf_reader *r, uint64_t count) {
    if (!r->problem && count > (uint64_t)(r->end - r->at)) r->problem = "the file is cut short";
    if (r->problem) return NULL;
    r->at += count;
    return r->at - count;
}

static uint64_t take_integer(gguf_reader *r, uint32_t width) {
    const uint8_t *bytes = take(r, width);
    uint64_t value = 0;
    for (uint32_t i = 0; bytes && i < width; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

/* Empty unless it is wanted and short. */
static const char *take_string(gguf_reader *r, bool wanted) {
    const uint64_t length = take_integer(r, 8);
    const uint8_t *bytes = take(r, length);
    return bytes && wanted && length <= LONGEST_KEPT
               ? arena_printf(r->header->memory, "%.*s", (int)length, (const char *)bytes)
               : "";
}

static void take_setting(gguf_reader *r) {
    static const uint8_t widths[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    const char *key = take_string(r, true);
    uint64_t type = take_integer(r, 4), count = 1;
    if (type == VALUE_ARRAY) {
        type = take_integer(r, 4);
        count = take_integer(r, 8);
    }
    if (!r->problem && (type >= COUNT_OF(widths) || type == VALUE_ARRAY))
        r->problem = "a setting has a type that GGUF does not define";
    const bool wanted = count <= LONGEST_KEPT && type != VALUE_F32 && type != VALUE_F64;
    for (uint64_t i = 0; i < count && !r->problem; i++) {
        const char *string = type == VALUE_STRING ? take_string(r, wanted) : NULL;
        const gguf_setting setting = {key, string, take_integer(r, widths[type])};
        if (wanted) LIST_PUSH(r->header->memory, r->header->settings, setting);
    }
}

static void take_tensor(gguf_reader *r) {
    gguf_tensor t = {.name = take_string(r, true), .shape = {1, 1, 1, 1}};
    t.rank = (uint32_t)take_integer(r, 4);
    if (t.rank > GGUF_MAX_RANK) r->problem = "a tensor has more than four axes";
    for (uint32_t i = 0; i < t.rank && !r->problem; i++)
        t.shape[i] = take_integer(r, 8);
    t.type = (uint32_t)take_integer(r, 4);
    take_integer(r, 8); /* its offset */
    if (!r->problem) LIST_PUSH(r->header->memory, r->header->tensors, t);
}

const char *gguf_parse(gguf_header *header, const uint8_t *bytes, size_t size) {
    if (size < 4 || memcmp(bytes, "GGUF", 4) != 0) return "this is not a GGUF file";
    gguf_reader r = {header, bytes + 4, bytes + size, NULL};
    const uint64_t version = take_integer(&r, 4), tensors = take_integer(&r, 8),
                   settings = take_integer(&r, 8);
    if (!r.problem && version != 2 && version != 3)
        return "it must be a little-endian GGUF file of version 2 or 3";
    for (uint64_t i = 0; i < settings && !r.problem; i++)
        take_setting(&r);
    for (uint64_t i = 0; i < tensors && !r.problem; i++)
        take_tensor(&r);
    return r.problem;
}

static const char *read_part(gguf_header *header, const char *path) {
    tensor_mapping mapping = {0};
    const char *problem = tensors_map_file(path, &mapping);
    if (!problem) {
        problem = gguf_parse(header, mapping.bytes, mapping.size);
        munmap(mapping.bytes, mapping.size);
    }
    return problem ? arena_printf(header->memory, "%s: %s", path, problem) : NULL;
}

const char *gguf_read(gguf_header *header, const char *path) {
    const char *problem = read_part(header, path);
    const gguf_setting *split = problem ? NULL : gguf_find(header, "split.count");
    const unsigned parts = split ? (uint16_t)split->integer : 1;
    const char *ending = arena_printf(header->memory, "-00001-of-%05u.gguf", parts);
    if (parts > 1 && !path_ends_with(path, ending))
        return arena_printf(header->memory, "%s: the model is split; give the part whose name ends in %s",
                            path, ending);
    for (unsigned part = 2; part <= parts && !problem; part++)
        problem = read_part(header, arena_printf(header->memory, "%.*s-%05u-of-%05u.gguf",
                                                 (int)(strlen(path) - strlen(ending)), path, part, parts));
    return problem;
}

const gguf_setting *gguf_find(const gguf_header *header, const char *key) {
    for (uint32_t i = 0; i < header->settings.count; i++)
        if (strcmp(header->settings.items[i].key, key) == 0) return &header->settings.items[i];
    return NULL;
}

/* Writes the header of a GGUF file, version 3. */
#include "support/gguf.h"

#include <string.h>

static void put_integer(text *out, uint64_t value, uint32_t width) {
    for (uint32_t i = 0; i < width; i++)
        text_append(out, &(char){(char)(value >> 8 * i)}, 1);
}

static void put_string(text *out, const char *string) {
    put_integer(out, strlen(string), 8);
    text_add(out, string);
}

static void add_entry(gguf_header *header, const char *key, const char *string, uint32_t integer) {
    text entry = {.memory = header->memory};
    put_string(&entry, key);
    put_integer(&entry, string ? GGUF_STRING : GGUF_U32, 4);
    if (string)
        put_string(&entry, string);
    else
        put_integer(&entry, integer, 4);
    LIST_PUSH(header->memory, header->entries, {key, (const uint8_t *)entry.chars, entry.length});
}

void gguf_add_integer(gguf_header *header, const char *key, uint32_t value) {
    add_entry(header, key, NULL, value);
}

void gguf_add_string(gguf_header *header, const char *key, const char *value) {
    add_entry(header, key, value, 0);
}

text gguf_print(const gguf_header *header) {
    text out = {.memory = header->memory};
    text_add(&out, "GGUF");
    put_integer(&out, 3, 4);
    put_integer(&out, header->tensors.count, 8);
    put_integer(&out, header->entries.count, 8);
    for (uint32_t i = 0; i < header->entries.count; i++)
        text_append(&out, (const char *)header->entries.items[i].bytes, header->entries.items[i].size);
    uint64_t offset = 0;
    for (const gguf_tensor *t = header->tensors.items; t < header->tensors.items + header->tensors.count;
         t++) {
        put_string(&out, t->name);
        put_integer(&out, t->rank, 4);
        for (uint32_t axis = 0; axis < t->rank; axis++)
            put_integer(&out, t->shape[axis], 8);
        put_integer(&out, t->type, 4);
        put_integer(&out, offset, 8);
        offset += t->room + (0 - t->room) % header->alignment;
    }
    while (out.length % header->alignment)
        put_integer(&out, 0, 1);
    return out;
}

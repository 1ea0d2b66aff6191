/* GGUF files, version 2 or 3: their settings and their tensors. */
#ifndef SUPPORT_GGUF_H
#define SUPPORT_GGUF_H

#include "support/tensor.h"

enum { GGUF_MAX_RANK = 4 };
/* Some types of settings. */
enum { GGUF_U32 = 4, GGUF_F32 = 6, GGUF_STRING = 8, GGUF_ARRAY = 9, GGUF_F64 = 12 };

/* An integer or a string. Of an array of integers it is one element, and other values are left out. */
typedef struct {
    const char *key;
    const char *string; /* null for an integer */
    uint64_t integer;
} gguf_setting;

typedef struct {
    const char *name;
    uint32_t type, rank;           /* the former is ggml's number */
    uint64_t shape[GGUF_MAX_RANK]; /* the fastest index first, and 1 beyond the rank */
    uint64_t offset;
    /* After gguf_open: its bytes, and how many there are until the next tensor's or the file's end. */
    const uint8_t *bytes;
    uint64_t room;
} gguf_tensor;

/* A whole setting, key and all, as it is in the file. */
typedef struct {
    const char *key;
    const uint8_t *bytes;
    size_t size;
} gguf_entry;

/* Start with {.memory = arena}. */
typedef struct {
    arena *memory;
    LIST(gguf_setting) settings;
    LIST(gguf_tensor) tensors;
    size_t parsed; /* the bytes of the latest header */
    /* After gguf_open. The first two are those of a split model's first part. */
    LIST(gguf_entry) entries;
    uint64_t alignment;
    tensor_mappings mappings;
} gguf_header;

/* These add to the header, so that it can gather the parts of a split model. They return null on success,
 * else what is wrong. */
const char *gguf_parse(gguf_header *header, const uint8_t *bytes, size_t size);
/* The message names the file. Given the first part of a split model, it reads them all. */
const char *gguf_read(gguf_header *header, const char *path);
/* As gguf_read, and keeps the tensors' bytes mapped. Close it either way. */
const char *gguf_open(gguf_header *header, const char *path);
void gguf_close(gguf_header *header);
bool file_is_gguf(const char *path);

/* The type with this number, if its elements are plain numbers; or null. */
const tensor_type *gguf_plain_type(uint32_t type);
/* Any other type becomes an opaque one. */
tensor gguf_as_tensor(const gguf_tensor *t);

/* ---- Writing */

void gguf_add_integer(gguf_header *header, const char *key, uint32_t value);
void gguf_add_string(gguf_header *header, const char *key, const char *value);
/* The header of a file with these entries and tensors, each of which takes its `room` and then is aligned. */
text gguf_print(const gguf_header *header);

/* The first with this key, or null. */
const gguf_setting *gguf_find(const gguf_header *header, const char *key);

#endif

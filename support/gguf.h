/* The header of a GGUF file, version 2 or 3: its settings and the list of its tensors. */
#ifndef SUPPORT_GGUF_H
#define SUPPORT_GGUF_H

#include "support/text.h"

enum { GGUF_MAX_RANK = 4 };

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
} gguf_tensor;

/* Start with {.memory = arena}. */
typedef struct {
    arena *memory;
    LIST(gguf_setting) settings;
    LIST(gguf_tensor) tensors;
} gguf_header;

/* These add to the header, so that it can gather the parts of a split model. They return null on success,
 * else what is wrong. */
const char *gguf_parse(gguf_header *header, const uint8_t *bytes, size_t size);
/* The message names the file. Given the first part of a split model, it reads them all. */
const char *gguf_read(gguf_header *header, const char *path);

/* The first with this key, or null. */
const gguf_setting *gguf_find(const gguf_header *header, const char *key);

#endif

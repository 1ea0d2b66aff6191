/* Typed, checked access to a JSON file.
 *
 * The first fault is kept, with its place in the document. After it every function returns something harmless
 * (0, an empty string, an empty list), so that a reader need only test `status` before it follows an index.
 */
#ifndef RUNTIME_READER_H
#define RUNTIME_READER_H

#include "runtime/error.h"

#include <cJSON.h>

typedef struct {
    const char *file;
    struct ekrt_block **owned; /* receives the memory of everything that is returned */
    ekrt_status status;
    char place[256]; /* such as "instances[2].variants[0]" */
} ekrt_reader;

/* Parses the reader's file, which must hold an object. The caller deletes the result. */
cJSON *ekrt_read_document(ekrt_reader *reader);
/* The same for text that is in memory, with a zero after its last byte. */
cJSON *ekrt_parse_document(ekrt_reader *reader, const char *text, size_t size);
void ekrt_reader_fault(ekrt_reader *reader, const char *format, ...) EKRT_PRINTF(2, 3);
/* Zeroed memory, or null after a fault. */
void *ekrt_reader_allocate(ekrt_reader *reader, size_t bytes);
const char *ekrt_reader_copy(ekrt_reader *reader, const char *string);
void ekrt_blocks_free(struct ekrt_block *blocks);

/* Whether the member is there and is not null. */
bool ekrt_has_member(const cJSON *object, const char *key);

/* These read a member of `json` that must be there, or `json` itself if `key` is null. */
const cJSON *ekrt_read_object(ekrt_reader *reader, const cJSON *json, const char *key);
const char *ekrt_read_string(ekrt_reader *reader, const cJSON *json, const char *key);
bool ekrt_read_bool(ekrt_reader *reader, const cJSON *json, const char *key);
int64_t ekrt_read_integer(ekrt_reader *reader, const cJSON *json, const char *key, int64_t low, int64_t high);
/* A string's index in a null-terminated list. */
uint32_t ekrt_read_word(ekrt_reader *reader, const cJSON *json, const char *key, const char *const *words);
uint32_t ekrt_match_word(ekrt_reader *reader, const char *word, const char *const *words);

typedef struct {
    size_t item_bytes;
    void (*read)(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index, const void *context);
    bool named;   /* an item starts with a name, which no other has */
    bool members; /* the list is written as an object */
} ekrt_list_type;

/* `*count` receives the number of items that were read whole. */
void *ekrt_read_list(ekrt_reader *reader, const cJSON *json, const char *key, const ekrt_list_type *type,
                     const void *context, uint32_t *count);

/* The item of a named list that has this name, or null. */
const void *ekrt_find_named(const void *items, uint32_t count, size_t item_bytes, const char *name);

#endif

/* Reads files that people write, by tables of fields: every key must be known, and a fault names its place.
 */
#ifndef RUNTIME_FIELDS_H
#define RUNTIME_FIELDS_H

#include "runtime/reader.h"

/* Reads one value into `to`. The reader's place is the value's. */
typedef void (*ekrt_value_reader)(ekrt_reader *reader, const cJSON *json, void *to);

typedef struct {
    const char *key;
    ekrt_value_reader read;
    void *to;
    bool required;
} ekrt_field;

/* These two add a key to the reader's place, and give what ekrt_leave takes. */
size_t ekrt_enter(ekrt_reader *reader, const char *key);
size_t ekrt_enter_member(ekrt_reader *reader, const cJSON *object, const cJSON *member);
void ekrt_leave(ekrt_reader *reader, size_t outer);

void ekrt_read_fields(ekrt_reader *reader, const cJSON *json, const ekrt_field *fields, size_t count);
/* Reads each item of a list, or with `named` each member of an object. `*count` receives their number. */
void *ekrt_read_items(ekrt_reader *reader, const cJSON *json, bool named, size_t item_bytes,
                      ekrt_value_reader read, uint32_t *count);

#endif

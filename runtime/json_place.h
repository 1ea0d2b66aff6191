/* Lines and columns in JSON text, which cJSON does not keep. */
#ifndef RUNTIME_JSON_PLACE_H
#define RUNTIME_JSON_PLACE_H

#include <stddef.h>

/* Both count from 1, and a column counts characters. */
typedef struct {
    size_t line, column;
} json_position;

json_position ekrt_json_position(const char *text, const char *at);

/* Where a path such as "instances[2].name" starts, or else the longest beginning of it that is there. */
json_position ekrt_json_find(const char *text, const char *path);

#endif

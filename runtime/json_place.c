/* Follows a path through JSON text, and has cJSON step over each value on the way. */
#include "runtime/json_place.h"

#include <cJSON.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const char *after_mark(const char *text) {
    return strncmp(text, "\xef\xbb\xbf", 3) ? text : text + 3;
}

json_position ekrt_json_position(const char *text, const char *at) {
    json_position position = {1, 1};
    for (text = after_mark(text); text < at; text++) {
        position.line += *text == '\n';
        position.column = *text == '\n' ? 1 : position.column + ((*text & 0xc0) != 0x80);
    }
    return position;
}

static const char *after_separators(const char *at) {
    return at + strspn(at, " \t\r\n,:");
}

/* Steps over a key or a value. False at the end of its object or list. */
static bool step(const char **at, const char *end, const char *path, size_t *matched) {
    cJSON *json = cJSON_ParseWithLengthOpts(*at, (size_t)(end - *at), at, false);
    const size_t length = cJSON_IsString(json) ? strlen(json->valuestring) : 0;
    if (path && length && !strncmp(path, json->valuestring, length) && strchr(".[", path[length]))
        *matched = length;
    const bool stepped = json != NULL;
    cJSON_Delete(json);
    *at = after_separators(*at);
    return stepped;
}

json_position ekrt_json_find(const char *text, const char *path) {
    const char *end = text + strlen(text), *at = after_separators(after_mark(text)), *found = at;
    while (*path && *at == (*path == '[' ? '[' : '{')) {
        at = after_separators(at + 1);
        if (*path == '[') {
            char *rest = NULL;
            for (unsigned long index = strtoul(path + 1, &rest, 10); index; index--)
                if (!step(&at, end, NULL, NULL)) return ekrt_json_position(text, found);
            found = at;
            path = rest + (*rest == ']');
        } else {
            size_t matched = 0;
            const char *key = at;
            for (; step(&at, end, path, &matched) && !matched; key = at)
                step(&at, end, NULL, NULL);
            if (!matched) break;
            found = key;
            path += matched;
        }
        path += *path == '.';
    }
    return ekrt_json_position(text, found);
}

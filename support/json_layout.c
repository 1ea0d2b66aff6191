/* A value stays on one line where it fits. Otherwise neighbouring scalars fill lines, and each array or
 * object starts its own. Deep within, where only programs read, lines are not indented and arrays are packed.
 */
#include "support/json_layout.h"
#include <stdio.h>

enum { LINE_WIDTH = 140, INDENT = 1, DENSE_DEPTH = 4 };

static bool is_container(const cJSON *json) {
    return cJSON_IsArray(json) || cJSON_IsObject(json);
}

static void print_key(text *out, const cJSON *json) {
    if (json->string) text_printf(out, "\"%s\": ", json->string);
}

/* Gives up, part of the way, once the output is longer than `limit`. */
static void print_flat(text *out, const cJSON *json, size_t limit) {
    print_key(out, json);
    if (!is_container(json)) {
        char *scalar = cJSON_PrintUnformatted(json);
        text_add(out, scalar);
        cJSON_free(scalar);
        return;
    }
    text_add(out, cJSON_IsArray(json) ? "[" : "{");
    for (const cJSON *child = json->child; child && out->length <= limit; child = child->next) {
        print_flat(out, child, limit);
        if (child->next) text_add(out, ", ");
    }
    text_add(out, cJSON_IsArray(json) ? "]" : "}");
}

/* Prints the value flat and keeps it if the line that began at `line` still fits, or if it cannot be split.
 */
static bool try_flat(text *out, const cJSON *json, size_t line, bool may_overflow) {
    const size_t start = out->length;
    print_flat(out, json, line + LINE_WIDTH);
    if (out->length <= line + LINE_WIDTH || (may_overflow && !is_container(json))) return true;
    out->length = start;
    out->chars[start] = '\0';
    return false;
}

static size_t new_line(text *out, int depth) {
    const size_t line = out->length + 1;
    text_printf(out, "\n%*s", (depth < DENSE_DEPTH ? depth : 0) * INDENT, "");
    return line;
}

/* Whether it may share a line with its neighbours. */
static bool is_simple(const cJSON *json, int depth) {
    return depth >= DENSE_DEPTH || (!cJSON_IsObject(json) && !(json->child && is_container(json->child)));
}

static void print_split(text *out, const cJSON *json, int depth) {
    print_key(out, json);
    text_add(out, cJSON_IsArray(json) ? "[" : "{");
    size_t line = 0;
    bool line_is_open = false;
    for (const cJSON *child = json->child; child; child = child->next) {
        if (child != json->child) text_add(out, ",");
        if (line_is_open && is_simple(child, depth)) {
            const bool spaced = depth < DENSE_DEPTH || child->string;
            if (spaced) text_add(out, " ");
            if (try_flat(out, child, line, false)) continue;
            if (spaced) out->chars[--out->length] = '\0';
        }
        line = new_line(out, depth + 1);
        const bool flat = try_flat(out, child, line, true);
        if (!flat) print_split(out, child, depth + 1);
        line_is_open = flat && is_simple(child, depth);
    }
    text_add(out, cJSON_IsArray(json) ? "]" : "}");
}

void json_layout(text *out, const cJSON *json) {
    print_split(out, json, 0);
    text_add(out, "\n");
}

void print_json(cJSON *object) {
    char *printed = cJSON_Print(object);
    puts(printed);
    cJSON_free(printed);
    cJSON_Delete(object);
}

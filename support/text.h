/* A growing string in an arena. */
#ifndef SUPPORT_TEXT_H
#define SUPPORT_TEXT_H

#include "support/arena.h"

#include <stdarg.h>
#include <stdbool.h>

/* Start with {.memory = arena}. `chars` is null until something is appended, and terminated after. */
typedef struct {
    arena *memory;
    char *chars;
    size_t length, capacity;
} text;

typedef LIST(const char *) string_list;

bool string_list_has(const string_list *list, const char *string);
/* The items of all the entries, each of which is a list with commas. */
string_list split_at_commas(arena *memory, const string_list *entries);
/* Whether `name` is in `words`, between characters that are neither letters nor digits. */
bool text_mentions(const char *words, const char *name);

void text_append(text *out, const char *chars, size_t length);
void text_add(text *out, const char *string);
void text_printf(text *out, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vprintf(text *out, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* The string so far, never null. */
static inline const char *text_string(const text *t) {
    return t->chars ? t->chars : "";
}

/* The text of a UTF-8 file, after the byte-order mark that some editors start it with. */
const char *text_after_mark(const char *bytes);

#endif

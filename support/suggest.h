/* The nearest name to a misspelt one. */
#ifndef SUPPORT_SUGGEST_H
#define SUPPORT_SUGGEST_H

#include "support/text.h"

/* The first of the nearest candidates, or null if none is near enough to be what was meant. */
const char *suggest_nearest(const char *name, const string_list *candidates);

/* The candidate that is `name`, or else the only one that differs from it in case alone; or else `name`. */
const char *suggest_spelling(const char *name, const string_list *candidates);

/* "; did you mean 'x'?", or else "; expected a, b or c", to end a message with. Empty without candidates. */
const char *suggest_ending(arena *memory, const char *name, const string_list *candidates);

/* As suggest_nearest, for a null-terminated list. */
const char *suggest_nearest_word(const char *name, const char *const *words);

#endif

/* A case as text: "n_tokens=37 layout=padded". With a seed it determines every input, so it is all that a
 * failure has to print in order to be repeated. */
#ifndef REFERENCE_RECIPE_H
#define REFERENCE_RECIPE_H

#include "support/arena.h"

#include <stdbool.h>

typedef struct {
    const char *key, *value; /* in `name<5` the key is "name<" */
    bool used;
} recipe_entry;

typedef struct {
    arena *memory;
    LIST(recipe_entry) entries;
    const char *error; /* the first mistake; a getter that meets one returns its default */
} recipe;

recipe recipe_parse(arena *memory, const char *words);
void recipe_reject(recipe *r, const char *format, ...) PRINTF_LIKE(2, 3);

/* Null if absent. Of repeated keys the last one counts. */
const char *recipe_text(recipe *r, const char *key);
int64_t recipe_int(recipe *r, const char *key, int64_t otherwise, int64_t low, int64_t high);
double recipe_real(recipe *r, const char *key, double otherwise);
bool recipe_flag(recipe *r, const char *key);
/* The value's index in `choices`, which reads "first|second|third"; 0 if absent. */
int recipe_choice(recipe *r, const char *key, const char *choices);
/* Rejects a key that nothing asked for. */
void recipe_finish(recipe *r);

#endif

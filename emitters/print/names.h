/* Sets of words, and identifiers that are unique in a file and legal in every target. */
#ifndef EMITTERS_PRINT_NAMES_H
#define EMITTERS_PRINT_NAMES_H

#include "support/map.h"

#include <stdbool.h>

typedef map word_set;

/* Adds each identifier in `source`. */
void words_add(word_set *set, const char *source);
/* Whether any identifier in `source` is in the set. */
bool words_have(const word_set *set, const char *source);

typedef struct {
    word_set reserved, taken;
    map counters; /* by stem and origin: how many tags have been given out */
} namer;

namer namer_create(arena *memory);
/* Keeps authors' names from hiding the functions that `source` calls. It may be null. */
void namer_reserve_calls(namer *names, const char *source);
/* A new identifier that looks as much like `wish` as it can. */
const char *namer_pick(namer *names, const char *wish);
/* As namer_pick, for a value with this ir_node.origin. Without a wish, the name is like t3kx. */
const char *namer_pick_for(namer *names, const char *wish, uint32_t origin);

/* Whether no function or member may have this name in a C++ program. Those that hosts see are otherwise kept.
 */
bool name_is_taken_on_hosts(const char *name);
/* The same, and C's own words. */
bool name_is_taken_in_c(const char *name);

/* What some target's language or headers have taken, with spaces between (reserved.c). A sized word is taken
 * with a number after it, as in float4 or half2x2. In a kernel, so is any word with capitals. */
extern const char *const reserved_words[];
/* No name may start with one of these, up to a null. */
extern const char *const reserved_prefixes[];
extern const char sized_words[];

#endif

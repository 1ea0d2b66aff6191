/* Small changes to a kernel's generated C or CUDA, of the kinds that people get wrong. */
#ifndef TESTS_MUTATION_MUTATE_H
#define TESTS_MUTATION_MUTATE_H

#include "reference/random.h"
#include "support/text.h"

typedef enum {
    WRONG_INDEX,
    WRONG_BOUND,
    WRONG_SIGN,
    DROPPED_TERM,
    DROPPED_BARRIER,
    MUTATION_KINDS
} mutation_kind;

extern const char *const mutation_names[MUTATION_KINDS];

typedef struct {
    const char *source; /* null if the kernel has no place for such a change */
    const char *before, *after;
    uint32_t line;
} mutant;

mutant mutate(arena *memory, const char *source, mutation_kind kind, random_source *random);

#endif

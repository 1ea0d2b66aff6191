/* Runs one variant of an instance in a process of its own, since a mutant may crash or never end. */
#ifndef TESTS_MUTATION_EXAMINE_H
#define TESTS_MUTATION_EXAMINE_H

#include <stdint.h>

typedef struct {
    const char *directory; /* of a bundle for c, or for cuda, which is emulated */
    const char *instance, *variant;
} examinee;

typedef enum { ALL_PASSED, CAUGHT, DID_NOT_COMPILE } finding;

/* As `ekgen verify` does by default. */
finding examine_as_verify(const examinee *e);
/* On other inputs, and many more random shapes. `digest` is of every byte that was written. */
finding examine_widely(const examinee *e, uint64_t *digest);

#endif

/* Seeded random numbers: the same seed and label give the same sequence on every machine. */
#ifndef REFERENCE_RANDOM_H
#define REFERENCE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} random_source;

/* Labels keep sequences apart, so that what one case draws does not depend on which others ran. */
random_source random_start(uint64_t seed, const char *label);
uint64_t random_bits(random_source *source);
/* From 0 to limit - 1. */
int64_t random_below(random_source *source, int64_t limit);
/* Between 0 and 1, both excluded. */
double random_uniform(random_source *source);
double random_normal(random_source *source);
void random_bytes(random_source *source, void *bytes, size_t count);
void random_normals(random_source *source, float *values, size_t count, double deviation);
void random_shuffle(random_source *source, void *items, size_t count, size_t item_bytes);

#define RANDOM_PICK(source, array) ((array)[random_below(source, sizeof(array) / sizeof((array)[0]))])

#endif

/* Random programs in the DSL's subset of C, free of undefined behaviour. */
#ifndef TESTS_RANDOM_GENERATOR_H
#define TESTS_RANDOM_GENERATOR_H

#include "support/arena.h"

/* A DSL file that defines the operator random_SEED and its reference, by way of `harness`, the path of
 * harness.h. A seed gives the same program on every machine. */
const char *random_program(arena *memory, uint64_t seed, const char *harness);

/* A DSL file that defines the format decoder_SEED, with a random layout and a random formula. */
const char *random_decoder(arena *memory, uint64_t seed);

#endif

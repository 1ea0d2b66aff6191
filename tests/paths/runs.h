/* Runs the example path on a tiny model, and holds the results to the float64 reference. */
#ifndef TESTS_PATHS_RUNS_H
#define TESTS_PATHS_RUNS_H

#include "tests/operators/results.h"
#include "tests/paths/tiny_model.h"

#define LLAMA_PATH "\"$ROOT\"/examples/paths/llama.json"

enum { TEXT_TOKENS = 23 };
extern const int text_tokens[TEXT_TOKENS];

/* A file that holds the first `count` of them. */
const char *token_file(int count);
/* A tensor of a safetensors file, which must have `count` elements. */
double *read_doubles(const char *file, const char *name, int count);
void assert_near(const double *got, const double *expected, int count);

/* `command` is all of `ekgen run` but the model and the task. Continues a prompt with an f32 cache, and gives
 * the JSON. */
const cJSON *check_generation(const tiny_model *model, const char *command, int n_prompt, int n_generated);

#endif

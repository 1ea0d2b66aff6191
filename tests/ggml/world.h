/* A ggml context with repeatable contents, and the graphs that the tests build in it. */
#ifndef TESTS_GGML_WORLD_H
#define TESTS_GGML_WORLD_H

#include "ekggml.h"
#include "reference/random.h"
#include "tests/support/testing.h"

#include <ggml-cpu.h>

typedef struct ggml_tensor tensor;

/* Who computes the graph. For the last, tensors hold their decoded values as f32, so ggml rounds nothing. */
typedef enum { FOR_ADAPTER, FOR_GGML, FOR_GGML_WIDENED } world_kind;

typedef struct {
    struct ggml_context *context;
    random_source random;
    world_kind kind;
} world;

world world_create(world_kind kind);
tensor *world_values(world *w, enum ggml_type type, int64_t n0, int64_t n1, int64_t n2, int64_t n3);
/* Each list of `n0` has no index twice. */
tensor *world_indices(world *w, enum ggml_type type, int64_t below, int64_t n0, int64_t n1, int64_t n2);
void world_compute(world *w, tensor *node);
/* Makes every tensor's address that of a copy of the context's memory at `to`. */
void world_move(world *w, uintptr_t from, uintptr_t to);

/* The largest difference between two f32 tensors, as a share of the largest expected value. */
double relative_error(const tensor *found, const tensor *expected);

/* The bundle of tests/ggml/ekgen.json. */
ekrt_bundle *open_test_bundle(const char *target, bool with_binaries);

typedef struct {
    const char *name;
    tensor *(*build)(world *w);
} graph_case;

#define GRAPH_CASE(build) {#build, build}

enum { STOCK_CASES = 15, FORK_CASES = 3 };
extern const graph_case stock_cases[STOCK_CASES], fork_cases[FORK_CASES];

/* A node of one of the elizaOS fork's operators, which this ggml need not have. */
tensor *fork_node(world *w, const char *name, const int64_t shape[GGML_MAX_DIMS], tensor *a, tensor *b);

#endif

/* The graph smoke test: runs the five operators of elizaOS's llama.cpp fork as ggml graphs on one of its
 * devices, and compares each result with that of its CPU back end. docs/eliza.md says how to build it.
 *
 *     graph_smoke [DEVICE]
 *
 * DEVICE is ggml's name for it. The default follows $EKGEN_SMOKE_TARGET and $EKGEN_SMOKE_DEVICE, which
 * `ekgen verify --graph-smoke` sets, or else is Vulkan0. With $GGML_BACKEND_PATH it is that back end's, which
 * then runs the bundle under test. A graph that the device refuses is a failure. */
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct ggml_tensor tensor;

enum { HEADS = 6, KV_HEADS = 3, HEAD_SIZE = 128, SKETCH_SIZE = 256, DISTINCT_ROWS = 61 };
static const double TOLERANCE = 1e-4; /* of the largest result */

/* Nodes are put together by name, so that this compiles against any ggml and fails on one without them. */
typedef struct {
    const char *op, *keys;
    int64_t count; /* of tokens, or of frames */
    int32_t parameters[3];
    float magnitude; /* of the keys */
} smoke_case;

/* The fork has other pipelines from 1024 or 8192 tokens on, and another grid beyond 262144 samples. With an
 * odd count a cache ends within a word, and small keys have subnormal scales. 0x3d800000 is 1/16. */
static const smoke_case cases[] = {
    {"ATTN_SCORE_QJL", "qjl1_256", 33, {KV_HEADS}, 1},
    {"ATTN_SCORE_QJL", "qjl1_256", 1027, {KV_HEADS}, 1},
    {"ATTN_SCORE_TBQ", "tbq3_0", 33, {KV_HEADS}, 1},
    {"ATTN_SCORE_TBQ", "tbq3_0", 8195, {KV_HEADS}, 1},
    {"ATTN_SCORE_TBQ", "tbq4_0", 33, {KV_HEADS}, 1},
    {"ATTN_SCORE_TBQ", "tbq4_0", 33, {KV_HEADS}, 2e-5F},
    {"ATTN_SCORE_TBQ", "tbq4_0", 8195, {KV_HEADS}, 1},
    {"ATTN_SCORE_TBQ", "tbq3_tcq", 33, {KV_HEADS}, 1},
    {"ATTN_SCORE_TBQ", "tbq3_tcq", 8195, {KV_HEADS}, 1},
    {"ATTN_SCORE_POLAR", "q4_polar", 33, {KV_HEADS, 0}, 1},
    {"ATTN_SCORE_POLAR", "q4_polar", 33, {KV_HEADS, 1}, 1},
    {"FUSED_ATTN_QJL_TBQ", "qjl1_256", 33, {KV_HEADS, 0x3d800000}, 1},
    {"FUSED_ATTN_QJL_TBQ", "qjl1_256", 1027, {KV_HEADS, 0x3d800000}, 1},
    {"ISTFT", NULL, 40, {20, 5, 20}, 1},
    {"ISTFT", NULL, 14000, {20, 5, 20}, 1},
    {"ISTFT", NULL, 53000, {20, 5, 20}, 1},
};

static void stop(const char *problem, const char *name) {
    fprintf(stderr, "graph_smoke: %s %s\n", problem, name);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) stop("ran out of", "memory");
    return memory;
}

static enum ggml_op op_named(const char *name) {
    int op = 0;
    while (op < GGML_OP_COUNT && strcmp(ggml_op_name(op), name) != 0)
        op++;
    if (op == GGML_OP_COUNT) stop("this ggml has no operator", name);
    return op;
}

static enum ggml_type type_named(const char *name) {
    int type = 0;
    while (type < GGML_TYPE_COUNT && (!ggml_type_name(type) || strcmp(ggml_type_name(type), name) != 0))
        type++;
    if (type == GGML_TYPE_COUNT) stop("this ggml has no type", name);
    return type;
}

static tensor *build(struct ggml_context *context, const smoke_case *c) {
    const enum ggml_op op = op_named(c->op);
    const int32_t *p = c->parameters;
    tensor *node = NULL;
    if (c->keys) {
        const bool fused = strncmp(c->op, "FUSED", strlen("FUSED")) == 0;
        const int64_t length = strstr(c->op, "QJL") ? SKETCH_SIZE : HEAD_SIZE, positions = fused ? 2 : 1;
        node = ggml_new_tensor_3d(context, GGML_TYPE_F32, fused ? HEAD_SIZE : c->count, HEADS, positions);
        node->src[0] = ggml_new_tensor_3d(context, GGML_TYPE_F32, length, HEADS, positions);
        node->src[1] = ggml_new_tensor_3d(context, type_named(c->keys), HEAD_SIZE, c->count, KV_HEADS);
        if (fused)
            node->src[2] = ggml_new_tensor_3d(context, type_named("tbq3_0"), HEAD_SIZE, c->count, KV_HEADS);
    } else {
        node = ggml_new_tensor_1d(context, GGML_TYPE_F32, (c->count - 1) * p[1] + p[2]);
        node->src[0] = ggml_new_tensor_3d(context, GGML_TYPE_F32, 2, p[0] / 2 + 1, c->count);
    }
    node->op = op;
    memcpy(node->op_params, p, sizeof c->parameters);
    return node;
}

/* Rows repeat, because some encoders are slow. */
static void fill(tensor *t, float magnitude) {
    uint32_t state = 1 + (uint32_t)t->type;
    char *rows = allocate(ggml_nbytes(t));
    for (int64_t row = 0; row < ggml_nrows(t); row++) {
        char *to = rows + row * t->nb[1];
        float values[SKETCH_SIZE];
        for (int64_t i = 0; i < t->ne[0]; i++) {
            state = state * 1664525U + 1013904223U;
            values[i] = magnitude * ((float)(state >> 8) * 0x1p-23F - 1);
        }
        if (t->type == GGML_TYPE_F32)
            memcpy(to, values, t->nb[1]);
        else if (row < DISTINCT_ROWS)
            ggml_get_type_traits_cpu(t->type)->from_float(values, to, t->ne[0]);
        else
            memcpy(to, to - DISTINCT_ROWS * t->nb[1], t->nb[1]);
    }
    ggml_backend_tensor_set(t, rows, 0, ggml_nbytes(t));
    free(rows);
}

/* The result, which the caller frees; or null if the back end refuses the graph. */
static float *compute(ggml_backend_t backend, const smoke_case *c, int64_t *count) {
    struct ggml_context *context = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
    tensor *node = build(context, c);
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, node);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    if (!buffer) stop("ran out of memory on", ggml_backend_name(backend));
    ggml_backend_buffer_clear(buffer, 0xff); /* so that what is never written is NaN */
    for (int i = 0; node->src[i]; i++)
        fill(node->src[i], i == 1 ? c->magnitude : 1);
    float *result = NULL;
    if (ggml_backend_supports_op(backend, node) &&
        ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS) {
        result = allocate(ggml_nbytes(node));
        ggml_backend_tensor_get(node, result, 0, ggml_nbytes(node));
    }
    *count = ggml_nelements(node);
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return result;
}

static bool passes(ggml_backend_t device, ggml_backend_t cpu, const smoke_case *c) {
    int64_t count = 0;
    float *found = compute(device, c, &count), *expected = compute(cpu, c, &count);
    double error = 0, largest = 0;
    for (int64_t i = 0; found && expected && i < count; i++) {
        const double difference = fabs((double)found[i] - expected[i]);
        error = isnan(difference) ? INFINITY : fmax(error, difference);
        largest = fmax(largest, fabs((double)expected[i]));
    }
    const bool passed = largest > 0 && error <= TOLERANCE * largest;
    printf("%s %-18s %-8s %5lld: ", passed ? "pass" : "FAIL", c->op, c->keys ? c->keys : "",
           (long long)c->count);
    if (found && expected)
        printf("off by %.1e of %.1e\n", error / largest, largest);
    else
        printf("refused by %s\n", ggml_backend_name(found ? cpu : device));
    free(found);
    free(expected);
    return passed;
}

static ggml_backend_dev_t default_device(void) {
    const char *target = getenv("EKGEN_SMOKE_TARGET"), *index = getenv("EKGEN_SMOKE_DEVICE");
    const char *name = !target ? "vulkan" : strcmp(target, "metal") == 0 ? "MTL" : target;
    const char *back_end = getenv("GGML_BACKEND_PATH"), *bundle = getenv("EKGEN_SMOKE_BUNDLE");
    if (back_end && target) setenv("EKGEN_TARGET", target, 1);
    if (back_end && bundle) setenv("EKGEN_BUNDLE", bundle, 1);
    ggml_backend_reg_t registry = back_end ? ggml_backend_load(back_end) : ggml_backend_reg_by_name(name);
    const size_t i = index ? strtoul(index, NULL, 10) : 0;
    if (!registry || i >= ggml_backend_reg_dev_count(registry))
        stop("this ggml has no such device for", name);
    return ggml_backend_reg_dev_get(registry, i);
}

int main(int argc, char **argv) {
    ggml_backend_dev_t chosen = argc > 1 ? ggml_backend_dev_by_name(argv[1]) : default_device();
    if (!chosen) stop("this ggml has no device", argv[1]);
    ggml_backend_t device = ggml_backend_dev_init(chosen, NULL), cpu = ggml_backend_cpu_init();
    if (!device || !cpu) stop("cannot start", ggml_backend_dev_name(chosen));
    if (ggml_backend_is_cpu(device)) stop("the device must not be the", "CPU");
    size_t passed = 0;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        passed += passes(device, cpu, &cases[i]);
    printf("%zu of %zu graphs passed on %s\n", passed, sizeof cases / sizeof cases[0],
           ggml_backend_dev_description(chosen));
    ggml_backend_free(device);
    ggml_backend_free(cpu);
    return passed == sizeof cases / sizeof cases[0] ? EXIT_SUCCESS : EXIT_FAILURE;
}

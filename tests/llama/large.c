/* An operand that spans more than 4 GiB is split, and the result is that of ggml's CPU code for the same
 * values laid out densely. The operands are small but have a long stride, so few of their pages are ever
 * touched. */
#include "reference/random.h"
#include "tests/llama/model.h"
#include "tests/llama/trace.h"
#include "tests/support/testing.h"

#include <ggml-cpu.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { LENGTH = 64, ROWS = 6, PLANES = 4, BATCH = 2, MOST_VALUES = LENGTH * ROWS * PLANES * BATCH };
enum { CONTEXT_BYTES = 4 << 20, ALIGNMENT = 256 };

#define FAR_BYTES ((size_t)5 << 30)
#define MEMORY_BYTES (2 * FAR_BYTES + CONTEXT_BYTES)

typedef struct ggml_tensor tensor;

/* All tensors are in one buffer, which has room for two that are spread. */
typedef struct {
    struct ggml_context *context;
    ggml_backend_buffer_t buffer;
    bool spreads;
    size_t used;
    random_source random;
} world;

/* Gives a tensor memory. Where the world spreads, its ends along `far_axis` are far apart, unless that is 0.
 */
static tensor *place(world *w, tensor *t, int far_axis) {
    t->buffer = w->buffer;
    t->data = (char *)ggml_backend_buffer_get_base(w->buffer) + w->used;
    if (w->spreads && far_axis)
        t->nb[far_axis] = FAR_BYTES / (size_t)(t->ne[far_axis] - 1) / ALIGNMENT * ALIGNMENT;
    w->used += GGML_PAD(ggml_nbytes(t), ALIGNMENT);
    return t;
}

static void *row_of(const tensor *t, int64_t row) {
    const int64_t plane = row / t->ne[1];
    return (char *)t->data + (size_t)(row % t->ne[1]) * t->nb[1] + (size_t)(plane % t->ne[2]) * t->nb[2] +
           (size_t)(plane / t->ne[2]) * t->nb[3];
}

static tensor *values(world *w, enum ggml_type type, int64_t planes, int64_t batch, int far_axis) {
    tensor *t = place(w, ggml_new_tensor_4d(w->context, type, LENGTH, ROWS, planes, batch), far_axis);
    for (int64_t row = 0; row < ggml_nrows(t); row++) {
        float drawn[LENGTH];
        random_normals(&w->random, drawn, LENGTH, 1);
        ggml_quantize_chunk(type, drawn, row_of(t, row), 0, 1, LENGTH, NULL);
    }
    return t;
}

/* Each row has different indices below `bound`, from both ends of that range. */
static tensor *indices(world *w, int64_t count, int64_t rows, int64_t bound) {
    tensor *t = place(w, ggml_new_tensor_2d(w->context, GGML_TYPE_I32, count, rows), 0);
    for (int64_t i = 0; i < count * rows; i++)
        ((int32_t *)t->data)[i] = (int32_t)((bound - 1 + i % count + i / count) % bound);
    return t;
}

static tensor *a_broadcast_sum(world *w) {
    tensor *a = values(w, GGML_TYPE_F32, PLANES, BATCH, 2), *b = values(w, GGML_TYPE_F32, 2, 1, 0);
    return place(w, ggml_add(w->context, a, b), 1);
}

static tensor *a_norm(world *w) {
    return place(w, ggml_rms_norm(w->context, values(w, GGML_TYPE_F32, PLANES, BATCH, 1), 1e-5f), 3);
}

static tensor *a_product_with_many_logits(world *w) {
    tensor *matrix = values(w, GGML_TYPE_F32, 1, 1, 1), *x = values(w, GGML_TYPE_F32, 1, 1, 0);
    return place(w, ggml_mul_mat(w->context, matrix, x), 1);
}

static tensor *a_grouped_product(world *w) {
    tensor *matrices = values(w, GGML_TYPE_F32, 2, 1, 2), *x = values(w, GGML_TYPE_F32, PLANES, BATCH, 0);
    return place(w, ggml_mul_mat(w->context, matrices, x), 0);
}

static tensor *a_product_by_expert(world *w) {
    enum { EXPERTS = 8, TOKENS = 3 };
    tensor *matrices = values(w, GGML_TYPE_F32, EXPERTS, 1, 2), *x = values(w, GGML_TYPE_F32, TOKENS, 1, 0);
    return place(w, ggml_mul_mat_id(w->context, matrices, x, indices(w, ROWS, TOKENS, EXPERTS)), 0);
}

static tensor *picked_rows(world *w) {
    tensor *rows = values(w, GGML_TYPE_Q8_0, 1, 1, 1);
    return place(w, ggml_get_rows(w->context, rows, indices(w, ROWS - 1, 1, ROWS)), 0);
}

static tensor *written_rows(world *w) {
    tensor *cache = values(w, GGML_TYPE_F32, 1, 1, 1), *rows = values(w, GGML_TYPE_F32, 1, 1, 0);
    return ggml_set_rows(w->context, cache, rows, indices(w, ROWS, 1, ROWS));
}

static tensor *turned_heads(world *w) {
    tensor *heads = values(w, GGML_TYPE_F32, PLANES, 1, 2);
    return place(w, ggml_rope(w->context, heads, indices(w, PLANES, 1, 9), LENGTH, 0), 2);
}

static tensor *attention_over_streams(world *w) {
    tensor *q = values(w, GGML_TYPE_F32, PLANES, BATCH, 0), *k = values(w, GGML_TYPE_F32, 2, BATCH, 3),
           *v = values(w, GGML_TYPE_F32, 2, BATCH, 3);
    return place(w, ggml_flash_attn_ext(w->context, q, k, v, NULL, 0.125f, 0, 0), 0);
}

typedef struct {
    const char *name;
    tensor *(*build)(world *w);
} large_case;

#define CASE(name) {#name, name}
static const large_case cases[] = {CASE(a_broadcast_sum),
                                   CASE(a_norm),
                                   CASE(a_product_with_many_logits),
                                   CASE(a_grouped_product),
                                   CASE(a_product_by_expert),
                                   CASE(picked_rows),
                                   CASE(written_rows),
                                   CASE(turned_heads),
                                   CASE(attention_over_streams)};

/* Frees the back end, and returns what it printed. */
static const char *run(const large_case *c, ggml_backend_t backend, float results[MOST_VALUES]) {
    void *memory =
        mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(memory != MAP_FAILED);
    world w = {.context = ggml_init((struct ggml_init_params){.mem_size = CONTEXT_BYTES, .no_alloc = true}),
               .buffer = ggml_backend_cpu_buffer_from_ptr(memory, MEMORY_BYTES),
               .spreads = !ggml_backend_is_cpu(backend),
               .random = random_start(1, c->name)};
    tensor *node = c->build(&w);
    struct ggml_cgraph *graph = ggml_new_graph(w.context);
    ggml_build_forward_expand(graph, node);
    assert_true(ggml_backend_supports_op(backend, node));
    trace_start();
    const enum ggml_status status = ggml_backend_graph_compute(backend, graph);
    const char *trace = trace_stop();
    if (status != GGML_STATUS_SUCCESS) fail_msg("%s", trace);
    for (int64_t i = 0; i < ggml_nelements(node); i++)
        results[i] = ((const float *)row_of(node, i / node->ne[0]))[i % node->ne[0]];
    ggml_backend_free(backend);
    ggml_backend_buffer_free(w.buffer);
    ggml_free(w.context);
    munmap(memory, MEMORY_BYTES);
    return trace;
}

static void is_split(void **state) {
    float expected[MOST_VALUES] = {0}, got[MOST_VALUES] = {0};
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(cpu, 1);
    run(*state, cpu, expected);
    const char *trace = run(*state, ggml_backend_dev_init(back_end_device(0), NULL), got);
    assert_true(trace_count(trace, "\n    ") > 1);
    const double error = relative_error(got, expected, MOST_VALUES);
    if (!(error <= 1e-5)) fail_msg("the result is off by %g", error);
}

int main(void) {
    if (!back_end_load("c")) return test_missing("a device");
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){
            .name = cases[i].name, .test_func = is_split, .initial_state = (void *)&cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

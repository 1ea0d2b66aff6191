/* Times the c target beside ggml's CPU back end. Both read the same bytes, their results must agree, and they
 * take turns, so that a busy machine slows both alike. `run` builds and starts this. */
#include <ekrt.h>
#include <ggml-alloc.h>
#include <ggml-cpu.h>
#include <ggml.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    HEADS = 32,
    KV_HEADS = 8,
    HEAD_DIM = 128,
    TOKENS = 4096,
    ROWS = 14336,
    ROW_LENGTH = 4096,
    PROMPT = 512
};
enum {
    ROTATED_BYTES = 300 << 20, /* of matrices, so that each comes from memory */
    CONTEXT_BYTES = 400 << 20,
    MOST_COPIES = 40,
    MOST_BUFFERS = 4 * MOST_COPIES,
    MOST_THREADS = 2,
    MOST_ROUNDS = 100,
    ROW_MICROSECONDS = 4000000, /* so that a row outlasts a neighbour's burst on a shared host */
    ROUND_CALLS = 3
};
/* ggml rounds queries and columns to 8 bits, and sums f16 values in f16. */
#define LARGEST_DIFFERENCE 0.05

typedef enum { HEAD_MAJOR, TOKEN_MAJOR_MASKED, MATRIX, MATRIX_BY_PROMPT } workload;

typedef struct {
    workload kind;
    enum ggml_type type;
} subject;

/* A format that this ggml lacks is left out. */
static const struct {
    const char *name, *formats;
} workloads[] = {
    [HEAD_MAJOR] = {"attention", "f16 q8_0 q4_0"},
    [TOKEN_MAJOR_MASKED] = {"masked token-major attention", "q8_0 q4_0"},
    [MATRIX] = {"mul_mv", "q4_0 q4_1 q5_0 q5_1 q8_0 q2_K q3_K q4_K q5_K q6_K iq1_s iq1_m iq2_xxs iq2_xs "
                          "iq2_s iq3_xxs iq3_s iq4_nl iq4_xs tq1_0 tq2_0 mxfp4 nvfp4 q1_0"},
    [MATRIX_BY_PROMPT] = {"mul_mm", "q4_0 q8_0 q4_K q6_K"},
};

/* One subject on some number of threads. Copy i of its data has calls[i] and graphs[i]. */
typedef struct {
    const subject *subject;
    ekrt_bundle *bundle;
    int threads;
    ekrt_device *device;
    ekrt_buffer *buffers[MOST_BUFFERS];
    struct ggml_context *context; /* owns all the data */
    ggml_backend_buffer_t repacked[MOST_COPIES];
    struct ggml_cplan plan;
    ekrt_call *calls[MOST_COPIES];
    struct ggml_cgraph *graphs[MOST_COPIES];
    const struct ggml_tensor *ours, *theirs; /* the first copy's results */
    const char *variant;
    size_t buffer_count, copies;
} contest;

static void check(ekrt_status status) {
    if (status == EKRT_OK) return;
    fprintf(stderr, "peer: %s\n", ekrt_error());
    exit(1);
}

/* ---- Data */

/* Roughly normal, with unit variance. */
static void fill_random(float *x, size_t count) {
    static uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        x[i] = (float)((state >> 48) + (state >> 32 & 0xffff) + (state >> 16 & 0xffff)) / 32768.0F - 3.0F;
    }
}

static struct ggml_tensor *random_floats(contest *c, int64_t length, int64_t heads) {
    struct ggml_tensor *t = ggml_new_tensor_3d(c->context, GGML_TYPE_F32, length, 1, heads);
    fill_random(t->data, (size_t)ggml_nelements(t));
    return t;
}

static ekrt_argument view_of(contest *c, const char *name, const struct ggml_tensor *t) {
    ekrt_buffer **buffer = &c->buffers[c->buffer_count++];
    check(ekrt_buffer_adopt(c->device, (uintptr_t)t->data, ggml_nbytes(t), buffer));
    return ekrt_view(name, *buffer, 0);
}

static ekrt_call *prepare(contest *c, const char *instance, const ekrt_argument *arguments, size_t count) {
    const ekrt_request request = {
        .size = sizeof request, .instance = instance, .arguments = arguments, .argument_count = count};
    ekrt_choice choice = {.size = sizeof choice};
    ekrt_call *call = NULL;
    check(ekrt_prepare(c->device, c->bundle, &request, &choice, &call));
    c->variant = choice.variant;
    return call;
}

/* A few rows are encoded and then repeated, since some of ggml's encoders are slow. Some need importance
 * weights. */
static struct ggml_tensor *ggml_rows(contest *c, int64_t length, int64_t count) {
    enum { DISTINCT_VALUES = 1 << 17 };
    float importance[ROW_LENGTH];
    for (size_t i = 0; i < COUNT_OF(importance); i++)
        importance[i] = 1;
    struct ggml_tensor *t = ggml_new_tensor_2d(c->context, c->subject->type, length, count);
    const size_t bytes = ggml_quantize_chunk(t->type, random_floats(c, DISTINCT_VALUES, 1)->data, t->data, 0,
                                             DISTINCT_VALUES / length, length, importance);
    for (size_t at = bytes; at < ggml_nbytes(t); at += bytes)
        memcpy((char *)t->data + at, t->data, bytes);
    return t;
}

/* The matrix in the layout that ggml's fastest kernel wants, as llama.cpp would load it. */
static struct ggml_tensor *repacked(contest *c, size_t copy, struct ggml_tensor *matrix) {
    ggml_backend_reg_t cpu = ggml_backend_cpu_reg();
    ggml_backend_dev_get_extra_bufts_t kinds = NULL;
    *(void **)&kinds = ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts");
    ggml_backend_buffer_type_t *kind = kinds ? kinds(ggml_backend_reg_dev_get(cpu, 0)) : NULL;
    if (!kind || !*kind) return matrix;
    ggml_set_no_alloc(c->context, true);
    struct ggml_tensor *t = ggml_dup_tensor(c->context, matrix);
    ggml_set_no_alloc(c->context, false);
    ggml_backend_buffer_t buffer = c->repacked[copy] =
        ggml_backend_buft_alloc_buffer(*kind, ggml_backend_buft_get_alloc_size(*kind, t));
    ggml_backend_tensor_alloc(buffer, t, ggml_backend_buffer_get_base(buffer));
    if (!t->extra) return matrix;
    ggml_backend_tensor_set(t, matrix->data, 0, ggml_nbytes(t));
    return t;
}

/* ---- Workloads */

static void add_graph(contest *c, size_t copy, struct ggml_tensor *result) {
    c->graphs[copy] = ggml_new_graph(c->context);
    ggml_build_forward_expand(c->graphs[copy], result);
    if (copy > 0) return;
    c->theirs = result;
    c->plan = ggml_graph_plan(c->graphs[0], c->threads, NULL);
    c->plan.work_data = ggml_new_tensor_1d(c->context, GGML_TYPE_I8, (int64_t)c->plan.work_size + 1)->data;
}

static void set_up_attention(contest *c) {
    const bool masked = c->subject->kind == TOKEN_MAJOR_MASKED;
    const float scale = 1.0F / sqrtf(HEAD_DIM);
    struct ggml_tensor *q = random_floats(c, HEAD_DIM, HEADS),
                       *k = ggml_rows(c, HEAD_DIM, (int64_t)KV_HEADS * TOKENS),
                       *v = ggml_rows(c, HEAD_DIM, (int64_t)KV_HEADS * TOKENS);
    struct ggml_tensor *mask = ggml_set_zero(ggml_new_tensor_2d(c->context, GGML_TYPE_F16, TOKENS, 1));
    const size_t row = k->nb[1] * (masked ? KV_HEADS : 1), head = k->nb[1] * (masked ? 1 : TOKENS);
    c->ours = random_floats(c, HEAD_DIM, HEADS);
    const ekrt_argument arguments[] = {view_of(c, "q", q),
                                       view_of(c, "k", k),
                                       view_of(c, "v", v),
                                       view_of(c, "out", c->ours),
                                       ekrt_int("n_heads", HEADS),
                                       ekrt_int("n_kv_heads", KV_HEADS),
                                       ekrt_int("n_tokens", TOKENS),
                                       ekrt_float("scale", scale),
                                       ekrt_int("k_row_stride", (int64_t)row),
                                       ekrt_int("k_head_stride", (int64_t)head),
                                       ekrt_int("v_row_stride", (int64_t)row),
                                       ekrt_int("v_head_stride", (int64_t)head),
                                       view_of(c, "mask", mask)};
    char instance[64];
    snprintf(instance, sizeof instance, "attention_%s_%s_d%d", ggml_type_name(k->type),
             ggml_type_name(v->type), HEAD_DIM);
    c->copies = 1;
    c->calls[0] = prepare(c, instance, arguments, COUNT_OF(arguments) - !masked);
    k = ggml_view_3d(c->context, k, HEAD_DIM, TOKENS, KV_HEADS, row, head, 0);
    v = ggml_view_3d(c->context, v, HEAD_DIM, TOKENS, KV_HEADS, row, head, 0);
    add_graph(c, 0, ggml_flash_attn_ext(c->context, q, k, v, masked ? mask : NULL, scale, 0.0F, 0.0F));
}

static void set_up_matrices(contest *c) {
    const int64_t columns = c->subject->kind == MATRIX ? 1 : PROMPT;
    struct ggml_tensor *x = ggml_reshape_2d(c->context, random_floats(c, ROW_LENGTH, columns), ROW_LENGTH,
                                            columns),
                       *first = ggml_rows(c, ROW_LENGTH, ROWS);
    c->ours = random_floats(c, ROWS, columns);
    c->copies = columns > 1 ? 1 : ROTATED_BYTES / ggml_nbytes(first) + 1;
    char instance[64];
    snprintf(instance, sizeof instance, "%s_%s_fast", workloads[c->subject->kind].name,
             ggml_type_name(first->type));
    for (size_t i = 0; i < c->copies; i++) {
        struct ggml_tensor *matrix = i ? ggml_dup_tensor(c->context, first) : first;
        if (i) memcpy(matrix->data, first->data, ggml_nbytes(first));
        const ekrt_argument arguments[] = {
            view_of(c, "matrix", matrix),       view_of(c, "x", x),
            view_of(c, "y", c->ours),           ekrt_int("n_rows", ROWS),
            ekrt_int("row_length", ROW_LENGTH), ekrt_int("n_columns", columns)};
        c->calls[i] = prepare(c, instance, arguments, COUNT_OF(arguments));
        add_graph(c, i, ggml_mul_mat(c->context, repacked(c, i, matrix), x));
    }
}

static contest contest_open(const subject *s, ekrt_bundle *bundle, int threads) {
    contest c = {.subject = s, .bundle = bundle, .threads = threads};
    check(ekrt_device_open(
        "c", &(ekrt_device_options){.size = sizeof(ekrt_device_options), .threads = (uint32_t)threads},
        &c.device));
    c.context = ggml_init((struct ggml_init_params){.mem_size = CONTEXT_BYTES});
    if (s->kind >= MATRIX)
        set_up_matrices(&c);
    else
        set_up_attention(&c);
    return c;
}

static void contest_close(contest *c) {
    for (size_t i = 0; i < c->copies; i++) {
        ekrt_call_destroy(c->calls[i]);
        ggml_backend_buffer_free(c->repacked[i]);
    }
    for (size_t i = 0; i < c->buffer_count; i++)
        ekrt_buffer_destroy(c->buffers[i]);
    ekrt_device_close(c->device);
    ggml_free(c->context);
}

/* ---- Timing */

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static double time_once(contest *c, bool theirs, size_t copy) {
    const double start = microseconds();
    if (!theirs)
        check(ekrt_launch(c->calls[copy], NULL));
    else if (ggml_graph_compute(c->graphs[copy], &c->plan) != GGML_STATUS_SUCCESS)
        exit(1);
    return microseconds() - start;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Relative, in the L2 norm. */
static double difference(contest *c) {
    time_once(c, false, 0);
    time_once(c, true, 0);
    const float *ours = c->ours->data, *theirs = c->theirs->data;
    double error = 0, size = 0;
    for (int64_t i = 0; i < ggml_nelements(c->ours); i++) {
        error += pow((double)ours[i] - theirs[i], 2);
        size += pow(ours[i], 2);
    }
    return sqrt(error / size);
}

/* Prints a row, and returns whether the results agree. `contests` has one for a single thread and one for
 * several. All four take turns, so that a change in the machine's speed affects them alike. */
static bool compete(contest *contests, const char *name) {
    double times[2][2][MOST_ROUNDS * ROUND_CALLS];
    size_t samples = 0;
    for (const double start = microseconds();
         samples < COUNT_OF(times[0][0]) && microseconds() - start < ROW_MICROSECONDS; samples += ROUND_CALLS)
        for (size_t turn = 0; turn < 4; turn++)
            for (size_t i = samples; i < samples + ROUND_CALLS; i++)
                times[turn / 2][turn % 2][i] = time_once(&contests[turn % 2], turn / 2, i % contests->copies);
    printf("| %s | %s |", name, contests->variant);
    for (size_t turn = 0; turn < 4; turn++) {
        double *own = times[turn / 2][turn % 2];
        qsort(own, samples, sizeof *own, compare_doubles);
        printf(" %.0f (%.0f) |", own[0], own[samples / 2]);
    }
    const double apart = fmax(difference(&contests[0]), difference(&contests[1]));
    printf(" %.2f | %.0e |\n", times[0][0][0] / times[1][0][0], apart);
    fflush(stdout);
    return apart <= LARGEST_DIFFERENCE;
}

static void print_heading(void) {
    ekrt_device *device = NULL;
    ekrt_device_info info = {.size = sizeof info};
    check(ekrt_device_open("c", NULL, &device));
    check(ekrt_device_describe(device, &info));
    ekrt_device_close(device);
    const char *instructions = ggml_cpu_has_avx512() ? "AVX-512"
                               : ggml_cpu_has_avx2() ? "AVX2"
                               : ggml_cpu_has_neon() ? "NEON"
                                                     : "neither AVX2 nor NEON";
    printf("%s. ggml %s, built with %s. Microseconds: the fastest, and the median.\n\n", info.name,
           ggml_version(), instructions);
    printf("| | variant | ekgen | %d threads | ggml | %d threads | ekgen / ggml | difference |\n"
           "|---|---|--:|--:|--:|--:|--:|--:|\n",
           MOST_THREADS, MOST_THREADS);
}

static bool lists(const char *words, const char *word) {
    char padded[256], sought[64];
    snprintf(padded, sizeof padded, " %s ", words);
    snprintf(sought, sizeof sought, " %s ", word ? word : "?");
    return strstr(padded, sought);
}

static void log_errors(enum ggml_log_level level, const char *message, void *context) {
    (void)context;
    if (level == GGML_LOG_LEVEL_ERROR) fputs(message, stderr);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: peer BUNDLE WORD\n");
        return 2;
    }
    ekrt_bundle *bundle = NULL;
    check(ekrt_bundle_open(argv[1], &bundle));
    ggml_cpu_init();
    ggml_log_set(log_errors, NULL);
    print_heading();
    bool agree = true;
    for (size_t row = 0; row < COUNT_OF(workloads) * GGML_TYPE_COUNT; row++) {
        const subject *s = &(subject){row / GGML_TYPE_COUNT, row % GGML_TYPE_COUNT};
        if (!lists(workloads[s->kind].formats, ggml_type_name(s->type))) continue;
        char name[64];
        snprintf(name, sizeof name, "%s %s", workloads[s->kind].name, ggml_type_name(s->type));
        if (!strstr(name, argv[2])) continue;
        contest contests[] = {contest_open(s, bundle, 1), contest_open(s, bundle, MOST_THREADS)};
        agree = compete(contests, name) && agree;
        for (size_t i = 0; i < COUNT_OF(contests); i++)
            contest_close(&contests[i]);
    }
    ekrt_bundle_close(bundle);
    if (!agree) fprintf(stderr, "peer: some results differ by more than %g\n", LARGEST_DIFFERENCE);
    return !agree;
}

/* Synthetic keys, values and queries. */
#include "support/suggest.h"
#include "tools/eval/eval.h"

#include <math.h>
#include <string.h>

enum { USUAL_TOKENS = 512, USUAL_POSITIONS = 32, KV_HEADS = 2, HEADS = 8 };
enum {
    STUDENT_FREEDOM = 4,
    OUTLIER_SHARE = 32,
    OUTLIER_MEAN = 10,
    OUTLIER_DEVIATION = 3,
    LOGIT_DEVIATION = 2
};

static void fill_normal(random_source *random, head_array *a) {
    random_normals(random, a->values, (size_t)head_array_count(a), 1);
}

static void fill_uniform(random_source *random, head_array *a) {
    for (int64_t i = 0; i < head_array_count(a); i++)
        a->values[i] = (float)(2 * random_uniform(random) - 1);
}

/* Student's t */
static void fill_heavy_tailed(random_source *random, head_array *a) {
    for (int64_t i = 0; i < head_array_count(a); i++) {
        double squares = 0;
        for (int j = 0; j < STUDENT_FREEDOM; j++)
            squares += pow(random_normal(random), 2);
        a->values[i] = (float)(random_normal(random) / sqrt(squares / STUDENT_FREEDOM));
    }
}

/* Language models' keys have a few channels that are large, with the same sign, in every token. */
static void fill_outliers(random_source *random, head_array *a) {
    fill_normal(random, a);
    for (int64_t head = 0; head < a->heads; head++) {
        for (int64_t done = 0; done < a->length; done += OUTLIER_SHARE) {
            const int64_t channel = random_below(random, a->length);
            const double mean = random_below(random, 2) ? OUTLIER_MEAN : -OUTLIER_MEAN;
            for (int64_t row = 0; row < a->rows; row++)
                head_array_at(a, row, head)[channel] =
                    (float)(mean + OUTLIER_DEVIATION * random_normal(random));
        }
    }
}

/* Each channel and each token has a log-normal scale. */
static void fill_uneven(random_source *random, head_array *a) {
    const int64_t channels = a->heads * a->length;
    fill_normal(random, a);
    for (int64_t channel = 0; channel < channels; channel++) {
        const float scale = (float)exp2(random_normal(random));
        for (int64_t row = 0; row < a->rows; row++)
            a->values[row * channels + channel] *= scale;
    }
    for (int64_t row = 0; row < a->rows; row++) {
        const float scale = (float)exp2(random_normal(random) / 2);
        for (int64_t channel = 0; channel < channels; channel++)
            a->values[row * channels + channel] *= scale;
    }
}

static const struct {
    const char *name;
    void (*keys)(random_source *, head_array *), (*values)(random_source *, head_array *);
} distributions[] = {{"normal", fill_normal, fill_normal},
                     {"uniform", fill_uniform, fill_uniform},
                     {"heavy-tailed", fill_heavy_tailed, fill_heavy_tailed},
                     {"outliers", fill_outliers, fill_normal},
                     {"uneven", fill_uneven, fill_uneven}};

static head_array allocate(arena *memory, int64_t rows, int64_t heads, int64_t length) {
    return (head_array){rows, heads, length, ARENA_ARRAY(memory, float, rows *heads *length)};
}

void eval_invent_queries(arena *memory, const eval_options *options, int64_t heads, eval_data *data) {
    random_source random = random_start((uint64_t)options->seed, "queries");
    double squares = 0;
    for (int64_t i = 0; i < head_array_count(&data->k); i++)
        squares += (double)data->k.values[i] * data->k.values[i];
    data->q =
        allocate(memory, options->positions ? options->positions : USUAL_POSITIONS, heads, data->k.length);
    random_normals(&random, data->q.values, (size_t)head_array_count(&data->q),
                   LOGIT_DEVIATION / sqrt(squares / (double)head_array_count(&data->k)));
    data->visible = ARENA_ARRAY(memory, int64_t, data->q.rows);
    for (int64_t row = 0; row < data->q.rows; row++)
        data->visible[row] = data->k.rows;
}

static eval_data invent(arena *memory, const eval_options *options, size_t which) {
    const int64_t tokens = options->tokens ? options->tokens : USUAL_TOKENS;
    random_source random = random_start((uint64_t)options->seed, distributions[which].name);
    eval_data data = {.name = distributions[which].name,
                      .k = allocate(memory, tokens, KV_HEADS, options->head_dim),
                      .v = allocate(memory, tokens, KV_HEADS, options->head_dim)};
    distributions[which].keys(&random, &data.k);
    distributions[which].values(&random, &data.v);
    eval_invent_queries(memory, options, HEADS, &data);
    return data;
}

bool eval_invent(workspace *work, const eval_options *options, eval_data_list *sets) {
    string_list wanted = split_at_commas(work->memory, &options->distributions), known = {0};
    if (!wanted.count) LIST_PUSH(work->memory, wanted, distributions[0].name);
    for (size_t i = 0; i < COUNT_OF(distributions); i++)
        LIST_PUSH(work->memory, known, distributions[i].name);
    LIST_PUSH(work->memory, known, "all");
    for (uint32_t i = 0; i < wanted.count; i++) {
        if (string_list_has(&known, wanted.items[i])) continue;
        workspace_misuse(work, "--data cannot be '%s'%s", wanted.items[i],
                         suggest_ending(work->memory, wanted.items[i], &known));
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(distributions); i++)
        if (string_list_has(&wanted, distributions[i].name) || string_list_has(&wanted, "all"))
            LIST_PUSH(work->memory, *sets, invent(work->memory, options, i));
    return true;
}

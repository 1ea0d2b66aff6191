/* The parts of `ekgen eval`. docs/evaluating.md defines the data and the errors. Functions that can fail
 * return false after reporting. */
#ifndef TOOLS_EVAL_EVAL_H
#define TOOLS_EVAL_EVAL_H

#include "compiler/build.h"
#include "reference/format.h"

/* [row][head][value], where a row is a token or a query's position. */
typedef struct {
    int64_t rows, heads, length;
    float *values;
} head_array;

static inline int64_t head_array_count(const head_array *a) {
    return a->rows * a->heads * a->length;
}

static inline float *head_array_at(const head_array *a, int64_t row, int64_t head) {
    return a->values + (row * a->heads + head) * a->length;
}

/* One layer's inputs to attention. */
typedef struct {
    const char *name;
    head_array q, k, v;
    int64_t *visible; /* by a query's row: how many tokens it sees, from the first */
} eval_data;

typedef LIST(eval_data) eval_data_list;

/* The options as typed: null, 0 or empty where not given. */
typedef struct {
    string_list formats, params, distributions;
    const char *tensors, *queries, *keys, *values, *layout, *mask;
    int64_t head_dim, tokens, positions, seed;
} eval_options;

/* ---- eval_data.c and eval_tensors.c */

/* `head_dim` must be set. */
bool eval_invent(workspace *work, const eval_options *options, eval_data_list *sets);
bool eval_read(workspace *work, const eval_options *options, eval_data_list *sets);
/* Normal queries, whose logits against the keys have a spread like a model's. */
void eval_invent_queries(arena *memory, const eval_options *options, int64_t heads, eval_data *data);

/* ---- eval_formats.c */

typedef struct {
    const format_info *info;
    native_format *native;
    uint32_t param_sets; /* one for all heads, or one for each */
} eval_codec;

typedef struct {
    double keys, values, score, attention;
} eval_errors;

/* A format for the keys and one for the values. */
typedef struct {
    const char *name;
    eval_codec *k, *v;
    bool is_named, is_users;
    eval_errors *errors; /* by set of data */
} eval_entry;

typedef struct {
    format_shelf shelf;
    LIST(eval_codec *) codecs;
    LIST(eval_entry) entries;
} eval_field;

bool eval_choose_formats(workspace *work, const eval_options *options, eval_field *field);
/* The least head size from 128 on that suits the formats that the user named or wrote. */
int64_t eval_usual_head_dim(const eval_field *field);
/* Drops the entries that do not suit the data, or refuses them if they were asked for. */
bool eval_fit_formats(workspace *work, const eval_data *data, eval_field *field);

/* ---- eval_errors.c */

eval_errors eval_measure(const eval_entry *entry, const eval_data *data);

/* ---- eval.c: the whole command */

static inline bool reads_tensors(const eval_options *options) {
    return options->tensors || options->keys;
}

/* `plot_path` may be null. Returns the command's status. */
int eval_run(workspace *work, eval_options *o, const char *plot_path, bool as_json);

#endif

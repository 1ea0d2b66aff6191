/* Passes keys and values through a format, and measures in float64 what that does to attention. */
#include "support/progress.h"
#include "tools/eval/eval.h"

#include <math.h>
#include <string.h>

enum { ROWS_PER_PROGRESS = 256 };

typedef struct {
    double error, signal; /* sums of squares */
} deviation;

static void compare(deviation *d, double found, double wanted) {
    d->error += (found - wanted) * (found - wanted);
    d->signal += wanted * wanted;
}

static double relative_error(deviation d) {
    return d.error == 0 ? 0 : sqrt(d.error / d.signal);
}

static void round_trip_row(const eval_codec *codec, int64_t head, const float *row, int64_t length,
                           float *result) {
    const native_format *format = codec->native;
    const uint8_t *params = codec->info->params_bytes
                                ? format->params + head % codec->param_sets * codec->info->params_bytes
                                : NULL;
    const int64_t count = format_length_in(format, EK_STORED, length);
    arena memory = {0};
    uint8_t *bytes = arena_alloc(&memory, (size_t)format_row_bytes(format, length));
    measured *decoded = ARENA_ARRAY(&memory, measured, count);
    float *stored = ARENA_ARRAY(&memory, float, count);
    format_encode(format, params, EK_NATURAL, row, length, bytes);
    format_decode(format, params, bytes, length, decoded);
    for (int64_t i = 0; i < count; i++)
        stored[i] = (float)decoded[i].value;
    memcpy(result, basis_change_f32(&memory, format, params, EK_NATURAL, stored, length),
           (size_t)length * sizeof *result);
    arena_release(&memory);
}

static head_array round_trip(arena *memory, const eval_codec *codec, const head_array *a, const char *what,
                             double *error) {
    head_array result = *a;
    result.values = ARENA_ARRAY(memory, float, head_array_count(a));
    for (int64_t i = 0; i < a->rows * a->heads; i++) {
        if (i % ROWS_PER_PROGRESS == 0)
            progress_show("%s: encoding the %s, %d%%", codec->info->name, what,
                          (int)(100 * i / (a->rows * a->heads)));
        round_trip_row(codec, i % a->heads, a->values + i * a->length, a->length,
                       result.values + i * a->length);
    }
    deviation d = {0};
    for (int64_t i = 0; i < head_array_count(a); i++)
        compare(&d, result.values[i], a->values[i]);
    *error = relative_error(d);
    return result;
}

/* One query against one KV head. */
typedef struct {
    const head_array *k, *v;
    double *logits, *output;
} attention_pass;

static void attend(const attention_pass *pass, const float *query, int64_t head, int64_t tokens) {
    const head_array *k = pass->k, *v = pass->v;
    double largest = -INFINITY, total = 0;
    for (int64_t token = 0; token < tokens; token++) {
        const float *key = head_array_at(k, token, head);
        double sum = 0;
        for (int64_t i = 0; i < k->length; i++)
            sum += (double)query[i] * key[i];
        pass->logits[token] = sum / sqrt((double)k->length);
        largest = fmax(largest, pass->logits[token]);
    }
    memset(pass->output, 0, (size_t)v->length * sizeof *pass->output);
    for (int64_t token = 0; token < tokens; token++) {
        const float *value = head_array_at(v, token, head);
        const double weight = exp(pass->logits[token] - largest);
        total += weight;
        for (int64_t i = 0; i < v->length; i++)
            pass->output[i] += weight * value[i];
    }
    for (int64_t i = 0; i < v->length; i++)
        pass->output[i] /= total;
}

static attention_pass pass_over(arena *memory, const head_array *k, const head_array *v) {
    return (attention_pass){k, v, ARENA_ARRAY(memory, double, k->rows),
                            ARENA_ARRAY(memory, double, v->length)};
}

eval_errors eval_measure(const eval_entry *entry, const eval_data *data) {
    arena memory = {0};
    eval_errors errors;
    const head_array k = round_trip(&memory, entry->k, &data->k, "keys", &errors.keys),
                     v = round_trip(&memory, entry->v, &data->v, "values", &errors.values);
    const attention_pass exact = pass_over(&memory, &data->k, &data->v), lossy = pass_over(&memory, &k, &v);
    const int64_t group = data->q.heads / k.heads;
    deviation score = {0}, attention = {0};
    for (int64_t row = 0; row < data->q.rows; row++) {
        progress_show("%s: attention, %d%%", entry->name, (int)(100 * row / data->q.rows));
        for (int64_t head = 0; head < data->q.heads; head++) {
            attend(&exact, head_array_at(&data->q, row, head), head / group, data->visible[row]);
            attend(&lossy, head_array_at(&data->q, row, head), head / group, data->visible[row]);
            for (int64_t token = 0; token < data->visible[row]; token++)
                compare(&score, lossy.logits[token], exact.logits[token]);
            for (int64_t i = 0; i < v.length; i++)
                compare(&attention, lossy.output[i], exact.output[i]);
        }
    }
    progress_clear();
    errors.score = relative_error(score);
    errors.attention = relative_error(attention);
    arena_release(&memory);
    return errors;
}

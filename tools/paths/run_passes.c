/* The two things that `run` does with a model: score a text, and continue one. */

#include "tools/paths/run.h"

#include "support/progress.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

pass_list scoring_passes(arena *memory, int64_t n_tokens, const model_settings *settings) {
    pass_list passes = {0};
    for (int64_t done = 0, count = 0; done < n_tokens; done += count) {
        const int64_t position = done % settings->context;
        count = smaller(settings->batch, smaller(settings->context - position, n_tokens - done));
        LIST_PUSH(memory, passes, {position, count, count, false});
    }
    return passes;
}

pass_list generating_passes(arena *memory, int64_t n_prompt, int64_t n_generated,
                            const model_settings *settings) {
    pass_list passes = {0};
    for (int64_t done = 0, count = 0; done < n_prompt + n_generated - 1; done += count) {
        count = done < n_prompt ? smaller(settings->batch, n_prompt - done) : 1;
        const bool samples = done + count >= n_prompt;
        LIST_PUSH(memory, passes, {done, count, samples, samples});
    }
    return passes;
}

/* Fails on logits that are not finite, since nothing that follows from them would mean anything. */
static bool read_logits(const model *m, const model_pass *pass, float *logits) {
    if (!model_read(m, m->logits, logits, (uint64_t)pass->n_outputs * m->logits->row_bytes)) return false;
    for (int64_t i = 0; i < pass->n_outputs * m->n_vocabulary; i++) {
        if (isfinite(logits[i])) continue;
        progress_clear();
        return !workspace_fail(m->work,
                               "the logits of position %" PRId64
                               " are not finite; a value may be beyond the range of the cache's format",
                               pass->first_position + pass->n_positions - pass->n_outputs +
                                   i / m->n_vocabulary);
    }
    return true;
}

/* ---- Scoring */

/* A softmax: token i has the logarithmic probability logits[i] - total. */
typedef struct {
    const float *logits;
    double total;
    int64_t likeliest;
} prediction;

/* `probabilities` may be null. */
static prediction predict(const float *logits, int64_t count, double *probabilities) {
    prediction p = {.logits = logits};
    for (int64_t i = 1; i < count; i++)
        if (logits[i] > logits[p.likeliest]) p.likeliest = i;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const double weight = exp((double)logits[i] - logits[p.likeliest]);
        if (probabilities) probabilities[i] = weight;
        sum += weight;
    }
    for (int64_t i = 0; probabilities && i < count; i++)
        probabilities[i] /= sum;
    p.total = logits[p.likeliest] + log(sum);
    return p;
}

/* `logits` has each contender's, `stride` floats apart. */
static void score_position(model_job *job, const float *logits, int64_t stride, int32_t next,
                           double *probabilities) {
    const int64_t count = job->model.n_vocabulary;
    const prediction baseline = predict(logits, count, probabilities);
    for (uint32_t i = 0; i < job->contenders.count; i++) {
        contender *c = &job->contenders.items[i];
        const prediction own = i ? predict(logits + i * stride, count, NULL) : baseline;
        double divergence = own.total - baseline.total;
        for (int64_t token = 0; i && token < count; token++)
            divergence += probabilities[token] * ((double)logits[token] - own.logits[token]);
        c->loss += own.total - own.logits[next];
        c->divergence += fmax(divergence, 0);
        c->agreements += own.likeliest == baseline.likeliest;
    }
    job->predictions++;
}

/* The contenders take each pass in turn, so that only one pass's logits are held at a time. */
bool job_score(model_job *job) {
    model *m = &job->model;
    const int64_t stride = m->settings.batch * m->n_vocabulary;
    float *logits = ARENA_ARRAY(m->memory, float, job->contenders.count *stride);
    double *probabilities = ARENA_ARRAY(m->memory, double, m->n_vocabulary);
    int64_t done = 0;
    for (const model_pass *pass = job->passes.items; pass < job->passes.items + job->passes.count; pass++) {
        for (uint32_t i = 0; i < job->contenders.count; i++) {
            progress_show("scoring token %" PRId64 " of %u", done + 1, job->tokens.count);
            const model_tap *tap = i == job->subject && done < m->settings.context ? job->tap : NULL;
            if (!model_run(m, job->contenders.items[i].route, pass, job->tokens.items + done, tap) ||
                !read_logits(m, pass, logits + i * stride))
                return false;
        }
        if (job->logits)
            memcpy(job->logits + done * m->n_vocabulary, logits + job->subject * stride,
                   (size_t)pass->n_outputs * m->logits->row_bytes);
        for (int64_t i = 0; i < pass->n_positions; i++) {
            const int64_t next = done + i + 1;
            if (next < job->tokens.count && next % m->settings.context)
                score_position(job, logits + i * m->n_vocabulary, stride, job->tokens.items[next],
                               probabilities);
        }
        done += pass->n_positions;
    }
    return true;
}

/* ---- Generating */

bool job_generate(model_job *job) {
    model *m = &job->model;
    float *kept = job->logits;
    for (const model_pass *pass = job->passes.items; pass < job->passes.items + job->passes.count; pass++) {
        progress_show("generating, at position %" PRId64, pass->first_position);
        if (!model_run(m, job->contenders.items[0].route, pass, job->tokens.items + pass->first_position,
                       job->tap))
            return false;
        if (!pass->samples) continue;
        int32_t token;
        if (!model_read(m, m->next_token, &token, sizeof token) || (kept && !read_logits(m, pass, kept)))
            return false;
        if (token < 0 || token >= m->n_vocabulary)
            return model_fail(m, path_list_names[PATH_SAMPLING], "%d is not a token of this model", token);
        LIST_PUSH(m->memory, job->tokens, token);
        if (kept) kept += m->n_vocabulary;
    }
    return true;
}

/* ekgen run: takes token ids through a model, by the steps of a kernel path. */
#include "tools/paths/run.h"

#include "reference/emulator/emulator.h"
#include "support/files.h"
#include "support/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_CONTEXT = 1024, DUMPED = 3 };

uint32_t pair_count(const run_options *o) {
    const uint32_t k = o->formats[SIDE_K].count, v = o->formats[SIDE_V].count;
    return k > v ? k : v ? v : 1;
}

/* ---- Setting up */

static bool check_directory_of(workspace *work, const char *file) {
    if (!file || (directory_exists(path_directory(work->memory, file)) && !directory_exists(file)))
        return true;
    return !workspace_fail(work, "cannot write %s: %s", file,
                           strerror(directory_exists(file) ? EISDIR : ENOENT));
}

static bool plan_passes(workspace *work, run_options *o, model_job *job) {
    model_settings *s = &o->settings;
    const char *source = o->prompt ? o->prompt : o->score;
    if (source && !read_tokens(work, source, o->prompt, &job->tokens)) return false;
    const int64_t count = job->tokens.count;
    if (o->score && count < 2) return !workspace_fail(work, "%s: scoring takes at least two tokens", source);
    if (!s->context) s->context = o->prompt ? count + o->generated : DEFAULT_CONTEXT;
    if (!o->prompt && s->context > count) s->context = count > 2 ? count : 2;
    job->passes = o->prompt ? generating_passes(work->memory, count, o->generated, s)
                            : scoring_passes(work->memory, count, s);
    /* Resolution tries two positions, whatever is run. */
    if (s->batch > s->context) s->batch = s->context;
    if (s->batch < 2) s->batch = 2;
    return true;
}

static bool check_tokens(const model_job *job) {
    for (uint32_t i = 0; i < job->tokens.count; i++)
        if (job->tokens.items[i] >= job->model.n_vocabulary)
            return !workspace_fail(job->model.work,
                                   "token %u has the id %d, and the model's are 0 to %" PRId64, i,
                                   job->tokens.items[i], job->model.n_vocabulary - 1);
    return true;
}

static bool same_formats(const model *m, const model_route *a, const model_route *b) {
    for (int64_t i = 0; i < m->n_layers; i++)
        for (int side = 0; side < SIDES; side++)
            if (strcmp(a->layers[i].formats[side].name, b->layers[i].formats[side].name) != 0) return false;
    return true;
}

/* Formats that were chosen before are not run again. */
static bool add_contender(model_job *job, const format_list *formats, const cache_choice *choice,
                          uint32_t *index) {
    model_route *route = route_lay_out(&job->model, formats, choice);
    if (!route) return false;
    for (*index = 0; *index < job->contenders.count; ++*index)
        if (same_formats(&job->model, job->contenders.items[*index].route, route)) return true;
    LIST_PUSH(job->model.memory, job->contenders, {.route = route});
    return true;
}

static bool add_contenders(const run_options *o, model_job *job) {
    format_list formats = {0};
    uint32_t index;
    if (!available_formats(job->model.work, o->target, &formats)) return false;
    if (!o->prompt &&
        !add_contender(job, &formats, &(cache_choice){.formats = {o->baseline, o->baseline}}, &index))
        return false;
    for (uint32_t i = 0; i < pair_count(o); i++) {
        cache_choice choice = o->ranges;
        for (int side = 0; side < SIDES && o->formats[side].count; side++)
            choice.formats[side] = o->formats[side].items[i % o->formats[side].count];
        if (!add_contender(job, &formats, &choice, i ? &index : &job->subject)) return false;
    }
    return true;
}

static bool resolve(const run_options *o, model_job *job) {
    model *m = &job->model;
    if (o->policy) m->path.policy = strcmp(o->policy, "locked") ? EKRT_CAPABILITY_AWARE : EKRT_LOCKED;
    if (o->on_mismatch)
        m->path.on_mismatch =
            strcmp(o->on_mismatch, "remap") ? EKRT_ON_MISMATCH_ERROR : EKRT_ON_MISMATCH_REMAP;
    const ekrt_device_options options = {
        .size = sizeof options, .index = (uint32_t)o->device, .threads = (uint32_t)o->threads};
    const ekrt_status status =
        o->emulate ? emulator_open(o->target, &m->device) : ekrt_device_open(o->target, &options, &m->device);
    if (status != EKRT_OK) return !workspace_fail(m->work, "cannot run %s: %s", o->target, ekrt_error());
    model_route **routes = ARENA_ARRAY(m->memory, model_route *, job->contenders.count);
    for (uint32_t i = 0; i < job->contenders.count; i++)
        routes[i] = job->contenders.items[i].route;
    if (!model_resolve(m, o->target, routes, job->contenders.count, &job->passes)) return false;
    report_remaps(m);
    return true;
}

/* ---- Tensors that are written out */

static tensor floats(const char *name, const void *values, uint32_t rank, int64_t a, int64_t b, int64_t c) {
    return (tensor){
        name, tensor_type_of(TENSOR_FLOAT, 4), rank, {(uint64_t)a, (uint64_t)b, (uint64_t)c}, values};
}

static bool write_tensors(const model *m, const char *file, const tensor *tensors, size_t count) {
    return !file || safetensors_write(m->memory, file, tensors, count) ||
           !workspace_fail(m->work, "cannot write %s: %s", file, strerror(errno));
}

/* The last token that is generated never goes through the model. */
static bool tap_layer(const run_options *o, model_job *job, tensor *dumped) {
    static const char *const names[DUMPED] = {"q", "k", "v"};
    const model *m = &job->model;
    if (o->dump_layer >= m->n_layers)
        return !workspace_fail(m->work, "--dump-layer: the model's layers are 0 to %" PRId64,
                               m->n_layers - 1);
    const int64_t positions = m->settings.context - (o->prompt != NULL), head_bytes = 4 * m->head_dim;
    model_buffer **buffers = ARENA_ARRAY(m->memory, model_buffer *, DUMPED);
    uint8_t **copies = ARENA_ARRAY(m->memory, uint8_t *, DUMPED);
    for (int i = 0; i < DUMPED; i++) {
        buffers[i] = model_find_buffer(m, names[i]);
        if (!buffers[i] || !buffers[i]->written || (int64_t)buffers[i]->row_bytes % head_bytes)
            return model_fail(m, "buffers", "--dump needs steps that write whole heads to a buffer '%s'",
                              names[i]);
        copies[i] = arena_alloc(m->memory, (size_t)positions * buffers[i]->row_bytes);
        dumped[i] = floats(names[i], copies[i], 3, positions, (int64_t)buffers[i]->row_bytes / head_bytes,
                           m->head_dim);
    }
    job->tap = arena_copy(m->memory, &(model_tap){o->dump_layer, DUMPED, buffers, copies}, sizeof(model_tap));
    return true;
}

/* ---- The whole */

static bool run_job(const run_options *o, model_job *job) {
    const model *m = &job->model;
    if (!check_tokens(job) || !add_contenders(o, job)) return false;
    if (o->config) return write_instances(m, o->config);
    tensor dumped[DUMPED];
    if (!resolve(o, job) || (o->dump && !tap_layer(o, job, dumped))) return false;
    const uint32_t n_prompt = o->prompt ? job->tokens.count : 0;
    const int64_t outputs = o->prompt ? o->generated : job->tokens.count;
    if (o->logits) job->logits = ARENA_ARRAY(m->memory, float, outputs * m->n_vocabulary);
    const bool done = o->prompt ? job_generate(job) : job_score(job);
    progress_clear();
    if (!done) return false;
    report_results(job, o->target, n_prompt, o->json);
    const tensor logits = floats("logits", job->logits, 2, outputs, m->n_vocabulary, 0);
    return write_tensors(m, o->logits, &logits, 1) && write_tensors(m, o->dump, dumped, DUMPED);
}

int run_path(workspace *work, const char *path, run_options *o) {
    model_job job = {0};
    if (!check_directory_of(work, o->logits) || !check_directory_of(work, o->dump) ||
        !plan_passes(work, o, &job))
        return work->status;
    const bool done = model_open(&job.model, work, path, o->settings) && run_job(o, &job);
    model_close(&job.model);
    return done ? STATUS_OK : work->status;
}

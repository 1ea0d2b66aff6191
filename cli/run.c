/* ekgen run: takes token ids through a model, by the steps of a kernel path. */
#include "cli/run.h"

#include "cli/verify.h"
#include "reference/emulator/emulator.h"
#include "support/files.h"
#include "support/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_CONTEXT = 1024,
    DEFAULT_GENERATED = 32,
    MAX_POSITIONS = 1 << 24,
    MAX_BATCH = 4096,
    DUMPED = 3
};

typedef struct {
    const char *target, *policy, *on_mismatch, *temperature, *baseline;
    const char *score, *prompt, *logits, *dump, *config;
    string_list formats[SIDES], layers;
    int64_t generated, dump_layer, device, threads;
    model_settings settings;
    cache_choice ranges; /* those of --layer */
    bool json, emulate;
} run_options;

/* ---- Options */

/* FIRST[-LAST]=K[,V] */
static bool parse_layers(arena *memory, const char *typed, layer_formats *range) {
    char *rest = arena_string(memory, typed);
    const char *start = rest;
    range->first = range->last = strtoll(rest, &rest, 10);
    if (rest == start) return false;
    if (*rest == '-') range->last = strtoll(start = rest + 1, &rest, 10);
    if (rest == start || *rest != '=') return false;
    rest++;
    range->formats[SIDE_K] = strsep(&rest, ",");
    range->formats[SIDE_V] = rest ? rest : range->formats[SIDE_K];
    return range->first >= 0 && range->first <= range->last && setting_is_word(range->formats[SIDE_K]) &&
           setting_is_word(range->formats[SIDE_V]);
}

static uint32_t pair_count(const run_options *o) {
    const uint32_t k = o->formats[SIDE_K].count, v = o->formats[SIDE_V].count;
    return k > v ? k : v ? v : 1;
}

static const char *complete_formats(arena *memory, run_options *o) {
    for (int side = 0; side < SIDES; side++)
        o->formats[side] = split_at_commas(memory, &o->formats[side]);
    for (int side = 0; side < SIDES; side++) {
        if (!o->formats[side].count) o->formats[side] = o->formats[!side];
        if (o->formats[side].count > 1 && o->formats[side].count != pair_count(o))
            return "--k and --v must list as many formats, unless one of them names just one";
    }
    for (uint32_t i = 0; i < o->layers.count; i++) {
        layer_formats range;
        if (!parse_layers(memory, o->layers.items[i], &range))
            return arena_printf(memory, "--layer takes FIRST[-LAST]=K[,V], not '%s'", o->layers.items[i]);
        LIST_PUSH(memory, o->ranges.ranges, range);
    }
    return NULL;
}

/* What is wrong with the options taken together, or null. */
static const char *complete_options(arena *memory, run_options *o) {
    model_settings *s = &o->settings;
    if (!s->directory) return "--model DIR is needed";
    if (!!o->score + !!o->prompt + !!o->config != 1)
        return "give one of --score, --prompt and --write-config";
    if (!o->prompt && (o->generated || s->top_k || o->temperature || s->seed >= 0))
        return "--generate, --top-k, --temperature and --seed go with --prompt";
    if (o->prompt && (s->context || o->baseline)) return "--context and --baseline go with --score";
    if (!s->top_k && (o->temperature || s->seed >= 0)) return "--temperature and --seed need --top-k";
    if (o->config && (o->dump || o->logits))
        return "--write-config runs nothing, so there is nothing to write out";
    if (o->emulate && !emulator_has_target(o->target)) return "--emulate is for the targets cuda and metal";
    if (!o->dump && o->dump_layer >= 0) return "--dump-layer needs --dump FILE";
    char *end = NULL;
    s->temperature = o->temperature ? strtod(o->temperature, &end) : 1;
    if ((end && *end) || !(s->temperature >= 0 && s->temperature <= 1e6))
        return "--temperature takes a number from 0 to 1e6";
    if (!s->top_k) s->top_k = 1;
    if (s->seed < 0) s->seed = 1;
    if (o->dump_layer < 0) o->dump_layer = 0;
    if (!o->generated) o->generated = DEFAULT_GENERATED;
    if (!o->baseline) o->baseline = "f16";
    const char *mistake = complete_formats(memory, o);
    return !mistake && o->prompt && pair_count(o) > 1 ? "several formats can be compared only with --score"
                                                      : mistake;
}

static bool parse(cli *self, run_options *o) {
    model_settings *s = &o->settings;
    const cli_option options[] = {
        {"--model", "DIR", "holds config.json and the safetensors weights", .string = &s->directory},
        {"--target", "c|vulkan|cuda|metal|wgsl", "where to run (c)", .string = &o->target},
        {"--emulate", NULL, "run cuda or metal on the CPU, slowly, as `verify` does", .flag = &o->emulate},
        {"--k", "F[,F...]", "the format of the cached keys (that of --v, else the path's)",
         .list = &o->formats[SIDE_K]},
        {"--v", "F[,F...]", "the format of the cached values (that of --k, else the path's)",
         .list = &o->formats[SIDE_V]},
        {"--layer", "FIRST[-LAST]=K[,V]", "other formats for these layers; may be repeated",
         .list = &o->layers},
        {"--score", "FILE", "measure perplexity and KL divergence on these token ids", .string = &o->score},
        {"--context", "N", "score windows of this many tokens (1024)", .integer = &s->context, .minimum = 2,
         .maximum = MAX_POSITIONS},
        {"--baseline", "F", "the cache's format that divergence is measured from (f16)",
         .string = &o->baseline},
        {"--prompt", "IDS|FILE", "continue these token ids, such as 1,2,3", .string = &o->prompt},
        {"--generate", "N", "by this many tokens (32)", .integer = &o->generated, .minimum = 1,
         .maximum = MAX_POSITIONS},
        {"--top-k", "K", "draw each from the K likeliest (1: greedy)", .integer = &s->top_k, .minimum = 1,
         .maximum = INT32_MAX},
        {"--temperature", "T", "at this temperature (1)", .string = &o->temperature},
        {"--seed", "N", "with this seed (1)", .integer = &s->seed, .maximum = UINT32_MAX},
        {"--batch", "N", "the most positions in a pass; 1 takes only the decode steps (128)",
         .integer = &s->batch, .minimum = 1, .maximum = MAX_BATCH},
        {"--logits", "FILE", "write the logits, as safetensors", .string = &o->logits,
         .writes = OUTPUT_LOGITS},
        {"--dump", "FILE", "write a layer's q, k and v for `ekgen eval`, as safetensors", .string = &o->dump,
         .writes = OUTPUT_DUMP},
        {"--dump-layer", "N", "which layer (0)", .integer = &o->dump_layer, .maximum = INT32_MAX},
        {"--write-config", "FILE", "run nothing; write the instances needed, for `ekgen emit --config`",
         .string = &o->config, .writes = OUTPUT_CONFIG},
        {"--policy", "locked|capability-aware", "how variants are chosen (the path's)", .string = &o->policy},
        {"--on-mismatch", "error|remap", "if a locked or named variant cannot run (the path's)",
         .string = &o->on_mismatch},
        {"--device", "N", "which of the target's devices (0)", .integer = &o->device, .maximum = 1023},
        {"--threads", "N", "threads for the c target (one for each processor)", .integer = &o->threads,
         .minimum = 1, .maximum = 1024},
        {"--json", NULL, "print the results as JSON", .flag = &o->json},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return false;
    const char *mistake = complete_options(self->memory, o);
    return !mistake || !cli_misuse(self, "%s", mistake);
}

/* ---- Setting up */

static bool check_directory_of(cli *self, const char *file) {
    if (!file || (directory_exists(path_directory(self->memory, file)) && !directory_exists(file)))
        return true;
    return !cli_fail(self, "cannot write %s: %s", file, strerror(directory_exists(file) ? EISDIR : ENOENT));
}

static bool plan_passes(cli *self, run_options *o, model_job *job) {
    model_settings *s = &o->settings;
    const char *source = o->prompt ? o->prompt : o->score;
    if (source && !read_tokens(self, source, o->prompt, &job->tokens)) return false;
    const int64_t count = job->tokens.count;
    if (o->score && count < 2) return !cli_fail(self, "%s: scoring takes at least two tokens", source);
    if (!s->context) s->context = o->prompt ? count + o->generated : DEFAULT_CONTEXT;
    if (!o->prompt && s->context > count) s->context = count > 2 ? count : 2;
    job->passes = o->prompt ? generating_passes(self->memory, count, o->generated, s)
                            : scoring_passes(self->memory, count, s);
    /* Resolution tries two positions, whatever is run. */
    if (s->batch > s->context) s->batch = s->context;
    if (s->batch < 2) s->batch = 2;
    return true;
}

static bool check_tokens(const model_job *job) {
    for (uint32_t i = 0; i < job->tokens.count; i++)
        if (job->tokens.items[i] >= job->model.n_vocabulary)
            return !cli_fail(job->model.command, "token %u has the id %d, and the model's are 0 to %" PRId64,
                             i, job->tokens.items[i], job->model.n_vocabulary - 1);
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
    if (!cli_formats(job->model.command, o->target, &formats)) return false;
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
    if (status != EKRT_OK) return !cli_fail(m->command, "cannot run %s: %s", o->target, ekrt_error());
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
           !cli_fail(m->command, "cannot write %s: %s", file, strerror(errno));
}

/* The last token that is generated never goes through the model. */
static bool tap_layer(const run_options *o, model_job *job, tensor *dumped) {
    static const char *const names[DUMPED] = {"q", "k", "v"};
    const model *m = &job->model;
    if (o->dump_layer >= m->n_layers)
        return !cli_fail(m->command, "--dump-layer: the model's layers are 0 to %" PRId64, m->n_layers - 1);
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

static int run(cli *self) {
    run_options o = {.target = "c", .dump_layer = -1, .settings = {.batch = 128, .seed = -1}};
    model_job job = {0};
    if (!parse(self, &o) || !check_directory_of(self, o.logits) || !check_directory_of(self, o.dump) ||
        !plan_passes(self, &o, &job))
        return self->status;
    const bool done = model_open(&job.model, self, self->operand, o.settings) && run_job(&o, &job);
    model_close(&job.model);
    return done ? STATUS_OK : self->status;
}

const cli_command command_run = {
    .name = "run",
    .summary = "Run a model by a kernel path: generate tokens, or score a cache's formats on a text.",
    .usage = "PATH.json --model DIR [--k F] [--v F] (--score FILE | --prompt IDS) [FILE.c ...]",
    .examples = "run examples/paths/llama.json --model smollm2 --prompt 1,504,3575 --generate 32\n"
                "run examples/paths/llama.json --model smollm2 --score tokens.txt --k q8_0,q4_0\n"
                "run examples/paths/llama.json --model smollm2 --score tokens.txt --k q4_0 --layer 0-1=f16\n"
                "run examples/paths/llama.json --model smollm2 --score tokens.txt --dump qkv.safetensors",
    .operand = "PATH.json",
    .takes_files = true,
    .takes_bundle = true,
    .run = run,
};

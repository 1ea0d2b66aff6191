/* The parts of `run`. Functions that give false have reported why. */
#ifndef TOOLS_PATHS_RUN_H
#define TOOLS_PATHS_RUN_H

#include "tools/paths/model.h"

typedef struct {
    const char *target, *policy, *on_mismatch, *temperature, *baseline;
    const char *score, *prompt, *logits, *dump, *config;
    string_list formats[SIDES], layers;
    int64_t generated, dump_layer, device, threads;
    model_settings settings;
    cache_choice ranges; /* those of --layer */
    bool json, emulate;
} run_options;

/* The pairs of formats that --k and --v list. */
uint32_t pair_count(const run_options *o);
/* Returns the command's status. */
int run_path(workspace *work, const char *path, run_options *o);

typedef LIST(int32_t) token_list;

/* A choice of the cache's formats, and what came of scoring with it. */
typedef struct {
    model_route *route;
    double loss, divergence; /* sums over the predictions, in nats */
    int64_t agreements;      /* predictions whose likeliest token is the baseline's */
} contender;

typedef struct {
    model model;
    token_list tokens; /* the text to score, or the prompt and then what was generated */
    pass_list passes;
    LIST(contender) contenders; /* when scoring, the baseline first */
    uint32_t subject;           /* the one whose logits and layer are kept */
    int64_t predictions;
    float *logits; /* unless null, receives every pass's outputs */
    const model_tap *tap;
} model_job;

/* ---- run_tokens.c */

/* `source` is a file, or with `may_be_inline` the numbers themselves. */
bool read_tokens(workspace *work, const char *source, bool may_be_inline, token_list *tokens);

/* ---- run_passes.c */

/* Each window of `context` tokens starts afresh. */
pass_list scoring_passes(arena *memory, int64_t n_tokens, const model_settings *settings);
pass_list generating_passes(arena *memory, int64_t n_prompt, int64_t n_generated,
                            const model_settings *settings);
bool job_score(model_job *job);
bool job_generate(model_job *job);

/* ---- run_report.c */

void report_remaps(const model *m);
/* The tokens from `n_prompt` on were generated; 0 means that they were scored. */
void report_results(const model_job *job, const char *target, uint32_t n_prompt, bool json);
/* An ekgen.json with the instances that the routes need. */
bool write_instances(const model *m, const char *file);

#endif

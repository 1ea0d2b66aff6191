/* What `run` prints. */
#include "reference/verify/targets.h"
#include "support/files.h"
#include "support/json_layout.h"
#include "tools/paths/run.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { RESULTS_SCHEMA = 1, CONFIG_SCHEMA = 1 };

static bool same_remap(const model_remap *a, const model_remap *b) {
    return !strcmp(a->instance, b->instance) && a->variant == b->variant;
}

/* One note for all the steps that an instance's remap affects. */
void report_remaps(const model *m) {
    const model_remap *const end = m->remaps.items + m->remaps.count;
    for (const model_remap *remap = m->remaps.items; remap < end; remap++) {
        const model_remap *other = m->remaps.items;
        while (!same_remap(other, remap))
            other++;
        if (other < remap) continue;
        text places = {.memory = m->memory};
        for (; other < end; other++)
            if (same_remap(other, remap))
                text_printf(&places, "%s%s", places.length ? ", " : "", other->place);
        workspace_note(m->work, "remapped %s to its variant %s, at %s; %s", remap->instance, remap->variant,
                       places.chars, remap->reason);
    }
}

/* ---- Results */

/* The formats of one side, in the order of the layers that first have them: "f16+q4_0". */
static const char *side_label(const model *m, const model_route *route, int side) {
    string_list seen = {0};
    text label = {.memory = m->memory};
    for (int64_t i = 0; i < m->n_layers; i++) {
        const char *name = route->layers[i].formats[side].name;
        if (string_list_has(&seen, name)) continue;
        text_printf(&label, "%s%s", seen.count ? "+" : "", name);
        LIST_PUSH(m->memory, seen, name);
    }
    return label.chars;
}

static double bits_per_value(const model *m, const model_route *route) {
    uint64_t bytes = 0;
    for (int64_t i = 0; i < m->n_layers; i++)
        bytes += route->layers[i].row_bytes[SIDE_K] + route->layers[i].row_bytes[SIDE_V];
    return 8 * (double)bytes / (double)(SIDES * m->n_layers * m->head_dim);
}

typedef struct {
    const char *k, *v;
    double bits, perplexity, divergence, agreement;
} score_row;

static score_row row_of(const model_job *job, uint32_t index) {
    const contender *c = &job->contenders.items[index];
    const model *m = &job->model;
    const double count = (double)job->predictions;
    return (score_row){side_label(m, c->route, SIDE_K), side_label(m, c->route, SIDE_V),
                       bits_per_value(m, c->route),     exp(c->loss / count),
                       c->divergence / count,           (double)c->agreements / count};
}

static void print_scores(const model_job *job) {
    printf("%" PRId64 " tokens predicted, in windows of %" PRId64 "; the first row is the baseline\n",
           job->predictions, job->model.settings.context);
    printf("%-16s %-16s %6s %12s %14s %9s\n", "keys", "values", "bits", "perplexity", "KL divergence",
           "same top");
    for (uint32_t i = 0; i < job->contenders.count; i++) {
        const score_row row = row_of(job, i);
        printf("%-16s %-16s %6.2f %12.4f %14.3g %8.1f%%\n", row.k, row.v, row.bits, row.perplexity,
               row.divergence, 100 * row.agreement);
    }
}

static void add_row(cJSON *object, score_row row, bool scored) {
    cJSON_AddStringToObject(object, "k", row.k);
    cJSON_AddStringToObject(object, "v", row.v);
    cJSON_AddNumberToObject(object, "bits_per_value", row.bits);
    if (!scored) return;
    cJSON_AddNumberToObject(object, "perplexity", row.perplexity);
    cJSON_AddNumberToObject(object, "kl_divergence", row.divergence);
    cJSON_AddNumberToObject(object, "same_top", row.agreement);
}

static cJSON *append_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

/* The subject's figures stand at the top level, which is all that a call with one pair of formats needs. */
static cJSON *describe_results(const model_job *job, const char *target, uint32_t n_prompt) {
    const model *m = &job->model;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "schema", RESULTS_SCHEMA);
    cJSON_AddStringToObject(json, "path", m->path.id);
    cJSON_AddStringToObject(json, "target", target);
    cJSON_AddStringToObject(json, "device", describe_device(m->device).name);
    add_row(json, row_of(job, job->subject), !n_prompt);
    if (n_prompt) {
        cJSON_AddItemToObject(
            json, "tokens",
            cJSON_CreateIntArray(job->tokens.items + n_prompt, (int)(job->tokens.count - n_prompt)));
    } else {
        cJSON_AddNumberToObject(json, "predictions", (double)job->predictions);
        cJSON *results = cJSON_AddArrayToObject(json, "results");
        for (uint32_t i = 0; i < job->contenders.count; i++)
            add_row(append_object(results), row_of(job, i), true);
    }
    cJSON *remaps = cJSON_AddArrayToObject(json, "remaps");
    for (uint32_t i = 0; i < m->remaps.count; i++) {
        cJSON *entry = append_object(remaps);
        cJSON_AddStringToObject(entry, "step", m->remaps.items[i].place);
        cJSON_AddStringToObject(entry, "instance", m->remaps.items[i].instance);
        cJSON_AddStringToObject(entry, "variant", m->remaps.items[i].variant);
        cJSON_AddStringToObject(entry, "reason", m->remaps.items[i].reason);
    }
    return json;
}

void report_results(const model_job *job, const char *target, uint32_t n_prompt, bool json) {
    if (json)
        print_json(describe_results(job, target, n_prompt));
    else if (!n_prompt)
        print_scores(job);
    else
        for (uint32_t i = n_prompt; i < job->tokens.count; i++)
            printf("%d%c", job->tokens.items[i], i + 1 < job->tokens.count ? ' ' : '\n');
}

/* ---- Instances */

bool write_instances(const model *m, const char *file) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "schema", CONFIG_SCHEMA);
    cJSON *instances = cJSON_AddArrayToObject(json, "instances");
    for (const instance_spec *spec = m->instances.items; spec < m->instances.items + m->instances.count;
         spec++) {
        cJSON *entry = append_object(instances);
        cJSON_AddStringToObject(entry, "operator", spec->op);
        cJSON *constants = spec->constants.count ? cJSON_AddObjectToObject(entry, "constants") : NULL;
        for (uint32_t i = 0; i < spec->constants.count; i++)
            cJSON_AddStringToObject(constants, spec->constants.items[i].name, spec->constants.items[i].value);
    }
    text out = {.memory = m->memory};
    json_layout(&out, json);
    cJSON_Delete(json);
    return file_replace(m->memory, file, out.chars, out.length) ||
           !workspace_fail(m->work, "cannot write %s: %s", file, strerror(errno));
}

/* What `verify` prints. */
#include "reference/emulator/emulator.h"
#include "reference/verify/verify.h"
#include "support/files.h"
#include "support/json_layout.h"
#include "support/process.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { REPORT_SCHEMA = 1 };

static const char *const verdict_names[VERDICT_COUNT] = {"passed", "failed", "skipped"};

static void add_argument(text *out, const char *option, const char *value) {
    if (!value) return;
    text_printf(out, option ? " %s " : " ", option);
    process_quote(out, value);
}

static void add_arguments(text *out, const char *option, const string_list *values) {
    for (uint32_t i = 0; i < values->count; i++)
        add_argument(out, option, values->items[i]);
}

static void add_number(text *out, const char *option, int64_t value) {
    if (value) text_printf(out, " %s %" PRId64, option, value);
}

static const instance_spec *find_spec(const verification *v, const char *name) {
    for (const verify_target *t = v->targets.items; name && t < v->targets.items + v->targets.count; t++)
        for (uint32_t i = 0; i < t->instances.count; i++)
            if (!strcmp(t->instances.items[i].name, name)) return &t->instances.items[i];
    return NULL;
}

bool is_emulated(const verification *v, const char *name) {
    for (const verify_target *t = v->targets.items; t < v->targets.items + v->targets.count; t++)
        if ((!name || !strcmp(t->name, name)) && device_is_emulated(t->device)) return true;
    return false;
}

const char *target_label(const verification *v, const char *name) {
    return is_emulated(v, name) ? arena_printf(v->work->memory, "emulated %s", name) : name;
}

const char *repeat_command(const verification *v, arena *memory, const outcome *o) {
    const selection *selection = &v->work->selection;
    const instance_spec *spec = find_spec(v, o->instance);
    text out = {.memory = memory};
    text_printf(&out, "%s verify", v->work->program);
    add_argument(&out, "--target", o->target ? o->target : v->target);
    if (is_emulated(v, o->target)) text_add(&out, " --emulate");
    add_argument(&out, "--bundle", selection->bundle);
    add_argument(&out, "--abi", selection->abi);
    add_argument(&out, "--fixture", o->fixture);
    if (o->function) {
        add_argument(&out, "--format", o->instance);
        add_argument(&out, "--basis", selection->basis);
        add_argument(&out, "--reference", v->reference.typed);
    } else if (selection->abi || (selection->bundle && !o->fixture)) {
        add_argument(&out, "--instance", o->instance);
    } else if (spec && !o->fixture) {
        instance_arguments(&out, spec);
    }
    if (o->fixture || selection->abi) add_arguments(&out, "--set", &selection->settings);
    add_argument(&out, "--against", v->against.file.path);
    add_argument(&out, "--kernel", v->against.kernel);
    add_arguments(&out, "--define", &v->against.file.defines);
    add_arguments(&out, "--include", &v->against.file.includes);
    add_argument(&out, "--variant", o->variant);
    if (!o->function) add_argument(&out, "--case", o->words);
    if (!o->fixture) text_printf(&out, " --seed %" PRId64, v->seed);
    add_number(&out, "--team-width", selection->team_width);
    add_number(&out, "--device", v->device);
    add_number(&out, "--threads", v->threads);
    add_arguments(&out, "--tune", &v->tuning);
    add_arguments(&out, "--params", &v->params);
    if (v->validate) text_add(&out, " --validate");
    add_arguments(&out, NULL, &selection->files);
    return out.chars;
}

void print_outcome(const verification *v, const outcome *o) {
    if (o->verdict == VERDICT_PASSED) return;
    FILE *stream = v->json ? stderr : stdout;
    progress_clear();
    fputs(o->verdict == VERDICT_FAILED ? "FAILED" : "skipped", stream);
    if (o->fixture) fprintf(stream, " %s", o->fixture);
    if (v->against.file.path) fprintf(stream, " %s as", path_name(v->against.file.path));
    if (o->instance) fprintf(stream, " %s", o->instance);
    if (o->target) fprintf(stream, " on %s", target_label(v, o->target));
    if (o->function) fprintf(stream, " against %s", o->function);
    if (o->variant) fprintf(stream, " (%s)", o->variant);
    if (o->words) fprintf(stream, ", case '%s'", o->words);
    fprintf(stream, o->verdict == VERDICT_FAILED ? "\n    %s\n" : ": %s\n", o->detail);
    if (o->verdict == VERDICT_FAILED && o->shape) fprintf(stream, "    shape:  %s\n", o->shape);
    if (o->verdict == VERDICT_FAILED && o->shape && o->oracle) fprintf(stream, "    oracle: %s\n", o->oracle);
    if (o->verdict == VERDICT_FAILED)
        fprintf(stream, "    repeat: %s\n", repeat_command(v, v->work->memory, o));
    fflush(stream);
}

void print_progress(const verification *v, const char *what, uint32_t first) {
    uint32_t totals[VERDICT_COUNT] = {0};
    double worst = 0;
    bool measured = false;
    const char *witness = NULL;
    for (uint32_t i = first; i < v->tester.outcomes.count; i++) {
        const outcome *o = &v->tester.outcomes.items[i];
        totals[o->verdict]++;
        if (o->verdict == VERDICT_PASSED) worst = fmax(worst, o->worst);
        if (o->witnessed) witness = o->oracle;
        measured |= o->verdict == VERDICT_PASSED && o->shape;
    }
    progress_clear();
    if (first == v->tester.outcomes.count) return;
    fprintf(stderr, "%-56s %4u passed", what, totals[VERDICT_PASSED]);
    for (int i = VERDICT_FAILED; i < VERDICT_COUNT; i++)
        if (totals[i]) fprintf(stderr, ", %u %s", totals[i], verdict_names[i]);
    if (measured && worst == 0) fputs(", exact", stderr);
    if (worst > 0) fprintf(stderr, ", error up to %.2g of the bound", worst);
    fputc('\n', stderr);
    if (witness) workspace_note(v->work, "%s was compared with %s", what, witness);
}

/* ---- JSON */

static void add_string(cJSON *object, const char *key, const char *value) {
    if (value) cJSON_AddStringToObject(object, key, value);
}

static cJSON *describe_outcome(const verification *v, const outcome *o) {
    cJSON *entry = cJSON_CreateObject();
    add_string(entry, "status", verdict_names[o->verdict]);
    add_string(entry, "instance", o->instance);
    add_string(entry, "target", o->target);
    if (o->target && is_emulated(v, o->target)) cJSON_AddTrueToObject(entry, "emulated");
    add_string(entry, "variant", o->variant);
    add_string(entry, "fixture", o->fixture);
    add_string(entry, "function", o->function);
    add_string(entry, "case", o->words);
    add_string(entry, "shape", o->shape);
    add_string(entry, "oracle", o->oracle);
    add_string(entry, "reason", o->detail);
    add_string(entry, "passes_without", o->passes_without);
    if (o->shape) cJSON_AddNumberToObject(entry, "error_to_bound", o->worst);
    if (o->verdict == VERDICT_FAILED) add_string(entry, "repeat", repeat_command(v, v->work->memory, o));
    return entry;
}

cJSON *add_results(const verification *v, cJSON *results) {
    cJSON_AddNumberToObject(results, "schema", REPORT_SCHEMA);
    for (int i = 0; i < VERDICT_COUNT; i++)
        cJSON_AddNumberToObject(results, verdict_names[i], v->tester.totals[i]);
    cJSON_AddNumberToObject(results, "seed", (double)v->seed);
    cJSON_AddBoolToObject(results, "emulated", is_emulated(v, NULL));
    add_string(results, "against", v->against.file.path);
    cJSON *devices = cJSON_AddObjectToObject(results, "devices");
    for (const verify_target *t = v->targets.items; t < v->targets.items + v->targets.count; t++)
        add_string(devices, t->name, describe_device(t->device).name);
    cJSON *cases = cJSON_AddArrayToObject(results, "cases");
    for (uint32_t i = 0; i < v->tester.outcomes.count; i++)
        cJSON_AddItemToArray(cases, describe_outcome(v, &v->tester.outcomes.items[i]));
    return results;
}

static void print_counts(const uint32_t *totals) {
    printf("%u passed, %u failed, %u skipped", totals[VERDICT_PASSED], totals[VERDICT_FAILED],
           totals[VERDICT_SKIPPED]);
}

/* Prints a target's totals. With null, it prints those of the cases that belong to no target, if there are
 * any. */
static void print_target_totals(const verification *v, const char *name) {
    uint32_t totals[VERDICT_COUNT] = {0};
    bool any = false;
    for (uint32_t i = 0; i < v->tester.outcomes.count; i++) {
        const outcome *o = &v->tester.outcomes.items[i];
        if (name && o->target ? strcmp(name, o->target) != 0 : name != o->target) continue;
        totals[o->verdict]++;
        any = true;
    }
    if (!name && !any) return;
    printf("%s: ", name ? target_label(v, name) : "host");
    print_counts(totals);
    putchar('\n');
}

static void print_totals(const verification *v) {
    string_list tested = {0};
    for (const verify_target *t = v->targets.items; t < v->targets.items + v->targets.count; t++)
        if (!t->only_witness) LIST_PUSH(v->work->memory, tested, t->name);
    if (tested.count > 1) {
        for (uint32_t i = 0; i < tested.count; i++)
            print_target_totals(v, tested.items[i]);
        print_target_totals(v, NULL);
    }
    print_counts(v->tester.totals);
    for (const verify_target *t = v->targets.items; t < v->targets.items + v->targets.count; t++)
        if (device_is_emulated(t->device)) printf("; %s was emulated", t->name);
    putchar('\n');
}

int finish_verification(const verification *v, int status) {
    const uint32_t *totals = v->tester.totals;
    progress_clear();
    if (v->against.file.path) print_causes(v, v->json ? stderr : stdout);
    if (v->json)
        print_json(add_results(v, cJSON_CreateObject()));
    else if (status == STATUS_OK || v->tester.outcomes.count)
        print_totals(v);
    fflush(stdout);
    if (status == STATUS_OK && totals[VERDICT_FAILED]) status = STATUS_FAILED;
    if (status == STATUS_OK && !totals[VERDICT_PASSED])
        status = workspace_fail(v->work, "no case was checked");
    return status;
}

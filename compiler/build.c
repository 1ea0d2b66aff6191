/* From a list of instances to a bundle, with the messages and progress that go with it. */
#include "compiler/build.h"

#include "emitters/abi.h"
#include "emitters/binaries.h"
#include "emitters/collect.h"
#include "emitters/output.h"
#include "support/files.h"
#include "support/progress.h"
#include "support/suggest.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void show_progress(const bundle *b, const char *what, uint32_t done, uint32_t total) {
    if (done < total) progress_show("%s: %s %u of %u", b->emitter->target, what, done + 1, total);
}

static void show_binaries_progress(const bundle *b, uint32_t done, uint32_t total) {
    show_progress(b, "compiling file", done, total);
}

static setting_list convert_settings(arena *memory, const instance_settings *from) {
    setting_list settings = {0};
    for (uint32_t i = 0; i < from->count; i++)
        LIST_PUSH(memory, settings, {from->items[i].name, from->items[i].value});
    return settings;
}

/* An entry point is named after the operator that it computes, and has a plan of its own. */
static const char *plan_name(const abi *a, const char *target, const instance_spec *spec) {
    const abi_entry *entry = a ? abi_find_entry(a, target, spec->name) : NULL;
    return entry ? entry->plan : spec->op;
}

static bool add_instance(workspace *work, bundle *b, map *names, instance_spec *spec) {
    diagnostics *diag = &work->build->diag;
    if (!spec->name) spec->name = instance_stable_name(work->memory, spec);
    const char *op = plan_name(b->abi, b->emitter->target, spec);
    const instance request = {spec->name, program_operator(b->program, op),
                              convert_settings(work->memory, &spec->constants),
                              convert_settings(work->memory, &spec->options)};
    if (!request.op)
        diag_report(diag, DIAG_ERROR, (source_location){0}, "unknown operator '%s'", op);
    else if (map_get(names, spec->name, strlen(spec->name)))
        diag_report(diag, DIAG_ERROR, (source_location){0}, "two instances are named %s", spec->name);
    map_put(names, spec->name, strlen(spec->name), spec);
    return !diag->errors && bundle_add(b, &request);
}

static const char *take_messages(workspace *work) {
    text *messages = &work->build->diag.messages;
    while (messages->length && messages->chars[messages->length - 1] == '\n')
        messages->chars[--messages->length] = '\0';
    const char *taken = text_string(messages);
    *messages = (text){.memory = work->memory};
    return taken;
}

bundle *build_bundle(workspace *work, const emitter *target, instance_list *instances, bool tolerant,
                     text *ir) {
    build_state *build = work->build;
    bundle *b = bundle_begin(work->memory, build->program, target, (uint32_t)work->selection.team_width);
    b->ir = ir;
    b->omitted = build->config.omitted_variants;
    b->ggml_type = work->selection.ggml_type ? build_format(work, "", work->selection.ggml_type) : NULL;
    b->processor = work->selection.processor;
    if (build->abi && abi_find_target(build->abi, target->target)) b->abi = build->abi;
    map names = {.memory = work->memory};
    bool good = true;
    for (uint32_t i = 0; i < instances->count && good; i++) {
        instance_spec *spec = &instances->items[i];
        show_progress(b, "generating instance", i, instances->count);
        const bool added = add_instance(work, b, &names, spec);
        progress_clear();
        if (!added && tolerant) spec->refusal = take_messages(work);
        build_flush(work);
        good = added || tolerant;
        if (!good) workspace_fail(work, "cannot generate %s for %s", spec->name, target->target);
    }
    bundle_finish(b);
    if (build->diag.errors) good = false, work->status = STATUS_FAILED;
    build_flush(work);
    for (uint32_t i = 0; i < b->option_keys.count; i++)
        if (!string_list_has(&build->option_keys, b->option_keys.items[i]))
            LIST_PUSH(work->memory, build->option_keys, b->option_keys.items[i]);
    return good ? b : NULL;
}

static string_list settable_keys(workspace *work, const instance_spec *spec) {
    string_list keys = {0};
    const operator_info *op = program_operator(work->build->program, spec->op);
    const ast_function *function = op ? op->function : NULL;
    for (uint32_t i = 0; function && i < function->parameters.count; i++)
        if (function->parameters.items[i]->storage == AST_CONST_PARAMETER)
            LIST_PUSH(work->memory, keys, function->parameters.items[i]->name);
    for (uint32_t i = 0; i < work->build->option_keys.count; i++)
        LIST_PUSH(work->memory, keys, work->build->option_keys.items[i]);
    return keys;
}

bool build_check_options(workspace *work, const instance_list *instances) {
    const instance_settings typed = selection_settings(work);
    for (uint32_t i = 0; i < instances->count; i++) {
        const instance_spec *spec = &instances->items[i];
        for (uint32_t j = 0; j < spec->options.count && !spec->refusal; j++) {
            const char *key = spec->options.items[j].name;
            if (string_list_has(&work->build->option_keys, key)) continue;
            const string_list keys = settable_keys(work, spec);
            const char *ending = suggest_ending(work->memory, key, &keys);
            if (settings_get(&typed, key)) {
                workspace_fail(work, "--set: nothing selected has a constant or reads an option '%s'%s", key,
                               ending);
                return false;
            }
            /* Another target may read it. */
            workspace_note(work, "%s does not read its option '%s' here%s", spec->name, key, ending);
        }
    }
    return true;
}

bool build_binaries(workspace *work, bundle *b, binaries_purpose purpose) {
    binaries_report report = {.progress = show_binaries_progress, .purpose = purpose};
    const bool good = binaries_build(b, &report);
    progress_clear();
    if (report.note) workspace_note(work, "%s", report.note);
    if (!good) workspace_fail(work, "%s", report.error);
    return good;
}

const char *build_temporary_bundle(workspace *work, const char *target, instance_list *instances) {
    const emitter *chosen = emitter_find(target);
    if (!chosen) workspace_fail(work, "there is no emitter for %s", target);
    build_state *build = chosen ? build_load(work) : NULL;
    bundle *b = build ? build_bundle(work, chosen, instances, true, NULL) : NULL;
    if (!b || !build_check_options(work, instances) || !build_binaries(work, b, BINARIES_TO_TEST))
        return NULL;
    const char *parent = directory_temporary(work->memory);
    if (!parent) {
        workspace_fail(work, "cannot create a temporary directory: %s", strerror(errno));
        return NULL;
    }
    LIST_PUSH(work->memory, build->temporaries, parent);
    const bundle *finished = b;
    output written;
    const char *error = output_write(&finished, 1, parent, &written);
    if (error) workspace_fail(work, "%s", error);
    return error ? NULL : parent;
}

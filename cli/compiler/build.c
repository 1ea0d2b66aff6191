/* From a list of instances to a bundle, with the messages and progress that go with it. */
#include "cli/compiler/abi.h"
#include "emitters/binaries.h"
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

static bool add_instance(cli *self, bundle *b, map *names, instance_spec *spec) {
    diagnostics *diag = &self->build->diag;
    if (!spec->name) spec->name = instance_stable_name(self->memory, spec);
    const char *op = plan_name(b->abi, b->emitter->target, spec);
    const instance request = {spec->name, program_operator(b->program, op),
                              convert_settings(self->memory, &spec->constants),
                              convert_settings(self->memory, &spec->options)};
    if (!request.op)
        diag_report(diag, DIAG_ERROR, (source_location){0}, "unknown operator '%s'", op);
    else if (map_get(names, spec->name, strlen(spec->name)))
        diag_report(diag, DIAG_ERROR, (source_location){0}, "two instances are named %s", spec->name);
    map_put(names, spec->name, strlen(spec->name), spec);
    return !diag->errors && bundle_add(b, &request);
}

static const char *take_messages(cli *self) {
    text *messages = &self->build->diag.messages;
    while (messages->length && messages->chars[messages->length - 1] == '\n')
        messages->chars[--messages->length] = '\0';
    const char *taken = text_string(messages);
    *messages = (text){.memory = self->memory};
    return taken;
}

bundle *build_bundle(cli *self, const emitter *target, instance_list *instances, bool tolerant, text *ir) {
    cli_build *build = self->build;
    const uint32_t team_width =
        self->selection.team_width ? (uint32_t)self->selection.team_width : EMITTER_DEFAULT_TEAM_WIDTH;
    bundle *b = bundle_begin(self->memory, build->program, target, team_width);
    b->ir = ir;
    if (build->abi && abi_find_target(build->abi, target->target)) b->abi = build->abi;
    map names = {.memory = self->memory};
    bool good = true;
    for (uint32_t i = 0; i < instances->count && good; i++) {
        instance_spec *spec = &instances->items[i];
        show_progress(b, "generating instance", i, instances->count);
        const bool added = add_instance(self, b, &names, spec);
        progress_clear();
        if (!added && tolerant) spec->refusal = take_messages(self);
        build_flush(self);
        good = added || tolerant;
        if (!good) cli_fail(self, "cannot generate %s for %s", spec->name, target->target);
    }
    bundle_finish(b);
    if (build->diag.errors) good = false, self->status = STATUS_FAILED;
    build_flush(self);
    for (uint32_t i = 0; i < b->option_keys.count; i++)
        if (!string_list_has(&build->option_keys, b->option_keys.items[i]))
            LIST_PUSH(self->memory, build->option_keys, b->option_keys.items[i]);
    return good ? b : NULL;
}

static string_list settable_keys(cli *self, const instance_spec *spec) {
    string_list keys = {0};
    const operator_info *op = program_operator(self->build->program, spec->op);
    const ast_function *function = op ? op->function : NULL;
    for (uint32_t i = 0; function && i < function->parameters.count; i++)
        if (function->parameters.items[i]->storage == AST_CONST_PARAMETER)
            LIST_PUSH(self->memory, keys, function->parameters.items[i]->name);
    for (uint32_t i = 0; i < self->build->option_keys.count; i++)
        LIST_PUSH(self->memory, keys, self->build->option_keys.items[i]);
    return keys;
}

bool build_check_options(cli *self, const instance_list *instances) {
    const instance_settings typed = selection_settings(self);
    for (uint32_t i = 0; i < instances->count; i++) {
        const instance_spec *spec = &instances->items[i];
        for (uint32_t j = 0; j < spec->options.count && !spec->refusal; j++) {
            const char *key = spec->options.items[j].name;
            if (string_list_has(&self->build->option_keys, key)) continue;
            const string_list keys = settable_keys(self, spec);
            const char *ending = suggest_ending(self->memory, key, &keys);
            if (settings_get(&typed, key)) {
                cli_fail(self, "--set: nothing selected has a constant or reads an option '%s'%s", key,
                         ending);
                return false;
            }
            /* Another target may read it. */
            cli_note(self, "%s does not read its option '%s' here%s", spec->name, key, ending);
        }
    }
    return true;
}

bool build_binaries(cli *self, bundle *b, bool for_this_machine) {
    binaries_report report = {.progress = show_binaries_progress, .for_this_machine = for_this_machine};
    const bool good = binaries_build(b, &report);
    progress_clear();
    if (report.note) cli_note(self, "%s", report.note);
    if (!good) cli_fail(self, "%s", report.error);
    return good;
}

const char *build_temporary_bundle(cli *self, const char *target, instance_list *instances) {
    const emitter *chosen = emitter_find(target);
    if (!chosen) cli_fail(self, "there is no emitter for %s", target);
    cli_build *build = chosen ? build_load(self) : NULL;
    bundle *b = build ? build_bundle(self, chosen, instances, true, NULL) : NULL;
    if (!b || !build_check_options(self, instances) || !build_binaries(self, b, true)) return NULL;
    const char *parent = directory_temporary(self->memory);
    if (!parent) {
        cli_fail(self, "cannot create a temporary directory: %s", strerror(errno));
        return NULL;
    }
    LIST_PUSH(self->memory, build->temporaries, parent);
    const bundle *finished = b;
    output written;
    const char *error = output_write(&finished, 1, parent, &written);
    if (error) cli_fail(self, "%s", error);
    return error ? NULL : parent;
}

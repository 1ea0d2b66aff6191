/* Chooses each target's instances, builds its bundle, and writes or compares it. */
#include "tools/emit/emit.h"

#include "compiler/build.h"
#include "compiler/fast_path.h"
#include "compiler/selection/workspace.h"
#include "emitters/output.h"
#include "reference/verify/instances.h"
#include "reference/verify/sweep.h"
#include "runtime/checksums.h"
#include "support/diff.h"
#include "support/files.h"
#include "tools/emit/embed.h"
#include "tools/emit/model_needs.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

typedef LIST(const bundle *) bundle_list;

static void show_stale(arena *memory, const char *path, const output_change *change) {
    text lines = {.memory = memory};
    const uint32_t line = diff_first_change(&lines, change->found, change->file->bytes);
    const bool derived = !strcmp(change->name, CHECKSUMS_OF_TEXT); /* it only follows the others */
    printf("stale: %s:%u\n%s", path, line, derived ? "" : text_string(&lines));
}

static int check_bundles(workspace *work, const bundle_list *bundles, const char *parent) {
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < bundles->count; i++) {
        const output o = output_compare(bundles->items[i], parent);
        for (uint32_t j = 0; j < o.changes.count; j++) {
            const output_change *change = &o.changes.items[j];
            const char *path = path_join(work->memory, o.directory, change->name);
            if (change->found)
                show_stale(work->memory, path, change);
            else if (change->file)
                printf("missing: %s\n", path);
            else
                printf("leftover: %s%s\n", path,
                       change->kind == CHANGE_COPY ? " (a copy, which emit will not remove)" : "");
        }
        if (!o.changes.count) fprintf(stderr, "%s is up to date\n", o.directory);
        wrong += o.changes.count;
    }
    fflush(stdout);
    if (!wrong) return STATUS_OK;
    return workspace_fail(work, "%u %s out of date in %s; run the same command without --check", wrong,
                          wrong == 1 ? "file is" : "files are", parent);
}

static int write_bundles(workspace *work, const bundle_list *bundles, const char *parent) {
    output *outputs = ARENA_ARRAY(work->memory, output, bundles->count);
    const char *error = output_write(bundles->items, bundles->count, parent, outputs);
    if (error) return workspace_fail(work, "%s", error);
    for (uint32_t i = 0; i < bundles->count; i++) {
        const output *o = &outputs[i];
        uint32_t written = 0, removed = 0;
        for (uint32_t j = 0; j < o->changes.count; j++) {
            const output_change *change = &o->changes.items[j];
            written += change->file != NULL;
            removed += change->kind == CHANGE_LEFTOVER;
            if (change->kind == CHANGE_COPY)
                workspace_note(work, "%s/%s is a copy of a generated file, and stays", o->directory,
                               change->name);
        }
        fprintf(stderr, "%s: %u written, %u unchanged, %u removed\n", o->directory, written,
                o->file_count - written, removed);
    }
    return STATUS_OK;
}

static int write_embedded(workspace *work, const bundle *b, const char *path) {
    text source = {.memory = work->memory};
    embed_print(&source, b, embed_name(work->memory, path));
    if (file_replace(work->memory, path, source.chars, source.length)) return STATUS_OK;
    return workspace_fail(work, "cannot write %s: %s", path, strerror(errno));
}

/* Those of a test, so that ekrun can run it elsewhere. */
static bool add_test_instances(workspace *work, const emit_options *options, instance_list *instances) {
    fixture_list cases = {0};
    if (!build_load(work) || !load_fixtures(work, &options->fixtures, &cases)) return false;
    add_fixture_instances(work, &cases, instances);
    if (options->sweep && !add_sweep_instances(work, options->target, strcmp(options->sweep, "quick") == 0,
                                               (uint64_t)options->seed, instances))
        return false;
    if (!instances->count) workspace_fail(work, "no instance is selected");
    return instances->count > 0;
}

static bool add_ggml_type_instances(workspace *work, instance_list *instances) {
    const format_info *format = build_load(work) ? build_format(work, "", work->selection.ggml_type) : NULL;
    if (!format) return false;
    if (format->params_bytes)
        return !workspace_fail(work, "%s has parameters, which a ggml type has no place for", format->name);
    for (int encodes = 0; encodes <= format->has_encoder; encodes++) {
        instance_spec spec = {.op = encodes ? "set_rows" : "get_rows"};
        settings_put(work->memory, &spec.constants, "format", format->name);
        instances_add(work->memory, instances, spec);
    }
    return true;
}

static bool find_instances(workspace *work, const emit_options *options, const char *target,
                           instance_list *instances) {
    const bool for_test = !work->selection.abi && (options->fixtures.count || options->sweep);
    if (work->selection.ggml_type) return add_ggml_type_instances(work, instances);
    if (options->gguf ? !add_model_instances(work, target, options->gguf, instances)
        : for_test    ? !add_test_instances(work, options, instances)
                      : !selected_instances(work, target, instances))
        return false;
    if (options->with_bandwidth) instances_add(work->memory, instances, (instance_spec){.op = "bandwidth"});
    return !options->require_fast_path || require_fast_path(work, instances);
}

typedef LIST(bundle *) open_bundles;

static instance_list instances_for(arena *memory, const instance_list *all, const char *target) {
    instance_list own = {0};
    for (const instance_spec *spec = all->items; spec < all->items + all->count; spec++)
        if (!spec->targets.count || string_list_has(&spec->targets, target)) LIST_PUSH(memory, own, *spec);
    return own;
}

/* Each target of an ABI has instances of its own. */
static bool build_targets(workspace *work, const emit_options *options, text *ir, open_bundles *built) {
    const bool all = !strcmp(options->target, "all");
    instance_list instances = {0}, every = {0};
    for (const emitter *const *target = emitters; *target; target++) {
        const char *name = (*target)->target;
        if (all ? selection_abi_lacks(work, name) : strcmp(options->target, name) != 0) continue;
        const bool fresh = work->selection.abi || !built->count;
        if (fresh) instances = (instance_list){0};
        if (fresh && !find_instances(work, options, name, &instances)) return false;
        instance_list own = instances_for(work->memory, &instances, name);
        bundle *b = build_bundle(work, *target, &own, false, ir);
        if (!b) return false;
        LIST_PUSH(work->memory, *built, b);
        for (uint32_t i = 0; fresh && i < instances.count; i++)
            LIST_PUSH(work->memory, every, instances.items[i]);
    }
    return build_check_options(work, &every);
}

static bool write_depfile(workspace *work, const emit_options *options, const bundle_list *bundles) {
    string_list manifests = {0};
    if (options->embed) LIST_PUSH(work->memory, manifests, options->embed);
    for (uint32_t i = 0; i < bundles->count && !options->embed; i++) {
        const char *directory =
            path_join(work->memory, options->directory, bundles->items[i]->emitter->target);
        LIST_PUSH(work->memory, manifests, path_join(work->memory, directory, BUNDLE_MANIFEST));
    }
    return build_write_depfile(work, options->depfile, &manifests, &options->fixtures);
}

int emit(workspace *work, const emit_options *options) {
    open_bundles built = {0};
    text ir = {.memory = work->memory};
    if (!build_targets(work, options, options->dump_ir ? &ir : NULL, &built)) return work->status;
    if (options->dump_ir) {
        fputs(text_string(&ir), stdout);
        return STATUS_OK;
    }
    bundle_list bundles = {0};
    for (uint32_t i = 0; i < built.count; i++) {
        if (!options->check && !options->no_binaries &&
            !build_binaries(work, built.items[i], BINARIES_TO_SHIP))
            return work->status;
        LIST_PUSH(work->memory, bundles, built.items[i]);
    }
    const int status =
        options->embed ? write_embedded(work, bundles.items[0], options->embed)
                       : (options->check ? check_bundles : write_bundles)(work, &bundles, options->directory);
    return status == STATUS_OK && options->depfile && !write_depfile(work, options, &bundles) ? work->status
                                                                                              : status;
}

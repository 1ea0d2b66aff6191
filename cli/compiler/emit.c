/* ekgen emit: writes bundles, or checks that those on disk are current. */
#include "cli/compiler/compiler.h"
#include "cli/compiler/fast_path.h"
#include "cli/entry_points.h"
#include "cli/verify.h"
#include "emitters/output.h"
#include "runtime/checksums.h"
#include "support/diff.h"
#include "support/files.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *target, *directory, *sweep, *depfile;
    string_list fixtures;
    int64_t seed;
    bool check, no_binaries, dump_ir, with_bandwidth, require_fast_path;
} emit_options;

typedef LIST(const bundle *) bundle_list;

static void show_stale(arena *memory, const char *path, const output_change *change) {
    text lines = {.memory = memory};
    const uint32_t line = diff_first_change(&lines, change->found, change->file->bytes);
    const bool derived = !strcmp(change->name, CHECKSUMS_OF_TEXT); /* it only follows the others */
    printf("stale: %s:%u\n%s", path, line, derived ? "" : text_string(&lines));
}

static int check_bundles(cli *self, const bundle_list *bundles, const char *parent) {
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < bundles->count; i++) {
        const output o = output_compare(bundles->items[i], parent);
        for (uint32_t j = 0; j < o.changes.count; j++) {
            const output_change *change = &o.changes.items[j];
            const char *path = path_join(self->memory, o.directory, change->name);
            if (change->found)
                show_stale(self->memory, path, change);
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
    return cli_fail(self, "%u %s out of date in %s; run the same command without --check", wrong,
                    wrong == 1 ? "file is" : "files are", parent);
}

static int write_bundles(cli *self, const bundle_list *bundles, const char *parent) {
    output *outputs = ARENA_ARRAY(self->memory, output, bundles->count);
    const char *error = output_write(bundles->items, bundles->count, parent, outputs);
    if (error) return cli_fail(self, "%s", error);
    for (uint32_t i = 0; i < bundles->count; i++) {
        const output *o = &outputs[i];
        uint32_t written = 0, removed = 0;
        for (uint32_t j = 0; j < o->changes.count; j++) {
            const output_change *change = &o->changes.items[j];
            written += change->file != NULL;
            removed += change->kind == CHANGE_LEFTOVER;
            if (change->kind == CHANGE_COPY)
                cli_note(self, "%s/%s is a copy of a generated file, and stays", o->directory, change->name);
        }
        fprintf(stderr, "%s: %u written, %u unchanged, %u removed\n", o->directory, written,
                o->file_count - written, removed);
    }
    return STATUS_OK;
}

/* Those of a test, so that ekrun can run it elsewhere. */
static bool add_test_instances(cli *self, const emit_options *options, instance_list *instances) {
    fixture_list cases = {0};
    if (!build_load(self) || !load_fixtures(self, &options->fixtures, &cases)) return false;
    add_fixture_instances(self, &cases, instances);
    if (options->sweep && !add_sweep_instances(self, options->target, strcmp(options->sweep, "quick") == 0,
                                               (uint64_t)options->seed, instances))
        return false;
    if (!instances->count) cli_fail(self, "no instance is selected");
    return instances->count > 0;
}

static bool find_instances(cli *self, const emit_options *options, const char *target,
                           instance_list *instances) {
    const bool for_test = !self->selection.abi && (options->fixtures.count || options->sweep);
    if (for_test ? !add_test_instances(self, options, instances) : !cli_instances(self, target, instances))
        return false;
    if (options->with_bandwidth) instances_add(self->memory, instances, (instance_spec){.op = "bandwidth"});
    return !options->require_fast_path || require_fast_path(self, instances);
}

typedef LIST(bundle *) open_bundles;

/* Each target of an ABI has instances of its own. Otherwise they all have the same. */
static bool build_targets(cli *self, const emit_options *options, text *ir, open_bundles *built) {
    const bool all = !strcmp(options->target, "all");
    instance_list instances = {0}, every = {0};
    for (const emitter *const *target = emitters; *target; target++) {
        const char *name = (*target)->target;
        if (all ? selection_abi_lacks(self, name) : strcmp(options->target, name) != 0) continue;
        const bool fresh = self->selection.abi || !built->count;
        if (fresh) instances = (instance_list){0};
        if (fresh && !find_instances(self, options, name, &instances)) return false;
        bundle *b = build_bundle(self, *target, &instances, false, ir);
        if (!b) return false;
        LIST_PUSH(self->memory, *built, b);
        for (uint32_t i = 0; fresh && i < instances.count; i++)
            LIST_PUSH(self->memory, every, instances.items[i]);
    }
    return build_check_options(self, &every);
}

static bool write_depfile(cli *self, const emit_options *options, const bundle_list *bundles) {
    string_list manifests = {0};
    for (uint32_t i = 0; i < bundles->count; i++) {
        const char *directory =
            path_join(self->memory, options->directory, bundles->items[i]->emitter->target);
        LIST_PUSH(self->memory, manifests, path_join(self->memory, directory, BUNDLE_MANIFEST));
    }
    return build_write_depfile(self, options->depfile, &manifests, &options->fixtures);
}

static int emit(cli *self, const emit_options *options) {
    open_bundles built = {0};
    text ir = {.memory = self->memory};
    if (!build_targets(self, options, options->dump_ir ? &ir : NULL, &built)) return self->status;
    if (options->dump_ir) {
        fputs(text_string(&ir), stdout);
        return STATUS_OK;
    }
    bundle_list bundles = {0};
    for (uint32_t i = 0; i < built.count; i++) {
        if (!options->check && !options->no_binaries && !build_binaries(self, built.items[i], false))
            return self->status;
        LIST_PUSH(self->memory, bundles, built.items[i]);
    }
    const int status = (options->check ? check_bundles : write_bundles)(self, &bundles, options->directory);
    return status == STATUS_OK && options->depfile && !write_depfile(self, options, &bundles) ? self->status
                                                                                              : status;
}

static int run(cli *self) {
    emit_options chosen = {.directory = "generated", .seed = 1};
    text targets = {.memory = self->memory};
    for (const emitter *const *target = emitters; *target; target++)
        text_printf(&targets, "%s|", (*target)->target);
    text_add(&targets, "all");
    const cli_option options[] = {
        {"--target", targets.chars, "what to generate code for", .string = &chosen.target},
        {"-o", "DIR", "write each bundle to DIR/<target> (generated)", .string = &chosen.directory},
        {"--check", NULL, "write nothing; fail if any text there is stale, missing or left over",
         .flag = &chosen.check},
        {"--no-binaries", NULL, "write the text alone, which needs no other compiler",
         .flag = &chosen.no_binaries},
        {"--depfile", "FILE",
         "also write a rule for Make or Ninja: each manifest needs the files that were read",
         .string = &chosen.depfile, .writes = OUTPUT_DEPFILE},
        {"--require-fast-path", NULL, "fail if a selected format is on the slow path",
         .flag = &chosen.require_fast_path},
        {"--dump-ir", NULL, "write nothing; print each kernel's IR", .flag = &chosen.dump_ir},
        {"--fixture", "FILE|DIR", "take the instances that `verify --fixture` needs; may be repeated",
         .list = &chosen.fixtures},
        {"--sweep", "quick|all", "take the instances of `verify --sweep`", .string = &chosen.sweep},
        {"--seed", "N", "what a quick sweep is drawn from (1)", .integer = &chosen.seed},
        {"--with-bandwidth", NULL, "add the instance with which `bench` finds its roofline",
         .flag = &chosen.with_bandwidth},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return self->status;
    if (!chosen.target) return cli_misuse(self, "--target is needed: %s", targets.chars);
    if (chosen.check && chosen.dump_ir) return cli_misuse(self, "give either --check or --dump-ir");
    if (chosen.depfile && (chosen.check || chosen.dump_ir))
        return cli_misuse(self, "--check and --dump-ir write nothing, so they take no --depfile");
    if (self->selection.abi && chosen.sweep) return cli_misuse(self, "give either --abi or --sweep");
    return emit(self, &chosen);
}

const cli_command command_emit = {
    .name = "emit",
    .summary = "Generate kernels, with their manifest, host header and binaries.",
    .usage = "--target TARGET [-o DIR] [--check] [--abi NAME] [SELECTION] [FILE.c ...]",
    .examples = "emit --target vulkan\n"
                "emit --target cuda --op attention --k q8_0 --v q4_0 --head-dim 256 -o kernels\n"
                "emit --target all my_format.c\n"
                "emit --target vulkan --abi eliza -o shaders\n"
                "emit --target all --check",
    .takes_selection = true,
    .run = run,
};

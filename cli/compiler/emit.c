/* ekgen emit: writes bundles, or checks that those on disk are current. */
#include "cli/compiler/compiler.h"
#include "cli/verify.h"
#include "emitters/output.h"
#include "support/files.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_SHOWN_LINE = 160 };

typedef struct {
    const char *target, *directory, *sweep;
    string_list fixtures;
    int64_t seed;
    bool check, no_binaries, dump_ir, with_bandwidth;
} emit_options;

typedef LIST(const bundle *) bundle_list;

static void show_line(char sign, const char *line) {
    const size_t length = strcspn(line, "\n");
    printf("  %c %.*s%s\n", sign, (int)(length < LONGEST_SHOWN_LINE ? length : LONGEST_SHOWN_LINE), line,
           *line ? "" : "(the end of the file)");
}

static void show_first_difference(const char *path, const char *found, const char *wanted) {
    size_t start = 0;
    uint32_t line = 1;
    for (size_t i = 0; found[i] && found[i] == wanted[i]; i++)
        if (found[i] == '\n') start = i + 1, line++;
    printf("stale: %s:%u\n", path, line);
    show_line('-', found + start);
    show_line('+', wanted + start);
}

static int check_bundles(cli *self, const bundle_list *bundles, const char *parent) {
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < bundles->count; i++) {
        const output o = output_compare(bundles->items[i], parent);
        for (uint32_t j = 0; j < o.changes.count; j++) {
            const output_change *change = &o.changes.items[j];
            const char *path = path_join(self->memory, o.directory, change->name);
            if (change->found)
                show_first_difference(path, change->found, change->file->bytes);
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
                o->bundle->texts.count + o->bundle->binaries.count - written, removed);
    }
    return STATUS_OK;
}

static int emit(cli *self, const emit_options *options, instance_list *instances) {
    LIST(bundle *) built = {0};
    text ir = {.memory = self->memory};
    for (const emitter *const *target = emitters; *target; target++) {
        if (strcmp(options->target, "all") != 0 && strcmp(options->target, (*target)->target) != 0) continue;
        bundle *b = build_bundle(self, *target, instances, false, options->dump_ir ? &ir : NULL);
        if (!b) return self->status;
        LIST_PUSH(self->memory, built, b);
    }
    if (!build_check_options(self, instances)) return self->status;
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
    return (options->check ? check_bundles : write_bundles)(self, &bundles, options->directory);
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

static bool find_instances(cli *self, const emit_options *options, instance_list *instances) {
    const bool for_test = options->fixtures.count || options->sweep;
    if (for_test ? !add_test_instances(self, options, instances) : !choose_instances(self, instances))
        return false;
    if (options->with_bandwidth) instances_add(self->memory, instances, (instance_spec){.op = "bandwidth"});
    return true;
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
    instance_list instances = {0};
    if (!find_instances(self, &chosen, &instances)) return self->status;
    return emit(self, &chosen, &instances);
}

const cli_command command_emit = {
    .name = "emit",
    .summary = "Generate kernels, with their manifest, host header and binaries.",
    .usage = "--target TARGET [-o DIR] [--check] [SELECTION] [FILE.c ...]",
    .examples = "emit --target vulkan\n"
                "emit --target cuda --op attention --k q8_0 --v q4_0 --head-dim 256 -o kernels\n"
                "emit --target all my_format.c\n"
                "emit --target all --check",
    .takes_selection = true,
    .run = run,
};

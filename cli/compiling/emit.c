/* ekgen emit: writes bundles, or checks that those on disk are current. */
#include "tools/emit/emit.h"
#include "cli/cli.h"
#include "cli/compiling/targets.h"
#include "tools/emit/embed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int run(cli *self) {
    emit_options chosen = {.seed = 1};
    const char *targets = target_choices(self->work->memory);
    const cli_option options[] = {
        {"--target", targets, "what to generate code for", .string = &chosen.target},
        {"-o", "DIR", "write each bundle to DIR/<target> (generated)", .string = &chosen.directory},
        {"--check", NULL, "write nothing; fail if any text there is stale, missing or left over",
         .flag = &chosen.check},
        {"--no-binaries", NULL, "write the text alone, which needs no other compiler",
         .flag = &chosen.no_binaries},
        {"--embed", "NAME.c", "write no directory, but one C file that holds the bundle as the array NAME",
         .string = &chosen.embed, .writes = OUTPUT_EMBEDDED},
        {"--depfile", "FILE",
         "also write a rule for Make or Ninja: each manifest needs the files that were read",
         .string = &chosen.depfile, .writes = OUTPUT_DEPFILE},
        {"--require-fast-path", NULL, "fail if a selected format is on the slow path",
         .flag = &chosen.require_fast_path},
        {"--dump-ir", NULL, "write nothing; print each kernel's IR", .flag = &chosen.dump_ir},
        {"--gguf", "MODEL",
         "take the instances that the ggml back end needs for a model; --k and --v give its cache's types",
         .string = &chosen.gguf},
        {"--ggml-type", "FORMAT", "write the C with which a fork of ggml adds the format as a type",
         .string = &self->work->selection.ggml_type},
        {"--fixture", "FILE|DIR", "take the instances that `verify --fixture` needs; may be repeated",
         .list = &chosen.fixtures},
        {"--sweep", "quick|all", "take the instances of `verify --sweep`", .string = &chosen.sweep},
        {"--seed", "N", "what a quick sweep is drawn from (1)", .integer = &chosen.seed},
        {"--with-bandwidth", NULL, "add the instance with which `bench` finds its roofline",
         .flag = &chosen.with_bandwidth},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return self->work->status;
    if (!chosen.target) return workspace_misuse(self->work, "--target is needed: %s", targets);
    if (chosen.embed && !embed_name(self->work->memory, chosen.embed))
        return workspace_misuse(self->work,
                                "--embed names the array after the file, so give a C name and .c, not '%s'",
                                chosen.embed);
    if (chosen.embed && (!strcmp(chosen.target, "all") || chosen.directory || chosen.check ||
                         chosen.dump_ir || chosen.no_binaries || self->work->selection.ggml_type))
        return workspace_misuse(
            self->work,
            "--embed takes one target, and no -o, --check, --dump-ir, --no-binaries or --ggml-type");
    if (!chosen.directory) chosen.directory = "generated";
    if (chosen.check && chosen.dump_ir)
        return workspace_misuse(self->work, "give either --check or --dump-ir");
    if (chosen.depfile && (chosen.check || chosen.dump_ir))
        return workspace_misuse(self->work, "--check and --dump-ir write nothing, so they take no --depfile");
    if (self->work->selection.abi && chosen.sweep)
        return workspace_misuse(self->work, "give either --abi or --sweep");
    const selection *s = &self->work->selection;
    if (chosen.gguf && (s->abi || s->op || s->config || chosen.sweep || chosen.fixtures.count))
        return workspace_misuse(
            self->work,
            "--gguf chooses the instances, so give no --abi, --op, --config, --sweep or --fixture");
    if (s->ggml_type && (strcmp(chosen.target, "c") != 0 || chosen.gguf || s->abi || s->op || s->format ||
                         s->config || chosen.sweep || chosen.fixtures.count))
        return workspace_misuse(self->work, "--ggml-type takes --target c, and chooses the instances itself");
    return emit(self->work, &chosen);
}

const cli_command command_emit = {
    .name = "emit",
    .summary = "Generate kernels, with their manifest, host header and binaries.",
    .usage = "--target TARGET [-o DIR] [--check] [--abi NAME] [SELECTION] [FILE.c ...]",
    .examples = "emit --target vulkan\n"
                "emit --target cuda --op attention --k q8_0 --v q4_0 --head-dim 256 -o kernels\n"
                "emit --target all my_format.c\n"
                "emit --target cuda --gguf model.gguf --k q8_0 --v q8_0 -o kernels\n"
                "emit --target vulkan --op mul_mv --format q4_0 --embed kernels.c\n"
                "emit --target vulkan --abi eliza -o shaders\n"
                "emit --target all --check",
    .takes_selection = true,
    .run = run,
};

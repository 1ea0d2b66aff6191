/* ekgen verify: checks kernels against the oracles, or against fixtures. */
#include "reference/verify/verify.h"
#include "cli/cli.h"
#include "cli/outputs.h"
#include "cli/shared_options.h"
#include "reference/emulator/emulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool check_options(const cli *self, verification *v) {
    tuning_axes axes = {0};
    if (!filter_check(self->work, &v->filter) || !parse_tuning(self->work, &v->tuning, &axes) ||
        !against_check(self->work, &v->against, &v->target) || !parse_reference(v))
        return false;
    const char *conflict = v->sweep && v->fixture_paths.count ? "give either --sweep or --fixture" : NULL;
    if (v->sweep && v->against.file.path) conflict = "give either --sweep or --against";
    if (v->params.count && v->fixture_paths.count) conflict = "give either --params or --fixture";
    for (uint32_t i = 0; i < axes.count; i++) {
        if (axes.items[i].values.count > 1) conflict = "verify takes one value for each --tune";
        LIST_PUSH(self->work->memory, v->tester.tuning,
                  ekrt_tuning(axes.items[i].key, axes.items[i].values.items[0]));
    }
    if (v->emulate && strcmp(v->target, "all") != 0 && !emulator_has_target(v->target))
        conflict = "--emulate is for the targets cuda, hip and metal";
    if (v->graph_smoke && !strcmp(v->target, "all"))
        conflict = "--graph-smoke tests one back end, so it needs --target";
    if (conflict) workspace_misuse(self->work, "%s", conflict);
    return !conflict;
}

static bool parse(cli *self, verification *v) {
    const cli_option options[] = {
        {"--target", RUNNING_TARGETS "|all", "where to run (all that this machine has)",
         .string = &v->target},
        {"--emulate", NULL, "run cuda, hip and metal on the CPU, and check for races and wild accesses",
         .flag = &v->emulate},
        {"--fixture", "FILE|DIR", "check these test vectors instead; may be repeated",
         .list = &v->fixture_paths},
        {"--sweep", "quick|all", "K and V pairs, head sizes and tiles: a seeded sample, or all",
         .string = &v->sweep},
        {"--seed", "N", "what the inputs and the random cases are drawn from (1)", .integer = &v->seed,
         .maximum = INT64_C(1) << 53},
        {"--case", "WORDS", "run only this case, or a fixture's case of this name; may be repeated",
         .list = &v->tester.cases},
        {"--random", "N", "random cases for each instance (2; in a sweep 6)", .integer = &v->drawn,
         .maximum = 1 << 20},
        {"--instance", "NAME", "only these instances: a comma-separated list of shell patterns",
         .list = &v->filter.patterns},
        {"--variant", "NAME", "only this variant (all that the device can run)",
         .string = &v->tester.variant},
        {"--tune", "KEY=VALUE", "override a plan's tunable value; may be repeated", .list = &v->tuning},
        {"--params", "FORMAT=FILE", "its parameters, as raw bytes or .npy; may be repeated (its .defaults)",
         .list = &v->params},
        {"--shard", "I/N", "only every Nth instance, starting with the Ith", .string = &v->filter.shard},
        {"--validate", NULL, "turn Vulkan's validation layers on; any message is a failure",
         .flag = &v->validate},
        {"--device", "N", "which of a GPU target's devices (0)", .integer = &v->device, .maximum = 1023},
        {"--threads", "N", "threads for the c target (one for each processor)", .integer = &v->threads,
         .minimum = 1, .maximum = 1024},
        {"--reference", "LIB.so:DEC[,ENC]", "first compare the format with these ggml-style row functions",
         .string = &v->reference.typed},
        {"--no-round-trip", NULL, "do not check that encoders agree with their decoders",
         .flag = &v->tester.trusts_encoders},
        AGAINST_OPTIONS(&v->against),
        {"--report", "FILE", "also write the results there, as evidence for `contract`", .string = &v->report,
         .writes = OUTPUT_REPORT},
        {"--graph-smoke", "COMMAND", "then run your engine's test of a graph; a recordable pass needs one",
         .string = &v->graph_smoke},
        {"--json", NULL, "print the results as JSON", .flag = &v->json},
    };
    return cli_parse(self, options, COUNT_OF(options)) && check_options(self, v);
}

/* The file of --report, in a call that is too wrong to parse; or null. */
static const char *report_named_in(const cli *self) {
    static const char option[] = "--report";
    const size_t length = strlen(option);
    for (int i = 0; i < self->argc && strcmp(self->argv[i], "--") != 0; i++) {
        const char *argument = self->argv[i], *next = i + 1 < self->argc ? self->argv[i + 1] : "--";
        if (strncmp(argument, option, length) != 0) continue;
        if (argument[length] == '=' && argument[length + 1]) return argument + length + 1;
        if (!argument[length] && *next && strncmp(next, "--", 2) != 0) return next;
    }
    return NULL;
}

static int run(cli *self) {
    verification v = {.work = self->work, .target = "all", .seed = 1, .drawn = -1, .started = time(NULL)};
    v.tester.memory = self->work->memory;
    if (parse(self, &v)) return verify(&v);
    /* An earlier run's report must not outlive a call that was meant to replace it. */
    v.report = self->work->status == STATUS_OK ? NULL : report_named_in(self);
    if (!v.report || !output_may_replace(OUTPUT_REPORT, v.report)) return self->work->status;
    return write_report(&v, describe_run(&v), self->work->status, self->work->error);
}

const cli_command command_verify = {
    .name = "verify",
    .summary = "Check kernels against a float64 oracle on hostile inputs, or against fixtures.",
    .usage = "[--target TARGET] [--bundle DIR] [--fixture FILE|DIR]... [SELECTION] [FILE.c ...]",
    .examples = "verify\n"
                "verify --target vulkan --validate --op attention --k q8_0 --v q4_0\n"
                "verify --op score --format f16 --case 'n_heads=8 n_tokens=77 layout=padded'\n"
                "verify --target cuda --emulate --op mul_mv --format q4_0\n"
                "verify --fixture fixtures --report report.json\n"
                "verify --target cuda --bundle generated --report h100.json --graph-smoke ./graph_test\n"
                "verify --target c --reference ./libmine.so:dequantize_row_mine,quantize_row_mine mine.c\n"
                "verify --against turbo4.comp\n"
                "verify --sweep all --shard 1/4",
    .takes_selection = true,
    .takes_bundle = true,
    .run = run,
};

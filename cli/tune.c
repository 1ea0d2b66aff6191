/* ekgen tune: searches for the fastest way to run each selected instance. */
#include "tools/tune/tune.h"
#include "cli/cli.h"
#include "cli/shared_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SECONDS = 45 };

static bool parse(cli *self, tuning *g) {
    const cli_option options[] = {
        {"--target", RUNNING_TARGETS, "where to run", .string = &g->target},
        {"-o", "FILE", "the profile to add to (the user's own for this device)", .string = &g->output,
         .writes = OUTPUT_PROFILE},
        {"--seconds", "N", "about how long an instance may take (45)", .integer = &g->seconds, .minimum = 1,
         .maximum = 1 << 20},
        {"--instance", "NAME", "only these instances: a comma-separated list of shell patterns",
         .list = &g->filter.patterns},
        {"--tune", "KEY=A[,B...]", "try these values of a tunable, not multiples of the plan's own",
         .list = &g->tuning},
        {"--keep-options", NULL, "do not compile the instances again with other options",
         .flag = &g->keep_options},
        {"--verbose", NULL, "show every candidate's time", .flag = &g->verbose},
        {"--device", "N", "which of the target's devices (0)", .integer = &g->device_index, .maximum = 1023},
        {"--threads", "N", "threads for the c target (one for each processor)", .integer = &g->threads,
         .minimum = 1, .maximum = 1024},
        {"--seed", "N", "what the inputs are drawn from (1)", .integer = &g->seed},
    };
    if (!workload_parse(self, options, COUNT_OF(options), &g->shape)) return false;
    if (!g->target) workspace_misuse(g->work, "--target is needed: %s", options[0].value);
    return g->target && parse_tuning(g->work, &g->tuning, &g->axes);
}

static int run(cli *self) {
    tuning g = {.work = self->work, .seconds = DEFAULT_SECONDS, .seed = 1};
    if (!parse(self, &g)) return self->work->status;
    return tune(&g);
}

const cli_command command_tune = {
    .name = "tune",
    .summary = "Find the fastest way to run instances on a device, and save it as a profile.",
    .usage = "--target TARGET [-o FILE] [--bundle DIR] [SELECTION] [FILE.c ...]",
    .examples = "tune --target cuda --op attention --format q8_0\n"
                "tune --target vulkan --op attention --format q4_0 --heads 8 --kv-heads 1 --kv 2048,65536\n"
                "tune --target cuda --bundle generated -o profile.json",
    .takes_selection = true,
    .takes_bundle = true,
    .run = run,
};

/* ekgen bench: times the selected instances. */
#include "tools/bench/bench.h"
#include "cli/cli.h"
#include "cli/shared_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse(cli *self, bench *b) {
    const cli_option options[] = {
        {"--target", RUNNING_TARGETS, "where to run", .string = &b->target},
        {"--instance", "NAME", "only these instances: a comma-separated list of shell patterns",
         .list = &b->filter.patterns},
        {"--calls", "FILE", "time these calls: on each line an instance's name, and then a case",
         .string = &b->calls_file},
        {"--variant", "NAME", "this variant (the runtime's choice)", .string = &b->variant},
        {"--tune", "KEY=A[,B...]", "time each of these values; repeat it for a cross product",
         .list = &b->tuning},
        {"--profile", "FILE|NAME", "the device profile; `generic` has no tuning (the device's)",
         .string = &b->profile},
        {"--prepare-only", NULL, "compile what would be timed, to fill the cache", .flag = &b->prepare_only},
        {"--shard", "I/N", "only every Nth combination, starting with the Ith", .string = &b->filter.shard},
        {"--bandwidth", "GBPS", "the roofline, if it is known (measured)", .integer = &b->known_bandwidth,
         .minimum = 1},
        {"--copies", "N", "take turns over at most N copies of the data (enough to pass the caches)",
         .integer = &b->most_copies, .minimum = 1},
        {"--device", "N", "which of the target's devices (0)", .integer = &b->device_index, .maximum = 1023},
        {"--threads", "N", "threads for the c target (one for each processor)", .integer = &b->threads,
         .minimum = 1, .maximum = 1024},
        {"--seed", "N", "what the inputs are drawn from (1)", .integer = &b->seed},
        AGAINST_OPTIONS(&b->against),
        {"--json", NULL, "print the results as JSON", .flag = &b->json},
        {"--svg", "FILE", "draw the results as a chart too", .string = &b->svg, .writes = OUTPUT_CHART},
        {"--peers", "FILE", "add these results of others to the chart; may be repeated", .list = &b->peers},
    };
    if (!workload_parse(self, options, COUNT_OF(options), &b->shape) ||
        !against_check(self->work, &b->against, &b->target))
        return false;
    const char *mistake = NULL;
    if (b->peers.count && !b->svg) mistake = "--peers adds to the chart, so it needs --svg FILE";
    if (b->svg && b->prepare_only) mistake = "--prepare-only times nothing, so --svg has nothing to draw";
    if (!has_selection(self->work) && !self->work->selection.bundle && !b->filter.patterns.count &&
        !b->against.file.path && !b->calls_file)
        mistake = "say what to time, such as --op attention --format NAME, or --instance '*' for everything";
    if (b->calls_file && (b->filter.patterns.count || b->against.file.path))
        mistake = "--calls names the instances, so it cannot go with --instance or --against";
    if (!b->target) mistake = "--target is needed: " RUNNING_TARGETS;
    if (mistake) workspace_misuse(self->work, "%s", mistake);
    return !mistake && filter_check(self->work, &b->filter) && parse_tuning(self->work, &b->tuning, &b->axes);
}

static int run(cli *self) {
    bench b = {.work = self->work, .seed = 1};
    if (!parse(self, &b)) return self->work->status;
    return bench_run(&b);
}

const cli_command command_bench = {
    .name = "bench",
    .summary = "Check kernels, then time them against the device's read bandwidth.",
    .usage = "--target TARGET [--bundle DIR] SELECTION [FILE.c ...]",
    .examples = "bench --target cuda --op attention --format q8_0 --kv 4096,32768\n"
                "bench --target vulkan --op mul_mv --format q4_0 --rows 4096 --cols 14336 --json\n"
                "bench --against turbo4_multi.comp --kv 32768\n"
                "bench --target cuda --bundle generated --instance 'score_*' --tune teams=4,8,16",
    .takes_selection = true,
    .takes_bundle = true,
    .run = run,
};

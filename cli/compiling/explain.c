/* ekgen explain: shows what the compiler makes of a format. */
#include "tools/explain/explain.h"
#include "cli/cli.h"
#include "cli/compiling/targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HEAD_DIM = 1 << 16 };

static int run(cli *self) {
    explain_options o = {.target = "all"};
    const char *targets = target_choices(self->work->memory);
    const cli_option options[] = {
        {"--target", targets, "whose look-ups to show (all)", .string = &o.target},
        {"--head-dim", "D", "attention's head size (128, or the next that the format allows)",
         .integer = &o.head_dim, .minimum = 1, .maximum = MAX_HEAD_DIM},
        {"--all-bytes", NULL, "leave no byte out of the map", .flag = &o.all_bytes},
        {"--json", NULL, "print one JSON object", .flag = &o.json},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return self->work->status;
    return explain(self->work, self->operand, &o);
}

const cli_command command_explain = {
    .name = "explain",
    .summary = "Show a format's layout, what the compiler found in it, and each target's look-up.",
    .usage = "FORMAT [--target TARGET] [--json] [FILE.c ...]",
    .examples = "explain q5_0\nexplain my_format my_format.c\nexplain my_format.c --target cuda --json",
    .operand = "FORMAT",
    .takes_files = true,
    .run = run,
};

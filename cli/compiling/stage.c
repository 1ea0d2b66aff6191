/* ekgen stage: installs the kernels in a checkout of elizaOS's fork. */
#include "integrations/eliza/stage/stage.h"
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int run(cli *self) {
    staging s = {.target = "all"};
    const char *chosen_abi = STAGE_ABI;
    const cli_option options[] = {
        {"--target", "vulkan|metal|cuda|all", "whose kernels to install (all)", .string = &s.target},
        {"--abi", STAGE_ABI "|" STAGE_ABI ":standalone",
         "the fork's kernels, or those of the standalone tree's fixtures (" STAGE_ABI ")",
         .string = &chosen_abi},
        {"--dry-run", NULL, "write nothing; list what would change", .flag = &s.dry_run},
        {"--check", NULL, "write nothing; fail if anything would change", .flag = &s.check},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return self->work->status;
    if (s.check && s.dry_run) return workspace_misuse(self->work, "give either --check or --dry-run");
    self->work->selection.abi = chosen_abi;
    return stage(self->work, self->operand, &s);
}

const cli_command command_stage = {
    .name = "stage",
    .summary = "Install the kernels in a checkout of elizaOS's llama.cpp fork, or in its standalone tree.",
    .usage = "DIR [--target TARGET] [--dry-run | --check]",
    .examples = "stage ../llama.cpp --dry-run\n"
                "stage ../llama.cpp --target vulkan\n"
                "stage ../llama.cpp --check\n"
                "stage ../eliza --abi " STAGE_ABI ":standalone",
    .operand = "DIR",
    .run = run,
};

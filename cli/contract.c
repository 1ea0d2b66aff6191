/* ekgen contract: derives the kernel contract from bundles and reports. */
#include "integrations/eliza/contract/contract.h"
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int run(cli *self) {
    contract_options o = {0};
    const cli_option options[] = {
        {"--bundle", "DIR",
         "what `ekgen emit -o DIR` wrote, or one target of it; may be repeated (generated)",
         .list = &o.bundles},
        {"--report", "FILE|DIR", "what `verify --report` wrote; may be repeated", .list = &o.reports},
        {"-o", "FILE", "write the contract there (print it)", .string = &o.output, .writes = OUTPUT_CONTRACT},
        {"--check", NULL, "list the required capabilities that lack evidence, and fail if any does",
         .flag = &o.check},
        {"--platform", "NAME", "one that must have evidence, such as linux-x64-cuda; may be repeated",
         .list = &o.platforms},
        {"--require", "KEY", "an optional capability that must have it too; may be repeated",
         .list = &o.required},
        {"--requirements", "FILE", "your own list of capabilities (elizaOS's)", .string = &o.requirements},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return self->work->status;
    for (uint32_t i = 0; i < o.platforms.count; i++)
        if (!platform_target(o.platforms.items[i]))
            return workspace_misuse(
                self->work,
                "--platform takes OS-ARCH-BACKEND, with cpu, vulkan, cuda, metal or wgsl last, not '%s'",
                o.platforms.items[i]);
    if (!o.bundles.count) LIST_PUSH(self->work->memory, o.bundles, "generated");
    return contract_run(self->work, &o);
}

const cli_command command_contract = {
    .name = "contract",
    .summary = "Write the kernel contract, with each status derived from bundles and reports.",
    .usage = "[--bundle DIR]... [--report FILE|DIR]... [-o FILE] [--check]",
    .examples = "contract --bundle generated --report reports -o kernel-contract.json\n"
                "contract --bundle generated/cuda --report h100.json --check --require gemma\n"
                "contract --bundle generated --report reports --check --platform android-arm64-vulkan",
    .run = run,
};

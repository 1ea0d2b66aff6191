/* ekrun: ekgen without the compiler, for a machine that only runs bundles. */
#include "cli/cli.h"

int main(int argc, char **argv) {
    const cli_command *commands[8] = {&command_verify, &command_bench, &command_tune, &command_devices};
    const cli_command *const optional[] = {&command_run, &command_contract};
    for (size_t i = 0, count = 4; i < COUNT_OF(optional); i++)
        if (optional[i]) commands[count++] = optional[i];
    return cli_main("ekrun", commands, NULL, argc, argv);
}

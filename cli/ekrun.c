/* ekrun: ekgen without the compiler, for a machine that only runs bundles. */
#include "cli/cli.h"

int main(int argc, char **argv) {
    const cli_command *const commands[] = {&command_verify,     &command_bench,    &command_tune,
                                           &command_run,        &command_contract, &command_devices,
                                           &command_completion, &command_manual,   NULL};
    return cli_main("ekrun", commands, NULL, argc, argv);
}

/* ekgen: every command, and the compiler behind them. */
#include "cli/cli.h"
#include "compiler/build.h"

int main(int argc, char **argv) {
    const cli_command *const commands[] = {
        &command_new,  &command_explain, &command_eval,       &command_quantize,
        &command_emit, &command_verify,  &command_bench,      &command_tune,
        &command_run,  &command_stage,   &command_contract,   &command_report,
        &command_list, &command_devices, &command_completion, &command_manual,
        NULL};
    return cli_main("ekgen", commands, &the_compiler, argc, argv);
}

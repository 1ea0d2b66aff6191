/* ekgen: every command, and the compiler behind them. */
#include "cli/compiler/compiler.h"
#include "cli/compiler/members.h"
#include "cli/compiler/shader.h"

static bool list_formats(cli *self, format_list *formats) {
    const cli_build *build = build_load(self);
    for (uint32_t i = 0; build && i < build->program->formats.count; i++) {
        const format_info *f = build->program->formats.items[i];
        const bool is_shadowed = program_format(build->program, f->name) != f;
        if (!is_shadowed) LIST_PUSH(self->memory, *formats, facts_of_format(f));
    }
    return build != NULL;
}

static bool has_operator(cli *self, const char *where, const char *name) {
    return build_load(self) && build_operator(self, where, name);
}

static const char *field_name(cli *self, const char *format, uint32_t offset) {
    return block_scalar_at(self->memory, program_format(self->build->program, format)->block, offset).name;
}

int main(int argc, char **argv) {
    static const cli_compiler compiler = {.instances = choose_instances,
                                          .formats = list_formats,
                                          .bundle = build_temporary_bundle,
                                          .finish = build_finish,
                                          .abi_instances = choose_abi_instances,
                                          .has_operator = has_operator,
                                          .field_name = field_name,
                                          .check_params = check_params_file,
                                          .find_abi = build_shader_abi,
                                          .shader = build_shader};
    const cli_command *const commands[] = {
        &command_new,   &command_explain, &command_eval, &command_emit,  &command_verify,
        &command_bench, &command_tune,    &command_run,  &command_stage, &command_contract,
        &command_list,  &command_devices, NULL};
    return cli_main("ekgen", commands, &compiler, argc, argv);
}

/* What a workspace may ask of the compiler. */
#include "compiler/build.h"
#include "compiler/members.h"
#include "compiler/shader.h"

static bool list_formats(workspace *work, format_list *formats) {
    const build_state *build = build_load(work);
    for (uint32_t i = 0; build && i < build->program->formats.count; i++) {
        const format_info *f = build->program->formats.items[i];
        const bool is_shadowed = program_format(build->program, f->name) != f;
        if (!is_shadowed) LIST_PUSH(work->memory, *formats, facts_of_format(f));
    }
    return build != NULL;
}

static bool has_operator(workspace *work, const char *where, const char *name) {
    return build_load(work) && build_operator(work, where, name);
}

static const char *field_name(workspace *work, const char *format, uint32_t offset) {
    return block_scalar_at(work->memory, program_format(work->build->program, format)->block, offset).name;
}

const compiler_interface the_compiler = {.instances = choose_instances,
                                         .formats = list_formats,
                                         .bundle = build_temporary_bundle,
                                         .finish = build_finish,
                                         .abi_instances = choose_abi_instances,
                                         .has_operator = has_operator,
                                         .field_name = field_name,
                                         .check_params = check_params_file,
                                         .find_abi = build_shader_abi,
                                         .shader = build_shader};

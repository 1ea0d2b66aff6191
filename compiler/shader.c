/* Finds the ABI that somebody's shader belongs to, and compiles the shader. */
#include "compiler/shader.h"

#include "compiler/abi.h"
#include "emitters/foreign_shader.h"
#include "support/files.h"

bool build_shader_abi(workspace *work, const char *words) {
    if (!build_load(work)) return false;
    const string_list names = abi_library_names(work);
    for (uint32_t i = 0; i < names.count; i++) {
        const abi *a = abi_read(work, abi_library_path(work, names.items[i]), NULL);
        const abi_target *target = a ? abi_find_target(a, "vulkan") : NULL;
        for (uint32_t j = 0; target && j < target->entry_count; j++)
            if (text_mentions(words, target->entries[j].name)) work->selection.abi = names.items[i];
    }
    return work->status == STATUS_OK;
}

/* ggml's build gives its shaders their element types as macros, and an ABI's plain buffers hold floats. */
static tool_result compile(workspace *work, const shader_file *a, const char *glsl, bool old_device) {
    const char *usual[] = {"A_TYPE=float", "D_TYPE=float"};
    foreign_source source = {a->path, a->defines, a->includes};
    const tool_result plain = foreign_shader_compile(work->memory, &source, glsl, old_device);
    if (!plain.error || a->defines.count) return plain;
    source.defines = (string_list){.items = usual, .count = COUNT_OF(usual)};
    const tool_result typed = foreign_shader_compile(work->memory, &source, glsl, old_device);
    if (!typed.error) workspace_note(work, "%s is compiled with %s and %s", a->path, usual[0], usual[1]);
    return typed.error ? plain : typed;
}

const char *build_shader(workspace *work, const shader_file *a, bool old_device, const char **bytes,
                         size_t *size) {
    tool_result module = {*bytes, *size, NULL};
    if (!path_ends_with(a->path, ".spv")) module = compile(work, a, *bytes, old_device);
    if (module.error)
        return arena_printf(
            work->memory,
            "it does not compile:\n%s--define NAME=VALUE gives it a macro that its build would.",
            module.error);
    *bytes = module.bytes;
    *size = module.length;
    return tool_validate_spirv(work->memory, &module, true);
}

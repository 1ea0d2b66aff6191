/* The parts of --against that need the compiler. */
#include "cli/against.h"
#include "cli/compiler/abi.h"
#include "emitters/foreign_shader.h"
#include "support/files.h"

bool build_shader_abi(cli *self, const char *words) {
    const cli_build *build = build_load(self);
    string_list folders = {0};
    if (build) directory_list(self->memory, build->program->library, &folders);
    for (uint32_t i = 0; i < folders.count; i++) {
        const char *path =
            arena_printf(self->memory, "%s/%s/abi.json", build->program->library, folders.items[i]);
        const abi *a = file_exists(path) ? abi_read(self, path, NULL) : NULL;
        const abi_target *target = a ? abi_find_target(a, "vulkan") : NULL;
        for (uint32_t j = 0; target && j < target->entry_count; j++)
            if (against_mentions(words, target->entries[j].name)) self->selection.abi = folders.items[i];
    }
    return self->status == STATUS_OK;
}

/* ggml's build gives its shaders their element types as macros, and an ABI's plain buffers hold floats. */
static tool_result compile(cli *self, const against *a, const char *glsl, bool old_device) {
    const char *usual[] = {"A_TYPE=float", "D_TYPE=float"};
    foreign_source source = {a->path, a->defines, a->includes};
    const tool_result plain = foreign_shader_compile(self->memory, &source, glsl, old_device);
    if (!plain.error || a->defines.count) return plain;
    source.defines = (string_list){.items = usual, .count = COUNT_OF(usual)};
    const tool_result typed = foreign_shader_compile(self->memory, &source, glsl, old_device);
    if (!typed.error) cli_note(self, "%s is compiled with %s and %s", a->path, usual[0], usual[1]);
    return typed.error ? plain : typed;
}

const char *build_shader(cli *self, const against *a, bool old_device, const char **bytes, size_t *size) {
    tool_result module = {*bytes, *size, NULL};
    if (!path_ends_with(a->path, ".spv")) module = compile(self, a, *bytes, old_device);
    if (module.error)
        return arena_printf(
            self->memory,
            "it does not compile:\n%s--define NAME=VALUE gives it a macro that its build would.",
            module.error);
    *bytes = module.bytes;
    *size = module.length;
    return tool_validate_spirv(self->memory, &module, true);
}

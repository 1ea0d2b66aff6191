/* The part of --against that needs shaderc. */
#include "cli/against.h"
#include "emitters/foreign_shader.h"
#include "support/files.h"

const char *build_shader(arena *memory, const against *a, bool old_device, const char **bytes, size_t *size) {
    tool_result module = {*bytes, *size, NULL};
    if (!path_ends_with(a->path, ".spv"))
        module = foreign_shader_compile(memory, &(foreign_source){a->path, a->defines, a->includes}, *bytes,
                                        old_device);
    if (module.error)
        return arena_printf(
            memory, "it does not compile:\n%s--define NAME=VALUE gives it a macro that its build would.",
            module.error);
    *bytes = module.bytes;
    *size = module.length;
    return foreign_shader_validate(memory, &module);
}

#include "cli/compiler/native.h"
#include "support/files.h"

#include <errno.h>
#include <string.h>

bool native_begin(cli *self, host_compiler *compiler) {
    const char *error = host_compiler_find(self->memory, compiler);
    if (error) {
        cli_fail(self, "%s", error);
        return false;
    }
    compiler->directory = directory_temporary(self->memory);
    if (!compiler->directory) {
        cli_fail(self, "cannot create a temporary directory: %s", strerror(errno));
        return false;
    }
    LIST_PUSH(self->memory, self->build->temporaries, compiler->directory);
    return true;
}

const char *native_build(cli *self, const host_compiler *compiler, const format_info *format,
                         const char **error) {
    const bundle_native native = {format->unit->path, arena_printf(self->memory, "%s.so", format->name),
                                  format};
    *error = host_compile_native(self->memory, compiler, self->build->program->library, &native).error;
    return *error ? NULL : path_join(self->memory, compiler->directory, native.binary);
}

native_format *native_load(cli *self, const host_compiler *compiler, const format_info *format,
                           format_shelf *shelf, const char **error) {
    const char *path = native_build(self, compiler, format, error);
    const manifest_format entry = {.name = format->name,
                                   .values = format->values,
                                   .stored = format->stored,
                                   .span = format->span,
                                   .bytes = format->bytes,
                                   .alignment = format->alignment,
                                   .params_bytes = format->params_bytes,
                                   .ggml_type = format->ggml_type,
                                   .fingerprint = "",
                                   .reference = path};
    return path ? format_open(shelf, &entry, error) : NULL;
}

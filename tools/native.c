#include "tools/native.h"
#include "support/files.h"

#include <errno.h>
#include <string.h>

bool native_begin(workspace *work, host_compiler *compiler) {
    const char *error = host_compiler_find(work->memory, compiler);
    if (error) {
        workspace_fail(work, "%s", error);
        return false;
    }
    compiler->directory = directory_temporary(work->memory);
    if (!compiler->directory) {
        workspace_fail(work, "cannot create a temporary directory: %s", strerror(errno));
        return false;
    }
    LIST_PUSH(work->memory, work->build->temporaries, compiler->directory);
    return true;
}

const char *native_build(workspace *work, const host_compiler *compiler, const format_info *format,
                         const char **error) {
    const bundle_native native = {format->unit->path, arena_printf(work->memory, "%s.so", format->name),
                                  format};
    *error = host_compile_native(work->memory, compiler, work->build->program->library, &native).error;
    return *error ? NULL : path_join(work->memory, compiler->directory, native.binary);
}

native_format *native_load(workspace *work, const host_compiler *compiler, const format_info *format,
                           format_shelf *shelf, const char **error) {
    const char *path = native_build(work, compiler, format, error);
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

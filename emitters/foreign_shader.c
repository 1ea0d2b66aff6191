/* shaderc with an includer and defines, neither of which generated text needs. */
#include "emitters/foreign_shader.h"

#include "support/files.h"

#include <shaderc/shaderc.h>
#include <string.h>

enum { DEEPEST_INCLUDE = 64 };

typedef struct {
    arena *memory;
    const foreign_source *source;
} includer;

static shaderc_include_result *find_include(void *context, const char *name, int type, const char *from,
                                            size_t depth) {
    (void)type;
    const includer *self = context;
    const string_list *others = &self->source->includes;
    const char *path = "", *contents = NULL;
    for (uint32_t i = 0; i <= others->count && !contents && depth <= DEEPEST_INCLUDE; i++) {
        path = path_join(self->memory, i ? others->items[i - 1] : path_directory(self->memory, from), name);
        contents = file_read(self->memory, path, NULL);
    }
    /* A result without a name carries an error. */
    if (!contents) {
        path = "";
        contents = depth > DEEPEST_INCLUDE ? "includes are nested too deeply"
                                           : "not found; --include DIR adds a directory";
    }
    contents = text_after_mark(contents);
    const shaderc_include_result result = {path, strlen(path), contents, strlen(contents), NULL};
    return arena_copy(self->memory, &result, sizeof result);
}

static void keep_include(void *context, shaderc_include_result *result) {
    (void)context, (void)result;
}

tool_result foreign_shader_compile(arena *memory, const foreign_source *source, const char *glsl,
                                   bool old_device) {
    includer files = {memory, source};
    shaderc_compile_options_t options = shaderc_compile_options_initialize();
    shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan,
                                           old_device ? shaderc_env_version_vulkan_1_1
                                                      : shaderc_env_version_vulkan_1_2);
    shaderc_compile_options_set_optimization_level(options, shaderc_optimization_level_performance);
    shaderc_compile_options_set_include_callbacks(options, find_include, keep_include, &files);
    for (uint32_t i = 0; i < source->defines.count; i++) {
        const char *define = source->defines.items[i];
        const size_t length = strcspn(define, "=");
        const char *value = define[length] ? define + length + 1 : "1";
        shaderc_compile_options_add_macro_definition(options, define, length, value, strlen(value));
    }
    glsl = text_after_mark(glsl);
    shaderc_compiler_t compiler = shaderc_compiler_initialize();
    shaderc_compilation_result_t compiled = shaderc_compile_into_spv(
        compiler, glsl, strlen(glsl), shaderc_compute_shader, source->path, "main", options);
    tool_result result = {.error = "shaderc is out of memory"};
    if (compiled) {
        const bool good =
            shaderc_result_get_compilation_status(compiled) == shaderc_compilation_status_success;
        result.error = good ? NULL : arena_string(memory, shaderc_result_get_error_message(compiled));
        result.length = shaderc_result_get_length(compiled);
        if (good) result.bytes = arena_copy(memory, shaderc_result_get_bytes(compiled), result.length);
    }
    shaderc_result_release(compiled);
    shaderc_compiler_release(compiler);
    shaderc_compile_options_release(options);
    return result;
}

/* SPIR-V for matrix variants. Where the linked shaderc is too old for GL_KHR_cooperative_matrix, a glslc
 * program does the work. */
#include "emitters/tools.h"
#include "support/files.h"

#include <stdlib.h>

#define TARGET_FLAG "--target-env=vulkan1.1"

static tool_result run_words(arena *memory, const char *const *words, size_t count) {
    string_list command = {0};
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(memory, command, words[i]);
    return tool_run(memory, command);
}

tool_result tool_matrix_spirv(arena *memory, const matrix_compiler *compiler, const bundle_file *source) {
    if (!compiler->program) return tool_spirv(memory, source);
    const char *const key[] = {compiler->identity, TARGET_FLAG " -O", source->bytes, NULL};
    tool_result result = tool_recall(memory, "spirv", key);
    if (result.bytes) return result;
    const char *input = path_join(memory, compiler->directory, source->name);
    const char *output = arena_printf(memory, "%s.spv", input);
    if (!file_write(input, source->bytes, source->length)) return tool_file_error(memory, input);
    const char *const words[] = {compiler->program, TARGET_FLAG, "-O", input, "-o", output};
    result = run_words(memory, words, COUNT_OF(words));
    if (result.error) return result;
    result.bytes = file_read(memory, output, &result.length);
    return result.bytes ? tool_remember("spirv", key, result) : tool_file_error(memory, output);
}

/* Returns an error, or null. */
static const char *try_program(arena *memory, matrix_compiler *compiler, const char *name,
                               const bundle_file *probe) {
    const char *const words[] = {name, "--version"};
    const tool_result version = run_words(memory, words, COUNT_OF(words));
    compiler->program = name;
    compiler->identity = version.bytes;
    const char *error = version.error ? version.error : tool_matrix_spirv(memory, compiler, probe).error;
    compiler->found = !error;
    return error;
}

const char *matrix_compiler_find(arena *memory, matrix_compiler *compiler, const bundle_file *probe) {
    const char *chosen = getenv("EKGEN_GLSLC");
    if (!chosen) {
        compiler->found = !tool_spirv(memory, probe).error;
        if (!compiler->found) try_program(memory, compiler, "glslc", probe);
        return NULL;
    }
    const char *error = *chosen ? try_program(memory, compiler, chosen, probe) : NULL;
    return error
               ? arena_printf(
                     memory,
                     "EKGEN_GLSLC must name a glslc with GL_KHR_cooperative_matrix, and '%s' is not one:\n%s",
                     chosen, error)
               : NULL;
}

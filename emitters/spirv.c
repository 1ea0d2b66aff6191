/* GLSL to SPIR-V, in process. shaderc's performance level is SPIRV-Tools' optimiser, which leaves spec
 * constants and the controls of the remaining loops for the driver. */
#include "emitters/tools.h"

#include <shaderc/shaderc.h>
#include <spirv-tools/libspirv.h>

const char *tool_validate_spirv(arena *memory, const tool_result *module, bool newest) {
    spv_context context = spvContextCreate(newest ? SPV_ENV_VULKAN_1_3 : SPV_ENV_VULKAN_1_1);
    spv_diagnostic diagnostic = NULL;
    const char *error = NULL;
    const uint32_t *words = (const void *)module->bytes;
    if (spvValidateBinary(context, words, module->length / sizeof *words, &diagnostic) != SPV_SUCCESS)
        error = arena_printf(memory, "its SPIR-V is not valid: %s", diagnostic ? diagnostic->error : "");
    spvDiagnosticDestroy(diagnostic);
    spvContextDestroy(context);
    return error;
}

static tool_result compile(arena *memory, const bundle_file *source) {
    shaderc_compiler_t compiler = shaderc_compiler_initialize();
    shaderc_compile_options_t options = shaderc_compile_options_initialize();
    shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan,
                                           shaderc_env_version_vulkan_1_1);
    shaderc_compile_options_set_optimization_level(options, shaderc_optimization_level_performance);
    shaderc_compilation_result_t compiled = shaderc_compile_into_spv(
        compiler, source->bytes, source->length, shaderc_compute_shader, source->name, "main", options);

    tool_result result = {0};
    if (!compiled) {
        result.error = "shaderc is out of memory";
    } else if (shaderc_result_get_compilation_status(compiled) != shaderc_compilation_status_success) {
        result.error = arena_string(memory, shaderc_result_get_error_message(compiled));
    } else {
        result.length = shaderc_result_get_length(compiled);
        result.bytes = arena_copy(memory, shaderc_result_get_bytes(compiled), result.length);
        result.error = tool_validate_spirv(memory, &result, false);
    }
    shaderc_result_release(compiled);
    shaderc_compile_options_release(options);
    shaderc_compiler_release(compiler);
    return result;
}

tool_result tool_spirv(arena *memory, const bundle_file *source) {
    const char *const key[] = {SHADERC_VERSION, spvSoftwareVersionDetailsString(), "vulkan1.1 -O",
                               source->bytes, NULL};
    const tool_result cached = tool_recall(memory, "spirv", key);
    return cached.bytes ? cached : tool_remember("spirv", key, compile(memory, source));
}

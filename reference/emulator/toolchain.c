/* The emulator's commands to Clang. By default kernels are not optimised: most run for less time than that
 * would take.
 */
#include "reference/emulator/toolchain.h"

#include "reference/emulator/rewrite.h"
#include "runtime/cache.h"
#include "runtime/error.h"
#include "support/files.h"
#include "support/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* carried_files: the name and text of everything in include/ and runner/. */
#include "carried_files.inc"
#include "support/system.h"

/* Clang takes longer to start than to compile a small kernel, and would start twice to link as well. */
#if defined(__APPLE__)
#define LINK_COMMAND "cc -shared -undefined dynamic_lookup"
#else
#define LINK_COMMAND "ld -shared --eh-frame-hdr"
#endif

/* Only its link needs the sanitizer. Kernels find the C library's mathematics in it. */
#define RUNNER_FLAGS                                                                                         \
    "-x c -std=gnu11 -O2 -ffp-contract=off -fsanitize=address -mllvm -asan-instrument-reads=0 "              \
    "-mllvm -asan-instrument-writes=0 -mllvm -asan-stack=0 -mllvm -asan-globals=0 -rdynamic"
#define KERNEL_FLAGS                                                                                         \
    "-x c++ -std=c++14 -w -gline-tables-only -fPIC -fno-exceptions -fno-strict-aliasing "                    \
    "-flax-vector-conversions=none -fsanitize=address,alignment -fsanitize-trap=alignment "                  \
    "-fsanitize-address-use-after-return=never -fno-sanitize-address-use-after-scope -c"
#define CHECK_FLAGS                                                                                          \
    "-x clcpp -cl-std=clc++2021 -target spir64 -cl-no-stdinc -w -fsyntax-only -Xclang "                      \
    "-cl-ext=-__opencl_c_generic_address_space,-__opencl_c_program_scope_global_variables,"                  \
    "-__opencl_c_pipes,-__opencl_c_device_enqueue"

static const char *const language_flags[] = {
    [LANGUAGE_CUDA] = KERNEL_FLAGS " -include ek_cuda.h",
    [LANGUAGE_HIP] = KERNEL_FLAGS " -D__HIPCC_RTC__ -include ek_hip.h",
    [LANGUAGE_METAL] = KERNEL_FLAGS " -ffast-math -ffp-contract=on",
};

static ekrt_status file_failure(const char *path) {
    return EKRT_FAIL(EKRT_DEVICE_ERROR, "%s: %s", path, strerror(errno));
}

static string_list command_with(toolchain *tools, const char *flags) {
    string_list words = {0};
    for (uint32_t i = 0; i < tools->command.count; i++)
        LIST_PUSH(&tools->memory, words, tools->command.items[i]);
    process_add_words(&tools->memory, &words, flags);
    if (tools->directory)
        LIST_PUSH(&tools->memory, words, arena_printf(&tools->memory, "-I%s", tools->directory));
    return words;
}

static process_result run(toolchain *tools, string_list words) {
    LIST_PUSH(&tools->memory, words, NULL);
    return process_run(&tools->memory, words.items);
}

/* Null, or what the tool said. */
static const char *produce(toolchain *tools, string_list command, const char *input, const char *output) {
    const char *const ending[] = {input, "-o", output};
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        LIST_PUSH(&tools->memory, command, ending[i]);
    const process_result result = run(tools, command);
    return result.status != 0 ? result.err : NULL;
}

/* ---- The cache */

static bool recall(const char *const *key, const char *output) {
    ekrt_blob cached;
    const bool found = ekrt_cache_get("emulator", key, &cached) &&
                       file_write(output, cached.bytes, cached.size) && system_set_permissions(output, 0700);
    free(cached.bytes);
    return found;
}

static void remember(const char *const *key, const char *output) {
    ekrt_blob built;
    if (ekrt_read_file(output, &built)) ekrt_cache_put("emulator", key, built.bytes, built.size);
    free(built.bytes);
}

/* ---- The compiler and the runner */

static bool try_compiler(toolchain *tools, const char *command) {
    tools->command = (string_list){0};
    process_add_words(&tools->memory, &tools->command, command);
    if (!tools->command.count) return false;
    const process_result result = run(tools, command_with(tools, "--version"));
    if (result.status != 0 || !strstr(result.out, "clang")) return false;
    tools->version = arena_printf(&tools->memory, "%.*s", (int)strcspn(result.out, "\n"), result.out);
    text identity = {.memory = &tools->memory};
    text_printf(&identity, "%s\n%s", command, result.out);
    for (size_t i = 0; i < COUNT_OF(carried_files); i++)
        if (!path_ends_with(carried_files[i].name, ".c")) text_add(&identity, carried_files[i].text);
    tools->identity = identity.chars;
    return true;
}

static ekrt_status find_compiler(toolchain *tools) {
    const char *chosen = getenv("EKGEN_CLANG");
    if (chosen && !try_compiler(tools, chosen))
        return EKRT_FAIL(EKRT_UNAVAILABLE, "the emulator needs Clang, which EKGEN_CLANG='%s' does not run",
                         chosen);
    if (chosen || try_compiler(tools, "clang-19") || try_compiler(tools, "clang")) return EKRT_OK;
    return EKRT_FAIL(EKRT_UNAVAILABLE, "the emulator needs Clang 19: install it, or set EKGEN_CLANG");
}

static ekrt_status build_runner(toolchain *tools) {
    string_list command = command_with(tools, RUNNER_FLAGS), key = {0};
    LIST_PUSH(&tools->memory, key, tools->identity);
    LIST_PUSH(&tools->memory, key, RUNNER_FLAGS);
    for (size_t i = 0; i < COUNT_OF(carried_files); i++) {
        const char *path = path_join(&tools->memory, tools->directory, carried_files[i].name);
        const char *contents = carried_files[i].text;
        if (!file_write(path, contents, strlen(contents))) return file_failure(path);
        if (!path_ends_with(path, ".c")) continue;
        LIST_PUSH(&tools->memory, command, path);
        LIST_PUSH(&tools->memory, key, contents);
    }
    LIST_PUSH(&tools->memory, key, NULL);
    tools->runner = path_join(&tools->memory, tools->directory, "runner");
    if (recall(key.items, tools->runner)) return EKRT_OK;
    const char *error = produce(tools, command, "-lm", tools->runner);
    if (error)
        return EKRT_FAIL(EKRT_UNAVAILABLE,
                         "the emulator cannot be built; it needs Clang's AddressSanitizer:\n%s", error);
    remember(key.items, tools->runner);
    return EKRT_OK;
}

ekrt_status toolchain_open(toolchain *tools) {
    EKRT_TRY(find_compiler(tools));
    tools->directory = directory_temporary(&tools->memory);
    return tools->directory ? build_runner(tools) : file_failure("a temporary directory");
}

void toolchain_close(toolchain *tools) {
    if (tools->directory) directory_remove(tools->directory);
    arena_release(&tools->memory);
}

/* ---- Kernels */

static void add_entry_point(text *out, kernel_language language, const manifest_kernel *kernel) {
    if (language == LANGUAGE_METAL) {
        text_printf(out, "extern \"C\" void ek_entry() { %s(); }\n", kernel->entry);
        return;
    }
    text_printf(out, "extern \"C\" void ek_entry() { ek_kernel::%s(", kernel->entry);
    for (uint32_t i = 0; i < kernel->binding_count; i++)
        text_printf(out, "%sek_binding(%u)", i ? ", " : "", i);
    for (uint32_t i = 0; i < kernel->push_count; i++)
        text_printf(out, "%s%s(ek_scalar(%u))", i || kernel->binding_count ? ", " : "",
                    kernel->push[i].type == MANIFEST_F32 ? "__uint_as_float" : "", i);
    text_add(out, "); }\n");
}

/* Spec constants are read when a kernel is loaded, as Metal's are, so that one build serves all their values.
 * Only an immediate operand of PTX needs them sooner. */
static void define_cuda_specs(text *out, const ekrt_program_key *key, const char *source) {
    const bool at_load = !strstr(source, "\"n\"(");
    if (at_load) text_add(out, "#define constexpr const\n");
    for (uint32_t i = 0; i < key->kernel->spec_count; i++)
        text_printf(out, "#define EK_SPEC_%s %s(%u)\n", key->kernel->specs[i].name, at_load ? "ek_spec" : "",
                    at_load ? i : key->specs[i]);
}

/* The kernel's text as C++, with its own name and lines in messages. */
static const char *host_source(arena *memory, kernel_language language, const ekrt_program_key *key,
                               const char *source) {
    const manifest_kernel *kernel = key->kernel;
    text out = {.memory = memory};
    if (language != LANGUAGE_METAL) {
        text_add(&out, "#define __CUDACC_RTC__\n"); /* as in NVRTC, there is no host code */
        define_cuda_specs(&out, key, source);
    }
    text_printf(&out, "#line 1 \"%s\"\n", path_name(kernel->source));
    rewrite_for_host(&out, source);
    text_add(&out, "\n#line 1 \"entry point\"\n");
    add_entry_point(&out, language, kernel);
    return out.chars;
}

static ekrt_status check_address_spaces(toolchain *tools, const char *name, const char *source,
                                        const char *path) {
    const uint32_t line = find_missing_address_space(source);
    if (line) return EKRT_FAIL(EKRT_BAD_BUNDLE, "%s:%u: a pointer has no address space", name, line);
    string_list command = command_with(tools, CHECK_FLAGS);
    LIST_PUSH(&tools->memory, command, path);
    const process_result result = run(tools, command);
    if (result.status == 0) return EKRT_OK;
    return EKRT_FAIL(EKRT_BAD_BUNDLE, "%s fails the check of its syntax and address spaces:\n%s", name,
                     result.err);
}

static ekrt_status build_kernel(toolchain *tools, kernel_language language, const manifest_kernel *kernel,
                                const char *source, built_kernel built) {
    const char *name = path_name(kernel->source),
               *path = path_join(&tools->memory, tools->directory, "kernel");
    const char *chosen = getenv("EKGEN_EMULATOR_FLAGS");
    const char *flags = arena_printf(&tools->memory, "%s -DEK_MATRICES=%d %s", language_flags[language],
                                     kernel->matrices || kernel->shared_products, chosen ? chosen : "");
    const char *const key[] = {tools->identity, CHECK_FLAGS, flags, LINK_COMMAND, built.source, NULL};
    if (recall(key, built.library)) return EKRT_OK;
    if (!file_write(path, built.source, strlen(built.source))) return file_failure(path);
    if (language == LANGUAGE_METAL) EKRT_TRY(check_address_spaces(tools, name, source, path));
    const char *object = path_join(&tools->memory, tools->directory, "kernel.o");
    string_list link = {0};
    process_add_words(&tools->memory, &link, LINK_COMMAND);
    const char *error = produce(tools, command_with(tools, flags), path, object);
    if (!error) error = produce(tools, link, object, built.library);
    if (error) return EKRT_FAIL(EKRT_BAD_BUNDLE, "the emulator cannot compile %s:\n%s", name, error);
    remember(key, built.library);
    return EKRT_OK;
}

static ekrt_status find_or_build(toolchain *tools, kernel_language language, const manifest_kernel *kernel,
                                 const char *source, const char *rewritten, const char **library) {
    uint32_t index = 0;
    while (index < tools->kernels.count && strcmp(tools->kernels.items[index].source, rewritten) != 0)
        index++;
    if (index == tools->kernels.count) {
        const built_kernel built = {arena_string(&tools->memory, rewritten),
                                    arena_printf(&tools->memory, "%s/%u.so", tools->directory, index)};
        EKRT_TRY(build_kernel(tools, language, kernel, source, built));
        LIST_PUSH(&tools->memory, tools->kernels, built);
    }
    *library = tools->kernels.items[index].library;
    return EKRT_OK;
}

ekrt_status toolchain_build(toolchain *tools, kernel_language language, const ekrt_program_key *key,
                            const char **library) {
    const manifest_kernel *kernel = key->kernel;
    ekrt_blob source;
    EKRT_TRY(ekrt_read_bundle_file(kernel->source, &source));
    arena memory = {0};
    const ekrt_status status = find_or_build(tools, language, kernel, source.bytes,
                                             host_source(&memory, language, key, source.bytes), library);
    arena_release(&memory);
    free(source.bytes);
    return status;
}

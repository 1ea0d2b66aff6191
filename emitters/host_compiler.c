/* What the host's C compiler builds: the C target's kernels, and DSL files as ordinary C. */
#include "dsl/ek/format.h"
#include "emitters/tools.h"
#include "runtime/system.h"
#include "support/files.h"
#include "support/process.h"
#include "support/watch.h"

#include <stdlib.h>
#include <string.h>

#define COMMON_FLAGS "-O2 -fPIC -ffp-contract=off"
#define KERNEL_FLAGS "-std=c11 -fno-math-errno " COMMON_FLAGS " -c"
/* Kernels spread their prefetches among their arithmetic. These passes of GCC would gather them in one place.
 */
#define GCC_FLAGS "-fno-tree-ter -fno-schedule-insns2"
/* As in a kernel, signed arithmetic wraps and memory has no type. */
#define NATIVE_FLAGS "-std=gnu11 -w -fwrapv -fno-strict-aliasing " COMMON_FLAGS
#ifdef __APPLE__
/* A DSL file's kernels call primitives that the host lacks, and never runs. */
#define LINK_FLAGS "-shared -undefined dynamic_lookup"
#else
/* The library's references to its own symbols must not reach those of another bundle. */
#define LINK_FLAGS "-shared -Wl,-Bsymbolic"
#endif
/* MinGW lays bit-fields out as MSVC does, and its GCC does not align the stack for AVX. */
#define WINDOWS_FLAGS "-mno-ms-bitfields -static-libgcc -D_UCRT"
/* Its own fmaf is not fused, and its roundf is wrong just below a half. So a library takes everything from
 * Windows' C runtime, without the start-up code that belongs to another. */
#define WINDOWS_LIBRARIES "-nostartfiles -Wl,-e,0 -lucrt"
#define WINDOWS_GCC_FLAGS "-Wa,-muse-unaligned-vector-move"
#ifdef _WIN32
#define HOST_IS_WINDOWS true
#else
#define HOST_IS_WINDOWS false
#endif
#if defined(__x86_64__) || defined(__aarch64__)
#define HOST_HAS_SIMD_VARIANT true
#else
#define HOST_HAS_SIMD_VARIANT false
#endif

static string_list command_with(arena *memory, const host_compiler *compiler, const char *flags) {
    string_list words = {0};
    for (uint32_t i = 0; i < compiler->command.count; i++)
        LIST_PUSH(memory, words, compiler->command.items[i]);
    process_add_words(memory, &words, flags);
    return words;
}

static bool names_host_processor(const char *triple) {
#if defined(__x86_64__)
    return strstr(triple, "x86_64") != NULL;
#elif defined(__aarch64__)
    return strstr(triple, "aarch64") || strstr(triple, "arm64");
#else
    return !strstr(triple, "x86_64") && !strstr(triple, "aarch64");
#endif
}

/* `chosen` may be null. */
static const char *take_compiler(arena *memory, host_compiler *compiler, const char *chosen) {
    process_add_words(memory, &compiler->command, chosen ? chosen : "");
    if (!compiler->command.count) process_add_words(memory, &compiler->command, chosen = "cc");
    const tool_result version = tool_run(memory, command_with(memory, compiler, "--version"));
    const tool_result machine = tool_run(memory, command_with(memory, compiler, "-dumpmachine"));
    if (version.error)
        return arena_printf(memory, "this needs a C compiler: install one, such as gcc, or set CC\n%s",
                            version.error);
    const char *triple = machine.error ? "" : machine.bytes;
    const bool for_windows = strstr(triple, "mingw") || strstr(triple, "windows");
    compiler->libraries = for_windows ? WINDOWS_LIBRARIES : "-lm";
    if (for_windows) process_add_words(memory, &compiler->command, WINDOWS_FLAGS);
    const bool is_gcc = strstr(version.bytes, "Free Software Foundation") != NULL;
    compiler->kernel_flags = is_gcc && strstr(triple, "x86_64") ? KERNEL_FLAGS " " GCC_FLAGS : KERNEL_FLAGS;
    compiler->crosses = *triple && (for_windows != HOST_IS_WINDOWS || !names_host_processor(triple));
    if (is_gcc && for_windows) process_add_words(memory, &compiler->command, WINDOWS_GCC_FLAGS);
    compiler->identity = arena_printf(memory, "%s\n%s%s", chosen, version.bytes, triple);
    return NULL;
}

const char *host_compiler_find(arena *memory, host_compiler *compiler) {
    return take_compiler(memory, compiler, getenv("CC"));
}

static const char *place_of(arena *memory, const host_compiler *compiler, const char *name,
                            const char *ending) {
    return arena_printf(memory, "%s/%s%s", compiler->directory, path_name(name), ending);
}

/* Leaves the file at `output`, from the cache or else by running the command. */
static tool_result produce(arena *memory, const char *const *key, string_list command, const char *output) {
    tool_result result = tool_recall(memory, "cc", key);
    if (result.bytes)
        return file_write(output, result.bytes, result.length) ? result : tool_file_error(memory, output);
    LIST_PUSH(memory, command, "-o");
    LIST_PUSH(memory, command, output);
    result = tool_run(memory, command);
    if (result.error) return result;
    result.bytes = file_read(memory, output, &result.length);
    return result.bytes ? tool_remember("cc", key, result) : tool_file_error(memory, output);
}

/* Parsing <immintrin.h> takes as long as compiling a kernel, so it is precompiled once a second file needs
 * it. The compiler finds the result beside the header, or else reads the header. */
static void share_intrinsics(arena *memory, host_compiler *compiler, string_list *command) {
    static const char source[] = "#ifdef __x86_64__\n#include <immintrin.h>\n#endif\n";
    const char *header = place_of(memory, compiler, "intrinsics", ".h");
    ekrt_lock_take(&compiler->lock);
    const uint32_t earlier = compiler->intrinsics_users++;
    if (earlier == 1 && file_write(header, source, sizeof source - 1)) {
        string_list precompile = command_with(memory, compiler, compiler->kernel_flags);
        process_add_words(memory, &precompile, "-x c-header");
        LIST_PUSH(memory, precompile, header);
        LIST_PUSH(memory, precompile, "-o");
        LIST_PUSH(memory, precompile, place_of(memory, compiler, "intrinsics", ".h.gch"));
        tool_run(memory, precompile);
    }
    ekrt_lock_give(&compiler->lock);
    if (!earlier) return;
    LIST_PUSH(memory, *command, "-include");
    LIST_PUSH(memory, *command, header);
}

tool_result host_compile_kernel(arena *memory, host_compiler *compiler, const bundle_file *source) {
    const char *path = place_of(memory, compiler, source->name, "");
    if (!file_write(path, source->bytes, source->length)) return tool_file_error(memory, path);
    string_list command = command_with(memory, compiler, compiler->kernel_flags);
    const char *const key[] = {compiler->identity, compiler->kernel_flags, source->bytes, NULL};
    if (strstr(source->bytes, "<immintrin.h>") && !tool_recall(memory, "cc", key).bytes)
        share_intrinsics(memory, compiler, &command);
    /* Where there is a SIMD variant, only old processors run the portable one, so it is optimised less. */
    if (HOST_HAS_SIMD_VARIANT && strstr(source->bytes, "EK_PORTABLE")) LIST_PUSH(memory, command, "-O1");
    LIST_PUSH(memory, command, path);
    return produce(memory, key, command, place_of(memory, compiler, source->name, ".o"));
}

tool_result host_link_kernels(arena *memory, const host_compiler *compiler, const bundle *b) {
    string_list command = command_with(memory, compiler, LINK_FLAGS), key = {0};
    LIST_PUSH(memory, key, compiler->identity);
    LIST_PUSH(memory, key, compiler->kernel_flags);
    LIST_PUSH(memory, key, LINK_FLAGS);
    for (uint32_t i = 0; i < b->kernels.count; i++) {
        LIST_PUSH(memory, command, place_of(memory, compiler, b->kernels.items[i].source.name, ".o"));
        LIST_PUSH(memory, key, b->kernels.items[i].source.bytes);
    }
    process_add_words(memory, &command, compiler->libraries);
    LIST_PUSH(memory, key, NULL);
    return produce(memory, key.items, command, place_of(memory, compiler, b->kernels.items[0].binary, ""));
}

static string_list native_command(arena *memory, const host_compiler *compiler, const char *flags,
                                  const char *library, const char *path) {
    string_list command = command_with(memory, compiler, flags);
    LIST_PUSH(memory, command, arena_printf(memory, "-I%s", library));
    LIST_PUSH(memory, command, arena_printf(memory, "-I%s/../integrations", library));
    process_add_words(memory, &command, "-x c");
    LIST_PUSH(memory, command, arena_printf(memory, "%s%s", ekrt_path_root(path) ? "" : "./", path));
    return command;
}

static tool_result compile_native(arena *memory, const host_compiler *compiler, const char *library,
                                  const bundle_native *native, bool hosted) {
    string_list preprocess = native_command(memory, compiler, NATIVE_FLAGS " -E -P", library, native->path),
                command =
                    native_command(memory, compiler, NATIVE_FLAGS " " LINK_FLAGS, library, native->path);
    const char *const as_ekgen[] = {"-Ulinux", "-Uunix", "-fno-builtin", "-DEK_WITHOUT_PRELUDE",
                                    arena_printf(memory, "-I%s/include", library)};
    for (size_t i = 0; !hosted && i < COUNT_OF(as_ekgen); i++) {
        LIST_PUSH(memory, preprocess, as_ekgen[i]);
        LIST_PUSH(memory, command, as_ekgen[i]);
    }
    /* Only the host's preprocessor knows all that the file includes on the host. */
    const tool_result source = tool_run(memory, preprocess);
    if (source.error) return source;
    process_add_words(memory, &command, compiler->libraries);
    const char *const key[] = {compiler->identity, NATIVE_FLAGS " " LINK_FLAGS, source.bytes, NULL};
    return produce(memory, key, command, place_of(memory, compiler, native->binary, ""));
}

/* The host's headers take names that a DSL file is free to use, such as gamma, index and y0. Ours do not. */
tool_result host_compile_native(arena *memory, const host_compiler *compiler, const char *library,
                                const bundle_native *native) {
    const tool_result usual = compile_native(memory, compiler, library, native, true);
    if (!usual.error) return usual;
    const tool_result second = compile_native(memory, compiler, library, native, false);
    return second.error ? usual : second;
}

/* What a cross compiler has built cannot run here, so then this machine's own builds the file once more. */
static const char *build_for_host(arena *memory, const host_compiler *cross, const char *dsl,
                                  const bundle_native *native) {
    host_compiler own = {.directory = cross->directory};
    const char *error = take_compiler(memory, &own, NULL);
    return error ? error : host_compile_native(memory, &own, dsl, native).error;
}

tool_result host_default_params(arena *memory, const host_compiler *compiler, const char *dsl,
                                const bundle_native *native) {
    const char *error = compiler->crosses ? build_for_host(memory, compiler, dsl, native) : NULL;
    if (error) return (tool_result){.error = error};
    void *library = ekrt_library_load(place_of(memory, compiler, native->binary, ""), EKRT_LAZILY);
    if (!library) return (tool_result){.error = arena_string(memory, ekrt_library_error())};
    const ek_format *format =
        ekrt_library_symbol(library, arena_printf(memory, "ek_format_%s", native->format->name));
    tool_result result = {.error = "the host compiler does not see the same format as ekgen"};
    if (format && format->defaults && format->params_bytes == native->format->params_bytes) {
        void *params = arena_alloc(memory, format->params_bytes);
        watch_begin("the defaults function of", native->format->name,
                    "look for a loop that never ends, or an index outside the parameters");
        format->defaults(params);
        watch_end();
        result = (tool_result){.bytes = params, .length = format->params_bytes};
    }
    ekrt_library_close(library);
    return result;
}

/* The compilers that turn text into binaries. Each goes through the disk cache, and any thread may call. */
#ifndef EMITTERS_TOOLS_H
#define EMITTERS_TOOLS_H

#include "emitters/bundle.h"
#include "runtime/system.h"

/* Either bytes or an error, in the arena that the tool was given. */
typedef struct {
    const char *bytes;
    size_t length;
    const char *error;
} tool_result;

/* Runs a command. The result's bytes are what it printed. */
tool_result tool_run(arena *memory, string_list words);
/* The error in errno. */
tool_result tool_file_error(arena *memory, const char *path);

/* Keys are as runtime/cache.h describes them. A miss has no bytes. */
tool_result tool_recall(arena *memory, const char *kind, const char *const *key);
/* Returns `result`, and stores it unless it is an error. */
tool_result tool_remember(const char *kind, const char *const *key, tool_result result);

/* GLSL to SPIR-V for Vulkan 1.1, optimised and validated. */
tool_result tool_spirv(arena *memory, const bundle_file *source);
/* Validates a module for Vulkan 1.1, or with `newest` for 1.3. Returns an error, or null. */
const char *tool_validate_spirv(arena *memory, const tool_result *module, bool newest);

/* What compiles a matrix variant, which takes a newer shaderc than some systems have. */
typedef struct {
    bool found;
    const char *program;              /* a glslc; null for the linked shaderc */
    const char *identity, *directory; /* for cache keys, and for its files */
} matrix_compiler;

/* Takes the first that compiles `probe`: $EKGEN_GLSLC if that is set, else the linked shaderc or the glslc on
 * the PATH. Finding none is an error only where the variable names one. Returns it, or null. */
const char *matrix_compiler_find(arena *memory, matrix_compiler *compiler, const bundle_file *probe);
tool_result tool_matrix_spirv(arena *memory, const matrix_compiler *compiler, const bundle_file *source);

/* CUDA to PTX, with the default spec constants. */
tool_result tool_ptx(arena *memory, const bundle_kernel *kernel);

/* ---- The host's C compiler: $CC, or cc. Its results are also left in `directory`, under the name given. */

typedef struct {
    string_list command;
    const char *libraries; /* the end of a command that links */
    const char *kernel_flags;
    bool crosses;         /* it builds for another system or processor */
    const char *identity; /* for cache keys */
    const char *directory;
    ekrt_lock lock;            /* guards the next */
    uint32_t intrinsics_users; /* the files so far that have included <immintrin.h> */
} host_compiler;

/* Returns an error, or null. */
const char *host_compiler_find(arena *memory, host_compiler *compiler);
/* A kernel of the C target to an object file. */
tool_result host_compile_kernel(arena *memory, host_compiler *compiler, const bundle_file *source);
/* All of a bundle's kernels, once compiled, to a shared library. */
tool_result host_link_kernels(arena *memory, const host_compiler *compiler, const bundle *b);
/* A DSL file to a shared library. `library` holds ek.h. */
tool_result host_compile_native(arena *memory, const host_compiler *compiler, const char *library,
                                const bundle_native *native);
/* Runs the `defaults` function of a format, once compiled. */
tool_result host_default_params(arena *memory, const host_compiler *compiler, const char *dsl,
                                const bundle_native *native);

#endif

/* Builds the runner and the kernels with Clang, through the disk cache. Failures are explained by ekrt_error.
 */
#ifndef REFERENCE_EMULATOR_TOOLCHAIN_H
#define REFERENCE_EMULATOR_TOOLCHAIN_H

#include "runtime/backend.h"
#include "support/text.h"

typedef enum { LANGUAGE_CUDA, LANGUAGE_HIP, LANGUAGE_METAL } kernel_language;

typedef struct {
    const char *source, *library;
} built_kernel;

/* Start zeroed. */
typedef struct {
    arena memory;
    string_list command;
    const char *version;   /* the first line of the compiler's */
    const char *identity;  /* all that a build depends on, but for its own source and flags */
    const char *directory; /* temporary: the emulator's sources, and what was built */
    const char *runner;
    LIST(built_kernel) kernels;
} toolchain;

/* Close it whatever this returns. */
ekrt_status toolchain_open(toolchain *tools);
void toolchain_close(toolchain *tools);

/* Checks a kernel's source and builds it into a library for the runner. */
ekrt_status toolchain_build(toolchain *tools, kernel_language language, const ekrt_program_key *key,
                            const char **library);

#endif

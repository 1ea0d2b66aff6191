/* Formats as the host compiler builds them, with no bundle around them. */
#ifndef CLI_COMPILER_NATIVE_H
#define CLI_COMPILER_NATIVE_H

#include "cli/compiler/compiler.h"
#include "emitters/tools.h"
#include "reference/format.h"

/* Finds the compiler, and gives it a directory that lasts until the command returns. False after reporting.
 */
bool native_begin(cli *self, host_compiler *compiler);
/* Builds the format's file, and gives the path of the library; or null, and the compiler's words in `error`.
 */
const char *native_build(cli *self, const host_compiler *compiler, const format_info *format,
                         const char **error);
/* Builds it, and loads it onto the shelf. */
native_format *native_load(cli *self, const host_compiler *compiler, const format_info *format,
                           format_shelf *shelf, const char **error);

#endif

/* Formats as the host compiler builds them, with no bundle around them. */
#ifndef TOOLS_NATIVE_H
#define TOOLS_NATIVE_H

#include "compiler/build.h"
#include "emitters/tools.h"
#include "reference/format.h"

/* Finds the compiler, and gives it a directory that lasts until the command returns. False after reporting.
 */
bool native_begin(workspace *work, host_compiler *compiler);
/* Builds the format's file, and gives the path of the library; or null, and the compiler's words in `error`.
 */
const char *native_build(workspace *work, const host_compiler *compiler, const format_info *format,
                         const char **error);
/* Builds it, and loads it onto the shelf. */
native_format *native_load(workspace *work, const host_compiler *compiler, const format_info *format,
                           format_shelf *shelf, const char **error);

#endif

/* The front end: the only code that knows libclang. */
#ifndef CODEGEN_FRONT_H
#define CODEGEN_FRONT_H

#include "codegen/ast.h"

/* Parses a DSL file. `library` is the directory that holds ek.h. Returns null after reporting errors.
 * A file that clang cannot get through ends the command, as support/watch.h says. */
const ast_unit *front_parse(arena *memory, diagnostics *diag, const char *library, const char *path);

#endif

/* Messages about the user's source, and the way out of a compilation that cannot go on.
 * A user's mistake is a diagnostic; ours is an assertion. */
#ifndef CODEGEN_DIAGNOSTIC_H
#define CODEGEN_DIAGNOSTIC_H

#include "support/terminal.h"

#include <setjmp.h>
#include <stdbool.h>

typedef struct {
    const char *path; /* as messages show it */
    const char *chars;
    size_t length;
    bool library; /* one of ours: a message points at the user's code that called it, where there is some */
} source_file;

/* Lines and columns start at 1. A null file means no place. */
typedef struct {
    const source_file *file;
    uint32_t line, column;
} source_location;

typedef struct {
    text messages; /* rendered, for the caller to print */
    bool colour;
    uint32_t errors;
    jmp_buf *escape;
} diagnostics;

/* Adds "file:line:column: error: message", then the source line and a caret. */
void diag_report(diagnostics *diag, diag_severity severity, source_location at, const char *format, ...)
    PRINTF_LIKE(4, 5);
void diag_vreport(diagnostics *diag, diag_severity severity, source_location at, const char *format,
                  va_list arguments) PRINTF_LIKE(4, 0);
/* Leaves for the innermost diag_try. Code in between may hold arena memory only. */
_Noreturn void diag_abort(diagnostics *diag);
/* Reports an error and what to do about it (unless `help` is null), and aborts. */
_Noreturn void diag_fail(diagnostics *diag, source_location at, const char *help, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Runs `body`; false if it aborted or reported an error. */
bool diag_try(diagnostics *diag, void (*body)(void *context), void *context);

#endif

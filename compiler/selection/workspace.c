/* A command's messages. */
#include "compiler/selection/workspace.h"

#include "support/terminal.h"

#include <stdio.h>

static const char *report(const workspace *work, diag_severity kind, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);

/* Returns the message. */
static const char *report(const workspace *work, diag_severity kind, const char *format, va_list arguments) {
    text message = {.memory = work->memory};
    text_vprintf(&message, format, arguments);
    fprintf(stderr, "%s%s%s%s\n", work->program ? work->program : "", work->program ? ": " : "",
            terminal_label(kind, terminal_has_colour()), text_string(&message));
    return text_string(&message);
}

int workspace_fail(workspace *work, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = report(work, DIAG_ERROR, format, arguments);
    if (!work->error) work->error = message;
    va_end(arguments);
    return work->status = STATUS_FAILED;
}

int workspace_misuse(workspace *work, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = report(work, DIAG_ERROR, format, arguments);
    if (!work->error) work->error = message;
    va_end(arguments);
    if (work->program)
        fprintf(stderr, "Try '%s%s%s --help'.\n", work->program, work->command ? " " : "",
                work->command ? work->command : "");
    return work->status = STATUS_USAGE;
}

void workspace_note(const workspace *work, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(work, DIAG_NOTE, format, arguments);
    va_end(arguments);
}

void workspace_finish(workspace *work) {
    if (work->compiler) work->compiler->finish(work);
}

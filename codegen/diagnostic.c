/* Renders messages about the user's source, and unwinds a compilation that cannot go on. */
#include "codegen/diagnostic.h"

#include <assert.h>
#include <string.h>

/* A long line, such as a table's, is shown only this many bytes either side of the caret. */
enum { CONTEXT_BYTES = 110 };

static const struct {
    const char *name, *colour;
} severities[] = {
    [DIAG_ERROR] = {"error", "\033[1;31m"},
    [DIAG_WARNING] = {"warning", "\033[1;35m"},
    [DIAG_NOTE] = {"note", "\033[1;36m"},
    [DIAG_HELP] = {"help", "\033[1;32m"},
};

static void set_colour(diagnostics *diag, const char *colour) {
    if (diag->colour) text_add(&diag->messages, colour);
}

static bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

static bool continues_character(char c) {
    return ((unsigned char)c & 0xc0) == 0x80;
}

/* Null if the file has no such line. A line ends with LF, CRLF or CR. */
static const char *find_line(const source_file *file, uint32_t line) {
    const char *next = file->chars, *end = next + file->length;
    for (; line > 1 && next < end; next++) {
        const bool is_pair = next[0] == '\r' && next + 1 < end && next[1] == '\n';
        if (ends_line(*next) && !is_pair) line--;
    }
    return line == 1 ? next : NULL;
}

static void show_source(diagnostics *diag, source_location at) {
    const char *start = at.file->chars ? find_line(at.file, at.line) : NULL;
    if (!start) return;
    const char *end = start;
    while (end < at.file->chars + at.file->length && !ends_line(*end))
        end++;
    const char *caret = at.column && at.column <= end - start ? start + at.column - 1 : end;
    if (caret - start >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0) start += 3;
    if (caret - start > CONTEXT_BYTES) start = caret - CONTEXT_BYTES;
    while (start < caret && continues_character(*start))
        start++;
    if (end - caret > CONTEXT_BYTES) {
        end = caret + CONTEXT_BYTES;
        while (end > caret && continues_character(*end))
            end--;
    }

    text *out = &diag->messages;
    text_printf(out, "%5u | ", at.line);
    for (const char *c = start; c < end; c++)
        text_append(out, (unsigned char)*c < ' ' && *c != '\t' ? "?" : c, 1);
    text_add(out, "\n      | ");
    for (const char *c = start; c < caret; c++) {
        if (!continues_character(*c)) text_add(out, *c == '\t' ? "\t" : " ");
    }
    set_colour(diag, severities[DIAG_HELP].colour);
    text_add(out, "^");
    set_colour(diag, "\033[0m");
    text_add(out, "\n");
}

void diag_vreport(diagnostics *diag, diag_severity severity, source_location at, const char *format,
                  va_list arguments) {
    text *out = &diag->messages;
    if (severity == DIAG_ERROR) diag->errors++;
    set_colour(diag, "\033[1m");
    if (at.file && at.line)
        text_printf(out, "%s:%u:%u: ", at.file->path, at.line, at.column);
    else if (at.file)
        text_printf(out, "%s: ", at.file->path);
    set_colour(diag, severities[severity].colour);
    text_printf(out, "%s: ", severities[severity].name);
    set_colour(diag, "\033[0m");
    text_vprintf(out, format, arguments);
    text_add(out, "\n");
    if (at.file && at.line) show_source(diag, at);
}

void diag_report(diagnostics *diag, diag_severity severity, source_location at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diag_vreport(diag, severity, at, format, arguments);
    va_end(arguments);
}

_Noreturn void diag_abort(diagnostics *diag) {
    assert(diag->escape && "diag_abort outside diag_try");
    longjmp(*diag->escape, 1);
}

_Noreturn void diag_fail(diagnostics *diag, source_location at, const char *help, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diag_vreport(diag, DIAG_ERROR, at, format, arguments);
    va_end(arguments);
    if (help) diag_report(diag, DIAG_HELP, (source_location){0}, "%s", help);
    diag_abort(diag);
}

bool diag_try(diagnostics *diag, void (*body)(void *context), void *context) {
    jmp_buf escape;
    jmp_buf *const outer = diag->escape;
    const uint32_t errors = diag->errors;
    diag->escape = &escape;
    if (setjmp(escape)) {
        diag->escape = outer;
        return false;
    }
    body(context);
    diag->escape = outer;
    return diag->errors == errors;
}

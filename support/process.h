/* Running another program, without a shell. */
#ifndef SUPPORT_PROCESS_H
#define SUPPORT_PROCESS_H

#include "support/text.h"

enum { PROCESS_NOT_STARTED = 127, PROCESS_SIGNALLED = 128 };

typedef struct {
    int status; /* as a shell gives it: the exit status, or PROCESS_SIGNALLED plus the signal */
    const char *out, *err;
} process_result;

/* Runs `argv`, which is null-terminated and whose first entry is looked up in PATH, with no input. */
process_result process_run(arena *memory, const char *const *argv);

/* Appends the words of a command, which spaces separate and nothing quotes. */
void process_add_words(arena *memory, string_list *words, const char *line);

/* Appends a word as a POSIX shell would need it typed. */
void process_quote(text *out, const char *word);

#endif

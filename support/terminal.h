/* How messages look on stderr. */
#ifndef SUPPORT_TERMINAL_H
#define SUPPORT_TERMINAL_H

#include "support/text.h"

typedef enum { DIAG_ERROR, DIAG_WARNING, DIAG_NOTE, DIAG_HELP } diag_severity;

/* Whether stderr is a terminal that can show it, and NO_COLOR does not forbid it. */
bool terminal_has_colour(void);
/* Such as "error: ". */
const char *terminal_label(diag_severity kind, bool colour);
/* Appends a user's text, with a ? for each control character but the tab, which a terminal would obey. */
void terminal_add_plainly(text *out, const char *chars, size_t length);
/* The same, as a new string. */
const char *terminal_plain(arena *memory, const char *string);

#endif

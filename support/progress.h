/* Progress, on stderr: on a terminal one line that the next overwrites, and in a log a line every ten
 * seconds. */
#ifndef SUPPORT_PROGRESS_H
#define SUPPORT_PROGRESS_H

#include "support/arena.h"

void progress_show(const char *format, ...) PRINTF_LIKE(1, 2);
/* Before anything else is printed. */
void progress_clear(void);

/* From then on nothing is shown, for a program whose stderr nobody watches. */
void progress_silence(void);

#endif

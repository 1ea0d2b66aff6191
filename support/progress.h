/* Progress, as one line on stderr that the next overwrites. Only a terminal gets it. */
#ifndef SUPPORT_PROGRESS_H
#define SUPPORT_PROGRESS_H

#include "support/arena.h"

void progress_show(const char *format, ...) PRINTF_LIKE(1, 2);
/* Before anything else is printed. */
void progress_clear(void);

#endif

/* What a long command is busy with, on stderr. A terminal gets one line that is rewritten; a log gets a line
 * now and then, and none if the work is quick. */
#ifndef CLI_ACTIVITY_H
#define CLI_ACTIVITY_H

#include "support/arena.h"

void show_activity(const char *format, ...) PRINTF_LIKE(1, 2);
/* Call it before printing anything else. */
void clear_activity(void);

#endif

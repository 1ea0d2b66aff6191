/* The line of progress. There is one stderr, so its state is the process's. */
#include "support/progress.h"

#include "support/clock.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { SECONDS_BETWEEN_LINES = 10, LONGEST_LINE = 200 };

static bool on_screen, silent;
static double last_heard;

void progress_show(const char *format, ...) {
    if (silent) return;
    char line[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    struct winsize screen;
    if (isatty(STDERR_FILENO)) {
        /* A line that wraps cannot be rewritten. */
        const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &screen) == 0 && screen.ws_col;
        fprintf(stderr, "\r%.*s\033[K", (known ? screen.ws_col : 80) - 1, line);
        on_screen = true;
    } else if (last_heard == 0 || clock_seconds() - last_heard >= SECONDS_BETWEEN_LINES) {
        if (last_heard > 0) fprintf(stderr, "... %s\n", line);
        last_heard = clock_seconds();
    }
}

void progress_clear(void) {
    if (on_screen) fputs("\r\033[K", stderr);
    on_screen = false;
}

void progress_silence(void) {
    silent = true;
}

/* The line of progress. There is one stderr, so its state is the process's. */
#include "cli/activity.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { SECONDS_BETWEEN_LINES = 10, LONGEST_LINE = 200 };

static bool on_screen;
static time_t last_heard;

static time_t seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

void show_activity(const char *format, ...) {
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
    } else if (!last_heard || seconds() - last_heard >= SECONDS_BETWEEN_LINES) {
        if (last_heard) fprintf(stderr, "... %s\n", line);
        last_heard = seconds();
    }
}

void clear_activity(void) {
    if (on_screen) fputs("\r\033[K", stderr);
    on_screen = false;
}

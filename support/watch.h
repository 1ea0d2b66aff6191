/* Watches over code that a user's file controls and that cannot be asked to stop: clang's parser, and the
 * native builds of DSL files. If it crashes, exits, or passes a limit, the command says so, removes its
 * temporary directories and exits with 1. docs/limits.md has the limits.
 *
 * Only the main thread may call these. They make no system calls after the first. */
#ifndef SUPPORT_WATCH_H
#define SUPPORT_WATCH_H

/* A message would start "`what` `name`", as in "the decoder of" "q4_0". `help` says what to look for.
 * Beginning again, without an end, starts the count anew. */
void watch_begin(const char *what, const char *name, const char *help);
/* The same for a parser, whose honest work grows with its input, as its memory does. Each MiB that it takes
 * earns it more time, so a large table passes on a slow machine, and work that builds nothing is soon
 * stopped. */
void watch_begin_parsing(const char *name, const char *help);
void watch_end(void);

#endif

/* A c device whose launches run in another process (runner.c), which may be of another architecture. */
#ifndef TESTS_CPU_REMOTE_H
#define TESTS_CPU_REMOTE_H

#include "runtime/ekrt.h"

/* `runner` is a shell command, and `library` holds the kernels for it. The device claims every variant. */
ekrt_device *remote_open(const char *runner, const char *library);

#endif

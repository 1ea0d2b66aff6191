#include "tests/llama/trace.h"

#include "tests/support/testing.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *directory;
static int real_stderr;

void trace_start(void) {
    if (!directory) directory = test_directory();
    const int file = open(test_write(directory, "trace", ""), O_WRONLY);
    assert_true(file >= 0);
    real_stderr = dup(STDERR_FILENO);
    dup2(file, STDERR_FILENO);
    close(file);
    setenv("EKGEN_TRACE", "1", 1);
}

const char *trace_stop(void) {
    unsetenv("EKGEN_TRACE");
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    return test_read(directory, "trace");
}

int trace_count(const char *trace, const char *part) {
    int count = 0;
    for (const char *at = strstr(trace, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

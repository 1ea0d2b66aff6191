/* One launch, as a file: this header, and then each binding's bytes. The runner writes those back. */
#ifndef TESTS_CPU_JOB_H
#define TESTS_CPU_JOB_H

#include <stdint.h>

enum { JOB_BINDINGS = 32, JOB_WORDS = 128 };

typedef struct {
    uint64_t bytes[JOB_BINDINGS], starts[JOB_BINDINGS]; /* a kernel's pointer is `starts` into its bytes */
    uint32_t scalars[JOB_WORDS], specs[JOB_WORDS], grid[3];
    uint32_t binding_count;
    uint32_t guard_before; /* whether the bindings touch the pages before them, instead of those after */
} job;

#endif

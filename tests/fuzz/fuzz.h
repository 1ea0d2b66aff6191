/* What the fuzz targets share. Each defines LLVMFuzzerTestOneInput; libFuzzer or replay.c calls it. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "runtime/backend.h"
#include "tests/support/testing.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Writes the input to a file of that name, which is the same in every call, and gives its path. */
const char *fuzz_file(const char *name, const uint8_t *bytes, size_t size);

/* A device of the target that exists only on paper, which is enough for ekrt_query. */
ekrt_device fuzz_device(const ekrt_backend *backend);
/* Evaluates the plans of each instance, with ordinary arguments and with extreme ones. */
void fuzz_query(ekrt_device *device, const ekrt_bundle *bundle);

#endif

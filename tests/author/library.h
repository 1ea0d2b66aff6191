/* Loading the operators is most of a short command's time, and some commands never use them. */
#ifndef TESTS_AUTHOR_LIBRARY_H
#define TESTS_AUTHOR_LIBRARY_H

#include "tests/support/testing.h"

#include <stdlib.h>

/* Later commands get a copy of the library that has only the operators on rows. */
static inline void use_small_library(void) {
    const char *library = test_directory();
    test_expect(
        0, "cd %s && cp -R \"$ROOT\"/dsl/. . && find kernels -name '*.c' ! -name '?et_rows.c' -exec rm {} +",
        library);
    assert_int_equal(setenv("EKGEN_LIBRARY", library, 1), 0);
}

#endif

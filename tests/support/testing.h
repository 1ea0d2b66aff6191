/* What the test programs share: cmocka, running commands, scratch directories, and skipping. */
#ifndef TESTS_SUPPORT_TESTING_H
#define TESTS_SUPPORT_TESTING_H

#include "support/files.h"
#include "support/process.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The exit status that CTest shows as a skip. */
enum { TEST_SKIPPED = 77 };

/* Lasts as long as the test program. */
arena *test_memory(void);
/* A path within the source tree. */
const char *test_source(const char *relative);
/* The fixtures' directory, or null where it is absent. */
const char *test_fixtures(void);
/* A new, empty directory, which is removed when the program exits. */
const char *test_directory(void);

/* These two fail the test if they cannot do it. Writing creates the parents and returns the path. */
const char *test_write(const char *directory, const char *name, const char *contents);
const char *test_read(const char *directory, const char *name);

/* Runs a shell command with this build's ekgen and ekrun first in PATH. $ROOT is the source tree. */
process_result test_run(const char *format, ...) PRINTF_LIKE(1, 2);
/* The same, and fails the test, showing the output, unless the command exits with `status`. */
process_result test_expect(int status, const char *format, ...) PRINTF_LIKE(2, 3);

/* Reports that an optional tool is missing, and returns the status for main: a skip, or with EKGEN_CI=1 a
 * failure. */
int test_missing(const char *what);
/* The same from within a cmocka test, which it leaves. */
void test_skip_missing(const char *what);

#define assert_contains(string, part) test_check_contains(string, part, true, __FILE__, __LINE__)
#define assert_lacks(string, part) test_check_contains(string, part, false, __FILE__, __LINE__)
void test_check_contains(const char *string, const char *part, bool expected, const char *file, int line);

#endif

/* A user's directory, outside the source tree. */
#ifndef TESTS_INSTALL_PREFIX_H
#define TESTS_INSTALL_PREFIX_H

#include "tests/support/testing.h"

/* Runs a shell command there, and fails the test unless it exits with `status`. $BUILD is this build, $PREFIX
 * is where install_and_move leaves it, and $PREFIX/bin comes first in PATH. */
process_result as_user(int status, const char *command);
const char *user_write(const char *name, const char *contents);

/* A cmocka fixture. */
int install_and_move(void **state);

#endif

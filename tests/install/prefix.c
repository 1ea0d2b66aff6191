/* A user's directory, outside the source tree. */
#include "tests/install/prefix.h"

static const char *home(void) {
    static const char *path;
    if (!path) path = test_directory();
    return path;
}

process_result as_user(int status, const char *command) {
    return test_expect(status,
                       "cd '%s' || exit 99\n"
                       "unset EKGEN_LIBRARY MAKEFLAGS CMAKE_BUILD_TYPE CMAKE_GENERATOR CFLAGS\n"
                       "export BUILD='" BUILD_DIRECTORY "' PREFIX=\"$PWD/moved здесь\"\n"
                       "PATH=\"$PREFIX/bin:$PATH\"\n%s",
                       home(), command);
}

const char *user_write(const char *name, const char *contents) {
    return test_write(home(), name, contents);
}

int install_and_move(void **state) {
    (void)state;
    as_user(0, "cmake --install \"$BUILD\" --prefix \"$PWD/first place\" && mv 'first place' \"$PREFIX\"");
    return 0;
}

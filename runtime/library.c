/* Finds shared libraries and their functions. */
#include "runtime/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

void *ekrt_library_open(const char *directory, const char *const *names) {
    void *library = NULL;
    for (; !library && *names; names++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s%s", directory ? directory : "", directory ? "/" : "", *names) <
            PATH_MAX)
            library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    return library;
}

ekrt_function ekrt_library_function(void *library, const char *name, const char **missing) {
    const union {
        void *address;
        ekrt_function function;
    } symbol = {dlsym(library, name)};
    if (!symbol.address) *missing = name;
    return symbol.function;
}

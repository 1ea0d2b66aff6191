/* Finds shared libraries and their functions. */
#include "runtime/library.h"

#include "runtime/embedded.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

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

/* The loader knows a library by the spelling of its path, so the file's number is spelled into that, in steps
 * that lead nowhere. No other file can take the number while this one is loaded. */
static void *open_present_file(const char *path) {
    struct stat file;
    char spelling[PATH_MAX + 2 * CHAR_BIT * sizeof file.st_ino], *end = spelling;
    if (path[0] != '/' || stat(path, &file) != 0) file.st_ino = 0;
    for (; file.st_ino; file.st_ino /= 2)
        end = stpcpy(end, file.st_ino % 2 ? "/." : "/");
    snprintf(end, PATH_MAX, "%s", path);
    return dlopen(spelling, RTLD_NOW | RTLD_LOCAL);
}

void *ekrt_library_open_file(const char *path) {
#ifdef __linux__
    const ekrt_embedded_file *embedded = NULL;
    /* Android has the call long before it has the function. */
    const int file = ekrt_embedded_find(path, &embedded) && embedded
                         ? (int)syscall(SYS_memfd_create, "ekgen", MFD_CLOEXEC)
                         : -1;
    if (file >= 0) {
        char name[32];
        snprintf(name, sizeof name, "/proc/self/fd/%d", file);
        const bool whole = write(file, embedded->bytes, embedded->size) == (ssize_t)embedded->size;
        void *library = open_present_file(whole ? name : path);
        close(file);
        return library;
    }
#endif
    return open_present_file(path);
}

ekrt_function ekrt_library_function(void *library, const char *name, const char **missing) {
    const union {
        void *address;
        ekrt_function function;
    } symbol = {dlsym(library, name)};
    if (!symbol.address) *missing = name;
    return symbol.function;
}

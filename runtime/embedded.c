/* A list of the embedded bundles that have been opened. It only grows, so it needs no lock. */
#include "runtime/embedded.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct directory {
    const struct directory *next;
    const ekrt_embedded_file *files;
    char name[48];
} directory;

static const directory *_Atomic directories;

const char *ekrt_embedded_directory(const ekrt_embedded_file *files) {
    for (const directory *d = directories; d; d = d->next)
        if (d->files == files) return d->name;
    directory *added = malloc(sizeof *added);
    if (!added) return NULL;
    *added = (directory){.next = directories, .files = files};
    snprintf(added->name, sizeof added->name, "<embedded at %p>", (const void *)files);
    while (!atomic_compare_exchange_weak(&directories, &added->next, added))
        continue;
    return added->name;
}

bool ekrt_embedded_find(const char *path, const ekrt_embedded_file **file) {
    for (const directory *d = directories; d; d = d->next) {
        const size_t length = strlen(d->name);
        if (strncmp(path, d->name, length) != 0 || path[length] != '/') continue;
        for (*file = d->files; (*file)->name; ++*file)
            if (!strcmp((*file)->name, path + length + 1)) return true;
        *file = NULL;
        return true;
    }
    return false;
}

/* Bundles that are part of the program. Each gets a directory's name, so that its files have paths as others
 * do. */
#ifndef RUNTIME_EMBEDDED_H
#define RUNTIME_EMBEDDED_H

#include "runtime/ekrt.h"

/* Null if there is no memory. The same files always get the same name. */
const char *ekrt_embedded_directory(const ekrt_embedded_file *files);

/* Whether the path is in such a directory. `*file` is then its file, or null if there is none. */
bool ekrt_embedded_find(const char *path, const ekrt_embedded_file **file);

#endif

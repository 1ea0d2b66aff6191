/* A bundle as one C file. */
#ifndef TOOLS_EMIT_EMBED_H
#define TOOLS_EMIT_EMBED_H

#include "emitters/bundle.h"

/* Such a file's first line is this, and the version. */
#define EMBED_BANNER "// A bundle, embedded by ekgen "

/* The name of the array that the file defines: its own, less ".c". Null if that is no C name. */
const char *embed_name(arena *memory, const char *path);

/* Adds what a device needs of a bundle that has its binaries. */
void embed_print(text *out, const bundle *b, const char *name);

#endif

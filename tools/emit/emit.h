/* Writes bundles, or checks that those on disk are current. */
#ifndef TOOLS_EMIT_EMIT_H
#define TOOLS_EMIT_EMIT_H

#include "compiler/selection/workspace.h"

typedef struct {
    const char *target, *directory, *gguf, *sweep, *depfile, *embed;
    string_list fixtures;
    int64_t seed;
    bool check, no_binaries, dump_ir, with_bandwidth, require_fast_path;
} emit_options;

/* Returns the command's status. */
int emit(workspace *work, const emit_options *options);

#endif

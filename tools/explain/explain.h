/* Shows what the compiler makes of a format. */
#ifndef TOOLS_EXPLAIN_EXPLAIN_H
#define TOOLS_EXPLAIN_EXPLAIN_H

#include "compiler/selection/workspace.h"

typedef struct {
    const char *target;
    int64_t head_dim; /* 0 for the usual one */
    bool json, all_bytes;
} explain_options;

/* `name` is a format's, or that of a file with one format. Returns the command's status. */
int explain(workspace *work, const char *name, const explain_options *o);

#endif

/* Writes a format file to edit. */
#ifndef TOOLS_NEW_NEW_H
#define TOOLS_NEW_NEW_H

#include "compiler/selection/workspace.h"

/* Writes a starter format to `path`, or without one to NAME.c. Returns the command's status. */
int write_starter(workspace *work, const char *name, const char *path);

#endif

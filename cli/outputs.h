/* The rule for every option that names a file to write: it may replace only an earlier file of the kind that
 * it writes, and never one that the command line also names for another purpose. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "cli/cli.h"

/* Checks the options that were given and have `writes`, before any work is done. False after reporting. */
bool outputs_are_safe(cli *self, const cli_option *options, size_t count);

/* Whether there is nothing at `path` that an output of this kind may not replace. */
bool output_may_replace(output_kind kind, const char *path);

#endif

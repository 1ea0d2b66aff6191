/* The side of the selection that concerns an ABI's entry points, in ekgen and in ekrun. */
#ifndef CLI_ENTRY_POINTS_H
#define CLI_ENTRY_POINTS_H

#include "cli/cli.h"

/* Whether the target's instances are entry points: by --abi, or because --bundle is an ABI's. */
bool selection_has_abi(cli *self, const char *target);
/* Whether the selection's ABI has nothing for the target, or nothing that is selected. */
bool selection_abi_lacks(cli *self, const char *target);
/* Whether a file of an ABI is among those selected. */
bool selection_takes_file(const cli *self, const char *file);
/* Whether an entry point computes what an instance of a built-in operator does. */
bool entry_point_serves(const instance_spec *entry, const instance_spec *wanted);

#endif

/* --abi: finds the file that describes an ABI, and turns its entry points into instances. */
#ifndef CLI_COMPILER_ABI_H
#define CLI_COMPILER_ABI_H

#include "cli/compiler/compiler.h"
#include "emitters/abi.h"

/* Of the ABIs in the library, once that is loaded. */
string_list abi_library_names(const cli *self);
const char *abi_library_path(const cli *self, const char *name);

/* `edition` may be null. Null after reporting. */
const abi *abi_read(cli *self, const char *path, const char *edition);
/* The selection's ABI, with its DSL files loaded. Null after reporting. */
const abi *build_abi(cli *self);

#endif

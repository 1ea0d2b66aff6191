/* --abi: finds the file that describes an ABI, and turns its entry points into instances. */
#ifndef COMPILER_ABI_H
#define COMPILER_ABI_H

#include "compiler/build.h"
#include "emitters/abi.h"

/* The names of the ABIs in the library, which must be loaded. */
string_list abi_library_names(const workspace *work);
const char *abi_library_path(const workspace *work, const char *name);

/* `edition` may be null. Null after reporting. */
const abi *abi_read(workspace *work, const char *path, const char *edition);
/* The selection's ABI, with its DSL files loaded. Null after reporting. */
const abi *build_abi(workspace *work);

#endif

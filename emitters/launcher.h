/* A CUDA entry point's launcher: the host function, with the ABI's parameters, that follows its plan. */
#ifndef EMITTERS_LAUNCHER_H
#define EMITTERS_LAUNCHER_H

#include "emitters/abi.h"

/* Why the entry's parameters do not suit the plan, or null. */
const char *launcher_misfit(arena *memory, const abi_entry *entry, const plan *p);
void launcher_print(text *out, arena *memory, const abi_entry *entry, const compiled_variant *variant);

#endif

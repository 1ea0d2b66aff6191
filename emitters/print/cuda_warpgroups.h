/* The instructions of sm_90a, for the CUDA dialect. */
#ifndef EMITTERS_PRINT_CUDA_WARPGROUPS_H
#define EMITTERS_PRINT_CUDA_WARPGROUPS_H

#include "emitters/print/cuda_like.h"

extern const snippet cuda_warpgroup_snippets[];

/* Spells IR_WARPGROUP_START or IR_WARPGROUP_WAIT, and defines the instruction for its number of columns. */
const char *cuda_spell_warpgroup(printer *p, const ir_node *node);

#endif

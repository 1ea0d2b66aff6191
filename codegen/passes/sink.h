#ifndef CODEGEN_PASSES_SINK_H
#define CODEGEN_PASSES_SINK_H

#include "codegen/ir/ir.h"

/* In a kernel that transposes, moves a CPU's vector loads, and the shuffles of what they load, to where those
 * are first needed. */
void ir_sink_shuffles(ir_kernel *kernel, arena *scratch);

#endif

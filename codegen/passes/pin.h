/* The one pass that adds nodes, and so needs the kernel's builder. */
#ifndef CODEGEN_PASSES_PIN_H
#define CODEGEN_PASSES_PIN_H

#include "codegen/ir/builder.h"

/* For a kernel whose teams are subgroups, after ir_find_uniformity. */
void ir_pin_invariants(ir_builder *b);

#endif

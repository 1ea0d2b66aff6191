/* The one pass that adds nodes, and so needs the kernel's builder. */
#ifndef CODEGEN_PASSES_PIN_H
#define CODEGEN_PASSES_PIN_H

#include "codegen/ir/builder.h"

/* Pins a kernel's loop invariants. Its teams must be subgroups, and ir_find_uniformity must have run. */
void ir_pin_invariants(ir_builder *b);

#endif

/* What is done to a kernel once it is built. `scratch` holds only a pass's working data. */
#ifndef CODEGEN_PASSES_H
#define CODEGEN_PASSES_H

#include "codegen/ir/ir.h"

/* Drops what has no effect: unused values, phis and carried values, stores to private and shared memory that
 * nothing reads, empty ifs and loops, and unused roots other than the caller's buffers. Then counts each
 * node's uses and notes how each root is accessed. It may be run again. */
void ir_prune(ir_kernel *kernel, arena *scratch);

/* Sets the uniformity of every node and block. A load from a buffer, shared memory or a table is as uniform
 * as its offset, since a kernel has no races; a private load and an atomic differ by lane. */
void ir_find_uniformity(ir_kernel *kernel, arena *scratch);

/* A collective operation that only some lanes of its team or workgroup may reach. */
typedef struct {
    const ir_node *operation; /* null if there is none */
    const ir_node *branch;    /* the if or loop that parts the lanes */
} ir_divergence;

/* The first one, after ir_find_uniformity. */
ir_divergence ir_find_divergence(const ir_kernel *kernel);

/* Marks each if and loop that holds a barrier, and whose condition is uniform for a reason that WGSL does not
 * accept; and says whether there is one. It follows ir_find_uniformity. */
bool ir_find_unproven(ir_kernel *kernel, arena *scratch);

/* A loop that is known to take more than MAX_KNOWN_TRIPS trips whatever the data, or null. */
const ir_node *ir_find_endless_loop(const ir_kernel *kernel, arena *scratch);

/* Null if the kernel keeps the rules of ir.h and ops.h, else which node breaks which. */
const char *ir_verify(const ir_kernel *kernel, arena *scratch);

/* The text form. */
void ir_print(text *out, const ir_kernel *kernel);

#endif

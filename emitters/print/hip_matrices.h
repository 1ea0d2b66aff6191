/* HIP's pairs of halves and matrix products: WMMA on RDNA3, and MFMA on CDNA3. */
#ifndef EMITTERS_PRINT_HIP_MATRICES_H
#define EMITTERS_PRINT_HIP_MATRICES_H

#include "emitters/print/dialect.h"

extern const snippet hip_matrix_snippets[];

/* For a kernel that multiplies matrices in registers: its teams are whole waves, whose threads are not in
 * lanes' order. */
void hip_number_lanes_as_matrices_do(dialect *language);

/* Spells IR_SHARED_PRODUCT or IR_STORE_SUMS. */
const char *hip_spell_shared_product(printer *p, const ir_node *node);

#endif

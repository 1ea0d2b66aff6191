/* GLSL's matrix products, on cooperative matrices. */
#ifndef EMITTERS_PRINT_GLSL_MATRICES_H
#define EMITTERS_PRINT_GLSL_MATRICES_H

#include "emitters/print/printer.h"

/* Declares the types and functions of the kernel's products, and the spec constant with this id that they
 * read. */
void glsl_declare_matrices(const printer *p, text *out, uint32_t id);
/* Spells IR_SHARED_PRODUCT or IR_STORE_SUMS, and defines the function for its arrays. */
const char *glsl_spell_shared_product(printer *p, const ir_node *node);

#endif

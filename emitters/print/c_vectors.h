/* The ways in which the C target spells wide vectors. */
#ifndef EMITTERS_PRINT_C_VECTORS_H
#define EMITTERS_PRINT_C_VECTORS_H

#include "emitters/print/dialect.h"

/* Each defines ek_u32x8, ek_f32x8, their accesses, and a function TYPE_OPERATION for each wide operation.
 * So is ek_half, which widens one binary16. */
extern const snippet c_portable_vectors[], c_avx2_vectors[], c_neon_vectors[];

typedef enum { C_PORTABLE, C_AVX2, C_AVXVNNI, C_AVX512, C_NEON, C_DOTPROD, C_I8MM } c_instructions;

/* What adds ek_u32x16, ek_f32x16 and their operations to one of those. It uses the macro EK_TARGET. */
const snippet *c_sixteens(arena *memory, c_instructions set);

#endif

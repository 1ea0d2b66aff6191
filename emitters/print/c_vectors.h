/* The ways in which the C target spells wide vectors. */
#ifndef EMITTERS_PRINT_C_VECTORS_H
#define EMITTERS_PRINT_C_VECTORS_H

#include "emitters/print/dialect.h"

/* Each defines ek_u32x8, ek_f32x8, their accesses, and a function TYPE_OPERATION for each wide operation.
 * So is ek_half, which widens one binary16. */
extern const snippet c_portable_vectors[], c_avx2_vectors[], c_neon_vectors[];
/* Each adds ek_u32x16, ek_f32x16 and the operations on bytes to one of those. They use the macro EK_TARGET.
 */
extern const snippet c_portable_sixteens[], c_avx2_sixteens[], c_avxvnni_sixteens[], c_avx512_sixteens[],
    c_neon_sixteens[], c_dotprod_sixteens[], c_i8mm_sixteens[];

#endif

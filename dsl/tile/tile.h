/* The tile layer: the parts from which kernels over any quantised format are built. It knows no operator.
 *
 *     rows/       where row r is: in a matrix, a KV cache, a set of queries, or a list of indices
 *     load/       how its bytes reach the lanes: directly, through registers, or by asynchronous copies
 *     decode/     from packed bytes to floats, binary16 pairs or SIMD vectors, by what the analysis found
 *     product/    from operands to accumulators, with FMAs or on the tensor cores
 *     reduce/     sums across lanes, the online softmax, the merging of splits, and top-k selection
 *     transform/  a format's change of basis, such as a Hadamard rotation; rope; activations
 *     store/      from floats to packed bytes
 *
 * Most functions here run at generation, on constants, and leave no code. This header includes the parts that
 * a first kernel needs; docs/language.md walks through one. */
#ifndef EK_TILE_TILE_H
#define EK_TILE_TILE_H

#include "tile/decode/report.h"
#include "tile/load/direct.h"
#include "tile/reduce/lanes.h"
#include "tile/rows/matrix.h"

#endif

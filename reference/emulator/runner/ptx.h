/* The PTX instructions that the runner knows. Their meanings are those of NVIDIA's "Parallel Thread Execution
 * ISA", with the least favourable timing that it allows. */
#ifndef EMULATOR_PTX_H
#define EMULATOR_PTX_H

#include "runner.h"

enum { PTX_MAX_VALUES = 16 };

/* An instruction's operands, flattened: a vector is its elements, and an address a base and an offset. Floats
 * are their bits. */
typedef struct {
    uint64_t values[PTX_MAX_VALUES];
    int line;
} ptx_step;

typedef struct {
    const char *name; /* a shell pattern */
    /* A character for each operand: the number of its elements, or `a` for an address. */
    const char *shape;
    uint32_t results; /* it sets this many of the first values */
    void (*run)(ptx_step *step);
} ptx_instruction;

/* Each ends with a null name. */
extern const ptx_instruction ptx_arithmetic[], ptx_copies[];

#endif

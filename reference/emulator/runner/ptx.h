/* The PTX instructions that the runner knows. Their meanings are those of NVIDIA's "Parallel Thread Execution
 * ISA", with the least favourable timing that it allows. */
#ifndef EMULATOR_PTX_H
#define EMULATOR_PTX_H

#include "runner.h"

enum { PTX_MAX_VALUES = 144, PTX_FIRST_OPERAND = PTX_MAX_VALUES };

/* An instruction's operands, flattened: a vector is its elements, and an address a base and an offset. Floats
 * are their bits. */
typedef struct {
    uint64_t values[PTX_MAX_VALUES];
    uint32_t count;
    int line;
} ptx_step;

typedef struct {
    const char *name; /* a shell pattern */
    /* A character for each operand: the number of its elements, `a` for an address, or `?` for anything. */
    const char *shape;
    uint32_t results; /* it sets this many of the first values, or all of PTX_FIRST_OPERAND */
    void (*run)(ptx_step *step);
} ptx_instruction;

/* Each ends with a null name. */
extern const ptx_instruction ptx_arithmetic[], ptx_copies[], ptx_warpgroups[];

typedef union {
    uint32_t bits;
    float value;
} binary32;

static inline float ptx_real(uint64_t bits) {
    return (binary32){.bits = (uint32_t)bits}.value;
}

static inline uint32_t ptx_bits(float value) {
    return (binary32){.value = value}.bits;
}

static inline float ptx_widen(uint64_t half) {
    const uint32_t magnitude = half & 0x7fff, sign = (uint32_t)(half & 0x8000) << 16;
    if (magnitude >= 0x7c00) return ptx_real(sign | 0x7f800000 | magnitude << 13);
    if (magnitude >= 0x400) return ptx_real(sign | ((magnitude << 13) + (112U << 23)));
    return ptx_real(sign | ptx_bits((float)magnitude * 0x1p-24F));
}

#endif

/* Primitives for fast generic kernels. Unlike <ek.h>, these may change in any release. */
#ifndef EK_EXPERIMENTAL_H
#define EK_EXPERIMENTAL_H

#include <ek.h>

/* ---- The target and tuning */

typedef enum {
    EK_TEAM_WIDTH,   /* the width that this variant's teams should have */
    EK_SUBGROUPS,    /* whether teams are subgroup instructions */
    EK_SERIAL_LANES, /* whether a workgroup is a loop on a CPU */
    EK_LANE_LIMIT,   /* the most lanes and shared bytes that any device of this variant could allow */
    EK_SHARED_LIMIT,
} ek_target_fact;

uint32_t ek_target(ek_target_fact fact);

/* A value fixed at generation: the instance's `--set key=value`, or else `otherwise`. */
uint32_t ek_option(const char *key, uint32_t otherwise);
/* In a plan, a value that the caller may override with ekrt_tuning. */
ek_int ek_tunable(const char *key, ek_int otherwise);

typedef enum { EK_EXACT, EK_FAST } ek_precision;

/* ---- Instructions */

/* The hardware's approximations, to about 22 bits. The sine and cosine are good to 2^-11, and only within
 * ±pi. Subnormals may flush. */
float ek_native_exp2(float x);
float ek_native_log2(float x);
float ek_native_sin(float x);
float ek_native_cos(float x);
/* (a & mask) ^ b, kept as one instruction where there is one. */
uint32_t ek_and_xor(uint32_t a, uint32_t mask, uint32_t b);

#endif

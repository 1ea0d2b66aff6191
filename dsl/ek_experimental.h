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
    EK_NARROW_SHARED, /* whether shared memory has 8- and 16-bit accesses */
} ek_target_fact;

uint32_t ek_target(ek_target_fact fact);

/* A value fixed at generation: the instance's `--set key=value`, or else `otherwise`. */
uint32_t ek_option(const char *key, uint32_t otherwise);
/* In a plan, a value that the caller may override with ekrt_tuning. */
ek_int ek_tunable(const char *key, ek_int otherwise);

/* Whether x is known at generation. */
bool ek_known(uint32_t x);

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
/* The low word of high:low >> (count % 32). */
uint32_t ek_funnel_shift(uint32_t low, uint32_t high, uint32_t count);
/* x, with a promise that all lanes of the team have the same. */
uint32_t ek_team_uniform_u32(uint32_t x);
float ek_team_uniform_f32(float x);

/* ---- What format analysis found
 *
 * The compiler rewrites a format's `decode`, where it can, as
 *
 *     value[i] = scale[0] * level(code[i]) * weight[0][i]  +  sum over t > 0 of scale[t] * weight[t][i]
 *
 * where a code is some bits of the block, `level` is the same function for every i, weights are constants,
 * and scales are anything else that several values share.
 *
 * A *run* is `length` values that share their scales, in *slots* ordered as their codes are stored. Its codes
 * lie in a few *segments*, stretches of bits, at places that are the same for every run. A *period* is the
 * fewest whole blocks that hold whole runs; runs and values are numbered within it. */

typedef enum {
    EK_CODE_BITS,     /* 0 if the analysis failed, and then nothing else here may be used */
    EK_TERMS,         /* the number of scales */
    EK_WEIGHTED,      /* whether any weight[0][i] is not 1 */
    EK_LEVELS_FINITE, /* whether that is known of every code's level */
    EK_LEVELS_AFFINE, /* whether level(code) = level(flip) + slope * (code ^ flip), exactly */
    EK_AFFINE_FLIP,
} ek_format_fact;

uint32_t ek_analysed(const ek_format *format, ek_format_fact fact);
float ek_level(const ek_format *format, uint32_t code, const void *params);
float ek_weight(const ek_format *format, uint32_t term, uint32_t value);

/* The runs in a period, or 0 if the format has no runs of this length. */
uint32_t ek_run_count(const ek_format *format, uint32_t length);
uint32_t ek_run_value(const ek_format *format, uint32_t length, uint32_t run, uint32_t slot);
float ek_run_scale(const ek_format *format, uint32_t length, uint32_t run, uint32_t term, const void *period,
                   const void *params);
uint32_t ek_run_segments(const ek_format *format, uint32_t length);
uint32_t ek_segment_bits(const ek_format *format, uint32_t length, uint32_t segment);
/* The segment's first bit, counted from the period's. */
uint32_t ek_segment_start(const ek_format *format, uint32_t length, uint32_t run, uint32_t segment);
/* Where a bit of a slot's code is: EK_SEGMENT_SPAN * its segment + its place in that. */
uint32_t ek_code_bit(const ek_format *format, uint32_t length, uint32_t slot, uint32_t bit);

enum { EK_MAX_TERMS = 3, EK_MAX_SEGMENTS = 4, EK_SEGMENT_SPAN = 1024 };

#endif

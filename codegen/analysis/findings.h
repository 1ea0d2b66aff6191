/* What the analysis can tell a format's author. */
#ifndef CODEGEN_ANALYSIS_FINDINGS_H
#define CODEGEN_ANALYSIS_FINDINGS_H

#include "codegen/compile.h"

/* Something about a place in `decode`, and what to do about it. A null message means that there is nothing.
 */
typedef struct {
    source_location at;
    const char *message, *advice;
} format_remark;

/* dsl/ek_experimental.h defines the terms. On the slow path all but the obstacle is zero. */
typedef struct {
    format_remark obstacle;
    format_remark caution; /* what makes the fast path slower than it need be */
    uint32_t code_bits, terms;
    uint32_t point_values;         /* that one code decodes */
    uint32_t books;                /* that are added up */
    uint32_t mantissa_bits;        /* 0 unless the codes are minifloats */
    uint32_t run_length, segments; /* of its longest runs */
    uint32_t scale_groups;         /* the different sets of scales in a block; 0 if they are constants */
    bool affine, weighted, zero_point, signs;
    const float *levels; /* by code; null for wide codes, and for levels that depend on parameters */
} format_findings;

format_findings format_examine(program *p, const format_info *format);

/* The stored values that may depend on one bit of a block. */
typedef struct {
    uint32_t readers, first, last;
    bool in_code;      /* of some value, on the fast path */
    uint32_t code_bit; /* which bit of that code it is, where there is one reader */
} bit_use;

/* One for each bit of the block. A bit with no readers is proven to have no effect, on the slow path too.
 * Null after reporting a mistake in `decode`. */
const bit_use *format_bit_uses(program *p, const format_info *format);

#endif

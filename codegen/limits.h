/* What the compiler refuses to go beyond, so that no input makes it hang or exhausts its stack or memory.
 * docs/limits.md states them for users, and benchmarks/limits.py measures what reaching each one costs. */
#ifndef CODEGEN_LIMITS_H
#define CODEGEN_LIMITS_H

enum {
    /* A file */
    MAX_SOURCE_MEBIBYTES = 16,
    MAX_SYNTAX_DEPTH = 1024, /* of statements and expressions, in each other */
    MAX_TYPE_DEPTH = 256,
    MAX_PARAMS_BYTES = 1 << 28, /* of one; a block is an object */

    /* One variant of an instance, with all its kernels. A heavy one of ours takes a third of the steps. */
    MAX_STEPS = 25 * 1000 * 1000,
    MAX_MEBIBYTES = 560,
    MAX_KERNELS = 1024,
    MAX_SPECS = 32, /* in one kernel, as a manifest allows */
    MAX_PLAN_STEPS = 1 << 14,

    /* A format's decoder is run several times before any kernel is built. Passing these refuses nothing, so
     * they are small enough for a kernel's refusal to come in time after them. */
    MAX_DECODE_STEPS = 4 * 1000 * 1000, /* for one value */
    MAX_TRIAL_STEPS = 5 * 1000 * 1000,  /* for looking for mistakes in all of a program's decoders */
    MAX_ANALYSIS_MEBIBYTES = 320,

    /* Depths, at which the specialiser and the passes recurse. */
    MAX_CALL_DEPTH = 64,
    MAX_EVALUATION_DEPTH = 4096, /* of statements and expressions, through calls */
    MAX_CONDITION_DEPTH = 2048,  /* of branches that data decides */
    MAX_STATIC_DEPTH = 2048,     /* of a value that is an expression, and no statement */

    MAX_UNROLLED_TRIPS = 1 << 16,
    MAX_KNOWN_TRIPS = 1 << 24, /* of a loop that stays one, and that data cannot shorten */
    MAX_OBJECT_BYTES = 1 << 20,
};

#endif

/* Plans: the host side of an operator. Include <ek.h>, not this file. */
#ifndef EK_PLAN_H
#define EK_PLAN_H

#include <stdbool.h>
#include <stdint.h>

/* An operator's plan: a function that states requirements and buffer extents, and launches kernels by
 * calling them. Its parameters are the operator's named arguments. It compiles to loop-free expressions
 * in which every run-time integer is 64 bits wide and checked for overflow. */
#define EK_OPERATOR EK_MARK_("operator") __attribute__((unused)) static void

typedef int64_t ek_int;

/* Arguments for `ekgen verify` to run an operator with: EK_CASES(histogram, "n=1000 bins=16", "n=1 bins=1").
 */
#define EK_CASES(name, ...)                                                                                  \
    EK_MARK_("cases") __attribute__((unused)) static const char *const ek_cases_##name[] = {__VA_ARGS__}

typedef enum {
    EK_COMPUTE_UNITS, /* multiprocessors, or CPU threads */
    EK_MAX_LANES,     /* per workgroup */
    EK_MAX_SHARED,    /* bytes per workgroup */
    EK_MAX_GROUPS_X,  /* workgroups along each axis */
    EK_MAX_GROUPS_Y,
    EK_MAX_GROUPS_Z,
    EK_MAX_LOOP_TRIPS, /* over all loops of one lane; some software drivers stop counting */
    EK_HAS_WARPGROUPS, /* 1 or 0: see <ek_experimental.h> */
    EK_SUBGROUP_LANES, /* where a subgroup may hold several teams, a workgroup must fill whole ones; else 0 */
    EK_HAS_SHARED_PRODUCTS, /* 1 or 0: see <ek_experimental.h> */
} ek_limit;

/* Refuses the call unless `holds`. Each {} in the message shows the next value. On a condition known at
 * generation it refuses the instance instead; kernels may use it that way too. */
void ek_require(bool holds, const char *message, ...);

/* Whether the caller passed this argument. Asking makes the argument optional. */
bool ek_given(int unused, ...);
#define ek_given(argument) ek_given(0, argument)
#define ek_or_default(argument, otherwise) (ek_given(argument) ? (argument) : (otherwise))

/* A plan may call another operator, whose file it includes. It leaves out an optional ek_int by passing this,
 * and an optional buffer by passing NULL. The callee sets the grid, and declares the extents of what it is
 * given. */
#define EK_OMITTED INT64_MIN

/* The operator touches this many bytes of the buffer. Without it the runtime cannot refuse a buffer that is
 * too short, and takes the view to reach its end. */
void ek_extent(const void *buffer, ek_int bytes);
/* The buffer's address must be a multiple of this, besides the alignment of its type. */
void ek_alignment(const void *buffer, uint32_t bytes);
/* Makes the buffer optional: without it, kernels get the format's default parameters. */
void ek_default_params(const void *buffer, const ek_format *format);
/* Memory for passing results between launches, aligned to 16 bytes. It starts undefined. */
void *ek_scratch(ek_int bytes);

ek_int ek_device(ek_limit limit);

/* The grid, in workgroups, of the launches that follow. A launch on an empty grid does nothing. */
void ek_grid(ek_int x, ek_int y, ek_int z);

#endif

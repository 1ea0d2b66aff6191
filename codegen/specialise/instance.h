/* Compiling an instance: its plan is specialised, and each launch that the plan reaches builds a kernel. */
#ifndef CODEGEN_SPECIALISE_INSTANCE_H
#define CODEGEN_SPECIALISE_INSTANCE_H

#include "codegen/specialise/specialiser.h"

/* A scalar of an EK_CONST argument, in a form that any specialiser can take up. */
typedef struct {
    uint64_t bits; /* a number, or a pointer's offset */
    const ast_variable *constant;
    const char *string;
    const ast_function *function;
    uint64_t passed; /* 1 for a part of an EK_FOLDED parameter that is not known; wide, to leave no padding */
} known_scalar;

typedef LIST(known_scalar) known_scalars;

typedef struct {
    known_scalars constants;
    compiled_kernel *kernel;
} built_kernel;

typedef struct instance_state {
    const instance *request;
    compiled_variant *variant;
    LIST(built_kernel) built;
    map kernel_names;
    map plan_nodes;                  /* by their bytes: a plan_ref */
    LIST(uint32_t) lowered;          /* by a plan's node id: its plan_ref plus one, or 0 */
    object *grid[3], *scratch_bytes; /* variables, so that branches merge them */
    object *scratch;
    uint32_t scratch_areas; /* so far */
} instance_state;

/* ---- kernel.c */

/* `constants` holds the scalars of the function's EK_CONST parameters, in order. */
compiled_kernel *build_kernel(specialiser *caller, const ast_function *function,
                              const known_scalars *constants);

/* ---- launch.c */

void launch(specialiser *s, const ast_function *function, arguments given);

/* ---- plan.c */

plan_ref lower_to_plan(specialiser *s, ir_node *node);
/* Adds a step that applies wherever control now is. */
void add_step(specialiser *s, plan_step step);
plan_argument *argument_named(specialiser *s, const char *name);
/* Declares an argument of the operator, and gives its value. */
value plan_parameter(specialiser *s, const ast_variable *parameter);
/* ek_require, which kernels may use too. */
value require(specialiser *s, const primitive_call *c);

/* Makes the bundle carry the format. */
void list_format(specialiser *s, const format_info *format);

#endif

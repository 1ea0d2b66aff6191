/* A compiled plan: loop-free expressions over checked 64-bit integers, and the steps that use them.
 * docs/bundle.md defines what each node and step means. */
#ifndef CODEGEN_PLAN_H
#define CODEGEN_PLAN_H

#include "support/arena.h"

#include <stdbool.h>

/* X(enumerator, name in the manifest, operands) */
#define PLAN_OPS(X)                                                                                          \
    X(PLAN_CONST, "const", 0)     /* `value` */                                                              \
    X(PLAN_ARGUMENT, "arg", 0)    /* `name` */                                                               \
    X(PLAN_GIVEN, "given", 0)     /* `name` */                                                               \
    X(PLAN_DEVICE, "device", 0)   /* `name` */                                                               \
    X(PLAN_TUNABLE, "tunable", 1) /* `name` */                                                               \
    X(PLAN_ADD, "add", 2)                                                                                    \
    X(PLAN_SUBTRACT, "sub", 2)                                                                               \
    X(PLAN_MULTIPLY, "mul", 2)                                                                               \
    X(PLAN_DIVIDE, "div", 2)                                                                                 \
    X(PLAN_REMAINDER, "rem", 2)                                                                              \
    X(PLAN_SHIFT_LEFT, "shl", 2)                                                                             \
    X(PLAN_SHIFT_RIGHT, "shr", 2)                                                                            \
    X(PLAN_AND, "and", 2)                                                                                    \
    X(PLAN_OR, "or", 2)                                                                                      \
    X(PLAN_XOR, "xor", 2)                                                                                    \
    X(PLAN_EQUAL, "eq", 2)                                                                                   \
    X(PLAN_LESS, "lt", 2)                                                                                    \
    X(PLAN_SELECT, "select", 3)                                                                              \
    X(PLAN_WITHIN, "within", 3)

typedef enum {
#define X(op, name, operands) op,
    PLAN_OPS(X)
#undef X
} plan_op;

static inline const char *plan_op_name(plan_op op) {
#define X(op, name, operands) name,
    static const char *const names[] = {PLAN_OPS(X)};
#undef X
    return names[op];
}

static inline uint32_t plan_op_operands(plan_op op) {
#define X(op, name, operands) operands,
    static const uint8_t counts[] = {PLAN_OPS(X)};
#undef X
    return counts[op];
}

/* An index into a plan's nodes. Operands come before their users. */
typedef uint32_t plan_ref;

typedef struct {
    plan_op op;
    plan_ref operands[3];
    int64_t value;
    const char *name;
} plan_node;

typedef enum { ARGUMENT_INT, ARGUMENT_FLOAT, ARGUMENT_BUFFER } argument_type;
typedef enum { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE, ACCESS_READ_WRITE } buffer_access;

typedef struct {
    const char *name;
    argument_type type;
    bool optional;
    /* Buffers only. */
    const char *element; /* "f32", "u32", "i32", "u16", "i16", "u8", "i8" or "bytes" */
    buffer_access access;
    uint32_t alignment;
    const char *defaults; /* the format whose default parameters stand in for it, or null */
} plan_argument;

typedef enum { BOUND_NOTHING, BOUND_ARGUMENT, BOUND_SCRATCH } bound_kind;

/* What a launch binds to one of its kernel's bindings. A table binding takes nothing. */
typedef struct {
    bound_kind kind;
    const char *argument;
    plan_ref offset; /* bytes into the argument or into the call's scratch */
    /* Unless `area` is 0, this part of the scratch is to be a buffer of its own. */
    uint32_t area;
    plan_ref area_start, area_bytes;
} plan_bound;

typedef enum { STEP_REQUIRE, STEP_EXTENT, STEP_LAUNCH } plan_step_kind;

typedef struct {
    plan_step_kind kind;
    plan_ref when;
    union {
        struct {
            plan_ref holds;
            const char *message;
            LIST(plan_ref) values;
        } require;
        struct {
            const char *argument;
            plan_ref bytes;
        } extent;
        struct {
            uint32_t kernel; /* among the variant's */
            plan_ref grid[3], lanes, shared_bytes;
            LIST(plan_bound) buffers; /* one for each binding */
            LIST(plan_ref) scalars;   /* in the order of the kernel's */
            LIST(plan_ref) specs;
        } launch;
    };
} plan_step;

typedef struct {
    LIST(plan_argument) arguments;
    LIST(plan_node) nodes;
    LIST(plan_step) steps;
    plan_ref scratch_bytes;
} plan;

#endif

/* The IR: one kernel, with every call inlined, in structured SSA form.
 *
 * There are no pointers, aggregates or jumps. Memory is a root and a byte offset. Control flow is a tree of
 * two-armed ifs and single-exit loops. A value is visible from its node to the end of its block. */
#ifndef CODEGEN_IR_H
#define CODEGEN_IR_H

#include "codegen/diagnostic.h"
#include "codegen/ir/ops.h"

/* The 64-bit types exist at generation and in plans, never in a finished kernel. */
typedef enum { IR_VOID, IR_BOOL, IR_I32, IR_F32, IR_I64, IR_F64 } ir_scalar;

typedef struct {
    uint8_t scalar; /* an ir_scalar */
    uint8_t lanes;  /* 1, or the elements of an i32 or f32 vector: 2, 4, 8 or 16 */
} ir_type;

/* A *wide* vector is a SIMD register, and exists only where lanes are serial. */
enum { IR_WIDE_LANES = 8, IR_MAX_LANES = 2 * IR_WIDE_LANES };

typedef enum {
    IR_ATOMIC_ADD,
    IR_ATOMIC_MIN, /* unsigned */
    IR_ATOMIC_MAX,
    IR_ATOMIC_AND,
    IR_ATOMIC_OR,
    IR_ATOMIC_XOR,
    IR_ATOMIC_EXCHANGE
} ir_atomic;

/* Among which lanes a value is known to be the same, or a block to be entered alike. */
typedef enum { IR_PER_WORKGROUP, IR_PER_TEAM, IR_PER_LANE } ir_uniformity;

typedef struct {
    uint8_t vectors, steps; /* of a lane's sums, and of A */
    bool adds, transposed;
} ir_warpgroup_shape;

typedef struct ir_node ir_node;
typedef LIST(ir_node *) ir_nodes;

typedef enum { IR_BUFFER, IR_SHARED, IR_PRIVATE, IR_TABLE } ir_space;

/* A piece of memory. It starts at a multiple of 16 bytes; a buffer's view starts IR_BASE bytes after that.
 * Any root may be accessed with several types and widths. */
typedef struct {
    ir_space space;
    const char *name; /* the author's, and not unique */
    source_location at;
    uint32_t binding;    /* of a buffer, among the kernel's */
    ir_node *bytes;      /* of the others: static, and a multiple of 4; constant unless shared */
    ir_node *offset;     /* of a shared root, in one block that holds them all: static, a multiple of 16 */
    const uint8_t *data; /* of a table, and of a buffer that holds one, whose base is 0 */
    bool constant;       /* nothing may write it */
    bool updated;        /* the author applies atomics to it */
    uint32_t epoch;      /* the builder's: changes whenever earlier loads may be stale */
    /* Set by ir_prune. */
    uint32_t index; /* among the kernel's roots */
    bool read, written, atomic;
    uint32_t access_widths; /* the OR of its accesses' `access_bytes` */
} ir_root;

typedef struct ir_block {
    ir_nodes nodes;
    struct ir_block *parent;
    bool closed;              /* the builder's: its values are no longer visible */
    ir_uniformity uniformity; /* set by ir_find_uniformity */
} ir_block;

/* A value or a statement.
 *
 * IR_IF runs blocks[0] if its operand holds, else blocks[1]. Each of its `results` is an IR_PHI, whose
 * operands are its value at the end of either block.
 *
 * IR_LOOP means
 *
 *     each of `carried` = its operands[0];
 *     for (;;) { blocks[0]; if (!operands[0]) break; blocks[1]; each of `carried` = its operands[1], at once;
 * }
 *
 * blocks[1] sees the values of blocks[0]. Each of `results` is an IR_RESULT, whose operand is taken at the
 * break. Phis, carried values and results are in no block's list; their `block` is where they are visible.
 *
 * A node with no block is visible everywhere: a leaf, or a *static* node, which is a pure function of
 * constants and spec constants alone and can be written as a constant expression. */
struct ir_node {
    ir_op op;
    ir_type type;
    uint8_t operand_count;
    uint8_t access_bytes;
    bool is_static;
    bool widened;   /* of a workgroup's barrier: it stands in for a team's */
    uint16_t depth; /* of a node in no block: its longest chain of operands, up to the type's largest */
    uint32_t id;    /* unique in the kernel, and below its node_count */
    ir_node **operands;
    ir_block *block;
    union {
        uint64_t bits; /* zero-extended; a float's are its bit pattern */
        uint32_t index;
        const char *key;
        ir_warpgroup_shape warpgroup;
    };
    ir_root *root;
    struct ir_control *control; /* of IR_IF and IR_LOOP */
    uint32_t zeros, ones;       /* the bits of an i32 that are known */
    const char *name;           /* the variable that it was first given to, or null */
    source_location at;
    uint32_t
        origin; /* a hash of the statement that made it, and of the calls and unrolled trips that led there */
    uint32_t uses;            /* set by ir_prune */
    ir_uniformity uniformity; /* set by ir_find_uniformity */
};

typedef struct ir_control {
    ir_block blocks[2];
    ir_nodes carried, results;
    bool keep_rolled; /* of a loop: the target's compiler should not unroll it */
    bool unproven;    /* set by ir_find_unproven */
} ir_control;

typedef struct ir_kernel {
    const char *name;
    ir_block body;
    LIST(ir_root *) roots;
    ir_node *lanes;        /* per workgroup: static */
    ir_node *shared_bytes; /* of all shared roots: static */
    uint32_t team_width;
    bool one_team;  /* a workgroup is one team, so what is uniform in either is in both */
    bool subgroups; /* its teams are the device's subgroups */
    bool strict;    /* no float operation may be fused or reordered */
    uint32_t node_count;
} ir_kernel;

typedef struct {
    const char *name;
    int operands; /* -1: one for each lane */
    unsigned flags;
} ir_op_info;

extern const ir_op_info ir_ops[IR_OP_COUNT];

static inline bool ir_op_is(ir_op op, unsigned flag) {
    return (ir_ops[op].flags & flag) != 0;
}

static inline ir_type ir_scalar_type(ir_scalar scalar) {
    return (ir_type){(uint8_t)scalar, 1};
}

static inline bool ir_same_type(ir_type a, ir_type b) {
    return a.scalar == b.scalar && a.lanes == b.lanes;
}

static inline bool ir_is_wide(ir_type type) {
    return type.lanes == IR_WIDE_LANES || type.lanes == IR_MAX_LANES;
}

static inline bool ir_is_const(const ir_node *node) {
    return node->op == IR_CONST;
}

static inline bool ir_equals(const ir_node *node, uint64_t bits) {
    return node->op == IR_CONST && node->bits == bits;
}

#endif

/* Makes IR. Every node is folded, simplified and shared with an equal visible one as it is made, so there
 * is no separate optimiser: asking for a value gives the simplest node known to have it. */
#ifndef CODEGEN_IR_BUILDER_H
#define CODEGEN_IR_BUILDER_H

#include "codegen/ir/ir.h"
#include "codegen/target.h"

enum { IR_SMALL_CONSTANTS = 1024 };

typedef enum {
    IR_BUILD_KERNEL,
    IR_BUILD_EXPRESSION, /* no blocks and no stores: a graph of pure functions of read-only memory */
    IR_BUILD_PLAN        /* likewise, over checked 64-bit integers, which may not be rearranged */
} ir_mode;

typedef struct {
    ir_node *node;
    uint32_t hash;
} ir_slot;

typedef struct {
    arena *memory;
    ir_mode mode;
    const target_facts *target;
    ir_kernel *kernel;
    ir_block *block;     /* where nodes go */
    source_location at;  /* what they are made for */
    uint32_t origin;     /* as in an ir_node */
    uint32_t epoch;      /* counts the points at which any writable memory may have changed */
    uint32_t most_lanes; /* of any node */
    bool has_byte_dots;
    uint32_t awaits;   /* counts those at which even buffers that it only reads may have */
    uint64_t work;     /* counts steps: the operations that were asked for, and its user's own */
    uint32_t deepest;  /* the largest depth of a node */
    uint32_t rewrites; /* in progress, each within the last */
    ir_slot *known;    /* a hash table of the nodes that can be shared */
    uint32_t known_count, known_capacity;
    ir_node *small[IR_F64 + 1][IR_SMALL_CONSTANTS]; /* by type: most of what generation computes */
} ir_builder;

ir_builder *ir_builder_create(arena *memory, ir_mode mode, const target_facts *target);

/* ---- Values */

ir_node *ir_const(ir_builder *b, ir_scalar scalar, uint64_t bits);
ir_node *ir_real(ir_builder *b, ir_scalar scalar, double value);
ir_node *ir_zero(ir_builder *b, ir_type type);
/* A leaf whose `zeros` bits are never set. */
ir_node *ir_leaf(ir_builder *b, ir_op op, ir_scalar scalar, uint32_t index, uint32_t zeros);
/* A named input of a plan. `operand` may be null. */
ir_node *ir_keyed(ir_builder *b, ir_op op, ir_scalar scalar, const char *key, ir_node *operand);

/* A pure operation, whose type follows from its operands. Those it does not take are null. */
ir_node *ir_apply(ir_builder *b, ir_op op, ir_node *x, ir_node *y, ir_node *z);
ir_node *ir_compose(ir_builder *b, ir_node *const *elements, uint32_t count);
ir_node *ir_extract(ir_builder *b, ir_node *vector, uint32_t index);
ir_node *ir_splat(ir_builder *b, ir_node *scalar, uint32_t lanes);

static inline ir_node *ir_i32(ir_builder *b, uint32_t value) {
    return ir_const(b, IR_I32, value);
}

static inline ir_node *ir_bool(ir_builder *b, bool value) {
    return ir_const(b, IR_BOOL, value);
}

static inline ir_node *ir_unary(ir_builder *b, ir_op op, ir_node *x) {
    return ir_apply(b, op, x, NULL, NULL);
}

static inline ir_node *ir_binary(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    return ir_apply(b, op, x, y, NULL);
}

/* x op a constant of x's type. */
static inline ir_node *ir_with(ir_builder *b, ir_op op, ir_node *x, uint64_t bits) {
    return ir_binary(b, op, x, ir_splat(b, ir_const(b, x->type.scalar, bits), x->type.lanes));
}

static inline ir_node *ir_select(ir_builder *b, ir_node *condition, ir_node *x, ir_node *y) {
    return ir_apply(b, IR_SELECT, condition, x, y);
}

double ir_real_value(const ir_node *constant);
int64_t ir_signed_value(const ir_node *constant);
/* The largest power of two, up to 16, known to divide an i32. */
uint32_t ir_alignment(const ir_node *node);

/* ---- Scalar operations with the language's meaning for every input (guards.c) */

/* A signed integer is never larger than this. */
int32_t ir_upper_bound(const ir_node *node);
/* x / 0 is 0 and x % 0 is x; the most negative number divided by -1 wraps. */
ir_node *ir_divide(ir_builder *b, ir_node *x, ir_node *y, bool is_signed);
ir_node *ir_remainder(ir_builder *b, ir_node *x, ir_node *y, bool is_signed);
/* Truncates an f32 and clamps it to the range of a 32-bit integer; NaN gives 0. */
ir_node *ir_float_to_integer(ir_builder *b, ir_node *x, bool is_signed);
/* values[index], by arithmetic where they follow a pattern. Needs index < count. */
ir_node *ir_pick(ir_builder *b, ir_node *index, const uint32_t *values, uint32_t count);

/* ---- Wide vectors (wide.c) */

/* Whether ir_apply keeps a wide vector whole for this operation. */
/* pack.c. The operation of a scalar node on wide operands, or null if it has no wide form. */
ir_node *ir_apply_wide(ir_builder *b, const ir_node *like, ir_node *const *operands);
ir_node *ir_wide_with(ir_builder *b, ir_op op, ir_node *x, uint32_t bits);
/* The same wide vector, computed by wide operations as far as its elements' expressions are alike. */
ir_node *ir_pack(ir_builder *b, ir_node *vector);

bool ir_has_wide_form(ir_op op);
/* Such an operation, or one of those that only wide vectors have. */
ir_node *ir_wide(ir_builder *b, ir_op op, ir_node *x, ir_node *y, ir_node *z);

/* ---- Memory (memory.c). Accesses that the target lacks are made from those it has. */

ir_root *ir_root_create(ir_builder *b, ir_space space, const char *name, ir_node *bytes);
/* The root that holds these bytes. */
ir_root *ir_table(ir_builder *b, const char *name, const uint8_t *data, uint32_t bytes);
ir_node *ir_base(ir_builder *b, ir_root *buffer, uint32_t alignment);
/* `bytes` is the size of `type`, or 1 or 2 for an i32. `alignment` is what the source promises. */
ir_node *ir_load(ir_builder *b, ir_root *root, ir_node *offset, ir_type type, uint32_t bytes,
                 uint32_t alignment);
void ir_store(ir_builder *b, ir_root *root, ir_node *offset, ir_node *value, uint32_t bytes,
              uint32_t alignment);
ir_node *ir_address(ir_builder *b, ir_root *root, ir_node *offset);
ir_node *ir_atomic_update(ir_builder *b, ir_atomic kind, ir_root *root, ir_node *offset, ir_node *value);
/* Starts copying 16 aligned bytes. */
void ir_copy(ir_builder *b, ir_root *to, ir_node *to_offset, ir_root *from, ir_node *from_offset,
             bool cached);
/* An operation that stays where it is put, and is never shared. If it has an effect, any memory may change.
 */
ir_node *ir_in_place(ir_builder *b, ir_op op, ir_type type, ir_node *const *operands);
/* A barrier or a team operation. */
ir_node *ir_collective(ir_builder *b, ir_op op, ir_type type, ir_node *x, ir_node *y);

/* ---- Control flow (control.c) */

void ir_enter(ir_builder *b, ir_block *block);
void ir_leave(ir_builder *b);
bool ir_visible(const ir_node *node);

/* Enters the first arm. */
ir_node *ir_if_begin(ir_builder *b, ir_node *condition);
void ir_if_else(ir_builder *b, ir_node *branch);
void ir_if_end(ir_builder *b, ir_node *branch);
/* After ir_if_end: the value that is x after the first arm and y after the second. */
ir_node *ir_if_merge(ir_builder *b, ir_node *branch, ir_node *x, ir_node *y);

/* Enters the head. */
ir_node *ir_loop_begin(ir_builder *b);
ir_node *ir_loop_carry(ir_builder *b, ir_node *loop, ir_node *initial);
void ir_loop_body(ir_builder *b, ir_node *loop, ir_node *condition);
/* Leaves the loop, and adds it to the kernel if `keep`. */
void ir_loop_end(ir_builder *b, ir_node *loop, bool keep);
/* After ir_loop_end: what a value of the head was when the loop ended. */
ir_node *ir_loop_result(ir_builder *b, ir_node *loop, ir_node *value);

/* ---- Between the builder's own files */

/* A copy of `like` with an identity, in no block. */
ir_node *ir_node_create(ir_builder *b, const ir_node *like);
ir_node *ir_append(ir_builder *b, ir_node *node);
/* A visible node equal to `like`, or else a new one. */
ir_node *ir_share(ir_builder *b, const ir_node *like);
/* The bits of a scalar operation on constants. */
uint64_t ir_fold(ir_op op, ir_scalar result, ir_node *const *operands);
void ir_find_known_bits(ir_node *node);
/* 1 or 0 where the known bits of two i32s settle their comparison, or one truth value settles an AND or an
 * OR; otherwise -1. */
int ir_known_outcome(ir_op op, const ir_node *x, const ir_node *y);
/* A simpler node for a scalar operation whose operands are not all constants, or null. */
ir_node *ir_simplify(ir_builder *b, ir_op op, ir_node *x, ir_node *y, ir_node *z);
/* A wide vector of these elements that is cheaper than putting them together, or null. */
ir_node *ir_compose_wide(ir_builder *b, ir_node *const *elements);
/* A simpler node for an operation on wide vectors of integers, or null. */
ir_node *ir_simplify_wide(ir_builder *b, ir_op op, ir_node *x, ir_node *y);

#endif

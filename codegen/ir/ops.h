/* Every operation of the IR, listed once: X(enumerator, name, operands, flags).
 *
 * Integers have no sign; operations do. Where targets disagree on a corner case, the operation has a
 * precondition and the builder adds the guard, so an emitter can use its language's plain operator.
 * Arithmetic applies to vectors element by element; comparisons and conditions are scalar. */
#ifndef CODEGEN_IR_OPS_H
#define CODEGEN_IR_OPS_H

enum {
    IR_PURE = 1,        /* a function of its operands alone, and safe to evaluate anywhere */
    IR_COMMUTATIVE = 2, /* always pure too */
    IR_EFFECT = 4,      /* kept even if nothing uses its value */
    IR_COLLECTIVE = 8   /* a whole team, or the workgroup, must reach it together */
};

/* In place of a number of operands: as many as the node's ir_warpgroup_shape says. */
enum { IR_LISTS = -2 };
enum { IR_LINE_VECTORS = 5 }; /* as EK_LINE_VECTORS */

/* The conversions of IR_PRINT, and the most of them. */
#define IR_PRINTED_INTEGERS "diuxX"
#define IR_PRINTED_FLOATS "feg"
enum { IR_PRINTED_VALUES = 8 };

#define IR_SYMMETRIC (IR_PURE | IR_COMMUTATIVE)

#define IR_OPS(X)                                                                                            \
    /* Leaves */                                                                                             \
    X(IR_CONST, "const", 0, IR_PURE)             /* `bits` */                                                \
    X(IR_SPEC, "spec", 0, IR_PURE)               /* the kernel's spec constant `index` */                    \
    X(IR_SCALAR, "scalar", 0, IR_PURE)           /* its scalar parameter `index` */                          \
    X(IR_BASE, "base", 0, IR_PURE)               /* where the caller's view of buffer `root` starts */       \
    X(IR_GROUP_ID, "group_id", 0, IR_PURE)       /* along axis `index` */                                    \
    X(IR_GROUP_COUNT, "group_count", 0, IR_PURE) /* along axis `index` */                                    \
    X(IR_LOCAL_ID, "local_id", 0, IR_PURE)       /* team_id * team_width + lane */                           \
    X(IR_TEAM_ID, "team_id", 0, IR_PURE)                                                                     \
    X(IR_LANE, "lane", 0, IR_PURE)                                                                           \
    /* Integers, which wrap. AND, OR, XOR, NOT and the equalities take truth values too. */                  \
    X(IR_ADD, "add", 2, IR_SYMMETRIC)                                                                        \
    X(IR_SUB, "sub", 2, IR_PURE)                                                                             \
    X(IR_MUL, "mul", 2, IR_SYMMETRIC)                                                                        \
    X(IR_UDIV, "udiv", 2, IR_PURE) /* the divisor is not 0 */                                                \
    X(IR_UREM, "urem", 2, IR_PURE)                                                                           \
    X(IR_SDIV, "sdiv", 2, IR_PURE) /* nor does the quotient overflow */                                      \
    X(IR_SHL, "shl", 2, IR_PURE)   /* the count is below the width */                                        \
    X(IR_USHR, "ushr", 2, IR_PURE)                                                                           \
    X(IR_SSHR, "sshr", 2, IR_PURE)                                                                           \
    X(IR_AND, "and", 2, IR_SYMMETRIC)                                                                        \
    X(IR_OR, "or", 2, IR_SYMMETRIC)                                                                          \
    X(IR_XOR, "xor", 2, IR_SYMMETRIC)                                                                        \
    X(IR_NOT, "not", 1, IR_PURE)         /* of a truth value only */                                         \
    X(IR_AND_XOR, "and_xor", 3, IR_PURE) /* (a & b) ^ c, as one instruction where there is one */            \
    X(IR_FUNNEL, "funnel", 3, IR_PURE)   /* the low word of b:a >> c, for c below 32 */                      \
    X(IR_COUNT_ONES, "count_ones", 1, IR_PURE)                                                               \
    X(IR_LEADING_ZEROS, "leading_zeros", 1, IR_PURE) /* 32 for 0 */                                          \
    X(IR_EQ, "eq", 2, IR_SYMMETRIC)                                                                          \
    X(IR_NE, "ne", 2, IR_SYMMETRIC)                                                                          \
    X(IR_ULT, "ult", 2, IR_PURE)                                                                             \
    X(IR_ULE, "ule", 2, IR_PURE)                                                                             \
    X(IR_SLT, "slt", 2, IR_PURE)                                                                             \
    X(IR_SLE, "sle", 2, IR_PURE)                                                                             \
    /* Floats. Unless the kernel is strict, a target may fuse a product into a sum. */                       \
    X(IR_FADD, "fadd", 2, IR_SYMMETRIC)                                                                      \
    X(IR_FSUB, "fsub", 2, IR_PURE)                                                                           \
    X(IR_FMUL, "fmul", 2, IR_SYMMETRIC)                                                                      \
    X(IR_FDIV, "fdiv", 2, IR_PURE)                                                                           \
    X(IR_FMIN, "fmin", 2, IR_PURE)                                                                           \
    X(IR_FMAX, "fmax", 2, IR_PURE)                                                                           \
    X(IR_FMA, "fma", 3, IR_PURE)                                                                             \
    X(IR_FNEG, "fneg", 1, IR_PURE)                                                                           \
    X(IR_FABS, "fabs", 1, IR_PURE)                                                                           \
    X(IR_SQRT, "sqrt", 1, IR_PURE)                                                                           \
    X(IR_FLOOR, "floor", 1, IR_PURE)                                                                         \
    X(IR_CEIL, "ceil", 1, IR_PURE)                                                                           \
    X(IR_TRUNC, "trunc", 1, IR_PURE)                                                                         \
    X(IR_RINT, "rint", 1, IR_PURE) /* ties to even */                                                        \
    X(IR_EXP2, "exp2", 1, IR_PURE) /* these five are the hardware's approximations */                        \
    X(IR_RECIPROCAL, "reciprocal", 1, IR_PURE)                                                               \
    X(IR_LOG2, "log2", 1, IR_PURE)                                                                           \
    X(IR_SIN, "sin", 1, IR_PURE)                                                                             \
    X(IR_COS, "cos", 1, IR_PURE)                                                                             \
    X(IR_FEQ, "feq", 2, IR_SYMMETRIC)                                                                        \
    X(IR_FLT, "flt", 2, IR_PURE)                                                                             \
    X(IR_FLE, "fle", 2, IR_PURE)                                                                             \
    /* Conversions */                                                                                        \
    X(IR_S2F, "s2f", 1, IR_PURE)                                                                             \
    X(IR_U2F, "u2f", 1, IR_PURE)                                                                             \
    X(IR_F2S, "f2s", 1, IR_PURE) /* truncates a value that is in range */                                    \
    X(IR_F2U, "f2u", 1, IR_PURE)                                                                             \
    X(IR_BITCAST, "bitcast", 1, IR_PURE)       /* between i32 and f32 */                                     \
    X(IR_WIDEN_HALF, "widen_half", 1, IR_PURE) /* the low 16 bits, as binary16; the others are ignored */    \
    /* Where the target's facts allow them, and never of constants alone. A pair is two binary16 values. */  \
    X(IR_PICK_BYTES, "pick_bytes", 3, IR_PURE) /* those of b:a that the digits of a constant c name */       \
    X(IR_PACK_HALVES, "pack_halves", 2, IR_PURE)                                                             \
    X(IR_HALVES_MUL, "halves_mul", 2, IR_SYMMETRIC)                                                          \
    X(IR_HALVES_SUB, "halves_sub", 2, IR_PURE)                                                               \
    X(IR_HALVES_FMA, "halves_fma", 3, IR_PURE)                                                               \
    X(IR_HALVES_OF_E4M3, "halves_of_e4m3", 1, IR_PURE)                                                       \
    X(IR_BYTES_DOT, "bytes_dot", 3, IR_PURE) /* c plus the products of the signed bytes of a and b */        \
    /* Choices and vectors */                                                                                \
    X(IR_SELECT, "select", 3, IR_PURE)                                                                       \
    X(IR_COMPOSE, "compose", -1, IR_PURE) /* an operand for each element */                                  \
    X(IR_EXTRACT, "extract", 1, IR_PURE)  /* element `index` */                                              \
    /* Only on CPUs: ek_experimental.h defines these. */                                                     \
    X(IR_MULTIPLY_ADD, "multiply_add", 3, IR_PURE)                                                           \
    X(IR_LARGER, "larger", 2, IR_PURE)                                                                       \
    X(IR_PERMUTE, "permute", 2, IR_PURE)                                                                     \
    X(IR_BLEND, "blend", 3, IR_PURE)                                                                         \
    X(IR_PAIR_SUMS, "pair_sums", 2, IR_PURE)                                                                 \
    X(IR_HALF_SUMS, "half_sums", 2, IR_PURE)                                                                 \
    X(IR_WIDEN_BYTES, "widen_bytes", 1, IR_PURE)                                                             \
    X(IR_WIDEN_SIGNED_BYTES, "widen_signed_bytes", 1, IR_PURE)                                               \
    X(IR_WIDEN_SHORTS, "widen_shorts", 1, IR_PURE)                                                           \
    X(IR_WIDEN_HALVES, "widen_halves", 1, IR_PURE)                                                           \
    X(IR_SPLAT_HALF, "splat_half", 1, IR_PURE) /* IR_WIDEN_HALF of one word, in every element */             \
    X(IR_LOW_HALVES, "low_halves", 1, IR_PURE)                                                               \
    X(IR_JOIN, "join", 2, IR_PURE)                                                                           \
    X(IR_ZIP_LOW, "zip_low", 2, IR_PURE)                                                                     \
    X(IR_ZIP_HIGH, "zip_high", 2, IR_PURE)                                                                   \
    X(IR_LOOKUP_BYTES, "lookup_bytes", 2, IR_PURE)                                                           \
    X(IR_LOOKUP_128, "lookup_128", 3, IR_PURE)                                                               \
    X(IR_BLEND_BYTES, "blend_bytes", 3, IR_PURE)                                                             \
    X(IR_PICK_FIELDS, "pick_fields", 2, IR_PURE)                                                             \
    X(IR_EVEN_FOURS, "even_fours", 2, IR_PURE)                                                               \
    X(IR_ODD_FOURS, "odd_fours", 2, IR_PURE)                                                                 \
    X(IR_SLT_MASK, "slt_mask", 2, IR_PURE) /* comparisons, as all ones or all zeros */                       \
    X(IR_FLT_MASK, "flt_mask", 2, IR_PURE)                                                                   \
    X(IR_FLE_MASK, "fle_mask", 2, IR_PURE)                                                                   \
    X(IR_SMALL_DOT, "small_dot", 3, IR_PURE)                                                                 \
    X(IR_UNSIGNED_DOT, "unsigned_dot", 3, IR_PURE)                                                           \
    X(IR_PRINT, "print", IR_PRINTED_VALUES,                                                                  \
      IR_EFFECT)                             /* printf with the format `key`; floats come as bits */         \
    X(IR_PREFETCH, "prefetch", 1, IR_EFFECT) /* a byte offset in buffer `root`, or beyond it */              \
    /* Memory: `root`, at the byte offset in the first operand, which is a multiple of `access_bytes`. */    \
    X(IR_LOAD, "load", 1, 0)             /* 1 or 2 bytes are zero-extended to i32 */                         \
    X(IR_STORE, "store", 2, IR_EFFECT)   /* 1 or 2 bytes are the low ones of an i32 */                       \
    X(IR_ATOMIC, "atomic", 2, IR_EFFECT) /* `index` is an ir_atomic; gives the old word */                   \
    /* Copies in the background. An address has one user, and counts as a load that is never in registers.   \
     */                                                                                                      \
    X(IR_ADDRESS, "address", 1, 0)                                                                           \
    X(IR_COPY, "copy", 2, IR_EFFECT) /* stores its source; `index` is 1 if that should stay cached */        \
    X(IR_COPY_COMMIT, "copy_commit", 0, IR_EFFECT)                                                           \
    X(IR_COPY_WAIT, "copy_wait", 1, IR_EFFECT) /* until this static number of groups is pending */           \
    /* Where the target has warpgroups: ek_experimental.h defines these, and pointers are addresses. */      \
    X(IR_MBARRIER_INIT, "mbarrier_init", 2, IR_EFFECT)                                                       \
    X(IR_MBARRIER_ARRIVE, "mbarrier_arrive", 1, IR_EFFECT)                                                   \
    X(IR_MBARRIER_WAIT, "mbarrier_wait", 2, IR_EFFECT)                                                       \
    X(IR_CLAIM_REGISTERS, "claim_registers", 1, IR_EFFECT)                                                   \
    X(IR_RELEASE_REGISTERS, "release_registers", 1, IR_EFFECT)                                               \
    X(IR_PROXY_FENCE, "proxy_fence", 0, IR_EFFECT)                                                           \
    X(IR_BULK_COPY, "bulk_copy", 4, IR_EFFECT)                                                               \
    X(IR_WARPGROUP_START, "warpgroup_start", IR_LISTS, IR_EFFECT | IR_COLLECTIVE) /* B, strides, A, sums */  \
    X(IR_WARPGROUP_WAIT, "warpgroup_wait", IR_LISTS,                                                         \
      IR_EFFECT | IR_COLLECTIVE) /* the pending count, sums */                                               \
    /* Where the target has shared products, likewise. */                                                    \
    X(IR_SHARED_PRODUCT, "shared_product", IR_LISTS, IR_EFFECT | IR_COLLECTIVE) /* A, B, sums */             \
    X(IR_STORE_SUMS, "store_sums", IR_LISTS, IR_EFFECT | IR_COLLECTIVE)         /* an address, sums */       \
    X(IR_PART, "part", 1, IR_PURE) /* vector `index` of the sums that an operation with lists gives */       \
    /* Launches that overlap */                                                                              \
    X(IR_ALLOW_NEXT, "allow_next", 0, IR_EFFECT)                                                             \
    X(IR_AWAIT_PREVIOUS, "await_previous", 0, IR_EFFECT)                                                     \
    /* Workgroups and teams. All but the first and last appear only where teams are subgroups. */            \
    X(IR_BARRIER, "barrier", 0, IR_EFFECT | IR_COLLECTIVE)           /* orders shared memory and buffers */  \
    X(IR_TEAM_BARRIER, "team_barrier", 0, IR_EFFECT | IR_COLLECTIVE) /* likewise */                          \
    X(IR_NAMED_BARRIER, "named_barrier", 2, IR_EFFECT | IR_COLLECTIVE) /* as ek_named_barrier */             \
    X(IR_SHUFFLE, "shuffle", 2, IR_COLLECTIVE)                         /* from a lane below the width */     \
    X(IR_SHUFFLE_XOR, "shuffle_xor", 2, IR_COLLECTIVE)                                                       \
    X(IR_BALLOT, "ballot", 1, IR_COLLECTIVE)                                                                 \
    X(IR_ANY, "any", 1, IR_COLLECTIVE)                                                                       \
    X(IR_MATRIX, "matrix", 3, IR_COLLECTIVE) /* as ek_matrix_multiply_add */                                 \
    X(IR_TEAM_UNIFORM, "team_uniform", 1, 0) /* its operand, promised to be the same throughout a team */    \
    /* Control flow: see ir_node. */                                                                         \
    X(IR_IF, "if", 1, 0)                                                                                     \
    X(IR_PHI, "phi", 2, 0)                                                                                   \
    X(IR_LOOP, "loop", 1, 0)                                                                                 \
    X(IR_CARRIED, "carried", 2, 0)                                                                           \
    X(IR_RESULT, "result", 1, 0)                                                                             \
    /* Only in plans, whose integers are checked: docs/bundle.md defines these. */                           \
    X(IR_ARGUMENT, "argument", 0, IR_PURE) /* `key` */                                                       \
    X(IR_GIVEN, "given", 0, IR_PURE)       /* `key` */                                                       \
    X(IR_DEVICE, "device", 0, IR_PURE)     /* `key` */                                                       \
    X(IR_TUNABLE, "tunable", 1, IR_PURE)   /* `key` */                                                       \
    X(IR_SREM, "srem", 2, IR_PURE)                                                                           \
    X(IR_WITHIN, "within", 3, IR_PURE)

typedef enum {
#define X(op, name, operands, flags) op,
    IR_OPS(X)
#undef X
        IR_OP_COUNT
} ir_op;

#endif

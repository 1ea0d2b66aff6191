/* The table of operations. */
#include "codegen/ir/ir.h"

const ir_op_info ir_ops[IR_OP_COUNT] = {
#define X(op, name, operands, flags) [op] = {name, operands, flags},
    IR_OPS(X)
#undef X
};

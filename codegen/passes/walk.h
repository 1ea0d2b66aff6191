/* A kernel's nodes as one flat list, for passes that do not care about its tree. */
#ifndef CODEGEN_PASSES_WALK_H
#define CODEGEN_PASSES_WALK_H

#include "codegen/ir/ir.h"

typedef struct {
    /* Every node once, those without a block too, in the order of execution. A node follows its operands,
     * but for a carried value's second. An if or a loop follows its blocks, and its results follow it. */
    ir_nodes nodes;
    /* By id: the if or loop that has the node in a block, or among its carried values or results. */
    ir_node **owners;
} ir_walk;

ir_walk ir_walk_kernel(const ir_kernel *kernel, arena *scratch);

bool ir_walk_has(const ir_walk *walk, ir_op op);

/* Whether a node is a phi, a carried value or a result: one that its owner assigns. */
static inline bool ir_is_assigned(const ir_node *node) {
    return node->op == IR_PHI || node->op == IR_CARRIED || node->op == IR_RESULT;
}

static inline bool ir_is_load(const ir_node *node) {
    return node->op == IR_LOAD || node->op == IR_ADDRESS;
}

static inline bool ir_is_store(const ir_node *node) {
    return node->op == IR_STORE || node->op == IR_COPY;
}

static inline bool ir_is_access(const ir_node *node) {
    return ir_is_load(node) || ir_is_store(node) || node->op == IR_ATOMIC;
}

/* A root's place among the kernel's, or their count if it is not one of them. */
uint32_t ir_root_index(const ir_kernel *kernel, const ir_root *root);

#endif

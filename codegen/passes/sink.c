/* C compilers keep a long block in the order in which it is written. A kernel that transposes all its input
 * before it uses any would then spill most of it. */
#include "codegen/passes/sink.h"

#include "codegen/passes/walk.h"

typedef struct {
    arena *memory;
    bool *waits; /* by id */
    ir_nodes placed, waiting;
} sinker;

static bool can_wait(const ir_node *node) {
    switch (node->op) {
    case IR_LOAD:
        return node->type.scalar == IR_I32 && node->type.lanes > 1 && node->root->space == IR_BUFFER &&
               node->root->constant;
    case IR_JOIN:
    case IR_ZIP_LOW:
    case IR_ZIP_HIGH:
    case IR_EVEN_FOURS:
    case IR_ODD_FOURS: return true;
    default: return false;
    }
}

static bool uses_waiting(const sinker *s, const ir_node *node) {
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (s->waits[node->operands[i]->id]) return true;
    return false;
}

static void place(sinker *s, ir_node *node) {
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (s->waits[node->operands[i]->id]) place(s, node->operands[i]);
    s->waits[node->id] = false;
    LIST_PUSH(s->memory, s->placed, node);
}

/* Places all that waits, or else the shuffles whose operands are there, which frees those operands'
 * registers. */
static void release(sinker *s, bool all) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < s->waiting.count; i++) {
        ir_node *node = s->waiting.items[i];
        if (s->waits[node->id] && (all || (node->op != IR_LOAD && !uses_waiting(s, node)))) place(s, node);
        if (s->waits[node->id]) s->waiting.items[kept++] = node;
    }
    s->waiting.count = kept;
}

/* Nothing passes a store, which the caller may have aimed at the same memory, nor a barrier, a branch or a
 * loop. */
static void visit(ir_block *block, arena *memory, bool *waits) {
    sinker s = {.memory = memory, .waits = waits};
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        ir_node *node = block->nodes.items[i];
        const bool has_blocks = node->op == IR_IF || node->op == IR_LOOP;
        if (can_wait(node) && (node->op == IR_LOAD || uses_waiting(&s, node))) {
            waits[node->id] = true;
            LIST_PUSH(memory, s.waiting, node);
            continue;
        }
        if (has_blocks || (ir_op_is(node->op, IR_EFFECT) && node->op != IR_PREFETCH)) release(&s, true);
        const bool starts_others = uses_waiting(&s, node);
        place(&s, node);
        if (starts_others) release(&s, false);
        for (int arm = 0; has_blocks && arm < 2; arm++)
            visit(&node->control->blocks[arm], memory, waits);
    }
    release(&s, true);
    for (uint32_t i = 0; i < block->nodes.count; i++)
        block->nodes.items[i] = s.placed.items[i];
}

void ir_sink_shuffles(ir_kernel *kernel, arena *scratch) {
    const ir_walk walk = ir_walk_kernel(kernel, scratch);
    if (ir_walk_has(&walk, IR_ZIP_LOW))
        visit(&kernel->body, scratch, ARENA_ARRAY(scratch, bool, kernel->node_count));
}

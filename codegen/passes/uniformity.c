/* Finds among which lanes each value is the same, and the collective operations that lanes may miss.
 *
 * A value is compared among the lanes that compute it together, so the counter of a loop that lanes leave one
 * by one is uniform inside it, and only the loop's results are not. Every node starts out uniform and can
 * get worse at most twice, which bounds the worklist. */
#include "codegen/passes/passes.h"
#include "codegen/passes/walk.h"

typedef struct {
    arena *memory;
    ir_walk walk;
    ir_nodes *dependants;     /* by id */
    ir_uniformity team, lane; /* what differing by team and by lane come to in this kernel */
} analysis;

static ir_uniformity worse(ir_uniformity a, ir_uniformity b) {
    return a > b ? a : b;
}

static ir_uniformity better(ir_uniformity a, ir_uniformity b) {
    return a < b ? a : b;
}

/* The condition that picks which value a phi or a loop's result takes, or null for other nodes. */
static const ir_node *chooser(const analysis *a, const ir_node *node) {
    return node->op == IR_PHI || node->op == IR_RESULT ? a->walk.owners[node->id]->operands[0] : NULL;
}

static ir_uniformity of_inputs(const analysis *a, const ir_node *node) {
    const ir_node *condition = chooser(a, node);
    ir_uniformity result = condition ? condition->uniformity : IR_PER_WORKGROUP;
    for (uint32_t i = 0; i < node->operand_count; i++)
        result = worse(result, node->operands[i]->uniformity);
    return result;
}

static ir_uniformity of_node(const analysis *a, const ir_node *node) {
    switch (node->op) {
    case IR_LOCAL_ID:
    case IR_LANE:
    case IR_MATRIX:
    case IR_PART:
    case IR_ATOMIC: return a->lane;
    case IR_TEAM_ID: return a->team;
    case IR_LOAD: return node->root->space == IR_PRIVATE ? a->lane : of_inputs(a, node);
    case IR_SHUFFLE:
        return better(node->operands[0]->uniformity, worse(a->team, node->operands[1]->uniformity));
    case IR_SHUFFLE_XOR: return node->operands[0]->uniformity;
    case IR_BALLOT:
    case IR_ANY:
    case IR_TEAM_UNIFORM: return better(a->team, node->operands[0]->uniformity);
    default: return of_inputs(a, node);
    }
}

static void link_dependants(analysis *a) {
    for (uint32_t i = 0; i < a->walk.nodes.count; i++) {
        ir_node *node = a->walk.nodes.items[i];
        node->uniformity = IR_PER_WORKGROUP;
        for (uint32_t j = 0; j < node->operand_count; j++)
            LIST_PUSH(a->memory, a->dependants[node->operands[j]->id], node);
        const ir_node *condition = chooser(a, node);
        if (condition) LIST_PUSH(a->memory, a->dependants[condition->id], node);
    }
}

static void update(const analysis *a, ir_node *node, ir_nodes *changed) {
    const ir_uniformity now = of_node(a, node);
    if (now <= node->uniformity) return;
    node->uniformity = now;
    LIST_PUSH(a->memory, *changed, node);
}

/* A loop's first block counts as conditional: from the second trip on, it is. */
static void set_blocks(ir_block *block, ir_uniformity uniformity) {
    block->uniformity = uniformity;
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        const ir_node *node = block->nodes.items[i];
        for (int arm = 0; node->control && arm < 2; arm++)
            set_blocks(&node->control->blocks[arm], worse(uniformity, node->operands[0]->uniformity));
    }
}

void ir_find_uniformity(ir_kernel *kernel, arena *scratch) {
    const bool one_lane = kernel->lanes && ir_equals(kernel->lanes, 1);
    analysis a = {.memory = scratch,
                  .walk = ir_walk_kernel(kernel, scratch),
                  .dependants = ARENA_ARRAY(scratch, ir_nodes, kernel->node_count),
                  .team = kernel->one_team || one_lane ? IR_PER_WORKGROUP : IR_PER_TEAM,
                  .lane = one_lane ? IR_PER_WORKGROUP : IR_PER_LANE};
    link_dependants(&a);
    ir_nodes changed = {0};
    for (uint32_t i = 0; i < a.walk.nodes.count; i++)
        update(&a, a.walk.nodes.items[i], &changed);
    while (changed.count) {
        const ir_nodes *dependants = &a.dependants[changed.items[--changed.count]->id];
        for (uint32_t i = 0; i < dependants->count; i++)
            update(&a, dependants->items[i], &changed);
    }
    set_blocks(&kernel->body, IR_PER_WORKGROUP);
}

/* The outermost branches around a block that part a workgroup and a team; null where none does. */
typedef struct {
    const ir_node *workgroup, *team;
} partings;

static ir_divergence find_in(const ir_block *block, partings around) {
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        const ir_node *node = block->nodes.items[i];
        const ir_node *branch = node->op == IR_BARRIER ? around.workgroup : around.team;
        if (branch && ir_op_is(node->op, IR_COLLECTIVE)) return (ir_divergence){node, branch};
        if (!node->control) continue;
        partings inside = around;
        if (!inside.workgroup && node->operands[0]->uniformity > IR_PER_WORKGROUP) inside.workgroup = node;
        if (!inside.team && node->operands[0]->uniformity > IR_PER_TEAM) inside.team = node;
        for (int arm = 0; arm < 2; arm++) {
            const ir_divergence found = find_in(&node->control->blocks[arm], inside);
            if (found.operation) return found;
        }
    }
    return (ir_divergence){NULL, NULL};
}

ir_divergence ir_find_divergence(const ir_kernel *kernel) {
    return find_in(&kernel->body, (partings){NULL, NULL});
}

/* Finds what holds a kernel's barriers, and which buffers they must order.
 *
 * Fences cost time, so barriers order only the buffers that are both read and written, and those with stores
 * on either side of a workgroup's barrier, which different lanes might make to one place. */
#include "emitters/print/printer.h"

static bool repeats_around_barrier(const printer *p, const ir_node *node) {
    for (const ir_node *owner = p->walk.owners[node->id]; owner; owner = p->walk.owners[owner->id])
        if (owner->op == IR_LOOP && info_of(p, owner)->parts_stores) return true;
    return false;
}

/* The most that some path to this place has done to a root. */
enum { UNTOUCHED, STORED, STORED_BEFORE_BARRIER };

static void find_fences(printer *p, const ir_block *block, uint8_t *states) {
    const uint32_t roots = p->kernel->roots.count;
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        const ir_node *node = block->nodes.items[i];
        for (uint32_t r = 0; node->op == IR_BARRIER && !node->widened && r < roots; r++)
            if (states[r] == STORED) states[r] = STORED_BEFORE_BARRIER;
        if (node->control) {
            /* A loop's blocks follow each other, and an if's exclude each other. */
            uint8_t *second = node->op == IR_IF ? arena_copy(p->memory, states, roots) : states;
            find_fences(p, &node->control->blocks[0], states);
            find_fences(p, &node->control->blocks[1], second);
            for (uint32_t r = 0; r < roots; r++)
                if (second[r] > states[r]) states[r] = second[r];
        }
        if (!ir_is_access(node) || ir_is_load(node) || node->root->space != IR_BUFFER) continue;
        const ir_root *root = node->root;
        if (root->read || root->atomic || states[root->index] == STORED_BEFORE_BARRIER ||
            repeats_around_barrier(p, node))
            root_info_of(p, root)->fenced = p->fenced = true;
        if (states[root->index] == UNTOUCHED) states[root->index] = STORED;
    }
}

void find_barriers(printer *p) {
    for (uint32_t i = 0; i < p->walk.nodes.count; i++) {
        const ir_node *node = p->walk.nodes.items[i], *owner = p->walk.owners[node->id];
        p->has_barrier |= node->op == IR_BARRIER || node->op == IR_TEAM_BARRIER;
        info_of(p, node)->splits |= node->op == IR_BARRIER;
        if (owner && info_of(p, node)->splits) info_of(p, owner)->splits = true;
        info_of(p, node)->parts_stores |= node->op == IR_BARRIER && !node->widened;
        if (owner && info_of(p, node)->parts_stores) info_of(p, owner)->parts_stores = true;
    }
    if (p->has_barrier)
        find_fences(p, &p->kernel->body, ARENA_ARRAY(p->memory, uint8_t, p->kernel->roots.count));
}

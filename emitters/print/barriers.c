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

static void find_fences(printer *p) {
    uint32_t *first_store = ARENA_ARRAY(p->memory, uint32_t, p->kernel->roots.count); /* its phase, or 0 */
    uint32_t phase = 1;
    for (uint32_t i = 0; i < p->walk.nodes.count; i++) {
        const ir_node *node = p->walk.nodes.items[i];
        phase += node->op == IR_BARRIER && !node->widened;
        if (!ir_is_access(node) || ir_is_load(node) || node->root->space != IR_BUFFER) continue;
        const ir_root *root = node->root;
        if (!first_store[root->index]) first_store[root->index] = phase;
        if (root->read || root->atomic || first_store[root->index] != phase ||
            repeats_around_barrier(p, node))
            root_info_of(p, root)->fenced = p->fenced = true;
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
    if (p->has_barrier) find_fences(p);
}

/* Finds what holds a kernel's barriers, and which buffers they must order.
 *
 * A fence costs as much as a load, so barriers order buffers only where some path has accesses on either side
 * of one, which different lanes might make to one place: any barrier for a buffer that is both read and
 * written, and a workgroup's for one that is only written. */
#include "emitters/print/printer.h"

static bool parts_accesses(const ir_node *node, const ir_root *root) {
    if (root->read) return node->op == IR_BARRIER || node->op == IR_TEAM_BARRIER;
    return node->op == IR_BARRIER && !node->widened;
}

/* The most that some path to this place has done to a root. */
enum { UNTOUCHED, TOUCHED, TOUCHED_BEFORE_BARRIER };

static void find_fences(printer *p, const ir_block *block, uint8_t *states) {
    const uint32_t roots = p->kernel->roots.count;
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        const ir_node *node = block->nodes.items[i];
        for (uint32_t r = 0; r < roots; r++)
            if (states[r] == TOUCHED && parts_accesses(node, p->kernel->roots.items[r]))
                states[r] = TOUCHED_BEFORE_BARRIER;
        /* An if's blocks exclude each other. A loop's follow each other, and a second turn sees all that the
         * first did. */
        for (int turn = 0;
             node->control && turn < (node->op == IR_LOOP && info_of(p, node)->has_barrier ? 2 : 1); turn++) {
            uint8_t *second = node->op == IR_IF ? arena_copy(p->memory, states, roots) : states;
            find_fences(p, &node->control->blocks[0], states);
            find_fences(p, &node->control->blocks[1], second);
            for (uint32_t r = 0; r < roots; r++)
                if (second[r] > states[r]) states[r] = second[r];
        }
        if (!ir_is_access(node) || node->root->space != IR_BUFFER || !node->root->written) continue;
        const ir_root *root = node->root;
        const bool crosses = root->atomic || states[root->index] == TOUCHED_BEFORE_BARRIER;
        p->fenced |= crosses;
        root_info_of(p, root)->fenced |= crosses || root->read;
        if (states[root->index] == UNTOUCHED) states[root->index] = TOUCHED;
    }
}

void find_barriers(printer *p) {
    for (uint32_t i = 0; i < p->walk.nodes.count; i++) {
        const ir_node *node = p->walk.nodes.items[i], *owner = p->walk.owners[node->id];
        p->has_barrier |= node->op == IR_BARRIER || node->op == IR_TEAM_BARRIER;
        info_of(p, node)->splits |= node->op == IR_BARRIER;
        if (owner && info_of(p, node)->splits) info_of(p, owner)->splits = true;
        info_of(p, node)->has_barrier |= node->op == IR_BARRIER || node->op == IR_TEAM_BARRIER;
        if (owner && info_of(p, node)->has_barrier) info_of(p, owner)->has_barrier = true;
    }
    if (p->has_barrier)
        find_fences(p, &p->kernel->body, ARENA_ARRAY(p->memory, uint8_t, p->kernel->roots.count));
}

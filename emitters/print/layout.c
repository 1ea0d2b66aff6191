/* Decides where each value is written.
 *
 * A pure value with one user in its own block is spelled out there, while the line stays short. Everything
 * else is a statement where the IR has it, because kernels place their loads to hide latency.
 *
 * Where lanes are serial, a block is cut at its barriers, and each stretch becomes a loop over the lanes. An
 * if or a loop that holds a barrier is uniform, so it runs once, with its own blocks cut likewise. Uniform
 * arithmetic stays outside the stretches too. A value that is used outside its stretch gets a slot per lane.
 */
#include "emitters/print/printer.h"

#include <string.h>

enum { MAX_WIDTH = 96, MAX_DEPTH = 6, TEMPORARY_WIDTH = 2 };

/* ---- Loops over lanes */

static void place_all(printer *p, const ir_nodes *nodes, uint32_t place);

static void place_tree(printer *p, const ir_node *node, uint32_t place) {
    info_of(p, node)->place = place;
    if (!node->control) return;
    place_all(p, &node->control->carried, place);
    place_all(p, &node->control->blocks[0].nodes, place);
    place_all(p, &node->control->blocks[1].nodes, place);
    place_all(p, &node->control->results, place);
}

static void place_all(printer *p, const ir_nodes *nodes, uint32_t place) {
    for (uint32_t i = 0; i < nodes->count; i++)
        place_tree(p, nodes->items[i], place);
}

/* Whether a node can be computed once, ahead of its stretch. */
static bool can_lead(const printer *p, const ir_node *node, uint32_t stretch) {
    if (!ir_op_is(node->op, IR_PURE) || node->uniformity != IR_PER_WORKGROUP) return false;
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (info_of(p, node->operands[i])->place == stretch) return false;
    return true;
}

static void place_assigned(printer *p, const ir_nodes *nodes) {
    for (uint32_t i = 0; i < nodes->count; i++) {
        value_info *info = info_of(p, nodes->items[i]);
        info->slot = nodes->items[i]->uniformity != IR_PER_WORKGROUP;
        info->place = info->slot ? PLACE_MOVES : PLACE_WORKGROUP;
    }
}

/* `last` is the highest place in use. */
static void cut_block(printer *p, const ir_block *block, uint32_t *last) {
    uint32_t stretch = ++*last;
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        const ir_node *node = block->nodes.items[i];
        if (!info_of(p, node)->splits) {
            if (!can_lead(p, node, stretch)) place_tree(p, node, stretch);
            continue;
        }
        if (node->control) {
            place_assigned(p, &node->control->carried);
            place_assigned(p, &node->control->results);
            cut_block(p, &node->control->blocks[0], last);
            cut_block(p, &node->control->blocks[1], last);
        }
        stretch = ++*last;
    }
}

/* ---- Uses */

static void count_uses(printer *p, const ir_node *user, int change) {
    for (uint32_t i = 0; i < user->operand_count; i++) {
        const ir_node *operand = printed_operand(p, user, i);
        if (operand) info_of(p, operand)->uses += (uint32_t)change;
    }
}

static bool is_unused(const printer *p, const ir_node *node) {
    return node->block && ir_op_is(node->op, IR_PURE) && !info_of(p, node)->uses;
}

/* Splitting offsets leaves some sums and shifts without a user. */
static void find_uses(printer *p) {
    const ir_nodes *nodes = &p->walk.nodes;
    for (uint32_t i = 0; i < nodes->count; i++)
        count_uses(p, nodes->items[i], 1);
    for (uint32_t i = nodes->count; i-- > 0;) {
        if (!is_unused(p, nodes->items[i])) continue;
        info_of(p, nodes->items[i])->inlined = true;
        count_uses(p, nodes->items[i], -1);
    }
}

/* ---- Inlining */

/* The block whose statements read an operand. */
static const ir_block *block_of_use(const printer *p, const ir_node *user, uint32_t operand) {
    const ir_node *owner = p->walk.owners[user->id];
    switch (user->op) {
    case IR_PHI: return &owner->control->blocks[operand];
    case IR_CARRIED: return operand ? &owner->control->blocks[1] : owner->block;
    case IR_RESULT: return &owner->control->blocks[0];
    case IR_LOOP: return &user->control->blocks[0];
    default: return user->block;
    }
}

static bool can_inline(const printer *p, const ir_node *user, uint32_t index) {
    const ir_node *value = printed_operand(p, user, index);
    const value_info *info = info_of(p, value);
    if (value->op == IR_ADDRESS) return true; /* it is an address, which no variable can hold */
    if (!value->block || !ir_op_is(value->op, IR_PURE) || info->uses != 1) return false;
    if (value->block != block_of_use(p, user, index) || info->place != info_of(p, user)->place) return false;
    /* Work in an arm of ?: would make it a branch. */
    if (user->op == IR_SELECT && index > 0) return false;
    /* A qualifier reaches only the arithmetic that ends in a float variable. */
    const bool qualified = p->kernel->strict && p->language->strict_qualifier && value->type.scalar == IR_F32;
    const bool into_float = user->type.scalar == IR_F32 && ir_op_is(user->op, IR_PURE);
    if (qualified && !into_float && value->op != IR_EXTRACT) return false;
    return info->depth < MAX_DEPTH || !ir_op_is(user->op, IR_PURE);
}

/* Less the two characters of the blank that it fills. */
static uint32_t width_in_use(const printer *p, const ir_node *node) {
    if (!node) return 0;
    if (info_of(p, node)->inlined) return info_of(p, node)->width;
    if (ir_is_const(node)) return node->type.scalar == IR_F32 || node->bits > UINT16_MAX ? 9 : 2;
    const size_t subscript = info_of(p, node)->slot ? strlen("[local_id]") : 0;
    return (uint32_t)((node->name ? strlen(node->name) + 1 : TEMPORARY_WIDTH) + subscript);
}

/* Sets a node's width and depth, and returns the widest operand that could be given a name instead. */
static value_info *measure(const printer *p, const ir_node *node) {
    const char *form = form_of(p, node);
    value_info *info = info_of(p, node), *widest = NULL;
    info->width = form ? (uint32_t)strlen(form) : MAX_WIDTH / 4;
    info->depth = 1;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = printed_operand(p, node, i);
        info->width += width_in_use(p, operand);
        value_info *part = operand ? info_of(p, operand) : NULL;
        if (!part || !part->inlined) continue;
        if (part->depth >= info->depth) info->depth = part->depth + 1;
        if (operand->block && operand->op != IR_ADDRESS && (!widest || part->width > widest->width))
            widest = part;
    }
    return widest;
}

static void lay_out_operands(printer *p, const ir_node *user) {
    for (uint32_t i = 0; i < user->operand_count; i++) {
        const ir_node *operand = printed_operand(p, user, i);
        if (!operand || !operand->block) continue;
        value_info *info = info_of(p, operand);
        info->inlined = can_inline(p, user, i);
        info->slot |= info->place != PLACE_WORKGROUP && info->place != info_of(p, user)->place;
    }
}

/* A vector of constants is a literal, and the number of lanes is worth a name. So is a truth value: glslang
 * would make a branch of && with more than a name after it, even in a constant expression. */
static bool is_inlined_constant(const printer *p, const ir_node *node) {
    const value_info *info = info_of(p, node);
    if (node->block || !node->operand_count || node == p->kernel->lanes) return false;
    if (node->type.scalar == IR_BOOL) return false;
    return node->op == IR_COMPOSE || (info->uses <= 1 && info->width <= MAX_WIDTH / 2);
}

static void find_inlining(printer *p) {
    for (uint32_t i = 0; i < p->walk.nodes.count; i++) {
        const ir_node *node = p->walk.nodes.items[i];
        if (is_unused(p, node)) continue;
        if (node->op != IR_CARRIED) lay_out_operands(p, node);
        for (uint32_t j = 0; node->control && j < node->control->carried.count; j++)
            lay_out_operands(p, node->control->carried.items[j]);
        /* Their operands are on lines of their own. */
        if (node->control || ir_is_assigned(node)) continue;
        for (value_info *widest = measure(p, node); widest && info_of(p, node)->width > MAX_WIDTH;
             widest = measure(p, node))
            widest->inlined = false;
        if (is_inlined_constant(p, node)) info_of(p, node)->inlined = true;
    }
}

void find_layout(printer *p) {
    if (p->lane_loops) {
        uint32_t last = PLACE_MOVES;
        cut_block(p, &p->kernel->body, &last);
    }
    find_uses(p);
    find_inlining(p);
}

/* Makes nodes, and shares equal ones. */
#include "codegen/ir/builder.h"

#include <assert.h>
#include <string.h>

/* A rule may look through a long chain of operations, one rewrite within another. */
enum { MAX_REWRITES = 128 };
/* What a search and a new node count for, in steps. Both go to memory that is seldom in a cache. */
enum { SEARCH_WORK = 3, NODE_WORK = 24 };

ir_builder *ir_builder_create(arena *memory, ir_mode mode, const target_facts *target) {
    ir_builder *b = ARENA_NEW(memory, ir_builder);
    *b = (ir_builder){.memory = memory, .mode = mode, .target = target, .known_capacity = 256};
    b->known = ARENA_ARRAY(memory, ir_slot, b->known_capacity);
    b->kernel = ARENA_NEW(memory, ir_kernel);
    b->kernel->team_width = 1;
    b->block = &b->kernel->body;
    return b;
}

ir_node *ir_node_create(ir_builder *b, const ir_node *like) {
    ir_node *node = arena_copy(b->memory, like, sizeof *like);
    node->operands = ARENA_ARRAY(b->memory, ir_node *, like->operand_count);
    for (uint32_t i = 0; like->operands && i < like->operand_count; i++)
        node->operands[i] = like->operands[i];
    node->id = b->kernel->node_count++;
    node->at = b->at;
    node->origin = b->origin;
    b->work += NODE_WORK;
    if (node->type.lanes > b->most_lanes) b->most_lanes = node->type.lanes;
    return node;
}

ir_node *ir_append(ir_builder *b, ir_node *node) {
    node->block = b->block;
    LIST_PUSH(b->memory, b->block->nodes, node);
    return node;
}

/* ---- Sharing */

static bool has_key(ir_op op) {
    return op == IR_ARGUMENT || op == IR_GIVEN || op == IR_DEVICE || op == IR_TUNABLE;
}

static uint32_t hash_of(const ir_node *node) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = (node->op * 8 + node->type.scalar) * odd;
    if (!has_key(node->op)) hash = (hash ^ node->bits) * odd;
    for (uint32_t i = 0; i < node->operand_count; i++)
        hash = (hash ^ (hash >> 29) ^ node->operands[i]->id) * odd;
    return (uint32_t)((hash ^ (hash >> 32)) * odd >> 32); /* so that a counter's values do not cluster */
}

static bool equal(const ir_node *x, const ir_node *y) {
    if (x->op != y->op || !ir_same_type(x->type, y->type) || x->root != y->root) return false;
    if (x->access_bytes != y->access_bytes) return false;
    if (has_key(x->op) ? strcmp(x->key, y->key) != 0 : x->bits != y->bits) return false;
    for (uint32_t i = 0; i < x->operand_count; i++)
        if (x->operands[i] != y->operands[i]) return false;
    return true;
}

/* Comparing hashes first spares a trip to memory for each node that is only in the way. */
static ir_slot *slot_of(const ir_builder *b, const ir_node *like, uint32_t hash) {
    for (uint32_t at = hash;; at++) {
        ir_slot *slot = &b->known[at & (b->known_capacity - 1)];
        if (!slot->node || (slot->hash == hash && like && equal(slot->node, like))) return slot;
    }
}

static void grow_table(ir_builder *b) {
    const ir_slot *old = b->known;
    const uint32_t old_capacity = b->known_capacity;
    b->known_capacity *= 4;
    b->known = ARENA_ARRAY(b->memory, ir_slot, b->known_capacity);
    for (uint32_t i = 0; i < old_capacity; i++)
        if (old[i].node) *slot_of(b, NULL, old[i].hash) = old[i];
}

/* Whether every target can write the node as a constant expression. */
static bool is_static(const ir_node *node) {
    if (node->op == IR_CONST || node->op == IR_SPEC) return true;
    const bool integer =
        (node->op >= IR_ADD && node->op <= IR_NOT) || (node->op >= IR_EQ && node->op <= IR_SLE);
    const bool choice = node->op == IR_SELECT && node->type.scalar != IR_F32;
    if (node->op != IR_COMPOSE && !((integer || choice) && node->type.lanes == 1)) return false;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        if (node->op == IR_COMPOSE ? !ir_is_const(operand) : !operand->is_static) return false;
    }
    return true;
}

static void note_depth(ir_builder *b, ir_node *node) {
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (node->operands[i]->depth >= node->depth && node->depth < UINT16_MAX)
            node->depth = node->operands[i]->depth + 1;
    if (node->depth > b->deepest) b->deepest = node->depth;
}

ir_node *ir_share(ir_builder *b, const ir_node *like) {
    if (2 * b->known_count >= b->known_capacity) grow_table(b);
    const uint32_t hash = hash_of(like);
    ir_slot *slot = slot_of(b, like, hash);
    b->work += SEARCH_WORK;
    if (slot->node && ir_visible(slot->node)) return slot->node;
    if (!slot->node) b->known_count++;
    ir_node *node = ir_node_create(b, like);
    node->is_static = is_static(node);
    *slot = (ir_slot){node, hash};
    if (b->mode == IR_BUILD_KERNEL && node->operand_count && !node->is_static)
        ir_append(b, node);
    else
        note_depth(b, node);
    return node;
}

/* ---- Leaves */

ir_node *ir_const(ir_builder *b, ir_scalar scalar, uint64_t bits) {
    if (scalar == IR_I32 || scalar == IR_F32) bits = (uint32_t)bits;
    if (scalar == IR_BOOL) bits &= 1;
    ir_node **small = bits < IR_SMALL_CONSTANTS ? &b->small[scalar][bits] : NULL;
    if (small && *small) return *small;
    ir_node like = {.op = IR_CONST, .type = ir_scalar_type(scalar), .bits = bits};
    ir_find_known_bits(&like);
    ir_node *node = ir_share(b, &like);
    if (small) *small = node;
    return node;
}

ir_node *ir_real(ir_builder *b, ir_scalar scalar, double value) {
    const union {
        double real;
        uint64_t bits;
    } wide = {value};
    const union {
        float real;
        uint32_t bits;
    } narrow = {(float)value};
    return ir_const(b, scalar, scalar == IR_F64 ? wide.bits : narrow.bits);
}

ir_node *ir_zero(ir_builder *b, ir_type type) {
    return ir_splat(b, ir_const(b, type.scalar, 0), type.lanes);
}

ir_node *ir_leaf(ir_builder *b, ir_op op, ir_scalar scalar, uint32_t index, uint32_t zeros) {
    if (zeros == UINT32_MAX) return ir_const(b, scalar, 0);
    ir_node like = {.op = op, .type = ir_scalar_type(scalar), .zeros = zeros};
    like.index = index;
    return ir_share(b, &like);
}

ir_node *ir_keyed(ir_builder *b, ir_op op, ir_scalar scalar, const char *key, ir_node *operand) {
    return ir_share(b, &(ir_node){.op = op,
                                  .type = ir_scalar_type(scalar),
                                  .key = key,
                                  .operands = &operand,
                                  .operand_count = operand != NULL});
}

/* ---- Vectors */

/* The vector of which these are all the elements in order, or null. */
static ir_node *whole_vector(ir_node *const *elements, uint32_t count) {
    if (elements[0]->op != IR_EXTRACT) return NULL;
    ir_node *whole = elements[0]->operands[0];
    for (uint32_t i = 0; i < count; i++)
        if (elements[i]->op != IR_EXTRACT || elements[i]->operands[0] != whole || elements[i]->index != i)
            return NULL;
    return whole->type.lanes == count ? whole : NULL;
}

ir_node *ir_compose(ir_builder *b, ir_node *const *elements, uint32_t count) {
    assert(count >= 1 && count <= IR_MAX_LANES);
    ir_node *whole = count == 1 ? elements[0] : whole_vector(elements, count);
    if (!whole && count == IR_WIDE_LANES) whole = ir_compose_wide(b, elements);
    if (whole) return whole;
    return ir_share(b, &(ir_node){.op = IR_COMPOSE,
                                  .type = {elements[0]->type.scalar, (uint8_t)count},
                                  .operands = (ir_node **)elements,
                                  .operand_count = (uint8_t)count});
}

ir_node *ir_extract(ir_builder *b, ir_node *vector, uint32_t index) {
    if (vector->type.lanes == 1) return vector;
    if (vector->op == IR_COMPOSE) return vector->operands[index];
    ir_node like = {.op = IR_EXTRACT,
                    .type = ir_scalar_type(vector->type.scalar),
                    .operands = &vector,
                    .operand_count = 1};
    like.index = index;
    return ir_share(b, &like);
}

ir_node *ir_splat(ir_builder *b, ir_node *scalar, uint32_t lanes) {
    ir_node *elements[IR_MAX_LANES] = {0};
    for (uint32_t i = 0; i < lanes; i++)
        elements[i] = scalar;
    return ir_compose(b, elements, lanes);
}

/* ---- Operations */

static ir_type result_type(ir_op op, ir_node *const *operands) {
    ir_type type = operands[op == IR_SELECT]->type;
    if ((op >= IR_EQ && op <= IR_SLE) || (op >= IR_FEQ && op <= IR_FLE)) type.scalar = IR_BOOL;
    if (op == IR_S2F || op == IR_U2F || op == IR_WIDEN_HALF) type.scalar = IR_F32;
    if (op == IR_F2S || op == IR_F2U || op == IR_PACK_HALVES) type.scalar = IR_I32;
    if (op == IR_BITCAST) type.scalar = type.scalar == IR_F32 ? IR_I32 : IR_F32;
    return type;
}

/* Only plain arithmetic is kept whole; the rules of simplify.c see everything else as scalars. */
static bool stays_vector(const ir_builder *b, const ir_node *like) {
    if (like->op == IR_SELECT) return true;
    if (ir_is_wide(like->type))
        return ir_has_wide_form(like->op) &&
               !(like->operands[0]->is_static && like->operands[like->operand_count - 1]->is_static);
    if (like->type.lanes > b->target->vector_lanes || like->op < IR_FADD || like->op > IR_FMAX) return false;
    return !like->operands[0]->is_static || !like->operands[1]->is_static;
}

static ir_node *apply_to_elements(ir_builder *b, const ir_node *like) {
    ir_node *elements[IR_MAX_LANES] = {0};
    for (uint32_t lane = 0; lane < like->type.lanes; lane++) {
        ir_node *operands[3] = {0};
        for (uint32_t i = 0; i < like->operand_count; i++)
            operands[i] = ir_extract(b, like->operands[i], lane);
        elements[lane] = ir_apply(b, like->op, operands[0], operands[1], operands[2]);
    }
    return ir_compose(b, elements, like->type.lanes);
}

static ir_node *rewrite(ir_builder *b, ir_op op, ir_node *const *operands) {
    if (b->rewrites == MAX_REWRITES) return NULL;
    ir_node *x = operands[0], *y = operands[1];
    b->rewrites++;
    ir_node *simpler = ir_is_wide(x->type) && y && x->type.scalar == IR_I32
                           ? ir_simplify_wide(b, op, x, y)
                           : ir_simplify(b, op, x, y, operands[2]);
    b->rewrites--;
    return simpler;
}

ir_node *ir_apply(ir_builder *b, ir_op op, ir_node *x, ir_node *y, ir_node *z) {
    const int count = ir_ops[op].operands;
    assert(ir_op_is(op, IR_PURE) && x && (count >= 2) == (y != NULL) && (count == 3) == (z != NULL));
    assert(!y || ir_same_type(y->type, op == IR_SELECT && z ? z->type : x->type));
    b->work++;
    const bool swap = ir_op_is(op, IR_COMMUTATIVE) && ir_is_const(x);
    ir_node *operands[3] = {swap ? y : x, swap ? x : y, z};
    ir_node like = {
        .op = op, .type = result_type(op, operands), .operands = operands, .operand_count = (uint8_t)count};

    if (like.type.lanes > 1 && !stays_vector(b, &like)) return apply_to_elements(b, &like);
    if (op != IR_WITHIN && ir_is_const(x) && (!y || ir_is_const(y)) && (!z || ir_is_const(z)))
        return ir_const(b, like.type.scalar, ir_fold(op, like.type.scalar, operands));
    ir_node *simpler = rewrite(b, op, operands);
    if (simpler) return simpler;
    ir_find_known_bits(&like);
    if ((like.zeros | like.ones) == UINT32_MAX) return ir_i32(b, like.ones);
    return ir_share(b, &like);
}

/* Looks at a kernel's accesses: how each offset splits, and how each root is used.
 *
 * An offset x + c is best written as (root + x) + c, since then accesses share a register, the constant goes
 * into the instruction, and neighbours can be merged. But the IR's sum wraps at 32 bits and a pointer's does
 * not, so x may be "negative" on its own. The constant is peeled off when x's known bits rule that out, or
 * when an earlier access vouches for a nearby sum: two valid offsets are never that close across the wrap. */
#include "emitters/print/printer.h"

enum {
    /* The bytes below 2^32 that no buffer reaches: plans leave 512, and a view starts up to 16 in. */
    BUFFER_HEADROOM = 512 - 16,
    /* Larger than any other root, and than any constant that an instruction can hold. */
    SMALL = 1 << 24
};

/* Accesses of `root` at one term that are certain to have happened when `block` goes on. Their offsets are
 * term + inner + something between `low` and `high`. */
typedef struct anchor {
    const ir_root *root;
    const ir_block *block;
    uint32_t inner;
    int64_t low, high;
    struct anchor *next; /* for the same term */
} anchor;

/* Whether a node in `inner` runs only after what has been met so far in `outer`. */
static bool follows(const ir_block *inner, const ir_block *outer) {
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

static int64_t signed_distance(uint32_t from, uint32_t to) {
    const uint32_t distance = to - from;
    return distance <= INT32_MAX ? distance : (int64_t)distance - 0x100000000LL;
}

/* An anchor that vouches for term + constant, which the access then extends; or null. */
static const anchor *find_anchor(anchor *a, const ir_node *access, uint32_t constant) {
    enum { TRIES = 8 }; /* bounds the time on a term with thousands of far-flung accesses */
    const int64_t reach = access->root->space == IR_BUFFER ? BUFFER_HEADROOM + access->access_bytes : SMALL;
    for (int tries = 0; a && tries < TRIES; a = a->next, tries++) {
        const int64_t distance = signed_distance(a->inner, constant);
        if (a->root != access->root || !follows(access->block, a->block)) continue;
        if (distance < a->low - reach || distance > a->high + reach) continue;
        if (a->block == access->block && distance < a->low) a->low = distance;
        if (a->block == access->block && distance > a->high) a->high = distance;
        return a;
    }
    return NULL;
}

static address split_sum(printer *p, const ir_node *access, const ir_node *term, uint32_t constant,
                         anchor **anchors) {
    const anchor *known = find_anchor(*anchors, access, constant);
    if (known)
        return (address){
            .term = term, .inner = known->inner, .outer = signed_distance(known->inner, constant)};
    /* The term is at most ~zeros, so it has room for a constant of up to `zeros`. */
    const uint32_t outer = constant <= term->zeros && constant < SMALL ? constant : 0;
    const anchor first = {access->root, access->block, constant - outer, outer, outer, *anchors};
    *anchors = arena_copy(p->memory, &first, sizeof first);
    return (address){.term = term, .inner = first.inner, .outer = outer};
}

/* If term + constant is an index times a whole number of accesses, plus some more, that number; else 0. The
 * sum must not wrap: words[i & 0x7fffffff] has the offset i << 2, and yet is not words[i]. */
static uint32_t accesses_per_step(const ir_node *term, uint32_t constant, uint32_t access_bytes) {
    if ((term->op != IR_SHL && term->op != IR_MUL) || !ir_is_const(term->operands[1])) return 0;
    const uint64_t step = term->op == IR_SHL ? 1ULL << term->operands[1]->bits : term->operands[1]->bits;
    const uint32_t largest_index = ~term->operands[0]->zeros;
    if (step % access_bytes || constant % access_bytes || largest_index * step + constant > UINT32_MAX)
        return 0;
    return (uint32_t)(step / access_bytes);
}

static address split_offset(printer *p, const ir_node *access, anchor **anchors) {
    const ir_node *term = access->operands[0];
    if (ir_is_const(term)) return (address){.outer = (int64_t)term->bits};
    uint32_t constant = 0;
    if (term->op == IR_ADD && ir_is_const(term->operands[1])) {
        constant = (uint32_t)term->operands[1]->bits;
        term = term->operands[0];
    }
    const uint32_t factor =
        p->facts->byte_addressed ? 0 : accesses_per_step(term, constant, access->access_bytes);
    if (factor) return (address){.term = term->operands[0], .factor = factor, .outer = constant};
    return split_sum(p, access, term, constant, &anchors[term->id]);
}

static void note_access(printer *p, const ir_node *access, anchor **anchors) {
    address at = split_offset(p, access, anchors);
    if (!p->facts->byte_addressed) {
        /* Each part of an index must be a whole number of accesses. */
        const uint32_t excess = (uint32_t)at.outer % access->access_bytes;
        at.inner += excess;
        at.outer -= excess;
    }
    info_of(p, access)->at = at;
    root_info_of(p, access->root)->kinds |= 1U << access_kind_of(access);
}

void find_addresses(printer *p) {
    anchor **anchors = ARENA_ARRAY(p->memory, anchor *, p->kernel->node_count); /* by the term's id */
    for (uint32_t i = 0; i < p->walk.nodes.count; i++)
        if (ir_is_access(p->walk.nodes.items[i])) note_access(p, p->walk.nodes.items[i], anchors);
}

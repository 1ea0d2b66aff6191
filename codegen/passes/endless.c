/* Finds loops that no data can end.
 *
 * A loop's condition is followed from trip to trip, on what is known of each bit that it depends on. The loop
 * is endless if the condition surely holds on every trip until those bits repeat. */
#include "codegen/ir/builder.h"
#include "codegen/limits.h"
#include "codegen/passes/passes.h"
#include "codegen/passes/walk.h"

#include <string.h>

/* Operations that are evaluated for all of a kernel's loops, and that one condition may depend on. A loop
 * that needs more is taken to end. */
enum { MAX_EVALUATIONS = 8 * MAX_KNOWN_TRIPS, MAX_SLICE = 4096 };

/* Copies of the nodes that a loop's condition depends on. A copy that is fully known becomes a constant. */
typedef struct {
    arena *memory;
    const ir_walk *walk;
    const ir_node *loop;
    ir_node **copies;  /* by id */
    ir_nodes copied;   /* the originals of all the copies */
    ir_nodes computed; /* the originals, each after its operands */
    ir_nodes carried;  /* the originals */
    bool opaque;       /* it depends on memory that may change, on other lanes or on an inner loop */
    uint64_t *evaluations;
} slice;

static bool is_in_loop(const slice *s, const ir_node *node) {
    for (const ir_block *block = node->block; block; block = block->parent)
        if (block == &s->loop->control->blocks[0]) return true;
    return false;
}

static ir_node *copy_of(slice *s, ir_node *node) {
    if (s->copies[node->id]) return s->copies[node->id];
    ir_node *copy = s->copies[node->id] = arena_copy(s->memory, node, sizeof *node);
    LIST_PUSH(s->memory, s->copied, node);
    if (node->op == IR_CARRIED && s->walk->owners[node->id] == s->loop) {
        LIST_PUSH(s->memory, s->carried, node);
    } else if (is_in_loop(s, node)) {
        const bool follows = node->op == IR_PHI || (node->op == IR_LOAD && node->root->constant) ||
                             (ir_op_is(node->op, IR_PURE) && node->op <= IR_SELECT);
        if (!follows || node->type.lanes > 1 || s->copied.count > MAX_SLICE) {
            s->opaque = true;
            return copy;
        }
        copy->operands = ARENA_ARRAY(s->memory, ir_node *, 3);
        for (uint32_t i = 0; i < node->operand_count; i++)
            copy->operands[i] = copy_of(s, node->operands[i]);
        if (node->op == IR_PHI) copy->operands[2] = copy_of(s, s->walk->owners[node->id]->operands[0]);
        LIST_PUSH(s->memory, s->computed, node);
    }
    return copy;
}

/* ---- What is known of a value */

typedef struct {
    uint32_t zeros, ones;
} known_bits;

static known_bits bits_of(const ir_node *node) {
    if (ir_is_const(node)) return (known_bits){~(uint32_t)node->bits, (uint32_t)node->bits};
    return (known_bits){node->zeros, node->ones};
}

static void set_bits(ir_node *copy, known_bits known) {
    copy->zeros = known.zeros;
    copy->bits = copy->ones = known.ones;
    copy->op = (known.zeros | known.ones) == UINT32_MAX ? IR_CONST : IR_SCALAR;
}

/* A phi's copy has the condition of its `if` after its two values. */
static known_bits bits_of_phi(ir_node *const *operands) {
    if (ir_is_const(operands[2])) return bits_of(operands[operands[2]->bits ? 0 : 1]);
    const known_bits a = bits_of(operands[0]), b = bits_of(operands[1]);
    return (known_bits){a.zeros & b.zeros, a.ones & b.ones};
}

static void evaluate(ir_node *copy, const ir_node *node) {
    ir_node *const *operands = copy->operands;
    if (node->op == IR_PHI) {
        set_bits(copy, bits_of_phi(operands));
        return;
    }
    bool constant = node->op <= IR_WIDEN_HALF || node->op == IR_SELECT;
    for (uint32_t i = 0; i < node->operand_count; i++)
        constant = constant && ir_is_const(operands[i]);
    const int outcome = constant ? -1 : ir_known_outcome(node->op, operands[0], operands[1]);
    if (constant || outcome >= 0) {
        const uint32_t bits =
            constant ? (uint32_t)ir_fold(node->op, node->type.scalar, operands) : (uint32_t)outcome;
        set_bits(copy, (known_bits){~bits, bits});
        return;
    }
    copy->op = node->op;
    copy->zeros = copy->ones = 0;
    ir_find_known_bits(copy);
    set_bits(copy, bits_of(copy));
}

/* Takes `state` through one trip, and says whether there surely is that trip. */
static bool run_trip(const slice *s, known_bits *state) {
    for (uint32_t i = 0; i < s->carried.count; i++)
        set_bits(s->copies[s->carried.items[i]->id], state[i]);
    for (uint32_t i = 0; i < s->computed.count; i++)
        evaluate(s->copies[s->computed.items[i]->id], s->computed.items[i]);
    for (uint32_t i = 0; i < s->carried.count; i++)
        state[i] = bits_of(s->copies[s->carried.items[i]->operands[1]->id]);
    return ir_equals(s->copies[s->loop->operands[0]->id], 1);
}

static known_bits *first_state(const slice *s) {
    known_bits *state = ARENA_ARRAY(s->memory, known_bits, s->carried.count);
    for (uint32_t i = 0; i < s->carried.count; i++)
        state[i] = bits_of(s->carried.items[i]->operands[0]);
    return state;
}

/* ---- Two ways to know */

/* The bits that all trips share keep the condition true, as in `for (k = 0; k != 7; k += 4)`. */
static bool holds_on_common_bits(const slice *s) {
    known_bits *common = first_state(s), *next = first_state(s);
    for (bool shrank = true; shrank;) {
        if (!run_trip(s, next)) return false;
        shrank = false;
        for (uint32_t i = 0; i < s->carried.count; i++) {
            next[i] = (known_bits){next[i].zeros & common[i].zeros, next[i].ones & common[i].ones};
            shrank |= next[i].zeros != common[i].zeros || next[i].ones != common[i].ones;
            common[i] = next[i];
        }
    }
    return true;
}

/* Brent's search for a cycle, which also gives up on the loop once it passes the limit. */
static bool outlasts_the_limit(const slice *s) {
    known_bits *state = first_state(s), *earlier = first_state(s);
    const size_t bytes = s->carried.count * sizeof *state;
    for (uint32_t trips = 1; trips <= MAX_KNOWN_TRIPS; trips++) {
        *s->evaluations += s->computed.count;
        if (*s->evaluations > MAX_EVALUATIONS || !run_trip(s, state)) return false;
        if (memcmp(state, earlier, bytes) == 0) return true;
        if ((trips & (trips - 1)) == 0) memcpy(earlier, state, bytes);
    }
    return true;
}

static bool is_endless(slice *s) {
    copy_of(s, s->loop->operands[0]);
    for (uint32_t i = 0; i < s->carried.count; i++)
        copy_of(s, s->carried.items[i]->operands[1]);
    /* A condition that no trip changes ends the loop only before it starts. */
    if (!s->carried.count && !s->opaque) return !ir_equals(s->loop->operands[0], 0);
    return holds_on_common_bits(s) || outlasts_the_limit(s);
}

const ir_node *ir_find_endless_loop(const ir_kernel *kernel, arena *scratch) {
    const ir_walk walk = ir_walk_kernel(kernel, scratch);
    ir_node **copies = ARENA_ARRAY(scratch, ir_node *, kernel->node_count);
    uint64_t evaluations = 0;
    for (uint32_t i = 0; i < walk.nodes.count; i++) {
        const ir_node *loop = walk.nodes.items[i];
        if (loop->op != IR_LOOP) continue;
        slice s = {
            .memory = scratch, .walk = &walk, .loop = loop, .copies = copies, .evaluations = &evaluations};
        if (is_endless(&s)) return loop;
        for (uint32_t j = 0; j < s.copied.count; j++)
            copies[s.copied.items[j]->id] = NULL;
    }
    return NULL;
}

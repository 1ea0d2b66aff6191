/* The primitives that let a kernel's work overlap its copies, and its neighbours in a plan. A target without
 * them does everything in order, which keeps every promise that they make. */
#include "codegen/specialise/specialiser.h"

static ir_root *root_in(specialiser *s, value pointer, ir_space space, const char *side) {
    ir_root *root = pointer.object ? pointer.object->root : NULL;
    if (!root || root->space != space)
        fail(s, "copy from one of the kernel's buffers to one EK_SHARED array",
             "the %s of an asynchronous copy must be in %s", side,
             space == IR_SHARED ? "shared memory" : "a buffer");
    if (pointer.node->ones & 15)
        fail(s, "copy whole aligned pieces",
             "the %s of an asynchronous copy is not at a multiple of 16 bytes", side);
    return root;
}

static value copy(specialiser *s, const primitive_call *c) {
    const value to = c->given.values[0], from = c->given.values[1];
    ir_root *shared = root_in(s, to, IR_SHARED, "destination");
    ir_copy(s->b, shared, to.node, root_in(s, from, IR_BUFFER, "source"), from.node, c->detail);
    return (value){0};
}

static value order_copies(specialiser *s, const primitive_call *c) {
    ir_node *pending = c->detail == IR_COPY_WAIT ? c->given.values[0].node : NULL;
    if (pending && !pending->is_static)
        fail(s, "compute it from constants, EK_CONST and EK_SPEC parameters",
             "the number of pending groups must be known when the pipeline is created");
    if (s->b->target->async_copies) ir_in_place(s->b, (ir_op)c->detail, ir_scalar_type(IR_VOID), &pending);
    return (value){0};
}

static value named_barrier(specialiser *s, const primitive_call *c) {
    ir_node *teams = c->given.values[1].node;
    if (!s->b->target->async_copies || !s->b->kernel->subgroups || !teams->is_static)
        fail(s, "test EK_ASYNC_COPIES, and give it a size from constants and EK_SPEC parameters",
             "this kernel cannot have named barriers");
    ir_collective(s->b, IR_NAMED_BARRIER, ir_scalar_type(IR_VOID), c->given.values[0].node, teams);
    return (value){0};
}

static value order_launches(specialiser *s, const primitive_call *c) {
    if (s->b->target->overlaps_launches) ir_in_place(s->b, (ir_op)c->detail, ir_scalar_type(IR_VOID), NULL);
    return (value){0};
}

const primitive overlap_primitives[] = {
    {"ek_copy_async", copy, false},
    {"ek_copy_async_cached", copy, true},
    {"ek_copy_commit", order_copies, IR_COPY_COMMIT},
    {"ek_copy_wait", order_copies, IR_COPY_WAIT},
    {"ek_named_barrier", named_barrier, 0},
    {"ek_allow_next_launch", order_launches, IR_ALLOW_NEXT},
    {"ek_await_previous_launch", order_launches, IR_AWAIT_PREVIOUS},
    {NULL, NULL, 0},
};

/* The primitives of kernels: the workgroup's shape, a lane's place in it, team operations and atomics.
 * Where teams are not subgroups, team operations are the prelude's, on shared memory. */
#include "codegen/specialise/specialiser.h"

enum { MAX_TEAM_WIDTH = 32, MAX_LANES = 1024, MATRIX_LANES = 32 };

static value declare_workgroup(specialiser *s, const primitive_call *c) {
    ir_builder *b = s->b;
    const bool of_teams = c->detail;
    const int64_t width = of_teams ? known_integer(s, c->given.values[1], "a team's width") : 1;
    ir_node *teams = c->given.values[0].node;
    if (s->declared_workgroup || s->used_workgroup || b->block != &b->kernel->body)
        fail(s, "call it once, at the start of the kernel",
             "the workgroup's size is stated too late, or twice");
    if (width < 1 || width > MAX_TEAM_WIDTH || (width & (width - 1)))
        fail(s, "use a power of two up to 32", "a team cannot have %lld lanes", (long long)width);
    if (!teams->is_static)
        fail(s, "compute it from constants, EK_CONST and EK_SPEC parameters",
             "the workgroup's size must be known when the pipeline is created");
    if (s->one_team) teams = ir_i32(b, 1);
    if (ir_is_const(teams) && (!teams->bits || teams->bits * (uint64_t)width > MAX_LANES))
        fail(s, "use 1 to 1024 lanes; every device allows 128", "a workgroup cannot have %llu lanes",
             (unsigned long long)teams->bits * (unsigned long long)width);
    s->declared_workgroup = true;
    b->kernel->lanes = ir_with(b, IR_MUL, teams, (uint64_t)width);
    b->kernel->team_width = (uint32_t)width;
    b->kernel->one_team = ir_equals(teams, 1);
    b->kernel->subgroups = b->target->subgroups && width > 1 && width == b->target->team_width;
    s->teams = teams;
    return (value){0};
}

static value make_strict(specialiser *s, const primitive_call *c) {
    (void)c;
    s->b->kernel->strict = true;
    return (value){0};
}

static value pin_invariants(specialiser *s, const primitive_call *c) {
    (void)c;
    s->pins_invariants = true;
    return (value){0};
}

/* ---- Places */

static value along_axis(specialiser *s, const primitive_call *c) {
    const int64_t axis = known_integer(s, c->given.values[0], "the axis");
    if (axis > 2) fail(s, "use 0, 1 or 2", "there is no axis %lld", (long long)axis);
    return number(ir_leaf(s->b, (ir_op)c->detail, IR_I32, (uint32_t)axis, 0x80000000));
}

static ir_node *index_below(specialiser *s, ir_op op, const ir_node *count, uint32_t at_most) {
    const uint32_t largest = (ir_is_const(count) ? (uint32_t)count->bits : at_most) - 1;
    return ir_leaf(s->b, op, IR_I32, 0, largest ? ~(UINT32_MAX >> __builtin_clz(largest)) : UINT32_MAX);
}

typedef enum { LOCAL_ID, LOCAL_SIZE, TEAM_ID, TEAM_COUNT, TEAM_WIDTH, LANE } place_query;

static value place(specialiser *s, const primitive_call *c) {
    const ir_kernel *kernel = s->b->kernel;
    ir_node *width = ir_i32(s->b, kernel->team_width);
    s->used_workgroup = true;
    switch ((place_query)c->detail) {
    case LOCAL_SIZE: return number(kernel->lanes);
    case TEAM_COUNT: return number(s->teams);
    case TEAM_WIDTH: return number(width);
    case LANE: return number(index_below(s, IR_LANE, width, 0));
    case TEAM_ID:
        if (kernel->team_width > 1)
            return number(index_below(s, IR_TEAM_ID, s->teams, MAX_LANES / kernel->team_width));
        break;
    case LOCAL_ID: break;
    }
    return number(index_below(s, IR_LOCAL_ID, kernel->lanes, MAX_LANES));
}

/* ---- Working together */

static value barrier(specialiser *s, const primitive_call *c) {
    const ir_kernel *kernel = s->b->kernel;
    const bool alone = c->detail == IR_BARRIER ? ir_equals(kernel->lanes, 1) : kernel->team_width == 1;
    s->used_workgroup = true;
    if (!alone) ir_collective(s->b, (ir_op)c->detail, ir_scalar_type(IR_VOID), NULL, NULL);
    return (value){0};
}

static value shuffle(specialiser *s, const primitive_call *c) {
    ir_builder *b = s->b;
    const ir_op op = (ir_op)c->detail;
    ir_node *x = c->given.values[0].node,
            *lane = ir_with(b, IR_AND, c->given.values[1].node, b->kernel->team_width - 1);
    s->used_workgroup = true;
    if (b->kernel->team_width == 1 || x->is_static || (op == IR_SHUFFLE_XOR && ir_equals(lane, 0)))
        return number(x);
    if (b->kernel->subgroups) return number(ir_collective(b, op, x->type, x, lane));
    const bool real = x->type.scalar == IR_F32;
    if (op == IR_SHUFFLE_XOR)
        lane = ir_binary(b, IR_XOR, place(s, &(primitive_call){.detail = LANE}).node, lane);
    const value values[] = {number(real ? ir_unary(b, IR_BITCAST, x) : x), number(lane)};
    ir_node *bits = call_prelude(s, "ek_shuffle_through_memory", values).node;
    return number(real ? ir_unary(b, IR_BITCAST, bits) : bits);
}

static value vote(specialiser *s, const primitive_call *c) {
    ir_builder *b = s->b;
    const ir_op op = (ir_op)c->detail;
    const value given = c->given.values[0];
    s->used_workgroup = true;
    if (b->kernel->team_width == 1) return convert_value(s, given, &type_bool, c->function->result);
    if (op == IR_ANY && given.node->is_static) return given;
    if (b->kernel->subgroups)
        return number(ir_collective(b, op, ir_type_of(s, c->function->result), given.node, NULL));
    return convert_value(s, call_prelude(s, "ek_ballot_through_memory", &given), &type_u32,
                         c->function->result);
}

static value matrix_product(specialiser *s, const primitive_call *c) {
    const value *given = c->given.values;
    s->used_workgroup = true;
    if (s->b->kernel->team_width != MATRIX_LANES)
        fail(s, "declare the workgroup with ek_workgroup_of_teams(teams, 32)",
             "a matrix product needs a team of %d lanes, not %u", MATRIX_LANES, s->b->kernel->team_width);
    if (!s->b->target->matrices) return call_prelude(s, "ek_portable_matrix_multiply_add", given);
    ir_node *const operands[] = {given[0].node, given[1].node, given[2].node};
    return number(ir_in_place(s->b, IR_MATRIX, operands[2]->type, operands));
}

static value team_uniform(specialiser *s, const primitive_call *c) {
    ir_node *x = c->given.values[0].node;
    if (x->is_static || s->b->kernel->team_width == 1) return number(x);
    return number(ir_collective(s->b, IR_TEAM_UNIFORM, x->type, x, NULL));
}

/* ---- Memory */

static value atomic(specialiser *s, const primitive_call *c) {
    const value word = c->given.values[0];
    ir_root *root = word.object ? word.object->root : NULL;
    if (!root || root->constant || root->space == IR_PRIVATE)
        fail(s, "use plain arithmetic on a private variable",
             "%s needs a word in a writable buffer or in shared memory", c->function->name);
    root->updated = true;
    return number(ir_atomic_update(s->b, (ir_atomic)c->detail, root, word.node, c->given.values[1].node));
}

static value prefetch(specialiser *s, const primitive_call *c) {
    value place = c->given.values[0];
    ir_root *root = place.object ? place.object->root : NULL;
    const bool can = s->b->target->serial_lanes || s->b->target->async_copies;
    if (!can || !root || root->space != IR_BUFFER) return (value){0};
    const ir_node like = {.op = IR_PREFETCH,
                          .type = ir_scalar_type(IR_VOID),
                          .root = root,
                          .operands = &place.node,
                          .operand_count = 1};
    ir_append(s->b, ir_node_create(s->b, &like));
    return (value){0};
}

static value misalignment(specialiser *s, const primitive_call *c) {
    return number(ir_with(s->b, IR_AND, c->given.values[0].node, 15));
}

const primitive kernel_primitives[] = {
    {"ek_workgroup", declare_workgroup, false},
    {"ek_workgroup_of_teams", declare_workgroup, true},
    {"ek_strict", make_strict, 0},
    {"ek_pin_invariants", pin_invariants, 0},
    {"ek_group_id", along_axis, IR_GROUP_ID},
    {"ek_group_count", along_axis, IR_GROUP_COUNT},
    {"ek_local_id", place, LOCAL_ID},
    {"ek_local_size", place, LOCAL_SIZE},
    {"ek_team_id", place, TEAM_ID},
    {"ek_team_count", place, TEAM_COUNT},
    {"ek_team_width", place, TEAM_WIDTH},
    {"ek_lane", place, LANE},
    {"ek_barrier", barrier, IR_BARRIER},
    {"ek_team_barrier", barrier, IR_TEAM_BARRIER},
    {"ek_shuffle_u32", shuffle, IR_SHUFFLE},
    {"ek_shuffle_f32", shuffle, IR_SHUFFLE},
    {"ek_shuffle_xor_u32", shuffle, IR_SHUFFLE_XOR},
    {"ek_shuffle_xor_f32", shuffle, IR_SHUFFLE_XOR},
    {"ek_team_ballot", vote, IR_BALLOT},
    {"ek_team_any", vote, IR_ANY},
    {"ek_matrix_multiply_add", matrix_product, 0},
    {"ek_team_uniform_u32", team_uniform, 0},
    {"ek_team_uniform_f32", team_uniform, 0},
    {"ek_atomic_add", atomic, IR_ATOMIC_ADD},
    {"ek_atomic_min", atomic, IR_ATOMIC_MIN},
    {"ek_atomic_max", atomic, IR_ATOMIC_MAX},
    {"ek_atomic_and", atomic, IR_ATOMIC_AND},
    {"ek_atomic_or", atomic, IR_ATOMIC_OR},
    {"ek_atomic_xor", atomic, IR_ATOMIC_XOR},
    {"ek_atomic_exchange", atomic, IR_ATOMIC_EXCHANGE},
    {"ek_prefetch", prefetch, 0},
    {"ek_misalignment", misalignment, 0},
    {NULL, NULL, 0},
};

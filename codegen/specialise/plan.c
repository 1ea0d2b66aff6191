/* The primitives of plans, and the way from a plan's IR to the nodes and steps of codegen/plan.h. */
#include "codegen/specialise/instance.h"

#include <string.h>

static plan *plan_of(const specialiser *s) {
    return &s->instance->variant->plan;
}

/* ---- Nodes */

static plan_ref add_node(specialiser *s, plan_node node) {
    _Static_assert(sizeof node == 24 + sizeof node.name, "a key has no padding");
    plan *p = plan_of(s);
    const plan_ref *known = map_get(&s->instance->plan_nodes, &node, sizeof node), fresh = p->nodes.count;
    if (known) return *known;
    LIST_PUSH(s->memory, p->nodes, node);
    map_put(&s->instance->plan_nodes, &node, sizeof node, arena_copy(s->memory, &fresh, sizeof fresh));
    return fresh;
}

static plan_ref negation(specialiser *s, plan_ref truth) {
    return add_node(
        s, (plan_node){.op = PLAN_EQUAL, .operands = {truth, add_node(s, (plan_node){.op = PLAN_CONST})}});
}

static plan_ref lower_operation(specialiser *s, const ir_node *node, const plan_ref *x) {
    static const plan_op same[IR_OP_COUNT] = {[IR_ARGUMENT] = PLAN_ARGUMENT,
                                              [IR_GIVEN] = PLAN_GIVEN,
                                              [IR_DEVICE] = PLAN_DEVICE,
                                              [IR_TUNABLE] = PLAN_TUNABLE,
                                              [IR_ADD] = PLAN_ADD,
                                              [IR_SUB] = PLAN_SUBTRACT,
                                              [IR_MUL] = PLAN_MULTIPLY,
                                              [IR_SDIV] = PLAN_DIVIDE,
                                              [IR_SREM] = PLAN_REMAINDER,
                                              [IR_SHL] = PLAN_SHIFT_LEFT,
                                              [IR_SSHR] = PLAN_SHIFT_RIGHT,
                                              [IR_AND] = PLAN_AND,
                                              [IR_OR] = PLAN_OR,
                                              [IR_XOR] = PLAN_XOR,
                                              [IR_EQ] = PLAN_EQUAL,
                                              [IR_SLT] = PLAN_LESS,
                                              [IR_SELECT] = PLAN_SELECT,
                                              [IR_WITHIN] = PLAN_WITHIN};
    switch (node->op) {
    case IR_CONST: return add_node(s, (plan_node){.op = PLAN_CONST, .value = (int64_t)node->bits});
    case IR_NOT: return negation(s, x[0]);
    case IR_NE: return negation(s, add_node(s, (plan_node){.op = PLAN_EQUAL, .operands = {x[0], x[1]}}));
    case IR_SLE: return negation(s, add_node(s, (plan_node){.op = PLAN_LESS, .operands = {x[1], x[0]}}));
    default: break;
    }
    if (!same[node->op]) {
        s->b->at = node->at;
        fail(s, "pass the float on, and compute with it in the kernel",
             "a plan computes with integers only, and can only compare floats");
    }
    const char *name = node->op >= IR_ARGUMENT && node->op <= IR_TUNABLE ? node->key : NULL;
    return add_node(s, (plan_node){.op = same[node->op], .operands = {x[0], x[1], x[2]}, .name = name});
}

/* ---- A float is its bit pattern. */

static ir_node *float_magnitude(ir_builder *b, ir_node *bits) {
    return ir_with(b, IR_AND, bits, INT32_MAX);
}

/* An integer in the order of the floats, with the two zeros equal. */
static ir_node *float_rank(ir_builder *b, ir_node *bits) {
    ir_node *magnitude = float_magnitude(b, bits);
    return ir_select(b, ir_binary(b, IR_EQ, magnitude, bits), magnitude,
                     ir_binary(b, IR_SUB, ir_const(b, IR_I64, 0), magnitude));
}

static ir_node *float_bits(ir_builder *b, ir_node *real) {
    if (ir_is_const(real)) return ir_const(b, IR_I64, real->bits);
    return ir_share(
        b,
        &(ir_node){.op = IR_BITCAST, .type = ir_scalar_type(IR_I64), .operands = &real, .operand_count = 1});
}

static ir_node *float_comparison(ir_builder *b, const ir_node *node) {
    ir_node *x = float_bits(b, node->operands[0]), *y = float_bits(b, node->operands[1]);
    ir_node *numbers = ir_binary(b, IR_AND, ir_with(b, IR_SLE, float_magnitude(b, x), 0x7f800000),
                                 ir_with(b, IR_SLE, float_magnitude(b, y), 0x7f800000));
    const ir_op op = node->op == IR_FEQ ? IR_EQ : node->op == IR_FLT ? IR_SLT : IR_SLE;
    return ir_binary(b, IR_AND, numbers, ir_binary(b, op, float_rank(b, x), float_rank(b, y)));
}

plan_ref lower_to_plan(specialiser *s, ir_node *node) {
    instance_state *state = s->instance;
    if (node->op == IR_BITCAST && node->type.scalar == IR_I64) return lower_to_plan(s, node->operands[0]);
    if (node->op >= IR_FEQ && node->op <= IR_FLE && node->operands[0]->type.scalar == IR_F32)
        return lower_to_plan(s, float_comparison(s->b, node));
    while (state->lowered.count <= node->id)
        LIST_PUSH(s->memory, state->lowered, 0);
    if (!state->lowered.items[node->id]) {
        plan_ref operands[IR_MAX_LANES] = {0};
        for (uint32_t i = 0; i < node->operand_count; i++)
            operands[i] = lower_to_plan(s, node->operands[i]);
        const plan_ref lowered = lower_operation(s, node, operands);
        state->lowered.items[node->id] = lowered + 1;
    }
    return state->lowered.items[node->id] - 1;
}

void add_step(specialiser *s, plan_step step) {
    if (plan_of(s)->steps.count == MAX_PLAN_STEPS)
        fail(s, "loop in a kernel instead, or over its grid",
             "the plan has more than the limit of %d launches, requirements and extents", MAX_PLAN_STEPS);
    step.when = lower_to_plan(s, s->path);
    LIST_PUSH(s->memory, plan_of(s)->steps, step);
}

/* ---- Arguments */

plan_argument *argument_named(specialiser *s, const char *name) {
    plan_argument *argument = plan_of(s)->arguments.items;
    while (strcmp(argument->name, name) != 0)
        argument++;
    return argument;
}

static const char *element_name(const ast_type *type) {
    static const char *const integers[2][3] = {{"u8", "u16", "u32"}, {"i8", "i16", "i32"}};
    while (type->kind == AST_VECTOR || type->kind == AST_ARRAY)
        type = type->element;
    if (type->kind == AST_REAL && type->size == 4) return "f32";
    return type->kind == AST_INTEGER && type->size <= 4 ? integers[type->is_signed][type->size / 2] : "bytes";
}

value plan_parameter(specialiser *s, const ast_variable *parameter) {
    const ast_type *type = parameter->type;
    plan_argument argument = {.name = parameter->name, .type = ARGUMENT_INT};
    value v;
    s->b->at = parameter->at;
    if (type->kind == AST_POINTER) {
        argument.type = ARGUMENT_BUFFER;
        argument.element = element_name(type->element);
        argument.alignment = type->element->alignment ? type->element->alignment : 1;
        v = object_address(s, ARENA_NEW(s->memory, object));
        *v.object = (object){.name = parameter->name, .argument = parameter};
    } else if (type->kind == AST_REAL && type->size == 4) {
        argument.type = ARGUMENT_FLOAT;
        v = number(ir_keyed(s->b, IR_ARGUMENT, IR_F32, parameter->name, NULL));
    } else if (type->kind == AST_INTEGER || type->kind == AST_BOOL) {
        v = convert_value(s, number(ir_keyed(s->b, IR_ARGUMENT, IR_I64, parameter->name, NULL)), &type_i64,
                          type);
    } else {
        fail(s, "give the operator integers, floats and pointers, and build the rest in its plan",
             "an operator cannot take '%s' as a '%s'", parameter->name, type->spelling);
    }
    count_steps(s, plan_of(s)->arguments.count);
    for (uint32_t i = 0; i < plan_of(s)->arguments.count; i++)
        if (!strcmp(plan_of(s)->arguments.items[i].name, argument.name))
            fail(s, "rename the parameter, or launch the kernel from an EK_OPERATOR",
                 "a kernel with no operator gets '%s' as an argument for its grid", argument.name);
    LIST_PUSH(s->memory, plan_of(s)->arguments, argument);
    return v;
}

/* Whether this code belongs to an operator that another one has called. */
static bool in_called_operator(const specialiser *s) {
    for (const frame *f = s->frame; f && f->caller; f = f->caller)
        if (f->function->role == AST_OPERATOR) return true;
    return false;
}

/* A called operator may have been given part of a buffer, or else scratch or no buffer, which gives null. */
static plan_argument *buffer_argument(specialiser *s, const primitive_call *c) {
    const value pointer = c->given.values[0];
    const bool is_argument = pointer.object && pointer.object->argument;
    if (in_called_operator(s)) return is_argument ? argument_named(s, pointer.object->argument->name) : NULL;
    if (!is_argument || !ir_equals(pointer.node, 0))
        fail(s, "pass the parameter as it is", "%s takes one of the operator's buffers", c->function->name);
    return argument_named(s, pointer.object->argument->name);
}

/* ---- Primitives */

static const char *message_with_values(specialiser *s, const char *message, const primitive_call *c) {
    text out = {.memory = s->memory};
    for (uint32_t i = 2; i < c->given.count && strstr(message, "{}"); i++) {
        const char *hole = strstr(message, "{}");
        const value v = c->given.values[i];
        text_append(&out, message, (size_t)(hole - message));
        if (v.object && v.object->string)
            text_add(&out, v.object->string);
        else if (ir_is_const(v.node))
            text_printf(
                &out, "%lld",
                (long long)(c->given.types[i]->is_signed ? ir_signed_value(v.node) : (int64_t)v.node->bits));
        else
            text_add(&out, "{}");
        message = hole + 2;
    }
    text_add(&out, message);
    return text_string(&out);
}

value require(specialiser *s, const primitive_call *c) {
    ir_node *holds = c->given.values[0].node;
    if (ir_equals(holds, 1)) return (value){0};
    const char *message = message_with_values(s, known_string(s, c->given.values[1]), c);
    if (ir_equals(holds, 0) && ir_equals(s->path, 1)) {
        /* One of the library's is about the instance, and its source would not help. */
        const source_location at = users_location(s);
        diag_fail(s->diag, at.file && at.file->library ? (source_location){0} : at, NULL, "%s", message);
    }
    if (!in_plan(s))
        fail(s, "check it in the EK_OPERATOR", "a kernel's requirement must be known at generation");
    plan_step step = {.kind = STEP_REQUIRE,
                      .require = {.holds = lower_to_plan(s, holds), .message = message}};
    for (uint32_t i = 2; i < c->given.count; i++)
        if (!ir_is_const(c->given.values[i].node))
            LIST_PUSH(s->memory, step.require.values, lower_to_plan(s, c->given.values[i].node));
    add_step(s, step);
    return (value){0};
}

static value given(specialiser *s, const primitive_call *c) {
    const value v = c->given.values[c->given.count - 1];
    const ir_node *node = v.node;
    while (node->op == IR_WITHIN || node->op == IR_NE ||
           (node->op == IR_SELECT && ir_equals(node->operands[1], 1)))
        node = node->operands[0]; /* its conversion to the parameter's type */
    const char *name = v.object && v.object->argument ? v.object->argument->name
                       : node->op == IR_ARGUMENT      ? node->key
                                                      : NULL;
    const bool is_pointer = c->given.types[c->given.count - 1]->kind == AST_POINTER;
    if (is_pointer ? !v.object : ir_equals(v.node, (uint64_t)INT64_MIN))
        return number(ir_bool(s->b, false)); /* NULL or EK_OMITTED */
    /* A called operator cannot make its caller's arguments optional. */
    if (in_called_operator(s)) {
        if (name) return number(ir_keyed(s->b, IR_GIVEN, IR_BOOL, name, NULL));
        if (is_pointer) return number(ir_bool(s->b, true));
        return number(v.node->type.scalar == IR_I64 ? ir_with(s->b, IR_NE, v.node, (uint64_t)INT64_MIN)
                                                    : ir_bool(s->b, true));
    }
    if (!name)
        fail(s, "ask before computing with it", "ek_given takes one of the operator's arguments, as it came");
    argument_named(s, name)->optional = true;
    return number(ir_keyed(s->b, IR_GIVEN, IR_BOOL, name, NULL));
}

static void require_of_buffer(specialiser *s, ir_node *holds, const char *message) {
    if (!ir_equals(holds, 1))
        add_step(s, (plan_step){.kind = STEP_REQUIRE,
                                .require = {.holds = lower_to_plan(s, holds), .message = message}});
}

static value extent(specialiser *s, const primitive_call *c) {
    const plan_argument *argument = buffer_argument(s, c);
    const value pointer = c->given.values[0];
    ir_node *bytes = c->given.values[1].node;
    if (!pointer.object) {
        require_of_buffer(s, ir_with(s->b, IR_EQ, bytes, 0),
                          "a called operator needs a buffer that it was not given");
        return (value){0};
    }
    ir_node *end = ir_equals(pointer.node, 0) ? bytes : ir_binary(s->b, IR_ADD, pointer.node, bytes);
    if (argument)
        add_step(s, (plan_step){.kind = STEP_EXTENT, .extent = {argument->name, lower_to_plan(s, end)}});
    else
        require_of_buffer(s, ir_binary(s->b, IR_SLE, end, s->instance->scratch_bytes->cells[0].node),
                          "a called operator needs more scratch than it was given");
    return (value){0};
}

static value alignment(specialiser *s, const primitive_call *c) {
    plan_argument *argument = buffer_argument(s, c);
    const int64_t bytes = known_integer(s, c->given.values[1], "an alignment");
    if (bytes < 1 || bytes > 16 || (bytes & (bytes - 1)))
        fail(s, "use 1, 2, 4, 8 or 16", "a buffer cannot ask for an alignment of %lld", (long long)bytes);
    if (argument && bytes > argument->alignment) argument->alignment = (uint32_t)bytes;
    require_of_buffer(
        s, ir_with(s->b, IR_EQ, ir_with(s->b, IR_AND, c->given.values[0].node, (uint64_t)bytes - 1), 0),
        "a called operator was given a misaligned part of a buffer");
    return (value){0};
}

static value default_params(specialiser *s, const primitive_call *c) {
    plan_argument *argument = buffer_argument(s, c);
    const format_info *format = format_pointed_at(s, c->given.values[1]);
    if (!argument) return (value){0};
    /* Parameters that have no defaults are the caller's to give. */
    if (format->has_defaults || !format->params_bytes) argument->optional = true;
    if (format->has_defaults) {
        argument->defaults = format->name;
        list_format(s, format);
    }
    return (value){0};
}

static value scratch(specialiser *s, const primitive_call *c) {
    instance_state *state = s->instance;
    ir_node *start = state->scratch_bytes->cells[0].node;
    ir_node *padded =
        ir_with(s->b, IR_AND, ir_with(s->b, IR_ADD, c->given.values[0].node, 15), ~(uint64_t)15);
    set_cell(s, state->scratch_bytes, 0,
             number(ir_equals(start, 0) ? padded : ir_binary(s->b, IR_ADD, start, padded)));
    object *memory = state->scratch;
    if (s->b->target->separate_scratch && state->scratch_areas++) {
        memory = arena_copy(s->memory, memory, sizeof *memory);
        memory->area = state->scratch_areas - 1;
        memory->area_start = start;
        memory->area_bytes = c->given.values[0].node;
    }
    return (value){.node = start, .object = memory, .alignment = 16};
}

static value device(specialiser *s, const primitive_call *c) {
    /* In the order of ek_limit. */
    static const char *const names[] = {"compute_units", "max_lanes",      "max_shared",     "max_groups_x",
                                        "max_groups_y",  "max_groups_z",   "max_loop_trips", "warpgroups",
                                        "subgroup_size", "shared_products"};
    const uint64_t limit = (uint64_t)known_integer(s, c->given.values[0], "the limit");
    if (limit >= COUNT_OF(names)) fail(s, "name an ek_limit", "there is no such limit");
    if ((!strcmp(names[limit], "subgroup_size") && !s->b->target->wider_subgroups) ||
        (!strcmp(names[limit], "shared_products") && !s->b->target->shared_products))
        return integer_of(s, &type_i64, 0);
    return number(ir_keyed(s->b, IR_DEVICE, IR_I64, names[limit], NULL));
}

static value tunable(specialiser *s, const primitive_call *c) {
    const char *key = known_string(s, c->given.values[0]);
    if (!*key || key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        fail(s, "use lower-case letters, digits and _", "'%s' cannot be a tuning key", key);
    return number(ir_keyed(s->b, IR_TUNABLE, IR_I64, key, c->given.values[1].node));
}

static value grid(specialiser *s, const primitive_call *c) {
    for (int axis = 0; axis < 3; axis++)
        set_cell(s, s->instance->grid[axis], 0, c->given.values[axis]);
    return (value){0};
}

const primitive plan_primitives[] = {
    {"ek_given", given, 0},
    {"ek_extent", extent, 0},
    {"ek_alignment", alignment, 0},
    {"ek_default_params", default_params, 0},
    {"ek_scratch", scratch, 0},
    {"ek_device", device, 0},
    {"ek_tunable", tunable, 0},
    {"ek_grid", grid, 0},
    {NULL, NULL, 0},
};

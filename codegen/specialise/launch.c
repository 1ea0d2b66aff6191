/* A plan's call of a kernel: builds the kernel for its EK_CONST arguments, and records the launch. */
#include "codegen/specialise/instance.h"

#include <string.h>

/* ---- Arguments known at generation */

static void add_constant(specialiser *s, known_scalars *constants, const ast_variable *parameter, value v) {
    const bool timeless = !v.object || v.object->constant || v.object->string;
    if (!ir_is_const(v.node) || !timeless)
        fail(s, "pass a constant, or the address of a static const object; or drop EK_CONST",
             "the argument for '%s' must be known at generation", parameter->name);
    LIST_PUSH(s->memory, *constants,
              {v.node->bits, v.object ? v.object->constant : NULL, v.object ? v.object->string : NULL,
               v.function, 0});
}

/* Whether a part of an EK_FOLDED argument is a known number or a null pointer. */
static bool folds(value v) {
    return !v.object && ir_is_const(v.node);
}

/* Struct members go in the order in which kernel.c binds them. */
static void add_folded(specialiser *s, known_scalars *constants, const ast_type *type, value v) {
    count_step(s);
    if (type->kind != AST_STRUCT) {
        const bool known = type->kind != AST_VECTOR && !ast_is_aggregate(type) && folds(v);
        LIST_PUSH(s->memory, *constants, {.bits = known ? v.node->bits : 0, .passed = !known});
        return;
    }
    for (uint32_t i = 0; i < type->fields.count; i++) {
        const ast_field *field = &type->fields.items[i];
        add_folded(s, constants, field->type, load(s, pointer_at(s, v, field->offset), field->type));
    }
}

static known_scalars constants_of(specialiser *s, const ast_function *function, arguments given) {
    known_scalars constants = {0};
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const ast_variable *parameter = function->parameters.items[i];
        if (parameter->folded) add_folded(s, &constants, parameter->type, given.values[i]);
        if (parameter->storage != AST_CONST_PARAMETER) continue;
        const layout *l = layout_of(s, parameter->type);
        for (uint32_t j = 0; j < l->leaves.count; j++) {
            value v = given.values[i];
            if (ast_is_aggregate(parameter->type))
                v = load(s, pointer_at(s, v, l->leaves.items[j].offset), l->leaves.items[j].type);
            add_constant(s, &constants, parameter, v);
        }
    }
    return constants;
}

static uint32_t kernel_for(specialiser *s, const ast_function *function, known_scalars constants) {
    instance_state *state = s->instance;
    count_steps(s, state->built.count);
    for (uint32_t i = 0; i < state->built.count; i++) {
        const built_kernel *built = &state->built.items[i];
        if (built->kernel->function == function &&
            (!constants.count ||
             !memcmp(built->constants.items, constants.items, constants.count * sizeof(known_scalar))))
            return i;
    }
    if (state->built.count == MAX_KERNELS)
        fail(s, "make some of the EK_CONST parameters ordinary ones",
             "the plan launches more than the limit of %d different kernels", MAX_KERNELS);
    compiled_kernel *kernel = build_kernel(s, function, &constants);
    LIST_PUSH(s->memory, state->built, {constants, kernel});
    LIST_PUSH(s->memory, state->variant->kernels, kernel);
    return state->built.count - 1;
}

/* ---- Arguments at run time */

static plan_bound bound_to(specialiser *s, value pointer, const ast_type *type,
                           const kernel_binding *binding) {
    const object *o = pointer.object;
    if (!o) return (plan_bound){.kind = BOUND_NOTHING};
    if (o->scratch)
        return (plan_bound){.kind = BOUND_SCRATCH,
                            .offset = lower_to_plan(s, pointer.node),
                            .area = o->area,
                            .area_start = o->area ? lower_to_plan(s, o->area_start) : 0,
                            .area_bytes = o->area ? lower_to_plan(s, o->area_bytes) : 0};
    if (!o->argument)
        fail(s, "pass one of the operator's buffers, or scratch; to choose, launch in both arms of an if",
             "which buffer '%s' gets must be known at generation", binding->name);
    plan_argument *argument = argument_named(s, o->argument->name);
    argument->access |= binding->access;
    if (type->element->alignment > argument->alignment) argument->alignment = type->element->alignment;
    return (plan_bound){
        .kind = BOUND_ARGUMENT, .argument = argument->name, .offset = lower_to_plan(s, pointer.node)};
}

/* Passes an argument to a launch. Struct members go in the order in which kernel.c binds them. */
static void pass(specialiser *s, plan_step *step, const compiled_kernel *kernel, const ast_type *type,
                 value v, bool folded) {
    count_step(s);
    if (folded && type->kind != AST_STRUCT && folds(v)) return;
    if (type->kind == AST_POINTER) {
        LIST_PUSH(s->memory, step->launch.buffers,
                  bound_to(s, v, type, &kernel->bindings.items[step->launch.buffers.count]));
    } else if (type->kind == AST_STRUCT) {
        for (uint32_t i = 0; i < type->fields.count; i++) {
            const ast_field *field = &type->fields.items[i];
            pass(s, step, kernel, field->type, load(s, pointer_at(s, v, field->offset), field->type), folded);
        }
    } else {
        LIST_PUSH(s->memory, step->launch.scalars, lower_to_plan(s, v.node));
    }
}

/* ---- The workgroup's size and memory: a kernel's static node, as a function of this launch's specs. */

/* A plan computes in 64 bits, and a kernel in 32. Sums and products have the right low half, and are cut to
 * it only where the rest would matter. */
typedef struct {
    specialiser *s;
    ir_node *const *specs;
    map done;
} launch_sizes;

static bool may_overflow(const ir_node *node) {
    switch (node->op) {
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_SHL:
    case IR_SDIV:
    case IR_SREM:
    case IR_SSHR: return true;
    default: return false;
    }
}

static ir_node *loosely(launch_sizes *sizes, const ir_node *node);

static ir_node *as_unsigned(launch_sizes *sizes, const ir_node *node) {
    ir_node *loose = loosely(sizes, node);
    return may_overflow(node) ? ir_with(sizes->s->b, IR_AND, loose, UINT32_MAX) : loose;
}

static ir_node *as_signed(launch_sizes *sizes, const ir_node *node) {
    ir_builder *b = sizes->s->b;
    const uint64_t sign = UINT64_C(1) << 31;
    return ir_with(b, IR_SUB, ir_with(b, IR_XOR, as_unsigned(sizes, node), sign), sign);
}

static ir_node *operand_at_launch(launch_sizes *sizes, const ir_node *node, uint32_t index) {
    const ir_node *operand = node->operands[index];
    switch (node->op) {
    case IR_ADD: /* the builder subtracts a constant by adding its complement */
    case IR_SUB: return ir_is_const(operand) ? as_signed(sizes, operand) : loosely(sizes, operand);
    case IR_MUL: return index ? as_signed(sizes, operand) : as_unsigned(sizes, operand);
    case IR_SSHR: return index ? as_unsigned(sizes, operand) : as_signed(sizes, operand);
    case IR_SDIV:
    case IR_SREM:
    case IR_SLT:
    case IR_SLE: return as_signed(sizes, operand);
    case IR_AND: return index == 0 ? loosely(sizes, operand) : as_unsigned(sizes, operand);
    default: return as_unsigned(sizes, operand);
    }
}

static ir_node *loosely(launch_sizes *sizes, const ir_node *node) {
    static const ir_op checked[IR_OP_COUNT] = {
        [IR_UDIV] = IR_SDIV, [IR_UREM] = IR_SREM, [IR_USHR] = IR_SSHR, [IR_ULT] = IR_SLT, [IR_ULE] = IR_SLE};
    ir_builder *b = sizes->s->b;
    count_step(sizes->s);
    if (node->op == IR_SPEC) return sizes->specs[node->index];
    if (node->op == IR_CONST) return ir_const(b, node->type.scalar == IR_BOOL ? IR_BOOL : IR_I64, node->bits);
    ir_node *result = map_get_at(&sizes->done, node), *operands[3] = {0};
    if (result) return result;
    for (uint32_t i = 0; i < node->operand_count; i++)
        operands[i] = operand_at_launch(sizes, node, i);
    result =
        ir_apply(b, checked[node->op] ? checked[node->op] : node->op, operands[0], operands[1], operands[2]);
    map_put_at(&sizes->done, node, result);
    return result;
}

static plan_ref at_launch(launch_sizes *sizes, const ir_node *node) {
    return lower_to_plan(sizes->s, as_unsigned(sizes, node));
}

void launch(specialiser *s, const ast_function *function, arguments given) {
    instance_state *state = s->instance;
    if (!state->grid[0]->cells[0].node)
        fail(s, "call ek_grid first", "'%s' is launched without a grid", function->name);
    plan_step step = {.kind = STEP_LAUNCH};
    step.launch.kernel = kernel_for(s, function, constants_of(s, function, given));
    const compiled_kernel *kernel = state->built.items[step.launch.kernel].kernel;
    ir_node **specs = ARENA_ARRAY(s->memory, ir_node *, kernel->specs.count);
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const ast_variable *parameter = function->parameters.items[i];
        if (parameter->storage == AST_PARAMETER)
            pass(s, &step, kernel, parameter->type, given.values[i], parameter->folded);
        if (parameter->storage != AST_SPEC_PARAMETER) continue;
        specs[step.launch.specs.count] = given.values[i].node;
        LIST_PUSH(s->memory, step.launch.specs, lower_to_plan(s, given.values[i].node));
    }
    while (step.launch.buffers.count < kernel->bindings.count)
        LIST_PUSH(s->memory, step.launch.buffers, {.kind = BOUND_NOTHING});
    for (int axis = 0; axis < 3; axis++)
        step.launch.grid[axis] = lower_to_plan(s, state->grid[axis]->cells[0].node);
    launch_sizes sizes = {s, specs, {.memory = s->memory}};
    for (uint32_t i = step.launch.specs.count; i < kernel->specs.count; i++) {
        specs[i] = as_unsigned(&sizes, kernel->specs.items[i].formula);
        LIST_PUSH(s->memory, step.launch.specs, lower_to_plan(s, specs[i]));
    }
    step.launch.lanes = at_launch(&sizes, kernel->code->lanes);
    step.launch.shared_bytes = at_launch(&sizes, kernel->code->shared_bytes);
    add_step(s, step);
}

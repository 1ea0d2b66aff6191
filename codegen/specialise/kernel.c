/* Builds one kernel: binds its parameters, runs its body, and checks the result against the target. */
#include "codegen/passes/passes.h"
#include "codegen/passes/pin.h"
#include "codegen/passes/sink.h"
#include "codegen/passes/walk.h"
#include "codegen/specialise/instance.h"

#include <assert.h>
#include <string.h>

typedef struct {
    specialiser *s;
    compiled_kernel *kernel;
    const known_scalar *next_constant;
    bool folding; /* whether the present parameter is EK_FOLDED */
} binder;

/* A name that hosts see. Where the target cannot spell a byte of it, x and two hex digits stand in. */
static const char *public_name(const specialiser *s, const char *name) {
    if (!s->b->target->ascii_names) return name;
    text spelt = {.memory = s->memory};
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        text_printf(&spelt, *c > '~' || *c == '$' ? "x%02x" : "%c", *c);
    return spelt.chars;
}

/* ---- Parameters */

static value bind_constant(binder *to, const ast_type *type) {
    specialiser *s = to->s;
    const known_scalar known = *to->next_constant++;
    if (type->kind == AST_REAL) return number(ir_const(s->b, ir_type_of(s, type).scalar, known.bits));
    if (type->kind != AST_POINTER) return integer_of(s, type, (int64_t)known.bits);
    object *o = known.constant ? constant_object(s, known.constant)
                : known.string ? string_object(s, known.string)
                               : NULL;
    value pointer = pointer_at(s, object_address(s, o), (uint32_t)known.bits);
    pointer.function = known.function;
    return pointer;
}

static value bind_spec(binder *to, const ast_variable *parameter) {
    specialiser *s = to->s;
    if (parameter->type->kind != AST_INTEGER || parameter->type->size != 4)
        fail(s, "make it a uint32_t", "the EK_SPEC parameter '%s' is a '%s'", parameter->name,
             parameter->type->spelling);
    LIST_PUSH(s->memory, to->kernel->specs,
              {public_name(s, parameter->name), (uint32_t)parameter->default_value, NULL});
    return number(ir_leaf(s->b, IR_SPEC, IR_I32, to->kernel->specs.count - 1, 0));
}

static value bind_buffer(binder *to, const char *name, const ast_type *type) {
    specialiser *s = to->s;
    const uint32_t alignment = type->element->alignment ? type->element->alignment : 1;
    ir_root *root = ir_root_create(s->b, IR_BUFFER, name, NULL);
    root->constant = type->points_to_const;
    root->binding = to->kernel->bindings.count;
    LIST_PUSH(s->memory, to->kernel->bindings, {.name = name});
    return (value){
        .node = ir_base(s->b, root, alignment), .object = object_for_root(s, root), .alignment = alignment};
}

static value bind_scalar(binder *to, const char *name, const ast_type *type) {
    specialiser *s = to->s;
    if (type->size > 4 || type->kind == AST_VECTOR || ast_is_aggregate(type))
        fail(s, "pass 32-bit integers and floats, structs of them, or a pointer",
             "a kernel cannot take '%s' as a '%s'", name, type->spelling);
    const scalar_kind kind = type->kind == AST_REAL ? SCALAR_F32 : type->is_signed ? SCALAR_I32 : SCALAR_U32;
    LIST_PUSH(s->memory, to->kernel->scalars, {name, kind});
    const value v = number(
        ir_leaf(s->b, IR_SCALAR, kind == SCALAR_F32 ? IR_F32 : IR_I32, to->kernel->scalars.count - 1, 0));
    return kind == SCALAR_F32 ? v : convert_value(s, v, &type_u32, type);
}

static const char *member_name(binder *to, const char *whole, const char *member) {
    bool taken = false;
    for (uint32_t i = 0; i < to->kernel->function->parameters.count; i++) {
        const ast_variable *other = to->kernel->function->parameters.items[i];
        const bool sibling =
            other->name != whole && other->storage == AST_PARAMETER && other->type->kind == AST_STRUCT;
        taken = taken || !strcmp(other->name, member) || (sibling && find_member(other->type, member));
    }
    return taken ? arena_printf(to->s->memory, "%s_%s", whole, member) : member;
}

/* A struct is passed as its members. */
static value bind_run_time(binder *to, const char *name, const ast_type *type, bool nested) {
    specialiser *s = to->s;
    count_step(s);
    if (to->folding && type->kind != AST_STRUCT) {
        if (!to->next_constant->passed) return bind_constant(to, type);
        to->next_constant++;
    }
    if (type->kind == AST_POINTER) return bind_buffer(to, name, type);
    if (type->kind != AST_STRUCT) return bind_scalar(to, name, type);
    const value whole = object_address(s, object_create(s, name, type, NULL));
    for (uint32_t i = 0; i < type->fields.count; i++) {
        const ast_field *field = &type->fields.items[i];
        const char *member =
            nested ? arena_printf(s->memory, "%s_%s", name, field->name) : member_name(to, name, field->name);
        store(s, pointer_at(s, whole, field->offset), field->type,
              bind_run_time(to, member, field->type, true));
    }
    return whole;
}

static value bind(binder *to, const ast_variable *parameter) {
    specialiser *s = to->s;
    s->b->at = parameter->at;
    to->folding = parameter->folded;
    if (parameter->storage == AST_SPEC_PARAMETER) return bind_spec(to, parameter);
    if (parameter->storage != AST_CONST_PARAMETER)
        return bind_run_time(to, parameter->name, parameter->type, false);
    object *o = object_create(s, parameter->name, parameter->type, NULL);
    for (uint32_t i = 0; i < o->layout->leaves.count; i++)
        o->cells[i] = bind_constant(to, o->layout->leaves.items[i].type);
    return load(s, object_address(s, o), parameter->type);
}

/* ---- Finishing */

/* With each spec constant at its default, or else at 1. */
static ir_node *with_specs(specialiser *s, const compiled_kernel *kernel, const ir_node *node,
                           bool defaults) {
    count_step(s);
    if (node->op == IR_SPEC)
        return ir_i32(s->b, !defaults ? 1 : kernel->specs.items[node->index].default_value);
    if (ir_is_const(node)) return ir_const(s->b, node->type.scalar, node->bits);
    ir_node *operands[3] = {0};
    for (uint32_t i = 0; i < node->operand_count; i++)
        operands[i] = with_specs(s, kernel, node->operands[i], defaults);
    return ir_apply(s->b, node->op, operands[0], operands[1], operands[2]);
}

static void lay_out_memory(specialiser *s, compiled_kernel *kernel) {
    ir_builder *b = s->b;
    ir_node *shared = ir_i32(b, 0);
    for (uint32_t i = 0; i < b->kernel->roots.count; i++) {
        ir_root *root = b->kernel->roots.items[i];
        if (root->space == IR_SHARED) {
            root->offset = shared;
            shared =
                ir_binary(b, IR_ADD, shared, ir_with(b, IR_AND, ir_with(b, IR_ADD, root->bytes, 15), ~15u));
        }
        if (root->space != IR_BUFFER) continue;
        if (root->data) {
            root->binding = kernel->bindings.count;
            const char *name = arena_printf(s->memory, "%s_%u", root->name, root->binding);
            LIST_PUSH(s->memory, kernel->bindings,
                      {name, ACCESS_READ, root->data, (uint32_t)root->bytes->bits});
        }
        /* Atomics that stand in for narrow stores do not make a buffer an input. */
        const bool read = root->read || (root->atomic && root->updated);
        kernel->bindings.items[root->binding].access =
            (read ? ACCESS_READ : 0) | (root->written || root->atomic ? ACCESS_WRITE : 0);
        kernel->uses_bytes |= (root->access_widths & 1) != 0;
        kernel->uses_shorts |= (root->access_widths & 2) != 0;
    }
    /* The emitter passes such conditions through a word of its own. */
    if (b->target->proves_uniformity && ir_find_unproven(b->kernel, s->memory))
        shared = ir_with(b, IR_ADD, shared, 16);
    b->kernel->shared_bytes = shared;
    kernel->small_shared_bytes = with_specs(s, kernel, shared, false)->bits;
    kernel->uses_subgroups = b->kernel->subgroups;
    kernel->uses_byte_dots = b->has_byte_dots;
    kernel->widest_vector = b->most_lanes;
}

/* Makes a size that is computed from spec constants a spec constant of its own. */
static void derive_spec(specialiser *s, compiled_kernel *kernel, const char *name, ir_node **size) {
    if (!(*size)->operand_count) return;
    uint32_t index = 0;
    while (index < kernel->specs.count && kernel->specs.items[index].formula != *size)
        index++;
    if (index == kernel->specs.count) {
        const ir_node *usual = with_specs(s, kernel, *size, true);
        /* No name in C has a space, so this is no parameter's. */
        LIST_PUSH(s->memory, kernel->specs,
                  {arena_printf(s->memory, "%s %u", name, index),
                   ir_is_const(usual) ? (uint32_t)usual->bits : 0, *size});
    }
    *size = ir_leaf(s->b, IR_SPEC, IR_I32, index, 0);
}

static void derive_sizes(specialiser *s, compiled_kernel *kernel) {
    ir_kernel *code = kernel->code;
    derive_spec(s, kernel, "lanes", &code->lanes);
    for (uint32_t i = 0; i < code->roots.count; i++)
        if (code->roots.items[i]->space == IR_SHARED)
            derive_spec(s, kernel, "shared_bytes", &code->roots.items[i]->bytes);
}

static void check_limit(specialiser *s, const char *what, uint64_t needed, uint32_t limit) {
    const target_facts *target = s->b->target;
    if (limit && needed > limit)
        fail(s, "make the kernel or its tile smaller",
             "'%s' needs %llu %s; the limit of the %s variant for %s is %u", s->b->kernel->name,
             (unsigned long long)needed, what, target->variant, target->name, limit);
}

static uint64_t bytes_in(const ir_kernel *code, ir_space space) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < code->roots.count; i++)
        if (code->roots.items[i]->space == space) bytes += code->roots.items[i]->bytes->bits;
    return bytes;
}

/* Serial lanes that take turns, from barrier to barrier, hold their private memory all at once. */
static uint64_t stack_bytes(specialiser *s, const ir_kernel *code) {
    const uint64_t bytes = bytes_in(code, IR_PRIVATE);
    const ir_nodes nodes = ir_walk_kernel(code, s->memory).nodes;
    for (uint32_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == IR_BARRIER)
            return bytes * (ir_is_const(code->lanes) ? code->lanes->bits : s->b->target->max_lanes);
    return bytes;
}

static uint32_t nesting_of(const ir_block *block) {
    uint32_t deepest = 0;
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        const ir_control *control = block->nodes.items[i]->control;
        for (int arm = 0; control && arm < 2; arm++) {
            const uint32_t depth = 1 + nesting_of(&control->blocks[arm]);
            if (depth > deepest) deepest = depth;
        }
    }
    return deepest;
}

static void check_limits(specialiser *s, const compiled_kernel *kernel) {
    const target_facts *target = s->b->target;
    const ir_kernel *code = kernel->code;
    uint32_t push_words = kernel->scalars.count;
    for (uint32_t i = 0; i < kernel->bindings.count; i++)
        push_words += !kernel->bindings.items[i].data;
    s->b->at = kernel->function->at;
    if (ir_is_const(code->lanes)) check_limit(s, "lanes", code->lanes->bits, target->max_lanes);
    if (ir_is_const(code->shared_bytes))
        check_limit(s, "bytes of shared memory", code->shared_bytes->bits, target->max_shared_bytes);
    if (target->serial_lanes)
        check_limit(s, "bytes for its lanes' arrays", stack_bytes(s, code), target->max_stack_bytes);
    check_limit(s, "bytes for a lane's arrays and small tables",
                bytes_in(code, IR_PRIVATE) + bytes_in(code, IR_TABLE), target->max_private_bytes);
    check_limit(s, "EK_SPEC parameters", kernel->specs.count, MAX_SPECS);
    check_limit(s, "nested branches and loops", nesting_of(&code->body), target->max_nesting);
    check_limit(s, "buffers", kernel->bindings.count, target->max_bindings);
    check_limit(s, "bytes of scalar arguments", 4ull * push_words, target->max_push_bytes);
}

/* Without subgroups, a team can only wait for its lanes by waiting for the whole workgroup. */
static bool widen_team_barriers(ir_block *block) {
    bool any = false;
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        ir_node *node = block->nodes.items[i];
        any |= node->op == IR_TEAM_BARRIER;
        if (node->op == IR_TEAM_BARRIER) {
            node->op = IR_BARRIER;
            node->widened = true;
        }
        for (int arm = 0; node->control && arm < 2; arm++)
            any |= widen_team_barriers(&node->control->blocks[arm]);
    }
    return any;
}

/* A loop that lanes leave at different times is nearly always a short one that shares work out among them.
 * Drivers unroll those into long prologues, which a brief kernel pays for in instruction fetches. */
static void keep_divergent_loops_rolled(const ir_block *block) {
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        const ir_node *node = block->nodes.items[i];
        if (node->op == IR_LOOP && node->operands[0]->uniformity == IR_PER_LANE)
            node->control->keep_rolled = true;
        for (int arm = 0; node->control && arm < 2; arm++)
            keep_divergent_loops_rolled(&node->control->blocks[arm]);
    }
}

static void check_uniformity(specialiser *s) {
    const ir_divergence found = ir_find_divergence(s->b->kernel);
    if (!found.operation) return;
    const char *who = found.operation->op == IR_BARRIER ? "the workgroup" : "a team";
    diag_report(s->diag, DIAG_ERROR, found.operation->at,
                "every lane of %s must reach this, and some may not", who);
    diag_report(s->diag, DIAG_NOTE, found.branch->at, "lanes may part here");
    diag_report(s->diag, DIAG_HELP, (source_location){0},
                "move it out of the branch or loop, and guard only the work that differs by lane");
    diag_abort(s->diag);
}

static void check_loops(specialiser *s) {
    const ir_node *loop = ir_find_endless_loop(s->b->kernel, s->memory);
    if (!loop) return;
    s->b->at = loop->at;
    fail(s, "check its condition against the way that its counter changes",
         "whatever the data, this loop does not end within the limit of %d trips", MAX_KNOWN_TRIPS);
}

/* False if it must be built again, with what has been learnt. */
static bool attempt(specialiser *s, compiled_kernel *kernel, const known_scalars *constants) {
    const ast_function *function = kernel->function;
    ir_kernel *code = kernel->code = s->b->kernel;
    code->name = kernel->name;
    code->lanes = s->teams = ir_i32(s->b, 1);
    code->one_team = true;
    binder to = {s, kernel, constants->items, false};
    value *values = ARENA_ARRAY(s->memory, value, function->parameters.count);
    for (uint32_t i = 0; i < function->parameters.count; i++)
        values[i] = bind(&to, function->parameters.items[i]);
    s->b->at = function->at;
    run_function(s, function, values);
    if (s->must_restart) return false;
    raise_deferred(s);

    ir_prune(code, s->memory);
    check_loops(s);
    ir_find_uniformity(code, s->memory);
    check_uniformity(s);
    const bool widens = !code->subgroups || s->b->target->no_team_barriers;
    if (widens && widen_team_barriers(&code->body) && ir_find_divergence(code).operation) {
        assert(!code->one_team);
        s->one_team = true;
        return false;
    }
    if (s->pins_invariants && code->subgroups) ir_pin_invariants(s->b);
    lay_out_memory(s, kernel);
    if (s->b->target->checks_constants) derive_sizes(s, kernel);
    ir_prune(code, s->memory);
    if (s->b->target->vectors_of_16) ir_sink_shuffles(code, s->memory);
    ir_find_uniformity(code, s->memory);
    keep_divergent_loops_rolled(&code->body);
    const ir_walk walk = ir_walk_kernel(code, s->memory);
    kernel->multiplies_matrices = ir_walk_has(&walk, IR_MATRIX);
    kernel->shared_products = ir_walk_has(&walk, IR_SHARED_PRODUCT) || ir_walk_has(&walk, IR_STORE_SUMS);
    if (kernel->multiplies_matrices && kernel->shared_products)
        fail(s, "make two kernels, and let the plan ask EK_HAS_SHARED_PRODUCTS",
             "no device multiplies matrices both in registers and in shared memory");
    kernel->awaits = ir_walk_has(&walk, IR_AWAIT_PREVIOUS);
    check_limits(s, kernel);
    const char *broken = ir_verify(code, s->memory);
    if (broken)
        fail(s, "this is a fault in ekgen; please report it", "internal error in '%s': %s", kernel->name,
             broken);
    return true;
}

/* The instance's name, then the function's, less what the operator's name already says. */
static const char *unique_name(specialiser *s, const ast_function *function) {
    instance_state *state = s->instance;
    const char *op = state->request->op->name, *own = function->name;
    if (!strncmp(own, op, strlen(op)) && own[strlen(op)] == '_') own += strlen(op) + 1;
    const char *stem = public_name(s, arena_printf(s->memory, "%s_%s", state->request->name, own)),
               *name = stem;
    for (uint32_t copy = 2; map_get(&state->kernel_names, name, strlen(name)); copy++)
        name = arena_printf(s->memory, "%s_%u", stem, copy);
    map_put(&state->kernel_names, name, strlen(name), name);
    return name;
}

compiled_kernel *build_kernel(specialiser *caller, const ast_function *function,
                              const known_scalars *constants) {
    compiled_kernel *kernel = ARENA_NEW(caller->memory, compiled_kernel);
    const char *name = unique_name(caller, function);
    for (const specialiser *last = NULL;;) {
        specialiser *s =
            specialiser_create(caller->program, caller->memory, IR_BUILD_KERNEL, caller->b->target);
        s->instance = caller->instance;
        s->memory_before = caller->memory_before;
        s->b->work = caller->b->work;
        if (last) {
            s->indexed = last->indexed;
            s->one_team = last->one_team;
        }
        *kernel = (compiled_kernel){.name = name, .function = function};
        const bool finished = attempt(s, kernel, constants);
        caller->b->work = s->b->work;
        if (finished) return kernel;
        last = s;
    }
}

void compiled_kernel_dump(text *out, const compiled_kernel *kernel) {
    ir_print(out, kernel->code);
}

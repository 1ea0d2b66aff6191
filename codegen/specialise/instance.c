/* Compiles an instance: gives the operator its constants, and runs its plan. */
#include "codegen/specialise/instance.h"

#include "support/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* ---- Constants */

/* EK_STORED is spelled "stored". */
static const char *spelling_of(arena *memory, const ast_enumerator *enumerator) {
    char *name = arena_string(memory, enumerator->name + (strncmp(enumerator->name, "EK_", 3) ? 0 : 3));
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
}

static const char *default_spelling(specialiser *s, const ast_variable *parameter) {
    const ast_type *type = parameter->type;
    if (!parameter->has_default)
        fail(s, "give it a value in the selection or in ekgen.json, or an EK_DEFAULT",
             "'%s' needs a value for its constant '%s'", s->instance->request->op->name, parameter->name);
    for (uint32_t i = 0; i < type->enumerators.count; i++)
        if (type->enumerators.items[i].value == parameter->default_value)
            return spelling_of(s->memory, &type->enumerators.items[i]);
    return arena_printf(s->memory, "%lld", (long long)parameter->default_value);
}

void list_format(specialiser *s, const format_info *format) {
    compiled_variant *variant = s->instance->variant;
    for (uint32_t i = 0; i < variant->formats.count; i++)
        if (variant->formats.items[i] == format) return;
    LIST_PUSH(s->memory, variant->formats, format);
}

static value format_constant(specialiser *s, const char *name) {
    const format_info *format = program_format(s->program, name);
    if (!format) {
        string_list names = {0};
        for (uint32_t i = 0; i < s->program->formats.count; i++)
            LIST_PUSH(s->memory, names, s->program->formats.items[i]->name);
        fail(s, NULL, "there is no format '%s'%s", name, suggest_ending(s->memory, name, &names));
    }
    list_format(s, format);
    return object_address(s, constant_object(s, format->descriptor));
}

static value enumerator_constant(specialiser *s, const ast_variable *parameter, const char *spelling) {
    const ast_type *type = parameter->type;
    string_list names = {0};
    for (uint32_t i = 0; i < type->enumerators.count; i++) {
        LIST_PUSH(s->memory, names, spelling_of(s->memory, &type->enumerators.items[i]));
        if (!strcmp(names.items[i], spelling)) return integer_of(s, type, type->enumerators.items[i].value);
    }
    fail(s, NULL, "'%s' cannot be '%s'%s", parameter->name, spelling,
         suggest_ending(s->memory, spelling, &names));
}

static value parse_constant(specialiser *s, const ast_variable *parameter, const char *spelling) {
    const ast_type *type = parameter->type;
    if (type->kind == AST_POINTER) return format_constant(s, spelling);
    if (type->enumerators.count) return enumerator_constant(s, parameter, spelling);
    char *end;
    errno = 0;
    if (type->kind == AST_REAL) {
        const double real = strtod(spelling, &end);
        if (end != spelling && !*end) return number(ir_real(s->b, ir_type_of(s, type).scalar, real));
    } else if (type->kind == AST_INTEGER || type->kind == AST_BOOL) {
        const long long integer = strtoll(spelling, &end, 10);
        const value v = integer_of(s, type, integer);
        if (!errno && end != spelling && !*end && (long long)v.node->bits == integer) return v;
    }
    fail(s, NULL, "'%s' is a '%s', and cannot be '%s'", parameter->name, type->spelling, spelling);
}

static value constant_parameter(specialiser *s, const ast_variable *parameter, uint32_t position) {
    const setting_list *constants = &s->instance->request->constants;
    const char *spelling = NULL;
    s->b->at = (source_location){0};
    for (uint32_t i = 0; i < constants->count; i++)
        if (!strcmp(constants->items[i].name, parameter->name)) spelling = constants->items[i].value;
    if (!spelling) spelling = default_spelling(s, parameter);
    LIST_PUSH(s->memory, s->instance->variant->constants, {parameter->name, spelling});
    const value v = parse_constant(s, parameter, spelling);
    LIST_PUSH(s->memory, s->instance->variant->constant_values,
              {position, parameter->type, parameter->type->kind == AST_POINTER ? 0 : v.node->bits});
    return v;
}

static bool is_fast(const instance *request, const ast_variable *parameter) {
    const char *spelling = NULL;
    for (uint32_t i = 0; i < request->constants.count; i++)
        if (!strcmp(request->constants.items[i].name, parameter->name))
            spelling = request->constants.items[i].value;
    for (uint32_t i = 0; i < parameter->type->enumerators.count; i++) {
        const ast_enumerator *enumerator = &parameter->type->enumerators.items[i];
        if (strcmp(enumerator->name, "EK_FAST") != 0) continue;
        return spelling ? !strcmp(spelling, "fast")
                        : parameter->has_default && parameter->default_value == enumerator->value;
    }
    return false;
}

bool instance_is_fast(const instance *request) {
    const ast_function *function = request->op->function;
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const ast_variable *parameter = function->parameters.items[i];
        if (parameter->storage == AST_CONST_PARAMETER && is_fast(request, parameter)) return true;
    }
    return false;
}

static void check_constant_names(specialiser *s, const instance *request) {
    const ast_function *function = request->op->function;
    string_list names = {0};
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (function->parameters.items[i]->storage == AST_CONST_PARAMETER)
            LIST_PUSH(s->memory, names, function->parameters.items[i]->name);
    for (uint32_t i = 0; i < request->constants.count; i++) {
        const char *name = request->constants.items[i].name;
        bool known = false;
        for (uint32_t j = 0; j < names.count; j++)
            known = known || !strcmp(names.items[j], name);
        if (!known)
            fail(s, NULL, "'%s' has no constant '%s'%s", function->name, name,
                 suggest_ending(s->memory, name, &names));
    }
}

/* ---- A kernel with no operator takes its own parameters, and its grid, as arguments. */

static value optional_parameter(specialiser *s, const ast_variable *parameter, int64_t otherwise) {
    const value v = plan_parameter(s, parameter);
    argument_named(s, parameter->name)->optional = true;
    ir_node *given = ir_keyed(s->b, IR_GIVEN, IR_BOOL, parameter->name, NULL);
    return number(ir_select(s->b, given, v.node, integer_of(s, parameter->type, otherwise).node));
}

static void take_grid(specialiser *s) {
    static const ast_variable axes[] = {{.name = "grid_x", .type = &type_i64},
                                        {.name = "grid_y", .type = &type_i64},
                                        {.name = "grid_z", .type = &type_i64}};
    for (int axis = 0; axis < 3; axis++)
        set_cell(s, s->instance->grid[axis], 0, optional_parameter(s, &axes[axis], 1));
}

/* ---- The plan */

static void run_plan(void *context) {
    specialiser *s = context;
    instance_state *state = s->instance;
    const ast_function *function = state->request->op->function;
    check_constant_names(s, state->request);
    const uint32_t count = function->parameters.count;
    value *values = ARENA_ARRAY(s->memory, value, count);
    for (uint32_t i = 0; i < count; i++) {
        const ast_variable *parameter = function->parameters.items[i];
        if (parameter->storage == AST_CONST_PARAMETER)
            values[i] = constant_parameter(s, parameter, i);
        else if (parameter->storage == AST_SPEC_PARAMETER)
            values[i] = optional_parameter(s, parameter, parameter->default_value);
        else
            values[i] = plan_parameter(s, parameter);
    }
    if (function->role == AST_KERNEL) take_grid(s);
    s->b->at = function->at;
    call(s, function, (arguments){.values = values, .count = count});
    raise_deferred(s);
    state->variant->plan.scratch_bytes = lower_to_plan(s, state->scratch_bytes->cells[0].node);
}

const compiled_variant *compile_instance(program *p, arena *memory, const instance *request,
                                         const target_facts *target) {
    specialiser *s = specialiser_create(p, memory, IR_BUILD_PLAN, target);
    instance_state *state = s->instance = ARENA_NEW(memory, instance_state);
    state->request = request;
    state->kernel_names = state->plan_nodes = (map){.memory = memory};
    state->variant = ARENA_NEW(memory, compiled_variant);
    state->variant->target = target;
    for (int axis = 0; axis < 3; axis++)
        state->grid[axis] = object_create(s, NULL, &type_i64, NULL);
    state->scratch_bytes = object_create(s, NULL, &type_i64, NULL);
    set_cell(s, state->scratch_bytes, 0, zero_of(s, &type_i64));
    state->scratch = ARENA_NEW(memory, object);
    *state->scratch = (object){.name = "scratch", .scratch = true};
    return diag_try(p->diag, run_plan, s) ? state->variant : NULL;
}

/* Calls: a function with a body is run in place; one without is a primitive, or is in the prelude. */
#include "codegen/specialise/instance.h"

#include <string.h>

/* What finding a function by its name costs. */
enum { SEARCH_STEPS = 16 };

static void check_call(specialiser *s, const ast_function *function) {
    count_steps(s, s->depth / 8);
    for (const frame *f = s->frame; f; f = f->caller)
        if (f->function == function)
            fail(s, "write it as a loop", "'%s' calls itself, and kernels have no recursion", function->name);
    if (s->depth == MAX_CALL_DEPTH)
        fail(s, "flatten some of the helpers", "calls nest deeper than the limit of %d", MAX_CALL_DEPTH);
}

value run_function(specialiser *s, const ast_function *function, const value *values) {
    check_call(s, function);
    frame f = {.function = function, .caller = s->frame, .call_site = s->b->at, .returned = flag_create(s)};
    f.slots = ARENA_ARRAY(s->memory, object *, function->slot_count);
    if (function->result->kind != AST_VOID) f.result = object_create(s, NULL, function->result, function);
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const ast_variable *parameter = function->parameters.items[i];
        f.slots[parameter->slot] = object_create(s, parameter->name, parameter->type, parameter);
        /* An argument keeps the name that the caller gives it, rather than the callee's. */
        const char *name = values[i].node->name;
        store(s, object_address(s, f.slots[parameter->slot]), parameter->type, values[i]);
        values[i].node->name = name;
    }
    s->frame = &f;
    s->depth++;
    const uint32_t outer_lineage = s->lineage;
    s->lineage = s->b->origin;
    execute(s, function->body);
    s->lineage = outer_lineage;
    s->depth--;
    s->frame = f.caller;
    s->b->at = f.call_site;
    return f.result ? load(s, object_address(s, f.result), function->result) : (value){0};
}

static const ast_function *find_in_prelude(specialiser *s, const char *name) {
    count_steps(s, SEARCH_STEPS);
    for (uint32_t i = 0; i < s->program->prelude.count; i++) {
        const ast_unit *unit = s->program->prelude.items[i];
        for (uint32_t j = 0; j < unit->functions.count; j++)
            if (unit->functions.items[j]->body && !strcmp(unit->functions.items[j]->name, name))
                return unit->functions.items[j];
    }
    fail(s, "define it in this file, or in one that it includes",
         "'%s' has no definition that a kernel can use", name);
}

value call_prelude(specialiser *s, const char *name, const value *values) {
    return run_function(s, find_in_prelude(s, name), values);
}

static const primitive *find_primitive(const primitive *table, const char *name) {
    for (; table->name; table++)
        if (!strcmp(table->name, name)) return table;
    return NULL;
}

static const primitive *primitive_named(specialiser *s, const char *name) {
    count_steps(s, SEARCH_STEPS);
    const primitive *found = find_primitive(general_primitives, name);
    if (!found) found = find_primitive(run_primitives, name);
    if (!found) found = find_primitive(rank_primitives, name);
    if (!found) found = find_primitive(half_primitives, name);
    if (!found) found = find_primitive(report_primitives, name);
    if (!found) found = find_primitive(printf_primitives, name);
    if (found) return found;
    found = find_primitive(kernel_primitives, name);
    if (!found) found = find_primitive(overlap_primitives, name);
    if (!found) found = find_primitive(warpgroup_primitives, name);
    if (found && s->b->mode != IR_BUILD_KERNEL)
        fail(s, "move it into a kernel", "only a kernel can call %s", name);
    if (found) return found;
    found = find_primitive(plan_primitives, name);
    if (found && !in_plan(s))
        fail(s, "call it in the EK_OPERATOR, and pass the kernel what it needs", "only a plan can call %s",
             name);
    return found;
}

value call(specialiser *s, const ast_function *function, arguments given) {
    const primitive *built_in = function->body ? NULL : primitive_named(s, function->name);
    if (!built_in && !function->body) function = find_in_prelude(s, function->name);
    if (given.count < function->parameters.count)
        fail(s, "call it through its own type", "'%s' takes %u arguments, and gets %u", function->name,
             function->parameters.count, given.count);
    if (built_in) {
        s->b->at = users_location(s); /* for the checks that come later, such as that of barriers */
        return built_in->run(s, &(primitive_call){function, built_in->detail, given});
    }
    if (function->role == AST_KERNEL && in_plan(s)) {
        launch(s, function, given);
        return (value){0};
    }
    /* A call through a cast may pass pointers of other types, and nothing else. */
    for (uint32_t i = 0; given.types && i < function->parameters.count; i++) {
        const ast_type *type = function->parameters.items[i]->type;
        if (ast_is_aggregate(type) != ast_is_aggregate(given.types[i]) ||
            (type->kind == AST_VECTOR && type->size != given.types[i]->size))
            fail(s, "call it through its own type", "'%s' takes a '%s', and gets a '%s'", function->name,
                 type->spelling, given.types[i]->spelling);
        if (given.types[i] != type) given.values[i] = convert_value(s, given.values[i], given.types[i], type);
    }
    return run_function(s, function, given.values);
}

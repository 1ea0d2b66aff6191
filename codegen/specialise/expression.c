/* Evaluates expressions. */
#include "codegen/specialise/specialiser.h"

#include <string.h>

#include <assert.h>

ir_node *evaluate_condition(specialiser *s, const ast_expr *e) {
    const value v = evaluate(s, e);
    s->b->at = e->at;
    return truth_of(s, v, e->type);
}

/* A table's constants go straight into their cells, since making a pointer to each would double the work. */
static void store_entry(specialiser *s, object *o, uint32_t offset, const ast_type *type, value v) {
    const uint32_t cell = o->root ? 0 : leaf_at(o->layout, offset);
    const leaf *at = !o->root && cell < o->layout->leaves.count ? &o->layout->leaves.items[cell] : NULL;
    if (at && at->offset == offset && at->type == type && ir_is_const(v.node))
        set_cell(s, o, cell, v);
    else
        store(s, pointer_at(s, object_address(s, o), offset), type, v);
}

static void fill_entries(specialiser *s, object *o, uint32_t start, const ast_expr *e) {
    for (uint32_t i = 0, filled = 0; i < e->entries.count; i++) {
        const ast_expr *entry = e->entries.items[i].value;
        const uint32_t offset = start + e->entries.items[i].offset, size = entry->type->size;
        count_step(s);
        /* After a designator, braces may replace what an earlier entry stored. */
        if (entry->kind == AST_INITIALIZER && offset < filled)
            fill_bytes(s, pointer_at(s, object_address(s, o), offset), ir_i32(s->b, 0), size);
        if (offset + size > filled) filled = offset + size;
        if (entry->kind == AST_INITIALIZER && ast_is_aggregate(entry->type))
            fill_entries(s, o, offset, entry);
        else
            store_entry(s, o, offset, entry->type, evaluate(s, entry));
    }
}

void initialise(specialiser *s, object *o, const ast_type *type, const ast_expr *initializer) {
    const value address = object_address(s, o);
    if (initializer->kind != AST_INITIALIZER) {
        store(s, address, type, evaluate(s, initializer));
        return;
    }
    if (o->root) fill_bytes(s, address, ir_i32(s->b, 0), type->size);
    for (uint32_t i = 0; !o->root && i < o->layout->leaves.count; i++)
        set_cell(s, o, i, zero_of(s, o->layout->leaves.items[i].type));
    fill_entries(s, o, 0, initializer);
}

static value temporary(specialiser *s, const ast_expr *e, const ast_expr *contents) {
    object *o = object_create(s, NULL, contents->type, e);
    initialise(s, o, contents->type, contents);
    return object_address(s, o);
}

static value variable_address(specialiser *s, const ast_variable *variable) {
    object *o =
        variable->storage == AST_CONSTANT ? constant_object(s, variable) : s->frame->slots[variable->slot];
    assert(o);
    return object_address(s, o);
}

static value step_pointer(specialiser *s, value pointer, value index, int64_t stride) {
    return pointer_add(s, pointer, ir_with(s->b, IR_MUL, as_offset(s, index.node), (uint64_t)stride));
}

static value element_address(specialiser *s, const ast_expr *e, value array, value index) {
    if (e->element.bound && ir_is_const(index.node) && index.node->bits >= e->element.bound)
        fail_later(s, "keep the index within the array", "index %lld is outside an array of %u",
                   (long long)ir_signed_value(index.node), e->element.bound);
    return step_pointer(s, array, index, e->element.stride);
}

static value member_address(specialiser *s, const ast_expr *e, value record) {
    record.fixed_alignment |= e->a->type->element->fixes_alignment;
    return pointer_at(s, record, e->offset);
}

static value distance(specialiser *s, const ast_expr *e, value x, value y) {
    if (x.object != y.object || x.object == &unknown_object)
        fail(s, "subtract offsets instead", "these pointers are not known to point into the same array");
    ir_node *bytes = ir_binary(s->b, IR_SUB, x.node, y.node);
    ir_node *count = ir_with(s->b, IR_SDIV, bytes, (uint64_t)e->element.stride);
    return in_plan(s) ? number(count) : convert_value(s, number(count), &type_i32, e->type);
}

static value update(specialiser *s, const ast_expr *e, value address, value operand) {
    const ast_type *through = e->update.type;
    const value old = load(s, address, e->type);
    value changed;
    if (through->kind == AST_POINTER) {
        const int64_t size = through->element->size ? through->element->size : 1;
        changed = step_pointer(s, old, operand, e->op == AST_SUBTRACT ? -size : size);
    } else {
        changed =
            binary_operation(s, e->op, convert_value(s, old, e->type, through), operand, through, through);
        changed = convert_value(s, changed, through, e->type);
    }
    store(s, address, e->type, changed);
    return e->update.gives_old_value ? old : changed;
}

static value short_circuit(specialiser *s, const ast_expr *e) {
    const bool decisive = e->kind == AST_OR;
    ir_node *truth = evaluate_condition(s, e->a);
    if (ir_equals(truth, !decisive)) {
        truth = evaluate_condition(s, e->b);
    } else if (!ir_is_const(truth)) {
        object *result = flag_create(s);
        flag_set(s, result, decisive);
        branch open = branch_begin(s, decisive ? ir_unary(s->b, IR_NOT, truth) : truth);
        set_cell(s, result, 0, number(evaluate_condition(s, e->b)));
        branch_end(s, &open);
        truth = result->cells[0].node;
    }
    return convert_value(s, number(truth), &type_bool, e->type);
}

static value conditional(specialiser *s, const ast_expr *e) {
    ir_node *condition = evaluate_condition(s, e->a);
    if (ir_is_const(condition)) return evaluate(s, condition->bits ? e->b : e->c);
    object *result = e->type->kind == AST_VOID ? NULL : object_create(s, NULL, e->type, e);
    branch open = branch_begin(s, condition);
    for (int arm = 0; arm < 2; arm++) {
        if (arm) branch_else(s, &open);
        const value v = evaluate(s, arm ? e->c : e->b);
        if (result) store(s, object_address(s, result), e->type, v);
    }
    s->b->at = e->at;
    branch_end(s, &open);
    return result ? load(s, object_address(s, result), e->type) : (value){0};
}

/* C allows it, and so it is no error, but it usually means that an array is too short. */
static void note_overrun(specialiser *s, const ast_expr *e, const value *values) {
    const ast_expr *member = e->arguments.items[0];
    while (member->kind == AST_CONVERT)
        member = member->a;
    if (member->kind != AST_MEMBER || member->type->element->kind != AST_ARRAY) return;
    if (!ir_is_const(values[1].node) || !ir_is_const(values[2].node)) return;
    const uint64_t needed = (values[1].node->bits + values[2].node->bits + 7) / 8;
    if (needed <= member->type->element->size) return;
    s->overrun = (deferred_error){
        e->at,
        arena_printf(s->memory, "this reads %llu bytes of an array of %u, and so the members after it",
                     (unsigned long long)needed, member->type->element->size),
        "make the array longer", false};
}

static value evaluate_call(specialiser *s, const ast_expr *e) {
    const value callee = evaluate(s, e->a);
    const uint32_t count = e->arguments.count;
    const arguments given = {ARENA_ARRAY(s->memory, value, count),
                             ARENA_ARRAY(s->memory, const ast_type *, count), count};
    for (uint32_t i = 0; i < count; i++) {
        given.values[i] = evaluate(s, e->arguments.items[i]);
        given.types[i] = e->arguments.items[i]->type;
    }
    s->b->at = e->at;
    if (!callee.function)
        fail(s, "choose between calls instead, with if or switch",
             "which function this calls must be known at generation");
    const ast_type *gives = callee.function->result;
    if (e->type->kind != AST_VOID && (gives->kind != e->type->kind || gives->size != e->type->size))
        fail(s, "call it through its own type", "'%s' returns a '%s', and is called for a '%s'",
             callee.function->name, gives->spelling, e->type->spelling);
    if (count == 3 && strcmp(callee.function->name, "ek_bits") == 0) note_overrun(s, e, given.values);
    const value result = call(s, callee.function, given);
    if (!ast_is_aggregate(e->type)) return result;
    /* The next call of the same function may reuse its result's memory. */
    const value copy = object_address(s, object_create(s, NULL, e->type, e));
    store(s, copy, e->type, result);
    return copy;
}

/* The kinds that evaluate `a`, then `b` if there is one, before anything else. */
static value evaluate_strict(specialiser *s, const ast_expr *e) {
    const value a = evaluate(s, e->a), b = e->b ? evaluate(s, e->b) : (value){0};
    s->b->at = e->at;
    switch (e->kind) {
    case AST_MEMBER: return member_address(s, e, a);
    case AST_ELEMENT: return element_address(s, e, a, b);
    case AST_DISTANCE: return distance(s, e, a, b);
    case AST_LOAD: return e->type->kind == AST_FUNCTION ? a : load(s, a, e->type);
    case AST_STORE: store(s, a, e->type, b); return b;
    case AST_UPDATE: return update(s, e, a, b);
    case AST_CONVERT: return convert_value(s, a, e->a->type, e->type);
    case AST_UNARY: return unary_operation(s, e->op, a, e->a->type, e->type);
    case AST_BINARY: return binary_operation(s, e->op, a, b, e->a->type, e->type);
    default: assert(e->kind == AST_COMMA); return b;
    }
}

static value evaluate_by_kind(specialiser *s, const ast_expr *e) {
    switch (e->kind) {
    case AST_INTEGER_LITERAL: return integer_of(s, e->type, e->integer);
    case AST_REAL_LITERAL: return number(ir_real(s->b, ir_type_of(s, e->type).scalar, e->real));
    case AST_STRING: return object_address(s, string_object(s, e->string));
    case AST_VARIABLE: return variable_address(s, e->variable);
    case AST_FUNCTION_NAME: return (value){.node = object_address(s, NULL).node, .function = e->function};
    case AST_AND:
    case AST_OR: return short_circuit(s, e);
    case AST_CONDITIONAL: return conditional(s, e);
    case AST_CALL: return evaluate_call(s, e);
    case AST_INITIALIZER: return load(s, temporary(s, e, e), e->type);
    case AST_TEMPORARY: return temporary(s, e, e->a);
    case AST_UNSUPPORTED: fail(s, e->refusal.help, "%s", e->refusal.message);
    default: return evaluate_strict(s, e);
    }
}

value evaluate(specialiser *s, const ast_expr *e) {
    enter_nested(s, e->at);
    const value v = evaluate_by_kind(s, e);
    leave_nested(s);
    return v;
}

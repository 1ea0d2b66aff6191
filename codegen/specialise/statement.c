/* Executes statements other than loops. A jump sets a flag, and what follows it is guarded by that flag. */
#include "codegen/specialise/specialiser.h"

enum { MAX_SHARED_ELEMENTS = 1 << 24 };

object *flag_create(specialiser *s) {
    object *flag = object_create(s, NULL, &type_bool, NULL);
    flag_set(s, flag, false);
    return flag;
}

void flag_set(specialiser *s, object *flag, bool to) {
    if (flag) set_cell(s, flag, 0, number(ir_bool(s->b, to)));
}

ir_node *still_running(specialiser *s) {
    const object *flags[] = {s->frame->returned, s->frame->broke, s->frame->continued};
    ir_node *running = ir_bool(s->b, true);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i] && !ir_equals(flags[i]->cells[0].node, 0))
            running = ir_select(s->b, running, ir_unary(s->b, IR_NOT, flags[i]->cells[0].node),
                                ir_bool(s->b, false));
    return running;
}

bool guard_enter(specialiser *s, guards *open, ir_node *condition) {
    if (ir_equals(condition, 0)) return false;
    if (!ir_is_const(condition)) LIST_PUSH(s->memory, *open, branch_begin(s, condition));
    flag_set(s, s->frame->returned, false);
    flag_set(s, s->frame->broke, false);
    flag_set(s, s->frame->continued, false);
    return true;
}

void guards_leave(specialiser *s, guards *open) {
    while (open->count)
        branch_end(s, &open->items[--open->count]);
}

/* ---- Declarations */

static ir_node *shared_bytes(specialiser *s, const ast_variable *variable) {
    if (!variable->length) return ir_i32(s->b, variable->type->size);
    ir_node *length = as_offset(s, evaluate(s, variable->length).node);
    s->b->at = variable->at;
    if (!length->is_static)
        fail(s, "compute it from constants, EK_CONST and EK_SPEC parameters",
             "the length of '%s' must be known when the pipeline is created", variable->name);
    if (ir_is_const(length) && length->bits > MAX_SHARED_ELEMENTS)
        fail(s, "make it shorter", "'%s' has a length of %lld", variable->name,
             (long long)ir_signed_value(length));
    return ir_with(s->b, IR_MUL, length, variable->type->element->size);
}

static const ast_type *complete_type(specialiser *s, const ast_variable *variable) {
    if (!variable->length) return variable->type;
    const int64_t length = known_integer(s, evaluate(s, variable->length), "the length of a private array");
    const uint64_t bytes = (uint64_t)length * variable->type->element->size;
    ast_type *type = arena_copy(s->memory, variable->type, sizeof *type);
    type->count = (uint32_t)length;
    type->size = length < 0 || length > INT32_MAX || bytes > INT32_MAX ? INT32_MAX : (uint32_t)bytes;
    count_steps(s, s->completed.count);
    for (uint32_t i = 0; i < s->completed.count; i++) {
        const ast_type *seen = s->completed.items[i];
        if (seen->element == type->element && seen->size == type->size) return seen;
    }
    LIST_PUSH(s->memory, s->completed, type);
    return type;
}

static void declare(specialiser *s, const ast_variable *variable) {
    object **slot = &s->frame->slots[variable->slot];
    if (variable->storage != AST_SHARED) {
        *slot = object_create(s, variable->name, complete_type(s, variable), variable);
        return;
    }
    if (s->b->mode != IR_BUILD_KERNEL) fail(s, "declare it in a kernel", "only a kernel has shared memory");
    if (variable->initializer)
        fail(s, "have the lanes store its values, then call ek_barrier",
             "shared memory cannot have an initialiser");
    *slot = shared_object(s, variable, shared_bytes(s, variable));
}

static void initialise_variable(specialiser *s, const ast_variable *variable) {
    if (variable->initializer)
        initialise(s, s->frame->slots[variable->slot], variable->type, variable->initializer);
}

/* ---- Control flow */

static void execute_block(specialiser *s, const ast_stmt *block) {
    guards open = {0};
    for (uint32_t i = 0; i < block->statements.count && guard_enter(s, &open, still_running(s)); i++)
        execute(s, block->statements.items[i]);
    guards_leave(s, &open);
}

static void execute_if(specialiser *s, const ast_stmt *statement) {
    ir_node *condition = evaluate_condition(s, statement->value);
    if (ir_is_const(condition)) {
        execute(s, condition->bits ? statement->body : statement->otherwise);
        return;
    }
    s->b->at = statement->at;
    branch open = branch_begin(s, condition);
    execute(s, statement->body);
    branch_else(s, &open);
    execute(s, statement->otherwise);
    branch_end(s, &open);
}

/* Whether a switch on `selector` starts at this label. */
static ir_node *starts_at(specialiser *s, const ast_stmt *statement, const ast_stmt *label, value selector) {
    const ast_type *type = statement->value->type;
    if (!label->is_default)
        return binary_operation(s, AST_EQUAL, selector, integer_of(s, type, label->label), type, &type_bool)
            .node;
    ir_node *none = ir_bool(s->b, true);
    for (uint32_t i = 0; i < statement->statements.count; i++) {
        const ast_stmt *other = statement->statements.items[i];
        if (other->kind == AST_LABEL && !other->is_default)
            none = ir_binary(s->b, IR_AND, none,
                             ir_unary(s->b, IR_NOT, starts_at(s, statement, other, selector)));
    }
    return none;
}

/* Each stretch between labels is an if: it runs if the switch starts there or the one before fell into it. */
static void execute_switch(specialiser *s, const ast_stmt *statement) {
    const ast_stmt *const *items = statement->statements.items;
    const uint32_t count = statement->statements.count;
    const value selector = evaluate(s, statement->value);
    count_steps(s, count);
    for (uint32_t i = 0; i < count; i++)
        if (items[i]->kind == AST_DECLARE) declare(s, items[i]->variable);
    object *outer = s->frame->broke, *falls = flag_create(s);
    s->frame->broke = flag_create(s);
    for (uint32_t i = 0; i < count;) {
        ir_node *entered = falls->cells[0].node;
        for (; i < count && items[i]->kind == AST_LABEL; i++)
            entered = ir_binary(s->b, IR_OR, entered, starts_at(s, statement, items[i], selector));
        flag_set(s, falls, false);
        guards open = {0};
        bool running = guard_enter(s, &open, entered);
        for (; i < count && items[i]->kind != AST_LABEL; i++) {
            if (running && items[i]->kind == AST_DECLARE)
                initialise_variable(s, items[i]->variable);
            else if (running)
                execute(s, items[i]);
            running = running && guard_enter(s, &open, still_running(s));
        }
        if (running) flag_set(s, falls, true);
        guards_leave(s, &open);
    }
    s->frame->broke = outer;
}

static void execute_return(specialiser *s, const ast_expr *result) {
    const value v = result ? evaluate(s, result) : (value){0};
    if (result && s->frame->result)
        store(s, object_address(s, s->frame->result), s->frame->function->result, v);
    flag_set(s, s->frame->returned, true);
}

void execute(specialiser *s, const ast_stmt *statement) {
    if (!statement) return;
    enter_nested(s, statement->at);
    const uint32_t outer_origin = s->b->origin;
    s->b->origin = hash_word(s->lineage, statement->text_hash);
    switch (statement->kind) {
    case AST_BLOCK: execute_block(s, statement); break;
    case AST_DECLARE:
        if (statement->variable->storage == AST_CONSTANT) break;
        declare(s, statement->variable);
        initialise_variable(s, statement->variable);
        break;
    case AST_EXPRESSION: evaluate(s, statement->value); break;
    case AST_IF: execute_if(s, statement); break;
    case AST_LOOP: execute_loop(s, statement); break;
    case AST_SWITCH: execute_switch(s, statement); break;
    case AST_LABEL: break;
    case AST_BREAK: flag_set(s, s->frame->broke, true); break;
    case AST_CONTINUE: flag_set(s, s->frame->continued, true); break;
    case AST_RETURN: execute_return(s, statement->value); break;
    case AST_REFUSED: fail(s, statement->refusal.help, "%s", statement->refusal.message);
    }
    s->b->origin = outer_origin;
    leave_nested(s);
}

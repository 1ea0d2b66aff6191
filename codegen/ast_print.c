/* The tree's text form: statements as in C, expressions as (operation:type operands). */
#include "codegen/ast.h"

#include <inttypes.h>

static const char *const operator_names[] = {
    [AST_ADD] = "+",       [AST_SUBTRACT] = "-",    [AST_MULTIPLY] = "*",     [AST_DIVIDE] = "/",
    [AST_REMAINDER] = "%", [AST_SHIFT_LEFT] = "<<", [AST_SHIFT_RIGHT] = ">>", [AST_BIT_AND] = "&",
    [AST_BIT_OR] = "|",    [AST_BIT_XOR] = "^",     [AST_EQUAL] = "==",       [AST_NOT_EQUAL] = "!=",
    [AST_LESS] = "<",      [AST_LESS_EQUAL] = "<=", [AST_GREATER] = ">",      [AST_GREATER_EQUAL] = ">=",
    [AST_NEGATE] = "-",    [AST_COMPLEMENT] = "~",  [AST_NOT] = "!",
};

static const char *const kind_names[] = {
    [AST_MEMBER] = "member",
    [AST_ELEMENT] = "element",
    [AST_DISTANCE] = "distance",
    [AST_LOAD] = "load",
    [AST_STORE] = "store",
    [AST_UPDATE] = "update",
    [AST_CONVERT] = "convert",
    [AST_AND] = "&&",
    [AST_OR] = "||",
    [AST_CONDITIONAL] = "?",
    [AST_COMMA] = ",",
    [AST_CALL] = "call",
    [AST_INITIALIZER] = "initializer",
    [AST_TEMPORARY] = "temporary",
    [AST_UNSUPPORTED] = "unsupported",
};

static const char *const storage_names[] = {
    [AST_LOCAL] = "local",         [AST_PARAMETER] = "parameter", [AST_CONST_PARAMETER] = "const",
    [AST_SPEC_PARAMETER] = "spec", [AST_SHARED] = "shared",       [AST_CONSTANT] = "constant",
};

static const char *const role_names[] = {
    [AST_HELPER] = "function", [AST_KERNEL] = "kernel", [AST_OPERATOR] = "operator"};

/* The functions and constants that a unit reaches are printed once each, in order of first mention. */
typedef struct {
    text *out;
    LIST(const ast_function *) functions;
    LIST(const ast_variable *) constants;
} printer;

static void mention_function(printer *p, const ast_function *function) {
    for (uint32_t i = 0; i < p->functions.count; i++) {
        if (p->functions.items[i] == function) return;
    }
    if (function->body) LIST_PUSH(p->out->memory, p->functions, function);
}

static void mention_variable(printer *p, const ast_variable *variable) {
    for (uint32_t i = 0; i < p->constants.count; i++) {
        if (p->constants.items[i] == variable) return;
    }
    if (variable->storage == AST_CONSTANT) LIST_PUSH(p->out->memory, p->constants, variable);
}

static void print_expr(printer *p, const ast_expr *e);

static void print_operand(printer *p, const char *before, const ast_expr *e) {
    if (!e) return;
    text_add(p->out, before);
    print_expr(p, e);
}

static void print_details(printer *p, const ast_expr *e) {
    switch (e->kind) {
    case AST_MEMBER: text_printf(p->out, " +%u", e->offset); break;
    case AST_ELEMENT:
    case AST_DISTANCE:
        text_printf(p->out, " stride=%d", e->element.stride);
        if (e->element.bound) text_printf(p->out, " bound=%u", e->element.bound);
        break;
    case AST_UPDATE:
        text_printf(p->out, " %s:%s%s", operator_names[e->op], e->update.type->spelling,
                    e->update.gives_old_value ? " old" : "");
        break;
    case AST_CALL:
        for (uint32_t i = 0; i < e->arguments.count; i++)
            print_operand(p, " ", e->arguments.items[i]);
        break;
    case AST_INITIALIZER:
        for (uint32_t i = 0; i < e->entries.count; i++) {
            text_printf(p->out, " @%u", e->entries.items[i].offset);
            print_operand(p, "=", e->entries.items[i].value);
        }
        break;
    case AST_UNSUPPORTED: text_printf(p->out, " \"%s\"", e->refusal.message); break;
    default: break;
    }
}

static void print_expr(printer *p, const ast_expr *e) {
    switch (e->kind) {
    case AST_INTEGER_LITERAL: text_printf(p->out, "%" PRId64 ":%s", e->integer, e->type->spelling); return;
    case AST_REAL_LITERAL: text_printf(p->out, "%.17g:%s", e->real, e->type->spelling); return;
    case AST_STRING: text_printf(p->out, "\"%s\"", e->string); return;
    case AST_VARIABLE:
        mention_variable(p, e->variable);
        text_printf(p->out, "&%s", e->variable->name);
        return;
    case AST_FUNCTION_NAME:
        mention_function(p, e->function);
        text_add(p->out, e->function->name);
        return;
    default: break;
    }
    const bool is_operator = e->kind == AST_UNARY || e->kind == AST_BINARY;
    text_printf(p->out, "(%s:%s", is_operator ? operator_names[e->op] : kind_names[e->kind],
                e->type->spelling);
    print_operand(p, " ", e->a);
    print_operand(p, " ", e->b);
    print_operand(p, " ", e->c);
    print_details(p, e);
    text_add(p->out, ")");
}

static void print_variable(printer *p, const ast_variable *variable) {
    text_printf(p->out, "%s %s: %s", storage_names[variable->storage], variable->name,
                variable->type->spelling);
    if (variable->has_default) text_printf(p->out, " default %" PRId64, variable->default_value);
    print_operand(p, " length ", variable->length);
    print_operand(p, " = ", variable->initializer);
}

static void print_stmt(printer *p, const ast_stmt *s, int indent);

static void print_statements(printer *p, const ast_stmt *s, int indent) {
    text_add(p->out, "{\n");
    for (uint32_t i = 0; i < s->statements.count; i++) {
        text_printf(p->out, "%*s", indent + 2, "");
        print_stmt(p, s->statements.items[i], indent + 2);
        text_add(p->out, "\n");
    }
    text_printf(p->out, "%*s}", indent, "");
}

static void print_branch(printer *p, const char *before, const ast_stmt *s, int indent) {
    if (!s) return;
    text_add(p->out, before);
    print_stmt(p, s, indent);
}

static void print_stmt(printer *p, const ast_stmt *s, int indent) {
    switch (s->kind) {
    case AST_BLOCK: print_statements(p, s, indent); break;
    case AST_DECLARE: print_variable(p, s->variable); break;
    case AST_EXPRESSION: print_expr(p, s->value); break;
    case AST_IF:
        print_operand(p, "if ", s->value);
        print_branch(p, " ", s->body, indent);
        print_branch(p, " else ", s->otherwise, indent);
        break;
    case AST_LOOP:
        text_printf(p->out, "%s%sloop", s->unroll ? "unrolled " : "", s->body_first ? "do " : "");
        print_operand(p, " while ", s->value);
        print_operand(p, " step ", s->step);
        print_branch(p, " ", s->body, indent);
        break;
    case AST_SWITCH:
        print_operand(p, "switch ", s->value);
        text_add(p->out, " ");
        print_statements(p, s, indent);
        break;
    case AST_LABEL:
        if (s->is_default)
            text_add(p->out, "default:");
        else
            text_printf(p->out, "case %" PRId64 ":", s->label);
        break;
    case AST_BREAK: text_add(p->out, "break"); break;
    case AST_CONTINUE: text_add(p->out, "continue"); break;
    case AST_RETURN:
        text_add(p->out, "return");
        print_operand(p, " ", s->value);
        break;
    case AST_REFUSED: text_printf(p->out, "refused \"%s\"", s->refusal.message); break;
    }
}

static void print_function(printer *p, const ast_function *function) {
    text_printf(p->out, "%s %s(", role_names[function->role], function->name);
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        if (i) text_add(p->out, ", ");
        print_variable(p, function->parameters.items[i]);
    }
    text_printf(p->out, "): %s", function->result->spelling);
    for (uint32_t i = 0; i < function->cases.count; i++)
        text_printf(p->out, " \"%s\"", function->cases.items[i]);
    print_branch(p, " ", function->body, 0);
}

void ast_print(text *out, const ast_unit *unit) {
    printer p = {.out = out};
    for (uint32_t i = 0; i < unit->formats.count; i++)
        mention_variable(&p, unit->formats.items[i]);
    for (uint32_t i = 0; i < unit->functions.count; i++)
        mention_function(&p, unit->functions.items[i]);
    for (uint32_t functions = 0, constants = 0;
         functions < p.functions.count || constants < p.constants.count;) {
        if (constants < p.constants.count)
            print_variable(&p, p.constants.items[constants++]);
        else
            print_function(&p, p.functions.items[functions++]);
        text_add(out, "\n");
    }
}

/* Converts calls, and refuses those that only host code can make. */
#include "codegen/front/reader.h"

#include <string.h>

static const struct {
    const char *name, *help;
} host_functions[] = {
    {"malloc", "use an array of fixed length, or ek_scratch in the operator"},
    {"calloc", "use an array of fixed length, or ek_scratch in the operator"},
    {"fprintf", "call printf, or put the call under #ifndef EK_COMPILER"},
    {"abort", "state the condition with ek_require in the operator"},
    {"exit", "state the condition with ek_require in the operator"},
    {"qsort", "sort with loops"},
    {"memmove", "copy with a loop, or with memcpy if the ranges are apart"},
    {"memcmp", "compare with a loop"},
};

/* Null if a kernel may make the call. */
static const ast_expr *refuse_host_call(reader *r, CXCursor call, const ast_function *callee) {
    const bool is_defined = !clang_Cursor_isNull(clang_getCursorDefinition(clang_getCursorReferenced(call)));
    if (is_defined || !callee->at.file || !callee->at.file->library) return NULL;
    for (size_t i = 0; i < COUNT_OF(host_functions); i++) {
        if (strcmp(callee->name, host_functions[i].name) == 0)
            return new_refusal(r, call, arena_printf(r->memory, "only host code can call %s", callee->name),
                               host_functions[i].help);
    }
    const ast_type *first = callee->parameters.count ? callee->parameters.items[0]->type : NULL;
    if (!first || first->kind != AST_REAL || first->size != sizeof(double)) return NULL;
    return new_refusal(r, call,
                       arena_printf(r->memory, "%s takes a double, which kernels do not have", callee->name),
                       arena_printf(r->memory, "call %sf", callee->name));
}

/* An argument as it was before C widened it to `long` or `double` only to pass it. */
static const ast_expr *unwidened(const ast_expr *e) {
    const bool is_number = e->type->kind == AST_INTEGER || e->type->kind == AST_REAL;
    const bool is_widened = e->kind == AST_CONVERT && is_number && e->type->size == 8;
    return is_widened && e->a->type->kind == e->type->kind && e->a->type->size == 4 ? e->a : e;
}

/* What a call of a hint to C compilers amounts to, or null for any other call. */
static const ast_expr *read_hint(reader *r, CXCursor call, const char *name, cursor_list operands) {
    if (strcmp(name, "__builtin_expect") == 0) return unwidened(read_expression(r, operands.items[1]));
    if (strcmp(name, "__builtin_unreachable") != 0 && strcmp(name, "__builtin_assume") != 0 &&
        strcmp(name, "__builtin_prefetch") != 0)
        return NULL;
    const ast_expr *zero = new_integer(r, integer_type(r, 4, true), 0, cursor_location(r, call));
    return convert(r, zero, read_type(r, clang_getCursorType(call)));
}

const ast_expr *read_call(reader *r, CXCursor call) {
    const cursor_list operands = cursor_operands(r, call);
    const ast_expr *callee = read_expression(r, operands.items[0]);
    if (callee->kind == AST_CONVERT && callee->a->kind == AST_FUNCTION_NAME &&
        operands.items[0].kind == CXCursor_UnexposedExpr)
        callee = callee->a;
    if (callee->kind == AST_FUNCTION_NAME) {
        const ast_expr *replacement = read_hint(r, call, callee->function->name, operands);
        if (!replacement) replacement = refuse_host_call(r, call, callee->function);
        if (replacement) return replacement;
    }
    if (callee->type->kind != AST_POINTER) return callee; /* refused */

    const ast_type *signature = callee->type->element;
    ast_expr *e = new_expr(r, AST_CALL, read_type(r, clang_getCursorType(call)), cursor_location(r, call));
    e->a = callee;
    for (uint32_t i = 0; i + 1 < operands.count; i++) {
        const ast_expr *argument = read_expression(r, operands.items[i + 1]);
        /* A declaration's parameters keep their typedefs' alignments, which a signature's lose. */
        if (callee->kind == AST_FUNCTION_NAME && i < callee->function->parameters.count)
            argument = convert(r, argument, callee->function->parameters.items[i]->type);
        else if (i < signature->parameters.count)
            argument = convert(r, argument, signature->parameters.items[i]);
        else if (argument->type->kind == AST_REAL)
            argument = unwidened(argument);
        LIST_PUSH(r->memory, e->arguments, argument);
    }
    return e;
}

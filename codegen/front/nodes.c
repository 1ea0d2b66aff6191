/* Builds expression nodes, and spells out C's conversions. */
#include "codegen/front/reader.h"

ast_expr *new_expr(reader *r, ast_expr_kind kind, const ast_type *type, source_location at) {
    ast_expr *e = ARENA_NEW(r->memory, ast_expr);
    e->kind = kind;
    e->type = type;
    e->at = at;
    return e;
}

static const ast_expr *wrap(reader *r, ast_expr_kind kind, const ast_type *type, const ast_expr *operand) {
    ast_expr *e = new_expr(r, kind, type, operand->at);
    e->a = operand;
    return e;
}

const ast_expr *new_integer(reader *r, const ast_type *type, int64_t value, source_location at) {
    ast_expr *e = new_expr(r, AST_INTEGER_LITERAL, type, at);
    e->integer = value;
    return e;
}

const ast_expr *new_binary(reader *r, ast_operator op, const ast_type *type, const ast_expr *a,
                           const ast_expr *b) {
    ast_expr *e = new_expr(r, AST_BINARY, type, a->at);
    e->op = op;
    e->a = a;
    e->b = b;
    return e;
}

/* A function stands for its own address. */
const ast_expr *new_load(reader *r, const ast_expr *address) {
    const ast_type *type = address->type->element;
    return type->kind == AST_FUNCTION ? address : wrap(r, AST_LOAD, type, address);
}

const ast_expr *new_variable_use(reader *r, const ast_variable *variable, source_location at) {
    ast_expr *address = new_expr(r, AST_VARIABLE, pointer_to(r, variable->type), at);
    address->variable = variable;
    return new_load(r, address);
}

const ast_expr *new_refusal(reader *r, CXCursor expression, const char *message, const char *help) {
    const ast_type *type = read_type(r, clang_getCursorType(expression));
    ast_expr *e = new_expr(r, AST_UNSUPPORTED, type, cursor_location(r, expression));
    e->refusal = (ast_refusal){message, help};
    return e;
}

const ast_expr *refuse_bit_fields(reader *r, CXCursor expression) {
    return new_refusal(r, expression, "bit-fields are not supported, because C leaves their layout open",
                       "declare whole bytes, and use ek_bits and ek_put_bits");
}

const ast_expr *refuse_depth(reader *r, CXCursor cursor) {
    return new_refusal(
        r, cursor,
        arena_printf(r->memory, "the code nests deeper than the limit of %d here", MAX_SYNTAX_DEPTH),
        "split a long expression into statements, and write a long chain of else if as a switch or a table");
}

const ast_expr *refuse_type(reader *r, CXCursor cursor) {
    const ast_type *type = read_type(r, clang_getCursorType(cursor));
    return new_refusal(r, cursor, arena_printf(r->memory, "the type '%s' is not supported", type->spelling),
                       "compute with float and 32-bit integers, in objects smaller than 2 GiB");
}

/* A refusal stands in for whatever is made of it, so that nothing is evaluated before it. */
static const ast_expr *retype_refusal(reader *r, const ast_expr *refusal, const ast_type *type) {
    ast_expr *e = arena_copy(r->memory, refusal, sizeof *refusal);
    e->type = type;
    return e;
}

const ast_expr *address_of(reader *r, const ast_expr *value) {
    if (value->kind == AST_LOAD) return value->a;
    if (value->kind == AST_UNSUPPORTED) return retype_refusal(r, value, pointer_to(r, value->type));
    return wrap(r, AST_TEMPORARY, pointer_to(r, value->type), value);
}

static bool points_to_variable_array(const ast_type *type) {
    return type->kind == AST_POINTER && type_details(type->element)->is_variable;
}

const ast_expr *convert(reader *r, const ast_expr *value, const ast_type *type) {
    if (value->type == type) return value;
    if (value->kind == AST_UNSUPPORTED) return retype_refusal(r, value, type);
    if (value->type->kind == AST_ARRAY && type->kind != AST_ARRAY) {
        /* clang's type for a row of a variable-length array does not say how long it is. Ours does. */
        const ast_type *decayed = pointer_to(r, value->type->element);
        const bool is_direct = type->kind == AST_POINTER && !points_to_variable_array(type);
        const ast_expr *first = convert(r, address_of(r, value), is_direct ? type : decayed);
        return type->kind == AST_POINTER ? first : convert(r, first, type);
    }
    if (type->kind == AST_POINTER && value->kind == AST_INTEGER_LITERAL && value->integer == 0)
        return new_integer(r, type, 0, value->at);
    if (type->kind == AST_VECTOR && value->type->kind != AST_VECTOR) value = convert(r, value, type->element);
    return wrap(r, AST_CONVERT, type, value);
}

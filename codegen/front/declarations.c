/* Converts functions and variables, each when it is first mentioned. */
#include "codegen/front/reader.h"

#include <stdlib.h>
#include <string.h>

/* `shape` is the variable's type, unless that is a variable-length array: the tree has those flattened to
 * one dimension, while expressions see all of them. */
typedef struct {
    ast_variable variable;
    const ast_type *shape;
} reader_variable;

static const void *identity(CXCursor declaration) {
    return clang_getCanonicalCursor(declaration).data[0];
}

static reader_variable *declare(reader *r, CXCursor declaration, const ast_type *type, ast_storage storage) {
    reader_variable *made = ARENA_NEW(r->memory, reader_variable);
    made->variable = (ast_variable){.name = cursor_name(r, declaration),
                                    .type = type,
                                    .storage = storage,
                                    .at = cursor_location(r, declaration)};
    made->shape = type;
    map_put_at(&r->declarations, identity(declaration), made);
    return made;
}

static void read_initial_value(reader *r, CXCursor declaration, ast_variable *variable) {
    const CXCursor initializer = clang_Cursor_getVarDeclInitializer(declaration);
    if (!clang_Cursor_isNull(initializer))
        variable->initializer = read_initializer(r, initializer, variable->type);
}

/* ---- Functions */

static bool find_enumerator(const ast_type *type, const char *name, int64_t *value) {
    for (uint32_t i = 0; i < type->enumerators.count; i++) {
        *value = type->enumerators.items[i].value;
        if (strcmp(type->enumerators.items[i].name, name) == 0) return true;
    }
    return false;
}

/* An annotation holds its value as text. A number or an enumerator saves parsing the file again. */
static void read_default(reader *r, ast_variable *parameter, const char *value) {
    char *end = NULL;
    parameter->default_value = strtoll(value, &end, 0);
    parameter->has_default = (end != value && !end[strspn(end, "uUlL")]) ||
                             find_enumerator(parameter->type, value, &parameter->default_value) ||
                             parse_constant(r, value, &parameter->default_value);
    if (parameter->has_default) return;
    diag_report(r->diag, DIAG_ERROR, parameter->at, "the default of '%s' is not an integer constant",
                parameter->name);
    diag_report(r->diag, DIAG_HELP, (source_location){0}, "replace '%s' with a number or an enumerator",
                value);
}

static void read_parameter(reader *r, ast_function *function, CXCursor declaration) {
    const ast_type *type = read_value_type(r, clang_getCursorType(declaration));
    ast_variable *parameter = &declare(r, declaration, type, AST_PARAMETER)->variable;
    parameter->slot = function->slot_count++;
    if (!*parameter->name) parameter->name = arena_printf(r->memory, "unnamed_%u", parameter->slot);
    const char *value = cursor_annotation(r, declaration, "ek.spec=");
    if (value) {
        parameter->storage = AST_SPEC_PARAMETER;
    } else {
        value = cursor_annotation(r, declaration, "ek.default=");
        if (cursor_annotation(r, declaration, "ek.const")) parameter->storage = AST_CONST_PARAMETER;
    }
    parameter->folded = parameter->storage == AST_PARAMETER && cursor_annotation(r, declaration, "ek.folded");
    if (value) read_default(r, parameter, value);
    LIST_PUSH(r->memory, function->parameters, parameter);
}

/* The name by which the compiler or the prelude knows one of clang's built-in functions. */
static const char *library_name(const char *name) {
    static const char *const synonyms[][2] = {
        {"__builtin_popcount", "ek_count_ones"}, {"__builtin_clz", "ek_leading_zeros"},
        {"__builtin_ctz", "ek_trailing_zeros"},  {"__builtin_memcpy", "memcpy"},
        {"__builtin_memset", "memset"},          {"__builtin_huge_valf", "__builtin_inff"},
    };
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (strcmp(name, synonyms[i][0]) == 0) return synonyms[i][1];
    }
    return name;
}

ast_function *read_function(reader *r, CXCursor declaration) {
    ast_function *function = map_get_at(&r->declarations, identity(declaration));
    if (function) return function;
    function = ARENA_NEW(r->memory, ast_function);
    map_put_at(&r->declarations, identity(declaration), function);

    const CXCursor definition = clang_getCursorDefinition(declaration);
    if (!clang_Cursor_isNull(definition)) {
        declaration = definition;
        LIST_PUSH(r->scratch, r->defined, (reader_function){function, definition});
    }
    function->name = library_name(cursor_name(r, declaration));
    function->at = cursor_location(r, declaration);
    function->result = read_type(r, clang_getCursorResultType(declaration));
    if (cursor_annotation(r, declaration, "ek.kernel")) function->role = AST_KERNEL;
    if (cursor_annotation(r, declaration, "ek.operator")) function->role = AST_OPERATOR;
    for (int i = 0; i < clang_Cursor_getNumArguments(declaration); i++)
        read_parameter(r, function, clang_Cursor_getArgument(declaration, (unsigned)i));
    return function;
}

void read_bodies(reader *r) {
    for (uint32_t i = 0; i < r->defined.count; i++) {
        r->current = r->defined.items[i];
        const cursor_list parts = cursor_children(r, r->current.definition);
        r->current.function->body = read_statement(r, parts.items[parts.count - 1]);
    }
}

/* ---- Variables */

enum { SMALL_TABLE_BYTES = 4096 };

const ast_variable *read_constant(reader *r, CXCursor definition) {
    reader_variable *known = map_get_at(&r->declarations, identity(definition));
    if (known) return &known->variable;
    const ast_type *type = read_type(r, clang_getCursorType(definition));
    ast_variable *constant = &declare(r, definition, type, AST_CONSTANT)->variable;
    const bool was_in_table = r->in_table;
    r->in_table = type->size > SMALL_TABLE_BYTES;
    read_initial_value(r, definition, constant);
    r->in_table = was_in_table;
    return constant;
}

static const ast_expr *read_global_use(reader *r, CXCursor use, CXCursor declaration) {
    const CXCursor definition = clang_getCursorDefinition(declaration);
    const char *problem = NULL, *help = NULL;
    if (cursor_annotation(r, declaration, "ek.shared")) {
        problem = "is EK_SHARED outside a function";
        help = "declare it in the kernel, and pass helpers a pointer";
    } else if (!is_const_type(clang_getCursorType(declaration))) {
        problem = "is a global or static variable, which kernels cannot have";
        help = "make it const if it is a table; pass it in a buffer if it changes";
    } else if (clang_Cursor_isNull(definition) ||
               clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(definition))) {
        problem = "has no value in this file";
        help = "define it here or in a header, with an initializer";
    } else {
        return new_variable_use(r, read_constant(r, definition), cursor_location(r, use));
    }
    return new_refusal(r, use, arena_printf(r->memory, "'%s' %s", cursor_name(r, declaration), problem),
                       help);
}

const ast_expr *read_variable_use(reader *r, CXCursor use, CXCursor declaration) {
    const reader_variable *known = map_get_at(&r->declarations, identity(declaration));
    if (!known) return read_global_use(r, use, declaration);
    const ast_expr *value = new_variable_use(r, &known->variable, cursor_location(r, use));
    if (known->shape == value->type) return value;
    return new_load(r, convert(r, address_of(r, value), pointer_to(r, known->shape)));
}

/* Keeps a length in a local of its own, since the variables that it came from may change. */
static const ast_expr *keep_length(reader *r, ast_stmt *block, CXCursor array, const ast_expr *length) {
    ast_variable *kept = ARENA_NEW(r->memory, ast_variable);
    *kept = (ast_variable){.name = arena_printf(r->memory, "%s_length", cursor_name(r, array)),
                           .type = length->type,
                           .at = length->at,
                           .slot = r->current.function->slot_count++,
                           .initializer = length};
    add_statement(r, block, AST_DECLARE, array)->variable = kept;
    return new_variable_use(r, kept, length->at);
}

/* `lengths` are the declarator's, outermost last. Null if a dimension is hidden in a typedef. */
static const ast_type *read_shape(reader *r, ast_stmt *block, CXCursor array, CXType type,
                                  cursor_list lengths) {
    if (!type_details(read_type(r, type))->is_variable) return read_type(r, type);
    if (type.kind != CXType_VariableArray || !lengths.count) return NULL;
    const CXCursor length = lengths.items[--lengths.count];
    const ast_type *element = read_shape(r, block, array, clang_getArrayElementType(type), lengths);
    if (!element) return NULL;
    const ast_expr *scalars = convert(r, read_expression(r, length), integer_type(r, 4, false));
    const ast_expr *inner = type_details(element)->scalars;
    if (inner) scalars = new_binary(r, AST_MULTIPLY, scalars->type, scalars, inner);
    return variable_array_of(r, element, keep_length(r, block, array, scalars));
}

static void read_variable_length(reader *r, ast_stmt *block, CXCursor declaration, reader_variable *local) {
    const ast_type *shape =
        read_shape(r, block, declaration, clang_getCursorType(declaration), cursor_operands(r, declaration));
    if (!shape) {
        add_refusal(r, block, declaration, "an array's variable length cannot come from a typedef",
                    "write the length in this declaration");
        return;
    }
    local->shape = shape;
    local->variable.length = type_details(shape)->scalars;
    local->variable.type =
        shape->element == fixed_part(shape) ? shape : variable_array_of(r, fixed_part(shape), NULL);
}

void read_local(reader *r, ast_stmt *block, CXCursor declaration) {
    const bool is_shared = cursor_annotation(r, declaration, "ek.shared");
    const enum CX_StorageClass storage = clang_Cursor_getStorageClass(declaration);
    if (!is_shared && (storage == CX_SC_Static || storage == CX_SC_Extern))
        return; /* read where it is used */

    const ast_type *type = read_type(r, clang_getCursorType(declaration));
    reader_variable *local = declare(r, declaration, type, is_shared ? AST_SHARED : AST_LOCAL);
    local->variable.slot = r->current.function->slot_count++;
    if (type_details(type)->is_variable)
        read_variable_length(r, block, declaration, local);
    else
        read_initial_value(r, declaration, &local->variable);

    if (type_details(type)->is_unsupported)
        add_statement(r, block, AST_EXPRESSION, declaration)->value = refuse_type(r, declaration);
    else
        add_statement(r, block, AST_DECLARE, declaration)->variable = &local->variable;
}

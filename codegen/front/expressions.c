/* Converts expressions. */
#include "codegen/front/reader.h"

#include <string.h>

static const ast_type *value_type(reader *r, CXCursor expression) {
    return read_value_type(r, clang_getCursorType(expression));
}

static const ast_expr *read_as(reader *r, CXCursor expression, const ast_type *type) {
    return convert(r, read_expression(r, expression), type);
}

static const ast_expr *refuse_extension(reader *r, CXCursor expression) {
    return new_refusal(r, expression, "this extension of C is not supported", "write it in standard C");
}

/* The value that clang computes for an expression, or null. */
static const ast_expr *read_folded(reader *r, CXCursor expression) {
    const ast_type *type = value_type(r, expression);
    ast_expr *e = new_expr(r, type->kind == AST_REAL ? AST_REAL_LITERAL : AST_INTEGER_LITERAL, type,
                           cursor_location(r, expression));
    if (type->kind == AST_REAL) return cursor_real(expression, &e->real) ? e : NULL;
    const bool is_integer = type->kind == AST_INTEGER || type->kind == AST_BOOL;
    return is_integer && cursor_integer(expression, &e->integer) ? e : NULL;
}

static const ast_expr *read_literal(reader *r, CXCursor literal) {
    const ast_expr *e = read_folded(r, literal);
    return e ? e : refuse_extension(r, literal);
}

static const ast_expr *read_string(reader *r, CXCursor literal) {
    const ast_type *type = read_type(r, clang_getCursorType(literal));
    if (type->element->size != 1)
        return new_refusal(r, literal, "wide strings are not supported",
                           "use a plain string or an array of integers");
    uint32_t length = 0;
    ast_expr *address = new_expr(r, AST_STRING, pointer_to(r, type), cursor_location(r, literal));
    address->string = cursor_string(r, literal, &length);
    if (strlen(address->string) < length) { /* a zero inside would cut `string` short */
        address->kind = AST_TEMPORARY;
        address->a = read_initializer(r, literal, type);
    }
    return new_load(r, address);
}

static const ast_expr *read_name(reader *r, CXCursor name) {
    const CXCursor declaration = clang_getCursorReferenced(name);
    if (declaration.kind == CXCursor_EnumConstantDecl) return read_literal(r, name);
    if (declaration.kind != CXCursor_FunctionDecl) return read_variable_use(r, name, declaration);
    ast_expr *e = new_expr(r, AST_FUNCTION_NAME, value_type(r, declaration), cursor_location(r, name));
    e->function = read_function(r, declaration);
    return e;
}

/* ---- Addresses */

static bool is_anonymous_member(CXCursor expression) {
    return expression.kind == CXCursor_MemberRefExpr &&
           clang_Cursor_isAnonymousRecordDecl(clang_getTypeDeclaration(clang_getCursorType(expression)));
}

static const ast_expr *read_member(reader *r, CXCursor member, CXCursor base) {
    /* libclang shows only some of the anonymous members on the way, so find the name from the outside. */
    while (is_anonymous_member(base))
        base = cursor_operands(r, base).items[0];
    const ast_expr *object = read_expression(r, base);
    const ast_expr *address = object->type->kind == AST_POINTER ? object : address_of(r, object);
    const ast_type *type = address->type->element;
    if (type_details(type)->has_bit_fields) return refuse_bit_fields(r, member);
    const char *name = take_string(r->scratch, clang_getCursorSpelling(member));
    if (find_field(type, name) < 0)
        return object->kind == AST_UNSUPPORTED ? object : refuse_extension(r, member);

    ast_expr *e = new_expr(r, AST_MEMBER, NULL, cursor_location(r, member));
    const ast_field *field = NULL;
    do {
        field = &type->fields.items[find_field(type, name)];
        e->offset += field->offset;
        type = field->type;
    } while (!*field->name);
    e->type = pointer_to(r, type);
    e->a = address;
    return new_load(r, e);
}

/* Arithmetic on `void *` counts bytes. */
static int32_t stride_of(const ast_type *element) {
    return element->kind == AST_VOID && !element->size ? 1 : (int32_t)element->size;
}

static const ast_expr *refuse_variable_stride(reader *r, CXCursor expression) {
    return new_refusal(r, expression, "a pointer to a variable-length array cannot be stepped or subtracted",
                       "point to its elements, and compute the index");
}

/* The address `sign` * `index` elements from `pointer`. */
static const ast_expr *step_pointer(reader *r, CXCursor expression, const ast_expr *pointer,
                                    const ast_expr *index, int32_t sign, uint32_t bound) {
    const reader_type *element = type_details(pointer->type->element);
    if (element->is_variable && !element->scalars)
        return convert(r, refuse_variable_stride(r, expression), pointer->type);
    if (element->is_variable) {
        const ast_type *type = integer_type(r, 4, true);
        index =
            new_binary(r, AST_MULTIPLY, type, convert(r, index, type), convert(r, element->scalars, type));
    }
    ast_expr *e = new_expr(r, AST_ELEMENT, pointer->type, cursor_location(r, expression));
    e->a = pointer;
    e->b = index->type->kind == AST_BOOL ? convert(r, index, integer_type(r, 4, true)) : index;
    e->element.stride = sign * stride_of(fixed_part(&element->type));
    e->element.bound = bound;
    return e;
}

static const ast_expr *read_subscript(reader *r, CXCursor subscript, CXCursor base, CXCursor index) {
    if (value_type(r, index)->kind == AST_POINTER) return read_subscript(r, subscript, index, base);
    /* Looks at an array before it decays, while its length is known. */
    const cursor_list inner = cursor_operands(r, base);
    const ast_expr *array = read_expression(r, cursor_is_implicit(base, inner) ? inner.items[0] : base);
    const ast_type *type = array->type;
    if (!type->element) return array->kind == AST_UNSUPPORTED ? array : refuse_extension(r, subscript);
    const ast_expr *first =
        type->kind == AST_POINTER ? array : convert(r, address_of(r, array), pointer_to(r, type->element));
    return new_load(r, step_pointer(r, subscript, first, read_expression(r, index), 1, type->count));
}

static const ast_expr *read_address(reader *r, CXCursor expression, CXCursor operand) {
    const ast_expr *object = read_expression(r, operand);
    if (read_type(r, clang_getCursorType(operand))->kind == AST_FUNCTION && object->kind != AST_LOAD)
        return object;
    const ast_expr *address = address_of(r, object);
    if (address->kind == AST_ELEMENT) { /* &a[n] is the end of the array, not an access */
        ast_expr *unbounded = arena_copy(r->memory, address, sizeof *address);
        unbounded->element.bound = 0;
        address = unbounded;
    }
    return type_details(object->type)->is_variable ? address : convert(r, address, value_type(r, expression));
}

/* ---- Operators */

static const ast_type *promoted(reader *r, const ast_type *type) {
    const bool is_narrow = type->kind == AST_BOOL || (type->kind == AST_INTEGER && type->size < 4);
    return is_narrow ? integer_type(r, 4, true) : type;
}

static bool is_shift(ast_operator op) {
    return op == AST_SHIFT_LEFT || op == AST_SHIFT_RIGHT;
}

static const ast_expr *new_update(reader *r, CXCursor expression, ast_operator op, const ast_expr *target,
                                  const ast_expr *operand, bool gives_old_value) {
    const bool is_pointer = target->type->kind == AST_POINTER;
    if (is_pointer && type_details(target->type->element)->is_variable)
        return refuse_variable_stride(r, expression);
    ast_expr *e = new_expr(r, AST_UPDATE, target->type, cursor_location(r, expression));
    e->op = op;
    e->a = address_of(r, target);
    e->b = convert(r, operand, target->type->kind == AST_VECTOR ? target->type : promoted(r, operand->type));
    e->update.type = is_pointer || is_shift(op) ? promoted(r, target->type) : e->b->type;
    e->update.gives_old_value = gives_old_value;
    return e;
}

static const ast_expr *read_increment(reader *r, CXCursor expression, CXCursor operand, ast_operator op,
                                      bool gives_old_value) {
    const ast_expr *target = read_expression(r, operand);
    const ast_expr *one = new_integer(r, integer_type(r, 4, true), 1, target->at);
    if (target->type->kind != AST_POINTER) one = convert(r, one, promoted(r, target->type));
    return new_update(r, expression, op, target, one, gives_old_value);
}

static const ast_expr *new_unary(reader *r, CXCursor expression, CXCursor operand, ast_operator op) {
    ast_expr *e = new_expr(r, AST_UNARY, value_type(r, expression), cursor_location(r, expression));
    e->op = op;
    e->a = op == AST_NOT ? read_expression(r, operand) : read_as(r, operand, e->type);
    return e;
}

static const ast_expr *read_dereference(reader *r, CXCursor operand) {
    const ast_expr *pointer = read_expression(r, operand);
    return pointer->type->kind == AST_POINTER ? new_load(r, pointer) : pointer;
}

static const ast_expr *read_unary(reader *r, CXCursor expression, CXCursor operand) {
    switch (clang_getCursorUnaryOperatorKind(expression)) {
    case CXUnaryOperator_PostInc: return read_increment(r, expression, operand, AST_ADD, true);
    case CXUnaryOperator_PostDec: return read_increment(r, expression, operand, AST_SUBTRACT, true);
    case CXUnaryOperator_PreInc: return read_increment(r, expression, operand, AST_ADD, false);
    case CXUnaryOperator_PreDec: return read_increment(r, expression, operand, AST_SUBTRACT, false);
    case CXUnaryOperator_AddrOf: return read_address(r, expression, operand);
    case CXUnaryOperator_Deref: return read_dereference(r, operand);
    case CXUnaryOperator_Plus: return read_as(r, operand, value_type(r, expression));
    case CXUnaryOperator_Minus: return new_unary(r, expression, operand, AST_NEGATE);
    case CXUnaryOperator_Not: return new_unary(r, expression, operand, AST_COMPLEMENT);
    case CXUnaryOperator_LNot: return new_unary(r, expression, operand, AST_NOT);
    case CXUnaryOperator_Extension: return read_expression(r, operand);
    default: return refuse_extension(r, expression);
    }
}

static const ast_operator binary_operators[] = {
    [CXBinaryOperator_Mul] = AST_MULTIPLY,    [CXBinaryOperator_MulAssign] = AST_MULTIPLY,
    [CXBinaryOperator_Div] = AST_DIVIDE,      [CXBinaryOperator_DivAssign] = AST_DIVIDE,
    [CXBinaryOperator_Rem] = AST_REMAINDER,   [CXBinaryOperator_RemAssign] = AST_REMAINDER,
    [CXBinaryOperator_Add] = AST_ADD,         [CXBinaryOperator_AddAssign] = AST_ADD,
    [CXBinaryOperator_Sub] = AST_SUBTRACT,    [CXBinaryOperator_SubAssign] = AST_SUBTRACT,
    [CXBinaryOperator_Shl] = AST_SHIFT_LEFT,  [CXBinaryOperator_ShlAssign] = AST_SHIFT_LEFT,
    [CXBinaryOperator_Shr] = AST_SHIFT_RIGHT, [CXBinaryOperator_ShrAssign] = AST_SHIFT_RIGHT,
    [CXBinaryOperator_And] = AST_BIT_AND,     [CXBinaryOperator_AndAssign] = AST_BIT_AND,
    [CXBinaryOperator_Xor] = AST_BIT_XOR,     [CXBinaryOperator_XorAssign] = AST_BIT_XOR,
    [CXBinaryOperator_Or] = AST_BIT_OR,       [CXBinaryOperator_OrAssign] = AST_BIT_OR,
    [CXBinaryOperator_LT] = AST_LESS,         [CXBinaryOperator_GT] = AST_GREATER,
    [CXBinaryOperator_LE] = AST_LESS_EQUAL,   [CXBinaryOperator_GE] = AST_GREATER_EQUAL,
    [CXBinaryOperator_EQ] = AST_EQUAL,        [CXBinaryOperator_NE] = AST_NOT_EQUAL,
};

static ast_expr *new_pair(reader *r, ast_expr_kind kind, const ast_type *type, const ast_expr *a,
                          const ast_expr *b) {
    ast_expr *e = new_expr(r, kind, type, a->at);
    e->a = a;
    e->b = b;
    return e;
}

static const ast_expr *new_pointer_arithmetic(reader *r, CXCursor expression, ast_operator op,
                                              const ast_expr *a, const ast_expr *b) {
    if (a->type->kind != AST_POINTER) return step_pointer(r, expression, b, a, 1, 0);
    if (b->type->kind != AST_POINTER) return step_pointer(r, expression, a, b, op == AST_ADD ? 1 : -1, 0);
    if (!stride_of(a->type->element)) return refuse_variable_stride(r, expression);
    ast_expr *e = new_pair(r, AST_DISTANCE, value_type(r, expression), a, b);
    e->element.stride = stride_of(a->type->element);
    return e;
}

static const ast_expr *read_binary(reader *r, CXCursor expression, CXCursor left, CXCursor right) {
    const enum CXBinaryOperatorKind kind = clang_getCursorBinaryOperatorKind(expression);
    const ast_type *type = value_type(r, expression);
    const ast_expr *a = read_expression(r, left), *b = read_expression(r, right);
    switch (kind) {
    case CXBinaryOperator_LAnd: return new_pair(r, AST_AND, type, a, b);
    case CXBinaryOperator_LOr: return new_pair(r, AST_OR, type, a, b);
    case CXBinaryOperator_Comma: return new_pair(r, AST_COMMA, b->type, a, b);
    case CXBinaryOperator_Assign:
        return new_pair(r, AST_STORE, a->type, address_of(r, a), convert(r, b, a->type));
    default: break;
    }
    const ast_operator op = binary_operators[kind];
    if (expression.kind == CXCursor_CompoundAssignOperator) return new_update(r, expression, op, a, b, false);
    const bool has_pointer = a->type->kind == AST_POINTER || b->type->kind == AST_POINTER;
    if (has_pointer && (op == AST_ADD || op == AST_SUBTRACT))
        return new_pointer_arithmetic(r, expression, op, a, b);
    const ast_type *common = value_type(r, left);
    if (!is_shift(op) || common->kind == AST_VECTOR) b = convert(r, b, common);
    return new_binary(r, op, type, convert(r, a, common), b);
}

static const ast_expr *read_conditional(reader *r, CXCursor expression, const CXCursor *operands) {
    ast_expr *e = new_expr(r, AST_CONDITIONAL, value_type(r, expression), cursor_location(r, expression));
    e->a = read_expression(r, operands[0]);
    e->b = read_as(r, operands[1], e->type);
    e->c = read_as(r, operands[2], e->type);
    return e;
}

/* ---- The rest */

static const ast_expr *read_size(reader *r, CXCursor expression, cursor_list operands) {
    const ast_expr *folded = read_folded(r, expression);
    if (folded) return folded;
    const ast_type *array = operands.count == 1 ? read_expression(r, operands.items[0])->type : NULL;
    if (!array || !type_details(array)->scalars)
        return new_refusal(r, expression, "this size is not known",
                           "multiply the length by the size of an element");
    const ast_expr *scalars = type_details(array)->scalars;
    const ast_expr *bytes =
        new_integer(r, scalars->type, fixed_part(array)->size, cursor_location(r, expression));
    return convert(r, new_binary(r, AST_MULTIPLY, scalars->type, bytes, scalars), value_type(r, expression));
}

/* libclang does not say which branch _Generic takes, but the result has that branch's type. */
static const ast_expr *read_generic(reader *r, CXCursor expression, cursor_list operands) {
    const ast_type *type = read_type(r, clang_getCursorType(expression));
    uint32_t matches = 0, chosen = 0;
    for (uint32_t i = 1; i < operands.count; i++) {
        if (read_type(r, clang_getCursorType(operands.items[i])) != type) continue;
        matches++;
        chosen = i;
    }
    const ast_expr *e =
        matches == 1 ? read_expression(r, operands.items[chosen]) : read_folded(r, expression);
    return e ? e
             : new_refusal(r, expression, "the branches of _Generic must be constants, or differ in type",
                           "select a function and call it: _Generic(x, float: f, default: g)(x)");
}

/* Implicit conversions, offsetof, and extensions. */
static const ast_expr *read_unexposed(reader *r, CXCursor expression, cursor_list operands) {
    if (!cursor_is_implicit(expression, operands)) return read_literal(r, expression);
    /* clang spreads a vector shift's count into a kind of vector that is otherwise refused. */
    if (clang_getCursorType(expression).kind == CXType_ExtVector)
        return read_expression(r, operands.items[0]);
    return read_as(r, operands.items[0], value_type(r, expression));
}

static const ast_expr *read_cast(reader *r, CXCursor cast, CXCursor operand) {
    const ast_type *type = value_type(r, cast);
    const ast_expr *value = read_expression(r, operand);
    const bool mixes_vector = (type->kind == AST_VECTOR) != (value->type->kind == AST_VECTOR);
    if (type->kind != AST_VOID && (mixes_vector || (ast_is_aggregate(type) && type != value->type)))
        return refuse_extension(r, cast);
    return convert(r, value, type);
}

static const ast_expr *read_compound_literal(reader *r, CXCursor literal, CXCursor list) {
    const ast_type *type = read_type(r, clang_getCursorType(literal));
    ast_expr *address = new_expr(r, AST_TEMPORARY, pointer_to(r, type), cursor_location(r, literal));
    address->a = read_initializer(r, list, type);
    return new_load(r, address);
}

static const ast_expr *read_by_kind(reader *r, CXCursor expression) {
    switch (expression.kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral: return read_literal(r, expression);
    case CXCursor_StringLiteral: return read_string(r, expression);
    case CXCursor_DeclRefExpr: return read_name(r, expression);
    case CXCursor_CallExpr: return read_call(r, expression);
    case CXCursor_StmtExpr:
        return new_refusal(r, expression, "statement expressions are not supported", "use a static function");
    default: break;
    }
    /* A type's own expressions, such as an array's length, come before the operand of a cast. */
    const cursor_list operands = cursor_operands(r, expression);
    const CXCursor last = operands.count ? operands.items[operands.count - 1] : expression;
    const CXCursor first = operands.count ? operands.items[0] : expression;
    switch (expression.kind) {
    case CXCursor_ParenExpr: return read_expression(r, first);
    case CXCursor_MemberRefExpr: return read_member(r, expression, first);
    case CXCursor_ArraySubscriptExpr: return read_subscript(r, expression, first, last);
    case CXCursor_UnaryOperator: return read_unary(r, expression, first);
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator: return read_binary(r, expression, first, last);
    case CXCursor_ConditionalOperator: return read_conditional(r, expression, operands.items);
    case CXCursor_CStyleCastExpr: return read_cast(r, expression, last);
    case CXCursor_CompoundLiteralExpr: return read_compound_literal(r, expression, last);
    case CXCursor_UnaryExpr: return read_size(r, expression, operands);
    case CXCursor_GenericSelectionExpr: return read_generic(r, expression, operands);
    case CXCursor_UnexposedExpr: return read_unexposed(r, expression, operands);
    default: return refuse_extension(r, expression);
    }
}

const ast_expr *read_expression(reader *r, CXCursor expression) {
    if (r->depth >= MAX_SYNTAX_DEPTH) return refuse_depth(r, expression);
    r->depth++;
    const ast_expr *e = read_by_kind(r, expression);
    r->depth--;
    return type_details(e->type)->is_unsupported && e->kind != AST_UNSUPPORTED ? refuse_type(r, expression)
                                                                               : e;
}

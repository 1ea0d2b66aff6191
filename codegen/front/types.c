/* Converts clang's types. Within a unit, equal types are one object, and qualifiers are dropped. */
#include "codegen/front/reader.h"

#include <string.h>

enum { POINTER_BYTES = 8 };

static reader_type *new_type(reader *r, ast_type_kind kind, const char *spelling, uint32_t size) {
    reader_type *made = ARENA_NEW(r->memory, reader_type);
    made->type = (ast_type){.kind = kind, .spelling = spelling, .size = size, .alignment = size ? size : 1};
    return made;
}

const ast_type *integer_type(reader *r, uint32_t size, bool is_signed) {
    const ast_type **known = &r->integers[is_signed][__builtin_ctz(size)];
    if (!*known) {
        const char *spelling = arena_printf(r->memory, "%sint%u_t", is_signed ? "" : "u", 8 * size);
        reader_type *made = new_type(r, AST_INTEGER, spelling, size);
        made->type.is_signed = is_signed;
        *known = &made->type;
    }
    return *known;
}

static const ast_type *new_pointer(reader *r, const ast_type *element, bool to_const) {
    const char *spelling = arena_printf(r->memory, "%s%s *", to_const ? "const " : "", element->spelling);
    reader_type *made = new_type(r, AST_POINTER, spelling, POINTER_BYTES);
    made->type.element = element;
    made->type.points_to_const = to_const;
    return &made->type;
}

const ast_type *pointer_to(reader *r, const ast_type *element) {
    reader_type *details = (reader_type *)element;
    if (!details->pointer) details->pointer = new_pointer(r, element, false);
    return details->pointer;
}

const ast_type *variable_array_of(reader *r, const ast_type *element, const ast_expr *scalars) {
    reader_type *made = new_type(r, AST_ARRAY, arena_printf(r->memory, "%s[*]", element->spelling), 0);
    made->type.element = element;
    made->type.alignment = element->alignment;
    made->is_variable = true;
    made->scalars = scalars;
    return &made->type;
}

const ast_type *fixed_part(const ast_type *type) {
    while (type_details(type)->is_variable)
        type = type->element;
    return type;
}

int32_t find_field(const ast_type *record, const char *name) {
    for (uint32_t i = 0; i < record->fields.count; i++) {
        const ast_field *field = &record->fields.items[i];
        if (*field->name ? strcmp(field->name, name) == 0 : find_field(field->type, name) >= 0)
            return (int32_t)i;
    }
    return -1;
}

bool is_const_type(CXType type) {
    type = clang_getCanonicalType(type);
    if (clang_isConstQualifiedType(type)) return true;
    const CXType element = clang_getArrayElementType(type);
    return element.kind != CXType_Invalid && is_const_type(element);
}

static void note_part(reader_type *whole, const ast_type *part) {
    const reader_type *details = type_details(part);
    whole->holds_bit_fields |= whole->has_bit_fields || details->holds_bit_fields;
    if (details->depth >= whole->depth) whole->depth = details->depth + 1;
}

typedef struct {
    reader *r;
    reader_type *record;
} field_search;

static enum CXVisitorResult add_field(CXCursor cursor, CXClientData data) {
    const field_search *search = data;
    reader *r = search->r;
    const CXType type = clang_getCursorType(cursor);
    const bool is_anonymous = clang_Cursor_isAnonymousRecordDecl(clang_getTypeDeclaration(type));
    const ast_field field = {.name = is_anonymous ? "" : cursor_name(r, cursor),
                             .type = read_type(r, type),
                             .offset = (uint32_t)(clang_Cursor_getOffsetOfField(cursor) / 8),
                             .at = cursor_location(r, cursor)};
    if (clang_Cursor_isBitField(cursor) || (is_anonymous && type_details(field.type)->has_bit_fields))
        search->record->has_bit_fields = true;
    if (field.offset % field.type->alignment || field.type->alignment > search->record->type.alignment)
        search->record->type.fixes_alignment = true;
    note_part(search->record, field.type);
    LIST_PUSH(r->memory, search->record->type.fields, field);
    return CXVisit_Continue;
}

static void read_enum(reader *r, CXType type, ast_type *made) {
    const CXCursor declaration = clang_getTypeDeclaration(type);
    const cursor_list children = cursor_children(r, declaration);
    made->kind = AST_INTEGER;
    made->is_signed = read_type(r, clang_getEnumDeclIntegerType(declaration))->is_signed;
    for (uint32_t i = 0; i < children.count; i++) {
        const CXCursor child = children.items[i];
        if (child.kind != CXCursor_EnumConstantDecl) continue;
        const int64_t value = made->is_signed ? clang_getEnumConstantDeclValue(child)
                                              : (int64_t)clang_getEnumConstantDeclUnsignedValue(child);
        LIST_PUSH(r->memory, made->enumerators, (ast_enumerator){cursor_name(r, child), value});
    }
}

static void read_signature(reader *r, CXType type, ast_type *made) {
    made->kind = AST_FUNCTION;
    made->size = 0;
    made->element = read_type(r, clang_getResultType(type));
    for (int i = 0; i < clang_getNumArgTypes(type); i++)
        LIST_PUSH(r->memory, made->parameters, read_value_type(r, clang_getArgType(type, (unsigned)i)));
}

static void read_elements(reader *r, CXType type, ast_type *made) {
    const ast_type *element = made->element = read_type(r, clang_getElementType(type));
    made->kind = type.kind == CXType_Vector ? AST_VECTOR : AST_ARRAY;
    made->count = made->size ? (uint32_t)clang_getNumElements(type) : 0;
    if (made->kind == AST_VECTOR) {
        const int letter = element->kind == AST_REAL ? 'f' : element->is_signed ? 'i' : 'u';
        made->spelling = arena_printf(r->memory, "ek_%c%ux%u", letter, 8 * element->size, made->count);
    } else if (made->count && element->kind != AST_ARRAY) {
        made->spelling = arena_printf(r->memory, "%s[%u]", element->spelling, made->count);
    }
}

static void read_members(reader *r, CXType type, reader_type *details) {
    ast_type *made = &details->type;
    switch (type.kind) {
    case CXType_Void: made->size = 0; break;
    case CXType_Bool: made->kind = AST_BOOL; break;
    case CXType_Float:
    case CXType_Double: made->kind = AST_REAL; break;
    case CXType_Enum: read_enum(r, type, made); break;
    case CXType_FunctionProto:
    case CXType_FunctionNoProto: read_signature(r, type, made); break;
    case CXType_Vector:
    case CXType_ConstantArray:
    case CXType_IncompleteArray:
        read_elements(r, type, made);
        note_part(details, made->element);
        break;
    case CXType_Record:
        made->kind = clang_getTypeDeclaration(type).kind == CXCursor_UnionDecl ? AST_UNION : AST_STRUCT;
        clang_Type_visitFields(type, add_field, &(field_search){r, details});
        break;
    default: details->is_unsupported = true;
    }
}

/* clang names an unnamed record by its path, which would make the tree depend on the directory. */
static const char *read_spelling(reader *r, CXType type) {
    if (type.kind == CXType_Bool) return "bool";
    char *spelling = take_string(r->memory, clang_getTypeSpelling(type));
    const bool has_path = strstr(spelling, "(unnamed") || strstr(spelling, "(anonymous");
    return has_path ? "(unnamed type)" : spelling;
}

static const ast_type *read_new_type(reader *r, CXType type) {
    if (type.kind == CXType_VariableArray)
        return variable_array_of(r, read_type(r, clang_getArrayElementType(type)), NULL);
    if (type.kind == CXType_Pointer) {
        const CXType pointee = clang_getPointeeType(type);
        const ast_type *element = read_type(r, pointee);
        return is_const_type(pointee) ? new_pointer(r, element, true) : pointer_to(r, element);
    }
    const long long size = clang_Type_getSizeOf(type), alignment = clang_Type_getAlignOf(type);
    if (type.kind >= CXType_Char_U && type.kind <= CXType_LongLong && size <= 8)
        return integer_type(r, (uint32_t)size, type.kind >= CXType_Char_S);

    reader_type *made = new_type(r, AST_VOID, read_spelling(r, type), size > 0 ? (uint32_t)size : 0);
    made->type.alignment = alignment > 0 ? (uint32_t)alignment : 1;
    map_put_at(&r->types, type.data[0], made); /* a record may point to itself */
    if (size > INT32_MAX)
        made->is_unsupported = true;
    else
        read_members(r, type, made);
    return &made->type;
}

/* Whether it points to a typedef that lowers the alignment, which a canonical type forgets. */
static bool points_to_unaligned(CXType type) {
    while (type.kind == CXType_Elaborated || type.kind == CXType_Typedef)
        type = type.kind == CXType_Elaborated
                   ? clang_Type_getNamedType(type)
                   : clang_getTypedefDeclUnderlyingType(clang_getTypeDeclaration(type));
    if (type.kind != CXType_Pointer) return false;
    const CXType pointee = clang_getPointeeType(type);
    return clang_Type_getAlignOf(pointee) < clang_Type_getAlignOf(clang_getCanonicalType(pointee));
}

const ast_type *read_type(reader *r, CXType type) {
    if (type.kind == CXType_Invalid) return &new_type(r, AST_VOID, "void", 0)->type;
    if (clang_getCanonicalType(type).kind == CXType_Pointer && points_to_unaligned(type)) {
        reader_type *made = arena_copy(r->memory, read_type(r, clang_getCanonicalType(type)), sizeof *made);
        made->type.fixes_alignment = true;
        made->pointer = NULL;
        return &made->type;
    }
    type = clang_getUnqualifiedType(clang_getCanonicalType(type));
    const ast_type *known = map_get_at(&r->types, type.data[0]);
    if (known) return known;
    known = r->type_depth++ < MAX_TYPE_DEPTH ? read_new_type(r, type) : NULL;
    r->type_depth--;
    if (!known || type_details(known)->depth > MAX_TYPE_DEPTH)
        diag_fail(r->diag, (source_location){read_file(r, clang_getFile(r->translation, r->path)), 0, 0},
                  "flatten its structs, arrays or pointers", "a type nests deeper than the limit of %d",
                  MAX_TYPE_DEPTH);
    map_put_at(&r->types, type.data[0], known);
    return known;
}

const ast_type *read_value_type(reader *r, CXType type) {
    const ast_type *written = read_type(r, type);
    if (written->kind == AST_FUNCTION) return pointer_to(r, written);
    if (written->kind != AST_ARRAY) return written;
    return is_const_type(type) ? new_pointer(r, written->element, true) : pointer_to(r, written->element);
}

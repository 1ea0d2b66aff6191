/* Converts initializers. libclang shows them as they were written, so this file follows C's rules for
 * designators and for braces that are left out. */
#include "codegen/front/reader.h"

#include <ctype.h>
#include <string.h>

/* An aggregate that is being filled, and which of its members is next. */
typedef struct {
    const ast_type *type;
    uint32_t offset, next;
} level;

/* The levels run from the object in braces down to the innermost one whose braces were left out. */
typedef struct {
    reader *r;
    LIST(level) levels;
    ast_expr *result;
} filler;

static bool has_members(const ast_type *type) {
    return ast_is_aggregate(type) || type->kind == AST_VECTOR;
}

static uint32_t member_count(const ast_type *type) {
    return type->element ? type->count : type->fields.count;
}

static level *innermost(const filler *f) {
    return &f->levels.items[f->levels.count - 1];
}

static bool is_full(const level *l) {
    return l->next >= member_count(l->type);
}

static level next_member(const level *l) {
    const ast_type *element = l->type->element;
    if (element) return (level){element, l->offset + l->next * element->size, 0};
    const ast_field *field = &l->type->fields.items[l->next];
    return (level){field->type, l->offset + field->offset, 0};
}

static void enter_member(filler *f) {
    LIST_PUSH(f->r->scratch, f->levels, next_member(innermost(f)));
}

static void advance(filler *f) {
    for (;; f->levels.count--) {
        level *l = innermost(f);
        l->next = l->type->kind == AST_UNION ? member_count(l->type) : l->next + 1;
        if (!is_full(l) || f->levels.count == 1) return;
    }
}

static bool is_designated(CXCursor item) {
    return item.kind == CXCursor_UnexposedExpr && clang_getCursorType(item).kind == CXType_Void;
}

/* [a ... b] and [a][b] have the same children. */
static bool starts_range(reader *r, CXCursor index) {
    const char *after = source_text_at(r, clang_getRangeEnd(clang_getCursorExtent(index)));
    while (isspace((unsigned char)*after))
        after++;
    return strncmp(after, "...", 3) == 0;
}

static bool select_field(filler *f, const char *name) {
    for (;; enter_member(f)) {
        level *l = innermost(f);
        const int32_t index = find_field(l->type, name);
        if (index < 0) return false;
        l->next = (uint32_t)index;
        if (*l->type->fields.items[index].name) return true;
    }
}

static bool select_element(filler *f, CXCursor designator) {
    level *l = innermost(f);
    int64_t index = 0;
    if (l->type->kind != AST_ARRAY || starts_range(f->r, designator) || !cursor_integer(designator, &index))
        return false;
    l->next = (uint32_t)index;
    return true;
}

/* Makes the designated member the next one. The last of `parts` is the value. */
static bool follow_designators(filler *f, cursor_list parts) {
    f->levels.count = 1;
    bool is_first = true;
    for (uint32_t i = 0; i + 1 < parts.count; i++) {
        const CXCursor part = parts.items[i];
        const bool is_field = part.kind == CXCursor_MemberRef;
        if (is_field &&
            clang_Cursor_isAnonymousRecordDecl(clang_getTypeDeclaration(clang_getCursorType(part))))
            continue;
        if (!is_first) enter_member(f);
        is_first = false;
        if (!(is_field ? select_field(f, cursor_name(f->r, part)) : select_element(f, part))) return false;
    }
    return true;
}

static CXCursor without_parentheses(reader *r, CXCursor expression) {
    while (expression.kind == CXCursor_ParenExpr)
        expression = cursor_operands(r, expression).items[0];
    return expression;
}

static bool is_string_for(reader *r, CXCursor item, const ast_type *type) {
    return type->kind == AST_ARRAY && type->element->kind == AST_INTEGER && type->element->size == 1 &&
           without_parentheses(r, item).kind == CXCursor_StringLiteral;
}

static const ast_expr *read_characters(reader *r, CXCursor literal, const ast_type *type) {
    ast_expr *e = new_expr(r, AST_INITIALIZER, type, cursor_location(r, literal));
    uint32_t length = 0;
    const char *bytes = cursor_string(r, without_parentheses(r, literal), &length);
    for (uint32_t i = 0; i < length && i < type->count; i++) {
        const int64_t value = type->element->is_signed ? (int8_t)bytes[i] : (uint8_t)bytes[i];
        LIST_PUSH(r->memory, e->entries, (ast_entry){i, new_integer(r, type->element, value, e->at)});
    }
    return e;
}

/* Whether an item stands for a whole member, rather than for the first scalar inside it. */
static bool fills(reader *r, CXCursor item, const ast_type *type) {
    return !has_members(type) || item.kind == CXCursor_InitListExpr || is_string_for(r, item, type) ||
           (type->kind != AST_ARRAY && read_type(r, clang_getCursorType(item)) == type);
}

/* A table may have a million integers, so those of a large one are folded, and equal ones share a node. Null
 * for any other item. */
static const ast_expr *read_table_integer(reader *r, CXCursor item, const ast_type *type) {
    int64_t key[2] = {(int64_t)(uintptr_t)type};
    if (!r->in_table || type->kind != AST_INTEGER || item.kind == CXCursor_InitListExpr ||
        !cursor_integer(item, &key[1]))
        return NULL;
    const ast_expr *known = map_get(&r->literals, key, sizeof key);
    if (known) return known;
    known = convert(r, new_integer(r, integer_type(r, 8, true), key[1], cursor_location(r, item)), type);
    map_put(&r->literals, key, sizeof key, known);
    return known;
}

static void place_item(filler *f, CXCursor item) {
    /* clang has already warned of an item too many. */
    for (; !is_full(innermost(f)); enter_member(f)) {
        const level member = next_member(innermost(f));
        if (!fills(f->r, item, member.type)) continue;
        const ast_expr *integer = read_table_integer(f->r, item, member.type);
        const ast_entry entry = {member.offset,
                                 integer ? integer : read_initializer(f->r, item, member.type)};
        LIST_PUSH(f->r->memory, f->result->entries, entry);
        advance(f);
        return;
    }
}

static const ast_expr *read_members(reader *r, CXCursor list, cursor_list items, const ast_type *type) {
    filler f = {.r = r, .result = new_expr(r, AST_INITIALIZER, type, cursor_location(r, list))};
    LIST_PUSH(r->scratch, f.levels, (level){type, 0, 0});
    for (uint32_t i = 0; i < items.count; i++) {
        CXCursor item = items.items[i];
        if (is_designated(item)) {
            const cursor_list parts = cursor_children(r, item);
            if (!follow_designators(&f, parts))
                return convert(
                    r, new_refusal(r, item, "ranges in designators are not supported", "list the elements"),
                    type);
            item = parts.items[parts.count - 1];
        }
        place_item(&f, item);
    }
    return f.result;
}

const ast_expr *read_initializer(reader *r, CXCursor initializer, const ast_type *type) {
    if (initializer.kind == CXCursor_UnexposedExpr) {
        const cursor_list inner = cursor_operands(r, initializer);
        if (cursor_is_implicit(initializer, inner) && inner.items[0].kind == CXCursor_InitListExpr)
            initializer = inner.items[0];
    }
    if (is_string_for(r, initializer, type)) return read_characters(r, initializer, type);
    if (initializer.kind != CXCursor_InitListExpr) return convert(r, read_expression(r, initializer), type);
    if (type_details(type)->holds_bit_fields) return convert(r, refuse_bit_fields(r, initializer), type);

    const cursor_list items = cursor_operands(r, initializer);
    if (items.count && (!has_members(type) || is_string_for(r, items.items[0], type)))
        return read_initializer(r, items.items[0], type);
    if (has_members(type)) return read_members(r, initializer, items, type);
    return convert(r, new_integer(r, integer_type(r, 4, true), 0, cursor_location(r, initializer)), type);
}

#include "compiler/members.h"

#include <string.h>

const ast_field *member_at(const ast_type *type, uint32_t offset) {
    const ast_field *field = type->fields.items;
    while (offset < field->offset || offset >= field->offset + field->type->size)
        field++;
    return field;
}

bool has_members(const ast_type *type) {
    return type->fields.count > 1 || (type->fields.count && strcmp(type->fields.items->name, "bits") != 0);
}

block_scalar block_scalar_at(arena *memory, const ast_type *type, uint32_t byte) {
    text name = {.memory = memory};
    uint32_t offset = 0;
    while (has_members(type) || type->kind == AST_ARRAY || (type->fields.count && !name.length)) {
        if (type->kind == AST_ARRAY) {
            type = type->element;
            const uint32_t index = (byte - offset) / type->size;
            text_printf(&name, "[%u]", index);
            offset += index * type->size;
        } else {
            const ast_field *field = member_at(type, byte - offset);
            text_printf(&name, "%s%s", name.length && *field->name ? "." : "", field->name);
            offset += field->offset;
            type = field->type;
        }
    }
    return (block_scalar){name.length ? name.chars : "the block", offset, type->size};
}

/* Which field of a format's struct a byte belongs to. */
#include "cli/compiler/compiler.h"
#include "cli/verify.h"

/* As ek_f16 is: its one member is no business of its user's. */
static bool wraps_a_number(const ast_type *type) {
    return type->fields.count == 1 && type->fields.items[0].type->kind == AST_INTEGER;
}

static void add_path(text *out, const ast_type *type, uint32_t offset) {
    if (type->kind == AST_ARRAY) {
        text_printf(out, "[%u]", offset / type->element->size);
        add_path(out, type->element, offset % type->element->size);
    }
    if (out->length && wraps_a_number(type)) return;
    for (const ast_field *field = type->fields.items; field < type->fields.items + type->fields.count;
         field++) {
        if (offset < field->offset || offset >= field->offset + field->type->size) continue;
        text_printf(out, "%s%s", out->length && *field->name ? "." : "", field->name);
        add_path(out, field->type, offset - field->offset);
        return;
    }
}

const char *build_field_name(cli *self, const char *format, uint32_t offset) {
    text name = {.memory = self->memory};
    add_path(&name, program_format(self->build->program, format)->block, offset);
    return name.length ? name.chars : "the block";
}

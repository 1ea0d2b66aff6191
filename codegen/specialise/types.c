/* How C's types map to cells and to the IR's types. */
#include "codegen/specialise/specialiser.h"

#define SCALAR(kind_, name, bytes, sign)                                                                     \
    {.kind = (kind_), .spelling = (name), .size = (bytes), .alignment = (bytes), .is_signed = (sign)}

const ast_type type_bool = SCALAR(AST_BOOL, "bool", 1, false);
const ast_type type_u8 = SCALAR(AST_INTEGER, "uint8_t", 1, false);
const ast_type type_u16 = SCALAR(AST_INTEGER, "uint16_t", 2, false);
const ast_type type_u32 = SCALAR(AST_INTEGER, "uint32_t", 4, false);
const ast_type type_i32 = SCALAR(AST_INTEGER, "int32_t", 4, true);
const ast_type type_i64 = SCALAR(AST_INTEGER, "int64_t", 8, true);
const ast_type type_f32 = SCALAR(AST_REAL, "float", 4, true);

static void add_leaves(specialiser *s, layout *l, const ast_type *type, uint32_t offset, const char *member) {
    if (ast_is_aggregate(type) && !type->size) return;
    count_step(s);
    if (type->kind == AST_ARRAY) {
        for (uint32_t i = 0; i < type->count; i++)
            add_leaves(s, l, type->element, offset + i * type->element->size, member);
    } else if (type->kind == AST_STRUCT) {
        for (uint32_t i = 0; i < type->fields.count; i++)
            add_leaves(s, l, type->fields.items[i].type, offset + type->fields.items[i].offset,
                       type->fields.items[i].name);
    } else if (type->kind == AST_UNION) {
        const ast_type *unit = type->alignment >= 4 ? &type_u32 : type->alignment == 2 ? &type_u16 : &type_u8;
        for (uint32_t at = 0; at < type->size; at += unit->size)
            add_leaves(s, l, unit, offset + at, member);
    } else {
        LIST_PUSH(s->memory, l->leaves, {offset, type, member});
    }
}

const layout *layout_of(specialiser *s, const ast_type *type) {
    const layout *known = map_get_at(&s->layouts, type);
    if (known) return known;
    if (type->size > MAX_OBJECT_BYTES)
        fail(s, "pass large data in a buffer", "'%s' takes %u bytes; the limit for a variable or table is %d",
             type->spelling, type->size, MAX_OBJECT_BYTES);
    layout *l = ARENA_NEW(s->memory, layout);
    l->type = type;
    add_leaves(s, l, type, 0, NULL);
    map_put_at(&s->layouts, type, l);
    return l;
}

uint32_t leaf_at(const layout *l, uint32_t offset) {
    uint32_t low = 0, high = l->leaves.count;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (l->leaves.items[middle].offset + l->leaves.items[middle].type->size <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ir_type ir_type_of(const specialiser *s, const ast_type *type) {
    switch (type->kind) {
    case AST_BOOL: return ir_scalar_type(IR_BOOL);
    case AST_REAL: return ir_scalar_type(type->size == 8 ? IR_F64 : IR_F32);
    case AST_VECTOR:
        return (ir_type){type->element->kind == AST_REAL ? IR_F32 : IR_I32, (uint8_t)type->count};
    default:
        return ir_scalar_type(in_plan(s) || (type->kind == AST_INTEGER && type->size == 8) ? IR_I64 : IR_I32);
    }
}

value zero_of(specialiser *s, const ast_type *type) {
    const bool wide =
        (type->count == IR_WIDE_LANES || type->count == IR_MAX_LANES) && s->b->target->serial_lanes;
    if (type->kind == AST_VECTOR &&
        (type->element->size != 4 || (type->count != 2 && type->count != 4 && !wide)))
        fail(s, "use ek_f32x2, ek_f32x4, ek_u32x2 or ek_u32x4", "kernels have no vectors like '%s'",
             type->spelling);
    return number(ir_zero(s->b, ir_type_of(s, type)));
}

value integer_of(specialiser *s, const ast_type *type, int64_t integer) {
    uint64_t bits = (uint64_t)integer;
    if (type->kind == AST_BOOL) bits = integer != 0;
    if (type->kind == AST_INTEGER && type->size < 8) {
        const uint32_t spare = 64 - 8 * type->size;
        bits = type->is_signed ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
    }
    return number(ir_const(s->b, ir_type_of(s, type).scalar, bits));
}

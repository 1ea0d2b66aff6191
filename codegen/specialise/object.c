/* Objects: variables, temporaries, constants and buffers, and pointers into them. */
#include "codegen/specialise/specialiser.h"

#include <string.h>

object unknown_object = {.name = "a pointer"};

static object *blank_object(specialiser *s, const char *name, const void *origin, uint32_t bytes) {
    object *o = ARENA_NEW(s->memory, object);
    *o = (object){.name = name, .origin = origin, .bytes = bytes, .serial = s->serial++};
    return o;
}

static object *object_in_cells(specialiser *s, const char *name, const ast_type *type, const void *origin) {
    object *o = blank_object(s, name, origin, type->size);
    o->layout = layout_of(s, type);
    count_steps(s, o->layout->leaves.count / 2);
    o->cells = ARENA_ARRAY(s->memory, value, o->layout->leaves.count);
    return o;
}

object *object_for_root(specialiser *s, ir_root *root) {
    const bool sized = root->bytes && ir_is_const(root->bytes);
    object *o = blank_object(s, root->name, root, sized ? (uint32_t)root->bytes->bits : 0);
    o->root = root;
    return o;
}

/* Nothing recurses, so every inlined copy of a declaration can use the same memory. */
static object *object_in_memory(specialiser *s, ir_space space, const char *name, const void *origin,
                                ir_node *bytes) {
    ir_node *padded = ir_with(s->b, IR_AND, ir_with(s->b, IR_ADD, bytes, 3), ~3u);
    count_steps(s, s->in_memory.count / 8);
    for (uint32_t i = 0; i < s->in_memory.count; i++) {
        object *o = s->in_memory.items[i];
        if (o->origin == origin && o->root->bytes == padded) return o;
    }
    object *o = object_for_root(s, ir_root_create(s->b, space, name, bytes));
    o->origin = origin;
    o->bytes = ir_is_const(bytes) ? (uint32_t)bytes->bits : 0;
    LIST_PUSH(s->memory, s->in_memory, o);
    return o;
}

object *shared_object(specialiser *s, const ast_variable *variable, ir_node *bytes) {
    return object_in_memory(s, IR_SHARED, variable->name, variable, bytes);
}

object *object_create(specialiser *s, const char *name, const ast_type *type, const void *origin) {
    count_steps(s, s->indexed->count / 16);
    for (uint32_t i = 0; origin && i < s->indexed->count; i++)
        if (s->indexed->items[i] == origin)
            return object_in_memory(s, IR_PRIVATE, name ? name : "temporary", origin,
                                    ir_i32(s->b, type->size));
    return object_in_cells(s, name, type, origin);
}

void move_to_memory(specialiser *s, object *o) {
    const char *name = o->name ? o->name : "temporary";
    for (uint32_t i = 0; i < o->layout->leaves.count; i++) {
        const ast_type *type = o->layout->leaves.items[i].type;
        if (type->size == 8 && type->kind != AST_VECTOR && type->kind != AST_INTEGER)
            fail(s, "unroll the loop with EK_UNROLL, or keep 32-bit offsets in it instead",
                 "'%s' holds a '%s', so its index must be known at generation", name, type->spelling);
    }
    if (s->b->mode != IR_BUILD_KERNEL || o->constant || !o->origin)
        fail(s, "choose with ?: instead", "an index into '%s' must be known at generation here", name);
    LIST_PUSH(s->memory, *s->indexed, o->origin);
    s->must_restart = true;
    /* This attempt goes on only to find other such objects, so the contents need not move. */
    o->root = ir_root_create(s->b, IR_PRIVATE, name, ir_i32(s->b, o->bytes));
}

/* ---- Constants */

/* Makes and fills an object that belongs to no scope, whichever one happens to need it first. */
static object *timeless_object(specialiser *s, const char *name, const ast_type *type, const void *origin) {
    object *o = object_in_cells(s, name, type, origin);
    o->serial = UINT32_MAX;
    LIST_PUSH(s->memory, s->constants, o);
    map_put_at(&s->timeless, origin, o);
    return o;
}

object *constant_object(specialiser *s, const ast_variable *variable) {
    object *o = map_get_at(&s->timeless, variable);
    if (o) return o;
    const source_location at = s->b->at;
    o = timeless_object(s, variable->name, variable->type, variable);
    if (variable->initializer) initialise(s, o, variable->type, variable->initializer);
    o->constant = variable;
    s->b->at = at;
    return o;
}

object *string_object(specialiser *s, const char *string) {
    object *o = map_get_at(&s->timeless, string);
    if (o) return o;
    ast_type *type = ARENA_NEW(s->memory, ast_type);
    const uint32_t length = (uint32_t)strlen(string) + 1;
    *type = (ast_type){
        .kind = AST_ARRAY, .spelling = "char[]", .size = length, .element = &type_u8, .count = length};
    o = timeless_object(s, "string", type, string);
    for (uint32_t i = 0; i < length; i++)
        o->cells[i] = integer_of(s, &type_u8, string[i]);
    o->string = string;
    return o;
}

ir_root *table_of(specialiser *s, object *o) {
    if (o->table) return o->table;
    count_steps(s, o->layout->leaves.count);
    uint8_t *data = arena_alloc(s->memory, o->bytes);
    for (uint32_t i = 0; i < o->layout->leaves.count; i++) {
        const leaf *at = &o->layout->leaves.items[i];
        ir_node *node = o->cells[i].node;
        if (at->type->kind == AST_POINTER || (!node && !o->constant)) return NULL;
        for (uint32_t lane = 0; node && lane < node->type.lanes; lane++) {
            const uint32_t size = at->type->size / node->type.lanes;
            const ir_node *element = ir_extract(s->b, node, lane);
            if (!ir_is_const(element)) return NULL;
            memcpy(data + at->offset + (size_t)lane * size, &element->bits, size);
        }
    }
    ir_root *table = ir_table(s->b, o->name ? o->name : "table", data, o->bytes);
    if (o->constant) o->table = table;
    return table;
}

/* ---- Pointers */

value object_address(specialiser *s, object *o) {
    return (value){.node = ir_const(s->b, in_plan(s) ? IR_I64 : IR_I32, 0), .object = o, .alignment = 16};
}

value pointer_add(specialiser *s, value pointer, ir_node *bytes) {
    const uint32_t step = in_plan(s) ? 1 : ir_alignment(bytes);
    pointer.node = ir_binary(s->b, IR_ADD, pointer.node, bytes);
    if (step < pointer.alignment) pointer.alignment = step;
    return pointer;
}

value pointer_at(specialiser *s, value pointer, uint32_t bytes) {
    return bytes ? pointer_add(s, pointer, ir_const(s->b, pointer.node->type.scalar, bytes)) : pointer;
}

/* Reading and writing through pointers, whether the object is in cells or in memory.
 * An access that does not line up with a cell, as unions and memcpy make, works on the cells' bits. */
#include "codegen/specialise/specialiser.h"

#include <assert.h>
#include <string.h>

/* A longer copy or fill of memory is a loop. */
enum { MAX_INLINE_BYTES = 256 };
/* What each piece of a shorter one costs. */
enum { PIECE_STEPS = 4 };

typedef enum { READ, WRITE } intent;
typedef enum { NOWHERE, IN_CELLS, IN_MEMORY } place_kind;

typedef struct {
    place_kind kind;
    object *object;
    uint32_t offset; /* in cells */
    ir_root *root;   /* in memory */
} place;

static uint32_t smaller(uint32_t x, uint32_t y) {
    return x < y ? x : y;
}

static place resolve(specialiser *s, value pointer, uint32_t bytes, intent purpose) {
    object *o = pointer.object;
    if (o == &unknown_object)
        fail(s, "choose between the values that the pointers lead to, or between offsets into one array",
             "which array this pointer points into must be known at generation");
    if (!o) {
        fail_later(s, "point it at an array first", "this pointer is null or was never set");
        return (place){.kind = NOWHERE};
    }
    if (o->argument || o->scratch)
        fail(s, "pass it to a kernel", "a plan runs on the host, and cannot touch the contents of '%s'",
             o->name);
    if (purpose == WRITE && (o->constant || o->string || (o->root && o->root->constant)))
        fail(s, "write to a copy, or drop the const", "'%s' is constant, and cannot be written", o->name);
    const bool known = ir_is_const(pointer.node);
    const int64_t offset = known ? ir_signed_value(pointer.node) : 0;
    if (known && (o->bytes || !o->root) && (offset < 0 || offset + bytes > o->bytes)) {
        fail_later(s, "keep the index within the array", "bytes %lld to %lld are outside '%s', which has %u",
                   (long long)offset, (long long)offset + bytes - 1, o->name ? o->name : "the value",
                   o->bytes);
        return (place){.kind = NOWHERE};
    }
    if (!o->root && known) return (place){IN_CELLS, o, (uint32_t)offset, NULL};
    ir_root *table = !o->root && purpose == READ && !in_plan(s) ? table_of(s, o) : NULL;
    if (!o->root && !table) move_to_memory(s, o);
    return (place){IN_MEMORY, o, 0, table ? table : o->root};
}

/* ---- Values as bits: up to four bytes, in the low end of an i32 whose other bits are unspecified. */

static void require_plain(specialiser *s, const ast_type *type) {
    if (type->kind == AST_POINTER)
        fail(s, "keep an offset instead", "a pointer has no bytes: it cannot be in memory, or in a union");
}

/* Word `index` of a value. */
static ir_node *word_of(specialiser *s, ir_node *node, const ast_type *type, uint32_t index) {
    ir_builder *b = s->b;
    require_plain(s, type);
    if (ir_is_const(node) || is_long(s, type)) return long_word(s, node, index);
    node = ir_extract(b, node, index);
    if (ir_is_const(node)) return ir_i32(b, (uint32_t)node->bits);
    if (in_plan(s) || node->type.scalar == IR_F64)
        fail(s, "use 32-bit values, in a kernel", "the bytes of this '%s' are not available", type->spelling);
    if (node->type.scalar == IR_BOOL) return ir_select(b, node, ir_i32(b, 1), ir_i32(b, 0));
    return node->type.scalar == IR_F32 ? ir_unary(b, IR_BITCAST, node) : node;
}

static value from_words(specialiser *s, ir_node **words, const ast_type *type) {
    ir_builder *b = s->b;
    require_plain(s, type);
    const ir_type wanted = ir_type_of(s, type);
    if (type->kind == AST_BOOL) return number(ir_with(b, IR_NE, ir_with(b, IR_AND, words[0], 255), 0));
    if (is_long(s, type)) return number(long_from_words(s, words[0], words[1]));
    if (type->size == 8 && wanted.lanes == 1) {
        if (!ir_is_const(words[0]) || !ir_is_const(words[1]))
            fail(s, "use 32-bit values", "a kernel cannot read a '%s' from memory", type->spelling);
        return number(ir_const(b, wanted.scalar, words[0]->bits | words[1]->bits << 32));
    }
    if (type->kind == AST_INTEGER && ir_is_const(words[0]))
        return integer_of(s, type, (int64_t)words[0]->bits);
    if (type->kind == AST_INTEGER) return convert_value(s, number(words[0]), &type_u32, type);
    for (uint32_t i = 0; wanted.scalar == IR_F32 && i < wanted.lanes; i++)
        words[i] = ir_unary(b, IR_BITCAST, words[i]);
    return number(ir_compose(b, words, wanted.lanes));
}

static uint32_t words_in(const ast_type *type) {
    return (type->size + 3) / 4;
}

static uint32_t byte_mask(uint32_t bytes) {
    return (uint32_t)((1ull << 8 * bytes) - 1);
}

/* ---- Cells */

static value cell_or_zero(specialiser *s, const object *o, uint32_t index) {
    return o->cells[index].node ? o->cells[index] : zero_of(s, o->layout->leaves.items[index].type);
}

/* Whether a cell's node can stand for a value of another type as it is. */
static bool interchangeable(const ast_type *x, const ast_type *y) {
    if (x->kind != y->kind || x->size != y->size) return false;
    if (x->kind == AST_VECTOR) return x->element->kind == y->element->kind;
    return x->kind != AST_INTEGER || x->is_signed == y->is_signed;
}

/* The part of one word of one leaf that a range of bytes starts with. */
typedef struct {
    uint32_t cell, word, shift, bytes;
    const ast_type *type; /* null for padding */
} fragment;

static fragment fragment_at(const object *o, uint32_t offset, uint32_t bytes) {
    const uint32_t cell = leaf_at(o->layout, offset);
    if (cell == o->layout->leaves.count || o->layout->leaves.items[cell].offset > offset)
        return (fragment){.bytes = 1};
    const leaf *l = &o->layout->leaves.items[cell];
    const uint32_t within = offset - l->offset, left = smaller(l->type->size - within, 4 - within % 4);
    return (fragment){cell, within / 4, 8 * (within % 4), smaller(left, bytes), l->type};
}

static ir_node *read_bits(specialiser *s, const object *o, uint32_t offset, uint32_t bytes) {
    ir_builder *b = s->b;
    ir_node *bits = ir_i32(b, 0);
    for (uint32_t done = 0; done < bytes;) {
        const fragment f = fragment_at(o, offset + done, bytes - done);
        if (f.type) {
            ir_node *word = word_of(s, cell_or_zero(s, o, f.cell).node, f.type, f.word);
            ir_node *part = ir_with(b, IR_AND, ir_with(b, IR_USHR, word, f.shift), byte_mask(f.bytes));
            bits = ir_binary(b, IR_OR, bits, ir_with(b, IR_SHL, part, 8ull * done));
        }
        done += f.bytes;
    }
    return bits;
}

static void write_fragment(specialiser *s, object *o, fragment f, ir_node *part) {
    ir_builder *b = s->b;
    if (f.type->kind == AST_POINTER && ir_equals(part, 0)) {
        set_cell(s, o, f.cell, zero_of(s, f.type));
        return;
    }
    ir_node *words[IR_MAX_LANES] = {0};
    for (uint32_t i = 0; i < words_in(f.type); i++)
        words[i] = word_of(s, cell_or_zero(s, o, f.cell).node, f.type, i);
    const uint32_t mask = byte_mask(f.bytes) << f.shift, whole = byte_mask(smaller(f.type->size, 4));
    words[f.word] = ir_binary(b, IR_OR, ir_with(b, IR_AND, words[f.word], whole & ~mask),
                              ir_with(b, IR_AND, ir_with(b, IR_SHL, part, f.shift), mask));
    set_cell(s, o, f.cell, from_words(s, words, f.type));
}

static void write_bits(specialiser *s, object *o, uint32_t offset, uint32_t bytes, ir_node *bits) {
    for (uint32_t done = 0; done < bytes;) {
        const fragment f = fragment_at(o, offset + done, bytes - done);
        if (f.type) write_fragment(s, o, f, ir_with(s->b, IR_USHR, bits, 8ull * done));
        done += f.bytes;
    }
}

/* The cell that an access is all of, or one element of. */
static bool lines_up(const object *o, uint32_t offset, const ast_type *type, fragment *f) {
    *f = fragment_at(o, offset, type->size);
    if (!f->type || f->shift) return false;
    if (f->type->kind == AST_VECTOR && interchangeable(f->type->element, type)) return true;
    return f->word == 0 && interchangeable(f->type, type);
}

static value load_from_cells(specialiser *s, const object *o, uint32_t offset, const ast_type *type) {
    fragment f;
    if (lines_up(o, offset, type, &f)) {
        const value whole = cell_or_zero(s, o, f.cell);
        return f.type->size == type->size ? whole : number(ir_extract(s->b, whole.node, f.word));
    }
    ir_node *words[IR_MAX_LANES] = {0};
    for (uint32_t i = 0; i < words_in(type); i++)
        words[i] = read_bits(s, o, offset + 4 * i, smaller(type->size, 4));
    return from_words(s, words, type);
}

static void store_to_cells(specialiser *s, object *o, uint32_t offset, const ast_type *type, value v) {
    fragment f;
    const bool whole = lines_up(o, offset, type, &f);
    if (v.node->block && !v.node->name) v.node->name = whole ? cell_name(o, f.cell) : o->name;
    if (!whole) {
        for (uint32_t i = 0; i < words_in(type); i++)
            write_bits(s, o, offset + 4 * i, smaller(type->size, 4), word_of(s, v.node, type, i));
        return;
    }
    if (f.type->size != type->size) {
        ir_node *elements[IR_MAX_LANES];
        for (uint32_t i = 0; i < f.type->count; i++)
            elements[i] = i == f.word ? v.node : ir_extract(s->b, cell_or_zero(s, o, f.cell).node, i);
        v = number(ir_compose(s->b, elements, f.type->count));
    }
    set_cell(s, o, f.cell, v);
}

/* ---- Memory */

static uint32_t promised(value pointer) {
    return pointer.alignment ? pointer.alignment : 1;
}

static value load_from_memory(specialiser *s, ir_root *root, value pointer, const ast_type *type) {
    const ir_type wanted = zero_of(s, type).node->type;
    if (type->kind == AST_VECTOR || (type->kind == AST_REAL && type->size == 4))
        return number(ir_load(s->b, root, pointer.node, wanted, type->size, promised(pointer)));
    ir_node *words[IR_MAX_LANES] = {0};
    for (uint32_t i = 0; i < words_in(type); i++) {
        const value word = pointer_at(s, pointer, 4 * i);
        words[i] =
            ir_load(s->b, root, word.node, ir_scalar_type(IR_I32), smaller(type->size, 4), promised(word));
    }
    return from_words(s, words, type);
}

static void store_to_memory(specialiser *s, ir_root *root, value pointer, const ast_type *type, value v) {
    if (type->kind == AST_VECTOR || (type->kind == AST_REAL && type->size == 4)) {
        ir_store(s->b, root, pointer.node, v.node, type->size, promised(pointer));
        return;
    }
    for (uint32_t i = 0; i < words_in(type); i++) {
        const value word = pointer_at(s, pointer, 4 * i);
        ir_store(s->b, root, word.node, word_of(s, v.node, type, i), smaller(type->size, 4), promised(word));
    }
}

/* ---- Either */

value load(specialiser *s, value pointer, const ast_type *type) {
    if (ast_is_aggregate(type)) return pointer;
    const place p = resolve(s, pointer, type->size, READ);
    if (p.kind == NOWHERE) return zero_of(s, type);
    if (p.kind == IN_CELLS) return load_from_cells(s, p.object, p.offset, type);
    return load_from_memory(s, p.root, pointer, type);
}

void store(specialiser *s, value pointer, const ast_type *type, value v) {
    if (ast_is_aggregate(type)) {
        copy_bytes(s, pointer, v, type->size);
        return;
    }
    const place p = resolve(s, pointer, type->size, WRITE);
    if (p.kind == IN_CELLS) store_to_cells(s, p.object, p.offset, type, v);
    if (p.kind == IN_MEMORY) store_to_memory(s, p.root, pointer, type, v);
}

static uint32_t known_alignment(value pointer) {
    const uint32_t proven = ir_alignment(pointer.node);
    return proven > promised(pointer) ? proven : promised(pointer);
}

/* The type in which to move the next of `left` bytes: that of the cell there, if there is one. */
static const ast_type *cell_type_at(value pointer, uint32_t left) {
    const object *o = pointer.object;
    if (!o || !o->cells || o->root || !ir_is_const(pointer.node) || pointer.node->bits >= o->bytes)
        return NULL;
    const fragment f = fragment_at(o, (uint32_t)pointer.node->bits, left);
    return f.type && !f.word && !f.shift && f.type->size <= left ? f.type : &type_u8;
}

static const ast_type *widest_piece(uint32_t alignment, uint32_t left) {
    const uint32_t size = smaller(alignment, left);
    return size >= 4 ? &type_u32 : size >= 2 ? &type_u16 : &type_u8;
}

static bool suits_loop(value pointer, uint32_t bytes) {
    return bytes > MAX_INLINE_BYTES && pointer.object && pointer.object->root;
}

static void run_loop(specialiser *s, const char *name, value to, value source, uint32_t bytes,
                     uint32_t alignment) {
    const value values[] = {to, source, integer_of(s, &type_u32, bytes),
                            number(ir_bool(s->b, bytes % 4 == 0 && alignment >= 4))};
    call_prelude(s, name, values);
}

void copy_bytes(specialiser *s, value to, value from, uint32_t bytes) {
    if (suits_loop(to, bytes) && suits_loop(from, bytes)) {
        run_loop(s, "ek_copy_memory", to, from, bytes, smaller(known_alignment(to), known_alignment(from)));
        return;
    }
    for (uint32_t done = 0; done < bytes;) {
        const value target = pointer_at(s, to, done), source = pointer_at(s, from, done);
        const ast_type *type = cell_type_at(target, bytes - done);
        /* Memory is best written in wide pieces, since a target may have no narrow ones. */
        const ast_type *source_type = cell_type_at(source, bytes - done);
        if (!type && source_type && source_type->size >= 4) type = source_type;
        if (!type) type = widest_piece(known_alignment(target), bytes - done);
        count_steps(s, PIECE_STEPS);
        store(s, target, type, load(s, source, type));
        done += type->size;
    }
}

void fill_bytes(specialiser *s, value to, ir_node *byte, uint32_t bytes) {
    if (suits_loop(to, bytes)) {
        run_loop(s, "ek_fill_memory", to, number(byte), bytes, known_alignment(to));
        return;
    }
    ir_node *word = ir_is_const(byte) ? ir_i32(s->b, (uint32_t)(byte->bits & 255) * 0x01010101)
                                      : ir_with(s->b, IR_MUL, ir_with(s->b, IR_AND, byte, 255), 0x01010101);
    for (uint32_t done = 0; done < bytes;) {
        const value target = pointer_at(s, to, done);
        const ast_type *type = cell_type_at(target, bytes - done);
        if (!type) type = widest_piece(known_alignment(target), bytes - done);
        ir_node *words[IR_MAX_LANES] = {0};
        for (uint32_t i = 0; i < IR_MAX_LANES; i++)
            words[i] = word;
        count_steps(s, PIECE_STEPS);
        store(s, target, type, ir_equals(word, 0) ? zero_of(s, type) : from_words(s, words, type));
        done += type->size;
    }
}

const ast_field *find_member(const ast_type *type, const char *name) {
    for (uint32_t i = 0; i < type->fields.count; i++)
        if (!strcmp(type->fields.items[i].name, name)) return &type->fields.items[i];
    return NULL;
}

value load_member(specialiser *s, value pointer, const ast_type *type, const char *name) {
    const ast_field *field = find_member(type, name);
    assert(field);
    return load(s, pointer_at(s, pointer, field->offset), field->type);
}

/* Roots, and the accesses that each target can make to them. */
#include "codegen/ir/builder.h"

#include <string.h>

ir_root *ir_root_create(ir_builder *b, ir_space space, const char *name, ir_node *bytes) {
    ir_root *root = ARENA_NEW(b->memory, ir_root);
    *root = (ir_root){.space = space, .name = name, .at = b->at};
    if (bytes) root->bytes = ir_with(b, IR_AND, ir_with(b, IR_ADD, bytes, 3), ~3u);
    LIST_PUSH(b->memory, b->kernel->roots, root);
    return root;
}

ir_root *ir_table(ir_builder *b, const char *name, const uint8_t *data, uint32_t bytes) {
    const uint32_t padded = (bytes + 3) & ~3u;
    for (uint32_t i = 0; i < b->kernel->roots.count; i++) {
        ir_root *root = b->kernel->roots.items[i];
        const bool same_size = root->data && root->bytes->bits == padded;
        b->work += 1 + same_size * bytes / 64;
        if (same_size && !memcmp(root->data, data, bytes)) return root;
    }
    const uint32_t limit = b->target->max_inline_table;
    ir_root *root = ir_root_create(b, limit && bytes > limit ? IR_BUFFER : IR_TABLE, name, ir_i32(b, bytes));
    root->data = memcpy(arena_alloc(b->memory, padded), data, bytes);
    root->constant = true;
    return root;
}

ir_node *ir_base(ir_builder *b, ir_root *buffer, uint32_t alignment) {
    if (b->target->unaligned || b->target->whole_bindings) return ir_i32(b, 0); /* a view is its root */
    const uint32_t zeros = (alignment < 16 ? alignment : 16) - 1;
    return ir_share(
        b, &(ir_node){.op = IR_BASE, .type = ir_scalar_type(IR_I32), .root = buffer, .zeros = zeros});
}

static bool has_narrow_accesses(const ir_builder *b, const ir_root *root) {
    return root->space == IR_BUFFER ? b->target->narrow_buffers : b->target->byte_addressed;
}

/* The widest piece of an access that can be made at once. */
static uint32_t piece_bytes(const ir_builder *b, const ir_node *offset, uint32_t bytes, uint32_t alignment) {
    const uint32_t disproof = offset->ones & (alignment - 1); /* low bits that the promise says are clear */
    if (disproof) alignment = 1;
    const uint32_t known = ir_alignment(offset) > alignment ? ir_alignment(offset) : alignment;
    return b->target->unaligned || bytes < known ? bytes : known;
}

static ir_node *bit_in_word(ir_builder *b, ir_node *offset) {
    return ir_with(b, IR_SHL, ir_with(b, IR_AND, offset, 3), 3);
}

static ir_node *load_in_pieces(ir_builder *b, ir_root *root, ir_node *offset, ir_type type, uint32_t bytes,
                               uint32_t piece) {
    if (type.lanes > 1) {
        ir_node *elements[IR_MAX_LANES];
        for (uint32_t i = 0; i < type.lanes; i++)
            elements[i] =
                ir_load(b, root, ir_with(b, IR_ADD, offset, 4ull * i), ir_scalar_type(type.scalar), 4, piece);
        return ir_compose(b, elements, type.lanes);
    }
    ir_node *bits = ir_i32(b, 0);
    for (uint32_t at = 0; at < bytes; at += piece) {
        ir_node *part = ir_load(b, root, ir_with(b, IR_ADD, offset, at), bits->type, piece, piece);
        bits = ir_binary(b, IR_OR, bits, ir_with(b, IR_SHL, part, 8ull * at));
    }
    return type.scalar == IR_F32 ? ir_unary(b, IR_BITCAST, bits) : bits;
}

ir_node *ir_load(ir_builder *b, ir_root *root, ir_node *offset, ir_type type, uint32_t bytes,
                 uint32_t alignment) {
    const bool known = root->data && ir_is_const(offset) && offset->bits + bytes <= root->bytes->bits;
    if (known && type.lanes == 1) {
        uint32_t bits = 0;
        memcpy(&bits, root->data + offset->bits, bytes);
        return ir_const(b, type.scalar, bits);
    }
    const uint32_t piece = known ? 4 : piece_bytes(b, offset, bytes, alignment);
    if (piece < bytes) return load_in_pieces(b, root, offset, type, bytes, piece);
    if (bytes == 1 && root->space == IR_BUFFER && b->target->without_bytes) {
        ir_node *pair = ir_load(b, root, ir_with(b, IR_AND, offset, ~1u), type, 2, 2);
        return ir_with(b, IR_AND, ir_binary(b, IR_USHR, pair, bit_in_word(b, ir_with(b, IR_AND, offset, 1))),
                       0xff);
    }
    if (bytes < 4 && !has_narrow_accesses(b, root)) {
        ir_node *word = ir_load(b, root, ir_with(b, IR_AND, offset, ~3u), type, 4, 4);
        return ir_with(b, IR_AND, ir_binary(b, IR_USHR, word, bit_in_word(b, offset)), (1u << 8 * bytes) - 1);
    }
    /* Two loads are the same only if the memory cannot have changed between them. */
    ir_node like = {.op = IR_LOAD, .type = type, .root = root, .operands = &offset, .operand_count = 1};
    like.access_bytes = (uint8_t)bytes;
    like.index = root->data ? 0 : root->constant ? b->awaits : root->epoch + b->epoch;
    ir_find_known_bits(&like);
    return ir_share(b, &like);
}

static ir_node *write(ir_builder *b, ir_node like, ir_node *offset, ir_node *value) {
    ir_node *operands[] = {offset, value};
    like.operands = operands;
    like.operand_count = 2;
    like.root->epoch++;
    return ir_append(b, ir_node_create(b, &like));
}

ir_node *ir_atomic_update(ir_builder *b, ir_atomic kind, ir_root *root, ir_node *offset, ir_node *value) {
    ir_node like = {.op = IR_ATOMIC, .type = value->type, .root = root, .access_bytes = 4};
    like.index = kind;
    return write(b, like, offset, value);
}

/* Another lane may own the rest of the word, unless the memory is private. */
static void store_within_word(ir_builder *b, ir_root *root, ir_node *offset, ir_node *value, uint32_t bytes) {
    const uint32_t mask = (1u << 8 * bytes) - 1;
    ir_node *word = ir_with(b, IR_AND, offset, ~3u), *shift = bit_in_word(b, offset);
    ir_node *others = ir_with(b, IR_XOR, ir_binary(b, IR_SHL, ir_i32(b, mask), shift), UINT32_MAX);
    ir_node *bits = ir_binary(b, IR_SHL, ir_with(b, IR_AND, value, mask), shift);
    if (root->space == IR_PRIVATE) {
        ir_node *kept = ir_binary(b, IR_AND, ir_load(b, root, word, value->type, 4, 4), others);
        ir_store(b, root, word, ir_binary(b, IR_OR, kept, bits), 4, 4);
    } else {
        ir_atomic_update(b, IR_ATOMIC_AND, root, word, others);
        if (!ir_equals(bits, 0)) ir_atomic_update(b, IR_ATOMIC_OR, root, word, bits);
    }
}

void ir_store(ir_builder *b, ir_root *root, ir_node *offset, ir_node *value, uint32_t bytes,
              uint32_t alignment) {
    const uint32_t piece = piece_bytes(b, offset, bytes, alignment);
    if (piece < bytes && value->type.lanes > 1) {
        for (uint32_t i = 0; i < value->type.lanes; i++)
            ir_store(b, root, ir_with(b, IR_ADD, offset, 4ull * i), ir_extract(b, value, i), 4, piece);
    } else if (piece < bytes) {
        ir_node *bits = value->type.scalar == IR_F32 ? ir_unary(b, IR_BITCAST, value) : value;
        for (uint32_t at = 0; at < bytes; at += piece)
            ir_store(b, root, ir_with(b, IR_ADD, offset, at), ir_with(b, IR_USHR, bits, 8ull * at), piece,
                     piece);
    } else if (bytes < 4 && !has_narrow_accesses(b, root)) {
        store_within_word(b, root, offset, value, bytes);
    } else {
        const ir_node like = {
            .op = IR_STORE, .type = ir_scalar_type(IR_VOID), .root = root, .access_bytes = (uint8_t)bytes};
        write(b, like, offset, value);
    }
}

ir_node *ir_address(ir_builder *b, ir_root *root, ir_node *offset) {
    ir_node *address = ir_in_place(b, IR_ADDRESS, (ir_type){IR_I32, 4}, &offset);
    address->root = root;
    address->access_bytes = 16;
    return address;
}

void ir_copy(ir_builder *b, ir_root *to, ir_node *to_offset, ir_root *from, ir_node *from_offset,
             bool cached) {
    const ir_type words = {IR_I32, 4};
    if (!b->target->async_copies) {
        ir_store(b, to, to_offset, ir_load(b, from, from_offset, words, 16, 16), 16, 16);
        return;
    }
    ir_node like = {.op = IR_COPY, .type = ir_scalar_type(IR_VOID), .root = to, .access_bytes = 16};
    like.index = cached;
    write(b, like, to_offset, ir_address(b, from, from_offset));
}

ir_node *ir_in_place(ir_builder *b, ir_op op, ir_type type, ir_node *const *operands) {
    if (op == IR_AWAIT_PREVIOUS) b->awaits++;
    if (ir_op_is(op, IR_EFFECT)) b->epoch++;
    const ir_node like = {.op = op,
                          .type = type,
                          .operands = (ir_node **)operands,
                          .operand_count = (uint8_t)ir_ops[op].operands};
    return ir_append(b, ir_node_create(b, &like));
}

ir_node *ir_collective(ir_builder *b, ir_op op, ir_type type, ir_node *x, ir_node *y) {
    ir_node *const operands[] = {x, y};
    return ir_in_place(b, op, type, operands);
}

/* Finds the bits of the block that an expression reads, and makes it read a code instead.
 *
 * Shifts, masks and ors only move the block's bits about: such a node is *wiring*. The outermost wiring under
 * an expression, its *cuts*, says which bits it reads. */
#include "codegen/analysis/analysis.h"

enum { ZERO = -1, ONE = -2, MIXED = -3 };

/* Where each bit of a word comes from: a bit of the block, or one of the above. */
typedef struct {
    int32_t from[32];
} wiring;

static int32_t combine(ir_op op, int32_t x, int32_t y) {
    if (op == IR_AND) return x == ZERO || y == ZERO ? ZERO : x == ONE ? y : y == ONE ? x : MIXED;
    if (op == IR_OR && (x == ONE || y == ONE)) return ONE;
    return x == ZERO ? y : y == ZERO ? x : MIXED;
}

static int32_t shifted(ir_op op, const wiring *x, int bit, int by) {
    if (op == IR_SHL) return bit >= by ? x->from[bit - by] : ZERO;
    return bit + by < 32 ? x->from[bit + by] : op == IR_SSHR ? x->from[31] : ZERO;
}

static bool trace(const format_analysis *a, const ir_node *node, wiring *out) {
    const bool loads = node->op == IR_LOAD && node->root == a->block && ir_is_const(node->operands[0]);
    const bool shifts = node->op >= IR_SHL && node->op <= IR_SSHR && ir_is_const(node->operands[1]);
    const bool joins = node->op == IR_ADD || (node->op >= IR_AND && node->op <= IR_XOR);
    wiring x = {{0}}, y = {{0}};
    count_step(a->s);
    if (node->type.lanes > 1 || (!loads && node->type.scalar != IR_I32)) return false;
    if (!loads && !ir_is_const(node) &&
        !((shifts || joins) && trace(a, node->operands[0], &x) && trace(a, node->operands[1], &y)))
        return false;
    for (int bit = 0; bit < 32; bit++) {
        if (loads)
            out->from[bit] =
                bit < 8 * node->access_bytes ? (int32_t)(8 * node->operands[0]->bits) + bit : ZERO;
        else if (shifts)
            out->from[bit] = shifted(node->op, &x, bit, (int)node->operands[1]->bits);
        else
            out->from[bit] = joins                   ? combine(node->op, x.from[bit], y.from[bit])
                             : node->bits >> bit & 1 ? ONE
                                                     : ZERO;
        if (out->from[bit] == MIXED) return false;
    }
    return true;
}

typedef struct {
    ir_node *node;
    wiring wires;
} cut;

typedef struct {
    format_analysis *a;
    LIST(cut) cuts;
} cut_search;

static void search_cuts(cut_search *c, ir_node *node) {
    cut found = {.node = node};
    if (ir_is_const(node) || c->a->visits[node->id] == c->a->searches) return;
    c->a->visits[node->id] = c->a->searches;
    if (trace(c->a, node, &found.wires)) {
        LIST_PUSH(c->a->s->memory, c->cuts, found);
        return;
    }
    if (node->root == c->a->block) obstruct(c->a, node, OBSTACLE_INDIRECT);
    for (uint32_t i = 0; i < node->operand_count; i++)
        search_cuts(c, node->operands[i]);
}

static cut_search find_cuts(format_analysis *a, ir_node *expression) {
    cut_search c = {.a = a};
    a->searches++;
    search_cuts(&c, expression);
    return c;
}

int32_t place_index(const place_list *list, uint32_t place) {
    for (uint32_t i = 0; i < list->count; i++)
        if (list->places[i] == place) return (int32_t)i;
    return -1;
}

bool add_place(place_list *list, uint32_t place) {
    if (place_index(list, place) >= 0) return true;
    if (list->count == MAX_CODE_BITS) return false;
    list->places[list->count++] = place;
    return true;
}

bool reads_place(format_analysis *a, ir_node *expression, uint32_t place) {
    const cut_search search = find_cuts(a, expression);
    for (uint32_t i = 0; i < 32 * search.cuts.count; i++)
        if (search.cuts.items[i / 32].wires.from[i % 32] == (int32_t)place) return true;
    return false;
}

place_list places_read(format_analysis *a, ir_node *expression) {
    const cut_search search = find_cuts(a, expression);
    place_list read = {0};
    for (uint32_t i = 0; i < 32 * search.cuts.count; i++) {
        const cut *c = &search.cuts.items[i / 32];
        const int32_t place = c->wires.from[i % 32];
        if (place < 0) continue;
        if ((uint32_t)place >= 8 * a->format->bytes) obstruct(a, c->node, OBSTACLE_OUTSIDE);
        if (!add_place(&read, (uint32_t)place)) obstruct(a, expression, OBSTACLE_WIDE_CODE);
    }
    if (!read.count) obstruct(a, expression, OBSTACLE_NOT_STORED);
    return read;
}

static ir_node *rewire(ir_builder *b, const cut *c, ir_node *code) {
    const int32_t *from = c->wires.from;
    uint32_t width = 32;
    while (width > 1 && from[31] >= 0 && from[width - 2] == from[31])
        width--; /* the rest extends a sign */
    ir_node *word = ir_i32(b, 0);
    for (uint32_t bit = 0, length; bit < width; bit += length) {
        length = 1;
        while (from[bit] >= 0 && bit + length < width && from[bit + length] == from[bit] + (int32_t)length)
            length++;
        ir_node *part =
            from[bit] < 0 ? ir_i32(b, from[bit] == ONE) : ir_with(b, IR_USHR, code, (uint32_t)from[bit]);
        word = ir_binary(b, IR_OR, word,
                         ir_with(b, IR_SHL, ir_with(b, IR_AND, part, (1ull << length) - 1), bit));
    }
    word = ir_with(b, IR_SSHR, ir_with(b, IR_SHL, word, 32 - width), 32 - width);
    return c->node->type.scalar == IR_F32 ? ir_unary(b, IR_BITCAST, word) : word;
}

ir_node *code_leaf(format_analysis *a, uint32_t bits) {
    return ir_leaf(a->s->b, IR_SCALAR, IR_I32, bits, (uint32_t)~((1ull << bits) - 1));
}

ir_node *as_function_of(format_analysis *a, ir_node *expression, const place_list *code) {
    const cut_search search = find_cuts(a, expression);
    replayer r = replayer_in_place(a);
    for (cut *c = search.cuts.items; c < search.cuts.items + search.cuts.count; c++) {
        for (int32_t *from = c->wires.from; from < c->wires.from + 32; from++)
            if (*from >= 0) *from = place_index(code, (uint32_t)*from); /* ZERO if it is not there */
        LIST_PUSH(a->s->memory, r.done, {c->node, rewire(a->s->b, c, code_leaf(a, code->count))});
    }
    return replay(&r, expression);
}

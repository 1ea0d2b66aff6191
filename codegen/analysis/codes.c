/* Finds each value's code and the function of it that all values apply.
 *
 * Shifts, masks and ors only move the block's bits about: such a node is *wiring*. The outermost wiring under
 * a value's own factor says which bits are its code. Rewired to read a code instead of the block, every
 * value's factor should be the same function. */
#include "codegen/analysis/analysis.h"

#include <math.h>
#include <string.h>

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

/* ---- One value's code */

typedef struct {
    ir_node *node;
    wiring wires; /* to bits of the code */
} cut;

typedef struct {
    format_analysis *a;
    analysed_value *value;
    const analysed_value **visitors; /* by id: the last value whose search met the node */
    uint32_t bits;
    LIST(cut) cuts;
} code_search;

static int32_t code_bit_for(code_search *c, const ir_node *node, uint32_t place) {
    if (place >= 8 * c->a->format->bytes) obstruct(c->a, node, OBSTACLE_OUTSIDE);
    for (uint32_t bit = 0; bit < c->bits; bit++)
        if (c->value->places[bit] == place) return (int32_t)bit;
    if (c->bits == MAX_CODE_BITS) obstruct(c->a, c->value->own, OBSTACLE_WIDE_CODE);
    c->value->places[c->bits] = place;
    return (int32_t)c->bits++;
}

static void find_cuts(code_search *c, ir_node *node) {
    cut found = {.node = node};
    if (ir_is_const(node) || c->visitors[node->id] == c->value) return;
    c->visitors[node->id] = c->value;
    if (trace(c->a, node, &found.wires)) {
        for (int bit = 0; bit < 32; bit++)
            if (found.wires.from[bit] >= 0)
                found.wires.from[bit] = code_bit_for(c, node, (uint32_t)found.wires.from[bit]);
        LIST_PUSH(c->a->s->memory, c->cuts, found);
        return;
    }
    if (node->root == c->a->block) obstruct(c->a, node, OBSTACLE_INDIRECT);
    for (uint32_t i = 0; i < node->operand_count; i++)
        find_cuts(c, node->operands[i]);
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

static replayer in_place(format_analysis *a) {
    return (replayer){
        .s = a->s, .analysis = a, .params = object_address(a->s, object_for_root(a->s, a->params))};
}

static ir_node *level_of(format_analysis *a, analysed_value *v, const analysed_value **visitors) {
    code_search c = {.a = a, .value = v, .visitors = visitors};
    find_cuts(&c, v->own);
    if (!c.bits) obstruct(a, v->own, OBSTACLE_NOT_STORED);
    if (a->code_bits && c.bits != a->code_bits) obstruct(a, v->own, OBSTACLE_UNEVEN_CODES);
    a->code_bits = c.bits;
    a->code = ir_leaf(a->s->b, IR_SCALAR, IR_I32, 0, (uint32_t)~((1ull << c.bits) - 1));
    replayer r = in_place(a);
    for (uint32_t i = 0; i < c.cuts.count; i++)
        LIST_PUSH(a->s->memory, r.done, {c.cuts.items[i].node, rewire(a->s->b, &c.cuts.items[i], a->code)});
    return replay(&r, v->own);
}

/* ---- Levels */

static const ir_node *level_at(format_analysis *a, ir_node *level, uint32_t code) {
    replayer r = in_place(a);
    LIST_PUSH(a->s->memory, r.done, {a->code, ir_i32(a->s->b, code)});
    return replay(&r, level);
}

/* Null for wide codes, and for levels that depend on parameters. */
static float *tabulate(format_analysis *a, ir_node *level) {
    if (a->code_bits > MAX_TABULATED_BITS) return NULL;
    float *table = ARENA_ARRAY(a->s->memory, float, 1u << a->code_bits);
    for (uint32_t code = 0; code < 1u << a->code_bits; code++) {
        const ir_node *entry = level_at(a, level, code);
        if (!ir_is_const(entry)) return NULL;
        table[code] = (float)ir_real_value(entry);
    }
    return table;
}

static bool is_affine(const float *table, uint32_t count, uint32_t flip) {
    const double first = table[flip], slope = table[flip ^ 1] - first;
    for (uint32_t code = 0; code < count; code++)
        if (table[code] != first + slope * (code ^ flip)) return false;
    return slope != 0 && isfinite(slope);
}

static void study_levels(format_analysis *a, const float *table) {
    const uint32_t count = 1u << a->code_bits;
    a->finite = true;
    for (uint32_t code = 0; code < count; code++)
        a->finite = a->finite && isfinite(table[code]);
    /* A two's complement code is affine once its top bit is flipped. */
    a->flip = is_affine(table, count, 0) ? 0 : count / 2;
    a->affine = is_affine(table, count, a->flip);
}

static void compare_values(format_analysis *a) {
    a->one_scale = a->half_scales = true;
    for (uint32_t i = 0; i < a->format->stored; i++) {
        a->weighted |= a->values[i].weights[0] != a->values[0].weights[0];
        a->half_scales &= a->values[i].scales[0]->op == IR_WIDEN_HALF;
        a->one_scale &= a->values[i].scales[0] == a->values[0].scales[0];
    }
}

/* Compares levels by their expressions. Those that depend on parameters have no numbers to compare. */
static bool same_expressions(format_analysis *a, ir_node *level) {
    if (a->code_bits > MAX_TABULATED_BITS) return false;
    for (uint32_t code = 0; code < 1u << a->code_bits; code++)
        if (level_at(a, level, code) != level_at(a, a->level, code)) return false;
    return true;
}

/* The factor that turns each of the format's levels into exactly the other function's, or 0. */
static float ratio_to(format_analysis *a, ir_node *level) {
    if (!a->levels) return same_expressions(a, level);
    const float *other = tabulate(a, level);
    if (!other) return 0;
    const uint32_t count = 1u << a->code_bits;
    if (!memcmp(a->levels, other, count * sizeof *other)) return 1;
    uint32_t first = 0;
    while (first + 1 < count && a->levels[first] == 0)
        first++;
    const float ratio = other[first] / a->levels[first];
    for (uint32_t code = 0; code < count; code++)
        if (other[code] != ratio * a->levels[code]) return 0;
    return isfinite(ratio) ? ratio : 0;
}

/* A way in which some value spells the levels, or a multiple of them. */
typedef struct {
    const ir_node *level;
    float ratio;
} level_spelling;

void find_codes(format_analysis *a) {
    const analysed_value **visitors =
        ARENA_ARRAY(a->s->memory, const analysed_value *, a->s->b->kernel->node_count);
    a->level = level_of(a, &a->values[0], visitors);
    a->levels = tabulate(a, a->level);
    LIST(level_spelling) seen = {0};
    LIST_PUSH(a->s->memory, seen, {a->level, 1});
    for (uint32_t i = 1; i < a->format->stored; i++) {
        ir_node *level = level_of(a, &a->values[i], visitors);
        uint32_t j = 0;
        while (j < seen.count && seen.items[j].level != level)
            j++;
        if (j == seen.count) LIST_PUSH(a->s->memory, seen, {level, ratio_to(a, level)});
        if (seen.items[j].ratio == 0 || (seen.items[j].ratio != 1 && a->zero_point))
            obstruct(a, a->values[i].own, OBSTACLE_UNEVEN_LEVELS);
        a->values[i].weights[0] *= seen.items[j].ratio;
    }
    if (a->levels) study_levels(a, a->levels);
    a->half = a->code_bits == 16 && a->level == ir_unary(a->s->b, IR_WIDEN_HALF, a->code);
    compare_values(a);
}

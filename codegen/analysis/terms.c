/* Multiplies each value's expression out into terms: a constant, shared factors, and a factor of its own. */
#include "codegen/analysis/analysis.h"

#include <string.h>

typedef struct {
    double constant;
    ir_node *scale, *own; /* null for 1 */
} term;

/* Room for what merges down to MAX_TERMS. */
enum { MAX_SUM = 16 };

typedef struct {
    term terms[MAX_SUM];
    uint32_t count;
} sum;

typedef struct {
    uint32_t users, last_user; /* values whose graphs hold the node; the last, counted from 1 */
    bool reads_block, holds_scale, visited;
} node_facts;

typedef struct {
    format_analysis *a;
    ir_builder *b;
    node_facts *facts; /* by id, for the nodes that decoding made */
} expander;

static void count_users(expander *x, const ir_node *node, uint32_t user) {
    node_facts *facts = &x->facts[node->id];
    if (facts->last_user == user) return;
    facts->last_user = user;
    facts->users++;
    facts->reads_block = node->root == x->a->block;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        count_users(x, node->operands[i], user);
        facts->reads_block |= x->facts[node->operands[i]->id].reads_block;
    }
}

static bool is_shared(const expander *x, const ir_node *node) {
    return x->facts[node->id].users > 1;
}

/* A bound on an integer's magnitude, as a number of bits. */
static uint32_t magnitude_bits(const ir_node *node) {
    const uint32_t bits = node->zeros == UINT32_MAX ? 0 : 32 - (uint32_t)__builtin_clz(~node->zeros);
    if (bits < 32) return bits;
    if (ir_is_const(node)) return 33 - (uint32_t)__builtin_clz(~(uint32_t)node->bits | 1);
    if (node->op == IR_SSHR && ir_is_const(node->operands[1])) return 32 - (uint32_t)node->operands[1]->bits;
    if (node->op != IR_ADD && node->op != IR_SUB && node->op != IR_MUL) return 32;
    const uint32_t x = magnitude_bits(node->operands[0]), y = magnitude_bits(node->operands[1]);
    return node->op == IR_MUL ? x + y : 1 + (x > y ? x : y);
}

/* Whether an integer is a small product or difference of which one side is shared, as in scale * (code -
 * zero). A sum is left alone: it is more often a code put together from two places. */
static bool holds_integer_scale(const expander *x, const ir_node *node) {
    if ((node->op != IR_MUL && node->op != IR_SUB) || magnitude_bits(node) > 24) return false;
    for (int i = 0; i < 2; i++) {
        const ir_node *side = node->operands[i];
        if ((is_shared(x, side) && x->facts[side->id].reads_block) || holds_integer_scale(x, side))
            return true;
    }
    return false;
}

static bool converts_integer_scale(const expander *x, const ir_node *node) {
    return (node->op == IR_S2F || (node->op == IR_U2F && node->operands[0]->zeros >> 31)) &&
           holds_integer_scale(x, node->operands[0]);
}

static bool holds_scale(expander *x, const ir_node *node) {
    node_facts *facts = &x->facts[node->id];
    if (facts->visited) return facts->holds_scale;
    facts->visited = true;
    facts->holds_scale = (node->type.scalar == IR_F32 && is_shared(x, node) && facts->reads_block) ||
                         converts_integer_scale(x, node);
    for (uint32_t i = 0; i < node->operand_count; i++)
        facts->holds_scale |= holds_scale(x, node->operands[i]);
    return facts->holds_scale;
}

/* ---- Sums of terms */

static sum single(double constant, ir_node *scale, ir_node *own) {
    return (sum){{{constant, scale, own}}, 1};
}

static ir_node *times(ir_builder *b, ir_node *x, ir_node *y) {
    return x && y ? ir_binary(b, IR_FMUL, x, y) : x ? x : y;
}

/* A term less its scale. */
static ir_node *unscaled(ir_builder *b, term t) {
    return times(b, t.own, ir_real(b, IR_F32, t.constant));
}

static void add_term(expander *x, const ir_node *at, sum *s, term t) {
    for (uint32_t i = 0; i < s->count; i++) {
        term *like = &s->terms[i];
        if (like->scale != t.scale || !like->own != !t.own) continue;
        if (t.own)
            *like = (term){1, t.scale, ir_binary(x->b, IR_FADD, unscaled(x->b, *like), unscaled(x->b, t))};
        else
            like->constant += t.constant;
        return;
    }
    if (s->count == MAX_SUM) obstruct(x->a, at, "has too many terms");
    s->terms[s->count++] = t;
}

static sum add(expander *x, const ir_node *at, sum left, sum right, double sign) {
    for (uint32_t i = 0; i < right.count; i++)
        add_term(x, at, &left,
                 (term){sign * right.terms[i].constant, right.terms[i].scale, right.terms[i].own});
    return left;
}

static sum multiply(expander *x, const ir_node *at, sum left, sum right) {
    sum product = {0};
    for (uint32_t i = 0; i < left.count * right.count; i++) {
        const term l = left.terms[i / right.count], r = right.terms[i % right.count];
        add_term(x, at, &product,
                 (term){l.constant * r.constant, times(x->b, l.scale, r.scale), times(x->b, l.own, r.own)});
    }
    return product;
}

/* ---- Expansion */

static sum expand(expander *x, ir_node *node);

static sum expand_integer(expander *x, ir_node *node) {
    if (ir_is_const(node)) return single((double)ir_signed_value(node), NULL, NULL);
    if (is_shared(x, node)) return single(1, ir_unary(x->b, IR_S2F, node), NULL);
    if (!holds_integer_scale(x, node)) return single(1, NULL, ir_unary(x->b, IR_S2F, node));
    const sum left = expand_integer(x, node->operands[0]), right = expand_integer(x, node->operands[1]);
    return node->op == IR_MUL ? multiply(x, node, left, right) : add(x, node, left, right, -1);
}

/* A choice between multiples of one scale, such as `sign ? -v : v`. */
static sum expand_choice(expander *x, ir_node *node) {
    const sum first = expand(x, node->operands[1]), second = expand(x, node->operands[2]);
    const term l = first.terms[0], r = second.terms[0];
    const bool alike = l.scale == r.scale || !l.constant || !r.constant;
    if (first.count > 1 || second.count > 1 || !alike || holds_scale(x, node->operands[0]))
        obstruct(x->a, node, "chooses between different scales");
    return single(1, l.constant ? l.scale : r.scale,
                  ir_select(x->b, node->operands[0], unscaled(x->b, l), unscaled(x->b, r)));
}

static sum expand(expander *x, ir_node *node) {
    ir_node *const *operands = node->operands;
    count_step(x->a->s);
    if (ir_is_const(node)) return single(ir_real_value(node), NULL, NULL);
    if (node->op == IR_FNEG) return add(x, node, (sum){0}, expand(x, operands[0]), -1);
    if (node->op == IR_FMUL) return multiply(x, node, expand(x, operands[0]), expand(x, operands[1]));
    if (is_shared(x, node)) return single(1, node, NULL);
    if (!holds_scale(x, node)) return single(1, NULL, node);
    if (converts_integer_scale(x, node)) return expand_integer(x, operands[0]);
    if (node->op == IR_SELECT) return expand_choice(x, node);
    if (node->op == IR_FADD || node->op == IR_FSUB)
        return add(x, node, expand(x, operands[0]), expand(x, operands[1]), node->op == IR_FADD ? 1 : -1);
    if (node->op == IR_FMA)
        return add(x, node, multiply(x, node, expand(x, operands[0]), expand(x, operands[1])),
                   expand(x, operands[2]), 1);
    if (node->op != IR_FDIV || !is_shared(x, operands[1]))
        obstruct(x->a, node, "mixes a scale and a code in a way that is not a sum of products");
    ir_node *inverse = ir_binary(x->b, IR_FDIV, ir_real(x->b, IR_F32, 1), operands[1]);
    return multiply(x, node, expand(x, operands[0]),
                    ir_is_const(inverse) ? single(ir_real_value(inverse), NULL, NULL)
                                         : single(1, inverse, NULL));
}

/* Puts the term with a factor of its own first. */
static uint32_t record(expander *x, analysed_value *v) {
    const sum s = expand(x, v->decoded);
    uint32_t coded = 0, plain = 0;
    for (uint32_t i = 0; i < s.count; i++)
        coded += s.terms[i].own != NULL;
    if (coded != 1)
        obstruct(x->a, v->decoded,
                 coded ? "adds up codes that have different scales" : "has no bits of its own");
    if (s.count > MAX_TERMS) obstruct(x->a, v->decoded, "has too many terms");
    for (uint32_t i = 0; i < s.count; i++) {
        const uint32_t index = s.terms[i].own ? 0 : ++plain;
        if (s.terms[i].own) v->own = s.terms[i].own;
        v->scales[index] = s.terms[i].scale ? s.terms[i].scale : ir_real(x->b, IR_F32, 1);
        v->weights[index] = (float)s.terms[i].constant;
    }
    return s.count;
}

void find_terms(format_analysis *a) {
    ir_builder *b = a->s->b;
    expander x = {a, b, ARENA_ARRAY(b->memory, node_facts, b->kernel->node_count)};
    for (uint32_t i = 0; i < a->format->stored; i++)
        count_users(&x, a->values[i].decoded, i + 1);
    for (uint32_t i = 0; i < a->format->stored; i++) {
        const uint32_t terms = record(&x, &a->values[i]);
        if (i && terms != a->terms)
            obstruct(a, a->values[i].decoded, "has more terms for some values than for others");
        a->terms = terms;
    }
}

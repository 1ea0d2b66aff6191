/* Multiplies each value's expression out into terms: a constant, shared factors, and a factor of its own. */
#include "codegen/analysis/analysis.h"

#include <math.h>
#include <string.h>

/* constant * scale * (own - zero) */
typedef struct {
    double constant;
    ir_node *scale, *own; /* null for 1 */
    ir_node *zero;        /* null for 0, and without `own` */
} term;

/* Room for what merges down to MAX_TERMS. */
enum { MAX_SUM = 16 };
/* An integer that fewer values share may be a piece of their codes. */
enum { LEAST_GROUP = 8 };
/* A factor beyond this or its inverse may be what brings another into range, so the two stay together. */
#define LARGEST_WEIGHT 0x1p32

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
    node_facts *facts;  /* by id, for the nodes that decoding made */
    bool splits_levels; /* whether to take the constant out of a level such as 1 - t */
    reading how;
    double zero_constants; /* stands for the constants in the present value's zero point */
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
    return x->facts[node->id].users > x->how.own_sharers;
}

/* A bound on an integer's magnitude, as a number of bits. */
static uint32_t magnitude_bits(const ir_node *node) {
    const uint32_t bits = node->zeros == UINT32_MAX ? 0 : 32 - (uint32_t)__builtin_clz(~node->zeros);
    if (bits < 32) return bits;
    if (ir_is_const(node)) return 33 - (uint32_t)__builtin_clz(~(uint32_t)node->bits | 1);
    if (node->op == IR_SSHR && ir_is_const(node->operands[1])) return 32 - (uint32_t)node->operands[1]->bits;
    if (node->op == IR_SHL && ~node->operands[1]->zeros < 32)
        return magnitude_bits(node->operands[0]) + ~node->operands[1]->zeros;
    if (node->op != IR_ADD && node->op != IR_SUB && node->op != IR_MUL) return 32;
    const uint32_t x = magnitude_bits(node->operands[0]), y = x < 32 ? magnitude_bits(node->operands[1]) : 32;
    return node->op == IR_MUL ? x + y : 1 + (x > y ? x : y);
}

/* Whether an integer is small, and is arithmetic on something shared, as in scale * (code - zero). A sum or a
 * shift is often a code put together from two places, so there a whole group must share it. */
static bool holds_integer_scale(const expander *x, const ir_node *node) {
    const bool may_be_code = node->op == IR_ADD || node->op == IR_SHL;
    if ((!may_be_code && node->op != IR_MUL && node->op != IR_SUB) || magnitude_bits(node) > 24) return false;
    for (int i = 0; i < 2; i++) {
        const node_facts *side = &x->facts[node->operands[i]->id];
        if ((side->reads_block && is_shared(x, node->operands[i]) &&
             (!may_be_code || side->users >= LEAST_GROUP)) ||
            holds_integer_scale(x, node->operands[i]))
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
    return (sum){{{constant, scale, own, NULL}}, 1};
}

static ir_node *times(ir_builder *b, ir_node *x, ir_node *y) {
    return x && y ? ir_binary(b, IR_FMUL, x, y) : x ? x : y;
}

/* A term less its scale. */
static ir_node *unscaled(expander *x, const ir_node *at, term t) {
    if (t.zero) obstruct(x->a, at, OBSTACLE_MIXTURE);
    return times(x->b, t.own, ir_real(x->b, IR_F32, t.constant));
}

static void add_term(expander *x, const ir_node *at, sum *s, term t) {
    for (uint32_t i = 0; i < s->count; i++) {
        term *like = &s->terms[i];
        if (like->scale != t.scale || !like->own != !t.own) continue;
        if (t.own)
            *like = (term){1, t.scale, ir_binary(x->b, IR_FADD, unscaled(x, at, *like), unscaled(x, at, t)),
                           NULL};
        else
            like->constant += t.constant;
        return;
    }
    if (s->count == MAX_SUM) obstruct(x->a, at, OBSTACLE_TERMS);
    s->terms[s->count++] = t;
}

static sum add(expander *x, const ir_node *at, sum left, sum right, double sign) {
    for (uint32_t i = 0; i < right.count; i++) {
        right.terms[i].constant *= sign;
        add_term(x, at, &left, right.terms[i]);
    }
    return left;
}

static bool is_power_of_two(double x) {
    return fabs(frexp(x, &(int){0})) == 0.5;
}

/* Makes one term of a sum such as code - zero, whose parts would cancel badly if each were multiplied on its
 * own. Any other sum is returned as it is. */
static sum with_zero_point(expander *x, sum s) {
    const term *coded = NULL;
    bool varies = false;
    for (const term *t = s.terms; t < s.terms + s.count; t++) {
        if (t->own && (coded || t->scale || t->zero || !is_power_of_two(t->constant))) return s;
        if (t->own) coded = t;
        varies |= t->scale != NULL;
    }
    if (!x->how.zero_points || !coded || !varies) return s;
    ir_node *zero = NULL;
    for (const term *t = s.terms; t < s.terms + s.count; t++) {
        if (t->own) continue;
        ir_node *part = times(x->b, t->scale, ir_real(x->b, IR_F32, -t->constant / coded->constant));
        zero = zero ? ir_binary(x->b, IR_FADD, zero, part) : part;
        x->zero_constants = 3 * x->zero_constants + t->constant / coded->constant;
    }
    x->a->zero_point = true;
    return (sum){{{coded->constant, NULL, coded->own, zero}}, 1};
}

static sum multiply(expander *x, const ir_node *at, sum left, sum right) {
    left = with_zero_point(x, left);
    right = with_zero_point(x, right);
    sum product = {0};
    for (uint32_t i = 0; i < left.count * right.count; i++) {
        const term l = left.terms[i / right.count], r = right.terms[i % right.count];
        if (l.own && r.own && (l.zero || r.zero)) obstruct(x->a, at, OBSTACLE_MIXTURE);
        add_term(x, at, &product,
                 (term){l.constant * r.constant, times(x->b, l.scale, r.scale), times(x->b, l.own, r.own),
                        l.zero ? l.zero : r.zero});
    }
    return product;
}

/* ---- Expansion */

static sum expand(expander *x, ir_node *node);

static sum power_of_two(expander *x, ir_node *exponent) {
    ir_node *power = ir_unary(x->b, IR_S2F, ir_binary(x->b, IR_SHL, ir_i32(x->b, 1), exponent));
    if (ir_is_const(power)) return single(ir_real_value(power), NULL, NULL);
    return is_shared(x, exponent) ? single(1, power, NULL) : single(1, NULL, power);
}

static sum expand_integer(expander *x, ir_node *node) {
    if (ir_is_const(node)) return single((double)ir_signed_value(node), NULL, NULL);
    if (is_shared(x, node)) return single(1, ir_unary(x->b, IR_S2F, node), NULL);
    if (!holds_integer_scale(x, node)) return single(1, NULL, ir_unary(x->b, IR_S2F, node));
    const sum left = expand_integer(x, node->operands[0]);
    if (node->op == IR_SHL) return multiply(x, node, left, power_of_two(x, node->operands[1]));
    const sum right = expand_integer(x, node->operands[1]);
    return node->op == IR_MUL ? multiply(x, node, left, right)
                              : add(x, node, left, right, node->op == IR_ADD ? 1 : -1);
}

/* The sum where the condition is `holds`, and 0 elsewhere. */
static sum only_where(ir_builder *b, ir_node *condition, bool holds, sum s) {
    ir_node *zero = ir_real(b, IR_F32, 0);
    sum kept = {0};
    for (const term *t = s.terms; t < s.terms + s.count; t++) {
        if (!t->constant) continue;
        ir_node *scale = t->scale ? t->scale : ir_real(b, IR_F32, 1);
        kept.terms[kept.count++] =
            (term){t->constant, ir_select(b, condition, holds ? scale : zero, holds ? zero : scale), t->own,
                   t->zero};
    }
    return kept;
}

/* `code ? d * level : 0` is 0 even where d is not finite, as it may be if an encoder has divided by a block's
 * count of nonzero values. A level of 0 gives that only with a finite scale, so a huge one stands in. */
static ir_node *made_finite(ir_builder *b, ir_node *scale) {
    if (!scale) return NULL;
    ir_node *size = ir_binary(b, IR_AND, ir_unary(b, IR_BITCAST, scale), ir_i32(b, INT32_MAX));
    return ir_select(b, ir_binary(b, IR_ULT, size, ir_i32(b, 0x7f800000)), scale,
                     ir_real(b, IR_F32, 0x1p100));
}

/* A choice between multiples of one scale, such as `sign ? -v : v`; or one that a whole group makes alike,
 * which is then a choice of scales. */
static sum expand_choice(expander *x, ir_node *node) {
    ir_node *condition = node->operands[0];
    const sum first = expand(x, node->operands[1]), second = expand(x, node->operands[2]);
    const term l = first.terms[0], r = second.terms[0];
    const bool alike = l.scale == r.scale || !l.constant || !r.constant;
    if (first.count == 1 && second.count == 1 && alike && !l.zero && !r.zero && !holds_scale(x, condition))
        return single(1, l.scale == r.scale ? l.scale : made_finite(x->b, l.constant ? l.scale : r.scale),
                      ir_select(x->b, condition, unscaled(x, node, l), unscaled(x, node, r)));
    if (!is_shared(x, condition)) obstruct(x->a, node, OBSTACLE_CHOICE);
    x->a->guard = node;
    return add(x, node, only_where(x->b, condition, true, first), only_where(x->b, condition, false, second),
               1);
}

static bool adds_constant(const ir_node *node) {
    return (node->op == IR_FADD || node->op == IR_FSUB) &&
           (ir_is_const(node->operands[0]) || ir_is_const(node->operands[1]));
}

static bool is_extreme(double constant) {
    return constant != 0 && !(fabs(constant) <= LARGEST_WEIGHT && fabs(constant) >= 1 / LARGEST_WEIGHT);
}

static bool stays_whole(expander *x, const ir_node *product) {
    const ir_node *factor = product->operands[1];
    return ir_is_const(factor) && is_extreme(ir_real_value(factor)) &&
           (is_shared(x, product) || !holds_scale(x, product));
}

static sum expand(expander *x, ir_node *node) {
    ir_node *const *operands = node->operands;
    count_step(x->a->s);
    if (ir_is_const(node)) return single(ir_real_value(node), NULL, NULL);
    if (node->op == IR_FNEG) return add(x, node, (sum){0}, expand(x, operands[0]), -1);
    if (node->op == IR_FMUL && !stays_whole(x, node))
        return multiply(x, node, expand(x, operands[0]), expand(x, operands[1]));
    if (is_shared(x, node)) return single(1, node, NULL);
    if (!holds_scale(x, node) && !(x->splits_levels && adds_constant(node))) return single(1, NULL, node);
    if (converts_integer_scale(x, node)) return expand_integer(x, operands[0]);
    if (node->op == IR_SELECT) return expand_choice(x, node);
    if (node->op == IR_FADD || node->op == IR_FSUB)
        return add(x, node, expand(x, operands[0]), expand(x, operands[1]), node->op == IR_FADD ? 1 : -1);
    if (node->op == IR_FMA)
        return add(x, node, multiply(x, node, expand(x, operands[0]), expand(x, operands[1])),
                   expand(x, operands[2]), 1);
    if (node->op != IR_FDIV || !is_shared(x, operands[1])) obstruct(x->a, node, OBSTACLE_MIXTURE);
    ir_node *inverse = ir_binary(x->b, IR_FDIV, ir_real(x->b, IR_F32, 1), operands[1]);
    return multiply(x, node, expand(x, operands[0]),
                    ir_is_const(inverse) ? single(ir_real_value(inverse), NULL, NULL)
                                         : single(1, inverse, NULL));
}

/* ---- Collecting */

static uint32_t coded_terms(const sum *s) {
    uint32_t coded = 0;
    for (uint32_t i = 0; i < s->count; i++)
        coded += s->terms[i].own != NULL;
    return coded;
}

/* Adds a later term to an earlier one that has the same factor of its own. */
static void join_terms(ir_builder *b, sum *s, uint32_t earlier, uint32_t later) {
    const term l = s->terms[earlier], r = s->terms[later];
    s->terms[earlier] = (term){1,
                               ir_binary(b, IR_FADD, times(b, l.scale, ir_real(b, IR_F32, l.constant)),
                                         times(b, r.scale, ir_real(b, IR_F32, r.constant))),
                               l.own, l.zero};
    memmove(&s->terms[later], &s->terms[later + 1], (--s->count - later) * sizeof(term));
}

static sum expand_and_join(expander *x, ir_node *node, bool splits_levels) {
    x->splits_levels = splits_levels;
    x->zero_constants = 0;
    sum s = expand(x, node);
    for (uint32_t i = 0; i < s.count; i++)
        for (uint32_t j = s.count - 1; s.terms[i].own && j > i; j--)
            if (s.terms[j].own == s.terms[i].own && s.terms[j].zero == s.terms[i].zero)
                join_terms(x->b, &s, i, j);
    return s;
}

/* Puts the term with a factor of its own first. */
static sum terms_of(expander *x, ir_node *decoded) {
    sum s = expand_and_join(x, decoded, false);
    if (coded_terms(&s) > 1) s = expand_and_join(x, decoded, true);
    if (coded_terms(&s) != 1)
        obstruct(x->a, decoded, coded_terms(&s) ? OBSTACLE_SEVERAL_CODES : OBSTACLE_NO_CODE);
    sum ordered = {.count = 1};
    for (uint32_t i = 0; i < s.count; i++)
        ordered.terms[s.terms[i].own ? 0 : ordered.count++] = s.terms[i];
    return ordered;
}

static bool is_unweighted(const sum *sums, uint32_t count, uint32_t index) {
    for (uint32_t i = 1; i < count; i++)
        if (sums[i].terms[index].constant != sums[0].terms[index].constant) return false;
    return true;
}

/* The terms that have no code, and the same constant in every value, are one offset. */
static void join_offsets(ir_builder *b, sum *sums, uint32_t count) {
    uint32_t first = 1;
    while (first < sums->count && !is_unweighted(sums, count, first))
        first++;
    for (uint32_t later = sums->count - 1; later > first; later--) {
        if (!is_unweighted(sums, count, later)) continue;
        for (uint32_t i = 0; i < count; i++)
            join_terms(b, &sums[i], first, later);
    }
}

void find_terms(format_analysis *a, reading how) {
    ir_builder *b = a->s->b;
    const uint32_t count = a->format->stored;
    expander x = {
        .a = a, .b = b, .how = how, .facts = ARENA_ARRAY(b->memory, node_facts, b->kernel->node_count)};
    for (uint32_t i = 0; i < count; i++)
        count_users(&x, a->values[i].decoded, i + 1);
    sum *sums = ARENA_ARRAY(b->memory, sum, count);
    double zero_constants = 0;
    for (uint32_t i = 0; i < count; i++) {
        b->at = a->values[i].decoded->at;
        sums[i] = terms_of(&x, a->values[i].decoded);
        if (i == 0) zero_constants = x.zero_constants;
        if (sums[i].count != sums->count || !sums[i].terms->zero != !sums->terms->zero ||
            x.zero_constants != zero_constants)
            obstruct(a, a->values[i].decoded, OBSTACLE_UNEVEN_TERMS);
    }
    join_offsets(b, sums, count);
    if (sums->count > MAX_TERMS) obstruct(a, a->values->decoded, OBSTACLE_TERMS);
    a->terms = sums->count;
    a->zero_point = sums->terms->zero != NULL;
    for (uint32_t i = 0; i < count; i++) {
        a->values[i] = (analysed_value){.decoded = a->values[i].decoded, .own = sums[i].terms[0].own};
        a->values[i].scales[ZERO_POINT] = sums[i].terms[0].zero;
        for (uint32_t t = 0; t < a->terms; t++) {
            if (is_extreme(sums[i].terms[t].constant)) obstruct(a, a->values[i].decoded, OBSTACLE_ROUNDING);
            a->values[i].scales[t] = sums[i].terms[t].scale ? sums[i].terms[t].scale : ir_real(b, IR_F32, 1);
            a->values[i].weights[t] = (float)sums[i].terms[t].constant;
        }
    }
}

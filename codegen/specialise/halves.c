/* The primitives for pairs of halves, and for the bytes of a word. Where the target has no instruction,
 * and on constants, the prelude does the arithmetic. */
#include "codegen/specialise/specialiser.h"

static ir_node *permute(ir_builder *b, ir_node *low, ir_node *high, uint32_t selector) {
    if (b->target->permutes_bytes && !(ir_is_const(low) && ir_is_const(high)))
        return ir_apply(b, IR_PICK_BYTES, low, high, ir_i32(b, selector));
    ir_node *result = ir_i32(b, 0);
    /* Bytes that come from one word and move equally far share a shift and a mask. */
    for (int word = 0; word < 2; word++) {
        for (int distance = -3; distance <= 3; distance++) {
            uint32_t mask = 0;
            for (int to = 0; to < 4; to++) {
                const int from = (int)(selector >> 4 * to & 7);
                if (from / 4 == word && to - from % 4 == distance) mask |= 0xffu << 8 * to;
            }
            if (!mask) continue;
            ir_node *moved = ir_with(b, distance < 0 ? IR_USHR : IR_SHL, word ? high : low,
                                     8ull * (uint32_t)(distance < 0 ? -distance : distance));
            result = ir_binary(b, IR_OR, result, ir_with(b, IR_AND, moved, mask));
        }
    }
    return result;
}

static void refuse_plans(specialiser *s, const primitive_call *c) {
    if (in_plan(s)) fail(s, "move it into a kernel", "a plan cannot call %s", c->function->name);
}

static value permute_bytes(specialiser *s, const primitive_call *c) {
    refuse_plans(s, c);
    const int64_t selector = known_integer(s, c->given.values[2], "the selector");
    if (selector & ~0x7777LL)
        fail(s, "use four hex digits from 0 to 7", "%#llx selects no bytes", (unsigned long long)selector);
    return number(permute(s->b, c->given.values[0].node, c->given.values[1].node, (uint32_t)selector));
}

/* The word that a half was widened from. `digits` receives the selector of its two bytes. */
static ir_node *source_of(const ir_node *widened, uint32_t *digits) {
    ir_node *word = widened->operands[0];
    const bool upper = word->op == IR_USHR && ir_equals(word->operands[1], 16);
    *digits = upper ? 0x32 : 0x10;
    return upper ? word->operands[0] : word;
}

static value on_halves(specialiser *s, const primitive_call *c) {
    static const char *const portable[IR_OP_COUNT] = {[IR_PACK_HALVES] = "ek_portable_pack_halves",
                                                      [IR_HALVES_MUL] = "ek_portable_halves_multiply",
                                                      [IR_HALVES_SUB] = "ek_portable_halves_subtract"};
    refuse_plans(s, c);
    const ir_op op = (ir_op)c->detail;
    ir_node *x = c->given.values[0].node, *y = c->given.values[1].node;
    if (x->op == IR_WIDEN_HALF && y->op == IR_WIDEN_HALF) {
        uint32_t first, second;
        ir_node *low = source_of(x, &first), *high = source_of(y, &second);
        return number(permute(s->b, low, high, first | (second + 0x44) << 8));
    }
    if (s->b->target->matrices && !(ir_is_const(x) && ir_is_const(y)))
        return number(ir_binary(s->b, op, x, y));
    return call_prelude(s, portable[op], c->given.values);
}

static value halves_fma(specialiser *s, const primitive_call *c) {
    refuse_plans(s, c);
    const value *v = c->given.values;
    if (!s->b->target->matrices || (ir_is_const(v[0].node) && ir_is_const(v[1].node)))
        return call_prelude(s, "ek_portable_halves_fma", v);
    return number(ir_apply(s->b, IR_HALVES_FMA, v[0].node, v[1].node, v[2].node));
}

static value halves_of_e4m3(specialiser *s, const primitive_call *c) {
    refuse_plans(s, c);
    const value *v = c->given.values;
    if (!s->b->target->async_copies || ir_is_const(v->node))
        return call_prelude(s, "ek_portable_halves_of_e4m3", v);
    return number(ir_apply(s->b, IR_HALVES_OF_E4M3, v->node, NULL, NULL));
}

static value bytes_dot(specialiser *s, const primitive_call *c) {
    refuse_plans(s, c);
    const value *v = c->given.values;
    if (!s->b->target->byte_dots || (ir_is_const(v[0].node) && ir_is_const(v[1].node)))
        return call_prelude(s, "ek_portable_bytes_dot", v);
    s->b->has_byte_dots = true;
    return number(ir_apply(s->b, IR_BYTES_DOT, v[0].node, v[1].node, v[2].node));
}

const primitive half_primitives[] = {
    {"ek_permute_bytes", permute_bytes, 0},
    {"ek_pack_halves", on_halves, IR_PACK_HALVES},
    {"ek_halves_multiply", on_halves, IR_HALVES_MUL},
    {"ek_halves_subtract", on_halves, IR_HALVES_SUB},
    {"ek_halves_fma", halves_fma, 0},
    {"ek_halves_of_e4m3", halves_of_e4m3, 0},
    {"ek_bytes_dot", bytes_dot, 0},
    {NULL, NULL, 0},
};

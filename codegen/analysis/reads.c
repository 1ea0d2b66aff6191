/* Finds the bits of a block that each value may depend on.
 *
 * `decode` is built as a kernel would build it, loops and all, so this works on the slow path too. Then the
 * bits that are *demanded* of each node are traced back from the result to the loads. Whatever is not
 * understood demands everything. */
#include "codegen/analysis/analysis.h"

typedef struct {
    uint32_t bits, value; /* what is demanded for that value, which counts from 1 */
} demand;

typedef struct {
    specialiser *s;
    const format_info *format;
    const ir_root *block;
    ir_node **decoded; /* by value */
    uint32_t *ends;    /* of each value's statements in the kernel's body */
    demand *demands;   /* by id */
    uint32_t value;
    bit_use *uses;
} tracer;

static void mark_bit(tracer *t, uint32_t place) {
    bit_use *use = &t->uses[place];
    if (use->readers && use->last == t->value) return;
    if (!use->readers++) use->first = t->value;
    use->last = t->value;
}

/* An offset is at least the constant that it adds, if the rest of it cannot be negative. */
static void mark_load(tracer *t, const ir_node *load, uint32_t bits) {
    const ir_node *offset = load->operands[0];
    const bool adds =
        offset->op == IR_ADD && ir_is_const(offset->operands[1]) && offset->operands[0]->zeros >> 31;
    const uint32_t base = adds ? (uint32_t)offset->operands[1]->bits : 0;
    const ir_node *rest = adds ? offset->operands[0] : offset;
    for (uint32_t byte = 0; byte < t->format->bytes; byte++) {
        if ((byte - base) & rest->zeros || ~(byte - base) & rest->ones) continue;
        for (uint32_t bit = 0; bit < 8u * load->access_bytes && byte + bit / 8 < t->format->bytes; bit++)
            if (bits >> bit % 32 & 1) mark_bit(t, 8 * byte + bit);
    }
}

static uint32_t demand_through_shift(const ir_node *node, uint32_t bits) {
    if (!ir_is_const(node->operands[1])) return UINT32_MAX;
    const uint32_t by = (uint32_t)node->operands[1]->bits;
    if (node->op == IR_SHL) return bits >> by;
    return bits << by | (node->op == IR_SSHR && bits & ~(UINT32_MAX >> by) ? 1u << 31 : 0);
}

/* The bits of an operand on which these bits of a node depend. */
static uint32_t demand_of_operand(const ir_node *node, uint32_t operand, uint32_t bits) {
    if (node->type.lanes > 1) return UINT32_MAX;
    switch (node->op) {
    case IR_AND: return node->type.scalar == IR_I32 ? bits & ~node->operands[1 - operand]->zeros : bits;
    case IR_OR: return bits & ~node->operands[1 - operand]->ones;
    case IR_XOR:
    case IR_BITCAST:
    case IR_PHI: return bits;
    case IR_SELECT: return operand ? bits : UINT32_MAX;
    case IR_ADD:
    case IR_SUB:
    case IR_MUL: return UINT32_MAX >> __builtin_clz(bits); /* carries only go up */
    case IR_SHL:
    case IR_USHR:
    case IR_SSHR: return operand ? UINT32_MAX : demand_through_shift(node, bits);
    case IR_WIDEN_HALF: return 0xffff;
    default: return UINT32_MAX;
    }
}

static void trace(tracer *t, const ir_node *node, uint32_t bits) {
    demand *known = &t->demands[node->id];
    if (known->value != t->value + 1) *known = (demand){0, t->value + 1};
    if (!(bits & ~known->bits)) return;
    known->bits |= bits;
    if (node->op == IR_LOAD && node->root == t->block) mark_load(t, node, bits);
    for (uint32_t i = 0; i < node->operand_count; i++)
        trace(t, node->operands[i], demand_of_operand(node, i, bits));
}

/* Conditions and stores reach the result without being among its operands. */
static void trace_statements(tracer *t, ir_node *const *nodes, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; i++) {
        const ir_node *node = nodes[i];
        if (node->control || ir_op_is(node->op, IR_EFFECT)) trace(t, node, UINT32_MAX);
        for (int arm = 0; node->control && arm < 2; arm++)
            trace_statements(t, node->control->blocks[arm].nodes.items, 0,
                             node->control->blocks[arm].nodes.count);
    }
}

static void decode_block(void *context) {
    tracer *t = context;
    const value block = unknown_memory(t->s, "block", t->format->bytes),
                params = unknown_memory(t->s, "params", t->format->params_bytes);
    t->block = block.object->root;
    for (uint32_t i = 0; i < t->format->stored; i++) {
        t->decoded[i] = decode_value(t->s, t->format, block, i, params);
        t->ends[i] = t->s->b->kernel->body.nodes.count;
    }
    if (!t->s->must_restart) raise_deferred(t->s);
}

/* Again for as long as it finds local arrays that must live in memory. */
static bool build_decoder(program *p, arena *memory, tracer *t) {
    const target_facts *ideal = analyse_format(p, t->format)->s->b->target;
    origin_list *indexed = ARENA_NEW(memory, origin_list);
    do {
        t->s = specialiser_create(p, memory, IR_BUILD_KERNEL, ideal);
        t->s->indexed = indexed;
        if (!diag_try(p->diag, decode_block, t)) return false;
    } while (t->s->must_restart);
    return true;
}

static void mark_codes(const format_analysis *a, bit_use *uses) {
    for (uint32_t i = 0; i < a->format->stored * a->code_bits; i++) {
        bit_use *use = &uses[a->values[i / a->code_bits].code.places[i % a->code_bits]];
        use->in_code = true;
        use->code_bit = i % a->code_bits;
    }
}

const bit_use *format_bit_uses(program *p, const format_info *format) {
    arena memory = {0};
    tracer t = {.format = format,
                .decoded = ARENA_ARRAY(&memory, ir_node *, format->stored),
                .ends = ARENA_ARRAY(&memory, uint32_t, format->stored),
                .uses = ARENA_ARRAY(p->memory, bit_use, 8 * (size_t)format->bytes)};
    const bool built = build_decoder(p, &memory, &t);
    t.demands = ARENA_ARRAY(&memory, demand, t.s->b->kernel->node_count);
    for (; built && t.value < format->stored; t.value++) {
        trace(&t, t.decoded[t.value], UINT32_MAX);
        trace_statements(&t, t.s->b->kernel->body.nodes.items, t.value ? t.ends[t.value - 1] : 0,
                         t.ends[t.value]);
    }
    arena_release(&memory);
    mark_codes(analyse_format(p, format), t.uses);
    return built ? t.uses : NULL;
}

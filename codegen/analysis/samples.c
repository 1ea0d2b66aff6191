/* Tries the terms on sample blocks.
 *
 * Multiplying out is exact for real numbers, but not for floats: a decoder may add a large constant in order
 * to round, or subtract two that cancel. So the terms must give what the decoder gives, to within the last
 * bits of a block's largest value. The samples also show whether a value can be much smaller than its terms.
 */
#include "codegen/analysis/analysis.h"

#include <math.h>
#include <string.h>

/* Values in all the samples together, and the fewest blocks. */
enum { SAMPLED_VALUES = 4096, LEAST_SAMPLES = 16 };
#define TOLERANCE 0x1p-21
/* Terms cancel if their sizes add up to more than this many times their sum. */
#define CANCELLATION 8.0

typedef struct {
    format_analysis *a;
    uint32_t number;   /* from 1 */
    ir_node *results;  /* by id, as constants */
    uint32_t *numbers; /* by id: the sample that the result is for */
    uint32_t code;     /* the value of code_leaf */
    bool reads_unknowns;
} sample;

static uint32_t noise(const sample *s, const ir_root *root, uint32_t at) {
    uint64_t x =
        ((uint64_t)s->number << 33 | (uint64_t)(root == s->a->block) << 32 | at) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    return (uint32_t)((x ^ x >> 32) * 0xd6e8feb86659fd93 >> 32);
}

/* Floats, whose bits would mostly be far too large or too small, get a size from 1/16 to 16. */
static uint32_t loaded_bits(const sample *s, const ir_node *load, uint32_t at) {
    const ir_root *root = load->root;
    const uint32_t bytes = load->access_bytes / load->type.lanes;
    if (!root->data && load->type.scalar == IR_F32) return (noise(s, root, at) & 0x83ffffff) + (123u << 23);
    uint32_t bits = 0;
    for (uint32_t i = 0; i < bytes; i++) {
        const uint32_t byte = root->data ? root->data[(at + i) % root->bytes->bits] : noise(s, root, at + i);
        bits |= (byte & 255) << 8 * i;
    }
    return bits;
}

static ir_node *evaluate_sample(sample *s, const ir_node *node);

/* Element `lane` of a node, which may be a vector. */
static ir_node evaluate_element(sample *s, const ir_node *node, uint32_t lane) {
    ir_node result = {.op = IR_CONST, .type = ir_scalar_type(node->type.scalar), .bits = node->bits};
    if (node->op == IR_COMPOSE) return *evaluate_sample(s, node->operands[lane]);
    if (node->op == IR_EXTRACT) return evaluate_element(s, node->operands[0], node->index);
    ir_node elements[3], *operands[3] = {0};
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        if (operand->type.lanes > 1) elements[i] = evaluate_element(s, operand, lane);
        operands[i] = operand->type.lanes > 1 ? &elements[i] : evaluate_sample(s, operand);
    }
    count_step(s->a->s);
    s->reads_unknowns |= node->op == IR_LOAD && !node->root->data;
    if (node->op == IR_SCALAR)
        result.bits = s->code;
    else if (node->op == IR_LOAD)
        result.bits = loaded_bits(s, node, (uint32_t)operands[0]->bits + 4 * lane);
    else if (node->op != IR_CONST)
        result.bits = (uint32_t)ir_fold(node->op, node->type.scalar, operands);
    return result;
}

static ir_node *evaluate_sample(sample *s, const ir_node *node) {
    if (s->numbers[node->id] != s->number) s->results[node->id] = evaluate_element(s, node, 0);
    s->numbers[node->id] = s->number;
    return &s->results[node->id];
}

static float real_of(sample *s, const ir_node *node) {
    return node ? (float)ir_real_value(evaluate_sample(s, node)) : 0.0f;
}

static void try_sample(sample *s) {
    format_analysis *a = s->a;
    double largest = 0, worst = 0;
    const analysed_value *culprit = NULL;
    for (const analysed_value *v = a->values; v < a->values + a->format->stored; v++) {
        const float decoded = real_of(s, v->decoded);
        float sum = 0, sizes = 0;
        for (uint32_t t = 0; t < a->terms; t++) {
            const float level = t ? 1.0f : real_of(s, v->own) - real_of(s, v->scales[ZERO_POINT]);
            const float term = real_of(s, v->scales[t]) * v->weights[t] * level;
            sum += term;
            sizes += fabsf(term);
        }
        /* Near the ends of the range, the order of a product alone decides what is lost. */
        if (!(fabsf(decoded) < 0x1p64f) || !isfinite(sizes)) return;
        a->cancels |= sizes > CANCELLATION * fabsf(sum);
        largest = fmax(largest, fabsf(decoded));
        if (fabsf(sum - decoded) > worst) worst = fabsf(sum - decoded), culprit = v;
    }
    if (worst > TOLERANCE * largest && worst > 0x1p-64) obstruct(a, culprit->decoded, OBSTACLE_ROUNDING);
}

static bool is_offset(const format_analysis *a, uint32_t term) {
    for (uint32_t i = 1; i < a->format->stored; i++)
        if (a->values[i].weights[term] != a->values->weights[term]) return false;
    return true;
}

/* Whether it is made of small integers and binary16 numbers, and so is far from binary32's limits. */
static bool is_moderate(const ir_node *node) {
    if (node->op == IR_FADD || node->op == IR_FSUB || node->op == IR_FMUL)
        return is_moderate(node->operands[0]) && is_moderate(node->operands[1]);
    if (node->op == IR_SELECT) return is_moderate(node->operands[1]) && is_moderate(node->operands[2]);
    return ir_is_const(node) || node->op == IR_WIDEN_HALF || node->op == IR_S2F || node->op == IR_U2F;
}

/* All samples of an analysis take turns in one memory. */
static sample first_sample(format_analysis *a) {
    const uint32_t nodes = a->s->b->kernel->node_count;
    if (a->sampled_nodes < nodes) {
        a->sampled_nodes = 2 * nodes;
        a->sample_results = ARENA_ARRAY(a->s->memory, ir_node, a->sampled_nodes);
        a->sample_numbers = ARENA_ARRAY(a->s->memory, uint32_t, a->sampled_nodes);
    }
    memset(a->sample_numbers, 0, nodes * sizeof *a->sample_numbers);
    return (sample){.a = a, .number = 1, .results = a->sample_results, .numbers = a->sample_numbers};
}

const float *evaluate_levels(format_analysis *a, const ir_node *level, uint32_t bits) {
    sample s = first_sample(a);
    float *table = ARENA_ARRAY(a->s->memory, float, 1u << bits);
    for (; s.code < 1u << bits && !s.reads_unknowns; s.code++, s.number++)
        table[s.code] = real_of(&s, level);
    return s.reads_unknowns ? NULL : table;
}

void try_samples(format_analysis *a) {
    sample s = first_sample(a);
    for (; s.number <= LEAST_SAMPLES || s.number * a->format->stored <= SAMPLED_VALUES; s.number++)
        try_sample(&s);
    /* Some block's offset cancels some level, whether or not a sample had that block. */
    for (uint32_t term = 1; term < a->terms; term++)
        a->cancels |= is_offset(a, term);
    /* A huge zero point must meet its tiny scale before any sum. */
    a->cancels |= a->zero_point && !is_moderate(a->values->scales[ZERO_POINT]);
}

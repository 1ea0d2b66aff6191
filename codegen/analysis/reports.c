/* What kernels tell `ekgen explain` of how they decode; dsl/tile/decode/report.h defines the primitives. */
#include "codegen/specialise/instance.h"

#include <string.h>

/* Null outside an instance. A kernel may be built more than once, so the last report on an operand stands. */
static lookup_report *report_on(specialiser *s, value operand) {
    const char *name = known_string(s, operand);
    if (!s->instance) return NULL;
    compiled_variant *variant = s->instance->variant;
    uint32_t i = 0;
    while (i < variant->lookups.count && strcmp(variant->lookups.items[i].operand, name) != 0)
        i++;
    if (i == variant->lookups.count) LIST_PUSH(s->memory, variant->lookups, {.operand = name});
    return &variant->lookups.items[i];
}

static value report_lookup(specialiser *s, const primitive_call *c) {
    const value *given = c->given.values;
    lookup_report *report = report_on(s, given[0]);
    if (!report) return (value){0};
    report->method = known_string(s, given[1]);
    report->run_length = (uint32_t)known_integer(s, given[2], "a run's length");
    report->table_bytes = (uint32_t)known_integer(s, given[3], "a table's size");
    return (value){0};
}

typedef enum { UNSEEN, FIXED, VARIES } node_state;

/* Adds up the nodes that depend on the blocks' bytes. The others are the same for every row, so a kernel
 * computes them once. Returns whether this one does. */
static bool count_instructions(const ir_node *node, node_state *states, uint32_t *count) {
    if (states[node->id] != UNSEEN) return states[node->id] == VARIES;
    states[node->id] = FIXED;
    bool varies = node->op == IR_LOAD && !node->root->data;
    for (uint32_t i = 0; i < node->operand_count; i++)
        varies |= count_instructions(node->operands[i], states, count);
    if (!varies) return false;
    states[node->id] = VARIES;
    if (node->op == IR_COMPOSE && ir_is_wide(node->type))
        for (uint32_t i = 0; i < node->operand_count; i++)
            *count += i == 0 || node->operands[i] != node->operands[0];
    else
        *count += node->op != IR_BITCAST && node->op != IR_EXTRACT && node->op != IR_COMPOSE;
    return true;
}

static value report_cost(specialiser *s, const primitive_call *c) {
    const value *given = c->given.values;
    const uint32_t results = (uint32_t)known_integer(s, given[2], "a run's length");
    ir_node **nodes = ARENA_ARRAY(s->memory, ir_node *, results);
    for (uint32_t i = 0; i < results; i++)
        nodes[i] = load(s, pointer_at(s, given[1], 4 * i), &type_f32).node;
    node_state *states = ARENA_ARRAY(s->memory, node_state, s->b->kernel->node_count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < results; i++)
        count_instructions(nodes[i], states, &count);
    lookup_report *report = report_on(s, given[0]);
    if (report) report->instructions = (double)count / (double)known_integer(s, given[3], "a run's length");
    return (value){0};
}

const primitive report_primitives[] = {
    {"ek_report_lookup", report_lookup, 0},
    {"ek_report_cost", report_cost, 0},
    {NULL, NULL, 0},
};

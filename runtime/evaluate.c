/* Evaluates a plan's nodes in order, in checked 64-bit integers. A fault is a value, poison, because the
 * nodes of a branch that is not taken are evaluated too. */
#include "runtime/evaluate.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_SHIFT = 62 };

static uint64_t device_limit(const ekrt_device_info *device, manifest_limit limit) {
    switch (limit) {
    case MANIFEST_COMPUTE_UNITS: return device->compute_units;
    case MANIFEST_MAX_LANES: return device->max_lanes;
    case MANIFEST_MAX_SHARED: return device->max_shared_bytes;
    case MANIFEST_MAX_GROUPS_X: return device->max_groups[0];
    case MANIFEST_MAX_GROUPS_Y: return device->max_groups[1];
    case MANIFEST_MAX_GROUPS_Z: return device->max_groups[2];
    case MANIFEST_HAS_WARPGROUPS: return device->warpgroups;
    case MANIFEST_HAS_SHARED_PRODUCTS: return device->shared_products;
    case MANIFEST_SUBGROUP_SIZE: return device->subgroup_size;
    case MANIFEST_MAX_LOOP_TRIPS: return device->max_loop_trips;
    }
    return 0;
}

static bool argument_value(const ekrt_argument *argument, int64_t *result) {
    if (!argument || argument->kind == EKRT_BUFFER) return false;
    uint32_t bits = 0;
    memcpy(&bits, &argument->real, sizeof bits);
    *result = argument->kind == EKRT_FLOAT ? bits : argument->integer;
    return true;
}

static const ekrt_argument *find_tuning(const ekrt_plan_inputs *inputs, const char *key) {
    for (size_t i = 0; i < inputs->tuning_count; i++)
        if (inputs->tunings[i].kind == EKRT_TUNING && strcmp(inputs->tunings[i].name, key) == 0)
            return &inputs->tunings[i];
    return NULL;
}

static bool multiply(int64_t a, int64_t b, int64_t *product) {
    *product = (int64_t)((uint64_t)a * (uint64_t)b);
    const bool both_small = a == (int32_t)a && b == (int32_t)b;
    return both_small || a == 0 || (a == -1 ? b != INT64_MIN : *product / a == b);
}

/* False where the result is poison. */
static bool compute(manifest_op op, const int64_t operands[3], int64_t *result) {
    const int64_t a = operands[0], b = operands[1];
    const bool divisible = b != 0 && !(a == INT64_MIN && b == -1), shiftable = b >= 0 && b <= MAX_SHIFT;
    switch (op) {
    case MANIFEST_ADD: *result = (int64_t)((uint64_t)a + (uint64_t)b); return (*result < a) == (b < 0);
    case MANIFEST_SUB: *result = (int64_t)((uint64_t)a - (uint64_t)b); return (*result > a) == (b < 0);
    case MANIFEST_MUL: return multiply(a, b, result);
    case MANIFEST_DIV: *result = divisible ? a / b : 0; return divisible;
    case MANIFEST_REM: *result = divisible ? a % b : 0; return divisible;
    case MANIFEST_SHL: return shiftable && multiply(a, INT64_C(1) << b, result);
    case MANIFEST_SHR: *result = shiftable ? a >> b : 0; return shiftable;
    case MANIFEST_AND: *result = a & b; return true;
    case MANIFEST_OR: *result = a | b; return true;
    case MANIFEST_XOR: *result = a ^ b; return true;
    case MANIFEST_EQ: *result = a == b; return true;
    case MANIFEST_LT: *result = a < b; return true;
    case MANIFEST_WITHIN: *result = a; return a >= b && a <= operands[2];
    default: return false;
    }
}

static ekrt_value evaluate_strictly(const manifest_node *node, const ekrt_value *values) {
    int64_t operands[3] = {0}, result = 0;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const ekrt_value operand = values[node->operands[i]];
        if (operand.poison) return operand;
        operands[i] = operand.number;
    }
    return compute(node->op, operands, &result) ? (ekrt_value){result, NULL} : (ekrt_value){0, node};
}

static ekrt_value evaluate_node(const manifest_node *node, const ekrt_plan_inputs *inputs,
                                const ekrt_value *values) {
    switch (node->op) {
    case MANIFEST_CONST: return (ekrt_value){node->value, NULL};
    case MANIFEST_GIVEN: return (ekrt_value){inputs->given[node->value] != NULL, NULL};
    case MANIFEST_DEVICE:
        return (ekrt_value){(int64_t)device_limit(inputs->device, (manifest_limit)node->value), NULL};
    case MANIFEST_ARG: {
        ekrt_value value = {0};
        if (!argument_value(inputs->given[node->value], &value.number)) value.poison = node;
        return value;
    }
    case MANIFEST_TUNABLE: {
        const ekrt_argument *tuning = find_tuning(inputs, node->key);
        return tuning ? (ekrt_value){tuning->integer, NULL} : values[node->operands[0]];
    }
    case MANIFEST_SELECT: {
        const ekrt_value condition = values[node->operands[0]];
        return condition.poison ? condition : values[node->operands[condition.number ? 1 : 2]];
    }
    default: return evaluate_strictly(node, values);
    }
}

void ekrt_evaluate(const manifest_variant *variant, const ekrt_plan_inputs *inputs, ekrt_value *values) {
    for (uint32_t i = 0; i < variant->node_count; i++)
        values[i] = evaluate_node(&variant->nodes[i], inputs, values);
}

void ekrt_explain_poison(char *message, size_t capacity, const manifest_node *poison,
                         const manifest_instance *instance, const ekrt_value *values) {
    static const char *const symbols[] = {
        [MANIFEST_ADD] = "+", [MANIFEST_SUB] = "-",  [MANIFEST_MUL] = "*", [MANIFEST_DIV] = "/",
        [MANIFEST_REM] = "%", [MANIFEST_SHL] = "<<", [MANIFEST_SHR] = ">>"};
    if (poison->op == MANIFEST_ARG) {
        ekrt_append(message, capacity, "%s was not given", instance->arguments[poison->value].name);
        return;
    }
    const int64_t a = values[poison->operands[0]].number, b = values[poison->operands[1]].number;
    if (poison->op == MANIFEST_WITHIN)
        ekrt_append(message, capacity, "%" PRId64 " is outside %" PRId64 " to %" PRId64, a, b,
                    values[poison->operands[2]].number);
    else
        ekrt_append(message, capacity, "%" PRId64 " %s %" PRId64 " has no value in 64 bits", a,
                    symbols[poison->op], b);
}

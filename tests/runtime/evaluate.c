/* The value of each kind of plan node, and where poison arises and stops. */
#include "runtime/evaluate.h"

#include "tests/runtime/common.h"

/* No test expects this as a value. */
#define POISON INT64_C(-77777)

static const manifest_argument declared[] = {{.name = "present"}, {.name = "absent"}, {.name = "real"}};
static const manifest_instance instance = {.arguments = declared, .argument_count = COUNT_OF(declared)};

static char explanation[256];

static manifest_node leaf(int64_t value) {
    if (value == POISON) return (manifest_node){.op = MANIFEST_ARG, .value = 1};
    return (manifest_node){.op = MANIFEST_CONST, .value = value};
}

/* The value of a node whose operands are a, b and c. */
static int64_t evaluate(manifest_node node, int64_t a, int64_t b, int64_t c) {
#define X(op, name, operands) operands,
    static const uint32_t operand_counts[] = {MANIFEST_OPS(X)};
    static const ekrt_device_info device = {.compute_units = 1,
                                            .max_lanes = 2,
                                            .max_shared_bytes = 3,
                                            .max_groups = {4, 5, 6},
                                            .max_loop_trips = 7};
    const ekrt_argument arguments[] = {ekrt_int("present", -9), ekrt_float("real", -1),
                                       ekrt_tuning("tuned", 12)};
    const ekrt_argument *const given[] = {&arguments[0], NULL, &arguments[1]};
    const ekrt_plan_inputs inputs = {&instance, given, arguments, COUNT_OF(arguments), &device};

    node.operand_count = operand_counts[node.op];
    for (manifest_ref i = 0; i < 3; i++)
        node.operands[i] = i;
    const manifest_node nodes[] = {leaf(a), leaf(b), leaf(c), node};
    const manifest_variant variant = {.nodes = nodes, .node_count = COUNT_OF(nodes)};
    ekrt_value values[COUNT_OF(nodes)];
    ekrt_evaluate(&variant, &inputs, values);
    explanation[0] = 0;
    if (!values[3].poison) return values[3].number;
    ekrt_explain_poison(explanation, sizeof explanation, values[3].poison, &instance, values);
    return POISON;
}

static void computes_in_checked_integers(void **state) {
    (void)state;
    static const struct {
        manifest_op op;
        int64_t a, b, c, result;
    } cases[] = {
        {MANIFEST_ADD, INT64_MAX - 1, 1, 0, INT64_MAX},
        {MANIFEST_ADD, INT64_MAX, 1, 0, POISON},
        {MANIFEST_SUB, 2, 5, 0, -3},
        {MANIFEST_SUB, 0, INT64_MIN, 0, POISON},
        {MANIFEST_MUL, INT64_C(1) << 31, INT64_C(1) << 31, 0, INT64_C(1) << 62},
        {MANIFEST_MUL, INT64_C(1) << 32, INT64_C(1) << 31, 0, POISON},
        {MANIFEST_MUL, 0, POISON, 0, POISON},
        {MANIFEST_DIV, -7, 2, 0, -3},
        {MANIFEST_DIV, 1, 0, 0, POISON},
        {MANIFEST_DIV, INT64_MIN, -1, 0, POISON},
        {MANIFEST_REM, -7, 2, 0, -1},
        {MANIFEST_REM, 1, 0, 0, POISON},
        {MANIFEST_REM, INT64_MIN, -1, 0, POISON},
        {MANIFEST_SHL, -3, 2, 0, -12},
        {MANIFEST_SHL, 1, 62, 0, INT64_C(1) << 62},
        {MANIFEST_SHL, 2, 62, 0, POISON},
        {MANIFEST_SHL, 0, 63, 0, POISON},
        {MANIFEST_SHR, -7, 1, 0, -4},
        {MANIFEST_SHR, 1, -1, 0, POISON},
        {MANIFEST_AND, 12, 10, 0, 8},
        {MANIFEST_AND, 0, POISON, 0, POISON},
        {MANIFEST_OR, 12, 10, 0, 14},
        {MANIFEST_XOR, 12, 10, 0, 6},
        {MANIFEST_EQ, 3, 3, POISON, 1},
        {MANIFEST_EQ, 3, 4, 0, 0},
        {MANIFEST_LT, -1, 0, 0, 1},
        {MANIFEST_LT, 0, 0, 0, 0},
        {MANIFEST_SELECT, 5, 1, POISON, 1},
        {MANIFEST_SELECT, 0, POISON, 2, 2},
        {MANIFEST_SELECT, 1, POISON, 2, POISON},
        {MANIFEST_SELECT, POISON, 1, 1, POISON},
        {MANIFEST_WITHIN, 3, 3, 3, 3},
        {MANIFEST_WITHIN, 2, 3, 5, POISON},
        {MANIFEST_WITHIN, 6, 3, 5, POISON},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (evaluate((manifest_node){.op = cases[i].op}, cases[i].a, cases[i].b, cases[i].c) !=
            cases[i].result)
            fail_msg("case %zu is wrong", i);
}

static int64_t input(manifest_op op, int64_t index) {
    return evaluate((manifest_node){.op = op, .value = index}, 0, 0, 0);
}

static void reads_its_inputs(void **state) {
    (void)state;
    assert_int_equal(input(MANIFEST_ARG, 0), -9);
    assert_int_equal(input(MANIFEST_ARG, 1), POISON);
    assert_int_equal(input(MANIFEST_ARG, 2), 0xbf800000);
    assert_int_equal(input(MANIFEST_GIVEN, 0), 1);
    assert_int_equal(input(MANIFEST_GIVEN, 1), 0);
    for (int limit = MANIFEST_COMPUTE_UNITS; limit <= MANIFEST_MAX_LOOP_TRIPS; limit++)
        assert_int_equal(input(MANIFEST_DEVICE, limit), limit + 1);
    assert_int_equal(evaluate((manifest_node){.op = MANIFEST_TUNABLE, .key = "tuned"}, POISON, 0, 0), 12);
    assert_int_equal(evaluate((manifest_node){.op = MANIFEST_TUNABLE, .key = "present"}, 4, 0, 0), 4);
}

static void explains_poison_by_its_origin(void **state) {
    (void)state;
    evaluate((manifest_node){.op = MANIFEST_ADD}, 1, POISON, 0);
    assert_string_equal(explanation, "absent was not given");
    evaluate((manifest_node){.op = MANIFEST_REM}, 5, 0, 0);
    assert_string_equal(explanation, "5 % 0 has no value in 64 bits");
    evaluate((manifest_node){.op = MANIFEST_WITHIN}, -1, 0, 255);
    assert_string_equal(explanation, "-1 is outside 0 to 255");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(computes_in_checked_integers),
                                       cmocka_unit_test(reads_its_inputs),
                                       cmocka_unit_test(explains_poison_by_its_origin)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

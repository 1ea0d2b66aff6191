/* The formulas of kernel paths. */
#include "tests/support/testing.h"
#include "tools/paths/formula.h"

#include <string.h>

static formula_value values[3];

static formula_scope fresh_scope(void) {
    static const char *const names[] = {"config", "n", "unset", NULL};
    static named_formula items[] = {{"twice", "2 * n"}, {"loop", "loop + 1"}};
    static const formula_list definitions = {items, COUNT_OF(items)};
    return (formula_scope){
        .memory = test_memory(), .names = names, .values = values, .definitions = &definitions};
}

static void operators_bind_as_in_c(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{1 + 2 * 3 - 8 / 4 / 2}", "6"},
        {"{(1 + 2) * -3 % 4} {7 / 2}", "-1 3.5"},
        {"{1 < 2 == 3 >= 3}{!n}{n != 5}{2 <= 1}{2 > 1}", "10001"},
        {"{0 || 2 && 3}{1 || 0 && 0}", "11"},
        {"{0 ? 1 : 0 ? 2 : 3}", "3"},
        {"{config.absent.deeper ?? config.inner.size ?? 9}", "4"},
        {"{config.off ?? 1}{config.nothing ?? 1}{config.inner ? 1 : 0}", "011"},
        {"{config.kind == 'llama' ? 'a' : 'b'}.{twice}", "a.10"},
        {"{pow(2, 10)} {min(sqrt(16), max(1, ceil(2.5)))} {floor(log(pi))} {1e-6}", "1024 3 1 1e-06"},
        {"{true || unset}{false && config.absent + loop}{n ?? unset}", "105"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        formula_scope scope = fresh_scope();
        assert_string_equal(formula_fill(&scope, cases[i][0]), cases[i][1]);
    }
}

static void only_the_variables_that_matter_count_as_read(void **state) {
    (void)state;
    formula_scope scope = fresh_scope();
    assert_false(formula_holds(&scope, "config.off && twice"));
    assert_int_equal(scope.reads, 1);
    assert_true(formula_holds(&scope, "twice"));
    assert_int_equal(scope.reads, 3);
}

static void a_mistake_is_named(void **state) {
    (void)state;
    const char *deep = memset(arena_alloc(test_memory(), 100001), '(', 100000);
    const char *const cases[][2] = {{"", "expected a name or a value at the end"},
                                    {"1 2", "expected an operator at \"2\""},
                                    {"(1", "expected ')'"},
                                    {"'open", "a closing quote"},
                                    {"1 ? 2", "expected ':'"},
                                    {"0 && twise", "did you mean 'twice'?"},
                                    {"sin(1)", "unknown function"},
                                    {"pow(1)", "a second argument"},
                                    {"unset", "has no value here"},
                                    {"config.absent * 2", "a number is missing"},
                                    {"config.kind + 1", "stands for a number"},
                                    {"1 / 0", "not finite"},
                                    {"n / 2", "from 0 to 100, not 2.5"},
                                    {"loop", "depend on itself"},
                                    {deep, "too deep"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        formula_scope scope = fresh_scope();
        assert_int_equal(formula_integer(&scope, cases[i][0], 0, 100), 0);
        assert_contains(scope.error, cases[i][1]);
    }
}

int main(void) {
    cJSON *config =
        cJSON_Parse("{\"kind\": \"llama\", \"off\": false, \"nothing\": null, \"inner\": {\"size\": 4}}");
    values[0] = formula_json(config);
    values[1] = formula_number(5);
    const struct CMUnitTest tests[] = {cmocka_unit_test(operators_bind_as_in_c),
                                       cmocka_unit_test(only_the_variables_that_matter_count_as_read),
                                       cmocka_unit_test(a_mistake_is_named)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cJSON_Delete(config);
    return failures;
}

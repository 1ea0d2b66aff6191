/* The oracles agree with every fixture, whose expected values came from other people's code. */
#include "reference/fixture.h"
#include "tests/reference/subjects.h"

#include <stdio.h>
#include <string.h>

static subject fixture_subject(const fixture_case *c) {
    text constants = {.memory = test_memory()};
    for (uint32_t i = 0; i < c->constants.count; i++)
        text_printf(&constants, "%s=%s ", c->constants.items[i].name, c->constants.items[i].value);
    return test_subject(c->operator_name, text_string(&constants));
}

/* The same arguments, with nothing expected of them. */
static trial without_expectations(arena *memory, const trial *t) {
    trial copy = {.memory = memory};
    for (uint32_t i = 0; i < t->arguments.count; i++) {
        trial_argument *argument = arena_copy(memory, t->arguments.items[i], sizeof *argument);
        memset(&argument->runs, 0, sizeof argument->runs);
        argument->expected_bytes = NULL;
        LIST_PUSH(memory, copy.arguments, argument);
    }
    return copy;
}

static void check_case(const fixture_case *c) {
    arena memory = {0};
    const subject s = fixture_subject(c);
    trial oracle = without_expectations(&memory, &c->call);
    s.model->expect(&oracle, &s);
    for (uint32_t i = 0; i < oracle.arguments.count; i++) {
        if (!oracle.arguments.items[i]->output) continue;
        double worst = 0;
        const float *result = test_ideal_result(&memory, oracle.arguments.items[i]);
        const char *fault =
            trial_compare(&memory, &c->call, c->call.arguments.items[i], (const uint8_t *)result, &worst);
        if (fault) fail_msg("%s, case %s: %s", c->file, c->name, fault);
    }
    arena_release(&memory);
}

static void oracles_reproduce_the_fixtures(void **state) {
    (void)state;
    fixture_list cases = {0};
    assert_null(fixtures_load(test_memory(), test_fixtures(), &cases));
    string_list operators = {0};
    for (uint32_t i = 0; i < cases.count; i++) {
        const fixture_case *c = cases.items[i];
        if (!c->operator_name) continue;
        check_case(c);
        if (!string_list_has(&operators, c->operator_name))
            LIST_PUSH(test_memory(), operators, c->operator_name);
    }
    assert_int_equal(operators.count, 5);
}

int main(void) {
    if (!test_fixtures()) {
        puts("skipped: the fixtures are absent");
        return TEST_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(oracles_reproduce_the_fixtures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

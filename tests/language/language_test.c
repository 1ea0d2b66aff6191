/* Runs the compiler on the DSL files here. Those in programs/, and the examples, must give what their native
 * build gives, on each target. Those in errors/ must be refused with the message beside them. */
#include "tests/support/testing.h"

#include <string.h>

#define PROGRAMS "tests/language/programs/*.c examples/*.c"

static void programs_run_on_c(void **state) {
    (void)state;
    test_expect(0, "cd \"$ROOT\" && ekgen verify --target c " PROGRAMS);
}

static void programs_run_on_vulkan(void **state) {
    (void)state;
    test_expect(0, "cd \"$ROOT\" && ekgen verify --target vulkan " PROGRAMS);
}

static void mistakes_are_explained(void **state) {
    (void)state;
    const char *directory = test_source("tests/language/errors"), *output = test_directory();
    string_list names = {0};
    assert_true(directory_list(test_memory(), directory, &names));
    uint32_t checked = 0;
    for (uint32_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!path_ends_with(name, ".c")) continue;
        const char *expected =
            test_read(directory, arena_printf(test_memory(), "%.*sexpected", (int)strlen(name) - 1, name));
        assert_memory_equal(expected, name, strlen(name));
        const process_result result = test_expect(
            1, "cd \"$ROOT/tests/language/errors\" && ekgen emit --target vulkan -o '%s' %s", output, name);
        assert_contains(result.err, expected);
        checked++;
    }
    assert_int_equal(2 * checked, names.count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_run_on_c),
        cmocka_unit_test(programs_run_on_vulkan),
        cmocka_unit_test(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

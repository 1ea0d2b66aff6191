/* printf in kernels. */
#include "tests/support/testing.h"

static const char source[] = "#include <ek.h>\n#include <stdio.h>\n"
                             "EK_KERNEL show(float *y) {\n"
                             "    ek_workgroup(4);\n"
                             "    const uint32_t i = ek_local_id();\n"
                             "    y[i] = 1.0f;\n"
                             "    if (i == 1) printf(\"lane %u: \\\"%5.2f\\\" $0 /* %d%% \\\\ %#x\\n\", i, "
                             "1.5f + (float)i, -(int)i, 255);\n"
                             "}\n"
                             "EK_OPERATOR op(float *y) { ek_extent(y, 16); ek_grid(1, 1, 1); show(y); }\n"
                             "void op_reference(float *y) { for (int i = 0; i < 4; i++) y[i] = 1.0f; }\n"
                             "EK_CASES(op, \"\");\n";

static void a_kernel_prints_where_it_can_and_runs_everywhere(void **state) {
    (void)state;
    const char *path = test_write(test_directory(), "show.c", source),
               *line = "lane 1: \" 2.50\" $0 /* -1% \\ 0xff\n";
    static const char *const printing[] = {"c", "cuda --emulate", "metal --emulate"};
    for (size_t i = 0; i < COUNT_OF(printing); i++) {
        const char *out = test_expect(0, "ekgen verify --target %s --random 0 '%s'", printing[i], path).out;
        assert_contains(out, line);
        assert_lacks(out, "lane 0");
    }
    test_expect(0, "ekgen emit --target all -o '%s' '%s'", test_directory(), path);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_kernel_prints_where_it_can_and_runs_everywhere)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
